//! The official SDKs' OAuth clients against the authorization server of `--oauth`.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::Interop;
use super::expected_failures::ExpectedFailures;
use super::report::Report;
use crate::checklist::Checklist;
use crate::mcp::ANSWER;
use crate::peers::PythonEnvironment;
use crate::process::{CommandExt, CommandOutput};

/// Python's `webbrowser` replaces `%s` with the URL.
const BROWSER: &str = "node --eval fetch(process.argv[1]) %s";
/// These must pass, not merely be skipped.
const REQUIRED_CHECKS: [&str; 4] = [
    "scenario/oauth-sign-in",
    "scenario/oauth-token-lifetime",
    "scenario/oauth-token-expires",
    "client/oauth-token-refreshed",
];

pub(super) fn test_clients(
    Interop { product, peers }: &Interop,
    checklist: &mut Checklist,
) -> Result<()> {
    let mut python = peers.build_python_command(PythonEnvironment::Sdk2, "client.py")?;
    python.arg("--oauth").env("BROWSER", BROWSER);
    let typescript = peers.build_node_command("oauth-client.mjs")?;
    for (name, mut client) in [("TypeScript", typescript), ("Python", python)] {
        let flags = ["check-client", "--oauth", "--format", "json", "--"];
        let mut check = product.build_agent_command(&flags);
        check.arg(client.get_program()).args(client.get_args());
        let output = check.arg("{url}").capture_output()?;
        let expected = (ExpectedFailures::load()?.clients).find_check_ids(name, "oauth");
        let label = format!("{name}, check-client --oauth");
        checklist.record_outcome(&label, verify_report(&output, &expected));

        let server = product.start_server(&["--oauth", "--quirk", "token-expires@tools/call:2"])?;
        let output = client.arg(server.url.as_str()).capture_output()?;
        let outcome = output.require_stdout_equals(ANSWER).map(|()| ANSWER.into());
        checklist.record_outcome(&format!("{name}, through an expiry"), outcome);
    }
    Ok(())
}

fn verify_report(output: &CommandOutput, expected: &BTreeSet<String>) -> Result<String> {
    let report = Report::parse(&output.stdout, output)?;
    for id in REQUIRED_CHECKS {
        let checks = report.checks.iter().filter(|check| check.id == id);
        let statuses = Vec::from_iter(checks.map(|check| check.status.as_str()));
        ensure!(statuses == ["pass"; 2], "{id} is {statuses:?}: {output}");
    }
    report.verify_own_failures(expected, output)
}
