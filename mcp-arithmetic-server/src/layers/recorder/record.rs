//! The redacted form of an exchange, which the inspector exports.

use serde::Serialize;
use shared_protocol::conformance::finding::Violation;
use shared_protocol::{Revision, Transport};

/// One request from a client and its replies, redacted and truncated.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Record {
    /// The 1-based number of the exchange.
    pub number: u64,
    /// The arrival time, in RFC 3339.
    pub time: String,
    /// `None` while the exchange is open.
    pub duration_ms: Option<f64>,
    /// The client's name and version, or its user agent.
    pub client: String,
    /// The transport of the request.
    pub transport: Transport,
    /// The revision of the exchange, if it is known.
    pub revision: Option<Revision>,
    /// The method and its subject, such as `tools/call wf_arithmetic_add`.
    pub summary: String,
    /// A summary of the response, such as a tool's text or an error.
    pub outcome: String,
    /// The reason that the client received no complete response, if a layer or the backend prevented it.
    pub interruption: Option<Interruption>,
    /// `None` on stdio.
    pub http: Option<HttpRecord>,
    /// The names of the layers that acted on the exchange.
    pub layers: Vec<&'static str>,
    /// The request body.
    pub request: String,
    /// The messages that the client received.
    pub replies: Vec<String>,
    /// The number of replies that exceeded the limits and were not stored.
    #[serde(rename = "replies_left_out")]
    pub omitted_reply_count: usize,
    /// The rules that the client violated in this exchange.
    #[serde(rename = "findings")]
    pub findings: Vec<Violation>,
    /// The rules that the server violated, if a [`ServerValidator`](super::ServerValidator) is set.
    pub server_findings: Vec<Violation>,
}

/// The way in which the output of an exchange was cut short.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Interruption {
    /// The connection was aborted.
    Aborted,
    /// The connection stays open, and nothing more is sent.
    Hung,
    /// The response was discarded.
    Dropped,
}

impl Interruption {
    pub(super) fn description(self) -> &'static str {
        match self {
            Self::Aborted => "connection aborted",
            Self::Hung => "no reply",
            Self::Dropped => "reply dropped",
        }
    }
}

/// The HTTP part of a [`Record`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct HttpRecord {
    /// The HTTP method.
    pub verb: String,
    /// The path and query.
    pub url: String,
    /// The request headers, as names and values.
    pub request_headers: Vec<(String, String)>,
    /// `None` until the response head is sent.
    pub status: Option<u16>,
    /// The response headers, as names and values.
    pub response_headers: Vec<(String, String)>,
}
