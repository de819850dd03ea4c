//! `test`, against the reference server.

mod reports;
mod steps;
mod tasks;

use std::fs;

use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

use crate::support::{AGENT, CommandOutput, SERVER, build_command, run_command};

/// A working directory with test files.
struct Project(TempDir);

impl Project {
    /// Creates a project with `text` in `t.yaml`.
    fn new(text: &str) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        project.write_file("t.yaml", text);
        project
    }

    fn write_file(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn build_command(&self, args: &[&str]) -> Command {
        let mut command = build_command(AGENT, &["test"]);
        command.args(args).current_dir(self.0.path());
        command
    }

    async fn run_files(&self, args: &[&str]) -> CommandOutput {
        run_command(&mut self.build_command(args), "").await
    }

    /// Runs `t.yaml` against the reference server on stdio, with `server_flags`.
    async fn run_tests(&self, server_flags: &str, args: &[&str]) -> CommandOutput {
        let server = format_server(server_flags);
        self.run_files(&[&["t.yaml", "--server", &server], args].concat())
            .await
    }
}

fn format_server(flags: &str) -> String {
    format!("'{SERVER}' --stdio --fixtures {flags}")
}

/// Formats each check of a JSON report as `STATUS SUBJECT`.
fn list_results(output: &CommandOutput) -> Vec<String> {
    let format_check = |check: &Value| {
        let [status, subject] =
            ["status", "subject"].map(|name| check[name].as_str().unwrap_or_default());
        format!("{status} {subject}")
    };
    output.parse_json()["checks"]
        .as_array()
        .unwrap()
        .iter()
        .map(format_check)
        .collect()
}
