//! Decodes HTTP responses: heads, bodies and server-sent events.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Method;
use http::header::SET_COOKIE;
use serde_json::Deserializer;
use serde_json::value::RawValue;
use shared_protocol::conformance::rules::http::{CONTENT_TYPE, JSON_BODY};
use shared_protocol::conformance::rules::sse::{
    DATA, ENDPOINT, EVENT_CLOSED, EVENT_TYPE, ONLY_MESSAGES,
};
use shared_protocol::headers;
use shared_protocol::transcript::{ResponseHead, SseFrame, StreamEnd};

use super::{BYTE_ORDER_MARK, Decoder, is_json};
use crate::checker::validators::prelude::*;
use crate::{Error, ErrorKind};

/// The limit on a body that is not a message, such as resource metadata.
const MAX_DOCUMENT_BYTES: usize = 1 << 20;
/// Longer event data is taken for a message without a search.
const MAX_HEARTBEAT_BYTES: usize = 1 << 10;

impl Decoder {
    pub(super) fn decode_head(&mut self, index: usize, head: &ResponseHead) {
        if let Some(session) = head.headers.get(headers::SESSION_ID) {
            let id = String::from_utf8_lossy(session.as_bytes());
            self.reporter.diagnostics.redact_session_id(&id);
        }
        for cookie in head.headers.get_all(SET_COOKIE) {
            (self.reporter.diagnostics.redactor).add_header(&SET_COOKIE, cookie);
        }
        // A resumed exchange keeps the head of its first response.
        let exchange = &mut self.transcript.exchanges[index];
        exchange.head.get_or_insert_with(|| Arc::new(head.clone()));
        if exchange.sent.kind == RequestKind::Request && exchange.is_stream() {
            self.reporter.record_pass(&CONTENT_TYPE);
        }
    }

    pub(super) fn decode_body(&mut self, index: usize, body: &[u8]) {
        let kind = self.get_exchange(index).sent.kind;
        let limit = match kind {
            RequestKind::Http => MAX_DOCUMENT_BYTES,
            _ => EXCERPT_BYTES,
        };
        // A slice would keep the entire body allocated.
        let prefix = Bytes::copy_from_slice(&body[..body.len().min(limit)]);
        self.transcript.exchanges[index].body = prefix;
        if self.is_endpoint_missing(index, body) {
            return self.report_missing_endpoint(index);
        }
        if body.is_empty() || !kind.is_answerable() || !self.count_received(body.len()) {
            return;
        }
        let (exchange, mut rule) = (self.get_exchange(index), &JSON_BODY);
        if matches!(kind, RequestKind::Request | RequestKind::Batch)
            && self.reporter.transport == Transport::Http
            && exchange.has_success_status()
        {
            let has_json_type = exchange.has_media_type(headers::JSON);
            let expected = "application/json or text/event-stream";
            let actual = exchange.get_header("content-type");
            let assertion = self.reporter.check_rule(&CONTENT_TYPE, exchange);
            if !assertion.expect_that(has_json_type, expected, actual.unwrap_or("no Content-Type"))
            {
                rule = &CONTENT_TYPE;
            }
        } else if !self.starts_with_response(body) {
            // An error body may come from a framework or a proxy, in any format.
            return;
        }
        if !self.decode_json(index, body, rule) {
            self.mark_unreadable(Some(index), Skip::from_failed_rule(rule));
        }
    }

