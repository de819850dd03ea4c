//! Follows a [task](https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md)
//! to its result. No failure here repeats the `tools/call` that created the task.

use std::collections::HashSet;
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::value::RawValue;
use serde_json::{Value, json};
use shared_protocol::RawJson;
use shared_protocol::jsonrpc::{RequestId, code};
use shared_protocol::mcp::{
    ProgressParams, TASK_RESULT_TYPE, TASKS_EXTENSION, Task, TaskStatus, UpdateTaskParams, method,
};
use tokio::time::sleep;
use tokio_util::task::TaskTracker;

use super::clock::MAX_TIMEOUT_FACTOR;
use super::task_schedule::{PERMANENT_ERROR_CODES, PollSchedule};
use super::{CallOptions, Client, Error, ErrorKind, Extension, repair};
use crate::Hint;

const MAX_INPUT_REQUESTS: usize = 1000;
const UNKNOWN_OUTCOME_HINT: &str =
    "not retried: the tool may have had effects, so check them before calling it again";

/// The `tasks/cancel` requests of dropped calls. They can outlive their client.
pub(crate) static TASK_CANCELLATIONS: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);

/// Sends `tasks/cancel` when dropped, unless the task has ended.
struct TaskPoller {
    client: Client,
    task_id: String,
    /// The call's options without its progress callback.
    options: CallOptions,
    answered_keys: HashSet<String>,
    has_ended: bool,
    schedule: PollSchedule,
    /// On the client's clock. `createdAt` is not used, because the server's clock may differ.
    received_at: Duration,
}

pub(super) fn create_tasks_extension() -> Extension {
    Extension::new(TASKS_EXTENSION).on_result(TASK_RESULT_TYPE, follow_task)
}

async fn follow_task(
    client: Client,
    mut task: Task,
    mut options: CallOptions,
) -> Result<RawJson, Error> {
    let (context, on_progress) = (client.0.context.clone(), options.progress.take());
    let mut poller = TaskPoller {
        client,
        task_id: task.task_id.clone(),
        options,
        answered_keys: HashSet::new(),
        has_ended: false,
        schedule: PollSchedule::new(task.poll_interval_ms, task.ttl_ms),
        received_at: context.clock.elapsed(),
    };
    // Only `tasks/get` is required to include the outcome or the input requests.
    if task.status != TaskStatus::Working {
        task = poller.get_task().await?;
    }
    let mut poll_count = 0;
    while !task.status.is_terminal() {
        poll_count += 1;
        if let Some(on_progress) = &on_progress {
            let message = task
                .status_message
                .as_deref()
                .unwrap_or("the task is running");
            on_progress(ProgressParams {
                progress_token: RequestId::from(task.task_id.as_str()),
                progress: poll_count.into(),
                total: None,
                message: Some(context.redactor.redact(message)),
            });
        }
        poller.send_input(&mut task).await?;

        let (age, limit) = (poller.get_age(), poller.get_time_limit());
        // The first poll is always sent, because the task may already have its result.
        if poll_count > 1 && age >= limit && !task.status.is_terminal() {
            return Err(create_deadline_error(limit, task.ttl_ms.is_some()));
        }
        sleep((poller.schedule.get_poll_delay(age)).min(limit.saturating_sub(age))).await;
        task = poller.get_task().await?;
    }
    poller.has_ended = true;
    extract_result(task)
}

impl TaskPoller {
    fn get_age(&self) -> Duration {
        let now = self.client.0.context.clock.elapsed();
        now.saturating_sub(self.received_at)
    }

    fn get_time_limit(&self) -> Duration {
        let timeout = (self.options.timeout).unwrap_or(self.client.0.context.options.timeout);
        (self.schedule.ttl).unwrap_or(timeout.saturating_mul(MAX_TIMEOUT_FACTOR))
    }

    /// `tasks/update` can be repeated too, because a server ignores a key that was answered.
    async fn send_with_retries(&self, method: &str, params: Value) -> Result<Box<RawValue>, Error> {
        let mut retry_count = 0;
        loop {
            let outcome = self.client.request(method, &params, &self.options).await;
            let age = self.get_age();
            let remaining = self.get_time_limit().saturating_sub(age);
            let is_retryable = outcome.as_ref().is_err_and(is_transient) && !remaining.is_zero();
            match self.schedule.get_retry_delay(age, retry_count) {
                Some(delay) if is_retryable => sleep(delay.min(remaining)).await,
                _ => return outcome,
            }
            retry_count += 1;
        }
    }

