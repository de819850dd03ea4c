//! Matches replies to requests over one transport, and dispatches all other server messages.

mod endpoint;
mod failure;
mod http_sse;
mod pending;
mod rejection;
mod server_requests;
mod stdio;
mod streamable;

use std::{collections::HashMap, sync::Arc, time::Duration};

use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::{Value, json};
use shared_protocol::{Revision, Transport, jsonrpc::Notification, mcp::method};
use tokio::{sync::mpsc::UnboundedSender, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub(super) use self::failure::{
    MAX_RETRIES, RETRY_DELAY, RequestFailure, RequestResult, RetryClass,
};
use self::{endpoint::Endpoint, pending::PendingRequests};
use super::incoming::{IncomingMessage, Reply, parse_messages};
use super::{Error, context::ClientContext, outgoing::OutgoingRequest, result_type::ResultType};
use crate::transport::StderrTail;

/// Timeout for each best-effort step, such as `DELETE`, `notifications/cancelled` or an error body.
const BEST_EFFORT_TIMEOUT: Duration = Duration::from_secs(2);
const STDERR_EXCERPT_BYTES: usize = 4000;

/// One HTTP session, or one child process.
pub(super) struct Connection {
    pub context: Arc<ClientContext>,
    /// Cancelling it stops the background tasks, and the next call opens a new connection.
    pub closed: CancellationToken,
    writer: Writer,
    /// Unused by Streamable HTTP, where each reply arrives in its own response.
    pending: PendingRequests,
    /// Cancellation tokens of the server requests being handled, keyed by the id's JSON text.
    active_handlers: Mutex<HashMap<String, CancellationToken>>,
    /// Tasks that `close` awaits: in-flight cancellations and the child's shutdown.
    tasks: TaskTracker,
}

enum Writer {
    Streamable(Endpoint),
    Sse(Endpoint),
    Stdio(UnboundedSender<Bytes>, StderrTail),
}

/// Sends `notifications/cancelled` when dropped while armed.
struct CancelGuard<'a> {
    connection: &'a Arc<Connection>,
    id: u64,
    is_armed: bool,
}

impl Connection {
    /// Spawns the child process, or creates a Streamable HTTP connection without any I/O.
    pub(super) fn start(context: &Arc<ClientContext>) -> Result<Arc<Self>, Error> {
        let Some(http) = &context.http else {
            return Self::start_stdio(context);
        };
        let endpoint = Endpoint::new(context, http, None);
        Ok(Self::new(context, Writer::Streamable(endpoint)))
    }

    pub(super) fn transport(&self) -> Transport {
        match self.writer {
            Writer::Streamable(_) => Transport::Http,
            Writer::Sse(_) => Transport::Sse,
            Writer::Stdio(..) => Transport::Stdio,
        }
    }

    /// Sets the `MCP-Protocol-Version` of all later messages in the session.
    pub(super) fn set_revision(&self, revision: Revision) {
        if let Writer::Streamable(endpoint) | Writer::Sse(endpoint) = &self.writer {
            endpoint.set_revision(revision);
        }
    }

    pub(super) async fn send_request<T: ResultType>(
        self: &Arc<Self>,
        request: OutgoingRequest<'_>,
    ) -> RequestResult<T> {
        let is_cancelled_by_disconnect = !request.template.revision.has_sessions()
            && matches!(self.writer, Writer::Streamable(_));
        let is_handshake = matches!(request.call.method, method::INITIALIZE | method::DISCOVER);
        let mut cancel_guard = CancelGuard {
            connection: self,
            id: request.id,
            is_armed: !is_cancelled_by_disconnect && !is_handshake,
        };
        let outcome = match &self.writer {
            Writer::Streamable(endpoint) => self.send_streamable_request(endpoint, request).await,
            _ => Box::pin(self.send_shared_request(request)).await,
        };
        // The server may still be executing a request whose reply was lost.
        cancel_guard.is_armed &= outcome.as_ref().is_err_and(RequestFailure::is_interrupted);
        outcome
    }

    /// Sends a notification, ignoring the response, which varies between servers.
    pub(super) async fn send_notification(&self, method: &str) {
        let body = encode_notification(method, None);
        let _ = timeout(self.context.options.timeout, self.send_message(body)).await;
    }

    /// Queues `request` synchronously, so that it is written before stdin closes, and ignores its
    /// reply. Returns false if the transport is not stdio.
    pub(super) fn queue_stdio_request(&self, request: OutgoingRequest<'_>) -> bool {
        let Writer::Stdio(stdin, _) = &self.writer else {
            return false;
        };
        let _ = stdin.send(request.encode_body());
        true
    }

