//! Follows a task to its outcome.

use std::collections::HashSet;
use std::time::Duration;

use serde_json::{Value, json};
use shared_protocol::mcp::method;
use tokio::time::{Instant, sleep};

use super::{CheckedSession, Failure, FailureKind};
use crate::checker::exchange::{Exchange, get_result};
use crate::checker::json::{get_members, get_text};
use crate::checker::probes::build_retry_params;
use crate::checker::request::ClientRequest;
use crate::checker::task::*;
use crate::client::task_schedule::PollSchedule;

impl CheckedSession {
    /// Polls the task that `created` returned, and cancels it after `timeout`. Returns `created`
    /// with the task's outcome as its reply. Adds the task's elicitations to `elicitations`.
    pub(super) async fn follow_task(
        &self,
        created: Exchange,
        timeout: Duration,
        elicitations: &mut Vec<Value>,
    ) -> (Exchange, Option<Failure>) {
        let cx = self
            .cx
            .with_capabilities(add_tasks_extension(self.cx.capabilities().clone()));
        let task_id = get_text(&get_result(&created)["taskId"]);
        let guard = TaskCancelGuard::new(&cx, task_id);
        let (started_at, mut answered_keys) = (Instant::now(), HashSet::new());
        let mut task = get_result(&created).clone();
        let failed = loop {
            if !is_terminal(&task) {
                if let Some(on_status) = &self.on_task_status {
                    on_status(&self.sanitize_text(get_text(&task["statusMessage"])));
                }
                let age = started_at.elapsed();
                let delay = get_poll_schedule(&task).get_poll_delay(age);
                sleep(delay.min(timeout.saturating_sub(age))).await;
            }
            let send_request = async |method, mut params: Value, schedule| {
                params["taskId"] = task_id.into();
                let build_request = || cx.build_request(method, params.clone());
                self.send_with_retries(build_request, schedule, started_at, timeout)
                    .await
            };
            let (exchange, failure) =
                send_request(method::TASKS_GET, json!({}), get_poll_schedule(&task)).await;
            if failure.is_some() {
                break (exchange, failure);
            }
            task = get_result(&exchange).clone();
            if is_terminal(&task) {
                guard.disarm();
                if let Some(resolved) = resolve_exchange(&created, &task) {
                    return (resolved, None);
                }
                let message = format!("the task has the status {}, and no outcome", task["status"]);
                return (
                    exchange,
                    Some(self.create_failure(FailureKind::Unreadable, &message)),
                );
            } else if started_at.elapsed() >= timeout {
                let message = format!("the task did not finish within {timeout:?}");
                break (
                    exchange,
                    Some(self.create_failure(FailureKind::Timeout, &message)),
                );
            }
            if let Some(requests) = take_new_requests(&task, &mut answered_keys) {
                let forms = get_members(&requests)
                    .filter(|(_, request)| request["method"] == method::ELICIT);
                elicitations.extend(forms.map(|(_, request)| request["params"].clone()));
                let take_answer = || cx.connection.take_elicitation_answer();
                let params = build_retry_params(&json!({"inputRequests": requests}), take_answer);
                if let failed @ (_, Some(_)) =
                    send_request(method::TASKS_UPDATE, params, get_poll_schedule(&task)).await
                {
                    break failed;
                }
            }
        };
        let kind = failed.1.as_ref().map(|failure| failure.kind);
        if kind != Some(FailureKind::Disconnected) {
            let cancellation = cx.build_request(method::TASKS_CANCEL, json!({"taskId": task_id}));
            drop(cx.send_unchecked(cancellation).await);
        }
        guard.disarm();
        failed
    }

    /// Sends a request for a task that was received at `started_at`, and repeats it after a
    /// transient error. Any response other than a result is a failure.
    async fn send_with_retries(
        &self,
        build_request: impl Fn() -> ClientRequest,
        schedule: PollSchedule,
        started_at: Instant,
        timeout: Duration,
    ) -> (Exchange, Option<Failure>) {
        let mut retry_count = 0;
        loop {
            let (exchange, failure) = self.send_round(build_request(), timeout).await;
            let is_transient = match &failure {
                Some(failure) => failure.kind == FailureKind::Unavailable,
                None => has_transient_error(&exchange),
            };
            let age = started_at.elapsed();
            if let Some(delay) = schedule.get_retry_delay(age, retry_count)
                && is_transient
                && age < timeout
            {
                sleep(delay.min(timeout - age)).await;
                retry_count += 1;
            } else if failure.is_some() || exchange.result().is_some() {
                return (exchange, failure);
            } else {
                let (method, response) = (exchange.sent.method(), exchange.describe_response());
                let message = format!("{method} returned {response}");
                let failure = self.create_failure(FailureKind::Unreadable, &message);
                return (exchange, Some(failure));
            }
        }
    }
}
