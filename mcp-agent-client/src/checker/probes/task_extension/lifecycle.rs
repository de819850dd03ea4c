//! Creates a task and follows it. Only the task of a tool that reads is cancelled while it runs.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use shared_protocol::conformance::rules::task_extension::*;

use crate::checker::coverage::outcome::is_real_success;
use crate::checker::probes::build_retry_params;
use crate::checker::probes::prelude::*;
use crate::checker::probes::support::describe_failure;
use crate::checker::task::*;
use crate::checker::validators::OutputSchema;
use crate::json_schema::generate::Access;
use crate::report::CoverageGap;

/// The limit on the sum of the poll intervals for a tool that reads, unless one interval is longer.
const MAX_POLLING_TIME: Duration = Duration::from_secs(2);
const MAX_INPUT_ROUNDS: usize = 4;

/// A task that is no longer polled.
pub(super) struct FollowedTask {
    pub tool: Arc<CallableTool>,
    pub id: String,
    /// Whether the task has ended or was cancelled, and the last `tasks/get` returned it.
    pub is_retained: bool,
    /// Whether the task requested input or had to be cancelled.
    pub is_long_running: bool,
}

/// Whether `tool` may be called again, and its task cancelled, without repeating or aborting a write.
pub(super) fn is_reader(tool: &CallableTool) -> bool {
    Access::from_definition(&tool.definition) == Access::Read
}

pub(super) async fn follow_task(
    cx: &ProbeContext,
    tool: Arc<CallableTool>,
) -> Result<FollowedTask, Skip> {
    let created = create_task(cx, &tool).await?;
    let id = get_text(&get_result(&created)["taskId"]);
    let guard = TaskCancelGuard::new(cx, id);
    let mut answered_keys = HashSet::new();
    let (interval, timeout) = (
        get_poll_schedule(get_result(&created)).interval,
        cx.options().timeout,
    );
    // A write gets the time that it would have without a task, and a read at least one interval.
    let time_limit = match is_reader(&tool) {
        true => MAX_POLLING_TIME.max(interval.min(timeout)),
        false => timeout,
    };
    let task = poll_task(cx, &created, time_limit, &mut answered_keys).await;
    let has_ended = task.as_ref().is_ok_and(is_terminal);
    if let Ok(task) = &task {
        record_outcome(cx, &tool, &created, task, time_limit);
    }
    let is_retained = if has_ended || is_reader(&tool) {
        // For a task that has ended, this shows whether its status is final.
        cancel_task(cx, get_result(&created), has_ended).await?
    } else {
        cx.run_state().diagnostics.add_note(format_args!(
            "the task of `{}` may still be running: it was not cancelled, because the tool may write",
            tool.name()
        ));
        false
    };
    guard.disarm();
    Ok(FollowedTask {
        id: id.to_owned(),
        is_retained,
        is_long_running: !(has_ended && answered_keys.is_empty()),
        tool,
    })
}

/// Creates another task with `tool`, and cancels it immediately.
pub(super) async fn check_cancellation(cx: &ProbeContext, tool: &CallableTool) -> ProbeResult {
    let created = create_task(cx, tool).await?;
    let task = get_result(&created);
    cancel_task(cx, task, is_terminal(task)).await.map(drop)
}

/// Calls `tool`, and declines the input that it requests before it creates a task.
async fn create_task(cx: &ProbeContext, tool: &CallableTool) -> Result<Exchange, Skip> {
    let mut params = json!({});
    for _ in 0..MAX_INPUT_ROUNDS {
        // A tool that timed out without the extension is likely to return a task with it.
        let exchange = cx.send_unchecked(tool.build_call(cx, params)).await?;
        let result = get_result(&exchange);
        if is_task_result(result) && result["taskId"].is_string() {
            return Ok(exchange);
        } else if !is_input_required(result) {
            break;
        }
        params = build_retry_params(result, || cx.connection.take_elicitation_answer());
    }
    Err(Skip::new(super::NO_TASK_REASON))
}

