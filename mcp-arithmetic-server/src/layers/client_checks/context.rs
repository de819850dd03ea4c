//! Collects the outcomes of the checks on one exchange.

use std::fmt::Display;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use http::header::USER_AGENT;
use shared_protocol::conformance::Rule;
use shared_protocol::conformance::finding::{Finding, Violation};
use shared_protocol::mcp::meta_key;
use shared_protocol::{Revision, Transport};

use crate::layers::request::ClientRequest;

const MAX_CLIENT_NAME_BYTES: usize = 256;

/// The outcome of one check. A `usize` is an exchange number.
pub(in crate::layers) enum Outcome {
    Passed(&'static Rule, Revision),
    Failed(usize, Box<Violation>),
    /// Retracts a violation, because the message that seemed to be missing arrived late.
    Retracted(usize, &'static Rule),
}

pub(super) struct CheckContext {
    /// The exchange number.
    pub number: usize,
    pub revision: Revision,
    pub transport: Transport,
    pub outcomes: Vec<Outcome>,
}

impl CheckContext {
    pub(super) fn new(number: usize, revision: Revision, transport: Transport) -> Self {
        Self {
            number,
            revision,
            transport,
            outcomes: Vec::new(),
        }
    }

    /// Records a pass or a violation of `rule`, if it applies to the revision and the transport.
    pub(super) fn check_rule(
        &mut self,
        rule: &'static Rule,
        is_met: bool,
        expected: impl Display,
        actual: impl Display,
    ) {
        if !rule.is_applicable(self.revision, self.transport) {
            return;
        }
        self.outcomes.push(if is_met {
            Outcome::Passed(rule, self.revision)
        } else {
            let finding = Finding::new(expected.to_string(), actual.to_string());
            let violation = Violation::new(rule, self.revision, finding);
            Outcome::Failed(self.number, violation.into())
        });
    }

    pub(super) fn pass_rule(&mut self, rule: &'static Rule) {
        self.check_rule(rule, true, "", "");
    }

    pub(super) fn fail_rule(&mut self, rule: &'static Rule, expected: &str, actual: impl Display) {
        self.check_rule(rule, false, expected, actual);
    }
}

/// Returns the name and version from `clientInfo`.
pub(super) fn format_client_info(request: &ClientRequest) -> Option<String> {
    let candidates = [
        request.params().get("clientInfo"),
        request.params().get("_meta").get(meta_key::CLIENT_INFO),
    ];
    candidates.into_iter().find_map(|info| {
        let name = info.get("name").to_str()?;
        let version = info.get("version").to_str().unwrap_or_default();
        let text = [name, version].join(" ");
        let text = text.trim();
        Some(text[..text.floor_char_boundary(MAX_CLIENT_NAME_BYTES)].to_owned())
    })
}

/// Replaces client data of unbounded size wherever it is only compared.
pub(super) fn hash_value(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// Identifies a client without a session, as far as that is possible.
pub(super) fn hash_caller(request: &ClientRequest) -> u64 {
    hash_value((request.get_header(USER_AGENT), request.query()))
}

/// Identifies a client by its session, or else as [`hash_caller`] does.
pub(super) fn hash_client(request: &ClientRequest) -> u64 {
    (request.session()).map_or_else(|| hash_caller(request), hash_value)
}

/// Whether the request, or a member of its batch, has `method`.
pub(super) fn has_method(request: &ClientRequest, method: &str) -> bool {
    match request.is_batch().then(|| request.message().as_array()) {
        Some(Some(batch)) => batch.iter().any(|message| message["method"] == method),
        _ => request.method() == method,
    }
}
