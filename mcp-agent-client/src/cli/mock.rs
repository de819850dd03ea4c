//! The `mock` command.

use std::path::PathBuf;

use mcp_arithmetic_server::cli::{OAuthArgs, serve_stdio};
use mcp_arithmetic_server::net::listen_for_termination;
use shared_protocol::Revision;

use super::error::{CliError, Exit};
use super::listen_args::{ListenArgs, print_urls};
use super::terminal::print_warning;
use crate::config::describe_unknown_name;
use crate::mock::{IgnoredArgument, Mock, Options};

const DEFAULT_PORT: u16 = 7074;

#[derive(clap::Args)]
pub(super) struct MockArgs {
    /// Recordings from `proxy --record`, snapshots, and YAML files that define or override responses
    #[arg(value_name = "FILE", required_unless_present_any = ["list_quirks", "list_faults"])]
    files: Vec<PathBuf>,

    /// Do not compare this argument with the recording, as in request_id or search:filter.since
    #[arg(
        long = "ignore-argument",
        value_name = "[TOOL:]PATH",
        value_delimiter = ','
    )]
    ignored_arguments: Vec<IgnoredArgument>,

    /// Seed of the results that are generated from an outputSchema
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,

    /// Support only this revision, such as 2025-06-18; may be repeated
    #[arg(long = "revision", value_name = "DATE", value_delimiter = ',')]
    revisions: Vec<Revision>,

    #[command(flatten)]
    pub listen: ListenArgs,

    #[command(flatten)]
    oauth: OAuthArgs,
}

impl MockArgs {
    pub(super) async fn run_command(self) -> Result<Exit, CliError> {
        if self.listen.print_listing()? {
            return Ok(Exit::Success);
        }
        self.listen.log.init();
        let layers = self.listen.build_layers()?;
        let mock = self.load_mock()?;
        let is_unknown = |name: &&str| mock.list_tools().all(|tool| tool != *name);
        if let Some(name) = layers.list_tools().find(is_unknown) {
            let reason = describe_unknown_name("tool", name, mock.list_tools());
            return Err(CliError::usage(format_args!(
                "invalid quirk or fault: {reason}"
            )));
        }
        let builder = mock.create_builder();
        let server = (self.oauth.configure_server(builder, &layers))
            .map_err(CliError::usage)?
            .revisions(self.revisions.iter().copied())
            .guard(self.listen.guard.clone())
            .layers(layers.clone())
            .build();
        if self.listen.stdio {
            serve_stdio(&server)
                .await
                .map_err(|error| CliError::failed(format_args!("{error:#}")))?;
            return Ok(Exit::Success);
        }
        let listener = self.listen.bind_listener(DEFAULT_PORT).await?;
        let terminated = listen_for_termination()?;
        let running = server.serve_http(listener);
        print_urls(&running, &layers);
        terminated.await;
        tokio::select! {
            () = running.stop() => {}
            () = listen_for_termination()? => {}
        }
        Ok(Exit::Success)
    }

    fn load_mock(&self) -> Result<Mock, CliError> {
        let options = Options {
            ignored_arguments: self.ignored_arguments.clone(),
            seed: self.seed,
        };
        load_mock(&self.files, &options)
    }
}

/// Loads `files`, and prints their warnings.
pub(super) fn load_mock(files: &[PathBuf], options: &Options) -> Result<Mock, CliError> {
    let mock = Mock::from_files(files, options).map_err(CliError::usage)?;
    for warning in mock.warnings() {
        print_warning(warning);
    }
    Ok(mock)
}
