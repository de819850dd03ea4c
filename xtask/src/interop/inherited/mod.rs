//! Generates and verifies the checker's table of the findings that each SDK causes.

mod derive;
mod servers;
#[path = "../../../../mcp-agent-client/src/checker/inherited/table.rs"]
pub(super) mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Result, ensure};

use self::servers::Configuration;
use self::table::{Api, Entry, get_label};
use super::Interop;
use super::report::{Check, Report};
use crate::checklist::Checklist;
use crate::workspace::get_workspace_root;

const TABLE_PATH: &str = "mcp-agent-client/src/checker/inherited/table.json";

pub(super) fn update_table(interop: &Interop, checklist: &mut Checklist) -> Result<()> {
    let entries = derive::derive_entries(&servers::check_configurations(interop)?);
    fs::write(
        get_workspace_root().join(TABLE_PATH),
        format_table(&entries)?,
    )?;
    checklist.record_outcome(TABLE_PATH, Ok(format!("wrote {} entries", entries.len())));
    Ok(())
}

pub(super) fn verify_table(interop: &Interop, checklist: &mut Checklist) -> Result<()> {
    let reports = servers::check_configurations(interop)?;
    let entries = derive::derive_entries(&reports);
    checklist.record_outcome(TABLE_PATH, require_current(&format_table(&entries)?));
    for (configuration, report) in &reports {
        let Configuration { sdk, api, mode } = configuration;
        let outcome = verify_marks(*configuration, report, &entries);
        checklist.record_outcome(&format!("{sdk:?}, {api:?}, {mode}"), outcome);
    }
    Ok(())
}

/// Renders the rules of the committed table as Markdown, with one row for each SDK.
pub(crate) fn render_markdown() -> Result<String> {
    let entries: Vec<Entry> = serde_json::from_str(&read_table()?)?;
    let mut rows = BTreeMap::<_, [BTreeSet<String>; 2]>::new();
    for entry in &entries {
        for &api in &entry.apis {
            let is_low_level = entry.apis.contains(&Api::Low);
            let row = rows.entry(get_label(entry.sdk, api)).or_default();
            row[usize::from(!is_low_level)].insert(format!("`{}`", entry.rule));
        }
    }
    let mut markdown =
        "| SDK | With every API | With the high-level API |\n|---|---|---|\n".to_owned();
    for (label, [low_level, high_level]) in rows {
        let [high_level, low_level] = [&high_level - &low_level, low_level].map(Vec::from_iter);
        markdown += &format!(
            "| {label} | {} | {} |\n",
            low_level.join(", "),
            high_level.join(", ")
        );
    }
    Ok(markdown)
}

fn read_table() -> Result<String> {
    Ok(fs::read_to_string(get_workspace_root().join(TABLE_PATH))?)
}

/// Formats one entry per line.
fn format_table(entries: &[Entry]) -> Result<String> {
    let lines: Result<Vec<_>, _> = entries.iter().map(serde_json::to_string).collect();
    Ok(format!("[\n{}\n]\n", lines?.join(",\n")))
}

fn require_current(derived: &str) -> Result<String> {
    let committed = read_table()?;
    let [committed_lines, derived_lines] =
        [&committed, derived].map(|text| BTreeSet::from_iter(text.lines()));
    ensure!(
        committed_lines == derived_lines,
        "out of date: run `cargo xtask interop inherited --update`\nno longer observed:\n{}\nnew:\n{}",
        Vec::from_iter(&committed_lines - &derived_lines).join("\n"),
        Vec::from_iter(&derived_lines - &committed_lines).join("\n"),
    );
    Ok("is current".into())
}

/// Requires that the checker recognized the server, and marked exactly the checks in `entries`.
fn verify_marks(
    configuration: Configuration,
    report: &Report,
    entries: &[Entry],
) -> Result<String> {
    let Configuration { sdk, api, .. } = configuration;
    let has_entry = |check: &Check| {
        entries.iter().any(|entry| {
            (entry.sdk, &entry.rule) == (sdk, &check.id)
                && entry.apis.contains(&api)
                && report.transport.as_ref() == Some(&entry.transport)
                && entry.revisions.contains(&check.revision)
        })
    };
    let (mut inherited, mut avoidable) = (BTreeSet::new(), BTreeSet::new());
    for check in report
        .checks
        .iter()
        .filter(|check| !check.findings.is_empty())
    {
        let expected = has_entry(check).then(|| get_label(sdk, api));
        ensure!(
            check.inherited.as_deref() == expected,
            "{} in {} is inherited from {:?}, expected {expected:?}",
            check.id,
            check.revision,
            check.inherited
        );
        match expected {
            Some(_) => inherited.insert(&check.id),
            None => avoidable.insert(&check.id),
        };
    }
    Ok(format!("{} inherited, own {avoidable:?}", inherited.len()))
}
