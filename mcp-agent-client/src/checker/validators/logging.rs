//! Validates log messages against the requested levels.

use std::collections::{BTreeSet, HashMap};

use shared_protocol::conformance::rules::capabilities::LOGGING_DECLARED;
use shared_protocol::conformance::rules::logging::*;

use super::prelude::*;
use crate::checker::secrets::{find_exposed_secret, find_known_secret};
use crate::checker::shape::LOG_LEVELS;

/// The only part of a log message used as evidence, because its data may contain secrets.
const LEVEL_POINTER: &str = "/params/level";

pub(super) fn validate_logs(
    reporter: &Reporter,
    transcript: &DecodedTranscript,
    handshake: &Exchange,
) {
    for entry in transcript.filter_received(method::LOG_MESSAGE) {
        let expected = "`logging` among the capabilities";
        let actual = "a log message without that capability";
        let assertion = reporter.check_rule(&LOGGING_DECLARED, entry.select_part(LEVEL_POINTER));
        assertion.expect_that(handshake.has_capability("logging"), expected, actual);
        validate_secrets(reporter, entry);
    }
    match reporter.revision.has_request_metadata() {
        true => validate_request_levels(reporter, transcript),
        false => validate_session_level(reporter, transcript),
    }
}

/// Only a credential that the checker holds is proven to be one.
fn validate_secrets(reporter: &Reporter, entry: &MessageEntry) {
    let data = &entry.message["params"]["data"];
    let evidence = || entry.select_part(LEVEL_POINTER);
    if let Some(label) = find_known_secret(data, &reporter.diagnostics.redactor) {
        let actual = format!("a credential of this connection, after `{label}`");
        let assertion = reporter.check_rule(&NO_SECRETS, evidence());
        return assertion.record_failure("no credentials", actual);
    }
    reporter.record_pass(&NO_SECRETS);
    let actual = find_exposed_secret(data).map(|name| format!("an unmasked value for `{name}`"));
    if actual.is_some() {
        let reason = Skip::from_failed_rule(&NO_LIKELY_SECRETS).to_string();
        reporter.invalidate_passes([&NO_SECRETS].into_iter(), &reason);
    }
    let assertion = reporter.check_rule(&NO_LIKELY_SECRETS, evidence());
    assertion.expect_none(actual, "no credentials");
}

/// The lowest level that a session may have had at each message index.
#[derive(Default)]
struct SessionLevel {
    /// For each severity, the index since which the level has certainly been at least that high.
    start_indices: [Option<usize>; LOG_LEVELS.len()],
    pending_count: usize,
    /// The lowest level of the overlapping `logging/setLevel` requests, which may run in any order.
    lowest_requested: Option<usize>,
}

impl SessionLevel {
    fn begin_change(&mut self, severity: usize) {
        self.start_indices[severity + 1..].fill(None);
        self.pending_count += 1;
        self.lowest_requested = Some(
            self.lowest_requested
                .map_or(severity, |lowest| lowest.min(severity)),
        );
    }

    fn end_change(&mut self, index: usize, is_accepted: bool) {
        self.pending_count = self.pending_count.saturating_sub(1);
        if !is_accepted {
            self.lowest_requested = Some(0);
        }
        if self.pending_count == 0
            && let Some(severity) = self.lowest_requested.take()
        {
            for start_index in &mut self.start_indices[..=severity] {
                start_index.get_or_insert(index);
            }
        }
    }

    /// Returns the severity that has been in effect without interruption since `index`.
    fn get_severity_since(&self, index: usize) -> Option<usize> {
        (self.start_indices.iter()).rposition(|start| start.is_some_and(|start| start < index))
    }
}

