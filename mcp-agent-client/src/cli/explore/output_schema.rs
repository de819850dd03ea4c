//! Validates a tool result against the tool's
//! [`outputSchema`](https://modelcontextprotocol.io/specification/2026-07-28/server/tools#output-schema).

use std::time::Duration;

use serde_json::Value;
use shared_protocol::mcp::{CallToolResult, Tool};
use shared_protocol::{RawJson, Revision};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::cli::terminal::print_warning;
use crate::client::Client;
use crate::json_schema;
use crate::text::truncate_text;

/// Even a small schema can take exponential time to evaluate.
const VALIDATION_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) async fn warn_on_schema_violation(client: &Client, tool: &Tool, result: CallToolResult) {
    let is_usable = |schema: &&Value| schema.is_object() && !json_schema::is_too_deep(schema);
    let Some(schema) = tool.output_schema.as_ref().filter(is_usable).cloned() else {
        return;
    };
    let revision = client.server().revision;
    let validation =
        spawn_blocking(move || find_violation(&schema, result.structured_content, revision));
    let warning = match timeout(VALIDATION_TIMEOUT, validation).await {
        Ok(violation) => violation.ok().flatten(),
        Err(_) => Some("outputSchema validation timed out after 2 s".to_owned()),
    };
    if let Some(warning) = warning {
        let warning = format!("{}: {warning}", tool.name);
        print_warning(&truncate_text(&client.redactor().redact(&warning), 400));
    }
}

/// Describes the first violation. Returns `None` for an invalid schema or content, which `check` reports.
fn find_violation(schema: &Value, content: Option<RawJson>, revision: Revision) -> Option<String> {
    let validator = json_schema::compile_schema(schema, revision).ok()?;
    let Some(content) = content else {
        // A `null` value deserializes to `None`, and may be valid.
        return (!validator.is_valid(&Value::Null)).then(|| {
            "the tool declares an outputSchema but returned no structuredContent".to_owned()
        });
    };
    let content: Value = content.decode_value().ok()?;
    let Some(error) = json_schema::validate_value(&validator, schema, &content).err()? else {
        return Some("structuredContent does not match the outputSchema".to_owned());
    };
    let (path, reason) = (error.instance_path(), error.masked_with("the value"));
    Some(format!(
        "structuredContent{path} does not match the outputSchema: {reason}"
    ))
}
