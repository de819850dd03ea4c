//! The official conformance suite, with no expected failures.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use super::Interop;
use crate::checklist::Checklist;
use crate::mcp::{SESSION_REVISION, STATELESS_REVISION};
use crate::peers::Peers;
use crate::process::{CommandExt, CommandOutput, Service};

/// Name prefixes of the unscored scenarios for extensions that the product does not implement.
const EXTENSIONS: [&str; 3] = [
    "auth/dpop",
    "auth/enterprise-managed-authorization",
    "auth/wif-jwt-bearer",
];

pub(super) fn test_server(
    Interop { product, peers }: &Interop,
    checklist: &mut Checklist,
) -> Result<()> {
    let server = product.start_server(&["--fixtures"])?;
    run_server_scenarios(peers, "", &server, checklist)
}

pub(super) fn run_server_scenarios(
    peers: &Peers,
    label_prefix: &str,
    server: &Service,
    checklist: &mut Checklist,
) -> Result<()> {
    for (revision, required) in [(SESSION_REVISION, 30), (STATELESS_REVISION, 37)] {
        let run = peers.run_official_suite(&["server", "--url", server.url.as_str()], revision)?;
        checklist.record_outcome(
            &format!("{label_prefix}{revision}"),
            verify_summary(&run, required),
        );
        if revision == STATELESS_REVISION {
            checklist.record_outcome(&format!("{label_prefix}tasks"), verify_task_scenarios(&run));
        }
    }
    Ok(())
}

pub(super) fn test_client(
    Interop { product, peers }: &Interop,
    checklist: &mut Checklist,
) -> Result<()> {
    let adapter = product
        .build_command("examples/official_suite_client", &[])
        .to_shell_string();
    for (revision, required) in [(SESSION_REVISION, 18), (STATELESS_REVISION, 32)] {
        let run = peers.run_official_suite(&["client", "--command", &adapter], revision)?;
        checklist.record_outcome(revision, verify_summary(&run, required));
    }
    Ok(())
}

fn verify_summary(output: &CommandOutput, required_count: usize) -> Result<String> {
    let (_, summary) = output
        .stdout
        .rsplit_once("SUMMARY ===")
        .with_context(|| output.to_string())?;
    let (all, unscored) = summary.split_once("Not scored").unwrap_or((summary, ""));
    let unscored: Vec<_> = list_marked_scenarios(unscored, '✓')
        .chain(list_marked_scenarios(unscored, '✗'))
        .collect();
    let is_extension = |name: &&str| EXTENSIONS.iter().any(|start| name.starts_with(start));
    let (extra, scored): (Vec<_>, Vec<_>) = list_marked_scenarios(all, '✓')
        .filter(|name| !is_extension(name))
        .partition(|name| unscored.contains(name));
    let failed: Vec<_> = list_marked_scenarios(all, '✗')
        .filter(|name| !is_extension(name))
        .collect();
    let score = format!(
        "{} of {required_count} required scenarios, and {} unscored",
        scored.len(),
        extra.len()
    );
    ensure!(
        output.status.success() && scored.len() == required_count && failed.is_empty(),
        "{score}; {}; failed: {failed:?}",
        output.status
    );
    Ok(score)
}

/// The suite has a tenth scenario, which it always skips.
fn verify_task_scenarios(output: &CommandOutput) -> Result<String> {
    const RUNNABLE_COUNT: usize = 9;
    let (_, summary) = output.stdout.rsplit_once("SUMMARY ===").unwrap_or_default();
    let passed: BTreeSet<_> = list_marked_scenarios(summary, '✓')
        .filter(|name| name.starts_with("tasks-") && *name != "tasks-status-notifications")
        .collect();
    ensure!(
        passed.len() == RUNNABLE_COUNT,
        "only these scenarios passed: {passed:?}"
    );
    Ok(format!(
        "{RUNNABLE_COUNT} of {RUNNABLE_COUNT} runnable scenarios"
    ))
}

/// The scenarios on lines such as `✓ tools-list: 4 passed, 0 failed`.
fn list_marked_scenarios(summary: &str, mark: char) -> impl Iterator<Item = &str> {
    let lines = summary
        .lines()
        .filter_map(move |line| line.trim_start().strip_prefix(mark));
    lines.filter_map(|line| line.trim_start().split([':', ' ']).next())
}
