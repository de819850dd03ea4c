//! The `check-client` command.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use shared_protocol::Transport;
use shared_protocol::conformance::Rule;
use shared_protocol::conformance::rules::scenarios::BASIC;

use super::backend_args::{BackendArgs, warn_about_writes};
use super::command_words::CommandWords;
use super::connection::parse_timeout;
use super::error::{CliError, Exit};
use super::jobs::limit_jobs;
use super::output_file::InputFile;
use super::reporter::{ReportArgs, TargetRun};
use super::reproduce::ReproduceCommand;
use super::selection::{SelectionArgs, require_selected_rule};
use super::terminal::create_progress_bar;
use crate::checker::Progress;
use crate::client_checker::{self, Backend, ClientCheckOptions};
use crate::report::Check;
use crate::transport::{CommandLine, Target};

/// The hidden command behind `{command}`.
pub(super) const RELAY_COMMAND: &str = "stdio-relay";
const EXAMPLE_HINT: &str = "example: mcp-agent check-client -- python client.py {url}";
/// Covers one client's pipes and its server's sockets.
const DESCRIPTORS_PER_CLIENT: u64 = 24;

#[derive(clap::Args)]
#[command(
    after_help = "The client must evaluate 10 + 50 * 25 with the tools of the server, and print \
        the result last:\n  mcp-agent check-client -- python client.py {url}\n  \
        mcp-agent check-client -- python client.py --stdio {command}\n\n\
        With --server or --mock, it may be any app. Its plain run sets the expected exit status and calls:\n  \
        mcp-agent check-client --mock tickets.jsonl -- node app.mjs {url}"
)]
pub(super) struct CheckClientArgs {
    /// Command that runs the client; {url} is replaced with a server URL, or {command} with the path of a stdio server
    #[arg(
        value_name = "COMMAND",
        trailing_var_arg = true,
        required_unless_present = "list"
    )]
    command: Vec<String>,

    #[command(flatten)]
    selection: SelectionArgs,

    /// List the scenarios and rules without running them
    #[arg(long, conflicts_with = "command")]
    list: bool,

    /// Run the OAuth scenarios instead: sign-in, token expiry, refresh, step-up and discovery
    #[arg(long, conflicts_with = "server")]
    oauth: bool,

    /// Timeout for one run of the client [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = parse_timeout)]
    timeout: Option<Duration>,

    /// The client's own request timeout; enables scenario/hang, in which the server never responds
    #[arg(long, value_name = "TIME", value_parser = parse_timeout)]
    gives_up_after: Option<Duration>,

    /// Maximum number of concurrent client processes [default: the number of CPU cores plus 4; 1 with --server]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    #[command(flatten)]
    backend: BackendArgs,

    #[command(flatten)]
    report: ReportArgs,
}

