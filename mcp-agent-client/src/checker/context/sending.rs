//! Builds and sends requests, and gives the verdict on a missing response.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use http::Method;
use serde_json::{Value, json};
use shared_protocol::conformance::rules::jsonrpc::{
    ANSWERED, MALFORMED_ANSWERED, NOTIFICATION_UNANSWERED, STAYS_AVAILABLE,
};
use shared_protocol::mcp::{meta_key, method};
use shared_protocol::{Transport, headers};

use super::ProbeContext;
use super::handshake::build_client_info;
use super::liveness::{FAILURE_TIMEOUT_FACTOR, get_timeout_rule};
use crate::checker::connection::PendingRequest;
use crate::checker::exchange::{Exchange, is_success};
use crate::checker::json::get_members;
use crate::checker::request::{ClientRequest, RequestKind};
use crate::checker::skip::Skip;

const MAX_SESSIONS_PER_REQUEST: usize = 8;
/// The minimum time by which a response may trail the response to a later no-op request.
const REORDERING_PERIOD: Duration = Duration::from_millis(200);

impl ProbeContext {
    /// Builds a request with a new id, and with the metadata and headers of this revision. Null
    /// `params` are omitted.
    pub(crate) fn build_request(&self, method: &str, mut params: Value) -> ClientRequest {
        if self.revision().has_request_metadata() && (params.is_null() || params.is_object()) {
            let mut meta = json!({
                meta_key::PROTOCOL_VERSION: self.revision(),
                meta_key::CLIENT_INFO: build_client_info(),
                meta_key::CLIENT_CAPABILITIES: self.capabilities(),
            });
            for (key, value) in get_members(&params["_meta"]) {
                meta[key] = value.clone();
            }
            params["_meta"] = meta;
        }
        let id = self.state.last_id.fetch_add(1, Relaxed) + 1;
        ClientRequest::from_call(self.revision(), Some(id), method, params)
    }

    /// Builds the no-op request, which has no side effects and should succeed.
    pub(crate) fn build_noop(&self) -> ClientRequest {
        self.build_request(self.get_noop_method(), Value::Null)
    }

