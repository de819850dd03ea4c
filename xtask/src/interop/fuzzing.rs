//! `fuzz` on the library server, a Python SDK server with known bugs and with decoys.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Interop;
use crate::checklist::Checklist;
use crate::peers::{Peers, PythonEnvironment};
use crate::process::CommandExt;
use crate::workspace::Product;

/// The bugs that `fuzz` is known not to report as a failure.
const MISSED_BUGS: [&str; 3] = [
    "add_reuses_id",
    "hold_bounds_unenforced",
    "return_naive_timestamp",
];
/// It stores invalid data, which other tools then return.
const CORRUPTING_BUG: &str = "update_stores_null";

/// Verifies that the correct server passes, despite its decoys.
pub(super) fn fuzz_library(interop: &Interop, checklist: &mut Checklist) -> Result<()> {
    let failures = fuzz_with_bug(interop, "").and_then(|failures| {
        ensure!(failures.is_empty(), "false alarms: {failures:?}");
        Ok("no failure".to_owned())
    });
    checklist.record_outcome("library server, no bug", failures);
    Ok(())
}

/// Enables each bug in turn, and verifies that its tool has a failure, and no other tool.
pub(super) fn find_library_bugs(interop: &Interop, checklist: &mut Checklist) -> Result<()> {
    let path = Peers::get_source_directory("python").join("library/bugs.json");
    for bug in serde_json::from_slice::<Vec<Value>>(&std::fs::read(path)?)? {
        let [name, tool] = ["name", "tool"].map(|key| bug[key].as_str().unwrap_or_default());
        let outcome = fuzz_with_bug(interop, name).and_then(|failures| {
            let found = failures
                .iter()
                .find(|failure| failure.ends_with(&format!(" {tool}")));
            ensure!(
                found.is_none() == MISSED_BUGS.contains(&name),
                "unexpected failures: {failures:?}"
            );
            let is_unrelated = |failure: &String| {
                !failure.ends_with(&format!(" {tool}")) && name != CORRUPTING_BUG
            };
            ensure!(
                !failures.iter().any(is_unrelated),
                "false alarms: {failures:?}"
            );
            Ok(found.map_or("missed".to_owned(), String::clone))
        });
        checklist.record_outcome(name, outcome);
    }
    Ok(())
}

fn fuzz_with_bug(Interop { product, peers }: &Interop, bug: &str) -> Result<Vec<String>> {
    let mut python = peers.build_venv_command(PythonEnvironment::Sdk2, "python")?;
    let directory = Peers::get_source_directory("python");
    let command = python.args(["-B", "-m", "library"]).to_shell_string();
    let target = format!("BUGS={bug} PYTHONPATH='{}' {command}", directory.display());
    run_fuzz(product, &target, &["--call", "*"])
}

/// Runs `fuzz`, and returns the rule and the tool of each failure.
pub(super) fn run_fuzz(product: &Product, target: &str, flags: &[&str]) -> Result<Vec<String>> {
    let mut command = product.build_agent_command(&["fuzz", target, "--format", "json"]);
    let output = command.args(flags).capture_output()?;
    let report: Value = serde_json::from_str(&output.stdout).with_context(|| output.to_string())?;
    let checks = report["checks"]
        .as_array()
        .context("the report has no `checks`")?;
    let failures = Vec::from_iter(checks.iter().filter(|check| check["status"] == "fail").map(
        |check| {
            [&check["id"], &check["findings"][0]["tool"]]
                .map(|name| name.as_str().unwrap_or("-"))
                .join(" ")
        },
    ));
    ensure!(
        output.status.code() == Some(i32::from(!failures.is_empty())),
        "{output}"
    );
    Ok(failures)
}
