//! Graceful shutdown of a command on a signal.

use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use mcp_arithmetic_server::net::listen_for_termination;
use tokio::runtime::Handle;
#[cfg(unix)]
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};

use super::error::{CliError, Exit};
use crate::client::tasks::TASK_CANCELLATIONS;

/// The shell's exit status for SIGINT.
const INTERRUPTED_EXIT_CODE: u8 = 130;
const CLEANUP_TIMEOUT: Duration = Duration::from_millis(300);

static EXITS_ON_INTERRUPT: AtomicBool = AtomicBool::new(true);

/// Leaves Ctrl-C to the running command. Other signals still end the process.
pub(super) fn disable_exit_on_interrupt() {
    EXITS_ON_INTERRUPT.store(false, Ordering::Relaxed);
}

pub(super) async fn run_until_signalled(
    command: impl Future<Output = Result<Exit, CliError>>,
) -> Result<ExitCode, CliError> {
    let first_signal = listen_for_termination()?;
    #[cfg(unix)]
    let mut terminations = signal(SignalKind::terminate())?;
    let terminated = async move {
        first_signal.await;
        if !EXITS_ON_INTERRUPT.load(Ordering::Relaxed) {
            cfg_select! {
                unix => terminations.recv().await.unwrap_or_default(),
                _ => std::future::pending().await,
            }
        }
    };
    #[cfg(unix)]
    ignore_file_size_signal()?;
    // A separate task, so that polling the command does not also poll every signal.
    let signalled = tokio::spawn(async {
        tokio::select! {
            () = terminated => {}
            () = wait_for_hangup() => {}
        }
    });
    tokio::select! {
        biased;
        _ = signalled => {}
        outcome = command => return outcome.map(ExitCode::from),
    }
    // Dropping the command spawned tasks that cancel its calls and stop its child processes.
    let cleanup = async {
        while Handle::current().metrics().num_alive_tasks() > 0 {
            sleep(Duration::from_millis(5)).await;
        }
    };
    // A task continues on the server unless this request arrives. Each has its own timeout.
    TASK_CANCELLATIONS.close();
    TASK_CANCELLATIONS.wait().await;
    timeout(CLEANUP_TIMEOUT, cleanup).await.ok();
    Ok(INTERRUPTED_EXIT_CODE.into())
}

/// With a SIGXFSZ handler, a write past `ulimit -f` returns an error instead of killing the process.
#[cfg(unix)]
pub(super) fn ignore_file_size_signal() -> std::io::Result<()> {
    signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw())).map(drop)
}

/// Waits for SIGHUP, which child processes miss because they have their own process group.
/// Installs no handler unless stderr is a terminal, since a handler would override `nohup`.
async fn wait_for_hangup() {
    #[cfg(unix)]
    {
        use std::io::IsTerminal;

        if std::io::stderr().is_terminal()
            && let Ok(mut hangups) = signal(SignalKind::hangup())
        {
            hangups.recv().await;
            return;
        }
    }
    std::future::pending().await
}
