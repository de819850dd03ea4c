//! Opens, renews and closes a connection.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::future::{BoxFuture, join_all};
use http::{HeaderValue, Method};
use serde_json::{Value, json};
use shared_protocol::conformance::finding::Evidence;
use shared_protocol::conformance::rules::lifecycle::INITIALIZED;
use shared_protocol::conformance::rules::sse::{CLOSED_AFTER_RESPONSE, ENDPOINT};
use shared_protocol::conformance::rules::stdio::EXITS;
use shared_protocol::mcp::method;
use shared_protocol::{Transport, headers};

use super::ProbeContext;
use super::state::RevisionScope;
use crate::Error;
use crate::checker::connection::PendingRequest;
use crate::checker::exchange::{Exchange, get_result};
use crate::checker::request::ClientRequest;
use crate::checker::skip::{ProbeResult, Skip};
use crate::checker::validators::run_validators;

impl ProbeContext {
    /// Starts the process or opens the HTTP+SSE stream, and sends no message.
    pub(crate) async fn connect_transport(
        scope: &Arc<RevisionScope>,
        capabilities: Value,
    ) -> Result<Self, Error> {
        let cx = Self::new(scope, capabilities);
        match cx.transport() {
            Transport::Stdio => cx.connection.spawn_process()?,
            Transport::Sse => open_shared_stream(&cx).await,
            Transport::Http => {}
        }
        Ok(cx)
    }

    /// Creates another connection, without a handshake. It is closed when the probe ends.
    pub(crate) async fn create_connection(&self, capabilities: Value) -> Result<Self, Skip> {
        let other = self.connect_other(capabilities).await?;
        self.state.children.lock().push(other.clone());
        Ok(other)
    }

    /// Creates another connection, without a handshake. The caller closes it.
    pub(super) async fn connect_other(&self, capabilities: Value) -> Result<Self, Skip> {
        let other = Self::connect_transport(&self.scope, capabilities).await;
        other.map_err(|error| skip_second_connection(error.message()))
    }

    /// Creates another connection, and completes its handshake. It is closed when the probe ends.
    pub(crate) async fn open_connection(&self, capabilities: Value) -> Result<Self, Skip> {
        let other = self.create_connection(capabilities).await?;
        let handshake = other.send_handshake().await?;
        if !other.accept_handshake(&handshake) {
            return Err(skip_second_connection(&handshake.describe_response()));
        }
        other.send_initialized().await?;
        Ok(other)
    }

    /// Sends this revision's first request. It gives no verdict: the server may lack the revision.
    pub(crate) async fn send_handshake(&self) -> Result<Exchange, Skip> {
        if self.revision().has_handshake() {
            let request = self.build_initialize(self.revision().as_str());
            return self.open_session(request).await;
        }
        let request = self.build_request(method::DISCOVER, Value::Null);
        let discover = self.connection.start_request(request).await?;
        let grace_period = self.timeouts().get_grace_period();
        let has_completed =
            async || (discover.wait_within(grace_period, |_| false).await).is_complete();
        if self.transport() == Transport::Http || has_completed().await {
            return Ok(discover.wait_for_reply().await);
        }
        // An older server may ignore it. A response to a later request proves that it is not slow.
        let ping = self.build_request(method::PING, Value::Null);
        let ping = self.connection.start_request(ping.nonconforming()).await?;
        let timeout = self.timeouts().get_startup_timeout();
        tokio::select! {
            biased;
            exchange = discover.wait_or_abandon(timeout) => return Ok(exchange),
            _ = ping.wait_or_abandon(timeout) => {}
        }
        Ok(discover
            .wait_or_abandon(self.timeouts().get_short_timeout())
            .await)
    }

    /// Sends `request`, and uses the session id of its response for later requests.
    pub(crate) async fn open_session(&self, request: ClientRequest) -> Result<Exchange, Skip> {
        let exchange = self.send_first_request(request).await?;
        if let Some(session) = exchange.get_issued_session()
            && self.transport() == Transport::Http
        {
            *self.connection.session.lock() = Some(session.clone());
        }
        Ok(exchange)
    }

