//! Classifies a failed handshake as a declined revision, an unreachable server or a violation.

use std::sync::Arc;
use std::time::Duration;

use shared_protocol::Transport;
use shared_protocol::conformance::rules::lifecycle::CONNECTS;
use shared_protocol::conformance::rules::list_server_rules;
use shared_protocol::conformance::rules::sse::ENDPOINT;
use shared_protocol::jsonrpc::code;
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::context::state::RunState;
use super::exchange::{Exchange, get_result};
use super::json::format_json;
use super::reporter::Reporter;
use super::skip::Skip;
use crate::{Error, ErrorKind};

/// A handshake that did not open its revision.
pub(super) struct HandshakeFailure {
    pub reporter: Arc<Reporter>,
    pub exchange: Exchange,
    /// How the process ended, if it did.
    pub exit_description: Option<String>,
}

impl HandshakeFailure {
    /// Whether the server responded that it does not support the revision.
    pub(super) fn is_declined(&self) -> bool {
        const DECLINING_CODES: [i64; 4] = [
            code::INVALID_PARAMS,
            code::INVALID_REQUEST,
            code::METHOD_NOT_FOUND,
            code::UNSUPPORTED_PROTOCOL_VERSION,
        ];
        match (self.exchange.status(), self.exchange.error_code()) {
            (Some(401 | 403 | 408 | 429 | 500..), _) | (_, Some(code::INTERNAL_ERROR)) => false,
            // An older server rejects `server/discover` with an arbitrary code.
            (_, Some(code)) => {
                !self.reporter.revision.has_handshake() || DECLINING_CODES.contains(&code)
            }
            _ => self.exchange.is_answered() || self.exchange.has_error_status(),
        }
    }

    pub(super) fn is_unauthorized(&self) -> bool {
        matches!(self.exchange.status(), Some(401 | 403))
            || self.get_transport_error().map(Error::kind) == Some(ErrorKind::Unauthorized)
    }

    fn has_reply(&self) -> bool {
        self.exchange.is_answered() || self.exchange.unreadable_reason.is_some()
    }

    pub(super) fn get_transport_error(&self) -> Option<&Error> {
        self.exchange.end.as_ref()?.as_ref().err()
    }

    /// Ranks an exit on `initialize` highest, then a JSON-RPC reply, an SSE stream and any HTTP head.
    pub(super) fn get_report_priority(&self) -> [bool; 4] {
        let has_exited = self.exit_description.is_some() && !self.exchange.is_answered();
        [
            has_exited && self.reporter.revision.has_handshake(),
            self.has_reply(),
            self.reporter.transport == Transport::Sse,
            self.exchange.head.is_some(),
        ]
    }

    /// Returns the error that made the server unreachable, as opposed to a protocol violation.
    pub(super) async fn find_connection_error(&self, run: &RunState) -> Option<Error> {
        let message = match (self.exchange.status(), &self.exit_description) {
            _ if self.has_reply() => return None,
            (None, _) if let Some(error) = self.get_transport_error() => {
                return Some(error.clone());
            }
            (Some(status @ (429 | 502..=504)), _) => {
                format!("the server is unavailable: HTTP {status}")
            }
            (_, Some(exit)) => format!("before the handshake completed, {exit}"),
            (None, _) if !is_accepting_connections(run).await => {
                format!("no connection within {:?}", run.options.timeout)
            }
            _ => return None,
        };
        let message = run.diagnostics.sanitize_text(&message);
        Some(Error::new(ErrorKind::Unreachable, message))
    }

    pub(super) fn describe_response(&self) -> String {
        match get_result(&self.exchange).get("protocolVersion") {
            Some(version) => format!("the version {}", format_json(version)),
            None => self.exchange.describe_response(),
        }
    }

    pub(super) fn report_violation(&self, timeout: Duration) -> Arc<Reporter> {
        let Self {
            reporter, exchange, ..
        } = self;
        if let Some(reason) = &exchange.unreadable_reason {
            return skip_all_rules(reporter, reason);
        }
        if reporter.has_failed(&ENDPOINT) {
            return skip_all_rules(reporter, &Skip::from_failed_rule(&ENDPOINT));
        }
        let actual = match exchange.is_complete() {
            true => self.describe_response(),
            false => format!("no response within {timeout:?}"),
        };
        let expected = format!("a result in {}", reporter.revision);
        let assertion = reporter.check_rule(&CONNECTS, exchange);
        assertion.record_failure(expected, actual);
        skip_all_rules(reporter, &Skip::from_failed_rule(&CONNECTS))
    }
}

pub(super) fn skip_all_rules(reporter: &Arc<Reporter>, reason: &Skip) -> Arc<Reporter> {
    list_server_rules().for_each(|rule| reporter.record_skip(rule, reason));
    Arc::clone(reporter)
}

/// Distinguishes a server that hangs from an address at which nothing listens.
async fn is_accepting_connections(run: &RunState) -> bool {
    let Some(url) = run.connector.get_url() else {
        return true;
    };
    let port = url.port_or_known_default().unwrap_or_default();
    let address = format!("{}:{port}", url.host_str().unwrap_or_default());
    let connected = timeout(run.options.timeout / 3, TcpStream::connect(address)).await;
    if let Ok(Err(cause)) = &connected
        && let Some(error) = Error::from_resource_exhaustion(cause)
    {
        run.connector.abort_if_exhausted(&error);
    }
    matches!(connected, Ok(Ok(_)))
}
