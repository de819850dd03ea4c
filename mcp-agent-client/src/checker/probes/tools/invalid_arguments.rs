//! Probes with arguments that violate a tool's `inputSchema`.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::join_all;
use shared_protocol::conformance::rules::tools::*;

use super::dispatch::describe_outcome;
use super::results::list_execution_errors;
use crate::checker::behavior::{CLIENT_REQUIREMENT_CODES, Outcome};
use crate::checker::callable_tool::CallSet;
use crate::checker::coverage::history::InvalidCall;
use crate::checker::coverage::outcome::{is_accepted, is_real_success};
use crate::checker::probes::behavior::{find_call_defect, record_defect};
use crate::checker::probes::prelude::*;
use crate::checker::probes::support::*;
use crate::json_schema::generate::{Mutation, generate_invalid_variants};
use crate::json_schema::validate_value;
use shared_protocol::conformance::rules::behavior::UNVALIDATED_INPUT;

/// The number of tools that get each mutation. Validation is usually common to all of a server's tools.
const TOOL_COUNTS: [(Mutation, usize); 3] = [
    (Mutation::WrongType, 3),
    (Mutation::Missing, 1),
    (Mutation::Constraint, 2),
];

pub(super) async fn check_invalid_arguments(cx: &ProbeContext) -> ProbeResult {
    let calls = get_call_set(cx).await?;
    cx.require_not_failed(&CALLS_SERVED)?;
    let tools = get_callable_tools(cx).await?;
    let has_control = calls
        .iter_calls()
        .any(|call| is_real_success(&call.exchange));
    // The same code for a tool's own failure shows that one handler causes both.
    let reported_codes =
        Vec::from_iter(list_execution_errors(&calls).map(|call| call.exchange.error_code()));
    let responses = send_invalid_calls(cx, &calls, &tools).await;
    let accepts_wrong_type = (responses.iter())
        .any(|(mutation, call)| *mutation == Mutation::WrongType && is_accepted(&call.exchange));
    if accepts_wrong_type {
        cx.reporter().record_skip(
            &ENFORCES_CONSTRAINTS,
            Skip::from_failed_rule(&VALIDATES_INPUT),
        );
    }
    for (mutation, call) in &responses {
        let ToolCall { tool, exchange } = call;
        // A rejection is not evidence if the tool also rejects valid arguments.
        let has_control = has_control && cx.run_state().coverage.has_succeeded(tool.name());
        let rule = match mutation {
            Mutation::WrongType => Some(&VALIDATES_INPUT),
            _ => (!accepts_wrong_type).then_some(&ENFORCES_CONSTRAINTS),
        };
        match rule {
            Some(rule) if is_accepted(exchange) => {
                cx.check_rule(rule, exchange)
                    .record_failure(describe_expected_error(tool), describe_outcome(exchange));
            }
            Some(rule) if has_control && !is_real_success(exchange) => {
                cx.reporter().record_pass(rule)
            }
            _ => {}
        }
        match find_call_defect(cx, call, &Outcome::new(exchange), false).await {
            // `tools/input-error` reports an exception that is a JSON-RPC error.
            Some(defect)
                if defect.rule != &UNVALIDATED_INPUT
                    || has_control && exchange.error().is_none() =>
            {
                record_defect(cx, call, &defect)
            }
            None if has_control && is_error_reply(exchange) => {
                cx.reporter().record_pass(&UNVALIDATED_INPUT)
            }
            _ => {}
        }
        if is_error_reply(exchange) && !reported_codes.contains(&exchange.error_code()) {
            check_error_form(cx, exchange, has_control);
        }
    }
    Err(Skip::new(
        "no tool whose valid call succeeded constrains its arguments in this way",
    ))
}

