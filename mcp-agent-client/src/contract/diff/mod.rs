//! Compares two contracts.

mod items;
mod prompts;
mod recorder;
mod server;
mod tools;

use std::collections::HashMap;

use shared_protocol::Revision;
use shared_protocol::conformance::{Rule, finding::Finding};

use self::recorder::ChangeRecorder;
use super::file::{Contract, ItemKind};
use super::rules;
use crate::report::{CatalogSize, Change, ChangeKind, Check, Identity, Report, ReportKind};
use crate::report::{Status, ToolSize, estimate_tool_tokens};

/// Reports how `new` differs from `old`: every difference in [`Report::changes`], and a violated
/// check for each that is not compatible. [`Report::target`] is empty. This is CPU-bound.
pub fn compare_contracts(old: &Contract, new: &Contract) -> Report {
    let mut recorder = ChangeRecorder::default();
    server::compare_servers(&mut recorder, old, new);
    for kind in ItemKind::ALL {
        items::compare_lists(&mut recorder, kind, old, new);
    }
    let ChangeRecorder {
        mut changes,
        skipped_rules,
        ..
    } = recorder;
    changes.sort_by_key(|change| change.kind);

    let mut report = Report::new(String::new());
    report.kind = ReportKind::Diff;
    report.server = new.server.as_ref().map(|info| {
        let get_text = |name| info[name].as_str().unwrap_or_default().to_owned();
        Identity {
            name: get_text("name"),
            version: get_text("version"),
        }
    });
    report.revisions.push(new.revision);
    if old.revision != new.revision {
        report.notes.push(format!(
            "the old contract was read in {}, and the new one in {}",
            old.revision, new.revision
        ));
    }
    report.checks = build_checks(&changes, &skipped_rules, new.revision);
    report.changes = Some(changes);
    report.catalog = Some(CatalogSize {
        previous_tokens: Some(measure_catalog(old).tokens),
        ..measure_catalog(new)
    });
    report
}

/// Builds one check per incompatible change, and one for each rule without such a change.
fn build_checks(
    changes: &[Change],
    skipped_rules: &[(&Rule, &str)],
    revision: Revision,
) -> Vec<Check> {
    let mut changes_by_rule: HashMap<_, Vec<_>> = HashMap::new();
    for change in changes {
        changes_by_rule.entry(change.rule).or_default().push(change);
    }
    let mut checks = Vec::new();
    for rule in rules::RULES {
        let create_check =
            |status| Check::new(rule, revision, status).expect("the rule applies to all revisions");
        match (
            changes_by_rule.get(&Some(rule.id)),
            skipped_rules.iter().find(|(other, _)| other == rule),
        ) {
            (Some(changes), _) => checks.extend(changes.iter().map(|change| Check {
                subject: Some(change.format_subject()),
                occurrences: 1,
                findings: vec![build_finding(change)],
                ..create_check(match change.kind {
                    ChangeKind::Breaking => Status::Fail,
                    _ => Status::Warn,
                })
            })),
            (None, Some((_, reason))) => checks.push(Check {
                reason: Some((*reason).to_owned()),
                ..create_check(Status::Skip)
            }),
            (None, None) => checks.push(create_check(Status::Pass)),
        }
    }
    checks
}

fn build_finding(change: &Change) -> Finding {
    let actual = match &change.witness {
        Some(witness) => format!("{}; witness: {witness}", change.message),
        None => change.message.clone(),
    };
    Finding::new("a compatible change", actual)
}

fn measure_catalog(contract: &Contract) -> CatalogSize {
    let measure_tool = |tool| {
        ToolSize::new(
            ItemKind::Tool.get_key(tool).to_owned(),
            estimate_tool_tokens(tool),
        )
    };
    contract.tools.iter().map(measure_tool).collect()
}
