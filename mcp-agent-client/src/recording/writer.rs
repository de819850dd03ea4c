//! Writes the entries of one connection.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Instant, SystemTime};

use http::HeaderValue;
use serde::Serialize;
use shared_protocol::Transport;
use shared_protocol::redact::Redactor;
use shared_protocol::transcript::{Entry, Event};

use super::redaction::EventRedactor;
use super::{ConnectionHeader, RecordingFile, VERSION};

pub(crate) struct ConnectionWriter {
    file: RecordingFile,
    id: String,
    started_at: Instant,
    exchange_count: AtomicUsize,
    redactor: EventRedactor,
}

#[derive(Serialize)]
struct EntryLine<'a> {
    connection: &'a str,
    #[serde(flatten)]
    entry: Entry,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    redacted: bool,
}

impl ConnectionWriter {
    /// Opens a connection in `file`. `target` must be redacted already.
    pub(crate) fn new(
        file: &RecordingFile,
        transport: Transport,
        target: String,
        redactor: Redactor,
    ) -> Self {
        // The last 48 bits of a version 4 UUID are random.
        let id = uuid::Uuid::new_v4().simple().to_string().split_off(20);
        file.append_line(&ConnectionHeader {
            version: VERSION,
            connection: id.clone(),
            transport,
            started_at: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            target,
        });
        Self {
            file: file.clone(),
            id,
            started_at: Instant::now(),
            exchange_count: AtomicUsize::new(0),
            redactor: EventRedactor::new(redactor),
        }
    }

    /// Returns the number of a new exchange.
    pub(crate) fn allocate_exchange(&self) -> usize {
        self.exchange_count.fetch_add(1, Ordering::Relaxed)
    }

    /// Appends `event` without its secrets, among them the id of the exchange's `session`.
    pub(crate) fn append_event(
        &self,
        exchange: Option<usize>,
        session: Option<&HeaderValue>,
        mut event: Event,
    ) {
        let redacted = self.redactor.redact_event(&mut event, session);
        self.file.append_line(&EntryLine {
            connection: &self.id,
            entry: Entry::new(self.started_at.elapsed(), exchange, event),
            redacted,
        });
    }
}
