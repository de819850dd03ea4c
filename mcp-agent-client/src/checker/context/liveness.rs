//! Detects that a server has stopped responding, and attributes that to a request.
//!
//! Only a valid request can make an outage a failure. Over HTTP, requests are concurrent and all
//! revisions share one server, so the cause is not necessarily the previous exchange.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;
use shared_protocol::Transport;
use shared_protocol::conformance::rules::jsonrpc::{
    ANSWERED_IN_TIME, STAYS_AVAILABLE, SURVIVES_INVALID, TOOL_WITHIN_TIMEOUT,
};
use shared_protocol::conformance::{Level, Rule};
use shared_protocol::mcp::method;

use super::ProbeContext;
use crate::checker::connection::{Connection, PendingRequest};
use crate::checker::exchange::Exchange;
use crate::checker::request::{ClientRequest, RequestKind};
use crate::checker::skip::{ProbeResult, Skip};

/// The total wait, in request timeouts, before silence can be a failure.
pub(super) const FAILURE_TIMEOUT_FACTOR: u32 = 3;

/// The requests of a run that may stop or block a server.
#[derive(Default)]
pub(crate) struct LivenessLog(Mutex<Vec<ServerLog>>);

/// The state of one stdio process, or of the HTTP server.
#[derive(Default)]
struct ServerLog {
    /// Dangling for the HTTP server.
    process: Weak<Connection>,
    /// The valid long-running requests that have not completed.
    running: Vec<Arc<ClientRequest>>,
    invalid: Vec<InvalidRequest>,
    /// The diagnosis of the current outage, which every request that observes it reports.
    outage: Option<Outage>,
}

struct InvalidRequest {
    request: Arc<ClientRequest>,
    ended_at: Option<Instant>,
    /// The server has responded since it received the request, but may still exit after a delay.
    is_survived: bool,
}

#[derive(Clone)]
struct Outage {
    rule: &'static Rule,
    cause: Exchange,
    /// `None` if the cause is still running, and blocks other requests.
    description: Option<String>,
}

/// Returns the rule that `request` violates if it exceeds the timeout.
pub(crate) fn get_timeout_rule(request: &ClientRequest) -> &'static Rule {
    match request.is_tool_call() {
        true => &TOOL_WITHIN_TIMEOUT,
        false => &ANSWERED_IN_TIME,
    }
}

impl ProbeContext {
    /// Does a round trip, after which the server's earlier messages on that stream have arrived.
    pub(crate) async fn send_barrier(&self) -> ProbeResult {
        self.check_liveness(None).await
    }

    /// Runs `wait`, during which `pending` is a possible cause of an outage.
    pub(crate) async fn track_request<T>(
        &self,
        pending: &PendingRequest,
        wait: impl Future<Output = T>,
    ) -> T {
        let (started_at, request) = (Instant::now(), pending.get_exchange().sent);
        self.update_log(|log| log.record_start(request));
        let output = wait.await;
        let exchange = pending.get_exchange();
        let has_ended = exchange.is_answered() || exchange.unreadable_reason.is_some();
        self.update_log(|log| log.record_end(&exchange.sent, started_at, has_ended));
        output
    }

