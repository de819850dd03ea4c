//! Validates the session ids in responses.

use shared_protocol::conformance::rules::session::*;
use shared_protocol::headers::SESSION_ID;

use super::prelude::*;

pub(super) fn validate_session_ids(reporter: &Reporter, transcript: &DecodedTranscript) {
    let exchanges = transcript.exchanges.iter();
    for exchange in exchanges.filter(|exchange| exchange.has_success_status()) {
        let sent = exchange.sent.headers.get(SESSION_ID);
        let received = exchange.get_issued_session();
        if !reporter.revision.has_sessions() {
            let assertion = reporter.check_rule(&NOT_ISSUED, exchange);
            let expected = "no Mcp-Session-Id";
            assertion.expect_that(received.is_none(), expected, "an Mcp-Session-Id header");
        } else if exchange.sent.is_conforming
            && exchange.sent.method() != method::INITIALIZE
            && sent.or(received).is_some()
        {
            let is_stable = received.is_none() || received == sent;
            let assertion = reporter.check_rule(&ID_STABLE, exchange);
            assertion.expect_that(is_stable, "the id from initialize, or none", "another id");
        }
    }
}