    /// Sends `request` without a verdict, and allows the server time to start.
    pub(crate) async fn send_first_request(
        &self,
        request: ClientRequest,
    ) -> Result<Exchange, Skip> {
        let pending = self.connection.start_request(request).await?;
        Ok(pending
            .wait_or_abandon(self.timeouts().get_startup_timeout())
            .await)
    }

    /// Builds `initialize` for any `version`. The revision of the context must have a handshake.
    pub(crate) fn build_initialize(&self, version: &str) -> ClientRequest {
        let params = json!({
            "protocolVersion": version,
            "capabilities": self.capabilities(),
            "clientInfo": build_client_info(),
        });
        let mut request = self.build_request(method::INITIALIZE, params);
        request.is_conforming = version == self.revision().as_str();
        // No MCP header is sent before a revision is negotiated.
        let request = request.without_header(headers::PROTOCOL_VERSION);
        request.without_header(headers::SESSION_ID)
    }

    /// Sets `handshake` as the connection's handshake if it confirms this revision.
    pub(crate) fn accept_handshake(&self, handshake: &Exchange) -> bool {
        let result = get_result(handshake);
        let discovery_members = ["supportedVersions", "resultType", "capabilities"];
        let is_confirmed = match self.revision().has_handshake() {
            true => result["protocolVersion"] == self.revision().as_str(),
            false => discovery_members.iter().any(|name| !result[name].is_null()),
        };
        if is_confirmed {
            self.set_handshake(handshake);
        }
        is_confirmed
    }

    /// Makes `handshake`, which has a result, the connection's handshake regardless of its version.
    pub(crate) fn set_handshake(&self, handshake: &Exchange) {
        self.state.handshake.get_or_init(|| handshake.clone());
    }

    /// Completes the handshake, in a revision that has one.
    pub(crate) async fn send_initialized(&self) -> ProbeResult {
        if self.revision().has_handshake() {
            let exchange = self
                .send_notification(method::INITIALIZED, Value::Null)
                .await?;
            self.reporter().require_authorized(&exchange)?;
            self.check_rule(&INITIALIZED, &exchange)
                .expect_response(!exchange.has_error_status(), "no HTTP error");
        }
        Ok(())
    }

    /// Ends the session or the process, and validates the transcript.
    pub(crate) async fn close_connection(&self) {
        tokio::join!(
            self.close_children(),
            self.close_secondary(),
            self.close_own_connection()
        );
    }

    async fn close_own_connection(&self) {
        if self.state.is_closed.swap(true, Relaxed) {
            return;
        }
        let has_handshake = self.state.handshake.get().is_some();
        if self.reporter().is_applicable(&CLOSED_AFTER_RESPONSE) {
            self.connection.wait_for_stream_ends().await;
        }
        self.close_get_stream();
        self.delete_session().await;
        if has_handshake && self.connection.has_running_process() {
            check_exit(self).await;
        }
        self.connection.shut_down().await;
        if has_handshake {
            self.update_has_served();
            self.connection.read_state(|decoder| {
                let (coverage, transcript) = (&self.run_state().coverage, &decoder.transcript);
                coverage.record_exchanges(&transcript.exchanges);
                run_validators(self.reporter(), transcript, transcript.find_handshake());
            });
        }
    }

