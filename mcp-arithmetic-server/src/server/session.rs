//! Per-client state: an HTTP session, or one stdio or HTTP+SSE connection.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use futures_util::stream::AbortHandle;
use parking_lot::Mutex;
use shared_protocol::jsonrpc::{ErrorObject, RequestId};
use shared_protocol::mcp::LoggingLevel;
use shared_protocol::{RawJson, Revision};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::capability::DeclaredCapabilities;

pub(crate) struct Session {
    /// Set by `initialize`, which the stateless revision does not have.
    pub handshake: OnceLock<Peer>,
    pub preferences: Mutex<Preferences>,
    /// Cancelled when the client's input ends or the server shuts down.
    pub closing: CancellationToken,
    pub responder_state: OnceLock<Box<dyn Any + Send + Sync>>,
    pending: Mutex<PendingRequests>,
}

/// The revision and capabilities of a request's sender.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Peer {
    pub revision: Revision,
    pub capabilities: DeclaredCapabilities,
}

pub(crate) struct Preferences {
    pub log_level: LoggingLevel,
    pub subscriptions: BTreeSet<String>,
}

pub(crate) type ClientResponse = Result<RawJson, ErrorObject>;

/// Unregisters a pending request from its session when dropped.
pub(crate) struct RequestGuard {
    session: Arc<Session>,
    pub key: i64,
}

#[derive(Default)]
struct PendingRequests {
    last_key: i64,
    /// Not keyed by request id, because a non-conforming client may reuse an id.
    inbound: BTreeMap<i64, (RequestId, AbortHandle)>,
    outbound: BTreeMap<i64, oneshot::Sender<ClientResponse>>,
}

impl Peer {
    pub(crate) fn without_capabilities(revision: Revision) -> Self {
        let capabilities = DeclaredCapabilities::default();
        Self {
            revision,
            capabilities,
        }
    }
}

impl Session {
    pub(crate) fn new(closing: CancellationToken) -> Arc<Self> {
        Arc::new(Self {
            handshake: OnceLock::new(),
            preferences: Mutex::new(Preferences {
                log_level: LoggingLevel::Info,
                subscriptions: BTreeSet::new(),
            }),
            closing,
            responder_state: OnceLock::new(),
            pending: Mutex::default(),
        })
    }

    /// Registers the running client request `id`, so that it can be cancelled.
    pub(crate) fn track_request(
        self: &Arc<Self>,
        id: RequestId,
        abort: AbortHandle,
    ) -> RequestGuard {
        self.register_request(|pending, key| drop(pending.inbound.insert(key, (id, abort))))
    }

    pub(crate) fn cancel_request(&self, id: &RequestId) {
        let pending = self.pending.lock();
        let matching = (pending.inbound.values()).filter(|(running, _)| running == id);
        matching.for_each(|(_, abort)| abort.abort());
    }

    /// Registers a server-to-client request, which must use the guard's `key` as its id.
    pub(crate) fn expect_response(
        self: &Arc<Self>,
    ) -> (RequestGuard, oneshot::Receiver<ClientResponse>) {
        let (sender, receiver) = oneshot::channel();
        let guard =
            self.register_request(|pending, key| drop(pending.outbound.insert(key, sender)));
        (guard, receiver)
    }

    /// Discards a response with an unknown `id`, because it may have raced with a cancellation.
    pub(crate) fn deliver_response(&self, id: &RequestId, response: ClientResponse) {
        if let RequestId::Integer(key) = id
            && let Some(sender) = self.pending.lock().outbound.remove(key)
        {
            sender.send(response).ok();
        }
    }

    pub(crate) fn has_running_requests(&self) -> bool {
        !self.pending.lock().inbound.is_empty()
    }

    pub(crate) fn list_running_requests(&self) -> Vec<RequestId> {
        (self.pending.lock().inbound.values())
            .map(|(id, _)| id.clone())
            .collect()
    }

    pub(crate) fn terminate(&self) {
        (self.pending.lock().inbound.values()).for_each(|(_, abort)| abort.abort());
        self.closing.cancel();
    }

    fn register_request(
        self: &Arc<Self>,
        insert: impl FnOnce(&mut PendingRequests, i64),
    ) -> RequestGuard {
        let mut pending = self.pending.lock();
        pending.last_key += 1;
        let key = pending.last_key;
        insert(&mut pending, key);
        RequestGuard {
            session: self.clone(),
            key,
        }
    }
}

impl Drop for RequestGuard {
    fn drop(&mut self) {
        let mut pending = self.session.pending.lock();
        pending.inbound.remove(&self.key);
        pending.outbound.remove(&self.key);
    }
}
