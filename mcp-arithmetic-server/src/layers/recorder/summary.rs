//! The one-line summaries of a request and of a response, before redaction.

use serde_json::Value;
use shared_protocol::mcp::method;
use shared_protocol::redact::redact_url;

use crate::layers::document::JsonNode;
use crate::layers::request::ClientRequest;

/// A complete task id would give a reader of the log access to the task.
const TASK_ID_PREFIX_BYTES: usize = 8;

pub(super) fn summarize_request(request: &ClientRequest) -> String {
    let name = method::get_name_param(request.method())
        .and_then(|name| request.params().get(name).to_str());
    let is_delimiter = |byte| matches!(byte, b'/' | b'?' | b'#' | b'@');
    match (request.method(), name) {
        ("", _) if request.is_response() => format!("response to {}", request.id()),
        ("", _) if request.is_batch() => "batch".into(),
        ("", _) if !request.is_http && request.body.is_empty() => "from the server".into(),
        ("", _) if !request.is_http => "malformed message".into(),
        ("", _) => format!("{} {}", request.verb, request.uri.path()),
        (method, Some(id)) if method::is_task_method(method) => {
            [method, &id[..id.floor_char_boundary(TASK_ID_PREFIX_BYTES)]].join(" ")
        }
        (method, Some(url)) if url.bytes().any(is_delimiter) => {
            [method, &redact_url(url)].join(" ")
        }
        (method, Some(name)) => [method, name].join(" "),
        (method, None) => method.into(),
    }
}

pub(super) fn summarize_response(response: JsonNode<'_>) -> String {
    let (result, error) = (response.get("result"), response.get("error"));
    let first_block = result.get("content").children().next().unwrap_or_default();
    if let Some(oauth_code) = error.to_str() {
        let description = response.get("error_description").to_str();
        return format!("error {oauth_code}: {}", description.unwrap_or_default());
    } else if error.exists() {
        let message = error.get("message").to_str().unwrap_or_default();
        return format!("error {}: {message}", error.get("code").to_value());
    } else if let Some(text) = first_block.get("text").to_str() {
        let is_error = result.get("isError").as_bytes() == b"true";
        return [if is_error { "tool error: " } else { "" }, text].concat();
    }
    let mut members = result.to_value().as_object().into_iter().flatten();
    if let Some((name, Value::Array(items))) = members.find(|(_, value)| value.is_array()) {
        return format!("{} {name}", items.len());
    }
    let text = result.get("protocolVersion").to_str();
    let result_type = result.get("resultType").to_str();
    text.or(result_type).unwrap_or("ok").into()
}
