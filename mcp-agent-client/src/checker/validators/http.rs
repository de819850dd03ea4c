//! Validates HTTP status codes.

use shared_protocol::conformance::rules::http::*;
use shared_protocol::conformance::rules::jsonrpc::NOTIFICATION_UNANSWERED;
use shared_protocol::jsonrpc::code;

use super::prelude::*;

pub(super) fn validate_statuses(reporter: &Reporter, transcript: &DecodedTranscript) {
    let has_head = |exchange: &&Exchange| exchange.head.is_some();
    let exchanges = transcript.exchanges.iter().filter(has_head);
    for exchange in exchanges.clone() {
        // Other rules cover a JSON-RPC response to a notification, and a batch of notifications.
        let is_unanswered = exchange.replies.is_empty() && !exchange.request().is_array();
        match exchange.sent.kind {
            RequestKind::Notification if is_unanswered => {
                expect_accepted(reporter, &NOTIFICATION_ACCEPTED, exchange)
            }
            RequestKind::Request => validate_status(reporter, exchange),
            RequestKind::Listen if exchange.is_stream() => reporter.record_pass(&GET_NO_RESPONSE),
            _ => {}
        }
    }
    // A server has one code path for messages without a response, and one for the status of errors.
    let is_blocked = |rule, cause| {
        let has_failed = reporter.has_failed(cause);
        has_failed
            .then(|| reporter.record_skip(rule, Skip::from_failed_rule(cause)))
            .is_some()
    };
    for exchange in exchanges {
        if exchange.sent.kind == RequestKind::Response {
            let causes = [&NOTIFICATION_ACCEPTED, &NOTIFICATION_UNANSWERED];
            if !causes
                .iter()
                .any(|cause| is_blocked(&RESPONSE_ACCEPTED, cause))
            {
                expect_accepted(reporter, &RESPONSE_ACCEPTED, exchange);
            }
        } else if is_unknown_method(exchange)
            && !(exchange.has_success_status()
                && is_blocked(&UNKNOWN_METHOD_STATUS, &REJECTION_STATUS))
        {
            (reporter.check_rule(&UNKNOWN_METHOD_STATUS, exchange)).expect_status(404);
        }
    }
}

fn validate_status(reporter: &Reporter, exchange: &Exchange) {
    let rejection_codes = [
        code::HEADER_MISMATCH,
        code::MISSING_CLIENT_CAPABILITY,
        code::UNSUPPORTED_PROTOCOL_VERSION,
    ];
    if exchange.error().is_none() && exchange.result().is_some() {
        let is_valid = exchange.has_success_status() && exchange.status() != Some(202);
        (reporter.check_rule(&RESULT_STATUS, exchange)).expect_response(is_valid, "HTTP 200");
    } else if exchange.has_error_code(&rejection_codes) && !reporter.has_failed(&REJECTION_STATUS) {
        (reporter.check_rule(&REJECTION_STATUS, exchange)).expect_status(400);
    }
}

fn is_unknown_method(exchange: &Exchange) -> bool {
    let sent = &exchange.sent;
    // For a method with a name parameter, -32601 may refer to the tool or prompt.
    sent.kind == RequestKind::Request
        && sent.is_conforming
        && method::get_name_param(sent.method()).is_none()
        && exchange.error_code() == Some(code::METHOD_NOT_FOUND)
}

fn expect_accepted(reporter: &Reporter, rule: &Rule, exchange: &Exchange) {
    let is_valid =
        exchange.status() == Some(202) && exchange.body.is_empty() || exchange.has_error_status();
    let mut actual = exchange.describe_response();
    if !exchange.body.is_empty() {
        actual += " with a body";
    }
    reporter
        .check_rule(rule, exchange)
        .expect_that(is_valid, "HTTP 202 with no body", actual);
}
