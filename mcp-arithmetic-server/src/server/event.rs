//! The messages that a running request sends.

use std::time::Duration;

use futures_util::stream::BoxStream;
use http::StatusCode;
use serde::Serialize;
use shared_protocol::jsonrpc::Notification;

/// The messages of a running request. Polling the stream drives the handler, and dropping it
/// cancels the handler. It ends after the reply, or without one if the client cancels the request.
pub(crate) type EventStream = BoxStream<'static, Event>;

pub(crate) enum Event {
    /// A notification or a server-to-client request.
    Message(Vec<u8>),
    /// Closes the connection; the client resumes the stream after this delay.
    CloseConnection(Duration),
    Reply(StatusCode, Vec<u8>),
}

impl Event {
    pub(crate) fn message(message: &impl Serialize) -> Self {
        let mut bytes = Vec::new();
        write_json(message, &mut bytes);
        Self::Message(bytes)
    }

    pub(crate) fn notification(method: &str, params: impl Serialize) -> Self {
        Self::message(&Notification::new(method, Some(params)))
    }

    pub(crate) fn into_bytes(self) -> Option<Vec<u8>> {
        match self {
            Self::Message(bytes) | Self::Reply(_, bytes) => Some(bytes),
            Self::CloseConnection(_) => None,
        }
    }
}

/// Serializes `value` on one line, as stdio and SSE require. Raw JSON from a handler may contain
/// line breaks between tokens.
pub(crate) fn write_json(value: &impl Serialize, out: &mut Vec<u8>) {
    let start = out.len();
    serde_json::to_writer(&mut *out, value).expect("protocol types are serializable");
    let mut rest = &mut out[start..];
    while let Some(index) = memchr::memchr2(b'\n', b'\r', rest) {
        rest = &mut rest[index..];
        rest[0] = b' ';
    }
}
