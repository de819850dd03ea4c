//! Probes of subscriptions and list-changed notifications.

use std::time::Duration;

use futures_util::future::join_all;
use shared_protocol::conformance::rules::capabilities::CHANGES_DECLARED;
use shared_protocol::conformance::rules::lists::CHANGE_NOTIFIED;
use shared_protocol::conformance::rules::subscriptions::*;
use tokio::sync::RwLockReadGuard;

use super::prelude::*;
use super::support::*;
use crate::checker::connection::PendingRequest;
use crate::checker::validators::{CHANGES, is_subscription_notification};

pub(super) static PROBES: &[Probe] = &[
    probe!(check_change_notifications: CHANGE_NOTIFIED, ACKNOWLEDGED_FIRST, ACKNOWLEDGES_SUBSET, GRACEFUL_CLOSURE),
    probe!(check_resource_subscription),
];

async fn check_change_notifications(cx: &ProbeContext) -> ProbeResult {
    // The tool calls, which may change the lists, wait until this client is listening.
    let gate = cx.scope.cache.call_gate.read().await;
    if !cx.revision().has_subscriptions_listen() {
        require_get_stream(cx).await?;
        return check_list_changes(cx, gate).await;
    }
    let uris = Vec::from_iter(find_subscribable_resource(cx).await.ok());
    let full_filter = json!({
        "toolsListChanged": true,
        "promptsListChanged": true,
        "resourcesListChanged": true,
        "resourceSubscriptions": uris,
    });
    let full = open_subscription(cx, full_filter).await?;
    // Any notification on the second subscription after its acknowledgment is unrequested.
    let (empty, outcome) = tokio::join!(
        open_subscription(cx, json!({"toolsListChanged": false})),
        check_list_changes(cx, gate)
    );
    let subscriptions = Vec::from_iter([full].into_iter().chain(empty));
    // Lets the messages that follow the acknowledgments arrive. A failure has been recorded.
    let _ = cx.send_barrier().await;
    for subscription in subscriptions {
        let is_open = subscription.get_exchange().end.is_none();
        let exchange = cancel_subscription(cx, &subscription).await;
        let is_cancelled = has_message(&exchange.messages, method::CANCELLED);
        let is_graceful = is_open || is_cancelled || exchange.reply().is_some();
        let expected = "an open stream, or a response";
        let actual = "a stream that ended without a response";
        cx.check_rule(&GRACEFUL_CLOSURE, &exchange)
            .expect_that(is_graceful, expected, actual);
    }
    outcome
}

/// Opens a `subscriptions/listen` stream, and waits for its first message.
async fn open_subscription(cx: &ProbeContext, filter: Value) -> Result<PendingRequest, Skip> {
    let params = json!({"notifications": filter});
    let request = cx.build_request(method::SUBSCRIPTIONS_LISTEN, params);
    let pending = cx.connection.start_request(request).await?;
    let has_started =
        |exchange: &Exchange| exchange.messages.iter().any(is_subscription_notification);
    let exchange = pending.wait_until(has_started).await;
    cx.reporter().require_authorized(&exchange)?;
    if exchange.is_rejected() {
        // Any other error may refer to the filter or to a limit on subscriptions.
        let is_absent = exchange.error_code() == Some(code::METHOD_NOT_FOUND);
        if is_absent && CHANGES.iter().any(|(_, flag, _)| cx.has_capability(flag)) {
            cx.check_rule(&SERVED, &exchange)
                .require_response(false, "an acknowledgment")?;
        }
        let response = exchange.describe_response();
        let reason = Skip::new(format!("the server opened no subscription: {response}"));
        cx.reporter().record_skip(&SERVED, &reason);
        return Err(reason);
    }
    cx.reporter().record_pass(&SERVED);
    if !has_started(&exchange) {
        // A server that has stopped is reported under another rule.
        cx.send_barrier().await?;
        cx.check_rule(&ACKNOWLEDGED_FIRST, &exchange)
            .record_failure("an acknowledgment", exchange.describe_response());
        cancel_subscription(cx, &pending).await;
        return Err(Skip::from_failed_rule(&ACKNOWLEDGED_FIRST));
    }
    Ok(pending)
}

