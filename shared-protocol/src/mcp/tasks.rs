//! The [tasks extension](https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md),
//! which differs from the experimental tasks of 2025-11-25.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{InputRequest, JsonObject, deserialize_or_default};
use crate::RawJson;
use crate::jsonrpc::ErrorObject;

/// The extension's key in the `extensions` capability of a client or a server.
pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";
/// The `resultType` of a `tools/call` result that is a [`Task`].
pub const TASK_RESULT_TYPE: &str = "task";

/// The state of a task: the result of a `tools/call` that creates one, the result of `tasks/get`,
/// and the parameters of `notifications/tasks`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    /// The server-assigned id.
    pub task_id: String,
    /// The current status.
    pub status: TaskStatus,
    /// A description of the current state, for a user or a model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status_message: Option<String>,
    /// The creation time, in ISO 8601 format.
    #[serde(default, deserialize_with = "deserialize_or_default")]
    pub created_at: String,
    /// The time of the last change, in ISO 8601 format.
    #[serde(default, deserialize_with = "deserialize_or_default")]
    pub last_updated_at: String,
    /// The time after `created_at` at which the server may delete the task. `None` is unlimited.
    #[serde(default, deserialize_with = "deserialize_milliseconds")]
    pub ttl_ms: Option<u64>,
    /// The delay that the server suggests between two `tasks/get` requests.
    #[serde(default, deserialize_with = "deserialize_milliseconds")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub poll_interval_ms: Option<u64>,
    /// The outstanding requests of an `input_required` task, by key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input_requests: Option<BTreeMap<String, InputRequest>>,
    /// The result of a `completed` task, which may have `isError`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<RawJson>,
    /// The JSON-RPC error of a `failed` task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<ErrorObject>,
}

/// The `status` of a [`Task`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskStatus {
    /// The request is running.
    #[default]
    Working,
    /// The task waits for `tasks/update`.
    InputRequired,
    /// The request has a result.
    Completed,
    /// The request has a JSON-RPC error.
    Failed,
    /// The request was cancelled before it completed.
    Cancelled,
}

/// The parameters of `tasks/get` and `tasks/cancel`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskParams {
    /// The task's id.
    pub task_id: String,
}

/// The parameters of `tasks/update`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UpdateTaskParams {
    /// The task's id.
    pub task_id: String,
    /// The results of some or all of [`Task::input_requests`], by key.
    pub input_responses: JsonObject,
}

impl TaskStatus {
    /// Whether the status can no longer change.
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled)
    }
}

/// Rounds a fraction up, and decodes any value other than a non-negative number as absent.
fn deserialize_milliseconds<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<u64>, D::Error> {
    let number = Value::deserialize(deserializer)?.as_f64();
    Ok((number.filter(|number| *number >= 0.0)).map(|number| number.ceil() as u64))
}