impl CheckClientArgs {
    pub(super) async fn run_command(self) -> Result<Exit, CliError> {
        let defaults = ClientCheckOptions::default();
        let requested_jobs = self.jobs.unwrap_or(defaults.jobs).get();
        let job_count = limit_jobs(requested_jobs, DESCRIPTORS_PER_CLIENT);
        let mut options = ClientCheckOptions {
            checker: self.selection.build_options(client_checker::list_rules())?,
            jobs: NonZeroUsize::new(job_count).unwrap_or(NonZeroUsize::MIN),
            request_timeout: self.gives_up_after,
            oauth: self.oauth,
            ..ClientCheckOptions::default()
        };
        options.checker.timeout = self.timeout.unwrap_or(defaults.checker.timeout);
        require_selected_rule(&options.checker, client_checker::list_rules())?;
        require_rule_in_mode(&options)?;
        if self.list {
            let rules: Vec<_> = client_checker::list_rules()
                .filter(|rule| {
                    options.checker.is_selected(rule) && options.is_mode_applicable(rule)
                })
                .collect();
            return self.report.write_rule_list(&rules, &[], Vec::new());
        }
        let (client, transport) = self.parse_client_command()?;
        if self.oauth && transport == Transport::Stdio {
            let message = "--oauth requires {url}, because a stdio server does not use OAuth";
            return Err(CliError::usage(message));
        }
        let is_applicable = |rule: &Rule| rule.transports.contains(&transport);
        let mut applicable = client_checker::list_rules().filter(|rule| is_applicable(rule));
        if !applicable.any(|rule| options.checker.is_selected(rule)) {
            let message = format!("no selected check applies to {transport}");
            return Err(CliError::usage(message));
        }
        if transport == Transport::Stdio {
            let program = std::env::current_exe()?;
            let relay = CommandLine::new(&program.to_string_lossy(), &[RELAY_COMMAND]);
            options.relay_command = Some(relay);
        }
        let mut inputs = InputFile::list_in_command(&client);
        options.backend = self.backend.resolve_backend(&mut inputs)?;
        if let Some(command) = self.backend.build_server_command(&options.backend) {
            options.server_command = command.to_string();
        }
        let reporter = self.report.create_reporter(1, inputs)?;
        if let Backend::Server(target, _) = &options.backend {
            warn_about_writes(target);
            // Concurrent runs would see each other's writes.
            options.jobs = self.jobs.map_or(NonZeroUsize::MIN, |_| options.jobs);
        }

        let bar = create_progress_bar(Some(0));
        let callback_bar = bar.clone();
        options.checker.progress = Some(Arc::new(move |Progress { done, total, .. }| {
            callback_bar.set_length(total as u64);
            callback_bar.set_position(done as u64);
        }));
        let mut report = client_checker::check_client(&client, &options).await;
        bar.finish_and_clear();
        for check in (report.checks.iter_mut()).filter(|check| check.id == BASIC.id) {
            check.fix = get_plain_fix(&options.backend);
        }

        let build_command =
            Box::new(|check: &Check| self.build_command(check, &client, &options.backend));
        let is_selected = |id: &str, _| {
            let rule = client_checker::list_rules().find(|rule| rule.id == id);
            rule.is_none_or(|rule| is_applicable(rule) && options.includes_rule(rule))
        };
        let run = TargetRun {
            report,
            build_command,
        };
        reporter.write_report(vec![run], is_selected).await
    }

    fn parse_client_command(&self) -> Result<(CommandLine, Transport), CliError> {
        let has_braces = self.command.iter().any(|word| word.contains('{'));
        let target = has_braces.then(|| CommandWords(&self.command).parse_target());
        let client = match target.transpose()? {
            Some(Target::Stdio(client)) => client,
            _ => CommandLine::default(),
        };
        let transport = client_checker::detect_transport(&client)
            .map_err(|error| CliError::usage(error).with_hint(EXAMPLE_HINT))?;
        Ok((client, transport))
    }

    /// Builds the equivalent command for one check.
    fn build_command(
        &self,
        check: &Check,
        client: &CommandLine,
        backend: &Backend,
    ) -> ReproduceCommand {
        let mut command = ReproduceCommand::new("check-client");
        command.push_words(self.oauth.then_some("--oauth"));
        command.push_words(["--only", check.id]);
        command.push_duration("--timeout", self.timeout);
        command.push_duration("--gives-up-after", self.gives_up_after);
        self.backend.push_flags(&mut command, backend);
        let target = Target::Stdio(client.clone());
        command.set_trailing_target(CommandWords(&self.command), &target);
        command
    }
}

/// The fix of the rule describes the arithmetic task, which an app does not have.
fn get_plain_fix(backend: &Backend) -> &'static str {
    match backend {
        Backend::Reference => BASIC.fix,
        Backend::Mock(_) => {
            "Connect to the given server, and exit after the task. If the mock has no response for a \
             call, record it again, or pass --ignore-argument for an argument that varies."
        }
        Backend::Server(..) => {
            "Connect to the given server, and exit after the task. If the server requires \
             credentials that the app does not send, pass them with --header."
        }
    }
}

fn require_rule_in_mode(options: &ClientCheckOptions) -> Result<(), CliError> {
    let mut selected =
        client_checker::list_rules().filter(|rule| options.checker.is_selected(rule));
    if selected.any(|rule| options.is_mode_applicable(rule)) {
        return Ok(());
    }
    let preposition = if options.oauth { "without" } else { "with" };
    Err(CliError::usage(format!(
        "the selected checks run only {preposition} --oauth"
    )))
}

#[derive(clap::Args)]
pub(super) struct RelayArgs {
    arguments: Vec<String>,
}

impl RelayArgs {
    pub(super) async fn run_command(self) -> Result<Exit, CliError> {
        Ok(match client_checker::run_relay(&self.arguments).await? {
            true => Exit::Success,
            false => Exit::Failed,
        })
    }
}
