//! Probes of the experimental tasks of 2025-11-25.

use futures_util::future::join_all;
use shared_protocol::conformance::rules::tasks::*;

use super::prelude::*;
use super::support::*;
use crate::checker::validators::RELATED_TASK;

const TOOL_TASKS: &str = "tasks.requests.tools.call";
const REQUESTED_TTL_MS: u32 = 60_000;

pub(super) static PROBES: &[Probe] = &[
    probe!(check_tasks: UNKNOWN, REQUIRED, CREATED, CANCELLED, RELATED_TASK_META, TIMESTAMPS, NO_RELATED_TASK_META),
];
pub(super) static INVALID_PROBES: &[Probe] = &[
    probe!(check_undeclared_tasks: IGNORED),
    probe!(check_forbidden_task: FORBIDDEN),
];

/// The reason names the revision, because a server may have the tasks extension instead.
fn require_task_capability(cx: &ProbeContext, path: &str) -> ProbeResult {
    let reason = format_args!(
        "the server does not declare `{path}`, an experimental capability of 2025-11-25"
    );
    require_that(cx.has_capability(path), reason)
}

async fn check_undeclared_tasks(cx: &ProbeContext) -> ProbeResult {
    let is_declared = cx.has_capability(TOOL_TASKS);
    require_that(!is_declared, "the server declares tasks for tool calls")?;
    let tool = find_successful_tool(cx).await?;
    require_that(tool.is_read_only, "no call to a read-only tool succeeded")?;
    let exchange = cx
        .send_request(tool.build_call(cx, build_task_params()).nonconforming())
        .await?;
    if !is_success(&exchange) && !is_success(&tool.send_call(cx, json!({})).await?) {
        return Err(Skip::new("the tool now also fails without `task`"));
    }
    let is_direct = is_success(&exchange) && get_result(&exchange).get("task").is_none();
    cx.check_rule(&IGNORED, &exchange)
        .expect_response(is_direct, "the tool's own result");
    Ok(())
}

async fn check_forbidden_task(cx: &ProbeContext) -> ProbeResult {
    require_task_capability(cx, TOOL_TASKS)?;
    let calls = get_first_calls(cx).await?;
    let is_suitable = |ToolCall { tool, exchange }: &&ToolCall| {
        tool.is_read_only && tool.get_task_support() == "forbidden" && is_success(exchange)
    };
    let control = (calls.iter().find(is_suitable))
        .ok_or_else(|| Skip::new("no call to a read-only tool that forbids tasks succeeded"))?;
    let request = control.tool.build_call(cx, build_task_params());
    cx.check_rule(&FORBIDDEN, &cx.send_request(request.nonconforming()).await?)
        .expect_error(&[code::METHOD_NOT_FOUND]);
    Ok(())
}

/// Creates one task, which is also the control for the requests that the server must reject.
async fn check_tasks(cx: &ProbeContext) -> ProbeResult {
    require_task_capability(cx, "tasks")?;
    let (unknown_outcome, outcome) = tokio::join!(check_unknown_task(cx), check_created_task(cx));
    let is_retrievable = cx.connection.has_served("tasks/get");
    cx.require_control(
        require_that(is_retrievable, "no task was retrieved"),
        &[&UNKNOWN],
    );
    unknown_outcome.and(outcome)
}

async fn check_unknown_task(cx: &ProbeContext) -> ProbeResult {
    let mut requests = Vec::new();
    for (capability, method, member) in [
        (TOOL_TASKS, "tasks/get", "taskId"),
        (TOOL_TASKS, "tasks/result", "taskId"),
        ("tasks.cancel", "tasks/cancel", "taskId"),
        ("tasks.list", "tasks/list", "cursor"),
    ] {
        if cx.has_capability(capability) {
            requests.push(cx.call_method(method, json!({member: UNKNOWN_NAME})));
        }
    }
    for exchange in join_all(requests).await {
        cx.check_rule(&UNKNOWN, &exchange?)
            .expect_error(&[code::INVALID_PARAMS]);
    }
    Ok(())
}

