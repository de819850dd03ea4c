//! The
//! [HTTP+SSE transport](https://modelcontextprotocol.io/specification/2024-11-05/basic/transports#http-with-sse).
//! One stream carries all server messages, and the session ends when the stream closes.

use std::sync::Arc;

use axum::extract::{Query, Request};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use http::StatusCode;
use serde::Deserialize;
use shared_protocol::sse;
use tokio::sync::mpsc;
use uuid::Uuid;

use super::response::{create_json_response, create_sse_response};
use super::state::HttpState;
use crate::net::HttpRejection;
use crate::server::dispatch::{Dispatcher, Outcome};
use crate::server::event::EventStream;
use crate::server::session::Session;

pub(super) const LEGACY_POST_PATH: &str = "/messages";

pub(super) async fn open_legacy_stream(state: Arc<HttpState>, _: Request) -> Response {
    let id = Uuid::new_v4().to_string();
    let mut endpoint = sse::Event::from_data(format!("{LEGACY_POST_PATH}?sessionId={id}"));
    endpoint.name = Some("endpoint".into());
    let session = Session::new(state.shutdown.child_token());
    // Capacity 1 bounds memory when messages are large and the client is not reading.
    let (sender, mut receiver) = mpsc::channel(1);
    let (key, connection) = (id.clone(), (session.clone(), sender));
    state.legacy_connections.lock().insert(key, connection);

    // On shutdown, new messages are rejected and the stream ends after the last running call.
    let registration = Arc::new(Registration { state, id, session });
    let closing = registration.clone();
    let stop = stream::once(async move {
        closing.session.closing.cancelled().await;
        closing.unregister();
        None
    });
    let messages = stream::poll_fn(move |cx| {
        let _registration = &registration;
        receiver.poll_recv(cx)
    });
    let frames = messages.map(|message| sse::encode_message(None, &message));
    let frames = stream::select(frames, stop.filter_map(std::future::ready));
    create_sse_response(stream::iter([endpoint.to_bytes().into()]).chain(frames))
}

pub(super) async fn handle_legacy_post(state: Arc<HttpState>, request: Request) -> Response {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct SessionQuery {
        session_id: String,
    }

    let (request, body) = request.into_parts();
    let reject = |rejection: HttpRejection| state.reject_request(&request.headers, rejection);
    let Ok(Query(SessionQuery { session_id })) = Query::try_from_uri(&request.uri) else {
        let reason = "sessionId is missing: POST to the URL from the endpoint event";
        return reject(HttpRejection::new(StatusCode::BAD_REQUEST, reason));
    };
    let Some((session, stream)) = state.legacy_connections.lock().get(&session_id).cloned() else {
        let reason = "unknown sessionId: the session ends when its stream closes";
        return reject(HttpRejection::new(StatusCode::NOT_FOUND, reason));
    };
    let body = match state.read_json(&request.headers, body).await {
        Ok(body) => body,
        Err(rejection) => return reject(rejection),
    };
    let mut reply = Vec::new();
    let follow_up = match Dispatcher::duplex(&state.server, &session).dispatch(&body, &mut reply) {
        Outcome::Replied(status) if status != StatusCode::OK => {
            return create_json_response(status, reply);
        }
        Outcome::NoReply | Outcome::Replied(_) => None,
        Outcome::Initialized(_) => state.server.subscribe_to_changes(session),
        Outcome::Pending(call) => Some(call),
    };
    if !reply.is_empty() {
        stream.send(reply).await.ok();
    }
    if let Some(call) = follow_up {
        tokio::spawn(forward_events(call, stream));
    }
    StatusCode::ACCEPTED.into_response()
}

async fn forward_events(mut call: EventStream, stream: mpsc::Sender<Vec<u8>>) {
    while let Some(event) = call.next().await {
        if let Some(message) = event.into_bytes()
            && stream.send(message).await.is_err()
        {
            return;
        }
    }
}

struct Registration {
    state: Arc<HttpState>,
    id: String,
    session: Arc<Session>,
}

impl Registration {
    fn unregister(&self) {
        self.state.legacy_connections.lock().remove(&self.id);
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.unregister();
        self.session.terminate();
    }
}
