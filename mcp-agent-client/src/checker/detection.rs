//! Detects the transport and the revisions that a server supports, by opening each in turn.

use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::{Value, json};
use shared_protocol::conformance::rules::lifecycle::CONNECTS;
use shared_protocol::conformance::rules::sse::ENDPOINT;
use shared_protocol::conformance::rules::stateless::DISCOVER;
use shared_protocol::jsonrpc::code;
use shared_protocol::mcp::method;
use shared_protocol::{Revision, Transport};

use super::client_capabilities::build_main_capabilities;
use super::context::ProbeContext;
use super::context::state::{RevisionScope, RunState};
use super::exchange::{Exchange, get_result};
use super::handshake_failure::{HandshakeFailure, skip_all_rules};
use super::probes::{
    build_unknown_version_request, check_without_credentials, describe_denied_access,
};
use super::reporter::Reporter;
use super::skip::Skip;
use super::timeouts::TimeoutPolicy;
use crate::{Error, ErrorKind, Hint};

pub(super) struct RevisionDetector {
    run: Arc<RunState>,
    transport: Transport,
    /// The timeouts of the most recently opened revision, which the next one starts from.
    timeouts: Arc<TimeoutPolicy>,
    /// The revisions that remain to be tried, the next one last.
    queue: Vec<Revision>,
    /// The revisions that were not tried because an earlier handshake failed.
    untried: Vec<Revision>,
    has_opened_any: bool,
    failures: Vec<HandshakeFailure>,
    /// The revisions that the server intends to support, but in which no probe could run.
    blocked: Vec<Arc<Reporter>>,
    error: Option<Error>,
    /// Set if only one revision is opened. It builds the client's capabilities.
    single_revision: Option<fn(Revision) -> Value>,
}

impl RevisionDetector {
    pub(super) fn new(run: &Arc<RunState>) -> Self {
        let transport = match run.connector.http {
            Some(_) => Transport::Http,
            None => Transport::Stdio,
        };
        Self {
            run: Arc::clone(run),
            transport,
            timeouts: TimeoutPolicy::new(run.options.timeout),
            queue: build_queue(run, transport),
            untried: Vec::new(),
            has_opened_any: false,
            failures: Vec::new(),
            blocked: Vec::new(),
            error: None,
            single_revision: None,
        }
    }

    /// Creates a detector that opens only the first revision that the server supports.
    pub(super) fn for_one_revision(
        run: &Arc<RunState>,
        build_capabilities: fn(Revision) -> Value,
    ) -> Self {
        Self {
            single_revision: Some(build_capabilities),
            ..Self::new(run)
        }
    }

    /// Returns connections in the next revisions that the server supports, or none after the last.
    ///
    /// Over Streamable HTTP, it returns all of them at once. Otherwise it returns one: two processes
    /// of a server may conflict over a port or a file, and many HTTP+SSE servers have one stream.
    pub(super) async fn open_next_revisions(&mut self) -> Vec<ProbeContext> {
        let mut opened = Vec::new();
        while self.error.is_none()
            && (opened.is_empty()
                || self.transport == Transport::Http && self.single_revision.is_none())
        {
            if self.queue.is_empty() && !self.fall_back_to_sse() {
                break;
            }
            // The first revision opens alone, because its failure decides what is tried next.
            let count = match self.transport == Transport::Http && self.has_opened_any {
                true => self.queue.len(),
                false => 1,
            };
            let revisions = self.queue.split_off(self.queue.len().saturating_sub(count));
            self.timeouts = self.timeouts.fork_policy();
            let attempts = revisions
                .into_iter()
                .rev()
                .map(|revision| self.start_handshake(revision));
            for attempt in join_all(attempts).await {
                match attempt {
                    Ok((cx, handshake)) => {
                        opened.extend(self.finish_handshake(cx, handshake).await)
                    }
                    Err(error) => self.error = Some(error),
                }
            }
        }
        opened
    }

    /// Makes `revision` the next one to be opened.
    pub(super) fn queue_revision(&mut self, revision: Revision) {
        self.queue.push(revision);
    }

    async fn start_handshake(
        &self,
        revision: Revision,
    ) -> Result<(ProbeContext, Result<Exchange, Skip>), Error> {
        let scope = RevisionScope::new(
            &self.run,
            revision,
            self.transport,
            &self.timeouts.fork_policy(),
        );
        let capabilities = match self.single_revision {
            Some(build_capabilities) => build_capabilities(revision),
            None => build_main_capabilities(revision, self.run.is_primary_revision(revision)),
        };
        let cx = ProbeContext::connect_transport(&scope, capabilities).await?;
        let handshake = cx.send_handshake().await;
        Ok((cx, handshake))
    }

