//! Decodes transcript events into exchanges, and validates framing, envelopes and correlation.
//!
//! The decoder is a fold over the events, without I/O or a clock. It runs as events are appended,
//! so each payload is parsed once and then freed. After a violation it recovers as much of the
//! message as it can, so that one cause is not also reported as a missing response.

mod correlation;
mod envelope;
mod http;
mod stdio;

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde::de::IgnoredAny;
use shared_protocol::conformance::rules::jsonrpc::UTF8;
use shared_protocol::transcript::Event;
use url::Url;

use super::prelude::*;
use crate::checker::evidence::RawBytes;
use crate::checker::message::{ItemPool, Message, ParseError};
use crate::checker::request::ClientRequest;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
/// The limit on the data that is kept from one connection.
const MAX_RECEIVED_BYTES: usize = 256 << 20;
const LARGE_MESSAGE_BYTES: usize = 2 << 20;
const LARGE_CONNECTION_BYTES: usize = 16 << 20;
/// The memory that a message takes beyond its text.
const MESSAGE_OVERHEAD_BYTES: usize = 1 << 10;

/// The decoding state of one connection.
pub(crate) struct Decoder {
    pub transcript: DecodedTranscript,
    /// Set when the server has closed the stream that all exchanges share.
    pub is_stream_closed: bool,
    /// The reason for which no more requests can be sent.
    pub close_reason: Option<Skip>,
    /// The URL to which HTTP+SSE messages are posted.
    pub endpoint: Option<Url>,
    /// The server requests that the connection has yet to answer.
    pub server_requests: Vec<MessageEntry>,
    reporter: Arc<Reporter>,
    item_pool: Arc<ItemPool>,
    /// The base for a relative `endpoint` event.
    base_url: Option<Url>,
    /// The indices of the exchanges that a message on a shared stream may belong to.
    open_indices: BTreeSet<usize>,
    /// The index of each exchange, by the JSON text of its request ids.
    index_by_id: HashMap<String, usize>,
    /// The ids of the discarded requests that had no response, which may still arrive.
    discarded_ids: Vec<Value>,
    received_bytes: usize,
    /// The stdout lines of a message that is not complete yet.
    partial_message: String,
    /// Set by a blank stdout line, which is reported only if it is not part of a banner.
    has_blank_line: bool,
    /// Set once the client has sent a message that may receive errors without an id.
    has_sent_malformed: bool,
    /// Set once the client has sent a message that the server may reject by logging an error.
    has_sent_invalid: bool,
}

impl Decoder {
    pub(crate) fn new(
        reporter: Arc<Reporter>,
        item_pool: Arc<ItemPool>,
        base_url: Option<Url>,
    ) -> Self {
        Self {
            transcript: DecodedTranscript::default(),
            is_stream_closed: false,
            close_reason: None,
            endpoint: None,
            server_requests: Vec::new(),
            reporter,
            item_pool,
            base_url,
            open_indices: BTreeSet::new(),
            index_by_id: HashMap::new(),
            discarded_ids: Vec::new(),
            received_bytes: 0,
            partial_message: String::new(),
            has_blank_line: false,
            has_sent_malformed: false,
            has_sent_invalid: false,
        }
    }

    /// Adds an exchange for `request`, and returns its index.
    pub(crate) fn begin_exchange(&mut self, request: Arc<ClientRequest>) -> usize {
        let index = self.transcript.exchanges.len();
        let ids = request.iter_ids().map(|id| (id.to_string(), index));
        self.index_by_id.extend(ids);
        // Several lines in one write also have the kind `Batch`.
        let is_batch = request.message.is_array() && request.to_body().starts_with(b"[");
        self.has_sent_malformed |= request.kind == RequestKind::Malformed || is_batch;
        let is_one_way = matches!(
            request.kind,
            RequestKind::Notification | RequestKind::Response
        );
        self.has_sent_invalid |= self.has_sent_malformed || is_one_way && !request.is_conforming;
        if request.kind.is_answerable() {
            self.open_indices.insert(index);
        }
        if request.is_conforming && request.kind != RequestKind::Listen {
            self.transcript.messages.push(MessageEntry {
                is_from_server: false,
                message: Arc::new(request.message.clone().into()),
                request: None,
                session: None,
            });
        }
        self.transcript.exchanges.push(Exchange {
            index,
            sent: request,
            ..Exchange::default()
        });
        index
    }

    /// Applies an event of the exchange at `index`, or of stdout if that is `None`.
    pub(crate) fn apply_event(&mut self, index: Option<usize>, event: &Event) {
        match (index, event) {
            (_, Event::Line(line)) => self.decode_line(line),
            (None, Event::End(end)) => self.end_stdout(end),
            (Some(index), Event::Request(_)) => {
                self.update_exchange(index, |exchange| exchange.events.is_resumed = true)
            }
            (Some(index), Event::Head(head)) => self.decode_head(index, head),
            (Some(index), Event::Body(body)) => self.decode_body(index, body),
            (Some(index), Event::Sse(frame)) => self.decode_sse_frame(index, frame),
            (Some(index), Event::UnterminatedSse(data)) => self.decode_unterminated(index, data),
            (Some(index), Event::End(end)) => self.end_exchange(index, end),
            _ => {}
        }
    }

