//! Checks on in-flight requests: ids, progress tokens, responses and cancellation.

use std::collections::HashMap;

use serde_json::Value;
use shared_protocol::Transport;
use shared_protocol::conformance::rules::client::*;
use shared_protocol::jsonrpc::code;
use shared_protocol::mcp::method;

use super::context::{CheckContext, Outcome, hash_client, hash_value};
use crate::layers::cache::Cache;
use crate::layers::document::JsonNode;
use crate::layers::request::ClientRequest;

const CACHE_CAPACITY: usize = 4096;

/// The `u64` values are hashes of ids and tokens.
#[derive(Default)]
pub(super) struct RequestChecks {
    /// The ids of stdio requests, and whether each is still pending.
    stdio_ids: Cache<u64, bool, CACHE_CAPACITY>,
    /// The progress token of each open exchange, by exchange number.
    progress_tokens: HashMap<usize, u64>,
    server_request_ids: Cache<u64, (), CACHE_CAPACITY>,
    /// The requests that will get no response and have not been cancelled.
    hung_requests: Cache<u64, CheckContext, CACHE_CAPACITY>,
}

impl RequestChecks {
    pub(super) fn check_request(&mut self, context: &mut CheckContext, request: &ClientRequest) {
        if request.is_request() {
            self.check_id(context, request);
            self.check_progress_token(context, request);
        } else if request.is_response() {
            self.check_response(context, request);
        } else if request.method() == method::CANCELLED {
            self.check_cancellation(context, request);
        }
    }

    pub(super) fn track_reply(
        &mut self,
        context: &CheckContext,
        request: &ClientRequest,
        reply: JsonNode<'_>,
    ) {
        if reply.is_response() {
            self.release_token(context.number);
            self.release_id(request, request.id());
        } else if reply.get("id").exists() {
            let id_hash = hash_value(reply.get("id").to_value());
            self.server_request_ids.insert(id_hash, ());
        }
    }

    pub(super) fn track_hang(&mut self, context: &CheckContext, request: &ClientRequest) {
        self.release_token(context.number);
        // Over HTTP without sessions, a client cancels by closing the connection.
        let needs_message = context.revision.has_sessions() || request.transport != Transport::Http;
        if request.is_request() && request.method() != method::INITIALIZE && needs_message {
            let deferred = CheckContext::new(context.number, context.revision, context.transport);
            let key = hash_id(request, request.id());
            self.hung_requests.insert(key, deferred);
        }
    }

    pub(super) fn release_token(&mut self, number: usize) {
        self.progress_tokens.remove(&number);
    }

    pub(super) fn finish_checks(&mut self, outcomes: &mut Vec<Outcome>) {
        for (_, mut context) in self.hung_requests.drain() {
            context.fail_rule(&TIMEOUT_CANCELLED, "`notifications/cancelled`", "none");
            outcomes.extend(context.outcomes);
        }
    }

    /// Covers stdio only: stateless HTTP clients are indistinguishable, and sessions have a stricter check.
    fn check_id(&mut self, context: &mut CheckContext, request: &ClientRequest) {
        if request.transport == Transport::Stdio {
            let (id, expected) = (request.id(), "an id that no pending request has");
            let is_in_use = self.stdio_ids.insert(hash_id(request, id), true) == Some(true);
            if !context.revision.has_sessions() {
                context.check_rule(&UNIQUE_ID, !is_in_use, expected, id);
            }
        }
    }

    fn check_progress_token(&mut self, context: &mut CheckContext, request: &ClientRequest) {
        let token = request.get_meta("progressToken");
        if token.is_null() {
            return;
        }
        let expected = "a string or an integer";
        context.check_rule(&PROGRESS_TOKEN, is_valid_id(token), expected, token);
        if request.session().is_some() {
            let key = hash_id(request, token);
            let is_unused = self.progress_tokens.values().all(|other| *other != key);
            let expected = "a token that no pending request has";
            context.check_rule(&PROGRESS_TOKEN, is_unused, expected, token);
            self.progress_tokens.insert(context.number, key);
        }
    }

    fn check_response(&mut self, context: &mut CheckContext, response: &ClientRequest) {
        let (id, error_code) = (response.id(), &response.message()["error"]["code"]);
        let is_unreadable_id = id.is_null()
            && (error_code == code::PARSE_ERROR || error_code == code::INVALID_REQUEST);
        let is_valid = is_unreadable_id || may_contain(&self.server_request_ids, hash_value(id));
        let expected = "the id of a request from the server";
        context.check_rule(&RESPONSE_ID, is_valid, expected, id);
    }

    fn check_cancellation(&mut self, context: &mut CheckContext, request: &ClientRequest) {
        let id = request.get_param("/requestId");
        let key = hash_id(request, id);
        // Over HTTP, a cancellation can arrive before its request, or without it.
        let was_sent = request.transport != Transport::Stdio || may_contain(&self.stdio_ids, key);
        let (is_valid, expected) = (is_valid_id(id) && was_sent, "the id of an earlier request");
        context.check_rule(&CANCELS_OWN_REQUEST, is_valid, expected, id);
        self.release_id(request, id);
        if self.hung_requests.remove(&key).is_some() {
            context.pass_rule(&TIMEOUT_CANCELLED);
        }
    }

    fn release_id(&mut self, request: &ClientRequest, id: &Value) {
        if request.transport == Transport::Stdio
            && let Some(is_pending) = self.stdio_ids.get_mut(&hash_id(request, id))
        {
            *is_pending = false;
        }
    }
}

/// Hashes an id or a progress token, scoped to the client that sent `request`.
pub(super) fn hash_id(request: &ClientRequest, id: &Value) -> u64 {
    hash_value((hash_client(request), id))
}

/// Also true if `cache` is full, since it may have evicted `key`.
fn may_contain<T>(cache: &Cache<u64, T, CACHE_CAPACITY>, key: u64) -> bool {
    cache.len() == cache.capacity() || cache.contains_key(&key)
}

fn is_valid_id(value: &Value) -> bool {
    value.is_string() || value.as_f64().is_some_and(|number| number.fract() == 0.0)
}
