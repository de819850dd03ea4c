//! Errors as [problem details](https://www.rfc-editor.org/rfc/rfc9457).

use std::ops::Range;

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use mcp_arithmetic_server::net::{HttpRejection, create_response};
use serde_json::json;

use crate::agent::{AgentError, AgentErrorKind};

pub(super) struct Problem {
    pub status: StatusCode,
    pub detail: String,
    pub hint: Option<String>,
    pub span: Option<Range<usize>>,
}

impl Problem {
    pub(super) fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self {
            status,
            detail: detail.into(),
            hint: None,
            span: None,
        }
    }
}

impl From<HttpRejection> for Problem {
    fn from(rejection: HttpRejection) -> Self {
        Self::new(rejection.status, rejection.reason)
    }
}

impl From<AgentError> for Problem {
    fn from(error: AgentError) -> Self {
        let status = match error.kind() {
            AgentErrorKind::InvalidInput => StatusCode::BAD_REQUEST,
            AgentErrorKind::NoResult => StatusCode::UNPROCESSABLE_ENTITY,
            AgentErrorKind::Failed | AgentErrorKind::Unreachable => StatusCode::BAD_GATEWAY,
            AgentErrorKind::TimedOut => StatusCode::GATEWAY_TIMEOUT,
            AgentErrorKind::Overloaded => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self {
            span: error.span(),
            ..Self::new(status, error.to_string())
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let title = self.status.canonical_reason();
        let mut body = json!({
            "type": "about:blank",
            "title": title,
            "status": self.status.as_u16(),
            "detail": self.detail,
        });
        if let Some(hint) = self.hint {
            body["hint"] = json!(hint);
        }
        if let Some(span) = self.span {
            body["span"] = json!(span);
        }
        let headers = [(CONTENT_TYPE, "application/problem+json")];
        let is_unauthorized = self.status == StatusCode::UNAUTHORIZED;
        let challenge = is_unauthorized.then_some([(WWW_AUTHENTICATE, "Bearer")]);
        create_response(self.status, (headers, challenge, body.to_string()))
    }
}
