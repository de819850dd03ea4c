//! The checks of a request's headers, which a server without Streamable HTTP cannot make.

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use serde_json::value::RawValue;
use shared_protocol::Revision;
use shared_protocol::headers::{self, METHOD, NAME, PROTOCOL_VERSION};
use shared_protocol::jsonrpc::{ErrorObject, code};
use shared_protocol::mcp::meta_key;

use crate::proxy::message::ClientMessage;
use crate::proxy::tool_headers::ToolHeaders;

/// Whether `MCP-Protocol-Version` names a revision without sessions, or an unknown one.
pub(super) fn has_stateless_version(headers: &HeaderMap) -> bool {
    (headers.get(PROTOCOL_VERSION))
        .is_some_and(|value| !get_revision(value).is_some_and(Revision::has_handshake))
}

pub(super) fn has_unknown_version(headers: &HeaderMap) -> bool {
    (headers.get(PROTOCOL_VERSION)).is_some_and(|value| get_revision(value).is_none())
}

/// A web page can send other media types without a preflight request.
pub(super) fn check_content_type(headers: &HeaderMap) -> Result<(), (StatusCode, &'static str)> {
    match headers.get(CONTENT_TYPE) {
        Some(value) if !headers::is_media_type(value, headers::JSON) => Err((
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "Content-Type must be application/json",
        )),
        _ => Ok(()),
    }
}

/// [Compares the headers of a stateless request with its body][spec].
///
/// [spec]: https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/streamable-http#server-validation
pub(super) fn check_mirrored_headers(
    headers: &HeaderMap,
    message: &ClientMessage,
    tools: &ToolHeaders,
) -> Result<(), ErrorObject> {
    let Some(version) = &message.version else {
        let reason = format!("params._meta is missing {}", meta_key::PROTOCOL_VERSION);
        return Err(ErrorObject::invalid_params(reason));
    };
    check_header(headers, &PROTOCOL_VERSION, version)?;
    // A later revision may mirror other values, and the server reports whether it supports it.
    if has_unknown_version(headers) {
        return Ok(());
    }
    check_header(headers, &METHOD, &message.method)?;
    if let Some(name) = message.get_name() {
        check_header(headers, &NAME, &name)?;
    }
    for param in tools
        .find_params(message)
        .iter()
        .flat_map(|params| params.iter())
    {
        let arguments = message.get_param("arguments").unwrap_or(RawValue::NULL);
        if !param.is_header_consistent(arguments, headers.get(&param.header)) {
            return Err(create_mismatch(&param.header));
        }
    }
    Ok(())
}

fn check_header(headers: &HeaderMap, name: &HeaderName, expected: &str) -> Result<(), ErrorObject> {
    let is_match = |value: &HeaderValue| match name == NAME {
        true => headers::decode_value(value).is_some_and(|text| text == expected),
        false => value == expected,
    };
    let mut values = headers.get_all(name).iter();
    match values.next().is_some_and(is_match) && values.all(is_match) {
        true => Ok(()),
        false => Err(create_mismatch(name)),
    }
}

fn create_mismatch(name: &HeaderName) -> ErrorObject {
    let message = format!("the {name} header is missing or does not match the body");
    ErrorObject::new(code::HEADER_MISMATCH, message)
}

fn get_revision(value: &HeaderValue) -> Option<Revision> {
    Revision::from_name(value.to_str().ok()?)
}
