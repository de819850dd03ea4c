//! Checks on how a client follows a task of the tasks extension.

use std::time::Duration;

use shared_protocol::Transport;
use shared_protocol::conformance::rules::client::*;
use shared_protocol::mcp::{TASK_RESULT_TYPE, Task, method};
use shared_protocol::transcript::Entry;

use super::context::{CheckContext, Outcome, hash_value};
use super::requests::hash_id;
use crate::layers::cache::Cache;
use crate::layers::document::JsonNode;
use crate::layers::request::ClientRequest;

const MAX_TASKS: usize = 1024;
const MAX_KEYS_PER_TASK: usize = 64;
/// How long before its TTL elapses a client may abandon a task, to allow for clock differences.
const TTL_TOLERANCE: Duration = Duration::from_secs(1);

/// The `u64` values are hashes.
#[derive(Default)]
pub(super) struct TaskChecks {
    tasks: Cache<u64, TrackedTask, MAX_TASKS>,
    /// The task that each request created, by client and request id.
    tasks_by_request: Cache<u64, u64, MAX_TASKS>,
}

/// Its times are offsets in the transcript.
struct TrackedTask {
    /// The context of the exchange that created the task.
    context: CheckContext,
    created_at: Duration,
    updated_at: Duration,
    /// The arrival of the previous `tasks/get`, unless a later message justifies another poll.
    polled_at: Option<Duration>,
    /// Whether the client has used the task's id, and has therefore received the task.
    is_received: bool,
    /// Whether the task is terminal, unknown to the server, or cancelled by the client.
    has_ended: bool,
    poll_interval: Duration,
    ttl: Option<Duration>,
    /// Each input key, and whether the server has acknowledged a response to it.
    input_keys: Cache<u64, bool, MAX_KEYS_PER_TASK>,
}

impl TaskChecks {
    pub(super) fn check_request(
        &mut self,
        context: &mut CheckContext,
        request: &ClientRequest,
        now: Duration,
    ) {
        if self.tasks.is_empty() {
            return;
        }
        if request.method() == method::CANCELLED {
            return self.check_cancellation(context, request);
        }
        // A client may reuse the id of a request that has its response.
        (self.tasks_by_request).remove(&hash_id(request, request.id()));
        let Some(task) = self.find_task(request) else {
            return;
        };
        task.is_received = true;
        let previous_poll = task.polled_at.take();
        match request.method() {
            method::TASKS_GET => {
                task.polled_at = Some(now);
                // An early poll just before the expiry is the last chance to get the result.
                let age = now.saturating_sub(task.created_at);
                let is_expiring = task.ttl.is_some_and(|ttl| ttl <= age + TTL_TOLERANCE);
                if let Some(previous) = previous_poll.filter(|_| !task.has_ended && !is_expiring) {
                    task.check_poll_interval(context, now.saturating_sub(previous));
                }
            }
            method::TASKS_UPDATE => task.check_input_keys(context, request),
            _ => {
                task.has_ended = true;
                context.pass_rule(&TASK_CANCEL_METHOD);
            }
        }
    }

    pub(super) fn track_reply(
        &mut self,
        context: &CheckContext,
        request: &ClientRequest,
        entry: &Entry,
        reply: JsonNode<'_>,
    ) {
        let (now, result) = (Duration::from_micros(entry.elapsed_us), reply.get("result"));
        if result.get("resultType").to_str() == Some(TASK_RESULT_TYPE) {
            let key = hash_value(result.get("taskId").to_value());
            let mut task = TrackedTask::new(context, now);
            task.track_state(result, now);
            self.tasks.insert(key, task);
            (self.tasks_by_request).insert(hash_id(request, request.id()), key);
        } else if reply.get("method").to_str() == Some(method::TASK_UPDATED) {
            let state = reply.get("params");
            if let Some(task) = self
                .tasks
                .get_mut(&hash_value(state.get("taskId").to_value()))
            {
                task.track_state(state, now);
                task.polled_at = None;
            }
        } else if let Some(task) = self.find_task(request) {
            match request.method() {
                method::TASKS_GET if result.exists() => task.track_state(result, now),
                method::TASKS_GET => task.has_ended |= reply.get("error").exists(),
                method::TASKS_UPDATE if result.exists() => task.track_responses(request),
                _ => {}
            }
        }
    }

