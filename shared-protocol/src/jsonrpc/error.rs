use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::code;
use crate::Revision;

/// The `error` member of a response.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message} (code {code})")]
pub struct ErrorObject {
    /// The error code; see [`code`].
    pub code: i64,
    /// A short description.
    #[serde(default)]
    pub message: String,
    /// Additional details. Boxed to keep `Result<T, ErrorObject>` small.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Box<Value>>,
}

impl ErrorObject {
    /// Creates an error without `data`.
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            data: None,
        }
    }

    /// Sets `data`.
    pub fn with_data(self, data: Value) -> Self {
        Self {
            data: Some(Box::new(data)),
            ..self
        }
    }

    /// Creates error -32600.
    pub fn invalid_request(message: impl Into<String>) -> Self {
        Self::new(code::INVALID_REQUEST, message)
    }

    /// Creates error -32601 for `method`.
    pub fn method_not_found(method: &str) -> Self {
        Self::new(
            code::METHOD_NOT_FOUND,
            format!("method not found: {method}"),
        )
    }

    /// Creates error -32602.
    pub fn invalid_params(message: impl Into<String>) -> Self {
        Self::new(code::INVALID_PARAMS, message)
    }

    /// Creates error -32603.
    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(code::INTERNAL_ERROR, message)
    }

    /// Creates error -32022, with `supported` and `requested` in `data`.
    pub fn unsupported_version(requested: &str, supported: &[Revision]) -> Self {
        Self::new(
            code::UNSUPPORTED_PROTOCOL_VERSION,
            "unsupported protocol version",
        )
        .with_data(json!({ "supported": supported, "requested": requested }))
    }

    /// The versions in `data.supported`, including any that are not a known [`Revision`].
    pub fn supported_versions(&self) -> impl Iterator<Item = &str> {
        let supported = self
            .data
            .as_ref()
            .and_then(|data| data.get("supported")?.as_array());
        supported.into_iter().flatten().filter_map(Value::as_str)
    }
}
