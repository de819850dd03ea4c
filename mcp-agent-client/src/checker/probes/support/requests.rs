//! Requests that serve as controls, and the comparison of their errors.

use url::Url;

use super::calls::find_successful_tool;
use crate::checker::probes::prelude::*;

/// Builds a valid `tools/call`, `prompts/get` or `resources/read` request for a listed item.
pub(crate) async fn build_listed_request(
    cx: &ProbeContext,
    method: &str,
) -> Result<ClientRequest, Skip> {
    let params = match method {
        method::TOOLS_CALL => return Ok(find_successful_tool(cx).await?.build_call(cx, json!({}))),
        method::PROMPTS_GET => PROMPTS.get_cached_catalog(cx).await?.iter_items().next().map(|prompt| {
            json!({"name": prompt.key, "arguments": generate_required_arguments(&prompt.raw.parse_json())})
        }),
        _ => (RESOURCES.get_cached_catalog(cx).await?.iter_items().find(is_readable))
            .map(|resource| json!({"uri": resource.key})),
    };
    let params =
        params.ok_or_else(|| Skip::new(format_args!("the server lists no item for {method}")))?;
    Ok(cx.build_request(method, params))
}

/// The control for a rejected `prompts/get` or `resources/read`.
pub(crate) async fn send_listed_control(cx: &ProbeContext, method: &str) -> ProbeResult {
    if cx.connection.has_served(method) {
        return Ok(());
    }
    let request = build_listed_request(cx, method).await?;
    cx.send_request(request).await?.require_success()
}

/// Whether `exchange` has the error message of `unknown`, with `name` in place of [`UNKNOWN_NAME`].
pub(crate) fn is_rejected_as_unknown(unknown: &Exchange, exchange: &Exchange, name: &str) -> bool {
    let get_message = |exchange: &Exchange| match exchange.error() {
        Some(error) => get_text(&error["message"]).to_owned(),
        None => get_text(&get_result(exchange)["content"][0]["text"]).to_owned(),
    };
    let template = get_message(unknown);
    // A generic error message may equally refer to the arguments.
    let is_specific =
        template.contains(UNKNOWN_NAME) || template.to_lowercase().contains("unknown");
    is_error_reply(exchange)
        && is_specific
        && template.replace(UNKNOWN_NAME, name) == get_message(exchange)
}

/// Generates each required argument. `"1"` is valid as text, as a number and as an id.
pub(crate) fn generate_required_arguments(prompt: &Value) -> Map<String, Value> {
    let required = get_elements(&prompt["arguments"])
        .iter()
        .filter(|argument| !matches!(argument["required"], Value::Null | Value::Bool(false)));
    let names = required.filter_map(|argument| argument["name"].as_str());
    let generate_value = |name: &str| match name.to_lowercase().ends_with("uri") {
        true => format!("mcp-check://{UNKNOWN_NAME}"),
        false => "1".to_owned(),
    };
    names
        .map(|name| (name.to_owned(), generate_value(name).into()))
        .collect()
}

/// Excludes web resources, which a client fetches directly, and resources of 8 MB or more.
pub(crate) fn is_readable(resource: &Item<'_>) -> bool {
    Url::parse(resource.key).is_ok()
        && !resource.key.starts_with("http")
        && resource.raw.parse_json()["size"].as_f64() < Some(8e6)
}

/// Returns the target's URL, for a probe whose rules apply only to HTTP.
pub(crate) fn get_endpoint_url(cx: &ProbeContext) -> &Url {
    cx.run_state()
        .connector
        .get_url()
        .expect("the target is a URL")
}

/// Sends `method` without params as a control request, unless it has already succeeded.
pub(crate) async fn require_method_served(cx: &ProbeContext, method: &str) -> ProbeResult {
    if cx.connection.has_served(method) {
        return Ok(());
    }
    cx.call_method(method, Value::Null).await?.require_success()
}

/// Skips if the session had expired, or if the response is unparsable or a rate limit.
pub(crate) fn require_live_session(cx: &ProbeContext, exchange: &Exchange) -> ProbeResult {
    let is_expired =
        exchange.status() == Some(404) && exchange.sent.headers.contains_key(headers::SESSION_ID);
    require_that(!is_expired, "the server ended the session")?;
    cx.reporter().require_readable(exchange)
}

/// Skips unless the server can send messages outside of a request.
pub(crate) async fn require_get_stream(cx: &ProbeContext) -> ProbeResult {
    if cx.transport() != Transport::Http || !cx.revision().has_sessions() {
        return Ok(());
    }
    let get = cx.open_get_stream().await?;
    let is_open = get.is_stream() && get.has_success_status() && !get.is_abandoned;
    let response = get.describe_response();
    let reason = format_args!("the server opened no GET stream: {response}");
    require_that(is_open, reason)
}
