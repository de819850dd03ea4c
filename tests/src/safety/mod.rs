//! With default settings: no secret leaks, data loss, passes without evidence or aborts.

mod environment;
mod evidence;
mod files;
mod guards;
mod memory;
mod processes;
mod secrets;

use std::path::Path;

use serde_json::Value;
use tokio::process::Command;

use crate::support::{AGENT, SERVER, build_command};

/// Builds a command that runs `setup`, such as a `ulimit`, in a shell and then executes `mcp-agent`.
fn build_agent_with_setup(setup: &str, args: &[&str]) -> Command {
    let script = format!(r#"{setup}; exec "$0" "$@""#);
    build_command("bash", &[&["-c", &script, AGENT], args].concat())
}

/// Symlinks `mcp-agent` and `server` into `directory`, and returns a `PATH` that includes it.
fn link_binaries(directory: &Path) -> String {
    for (name, binary) in [("mcp-agent", AGENT), ("server", SERVER)] {
        std::os::unix::fs::symlink(binary, directory.join(name)).unwrap();
    }
    format!("{}:{}", directory.display(), std::env::var("PATH").unwrap())
}

/// Returns the statuses of the check `id` in a JSON report, for all revisions.
fn list_statuses<'a>(report: &'a Value, id: &str) -> Vec<&'a str> {
    let checks = report["checks"].as_array().unwrap().iter();
    let statuses = checks.filter(|check| check["id"] == id);
    statuses
        .map(|check| check["status"].as_str().unwrap())
        .collect()
}
