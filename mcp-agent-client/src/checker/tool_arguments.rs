//! The tool arguments that a user supplies.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use shared_protocol::redact::{Redactor, is_secret_name};

use super::json::{get_elements, get_members};
use crate::json_schema::flatten_schemas;
use crate::{Error, ErrorKind};

/// Arguments to call tools with, by tool name. Missing members are generated.
///
/// They do not permit calling a tool that is not read-only; see [`Options::call`](super::Options::call).
#[derive(Clone, Default)]
pub struct ToolArguments(Arc<BTreeMap<String, Vec<Value>>>);

// Omits the values, which may be secrets.
crate::text::impl_opaque_debug!(ToolArguments);

impl ToolArguments {
    /// Reads an object that maps each tool's name to its arguments, or to an array of them for several calls.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] if `json` has another shape.
    pub fn from_json(json: Value) -> Result<Self, Error> {
        let Value::Object(members) = json else {
            let message = "expected an object that maps tool names to their arguments";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        };
        let parse_member = |(name, value)| match value {
            Value::Object(_) => Ok((name, vec![value])),
            Value::Array(sets) if !sets.is_empty() && sets.iter().all(Value::is_object) => {
                Ok((name, sets))
            }
            _ => {
                let message = format!(
                    "the arguments of `{name}` must be an object, or a non-empty array of objects"
                );
                Err(Error::new(ErrorKind::InvalidInput, message))
            }
        };
        let sets: Result<_, _> = members.into_iter().map(parse_member).collect();
        sets.map(|sets| Self(Arc::new(sets)))
    }

    /// Returns the names of the tools that have arguments.
    pub fn list_tool_names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// Returns one object per call of `tool`.
    pub(super) fn get_sets(&self, tool: &str) -> &[Value] {
        self.0.get(tool).map_or(&[], Vec::as_slice)
    }

    /// Registers the arguments of `tool` that are secrets by their name, their shape or their `schema`.
    pub(super) fn register_secrets(&self, tool: &str, schema: &Value, redactor: &Redactor) {
        for arguments in self.get_sets(tool) {
            register_value(arguments, schema, &[schema], false, redactor);
        }
    }
}

fn register_value(
    value: &Value,
    root: &Value,
    schemas: &[&Value],
    is_secret: bool,
    redactor: &Redactor,
) {
    let parts = flatten_schemas(root, schemas.iter().copied());
    let is_marked = |part: &&Value| part["format"] == "password" || part["writeOnly"] == true;
    let is_secret = is_secret || parts.iter().any(is_marked);
    match value {
        Value::String(text) if is_secret => redactor.add_value(text),
        Value::Number(number) if is_secret => redactor.add_value(&number.to_string()),
        Value::String(text) => redactor.add_variable("", text),
        _ => {}
    }
    let item_schemas = Vec::from_iter(parts.iter().filter_map(|part| part.get("items")));
    for item in get_elements(value) {
        register_value(item, root, &item_schemas, is_secret, redactor);
    }
    for (name, member) in get_members(value) {
        let schemas = parts.iter().filter_map(|part| {
            part["properties"]
                .get(name)
                .or(part.get("additionalProperties"))
        });
        let is_secret = is_secret || is_secret_name(name);
        register_value(member, root, &Vec::from_iter(schemas), is_secret, redactor);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn registers_secrets_behind_references_and_unions() {
        let optional = json!({"anyOf": [{"format": "password"}, {"type": "null"}]});
        let schema = json!({
            "properties": {"login": {"$ref": "#/$defs/Login"}},
            "$defs": {"Login": {"properties": {"answer": optional}}},
        });
        let json = json!({"open": {"login": {"answer": "blue-whale-42", "user": "marguerite"}}});
        let redactor = Redactor::default();
        ToolArguments::from_json(json)
            .unwrap()
            .register_secrets("open", &schema, &redactor);
        assert_eq!(
            redactor.redact_values("marguerite blue-whale-42"),
            "marguerite ***"
        );
    }
}
