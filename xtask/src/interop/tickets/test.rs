//! `test` on the ticket server, without bugs and with each one.

use anyhow::{Context, Result, ensure};

use super::TicketServer;
use crate::checklist::Checklist;
use crate::peers::Peers;
use crate::process::CommandExt;

const REVISIONS: [&str; 2] = ["2025-11-25", "2026-07-28"];
const TEST_COUNT: usize = 8;
/// Each bug, and the only test that it fails.
const BUGS: [(&str, &str); 8] = [
    ("optional", "searches without labels"),
    ("empty", "counts the comments of no tickets"),
    ("enum", "lists each status"),
    ("enum-raw", "lists each status"),
    ("stdout", "cannot get an unknown ticket"),
    ("stdout-write", "cannot update an unknown ticket"),
    ("readonly", "suggests a ticket without assigning it"),
    ("leak", "explains an invalid date"),
];

pub(super) fn run_test_file(server: &TicketServer, checklist: &mut Checklist) {
    checklist.record_outcome("test, no bugs", verify_failures(server, "", None));
    for (bug, test) in BUGS {
        let outcome = verify_failures(server, bug, Some(test));
        checklist.record_outcome(&format!("test, BUGS={bug}"), outcome);
    }
}

fn verify_failures(server: &TicketServer, bug: &str, failing_test: Option<&str>) -> Result<String> {
    let target = server.format_target(&format!("BUGS={bug}"));
    let mut command =
        (server.product).build_agent_command(&["test", "--server", &target, "--format", "json"]);
    command.arg(Peers::get_source_directory("node").join("tickets/tickets.test.yaml"));
    command.args(["--jobs", "4", "--revision", &REVISIONS.join(",")]);
    let output = command.capture_output()?;
    ensure!(
        output.status.code() == Some(failing_test.is_some().into()),
        "{output}"
    );
    let report: serde_json::Value = serde_json::from_str(&output.stdout)?;
    let checks = report["checks"]
        .as_array()
        .context("the report has no `checks`")?;
    ensure!(checks.len() == TEST_COUNT * REVISIONS.len(), "{output}");
    for check in checks {
        let expected = if check["subject"].as_str() == failing_test {
            "fail"
        } else {
            "pass"
        };
        ensure!(check["status"] == expected, "expected {expected}: {check}");
    }
    Ok(failing_test.map_or_else(
        || format!("{TEST_COUNT} tests pass"),
        |name| format!("fails `{name}`"),
    ))
}
