//! The handler's interface to the client while a request runs.

mod error;
mod execution;
mod input;
mod round;
mod task;

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};
use shared_protocol::Revision;
use shared_protocol::mcp::{
    JsonObject, LogParams, LoggingLevel, ProgressParams, ProgressToken, method,
};
use tokio::sync::mpsc;

use crate::ClientCapability;
use crate::server::caller::Caller;
use crate::server::event::Event;
use crate::server::session::{Peer, Session};

pub(crate) use error::ErrorKind;
pub use error::HandlerError;
pub(crate) use execution::{convert_tool_output, create_panic_error, run_blocking};
pub(crate) use round::InputRound;
pub(crate) use task::TaskState;

/// The context of one running request. It behaves identically in every revision and transport, and
/// sends only the notifications that the client requested. Sending waits while the client is not
/// reading.
///
/// ```
/// use mcp_arithmetic_server::{HandlerContext, NoArguments, Tool};
/// use serde_json::json;
///
/// let greet = async |NoArguments {}, context: HandlerContext| {
///     let form = json!({ "type": "object", "properties": { "name": { "type": "string" } } });
///     let result = context.elicit_form("name", "Who are you?", form).await?;
///     context.report_progress(1.0, Some(1.0), "greeting").await;
///     Ok(format!("Hello, {}!", json!(result.content)["name"].as_str().unwrap_or("stranger")))
/// };
/// let tool = Tool::with_context("greet", "Greets the user.", greet);
/// ```
#[derive(Clone)]
pub struct HandlerContext(pub(crate) Arc<ContextState>);

impl_debug!(HandlerContext);

pub(crate) struct ContextState {
    /// The `ServerState`. A `Server` field would be an import cycle: a server contains tools, whose
    /// handlers take this context, through which they can add tools.
    pub server_state: Arc<dyn Any + Send + Sync>,
    pub input_timeout: Duration,
    /// The client's settings for each extension that both sides support.
    pub extensions: JsonObject,
    /// Identified only if the request declares the tasks extension.
    pub caller: Caller,
    pub request_bytes: usize,
    /// Set in the context of a task, which outlives its request.
    pub task: Option<Arc<TaskState>>,
    pub peer: Peer,
    pub session: Option<Arc<Session>>,
    pub events: mpsc::Sender<Event>,
    pub progress_token: Option<ProgressToken>,
    pub last_progress: Mutex<f64>,
    /// The log level from `_meta`. Handshake revisions store the level in the session instead.
    pub log_level: Option<LoggingLevel>,
    pub traceparent: Option<String>,
    /// Set in the stateless revision, where input requests are returned in results.
    pub round: Option<Mutex<InputRound>>,
}

impl HandlerContext {
    /// Returns the request's protocol revision.
    pub fn revision(&self) -> Revision {
        self.0.peer.revision
    }

    /// Returns the request's [W3C trace context](https://www.w3.org/TR/trace-context/), for
    /// propagation.
    pub fn traceparent(&self) -> Option<&str> {
        self.0.traceparent.as_deref()
    }

    /// Returns whether the client declared `capability` and the revision supports it.
    pub fn has_client_capability(&self, capability: ClientCapability) -> bool {
        let peer = self.0.peer;
        peer.capabilities.contains(capability, peer.revision)
    }

    /// Returns the client's settings for the extension `id`.
    ///
    /// # Errors
    ///
    /// A missing-capability error, unless the request declares the extension and the server has it.
    pub fn require_extension(&self, id: &str) -> Result<&Value, HandlerError> {
        let create_declaration = || json!({ "extensions": { id: {} } });
        let missing = || HandlerError(ErrorKind::MissingCapability(create_declaration()));
        self.0.extensions.get(id).ok_or_else(missing)
    }

    /// Sends a
    /// [progress notification](https://modelcontextprotocol.io/specification/2026-07-28/basic/patterns/progress),
    /// unless `progress` does not exceed the last reported value. In a task, sets `statusMessage`.
    pub async fn report_progress(&self, progress: f64, total: Option<f64>, message: &str) {
        if let Some(task) = &self.0.task {
            if self.advance_progress(progress) {
                task.set_progress(progress, total, message);
            }
        } else if let Some(token) = &self.0.progress_token
            && self.advance_progress(progress)
        {
            let has_message = self.revision().has_progress_message() && !message.is_empty();
            let params = ProgressParams {
                progress_token: token.clone(),
                progress,
                total: total.filter(|total| total.is_finite()),
                message: has_message.then(|| message.into()),
            };
            self.send_notification(method::PROGRESS, params).await;
        }
    }

    /// Sends a [log message](https://modelcontextprotocol.io/specification/2026-07-28/server/utilities/logging).
    pub async fn send_log(&self, level: LoggingLevel, data: impl Into<Value>) {
        let min_level = match &self.0.session {
            _ if self.revision().has_request_metadata() => self.0.log_level,
            session => (session.as_ref()).map(|session| session.preferences.lock().log_level),
        };
        if min_level.is_some_and(|min_level| level >= min_level) {
            let params = LogParams {
                level,
                logger: None,
                data: data.into(),
            };
            self.send_notification(method::LOG_MESSAGE, params).await;
        }
    }

    /// Closes the HTTP connection while the handler keeps running, and instructs the client to
    /// [resume the stream](https://modelcontextprotocol.io/specification/2025-11-25/basic/transports#resumability-and-redelivery)
    /// after `retry`. Has no effect if the revision or the transport cannot resume.
    pub async fn close_connection(&self, retry: Duration) {
        if self.revision().has_stream_polling() {
            self.send_event(Event::CloseConnection(retry)).await;
        }
    }

    /// Creates the context of `task`, which sends no messages because it has no response stream.
    pub(crate) fn create_task_context(&self, task: Arc<TaskState>) -> Self {
        let request = &self.0;
        Self(Arc::new(ContextState {
            server_state: request.server_state.clone(),
            input_timeout: request.input_timeout,
            extensions: request.extensions.clone(),
            caller: request.caller.clone(),
            request_bytes: request.request_bytes,
            task: Some(task),
            peer: request.peer,
            session: None,
            events: mpsc::channel(1).0,
            progress_token: None,
            last_progress: Mutex::new(f64::NEG_INFINITY),
            log_level: None,
            traceparent: request.traceparent.clone(),
            round: None,
        }))
    }

    pub(crate) async fn send_notification(&self, method: &str, params: impl Serialize) {
        self.send_event(Event::notification(method, params)).await;
    }

    pub(crate) async fn send_event(&self, event: Event) {
        // `send` fails only after the request has completed, when no more messages are allowed.
        self.0.events.send(event).await.ok();
    }

    fn advance_progress(&self, progress: f64) -> bool {
        let mut last = self.0.last_progress.lock();
        let advances = progress.is_finite() && progress > *last;
        if advances {
            *last = progress;
        }
        advances
    }
}
