//! The flags and the start-up of the commands that serve MCP: `proxy` and `mock`.

use std::io::{self, Write};
use std::net::Ipv4Addr;

use mcp_arithmetic_server::layers::{INSPECTOR_PATH, LayerArgs, Layers};
use mcp_arithmetic_server::logging::LogArgs;
use mcp_arithmetic_server::net::{Guard, Listener, Running};

use super::error::CliError;
use super::terminal::print_stderr;

#[derive(clap::Args)]
pub(super) struct ListenArgs {
    /// Loopback port to listen on; 0 selects a free port [default: 7073 for proxy, 7074 for mock]
    #[arg(long)]
    port: Option<u16>,

    /// Serve over stdin and stdout instead of HTTP
    #[arg(long, conflicts_with_all = ["port", "origins", "hosts"])]
    pub stdio: bool,

    #[command(flatten)]
    pub guard: Guard,

    #[command(flatten)]
    pub log: LogArgs,

    #[command(flatten)]
    layers: LayerArgs,
}

impl ListenArgs {
    /// Prints the output of `--list-quirks` and `--list-faults`. Returns false if neither is set.
    pub(super) fn print_listing(&self) -> io::Result<bool> {
        let Some(listing) = self.layers.format_listing() else {
            return Ok(false);
        };
        writeln!(io::stdout(), "{listing}").map(|()| true)
    }

    pub(super) fn build_layers(&self) -> Result<Layers, CliError> {
        (self.layers.build(self.stdio)).map_err(|error| CliError::usage(format_args!("{error:#}")))
    }

    pub(super) async fn bind_listener(&self, default_port: u16) -> Result<Listener, CliError> {
        let port = self.port.unwrap_or(default_port);
        (Listener::bind((Ipv4Addr::LOCALHOST, port)).await).map_err(|error| {
            CliError::usage(format_args!("cannot listen on port {port}: {error}"))
                .with_hint("pass a different --port; 0 selects a free port")
        })
    }
}

/// Prints the endpoint's URL to stdout, and the inspector's to stderr.
pub(super) fn print_urls(running: &Running, layers: &Layers) {
    // The parent process may have closed stdout.
    writeln!(io::stdout(), "{}", running.url()).ok();
    if layers.has_inspector() {
        print_inspector_url(running);
    }
}

/// Serves the inspector on a free port if `layers` has one, for a command that serves stdio.
pub(super) async fn start_inspector(layers: &Layers) -> Result<Option<Running>, CliError> {
    let running = (layers.serve_inspector().await)
        .map_err(|error| CliError::usage(format_args!("cannot serve the inspector: {error}")))?;
    Ok(running.inspect(print_inspector_url))
}

fn print_inspector_url(running: &Running) {
    let address = running.address();
    print_stderr(format_args!("Inspector: http://{address}{INSPECTOR_PATH}"));
}
