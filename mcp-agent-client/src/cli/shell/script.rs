//! Runs the commands of a pipe or a file.

use std::sync::Arc;

use shared_protocol::Transport;

use super::{Flow, Shell, pipe};
use crate::cli::error::{CliError, Exit};

impl Shell {
    /// Runs the lines of stdin, and returns the most severe of their exit codes.
    ///
    /// The exit of a stdio server is a failure even if no command fails, because its state is lost.
    pub(super) async fn run_script(&mut self, fail_fast: bool) -> Result<Exit, CliError> {
        let (mut lines, mut exit) = (pipe::read_stdin_lines(), Exit::Success);
        let mut is_exit_reported = false;
        for line_number in 1_u64.. {
            let line = match lines.recv().await {
                Some(Ok(line)) => line,
                Some(Err(error)) => {
                    let message = format!("cannot read line {line_number} of stdin: {error}");
                    return Err(CliError::new(exit.max(Exit::Usage), message));
                }
                None => break,
            };
            let mut report_error = |prefix: &str, mut error: CliError| {
                error.message = format!("{prefix} {line_number}: {}", error.message);
                error.print_diagnostic();
                exit = exit.max(error.exit);
            };
            if !is_exit_reported && let Some(error) = self.client.get_exit_error().await {
                report_error("before line", error.into());
                is_exit_reported = true;
                if fail_fast {
                    break;
                }
            }
            let previous = Arc::clone(&self.server);
            let mut outcome = self.run_line(&line).await;
            if previous.transport == Transport::Stdio && !Arc::ptr_eq(&previous, &self.server) {
                // The client noticed the exit only while it sent this command.
                if !std::mem::take(&mut is_exit_reported) && outcome.is_ok() {
                    let message = "the server exited, and was restarted for this command";
                    outcome = Err(CliError::new(Exit::Unreachable, message));
                }
            }
            match outcome {
                Ok(Flow::Continue) => {}
                Ok(Flow::Exit) => break,
                // The reader of stdout has exited.
                Err(error) if error.exit == Exit::Success => break,
                Err(error) => {
                    is_exit_reported |= error.exit == Exit::Unreachable
                        && self.client.get_exit_error().await.is_some();
                    report_error("line", error);
                    if fail_fast {
                        break;
                    }
                }
            }
        }
        Ok(exit)
    }
}
