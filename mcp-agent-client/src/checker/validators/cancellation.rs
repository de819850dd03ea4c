//! Validates the cancellations that a server sends.

use std::collections::HashSet;

use shared_protocol::conformance::rules::cancellation::*;

use super::prelude::*;

pub(super) fn validate_cancellations(reporter: &Reporter, transcript: &DecodedTranscript) {
    let has_listen = reporter.revision.has_subscriptions_listen();
    let cancellable = transcript.messages.iter().filter(|entry| match has_listen {
        true => entry.method() == Some(method::SUBSCRIPTIONS_LISTEN),
        false => entry.is_from_server && entry.method().is_some(),
    });
    let ids: HashSet<_> = cancellable
        .filter_map(|entry| entry.message.get("id"))
        .collect();
    if !ids.is_empty() {
        reporter.record_pass(&OWN_REQUESTS);
    }
    for entry in transcript.iter_received() {
        if entry.method() == Some(method::CANCELLED)
            && let Some(id) = entry.message["params"].get("requestId")
        {
            let expected = match has_listen {
                true => "the id of a subscription",
                false => "the id of a request that the server sent",
            };
            let assertion = reporter.check_rule(&OWN_REQUESTS, entry);
            assertion.expect_that(ids.contains(id), expected, id);
        }
    }
}
