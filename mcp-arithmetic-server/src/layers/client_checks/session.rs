//! Checks on the handshake and on sessions.

use std::collections::HashSet;

use serde_json::Value;
use shared_protocol::conformance::rules::client::*;
use shared_protocol::mcp::method;
use shared_protocol::{Revision, Transport, headers};

use super::capabilities::DeclaredCapabilities;
use super::context::{
    CheckContext, Outcome, format_client_info, has_method, hash_caller, hash_client, hash_value,
};
use crate::layers::cache::Cache;
use crate::layers::document::JsonNode;
use crate::layers::request::ClientRequest;

const MAX_SESSIONS: usize = 4096;
const MAX_IDS_PER_SESSION: usize = 4096;
const REINITIALIZATION: &str = "`initialize` after HTTP 404";

/// The keys are [`hash_client`] values.
#[derive(Default)]
pub(super) struct SessionChecks {
    peers: Cache<u64, Peer, MAX_SESSIONS>,
    pending_handshakes: Cache<u64, PendingHandshake, MAX_SESSIONS>,
    /// The exchange number of the latest `initialize`.
    last_handshake: usize,
}

struct PendingHandshake {
    id_hash: u64,
    initialized: InitializedState,
}

#[derive(Clone)]
struct Peer {
    client_name: Option<String>,
    revision: Revision,
    /// The exchange number of `initialize`.
    handshake_number: usize,
    initialize_id_hash: u64,
    capabilities: DeclaredCapabilities,
    kind: PeerKind,
    initialized: InitializedState,
    used_id_hashes: HashSet<u64>,
    is_deleted: bool,
    /// The exchange number and the hash of the first request that received HTTP 404.
    expiry: Option<(usize, u64)>,
}

#[derive(Clone, Copy, PartialEq)]
enum PeerKind {
    /// A Streamable HTTP session.
    Session,
    /// A stdio connection or an HTTP+SSE stream.
    Channel,
    /// A caller to which no session id was issued.
    Sessionless,
    /// A caller that omits the session id that was issued to it.
    MissingSessionId,
}

/// The state of `notifications/initialized`.
#[derive(Clone, Copy, PartialEq)]
enum InitializedState {
    Pending,
    /// Reported as missing in the exchange with this number.
    Reported(usize),
    Received,
}

impl SessionChecks {
    pub(super) fn get_client_name(&mut self, request: &ClientRequest) -> Option<String> {
        self.peers.get(&hash_client(request))?.client_name.clone()
    }

    pub(super) fn get_revision(&mut self, request: &ClientRequest) -> Option<Revision> {
        Some(self.peers.get(&hash_client(request))?.revision)
    }

    pub(super) fn check_request(&mut self, context: &mut CheckContext, request: &ClientRequest) {
        if !context.revision.has_handshake() {
            return;
        }
        let (key, name) = (hash_client(request), request.method());
        let peer = self.peers.get_mut(&key);
        if name == method::INITIALIZE {
            self.last_handshake = context.number;
            let handshake = PendingHandshake {
                id_hash: hash_value(request.id()),
                initialized: InitializedState::Pending,
            };
            self.pending_handshakes.insert(key, handshake);
            if peer.is_some_and(|peer| peer.expiry.is_some()) {
                let expected = "`initialize` without a session id";
                context.fail_rule(&NEW_SESSION, expected, "the id of the expired session");
            }
            return;
        }
        let needs_handshake = is_handshake_required(request);
        if let (None, Some(handshake)) = (&peer, self.pending_handshakes.get_mut(&key)) {
            if needs_handshake {
                let expected = "no request before the response to `initialize`";
                context.fail_rule(&INITIALIZE_AWAITED, expected, name);
            } else if name == method::INITIALIZED {
                handshake.initialized = InitializedState::Received;
            }
            return check_cancellation(context, request, handshake.id_hash);
        }
        // An unknown session id may have been issued before the server restarted.
        let has_session_id = request.transport == Transport::Http && request.session().is_some();
        if needs_handshake && (peer.is_some() || !has_session_id) {
            context.check_rule(&INITIALIZE_FIRST, peer.is_some(), "`initialize`", name);
        }
        let Some(peer) = peer else { return };
        if needs_handshake {
            context.pass_rule(&INITIALIZE_AWAITED);
        }
        if peer.kind == PeerKind::MissingSessionId {
            return context.fail_rule(&SESSION_ID, "the issued Mcp-Session-Id", "no such header");
        } else if peer.kind == PeerKind::Session {
            context.pass_rule(&SESSION_ID);
        }
        peer.check_version(context, request);
        peer.check_lifecycle(context, request);
    }

    pub(super) fn track_status(
        &mut self,
        context: &CheckContext,
        request: &ClientRequest,
        status: u16,
    ) {
        // In the stateless revision, HTTP 404 means an unknown method.
        if status == 404
            && context.revision.has_sessions()
            && request.is_request()
            && let Some(peer) = self.peers.get_mut(&hash_client(request))
            && peer.kind == PeerKind::Session
            && !peer.is_deleted
        {
            (peer.expiry).get_or_insert((context.number, hash_request(request)));
        }
    }