async fn check_created_task(cx: &ProbeContext) -> ProbeResult {
    require_task_capability(cx, TOOL_TASKS)?;
    let tools = get_callable_tools(cx).await?;
    let find_tool = |support| tools.iter().find(|tool| tool.get_task_support() == support);
    let tool = (find_tool("required").or_else(|| find_tool("optional")))
        .ok_or_else(|| Skip::new("no callable tool supports tasks"))?;
    let created = tool.send_call(cx, build_task_params()).await?;
    // The generated arguments may be the cause, also for a call without `task`.
    let reason = format!(
        "the server created no task: {}",
        created.describe_response()
    );
    require_that(!is_error_reply(&created), reason)?;
    let (required_outcome, outcome) = tokio::join!(
        check_task_required(cx, tool),
        check_task_lifecycle(cx, &created)
    );
    if let Err(reason) = required_outcome {
        cx.reporter().record_skip(&REQUIRED, reason);
    }
    outcome
}

async fn check_task_required(cx: &ProbeContext, tool: &CallableTool) -> ProbeResult {
    require_that(
        tool.is_task_required(cx),
        "no callable tool requires a task",
    )?;
    cx.check_rule(&REQUIRED, &tool.send_call(cx, json!({})).await?)
        .expect_error(&[code::METHOD_NOT_FOUND, code::INVALID_REQUEST]);
    Ok(())
}

async fn check_task_lifecycle(cx: &ProbeContext, created: &Exchange) -> ProbeResult {
    // The status is not checked: a task may leave `working` before the response is sent.
    let task = &get_result(created)["task"];
    cx.check_rule(&CREATED, created)
        .require_response(task.is_object(), "a task")?;
    let id = (task["taskId"].as_str()).ok_or_else(|| Skip::new("the task has no `taskId`"))?;
    let timeout_ms = cx
        .timeouts()
        .request_timeout
        .as_millis()
        .min(REQUESTED_TTL_MS.into()) as f64;
    let is_retained = task["ttl"].as_f64().is_none_or(|ttl| ttl >= timeout_ms);
    require_that(is_retained, "the task may expire before the next request")?;
    let send_task_request = |method| cx.call_method(method, json!({"taskId": id}));

    cx.check_rule(&CREATED, &send_task_request("tasks/get").await?)
        .require_result()?;
    if cx.has_capability("tasks.list") {
        let page = cx.call_method("tasks/list", json!({})).await?;
        let is_listed = get_elements(&get_result(&page)["tasks"])
            .iter()
            .any(|task| task["taskId"] == id);
        let is_valid = is_listed || get_result(&page)["nextCursor"].is_string();
        cx.check_rule(&CREATED, &page)
            .expect_response(is_valid, "the new task in the list");
    }

    require_task_capability(cx, "tasks.cancel")?;
    let cancelled = send_task_request("tasks/cancel").await?;
    let latest = send_task_request("tasks/get").await?;
    // An error means that the task had already finished.
    if cancelled.error().is_none() {
        cx.check_rule(&CANCELLED, &send_task_request("tasks/cancel").await?)
            .expect_error(&[code::INVALID_PARAMS]);
        // A cancelled task may be deleted at once.
        for exchange in [&cancelled, &latest]
            .into_iter()
            .filter(|exchange| exchange.error().is_none())
        {
            let status = &get_result(exchange)["status"];
            cx.check_rule(&CANCELLED, exchange).expect_that(
                status == "cancelled",
                "`cancelled`",
                status,
            );
        }
    }
    // `tasks/result` blocks until the task finishes, so it is sent only afterwards.
    if let "completed" | "failed" | "cancelled" = get_text(&get_result(&latest)["status"]) {
        let outcome = send_task_request("tasks/result").await?;
        if let Some(result) = outcome.result() {
            let related_id = &result["_meta"][RELATED_TASK]["taskId"];
            let expected = format!("the task's id in `{RELATED_TASK}`");
            let assertion = cx.check_rule(&RELATED_TASK_META, &outcome);
            assertion.expect_that(related_id == id, expected, related_id);
        }
    }
    Ok(())
}

fn build_task_params() -> Value {
    json!({"task": {"ttl": REQUESTED_TTL_MS}})
}
