//! The outcome of one request of a session.

use std::sync::Arc;

use serde_json::Value;
use shared_protocol::conformance::finding::{Evidence, Violation};

use crate::checker::evidence::EvidenceSource;
use crate::checker::exchange::Exchange;
use crate::checker::reporter::Diagnostics;

/// A response, or the reason that there is none.
pub(crate) struct Reply {
    pub failure: Option<Failure>,
    /// The violations of protocol rules, at any level. Their text is redacted.
    pub violations: Vec<Violation>,
    /// The params of each elicitation that the request caused.
    pub elicitations: Vec<Value>,
    /// The last exchange, if the request took several rounds.
    pub(in crate::checker) exchange: Exchange,
    pub(super) diagnostics: Arc<Diagnostics>,
}

/// The reason that a request has no response.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Failure {
    pub kind: FailureKind,
    /// Redacted.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FailureKind {
    Timeout,
    /// The process has exited, or the server no longer responds.
    Disconnected,
    /// The response is missing, malformed or too large, and the server still responds.
    Unreadable,
    /// HTTP 429, or 502 to 504.
    Unavailable,
    /// HTTP 401 or 403.
    Unauthorized,
}

impl Reply {
    pub(crate) fn result(&self) -> Option<&Value> {
        self.exchange.result().filter(|_| self.failure.is_none())
    }

    pub(crate) fn error(&self) -> Option<&Value> {
        self.exchange.error().filter(|_| self.failure.is_none())
    }

    /// Returns a redacted excerpt of the request and the response.
    pub(crate) fn to_evidence(&self) -> Evidence {
        let Evidence { sent, received } = self.exchange.to_evidence();
        Evidence {
            sent: self.diagnostics.sanitize_text(&sent),
            received: self.diagnostics.sanitize_text(&received),
        }
    }
}