    pub(super) fn decode_sse_frame(&mut self, index: usize, frame: &SseFrame) {
        let SseFrame {
            event,
            id,
            retry_ms,
            data,
        } = frame;
        if !self.count_received(data.len() + id.as_ref().map_or(0, String::len)) {
            return;
        }
        let name = event.as_deref().filter(|name| !name.is_empty());
        let name = name.unwrap_or("message");
        let id = id.clone().filter(|id| !id.is_empty());
        let is_empty = data.trim_ascii().is_empty();
        let expects_endpoint = self.is_shared_stream(index) && self.endpoint.is_none();
        let events = &mut self.transcript.exchanges[index].events;
        events.is_primed |= !events.has_data && events.ids.is_empty() && id.is_some() && is_empty;
        // Heartbeats and other events may precede `endpoint`.
        let is_endpoint = expects_endpoint && is_intended_as_endpoint(name, data);
        events.has_data |= is_endpoint || !is_empty && !expects_endpoint;
        events.ids.extend(id);
        events.retry = retry_ms.map(Duration::from_millis).or(events.retry);
        if is_endpoint {
            return self.decode_endpoint(index, name, data);
        } else if is_empty {
            return;
        }
        self.reporter.record_pass(&EVENT_CLOSED);
        if name == "message" && !is_intended_as_message(data) {
            // It may be the rest of a message that is split over several events.
            if !self.reporter.has_failed(&DATA) {
                let (expected, actual) = ("a JSON-RPC message", "other data, such as a heartbeat");
                self.record_failure(&ONLY_MESSAGES, Some(index), data, expected, actual);
            }
            return;
        } else if name == "message" {
            self.reporter.record_pass(&ONLY_MESSAGES);
            self.reporter.record_pass(&EVENT_TYPE);
        } else if let Ok(message) = self.parse_message(&String::from_utf8_lossy(data))
            && message.get("jsonrpc").is_some()
        {
            let actual = format_args!("event: {name}");
            self.record_failure(&EVENT_TYPE, Some(index), data, "event: message", actual);
        } else {
            // A server may send other event types, such as heartbeats.
            return;
        }
        if !self.decode_json(index, data, &DATA) && data.starts_with(b"{") {
            let stream = (self.reporter.transport == Transport::Http).then_some(index);
            self.mark_unreadable(stream, Skip::from_failed_rule(&DATA));
        }
    }

    pub(super) fn decode_unterminated(&mut self, index: usize, data: &[u8]) {
        if is_intended_as_message(data) && is_json(&String::from_utf8_lossy(data)) {
            let (expected, actual) = ("a blank line after the event", "the end of the stream");
            self.record_failure(&EVENT_CLOSED, Some(index), data, expected, actual);
            self.decode_json(index, data, &DATA);
        }
    }

    pub(super) fn end_exchange(&mut self, index: usize, end: &StreamEnd) {
        let result = match end {
            StreamEnd::Abandoned => {
                self.open_indices.remove(&index);
                return self.transcript.exchanges[index].is_abandoned = true;
            }
            // Exceeding the checker's own limit violates no rule.
            StreamEnd::TooLarge(message) => return self.skip_oversized(Some(index), message),
            StreamEnd::Failed(message) => Err(Error::new(ErrorKind::Unreachable, message)),
            _ => Ok(()),
        };
        self.is_stream_closed |= self.is_shared_stream(index);
        let is_sse = self.reporter.transport == Transport::Sse;
        self.update_exchange(index, |exchange| {
            // Over HTTP+SSE, the response to an accepted message arrives on the shared stream.
            let is_post = exchange.sent.http_method == Method::POST;
            if !(is_sse && is_post && exchange.has_success_status()) {
                exchange.end = Some(result);
            }
        });
    }

    /// Whether the exchange at `index` is the GET of HTTP+SSE.
    fn is_shared_stream(&self, index: usize) -> bool {
        let is_listen = self.get_exchange(index).sent.kind == RequestKind::Listen;
        is_listen && self.reporter.transport == Transport::Sse
    }

    /// Whether `body` belongs to an HTTP error which shows that the endpoint of HTTP+SSE has no route.
    fn is_endpoint_missing(&self, index: usize, body: &[u8]) -> bool {
        let exchange = self.get_exchange(index);
        let is_reply = || {
            let reply = self.parse_message(&String::from_utf8_lossy(body));
            reply.is_ok_and(|reply| reply["id"] == exchange.request()["id"])
        };
        self.endpoint.is_some()
            && exchange.sent.is_conforming
            && exchange.sent.method() == method::INITIALIZE
            && matches!(exchange.status(), Some(404 | 405))
            && !is_reply()
    }

