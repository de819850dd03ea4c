//! Converts the events of one exchange to transcript entries, validates them and stores them.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use http::{HeaderMap, HeaderValue};
use parking_lot::Mutex;
use shared_protocol::transcript::{Entry, Event, Request, RequestHead, ResponseHead, SseFrame};
use shared_protocol::{Revision, Transport, sse};

use super::excerpt::{ExcerptFormatter, MAX_EXCERPT_BYTES};
use super::history::{History, Recorder};
use super::record::Interruption;
use super::server_checks::build_transcript;
use super::stored::{RawExchange, StoredExchange};
use super::summary::{summarize_request, summarize_response};
use crate::layers::client_checks::{ClientValidator, Observation, Outcome};
use crate::layers::document::JsonDocument;
use crate::layers::request::ClientRequest;

/// The origin of [`Entry::elapsed_us`], which must be comparable across exchanges.
static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Records one exchange. Dropping it ends the exchange.
pub(in crate::layers) struct ExchangeRecorder {
    recorder: Recorder,
    number: usize,
    started_at: Duration,
    exchange: Arc<Mutex<StoredExchange>>,
}

impl ExchangeRecorder {
    pub(crate) fn new(
        recorder: &Recorder,
        request: &ClientRequest,
        layers: Vec<&'static str>,
    ) -> Self {
        let started_at = EPOCH.elapsed();
        let head = request.is_http.then(|| RequestHead {
            method: request.verb.as_str().into(),
            url: (request.uri.path_and_query())
                .map(|url| url.as_str().trim_end_matches('?').into()),
            headers: copy_headers(&request.headers),
        });
        let mut raw = RawExchange {
            time: SystemTime::now(),
            duration_us: None,
            transport: request.transport,
            revision: request.revision,
            session: request.session.clone(),
            client: String::new(),
            summary: summarize_request(request),
            outcome: String::new(),
            layers,
            request: Request::new(head, Bytes::copy_from_slice(&request.body)),
            is_json_object: request.root().is_object(),
            head: None,
            replies: Vec::with_capacity(1),
            omitted_reply_count: 0,
            interruption: None,
            known_secrets: recorder.known_secrets.clone(),
        };
        recorder.update_history(|history| {
            raw.client = history.validator.identify_client(request);
            let exchange = Arc::new(Mutex::new(StoredExchange::Raw(raw)));
            let this = Self {
                recorder: recorder.clone(),
                number: history.push_exchange(exchange.clone()),
                started_at,
                exchange,
            };
            this.run_checks(history, request, Observation::Request(started_at));
            this
        })
    }

    pub(crate) fn record_head(&self, request: &ClientRequest, status: u16, headers: &HeaderMap) {
        let headers = copy_headers(headers);
        self.update_raw(|raw| raw.head = Some(ResponseHead { status, headers }));
        self.record_observation(request, Observation::Status(status));
    }

    /// `is_sse` is false if only the data of `event` is sent, as an HTTP body or a line.
    pub(crate) fn record_reply(&self, request: &ClientRequest, event: sse::Event, is_sse: bool) {
        let text = Bytes::from(event.data.unwrap_or_default());
        let data = &text[..];
        let document = JsonDocument::new(text.clone());
        let reply = document.root();
        let outcome = reply.is_response().then(|| summarize_response(reply));
        let stored_data = match data.len() > MAX_EXCERPT_BYTES {
            true => self.create_formatter().format_message(data).into(),
            false => text.clone(),
        };
        let create_event = |data| match request.transport {
            _ if is_sse => Event::Sse(SseFrame {
                event: event.name.clone(),
                id: event.id.clone(),
                retry_ms: event.retry.map(|retry| retry.as_millis() as u64),
                data,
            }),
            Transport::Stdio => Event::Line(data),
            _ => Event::Body(data),
        };
        // An SSE comment has no data.
        if !is_sse || !data.is_empty() {
            self.validate_server(request.revision, || Some(create_event(text.clone())));
        }
        let event = create_event(stored_data);
        let entry = Entry::new(EPOCH.elapsed(), Some(self.number), event);
        self.recorder.update_history(|history| {
            self.run_checks(history, request, Observation::Reply(&entry, reply));
            self.update_raw(|raw| {
                raw.revision = request.revision;
                if let Some(outcome) = outcome {
                    (raw.outcome, raw.interruption) = (outcome, None);
                }
                match raw.has_reply_capacity() {
                    _ if data.is_empty() => {}
                    true => raw.replies.push(entry),
                    false => raw.omitted_reply_count += 1,
                }
            });
        });
    }

