//! Probes with a client that supports input requests, and of stateless retries.

use futures_util::future::join_all;
use shared_protocol::conformance::rules::input::*;

use super::prelude::*;
use super::support::*;
use crate::checker::client_capabilities::{build_basic_capabilities, build_full_capabilities};

pub(super) static PROBES: &[Probe] = &[probe!(call_with_client_capabilities)];

/// Calls the tools as a client with every input capability. Those that then request input are also
/// called without the optional capabilities.
async fn call_with_client_capabilities(cx: &ProbeContext) -> ProbeResult {
    require_calls_allowed(cx)?;
    let revision = cx.revision();
    let capable = match revision.has_handshake() {
        true => cx.get_secondary().await?.require_open()?.clone(),
        false => cx.with_capabilities(build_full_capabilities(revision)),
    };
    // A server may list more tools for a client with more capabilities.
    let (_, catalog, first_calls) = tokio::join!(
        require_get_stream(&capable),
        TOOLS.read_catalog(&capable),
        get_first_calls(cx),
    );
    let first_calls = first_calls.as_deref().unwrap_or_default();
    let main_catalog = TOOLS.get_cached_catalog(cx).await?;
    let tools = select_callable_tools(&capable, &catalog?)?.into_iter();
    let tools = tools.filter_map(|tool| {
        let Some(first) = first_calls
            .iter()
            .find(|call| call.tool.name() == tool.name())
        else {
            let is_new = main_catalog.find_item(tool.name()).is_none();
            return (is_new && !tool.is_task_required(cx)).then_some(tool);
        };
        // A successful call is not repeated if it is slow, or may write.
        let is_final = is_success(&first.exchange) && (first.has_progress() || !tool.is_read_only);
        (!is_final).then(|| first.tool.clone())
    });
    let calls = call_tools(&capable, tools.map(|tool| (tool, json!({}))).collect()).await;

    let requesting = calls
        .iter()
        .filter(|call| has_requested_input(&call.exchange));
    let requesting = sample_items(cx, "tools that request input", requesting);
    let interim = (requesting.iter()).filter(|call| is_input_required(get_result(&call.exchange)));
    let retries = join_all(interim.map(|call| check_retries(&capable, &call.tool)));
    let (outcome, _) = tokio::join!(call_with_basic_capabilities(cx, &requesting), retries);
    outcome
}

fn has_requested_input(exchange: &Exchange) -> bool {
    let is_request = |entry: &MessageEntry| entry.message.get("id").is_some();
    is_input_required(get_result(exchange)) || exchange.messages.iter().any(is_request)
}

async fn call_with_basic_capabilities(cx: &ProbeContext, calls: &[&ToolCall]) -> ProbeResult {
    let (revision, requested) = (cx.revision(), &cx.options().revisions);
    // A run has two spare processes, and the stateless revision needs one of them.
    let needs_spare_process = cx.transport() == Transport::Stdio && revision.has_handshake();
    let has_spare_process =
        !requested.is_empty() && requested.iter().all(|other| other.has_handshake());
    if calls.is_empty()
        || !revision.has_url_elicitation()
        || needs_spare_process && !has_spare_process
    {
        return Ok(());
    }
    let basic = match revision.has_handshake() {
        true => {
            cx.open_connection(build_basic_capabilities(revision))
                .await?
        }
        false => cx.with_capabilities(build_basic_capabilities(revision)),
    };
    let read_only = calls.iter().filter(|call| call.tool.is_read_only);
    call_tools(
        &basic,
        read_only
            .map(|call| (call.tool.clone(), json!({})))
            .collect(),
    )
    .await;
    Ok(())
}

async fn check_retries(cx: &ProbeContext, tool: &CallableTool) -> ProbeResult {
    // Capabilities apply to one request, so the server must not reuse those of the previous one.
    let without_capabilities =
        tool.send_call(cx, json!({"_meta": {meta_key::CLIENT_CAPABILITIES: {}}}));
    let (_, control) = tokio::join!(without_capabilities, send_retry(cx, tool, &[], Value::Null));
    let control = control?;
    let has_state = control.request()["params"].get("requestState").is_some();
    let has_responses = get_members(&control.request()["params"]["inputResponses"]).count() > 0;

    let send_if = async |condition: bool, path: &[&str], value: Value| match condition {
        true => send_retry(cx, tool, path, value).await.ok(),
        false => None,
    };
    let (with_extra, without_responses, malformed, with_forged_state) = tokio::join!(
        send_if(
            control.error().is_none(),
            &["inputResponses", UNKNOWN_NAME],
            json!({"action": "decline"})
        ),
        send_if(has_responses, &["inputResponses"], json!({})),
        send_if(has_responses, &["inputResponses"], json!("not an object")),
        send_if(has_state, &["requestState"], json!(UNKNOWN_NAME)),
    );
    if let Some(retry) = &with_extra {
        let is_accepted =
            retry.error().is_none() && is_error_reply(retry) == is_error_reply(&control);
        let expected = "the same outcome as a retry without the extra response";
        cx.check_rule(&RETRY_ACCEPTED, retry)
            .expect_response(is_accepted, expected);
    }
    if let Some(retry) = &without_responses {
        cx.check_rule(&MISSING_INPUT_REQUESTED, retry)
            .expect_response(!is_error_reply(retry), "`input_required`");
    }
    for (rule, retry) in [
        (&VALIDATES_RESPONSES, malformed),
        (&VERIFIES_STATE, with_forged_state),
    ] {
        if let Some(retry) = &retry {
            cx.check_rule(rule, retry)
                .expect_response(!is_success(retry), "an error");
        }
    }
    Ok(())
}

/// Calls the tool again, because `requestState` may be single-use, and retries with `value` at
/// `path` in the params. An empty `path` leaves the params unchanged.
async fn send_retry(
    cx: &ProbeContext,
    tool: &CallableTool,
    path: &[&str],
    value: Value,
) -> Result<Exchange, Skip> {
    let interim = tool.send_call(cx, json!({})).await?;
    let result = get_result(&interim);
    let reason = "a tool returned `input_required` only on its first call";
    require_that(is_input_required(result), reason)?;
    let mut params = build_retry_params(result, || cx.connection.take_elicitation_answer());
    replace_member(&mut params, path, Some(value));
    tool.send_call(cx, params).await
}

/// Builds the params that a retry adds in response to this `input_required` result.
/// `take_answer` returns the result of one elicitation.
pub(crate) fn build_retry_params(result: &Value, mut take_answer: impl FnMut() -> Value) -> Value {
    let requests = get_members(&result["inputRequests"]);
    let responses: Map<_, _> = requests
        .map(|(key, request)| (key.clone(), build_input_response(request, &mut take_answer)))
        .collect();
    let mut params = json!({"inputResponses": responses});
    if let Some(state) = result.get("requestState") {
        params["requestState"] = state.clone();
    }
    params
}

fn build_input_response(request: &Value, take_answer: impl FnOnce() -> Value) -> Value {
    match get_text(&request["method"]) {
        method::ROOTS_LIST => json!({"roots": []}),
        method::CREATE_MESSAGE => {
            json!({"role": "assistant", "model": "none", "content": {"type": "text", "text": "No answer."}})
        }
        _ => take_answer(),
    }
}
