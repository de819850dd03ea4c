//! Validates a server's messages one at a time, while they pass through a proxy.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use shared_protocol::Revision;
use shared_protocol::conformance::finding::Violation;
use shared_protocol::conformance::rules::jsonrpc;
use shared_protocol::headers::LAST_EVENT_ID;
use shared_protocol::mcp::method;
use shared_protocol::transcript::{Event, Transcript};

use super::decode_request;
use super::summary::is_rejection;
use super::tools::{ListedTools, ResponseContext, is_tool_list_change};
use crate::checker::exchange::Exchange;
use crate::checker::reporter::Reporter;
use crate::checker::schema::SchemaCache;
use crate::checker::validators::{decode_entries, run_message_validators};

/// Applies the server rules that need only one message, its request and the listed tools.
///
/// [`check_recording`](super::check_recording) also applies the rules that relate several messages.
#[derive(Default)]
pub struct LiveValidator {
    schemas: SchemaCache,
    servers: Mutex<BTreeMap<Revision, ServerState>>,
}

#[derive(Default)]
struct ServerState {
    handshake: Option<Exchange>,
    tools: ListedTools,
    list_version: usize,
    /// A response may then arrive for a request that is no longer pending.
    has_cancellation: bool,
}

crate::text::impl_opaque_debug!(LiveValidator);

impl LiveValidator {
    /// Returns the violations in `transcript`, which has one exchange and at most one server message.
    pub fn validate_exchange(&self, transcript: &Transcript) -> Vec<Violation> {
        let events = || transcript.entries.iter().map(|entry| &entry.event);
        // Before the handshake, only the framing can be wrong, and it is the same in every revision.
        let revision = transcript.revision.unwrap_or(Revision::HTTP_DEFAULT);
        let reporter = Arc::new(Reporter::new(
            revision,
            transcript.transport,
            Arc::default(),
        ));
        let is_rejected = events().any(is_rejection);
        let decoded = decode_entries(
            &reporter,
            &Arc::default(),
            &transcript.entries,
            |_, stored| decode_request(stored, revision, is_rejected),
        );
        let Ok(decoded) = decoded else {
            return Vec::new();
        };
        let mut servers = self.servers.lock();
        let server = servers.entry(revision).or_default();
        server.list_version += usize::from(events().any(is_tool_list_change));
        match decoded.exchanges.first() {
            // A redirect is not a reply, and a resumed stream has the reply to another request.
            Some(exchange)
                if matches!(exchange.status(), Some(300..400))
                    || exchange.sent.headers.contains_key(LAST_EVENT_ID) =>
            {
                return Vec::new();
            }
            Some(exchange) => server.add_exchange(&reporter, &self.schemas, exchange),
            None if server.has_cancellation && events().any(is_response_line) => return Vec::new(),
            None => {}
        }
        run_message_validators(&reporter, &decoded, server.handshake.as_ref());
        let mut violations = reporter.take_violations();
        let has_batch = (decoded.exchanges.iter()).any(|exchange| exchange.request().is_array());
        violations.retain(|violation| !(has_batch && *violation.rule == jsonrpc::BATCH_NOT_SENT));
        violations
    }
}

impl ServerState {
    fn add_exchange(&mut self, reporter: &Reporter, schemas: &SchemaCache, exchange: &Exchange) {
        match exchange.sent.method() {
            method::INITIALIZE | method::DISCOVER if exchange.result().is_some() => {
                self.handshake = Some(exchange.clone());
            }
            method::CANCELLED => self.has_cancellation = true,
            _ => {}
        }
        self.tools.clear_validated_items();
        let context = ResponseContext {
            is_redacted: false,
            list_version: self.list_version,
        };
        self.tools
            .validate_exchange(reporter, schemas, exchange, context);
    }
}

fn is_response_line(event: &Event) -> bool {
    let Event::Line(line) = event else {
        return false;
    };
    serde_json::from_slice::<serde_json::Value>(line)
        .is_ok_and(|message| message.get("id").is_some() && message.get("method").is_none())
}
