//! Applies the behavior oracles to the calls that the other probes make.

use shared_protocol::conformance::rules::behavior::*;

use super::fingerprint::get_sdk;
use super::prelude::*;
use super::support::*;
use super::tools::list_execution_errors;
use crate::checker::behavior::declarations::{find_declared_value_defect, find_demanded_argument};
use crate::checker::behavior::{Defect, Outcome, ToolOracle};
use crate::checker::callable_tool::CallSet;
use crate::checker::coverage::outcome::is_real_success;
use crate::checker::skip::NEEDS_FUZZING_REASON;
use crate::json_schema::generate::append_pointer;

/// They follow the conforming traffic, because recognizing the SDK takes invalid requests.
pub(super) static PROBES: &[Probe] = &[
    probe!(check_calls: EXCEPTION, INVALID_OUTPUT, MALFORMED_VALUE, ERROR_AS_SUCCESS, LEAK, CONTENT_TYPE, DECLARED_VALUE, OPTIONAL_ARGUMENT),
    Probe {
        rules: FUZZING_RULES,
        ..probe!(skip_fuzzing_rules)
    },
];

async fn check_calls(cx: &ProbeContext) -> ProbeResult {
    let calls = get_call_set(cx).await?;
    let reported = Vec::from_iter(list_execution_errors(&calls).map(|call| call.exchange.index));
    for call in calls.iter_calls() {
        let outcome = Outcome::new(&call.exchange);
        let defect = (find_call_defect(cx, call, &outcome, true).await)
            .or_else(|| find_contradiction(&calls, call, outcome.get_error()?));
        match (defect, &outcome) {
            // `tools/errors-in-result` reports the same response.
            (Some(defect), _)
                if defect.rule == &EXCEPTION && reported.contains(&call.exchange.index) => {}
            (Some(defect), _) if FUZZING_RULES.contains(&defect.rule) => {}
            (Some(defect), _) => record_defect(cx, call, &defect),
            (None, Outcome::Success) => [
                &EXCEPTION,
                &INVALID_OUTPUT,
                &MALFORMED_VALUE,
                &ERROR_AS_SUCCESS,
                &CONTENT_TYPE,
            ]
            .into_iter()
            .for_each(|rule| cx.reporter().record_pass(rule)),
            (None, Outcome::Error(_)) => cx.reporter().record_pass(&LEAK),
            (None, _) => {}
        }
    }
    Err(Skip::new(NEEDS_FUZZING_REASON))
}

async fn skip_fuzzing_rules(_: &ProbeContext) -> ProbeResult {
    Err(Skip::new(NEEDS_FUZZING_REASON))
}

/// Returns the defect in the response to `call`. `is_valid` says whether its arguments satisfy the schema.
pub(super) async fn find_call_defect(
    cx: &ProbeContext,
    call: &ToolCall,
    outcome: &Outcome,
    is_valid: bool,
) -> Option<Defect> {
    let redactor = &cx.run_state().diagnostics.redactor;
    let find_defect = |sdk| {
        ToolOracle::new(&call.tool.definition, sdk).find_defect(
            &call.exchange,
            outcome,
            is_valid,
            redactor,
        )
    };
    // The SDK can only rule an exception out, so it is not recognized unless there is one.
    match find_defect(None)? {
        defect if defect.cause.is_empty() && is_valid => Some(defect),
        _ => find_defect(get_sdk(cx).await.ok().flatten()),
    }
}

pub(super) fn record_defect(cx: &ProbeContext, call: &ToolCall, defect: &Defect) {
    cx.check_rule(defect.rule, &call.exchange)
        .record_failure(&defect.expected, &defect.actual);
}

/// Compares a rejected call with a successful one that differs from it in one argument.
fn find_contradiction(
    calls: &CallSet,
    ToolCall { tool, .. }: &ToolCall,
    error: &str,
) -> Option<Defect> {
    let (schema, arguments) = (&tool.definition["inputSchema"], &tool.arguments);
    let successes = calls
        .iter_calls()
        .filter(|call| call.tool.name() == tool.name() && is_real_success(&call.exchange));
    let successes = Vec::from_iter(successes.map(|call| &call.tool.arguments));
    if let Some((name, defect)) = find_demanded_argument(schema, arguments, error) {
        let is_needed =
            !successes.is_empty() && successes.iter().all(|other| !other[name].is_null());
        return is_needed.then_some(defect);
    }
    get_members(arguments).find_map(|(name, value)| {
        let property = &schema["properties"][name];
        let is_default = property.get("default") == Some(value);
        let is_control = |other: &&Value| {
            get_members(arguments).all(|(key, value)| key == name || other[key] == *value)
        };
        let is_declared = is_default || get_elements(&property["examples"]).contains(value);
        (is_declared && successes.iter().any(is_control)).then(|| {
            find_declared_value_defect(
                schema,
                arguments,
                &append_pointer("", name),
                is_default,
                error,
            )
        })?
    })
}
