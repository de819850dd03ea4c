//! Commands that inspect a server: `info`, `tools`, `call`, `resources`, `read`, `prompts` and `prompt`.

mod arguments;
mod completion;
mod content;
mod info;
mod listing;
mod output;
mod output_schema;
mod prompts;
mod resources;
mod schema;
mod tools;

use std::path::PathBuf;

pub(super) use self::completion::list_completions;
use self::{arguments::Arguments, content::ContentRenderer, prompts::get_prompt, tools::call_tool};
use super::connection::ConnectionArgs;
use super::error::{CliError, Exit};
use crate::client::Client;

// `S` has the flags that select the server. A command in `shell` has none.
#[derive(clap::Subcommand)]
pub(super) enum ExploreCommand<S: clap::Args = ServerArgs> {
    /// Show a server's name, revision and capabilities
    Info(ListArgs<S>),
    /// List a server's tools, or show one tool with its schemas
    Tools {
        /// Name of the tool to show
        name: Option<String>,
        #[command(flatten)]
        common: CommonArgs<S>,
    },
    /// Call a tool
    Call {
        /// Tool name, as listed by `tools`
        tool: String,
        /// KEY=VALUE (typed by the input schema), KEY:=JSON, or a JSON object (inline, @FILE, or - for stdin)
        arguments: Vec<String>,
        #[command(flatten)]
        save: SaveArgs,
        #[command(flatten)]
        common: CommonArgs<S>,
    },
    /// List a server's resources and resource templates
    Resources(ListArgs<S>),
    /// Read a resource
    Read {
        /// Resource URI as listed by `resources`, or an expanded URI template
        uri: String,
        #[command(flatten)]
        save: SaveArgs,
        #[command(flatten)]
        common: CommonArgs<S>,
    },
    /// List a server's prompts
    Prompts(ListArgs<S>),
    /// Get a prompt's messages
    Prompt {
        /// Prompt name, as listed by `prompts`
        name: String,
        /// Prompt arguments
        #[arg(value_name = "KEY=VALUE")]
        arguments: Vec<String>,
        #[command(flatten)]
        save: SaveArgs,
        #[command(flatten)]
        common: CommonArgs<S>,
    },
}

#[derive(clap::Args)]
pub(super) struct ListArgs<S: clap::Args> {
    /// Accepted only to report that the server must be passed with --server.
    #[arg(hide = true)]
    positional_server: Option<String>,
    #[command(flatten)]
    common: CommonArgs<S>,
}

#[derive(clap::Args)]
pub(super) struct CommonArgs<S: clap::Args> {
    /// Print the result as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: S,
}

#[derive(clap::Args)]
pub(super) struct ServerArgs {
    /// Server URL, quoted command line or name from --config [default: the built-in reference server]
    #[arg(long, short, value_name = "TARGET")]
    server: Option<String>,
    /// Print protocol messages to stderr, with secrets redacted
    #[arg(long)]
    trace: bool,
    #[command(flatten)]
    connection: ConnectionArgs,
}

#[derive(clap::Args)]
pub(super) struct SaveArgs {
    /// Save images, audio and resources as new files in DIR
    #[arg(long = "save", value_name = "DIR", conflicts_with = "json")]
    directory: Option<PathBuf>,
}

impl ServerArgs {
    pub(super) async fn connect_client(&self) -> Result<Client, CliError> {
        (self
            .connection
            .connect_client(self.server.as_deref(), self.trace))
        .await
    }
}

impl ExploreCommand {
    pub(super) async fn run_command(self) -> Result<Exit, CliError> {
        let common = self.get_common_args();
        if self.has_misplaced_server(&common.server) {
            return Err(create_misplaced_server_error("tools"));
        }
        // The arguments and the directory are validated before connecting.
        let inputs = self.read_inputs().await?;
        let client = common.server.connect_client().await?;
        let outcome = self.send_requests(&client, inputs, common.json).await;
        client.close().await;
        outcome.map(|()| Exit::Success)
    }

    /// Detects a server passed as a positional argument, which only `check`, `login` and `logout` accept.
    fn has_misplaced_server(&self, args: &ServerArgs) -> bool {
        let is_built_in = args.server.is_none() && args.connection.config.is_none();
        let is_target = |name: &String| is_built_in && name.contains([':', '/', ' ']);
        match self {
            Self::Tools { name, .. } => name.as_ref().is_some_and(is_target),
            Self::Call { tool: name, .. } | Self::Prompt { name, .. } => is_target(name),
            _ => self.has_unexpected_operand(),
        }
    }
}

impl<S: clap::Args> ExploreCommand<S> {
    /// Runs the command with a `client` that stays open. `json` applies --json.
    pub(super) async fn run_in_session(&self, client: &Client, json: bool) -> Result<(), CliError> {
        if self.has_unexpected_operand() {
            return Err(CliError::usage("this command takes no argument"));
        }
        if let Self::Call { arguments, .. } | Self::Prompt { arguments, .. } = self
            && arguments.iter().any(|word| word == "-")
        {
            let error = CliError::usage("`-` is not available, because stdin has the commands");
            return Err(error.with_hint("pass the arguments inline or as @FILE"));
        }
        if json && self.get_save_directory().is_some() {
            return Err(CliError::usage("--save cannot be used with --json"));
        }
        let json = json || self.get_common_args().json;
        self.send_requests(client, self.read_inputs().await?, json)
            .await
    }

    async fn read_inputs(&self) -> Result<(Arguments, ContentRenderer), CliError> {
        let arguments = match self {
            Self::Call { arguments, .. } | Self::Prompt { arguments, .. } => {
                Arguments::read_words(arguments).await?
            }
            _ => Arguments::default(),
        };
        Ok((
            arguments,
            ContentRenderer::new(self.get_save_directory().cloned())?,
        ))
    }

    async fn send_requests(
        &self,
        client: &Client,
        (arguments, renderer): (Arguments, ContentRenderer),
        json: bool,
    ) -> Result<(), CliError> {
        match self {
            Self::Info(_) => info::print_info(client, json),
            Self::Tools { name, .. } => tools::list_tools(client, name.as_deref(), json).await,
            Self::Call { tool, .. } => call_tool(client, tool, arguments, renderer, json).await,
            Self::Resources(_) => resources::list_resources(client, json).await,
            Self::Read { uri, .. } => resources::read_resource(client, uri, renderer, json).await,
            Self::Prompts(_) => prompts::list_prompts(client, json).await,
            Self::Prompt { name, .. } => get_prompt(client, name, arguments, renderer, json).await,
        }
    }

    fn get_common_args(&self) -> &CommonArgs<S> {
        let (Self::Info(ListArgs { common, .. })
        | Self::Resources(ListArgs { common, .. })
        | Self::Prompts(ListArgs { common, .. })
        | Self::Tools { common, .. }
        | Self::Call { common, .. }
        | Self::Read { common, .. }
        | Self::Prompt { common, .. }) = self;
        common
    }

    fn get_save_directory(&self) -> Option<&PathBuf> {
        match self {
            Self::Call { save, .. } | Self::Read { save, .. } | Self::Prompt { save, .. } => {
                save.directory.as_ref()
            }
            _ => None,
        }
    }

    fn has_unexpected_operand(&self) -> bool {
        matches!(self, Self::Info(args) | Self::Resources(args) | Self::Prompts(args)
            if args.positional_server.is_some())
    }
}

pub(super) fn create_misplaced_server_error(example_command: &str) -> CliError {
    CliError::usage("the server must be passed with --server").with_hint(format_args!(
        "example: mcp-agent {example_command} --server URL, or --server 'COMMAND ARGUMENTS'"
    ))
}
