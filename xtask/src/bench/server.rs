//! Measurements of servers.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::{ChildStdin, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::load::{IN_FLIGHT, Load, StopCondition, Workload};
use super::sample::{Metric, Sample, compute_median};
use super::{Bench, Core};
use crate::http::block_on;
use crate::mcp::{self, ArithmeticCall, SessionMode};
use crate::process::{Process, Service};
use crate::{peers, usage};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Server {
    Reference,
    /// The reference server over HTTP, with these command-line flags.
    ReferenceWith(&'static [&'static str]),
    TunedRmcp,
    Rmcp,
    Floor,
}

impl Server {
    pub(super) fn start_http(self, bench: &Bench) -> Result<Service> {
        let (peer, product) = (self.build_peer_command(bench)?, &bench.product);
        let flags = match self {
            Self::ReferenceWith(flags) => flags,
            _ => &[],
        };
        Core::Server.run_pinned(|| {
            peer.map_or_else(|| product.start_server(flags), peers::start_http_server)
        })
    }

    fn build_stdio_command(self, bench: &Bench) -> Result<Command> {
        let Some(mut peer) = self.build_peer_command(bench)? else {
            return Ok(bench.product.build_server_command(&["--stdio"]));
        };
        peer.arg("stdio");
        Ok(peer)
    }

    fn build_peer_command(self, bench: &Bench) -> Result<Option<Command>> {
        let binary = match self {
            Self::Reference | Self::ReferenceWith(_) => return Ok(None),
            Self::TunedRmcp => "rmcp-server-tuned",
            Self::Rmcp => "rmcp-server",
            Self::Floor => "floor-server",
        };
        bench.peers.build_rust_command(binary).map(Some)
    }
}

pub(super) fn measure_http(bench: &Bench, server: Server, workload: Workload) -> Result<Sample> {
    let (service, round) = (server.start_http(bench)?, bench.round_duration);
    Core::Client.run_pinned(|| {
        block_on(async {
            let mut load = Load::connect(&service.url, workload).await?;
            load.send_requests(StopCondition::Elapsed(round / 5))
                .await?;
            measure_under_load(&service, &mut load, round).await
        })
    })
}

pub(super) fn measure_long_session(bench: &Bench, earlier_calls: usize) -> Result<Sample> {
    let (service, round) = (Server::Reference.start_http(bench)?, bench.round_duration);
    Core::Client.run_pinned(|| {
        block_on(async {
            let mut load = Load::connect(&service.url, Workload::CallInSession).await?;
            load.share_one_session();
            load.send_requests(StopCondition::Requests(earlier_calls))
                .await?;
            measure_under_load(&service, &mut load, round).await
        })
    })
}

pub(super) async fn measure_under_load(
    service: &Service,
    load: &mut Load,
    round: Duration,
) -> Result<Sample> {
    let pid = service.process.id();
    let (started, cpu_before) = (Instant::now(), usage::read_cpu_time(pid)?);
    let latencies = load.send_requests(StopCondition::Elapsed(round)).await?;
    Ok(Sample::from_calls(
        usage::read_cpu_time(pid)? - cpu_before,
        started.elapsed(),
        latencies,
    ))
}

pub(super) fn measure_session_memory(bench: &Bench, server: Server) -> Result<Sample> {
    const SESSION_COUNT: usize = 10_000;
    let service = server.start_http(bench)?;
    let pid = service.process.id();
    block_on(async {
        // Warm up, so that connection buffers are not counted as session memory.
        let mut warm_up = Load::connect(&service.url, Workload::Call).await?;
        warm_up
            .send_requests(StopCondition::Requests(1_000))
            .await?;
        drop(warm_up);
        let mut load = Load::connect(&service.url, Workload::OpenSession).await?;
        let before = usage::read_resident_memory(pid)?;
        load.send_requests(StopCondition::Requests(SESSION_COUNT))
            .await?;
        let growth = usage::read_resident_memory(pid)?.saturating_sub(before);
        Ok(Sample::default().with_metric(Metric::Memory, growth as f64 / SESSION_COUNT as f64))
    })
}

