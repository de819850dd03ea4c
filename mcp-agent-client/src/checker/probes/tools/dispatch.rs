//! Probes of how `tools/call` finds its tool and reads its params.

use shared_protocol::conformance::rules::tools::*;

use crate::checker::coverage::outcome::{
    get_response_text, is_environment_error, is_real_success, is_undispatched,
};
use crate::checker::probes::prelude::*;
use crate::checker::probes::support::*;

const NOT_FOUND_PHRASES: [&str; 7] = [
    "unknown",
    "not found",
    "no such",
    "no tool",
    "not exist",
    "not registered",
    "unrecognized",
];

pub(super) async fn check_dispatch(cx: &ProbeContext) -> ProbeResult {
    require_calls_allowed(cx)?;
    let (unknown, calls) = tokio::join!(get_unknown_call(cx), get_first_calls(cx));
    let unknown = unknown?;
    check_calls_served(cx, &unknown, calls.as_deref().unwrap_or_default())?;
    let is_accepted = is_real_success(&unknown);
    let actual = format!("a success ({:?})", get_response_text(&unknown));
    cx.check_rule(&UNKNOWN_REJECTED, &unknown)
        .require_that(!is_accepted, "an error", actual)?;
    // Before the stateless revision, only an example specifies the code.
    let codes: &[i64] = match cx.revision().has_strict_error_mapping() {
        true => &[code::INVALID_PARAMS],
        false => &[code::INVALID_PARAMS, code::METHOD_NOT_FOUND],
    };
    let is_expected = unknown.has_error_code(codes);
    cx.check_rule(&UNKNOWN_ERROR, &unknown).expect_that(
        is_expected,
        "error -32602",
        describe_outcome(&unknown),
    );
    let control = find_successful_tool(cx).await.map(drop);
    cx.require_control(control, &[&UNKNOWN_REJECTED, &UNKNOWN_ERROR]);

    for ToolCall { tool, exchange } in calls?.iter() {
        let is_unknown = is_reported_as_unknown(&unknown, exchange, tool.name());
        TOOLS
            .expect_item_found(cx, &CALLABLE, tool.name(), exchange, is_unknown)
            .await;
    }
    Ok(())
}

/// Summarizes a response, with the text of a result.
pub(super) fn describe_outcome(exchange: &Exchange) -> String {
    let text = get_response_text(exchange);
    match exchange.result() {
        Some(result) if result["isError"] == true => format!("a result with `isError` ({text:?})"),
        Some(_) => format!("a result without `isError` ({text:?})"),
        None => exchange.describe_response(),
    }
}

async fn get_unknown_call(cx: &ProbeContext) -> Result<Exchange, Skip> {
    let params = json!({"name": UNKNOWN_NAME, "arguments": {}});
    let cache = &cx.scope.cache.calls.unknown_call;
    cache
        .get_or_init(|| cx.call_method(method::TOOLS_CALL, params))
        .await
        .clone()
}

/// Fails if the server rejects the method itself: every call gets the same protocol error, whatever its tool.
fn check_calls_served(cx: &ProbeContext, unknown: &Exchange, calls: &[ToolCall]) -> ProbeResult {
    let message = get_response_text(unknown);
    let is_protocol_code = |code| (-32768..=-32000).contains(&code) && code != code::INTERNAL_ERROR;
    let requires_handshake = !cx.revision().has_handshake()
        && unknown.error_code().is_some_and(is_protocol_code)
        && message.to_lowercase().contains("initializ");
    let is_method_error = !calls.is_empty() && is_undispatched(unknown);
    let is_same_error = |ToolCall { exchange, .. }: &ToolCall| {
        exchange.error_code() == unknown.error_code() && get_response_text(exchange) == message
    };
    if calls.iter().any(|call| call.exchange.result().is_some()) {
        cx.reporter().record_pass(&CALLS_SERVED);
    } else if (requires_handshake || is_method_error)
        && !is_environment_error(&message)
        && calls.iter().all(is_same_error)
    {
        let exchange = calls.first().map_or(unknown, |call| &call.exchange);
        let expected = format!("that `tools/call` reaches a tool in {}", cx.revision());
        let actual = format!("{} for every call", exchange.describe_response());
        return cx
            .check_rule(&CALLS_SERVED, exchange)
            .require_that(false, &expected, actual);
    }
    Ok(())
}

