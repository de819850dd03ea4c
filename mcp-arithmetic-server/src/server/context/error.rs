use std::fmt::Display;

use serde_json::{Value, json};
use shared_protocol::Revision;
use shared_protocol::jsonrpc::{ErrorObject, code};
use shared_protocol::mcp::CallToolResult;

/// The error type of handlers. Any [`Display`] type converts into it, so `?` and
/// `Err("...".into())` both work. A tool's error is sent as a result with `isError`.
#[derive(Debug)]
pub struct HandlerError(pub(crate) ErrorKind);

#[derive(Debug)]
pub(crate) enum ErrorKind {
    Failed(String),
    InvalidArguments(String),
    /// Contains the `capabilities` object that the client would have to declare.
    MissingCapability(Value),
    /// Ends the round with the input requests that the handler has made.
    InputRequired,
    Protocol(ErrorObject),
}

impl HandlerError {
    /// Reports invalid arguments: as a JSON-RPC error or a tool error, depending on the revision.
    pub fn invalid_arguments(reason: impl Display) -> Self {
        let reason = format!("invalid arguments: {reason}");
        Self(ErrorKind::InvalidArguments(reason))
    }

    /// Sends `error` as a JSON-RPC error, even from a tool.
    pub fn protocol(error: ErrorObject) -> Self {
        Self(ErrorKind::Protocol(error))
    }

    /// Converts an error that a model can act on into a tool result, and returns any other as
    /// `Err`.
    pub(crate) fn into_tool_result(self, revision: Revision) -> Result<CallToolResult, Self> {
        let is_tool_error = match self.0 {
            ErrorKind::Failed(_) => true,
            ErrorKind::InvalidArguments(_) => revision.has_argument_errors_in_result(),
            ErrorKind::MissingCapability(_) => !revision.has_strict_error_mapping(),
            ErrorKind::InputRequired | ErrorKind::Protocol(_) => false,
        };
        if !is_tool_error {
            return Err(self);
        }
        Ok(CallToolResult::error(
            self.into_error_object(revision).message,
        ))
    }

    pub(crate) fn into_error_object(self, revision: Revision) -> ErrorObject {
        match self.0 {
            ErrorKind::Failed(reason) => ErrorObject::internal(reason),
            ErrorKind::InvalidArguments(reason) => ErrorObject::invalid_params(reason),
            ErrorKind::MissingCapability(required) => {
                let reason = format!("the request requires the client capability {required}");
                match revision.has_strict_error_mapping() {
                    true => ErrorObject::new(code::MISSING_CLIENT_CAPABILITY, reason)
                        .with_data(json!({ "requiredCapabilities": required })),
                    false => ErrorObject::invalid_request(reason),
                }
            }
            ErrorKind::InputRequired => ErrorObject::internal("this method cannot request input"),
            ErrorKind::Protocol(error) => error,
        }
    }
}

impl<E: Display> From<E> for HandlerError {
    fn from(error: E) -> Self {
        Self(ErrorKind::Failed(error.to_string()))
    }
}
