//! Compares the revisions, capabilities and instructions of two servers.

use std::collections::BTreeSet;

use serde_json::Value;

use super::recorder::ChangeRecorder;
use crate::contract::{Contract, rules};

/// The member names that lead to a capability. An extension's name may itself contain dots.
type CapabilityPath<'a> = Vec<&'a str>;

pub(super) fn compare_servers(recorder: &mut ChangeRecorder, old: &Contract, new: &Contract) {
    recorder.item = "server".to_owned();
    compare_revisions(recorder, old, new);
    compare_capabilities(recorder, old, new);
    let [old, new] = [old, new].map(|contract| contract.instructions.as_deref());
    recorder.compare_descriptions("instructions", old, new);
}

fn compare_revisions(recorder: &mut ChangeRecorder, old: &Contract, new: &Contract) {
    let Some(new_revisions) = &new.supported_revisions else {
        let reason = "the new contract was read in one revision only";
        return recorder
            .skipped_rules
            .push((&rules::REVISION_REMOVED, reason));
    };
    let old_revisions =
        (old.supported_revisions.as_deref()).unwrap_or(std::slice::from_ref(&old.revision));
    for revision in old_revisions
        .iter()
        .filter(|revision| !new_revisions.contains(revision))
    {
        recorder.add_violation(
            &rules::REVISION_REMOVED,
            &format!("revisions.{revision}"),
            "removed",
        );
    }
    if old.supported_revisions.is_some() {
        for revision in new_revisions
            .iter()
            .filter(|revision| !old_revisions.contains(revision))
        {
            recorder.add_compatible(&format!("revisions.{revision}"), "added");
        }
    }
}

/// Compares the handshake and the stateless revisions separately, because they define different capabilities.
fn compare_capabilities(recorder: &mut ChangeRecorder, old: &Contract, new: &Contract) {
    let (mut removed, mut added, mut is_compared) = (BTreeSet::new(), BTreeSet::new(), false);
    for has_handshake in [true, false] {
        if let [Some(old), Some(new)] =
            [old, new].map(|contract| list_capabilities(contract, has_handshake))
        {
            removed.extend(old.difference(&new).cloned());
            added.extend(new.difference(&old).cloned());
            is_compared = true;
        }
    }
    if !is_compared {
        let reason = "one contract has only handshake revisions, and the other has none";
        recorder
            .skipped_rules
            .push((&rules::CAPABILITY_REMOVED, reason));
    }
    for path in list_outermost_paths(&removed) {
        let rule = match path.ends_with(&["listChanged"]) {
            true => &rules::METADATA,
            false => &rules::CAPABILITY_REMOVED,
        };
        recorder.add_violation(rule, &format_path(path), "removed");
    }
    for path in list_outermost_paths(&added) {
        recorder.add_compatible(&format_path(path), "added");
    }
}

/// Lists paths such as `resources` and `resources.subscribe`, or returns `None` if the contract
/// includes no revision of that kind.
fn list_capabilities(
    contract: &Contract,
    has_handshake: bool,
) -> Option<BTreeSet<CapabilityPath<'_>>> {
    let mut revisions = (contract.supported_revisions.iter().flatten()).chain([&contract.revision]);
    revisions.find(|revision| revision.has_handshake() == has_handshake)?;
    let capabilities = contract
        .handshake_capabilities
        .as_ref()
        .filter(|_| has_handshake);
    let mut paths = BTreeSet::new();
    let mut pending = vec![(Vec::new(), capabilities.unwrap_or(&contract.capabilities))];
    while let Some((path, value)) = pending.pop() {
        // The members of an extension are its settings.
        if !matches!(path[..], ["experimental" | "extensions", _]) {
            let members = value.as_object().into_iter().flatten();
            let enabled = members.filter(|(_, it)| !matches!(it, Value::Null | Value::Bool(false)));
            pending.extend(enabled.map(|(name, it)| ([&path[..], &[name.as_str()]].concat(), it)));
        }
        // These only contain other capabilities.
        if !matches!(path[..], [] | ["experimental" | "extensions"]) {
            paths.insert(path);
        }
    }
    Some(paths)
}

fn list_outermost_paths<'a>(
    paths: &'a BTreeSet<CapabilityPath<'a>>,
) -> impl Iterator<Item = &'a CapabilityPath<'a>> {
    (paths.iter()).filter(|path| !paths.contains(&path[..path.len() - 1]))
}

fn format_path(path: &[&str]) -> String {
    format!("capabilities.{}", path.join("."))
}
