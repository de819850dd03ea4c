//! Lenient decoding of malformed results whose meaning is unambiguous.

use std::collections::HashMap;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};
use shared_protocol::RawJson;
use shared_protocol::mcp::{
    CallToolResult, Content, GetPromptResult, JsonObject, PromptMessage, ReadResourceResult, Role,
    ServerCapabilities,
};

use super::{Error, json_defect::repair_json};

pub(super) fn decode_json<T: DeserializeOwned>(json: &RawValue) -> Result<T, Error> {
    serde_json::from_str(json.get())
        .or_else(|error| serde_json::from_str(&repair_json(json.get()).ok_or(error)?.0))
        .map_err(create_decode_error)
}

/// Decodes an object, dropping optional members that have the wrong type.
pub(super) fn decode_valid_members<T: DeserializeOwned>(
    object: &Value,
    required: &[&str],
) -> Result<T, Error> {
    let keys = || required.iter().map(ToString::to_string);
    let required_members = keys().map(|key| (key.clone(), object[key].clone()));
    let decode = |members| serde_json::from_value::<T>(Value::Object(members));
    let is_valid = |(key, value): &(String, Value)| {
        let mut members: JsonObject = keys().map(|key| (key, json!(""))).collect();
        members.insert(key.clone(), value.clone());
        decode(members).is_ok()
    };
    let members = object.as_object().cloned().unwrap_or_default();
    let valid_members = members.into_iter().filter(is_valid);
    decode(valid_members.chain(required_members).collect()).map_err(create_decode_error)
}

/// Accepts `true` and PHP's `[]` as `{}`.
pub(super) fn decode_capabilities(declared: &Value) -> ServerCapabilities {
    let mut declared = declared.clone();
    let members = declared.as_object_mut().into_iter();
    for capability in members.flat_map(JsonObject::values_mut) {
        if *capability == true || capability.is_array() {
            *capability = json!({});
        }
    }
    decode_valid_members(&declared, &[]).unwrap_or_default()
}

/// Derives the schema of a tool whose `inputSchema` is not an object.
pub(super) fn decode_input_schema(tool: &RawValue) -> Value {
    let tool: Value = decode_json(tool).unwrap_or_default();
    let schema = ["inputSchema", "input_schema", "parameters"]
        .into_iter()
        .find_map(|key| match &tool[key] {
            Value::Object(schema) => Some(schema.clone()),
            Value::String(text) => serde_json::from_str(text).ok(),
            _ => None,
        });
    let schema: JsonObject = schema.unwrap_or_default();
    let is_object_type = schema.get("type").is_some_and(|kind| kind == "object");
    if is_object_type || schema.get("properties").is_some_and(Value::is_object) {
        return Value::Object(schema);
    }
    // The Logic Apps shape: `{"number1": "integer"}`.
    let required: Vec<_> = schema.keys().cloned().collect();
    let properties: JsonObject = schema
        .into_iter()
        .map(|(name, kind)| (name, convert_property(kind)))
        .collect();
    json!({ "type": "object", "properties": properties, "required": required })
}

pub(crate) fn decode_tool_result(json: &RawValue) -> Result<CallToolResult, Error> {
    if !json.get().starts_with('{') {
        return Ok(decode_blocks(json)?.into());
    }
    let is_unknown = |block: &Content| matches!(block, Content::Other(_));
    if let Ok(result) = serde_json::from_str::<CallToolResult>(json.get())
        && !result.content.iter().any(is_unknown)
        && (!result.content.is_empty() || result.structured_content.is_some())
    {
        return Ok(result);
    }
    let mut members: HashMap<String, RawJson> = decode_json(json)?;
    members
        .retain(|key, value| value.as_str() != "null" && !matches!(&**key, "_meta" | "resultType"));
    let is_error = members.remove("isError").map(|flag| is_flag_set(&flag.0));
    let structured_content = members.remove("structuredContent");
    let content = match members.get("content") {
        Some(content) => decode_blocks(&content.0)?,
        None if members.is_empty() || structured_content.is_some() => Vec::new(),
        // The tool returned a bare object instead of a `CallToolResult`.
        None => vec![Content::text(json.get())],
    };
    Ok(CallToolResult {
        content,
        structured_content,
        is_error,
    })
}

