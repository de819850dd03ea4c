//! The `mcp-arithmetic-server` command.

mod blocking;
mod oauth_args;

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use shared_protocol::Revision;
use tokio::runtime::{self, Runtime};

use crate::Server;
use crate::layers::{INSPECTOR_PATH, LayerArgs};
use crate::logging::LogArgs;
use crate::net::{Guard, Key, Listener, listen_for_termination};

pub use oauth_args::OAuthArgs;

/// Runs the command with the process's arguments.
pub fn main() -> ExitCode {
    let args = Args::parse();
    if let Some(listing) = args.layers.format_listing() {
        writeln!(io::stdout(), "{listing}").ok();
        return ExitCode::SUCCESS;
    }
    args.log.init();
    let (code, error) = match args.build_server() {
        Err(error) => (2, error),
        Ok(server) => match args.serve(&server) {
            Ok(()) => return ExitCode::SUCCESS,
            Err(error) => (1, error),
        },
    };
    writeln!(io::stderr(), "error: {error:#}").ok();
    ExitCode::from(code)
}

const KEY_VARIABLE: &str = "MCP_SERVER_KEY";
const SIGNING_VARIABLE: &str = "MCP_SERVER_SIGNING_KEY";

/// A reference Model Context Protocol server with exact arithmetic tools.
#[derive(Parser)]
#[command(
    name = "mcp-arithmetic-server",
    version,
    after_help = "\
Environment:
  MCP_SERVER_KEY          The key that --auth requires
  MCP_SERVER_SIGNING_KEY  Signs request state and tokens; must be the same on all replicas"
)]
struct Args {
    /// Port to listen on; 0 selects a free port
    #[arg(long, default_value_t = 7071)]
    port: u16,
    /// Address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// Serve over stdin and stdout instead of HTTP
    #[arg(long, conflicts_with_all = ["port", "host", "sessionless", "auth", "origins", "hosts"])]
    stdio: bool,
    /// Issue no session ids, so that any replica can handle any request
    #[arg(long)]
    sessionless: bool,
    /// Add the tools, resources and prompts that the official conformance suite expects
    #[arg(long)]
    fixtures: bool,
    /// Support only this revision, such as 2025-06-18; may be repeated
    #[arg(long = "revision", value_name = "DATE", value_delimiter = ',')]
    revisions: Vec<Revision>,
    /// Maximum number of entries in a page of a list result
    #[arg(long, value_name = "N", default_value = "100")]
    page_size: NonZeroUsize,
    /// Require the key in MCP_SERVER_KEY, as a bearer token or as X-API-Key
    #[arg(long, conflicts_with_all = ["oauth", "token_lifetime"])]
    auth: bool,
    #[command(flatten)]
    guard: Guard,
    #[command(flatten)]
    log: LogArgs,
    #[command(flatten)]
    layers: LayerArgs,
    #[command(flatten)]
    oauth: OAuthArgs,
}

impl Args {
    fn build_server(&self) -> Result<Server> {
        let layers = self.layers.build(self.stdio)?;
        let mut builder = (self.oauth.configure_server(Server::builder(), &layers)?)
            .revisions(self.revisions.iter().copied())
            .page_size(self.page_size)
            .guard(self.guard.clone())
            .layers(layers);
        if self.fixtures {
            builder = builder.fixtures();
        }
        if self.sessionless {
            builder = builder.sessionless();
        }
        if self.auth {
            let key = Key::new(&std::env::var(KEY_VARIABLE).unwrap_or_default());
            let key = key.with_context(|| format!("--auth requires a key in {KEY_VARIABLE}"))?;
            builder = builder.require_key(key);
        }
        if let Some(secret) = std::env::var_os(SIGNING_VARIABLE) {
            let secret = secret.as_encoded_bytes().trim_ascii();
            ensure!(
                secret.len() >= 16,
                "{SIGNING_VARIABLE} must have at least 16 characters"
            );
            builder = builder.signing_secret(secret);
        }
        Ok(builder.build())
    }

    fn serve(&self, server: &Server) -> Result<()> {
        let runtime = self.build_runtime()?;
        let result = match self.stdio {
            true => runtime.block_on(serve_stdio(server)),
            false => runtime.block_on(self.serve_http(server)),
        };
        runtime.shutdown_background();
        result
    }

    fn build_runtime(&self) -> io::Result<Runtime> {
        let mut builder = runtime::Builder::new_multi_thread();
        if self.stdio {
            // The main thread handles synchronous requests; the worker runs asynchronous calls.
            builder.worker_threads(1);
        } else if std::thread::available_parallelism().is_ok_and(|cores| cores.get() == 1) {
            builder = runtime::Builder::new_current_thread();
        }
        builder.enable_all().build()
    }

    async fn serve_http(&self, server: &Server) -> Result<()> {
        let (host, port) = (self.host.trim_matches(['[', ']']), self.port);
        let listener = (Listener::bind((host, port)).await)
            .with_context(|| format!("cannot listen on {host} port {port}"))?;
        let terminated = listen_for_termination()?;
        let running = server.serve_http(listener);
        // Ignore the error: the parent process may have closed stdout.
        writeln!(io::stdout(), "{}", running.url()).ok();
        if server.config().layers.has_inspector() {
            print_inspector_url(running.address());
        }
        terminated.await;
        tokio::select! {
            () = running.stop() => {}
            () = listen_for_termination()? => {}
        }
        Ok(())
    }
}

/// Serves the process's standard streams. It may block its thread, so it must run in `block_on`
/// of a multi-thread runtime.
pub async fn serve_stdio(server: &Server) -> Result<()> {
    let layers = &server.config().layers;
    let inspector = layers.serve_inspector().await?;
    if let Some(running) = &inspector {
        print_inspector_url(running.address());
    }
    let result = if layers.is_empty() {
        server.serve_io(blocking::Stdin, blocking::Stdout).await
    } else {
        // Layers write while they wait for input, so reads must not block the thread.
        server
            .serve_io(tokio::io::stdin(), tokio::io::stdout())
            .await
    };
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => Ok(result?),
    }
}

fn print_inspector_url(mut address: SocketAddr) {
    if address.ip().is_unspecified() {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    writeln!(io::stderr(), "Inspector: http://{address}{INSPECTOR_PATH}").ok();
}
