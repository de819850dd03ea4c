//! Task requests that the server must reject.

use shared_protocol::conformance::rules::task_extension::*;

use crate::checker::probes::prelude::*;
use crate::checker::probes::subscriptions::cancel_subscription;
use crate::checker::task::{has_tasks_extension, has_transient_error};
use crate::checker::validators::is_subscription_notification;

const TASK_METHODS: [&str; 3] = [
    method::TASKS_GET,
    method::TASKS_UPDATE,
    method::TASKS_CANCEL,
];

pub(super) async fn check_unknown_ids(cx: &ProbeContext) -> ProbeResult {
    for (method, rule) in
        TASK_METHODS
            .into_iter()
            .zip([&GET_UNKNOWN, &CHANGE_UNKNOWN, &CHANGE_UNKNOWN])
    {
        let exchange = cx
            .send_request(build_task_request(cx, method, UNKNOWN_NAME))
            .await?;
        cx.check_rule(rule, &exchange)
            .expect_error(&[code::INVALID_PARAMS]);
    }
    Ok(())
}

/// `id` is a task that `declaring` has just retrieved. `cx` does not declare the extension.
pub(super) async fn check_rejections(
    cx: &ProbeContext,
    declaring: &ProbeContext,
    id: &str,
) -> ProbeResult {
    if cx.transport() == Transport::Http {
        let request = build_task_request(declaring, method::TASKS_GET, id)
            .header(headers::NAME, UNKNOWN_NAME);
        let exchange = declaring.try_request(request).await?;
        cx.check_rule(&NAME_HEADER, &exchange)
            .expect_response(exchange.is_rejected(), "HTTP 400, error -32020");
    }
    for method in TASK_METHODS {
        let exchange = cx.send_request(build_task_request(cx, method, id)).await?;
        // An error that the request also gets with the extension, such as a rate limit, is no evidence.
        if method == method::TASKS_GET && has_transient_error(&exchange) {
            let control = declaring.call_method(method, json!({"taskId": id})).await?;
            if control.error_code() == exchange.error_code() {
                continue;
            }
        }
        check_missing_capability(cx, &CAPABILITY_REQUIRED, &exchange);
    }

    let control = subscribe_to_task(declaring, id, true).await?;
    let is_accepted = |entry: &MessageEntry| {
        !get_elements(&entry.message["params"]["notifications"]["taskIds"]).is_empty()
    };
    if !control.messages.iter().any(is_accepted) {
        for rule in [&SUBSCRIPTION_CAPABILITY, &ONLY_SUBSCRIBED] {
            cx.reporter()
                .record_skip(rule, "the server accepts no subscription to a task");
        }
        return Ok(());
    }
    let exchange = subscribe_to_task(cx, id, false).await?;
    cx.reporter().require_authorized(&exchange)?;
    check_missing_capability(cx, &SUBSCRIPTION_CAPABILITY, &exchange);
    Ok(())
}

/// `exchange` was rejected because its request does not declare the extension.
pub(super) fn check_extension_named(cx: &ProbeContext, exchange: &Exchange) {
    let required = &exchange.error().unwrap_or_default()["data"]["requiredCapabilities"];
    let is_named = exchange.has_error_code(&[code::MISSING_CLIENT_CAPABILITY])
        && has_tasks_extension(required);
    let expected = "error -32021 with the extension in `data.requiredCapabilities.extensions`";
    cx.check_rule(&EXTENSION_NAMED, exchange)
        .expect_response(is_named, expected);
}

fn check_missing_capability(cx: &ProbeContext, rule: &Rule, exchange: &Exchange) {
    if cx
        .check_rule(rule, exchange)
        .expect_error(&[code::MISSING_CLIENT_CAPABILITY])
    {
        check_extension_named(cx, exchange);
    }
}

fn build_task_request(cx: &ProbeContext, method: &str, id: &str) -> ClientRequest {
    let mut params = json!({"taskId": id});
    if method == method::TASKS_UPDATE {
        params["inputResponses"] = json!({});
    }
    cx.build_request(method, params).nonconforming()
}

/// Opens a subscription, and closes it after the acknowledgment. With `awaits_state`, it first
/// allows a grace period for the task's current state, which a server need not send.
async fn subscribe_to_task(
    cx: &ProbeContext,
    id: &str,
    awaits_state: bool,
) -> Result<Exchange, Skip> {
    let params = json!({"notifications": {"taskIds": [id]}});
    let request = cx.build_request(method::SUBSCRIPTIONS_LISTEN, params);
    let pending = cx.connection.start_request(request).await?;
    let has_started =
        |exchange: &Exchange| exchange.messages.iter().any(is_subscription_notification);
    let exchange = pending
        .wait_within(cx.timeouts().get_short_timeout(), has_started)
        .await;
    if exchange.is_complete() {
        return Ok(exchange);
    }
    let is_accepted = (exchange.messages.iter())
        .any(|entry| entry.message["params"]["notifications"]["taskIds"].is_array());
    if awaits_state && is_accepted {
        let has_state = |exchange: &Exchange| {
            (exchange.messages.iter()).any(|entry| entry.method() == Some(method::TASK_UPDATED))
        };
        pending
            .wait_within(cx.timeouts().get_grace_period(), has_state)
            .await;
    }
    Ok(cancel_subscription(cx, &pending).await)
}
