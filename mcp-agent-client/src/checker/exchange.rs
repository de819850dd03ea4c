//! The decoded form of a transcript: exchanges, and the messages in order of arrival.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderValue;
use http::header::CONTENT_TYPE;
use serde_json::Value;
use shared_protocol::headers;
use shared_protocol::mcp::method;
use shared_protocol::transcript::ResponseHead;

use super::json::{format_json, is_input_required};
use super::message::Message;
use super::request::{ClientRequest, RequestKind};
use super::skip::{ProbeResult, Skip, require_that};
use super::task::is_task_result;
use crate::Error;

/// The decoded traffic of one connection.
#[derive(Default)]
pub(super) struct DecodedTranscript {
    pub exchanges: Vec<Exchange>,
    /// The conforming requests, their responses, and the server's requests and notifications.
    pub messages: Vec<MessageEntry>,
}

/// One request, and what has been received for it so far.
#[derive(Clone, Default)]
pub(super) struct Exchange {
    /// The index in [`DecodedTranscript::exchanges`].
    pub index: usize,
    pub sent: Arc<ClientRequest>,
    pub head: Option<Arc<ResponseHead>>,
    /// A prefix of the HTTP body, unless that is an event stream.
    pub body: Bytes,
    /// The response, or the responses to a batch.
    pub replies: Vec<Arc<Message>>,
    /// The notifications and server requests that were received while it was open.
    pub messages: Vec<MessageEntry>,
    pub events: EventSummary,
    /// Set once the HTTP response has ended.
    pub end: Option<Result<(), Error>>,
    /// Set when the response was received but could not be parsed.
    pub unreadable_reason: Option<Skip>,
    /// A response with an unknown id. It becomes the reply unless a matching response arrives.
    pub unmatched_reply: Option<Arc<Message>>,
    /// The total delay that the server requested, which does not count toward timeouts.
    pub retry_delay: Duration,
    /// Set when the client stopped waiting for the response.
    pub is_abandoned: bool,
}

/// The properties of an event stream other than its messages.
#[derive(Clone, Default)]
pub(super) struct EventSummary {
    /// Some event had data.
    pub has_data: bool,
    pub ids: Vec<String>,
    pub retry: Option<Duration>,
    /// The first event had an id and no data.
    pub is_primed: bool,
    /// The stream ended before the response, and the client resumed it.
    pub is_resumed: bool,
}

/// A message with a usable JSON-RPC envelope.
#[derive(Clone)]
pub(super) struct MessageEntry {
    pub is_from_server: bool,
    pub message: Arc<Message>,
    /// The request that it responds to, or else the one whose HTTP stream carried it.
    pub request: Option<Arc<ClientRequest>>,
    /// The session of the HTTP stream that carried a request or notification.
    pub session: Option<HeaderValue>,
}

impl DecodedTranscript {
    pub(super) fn iter_received(&self) -> impl Iterator<Item = &MessageEntry> {
        self.messages.iter().filter(|entry| entry.is_from_server)
    }

    /// Returns the server's requests or notifications with `method`.
    pub(super) fn filter_received(&self, method: &str) -> impl Iterator<Item = &MessageEntry> {
        (self.iter_received()).filter(move |entry| entry.method() == Some(method))
    }

    /// Returns the first `initialize` or `server/discover` exchange that has a result.
    pub(super) fn find_handshake(&self) -> Option<&Exchange> {
        self.exchanges.iter().find(|exchange| {
            let is_handshake =
                [method::INITIALIZE, method::DISCOVER].contains(&exchange.sent.method());
            is_handshake && exchange.result().is_some()
        })
    }
}

impl Exchange {
    pub(super) fn request(&self) -> &Value {
        &self.sent.message
    }

    /// The first response, including its envelope.
    pub(super) fn reply(&self) -> Option<&Message> {
        self.replies.first().map(Arc::as_ref)
    }

    pub(super) fn result(&self) -> Option<&Value> {
        self.reply()?.get("result")
    }

    pub(super) fn error(&self) -> Option<&Value> {
        self.reply()?.get("error")
    }

    pub(super) fn error_code(&self) -> Option<i64> {
        self.error()?["code"].as_i64()
    }

    pub(super) fn has_error_code(&self, codes: &[i64]) -> bool {
        self.error_code().is_some_and(|code| codes.contains(&code))
    }

    pub(super) fn status(&self) -> Option<u16> {
        Some(self.head.as_ref()?.status)
    }

    pub(super) fn get_header(&self, name: impl AsRef<str>) -> Option<&str> {
        let value = self.head.as_ref()?.headers.get(name.as_ref())?;
        str::from_utf8(value.as_bytes()).ok()
    }

