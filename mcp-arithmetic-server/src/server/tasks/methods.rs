//! `tasks/get`, `tasks/update`, `tasks/cancel` and `notifications/tasks`.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::{Stream, StreamExt, stream};
use shared_protocol::mcp::{
    Empty, JsonObject, TASKS_EXTENSION, Task, TaskParams, UpdateTaskParams, method,
};

use crate::server::context::TaskState;
use crate::{Extension, HandlerContext, HandlerError};

pub(crate) fn create_tasks_extension() -> Extension {
    Extension::new(TASKS_EXTENSION, JsonObject::new())
        .method(method::TASKS_GET, get_task)
        .method(method::TASKS_UPDATE, update_task)
        .method(method::TASKS_CANCEL, cancel_task)
}

async fn get_task(params: TaskParams, context: HandlerContext) -> Result<Task, HandlerError> {
    let task = context.find_task(&params.task_id)?.to_task();
    context.server().0.tasks.record_delivery(&task);
    Ok(task)
}

async fn update_task(
    params: UpdateTaskParams,
    context: HandlerContext,
) -> Result<Empty, HandlerError> {
    let state = context.find_task(&params.task_id)?;
    (state.deliver_responses(params.input_responses)).map_err(HandlerError::protocol)?;
    Ok(Empty {})
}

async fn cancel_task(params: TaskParams, context: HandlerContext) -> Result<Empty, HandlerError> {
    let state = context.find_task(&params.task_id)?;
    state.cancel_task();
    context.server().0.tasks.record_delivery(&state.to_task());
    Ok(Empty {})
}

impl HandlerContext {
    /// Returns those of `ids` that the caller may access, and a stream of each task's current state
    /// and its later states. A slow reader skips intermediate states, but never the terminal one.
    pub(crate) fn watch_tasks(
        &self,
        ids: Vec<String>,
    ) -> (Vec<String>, impl Stream<Item = Task> + use<>) {
        let find_task = |id: String| {
            self.find_task(&id)
                .ok()
                .map(|state| (id, state.subscribe()))
        };
        let receivers = BTreeMap::from_iter(ids.into_iter().filter_map(find_task));
        let accepted_ids = receivers.keys().cloned().collect();
        let streams = receivers.into_values().map(|mut receiver| {
            receiver.mark_changed();
            let states = stream::unfold(receiver, async |mut receiver| {
                receiver.changed().await.ok()?;
                let task = receiver.borrow_and_update().clone();
                Some((task, receiver))
            });
            states.boxed()
        });
        let store = self.server().0.tasks.clone();
        let tasks = stream::select_all(streams).inspect(move |task| store.record_delivery(task));
        (accepted_ids, tasks)
    }

    fn find_task(&self, id: &str) -> Result<Arc<TaskState>, HandlerError> {
        let found = self.server().0.tasks.find_task(id, &self.0.caller);
        found.map_err(HandlerError::protocol)
    }
}