    /// Returns `cx` if `handshake` has opened its revision, and otherwise closes it.
    async fn finish_handshake(
        &mut self,
        cx: ProbeContext,
        handshake: Result<Exchange, Skip>,
    ) -> Option<ProbeContext> {
        // The next revision does not repeat the long waits of this one.
        self.timeouts = Arc::clone(&cx.scope.timeouts);
        match handshake {
            Err(_) => self.record_missing_endpoint(&cx),
            Ok(handshake)
                if may_have_conflicted(&cx, &handshake)
                    && self.run.connector.processes.disable_prestart().await =>
            {
                self.queue_revision(cx.revision())
            }
            Ok(handshake) => {
                if self.accept_handshake(&cx, handshake).await {
                    self.record_opened(&cx);
                    return Some(cx);
                }
            }
        }
        cx.close_connection().await;
        None
    }

    fn record_opened(&mut self, cx: &ProbeContext) {
        let connector = &self.run.connector;
        cx.reporter().record_pass(&CONNECTS);
        connector.limiter.add_revision();
        if cx.revision().has_handshake() {
            self.run.newest_handshake.get_or_init(|| cx.revision());
        }
        if self.transport == Transport::Stdio
            && !self.has_opened_any
            && self.single_revision.is_none()
        {
            // Each primary revision needs a second process.
            connector.processes.enable_prestart(self.queue.len() + 1);
        }
        self.has_opened_any = true;
    }

    /// Returns the revisions that the server neither opened nor declined, as after a crash.
    pub(super) fn list_interrupted_revisions(&self) -> Vec<Revision> {
        let interrupted = self
            .iter_failures()
            .filter(|failure| !failure.is_declined());
        let revisions = interrupted.map(|failure| failure.reporter.revision);
        revisions.chain(self.untried.iter().copied()).collect()
    }

    /// Returns the unopened revisions to report, and the error that prevented the run.
    pub(super) async fn finish_detection(self) -> (Vec<Arc<Reporter>>, Option<Error>) {
        if self.has_opened_any || !self.blocked.is_empty() || self.error.is_some() {
            for failure in self.iter_failures() {
                let revision = failure.reporter.revision;
                if self.run.options.revisions.contains(&revision) {
                    let note = format_args!("the server does not support {revision}");
                    self.run.diagnostics.add_note(note);
                }
            }
            return (self.blocked, self.error);
        }
        // Among failures of equal priority, the first is reported.
        let failures = self.failures.iter().rev();
        let Some(failure) = failures.max_by_key(|failure| failure.get_report_priority()) else {
            return (Vec::new(), None);
        };
        if failure.is_unauthorized() {
            return self.check_protected_server(failure).await;
        }
        match failure.find_connection_error(&self.run).await {
            Some(error) => (Vec::new(), Some(error)),
            // No clause requires a server to support a given revision.
            None if !self.run.options.revisions.is_empty()
                && failure.is_declined()
                && failure.exchange.is_answered() =>
            {
                let (revision, response) = (failure.reporter.revision, failure.describe_response());
                let message = format!("the server does not support {revision}: {response}");
                let message = self.run.diagnostics.sanitize_text(&message);
                (Vec::new(), Some(Error::new(ErrorKind::Protocol, message)))
            }
            None => (
                vec![failure.report_violation(self.timeouts.get_startup_timeout())],
                None,
            ),
        }
    }

    fn iter_failures(&self) -> impl Iterator<Item = &HandshakeFailure> {
        (self.failures.iter()).filter(|failure| failure.reporter.transport == self.transport)
    }

    async fn accept_handshake(&mut self, cx: &ProbeContext, handshake: Exchange) -> bool {
        let revision = cx.revision();
        if revision.has_handshake() {
            let mut offers = self.run.version_offers.lock();
            offers.insert(revision.to_string(), handshake.clone());
        }
        // A result without a version is checked once, as the requested revision.
        let lacks_version = |result: &Value| !result["protocolVersion"].is_string();
        if revision.has_handshake() && handshake.result().is_some_and(lacks_version) {
            cx.set_handshake(&handshake);
            self.skip_other_handshakes();
        } else if !cx.accept_handshake(&handshake) {
            let offered = get_result(&handshake)["protocolVersion"]
                .as_str()
                .and_then(Revision::from_name);
            if self.single_revision.is_some()
                && let Some(index) = self.queue.iter().position(|other| Some(*other) == offered)
            {
                let offered = self.queue.remove(index);
                self.queue_revision(offered);
            }
            self.record_failure(cx, handshake).await;
            return false;
        }
        true
    }

    async fn record_failure(&mut self, cx: &ProbeContext, exchange: Exchange) {
        let exit_description = cx.connection.describe_exit().await;
        let reporter = Arc::clone(&cx.scope.reporter);
        if !cx.revision().has_handshake() {
            if self.is_stateless_without_discovery(cx, &exchange).await {
                cx.check_rule(&DISCOVER, &exchange)
                    .expect_response(false, "a result");
                let reason = Skip::from_failed_rule(&DISCOVER);
                return self.blocked.push(skip_all_rules(&reporter, &reason));
            }
        } else if let Some(reason) = &exchange.unreadable_reason {
            self.skip_other_handshakes();
            return self.blocked.push(skip_all_rules(&reporter, reason));
        } else if !exchange.is_complete() && exit_description.is_none()
            || matches!(exchange.status(), Some(401 | 403 | 429))
        {
            self.skip_other_handshakes();
        }
        self.failures.push(HandshakeFailure {
            reporter,
            exchange,
            exit_description,
        });
    }

