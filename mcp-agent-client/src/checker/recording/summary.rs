//! Determines what the validators need to know in advance about a session: its revision, and the
//! requests whose rejection is not a violation.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use shared_protocol::headers::PROTOCOL_VERSION;
use shared_protocol::jsonrpc::code;
use shared_protocol::mcp::{meta_key, method};
use shared_protocol::transcript::Event;
use shared_protocol::{Revision, Transport};

use super::sessions::get_payload;
use crate::checker::json::get_text;
use crate::recording::RecordedEntry;

/// The errors with which a server rejects a request before it dispatches it.
const REJECTION_CODES: [i64; 5] = [
    code::PARSE_ERROR,
    code::INVALID_REQUEST,
    code::HEADER_MISMATCH,
    code::MISSING_CLIENT_CAPABILITY,
    code::UNSUPPORTED_PROTOCOL_VERSION,
];

#[derive(Default)]
pub(super) struct SessionSummary {
    /// The version in the result of `initialize`.
    pub negotiated: Option<String>,
    /// The exchanges that the server rejected as invalid or unauthorized.
    pub rejected: HashSet<usize>,
    /// The exchanges that a redirect replaced.
    pub redirected: HashSet<usize>,
    /// The line number of each exchange's response, and whether that is redacted.
    pub responses: HashMap<usize, (usize, bool)>,
    pub has_batch: bool,
    pub has_redacted_log: bool,
    /// The index of the first entry that cannot be validated, and the reason.
    pub cutoff: Option<(usize, &'static str)>,
    /// The version in `initialize`, if the server has not rejected it.
    requested: Option<String>,
    /// The known revision in the `_meta` of a request, or else in a version header.
    stateless: Option<Revision>,
    header: Option<String>,
    /// The unanswered requests by id, and whether each is `initialize`.
    pending: HashMap<String, (usize, bool)>,
}

impl SessionSummary {
    pub(super) fn new(entries: &[RecordedEntry]) -> Self {
        let mut this = Self::default();
        for (index, recorded) in entries.iter().enumerate() {
            if let Err(reason) = this.add_entry(recorded) {
                this.cutoff = Some((index, reason));
                break;
            }
        }
        this
    }

    /// Returns `None` for an unknown revision. `default` applies to HTTP without any version.
    pub(super) fn resolve_revision(&self, default: Option<Revision>) -> Option<Revision> {
        let handshake = self.negotiated.as_ref().or(self.requested.as_ref());
        match (handshake, self.stateless, &self.header) {
            (Some(name), ..) => {
                Revision::from_name(name).filter(|revision| revision.has_handshake())
            }
            (None, Some(revision), _) => Some(revision),
            (None, None, Some(name)) => Revision::from_name(name),
            (None, None, None) => default,
        }
    }

    fn add_entry(&mut self, recorded: &RecordedEntry) -> Result<(), &'static str> {
        let (entry, payload) = (
            &recorded.entry,
            get_payload(&recorded.entry.event).unwrap_or_default(),
        );
        let message = serde_json::from_slice::<Value>(payload);
        if recorded.is_redacted && message.is_err() && payload.starts_with(b"{") {
            return Err("a message is not valid JSON after redaction");
        }
        let message = message.unwrap_or_default();
        match (&entry.event, entry.exchange) {
            (Event::Request(request), Some(number)) => {
                let header = request
                    .head
                    .as_ref()
                    .and_then(|head| head.headers.get(PROTOCOL_VERSION));
                if let (None, Some(Ok(name))) = (&self.header, header.map(|value| value.to_str())) {
                    self.header = Some(name.into());
                }
                return self.add_request(number, &message, recorded.header.transport);
            }
            (Event::Head(head), Some(number)) if head.status >= 300 => {
                match head.status {
                    ..400 => self.redirected.insert(number),
                    _ => self.rejected.insert(number),
                };
                if self
                    .pending
                    .extract_if(|_, (other, _)| *other == number)
                    .any(|(_, request)| request.1)
                {
                    self.requested = None;
                }
            }
            _ if message["method"] == method::LOG_MESSAGE => {
                self.has_redacted_log |= recorded.is_redacted
            }
            _ if message.get("method").is_none() => self.add_response(&message, recorded),
            _ => {}
        }
        Ok(())
    }

    fn add_request(
        &mut self,
        number: usize,
        message: &Value,
        transport: Transport,
    ) -> Result<(), &'static str> {
        let (name, params) = (get_text(&message["method"]), &message["params"]);
        self.has_batch |= message.is_array();
        if name == method::CANCELLED {
            self.pending.remove(&params["requestId"].to_string());
        }
        let Some(id) = message
            .get("id")
            .filter(|id| !name.is_empty() && !id.is_null())
        else {
            return Ok(());
        };
        if name == method::INITIALIZE {
            self.requested = params["protocolVersion"].as_str().map(Into::into);
        }
        let revision = Revision::from_name(get_text(&params["_meta"][meta_key::PROTOCOL_VERSION]));
        self.stateless = self
            .stateless
            .or(revision.filter(|revision| !revision.has_handshake()));
        let earlier = self
            .pending
            .insert(id.to_string(), (number, name == method::INITIALIZE));
        match earlier.is_some() && transport != Transport::Http {
            true => Err("the client reused the id of an unanswered request"),
            false => Ok(()),
        }
    }

    fn add_response(&mut self, message: &Value, recorded: &RecordedEntry) {
        let pending = self.pending.remove(&message["id"].to_string());
        // The request may have been cancelled, or share its id with another POST.
        let carrier =
            (recorded.entry.exchange).filter(|_| recorded.header.transport == Transport::Http);
        if let Some(number) = carrier.or(pending.map(|(number, _)| number))
            && message.get("id").is_some()
        {
            self.responses
                .insert(number, (recorded.line_number, recorded.is_redacted));
        }
        let Some((number, is_initialize)) = pending else {
            return;
        };
        if has_rejection_code(message) {
            self.rejected.insert(number);
        }
        if is_initialize && let Some(name) = message["result"]["protocolVersion"].as_str() {
            self.negotiated.get_or_insert_with(|| name.into());
        } else if is_initialize && message.get("error").is_some() {
            self.requested = None;
        }
    }
}

/// Whether `event` shows that the server rejected the request as invalid or unauthorized.
pub(super) fn is_rejection(event: &Event) -> bool {
    match event {
        Event::Request(_) => false,
        Event::Head(head) => head.status >= 400,
        _ => serde_json::from_slice(get_payload(event).unwrap_or_default())
            .is_ok_and(|message| has_rejection_code(&message)),
    }
}

fn has_rejection_code(message: &Value) -> bool {
    (message["error"]["code"].as_i64()).is_some_and(|code| REJECTION_CODES.contains(&code))
}
