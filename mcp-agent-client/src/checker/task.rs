//! The parts of the tasks extension that probes, validators and sessions share.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use shared_protocol::mcp::{TASK_RESULT_TYPE, TASKS_EXTENSION, method};

use super::context::ProbeContext;
use super::exchange::{Exchange, is_error_reply};
use super::json::{format_json, get_members};
use crate::client::task_schedule::{PERMANENT_ERROR_CODES, PollSchedule};
use crate::client::tasks::TASK_CANCELLATIONS;

const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);

/// Cancels a task over HTTP when dropped, as after Ctrl-C. A stdio server is stopped instead.
pub(super) struct TaskCancelGuard<'a> {
    cx: &'a ProbeContext,
    task_id: Option<&'a str>,
}

pub(super) fn is_task_result(result: &Value) -> bool {
    result["resultType"] == TASK_RESULT_TYPE
}

pub(super) fn is_terminal(task: &Value) -> bool {
    matches!(
        task["status"].as_str(),
        Some("completed" | "failed" | "cancelled")
    )
}

pub(super) fn has_tasks_extension(capabilities: &Value) -> bool {
    capabilities["extensions"][TASKS_EXTENSION].is_object()
}

pub(super) fn add_tasks_extension(mut capabilities: Value) -> Value {
    capabilities["extensions"][TASKS_EXTENSION] = json!({});
    capabilities
}

/// Whether the server rejected a call because the request lacks the extension. Before 2026-07-28
/// no error code has that meaning, so this searches the error for the extension's id.
pub(super) fn is_extension_required(exchange: &Exchange) -> bool {
    let has_id = |reply: &Value| format_json(reply).contains(TASKS_EXTENSION);
    is_error_reply(exchange) && exchange.reply().is_some_and(|reply| has_id(reply))
}

/// Like [`is_extension_required`], if that also shows that the tool did not run. A tool that ran
/// can quote the id in its result, and an error can quote it from the arguments.
pub(super) fn is_rejected_before_execution(exchange: &Exchange) -> bool {
    let arguments = &exchange.request()["params"]["arguments"];
    is_extension_required(exchange)
        && exchange.error().is_some()
        && !format_json(arguments).contains(TASKS_EXTENSION)
}

/// Whether a task request got an error that a retry may not get, such as a rate limit.
pub(super) fn has_transient_error(exchange: &Exchange) -> bool {
    exchange.error().is_some() && !exchange.has_error_code(&PERMANENT_ERROR_CODES)
}

pub(super) fn get_poll_schedule(task: &Value) -> PollSchedule {
    let get_milliseconds = |name: &str| task[name].as_f64().map(|value| value as u64);
    PollSchedule::new(
        get_milliseconds("pollIntervalMs"),
        get_milliseconds("ttlMs"),
    )
}

/// Returns the `inputRequests` of `task` whose keys are not in `answered_keys`, and adds those keys.
pub(super) fn take_new_requests(
    task: &Value,
    answered_keys: &mut HashSet<String>,
) -> Option<Value> {
    let requests = serde_json::Map::from_iter(
        get_members(&task["inputRequests"])
            .filter(|(key, _)| answered_keys.insert((*key).clone()))
            .map(|(key, request)| (key.clone(), request.clone())),
    );
    (!requests.is_empty()).then(|| requests.into())
}

/// Returns the exchange `created` as it would have been without a task, if `task` has an outcome.
pub(super) fn resolve_exchange(created: &Exchange, task: &Value) -> Option<Exchange> {
    let member = match task["status"].as_str()? {
        "completed" => "result",
        "failed" => "error",
        _ => return None,
    };
    let outcome = task.get(member).filter(|outcome| outcome.is_object())?;
    let reply = json!({"jsonrpc": "2.0", "id": created.request()["id"], member: outcome});
    Some(Exchange {
        replies: vec![Arc::new(reply.into())],
        body: Default::default(),
        ..created.clone()
    })
}

impl<'a> TaskCancelGuard<'a> {
    pub(super) fn new(cx: &'a ProbeContext, task_id: &'a str) -> Self {
        let task_id = Some(task_id);
        Self { cx, task_id }
    }

    pub(super) fn disarm(mut self) {
        self.task_id = None;
    }
}

impl Drop for TaskCancelGuard<'_> {
    fn drop(&mut self) {
        if let Some(task_id) = self.task_id
            && let Some([http, _]) = &self.cx.run_state().connector.http
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            // The connection is not used, because it stops when the run is dropped.
            let request = self
                .cx
                .build_request(method::TASKS_CANCEL, json!({"taskId": task_id}));
            let http = http.with_cookie_jar(self.cx.connection.cookies.clone());
            let sending = async move {
                let (get_headers, body) = (|| request.headers.clone(), request.to_body());
                let response = http.send_with(http.url(), http::Method::POST, &get_headers, &body);
                drop(tokio::time::timeout(CANCEL_TIMEOUT, response).await);
            };
            TASK_CANCELLATIONS.spawn_on(sending, &runtime);
        }
    }
}
