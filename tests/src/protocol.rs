//! Round-trips the specification's examples through the protocol types.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use shared_protocol::Revision;
use shared_protocol::mcp::*;

/// Asserts that decoding and encoding each example of `definition` loses no member.
fn check_examples<T: DeserializeOwned + Serialize>(directory: &Path, definition: &str) {
    let examples = std::fs::read_dir(directory.join(definition)).unwrap();
    for path in examples.map(|entry| entry.unwrap().path()) {
        let text = std::fs::read_to_string(&path).unwrap();
        let decoded: T = serde_json::from_str(&text)
            .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let envelope = if definition.ends_with("Result") {
            serde_json::from_str(&text).unwrap()
        } else {
            ResultEnvelope::default()
        };
        let encoded = serde_json::to_string(&WithEnvelope {
            result: decoded,
            envelope: &envelope,
        })
        .unwrap();
        assert_eq!(
            parse_normalized(&encoded),
            parse_normalized(&text),
            "{}",
            path.display()
        );
    }
}

/// Parses `json` with every number converted to `f64`, so that `1` equals `1.0`.
fn parse_normalized(json: &str) -> Value {
    fn normalize_numbers(value: &mut Value) {
        match value {
            Value::Number(number) => *value = number.as_f64().into(),
            Value::Array(items) => items.iter_mut().for_each(normalize_numbers),
            Value::Object(members) => members.values_mut().for_each(normalize_numbers),
            _ => {}
        }
    }
    let mut value = serde_json::from_str(json).unwrap();
    normalize_numbers(&mut value);
    value
}

#[test]
#[ignore = "needs MCP_SCHEMA_DIR"]
fn official_examples_round_trip() {
    let root = std::env::var_os("MCP_SCHEMA_DIR").expect("MCP_SCHEMA_DIR is not set");
    let directory = &PathBuf::from(root)
        .join(Revision::LATEST.as_str())
        .join("examples");
    check_examples::<CallToolResult>(directory, "CallToolResult");
    check_examples::<ClientCapabilities>(directory, "ClientCapabilities");
    check_examples::<CompleteResult>(directory, "CompleteResult");
    check_examples::<CreateMessageParams>(directory, "CreateMessageRequestParams");
    check_examples::<CreateMessageResult>(directory, "CreateMessageResult");
    check_examples::<DiscoverResult>(directory, "DiscoverResult");
    check_examples::<ElicitParams>(directory, "ElicitRequestFormParams");
    check_examples::<ElicitParams>(directory, "ElicitRequestURLParams");
    check_examples::<ElicitResult>(directory, "ElicitResult");
    check_examples::<GetPromptResult>(directory, "GetPromptResult");
    check_examples::<InputRequiredResult>(directory, "InputRequiredResult");
    check_examples::<ListPromptsResult>(directory, "ListPromptsResult");
    check_examples::<ListResourceTemplatesResult>(directory, "ListResourceTemplatesResult");
    check_examples::<ListResourcesResult>(directory, "ListResourcesResult");
    check_examples::<ListRootsResult>(directory, "ListRootsResult");
    check_examples::<ListToolsResult>(directory, "ListToolsResult");
    check_examples::<LogParams>(directory, "LoggingMessageNotificationParams");
    check_examples::<ProgressParams>(directory, "ProgressNotificationParams");
    check_examples::<ReadResourceResult>(directory, "ReadResourceResult");
    check_examples::<Resource>(directory, "Resource");
    check_examples::<SamplingMessage>(directory, "SamplingMessage");
    check_examples::<ServerCapabilities>(directory, "ServerCapabilities");
    check_examples::<Tool>(directory, "Tool");
    for definition in [
        "AudioContent",
        "EmbeddedResource",
        "ImageContent",
        "ResourceLink",
        "TextContent",
    ] {
        check_examples::<Content>(directory, definition);
    }
}
