//! Lists the operands that an explore command accepts, for completion.

use serde_json::Value;

use super::prompts::build_arguments_schema;
use super::schema::SchemaView;
use crate::cli::terminal::to_display_string;
use crate::client::{Client, Error};

/// Returns the words that may follow the `operands` of `command`. If `prefix` has the form `KEY=`,
/// they are the values of that argument.
pub(in crate::cli) async fn list_completions(
    client: &Client,
    command: &str,
    operands: &[&str],
    prefix: &str,
) -> Result<Vec<String>, Error> {
    let schemas: Vec<(String, Value)> = match (command, operands) {
        ("call", _) | ("tools", []) => (client.list_tools().await?.into_iter())
            .map(|tool| (tool.name, tool.input_schema))
            .collect(),
        ("prompt", _) => (client.list_prompts().await?.iter())
            .map(|prompt| (prompt.name.clone(), build_arguments_schema(prompt)))
            .collect(),
        ("read", []) => {
            let resources = client.list_resources().await?;
            return Ok(resources.into_iter().map(|resource| resource.uri).collect());
        }
        _ => Vec::new(),
    };
    let Some((name, arguments)) = operands.split_first() else {
        return Ok(schemas.into_iter().map(|(name, _)| name).collect());
    };
    let entry = schemas.iter().find(|entry| entry.0 == *name);
    let schema = SchemaView::new(entry.map_or(&Value::Null, |entry| &entry.1));
    if let Some((key, _)) = prefix.split_once('=') {
        let property = schema.get_property(key);
        let mut values = Vec::from_iter(property.list_enum_values().map(to_display_string));
        if values.is_empty() && property.list_types().contains(&"boolean") {
            values = vec![true.to_string(), false.to_string()];
        }
        return Ok(values
            .iter()
            .map(|value| format!("{key}={value}"))
            .collect());
    }
    let keys = schema
        .list_property_names()
        .into_iter()
        .map(|name| format!("{name}="));
    Ok(keys
        .filter(|key| !arguments.iter().any(|word| word.starts_with(key)))
        .collect())
}
