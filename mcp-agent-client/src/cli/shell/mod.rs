//! The `shell` command, which runs explore commands in one session.

mod completion;
mod editor;
mod history;
mod pipe;
mod script;

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;

use clap::Parser;
use shared_protocol::redact::find_in_command_line;

use self::editor::LineEditor;
use super::error::{CliError, Exit};
use super::explore::{ExploreCommand, ServerArgs, create_misplaced_server_error};
use super::{interrupt, terminal};
use crate::client::{Client, ServerDescription};

#[derive(clap::Args)]
pub(super) struct ShellArgs {
    /// Accepted only to report that the server must be passed with --server.
    #[arg(hide = true)]
    positional_server: Option<String>,
    /// Print every result as one line of JSON
    #[arg(long)]
    json: bool,
    /// Stop at the first command that fails, if stdin is not a terminal
    #[arg(long)]
    fail_fast: bool,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(Parser)]
#[command(multicall = true, about = None, help_template = "{all-args}", subcommand_value_name = "COMMAND", subcommand_help_heading = "Commands")]
enum ShellCommand {
    #[command(flatten)]
    Explore(ExploreCommand<NoArgs>),
    /// Close the session and exit
    #[command(visible_alias = "quit")]
    Exit,
}

#[derive(clap::Args)]
struct NoArgs {}

/// Whether to read another line.
#[derive(PartialEq)]
enum Flow {
    Continue,
    Exit,
}

struct Shell {
    client: Client,
    /// The server's description after the previous command. A new session replaces it.
    server: Arc<ServerDescription>,
    json: bool,
}

impl ShellArgs {
    pub(super) async fn run_command(self) -> Result<Exit, CliError> {
        if self.positional_server.is_some() {
            return Err(create_misplaced_server_error("shell"));
        }
        let client = self.server.connect_client().await?;
        let mut shell = Shell {
            server: client.server(),
            client,
            json: self.json,
        };
        shell.warn_on_stray_output();
        let outcome = match io::stdin().is_terminal() {
            true => shell.run_interactively().await,
            false => shell.run_script(self.fail_fast).await,
        };
        shell.client.close().await;
        shell.warn_on_stray_output();
        outcome
    }
}

impl Shell {
    async fn run_interactively(&mut self) -> Result<Exit, CliError> {
        let mut editor = LineEditor::new(&self.client)?;
        interrupt::disable_exit_on_interrupt();
        terminal::print_stderr("Type `help` for the commands. Tab completes, and Ctrl-D exits.");
        while let Some(line) = editor.read_line().await? {
            let outcome = tokio::select! {
                biased;
                // Dropping the command cancels its request.
                _ = tokio::signal::ctrl_c() => Err(CliError::failed("cancelled")),
                outcome = self.run_line(&line) => outcome,
            };
            match outcome {
                Ok(Flow::Continue) => {}
                Ok(Flow::Exit) => break,
                Err(error) => error.print_diagnostic(),
            }
        }
        Ok(Exit::Success)
    }

    async fn run_line(&mut self, line: &str) -> Result<Flow, CliError> {
        let words = shlex::split(line)
            .ok_or_else(|| CliError::usage("the line ends inside quotes or after a backslash"))?;
        if words.is_empty() {
            return Ok(Flow::Continue);
        }
        let command = match ShellCommand::try_parse_from(&words) {
            Ok(ShellCommand::Explore(command)) => command,
            Ok(ShellCommand::Exit) => return Ok(Flow::Exit),
            Err(error) => return self.handle_parse_error(&error, line),
        };
        let outcome = command.run_in_session(&self.client, self.json).await;
        self.warn_on_stray_output();
        let previous = std::mem::replace(&mut self.server, self.client.server());
        if !Arc::ptr_eq(&previous, &self.server) {
            terminal::print_warning(
                "the session ended and a new one was opened, so the server may have lost its state",
            );
        }
        outcome.map(|()| Flow::Continue)
    }

    fn warn_on_stray_output(&self) {
        if let Some(excerpt) = self.client.take_stray_output() {
            terminal::print_warning(&format!(
                "the server wrote text that is not a message to stdout; it belongs on stderr: {excerpt}"
            ));
        }
    }

    /// Prints the help that `line` requested, or converts its usage error.
    fn handle_parse_error(&self, error: &clap::Error, line: &str) -> Result<Flow, CliError> {
        if !error.use_stderr() {
            write!(anstream::stdout(), "{}", error.render().ansi())?;
            return Ok(Flow::Continue);
        }
        let redactor = self.client.redactor();
        redactor.add_secrets(&find_in_command_line(line));
        let text = redactor.redact_values(&error.render().to_string());
        // The paragraphs are the error, its tips, the usage and a reference to the help.
        let mut paragraphs = text.trim_start_matches("error: ").split("\n\n");
        let message = Vec::from_iter(paragraphs.next().unwrap_or_default().split_whitespace());
        let tip = paragraphs.find_map(|text| text.trim().strip_prefix("tip: ")?.lines().next());
        Err(CliError::usage(message.join(" ")).with_hint(
            tip.unwrap_or("`help` lists the commands, and `help COMMAND` describes one"),
        ))
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn command_definition_is_valid() {
        ShellCommand::command().debug_assert();
    }
}
