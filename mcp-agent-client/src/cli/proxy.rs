//! The `proxy` command.

use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures_util::TryFutureExt;
use mcp_arithmetic_server::layers::Layers;
use mcp_arithmetic_server::net::listen_for_termination;
use tokio::runtime::{Builder, Handle};
use tokio::time::{sleep, timeout};

use super::connection::{ConnectionArgs, ResolvedServer};
use super::error::{CliError, Exit};
use super::hints::format_hint;
use super::listen_args::{ListenArgs, print_urls, start_inspector};
use super::target_args::TargetArgs;
use super::terminal::print_warning;
use crate::checker::LiveValidator;
use crate::proxy::{DEFAULT_MAX_SESSIONS, Proxy};
use crate::recording::RecordingFile;
use crate::report::escape::escape_line;
use crate::transport::{CommandLine, Target, is_toolkit_variable, read_environment};

const DEFAULT_PORT: u16 = 7073;
/// How long a shutdown may take, such as when the client does not read the remaining output.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a write may block the runtime after a signal.
const BLOCKED_TIMEOUT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[command(mut_args = adapt_shared_arg)]
pub(super) struct ProxyArgs {
    #[command(flatten)]
    target: TargetArgs,

    /// Append the traffic to FILE as JSON Lines, with secrets removed
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,

    /// Maximum number of sessions that have their own process or HTTP+SSE stream
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_SESSIONS, conflicts_with = "stdio")]
    max_sessions: NonZeroUsize,

    #[command(flatten)]
    pub listen: ListenArgs,

    #[command(flatten)]
    connection: ConnectionArgs,
}

fn adapt_shared_arg(arg: clap::Arg) -> clap::Arg {
    match arg.get_id().as_str() {
        "target" => arg.required_unless_present_any(["list_quirks", "list_faults"]),
        "revision" | "timeout" | "server_log" => {
            let reject = |_: &str| Err::<String, _>("the proxy leaves this to its client");
            arg.hide(true).value_parser(reject)
        }
        _ => arg,
    }
}

impl ProxyArgs {
    pub(super) async fn run_command(self) -> Result<Exit, CliError> {
        if self.listen.print_listing()? {
            return Ok(Exit::Success);
        }
        self.listen.log.init();
        let validator = LiveValidator::default();
        let layers = (self.listen.build_layers()?)
            .validate_server(move |transcript| validator.validate_exchange(transcript));
        let server = self.target.resolve_server(&self.connection)?;
        let mut proxy = self.build_proxy(server).layers(layers.clone());
        let recording = self.record.as_deref().map(open_recording).transpose()?;
        if let Some(file) = &recording {
            proxy = proxy.record(file.clone());
        }
        #[cfg(unix)]
        super::interrupt::ignore_file_size_signal()?;
        spawn_shutdown_watchdog()?;
        let terminated = listen_for_termination()?;
        tokio::select! {
            result = self.serve_clients(proxy, &layers) => result?,
            result = async {
                terminated.await;
                // A second signal also ends the shutdown.
                let _ = timeout(SHUTDOWN_TIMEOUT, listen_for_termination()?).await;
                Ok::<_, io::Error>(())
            } => result?,
        }
        let flushed = recording.as_ref().map_or(Ok(()), RecordingFile::flush);
        flushed.map(|()| Exit::Success).map_err(|error| {
            CliError::new(
                Exit::Unreachable,
                format_args!("the recording is incomplete: {error}"),
            )
        })
    }

    fn build_proxy(&self, mut server: ResolvedServer) -> Proxy {
        if let (Target::Stdio(command), true) = (&mut server.target, self.listen.stdio) {
            inherit_toolkit_variables(command);
        }
        Proxy::new(server.target)
            .settings(server.settings)
            .guard(self.listen.guard.clone())
            .max_sessions(self.max_sessions)
            .on_stderr(|line| {
                _ = io::stderr().write_all(format!("{}\n", escape_line(line)).as_bytes())
            })
            .on_auth_failure(|error| {
                let hint = error
                    .hint()
                    .map_or_default(|hint| format!("; {}", format_hint(hint)));
                print_warning(&format!("the challenge goes to the client: {error}{hint}"));
            })
    }

    async fn serve_clients(&self, proxy: Proxy, layers: &Layers) -> Result<(), CliError> {
        let terminated = listen_for_termination()?;
        if self.listen.stdio {
            let _inspector = start_inspector(layers).await?;
            let (input, output) = (tokio::io::stdin(), tokio::io::stdout());
            return Ok(proxy.serve_io_until(input, output, terminated).await?);
        }
        let running = proxy.serve_http(self.listen.bind_listener(DEFAULT_PORT).await?)?;
        print_urls(running.listener(), layers);
        terminated.await;
        running.stop().await;
        Ok(())
    }
}

/// Ends the process after a signal that the runtime cannot handle, because a write to the recording
/// or to stderr blocks its only thread.
fn spawn_shutdown_watchdog() -> io::Result<()> {
    let (terminated, main_runtime) = (listen_for_termination()?, Handle::current());
    let watch_runtime = async move {
        terminated.await;
        // A runtime that has shut down rejects the task, and its last writes can block too.
        let run_task = || {
            main_runtime
                .spawn(async {})
                .or_else(|_| std::future::pending::<io::Result<()>>())
        };
        while timeout(BLOCKED_TIMEOUT, run_task()).await.is_ok() {
            sleep(POLL_INTERVAL).await;
        }
        let message = "a write is blocked, so the recording may be incomplete";
        let print = move || CliError::new(Exit::Unreachable, message).print_diagnostic();
        let _ = timeout(5 * POLL_INTERVAL, tokio::task::spawn_blocking(print)).await;
    };
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let thread = std::thread::Builder::new().spawn(move || {
        runtime.block_on(watch_runtime);
        std::process::exit(Exit::Unreachable as i32);
    });
    thread.map(drop)
}

fn open_recording(path: &Path) -> Result<RecordingFile, CliError> {
    RecordingFile::open(path)
        .map_err(|error| CliError::usage(format_args!("--record {}: {error}", path.display())))
}

/// A host that starts the proxy in place of a server sets the environment for that server,
/// including the API keys that other commands withhold from a child process.
fn inherit_toolkit_variables(command: &mut CommandLine) {
    let is_inherited =
        |name: &String| is_toolkit_variable(name) && !command.unset_env.contains(name);
    let inherited = Vec::from_iter(read_environment().filter(|(name, _)| is_inherited(name)));
    command.env.splice(..0, inherited);
}