    pub(super) fn check_reply(
        &mut self,
        context: &mut CheckContext,
        request: &ClientRequest,
        reply: JsonNode<'_>,
    ) {
        if !context.revision.has_handshake() || !request.is_request() || !reply.is_response() {
            return;
        }
        let key = hash_client(request);
        if request.method() == method::INITIALIZE {
            // Over HTTP, the request had no session when it arrived.
            let pending = &mut self.pending_handshakes;
            let handshake = pending
                .remove(&key)
                .or_else(|| pending.remove(&hash_caller(request)));
            let state = handshake.map_or(InitializedState::Pending, |pending| pending.initialized);
            if let Some(result) = reply.to_value().get("result") {
                self.add_peer(Peer::new(context, request, result, state), request);
            }
        }
        // Checked at the response, so that resending a redirected or rejected request is not a reuse.
        if let Some(peer) = self.peers.get_mut(&key)
            && matches!(peer.kind, PeerKind::Session | PeerKind::Channel)
            && !reply.get("id").to_value().is_null()
        {
            let id_hash = hash_value(request.id());
            let is_unused = !peer.used_id_hashes.contains(&id_hash);
            let actual = format_args!("the reused id {}", request.id());
            let expected = "an id that is new in the session";
            context.check_rule(&UNIQUE_ID, is_unused, expected, actual);
            if peer.used_id_hashes.len() < MAX_IDS_PER_SESSION {
                peer.used_id_hashes.insert(id_hash);
            }
        }
    }

    pub(super) fn finish_checks(&mut self, outcomes: &mut Vec<Outcome>) {
        let peers = self.peers.drain().map(|(_, peer)| peer);
        for peer in peers.filter(|peer| peer.kind == PeerKind::Session) {
            let number = peer.expiry.map_or(peer.handshake_number, |expiry| expiry.0);
            let (rule, is_met, expected) = match peer.expiry {
                Some(_) => (&NEW_SESSION, self.last_handshake > number, REINITIALIZATION),
                None => (&SESSION_DELETED, peer.is_deleted, "a session DELETE"),
            };
            let mut context = CheckContext::new(number, peer.revision, Transport::Http);
            context.check_rule(rule, is_met, expected, "none");
            outcomes.extend(context.outcomes);
        }
    }

    fn add_peer(&mut self, peer: Peer, request: &ClientRequest) {
        if peer.kind == PeerKind::Session {
            let mut caller = peer.clone();
            caller.kind = PeerKind::MissingSessionId;
            self.peers.insert(hash_caller(request), caller);
        }
        self.peers.insert(hash_client(request), peer);
    }
}

impl Peer {
    fn new(
        context: &CheckContext,
        request: &ClientRequest,
        result: &Value,
        initialized: InitializedState,
    ) -> Self {
        let client_capabilities = request.get_param("/capabilities");
        Self {
            client_name: format_client_info(request),
            revision: context.revision,
            handshake_number: context.number,
            initialize_id_hash: hash_value(request.id()),
            capabilities: DeclaredCapabilities::new(client_capabilities, &result["capabilities"]),
            kind: match (request.transport, request.session()) {
                (Transport::Http, Some(_)) => PeerKind::Session,
                (Transport::Http, None) => PeerKind::Sessionless,
                _ => PeerKind::Channel,
            },
            initialized,
            used_id_hashes: HashSet::new(),
            is_deleted: false,
            expiry: None,
        }
    }

    fn check_version(&self, context: &mut CheckContext, request: &ClientRequest) {
        let expected = format_args!("MCP-Protocol-Version: {}", self.revision);
        let Some(version) = request.get_header(headers::PROTOCOL_VERSION) else {
            return context.check_rule(&VERSION_HEADER, false, expected, "no such header");
        };
        context.pass_rule(&VERSION_HEADER);
        if self.kind == PeerKind::Session {
            let is_negotiated = version == self.revision.as_str();
            context.check_rule(&NEGOTIATED_VERSION, is_negotiated, expected, version);
        }
    }

    fn check_lifecycle(&mut self, context: &mut CheckContext, request: &ClientRequest) {
        let needs_handshake = is_handshake_required(request);
        self.is_deleted |= request.verb == http::Method::DELETE;
        if has_method(request, method::INITIALIZED) {
            if let InitializedState::Reported(number) = self.initialized {
                (context.outcomes).push(Outcome::Retracted(number, &INITIALIZED));
            }
            self.initialized = InitializedState::Received;
            context.pass_rule(&INITIALIZED);
        } else if needs_handshake && self.initialized == InitializedState::Pending {
            self.initialized = InitializedState::Reported(context.number);
            let expected = "`notifications/initialized`";
            context.fail_rule(&INITIALIZED, expected, request.method());
        }
        if self.kind != PeerKind::Sessionless {
            check_cancellation(context, request, self.initialize_id_hash);
        }
        self.capabilities.check_request(context, request);
        // Other requests may have been in flight when the 404 was sent, but a repetition was not.
        let is_repeated = |(_, request_hash)| request_hash == hash_request(request);
        if needs_handshake && self.expiry.is_some_and(is_repeated) {
            let actual = "the same request in the expired session";
            context.fail_rule(&NEW_SESSION, REINITIALIZATION, actual);
        }
    }
}

fn check_cancellation(context: &mut CheckContext, request: &ClientRequest, initialize_id: u64) {
    if request.method() == method::CANCELLED {
        let is_other = hash_value(request.get_param("/requestId")) != initialize_id;
        let (expected, actual) = ("the id of another request", "the id of `initialize`");
        context.check_rule(&INITIALIZE_NOT_CANCELLED, is_other, expected, actual);
    }
}

fn is_handshake_required(request: &ClientRequest) -> bool {
    request.is_request() && request.method() != method::PING
}

fn hash_request(request: &ClientRequest) -> u64 {
    hash_value((request.method(), request.get_param("")))
}
