//! Subscriptions to change notifications.

use super::limit_to_stateless;
use crate::Revision::*;
use crate::Transport;
use crate::conformance::{Level, Rule};

rules! {
    SERVED = Rule::should("subscriptions/served")
        .level_since(V2026_07_28, Level::Must)
        .spec("server/resources#subscriptions")
        .spec_since(V2026_07_28, "basic#message-patterns")
        .clause("A server that declares subscription support lets a client subscribe and unsubscribe.")
        .fix("Implement the revision's subscription methods, or remove `subscribe` (and, since \
            2026-07-28, `listChanged`).");
    ONLY_REQUESTED = Rule::should("subscriptions/only-requested")
        .level_since(V2026_07_28, Level::Must)
        .spec("server/resources#subscriptions")
        .spec_since(V2026_07_28, "basic/patterns/subscriptions#opening-a-stream")
        .clause("A client receives only the notifications that it subscribed to.")
        .fix("Filter notifications by each client's subscriptions.");
    ACKNOWLEDGED_FIRST = limit_to_stateless(Rule::must("subscriptions/acknowledged-first"))
        .spec("basic/patterns/subscriptions#acknowledgment")
        .clause("The first message of a subscription is its acknowledgment.")
        .fix("Send `notifications/subscriptions/acknowledged` immediately, before any other message.");
    ACKNOWLEDGES_SUBSET = limit_to_stateless(Rule::should("subscriptions/acknowledges-subset"))
        .spec("basic/patterns/subscriptions#acknowledgment")
        .clause("The acknowledgment's `notifications` filter is a subset of the requested filter.")
        .fix("Return the subset of the requested filter that the server supports.");
    ID_PRESENT = limit_to_stateless(Rule::must("subscriptions/carries-id"))
        .spec("basic/patterns/subscriptions#receiving-notifications")
        .clause("Every message of a subscription contains the `id` of its `subscriptions/listen` request.")
        .fix("Copy the `id`, with its JSON type, to `io.modelcontextprotocol/subscriptionId` in `_meta`.");
    GRACEFUL_CLOSURE = Rule::should("subscriptions/graceful-end")
        .since(V2026_07_28).over(&[Transport::Http])
        .spec("basic/patterns/subscriptions#graceful-closure")
        .clause("A subscription stream stays open until the server signals its termination.")
        .fix("Keep the stream open, and respond to the `subscriptions/listen` request before closing it.");
}