    pub(crate) fn get_noop_method(&self) -> &'static str {
        match *self.state.fallback_noop_method.lock() {
            Some(method) => method,
            None if self.revision().has_handshake() => method::PING,
            None => method::DISCOVER,
        }
    }

    /// Builds a GET or DELETE request to the MCP endpoint.
    pub(crate) fn build_http_request(&self, http_method: Method) -> ClientRequest {
        ClientRequest::from_method(self.revision(), http_method)
    }

    /// Sends a request and waits for the response, without a verdict or a retry. Skips if a known
    /// outage explains a missing response.
    pub(crate) async fn send_unchecked(&self, request: ClientRequest) -> Result<Exchange, Skip> {
        let timeout = self.timeouts().request_timeout;
        let pending = self.send_once(request, timeout).await?;
        let exchange = pending.wait_or_abandon(Duration::ZERO).await;
        if exchange.head.is_none() && !exchange.is_answered() {
            self.require_no_outage()?;
        }
        Ok(exchange)
    }

    /// Builds a conforming request, and passes it to [`ProbeContext::send_request`].
    pub(crate) async fn call_method(&self, method: &str, params: Value) -> Result<Exchange, Skip> {
        self.send_request(self.build_request(method, params)).await
    }

    /// Sends a request that requires a response. If none arrives, it records the cause and skips.
    pub(crate) async fn send_request(&self, request: ClientRequest) -> Result<Exchange, Skip> {
        self.run_state().require_no_earlier_timeout(&request)?;
        let timeout = self.timeouts().request_timeout;
        let pending = self.send_in_session(request, timeout).await?;
        let mut exchange = pending.get_exchange();
        if self.is_awaiting_response(&exchange) {
            exchange = Box::pin(self.wait_after_timeout(&pending)).await?;
        } else if exchange.result().is_some() {
            self.reporter()
                .record_pass(get_timeout_rule(&exchange.sent));
        }
        self.reporter().require_authorized(&exchange)?;
        if exchange.is_answered() {
            self.reporter().record_pass(&ANSWERED);
            self.reporter().record_pass(&STAYS_AVAILABLE);
            return Ok(exchange);
        }
        self.check_liveness(Some(&exchange)).await?;
        let rule = match exchange.status() {
            // A gateway's timeout is no more conclusive than the checker's.
            Some(504) => get_timeout_rule(&exchange.sent),
            _ if exchange.sent.is_conforming => &ANSWERED,
            Some(400..500) => return Err(Skip::new(exchange.describe_response())),
            _ => &MALFORMED_ANSWERED,
        };
        let expected = format!("a response to {}", exchange.sent.method());
        self.check_rule(rule, &exchange)
            .expect_response(false, expected);
        Err(Skip::from_failed_rule(rule))
    }

    /// Sends a request that the server may reject or ignore. The probe checks either outcome.
    pub(crate) async fn try_request(&self, request: ClientRequest) -> Result<Exchange, Skip> {
        Ok(self.try_requests([request]).await?.remove(0))
    }

    /// Like [`ProbeContext::try_request`], for independent requests. Returns their exchanges in order.
    ///
    /// Over Streamable HTTP they are concurrent. On a shared stream, an error without an id or a
    /// crash can be attributed only if they are sequential, but ignored messages share one wait.
    /// There, the requests that follow a timeout are omitted.
    pub(crate) async fn try_requests(
        &self,
        requests: impl IntoIterator<Item = ClientRequest>,
    ) -> Result<Vec<Exchange>, Skip> {
        let requests = Vec::from_iter(requests);
        let mut trials = Vec::new();
        if self.transport() == Transport::Http {
            let outcomes = join_all(
                requests
                    .into_iter()
                    .map(|request| self.start_trial(request)),
            );
            trials = outcomes.await.into_iter().collect::<Result<_, _>>()?;
        } else {
            for request in requests {
                let (pending, period) = self.start_trial(request).await?;
                let exchange = pending.get_exchange();
                trials.push((pending, period));
                if exchange.sent.kind == RequestKind::Request && !exchange.is_complete() {
                    break;
                }
            }
        }
        let waits = trials
            .iter()
            .map(|(pending, period)| pending.wait_or_abandon(*period));
        let exchanges = join_all(waits).await;
        for exchange in &exchanges {
            self.reporter().require_readable(exchange)?;
            if exchange.sent.kind == RequestKind::Malformed && !exchange.is_complete() {
                self.timeouts().record_dropped_message();
            }
        }
        Ok(exchanges)
    }

    /// Sends a notification. On a shared stream, it returns after the response to a later request.
    pub(crate) async fn send_notification(
        &self,
        method: &str,
        params: Value,
    ) -> Result<Exchange, Skip> {
        let notification = ClientRequest::from_call(self.revision(), None, method, params);
        let exchange = self.try_request(notification).await?;
        self.reporter().record_pass(&NOTIFICATION_UNANSWERED);
        Ok(exchange)
    }

    /// Sends a request, and waits for at most `timeout` without abandoning it. A server may end a
    /// session at any time, which causes a retry.
    pub(crate) async fn send_in_session(
        &self,
        mut request: ClientRequest,
        timeout: Duration,
    ) -> Result<PendingRequest, Skip> {
        for _ in 0..MAX_SESSIONS_PER_REQUEST {
            let started_at = Instant::now();
            let pending = self.send_once(request, timeout).await?;
            let exchange = pending.get_exchange();
            let sent = &exchange.sent;
            if exchange.is_answered() && !sent.is_tool_call() {
                let latency = started_at.elapsed().saturating_sub(exchange.retry_delay);
                self.timeouts().record_latency(latency);
            }
            let session = sent.headers.get(headers::SESSION_ID);
            match session.filter(|_| sent.is_in_session && exchange.status() == Some(404)) {
                Some(session) if self.renew_session(session).await.unwrap_or(false) => {}
                _ => return Ok(pending),
            }
            request = ClientRequest::clone(sent);
            request.headers.remove(headers::SESSION_ID);
        }
        let method = request.method();
        let reason = format!("the server ended each session in which {method} was sent");
        Err(self.reporter().skip_unread(&reason))
    }

    async fn send_once(
        &self,
        request: ClientRequest,
        timeout: Duration,
    ) -> Result<PendingRequest, Skip> {
        let pending = self.connection.start_request(request).await?;
        let wait = async {
            // Over HTTP+SSE, only the head of a POST is certain to arrive for a message other than a request.
            let is_done = |exchange: &Exchange| {
                exchange.unmatched_reply.is_some()
                    || self.needs_barrier(&exchange.sent)
                        && (exchange.head.is_some() || self.transport() == Transport::Stdio)
            };
            if pending
                .wait_within(timeout, is_done)
                .await
                .unmatched_reply
                .is_some()
            {
                pending.wait_or_abandon(Duration::ZERO).await;
            }
        };
        self.track_request(&pending, wait).await;
        Ok(pending)
    }

    /// Whether only the response to a later request can show that the server has processed `request`.
    fn needs_barrier(&self, request: &ClientRequest) -> bool {
        self.transport() != Transport::Http
            && !matches!(request.kind, RequestKind::Request | RequestKind::Http)
    }

    /// Sends `request`, and verifies that the server is running if the response does not show it.
    /// Also returns the time for which a missing response may still arrive.
    async fn start_trial(
        &self,
        request: ClientRequest,
    ) -> Result<(PendingRequest, Duration), Skip> {
        self.run_state().require_no_earlier_timeout(&request)?;
        let (timeouts, kind) = (self.timeouts(), request.kind);
        let needs_barrier = self.needs_barrier(&request);
        let timeout = match self.transport() == Transport::Http || needs_barrier {
            true => timeouts.request_timeout,
            false => timeouts.get_short_timeout(),
        };
        let pending = self.send_in_session(request, timeout).await?;
        let exchange = pending.get_exchange();
        let has_status = exchange.end.is_some() && matches!(exchange.status(), Some(..500));
        if !needs_barrier && (exchange.is_answered() || has_status) {
            return Ok((pending, Duration::ZERO));
        }
        let started_at = Instant::now();
        let liveness = self.check_liveness(Some(&exchange)).await;
        liveness.inspect_err(|_| pending.abandon_request())?;
        let is_queued = self.is_awaiting_response(&pending.get_exchange())
            && self.is_blocked_by_other(&exchange.sent);
        if kind == RequestKind::Request && is_queued {
            pending.abandon_request();
            return Err(Skip::new("a slow request may have blocked the server"));
        }
        let period = match kind {
            RequestKind::Request => REORDERING_PERIOD,
            // The server may process the requests of a batch sequentially.
            RequestKind::Batch => REORDERING_PERIOD + 2 * started_at.elapsed(),
            RequestKind::Malformed => REORDERING_PERIOD.min(timeouts.get_grace_period()),
            _ => Duration::ZERO,
        };
        Ok((pending, period))
    }

    /// Gives the verdict on a request that has exceeded the timeout, and returns a late response.
    ///
    /// The timeout is the checker's own limit, so this is a failure only if no client could use the
    /// method: it runs no application code, has never been answered, and also exceeds a longer wait.
    async fn wait_after_timeout(&self, pending: &PendingRequest) -> Result<Exchange, Skip> {
        let (started_at, timeout) = (Instant::now(), self.timeouts().request_timeout);
        let exchange = pending.get_exchange();
        let (sent, rule) = (&exchange.sent, get_timeout_rule(&exchange.sent));
        let has_handler =
            sent.is_long_running() && (!sent.is_tool_call() || self.is_listed_tool(sent));
        let is_queued = !has_handler && self.is_blocked_by_other(sent);
        let is_first = sent.is_conforming
            && !self.connection.has_exchange(|other| {
                let is_served = is_success(other) || !has_handler && other.is_answered();
                other.index != exchange.index && other.sent.method() == sent.method() && is_served
            });
        let liveness = self.check_liveness(Some(&exchange)).await;
        // A server may do its setup in the first call, such as starting a browser.
        let is_extended = liveness.is_ok() && is_first && !self.reporter().has_failed(rule);
        let extension = match is_extended {
            true => (timeout * (FAILURE_TIMEOUT_FACTOR - 1)).saturating_sub(started_at.elapsed()),
            false => Duration::ZERO,
        };
        let exchange = pending
            .wait_or_abandon(extension.max(REORDERING_PERIOD))
            .await;
        if !exchange.is_complete() {
            self.run_state().record_timeout(sent);
        }
        liveness?;
        if !exchange.is_answered() && !self.is_awaiting_response(&exchange) {
            return Ok(exchange);
        }
        if !exchange.is_answered() && is_extended && !has_handler && !is_queued {
            let actual = format!("no response within {:?}", timeout * FAILURE_TIMEOUT_FACTOR);
            self.check_rule(&ANSWERED, &exchange)
                .record_failure(format!("a response to {}", sent.method()), actual);
            return Err(Skip::from_failed_rule(&ANSWERED));
        }
        if !is_queued {
            self.record_slow_request(&exchange);
        }
        if exchange.is_answered() {
            return Ok(exchange);
        }
        let reason = format!("{} got no response within {timeout:?}", sent.method());
        Err(match sent.is_long_running() {
            true => Skip::new(reason),
            false => self.reporter().skip_unread(&reason),
        })
    }

    fn is_listed_tool(&self, request: &ClientRequest) -> bool {
        let name = request.message["params"]["name"].as_str();
        let messages = self.connection.list_received(0);
        let mut tools = (messages.iter()).flat_map(|entry| entry.message.get_items("tools"));
        tools.any(|tool| tool.key.as_deref() == name)
    }
}