/// A message is validated against the level since the start of any request that may have caused it.
fn validate_session_level(reporter: &Reporter, transcript: &DecodedTranscript) {
    let mut level = SessionLevel::default();
    let (mut request_indices, mut open_indices) = (HashMap::new(), BTreeSet::new());
    let mut last_answered_index = 0;
    for (index, entry) in transcript.messages.iter().enumerate() {
        let request = entry.request();
        let request_index = request
            .and_then(|request| request_indices.get(&request["id"]))
            .copied();
        match (
            entry.is_from_server,
            entry.method(),
            entry.message.get("id"),
        ) {
            (false, Some(method), Some(id)) => {
                // A request that is sent again replaces its first attempt.
                request_indices
                    .insert(id, index)
                    .map(|first| open_indices.remove(&first));
                open_indices.insert(index);
                if method == method::INITIALIZE {
                    level = SessionLevel::default();
                } else if method == method::SET_LOG_LEVEL {
                    level
                        .begin_change(get_severity(&entry.message["params"]["level"]).unwrap_or(0));
                }
            }
            (true, None, _) if let Some(request_index) = request_index => {
                last_answered_index = request_index;
                let was_open = open_indices.remove(&request_index);
                if was_open && entry.request_method() == Some(method::SET_LOG_LEVEL) {
                    level.end_change(index, entry.message.get("result").is_some());
                }
            }
            (true, Some(method::LOG_MESSAGE), _) => {
                let oldest_index = open_indices.first().copied().unwrap_or(last_answered_index);
                let start_index = request_index.unwrap_or(match reporter.transport {
                    // The GET stream may lag behind the responses.
                    Transport::Http => oldest_index.min(last_answered_index),
                    Transport::Stdio | Transport::Sse => oldest_index,
                });
                if let Some(min_severity) = level.get_severity_since(start_index) {
                    expect_min_severity(reporter, entry, min_severity);
                }
            }
            _ => {}
        }
    }
}

fn validate_request_levels(reporter: &Reporter, transcript: &DecodedTranscript) {
    let get_requested = |request: &Value| {
        let level = request["params"]["_meta"].get(meta_key::LOG_LEVEL)?;
        Some(get_severity(level).unwrap_or_default())
    };
    let (mut open_requests, mut last_answered) = (HashMap::new(), None);
    for entry in &transcript.messages {
        let id = &entry.message["id"];
        if !entry.is_from_server {
            open_requests.extend(get_requested(&entry.message).map(|severity| (id, severity)));
        } else if entry.method().is_none() {
            last_answered = open_requests.remove(id);
        } else if is_log_message(entry) {
            // On a shared stream, the message may belong to any open request, or trail its response.
            let min_severity = match entry.request() {
                Some(request) => get_requested(request),
                None => open_requests.values().min().copied().or(last_answered),
            };
            let expected = "logs only within a request that sets a level";
            let actual = match entry.request_method() {
                Some(method) => {
                    format!("a log message on the stream of {method}, which has no log level")
                }
                None => "a log message while no such request was open".to_owned(),
            };
            let assertion = reporter.check_rule(&ONLY_ON_REQUEST, entry.select_part(LEVEL_POINTER));
            assertion.expect_that(min_severity.is_some(), expected, actual);
            min_severity.inspect(|severity| expect_min_severity(reporter, entry, *severity));
        }
    }
}

fn expect_min_severity(reporter: &Reporter, entry: &MessageEntry, min_severity: usize) {
    let level = &entry.message["params"]["level"];
    if let Some(severity) = get_severity(level) {
        let expected = format!("{:?} or above", LOG_LEVELS[min_severity]);
        let assertion = reporter.check_rule(&LEVEL_RESPECTED, entry.select_part(LEVEL_POINTER));
        assertion.expect_that(severity >= min_severity, expected, level);
    }
}

fn get_severity(level: &Value) -> Option<usize> {
    LOG_LEVELS.iter().position(|name| level == name)
}

pub(crate) fn is_log_message(entry: &MessageEntry) -> bool {
    entry.is_from_server && entry.method() == Some(method::LOG_MESSAGE)
}
