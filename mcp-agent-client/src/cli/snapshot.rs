//! The `snapshot` command.

use std::io::{self, Write};
use std::path::PathBuf;

use super::connection::{ConnectionArgs, ResolvedServer};
use super::error::{CliError, Exit};
use super::output_file::{InputFile, OutputFile};
use super::target_args::TargetArgs;
use crate::contract::{Contract, read_comparable_contract, read_contract};
use crate::{Error, ErrorKind};

#[derive(clap::Args)]
pub(super) struct SnapshotArgs {
    #[command(flatten)]
    target: TargetArgs,

    /// Write the snapshot to FILE instead of stdout
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    reader: ContractReader,
}

/// The options for reading a contract from a server.
#[derive(clap::Args)]
pub(super) struct ContractReader {
    /// Print protocol messages to stderr, with secrets redacted
    #[arg(long, help_heading = "Connection")]
    trace: bool,

    #[command(flatten)]
    pub connection: ConnectionArgs,
}

impl SnapshotArgs {
    pub(super) async fn run_command(self) -> Result<Exit, CliError> {
        let connection = &self.reader.connection;
        let server = self.target.resolve_server(connection)?;
        let inputs = InputFile::list_for_servers(connection, std::slice::from_ref(&server));
        let validate_path = |path| OutputFile::validate_path("--output", path, &inputs);
        let output_file = self.output.as_deref().map(validate_path).transpose()?;

        let contract = self
            .reader
            .read_contract(server, None)
            .await
            .map_err(convert_read_error)?;
        match output_file {
            Some(file) => file.write_text(&contract.to_json())?,
            None => io::stdout().write_all(contract.to_json().as_bytes())?,
        }
        Ok(Exit::Success)
    }
}

impl ContractReader {
    /// `old` is the contract with which the result will be compared.
    pub(super) async fn read_contract(
        &self,
        server: ResolvedServer,
        old: Option<&Contract>,
    ) -> Result<Contract, Error> {
        let builder = self.connection.create_builder(server, self.trace);
        match (self.connection.revision, old) {
            (None, Some(old)) => read_comparable_contract(builder, old).await,
            (revision, _) => read_contract(builder, revision).await,
        }
    }
}

/// An unreadable contract is not a verdict, so the exit code is never 1.
fn convert_read_error(error: Error) -> CliError {
    let is_invalid_input = error.kind() == ErrorKind::InvalidInput;
    let mut converted = CliError::from(error);
    if !is_invalid_input {
        converted.exit = Exit::Unreachable;
    }
    converted
}