    pub(super) fn finish_checks(&mut self, outcomes: &mut Vec<Outcome>) {
        for (_, mut task) in self.tasks.drain() {
            let next_poll = (task.updated_at - task.created_at).saturating_add(task.poll_interval);
            let is_expiring = |ttl: Duration| ttl.saturating_sub(TTL_TOLERANCE) <= next_poll;
            let is_followed = task.has_ended || task.ttl.is_some_and(is_expiring);
            let expected = "`tasks/get` until the task ends, or `tasks/cancel`";
            let actual = "an abandoned task";
            (task.context).check_rule(&TASK_FOLLOWED, is_followed, expected, actual);
            outcomes.append(&mut task.context.outcomes);
        }
    }

    fn find_task(&mut self, request: &ClientRequest) -> Option<&mut TrackedTask> {
        method::is_task_method(request.method()).then_some(())?;
        self.tasks
            .get_mut(&hash_value(request.get_param("/taskId")))
    }

    /// A cancellation of the call can cross the response that creates its task, so it is a violation
    /// only after the client has used the task.
    fn check_cancellation(&mut self, context: &mut CheckContext, request: &ClientRequest) {
        let ids = ["/requestId", "/taskId"].map(|pointer| request.get_param(pointer));
        let named = (ids.map(hash_value).into_iter()).find(|key| self.tasks.contains_key(key));
        let created = self.tasks_by_request.get(&hash_id(request, ids[0]));
        let Some(task) = (named.or(created.copied())).and_then(|key| self.tasks.get_mut(&key))
        else {
            return;
        };
        if named.is_some() || (task.is_received && !task.has_ended) {
            // The notification has no revision of its own over stdio.
            context.revision = task.context.revision;
            let actual = "`notifications/cancelled`";
            context.fail_rule(&TASK_CANCEL_METHOD, "`tasks/cancel`", actual);
        }
        task.has_ended = true;
    }
}

impl TrackedTask {
    fn new(context: &CheckContext, now: Duration) -> Self {
        Self {
            context: CheckContext::new(context.number, context.revision, Transport::Http),
            created_at: now,
            updated_at: now,
            polled_at: None,
            is_received: false,
            has_ended: false,
            poll_interval: Duration::ZERO,
            ttl: None,
            input_keys: Cache::default(),
        }
    }

    /// A state that cannot be decoded ends the task, because a client cannot follow it.
    fn track_state(&mut self, state: JsonNode<'_>, now: Duration) {
        let Ok(task) = serde_json::from_slice::<Task>(state.as_bytes()) else {
            self.has_ended = true;
            return;
        };
        self.updated_at = now.max(self.updated_at);
        self.has_ended |= task.status.is_terminal();
        self.poll_interval = Duration::from_millis(task.poll_interval_ms.unwrap_or_default());
        self.ttl = task.ttl_ms.map(Duration::from_millis);
        for (key, _) in task.input_requests.into_iter().flatten() {
            self.input_keys.entry(hash_value(key)).or_insert(false);
        }
    }

    fn track_responses(&mut self, request: &ClientRequest) {
        for key in list_response_keys(request) {
            if let Some(is_answered) = self.input_keys.get_mut(&hash_value(key)) {
                *is_answered = true;
            }
        }
    }

    /// Accepts half of the interval, because a delayed poll shortens the gap to the next one.
    fn check_poll_interval(&self, context: &mut CheckContext, gap: Duration) {
        if !self.poll_interval.is_zero() {
            let expected = format_args!("{} ms between polls", self.poll_interval.as_millis());
            let actual = format_args!("{} ms", gap.as_millis());
            let is_respected = gap >= self.poll_interval / 2;
            context.check_rule(&TASK_POLL_INTERVAL, is_respected, expected, actual);
        }
    }

    fn check_input_keys(&mut self, context: &mut CheckContext, request: &ClientRequest) {
        let may_have_evicted = self.input_keys.len() == MAX_KEYS_PER_TASK;
        for key in list_response_keys(request) {
            let is_answered = self.input_keys.get(&hash_value(key)).copied();
            let is_issued = is_answered.is_some() || may_have_evicted;
            let (expected, actual) = ("a key of `inputRequests`", format_args!("{key:?}"));
            context.check_rule(&TASK_INPUT_KEYS, is_issued, expected, actual);
            if let Some(is_answered) = is_answered {
                let expected = format_args!("one response for {key:?}");
                context.check_rule(&TASK_INPUT_ONCE, !is_answered, expected, "another response");
            }
        }
    }
}

fn list_response_keys(request: &ClientRequest) -> impl Iterator<Item = &String> {
    let responses = request.get_param("/inputResponses").as_object();
    responses.into_iter().flat_map(|responses| responses.keys())
}
