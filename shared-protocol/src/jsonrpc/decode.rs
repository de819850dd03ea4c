//! Decodes a message, classifying it by its members, and builds the error for a malformed one.

use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{ErrorObject, Failure, Message, Notification, Request, RequestId, Success, code};
use crate::raw_json::parse_string;

/// The payload of one HTTP body, SSE event or stdio line.
#[derive(Debug)]
pub enum Frame<'a> {
    /// A single message.
    Single(Message<'a>),
    /// A non-empty batch. Parse each element with [`Message::parse`]; elements fail independently.
    Batch(Vec<&'a RawValue>),
}

/// A decoding failure, with the JSON-RPC error to return for it.
#[non_exhaustive]
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{}", error.message)]
pub struct MalformedMessage {
    /// The message's `id`, if it could be parsed.
    pub id: Option<RequestId>,
    /// The error to return.
    pub error: ErrorObject,
    /// Whether the message has `result` or `error`, in which case `id` refers to a request that the receiver sent.
    pub is_response: bool,
}

impl<'a> Frame<'a> {
    /// Parses a single message or a batch.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, MalformedMessage> {
        if !bytes.trim_ascii_start().starts_with(b"[") {
            return Message::parse(bytes).map(Self::Single);
        }
        let members: Vec<_> =
            serde_json::from_slice(bytes).map_err(MalformedMessage::from_parse_error)?;
        if members.is_empty() {
            return reject_message(None, "a batch must not be empty");
        }
        Ok(Self::Batch(members))
    }
}

impl<'a> Message<'a> {
    /// Parses a single message. Ignores unknown members, a null `params`, and a null alongside `result` or `error`.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, MalformedMessage> {
        let text = str::from_utf8(bytes).map_err(MalformedMessage::from_parse_error)?;
        if let Ok(members) = serde_json::from_str::<RawMessage>(text)
            && text.trim_ascii_start().starts_with('{')
        {
            let is_response =
                members.method.is_none() && members.result.or(members.error).is_some();
            return members.into_message().map_err(|error| MalformedMessage {
                is_response,
                ..error
            });
        }
        serde_json::from_str::<IgnoredAny>(text).map_err(MalformedMessage::from_parse_error)?;
        let reason = "a message must be one JSON object, with each member once";
        reject_message(None, reason)
    }
}

impl From<MalformedMessage> for Failure {
    fn from(malformed: MalformedMessage) -> Self {
        Self::new(malformed.id, malformed.error)
    }
}

impl MalformedMessage {
    fn from_parse_error(cause: impl std::fmt::Display) -> Self {
        Self {
            id: None,
            error: ErrorObject::new(code::PARSE_ERROR, format!("invalid JSON: {cause}")),
            is_response: false,
        }
    }
}

/// Returns error -32600 with `reason` as its message.
fn reject_message<T>(id: Option<RequestId>, reason: &str) -> Result<T, MalformedMessage> {
    Err(MalformedMessage {
        id,
        error: ErrorObject::invalid_request(reason),
        is_response: false,
    })
}

#[derive(Deserialize)]
struct RawMessage<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "deserialize_nullable")]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    method: Option<&'a RawValue>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "deserialize_nullable")]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

impl<'a> RawMessage<'a> {
    fn into_message(self) -> Result<Message<'a>, MalformedMessage> {
        let id = self.id.and_then(RequestId::from_json);
        if self.jsonrpc.and_then(parse_string).as_deref() != Some("2.0") {
            return reject_message(id, r#""jsonrpc" must be "2.0""#);
        }
        match self.method.map(parse_string) {
            Some(Some(method)) => self.into_call(id, method),
            Some(None) => reject_message(id, r#""method" must be a string"#),
            None => self.into_response(id),
        }
    }

    fn into_call(
        self,
        id: Option<RequestId>,
        method: Cow<'a, str>,
    ) -> Result<Message<'a>, MalformedMessage> {
        let params = self.params;
        if params.is_some_and(|params| !params.get().starts_with(['{', '['])) {
            return reject_message(id, r#""params" must be an object"#);
        }
        match (id, self.id) {
            (Some(id), _) => Ok(Message::Request(Request::new(id, method, params))),
            (None, None) => Ok(Message::Notification(Notification::new(method, params))),
            (None, Some(_)) => reject_message(None, INVALID_ID_MESSAGE),
        }
    }

    fn into_response(self, id: Option<RequestId>) -> Result<Message<'a>, MalformedMessage> {
        match (self.result, self.error) {
            (None, None) => {
                reject_message(id, r#"a message must have "method", "result" or "error""#)
            }
            (Some(result), None) => match id {
                Some(id) => Ok(Message::Success(Success::new(id, result))),
                None => reject_message(None, INVALID_ID_MESSAGE),
            },
            (Some(result), Some(_)) if result.get() != "null" => {
                reject_message(id, r#"a response must not have both "result" and "error""#)
            }
            (_, Some(error)) => match serde_json::from_str(error.get()) {
                Ok(error) => Ok(Message::Failure(Failure::new(id, error))),
                Err(cause) => reject_message(id, &format!(r#"invalid "error" member: {cause}"#)),
            },
        }
    }
}

const INVALID_ID_MESSAGE: &str = r#""id" must be a string or an integer"#;

/// Decodes null as `Some`, to distinguish it from an absent member.
fn deserialize_nullable<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}
