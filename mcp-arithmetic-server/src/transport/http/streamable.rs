//! [Streamable HTTP](https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/streamable-http),
//! including the sessions and the GET stream of the handshake revisions.

use std::future::ready;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use http::header::{ACCEPT, ALLOW};
use http::{HeaderMap, Method, StatusCode};
use shared_protocol::headers::{
    ACCEPT_BOTH, EVENT_STREAM, JSON, LAST_EVENT_ID, SESSION_ID, parse_accept,
};
use shared_protocol::sse;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::access::{Access, serve_guarded};
use super::replay::ReplayStream;
use super::response::{KEEP_ALIVE_INTERVAL, create_json_response, create_sse_response};
use super::sessions::HttpSession;
use super::state::HttpState;
use crate::net::HttpRejection;
use crate::server::dispatch::{Dispatcher, Outcome, Rejection};
use crate::server::event::{Event, EventStream};
use crate::server::session::Session;

pub(super) async fn handle_endpoint(state: Arc<HttpState>, request: Request) -> Response {
    serve_guarded(state, request, Access::Protected, route_request).await
}

async fn route_request(state: Arc<HttpState>, request: Request) -> Response {
    let (request, body) = request.into_parts();
    let headers = &request.headers;
    let has_sessions = || uses_sessions(&state, headers);
    let result = match request.method {
        Method::POST => handle_post(&state, headers, body).await,
        Method::GET if has_sessions() => handle_get(&state, headers),
        Method::DELETE if has_sessions() => require_session(&state, headers).map(|session| {
            state.sessions.terminate_session(&session);
            StatusCode::NO_CONTENT.into_response()
        }),
        _ => {
            let allowed = match has_sessions() {
                true => "GET, POST, DELETE",
                false => "POST",
            };
            let reason = "HTTP method not allowed: use POST";
            let rejection = HttpRejection::new(StatusCode::METHOD_NOT_ALLOWED, reason);
            Ok(([(ALLOW, allowed)], state.reject_request(headers, rejection)).into_response())
        }
    };
    result.unwrap_or_else(|rejection| state.reject_message(headers, &[], rejection))
}

async fn handle_post(
    state: &Arc<HttpState>,
    headers: &HeaderMap,
    body: Body,
) -> Result<Response, Rejection> {
    let accepts = AcceptedTypes::from_headers(headers);
    if !accepts.json && !accepts.events {
        let reason = "Accept must list application/json and text/event-stream";
        return Err(HttpRejection::new(StatusCode::NOT_ACCEPTABLE, reason).into());
    }
    let body = state.read_json(headers, body).await?;
    let session = match find_session(state, headers) {
        Ok(session) => session,
        Err(rejection) => return Ok(state.reject_message(headers, &body, rejection.into())),
    };
    let dispatcher = Dispatcher {
        session: session.as_ref().map(|http| &http.session),
        can_stream: accepts.events,
        ..state.create_dispatcher(headers)
    };
    let mut reply = Vec::with_capacity(512);
    Ok(match dispatcher.dispatch(&body, &mut reply) {
        Outcome::NoReply => StatusCode::ACCEPTED.into_response(),
        Outcome::Replied(status) => accepts.create_response(status, reply),
        Outcome::Initialized(peer) => {
            let mut response = accepts.create_response(StatusCode::OK, reply);
            if !state.server.config().sessionless {
                let session = Session::new(state.shutdown.child_token());
                session.handshake.get_or_init(|| peer);
                let id = state.sessions.insert(session);
                response.headers_mut().insert(SESSION_ID, id);
            }
            response
        }
        // Boxed to keep the future of the synchronous path small.
        Outcome::Pending(call) => match session {
            None => Box::pin(stream_call(call, accepts)).await,
            Some(session) => Box::pin(spawn_call(state.clone(), session, call, accepts)).await,
        },
    })
}

/// Without a session, the response body drives the call, so a disconnect cancels the call.
async fn stream_call(call: EventStream, accepts: AcceptedTypes) -> Response {
    match accepts.await_first_event(call).await {
        Ok(response) => response,
        Err(events) => {
            let messages = events.filter_map(|event| ready(event.into_bytes()));
            create_sse_response(messages.map(|message| sse::encode_message(None, &message)))
        }
    }
}