/// Whether the error for the listed tool `name` is the one for an unknown tool, and says so. An
/// error that a server uses for every failure is no evidence.
fn is_reported_as_unknown(unknown: &Exchange, exchange: &Exchange, name: &str) -> bool {
    let template = get_response_text(unknown);
    let lowercase = template.to_lowercase().replace("unknown error", "");
    let is_specific = NOT_FOUND_PHRASES
        .iter()
        .any(|phrase| lowercase.contains(phrase))
        && (lowercase.contains(UNKNOWN_NAME) || lowercase.contains("tool"))
        && !lowercase.contains(" or ");
    !is_real_success(exchange)
        && (is_specific || unknown.error_code() == Some(code::METHOD_NOT_FOUND))
        && exchange.error_code() == unknown.error_code()
        && template.replace(UNKNOWN_NAME, name) == get_response_text(exchange)
}

pub(super) async fn check_case_sensitivity(cx: &ProbeContext) -> ProbeResult {
    let (tool, unknown) = tokio::join!(find_successful_tool(cx), async {
        require_calls_allowed(cx)?;
        get_unknown_call(cx).await
    });
    let tool = tool?;
    (!is_real_success(&unknown?)).ok_or_else(|| Skip::from_failed_rule(&UNKNOWN_REJECTED))?;
    let listed = TOOLS.get_cached_catalog(cx).await?;
    let spellings = [tool.name().to_uppercase(), tool.name().to_lowercase()];
    let is_unused = |name: &&String| listed.is_complete && listed.find_item(name).is_none();
    let name = (spellings.iter().find(is_unused))
        .ok_or_else(|| Skip::new("no case variant of a tool's name is known to be unused"))?;
    let exchange = tool.send_call(cx, json!({"name": name})).await?;
    let actual = format!("a success for {name:?}");
    cx.check_rule(&CASE_SENSITIVE, &exchange)
        .with_tool(tool.name())
        .expect_that(!is_real_success(&exchange), "an unknown-tool error", actual);
    Ok(())
}

pub(super) async fn check_omitted_arguments(cx: &ProbeContext) -> ProbeResult {
    let calls = get_call_set(cx).await?;
    find_successful_tool(cx).await?;
    let tools = get_callable_tools(cx).await?;
    let may_write = calls.is_exhaustive && !tools.iter().any(|tool| tool.is_read_only);
    let is_usable = |tool: &&std::sync::Arc<CallableTool>| {
        (tool.is_read_only || may_write)
            && tool.arguments == json!({})
            && cx.run_state().coverage.has_succeeded(tool.name())
    };
    let tool = (tools.iter().find(is_usable))
        .ok_or_else(|| Skip::new("no tool succeeded with empty arguments"))?;
    let exchange = cx
        .call_method(method::TOOLS_CALL, json!({"name": tool.name()}))
        .await?;
    let is_accepted = is_real_success(&exchange);
    if !is_accepted {
        let control = tool.send_call(cx, json!({})).await?;
        require_that(
            is_real_success(&control),
            "the tool now also fails with `arguments`",
        )?;
    }
    let expected = r#"a success, as with `"arguments": {}`"#;
    cx.check_rule(&ARGUMENTS_OPTIONAL, &exchange).expect_that(
        is_accepted,
        expected,
        describe_outcome(&exchange),
    );
    Ok(())
}

pub(super) async fn check_malformed_calls(cx: &ProbeContext) -> ProbeResult {
    require_calls_allowed(cx)?;
    cx.require_not_failed(&CALLS_SERVED)?;
    let tool = find_successful_tool(cx).await;
    cx.require_control(tool.clone().map(drop), &[&MALFORMED_REJECTED]);
    let without_name = cx.build_request(method::TOOLS_CALL, json!({"arguments": {}}));
    // A server that ignores the string would run the tool with its defaults.
    let with_string = (tool.ok().filter(|tool| tool.is_read_only))
        .map(|tool| tool.build_call(cx, json!({"arguments": "not an object"})));
    let requests = [without_name].into_iter().chain(with_string);
    let sends = Vec::from_iter(requests.map(|request| cx.try_request(request.nonconforming())));
    for exchange in futures_util::future::join_all(sends).await {
        let exchange = exchange?;
        // A server that accepts any name also accepts none.
        let is_explained = exchange.request()["params"].get("name").is_none()
            && cx.reporter().has_failed(&UNKNOWN_REJECTED);
        if (exchange.is_answered() || exchange.is_rejected()) && !is_explained {
            cx.check_rule(&MALFORMED_REJECTED, &exchange).expect_that(
                !is_real_success(&exchange),
                "an error",
                describe_outcome(&exchange),
            );
        }
    }
    Ok(())
}
