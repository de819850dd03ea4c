//! Completes commands, flags, and the names that the server lists.

use std::time::Duration;

use clap::CommandFactory;
use rustyline::completion::{Completer, Pair};
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::Validator;
use rustyline::{Context, Helper};
use tokio::runtime::Handle;
use tokio::time::timeout;

use super::ShellCommand;
use crate::cli::explore::list_completions;
use crate::client::Client;
use crate::report::escape::escape_line;
use crate::transport::CommandLine;

/// Maximum time for which a list request may block the prompt.
const LIST_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct CommandCompleter {
    client: Client,
    runtime: Handle,
}

impl CommandCompleter {
    pub(super) fn new(client: Client) -> Self {
        let runtime = Handle::current();
        Self { client, runtime }
    }

    /// Returns the words that may follow `previous`. They need not start with `prefix`.
    fn list_candidates(&self, previous: &[String], prefix: &str) -> Vec<String> {
        let mut definition = ShellCommand::command();
        definition.build();
        let Some((name, arguments)) = previous.split_first().filter(|(name, _)| *name != "help")
        else {
            return (definition
                .get_subcommands()
                .map(|it| it.get_name().to_owned()))
            .collect();
        };
        if prefix.starts_with('-') {
            let flags =
                (definition.find_subcommand(name).into_iter()).flat_map(|it| it.get_arguments());
            return (flags.filter_map(|flag| Some(format!("--{}", flag.get_long()?)))).collect();
        }
        let operands = Vec::from_iter(
            arguments
                .iter()
                .map(String::as_str)
                .filter(|it| !it.starts_with('-')),
        );
        let completions = list_completions(&self.client, name, &operands, prefix);
        let listed = self
            .runtime
            .block_on(async { timeout(LIST_TIMEOUT, completions).await });
        listed.ok().and_then(Result::ok).unwrap_or_default()
    }
}

impl Completer for CommandCompleter {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        position: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let start = line[..position]
            .rfind([' ', '\t'])
            .map_or(0, |index| index + 1);
        let prefix = &line[start..position];
        let candidates = shlex::split(&line[..start])
            .map_or_default(|previous| self.list_candidates(&previous, prefix));
        // A name with control characters would be written to the terminal unescaped.
        let matching = (candidates.into_iter())
            .filter(|word| word.starts_with(prefix) && escape_line(word) == *word);
        let pairs = matching.map(|word| Pair {
            replacement: CommandLine::quote_word(&word)
                + if word.ends_with(['=', '/']) { "" } else { " " },
            display: word,
        });
        Ok((start, pairs.collect()))
    }
}

impl Hinter for CommandCompleter {
    type Hint = String;
}

impl Highlighter for CommandCompleter {}

impl Validator for CommandCompleter {}

impl Helper for CommandCompleter {}