/// Whether `isError` is set. Any value other than a spelling of `false` or `0` counts as set.
pub(super) fn is_flag_set(flag: &RawValue) -> bool {
    !matches!(flag.get().trim_matches('"'), "false" | "False" | "0")
}

/// A content item without a `uri` gets the requested `uri`.
pub(super) fn decode_resource_result(
    json: &RawValue,
    uri: &str,
) -> Result<ReadResourceResult, Error> {
    if let Ok(result) = decode_json(json) {
        return Ok(result);
    }
    let mut contents = Vec::new();
    for item in decode_items(&extract_member(json, "contents")?)? {
        let mut item = match decode_json(&item)? {
            Value::String(text) => json!({ "text": text }),
            item @ Value::Object(_) => item,
            _ => {
                let message = "an item of `contents` is neither a string nor an object";
                return Err(Error::protocol(message));
            }
        };
        if item["uri"].is_null() {
            item["uri"] = uri.into();
        }
        contents.push(serde_json::from_value(item).map_err(create_decode_error)?);
    }
    Ok(ReadResourceResult { contents })
}

/// A message with several content blocks, as in model APIs, is split into one message per block.
pub(super) fn decode_prompt_result(json: &RawValue) -> Result<GetPromptResult, Error> {
    #[derive(Deserialize)]
    struct Message {
        role: Role,
        content: RawJson,
    }
    let mut messages = Vec::new();
    for message in decode_items(&extract_member(json, "messages")?)? {
        let Message { role, content } = decode_json(&message)?;
        let blocks = decode_blocks(&content.0)?.into_iter();
        messages.extend(blocks.map(|content| PromptMessage { role, content }));
    }
    Ok(GetPromptResult {
        description: decode_json(&extract_member(json, "description")?).unwrap_or_default(),
        messages,
    })
}

/// Returns the member `key` of `object`, or `null` if it is absent.
fn extract_member(object: &RawValue, key: &str) -> Result<Box<RawValue>, Error> {
    let mut members: HashMap<String, Box<RawValue>> = decode_json(object)?;
    Ok(members.remove(key).unwrap_or_default())
}

/// Decodes an array without its nulls, treating a single value as a one-element array.
fn decode_items(json: &RawValue) -> Result<Vec<Box<RawValue>>, Error> {
    let mut items: Vec<Box<RawValue>> = if json.get().starts_with('[') {
        decode_json(json)?
    } else {
        vec![json.to_owned()]
    };
    items.retain(|item| item.get() != "null");
    Ok(items)
}

fn decode_blocks(json: &RawValue) -> Result<Vec<Content>, Error> {
    let items = decode_items(json)?;
    items.iter().map(|item| decode_block(item)).collect()
}

