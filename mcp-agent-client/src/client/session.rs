//! A connection with a negotiated revision.

use std::{sync::Arc, time::Duration};

use serde_json::{json, value::RawValue};
use shared_protocol::{Transport, mcp::method};
use tokio::sync::OnceCell;
use tokio_util::{sync::DropGuard, task::task_tracker::TaskTrackerToken};

use super::connection::{Connection, RequestResult, RetryClass};
use super::outgoing::{Call, OutgoingRequest, RequestTemplate};
use super::{ServerDescription, result_type::ResultType};

const PING_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Session {
    pub connection: Arc<Connection>,
    pub server: Arc<ServerDescription>,
    template: RequestTemplate,
    /// Whether the GET stream is open. Unset until the first attempt.
    is_stream_open: OnceCell<bool>,
    _close_guard: DropGuard,
}

impl Session {
    pub(super) fn new(
        connection: Arc<Connection>,
        close_guard: DropGuard,
        server: ServerDescription,
    ) -> Self {
        connection.set_revision(server.revision);
        Self {
            template: RequestTemplate::new(&connection.context.options, server.revision),
            server: Arc::new(server),
            is_stream_open: OnceCell::new(),
            _close_guard: close_guard,
            connection,
        }
    }

    pub(super) fn send_request<'a, T: ResultType>(
        &'a self,
        id: u64,
        call: &'a Call<'a>,
    ) -> impl Future<Output = RequestResult<T>> {
        let template = &self.template;
        self.connection
            .send_request(OutgoingRequest { id, call, template })
    }

    /// Sends `tasks/cancel` without waiting for the reply, and drops `token` when that is done.
    pub(super) fn cancel_task(self: Arc<Self>, task_id: &str, token: TaskTrackerToken) {
        let (task_id, connection) = (task_id.to_owned(), self.connection.clone());
        let (id, params) = (
            connection.context.allocate_id(),
            format!(r#""taskId":{}"#, json!(task_id)),
        );
        let (call, template) = (&Call::new(method::TASKS_CANCEL, &params), &self.template);
        if connection.queue_stdio_request(OutgoingRequest { id, call, template }) {
            return;
        }
        connection.spawn_best_effort(async move {
            let _token = token;
            let call = Call {
                name: Some(&task_id),
                ..Call::new(method::TASKS_CANCEL, &params)
            };
            drop(self.send_request::<Box<RawValue>>(id, &call).await);
        });
    }

    /// Whether the server also rejects a `ping` with a session error.
    pub(super) async fn is_expired(&self) -> bool {
        let (clock, limit) = (&self.connection.context.clock, self.get_ping_timeout());
        let expired = [RetryClass::SessionExpired, RetryClass::SessionSuspect];
        let outcome = clock.run_with_timeout(limit, self.send_ping()).await;
        matches!(outcome, Some(Err(failure)) if expired.contains(&failure.retry_class))
    }

    /// Returns whether the server can send messages outside responses. Only Streamable HTTP with
    /// a handshake revision needs a GET stream for that.
    pub(super) async fn ensure_get_stream(&self) -> bool {
        let open = || Box::pin(async { self.open_stream().await == Some(true) });
        !self.is_get_stream_required() || *self.is_stream_open.get_or_init(open).await
    }

    /// Like [`Self::ensure_get_stream`], but before `initialized`, so a rejection is not recorded.
    pub(super) async fn open_get_stream_early(&self) {
        if self.is_get_stream_required()
            && let Some(is_open) = self.open_stream().await
        {
            let _ = self.is_stream_open.set(is_open);
        }
    }

    fn is_get_stream_required(&self) -> bool {
        self.server.revision.has_sessions() && self.server.transport == Transport::Http
    }

    /// Returns whether the stream stays open, or `None` if the server rejected the GET.
    async fn open_stream(&self) -> Option<bool> {
        let stream = self.connection.spawn_get_stream().await?;
        let context = &self.connection.context;
        let mut ping = std::pin::pin!(self.send_ping());
        let limit = self.get_ping_timeout();
        let reply = context.clock.run_with_timeout(limit, &mut ping).await;
        if reply.is_some() {
            return Some(true);
        }
        stream.cancel();
        context.emit_warning("closed the GET stream, which blocks the server's responses");
        context.clock.run_with_timeout(limit, ping).await;
        Some(false)
    }

    fn get_ping_timeout(&self) -> Duration {
        PING_TIMEOUT.min(self.connection.context.options.timeout / 3)
    }

    async fn send_ping(&self) -> RequestResult<Box<RawValue>> {
        let id = self.connection.context.allocate_id();
        self.send_request(id, &Call::new(method::PING, "")).await
    }
}