    /// Sends the no-op request. Without a response, it records the outage and closes the connection.
    /// `trigger` is the exchange that lacks a response.
    pub(super) async fn check_liveness(&self, trigger: Option<&Exchange>) -> ProbeResult {
        let list_method = self.find_list_method().unwrap_or(method::TOOLS_LIST);
        let switch_to_list = || *self.state.fallback_noop_method.lock() = Some(list_method);
        if self
            .run_state()
            .require_no_earlier_timeout(&self.build_noop())
            .is_err()
        {
            switch_to_list();
        }
        let mut noop = self.send_noop(self.build_noop(), 1).await?;
        let is_blocked = self.is_awaiting_response(&noop) && self.is_blocked_by_other(&noop.sent);
        if noop.result().is_none() && noop.sent.method() != list_method && !self.is_stream_closed()
        {
            // A ping that waits behind a slow request is no evidence that the server lacks `ping`.
            if !is_blocked {
                switch_to_list();
            }
            if !noop.is_answered() {
                let may_fail =
                    self.update_log(|log| log.running.is_empty() && log.invalid.is_empty());
                let factor = if may_fail {
                    FAILURE_TIMEOUT_FACTOR - 1
                } else {
                    1
                };
                noop = self
                    .send_noop(self.build_request(list_method, Value::Null), factor)
                    .await?;
            }
        }
        if noop.is_answered() {
            self.reporter().record_pass(&STAYS_AVAILABLE);
            // The server is running, so a request that has ended without a response did not stop it.
            if let Some(ended) = trigger.filter(|trigger| trigger.is_complete()) {
                self.update_log(|log| log.running.retain(|other| !Arc::ptr_eq(other, &ended.sent)));
            }
            return Ok(());
        }
        self.reporter().require_authorized(&noop)?;
        Err(self.report_outage(trigger, &noop).await)
    }

    pub(super) fn require_no_outage(&self) -> ProbeResult {
        let rule = self.update_log(|log| Some(log.outage.as_ref()?.rule));
        rule.map_or(Ok(()), |rule| Err(Skip::from_failed_rule(rule)))
    }

    /// Whether the exchange has no response yet, although one can still arrive.
    pub(crate) fn is_awaiting_response(&self, exchange: &Exchange) -> bool {
        !exchange.is_complete() && !self.is_stream_closed()
    }

    /// Whether a long-running request other than `request` may be occupying the server.
    pub(crate) fn is_blocked_by_other(&self, request: &Arc<ClientRequest>) -> bool {
        self.update_log(|log| log.running.iter().any(|other| !Arc::ptr_eq(other, request)))
    }

    /// Records that the request of `exchange` has exceeded the timeout.
    pub(super) fn record_slow_request(&self, exchange: &Exchange) {
        let expected = format!("a response to {}", exchange.sent.method());
        let actual = format!("no response within {:?}", self.timeouts().request_timeout);
        self.check_rule(get_timeout_rule(&exchange.sent), exchange)
            .record_failure(expected, actual);
    }

    async fn send_noop(
        &self,
        request: ClientRequest,
        timeout_factor: u32,
    ) -> Result<Exchange, Skip> {
        let pending = self
            .send_in_session(request, self.timeouts().request_timeout * timeout_factor)
            .await?;
        Ok(pending.wait_or_abandon(Duration::ZERO).await)
    }

    async fn report_outage(&self, trigger: Option<&Exchange>, noop: &Exchange) -> Skip {
        let is_timeout = self.is_awaiting_response(noop);
        let description = (self.connection.describe_exit().await)
            .unwrap_or_else(|| format!("the next request got {}", noop.describe_response()));
        let Outage {
            rule,
            cause,
            description,
        } = self.update_log(|log| {
            let diagnosis = log.diagnose_outage(trigger.unwrap_or(noop), is_timeout, description);
            log.outage.get_or_insert(diagnosis).clone()
        });
        // A method that stops the server on valid params may do so on invalid params too.
        let is_repeated = *rule == SURVIVES_INVALID
            && cause.sent.kind == RequestKind::Request
            && self.reporter().has_failed(&STAYS_AVAILABLE);
        let rule = if is_repeated { &STAYS_AVAILABLE } else { rule };
        match description {
            _ if is_repeated => {}
            Some(actual) => self
                .check_rule(rule, &cause)
                .record_failure("the server continues to respond", actual),
            None => self.record_slow_request(&cause),
        }
        let reason = Skip::from_failed_rule(rule);
        if *rule != STAYS_AVAILABLE {
            let note = format_args!(
                "some checks were skipped: the server stopped responding (see {})",
                rule.id
            );
            self.reporter().record_unread_reply(note);
        }
        self.connection.set_close_reason(reason.clone());
        reason
    }

