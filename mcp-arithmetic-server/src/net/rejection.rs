use std::borrow::Cow;

use axum::response::{IntoResponse, Response};
use http::header::RETRY_AFTER;
use http::{HeaderValue, StatusCode};

/// The reason that an HTTP request was rejected, for the service to render in its error format.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
#[non_exhaustive]
pub struct HttpRejection {
    /// The response status.
    pub status: StatusCode,
    /// A description for the client.
    pub reason: Cow<'static, str>,
}

impl HttpRejection {
    /// Creates a rejection.
    pub fn new(status: StatusCode, reason: impl Into<Cow<'static, str>>) -> Self {
        let reason = reason.into();
        Self { status, reason }
    }

    pub(crate) fn message_too_large() -> Self {
        Self::from_size_limit(super::MAX_MESSAGE_BYTES)
    }

    pub(super) fn from_size_limit(max_bytes: usize) -> Self {
        let reason = format!(
            "the message exceeds the size limit of {} MiB",
            max_bytes >> 20
        );
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, reason)
    }
}

/// Creates a response with `status`, adding `Retry-After` if the status is 503.
pub fn create_response(status: StatusCode, body: impl IntoResponse) -> Response {
    let mut response = (status, body).into_response();
    if status == StatusCode::SERVICE_UNAVAILABLE {
        let seconds = HeaderValue::from_static("1");
        response.headers_mut().insert(RETRY_AFTER, seconds);
    }
    response
}
