//! Probes of ids, params, unknown methods, batches and malformed messages.

use futures_util::future::join_all;
use shared_protocol::conformance::rules::jsonrpc::*;
use shared_protocol::conformance::rules::lifecycle::CONNECTS;
use shared_protocol::conformance::rules::list_server_rules;
use shared_protocol::conformance::rules::stdio::READS_LINES;
use shared_protocol::jsonrpc::code::HEADER_MISMATCH;

use super::prelude::*;

const UNKNOWN_NOTIFICATION: &str = "notifications/com.example/unknown";
/// The largest integer that every JSON parser represents exactly.
const MAX_SAFE_ID: u64 = (1 << 53) - 1;
/// The ids are the same in every revision, so that an error that quotes its request is one finding.
const FIRST_MALFORMED_ID: u64 = 800_000;

pub(super) static PROBES: &[Probe] = &[
    probe!(check_unknown_method: UNKNOWN_METHOD, METHOD_CASE),
    probe!(check_request_ids: REQUEST_IDS),
    probe!(check_optional_params: OPTIONAL_PARAMS),
    probe!(check_custom_meta: REQUEST_META),
];
pub(super) static CONCURRENCY_PROBES: &[Probe] = &[probe!(check_concurrent_requests: CONCURRENT)];

pub(super) static MALFORMED_PROBES: &[Probe] = &[
    probe!(check_batches: BATCH_SERVED, BATCH_OF_NOTIFICATIONS),
    probe!(check_unknown_notification: NOTIFICATION_UNANSWERED),
    probe!(check_malformed_messages: INVALID_REQUEST, INVALID_REQUEST_CODE, INVALID_ID, STRUCTURED_PARAMS, BATCH_EMPTY, PARSE_ERROR, MALFORMED_ANSWERED, SURVIVES_INVALID),
];

async fn check_unknown_method(cx: &ProbeContext) -> ProbeResult {
    let uppercase = cx.get_noop_method().to_uppercase();
    let methods = ["com.example/unknown", "tools/unknown", &uppercase];
    let exchanges = cx
        .try_requests(methods.map(|method| cx.build_request(method, json!({}))))
        .await?;
    cx.require_control(
        cx.require_noop_served().await,
        &[&UNKNOWN_METHOD, &METHOD_CASE],
    );
    for exchange in &exchanges {
        cx.reporter().require_authorized(exchange)?;
        // JSON-RPC requires a response in every revision, and such a request has no work to wait for.
        let has_response = exchange.is_answered() || exchange.has_error_status();
        if !has_response {
            return cx
                .check_rule(&ANSWERED, exchange)
                .require_response(false, "an error for an unknown method");
        }
        let is_valid = exchange.has_error_code(&[code::METHOD_NOT_FOUND]);
        let rule = if exchange.sent.method() == uppercase {
            &METHOD_CASE
        } else {
            &UNKNOWN_METHOD
        };
        cx.check_rule(rule, exchange)
            .require_response(is_valid, "error -32601")?;
    }
    Ok(())
}

async fn check_unknown_notification(cx: &ProbeContext) -> ProbeResult {
    let notification =
        ClientRequest::from_call(cx.revision(), None, UNKNOWN_NOTIFICATION, Value::Null);
    // The decoder reports a response.
    cx.try_request(notification.nonconforming()).await?;
    cx.reporter().record_pass(&NOTIFICATION_UNANSWERED);
    Ok(())
}

async fn check_request_ids(cx: &ProbeContext) -> ProbeResult {
    cx.require_noop_served().await?;
    let strings = ["a-string", "7000001", "", "é \"☃\" 🦀"].map(Value::from);
    let numbers = [json!(0), json!(-7), json!(MAX_SAFE_ID)];
    let requests = strings
        .into_iter()
        .chain(numbers)
        .map(|id| cx.build_noop().id(id));
    for exchange in cx.try_requests(requests).await? {
        let expected = format!("a result for id {}", exchange.request()["id"]);
        cx.check_rule(&REQUEST_IDS, &exchange)
            .require_response(exchange.result().is_some(), &expected)?;
    }
    Ok(())
}

async fn check_optional_params(cx: &ProbeContext) -> ProbeResult {
    // The no-op request is `ping` without `params`, unless the server rejects that.
    let check_ping = async {
        cx.require_noop_served().await?;
        require_that(
            cx.get_noop_method() == method::PING,
            "the server does not serve ping",
        )?;
        let exchange = cx
            .try_request(cx.build_request(method::PING, json!({})))
            .await?;
        cx.check_rule(&OPTIONAL_PARAMS, &exchange).require_result()
    };
    let check_list = async {
        let Some(method) = cx.find_list_method() else {
            return Ok(());
        };
        let with_params = cx.call_method(method, json!({})).await?;
        let without_params = cx
            .try_request(cx.build_request(method, Value::Null))
            .await?;
        // If both requests fail, the method is at fault and not the params.
        if without_params.result().is_some() || with_params.result().is_some() {
            cx.check_rule(&OPTIONAL_PARAMS, &without_params)
                .require_result()?;
            cx.check_rule(&OPTIONAL_PARAMS, &with_params)
                .require_result()?;
        }
        Ok(())
    };
    // Until `stdio/reads-lines` has passed, only one line is written at a time.
    let (ping_outcome, list_outcome) = match cx.transport() {
        Transport::Http => tokio::join!(check_ping, check_list),
        _ => (check_ping.await, check_list.await),
    };
    ping_outcome.and(list_outcome)
}

