//! The [JSON-RPC 2.0](https://www.jsonrpc.org/specification) envelope, as restricted by MCP.
//!
//! A decoded message borrows its `params` or `result` as raw JSON, to be decoded once the method is
//! known. To encode a message, use the same types with any `Serialize` payload.

pub mod code;

mod decode;
mod error;
mod id;

use std::borrow::Cow;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

pub use decode::{Frame, MalformedMessage};
pub use error::ErrorObject;
pub use id::RequestId;

use crate::Revision;

/// A JSON-RPC message that borrows from its input.
#[derive(Debug, Clone, Serialize)]
#[serde(untagged)]
pub enum Message<'a> {
    /// A request.
    Request(Request<'a>),
    /// A notification.
    Notification(Notification<'a>),
    /// A response with `result`.
    Success(Success<&'a RawValue>),
    /// A response with `error`.
    Failure(Failure),
}

/// A method call that requires a response.
#[derive(Debug, Clone, Serialize)]
pub struct Request<'a, P = &'a RawValue> {
    jsonrpc: Version,
    /// The id that the response must repeat.
    pub id: RequestId,
    /// The method name.
    pub method: Cow<'a, str>,
    /// The parameters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub params: Option<P>,
}

/// A method call that has no `id` and receives no response.
#[derive(Debug, Clone, Serialize)]
pub struct Notification<'a, P = &'a RawValue> {
    jsonrpc: Version,
    /// The method name.
    pub method: Cow<'a, str>,
    /// The parameters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub params: Option<P>,
}

/// A successful response.
#[derive(Debug, Clone, Serialize)]
pub struct Success<R> {
    jsonrpc: Version,
    /// The request's id.
    pub id: RequestId,
    /// The method's result.
    pub result: R,
}

/// An error response.
#[derive(Debug, Clone, PartialEq)]
pub struct Failure {
    /// The request's id, or `None` if it could not be parsed.
    pub id: Option<RequestId>,
    /// The error.
    pub error: ErrorObject,
    writes_null_id: bool,
}

impl<'a, P> Request<'a, P> {
    /// Creates a request.
    pub fn new(id: RequestId, method: impl Into<Cow<'a, str>>, params: Option<P>) -> Self {
        Self {
            jsonrpc: Version,
            id,
            method: method.into(),
            params,
        }
    }
}

impl<'a, P> Notification<'a, P> {
    /// Creates a notification.
    pub fn new(method: impl Into<Cow<'a, str>>, params: Option<P>) -> Self {
        Self {
            jsonrpc: Version,
            method: method.into(),
            params,
        }
    }
}

impl<R> Success<R> {
    /// Creates a successful response.
    pub fn new(id: RequestId, result: R) -> Self {
        Self {
            jsonrpc: Version,
            id,
            result,
        }
    }
}

impl Failure {
    /// Creates an error response. An unknown `id` is serialized as null, as JSON-RPC requires.
    pub fn new(id: Option<RequestId>, error: ErrorObject) -> Self {
        Self {
            id,
            error,
            writes_null_id: true,
        }
    }

    /// Serializes an unknown `id` as `revision` specifies: null or omitted.
    pub fn adapt_to_revision(self, revision: Revision) -> Self {
        Self {
            writes_null_id: !revision.has_optional_error_id(),
            ..self
        }
    }
}

/// Decodes the `params` of a request or notification. Absent `params` decode as `{}`.
pub fn decode_params<'a, P: Deserialize<'a>>(
    params: Option<&'a RawValue>,
) -> Result<P, ErrorObject> {
    let text = params.map_or("{}", RawValue::get);
    // serde would fill a struct from an array, by position.
    if !text.starts_with('{') {
        return Err(ErrorObject::invalid_params("params must be an object"));
    }
    serde_json::from_str(text)
        .map_err(|error| ErrorObject::invalid_params(format!("invalid params: {error}")))
}

impl Serialize for Failure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;

        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("jsonrpc", &Version)?;
        if self.id.is_some() || self.writes_null_id {
            map.serialize_entry("id", &self.id)?;
        }
        map.serialize_entry("error", &self.error)?;
        map.end()
    }
}

/// The `"jsonrpc": "2.0"` member.
#[derive(Debug, Clone, Copy)]
struct Version;

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str("2.0")
    }
}
