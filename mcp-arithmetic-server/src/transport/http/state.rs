use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use shared_protocol::headers;
use shared_protocol::jsonrpc::Message;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::replay::FinishedStreams;
use super::response::create_json_response;
use super::sessions::SessionStore;
use crate::Server;
use crate::net::{Guard, HttpRejection, read_body};
use crate::server::dispatch::{Dispatcher, Rejection};
use crate::server::session::Session;

/// The state shared by all routes.
pub(super) struct HttpState {
    pub server: Server,
    pub guard: Guard,
    pub shutdown: CancellationToken,
    pub sessions: SessionStore,
    pub finished_streams: FinishedStreams,
    pub legacy_connections: Mutex<HashMap<String, LegacyConnection>>,
}

/// The session of an HTTP+SSE connection, and the sender of its stream.
type LegacyConnection = (Arc<Session>, mpsc::Sender<Vec<u8>>);

impl HttpState {
    pub(super) fn new(server: &Server, guard: Guard) -> Arc<Self> {
        Arc::new(Self {
            server: server.clone(),
            guard,
            shutdown: CancellationToken::new(),
            sessions: SessionStore::new(server.config().limits),
            finished_streams: Default::default(),
            legacy_connections: Default::default(),
        })
    }

    pub(super) fn create_dispatcher<'a>(&'a self, headers: &'a HeaderMap) -> Dispatcher<'a> {
        Dispatcher {
            server: &self.server,
            session: None,
            headers: Some(headers),
            can_stream: true,
            closing: &self.shutdown,
        }
    }

    pub(super) fn reject_request(&self, headers: &HeaderMap, rejection: HttpRejection) -> Response {
        self.reject_message(headers, &[], rejection.into())
    }

    /// The error response has the id of `message`, if `message` is a request.
    pub(super) fn reject_message(
        &self,
        headers: &HeaderMap,
        message: &[u8],
        rejection: Rejection,
    ) -> Response {
        let id = match Message::parse(message) {
            Ok(Message::Request(request)) => Some(request.id),
            _ => None,
        };
        let (dispatcher, mut body) = (self.create_dispatcher(headers), Vec::new());
        let status = dispatcher.write_rejection(id, rejection, &mut body);
        create_json_response(status, body)
    }

    /// Reads a POST body, whose `Content-Type` must be JSON.
    pub(super) async fn read_json(
        &self,
        headers: &HeaderMap,
        body: Body,
    ) -> Result<Bytes, HttpRejection> {
        if (headers.get(CONTENT_TYPE))
            .is_some_and(|value| !headers::is_media_type(value, headers::JSON))
        {
            let reason = "Content-Type must be application/json";
            let status = StatusCode::UNSUPPORTED_MEDIA_TYPE;
            return Err(HttpRejection::new(status, reason));
        }
        read_body(body, self.server.config().limits.io_timeout).await
    }
}