    pub(crate) fn get_exchange(&self, index: usize) -> &Exchange {
        &self.transcript.exchanges[index]
    }

    pub(crate) fn update_exchange(&mut self, index: usize, update: impl FnOnce(&mut Exchange)) {
        let exchange = &mut self.transcript.exchanges[index];
        update(exchange);
        if exchange.is_complete() {
            self.open_indices.remove(&index);
        }
    }

    /// Discards every exchange but the stream of HTTP+SSE. Their indices will be used again.
    pub(crate) fn clear_transcript(&mut self) {
        let exchanges = &mut self.transcript.exchanges;
        let unanswered = exchanges.iter().filter(|exchange| !exchange.is_complete());
        (self.discarded_ids)
            .extend(unanswered.flat_map(|exchange| exchange.sent.iter_ids().cloned()));
        exchanges.truncate(usize::from(self.reporter.transport == Transport::Sse));
        exchanges
            .iter_mut()
            .for_each(|stream| stream.events.ids.clear());
        self.transcript.messages.clear();
        self.open_indices.clear();
        self.index_by_id.clear();
        self.received_bytes = 0;
    }

    pub(crate) fn is_within_limit(&self) -> bool {
        self.received_bytes <= MAX_RECEIVED_BYTES
    }

    /// Counts a message toward the connection's limit, and returns whether it is within the limit.
    fn count_received(&mut self, byte_count: usize) -> bool {
        self.received_bytes += byte_count + MESSAGE_OVERHEAD_BYTES;
        if byte_count > LARGE_MESSAGE_BYTES || self.received_bytes > LARGE_CONNECTION_BYTES {
            self.item_pool.has_large_messages.store(true, Relaxed);
        }
        if !self.is_within_limit() {
            self.stop_decoding("the server sent more than 256 MiB on one connection");
        }
        self.is_within_limit()
    }

    fn stop_decoding(&mut self, reason: &str) {
        let reason = self.reporter.skip_unread(reason);
        for index in std::mem::take(&mut self.open_indices) {
            self.transcript.exchanges[index].unreadable_reason = Some(reason.clone());
        }
        self.close_reason = Some(reason);
    }

    /// Skips a message that may be valid, but exceeds a depth or size limit.
    fn skip_oversized(&mut self, index: Option<usize>, error: &dyn Display) {
        let note = format_args!("a message could not be validated: {error}");
        self.reporter.record_unread_reply(note);
        let reason = format_args!("the response could not be validated: {error}");
        self.mark_unreadable(index, Skip::new(reason));
    }

    /// Ends the wait of the exchange at `index`, or else of the newest open one.
    fn mark_unreadable(&mut self, index: Option<usize>, reason: Skip) {
        if let Some(index) = index.or(self.open_indices.last().copied())
            && !self.get_exchange(index).is_answered()
        {
            self.update_exchange(index, |exchange| exchange.unreadable_reason = Some(reason));
        }
    }

    fn parse_message(&self, text: &str) -> Result<Message, ParseError> {
        Message::parse(text, &self.item_pool)
    }

    fn decode_utf8<'a>(&self, index: Option<usize>, bytes: &'a [u8]) -> Cow<'a, str> {
        let without_bom = bytes.strip_prefix(BYTE_ORDER_MARK);
        let (actual, offset) = match str::from_utf8(bytes) {
            Ok(text) if without_bom.is_none() => {
                self.reporter.record_pass(&UTF8);
                return text.into();
            }
            Ok(_) => ("a byte order mark", 0),
            Err(error) => ("invalid UTF-8", error.valid_up_to().saturating_sub(40)),
        };
        self.record_failure(&UTF8, index, &bytes[offset..], "UTF-8", actual);
        String::from_utf8_lossy(without_bom.unwrap_or(bytes))
    }

    /// Fails `rule`, with `bytes` and the exchange at `index` as evidence.
    fn record_failure(
        &self,
        rule: &Rule,
        index: Option<usize>,
        bytes: impl AsRef<[u8]>,
        expected: &str,
        actual: impl Display,
    ) {
        let evidence = RawBytes(index.map(|index| self.get_exchange(index)), bytes.as_ref());
        let assertion = self.reporter.check_rule(rule, evidence);
        assertion.record_failure(expected, actual);
    }
}

/// Whether `text` is JSON, even if it is too deep or too large for [`Value`].
fn is_json(text: &str) -> bool {
    serde_json::from_str::<IgnoredAny>(text).is_ok()
}