/// In a session, a disconnect must not cancel the call, so the call runs in a separate task.
async fn spawn_call(
    state: Arc<HttpState>,
    session: Arc<HttpSession>,
    call: EventStream,
    accepts: AcceptedTypes,
) -> Response {
    let (sender, response) = oneshot::channel();
    tokio::spawn(async move {
        let mut events = match accepts.await_first_event(call).await {
            Ok(response) => return drop(sender.send(response)),
            Err(events) => events,
        };
        let stream = session.streams.lock().open_stream();
        let frames = read_from_start(&session, stream.clone());
        drop(sender.send(create_sse_response(frames)));
        while let Some(event) = events.next().await {
            match event {
                Event::Message(data) | Event::Reply(_, data) => stream.push_message(&data).await,
                Event::CloseConnection(retry) => stream.close_connection(retry).await,
            }
        }
        stream.mark_finished();
        state.finished_streams.retain_stream(stream);
    });
    (response.await).unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

fn handle_get(state: &HttpState, headers: &HeaderMap) -> Result<Response, Rejection> {
    let session = require_session(state, headers)?;
    if !AcceptedTypes::from_headers(headers).events {
        let reason = "Accept must list text/event-stream";
        return Err(HttpRejection::new(StatusCode::NOT_ACCEPTABLE, reason).into());
    }
    let closed = session.session.closing.clone().cancelled_owned();
    if let Some(event_id) = headers.get(LAST_EVENT_ID) {
        let streams = session.streams.lock();
        let reason = "the events after Last-Event-ID are not available";
        let (stream, index) = (event_id.to_str().ok().and_then(|id| streams.find_event(id)))
            .ok_or_else(|| HttpRejection::new(StatusCode::BAD_REQUEST, reason))?;
        return Ok(match streams.is_get_stream(&stream) {
            true => create_sse_response(stream.read_after(index).take_until(closed)),
            false => create_sse_response(stream.read_after(index)),
        });
    }
    let (stream, is_first) = session.streams.lock().open_get_stream();
    let response = create_sse_response(read_from_start(&session, stream).take_until(closed));
    if is_first && let Some(changes) = state.server.subscribe_to_changes(session.session.clone()) {
        tokio::spawn(forward_changes(changes, session));
    }
    Ok(response)
}

async fn forward_changes(mut changes: EventStream, session: Arc<HttpSession>) {
    while let Some(message) = changes.next().await.and_then(Event::into_bytes) {
        let selected = session.streams.lock().select_get_stream();
        if let Some(stream) = selected {
            stream.push_message(&message).await;
        }
    }
}

fn read_from_start(
    session: &HttpSession,
    stream: Arc<ReplayStream>,
) -> impl futures_util::Stream<Item = bytes::Bytes> + use<> {
    // Clients of earlier revisions treat an empty event as a malformed message.
    let needs_priming =
        (session.session.handshake.get()).is_some_and(|peer| peer.revision.has_stream_polling());
    stream::iter(needs_priming.then(|| stream.encode_priming_event())).chain(stream.read_after(0))
}

/// The stateless revision and a sessionless server ignore `Mcp-Session-Id`.
fn uses_sessions(state: &HttpState, headers: &HeaderMap) -> bool {
    !state.server.config().sessionless && !state.create_dispatcher(headers).is_stateless_request()
}

fn find_session(
    state: &HttpState,
    headers: &HeaderMap,
) -> Result<Option<Arc<HttpSession>>, HttpRejection> {
    let reason = "unknown or expired Mcp-Session-Id: send initialize again";
    let not_found = || HttpRejection::new(StatusCode::NOT_FOUND, reason);
    (headers.get(SESSION_ID))
        .filter(|_| uses_sessions(state, headers))
        .map(|id| state.sessions.get(id).ok_or_else(not_found))
        .transpose()
}

fn require_session(state: &HttpState, headers: &HeaderMap) -> Result<Arc<HttpSession>, Rejection> {
    let reason = "the Mcp-Session-Id header is missing";
    let missing = || HttpRejection::new(StatusCode::BAD_REQUEST, reason);
    let http = find_session(state, headers)?.ok_or_else(missing)?;
    let mut dispatcher = state.create_dispatcher(headers);
    dispatcher.session = Some(&http.session);
    dispatcher.check_version_header()?;
    Ok(http)
}

/// The response media types that a client accepts. The specification requires both, but a client
/// that lists one is served that one.
#[derive(Clone, Copy)]
struct AcceptedTypes {
    json: bool,
    events: bool,
}

impl AcceptedTypes {
    fn from_headers(headers: &HeaderMap) -> Self {
        // Fast path: a missing header, or the value that conforming clients send.
        let accepts_both = headers.get(ACCEPT).is_none_or(|value| value == ACCEPT_BOTH);
        let accepts_any = |ranges: [&str; 3]| {
            parse_accept(headers).any(|(range, weight)| {
                weight != 0.0 && ranges.iter().any(|other| range.eq_ignore_ascii_case(other))
            })
        };
        Self {
            json: accepts_both || accepts_any([JSON, "application/*", "*/*"]),
            events: accepts_both || accepts_any([EVENT_STREAM, "text/*", "*/*"]),
        }
    }

    fn create_response(self, status: StatusCode, reply: Vec<u8>) -> Response {
        match self.json || status != StatusCode::OK {
            true => create_json_response(status, reply),
            false => create_sse_response(stream::iter([sse::encode_message(None, &reply)])),
        }
    }

    /// Returns a complete response if the call's first event is its reply, or else the events to
    /// stream.
    async fn await_first_event(self, mut call: EventStream) -> Result<Response, EventStream> {
        let first = match self.events {
            true => timeout(KEEP_ALIVE_INTERVAL, call.next()).await,
            false => {
                let mut replies =
                    (&mut call).filter(|event| ready(matches!(event, Event::Reply(..))));
                Ok(replies.next().await)
            }
        };
        match first {
            Ok(Some(Event::Reply(status, reply))) => Ok(self.create_response(status, reply)),
            Ok(Some(first)) => Err(stream::iter([first]).chain(call).boxed()),
            // The call was cancelled. Only an empty stream completes a POST without a response.
            Ok(None) => Ok(create_sse_response(stream::empty())),
            Err(_) => Err(call),
        }
    }
}
