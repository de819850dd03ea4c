//! Runs a tool's handler as a task.

use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::{FutureExt, TryFutureExt};
use serde_json::value::RawValue;
use shared_protocol::RawJson;
use shared_protocol::jsonrpc::ErrorObject;
use shared_protocol::mcp::{
    CallToolResult, ResultEnvelope, ResultType, TASK_RESULT_TYPE, TASKS_EXTENSION, WithEnvelope,
};
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use super::TaskOptions;
use super::store::TaskEntry;
use crate::server::catalog::{Handler, ToolHandler};
use crate::server::context::{TaskState, convert_tool_output, create_panic_error, run_blocking};
use crate::{ExtensionResult, HandlerContext, HandlerError, Tool, ToolOutput, ToolResponse};

impl Tool {
    /// Runs the tool as a task for each request that declares the tasks extension.
    /// [`Builder::tool`](crate::Builder::tool) then enables the extension.
    ///
    /// The handler is unchanged: its progress becomes the task's `statusMessage`, its input requests
    /// wait for `tasks/update`, and cancellation or expiry drops its future.
    ///
    /// ```
    /// use mcp_arithmetic_server::{NoArguments, Server, TaskOptions, Tool};
    ///
    /// let export = Tool::with_context("export", "Exports all rows.", async |NoArguments {}, context| {
    ///     context.report_progress(1.0, Some(2.0), "writing rows").await;
    ///     Ok("Exported.")
    /// });
    /// let server = Server::builder().tool(export.run_as_task(TaskOptions::default())).build();
    /// ```
    pub fn run_as_task(mut self, options: TaskOptions) -> Self {
        let handler = convert_to_async(self.handler);
        self.is_task = true;
        self.handler = ToolHandler::Async(Arc::new(move |arguments, context| {
            if !options.is_required && !context.can_start_task() {
                return handler(arguments, context);
            }
            let (handler, arguments) = (handler.clone(), arguments.to_owned());
            let run = async move |context| match handler(&arguments, context).await? {
                ToolResponse::Complete(result) => Ok(result),
                ToolResponse::Extension(_) => {
                    Err("a task cannot return an extension's result".into())
                }
            };
            context.run_task(options, run).boxed()
        }));
        self
    }
}

impl HandlerContext {
    /// Runs the rest of a [`Tool::with_response`] handler as a task, for example after it has
    /// requested input. Requires [`Builder::tasks`](crate::Builder::tasks).
    ///
    /// `run` receives the task's context. If the request does not declare the extension, `run` runs
    /// within the request, unless [`TaskOptions::is_required`] is set.
    pub async fn run_task<R, F>(
        self,
        options: TaskOptions,
        run: impl FnOnce(Self) -> F + Send + 'static,
    ) -> Result<ToolResponse<R>, HandlerError>
    where
        R: ToolOutput + 'static,
        F: Future<Output = Result<R, HandlerError>> + Send + 'static,
    {
        if options.is_required {
            self.require_extension(TASKS_EXTENSION)?;
        }
        if !self.can_start_task() {
            return run(self).await.map(ToolResponse::Complete);
        }
        let created = self.spawn_task(options, |context| run_handler(context, run))?;
        Ok(ToolResponse::Extension(created))
    }

    /// Creates a task whose outcome is that of `run`.
    pub(crate) fn spawn_task<F>(
        self,
        options: TaskOptions,
        run: impl FnOnce(Self) -> F + Send + 'static,
    ) -> Result<ExtensionResult, HandlerError>
    where
        F: Future<Output = Result<RawJson, ErrorObject>> + Send + 'static,
    {
        let state = Arc::new(TaskState::new(options.ttl, options.poll_interval));
        let (task, store) = (state.to_task(), self.server().0.tasks.clone());
        let (id, removed) = (task.task_id.clone(), CancellationToken::new());
        let expires_at = options.ttl.and_then(|ttl| Instant::now().checked_add(ttl));
        let entry = TaskEntry {
            state: state.clone(),
            owner: self.0.caller.clone(),
            expires_at,
            byte_count: self.0.request_bytes,
            eviction_key: None,
            _removal_guard: removed.clone().drop_guard(),
        };
        store
            .insert_task(id.clone(), entry)
            .map_err(HandlerError::protocol)?;

        // A weak reference, so that the timer of a finished task does not retain a dropped server.
        let store = Arc::downgrade(&store);
        let (mut changes, context) = (state.subscribe(), self.create_task_context(state));
        let run_until_expiry = async move {
            let run_and_retain = async {
                tokio::select! {
                    biased;
                    () = changes.wait_for(|task| task.status.is_terminal()).map(drop) => {}
                    outcome = run(context) => {
                        store.upgrade().inspect(|store| store.finish_task(&id, outcome));
                    }
                }
                pending().await
            };
            match expires_at {
                Some(expiry) => {
                    tokio::select! { () = run_and_retain => {} () = sleep_until(expiry) => {} }
                }
                None => run_and_retain.await,
            }
            store.upgrade().inspect(|store| store.remove_task(&id));
        };
        tokio::spawn(removed.run_until_cancelled_owned(run_until_expiry));
        Ok(ExtensionResult::new(
            TASKS_EXTENSION,
            TASK_RESULT_TYPE,
            &task,
        ))
    }

    fn can_start_task(&self) -> bool {
        self.0.task.is_none() && self.0.extensions.contains_key(TASKS_EXTENSION)
    }
}

/// Returns what `tools/call` would have returned without a task.
async fn run_handler<R: ToolOutput, F: Future<Output = Result<R, HandlerError>>>(
    context: HandlerContext,
    run: impl FnOnce(HandlerContext) -> F,
) -> Result<RawJson, ErrorObject> {
    let revision = context.revision();
    let output = AssertUnwindSafe(async { run(context).await.map(R::into_result) });
    let output = output
        .catch_unwind()
        .await
        .map_err(|_| create_panic_error())?;
    let result =
        convert_tool_output(output, revision).map_err(|error| error.into_error_object(revision))?;
    let envelope = &ResultEnvelope {
        result_type: Some(ResultType::Complete),
        ..ResultEnvelope::default()
    };
    Ok(RawJson::from_value(&WithEnvelope { result, envelope }))
}

/// A synchronous handler runs on the blocking thread pool, so that it does not delay `tasks/get`.
fn convert_to_async(handler: ToolHandler) -> Handler<ToolResponse<CallToolResult>> {
    match handler {
        ToolHandler::Async(handler) => handler,
        ToolHandler::Sync(run, _) => Arc::new(move |arguments, _| {
            let (run, arguments) = (run.clone(), RawValue::from_string(arguments.to_owned()));
            run_blocking(move || run(&arguments?))
                .map_ok(ToolResponse::Complete)
                .boxed()
        }),
    }
}
