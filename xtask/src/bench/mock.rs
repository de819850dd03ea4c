//! Measurements of `mcp-agent mock`, on a recording of arithmetic calls.

use std::io::{BufWriter, Write};

use anyhow::Result;
use serde_json::json;
use tempfile::NamedTempFile;

use super::load::{Load, StopCondition, Workload};
use super::sample::{Metric, Sample};
use super::server::{measure_stdio_command, measure_under_load};
use super::{Bench, Core};
use crate::http::block_on;
use crate::mcp::{ArithmeticCall, SessionMode};
use crate::usage;

/// The load cycles through all `call_count` recorded calls.
pub(super) fn measure_http(bench: &Bench, call_count: usize) -> Result<Sample> {
    let (calls, round) = (
        ArithmeticCall::generate_calls(call_count),
        bench.round_duration,
    );
    let recording = write_recording(&calls)?;
    let path = recording.path().to_string_lossy();
    let product = &bench.product;
    let service = Core::Server.run_pinned(|| product.start_mock(&[&path]))?;
    let sample = Core::Client.run_pinned(|| {
        block_on(async {
            let mut load = Load::connect(&service.url, Workload::Call).await?;
            load.distribute_calls(calls);
            load.send_requests(StopCondition::Elapsed(round / 5))
                .await?;
            measure_under_load(&service, &mut load, round).await
        })
    })?;
    let memory = usage::read_peak_memory(service.process.id())?;
    Ok(sample.with_metric(Metric::Memory, memory as f64))
}

pub(super) fn measure_stdio(bench: &Bench, call_count: usize) -> Result<Sample> {
    let calls = ArithmeticCall::generate_calls(call_count);
    let recording = write_recording(&calls)?;
    let mut command = bench.product.build_agent_command(&["mock", "--stdio"]);
    measure_stdio_command(bench, command.arg(recording.path()), &calls)
}

/// Writes each call with a result in the shape of the reference server's.
fn write_recording(calls: &[ArithmeticCall]) -> Result<NamedTempFile> {
    let file = NamedTempFile::new()?;
    let mut writer = BufWriter::new(file.as_file());
    writeln!(
        writer,
        "{}",
        json!({"version": 1, "connection": "a", "transport": "stdio"})
    )?;
    for (id, call) in (0..).zip(calls) {
        let (body, text) = (
            call.format_request(&SessionMode::Stateless, id),
            call.answer.to_string(),
        );
        let result = json!({
            "content": [{"type": "text", "text": text}],
            "structuredContent": {"result": call.answer, "exact": text},
        });
        let reply = json!({"jsonrpc": "2.0", "id": id, "result": result}).to_string();
        writeln!(
            writer,
            "{}",
            json!({"connection": "a", "exchange": id, "request": {"body": body}})
        )?;
        writeln!(writer, "{}", json!({"connection": "a", "line": reply}))?;
    }
    writer.into_inner().map_err(|error| error.into_error())?;
    Ok(file)
}
