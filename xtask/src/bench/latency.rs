//! Measurements of `check` against a server that is slow to start, or slow to reach.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

use super::Bench;
use super::sample::{Metric, Sample};
use crate::process::CommandExt;
use crate::workspace::Product;

const ROUND_TRIP: Duration = Duration::from_millis(100);
/// Logs the start to the file `$0`, and runs the server after 1.5 s.
const SLOW_START_SCRIPT: &str = r#"echo >> "$0"; sleep 1.5; exec "$@""#;

pub(super) fn count_process_starts(bench: &Bench) -> Result<Sample> {
    let log = tempfile::NamedTempFile::new()?;
    let mut command =
        (bench.product).build_agent_command(&["check", "--", "sh", "-c", SLOW_START_SCRIPT]);
    command
        .arg(log.path())
        .arg(bench.product.get_binary_path(Product::SERVER));
    let output = command.args(["--stdio", "--fixtures"]).capture_output()?;
    output.require_success()?;
    let start_count = std::fs::read_to_string(log.path())?.lines().count();
    Ok(Sample::default()
        .with_metric(Metric::Time, output.elapsed.as_secs_f64())
        .with_metric(Metric::Count, start_count as f64))
}

/// Returns the duration of the check, and that duration in round trips.
pub(super) fn count_round_trips(bench: &Bench, server_flags: &[&str]) -> Result<Sample> {
    let server = bench.product.start_server(server_flags)?;
    let link = start_delayed_link(server.url.socket_addrs(|| None)?[0])?;
    let mut url = server.url.clone();
    url.set_port(Some(link.port()))
        .map_err(|()| anyhow!("{url} cannot have a port"))?;
    let output = bench
        .product
        .build_agent_command(&["check", url.as_str()])
        .capture_output()?;
    output.require_success()?;
    Ok(Sample::default()
        .with_metric(Metric::Time, output.elapsed.as_secs_f64())
        .with_metric(Metric::Count, output.elapsed.div_duration_f64(ROUND_TRIP)))
}

/// Relays TCP connections to `upstream`, with [`ROUND_TRIP`] of latency. It runs until xtask exits.
fn start_delayed_link(upstream: SocketAddr) -> Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    thread::spawn(move || -> std::io::Result<()> {
        loop {
            let (client, server) = (listener.accept()?.0, TcpStream::connect(upstream)?);
            // The TCP handshake takes one round trip before the client can send.
            relay_with_delay(
                client.try_clone()?,
                server.try_clone()?,
                Instant::now() + ROUND_TRIP,
            )?;
            relay_with_delay(server, client, Instant::now())?;
        }
    });
    Ok(address)
}

/// Delivers each chunk half a round trip after it was read, or after `ready_at` if that is later.
fn relay_with_delay(
    mut source: TcpStream,
    mut sink: TcpStream,
    ready_at: Instant,
) -> std::io::Result<()> {
    sink.set_nodelay(true)?;
    let (sender, chunks) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = source.read(&mut buffer)
            && sender
                .send((Instant::now().max(ready_at), buffer[..length].to_vec()))
                .is_ok()
        {}
    });
    thread::spawn(move || {
        for (sent_at, chunk) in chunks {
            thread::sleep((sent_at + ROUND_TRIP / 2).saturating_duration_since(Instant::now()));
            sink.write_all(&chunk)?;
        }
        sink.shutdown(Shutdown::Write)
    });
    Ok(())
}
