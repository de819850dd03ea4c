//! The state of one task, which its handler and the task methods share.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use shared_protocol::RawJson;
use shared_protocol::jsonrpc::ErrorObject;
use shared_protocol::mcp::{InputRequest, JsonObject, Task, TaskStatus};
use tokio::sync::{oneshot, watch};
use uuid::Uuid;

use super::HandlerError;

const MAX_STATUS_MESSAGE_BYTES: usize = 1024;

pub(crate) struct TaskState {
    task: watch::Sender<Task>,
    inputs: Mutex<PendingInputs>,
}

#[derive(Default)]
struct PendingInputs {
    request_count: u64,
    by_key: HashMap<String, PendingInput>,
}

struct PendingInput {
    validate: fn(&Value) -> serde_json::Result<()>,
    response: oneshot::Sender<Value>,
}

/// Withdraws an input request when dropped, because the handler no longer waits for it.
struct InputGuard<'a>(&'a TaskState, String);

impl TaskState {
    pub(crate) fn new(ttl: Option<Duration>, poll_interval: Option<Duration>) -> Self {
        let to_milliseconds = |duration: Duration| {
            const MAX_SAFE_INTEGER: u128 = (1 << 53) - 1;
            duration.as_millis().clamp(1, MAX_SAFE_INTEGER) as u64
        };
        let now = format_current_time();
        let task = Task {
            // 122 bits from a cryptographically secure generator.
            task_id: Uuid::new_v4().to_string(),
            created_at: now.clone(),
            last_updated_at: now,
            ttl_ms: ttl.map(to_milliseconds),
            poll_interval_ms: poll_interval.map(to_milliseconds),
            ..Task::default()
        };
        Self {
            task: watch::Sender::new(task),
            inputs: Mutex::default(),
        }
    }

    pub(crate) fn to_task(&self) -> Task {
        self.task.borrow().clone()
    }

    pub(crate) fn subscribe(&self) -> watch::Receiver<Task> {
        self.task.subscribe()
    }

    pub(crate) fn get_status(&self) -> TaskStatus {
        self.task.borrow().status
    }

    /// Does nothing to a task that has ended.
    pub(crate) fn cancel_task(&self) {
        self.update_task(|task| {
            (task.input_requests, task.status_message) = (None, None);
            task.status = TaskStatus::Cancelled;
        });
    }

    /// Does nothing to a task that has ended.
    pub(crate) fn set_outcome(&self, outcome: Result<RawJson, ErrorObject>) {
        self.update_task(|task| {
            (task.input_requests, task.status_message) = (None, None);
            match outcome {
                Ok(result) => (task.status, task.result) = (TaskStatus::Completed, Some(result)),
                Err(error) => {
                    task.status_message = Some(truncate_message(&error.message));
                    (task.status, task.error) = (TaskStatus::Failed, Some(error));
                }
            }
        });
    }

    /// Delivers the responses to outstanding requests, and ignores any other key. If one response
    /// is invalid, none is delivered.
    pub(crate) fn deliver_responses(&self, responses: JsonObject) -> Result<(), ErrorObject> {
        let mut inputs = self.inputs.lock();
        for (key, response) in &responses {
            if let Some(Err(error)) = inputs
                .by_key
                .get(key)
                .map(|input| (input.validate)(response))
            {
                let reason = format!("inputResponses.{key} is not a valid result: {error}");
                return Err(ErrorObject::invalid_params(reason));
            }
        }
        for (key, response) in responses {
            if let Some(input) = inputs.by_key.remove(&key) {
                self.remove_input_request(&key);
                input.response.send(response).ok();
            }
        }
        Ok(())
    }

    /// Progress notifications are not allowed for a task, so progress becomes its `statusMessage`.
    pub(super) fn set_progress(&self, progress: f64, total: Option<f64>, message: &str) {
        let amount = match total.filter(|total| total.is_finite()) {
            Some(total) => format!("{progress}/{total}"),
            None => progress.to_string(),
        };
        let text = match (message, total) {
            ("", _) => amount,
            (_, None) => message.to_owned(),
            _ => format!("{message} ({amount})"),
        };
        self.update_task(|task| task.status_message = Some(truncate_message(&text)));
    }

    /// Adds `request` to `inputRequests`, and waits for its response.
    pub(super) async fn request_input<T: DeserializeOwned>(
        &self,
        key: &str,
        request: InputRequest,
    ) -> Result<T, HandlerError> {
        let (response, receiver) = oneshot::channel();
        let _guard = {
            let mut inputs = self.inputs.lock();
            inputs.request_count += 1;
            // A key must be unique over the task's lifetime, even if the handler repeats `key`.
            let key = format!("{key}-{}", inputs.request_count);
            let validate = |response: &Value| T::deserialize(response).map(drop);
            (inputs.by_key).insert(key.clone(), PendingInput { validate, response });
            self.update_task(|task| {
                task.status = TaskStatus::InputRequired;
                (task.input_requests.get_or_insert_default()).insert(key.clone(), request);
            });
            InputGuard(self, key)
        };
        Ok(T::deserialize(receiver.await?)?)
    }

    fn remove_input_request(&self, key: &str) {
        self.update_task(|task| {
            task.input_requests.take_if(|requests| {
                requests.remove(key);
                requests.is_empty()
            });
            if task.input_requests.is_none() {
                task.status = TaskStatus::Working;
            }
        });
    }

    /// Does nothing to a task with a terminal status.
    fn update_task(&self, edit: impl FnOnce(&mut Task)) {
        self.task.send_if_modified(|task| {
            let is_active = !task.status.is_terminal();
            if is_active {
                edit(task);
                task.last_updated_at = format_current_time();
            }
            is_active
        });
    }
}

impl Drop for InputGuard<'_> {
    fn drop(&mut self) {
        let Self(state, key) = self;
        if state.inputs.lock().by_key.remove(key).is_some() {
            state.remove_input_request(key);
        }
    }
}

fn truncate_message(message: &str) -> String {
    message[..message.floor_char_boundary(MAX_STATUS_MESSAGE_BYTES)].to_owned()
}

fn format_current_time() -> String {
    humantime::format_rfc3339_millis(SystemTime::now()).to_string()
}