    async fn get_task(&mut self) -> Result<Task, Error> {
        let params = json!({ "taskId": self.task_id });
        match self.send_with_retries(method::TASKS_GET, params).await {
            Ok(json) => {
                let task: Task = repair::decode_json(&json)?;
                self.schedule = PollSchedule::new(task.poll_interval_ms, task.ttl_ms);
                Ok(task)
            }
            Err(error) if error.rpc_code() == Some(code::INVALID_PARAMS) => {
                self.has_ended = true;
                let reason = error.message();
                Err(create_abort_error(format!(
                    "the task has expired or the server has lost it: {reason}"
                )))
            }
            Err(error) => Err(detach_rpc_error(method::TASKS_GET, error)),
        }
    }

    /// Runs the handlers once for each key, because a poll may repeat a request that was answered.
    async fn send_input(&mut self, task: &mut Task) -> Result<(), Error> {
        let mut requests = task.input_requests.take().unwrap_or_default();
        requests.retain(|key, _| {
            task.status == TaskStatus::InputRequired && self.answered_keys.insert(key.clone())
        });
        if requests.is_empty() {
            return Ok(());
        } else if self.answered_keys.len() > MAX_INPUT_REQUESTS {
            let message =
                format!("the task exceeds the limit of {MAX_INPUT_REQUESTS} input requests");
            return Err(Error::protocol(message));
        }
        let params = UpdateTaskParams {
            task_id: self.task_id.clone(),
            input_responses: self.client.handle_input_requests(requests).await?,
        };
        // The task's error or status message may quote a secret response.
        self.client
            .redactor()
            .add_message(&json!(params.input_responses).to_string());
        match self
            .send_with_retries(method::TASKS_UPDATE, json!(params))
            .await
        {
            Ok(_) => Ok(()),
            // The task may have ended while a handler waited for the user.
            Err(error) => {
                *task = self.get_task().await?;
                let has_resumed = task.status != TaskStatus::InputRequired;
                has_resumed.ok_or_else(|| detach_rpc_error(method::TASKS_UPDATE, error))
            }
        }
    }
}

impl Drop for TaskPoller {
    fn drop(&mut self) {
        if !self.has_ended {
            let session = self.client.0.session.read().clone();
            session.cancel_task(&self.task_id, TASK_CANCELLATIONS.token());
        }
    }
}

fn extract_result(task: Task) -> Result<RawJson, Error> {
    let detail = task
        .status_message
        .map_or_default(|message| format!(": {message}"));
    match (task.status, task.result, task.error) {
        (TaskStatus::Cancelled, ..) => Err(create_abort_error(format!(
            "the task was cancelled{detail}"
        ))),
        (TaskStatus::Failed, _, Some(error)) => Err(error.into()),
        (TaskStatus::Failed, ..) => Err(create_abort_error(format!(
            "the task failed without an `error`{detail}"
        ))),
        (_, Some(result), _) => Ok(result),
        _ => Err(Error::protocol("the task completed without a `result`")),
    }
}

fn is_transient(error: &Error) -> bool {
    let is_unavailable = |status: http::StatusCode| status.is_server_error() || status == 429;
    match (error.kind(), error.rpc_code()) {
        (ErrorKind::Unauthorized, _) => false,
        (_, Some(code)) => !PERMANENT_ERROR_CODES.contains(&code),
        (ErrorKind::Unreachable | ErrorKind::TimedOut, _) => true,
        _ => error.status().is_some_and(is_unavailable),
    }
}

/// A caller treats [`Error::rpc_error`] as the tool's own failure, and might call the tool again.
fn detach_rpc_error(method: &str, error: Error) -> Error {
    match (error.rpc_error(), error.status()) {
        (None, _) => error,
        (Some(_), status) => {
            let detached = create_abort_error(format!("{method} failed: {}", error.message()));
            status.into_iter().fold(detached, Error::with_status)
        }
    }
}

fn create_abort_error(message: String) -> Error {
    Error::new(ErrorKind::TaskAborted, message).with_hint(UNKNOWN_OUTCOME_HINT)
}

fn create_deadline_error(limit: Duration, is_ttl: bool) -> Error {
    let limit = humantime::format_duration(limit);
    match is_ttl {
        true => create_abort_error(format!(
            "the task has expired: it did not finish within its `ttlMs` of {limit}"
        )),
        false => {
            let message = format!(
                "the task has no `ttlMs`, and did not finish within {limit} ({MAX_TIMEOUT_FACTOR} timeouts)"
            );
            Error::new(ErrorKind::TimedOut, message).with_hint(Hint::RaiseTimeout)
        }
    }
}
