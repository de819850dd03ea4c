//! Assigns each message on a server's single stream to one HTTP response.

use std::collections::VecDeque;

use bytes::Bytes;
use serde_json::value::RawValue;
use shared_protocol::jsonrpc::RequestId;
use shared_protocol::mcp::{meta_key, method};
use tokio::sync::mpsc;

use crate::proxy::message::{
    ClientMessage, MessageKind, ServerMessage, encode_id, get_member, get_members,
    list_response_ids, replace_values,
};

/// Beyond this, the server's stream is not read until the client has caught up.
pub(super) const QUEUE_LENGTH: usize = 8;
const MAX_ABANDONED_IDS: usize = 1024;
const MAX_BACKLOG_LENGTH: usize = 256;
const MAX_BACKLOG_BYTES: usize = 4 << 20;

/// A message for an HTTP response.
pub(super) enum Delivery {
    Message(Bytes),
    /// The last message, with its error code.
    Response(Bytes, Option<i64>),
    /// The proxy's own error response, after the channel has closed.
    Failure(Bytes),
}

/// The requests that wait for a message from one server process or stream.
#[derive(Default)]
pub(super) struct Router {
    /// Whether the requests come from unrelated stateless clients, and not from one session.
    pub is_shared: bool,
    /// Set when the channel has closed, after which a new route would wait forever.
    pub is_closed: bool,
    /// Oldest first.
    pub routes: Vec<Route>,
    pub get_stream: Option<mpsc::Sender<Delivery>>,
    /// The messages that arrived while the session had no open stream.
    pub backlog: VecDeque<Bytes>,
    route_count: u64,
    /// A late response to one of these must not reach a later request with the same id.
    abandoned_ids: VecDeque<RequestId>,
}

pub(super) struct Route {
    pub number: u64,
    pub sender: mpsc::Sender<Delivery>,
    pub kind: MessageKind,
    /// The unanswered ids, as the server knows them.
    pub ids: Vec<RequestId>,
    /// The client's id, if the server knows the request by an alias.
    client_id: Option<RequestId>,
    token: Option<RequestId>,
    client_token: Option<RequestId>,
    is_subscription: bool,
    has_log_level: bool,
    accepts_events: bool,
}

impl Route {
    pub(super) fn get_client_id(&self) -> Option<&RequestId> {
        let own_id = || self.ids.first().filter(|_| self.kind != MessageKind::Batch);
        self.client_id.as_ref().or_else(own_id)
    }

    /// Replaces this route's aliases among `values`, which borrow from `line`.
    fn restore_aliases(&self, line: &Bytes, values: [Option<&RawValue>; 3]) -> Bytes {
        let [id, subscription_id, token] = values;
        let pairs = [
            (id, &self.client_id),
            (subscription_id, &self.client_id),
            (token, &self.client_token),
        ];
        let edits =
            (pairs.into_iter()).filter_map(|(old, new)| Some((old?, encode_id(new.as_ref()?))));
        match Vec::from_iter(edits) {
            edits if edits.is_empty() => line.clone(),
            edits => replace_values(line, edits),
        }
    }
}

impl Router {
    /// Adds a route for `message`. Returns its number and the bytes for the server, which differ
    /// from `body` only if the id or the progress token is in use by another request.
    pub(super) fn add_route(
        &mut self,
        message: &ClientMessage,
        body: &Bytes,
        sender: mpsc::Sender<Delivery>,
        accepts_events: bool,
    ) -> (u64, Bytes) {
        self.route_count += 1;
        let mut route = Route {
            number: self.route_count,
            sender,
            kind: message.kind,
            ids: message.ids.clone(),
            client_id: None,
            token: message.progress_token.and_then(RequestId::from_json),
            client_token: None,
            is_subscription: message.method == method::SUBSCRIPTIONS_LISTEN,
            has_log_level: message.has_log_level,
            accepts_events,
        };
        let create_alias = || RequestId::from(format!("mcp-agent-proxy-{}", self.route_count));
        let mut edits = Vec::new();
        if let ([id], false) = (&mut route.ids[..], message.kind == MessageKind::Batch)
            && (self.find_route(id).is_some() || self.abandoned_ids.contains(id))
            && let [Some(old)] = get_members(body, ["id"])
        {
            route.client_id = Some(std::mem::replace(id, create_alias()));
            edits.push((old, encode_id(id)));
        }
        if let (Some(token), Some(old)) = (&mut route.token, message.progress_token)
            && self.find_token(token).is_some()
        {
            route.client_token = Some(std::mem::replace(token, create_alias()));
            edits.push((old, encode_id(token)));
        }
        self.routes.push(route);
        match edits.is_empty() {
            true => (self.route_count, body.clone()),
            false => (self.route_count, replace_values(body, edits)),
        }
    }

    /// Removes a route that is still unanswered.
    pub(super) fn abandon_route(&mut self, number: u64) -> Option<Route> {
        let index = self
            .routes
            .iter()
            .position(|route| route.number == number)?;
        let route = self.routes.remove(index);
        self.abandoned_ids.extend(route.ids.iter().cloned());
        let excess = self.abandoned_ids.len().saturating_sub(MAX_ABANDONED_IDS);
        self.abandoned_ids.drain(..excess);
        Some(route)
    }