async fn check_custom_meta(cx: &ProbeContext) -> ProbeResult {
    cx.require_noop_served().await?;
    let params = json!({"_meta": {"com.example/note": {"any": ["value"]}}});
    let request = cx.build_request(cx.get_noop_method(), params);
    let exchange = cx.try_request(request).await?;
    cx.require_not_failed(&OPTIONAL_PARAMS)?;
    cx.check_rule(&REQUEST_META, &exchange).require_result()
}

async fn check_concurrent_requests(cx: &ProbeContext) -> ProbeResult {
    cx.require_not_failed(&READS_LINES)?;
    cx.require_noop_served().await?;
    for exchange in join_all((0..4).map(|_| cx.try_request(cx.build_noop()))).await {
        let exchange = exchange?;
        cx.check_rule(&CONCURRENT, &exchange).require_response(
            exchange.result().is_some(),
            "a result for each of 4 requests",
        )?;
    }
    Ok(())
}

async fn check_batches(cx: &ProbeContext) -> ProbeResult {
    cx.require_noop_served().await?;
    let batch = json!([cx.build_noop().message, cx.build_noop().message]);
    let request = ClientRequest::from_message(cx.revision(), RequestKind::Batch, batch);
    let exchange = cx
        .try_request(request.with_outage_rule(&BATCH_SERVED))
        .await?;
    let results = exchange
        .replies
        .iter()
        .filter(|reply| reply.get("result").is_some());
    let result_count = results.count();
    let actual = match result_count {
        0 => exchange.describe_response(),
        _ => format!("results: {result_count}"),
    };
    let expected = "a result for each of the 2 requests in the batch";
    cx.check_rule(&BATCH_SERVED, &exchange)
        .require_that(result_count == 2, expected, actual)?;

    let batch = json!([{"jsonrpc": "2.0", "method": UNKNOWN_NOTIFICATION}]);
    let request = ClientRequest::from_message(cx.revision(), RequestKind::Notification, batch);
    let exchange = cx.try_request(request.nonconforming()).await?;
    // The decoder reports a response, but reads an HTTP body only if it contains one.
    let is_empty_array = exchange.has_success_status() && exchange.body.trim_ascii() == b"[]";
    cx.check_rule(&BATCH_OF_NOTIFICATIONS, &exchange)
        .expect_that(!is_empty_array, "no response", "an empty array");
    Ok(())
}