    fn report_missing_endpoint(&mut self, index: usize) {
        let exchange = self.get_exchange(index);
        let path = self.endpoint.as_ref().map_or("", |url| url.path());
        let actual = format!(
            "HTTP {} for a POST to {path}",
            exchange.status().unwrap_or_default()
        );
        (self.reporter.check_rule(&ENDPOINT, exchange))
            .record_failure("an endpoint that accepts POST", actual);
        self.mark_unreadable(Some(index), Skip::from_failed_rule(&ENDPOINT));
    }

    /// Whether `body` is intended as a JSON-RPC response, even in an array or with trailing data.
    fn starts_with_response(&self, body: &[u8]) -> bool {
        let text = String::from_utf8_lossy(body.strip_prefix(BYTE_ORDER_MARK).unwrap_or(body));
        let mut values = Deserializer::from_str(&text).into_iter::<&RawValue>();
        let first = values.next().and_then(Result::ok);
        let Some(Ok(payload)) = first.map(|json| self.parse_message(json.get())) else {
            return false;
        };
        let message = payload.get(0).unwrap_or(&payload);
        !message["jsonrpc"].is_null() || message["error"].is_object() && message.get("id").is_some()
    }

    /// Decodes `bytes`, which `rule` requires to be one JSON value. Returns whether they are.
    fn decode_json(&mut self, index: usize, bytes: &[u8], rule: &Rule) -> bool {
        let is_sse = self.reporter.transport == Transport::Sse;
        let stream = (!(is_sse && self.get_exchange(index).is_stream())).then_some(index);
        let text = self.decode_utf8(stream, bytes);
        match self.parse_message(&text) {
            Ok(payload) => {
                self.reporter.record_pass(rule);
                self.accept_payload(stream, payload);
            }
            Err(error) if is_json(&text) => self.skip_oversized(stream, &error),
            Err(error) => {
                self.record_failure(rule, Some(index), bytes, "one JSON value", error);
                return false;
            }
        }
        true
    }

    fn decode_endpoint(&mut self, index: usize, name: &str, data: &[u8]) {
        let text = String::from_utf8_lossy(data);
        let is_uri =
            name == "endpoint" && !text.trim().is_empty() && !text.trim().contains(['"', '{', ' ']);
        let base_url = self.base_url.as_ref().filter(|_| is_uri);
        self.endpoint = base_url.and_then(|base_url| base_url.join(&text).ok());
        // The query contains the session id.
        let Some(url) = &self.endpoint else {
            let path = text.split('?').next().unwrap_or_default();
            let expected = "an endpoint event with a URI";
            let actual = format_args!("an event of type {name}, with {path:?}");
            return self.record_failure(&ENDPOINT, Some(index), path, expected, actual);
        };
        self.reporter.record_pass(&ENDPOINT);
        for (_, value) in url.query_pairs() {
            self.reporter.diagnostics.redact_session_id(&value);
        }
    }
}

/// Whether an event is `endpoint`, or has a URI as its data but lacks that type.
fn is_intended_as_endpoint(name: &str, data: &[u8]) -> bool {
    let is_uri = [&b"/"[..], b"http://", b"https://"]
        .iter()
        .any(|start| data.starts_with(start));
    name == "endpoint" || name == "message" && is_uri
}

/// Whether event `data` is a batch or names a JSON-RPC member, unlike a heartbeat.
fn is_intended_as_message(data: &[u8]) -> bool {
    let members = [
        "jsonrpc",
        r#""id""#,
        r#""method""#,
        r#""result""#,
        r#""error""#,
    ];
    let has_member = |member: &&str| memchr::memmem::find(data, member.as_bytes()).is_some();
    data.len() > MAX_HEARTBEAT_BYTES || data == b"[]" || members.iter().any(has_member)
}
