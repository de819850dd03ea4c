//! The state that all parts of one proxy share, and the responses that the proxy itself sends.

use std::sync::Arc;

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode};
use mcp_arithmetic_server::net::create_response;
use shared_protocol::jsonrpc::{ErrorObject, RequestId};
use shared_protocol::redact::Redactor;
use shared_protocol::{Transport, headers};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Proxy;
use super::message::encode_error;
use crate::Error;
use crate::recording::ConnectionWriter;

pub(super) struct ProxyContext {
    pub config: Proxy,
    pub redactor: Redactor,
    /// Cancelled when the proxy stops.
    pub shutdown: CancellationToken,
    /// The tasks that own a process or an HTTP+SSE stream.
    pub tasks: TaskTracker,
    /// The target, redacted.
    target_name: String,
}

impl ProxyContext {
    pub(super) fn new(mut config: Proxy) -> Arc<Self> {
        let redactor = config.target.create_redactor(&config.settings.headers);
        config.layers = config.layers.redact(redactor.clone());
        Arc::new(Self {
            redactor,
            shutdown: CancellationToken::new(),
            tasks: TaskTracker::new(),
            target_name: config.target.to_string(),
            config,
        })
    }

    /// Opens a connection in the recording, if there is one.
    pub(super) fn begin_recording(&self, transport: Transport) -> Option<Arc<ConnectionWriter>> {
        let (file, target) = (self.config.recording.as_ref()?, self.target_name.clone());
        let writer = ConnectionWriter::new(file, transport, target, self.redactor.clone());
        Some(Arc::new(writer))
    }

    /// Logs a failure of the server, and returns the error for the client.
    pub(super) fn report_failure(&self, error: &Error) -> ErrorObject {
        let cause = self.redactor.redact(error.message());
        let message = format!("proxy to {}: {cause}", self.target_name);
        tracing::warn!("{}", message.escape_debug());
        ErrorObject::internal(message)
    }

    pub(super) fn create_bad_gateway(&self, id: Option<RequestId>, error: &Error) -> Response {
        let mut response =
            create_error_response(StatusCode::BAD_GATEWAY, id, self.report_failure(error));
        if error.is_interrupted() {
            response.extensions_mut().insert(InterruptedUpstream);
        }
        response
    }
}

/// Marks the 502 for a connection that the server aborted. An HTTP client sees the abort instead.
#[derive(Clone)]
pub(super) struct InterruptedUpstream;

/// Rejects a request without forwarding it to the server.
pub(super) fn reject_request(status: StatusCode, id: Option<RequestId>, reason: &str) -> Response {
    let error = match status.is_server_error() {
        true => ErrorObject::internal(reason),
        false => ErrorObject::invalid_request(reason),
    };
    create_error_response(status, id, error)
}

pub(super) fn create_error_response(
    status: StatusCode,
    id: Option<RequestId>,
    error: ErrorObject,
) -> Response {
    create_json_response(status, encode_error(id, error))
}

pub(super) fn create_json_response(status: StatusCode, body: Bytes) -> Response {
    let mut response = create_response(status, Body::from(body));
    let media_type = const { HeaderValue::from_static(headers::JSON) };
    response.headers_mut().insert(CONTENT_TYPE, media_type);
    response
}