fn decode_block(json: &RawValue) -> Result<Content, Error> {
    // Uses the raw text, so that a number keeps its precision.
    let as_text = |json: &RawValue| {
        Content::text(decode_json(json).unwrap_or_else(|_| json.get().to_owned()))
    };
    if !json.get().starts_with('{') {
        return Ok(as_text(json));
    }
    let content: Content = decode_json(json)?;
    let members: HashMap<String, RawJson> = decode_json(json)?;
    let is_text = members.get("type").map_or(r#""text""#, RawJson::as_str) == r#""text""#;
    Ok(match (&content, members.get("text")) {
        (Content::Other(_), Some(text)) if is_text && text.as_str() != "null" => as_text(&text.0),
        _ => content,
    })
}

fn convert_property(kind: Value) -> Value {
    let Some(name) = kind.as_str() else {
        return if kind.is_object() { kind } else { json!({}) };
    };
    match &*name.to_ascii_lowercase() {
        "int" | "long" => json!({ "type": "integer" }),
        "float" | "double" | "decimal" => json!({ "type": "number" }),
        "bool" => json!({ "type": "boolean" }),
        known @ ("string" | "integer" | "number" | "boolean" | "array" | "object") => {
            json!({ "type": known })
        }
        _ => json!({ "description": name }),
    }
}

fn create_decode_error(error: serde_json::Error) -> Error {
    let message = format!("the result is malformed: {:.300}", error.to_string());
    Error::protocol(message).with_source(error)
}

#[cfg(test)]
mod tests {
    use shared_protocol::mcp::Tool;

    use super::*;

    fn parse_raw(text: &str) -> &RawValue {
        serde_json::from_str(text).unwrap()
    }

    #[test]
    fn preserves_text_and_error_flag_of_malformed_tool_results() {
        for (json, text, failed) in [
            (r#"{"content":null,"isError":null}"#, "", false),
            (r#"{"content":"35"}"#, "35", false),
            (
                r#"{"content":{"type":"text","text":"35"},"isError":"true"}"#,
                "35",
                true,
            ),
            (
                r#"{"content":[null,{"text":"a"},"b"],"isError":0}"#,
                "a\nb",
                false,
            ),
            (
                r#"{"content":[{"type":"text","text":0.10000000000000000001}]}"#,
                "0.10000000000000000001",
                false,
            ),
            (
                r#"{"content":[{"type":"text","text":"\ud83d\ude00 \\ud83d \ud83d"}]}"#,
                "😀 \\ud83d \u{fffd}",
                false,
            ),
            (r#"{"result":35}"#, r#"{"result":35}"#, false),
            ("35", "35", false),
        ] {
            let result = decode_tool_result(parse_raw(json)).unwrap();
            assert_eq!(
                (&*result.joined_text(), result.is_error()),
                (text, failed),
                "{json}"
            );
        }
    }

    #[test]
    fn preserves_text_of_malformed_resources_and_prompts() {
        let part = json!({"uri": "a:b", "text": "hi"});
        for contents in [
            json!([null, part]),
            part.clone(),
            json!([{"text": "hi"}]),
            json!("hi"),
        ] {
            let result = json!({ "contents": contents }).to_string();
            let read = decode_resource_result(parse_raw(&result), "a:b").unwrap();
            assert_eq!(json!(read.contents), json!([part]), "{result}");
        }
        assert!(decode_resource_result(parse_raw(r#"{"contents":[{"text":[]}]}"#), "a:b").is_err());

        let text = json!({"type": "text", "text": "hi"});
        let messages = |content| json!([{"role": "user", "content": content}]);
        for content in [text.clone(), json!([text]), json!("hi")] {
            let result = json!({"description": "d", "messages": messages(content)}).to_string();
            let expected = json!({"description": "d", "messages": messages(text.clone())});
            assert_eq!(
                json!(decode_prompt_result(parse_raw(&result)).unwrap()),
                expected,
                "{result}"
            );
        }
    }

    #[test]
    fn accepts_alternative_input_schema_formats() {
        let schema =
            json!({"type": "object", "properties": {"a": {"type": "integer"}}, "required": ["a"]});
        for tool in [
            json!({"parameters": {"a": "Integer"}}),
            json!({"parameters": {"a": {"type": "integer"}}}),
            json!({"inputSchema": null, "input_schema": schema}),
            json!({"inputSchema": schema.to_string()}),
        ] {
            assert_eq!(
                decode_input_schema(parse_raw(&tool.to_string())),
                schema,
                "{tool}"
            );
        }
    }

    #[test]
    fn drops_invalid_optional_members_but_rejects_missing_required_ones() {
        let tool: Tool = decode_valid_members(
            &json!({"name": "a", "title": 1, "description": "b"}),
            &["name"],
        )
        .unwrap();
        assert_eq!(
            (&*tool.name, tool.title, tool.description),
            ("a", None, Some("b".into()))
        );
        assert!(decode_valid_members::<Tool>(&json!({"description": "b"}), &["name"]).is_err());
    }
}
