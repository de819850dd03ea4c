//! Validates progress notifications against the tokens of the requests.

use std::collections::HashMap;

use shared_protocol::conformance::rules::progress::*;
use shared_protocol::conformance::rules::sse::ONE_STREAM;

use super::prelude::*;

#[derive(Default)]
struct Operation {
    progress: Option<f64>,
    is_complete: bool,
}

pub(super) fn validate_notifications(reporter: &Reporter, transcript: &DecodedTranscript) {
    let mut operations = HashMap::new();
    for entry in &transcript.messages {
        if !entry.is_from_server {
            let token = get_progress_token(&entry.message);
            operations.extend(token.map(|token| (token, Operation::default())));
        } else if entry.method() == Some(method::PROGRESS) {
            let may_be_duplicate = entry.request.is_none() && reporter.has_failed(&ONE_STREAM);
            if !may_be_duplicate {
                validate_progress(reporter, entry, &mut operations);
            }
        } else if entry.method().is_none()
            && let Some(token) = entry.request().and_then(get_progress_token)
            && let Some(operation) = operations.get_mut(token)
        {
            // A task outlives the response that creates it.
            operation.is_complete = entry.message["result"].get("task").is_none();
        }
    }
}

fn validate_progress(
    reporter: &Reporter,
    entry: &MessageEntry,
    operations: &mut HashMap<&Value, Operation>,
) {
    let params = &entry.message["params"];
    let token = &params["progressToken"];
    let Some(operation) = operations.get_mut(token) else {
        // The shape validator reports a token of an invalid type.
        if token.is_string() || token.is_number() {
            let assertion = reporter.check_rule(&KNOWN_TOKEN, entry);
            assertion.record_failure("a progress token from a request", token);
        }
        return;
    };
    let stream_request = entry.request();
    if !reporter.revision.has_sessions()
        && stream_request.is_some_and(|request| get_progress_token(request) != Some(token))
    {
        let assertion = reporter.check_rule(&KNOWN_TOKEN, entry);
        return assertion.record_failure("the progress token of this stream's request", token);
    }
    reporter.record_pass(&KNOWN_TOKEN);
    // Separate HTTP streams are not ordered relative to each other.
    if entry.request.is_some() || reporter.transport != Transport::Http {
        let (expected, actual) = ("no progress after the response", "a notification");
        let assertion = reporter.check_rule(&STOPS_AT_COMPLETION, entry);
        assertion.expect_that(!operation.is_complete, expected, actual);
    }
    let progress = params["progress"].as_f64();
    if let Some((previous, current)) = operation.progress.zip(progress) {
        let assertion = reporter.check_rule(&INCREASES, entry);
        assertion.expect_that(current > previous, format!("more than {previous}"), current);
    }
    operation.progress = progress;
}

pub(crate) fn get_progress_token(request: &Value) -> Option<&Value> {
    request["params"]["_meta"].get("progressToken")
}
