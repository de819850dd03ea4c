//! Functions from a transcript to verdicts, without I/O.
//!
//! The [`decoder`] validates each event as it is appended. The other modules, one per rule area,
//! validate the decoded transcript when the connection closes.

mod cancellation;
pub(super) mod decoder;
mod hosts;
mod http;
mod input;
mod jsonrpc;
mod logging;
mod output_schema;
mod prelude;
mod progress;
mod session;
mod shape;
mod sse;
mod subscriptions;
mod task_extension;
mod tasks;

use std::collections::HashMap;
use std::sync::Arc;

use shared_protocol::conformance::Rule;
use shared_protocol::conformance::rules::list_server_rules;
use shared_protocol::redact::is_secret_name;
use shared_protocol::transcript::{Entry, Event, Request, Transcript};
use url::Url;

use self::decoder::Decoder;
use super::exchange::{DecodedTranscript, Exchange};
use super::message::ItemPool;
use super::reporter::Reporter;
use super::request::ClientRequest;
use super::verdicts::NO_SUBJECT_PREFIX;
use crate::report::Check;
use crate::{Error, ErrorKind};

pub(super) use {
    logging::is_log_message,
    output_schema::OutputSchema,
    progress::get_progress_token,
    subscriptions::{CHANGES, is_subscription_notification},
    tasks::RELATED_TASK,
};

/// Validates a stored transcript, without I/O. Returns a check for each server rule that applies to
/// the transcript's revision and transport. A rule that needs a probe is skipped.
///
/// # Errors
///
/// [`ErrorKind::InvalidInput`] if the transcript has no revision, or if an entry refers to an
/// exchange that no earlier request started.
pub fn validate_transcript(transcript: &Transcript) -> Result<Vec<Check>, Error> {
    let create_error = |message: &str| Error::new(ErrorKind::InvalidInput, message);
    let revision =
        (transcript.revision).ok_or_else(|| create_error("the transcript has no `revision`"))?;
    let reporter = Reporter::new(revision, transcript.transport, Arc::default());
    let reporter = Arc::new(reporter);
    let decode_request = |_, stored: &Request| ClientRequest::from_stored(stored);
    let decoded = decode_entries(
        &reporter,
        &Arc::default(),
        &transcript.entries,
        decode_request,
    )?;
    run_validators(&reporter, &decoded, decoded.find_handshake());
    Ok(Vec::from_iter(
        list_server_rules().filter_map(|rule| build_offline_check(&reporter, rule)),
    ))
}

/// Runs the decoder on stored `entries`. `decode_request` receives each exchange's number.
pub(super) fn decode_entries(
    reporter: &Arc<Reporter>,
    item_pool: &Arc<ItemPool>,
    entries: &[Entry],
    decode_request: impl Fn(usize, &Request) -> ClientRequest,
) -> Result<DecodedTranscript, Error> {
    // The base only resolves a relative `endpoint` event, and is never contacted.
    let base_url = Url::parse("http://server.invalid/").ok();
    let mut decoder = Decoder::new(Arc::clone(reporter), Arc::clone(item_pool), base_url);
    let mut indices = HashMap::new();
    for entry in entries {
        match (entry.exchange, &entry.event) {
            (None, event) => decoder.apply_event(None, event),
            (Some(number), event) if let Some(index) = indices.get(&number) => {
                decoder.apply_event(Some(*index), event)
            }
            (Some(number), Event::Request(stored)) => {
                let request = decode_request(number, stored);
                let headers = request.headers.iter();
                for (name, value) in headers.filter(|(name, _)| is_secret_name(name.as_str())) {
                    reporter.diagnostics.redactor.add_header(name, value);
                }
                indices.insert(number, decoder.begin_exchange(request.into()));
            }
            (Some(number), _) => {
                let message = format!("exchange {number} of the transcript has no request");
                return Err(Error::invalid_input(message));
            }
        }
    }
    for index in 0..indices.len() {
        decoder.resolve_unmatched_reply(index);
    }
    Ok(decoder.transcript)
}

/// Returns the result of `rule` in a run without probes, or `None` if the rule does not apply.
pub(super) fn build_offline_check(reporter: &Reporter, rule: &Rule) -> Option<Check> {
    let mut check = (reporter.is_applicable(rule)).then(|| reporter.build_check(rule))??;
    // The default reason assumes that the probes have run.
    if let Some(reason) = check
        .reason
        .as_mut()
        .filter(|reason| reason.starts_with(NO_SUBJECT_PREFIX))
    {
        *reason = "not exercised: the rule requires a probe, or covers no stored message".into();
    }
    Some(check)
}

/// Applies every validator to the traffic of one connection.
pub(super) fn run_validators(
    reporter: &Reporter,
    transcript: &DecodedTranscript,
    handshake: Option<&Exchange>,
) {
    run_message_validators(reporter, transcript, handshake);
    sse::validate_streams(reporter, transcript);
    progress::validate_notifications(reporter, transcript);
    cancellation::validate_cancellations(reporter, transcript);
    tasks::validate_task_results(reporter, transcript);
    task_extension::validate_tasks(reporter, transcript, handshake);
    // These need the declared capabilities, which a transcript that starts mid-session lacks.
    if let Some(handshake) = handshake {
        logging::validate_logs(reporter, transcript, handshake);
        subscriptions::validate_changes(reporter, transcript, handshake);
        input::validate_input_requests(reporter, transcript, handshake);
    }
}

/// Applies the validators whose verdicts hold even if `transcript` lacks other messages.
pub(super) fn run_message_validators(
    reporter: &Reporter,
    transcript: &DecodedTranscript,
    handshake: Option<&Exchange>,
) {
    jsonrpc::validate_messages(reporter, transcript);
    http::validate_statuses(reporter, transcript);
    session::validate_session_ids(reporter, transcript);
    shape::validate_shapes(reporter, transcript, handshake);
    hosts::validate_results(reporter, transcript);
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn accepts_any_event_order_and_exchange_number() {
        let request = r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#;
        let response = r#"{"jsonrpc":"2.0","id":2,"result":{"tools":[7]}}"#;
        let events = [
            ("request", json!({"head": null, "body": request})),
            ("head", json!({"status": 0})),
            ("body", json!(response)),
            (
                "sse",
                json!({"id": "1", "retry_ms": u64::MAX, "data": response}),
            ),
            ("unterminated_sse", json!(response)),
            ("line", json!(response)),
            ("end", json!("closed")),
            ("end", json!("abandoned")),
        ];
        let numbers = [None, Some(usize::MAX)];
        let build_entry =
            |number, (name, event): &(&str, Value)| json!({"exchange": number, *name: event});
        let entries = numbers
            .iter()
            .flat_map(|number| events.iter().map(move |event| build_entry(*number, event)));
        let entries = Vec::from_iter(entries);
        let start = build_entry(Some(usize::MAX), &events[0]);
        for transport in ["stdio", "http", "sse"] {
            for first in &entries {
                for second in &entries {
                    let stored = json!({"version": 1, "transport": transport, "revision": "2025-11-25", "entries": [start, first, second]});
                    let transcript = serde_json::from_value(stored).unwrap();
                    assert!(validate_transcript(&transcript).is_ok(), "{transcript:?}");
                }
            }
        }
    }
}
