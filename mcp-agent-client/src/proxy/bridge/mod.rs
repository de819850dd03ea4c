//! Implements Streamable HTTP for a server that has one stream of messages: stdio or HTTP+SSE.
//!
//! Each `initialize` opens a channel for its session. Stateless requests share one process.

mod channel;
mod legacy_sse;
mod reply;
mod routing;
mod validation;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::header::ALLOW;
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode};
use parking_lot::Mutex;
use shared_protocol::headers::SESSION_ID;
use shared_protocol::mcp::method;

use self::channel::Channel;
use self::reply::{RpcErrorMarker, open_get_stream};
use self::validation::{
    check_content_type, check_mirrored_headers, has_stateless_version, has_unknown_version,
};
use super::context::{ProxyContext, create_error_response, reject_request};
use super::message::{ClientMessage, MessageKind};
use super::origin::Origin;
use super::tool_headers::ToolHeaders;
use crate::Error;

const MISSING_SESSION: &str = "the Mcp-Session-Id header is missing: send initialize first";

pub(super) struct Bridge {
    context: Arc<ProxyContext>,
    /// The HTTP+SSE server, or `None` for a stdio server.
    origin: Option<Arc<Origin>>,
    sessions: Mutex<HashMap<HeaderValue, Arc<Channel>>>,
    shared: Mutex<Option<Arc<Channel>>>,
    tool_headers: ToolHeaders,
}

impl Bridge {
    pub(super) fn new(context: Arc<ProxyContext>, origin: Option<Arc<Origin>>) -> Self {
        Self {
            context,
            origin,
            sessions: Mutex::default(),
            shared: Mutex::default(),
            tool_headers: ToolHeaders::default(),
        }
    }

    pub(super) async fn handle_request(&self, request: Request<Bytes>) -> Response {
        let headers = request.headers();
        let has_sessions = !has_stateless_version(headers) || has_unknown_version(headers);
        let result = match *request.method() {
            Method::POST => {
                let message = ClientMessage::parse(request.body());
                return (self.handle_post(&request, &message).await).unwrap_or_else(|error| {
                    self.context.create_bad_gateway(message.get_id(), &error)
                });
            }
            Method::GET if has_sessions => self.find_session(headers).map(open_get_stream),
            Method::DELETE if has_sessions => self.find_session(headers).map(|channel| {
                channel.closed.cancel();
                StatusCode::NO_CONTENT.into_response()
            }),
            _ => {
                let allowed = if has_sessions {
                    "GET, POST, DELETE"
                } else {
                    "POST"
                };
                let reason = "HTTP method not allowed: use POST";
                let response = reject_request(StatusCode::METHOD_NOT_ALLOWED, None, reason);
                Ok(([(ALLOW, allowed)], response).into_response())
            }
        };
        result.unwrap_or_else(|(status, reason)| reject_request(status, None, reason))
    }

    /// Serves `initialize` over HTTP+SSE. Returns `None` if the origin does not have that transport.
    pub(super) async fn try_legacy_sse(&self, request: Request<Bytes>) -> Option<Response> {
        let origin = self.origin.as_ref()?;
        let message = ClientMessage::parse(request.body());
        let opened =
            legacy_sse::open_channel(&self.context, origin, request.uri(), request.headers());
        match opened.await.ok()? {
            Ok(channel) => Some(
                (self.begin_session(|| Ok(channel), &request, &message).await).unwrap_or_else(
                    |error| self.context.create_bad_gateway(message.get_id(), &error),
                ),
            ),
            Err(response) => matches!(response.status().as_u16(), 401 | 403).then_some(response),
        }
    }

    async fn handle_post(
        &self,
        request: &Request<Bytes>,
        message: &ClientMessage<'_>,
    ) -> Result<Response, Error> {
        let headers = request.headers();
        let reject = |(status, reason)| Ok(reject_request(status, message.get_id(), reason));
        if let Err(rejection) = check_content_type(headers) {
            return reject(rejection);
        }
        let has_session = headers.contains_key(SESSION_ID);
        let is_stateless = message.is_stateless()
            || has_stateless_version(headers) && !(has_session && has_unknown_version(headers));
        if message.is_request(method::INITIALIZE) && (!has_session || is_stateless) {
            return Box::pin(self.handle_initialize(request, message)).await;
        } else if is_stateless || !has_session && message.kind == MessageKind::Malformed {
            return self.handle_stateless(request, message).await;
        }
        match self.find_session(headers) {
            Ok(channel) => self.forward_message(&channel, request, message).await,
            Err(rejection) => reject(rejection),
        }
    }

    async fn handle_initialize(
        &self,
        request: &Request<Bytes>,
        message: &ClientMessage<'_>,
    ) -> Result<Response, Error> {
        let Some(origin) = &self.origin else {
            self.stop_unused_processes().await;
            let start = || Channel::start_process(&self.context, false);
            return self.begin_session(start, request, message).await;
        };
        let opened =
            legacy_sse::open_channel(&self.context, origin, request.uri(), request.headers());
        match opened.await? {
            Ok(channel) => self.begin_session(|| Ok(channel), request, message).await,
            Err(response) => Ok(response),
        }
    }

