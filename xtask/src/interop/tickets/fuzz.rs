//! `fuzz` on the ticket server, without a bug and with each one.

use anyhow::{Result, ensure};

use super::TicketServer;
use crate::checklist::Checklist;
use crate::interop::fuzzing::run_fuzz;

/// Each bug, with the rule and the tool of its only finding.
const EXPECTED_FINDINGS: [(&str, &str); 8] = [
    ("optional", "behavior/exception search_tickets"),
    ("empty", "behavior/exception count_comments"),
    ("enum", "behavior/invalid-output list_tickets"),
    ("enum-raw", "tools/structured-content-conforms list_tickets"),
    ("stdout", "stdio/only-messages get_ticket"),
    ("stdout-write", "stdio/only-messages update_status"),
    ("readonly", "behavior/read-only next_ticket"),
    ("leak", "behavior/leak sla_report"),
];

pub(super) fn find_bugs(server: &TicketServer, checklist: &mut Checklist) {
    checklist.record_outcome("fuzz, no bug", verify_findings(server, "", &[]));
    for (bug, finding) in EXPECTED_FINDINGS {
        checklist.record_outcome(
            &format!("fuzz, {bug}"),
            verify_findings(server, bug, &[finding]),
        );
    }
}

fn verify_findings(server: &TicketServer, bug: &str, expected: &[&str]) -> Result<String> {
    let target = server.format_target(&format!("BUGS={bug}"));
    let actual = run_fuzz(server.product, &target, &["--call", "*", "--cases", "100"])?;
    ensure!(
        actual == expected,
        "expected {expected:?}, but got {actual:?}"
    );
    Ok(actual.concat())
}
