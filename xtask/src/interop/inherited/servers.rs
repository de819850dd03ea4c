//! Checks a minimal server in each configuration of each SDK.

use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};

use super::table::{Api, Sdk};
use crate::interop::Interop;
use crate::interop::report::{Check, Report};
use crate::peers::{Peers, PythonEnvironment};
use crate::process::{CommandExt, CommandOutput, Service};
use crate::workspace::Product;

/// A check spends about half of its time waiting for responses that an SDK does not send.
const WORKER_COUNT: usize = 4;

const LIVENESS_RULES: [&str; 4] = [
    "jsonrpc/answered",
    "jsonrpc/answered-in-time",
    "jsonrpc/stays-up",
    "jsonrpc/tool-finishes",
];

/// A run sends some HTTP requests only in its newest stateless and handshake revisions, so each
/// older revision needs a run of its own.
const OLDER_REVISIONS: [&str; 3] = ["2025-06-18", "2025-03-26", "2024-11-05"];

/// `stateful` has sessions, event streams and an event store. `stateless` responds with JSON.
const MODES: &[&str] = &["stdio", "stateful", "stateless", "sse"];
const MODES_WITHOUT_SSE: &[&str] = &["stdio", "stateful", "stateless"];
const RMCP_MODES: &[&str] = &["stdio", "stateful", "stateless", "unprimed"];

const SERVERS: [(Sdk, &[Api], &[&str]); 5] = [
    (Sdk::Python2, &[Api::FastMcp, Api::High, Api::Low], MODES),
    (Sdk::Python1, &[Api::FastMcp, Api::High, Api::Low], MODES),
    (Sdk::TypeScript1, &[Api::High, Api::Low], MODES),
    (Sdk::TypeScript2, &[Api::High, Api::Low], MODES_WITHOUT_SSE),
    (Sdk::Rmcp, &[Api::High, Api::Low], RMCP_MODES),
];

#[derive(Clone, Copy, Debug)]
pub(super) struct Configuration {
    pub sdk: Sdk,
    pub api: Api,
    pub mode: &'static str,
}

pub(super) fn check_configurations(
    Interop { product, peers }: &Interop,
) -> Result<Vec<(Configuration, Report)>> {
    let mut jobs = Vec::new();
    for (sdk, apis, modes) in SERVERS {
        for &api in apis {
            for &mode in modes {
                let configuration = Configuration { sdk, api, mode };
                jobs.push((configuration, build_command(peers, configuration)?));
            }
        }
    }
    let (queue, results) = (Mutex::new(jobs.into_iter()), Mutex::new(Vec::new()));
    let take_job = || queue.lock().expect("no worker panics").next();
    std::thread::scope(|scope| {
        for _ in 0..WORKER_COUNT {
            scope.spawn(|| {
                while let Some((configuration, command)) = take_job() {
                    let result = check_server(product, configuration, command);
                    let result = result.map(|report| (configuration, report));
                    results.lock().expect("no worker panics").push(result);
                }
            });
        }
    });
    results
        .into_inner()
        .expect("no worker panics")
        .into_iter()
        .collect()
}

fn build_command(
    peers: &Peers,
    Configuration { sdk, api, mode }: Configuration,
) -> Result<Command> {
    let build_python_command =
        |environment, script| peers.build_python_command(environment, script);
    let mut command = match (sdk, api) {
        (Sdk::TypeScript1, _) => peers.build_node_command("minimal/typescript1.mjs"),
        (Sdk::TypeScript2, _) => peers.build_node_command("minimal/typescript2.mjs"),
        (Sdk::Python1, Api::FastMcp) => {
            build_python_command(PythonEnvironment::Sdk1, "minimal/fast_mcp.py")
        }
        (Sdk::Python1, _) => build_python_command(PythonEnvironment::Sdk1, "minimal/python1.py"),
        (Sdk::Python2, Api::FastMcp) => {
            build_python_command(PythonEnvironment::Sdk2, "minimal/fast_mcp.py")
        }
        (Sdk::Python2, _) => build_python_command(PythonEnvironment::Sdk2, "minimal/python2.py"),
        (Sdk::Rmcp, _) => peers.build_rust_command("rmcp-minimal"),
    }?;
    command.args([&format!("{api:?}").to_lowercase(), mode]);
    Ok(command)
}

fn check_server(
    product: &Product,
    configuration: Configuration,
    mut command: Command,
) -> Result<Report> {
    let mut target = command.to_shell_string();
    let service;
    if configuration.mode != "stdio" {
        service = Service::start_on_free_port("/mcp", |port| {
            command.arg(port.to_string());
            Ok(command)
        })?;
        target = service.url.to_string();
    }
    let run_check = |flags: &[&str]| {
        let mut check = product.build_agent_command(&["check", &target, "--format", "json"]);
        let output = check
            .args(["--timeout", "20s"])
            .args(flags)
            .capture_output()?;
        parse_complete_report(&output).with_context(|| format!("{configuration:?}"))
    };
    let mut report = run_check(&[])?;
    if !matches!(configuration.mode, "stdio" | "sse") {
        for revision in OLDER_REVISIONS {
            report.checks.retain(|check| check.revision != revision);
            report
                .checks
                .extend(run_check(&["--revision", revision])?.checks);
        }
    }
    Ok(report)
}

/// A timeout or a crash is no evidence of what the SDK always does.
fn parse_complete_report(output: &CommandOutput) -> Result<Report> {
    let report = Report::parse(&output.stdout, output)?;
    ensure!(matches!(output.status.code(), Some(0 | 1)), "{output}");
    for Check { id, findings, .. } in &report.checks {
        ensure!(
            findings.is_empty() || !LIVENESS_RULES.contains(&id.as_str()),
            "{id} has a finding"
        );
    }
    Ok(report)
}