/// The first revision sends every planned call. The others repeat one call per distinct outcome.
async fn send_invalid_calls(
    cx: &ProbeContext,
    calls: &CallSet,
    tools: &[Arc<CallableTool>],
) -> Vec<(Mutation, ToolCall)> {
    let send_call = async |invalid: InvalidCall| {
        let is_usable = |tool: &&Arc<CallableTool>| {
            tool.name() == invalid.tool
                && (tool.is_read_only || calls.is_exhaustive)
                && !tool.input_schema.is_valid(&invalid.arguments)
        };
        let tool = tools
            .iter()
            .find(is_usable)?
            .with_arguments(invalid.arguments);
        let exchange = tool.send_call(cx, json!({})).await.ok()?;
        Some((invalid.mutation, ToolCall { tool, exchange }))
    };
    let mut shared = cx.run_state().coverage.invalid_calls.lock().await;
    if let Some(repeats) = shared.clone() {
        drop(shared);
        return join_all(repeats.into_iter().map(send_call))
            .await
            .into_iter()
            .flatten()
            .collect();
    }
    let planned = plan_invalid_calls(cx, calls, tools);
    let responses = Vec::from_iter(
        join_all(planned.into_iter().map(send_call))
            .await
            .into_iter()
            .flatten(),
    );
    let mut outcomes = HashSet::new();
    let distinct = responses.iter().filter(|(mutation, call)| {
        outcomes.insert((
            call.exchange.error_code(),
            is_accepted(&call.exchange).then_some(*mutation),
        ))
    });
    let repeats = Vec::from_iter(
        distinct.map(|(mutation, ToolCall { tool, .. })| InvalidCall {
            tool: tool.name().to_owned(),
            arguments: tool.arguments.clone(),
            mutation: *mutation,
        }),
    );
    *shared = Some(repeats).filter(|repeats| !repeats.is_empty());
    responses
}

fn plan_invalid_calls(
    cx: &ProbeContext,
    calls: &CallSet,
    tools: &[Arc<CallableTool>],
) -> Vec<InvalidCall> {
    let has_succeeded = |tool: &CallableTool| cx.run_state().coverage.has_succeeded(tool.name());
    let has_result = |tool: &CallableTool| {
        calls
            .iter_calls()
            .any(|call| call.tool.name() == tool.name() && call.exchange.result().is_some())
    };
    let mut tools = Vec::from_iter(
        tools
            .iter()
            .filter(|tool| has_succeeded(tool) || has_result(tool)),
    );
    tools.sort_by_key(|tool| !has_succeeded(tool));
    let plan_calls = |is_read_only: bool, (mutation, tool_count): (Mutation, usize)| {
        let selected = tools
            .iter()
            .filter(move |tool| tool.is_read_only == is_read_only);
        let planned = selected.filter_map(move |tool| {
            let mut variants = generate_invalid_variants(
                &tool.definition["inputSchema"],
                &tool.arguments,
                mutation,
            )
            .into_iter();
            let arguments = variants.find(|arguments| !tool.input_schema.is_valid(arguments))?;
            Some(InvalidCall {
                tool: tool.name().to_owned(),
                arguments,
                mutation,
            })
        });
        planned.take(tool_count)
    };
    let mut planned = Vec::from_iter(
        TOOL_COUNTS
            .into_iter()
            .flat_map(|row| plan_calls(true, row)),
    );
    // A tool that writes could act on everything if an argument is missing.
    if planned.is_empty() {
        planned.extend(plan_calls(false, (Mutation::WrongType, 1)));
    }
    planned
}

fn describe_expected_error(tool: &CallableTool) -> String {
    let name = tool.name();
    match validate_value(
        &tool.input_schema,
        &tool.definition["inputSchema"],
        &tool.arguments,
    ) {
        Err(Some(error)) => match error.instance_path().to_string().strip_prefix('/') {
            Some(path) => format!("an error from {name:?}, since in `{path}`, {error}"),
            None => format!("an error from {name:?}, since {error}"),
        },
        _ => format!("an error from {name:?}, since the arguments violate its `inputSchema`"),
    }
}

fn check_error_form(cx: &ProbeContext, exchange: &Exchange, has_control: bool) {
    // In the stateless revision the tools page forbids -32602, and the schema allows it.
    let allows_invalid_params =
        !cx.revision().has_argument_errors_in_result() || cx.revision().has_strict_error_mapping();
    let is_valid = match exchange.error_code() {
        Some(code::INVALID_PARAMS) => allows_invalid_params,
        // A mirrored argument of the wrong type cannot match any header.
        None | Some(code::HEADER_MISMATCH) => true,
        Some(code) => CLIENT_REQUIREMENT_CODES.contains(&code),
    };
    let expected = match allows_invalid_params {
        true => "`isError`, or error -32602",
        false => "a result with `isError`",
    };
    if has_control || !is_valid {
        cx.check_rule(&INPUT_ERROR, exchange)
            .expect_response(is_valid, expected);
    }
}