/// Returns the task's last state.
async fn poll_task(
    cx: &ProbeContext,
    created: &Exchange,
    time_limit: Duration,
    answered_keys: &mut HashSet<String>,
) -> Result<Value, Skip> {
    let id = &get_result(created)["taskId"];
    let mut latest = get_task(cx, get_result(created)).await?;
    let timeout_ms = cx.timeouts().get_grace_period().as_millis() as f64;
    let may_expire = get_result(created)["ttlMs"]
        .as_f64()
        .is_some_and(|ttl| ttl < timeout_ms);
    require_that(
        latest.result().is_some() || !may_expire,
        "the task may have expired",
    )?;
    if has_transient_error(&latest) {
        let reason = format!("tasks/get returned {}", latest.describe_response());
        cx.reporter().record_skip(&RETRIEVABLE, &reason);
        return Err(Skip::new(reason));
    }
    let is_retrieved = get_result(&latest)["taskId"] == *id;
    cx.check_rule(&RETRIEVABLE, &latest)
        .require_response(is_retrieved, "the new task")?;

    let mut polling_time = Duration::ZERO;
    loop {
        let task = get_result(&latest).clone();
        let interval = get_poll_schedule(&task).interval;
        polling_time = polling_time.saturating_add(interval);
        let is_first_input = answered_keys.is_empty();
        if let Some(requests) = take_new_requests(&task, answered_keys) {
            if is_first_input {
                check_unknown_input(cx, id).await?;
            }
            let take_answer = || cx.connection.take_elicitation_answer();
            let mut params = build_retry_params(&json!({"inputRequests": requests}), take_answer);
            params["taskId"] = id.clone();
            cx.call_method(method::TASKS_UPDATE, params).await?;
        }
        if is_terminal(&task) || polling_time > time_limit {
            return Ok(task);
        }
        tokio::time::sleep(interval).await;
        latest = get_task(cx, &task).await?;
        // A server may limit the rate of polls, and may delete a task.
        latest.require_success()?;
    }
}

/// Polls `task`. After an error such as a rate limit, it polls once more at the task's interval.
async fn get_task(cx: &ProbeContext, task: &Value) -> Result<Exchange, Skip> {
    let send_poll = || cx.call_method(method::TASKS_GET, json!({"taskId": task["taskId"]}));
    let (exchange, interval) = (send_poll().await?, get_poll_schedule(task).interval);
    if !has_transient_error(&exchange) || interval > cx.options().timeout {
        return Ok(exchange);
    }
    tokio::time::sleep(interval).await;
    send_poll().await
}

async fn check_unknown_input(cx: &ProbeContext, id: &Value) -> ProbeResult {
    let params = json!({"taskId": id, "inputResponses": {UNKNOWN_NAME: {"action": "decline"}}});
    let request = cx
        .build_request(method::TASKS_UPDATE, params)
        .nonconforming();
    let update = cx.send_request(request).await?;
    // The control shows that the task did not end first.
    let control = cx
        .call_method(method::TASKS_GET, json!({"taskId": id}))
        .await?;
    if get_result(&control)["status"] == "input_required" {
        cx.check_rule(&UNKNOWN_INPUT_IGNORED, &update)
            .expect_response(update.result().is_some(), "an empty result");
    }
    Ok(())
}

/// Returns whether the task can still be retrieved.
async fn cancel_task(cx: &ProbeContext, task: &Value, has_ended: bool) -> Result<bool, Skip> {
    let cancellation = cx
        .call_method(method::TASKS_CANCEL, json!({"taskId": task["taskId"]}))
        .await?;
    let latest = get_task(cx, task).await?;
    let is_acknowledged = cancellation.result().is_some();
    let is_running = latest.result().is_some_and(|task| !is_terminal(task));
    // An error is conclusive only if the task has not ended in the meantime.
    if !has_ended && (is_acknowledged || is_running) {
        cx.check_rule(&CANCEL_ACKNOWLEDGED, &cancellation)
            .expect_response(is_acknowledged, "an empty result");
    }
    Ok(latest.result().is_some())
}

/// Validates the task's result against the tool's `outputSchema`, and adds it to the coverage.
fn record_outcome(
    cx: &ProbeContext,
    tool: &CallableTool,
    created: &Exchange,
    task: &Value,
    time_limit: Duration,
) {
    let (run, name) = (cx.run_state(), tool.name());
    let Some(exchange) = resolve_exchange(created, task) else {
        let interval = get_poll_schedule(task).interval;
        let reason = match () {
            () if is_terminal(task) => {
                format!("its task is {}, without an outcome", task["status"])
            }
            () if interval > time_limit => {
                format!(
                    "its task's poll interval of {interval:?} exceeds the limit of {time_limit:?}"
                )
            }
            () => format!("its task had no outcome within {time_limit:?}"),
        };
        let gap = match !is_terminal(task) && time_limit == cx.options().timeout {
            true => CoverageGap::TimedOut,
            false => CoverageGap::Other,
        };
        return run.coverage.record_gap(name, gap, reason);
    };
    if let Some(schema) = OutputSchema::new(&tool.definition, &run.schemas, cx.revision()) {
        schema.validate_conformance(cx.reporter(), &exchange);
    }
    if is_real_success(&exchange) {
        run.coverage.record_task_success(name);
    } else {
        run.coverage
            .record_gap(name, CoverageGap::ToolError, describe_failure(&exchange));
    }
}