    pub(crate) fn discard_head(&self) {
        self.update_raw(|raw| raw.head = None);
    }

    pub(crate) fn record_interruption(&self, interruption: Interruption) {
        self.update_raw(|raw| {
            // The client already has its response.
            if !raw.outcome.is_empty() && raw.interruption.is_none() {
                return;
            }
            raw.interruption = Some(interruption);
            raw.outcome = interruption.description().into();
        });
        (self.recorder).update_history(|history| history.mark_changed(self.number).is_some());
    }

    pub(crate) fn record_observation(&self, request: &ClientRequest, observation: Observation<'_>) {
        (self.recorder).update_history(|history| self.run_checks(history, request, observation));
    }

    pub(crate) fn record_ping_timeout(&self, revision: Option<Revision>, timeout: Duration) {
        let outcomes = ClientValidator::report_ping_timeout(self.number, revision, timeout);
        (self.recorder).update_history(|history| self.apply_outcomes(history, outcomes));
    }

    /// Skips an interrupted exchange, since the defect is then not the server's.
    fn validate_server(&self, revision: Option<Revision>, get_reply: impl Fn() -> Option<Event>) {
        let Some(validator) = &self.recorder.server_validator else {
            return;
        };
        let transcript = self.update_raw(|raw| {
            raw.revision = revision;
            (raw.interruption.is_none()).then(|| build_transcript(raw, get_reply()))
        });
        let mut violations = transcript
            .flatten()
            .map_or_default(|transcript| validator(&transcript));
        if !violations.is_empty() {
            let formatter = self.create_formatter();
            for violation in &mut violations {
                formatter.format_finding(&mut violation.finding);
            }
            self.recorder
                .update_history(|history| history.add_server_violations(self.number, violations));
        }
    }

    fn run_checks(&self, history: &mut History, request: &ClientRequest, step: Observation<'_>) {
        let outcomes = (history.validator).validate_observation(self.number, request, step);
        self.apply_outcomes(history, outcomes);
    }

    fn apply_outcomes(&self, history: &mut History, outcomes: Vec<Outcome>) {
        history.apply_outcomes(outcomes, || self.create_formatter());
        history.mark_changed(self.number);
    }

    fn create_formatter(&self) -> ExcerptFormatter {
        (self.update_raw(|raw| raw.create_formatter())).unwrap_or_default()
    }

    /// The exchange is raw until this recorder is dropped.
    fn update_raw<T>(&self, update: impl FnOnce(&mut RawExchange) -> T) -> Option<T> {
        match &mut *self.exchange.lock() {
            StoredExchange::Raw(raw) => Some(update(raw)),
            StoredExchange::Formatted(_) => None,
        }
    }
}

impl Drop for ExchangeRecorder {
    fn drop(&mut self) {
        let duration = EPOCH.elapsed().saturating_sub(self.started_at);
        let unanswered = self.update_raw(|raw| {
            raw.duration_us = Some(duration.as_micros() as u64);
            raw.replies.is_empty().then_some(raw.revision)
        });
        if let Some(revision) = unanswered.flatten() {
            self.validate_server(revision, || None);
        }
        let violations = self.recorder.update_history(|history| {
            history.validator.end_exchange(self.number);
            let slot = history.mark_changed(self.number)?;
            Some([slot.violations.clone(), slot.server_violations.clone()])
        });
        if let (Some(log), Some(violations)) = (&self.recorder.log, violations)
            && let Some(text) =
                self.update_raw(|raw| log.format_entry(self.number, raw, &violations))
        {
            (log.write)(&text);
        }
        let mut exchange = self.exchange.lock();
        if let StoredExchange::Raw(raw) = &*exchange
            && raw.is_oversized()
        {
            *exchange = StoredExchange::Formatted(raw.to_record().into());
        }
    }
}

/// A plain clone would share, and keep alive, the read buffer of the connection.
fn copy_headers(headers: &HeaderMap) -> HeaderMap {
    let mut copy = headers.clone();
    for value in copy.values_mut() {
        if let Ok(mut owned) = HeaderValue::from_bytes(value.as_bytes()) {
            owned.set_sensitive(value.is_sensitive());
            *value = owned;
        }
    }
    copy
}
