//! Marks the findings that a server inherits from its SDK. `docs/interop.md` describes the method.

pub(super) mod signatures;
pub(super) mod table;

use std::sync::LazyLock;

use shared_protocol::conformance::finding::Finding;
use shared_protocol::{Revision, Transport};
use tokio::sync::OnceCell;

use self::table::{Api, Behavior, Entry, Sdk, get_label, has_omitted_findings, is_inheritable};
use crate::report::{Check, Report};

static TABLE: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("table.json")).expect("`table.json` is a list of entries")
});

/// The recognized SDK, separately for the stateless and the handshake revisions, which a server may
/// implement with different code.
#[derive(Default)]
pub(super) struct Fingerprint([OnceCell<Option<(Sdk, Api)>>; 2]);

impl Fingerprint {
    pub(super) fn get_slot(&self, revision: Revision) -> &OnceCell<Option<(Sdk, Api)>> {
        &self.0[usize::from(revision.has_handshake())]
    }
}

pub(super) fn mark_inherited(report: &mut Report, fingerprint: &Fingerprint) {
    for check in &mut report.checks {
        if let Some(transport) = report.transport
            && let Some(&Some((sdk, api))) = fingerprint.get_slot(check.revision).get()
        {
            let entries =
                (TABLE.iter()).filter(|entry| entry.sdk == sdk && entry.apis.contains(&api));
            check.inherited =
                is_inherited(check, transport, entries).then(|| get_label(sdk, api).to_owned());
        }
    }
}

/// Whether `check` has findings, and `entries` account for all of them.
fn is_inherited<'a>(
    check: &Check,
    transport: Transport,
    entries: impl Iterator<Item = &'a Entry> + Clone,
) -> bool {
    // Only an entry for any request can account for the findings that the check omits.
    let needs_any_request = has_omitted_findings(check.findings.len(), check.occurrences);
    let entries = entries.filter(|entry| {
        entry.rule == check.id
            && serde_json::json!(transport) == entry.transport
            && (entry.revisions.iter()).any(|revision| revision == check.revision.as_str())
            && !(needs_any_request && entry.behavior.request.is_some())
    });
    let has_entry = |Finding { evidence, .. }: &Finding| {
        Behavior::from_evidence(&evidence.sent, &evidence.received)
            .is_some_and(|actual| (entries.clone()).any(|entry| is_match(&entry.behavior, &actual)))
    };
    is_inheritable(check.id) && !check.findings.is_empty() && check.findings.iter().all(has_entry)
}

fn is_match(expected: &Behavior, actual: &Behavior) -> bool {
    (expected.request.is_none() || expected.request == actual.request)
        && (expected.status, &expected.response) == (actual.status, &actual.response)
        && actual.text.starts_with(&expected.text)
}

#[cfg(test)]
mod tests;
