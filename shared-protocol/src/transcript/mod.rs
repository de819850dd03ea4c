//! The exchanges of one connection as they were on the wire.
//!
//! A [`Transcript`] is an append-only list of [`Entry`] values. Payloads are shared bytes that are
//! neither parsed nor redacted: redact them before a transcript is displayed or stored.
//!
//! ```
//! use std::time::Duration;
//! use shared_protocol::Transport;
//! use shared_protocol::transcript::{Entry, Event, Request, Transcript};
//!
//! let mut transcript = Transcript::new(Transport::Stdio, None);
//! let ping = Request::new(None, r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#.into());
//! let pong = Event::Line(r#"{"jsonrpc":"2.0","id":1,"result":{}}"#.into());
//! transcript.entries.push(Entry::new(Duration::ZERO, Some(0), Event::Request(ping)));
//! transcript.entries.push(Entry::new(Duration::from_millis(2), None, pong));
//!
//! let json = serde_json::to_string(&transcript)?;
//! assert_eq!(serde_json::from_str::<Transcript>(&json)?, transcript);
//! # Ok::<(), serde_json::Error>(())
//! ```

mod encoding;

use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use serde::{Deserialize, Serialize};

use crate::{Revision, Transport};

/// The traffic of one connection, in the order in which it was observed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Transcript {
    /// The format version. Deserialization rejects any other than [`Transcript::VERSION`].
    #[serde(deserialize_with = "encoding::deserialize_version")]
    pub version: u32,
    /// The transport of the connection.
    pub transport: Transport,
    /// The revision in use, if it is known.
    pub revision: Option<Revision>,
    /// The entries, oldest first.
    pub entries: Vec<Entry>,
}

/// An [`Event`] with its time and its exchange.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// Microseconds since the connection was opened.
    #[serde(default)]
    pub elapsed_us: u64,
    /// The number of the exchange. `None` for the server's stdout, which all exchanges share.
    pub exchange: Option<usize>,
    /// What was sent or received.
    #[serde(flatten)]
    pub event: Event,
}

/// One unit of traffic.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// Starts an exchange. A second request in the same exchange resumes its event stream.
    Request(Request),
    /// The status and headers of an HTTP response.
    Head(ResponseHead),
    /// A complete HTTP response body that is not an event stream.
    Body(#[serde(with = "encoding::payload")] Bytes),
    /// One event of an HTTP response's event stream.
    Sse(SseFrame),
    /// The data of an event whose stream ended before the terminating blank line.
    UnterminatedSse(#[serde(with = "encoding::payload")] Bytes),
    /// One line of the server's stdout, without its line terminator.
    Line(#[serde(with = "encoding::payload")] Bytes),
    /// The end of an exchange's response, or of the server's stdout.
    End(StreamEnd),
}

/// An HTTP request or a stdin line from the client.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Request {
    /// `None` over stdio.
    pub head: Option<RequestHead>,
    /// The HTTP body, or the line without its terminator.
    #[serde(default, with = "encoding::payload")]
    pub body: Bytes,
    /// Set when the client violates the protocol on purpose, so that a rejection is legitimate.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_nonconforming: bool,
}

/// The request line and headers of an HTTP request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestHead {
    /// The HTTP method.
    pub method: String,
    /// The URL, or its path and query. `None` stands for the MCP endpoint.
    pub url: Option<String>,
    /// The request headers.
    #[serde(default, with = "encoding::headers")]
    pub headers: HeaderMap,
}

/// The status and headers of an HTTP response.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResponseHead {
    /// The HTTP status code.
    pub status: u16,
    /// The response headers.
    #[serde(default, with = "encoding::headers")]
    pub headers: HeaderMap,
}

/// The fields of one server-sent event.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SseFrame {
    /// The `event` field.
    pub event: Option<String>,
    /// The `id` field.
    pub id: Option<String>,
    /// The `retry` field, in milliseconds.
    pub retry_ms: Option<u64>,
    /// The `data` lines, joined with `\n`.
    #[serde(with = "encoding::payload")]
    pub data: Bytes,
}

/// How a stream ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StreamEnd {
    /// The server closed the stream.
    Closed,
    /// The client stopped waiting for the response.
    Abandoned,
    /// The transport failed with this error message.
    Failed(String),
    /// A message exceeded a size limit of the reader, with this error message.
    TooLarge(String),
}

impl Transcript {
    /// The current format version.
    pub const VERSION: u32 = 1;

    /// Creates an empty transcript.
    pub fn new(transport: Transport, revision: Option<Revision>) -> Self {
        Self {
            version: Self::VERSION,
            transport,
            revision,
            entries: Vec::new(),
        }
    }
}

impl Entry {
    /// Creates an entry for an event that occurred `elapsed` after the connection was opened.
    pub fn new(elapsed: Duration, exchange: Option<usize>, event: Event) -> Self {
        Self {
            elapsed_us: elapsed.as_micros() as u64,
            exchange,
            event,
        }
    }
}

impl From<crate::sse::Event> for SseFrame {
    fn from(event: crate::sse::Event) -> Self {
        Self {
            event: event.name,
            id: event.id,
            retry_ms: event.retry.map(|retry| retry.as_millis() as u64),
            data: event.data.unwrap_or_default().into(),
        }
    }
}

impl Request {
    /// Creates a request that is meant to conform to the protocol.
    pub fn new(head: Option<RequestHead>, body: Bytes) -> Self {
        Self {
            head,
            body,
            is_nonconforming: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn round_trips_invalid_utf8_and_repeated_headers() {
        let headers = json!([["vary", "a"], ["vary", {"base64": "6Q=="}]]);
        let stored = json!({"version": 1, "transport": "http", "revision": null, "entries": [
            {"elapsed_us": 1, "exchange": 0, "head": {"status": 200, "headers": headers}},
            {"elapsed_us": 2, "exchange": 0, "body": {"base64": "Y2Fm6Q=="}},
            {"elapsed_us": 3, "exchange": 0, "end": "closed"},
        ]});
        let transcript = Transcript::deserialize(&stored).unwrap();
        let body = Event::Body(Bytes::from_static(b"caf\xe9"));
        assert_eq!(transcript.entries[1].event, body);
        assert_eq!(json!(transcript), stored);
    }

    #[test]
    fn rejects_unknown_version() {
        let stored = json!({"version": 2, "transport": "stdio", "entries": []});
        let error = Transcript::deserialize(&stored).unwrap_err();
        assert!(error.to_string().contains("version 2"), "{error}");
    }
}
