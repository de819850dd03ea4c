//! Probes of tool definitions and calls.

pub(super) mod definitions;
mod dispatch;
mod invalid_arguments;
mod results;

use shared_protocol::conformance::rules::behavior::UNVALIDATED_INPUT;
use shared_protocol::conformance::rules::tools::*;
use wildmatch::WildMatch;

use self::dispatch::*;
use self::invalid_arguments::check_invalid_arguments;
use self::results::check_results;
pub(super) use self::results::list_execution_errors;
use super::prelude::*;
use super::support::*;

pub(super) static COVERAGE_PROBES: &[Probe] = &[probe!(always cover_tools)];

pub(super) static PROBES: &[Probe] = &[
    probe!(check_results: ERRORS_IN_RESULT, STRUCTURED_PRESENT, STRUCTURED_CONFORMS,
        STRUCTURED_AS_TEXT, EMBEDS_DECLARED),
    probe!(check_dispatch: CALLS_SERVED, UNKNOWN_REJECTED, UNKNOWN_ERROR, CALLABLE),
    probe!(check_case_sensitivity: CASE_SENSITIVE),
    probe!(check_omitted_arguments: ARGUMENTS_OPTIONAL),
];

pub(super) static INVALID_PROBES: &[Probe] = &[
    probe!(check_invalid_arguments: VALIDATES_INPUT, ENFORCES_CONSTRAINTS, INPUT_ERROR, UNVALIDATED_INPUT),
    probe!(check_malformed_calls: MALFORMED_REJECTED),
];

/// Lists the tools for the coverage, and calls them if a success is required.
async fn cover_tools(cx: &ProbeContext) -> ProbeResult {
    let options = cx.options();
    let has_names = !(options.call.is_empty() && options.require_called.is_empty())
        || options.arguments.list_tool_names().next().is_some();
    if !cx.has_capability("tools") && has_names {
        cx.run_state().coverage.record_listing([], true);
    } else if options.no_calls && (has_names || options.only.is_empty()) {
        record_tool_list(cx, &*TOOLS.get_cached_catalog(cx).await?);
    } else if !options.require_called.is_empty() && cx.is_primary_revision() {
        let tools = get_callable_tools(cx).await?;
        let has_match = |glob: &String| {
            tools
                .iter()
                .any(|tool| WildMatch::new(glob).matches(tool.name()))
        };
        if options.require_called.iter().any(has_match) {
            get_call_set(cx).await?;
        }
    } else if has_names || options.only.is_empty() {
        get_callable_tools(cx).await?;
    }
    Ok(())
}
