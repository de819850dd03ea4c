//! Calls the tools that are safe to call, as few times as the rules allow.
//!
//! The first revision searches for arguments that work. Each other one repeats some of its calls.

mod record;
mod search;
mod selection;
mod sending;

use std::sync::Arc;

use futures_util::future::join_all;

use self::record::record_call;
use self::search::search_arguments;
pub(crate) use self::search::seed_pool;
pub(crate) use self::selection::{
    get_callable_tools, list_allowed_tools, record_tool_list, require_calls_allowed,
    select_callable_tools,
};
use self::sending::ObservedCalls;
pub(crate) use self::sending::{call_tools, describe_failure};
use super::log_level::enable_all_logs;
use crate::checker::callable_tool::CallSet;
use crate::checker::coverage::history::RecordedCall;
use crate::checker::coverage::outcome::is_real_success;
use crate::checker::probes::prelude::*;
use crate::report::CoverageGap;

/// Makes this revision's calls with valid arguments, each with a progress token and the lowest log level.
pub(crate) async fn get_call_set(cx: &ProbeContext) -> Result<Arc<CallSet>, Skip> {
    let cache = &cx.scope.cache.calls.call_set;
    cache.get_or_init(|| Box::pin(make_calls(cx))).await.clone()
}

/// Returns [`CallSet::first_calls`].
pub(crate) async fn get_first_calls(cx: &ProbeContext) -> Result<Arc<[ToolCall]>, Skip> {
    Ok(get_call_set(cx).await?.first_calls.clone())
}

/// Returns a tool whose first call succeeded, preferring a read-only one that reports no progress.
pub(crate) async fn find_successful_tool(cx: &ProbeContext) -> Result<Arc<CallableTool>, Skip> {
    let calls = get_first_calls(cx).await?;
    let successful = calls.iter().filter(|call| is_success(&call.exchange));
    let preferred = successful.min_by_key(|call| {
        (
            !call.tool.is_read_only,
            !is_real_success(&call.exchange),
            call.has_progress(),
        )
    });
    preferred
        .map(|call| call.tool.clone())
        .ok_or_else(|| Skip::new("no call to a tool succeeded in this revision"))
}

async fn make_calls(cx: &ProbeContext) -> Result<Arc<CallSet>, Skip> {
    let coverage = &cx.run_state().coverage;
    let mut tools = get_callable_tools(cx).await?;
    for tool in tools.extract_if(.., |tool| tool.is_task_required(cx)) {
        coverage.record_gap(
            tool.name(),
            CoverageGap::Other,
            "can be called only as a task",
        );
    }
    let sender = ObservedCalls::new(cx, enable_all_logs(cx).await);

    let mut history = coverage
        .lock_history(cx.revision(), cx.options().timeout)
        .await;
    let is_exhaustive = history.covered_eras.insert(cx.revision().has_handshake());
    // A request that the other era rejected outright showed nothing about its arguments.
    history
        .calls
        .retain(|call| !(is_exhaustive && call.is_first && call.is_undispatched));
    let find_tool = |name: &str| tools.iter().find(|tool| tool.name() == name);
    let repeats = history.select_repeats(|name| find_tool(name).is_some(), is_exhaustive);
    let new_tools = Vec::from_iter(tools.iter().filter(|tool| !history.has_tool(tool.name())));
    let mut calls = search_arguments(&sender, &new_tools, &mut history.pool).await;
    history.calls.extend(
        calls
            .iter()
            .map(|(call, is_first)| record_call(cx, call, *is_first)),
    );
    drop(history);

    let repeat_call = async |recorded: RecordedCall| {
        let tool = find_tool(&recorded.tool)?.with_arguments(recorded.arguments);
        Some((sender.send_call(tool).await?, recorded.is_first))
    };
    calls.extend(
        join_all(repeats.into_iter().map(repeat_call))
            .await
            .into_iter()
            .flatten(),
    );
    calls.sort_by_cached_key(|(call, _)| {
        tools
            .iter()
            .position(|tool| tool.name() == call.tool.name())
    });
    let first_calls = calls
        .extract_if(.., |(_, is_first)| *is_first)
        .map(|(call, _)| call)
        .collect();
    Ok(Arc::new(CallSet {
        first_calls,
        other_calls: calls.into_iter().map(|(call, _)| call).collect(),
        is_exhaustive,
    }))
}