/// Cancels a subscription by closing its HTTP stream, or otherwise with a notification.
pub(super) async fn cancel_subscription(cx: &ProbeContext, pending: &PendingRequest) -> Exchange {
    if cx.transport() == Transport::Http {
        pending.abandon_request();
    } else {
        let params = json!({"requestId": pending.get_exchange().request()["id"]});
        // The cause of a failure has already been recorded.
        let _ = cx.send_notification(method::CANCELLED, params).await;
        pending.mark_abandoned();
    }
    pending.get_exchange()
}

/// Reads the lists before and after calling the tools, and expects a notification for any change.
async fn check_list_changes(cx: &ProbeContext, gate: RwLockReadGuard<'_, ()>) -> ProbeResult {
    let start_index = (cx.connection).read_state(|decoder| decoder.transcript.messages.len());
    let session = cx.session();
    cx.reporter().record_pass(&CHANGES_DECLARED);
    cx.reporter().record_pass(&ONLY_REQUESTED);
    require_calls_allowed(cx)?;
    let mut reads = Vec::new();
    for list in find_served_lists(cx).await? {
        let is_announced = cx.has_capability(&format!("{}.listChanged", list.capability));
        if list != TEMPLATES && is_announced && list.get_cached_catalog(cx).await?.is_complete {
            reads.push(list.read_catalog(cx));
        }
    }
    let before = Vec::from_iter(join_all(reads).await.into_iter().flatten());
    drop(gate);
    get_first_calls(cx).await?;
    let after = join_all(before.iter().map(|before| before.list.read_catalog(cx))).await;
    for (before, after) in before.into_iter().zip(after) {
        let after = after?;
        let Some(item) = after.find_difference(&before) else {
            continue;
        };
        require_that(cx.session() == session, "the server ended the session")?;
        let is_notified = wait_for_notification(cx, start_index, before.list.changed_method).await;
        let key = item.key;
        let actual = format!("no notification, although {key:?} was added or removed");
        cx.check_rule(&CHANGE_NOTIFIED, item.select_part(""))
            .expect_that(is_notified, before.list.changed_method, actual);
    }
    let reason = "no list that declares `listChanged` changed during the check";
    Err(Skip::new(reason))
}

/// Waits for a required notification, which may arrive on another stream or after a debounce.
async fn wait_for_notification(cx: &ProbeContext, start_index: usize, method: &str) -> bool {
    let arrival = async {
        while !has_message(&cx.connection.list_received(start_index), method) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    let timeout = cx.timeouts().get_short_timeout();
    tokio::time::timeout(timeout, arrival).await.is_ok()
}

/// Unsubscribes immediately, so that any later update is a violation.
async fn check_resource_subscription(cx: &ProbeContext) -> ProbeResult {
    if cx.revision().has_subscriptions_listen() {
        return Ok(());
    }
    cx.require_capability("resources.subscribe")?;
    let (uri, _) = tokio::join!(find_subscribable_resource(cx), require_get_stream(cx));
    let uri = uri?;
    for method in [method::RESOURCES_SUBSCRIBE, method::RESOURCES_UNSUBSCRIBE] {
        let exchange = cx.call_method(method, json!({"uri": uri})).await?;
        // The server may reject an individual resource.
        let is_served = exchange.error_code() != Some(code::METHOD_NOT_FOUND);
        cx.check_rule(&SERVED, &exchange)
            .require_response(is_served, "an empty result")?;
    }
    Ok(())
}

async fn find_subscribable_resource(cx: &ProbeContext) -> Result<String, Skip> {
    cx.require_capability("resources.subscribe")?;
    let resources = RESOURCES.get_cached_catalog(cx).await?;
    let uri = resources.iter_items().next().map(|item| item.key.into());
    uri.ok_or_else(|| Skip::new("the server lists no resource to subscribe to"))
}

fn has_message(entries: &[MessageEntry], method: &str) -> bool {
    entries.iter().any(|entry| entry.method() == Some(method))
}
