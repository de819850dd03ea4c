//! The cost of `fuzz`.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::sample::Sample;
use super::server::Server;
use super::{Bench, Core};

const REFERENCE_TOOL_COUNT: usize = 7;

/// Fuzzes the reference server's tools over HTTP. The time and the CPU are for one case.
pub(super) fn measure_cases(bench: &Bench, cases_per_tool: usize) -> Result<Sample> {
    let server = Server::Reference.start_http(bench)?;
    let mut command =
        bench
            .product
            .build_agent_command(&["fuzz", server.url.as_str(), "--format", "json"]);
    command.args(["--cases", &cases_per_tool.to_string()]);
    let (round, case_count) = (bench.round_duration, REFERENCE_TOOL_COUNT * cases_per_tool);
    Core::Client.run_pinned(|| {
        Sample::measure_command(round, case_count, &mut command, "", |finished| {
            let report: Value = serde_json::from_str(finished.require_success()?)?;
            let tools = report["coverage"]["tools"].as_array().into_iter().flatten();
            let call_count: u64 = tools.filter_map(|tool| tool["calls"].as_u64()).sum();
            ensure!(
                call_count >= case_count as u64,
                "{call_count} calls for {case_count} cases"
            );
            Ok(())
        })
    })
}
