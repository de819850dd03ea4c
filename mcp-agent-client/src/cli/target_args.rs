//! The three ways to name the one server of a command.

use super::command_words::CommandWords;
use super::connection::{ConnectionArgs, ResolvedServer};
use super::error::CliError;
use super::reproduce::ReproduceCommand;
use crate::transport::Target;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").args(["target", "server", "command"]))]
pub(super) struct TargetArgs {
    /// Server URL, command line or name from --config
    #[arg(value_name = "TARGET", required_unless_present_any = ["config", "server", "command"])]
    target: Option<String>,

    /// The target, as an alternative to the positional argument
    #[arg(long, short, value_name = "TARGET")]
    server: Option<String>,

    /// A stdio server's program and its arguments, which are passed verbatim
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl TargetArgs {
    pub(super) fn resolve_server(
        &self,
        connection: &ConnectionArgs,
    ) -> Result<ResolvedServer, CliError> {
        let names = Vec::from_iter(self.target.iter().chain(&self.server).cloned());
        let words = (!self.command.is_empty()).then_some(CommandWords(&self.command));
        let command = words.map(CommandWords::parse_target).transpose()?;
        Ok(connection.resolve_servers(&names, command)?.remove(0))
    }

    /// Appends the argument that named `target`, unless that is the config file's only server.
    pub(super) fn push_target(&self, command: &mut ReproduceCommand, target: &Target) {
        if let Some(text) = self.target.as_ref().or(self.server.as_ref()) {
            command.push_target(text.trim(), target);
        } else if !self.command.is_empty() {
            command.set_trailing_target(CommandWords(&self.command), target);
        }
    }
}
