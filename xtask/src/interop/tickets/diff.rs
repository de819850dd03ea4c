//! `snapshot` and `diff` on the two releases of the ticket server.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::TicketServer;
use crate::checklist::Checklist;
use crate::process::CommandExt;

/// The nine changes of `V=2`. The renamed field of a ticket appears in the output of five tools.
const EXPECTED_CHANGES: [&str; 13] = [
    "breaking prompt triage arguments.team",
    "breaking resource tickets://board",
    "breaking tool add_comment input.body",
    "breaking tool create_ticket input.priority",
    "breaking tool create_ticket input.project",
    "breaking tool create_ticket output.title",
    "breaking tool get_ticket input.id",
    "breaking tool get_ticket output.title",
    "breaking tool list_tickets output.tickets[*].title",
    "breaking tool next_ticket output.ticket.title",
    "breaking tool search_tickets",
    "breaking tool update_status output.title",
    "risky tool update_status annotations.destructiveHint",
];

pub(super) fn compare_releases(server: &TicketServer, checklist: &mut Checklist) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("contract.json");
    let path = path.to_string_lossy();
    let arguments = ["snapshot", &server.format_target(""), "--output", &path];
    let mut snapshot = server.product.build_agent_command(&arguments);
    snapshot.capture_output()?.require_success()?;
    for (label, variables, expected) in [
        ("diff, one release", "", &[][..]),
        ("diff, two releases", "V=2", &EXPECTED_CHANGES),
    ] {
        checklist.record_outcome(label, verify_changes(server, &path, variables, expected));
    }
    Ok(())
}

fn verify_changes(
    server: &TicketServer,
    snapshot_path: &str,
    variables: &str,
    expected: &[&str],
) -> Result<String> {
    let target = server.format_target(variables);
    let arguments = ["diff", snapshot_path, &target, "--format", "json"];
    let output = server
        .product
        .build_agent_command(&arguments)
        .capture_output()?;
    let expected_code = i32::from(!expected.is_empty());
    ensure!(output.status.code() == Some(expected_code), "{output}");
    let report: Value = serde_json::from_str(&output.stdout)?;
    let changes = report["changes"]
        .as_array()
        .context("the report has no `changes`")?;
    // The new name of a renamed tool or field is a compatible addition.
    let changes =
        (changes.iter()).filter(|change| expected.is_empty() || change["kind"] != "compatible");
    let mut actual = Vec::from_iter(changes.map(|change| {
        let parts = ["kind", "item", "path"].map(|name| change[name].as_str().unwrap_or_default());
        parts.join(" ").trim_end().to_owned()
    }));
    actual.sort();
    ensure!(
        actual == expected,
        "expected {expected:#?}, but got {actual:#?}"
    );
    Ok(format!("{} changes", actual.len()))
}
