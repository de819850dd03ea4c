//! Reads commands from a terminal, with history and completion.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use parking_lot::Mutex;
use rustyline::error::ReadlineError;
use rustyline::history::MemHistory;
use rustyline::{Behavior, CompletionType, Config, Editor};

use super::completion::CommandCompleter;
use super::history::{HistoryFile, MAX_HISTORY_LINES};
use crate::cli::elicitation::take_stdin;
use crate::cli::error::CliError;
use crate::client::Client;

const PROMPT: &str = "mcp> ";

pub(super) struct LineEditor {
    editor: Arc<Mutex<Editor<CommandCompleter, MemHistory>>>,
    history_file: HistoryFile,
    client: Client,
    #[cfg(unix)]
    original_mode: Option<nix::sys::termios::Termios>,
}

impl LineEditor {
    pub(super) fn new(client: &Client) -> Result<Self, CliError> {
        // A redirected stdout receives only results.
        let behavior = match io::stdout().is_terminal() {
            true => Behavior::Stdio,
            false => Behavior::PreferTerm,
        };
        let config = (Config::builder().max_history_size(MAX_HISTORY_LINES))
            .map_err(convert_error)?
            .auto_add_history(true)
            .history_ignore_space(true)
            .completion_type(CompletionType::List)
            .behavior(behavior)
            .build();
        let history = MemHistory::with_config(&config);
        let mut editor = Editor::with_history(config, history).map_err(convert_error)?;
        editor.set_helper(Some(CommandCompleter::new(client.clone())));
        let mut history_file = HistoryFile::from_environment();
        for line in history_file.read_lines() {
            editor.add_history_entry(line).map_err(convert_error)?;
        }
        Ok(Self {
            editor: Arc::new(Mutex::new(editor)),
            history_file,
            client: client.clone(),
            #[cfg(unix)]
            original_mode: nix::sys::termios::tcgetattr(io::stdin()).ok(),
        })
    }

    /// Prompts for a line. Ctrl-C gives an empty line, and Ctrl-D gives `None`.
    pub(super) async fn read_line(&mut self) -> Result<Option<String>, CliError> {
        let _stdin = take_stdin().await;
        let editor = Arc::clone(&self.editor);
        let input = tokio::task::spawn_blocking(move || editor.lock().readline(PROMPT)).await;
        match input.map_err(CliError::failed)? {
            Ok(line) => {
                self.history_file.append_line(&line, self.client.redactor());
                Ok(Some(line))
            }
            Err(ReadlineError::Interrupted) => Ok(Some(String::new())),
            Err(ReadlineError::Eof) => Ok(None),
            Err(error) => Err(convert_error(error)),
        }
    }
}

/// Leaves raw mode, in case a signal ends the process at the prompt.
#[cfg(unix)]
impl Drop for LineEditor {
    fn drop(&mut self) {
        use nix::sys::termios::{SetArg, tcsetattr};

        if let Some(mode) = &self.original_mode {
            tcsetattr(io::stdin(), SetArg::TCSANOW, mode).ok();
        }
    }
}

fn convert_error(error: ReadlineError) -> CliError {
    CliError::failed(format_args!("cannot read from the terminal: {error}"))
}
