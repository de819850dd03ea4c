//! Measurements of clients, all against the reference server.

use std::time::Instant;

use anyhow::{Result, ensure};

use super::sample::{Metric, Sample};
use super::server::Server;
use super::{Bench, Core};
use crate::http::{Connection, block_on};
use crate::mcp::{self, ANSWER, ArithmeticCall, SESSION_REVISION, STATELESS_REVISION, TASK};

/// Large enough that process start-up is negligible.
const CALL_COUNT: usize = 10_000;

#[derive(Clone, Copy)]
pub(super) enum Caller {
    Library,
    Rmcp,
    Floor,
}

pub(super) fn measure_sequential_calls(bench: &Bench, caller: Caller) -> Result<Sample> {
    Ok(measure_call_loop(bench, caller, CALL_COUNT)?.retain_metrics(&[Metric::Cpu, Metric::Time]))
}

pub(super) fn measure_two_direct_calls(bench: &Bench) -> Result<Sample> {
    Ok(measure_call_loop(bench, Caller::Floor, CALL_COUNT / 2)?.retain_metrics(&[Metric::Time]))
}

/// The programs check each reply themselves.
fn measure_call_loop(bench: &Bench, caller: Caller, units: usize) -> Result<Sample> {
    let mut command = match caller {
        Caller::Library => bench.product.build_command("call-loop", &[]),
        Caller::Rmcp => bench.peers.build_rust_command("rmcp-client")?,
        Caller::Floor => bench.peers.build_rust_command("floor-client")?,
    };
    let (server, round) = (Server::Reference.start_http(bench)?, bench.round_duration);
    command.args(matches!(caller, Caller::Rmcp).then_some("--repeat"));
    command.args([server.url.as_str(), &CALL_COUNT.to_string()]);
    Core::Client.run_pinned(|| {
        Sample::measure_command(round, units, &mut command, "", |finished| {
            finished.require_stdout_equals("")
        })
    })
}

pub(super) fn measure_sequential_lines(bench: &Bench) -> Result<Sample> {
    Ok(
        measure_solve_lines(bench, CALL_COUNT, &["--jobs", "1"], CALL_COUNT)?
            .retain_metrics(&[Metric::Cpu, Metric::Time]),
    )
}

pub(super) fn measure_solve_lines(
    bench: &Bench,
    lines: usize,
    flags: &[&str],
    units: usize,
) -> Result<Sample> {
    let (input, answers) = ArithmeticCall::generate_lines(lines);
    let (server, round) = (Server::Reference.start_http(bench)?, bench.round_duration);
    let mut command =
        bench
            .product
            .build_agent_command(&["solve", "-", "--server", server.url.as_str()]);
    command.args(flags);
    Core::Client.run_pinned(|| {
        Sample::measure_command(round, units, &mut command, &input, |finished| {
            finished.require_stdout_equals(&answers)
        })
    })
}

pub(super) fn measure_trigger(bench: &Bench) -> Result<Sample> {
    let (server, product, round) = (
        Server::Reference.start_http(bench)?,
        &bench.product,
        bench.round_duration,
    );
    Core::Client.run_pinned(|| {
        let trigger = product.start_trigger(server.url.as_str())?;
        let body = mcp::format_trigger_body(TASK);
        block_on(async {
            let mut connection = Connection::open(&trigger.url).await?;
            let (started, mut requests) = (Instant::now(), 0.0);
            while started.elapsed() < round {
                let response = connection.post_json("", &body).await?;
                ensure!(response.parse_json()?["exact"] == ANSWER, "{response}");
                requests += 1.0;
            }
            Ok(Sample::default()
                .with_metric(Metric::Time, started.elapsed().as_secs_f64() / requests))
        })
    })
}

pub(super) fn measure_call_command(bench: &Bench) -> Result<Sample> {
    let server = bench.product.start_server(&[])?;
    let mut command = bench.product.build_agent_command(&[
        "call",
        "wf_arithmetic_multiply",
        "number1=50",
        "number2=25",
    ]);
    command.args(["--server", server.url.as_str()]);
    let sample = Sample::measure_command(bench.round_duration, 1, &mut command, "", |finished| {
        finished.require_stdout_contains("1250")
    })?;
    Ok(sample.retain_metrics(&[Metric::Cpu, Metric::Time]))
}

pub(super) fn measure_inspector_command(bench: &Bench) -> Result<Sample> {
    let server = bench.product.start_server(&[])?;
    let mut command = bench
        .peers
        .build_inspector_command(&[server.url.as_str()], &[])?;
    let sample = Sample::measure_command(bench.round_duration, 1, &mut command, "", |finished| {
        finished.require_stdout_contains("1250")
    })?;
    Ok(sample.retain_metrics(&[Metric::Cpu, Metric::Time]))
}

pub(super) fn measure_check(bench: &Bench) -> Result<Sample> {
    let server = bench.product.start_server(&["--fixtures"])?;
    let mut command = bench
        .product
        .build_agent_command(&["check", server.url.as_str()]);
    let sample = Sample::measure_command(bench.round_duration, 1, &mut command, "", |finished| {
        finished.require_success().map(drop)
    })?;
    Ok(sample.retain_metrics(&[Metric::Time]))
}

pub(super) fn measure_official_suite(bench: &Bench) -> Result<Sample> {
    let server = bench.product.start_server(&["--fixtures"])?;
    let mut time = 0.0;
    for revision in [SESSION_REVISION, STATELESS_REVISION] {
        let finished = bench
            .peers
            .run_official_suite(&["server", "--url", server.url.as_str()], revision)?;
        finished.require_success()?;
        time += finished.elapsed.as_secs_f64();
    }
    Ok(Sample::default().with_metric(Metric::Time, time))
}
