//! The [tasks extension](https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md).

mod methods;
mod run;
mod store;

use std::time::Duration;

pub(crate) use methods::create_tasks_extension;
pub(crate) use store::TaskStore;

/// How a tool runs as a task. See [`Tool::run_as_task`](crate::Tool::run_as_task). Build it with
/// `..TaskOptions::default()`, because fields may be added.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TaskOptions {
    /// The time from creation until the task is deleted, which also stops a handler that is still
    /// running. `None` is unlimited. The default is one hour.
    pub ttl: Option<Duration>,
    /// The `pollIntervalMs` that is suggested to clients. The default is 500 ms.
    pub poll_interval: Option<Duration>,
    /// Whether a request that does not declare the extension fails with a missing-capability error.
    /// By default the tool then runs within the request.
    pub is_required: bool,
}

impl Default for TaskOptions {
    fn default() -> Self {
        Self {
            ttl: Some(Duration::from_hours(1)),
            poll_interval: Some(Duration::from_millis(500)),
            is_required: false,
        }
    }
}