    fn is_stream_closed(&self) -> bool {
        self.connection
            .read_state(|decoder| decoder.is_stream_closed)
    }

    fn update_log<T>(&self, update: impl FnOnce(&mut ServerLog) -> T) -> T {
        let process = match self.transport() {
            Transport::Stdio => Arc::downgrade(&self.connection),
            Transport::Http | Transport::Sse => Weak::new(),
        };
        let mut logs = self.run_state().liveness.0.lock();
        match logs.iter_mut().find(|log| log.process.ptr_eq(&process)) {
            Some(log) => update(log),
            None => update(logs.push_mut(ServerLog {
                process,
                ..ServerLog::default()
            })),
        }
    }
}

impl ServerLog {
    fn record_start(&mut self, request: Arc<ClientRequest>) {
        // `initialize` is valid with any version.
        if !request.is_conforming && request.method() != method::INITIALIZE {
            self.invalid.push(InvalidRequest {
                request,
                ended_at: None,
                is_survived: false,
            });
        } else if request.is_long_running() {
            self.running.push(request);
        }
    }

    fn record_end(&mut self, request: &Arc<ClientRequest>, started_at: Instant, is_answered: bool) {
        if let Some(own) = self
            .invalid
            .iter_mut()
            .find(|own| Arc::ptr_eq(&own.request, request))
        {
            (own.ended_at, own.is_survived) = (Some(Instant::now()), is_answered);
        } else if is_answered {
            self.outage = None;
            self.running.retain(|other| !Arc::ptr_eq(other, request));
            self.invalid.retain_mut(|invalid| {
                let is_earlier = invalid
                    .ended_at
                    .is_some_and(|ended_at| ended_at <= started_at);
                invalid.is_survived |= is_earlier;
                // A server may defer the processing of these, or its exit after them.
                !is_earlier
                    || matches!(
                        invalid.request.kind,
                        RequestKind::Malformed | RequestKind::Notification
                    )
            });
        }
    }

    /// Selects the most likely cause. If that is uncertain, it prefers one that is not a failure.
    fn diagnose_outage(&self, trigger: &Exchange, is_timeout: bool, description: String) -> Outage {
        let get_rule = |request: &ClientRequest| request.outage_rule.unwrap_or(&SURVIVES_INVALID);
        let find_invalid = |is_candidate: fn(&InvalidRequest) -> bool| {
            let candidates = self.invalid.iter().filter(|invalid| is_candidate(invalid));
            // Among equal candidates, the last is selected.
            let request = candidates
                .map(|invalid| &invalid.request)
                .max_by_key(|request| {
                    let rule = get_rule(request);
                    rule.list_revisions()
                        .all(|revision| rule.get_level(revision) != Some(Level::Must))
                })?;
            Some((get_rule(request), request))
        };
        let running = self
            .running
            .iter()
            .find(|request| Arc::ptr_eq(request, &trigger.sent));
        let running = running.or(self.running.first());
        let blocking = running.filter(|_| is_timeout);
        let (rule, request) = (blocking.map(|request| (get_timeout_rule(request), request)))
            .or_else(|| find_invalid(|invalid| !invalid.is_survived))
            .or_else(|| find_invalid(|invalid| invalid.request.kind == RequestKind::Malformed))
            .or(running.map(|request| (&STAYS_AVAILABLE, request)))
            .or_else(|| find_invalid(|_| true))
            .unwrap_or((&STAYS_AVAILABLE, &trigger.sent));
        let cause = match Arc::ptr_eq(request, &trigger.sent) {
            true => trigger.clone(),
            false => Exchange {
                sent: Arc::clone(request),
                ..Exchange::default()
            },
        };
        Outage {
            rule,
            cause,
            description: blocking.is_none().then_some(description),
        }
    }
}
