//! Probes of `prompts/get` with valid and invalid arguments.

use shared_protocol::conformance::rules::prompts::*;
use shared_protocol::conformance::rules::shape::{PROMPTS_GET, PROMPTS_LIST};

use super::prelude::*;
use super::support::*;

pub(super) static PROBES: &[Probe] = &[
    probe!(check_prompts: NAMES_UNIQUE, UNKNOWN, GETTABLE, PROMPTS_LIST,
    PROMPTS_GET, EMBEDDED_MIME_TYPE, MISSING_ARGUMENT, VALIDATES_ARGUMENTS),
];
pub(super) static INVALID_PROBES: &[Probe] =
    &[probe!(check_arguments: MISSING_ARGUMENT, VALIDATES_ARGUMENTS)];

/// Gets each sampled prompt in every revision, because the revisions define different content types.
async fn check_prompts(cx: &ProbeContext) -> ProbeResult {
    let catalog = PROMPTS.get_cached_catalog(cx).await?;
    catalog.expect_unique(cx.reporter(), &NAMES_UNIQUE);
    let prompts = sample_items(cx, "prompts", catalog.iter_items());
    let all_params = prompts.iter().map(|prompt| {
        build_prompt_params(
            prompt.key,
            generate_required_arguments(&prompt.raw.parse_json()),
        )
    });
    let all_params = all_params.collect();
    let (unknown, outcomes) = tokio::join!(
        cx.call_method(
            method::PROMPTS_GET,
            build_prompt_params(UNKNOWN_NAME, Map::new())
        ),
        call_with_each(cx, method::PROMPTS_GET, all_params)
    );
    let unknown = unknown?;
    let listed = Vec::from_iter(outcomes.iter().flatten());
    for exchange in &listed {
        let params = &exchange.request()["params"];
        let name = get_text(&params["name"]);
        // A prompt has no schema, so the server may reject the generated values.
        let is_unknown = match exchange.error_code() {
            Some(code::METHOD_NOT_FOUND) => true,
            Some(code::INVALID_PARAMS) if params["arguments"] == json!({}) => true,
            _ => is_rejected_as_unknown(&unknown, exchange, name),
        };
        PROMPTS
            .expect_item_found(cx, &GETTABLE, name, exchange, is_unknown)
            .await;
    }
    if is_evidence_of_absence(&unknown, &listed) {
        cx.check_rule(&UNKNOWN, &unknown)
            .expect_error(&[code::INVALID_PARAMS]);
    }
    let is_served = listed.iter().any(|exchange| exchange.result().is_some());
    cx.require_control(
        require_that(is_served, "no listed prompt was served"),
        &[&UNKNOWN],
    );
    outcomes
        .into_iter()
        .try_for_each(|outcome| outcome.map(drop))?;
    Err(Skip::new(
        "no prompt that the rule covers was served successfully",
    ))
}

/// Repeats each request of [`check_prompts`] that has arguments: without them, and with non-string values.
async fn check_arguments(cx: &ProbeContext) -> ProbeResult {
    let is_control = |exchange: &&Exchange| {
        exchange.sent.is_conforming
            && exchange.sent.method() == method::PROMPTS_GET
            && exchange.is_answered()
    };
    let controls = cx.connection.read_state(|decoder| {
        Vec::from_iter(
            decoder
                .transcript
                .exchanges
                .iter()
                .filter(is_control)
                .cloned(),
        )
    });
    let (mut served_flags, mut all_params) = (Vec::new(), Vec::new());
    for control in controls {
        let params = &control.request()["params"];
        let mistyped: Map<_, _> = get_members(&params["arguments"])
            .map(|(name, _)| (name.clone(), json!({"not": "a string"})))
            .collect();
        if !mistyped.is_empty() {
            let name = get_text(&params["name"]);
            served_flags.push(control.result().is_some());
            all_params.extend(
                [Map::new(), mistyped].map(|arguments| build_prompt_params(name, arguments)),
            );
        }
    }
    let outcomes = call_with_each_invalid(cx, method::PROMPTS_GET, all_params).await;
    for (is_served, [missing, mistyped]) in served_flags.into_iter().zip(outcomes.as_chunks().0) {
        let (missing, mistyped) = (missing.clone()?, mistyped.clone()?);
        if !is_input_required(get_result(&missing)) && (is_served || is_success(&missing)) {
            cx.check_rule(&MISSING_ARGUMENT, &missing)
                .expect_error(&[code::INVALID_PARAMS]);
        }
        if is_served || is_success(&mistyped) {
            cx.check_rule(&VALIDATES_ARGUMENTS, &mistyped)
                .expect_response(!is_success(&mistyped), "an error");
        }
    }
    Ok(())
}

fn build_prompt_params(name: &str, arguments: Map<String, Value>) -> Value {
    json!({"name": name, "arguments": arguments})
}