    /// Waits for the exit of the processes that a new session replaces, because they may hold a lock
    /// or a port. A client sends `initialize` after the shared process has rejected or ignored its probe.
    async fn stop_unused_processes(&self) {
        let shared = self.shared.lock().clone();
        if let Some(channel) = &shared
            && !channel.has_state.load(Ordering::Relaxed)
            && channel.is_idle()
        {
            channel.closed.cancel();
        }
        let sessions = {
            let sessions = self.sessions.lock();
            self.evict_session(&sessions);
            Vec::from_iter(sessions.values().cloned())
        };
        for channel in sessions.into_iter().chain(shared) {
            if channel.closed.is_cancelled() {
                channel.exited.cancelled().await;
            }
        }
    }

    /// At the session limit, closes the least recently used idle session. Returns false if there is none.
    fn evict_session(&self, sessions: &HashMap<HeaderValue, Arc<Channel>>) -> bool {
        let open = sessions
            .values()
            .filter(|channel| !channel.closed.is_cancelled());
        if open.clone().count() < self.context.config.max_sessions.get() {
            return true;
        }
        let idle = open.filter(|channel| channel.is_idle());
        let oldest = idle.min_by_key(|channel| *channel.last_used.lock());
        oldest.inspect(|channel| channel.closed.cancel()).is_some()
    }

    /// `open_channel` starts a process only if the session limit allows it.
    async fn begin_session(
        &self,
        open_channel: impl FnOnce() -> Result<Arc<Channel>, Error>,
        request: &Request<Bytes>,
        message: &ClientMessage<'_>,
    ) -> Result<Response, Error> {
        let id = HeaderValue::try_from(uuid::Uuid::new_v4().to_string()).expect("a UUID is ASCII");
        let channel = {
            let mut sessions = self.sessions.lock();
            sessions.retain(|_, channel| !channel.closed.is_cancelled());
            if !self.evict_session(&sessions) {
                if self.origin.is_some() {
                    // An HTTP+SSE stream is open already.
                    open_channel()?.closed.cancel();
                }
                let limit = self.context.config.max_sessions;
                let reason =
                    format!("reached the proxy's limit of {limit} active sessions; retry later");
                let status = StatusCode::SERVICE_UNAVAILABLE;
                return Ok(reject_request(status, message.get_id(), &reason));
            }
            let channel = open_channel()?;
            sessions.insert(id.clone(), channel.clone());
            channel
        };
        // A session whose id no client receives could never be deleted.
        let close_guard = channel.closed.clone().drop_guard();
        let mut response = self.forward_message(&channel, request, message).await?;
        if response.status().is_success() && response.extensions().get::<RpcErrorMarker>().is_none()
        {
            close_guard.disarm();
            response.headers_mut().insert(SESSION_ID, id);
        }
        Ok(response)
    }

    async fn handle_stateless(
        &self,
        request: &Request<Bytes>,
        message: &ClientMessage<'_>,
    ) -> Result<Response, Error> {
        let status = StatusCode::BAD_REQUEST;
        if self.origin.is_some() {
            return Ok(reject_request(status, message.get_id(), MISSING_SESSION));
        } else if message.kind == MessageKind::Request
            && let Err(error) =
                check_mirrored_headers(request.headers(), message, &self.tool_headers)
        {
            return Ok(create_error_response(status, message.get_id(), error));
        } else if message.kind == MessageKind::OneWay && message.method == method::CANCELLED {
            // Its id could be another client's. Only a disconnection identifies a request.
            return Ok(StatusCode::ACCEPTED.into_response());
        }
        let channel = match &mut *self.shared.lock() {
            Some(channel) if !channel.closed.is_cancelled() => channel.clone(),
            shared => shared
                .insert(Channel::start_process(&self.context, true)?)
                .clone(),
        };
        let is_discovery = message.is_request(method::DISCOVER);
        if !is_discovery && message.kind != MessageKind::Malformed {
            channel.has_state.store(true, Ordering::Relaxed);
        }
        let mut response = self.forward_message(&channel, request, message).await?;
        // A server of a handshake revision may exit on this probe. After 400, its client sends `initialize`.
        if is_discovery
            && response.status() == StatusCode::BAD_GATEWAY
            && !channel.has_state.load(Ordering::Relaxed)
        {
            *response.status_mut() = status;
        }
        Ok(response)
    }

    fn find_session(
        &self,
        headers: &HeaderMap,
    ) -> Result<Arc<Channel>, (StatusCode, &'static str)> {
        let id = (headers.get(SESSION_ID)).ok_or((StatusCode::BAD_REQUEST, MISSING_SESSION))?;
        let channel = self.sessions.lock().get(id).cloned();
        let reason = "unknown or expired Mcp-Session-Id: send initialize again";
        let channel = (channel.filter(|channel| !channel.closed.is_cancelled()))
            .ok_or((StatusCode::NOT_FOUND, reason))?;
        if has_unknown_version(headers) {
            return Err((StatusCode::BAD_REQUEST, "unsupported MCP-Protocol-Version"));
        }
        *channel.last_used.lock() = Instant::now();
        Ok(channel)
    }
}