    /// Returns the response that is to carry `line`, or `None` if it was stored or discarded.
    pub(super) fn route_message(
        &mut self,
        line: Bytes,
    ) -> Option<(mpsc::Sender<Delivery>, Delivery)> {
        let message = ServerMessage::parse(&line);
        let index = match &message.method {
            None => return self.route_response(&line, &message),
            Some(_) if message.id.is_some() => None,
            Some(name) => {
                let token = get_member(message.params, "progressToken");
                let meta = get_member(message.params, "_meta");
                let subscription_id = get_member(meta, meta_key::SUBSCRIPTION_ID);
                let is_cancellation = self.is_shared && name == method::CANCELLED;
                let id = get_member(message.params.filter(|_| is_cancellation), "requestId");
                let parse_id = |raw: Option<_>| raw.and_then(RequestId::from_json);
                let index = match (parse_id(subscription_id.or(id)), parse_id(token)) {
                    (Some(id), _) => Some(self.find_route(&id)),
                    (_, Some(token)) => Some(self.find_token(&token)),
                    _ => None,
                };
                match index {
                    Some(Some(index)) => Some((index, [id, subscription_id, token])),
                    // Its client has disconnected.
                    Some(None) if self.is_shared => return None,
                    _ => None,
                }
            }
        };
        let Some((index, values)) = index else {
            return self.route_unrelated(&line, message.method.as_deref());
        };
        let delivery = Delivery::Message(self.routes[index].restore_aliases(&line, values));
        // A server ends a subscription by cancelling it.
        match values[0] {
            Some(_) => Some((self.routes.remove(index).sender, delivery)),
            None => Some((self.routes[index].sender.clone(), delivery)),
        }
    }

    fn route_response(
        &mut self,
        line: &Bytes,
        message: &ServerMessage,
    ) -> Option<(mpsc::Sender<Delivery>, Delivery)> {
        let ids = match message.get_response_id() {
            Some(id) => vec![id],
            None => list_response_ids(line),
        };
        let is_invalid = |route: &Route| route.kind != MessageKind::Request;
        let index = match ids.iter().find_map(|id| self.find_route(id)) {
            None if ids.is_empty() && (message.error.is_some() || line.starts_with(b"[{")) => {
                self.routes.iter().position(is_invalid)
            }
            None if let Some(index) = self.abandoned_ids.iter().position(|id| ids.contains(id)) => {
                self.abandoned_ids.remove(index);
                return None;
            }
            index => index,
        };
        let Some(index) = index else {
            return self.route_unrelated(line, None);
        };
        let route = &mut self.routes[index];
        let result = route
            .is_subscription
            .then(|| get_members(line, ["result"])[0]);
        let meta = get_member(result.flatten(), "_meta");
        let id = message.id.filter(|_| !ids.is_empty());
        let line = route.restore_aliases(
            line,
            [id, get_member(meta, meta_key::SUBSCRIPTION_ID), None],
        );
        route.ids.retain(|id| !ids.contains(id));
        if !route.ids.is_empty() && !ids.is_empty() {
            return Some((route.sender.clone(), Delivery::Message(line)));
        }
        let delivery = Delivery::Response(line, message.get_error_code());
        Some((self.routes.remove(index).sender, delivery))
    }

    /// Routes a message that names no request. `name` is its method, and `None` if it is invalid.
    fn route_unrelated(
        &mut self,
        line: &Bytes,
        name: Option<&str>,
    ) -> Option<(mpsc::Sender<Delivery>, Delivery)> {
        let is_change = name.is_some_and(|name| {
            name.ends_with("/list_changed") || name == method::RESOURCE_UPDATED
        });
        let mut candidates = self.routes.iter().filter(|route| {
            let is_log = name == Some(method::LOG_MESSAGE) && self.routes.len() > 1;
            route.accepts_events
                && (!self.is_shared
                    || route.is_subscription == is_change && (!is_log || route.has_log_level))
        });
        let (count, newest) = (candidates.clone().count(), candidates.next_back());
        let stream = self
            .get_stream
            .as_ref()
            .filter(|stream| !stream.is_closed());
        let sender = match (newest, stream) {
            // It could be another client's response.
            (Some(_), _) if self.is_shared && name.is_none() && count > 1 => None,
            (Some(_), Some(stream)) if name.is_some() && (is_change || count > 1) => Some(stream),
            (Some(route), _) => Some(&route.sender),
            (None, stream) => stream.filter(|_| name.is_some()),
        };
        if let Some(sender) = sender {
            return Some((sender.clone(), Delivery::Message(line.clone())));
        } else if name.is_none() {
            tracing::warn!("discarded output of the server that answers no pending request");
        } else if !self.is_shared {
            self.store_message(line);
        }
        None
    }

    fn store_message(&mut self, line: &[u8]) {
        // A slice would keep the entire read buffer allocated.
        self.backlog.push_back(Bytes::copy_from_slice(line));
        while self.backlog.len() > MAX_BACKLOG_LENGTH
            || self.backlog.iter().map(Bytes::len).sum::<usize>() > MAX_BACKLOG_BYTES
        {
            tracing::warn!("discarded a message of the server: the session has no open stream");
            self.backlog.pop_front();
        }
    }

    fn find_route(&self, id: &RequestId) -> Option<usize> {
        self.routes.iter().position(|route| route.ids.contains(id))
    }

    fn find_token(&self, token: &RequestId) -> Option<usize> {
        (self.routes.iter()).position(|route| route.token.as_ref() == Some(token))
    }
}
