//! The interface between a transport and the core.

use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use shared_protocol::jsonrpc::RequestId;
use tokio_util::sync::CancellationToken;

use super::response::Rejection;
use crate::Server;
use crate::server::config::Config;
use crate::server::event::EventStream;
use crate::server::session::{Peer, Session};

/// Dispatches messages on behalf of one connection or HTTP request.
#[derive(Clone, Copy)]
pub(crate) struct Dispatcher<'a> {
    pub server: &'a Server,
    pub session: Option<&'a Arc<Session>>,
    /// Set for Streamable HTTP, whose headers must match the body.
    pub headers: Option<&'a HeaderMap>,
    /// Whether the transport can send messages before the reply.
    pub can_stream: bool,
    /// Cancelled to end subscriptions.
    pub closing: &'a CancellationToken,
}

pub(crate) enum Outcome {
    /// The message is a notification or a response.
    NoReply,
    /// The reply is in the output buffer, and has this HTTP status.
    Replied(StatusCode),
    /// The reply to `initialize` is in the output buffer.
    Initialized(Peer),
    Pending(EventStream),
}

pub(super) type DispatchResult = Result<Outcome, Rejection>;

pub(super) const REPLIED: DispatchResult = Ok(Outcome::Replied(StatusCode::OK));

impl<'a> Dispatcher<'a> {
    /// Creates a dispatcher for a full-duplex connection with one session: stdio or HTTP+SSE.
    pub(crate) fn duplex(server: &'a Server, session: &'a Arc<Session>) -> Self {
        Self {
            server,
            session: Some(session),
            headers: None,
            can_stream: true,
            closing: &session.closing,
        }
    }

    /// Appends an error response to `out`, and returns its HTTP status.
    pub(crate) fn write_rejection(
        self,
        id: Option<RequestId>,
        rejection: Rejection,
        out: &mut Vec<u8>,
    ) -> StatusCode {
        rejection.write_response(id, self.infer_revision(), out)
    }

    pub(super) fn config(self) -> &'a Config {
        self.server.config()
    }

    pub(super) fn get_header(self, name: &HeaderName) -> Option<&'a HeaderValue> {
        self.headers?.get(name)
    }
}
