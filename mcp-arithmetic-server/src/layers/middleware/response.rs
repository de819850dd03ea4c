//! The head and the framing of a response.

use std::fmt;

use bytes::Bytes;
use http::header::{AsHeaderName, CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue};
use shared_protocol::headers;
use shared_protocol::sse::Event;

use crate::layers::edit::parse_json;
use crate::layers::request::insert_header;

/// How a message is delimited on the wire.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Framing {
    /// A line of stdout.
    Line,
    /// A server-sent event.
    Event,
    /// A complete HTTP body.
    Body,
}

impl Framing {
    pub(super) fn encode_frame(self, event: Event) -> Vec<u8> {
        match self {
            Self::Event => event.to_bytes(),
            Self::Line => [event.data.as_deref().unwrap_or_default(), b"\n"].concat(),
            Self::Body => event.data.unwrap_or_default(),
        }
    }
}

/// The status and headers of an HTTP response.
#[derive(Default)]
pub struct ResponseHead {
    /// The HTTP status code.
    pub status: u16,
    /// The response headers.
    pub headers: HeaderMap,
    /// If set, replaces the body.
    pub body: Option<Vec<u8>>,
    /// Set when a JSON body is to be sent as an SSE stream.
    pub(super) is_converted: bool,
    /// The JSON body before any hook ran. Empty for other content types.
    pub(super) original_json: Bytes,
}

impl ResponseHead {
    /// Returns the first value of the header `name`, if it is visible ASCII.
    pub fn get_header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Sets a header. Does nothing if `name` or `value` is not valid in HTTP.
    pub fn set_header(&mut self, name: &str, value: impl AsRef<[u8]>) {
        insert_header(&mut self.headers, name, value.as_ref());
    }

    /// Removes every value of the header `name`.
    pub fn remove_header(&mut self, name: &str) {
        self.headers.remove(name);
    }

    /// Sends a JSON body with status 200 as an SSE stream. Does nothing to other responses.
    pub fn convert_to_stream(&mut self) {
        if self.status == 200 && self.has_media_type(headers::JSON) {
            self.is_converted = true;
            for (name, value) in [
                (CONTENT_TYPE, headers::EVENT_STREAM),
                (CACHE_CONTROL, "no-cache"),
                (const { HeaderName::from_static("x-accel-buffering") }, "no"),
            ] {
                self.headers.insert(name, HeaderValue::from_static(value));
            }
        }
    }

    /// Returns the JSON-RPC error code that a JSON body had before any hook ran.
    pub fn get_error_code(&self) -> Option<i64> {
        parse_json(&self.original_json)["error"]["code"].as_i64()
    }

    pub(super) fn new(status: u16, headers: HeaderMap) -> Self {
        Self {
            status,
            headers,
            ..Self::default()
        }
    }

    pub(super) fn has_media_type(&self, media_type: &str) -> bool {
        let content_type = self.headers.get(CONTENT_TYPE);
        content_type.is_some_and(|value| headers::is_media_type(value, media_type))
    }
}

/// Omits the headers and the body, which may contain secrets.
impl fmt::Debug for ResponseHead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ResponseHead").field(&self.status).finish()
    }
}
