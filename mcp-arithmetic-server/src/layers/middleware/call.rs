//! The context that hooks receive.

use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderMap;
use serde_json::{Value, json};
use shared_protocol::mcp::method;
use shared_protocol::sse::Event;
use shared_protocol::{Revision, headers};

use super::output::Termination;
use super::response::{Framing, ResponseHead};
use crate::layers::document::{JsonDocument, JsonNode};
use crate::layers::edit::{JsonExt, serialize_edited};
use crate::layers::request::{ClientRequest, insert_header, list_mirrored_members};
use crate::oauth::OAuthServer;

/// One request from a client and its responses, as a hook sees them.
///
/// It dereferences to the [`ClientRequest`]. Its own methods edit the request that the backend
/// receives, respond instead of the backend, or control the output.
pub struct Call {
    /// The framing of the current frame.
    pub framing: Framing,
    /// The number of exchanges that have matched this layer, including this one.
    pub match_count: u64,
    /// The [duration](super::layer::Layer::duration()) of this layer, or zero.
    pub duration: Duration,
    /// This layer's state across exchanges. Each wrapped backend and each per-URL query has its own.
    pub state: Value,
    /// This layer's state across the hooks of this exchange.
    pub exchange_state: Value,
    /// The backend's authorization server, if it has one.
    pub oauth: Option<OAuthServer>,
    pub(super) request: ClientRequest,
    /// The HTTP request line and headers for the backend.
    pub(super) forwarded_head: http::Request<()>,
    edited_message: Option<Value>,
    pub(super) effects: Effects,
}

/// Operations that hooks have requested and that the transport has not yet performed.
#[derive(Default)]
pub(super) struct Effects {
    pub response: Option<Box<(ResponseHead, Bytes)>>,
    pub messages_before: Vec<Event>,
    pub messages_after: Vec<Event>,
    pub broadcasts: Vec<Value>,
    pub ping_id: Option<String>,
    pub is_dropped: bool,
    pub delay: Duration,
    pub split_offset: Option<usize>,
    pub termination: Option<Termination>,
    pub has_crashed: bool,
    pub prefers_json: bool,
}

impl Call {
    /// Returns the message for the backend. Members that are not edited keep their original text.
    pub fn edit_request(&mut self) -> &mut Value {
        let message = || self.request.message().clone();
        self.edited_message.get_or_insert_with(message)
    }

    /// Sets the HTTP method for the backend.
    pub fn set_http_method(&mut self, method: http::Method) {
        *self.forwarded_head.method_mut() = method;
    }

    /// Sets the path for the backend, keeping the query. Does nothing if `path` is invalid.
    pub fn set_path(&mut self, path: &str) {
        if let Ok(uri) = format!("{path}?{}", self.query()).parse() {
            *self.forwarded_head.uri_mut() = uri;
        }
    }

    /// Sets a header for the backend. Does nothing if `name` or `value` is not valid in HTTP.
    pub fn set_header(&mut self, name: &str, value: impl AsRef<[u8]>) {
        insert_header(self.forwarded_head.headers_mut(), name, value.as_ref());
    }

    /// Removes a header from the request for the backend.
    pub fn remove_header(&mut self, name: &str) {
        self.forwarded_head.headers_mut().remove(name);
    }

    /// Sets `MCP-Protocol-Version`, `Mcp-Method` and `Mcp-Name` from the message for the backend.
    pub fn mirror_headers(&mut self) {
        let message = JsonDocument::new(self.get_forwarded_message().to_string());
        let headers = self.forwarded_head.headers_mut();
        set_mirrored_headers(headers, message.root(), JsonNode::default());
    }

    /// Responds with `result` instead of calling the backend.
    pub fn return_result(&mut self, mut result: Value) {
        if self.has_feature(Revision::has_result_type) && !result.contains("/resultType") {
            result.set("/resultType", "complete");
        }
        self.return_message(json!({"jsonrpc": "2.0", "id": self.id(), "result": result}));
    }

    /// Responds with a JSON-RPC error and HTTP 200 instead of calling the backend.
    pub fn return_error(&mut self, code: i64, message: &str) {
        self.reject_request(200, code, message);
    }

    /// Responds with a JSON-RPC error and the HTTP `status` instead of calling the backend.
    pub fn reject_request(&mut self, status: u16, code: i64, message: &str) {
        let mut response = json!({"jsonrpc": "2.0", "id": self.id()});
        if self.id().is_null() && self.revision.is_none_or(Revision::has_optional_error_id) {
            response.remove("/id");
        }
        response.set_error(code, message);
        self.return_response(status, headers::JSON, response.to_string());
    }

    /// Responds with `message` instead of calling the backend.
    pub fn return_message(&mut self, message: Value) {
        self.return_response(200, headers::JSON, message.to_string());
    }