    /// Closes the connections that probes have opened so far.
    pub(crate) fn close_children(&self) -> BoxFuture<'_, ()> {
        let children = std::mem::take(&mut *self.state.children.lock());
        Box::pin(async move {
            join_all(children.iter().map(Self::close_connection)).await;
        })
    }

    /// Sends DELETE if there is a session. Later requests have no session id.
    pub(crate) async fn delete_session(&self) -> Option<Exchange> {
        let session = self.connection.session.lock().take()?;
        let mut request = self.build_http_request(Method::DELETE);
        if self.state.handshake.get().is_none() {
            // The session may belong to another revision.
            request = request.without_header(headers::PROTOCOL_VERSION);
        }
        let request = request.header(headers::SESSION_ID, session);
        let pending = self.connection.transmit_request(request).await;
        Some(pending.wait_until(|exchange| exchange.head.is_some()).await)
    }

    /// Returns the session's GET, which is sent once. Some servers delay its head until an event.
    pub(crate) async fn open_get_stream(&self) -> Result<Exchange, Skip> {
        let _guard = self.state.get_stream_lock.lock().await;
        if let Some(pending) = &*self.state.get_stream.lock() {
            return Ok(pending.get_exchange());
        }
        let request = self.build_http_request(Method::GET).into_listen();
        let pending = self.connection.start_request(request).await?;
        let exchange = pending.wait_for_head().await;
        *self.state.get_stream.lock() = Some(pending);
        Ok(exchange)
    }

    pub(crate) fn close_get_stream(&self) {
        let get_stream = self.state.get_stream.lock();
        get_stream.iter().for_each(PendingRequest::abandon_request);
    }

    /// Opens a new session if the session `rejected` has expired, and returns whether it had. A 404
    /// may also refer to one request only.
    pub(super) async fn renew_session(&self, rejected: &HeaderValue) -> Result<bool, Skip> {
        let _guard = self.state.renewal_lock.lock().await;
        if self.session().as_ref() != Some(rejected) {
            return Ok(true);
        }
        let noop = self.build_noop().nonconforming();
        if self.send_unchecked(noop).await?.status() != Some(404) {
            return Ok(false);
        }
        let initialize = self.build_initialize(self.revision().as_str());
        if self.open_session(initialize).await?.result().is_none() {
            return Ok(false);
        }
        self.close_get_stream();
        *self.state.get_stream.lock() = None;
        let initialized =
            ClientRequest::from_call(self.revision(), None, method::INITIALIZED, Value::Null);
        let _ = self.send_unchecked(initialized).await;
        Ok(true)
    }
}

pub(super) fn build_client_info() -> Value {
    json!({"name": "mcp-agent-check", "version": env!("CARGO_PKG_VERSION")})
}

fn skip_second_connection(cause: &str) -> Skip {
    Skip::new(format!("a second connection could not be opened: {cause}"))
}

/// Opens the stream of HTTP+SSE, and waits for its `endpoint` event.
async fn open_shared_stream(cx: &ProbeContext) {
    let request = ClientRequest::new(Method::GET).into_listen();
    let pending = cx.connection.transmit_request(request).await;
    let get = pending.wait_until(|get| get.events.has_data).await;
    if (cx.connection).read_state(|decoder| decoder.endpoint.is_none()) {
        if get.is_stream() && get.has_success_status() && !cx.reporter().has_failed(&ENDPOINT) {
            cx.check_rule(&ENDPOINT, &get)
                .record_failure("an endpoint event", "no such event");
        }
        let reason = Skip::from_failed_rule(&ENDPOINT);
        cx.connection.set_close_reason(reason);
    }
}

/// Closes stdin, and checks that the process exits.
async fn check_exit(cx: &ProbeContext) {
    if cx.timeouts().is_slow_to_close() {
        let reason = "an earlier process did not exit in time, so this one was not awaited";
        return cx.reporter().record_skip(&EXITS, reason);
    }
    let timeout = cx.timeouts().get_short_timeout();
    let has_exited = cx.connection.wait_for_exit(timeout).await;
    let (sent, received) = ("(end of stdin)".into(), String::new());
    let actual = format_args!("still running after {timeout:.1?}");
    cx.check_rule(&EXITS, Evidence { sent, received })
        .expect_that(has_exited, "the process exits", actual);
    cx.timeouts().record_close(has_exited);
}
