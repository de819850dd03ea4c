//! The interface of a probe to one connection, and to the verdicts and state of its revision.

mod control;
mod handshake;
pub(super) mod liveness;
pub(super) mod secondary;
mod sending;
pub(super) mod state;

use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use http::HeaderValue;
use parking_lot::Mutex;
use serde_json::Value;
use shared_protocol::conformance::Rule;
use shared_protocol::{Revision, Transport};
use tokio::sync::OnceCell;

use self::secondary::SecondaryConnection;
use super::catalog::{PROMPTS, RESOURCES, TOOLS};
use super::connection::{Connection, PendingRequest};
use super::context::state::{RevisionScope, RunState};
use super::evidence::EvidenceSource;
use super::exchange::Exchange;
use super::options::Options;
use super::reporter::{Assertion, Reporter};
use super::skip::{ProbeResult, Skip, require_that};
use super::timeouts::TimeoutPolicy;

/// A connection in one revision. Clones refer to the same connection.
#[derive(Clone)]
pub(super) struct ProbeContext {
    pub scope: Arc<RevisionScope>,
    pub connection: Arc<Connection>,
    capabilities: Arc<Value>,
    state: Arc<ClientState>,
}

/// The client-side protocol state of one connection.
#[derive(Default)]
struct ClientState {
    handshake: OnceLock<Exchange>,
    last_id: AtomicU64,
    /// Held while an expired session is replaced, so that concurrent requests share the new one.
    renewal_lock: tokio::sync::Mutex<()>,
    /// Held while the no-op request is tested, so that concurrent probes share the outcome.
    control_lock: tokio::sync::Mutex<()>,
    /// The list method that serves as the no-op request, if `ping` or `server/discover` fails.
    fallback_noop_method: Mutex<Option<&'static str>>,
    get_stream: Mutex<Option<PendingRequest>>,
    /// Held while the GET stream opens, so that concurrent probes share it.
    get_stream_lock: tokio::sync::Mutex<()>,
    secondary: OnceCell<Result<SecondaryConnection, Skip>>,
    /// The connections that the running probes have opened.
    children: Mutex<Vec<ProbeContext>>,
    is_closed: AtomicBool,
}

impl ProbeContext {
    /// Creates a context without starting a process or opening a stream.
    pub(super) fn new(scope: &Arc<RevisionScope>, capabilities: Value) -> Self {
        Self {
            scope: Arc::clone(scope),
            connection: Connection::new(
                &scope.run.connector,
                &scope.reporter,
                &scope.timeouts,
                &scope.call_permits,
            ),
            capabilities: capabilities.into(),
            state: Arc::default(),
        }
    }

    /// Returns the same connection with other `capabilities`, which only a stateless revision allows.
    pub(super) fn with_capabilities(&self, capabilities: Value) -> Self {
        Self {
            capabilities: capabilities.into(),
            ..self.clone()
        }
    }

    pub(super) fn capabilities(&self) -> &Value {
        &self.capabilities
    }

    /// See [`RunState::is_primary_revision`].
    pub(super) fn is_primary_revision(&self) -> bool {
        self.run_state().is_primary_revision(self.revision())
    }

    pub(super) fn revision(&self) -> Revision {
        self.reporter().revision
    }

    pub(super) fn transport(&self) -> Transport {
        self.reporter().transport
    }

    pub(super) fn reporter(&self) -> &Reporter {
        &self.scope.reporter
    }

    pub(super) fn timeouts(&self) -> &TimeoutPolicy {
        &self.scope.timeouts
    }

    pub(super) fn run_state(&self) -> &RunState {
        &self.scope.run
    }

    pub(super) fn options(&self) -> &Options {
        &self.run_state().options
    }

    pub(super) fn session(&self) -> Option<HeaderValue> {
        self.connection.session.lock().clone()
    }

    /// The exchange that opened the connection: `initialize` or `server/discover`.
    pub(super) fn handshake(&self) -> &Exchange {
        (self.state.handshake.get()).expect("a probe runs only after the handshake")
    }

    /// Whether the server declares a capability such as `resources.subscribe`.
    pub(super) fn has_capability(&self, path: &str) -> bool {
        (self.state.handshake.get()).is_some_and(|handshake| handshake.has_capability(path))
    }

    pub(super) fn require_capability(&self, path: &str) -> ProbeResult {
        let reason = format_args!("the server does not declare {path}");
        require_that(self.has_capability(path), reason)
    }

    /// Returns the method of a list that the server declares.
    pub(super) fn find_list_method(&self) -> Option<&'static str> {
        let mut lists = [TOOLS, PROMPTS, RESOURCES].into_iter();
        let declared = lists.find(|list| self.has_capability(list.capability));
        declared.map(|list| list.method)
    }

    /// See [`Reporter::check_rule`].
    pub(super) fn check_rule<'a, E: EvidenceSource>(
        &'a self,
        rule: &'a Rule,
        evidence: E,
    ) -> Assertion<'a, E> {
        self.reporter().check_rule(rule, evidence)
    }
}