/// Each rule reports only its first violation, because a server handles these in common code.
async fn check_malformed_messages(cx: &ProbeContext) -> ProbeResult {
    cx.require_noop_served().await?;
    let mut ids = FIRST_MALFORMED_ID..;
    let mut mutate =
        |member, value| mutate_request(cx.build_noop().id(json!(ids.next())), member, value);
    let mut cases = vec![
        (
            &INVALID_REQUEST,
            "a request without `jsonrpc`",
            mutate("jsonrpc", None),
        ),
        (
            &INVALID_REQUEST,
            "`jsonrpc` 1.0",
            mutate("jsonrpc", Some(json!("1.0"))),
        ),
        (
            &INVALID_REQUEST,
            "a number as `method`",
            mutate("method", Some(json!(7))),
        ),
        (
            &INVALID_REQUEST,
            "a request without `method`",
            mutate("method", None),
        ),
        (
            &INVALID_REQUEST,
            "a number as the message",
            build_request_with_body(cx, json!(42)),
        ),
        (&INVALID_ID, "a null `id`", mutate("id", Some(Value::Null))),
        (
            &INVALID_ID,
            "an object as `id`",
            mutate("id", Some(json!({"not": "an id"}))),
        ),
        (
            &STRUCTURED_PARAMS,
            "a string as `params`",
            mutate("params", Some(json!("text"))),
        ),
    ];
    if cx.revision().has_batches() {
        cases.push((
            &BATCH_EMPTY,
            "an empty batch",
            build_request_with_body(cx, json!([])),
        ));
    }
    let exchanges = cx
        .try_requests(cases.iter().map(|(.., request)| request.clone()))
        .await?;
    let mut wrong_code = None;
    for ((rule, name, _), exchange) in cases.iter().zip(&exchanges) {
        if check_rejection(cx, rule, name, exchange) && wrong_code.is_none() {
            wrong_code = check_invalid_request_code(cx, name, exchange);
        }
    }

    // This is sent separately, so that its error, which has no id, cannot be confused with another.
    let request =
        build_request_with_body(cx, Value::Null).text(r#"{"jsonrpc": "2.0", "method": not JSON}"#);
    let exchange = cx.try_request(request).await?;
    if check_rejection(cx, &PARSE_ERROR, "invalid JSON", &exchange)
        && exchange
            .error_code()
            .is_some_and(|code| Some(code) != wrong_code)
    {
        cx.check_rule(&PARSE_ERROR, &exchange)
            .expect_error(&[code::PARSE_ERROR]);
    }
    if cx.transport() == Transport::Http {
        cx.send_barrier().await?;
    }
    cx.reporter().record_pass(&SURVIVES_INVALID);
    Ok(())
}

/// Checks that the message `name` is rejected, and returns whether its error code needs a check.
fn check_rejection(cx: &ProbeContext, rule: &Rule, name: &str, exchange: &Exchange) -> bool {
    let reporter = cx.reporter();
    let record_failure = |rule| {
        if !reporter.has_failed(rule) {
            cx.check_rule(rule, exchange)
                .expect_response(false, format_args!("an error for {name}"));
        }
    };
    let is_rejected = exchange.is_rejected() && !matches!(exchange.status(), Some(500..));
    if exchange.result().is_some() {
        record_failure(rule);
    } else if [&INVALID_ID, &STRUCTURED_PARAMS].contains(&rule) {
        // The server may treat such a message as a notification, and several codes apply to it.
        reporter.record_pass(rule);
    } else if is_rejected {
        reporter.record_pass(rule);
        reporter.record_pass(&MALFORMED_ANSWERED);
        return true;
    } else if *rule == BATCH_EMPTY && !reporter.has_failed(&MALFORMED_ANSWERED) {
        record_failure(rule);
    } else {
        record_failure(&MALFORMED_ANSWERED);
        reporter.record_skip(rule, Skip::from_failed_rule(&MALFORMED_ANSWERED));
    }
    false
}

/// Returns the error code if it is wrong.
fn check_invalid_request_code(cx: &ProbeContext, name: &str, exchange: &Exchange) -> Option<i64> {
    let code = exchange.error_code()?;
    // A stateless request also lacks `_meta`, or the method that its headers name.
    let is_valid = code == code::INVALID_REQUEST
        || cx.revision().has_request_metadata()
            && (code == HEADER_MISMATCH && exchange.head.is_some()
                || code == code::INVALID_PARAMS && !exchange.request().is_object());
    let assertion = cx.check_rule(&INVALID_REQUEST_CODE, exchange);
    (!assertion.expect_response(is_valid, format_args!("error -32600 for {name}"))).then_some(code)
}

/// Replaces `member` of `request` with `value`, or removes it.
fn mutate_request(request: ClientRequest, member: &str, value: Option<Value>) -> ClientRequest {
    let mut request = request.nonconforming();
    request.kind = RequestKind::Malformed;
    replace_member(&mut request.message, &[member], value);
    request
}

/// Builds a request with the headers of the no-op request and `message` as its body.
fn build_request_with_body(cx: &ProbeContext, message: Value) -> ClientRequest {
    let mut request = mutate_request(cx.build_noop(), "id", None);
    request.message = message;
    request
}

/// Runs after the last probe. If no request after the handshake has a result, no rule passes.
pub(crate) async fn check_any_served(cx: &ProbeContext) {
    let mut exchanges = Vec::new();
    let methods = [Some(cx.get_noop_method()), cx.find_list_method()];
    for method in methods.into_iter().flatten() {
        if !cx.update_has_served() {
            let request = cx.build_request(method, Value::Null);
            exchanges.extend(cx.send_unchecked(request).await);
        }
    }
    if cx.update_has_served() {
        return;
    }
    let (reporter, run) = (cx.reporter(), cx.run_state());
    let reason = "not exercised: the server served no request after the handshake";
    let rules = list_server_rules().filter(|rule| **rule != CONNECTS);
    reporter.invalidate_passes(rules, reason);
    let Some(last) = exchanges.last() else {
        return;
    };
    // A note explains a checker limit. Rejected credentials and rate limits are not violations.
    let is_denied = |exchange: &Exchange| {
        exchange.unreadable_reason.is_none() && cx.reporter().require_authorized(exchange).is_err()
    };
    let actual = last.describe_response();
    if exchanges.iter().all(is_denied) {
        let message = format!("the server rejected every request after the handshake: {actual}");
        let message = run.diagnostics.sanitize_text(&message);
        run.access_error.get_or_init(|| message);
    }
    // The rule of the method reports a JSON-RPC error, and `STAYS_AVAILABLE` reports a crash.
    if cx.reporter().require_authorized(last).is_ok()
        && (!last.is_answered() || last.status() == Some(404))
        && !(reporter.has_failed(&STAYS_AVAILABLE) || reporter.has_failed(&ANSWERED))
    {
        let expected = format!("a result for {} after the handshake", last.sent.method());
        cx.check_rule(&ANSWERED, last)
            .record_failure(expected, actual);
    }
}
