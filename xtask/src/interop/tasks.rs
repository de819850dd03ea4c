//! The tasks extension against the TypeScript SDK and rmcp, in both directions.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::Interop;
use super::report::Report;
use crate::checklist::Checklist;
use crate::peers::{self, Peers};
use crate::process::CommandExt;
use crate::workspace::Product;

/// The rules that each server must exercise and pass, so that a skipped probe is noticed.
const EXERCISED_RULES: [&str; 6] = [
    "tasks/retrievable",
    "tasks/status-payload",
    "tasks/capability-required",
    "tasks/input-key-unique",
    "tasks/cancel-acknowledged",
    "tasks/get-unknown",
];

pub(super) fn test_tasks(
    Interop { product, peers }: &Interop,
    checklist: &mut Checklist,
) -> Result<()> {
    let reference = product.start_server(&["--fixtures"])?;
    for sdk in ["TypeScript", "rmcp"] {
        let build_command = |role| match sdk {
            "rmcp" => peers.build_rust_command(&format!("rmcp-task-{role}")),
            _ => peers.build_node_command(&format!("tasks/{role}.mjs")),
        };
        let output = build_command("client")?
            .arg(reference.url.as_str())
            .capture_output()?;
        let outcome = output.require_stdout_equals("The deletion of a.txt was confirmed.");
        checklist.record_outcome(
            &format!("{sdk} client"),
            outcome.map(|()| "completed a task with input".into()),
        );

        let service = peers::start_http_server(build_command("server")?)?;
        let command = build_command("server")?.arg("stdio").to_shell_string();
        for (transport, target) in [("HTTP", service.url.as_str()), ("stdio", &command)] {
            let label = format!("{sdk} server over {transport}");
            checklist.record_outcome(&label, complete_tasks(product, target));
            checklist.record_outcome(
                &format!("check on the {label}"),
                check_server(product, target),
            );
        }
    }
    Ok(())
}

fn complete_tasks(product: &Product, target: &str) -> Result<String> {
    let mut call = product.build_agent_command(&["call", "compute", "--server", target]);
    call.capture_output()?.require_stdout_equals("Computed.")?;
    let file = Peers::get_source_directory("node").join("tasks/tasks.test.yaml");
    let mut test = product.build_agent_command(&["test", "--server", target]);
    test.arg(file).capture_output()?.require_success()?;
    Ok("`call` and `test` completed their tasks".into())
}

fn check_server(product: &Product, target: &str) -> Result<String> {
    let mut check = product.build_agent_command(&[
        "check",
        target,
        "--revision",
        "2026-07-28",
        "--format",
        "json",
    ]);
    let output = check.capture_output()?;
    let report = Report::parse(&output.stdout, &output)?;
    let list_ids = |statuses: &[&str]| -> BTreeSet<_> {
        (report.checks.iter())
            .filter(|check| {
                check.id.starts_with("tasks/") && statuses.contains(&check.status.as_str())
            })
            .map(|check| check.id.as_str())
            .collect()
    };
    let (passed, violated) = (list_ids(&["pass"]), list_ids(&["warn", "fail"]));
    ensure!(violated.is_empty(), "unexpected findings: {violated:?}");
    ensure!(
        passed.is_superset(&EXERCISED_RULES.into()),
        "only these rules passed: {passed:?}"
    );
    Ok(format!("{} task rules pass", passed.len()))
}
