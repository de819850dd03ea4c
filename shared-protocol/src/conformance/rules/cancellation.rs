//! Cancellation in both directions.

use crate::Revision::*;
use crate::conformance::Rule;

rules! {
    INVALID_IGNORED = Rule::should("cancellation/invalid-ignored")
        .spec("basic/utilities/cancellation#error-handling")
        .spec_since(V2026_07_28, "basic/patterns/cancellation#error-handling")
        .clause("A `notifications/cancelled` that is malformed, or whose `requestId` is unknown or completed, \
            is ignored.")
        .fix("Discard the notification, keep no record of its `requestId`, and continue serving requests.");
    OWN_REQUESTS = Rule::must("cancellation/own-requests-only")
        .spec("basic/utilities/cancellation#behavior-requirements")
        .spec_since(V2026_07_28, "basic/patterns/cancellation#behavior-requirements")
        .clause("A server sends `notifications/cancelled` only for requests that it sent, and since 2026-07-28 \
            only for subscriptions.")
        .fix("To abort a client's request, respond to it with a JSON-RPC error.");
}
