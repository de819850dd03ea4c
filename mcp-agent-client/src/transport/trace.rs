use std::sync::Arc;

use http::HeaderMap;
use shared_protocol::redact::Redactor;

/// A callback that receives the redacted wire traffic, one line at a time.
pub type Trace = Arc<dyn Fn(Direction, &str) + Send + Sync>;

/// The origin of a traced line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Direction {
    /// Sent to the server.
    Sent,
    /// Received from the server.
    Received,
    /// Not wire traffic: a child process's stderr or lifecycle.
    Note,
}

/// Wraps a [`Trace`] so that every line is redacted first.
#[derive(Clone)]
pub(super) struct Tracer {
    sink: Trace,
    redactor: Redactor,
}

impl Tracer {
    pub(super) fn new(sink: Option<Trace>, redactor: &Redactor) -> Option<Self> {
        sink.map(|sink| Self {
            sink,
            redactor: redactor.clone(),
        })
    }

    pub(super) fn record_request(&self, request_line: String, headers: &HeaderMap, body: &[u8]) {
        let body = String::from_utf8_lossy(body);
        // A header may mirror a secret argument.
        self.redactor.add_message(&body);
        self.record_head(Direction::Sent, request_line, headers);
        self.write_lines(Direction::Sent, &body);
    }

    pub(super) fn record_head(
        &self,
        direction: Direction,
        first_line: String,
        headers: &HeaderMap,
    ) {
        (self.sink)(direction, &self.redactor.redact_values(&first_line));
        for (name, value) in headers {
            let value = self.redactor.redact_header(name, value);
            (self.sink)(direction, &format!("{name}: {value}"));
        }
    }

    pub(super) fn record_bytes(&self, direction: Direction, bytes: impl AsRef<[u8]>) {
        let text = String::from_utf8_lossy(bytes.as_ref());
        if direction == Direction::Sent {
            self.redactor.add_message(&text);
        }
        self.write_lines(direction, &text);
    }

    fn write_lines(&self, direction: Direction, text: &str) {
        let text = self.redactor.redact(text);
        text.lines().for_each(|line| (self.sink)(direction, line));
    }
}