    /// Runs `sending` in a task that [`Self::close`] awaits. Does nothing outside a runtime.
    pub(super) fn spawn_best_effort(&self, sending: impl Future<Output = ()> + Send + 'static) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let sending = async { timeout(BEST_EFFORT_TIMEOUT, sending).await };
            self.tasks.spawn_on(sending, &runtime);
        }
    }

    /// Returns details that may explain a missing reply, to append to an error message.
    pub(super) fn collect_diagnostics(&self) -> String {
        let mut diagnostics = String::new();
        if let Some(unmatched) = self.pending.last_unmatched() {
            diagnostics += &format!("; last unmatched server output: {unmatched}");
        }
        if let Writer::Stdio(_, stderr) = &self.writer {
            let stderr = stderr.format_excerpt(STDERR_EXCERPT_BYTES);
            if !stderr.is_empty() {
                diagnostics += &format!("; end of the server's stderr:\n{stderr}");
            }
        }
        diagnostics
    }

    /// Returns the error that describes the exit of the child process, if it has exited.
    #[cfg(feature = "cli")]
    pub(super) async fn get_exit_error(&self) -> Option<Error> {
        (self.transport() == Transport::Stdio && self.closed.is_cancelled()).then_some(())?;
        self.wait_for_tasks().await;
        self.pending.get_close_error()
    }

    /// Closes the connection immediately. The future awaits its tasks, then deletes the session.
    pub(super) fn close(self: &Arc<Self>) -> impl Future<Output = ()> + use<> {
        let (connection, was_open) = (self.clone(), !self.closed.is_cancelled());
        connection.closed.cancel();
        async move {
            connection.wait_for_tasks().await;
            if was_open && let Writer::Streamable(endpoint) = &connection.writer {
                let _ = timeout(BEST_EFFORT_TIMEOUT, endpoint.delete_session()).await;
            }
        }
    }

    /// Waits for the background tasks of a closed connection.
    pub(super) async fn wait_for_tasks(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }

    fn new(context: &Arc<ClientContext>, writer: Writer) -> Arc<Self> {
        Arc::new(Self {
            context: context.clone(),
            closed: CancellationToken::new(),
            writer,
            pending: PendingRequests::default(),
            active_handlers: Mutex::default(),
            tasks: TaskTracker::new(),
        })
    }

    /// Sends a notification or a response.
    async fn send_message(&self, body: Bytes) -> RequestResult<()> {
        self.pending.record_notification();
        match &self.writer {
            Writer::Stdio(stdin, _) => drop(stdin.send(body)),
            Writer::Streamable(endpoint) | Writer::Sse(endpoint) => {
                let response = endpoint.post_message(body).await?;
                if !response.status().is_success() {
                    return Err(endpoint.classify_rejection(response, 0).await);
                }
            }
        }
        Ok(())
    }

    /// Sends a request over stdio or HTTP+SSE, where all replies share one stream.
    async fn send_shared_request<T: ResultType>(
        self: &Arc<Self>,
        request: OutgoingRequest<'_>,
    ) -> RequestResult<T> {
        let reply = self.pending.register_request(request.id)?;
        match &self.writer {
            Writer::Stdio(stdin, _) => drop(stdin.send(request.encode_body())),
            Writer::Streamable(endpoint) | Writer::Sse(endpoint) => {
                self.post_sse_request(endpoint, request).await?;
            }
        }
        reply.wait_for_reply().await.map(T::from)
    }

    /// Handles server requests and notifications, and passes replies to `on_reply`.
    /// Returns whether `bytes` contained any message.
    fn dispatch_messages(
        self: &Arc<Self>,
        bytes: &[u8],
        mut on_reply: impl FnMut(Reply<'_>),
    ) -> bool {
        let messages = parse_messages(bytes);
        let has_messages = !messages.is_empty();
        for message in messages {
            match message {
                IncomingMessage::Reply(reply) => on_reply(reply),
                IncomingMessage::Request { id, method, params } => {
                    self.handle_server_request(id, method, params)
                }
                IncomingMessage::Notification { method, params } => {
                    if method == method::CANCELLED {
                        self.cancel_handler(params);
                    }
                    self.context.handle_notification(&method, params);
                }
            }
        }
        has_messages
    }

    /// [`Self::dispatch_messages`] for the shared stream of stdio or HTTP+SSE.
    fn dispatch_shared_messages(self: &Arc<Self>, bytes: &[u8]) {
        let has_messages =
            self.dispatch_messages(bytes, |reply| self.pending.resolve_request(reply));
        let first_byte = bytes.trim_ascii_start().first();
        if first_byte.is_some_and(|byte| !has_messages || !matches!(byte, b'{' | b'['))
            && self.transport() == Transport::Stdio
        {
            (self.context.stray_output.lock())
                .get_or_insert_with(|| self.context.format_excerpt(bytes));
        }
        if !has_messages && first_byte.is_some() {
            let excerpt = self.context.format_excerpt(bytes);
            self.pending.record_unmatched(excerpt);
        }
    }
}

fn encode_notification(method: &str, params: Option<Value>) -> Bytes {
    json!(Notification::new(method, params)).to_string().into()
}

impl Drop for CancelGuard<'_> {
    fn drop(&mut self) {
        if !self.is_armed || self.connection.closed.is_cancelled() {
            return;
        }
        let params = json!({ "requestId": self.id, "reason": "the client stopped waiting" });
        let body = encode_notification(method::CANCELLED, Some(params));
        if let Writer::Stdio(stdin, _) = &self.connection.writer {
            // Queued synchronously, so that it is written before stdin closes.
            self.connection.pending.record_notification();
            let _ = stdin.send(body);
        } else {
            let connection = self.connection.clone();
            (self.connection)
                .spawn_best_effort(async move { drop(connection.send_message(body).await) });
        }
    }
}
