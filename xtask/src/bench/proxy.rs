//! Measurements of proxies. Only the proxy runs on the server's core.

use anyhow::Result;

use super::load::{Load, StopCondition, Workload};
use super::sample::{Metric, Sample};
use super::server::measure_under_load;
use super::{Bench, Core};
use crate::http::block_on;
use crate::peers::start_nginx;
use crate::process::{CommandExt, Service};
use crate::usage;

#[derive(Clone, Copy)]
pub(super) enum HttpProxy {
    Plain,
    Recording,
    Nginx,
}

#[derive(Clone, Copy)]
pub(super) enum StdioProxy {
    Plain,
    Supergateway,
}

pub(super) fn measure_http(bench: &Bench, proxy: HttpProxy) -> Result<Sample> {
    let (product, directory) = (&bench.product, tempfile::tempdir()?);
    let server = Core::Client.run_pinned(|| product.start_server(&[]))?;
    let path = directory.path().join("traffic.jsonl");
    let service = Core::Server.run_pinned(|| match proxy {
        HttpProxy::Plain => product.start_proxy(&[server.url.as_str()]),
        HttpProxy::Recording => {
            product.start_proxy(&[server.url.as_str(), "--record", &path.to_string_lossy()])
        }
        HttpProxy::Nginx => start_nginx(&[&server], directory.path(), false),
    })?;
    measure_proxy(bench, &service, Workload::Call)
}

pub(super) fn measure_stdio(bench: &Bench, proxy: StdioProxy) -> Result<Sample> {
    let product = &bench.product;
    let server = product.build_server_command(&["--stdio"]).to_shell_string();
    let server = format!("taskset --cpu-list {} {server}", Core::Client as u8);
    let service = match proxy {
        StdioProxy::Plain => Core::Server.run_pinned(|| product.start_proxy(&[&server]))?,
        StdioProxy::Supergateway => {
            let mut command = bench.peers.build_supergateway_command()?;
            command.args([
                "--stdio",
                &server,
                "--outputTransport",
                "streamableHttp",
                "--stateful",
            ]);
            command.args(["--logLevel", "none", "--host", "127.0.0.1", "--port"]);
            Core::Server.run_pinned(|| {
                Service::start_on_free_port("/mcp", |port| {
                    command.arg(port.to_string());
                    Ok(command)
                })
            })?
        }
    };
    measure_proxy(bench, &service, Workload::CallInSharedSession)
}

/// The CPU time and the peak memory are those of the proxy's own process.
fn measure_proxy(bench: &Bench, proxy: &Service, workload: Workload) -> Result<Sample> {
    let round = bench.round_duration;
    let sample = Core::Client.run_pinned(|| {
        block_on(async {
            let mut load = Load::connect(&proxy.url, workload).await?;
            // A full round, so that a JIT compiler has warmed up.
            load.send_requests(StopCondition::Elapsed(round)).await?;
            measure_under_load(proxy, &mut load, round).await
        })
    })?;
    let memory = usage::read_peak_memory(proxy.process.id())?;
    Ok(sample.with_metric(Metric::Memory, memory as f64))
}