    /// Returns the session id in the response.
    pub(super) fn get_issued_session(&self) -> Option<&HeaderValue> {
        self.head.as_ref()?.headers.get(headers::SESSION_ID)
    }

    /// Returns the session id in the request, or else the one in the response.
    pub(super) fn get_session(&self) -> Option<&HeaderValue> {
        (self.sent.headers.get(headers::SESSION_ID)).or_else(|| self.get_issued_session())
    }

    /// Whether the result of this handshake declares a capability such as `resources.subscribe`.
    pub(super) fn has_capability(&self, path: &str) -> bool {
        let capabilities = &get_result(self)["capabilities"];
        let value = path.split('.').fold(capabilities, |value, key| &value[key]);
        !matches!(value, Value::Null | Value::Bool(false))
    }

    pub(super) fn has_media_type(&self, media_type: &str) -> bool {
        let value = (self.head.as_ref()).and_then(|head| head.headers.get(CONTENT_TYPE));
        value.is_some_and(|value| headers::is_media_type(value, media_type))
    }

    pub(super) fn is_stream(&self) -> bool {
        self.has_media_type(headers::EVENT_STREAM)
    }

    pub(super) fn has_success_status(&self) -> bool {
        matches!(self.status(), Some(200..300))
    }

    pub(super) fn has_error_status(&self) -> bool {
        matches!(self.status(), Some(400..))
    }

    /// Whether the response is a JSON-RPC error or an HTTP error.
    pub(super) fn is_rejected(&self) -> bool {
        self.error().is_some() || self.has_error_status()
    }

    pub(super) fn is_answered(&self) -> bool {
        let is_batch_error = |reply: &Message| reply["id"].is_null();
        match self.sent.kind {
            RequestKind::Batch if !self.reply().is_none_or(is_batch_error) => {
                self.replies.len() >= self.sent.iter_ids().count()
            }
            _ => !self.replies.is_empty(),
        }
    }

    /// Whether no further response is expected.
    pub(super) fn is_complete(&self) -> bool {
        self.is_answered() || self.end.is_some() || self.unreadable_reason.is_some()
    }

    /// Whether its event stream has delivered the response, so that the server should close it.
    pub(super) fn is_stream_end_expected(&self) -> bool {
        self.is_stream() && self.is_answered() && !self.events.is_resumed && !self.is_abandoned
    }

    /// Skips unless it has a successful result, or an HTTP success if it expects no result.
    pub(super) fn require_success(&self) -> ProbeResult {
        match self.result() {
            Some(result) => require_that(result["isError"] != true, "the tool returned `isError`"),
            None if self.has_success_status() && self.sent.iter_ids().next().is_none() => Ok(()),
            None => Err(Skip::new(self.describe_response())),
        }
    }

    /// Summarizes the response in a few words.
    pub(super) fn describe_response(&self) -> String {
        let summary = match (self.error(), self.result(), &self.end) {
            (Some(error), ..) => {
                let message = format_json(&error["message"]);
                format!("error {} ({message})", error["code"])
            }
            (_, Some(_), _) => "a result".to_owned(),
            (.., Some(Err(error))) => format!("a broken connection ({})", error.message()),
            _ if let Some(status) = self.status()
                && self.sent.kind != RequestKind::Request =>
            {
                return format!("HTTP {status}");
            }
            _ if self.status().is_some() => "no JSON-RPC response".to_owned(),
            _ => "no response".to_owned(),
        };
        match self.status() {
            Some(status) => format!("HTTP {status}, {summary}"),
            None => summary,
        }
    }
}

impl MessageEntry {
    pub(super) fn method(&self) -> Option<&str> {
        self.message["method"].as_str()
    }

    pub(super) fn request(&self) -> Option<&Value> {
        Some(&self.request.as_ref()?.message)
    }

    pub(super) fn request_method(&self) -> Option<&str> {
        self.request()?["method"].as_str()
    }
}

/// Returns the `result` of an exchange, or null.
pub(super) fn get_result(exchange: &Exchange) -> &Value {
    exchange.result().unwrap_or(&Value::Null)
}

/// Whether the reply is a final result that reports no error.
pub(super) fn is_success(exchange: &Exchange) -> bool {
    let is_final = |result: &Value| {
        result["isError"] != true && !is_input_required(result) && !is_task_result(result)
    };
    exchange.result().is_some_and(is_final)
}

/// Whether the reply is a protocol error or a tool's error.
pub(super) fn is_error_reply(exchange: &Exchange) -> bool {
    exchange.error().is_some() || get_result(exchange)["isError"] == true
}
