//! The HTTP headers of
//! [Streamable HTTP](https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/streamable-http),
//! and the encoding of their values.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::ACCEPT;
use http::{HeaderMap, HeaderName, HeaderValue};

/// Identifies a session in handshake revisions.
pub const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
/// The revision of a request.
pub const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
/// Mirrors the request's `method`.
pub const METHOD: HeaderName = HeaderName::from_static("mcp-method");
/// Mirrors `params.name` or `params.uri`.
pub const NAME: HeaderName = HeaderName::from_static("mcp-name");
/// The id of the SSE event after which to resume a stream.
pub const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");
/// A static API key. Not defined by MCP.
pub const API_KEY: HeaderName = HeaderName::from_static("x-api-key");
/// The W3C trace context.
pub const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
/// The name prefix of a header that [mirrors a tool argument](crate::mirror).
pub const PARAM_PREFIX: &str = "mcp-param-";

/// The media type of a JSON body.
pub const JSON: &str = "application/json";
/// The media type of an SSE stream.
pub const EVENT_STREAM: &str = "text/event-stream";
/// The `Accept` value of every POST.
pub const ACCEPT_BOTH: &str = "application/json, text/event-stream";

/// Encodes `text` as an `Mcp-Name` or `Mcp-Param-*` value, using Base64 if it cannot be sent verbatim.
pub fn encode_value(text: &str) -> HeaderValue {
    let is_verbatim = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim_ascii() == text
        && strip_base64_markers(text).is_none();
    let value = if is_verbatim {
        HeaderValue::from_str(text)
    } else {
        let encoded = BASE64_STANDARD.encode(text);
        HeaderValue::try_from(format!("{BASE64_PREFIX}{encoded}{BASE64_SUFFIX}"))
    };
    value.expect("visible ASCII is a valid header value")
}

/// The inverse of [`encode_value`]. Returns `None` if `value` has non-ASCII bytes or invalid Base64.
pub fn decode_value(value: &HeaderValue) -> Option<Cow<'_, str>> {
    let text = value.to_str().ok()?;
    match strip_base64_markers(text) {
        None => Some(Cow::Borrowed(text)),
        Some(encoded) => String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?)
            .ok()
            .map(Cow::Owned),
    }
}

/// Whether `content_type` is `media_type`, ignoring case and parameters.
pub fn is_media_type(content_type: &HeaderValue, media_type: &str) -> bool {
    let mut parts = content_type.as_bytes().split(|&byte| byte == b';');
    let essence = parts.next().unwrap_or_default().trim_ascii();
    essence.eq_ignore_ascii_case(media_type.as_bytes())
}

/// Returns each media range in the `Accept` headers with its weight, in order. A missing or invalid `q` is 1.
///
/// Ranges keep their letter case, and wildcards are not expanded.
pub fn parse_accept(headers: &HeaderMap) -> impl Iterator<Item = (&str, f32)> {
    let values = headers.get_all(ACCEPT).iter();
    let entries = values
        .filter_map(|value| value.to_str().ok())
        .flat_map(|value| value.split(','));
    entries.map(|entry| {
        let mut parts = entry.split(';').map(str::trim);
        let range = parts.next().unwrap_or_default();
        let weights = parts.filter_map(|part| part.strip_prefix(['q', 'Q'])?.strip_prefix('='));
        let weight = weights.flat_map(str::parse::<f32>).next();
        (range, weight.unwrap_or(1.0))
    })
}

const BASE64_PREFIX: &str = "=?base64?";
const BASE64_SUFFIX: &str = "?=";

fn strip_base64_markers(text: &str) -> Option<&str> {
    text.strip_prefix(BASE64_PREFIX)?
        .strip_suffix(BASE64_SUFFIX)
}