    /// Records an HTTP+SSE stream that sent no valid `endpoint` event.
    fn record_missing_endpoint(&mut self, cx: &ProbeContext) {
        self.queue.clear();
        let get =
            (cx.connection).read_state(|decoder| decoder.transcript.exchanges.first().cloned());
        if let Some(exchange) = get
            && (cx.reporter().has_failed(&ENDPOINT) || exchange.status() == Some(401))
        {
            self.failures.push(HandshakeFailure {
                reporter: Arc::clone(&cx.scope.reporter),
                exchange,
                exit_description: None,
            });
        }
    }

    /// Whether a server that rejected `discover` nevertheless serves stateless requests.
    async fn is_stateless_without_discovery(&self, cx: &ProbeContext, discover: &Exchange) -> bool {
        let is_version_error =
            |exchange: &Exchange| exchange.error_code() == Some(code::UNSUPPORTED_PROTOCOL_VERSION);
        if !discover.is_complete() || is_version_error(discover) {
            return false;
        }
        let send = async |request| {
            let pending = cx.connection.start_request(request).await.ok()?;
            let timeout = cx.timeouts().get_short_timeout();
            Some(pending.wait_within(timeout, |_| false).await)
        };
        let request = cx.build_request(method::TOOLS_LIST, Value::Null);
        let list = send(request.nonconforming()).await;
        if list.is_none_or(|list| get_result(&list)["resultType"].is_null()) {
            return false;
        }
        let rejection = send(build_unknown_version_request(cx, method::TOOLS_LIST)).await;
        !self.has_opened_any || rejection.as_ref().is_some_and(is_version_error)
    }

    fn skip_other_handshakes(&mut self) {
        let has_handshake = |revision: &mut Revision| revision.has_handshake();
        self.untried
            .extend(self.queue.extract_if(.., has_handshake));
    }

    /// <https://modelcontextprotocol.io/specification/2025-11-25/basic/transports#backwards-compatibility>
    fn fall_back_to_sse(&mut self) -> bool {
        let is_missing =
            |failure: &HandshakeFailure| matches!(failure.exchange.status(), Some(400 | 404 | 405));
        let should_fall_back = self.transport == Transport::Http
            && !self.has_opened_any
            && self.blocked.is_empty()
            && self.failures.iter().all(is_missing);
        if should_fall_back {
            self.transport = Transport::Sse;
            self.queue = build_queue(&self.run, Transport::Sse);
            self.run.version_offers.lock().clear();
        }
        should_fall_back
    }

    /// Checks the rules that are observable on a server which rejects the client's credentials.
    async fn check_protected_server(
        &self,
        failure: &HandshakeFailure,
    ) -> (Vec<Arc<Reporter>>, Option<Error>) {
        let (revision, transport) = (failure.reporter.revision, failure.reporter.transport);
        let scope = RevisionScope::new(&self.run, revision, transport, &self.timeouts);
        let cx = ProbeContext::new(&scope, json!({}));
        let outcome = check_without_credentials(&cx).await;
        let message = describe_denied_access(&cx, &failure.exchange).await;
        let error = failure.get_transport_error().cloned().unwrap_or_else(|| {
            let message = self.run.diagnostics.sanitize_text(&message);
            Error::new(ErrorKind::Unauthorized, message).with_hint(Hint::ProvideCredentials)
        });
        let default_reason = Skip::new("the check needs credentials that the server accepts");
        let reason = outcome.err().unwrap_or(default_reason);
        (vec![skip_all_rules(&scope.reporter, &reason)], Some(error))
    }
}

/// Handshake revisions are tried first, newest first, so that a server that allows one session is
/// checked in its newest revision, and so that the stateless probes can use their responses.
fn build_queue(run: &RunState, transport: Transport) -> Vec<Revision> {
    let requested = &run.options.revisions;
    let mut queue = Revision::ALL.to_vec();
    queue.retain(|revision| requested.is_empty() || requested.contains(revision));
    queue.retain(|revision| transport != Transport::Sse || revision.has_sessions());
    queue.sort_by_key(|revision| revision.has_handshake());
    queue
}

/// Whether `handshake` failed in a way that another process of the server may have caused.
fn may_have_conflicted(cx: &ProbeContext, handshake: &Exchange) -> bool {
    // An older server ignores `server/discover`, or rejects it with an arbitrary code.
    match cx.revision().has_handshake() {
        true => !handshake.is_answered() || handshake.has_error_code(&[code::INTERNAL_ERROR]),
        false => cx.connection.read_state(|decoder| decoder.is_stream_closed),
    }
}
