//! The state that outlives a connection: that of the run, and that of one revision.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use shared_protocol::{Revision, Transport};
use tokio::sync::{OnceCell, Semaphore};

use super::liveness::LivenessLog;
use crate::Error;
use crate::checker::callable_tool::CallCache;
use crate::checker::catalog::{Catalog, LISTS};
use crate::checker::connection::{Connector, MAX_IN_FLIGHT_PER_REVISION};
use crate::checker::coverage::CoverageTracker;
use crate::checker::exchange::Exchange;
use crate::checker::inherited::Fingerprint;
use crate::checker::options::Options;
use crate::checker::probes::AnalysisCache;
use crate::checker::reporter::{Diagnostics, Reporter};
use crate::checker::request::ClientRequest;
use crate::checker::schema::SchemaCache;
use crate::checker::skip::{ProbeResult, Skip, require_that};
use crate::checker::timeouts::TimeoutPolicy;
use crate::report::CatalogSize;
use crate::transport::{Settings, Target};

/// The state that all revisions share. It affects no timeout.
pub(crate) struct RunState {
    pub options: Options,
    pub connector: Arc<Connector>,
    pub diagnostics: Arc<Diagnostics>,
    pub schemas: SchemaCache,
    /// The URIs that showed a defect in the handshake revision that read the entire sample.
    pub defective_uris: OnceCell<Vec<String>>,
    pub analyses: AnalysisCache,
    pub coverage: CoverageTracker,
    pub catalog_size: OnceLock<CatalogSize>,
    pub fingerprint: Fingerprint,
    pub liveness: LivenessLog,
    /// The response to `initialize`, by requested version.
    pub version_offers: Mutex<HashMap<String, Exchange>>,
    /// Held during a handshake whose failure must not be due to another probe's session.
    pub negotiation_lock: tokio::sync::Mutex<()>,
    /// The keys of the requests that timed out, which are not sent again.
    timed_out_requests: Mutex<HashSet<String>>,
    /// Why a revision served no request, if the cause is HTTP 401, 403, 429 or 503.
    pub access_error: OnceLock<String>,
    /// Serializes the revisions once messages are large, which bounds their memory.
    pub revision_lock: tokio::sync::Mutex<()>,
    /// Read-locked by each revision that has conforming traffic left to send.
    pub conforming_lock: Arc<tokio::sync::RwLock<()>>,
    /// The newest handshake revision that has been opened.
    pub newest_handshake: OnceLock<Revision>,
}

/// The state that the connections of one revision share. It is freed when their probes end.
pub(crate) struct RevisionScope {
    pub run: Arc<RunState>,
    pub reporter: Arc<Reporter>,
    pub timeouts: Arc<TimeoutPolicy>,
    pub cache: ProbeCache,
    /// Bounds the tool calls in flight.
    pub call_permits: Arc<Semaphore>,
}

/// The responses that several probes need, each requested on first use.
#[derive(Default)]
pub(crate) struct ProbeCache {
    /// In the order of [`LISTS`].
    pub catalogs: [Cached<Catalog>; LISTS.len()],
    pub calls: CallCache,
    /// Read-locked by the probes that must precede the first tool calls, which wait for the write lock.
    pub call_gate: tokio::sync::RwLock<()>,
}

pub(crate) type Cached<T> = OnceCell<Result<Arc<T>, Skip>>;

impl RunState {
    pub(crate) fn new(
        target: &Target,
        settings: &Settings,
        options: &Options,
    ) -> Result<Self, Error> {
        let connector = Connector::new(target, settings, options)?;
        let redactor = match &connector.http {
            Some([client, _]) => client.redactor().clone(),
            None => target.create_redactor(&settings.headers),
        };
        let notes = Mutex::default();
        Ok(Self {
            options: options.clone(),
            connector: connector.into(),
            diagnostics: Arc::new(Diagnostics { redactor, notes }),
            schemas: SchemaCache::default(),
            defective_uris: OnceCell::new(),
            analyses: AnalysisCache::default(),
            coverage: CoverageTracker::default(),
            catalog_size: OnceLock::new(),
            fingerprint: Fingerprint::default(),
            liveness: LivenessLog::default(),
            version_offers: Mutex::default(),
            negotiation_lock: tokio::sync::Mutex::default(),
            timed_out_requests: Mutex::default(),
            access_error: OnceLock::new(),
            revision_lock: tokio::sync::Mutex::default(),
            conforming_lock: Arc::default(),
            newest_handshake: OnceLock::new(),
        })
    }

    /// Declares that the run has at most one request in flight, which then needs no permit.
    pub(crate) fn into_sequential(mut self) -> Self {
        let connector = Arc::get_mut(&mut self.connector).expect("no connection exists yet");
        connector.is_sequential = true;
        self
    }

    /// Whether `revision` is stateless, or the newest handshake revision of the run. The probes
    /// that need another connection, or many requests, run only in these.
    pub(crate) fn is_primary_revision(&self, revision: Revision) -> bool {
        !revision.has_handshake()
            || self
                .newest_handshake
                .get()
                .is_none_or(|newest| *newest == revision)
    }

    pub(super) fn record_timeout(&self, request: &ClientRequest) {
        let key = build_timeout_key(request);
        self.timed_out_requests.lock().insert(key);
    }

    pub(super) fn require_no_earlier_timeout(&self, request: &ClientRequest) -> ProbeResult {
        let keys = self.timed_out_requests.lock();
        let is_new = keys.is_empty() || !keys.contains(&build_timeout_key(request));
        let reason = format_args!("{} timed out earlier", request.method());
        require_that(is_new, reason)
    }
}

impl RevisionScope {
    pub(crate) fn new(
        run: &Arc<RunState>,
        revision: Revision,
        transport: Transport,
        timeouts: &Arc<TimeoutPolicy>,
    ) -> Arc<Self> {
        Arc::new(Self {
            run: Arc::clone(run),
            reporter: Reporter::new(revision, transport, Arc::clone(&run.diagnostics)).into(),
            timeouts: Arc::clone(timeouts),
            cache: ProbeCache::default(),
            call_permits: Semaphore::new(MAX_IN_FLIGHT_PER_REVISION).into(),
        })
    }
}

fn build_timeout_key(request: &ClientRequest) -> String {
    let params = &request.message["params"];
    let [name, uri, cursor] = ["name", "uri", "cursor"].map(|key| &params[key]);
    format!("{} {name} {uri} {cursor}", request.method())
}
