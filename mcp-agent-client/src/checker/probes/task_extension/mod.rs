//! Probes of the tasks extension. Only these requests declare it, so no other probe receives a task.

mod lifecycle;
mod rejections;

use futures_util::future::join_all;
use shared_protocol::conformance::rules::task_extension::*;

use self::lifecycle::{FollowedTask, check_cancellation, follow_task, is_reader};
use self::rejections::{check_extension_named, check_rejections, check_unknown_ids};
use super::prelude::*;
use super::support::*;
use crate::checker::client_capabilities::build_full_capabilities;
use crate::checker::task::{
    add_tasks_extension, has_tasks_extension, is_extension_required, is_rejected_before_execution,
};

pub(super) static PROBES: &[Probe] = &[probe!(check_task_extension:
    ADVERTISED, CLIENT_DECLARED, CAPABILITY_REQUIRED, RESULT_TYPE, STATE_SHAPE, UNGUESSABLE_ID, RETRIEVABLE,
    STATUS_PAYLOAD, TERMINAL_STATUS, TOOL_ERROR_COMPLETED, FAILURE_MESSAGE, INPUT_KEY_UNIQUE, UNKNOWN_INPUT_IGNORED,
    CANCEL_ACKNOWLEDGED, EMPTY_ACKNOWLEDGMENT, GET_UNKNOWN, CHANGE_UNKNOWN, NAME_HEADER, SUBSCRIPTION_CAPABILITY,
    ONLY_SUBSCRIBED, EXTENSION_NAMED,
)];

const NO_TASK_REASON: &str =
    "no callable tool returned a task (a tool that may write is not called again)";

async fn check_task_extension(cx: &ProbeContext) -> ProbeResult {
    let is_advertised = has_tasks_extension(&get_result(cx.handshake())["capabilities"]);
    let capabilities = add_tasks_extension(build_full_capabilities(cx.revision()));
    let declaring = cx.with_capabilities(capabilities);
    let tasks = create_tasks(cx, &declaring, is_advertised).await;
    let has_tasks = tasks.as_ref().is_ok_and(|tasks| !tasks.is_empty());
    require_that(
        is_advertised || has_tasks,
        "the server does not declare the tasks extension",
    )?;
    check_unknown_ids(&declaring).await?;
    let is_retrievable = cx.connection.has_served(method::TASKS_GET);
    cx.require_control(
        require_that(is_retrievable, "no task was retrieved"),
        &[&GET_UNKNOWN, &CHANGE_UNKNOWN],
    );

    let tasks = tasks?;
    require_that(has_tasks, NO_TASK_REASON)?;
    let retained = tasks.iter().find(|task| task.is_retained);
    let retained = retained.ok_or_else(|| Skip::new("no task was retrieved after it had ended"))?;
    // A task that did not finish by itself is the most likely to be running when it is cancelled.
    let repeatable = tasks.iter().filter(|task| task.tool.is_read_only);
    let cancellation = async {
        match repeatable.max_by_key(|task| task.is_long_running) {
            Some(task) => check_cancellation(&declaring, &task.tool).await,
            None => Ok(()),
        }
    };
    let (rejections, cancellation) =
        tokio::join!(check_rejections(cx, &declaring, &retained.id), cancellation);
    rejections.and(cancellation)?;
    Err(Skip::new("no task was in a state that the rule covers"))
}

/// Calls each callable tool once with the extension. A tool that may write is called only if the
/// server rejected its first call for lack of the extension.
async fn create_tasks(
    cx: &ProbeContext,
    declaring: &ProbeContext,
    is_advertised: bool,
) -> Result<Vec<FollowedTask>, Skip> {
    let first_calls = get_first_calls(cx).await?;
    let find_rejection = |tool: &CallableTool| {
        let call = (first_calls.iter()).find(|call| call.tool.name() == tool.name())?;
        is_extension_required(&call.exchange).then_some(&call.exchange)
    };
    let mut tools = get_callable_tools(cx).await?;
    tools.retain(|tool| match is_reader(tool) {
        true => is_advertised || find_rejection(tool).is_some(),
        false => find_rejection(tool).is_some_and(is_rejected_before_execution),
    });
    let outcomes = join_all(tools.into_iter().map(|tool| follow_task(declaring, tool))).await;
    let tasks = Vec::from_iter(outcomes.into_iter().flatten());
    for rejection in tasks.iter().filter_map(|task| find_rejection(&task.tool)) {
        check_extension_named(cx, rejection);
    }
    Ok(tasks)
}
