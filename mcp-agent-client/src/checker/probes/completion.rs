//! Probes of argument completion for prompts and resource templates.

use shared_protocol::conformance::rules::capabilities::{
    COMPLETIONS_DECLARED, UNDECLARED_REJECTED,
};
use shared_protocol::conformance::rules::completion::*;
use shared_protocol::conformance::rules::shape::COMPLETION;

use super::capabilities::expect_undeclared;
use super::prelude::*;
use super::support::*;
use crate::checker::uri::list_template_variables;

pub(super) static PROBES: &[Probe] = &[
    probe!(check_suggestions: SERVED, COMPLETION, MAX_VALUES, TOTAL, COMPLETIONS_DECLARED, UNDECLARED_REJECTED),
];
pub(super) static INVALID_PROBES: &[Probe] =
    &[probe!(check_invalid_completions: UNKNOWN_PROMPT, VALIDATES_INPUT)];

async fn check_suggestions(cx: &ProbeContext) -> ProbeResult {
    let all_params = list_completion_params(cx).await;
    let mut requests = sample_items(cx, "arguments to complete", all_params);
    if requests.is_empty() {
        requests.push(build_unknown_prompt_params());
    }
    let mut outcomes = Vec::new();
    if !cx.has_capability("completions") {
        // One request shows that the method is absent, which is the common case.
        let first = request_completion(cx, requests.remove(0)).await?;
        if first.error_code() == Some(code::METHOD_NOT_FOUND) {
            requests.clear();
        }
        outcomes.push(Ok(first));
    }
    outcomes.extend(call_with_each(cx, method::COMPLETE, requests).await);
    let (mut declared, mut without_values) = (Vec::new(), Vec::new());
    for exchange in outcomes {
        let exchange = exchange?;
        if cx.has_capability("completions") {
            cx.reporter().record_pass(&COMPLETIONS_DECLARED);
            declared.push(exchange);
            continue;
        }
        let is_empty = get_elements(&get_result(&exchange)["completion"]["values"]).is_empty();
        let actual = "suggestions without that capability";
        let assertion = cx.check_rule(&COMPLETIONS_DECLARED, &exchange);
        if assertion.expect_that(is_empty, "`completions` among the capabilities", actual) {
            without_values.push(exchange);
        }
    }
    // A server may support completion for only some references.
    let is_served = |exchange: &Exchange| exchange.error_code() != Some(code::METHOD_NOT_FOUND);
    if let Some(first) = declared.first() {
        cx.check_rule(&SERVED, first)
            .expect_response(declared.iter().any(is_served), "suggestions");
    }
    cx.require_not_failed(&COMPLETIONS_DECLARED)?;
    if let Some(exchange) = without_values.first()
        && cx.revision().has_completions_capability()
    {
        expect_undeclared(cx, exchange).await;
    }
    cx.require_capability("completions")
}

async fn check_invalid_completions(cx: &ProbeContext) -> ProbeResult {
    if cx.revision().has_completions_capability() {
        cx.require_capability("completions")?;
    }
    let listed = list_completion_params(cx).await.pop();
    let valid = listed.unwrap_or_else(build_unknown_prompt_params);
    let (control, unknown) = tokio::join!(
        request_completion(cx, valid.clone()),
        request_completion(cx, build_unknown_prompt_params())
    );
    let (control, unknown) = (control?, unknown?);
    let is_served = unknown.error_code() != Some(code::METHOD_NOT_FOUND);
    require_that(is_served, "the server does not serve completion")?;
    if is_evidence_of_absence(&unknown, &[&control]) {
        cx.check_rule(&UNKNOWN_PROMPT, &unknown)
            .expect_error(&[code::INVALID_PARAMS]);
    }
    cx.require_control(
        control.require_success(),
        &[&UNKNOWN_PROMPT, &VALIDATES_INPUT],
    );

    let no_argument = json!({"ref": valid["ref"]});
    let no_reference =
        json!({"ref": {"type": format!("ref/{UNKNOWN_NAME}")}, "argument": valid["argument"]});
    for exchange in
        call_with_each_invalid(cx, method::COMPLETE, vec![no_argument, no_reference]).await
    {
        cx.check_rule(&VALIDATES_INPUT, &exchange?)
            .expect_error(&[]);
    }
    Ok(())
}

async fn request_completion(cx: &ProbeContext, params: Value) -> Result<Exchange, Skip> {
    cx.call_method(method::COMPLETE, params).await
}

/// Builds the completion params for each argument of each prompt and template.
async fn list_completion_params(cx: &ProbeContext) -> Vec<Value> {
    let (prompts, templates) = tokio::join!(
        PROMPTS.get_cached_catalog(cx),
        TEMPLATES.get_cached_catalog(cx)
    );
    let mut requests = Vec::new();
    for template in templates.iter().flat_map(|catalog| catalog.list_keys()) {
        let reference = json!({"type": "ref/resource", "uri": template});
        requests.extend(
            list_template_variables(template).map(|name| build_completion_params(&reference, name)),
        );
    }
    for prompt in prompts.iter().flat_map(|catalog| catalog.iter_items()) {
        let reference = json!({"type": "ref/prompt", "name": prompt.key});
        let definition = prompt.raw.parse_json();
        let names = get_elements(&definition["arguments"])
            .iter()
            .filter_map(|argument| argument["name"].as_str());
        requests.extend(names.map(|name| build_completion_params(&reference, name)));
    }
    requests
}

fn build_unknown_prompt_params() -> Value {
    let reference = json!({"type": "ref/prompt", "name": UNKNOWN_NAME});
    build_completion_params(&reference, "argument")
}

/// An empty value matches the most suggestions.
fn build_completion_params(reference: &Value, argument: &str) -> Value {
    json!({"ref": reference, "argument": {"name": argument, "value": ""}})
}
