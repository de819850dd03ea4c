//! Parses one response of a definition file.

use base64::prelude::{BASE64_STANDARD, Engine};
use shared_protocol::RawJson;
use shared_protocol::jsonrpc::ErrorObject;
use shared_protocol::mcp::{CallToolResult, Content, ResourceContents, method};

use super::{decode_node, get_item_keys, read_fields};
use crate::contract::ItemKind;
use crate::mock::canonical::canonicalize_json;
use crate::mock::generated::{create_prompt_response, create_structured_result};
use crate::mock::item::Item;
use crate::mock::response::Response;
use crate::yaml::{Fields, Node, ParseError};

/// Returns the canonical text of `when`.
pub(super) fn parse_condition(fields: &Fields) -> Result<String, ParseError> {
    let Some(node) = fields.get("when") else {
        return Ok("{}".to_owned());
    };
    node.get_entries("`when`")?;
    Ok(canonicalize_json(
        RawJson::from_value(&node.to_json()).as_ref(),
        &[],
    ))
}

fn parse_error_object(node: &Node) -> Result<ErrorObject, ParseError> {
    let fields = read_fields(node, "`error`", &["code message data"])?;
    if fields.get("code").and(fields.get("message")).is_none() {
        return Err(node.create_error("a JSON-RPC `error` needs `code` and `message`"));
    }
    decode_node(node, "error")
}

/// Removes the line breaks of a block scalar.
fn parse_blob(node: &Node) -> Result<String, ParseError> {
    let blob = String::from_iter(node.get_text("`blob`")?.split_whitespace());
    match BASE64_STANDARD.decode(&blob) {
        Ok(_) => Ok(blob),
        Err(_) => Err(node.create_error("`blob` is not Base64")),
    }
}

pub(super) fn parse_response(
    item: &Item,
    node: &Node,
    fields: &Fields,
) -> Result<Response, ParseError> {
    let method = match item.kind {
        ItemKind::Tool => method::TOOLS_CALL,
        ItemKind::Resource | ItemKind::Template => method::RESOURCES_READ,
        ItemKind::Prompt => method::PROMPTS_GET,
    };
    let get_text = |key| {
        fields
            .get(key)
            .map(|node| node.get_text(&format!("`{key}`")))
            .transpose()
    };
    let (text, blob) = (
        get_text("text")?,
        fields.get("blob").map(parse_blob).transpose()?,
    );
    let others = ["structuredContent", "result", "error"].map(|key| fields.get(key));
    let mut response = match (text, &blob, others) {
        (None, None, [None, None, Some(error)]) => match error.get_text("`error`") {
            Ok(text) if method == method::TOOLS_CALL => {
                Response::from_value(method, &CallToolResult::error(text))
            }
            Ok(text) => Response::from_error(ErrorObject::internal(text)),
            Err(_) => Response::from_error(parse_error_object(error)?),
        },
        (None, None, [None, Some(result), None]) => {
            result.get_entries("`result`")?;
            Response::from_value(method, &result.to_json())
        }
        (_, None, [Some(value), None, None]) => {
            let mut result = create_structured_result(&value.to_json());
            if let Some(text) = text {
                result.content = vec![Content::text(text)];
            }
            Response::from_value(method, &result)
        }
        (Some(_), None, [None, None, None]) | (None, Some(_), [None, None, None])
            if method == method::RESOURCES_READ =>
        {
            Response::from_contents(ResourceContents {
                mime_type: item.definition["mimeType"].as_str().map(Into::into),
                text: text.map(Into::into),
                blob,
                ..ResourceContents::default()
            })
        }
        (Some(text), None, [None, None, None]) if method == method::PROMPTS_GET => {
            create_prompt_response(text)
        }
        (Some(text), None, [None, None, None]) => {
            Response::from_value(method, &CallToolResult::text(text))
        }
        _ => {
            let keys = get_item_keys(item.kind)
                .response
                .trim_end_matches(" task")
                .replace(' ', "`, `");
            return Err(node.create_error(format_args!("a response needs exactly one of `{keys}`")));
        }
    };
    response.is_task = fields
        .get("task")
        .map_or(Ok(false), |node| decode_node(node, "task"))?;
    Ok(response)
}