pub(super) fn measure_stdio(bench: &Bench, server: Server) -> Result<Sample> {
    let calls = ArithmeticCall::generate_calls(4096);
    measure_stdio_command(bench, &mut server.build_stdio_command(bench)?, &calls)
}

pub(super) fn measure_stdio_command(
    bench: &Bench,
    command: &mut Command,
    calls: &[ArithmeticCall],
) -> Result<Sample> {
    let round = bench.round_duration;
    let mut pipes = Core::Server.run_pinned(|| StdioServer::start(command))?;
    pipes.send_and_verify(
        &SessionMode::Stateless.format_request(0, "server/discover", ""),
        "supportedVersions",
    )?;
    let call = |id| &calls[id as usize % calls.len()];

    Core::Client.run_pinned(|| {
        let (started, cpu_before) = (Instant::now(), usage::read_cpu_time(pipes.process.id())?);
        let (mut pending, mut latencies, mut next_id) = (HashMap::new(), Vec::new(), 1);
        while started.elapsed() < round {
            // Send requests in batches, after all buffered replies have been read.
            if !pipes.output.buffer().contains(&b'\n') {
                while pending.len() < IN_FLIGHT {
                    writeln!(
                        pipes.input,
                        "{}",
                        call(next_id).format_request(&SessionMode::Stateless, next_id)
                    )?;
                    pending.insert(next_id, Instant::now());
                    next_id += 1;
                }
                pipes.input.flush()?;
            }
            let reply = pipes.read_line()?;
            let (id, answer) = mcp::read_answer(reply)?;
            ensure!(
                answer == call(id).answer,
                "{} got {reply}",
                call(id).expression
            );
            let sent = pending
                .remove(&id)
                .context("the reply id matches no pending request")?;
            latencies.push(sent.elapsed().as_secs_f64());
        }
        let cpu = usage::read_cpu_time(pipes.process.id())? - cpu_before;
        Ok(Sample::from_calls(cpu, started.elapsed(), latencies))
    })
}

pub(super) fn measure_startup(bench: &Bench, server: Server) -> Result<Sample> {
    let mut command = server.build_stdio_command(bench)?;
    let (round, mut times) = (Instant::now(), Vec::new());
    while times.is_empty() || round.elapsed() < bench.round_duration {
        let started = Instant::now();
        let mut pipes = StdioServer::start(&mut command)?;
        pipes.send_and_verify(&mcp::format_initialize_request(), "protocolVersion")?;
        times.push(started.elapsed().as_secs_f64());
    }
    Ok(Sample::default().with_metric(Metric::Time, compute_median(times)))
}

struct StdioServer {
    process: Process,
    input: BufWriter<ChildStdin>,
    output: BufReader<ChildStdout>,
    line: String,
}

impl StdioServer {
    fn start(command: &mut Command) -> Result<Self> {
        let mut process = Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
        let input =
            BufWriter::with_capacity(1 << 16, process.0.stdin.take().expect("stdin is piped"));
        let output =
            BufReader::with_capacity(1 << 16, process.0.stdout.take().expect("stdout is piped"));
        Ok(Self {
            process,
            input,
            output,
            line: String::new(),
        })
    }

    fn send_and_verify(&mut self, request: &str, expected: &str) -> Result<()> {
        writeln!(self.input, "{request}")?;
        self.input.flush()?;
        let reply = self.read_line()?;
        ensure!(reply.contains(expected), "{request} got {reply}");
        Ok(())
    }

    fn read_line(&mut self) -> Result<&str> {
        self.line.clear();
        ensure!(
            self.output.read_line(&mut self.line)? > 0,
            "the server closed its stdout"
        );
        Ok(&self.line)
    }
}
