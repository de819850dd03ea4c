//! The unredacted form of an exchange, and its conversion to a [`Record`].

use std::time::SystemTime;

use http::HeaderMap;
use shared_protocol::redact::{Redactor, redact_url};
use shared_protocol::transcript::{Entry, Event, Request, ResponseHead};
use shared_protocol::{Revision, Transport};

use super::excerpt::{ExcerptFormatter, MAX_EXCERPT_BYTES};
use super::record::{HttpRecord, Interruption, Record};
use crate::layers::client_checks::get_reply_data;

/// Replies are stored until they reach either limit.
const MAX_REPLY_BYTES: usize = 64 * 1024;
const MAX_REPLY_COUNT: usize = 100;

/// Contains secrets, so it must leave the recorder only through an [`ExcerptFormatter`].
#[derive(Clone)]
pub(super) struct RawExchange {
    pub time: SystemTime,
    pub duration_us: Option<u64>,
    pub transport: Transport,
    pub revision: Option<Revision>,
    pub session: Option<String>,
    pub client: String,
    pub summary: String,
    pub outcome: String,
    pub layers: Vec<&'static str>,
    pub request: Request,
    /// Whether the request body is a valid JSON object.
    pub is_json_object: bool,
    pub head: Option<ResponseHead>,
    pub replies: Vec<Entry>,
    pub omitted_reply_count: usize,
    pub interruption: Option<Interruption>,
    pub known_secrets: Redactor,
}

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "nearly every exchange is raw")]
pub(super) enum StoredExchange {
    Raw(RawExchange),
    Formatted(Box<Record>),
}

impl StoredExchange {
    pub(super) fn into_record(self) -> Record {
        match self {
            Self::Raw(exchange) => exchange.to_record(),
            Self::Formatted(record) => *record,
        }
    }
}

impl RawExchange {
    pub(super) fn create_formatter(&self) -> ExcerptFormatter {
        let Request { head, body, .. } = &self.request;
        ExcerptFormatter::new(
            &self.known_secrets,
            head.as_ref(),
            self.session.as_deref(),
            body,
        )
    }

    pub(super) fn has_reply_capacity(&self) -> bool {
        self.replies.len() < MAX_REPLY_COUNT && self.count_reply_bytes() < MAX_REPLY_BYTES
    }

    /// Whether the exchange is too large to stay in the history without truncation.
    pub(super) fn is_oversized(&self) -> bool {
        let request_head = self.request.head.as_ref().map_or(0, |head| {
            let url = head.url.as_ref().map_or(0, String::len);
            head.method.len() + url + count_header_bytes(&head.headers)
        });
        let response_head =
            (self.head.as_ref()).map_or(0, |head| count_header_bytes(&head.headers));
        let bodies = self.request.body.len() + self.count_reply_bytes();
        request_head + response_head + bodies + self.outcome.len() > MAX_EXCERPT_BYTES
    }

    /// The caller sets the number and the violations.
    pub(super) fn to_record(&self) -> Record {
        let formatter = self.create_formatter();
        let (mut replies, mut reply_bytes) = (Vec::new(), 0);
        // Masks can lengthen a reply, so the limit is applied again.
        for Entry { event, .. } in &self.replies {
            if reply_bytes < MAX_REPLY_BYTES {
                reply_bytes += replies.push_mut(format_reply(event, &formatter)).len();
            }
        }
        let http = self.request.head.as_ref().map(|head| HttpRecord {
            verb: formatter.format_line(&head.method),
            url: formatter.format_line(&redact_url(head.url.as_deref().unwrap_or_default())),
            request_headers: formatter.format_headers(&head.headers),
            status: self.head.as_ref().map(|head| head.status),
            response_headers: (self.head.as_ref())
                .map_or_default(|head| formatter.format_headers(&head.headers)),
        });
        Record {
            number: 0,
            time: humantime::format_rfc3339_millis(self.time).to_string(),
            duration_ms: self.duration_us.map(|micros| micros as f64 / 1000.0),
            client: formatter.format_line(&self.client),
            transport: self.transport,
            revision: self.revision,
            summary: formatter.format_line(&self.summary),
            outcome: formatter.format_line(&self.outcome),
            interruption: self.interruption,
            http,
            layers: self.layers.clone(),
            request: formatter.format_message(&self.request.body),
            omitted_reply_count: self.omitted_reply_count + self.replies.len() - replies.len(),
            replies,
            findings: Vec::new(),
            server_findings: Vec::new(),
        }
    }

    fn count_reply_bytes(&self) -> usize {
        let count_bytes = |entry: &Entry| get_reply_data(&entry.event).map_or(0, <[u8]>::len);
        self.replies.iter().map(count_bytes).sum()
    }
}

fn count_header_bytes(headers: &HeaderMap) -> usize {
    let lengths = (headers.iter()).map(|(name, value)| name.as_str().len() + value.len());
    lengths.sum()
}

fn format_reply(event: &Event, formatter: &ExcerptFormatter) -> String {
    match event {
        // The URL contains a session id that no request has revealed yet.
        Event::Sse(frame) if frame.event.as_deref() == Some("endpoint") => {
            redact_url(&String::from_utf8_lossy(&frame.data))
        }
        _ => formatter.format_message(get_reply_data(event).unwrap_or_default()),
    }
}