    /// Sends an HTTP response instead of calling the backend. On stdio, only a JSON `body` is sent.
    pub fn return_response(&mut self, status: u16, content_type: &str, body: impl Into<Vec<u8>>) {
        let mut head = ResponseHead::new(status, HeaderMap::new());
        if !content_type.is_empty() {
            head.set_header("content-type", content_type);
        }
        self.effects.response = Some(Box::new((head, body.into().into())));
    }

    /// Accepts the request without forwarding it to the backend.
    pub fn ignore_request(&mut self) {
        self.return_response(202, "", "");
    }

    /// Sends `message` before the current message.
    pub fn send_message(&mut self, message: Value) {
        self.send_text(message.to_string());
    }

    /// Sends `message` after the current message or, from a request hook, after the response.
    pub fn append_message(&mut self, message: Value) {
        let event = Event::from_data(message.to_string());
        self.effects.messages_after.push(event);
    }

    /// Sends a notification before the current message.
    pub fn send_notification(&mut self, method: &str, params: Value) {
        let method = json!(method);
        self.send_text(format!(
            r#"{{"jsonrpc":"2.0","method":{method},"params":{params}}}"#
        ));
    }

    /// Sends a `ping`, and delays later output until the client responds or 5 seconds pass.
    pub fn send_ping(&mut self) {
        let id = format!("ping-{}", uuid::Uuid::new_v4().simple());
        self.send_message(json!({"jsonrpc": "2.0", "id": id, "method": method::PING}));
        self.effects.ping_id = Some(id);
    }

    /// Sends `message` on every open long-lived stream of the request's session.
    pub fn broadcast_message(&mut self, message: Value) {
        self.effects.broadcasts.push(message);
    }

    /// Sends no HTTP head before the response: an SSE reply becomes a JSON body, without its
    /// notifications. It stays a stream if the backend sends a request first.
    pub(in crate::layers) fn prefer_json_response(&mut self) {
        self.effects.prefers_json = true;
    }

    /// Discards the current message, event or frame.
    pub fn drop_message(&mut self) {
        self.effects.is_dropped = true;
    }

    /// Delays the request or the current frame by `delay`.
    pub fn add_delay(&mut self, delay: Duration) {
        self.effects.delay += delay;
    }

    /// Writes the current frame in two parts, with a short pause at the byte `offset`.
    pub fn split_frame(&mut self, offset: usize) {
        self.effects.split_offset = Some(offset);
    }

    /// Sends nothing more and keeps the connection open.
    pub fn hang_connection(&mut self) {
        self.effects.termination = Some(Termination::Hang);
    }

    /// Ends the stream normally.
    pub fn close_stream(&mut self) {
        self.effects.termination = Some(Termination::Close);
    }

    /// Aborts the connection. On stdio, the server exits.
    pub fn abort_connection(&mut self) {
        self.effects.termination = Some(Termination::Abort);
    }

    /// Aborts this and every later connection. An HTTP server keeps running, so that tests can share it.
    pub fn simulate_crash(&mut self) {
        self.effects.has_crashed = true;
        self.abort_connection();
    }

    pub(in crate::layers) fn new(request: ClientRequest) -> Box<Self> {
        Box::new(Self {
            framing: Framing::Line,
            match_count: 0,
            duration: Duration::ZERO,
            state: Value::Null,
            exchange_state: Value::Null,
            oauth: None,
            request,
            forwarded_head: http::Request::default(),
            edited_message: None,
            effects: Effects::default(),
        })
    }

    /// Like [`Call::send_message`], for a serialized message.
    pub(in crate::layers) fn send_text(&mut self, json: impl Into<Vec<u8>>) {
        self.effects.messages_before.push(Event::from_data(json));
    }

    pub(super) fn get_forwarded_message(&self) -> &Value {
        (self.edited_message.as_ref()).unwrap_or_else(|| self.message())
    }

    /// Returns the body for the backend, and updates the headers that mirror edited members.
    pub(super) fn build_forwarded_body(&mut self) -> Bytes {
        let edited = self.edited_message.as_ref();
        let Some(edited) = edited.filter(|edited| *edited != self.message()) else {
            return self.body.clone();
        };
        let body = Bytes::from(serialize_edited(edited, self.message(), &self.body));
        let message = JsonDocument::new(body.clone());
        let headers = self.forwarded_head.headers_mut();
        set_mirrored_headers(headers, message.root(), self.request.root());
        self.remove_header("content-length");
        body
    }
}

/// Sets the header of each mirrored member of `message` that differs from the one in `baseline`.
fn set_mirrored_headers(headers: &mut HeaderMap, message: JsonNode<'_>, baseline: JsonNode<'_>) {
    for member in list_mirrored_members(message) {
        if list_mirrored_members(baseline).all(|other| other != member) {
            headers.insert(member.0, headers::encode_value(member.1));
        }
    }
}

impl Deref for Call {
    type Target = ClientRequest;

    fn deref(&self) -> &ClientRequest {
        &self.request
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Call").field(&self.request).finish()
    }
}
