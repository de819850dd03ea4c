//! The `check` command.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::join_all;
use indicatif::ProgressBar;
use parking_lot::Mutex;
use shared_protocol::Revision;
use shared_protocol::conformance::{Host, rules};
use tokio::sync::Semaphore;

use super::call_args::CallArgs;
use super::command_words::CommandWords;
use super::connection::{ConnectionArgs, ResolvedServer};
use super::error::{CliError, Exit};
use super::jobs::limit_jobs;
use super::output_file::InputFile;
use super::reporter::{ReportArgs, TargetRun};
use super::reproduce::ReproduceCommand;
use super::selection::{
    SelectionArgs, create_host_parser, require_applicable_check, require_selected_rule,
};
use super::terminal::create_progress_bar;
use crate::checker::{self, Options, Progress};
use crate::recording::RecordingReader;
use crate::report::Check;
use crate::transport::Target;

const MAX_CONCURRENT_TARGETS: usize = 8;
/// Covers the concurrent calls, streams and idle connections of five revisions.
const DESCRIPTORS_PER_TARGET: u64 = 100;

/// Programs that start a server, and are not one themselves.
const LAUNCHERS: &[&str] = &[
    "bun", "bunx", "cargo", "deno", "docker", "dotnet", "go", "java", "node", "npm", "npx", "pipx",
    "pnpm", "python", "python3", "uv", "uvx",
];
pub(super) const COMMAND_HINT: &str =
    "to pass arguments to a server, write `check -- PROGRAM ARGS...`";

#[derive(clap::Args)]
pub(super) struct CheckArgs {
    /// Server URL, command line or name from --config; multiple targets get one column each
    #[arg(value_name = "TARGET", required_unless_present_any = ["list", "recording", "config", "servers", "command"])]
    targets: Vec<String>,

    /// A target, as an alternative to the positional argument; can be repeated
    #[arg(long = "server", short, value_name = "TARGET")]
    servers: Vec<String>,

    /// A stdio server's program and its arguments, which are passed verbatim
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,

    #[command(flatten)]
    selection: SelectionArgs,

    /// Warn only about the restrictions of these comma-separated hosts [default: all]
    #[arg(
        long = "host",
        value_name = "NAME",
        value_delimiter = ',',
        ignore_case = true
    )]
    #[arg(value_parser = create_host_parser())]
    hosts: Vec<Host>,

    /// Also fetch and check the metadata of an authorization server on another origin
    #[arg(long)]
    follow_issuer: bool,

    /// Check the traffic in a file from `proxy --record`, offline, instead of a server
    #[arg(long, value_name = "FILE")]
    #[arg(conflicts_with_all = ["targets", "servers", "command", "list", "config", "headers"])]
    recording: Option<PathBuf>,

    /// List the checks without running them
    #[arg(long, conflicts_with_all = ["targets", "servers", "command"])]
    list: bool,

    #[command(flatten)]
    calls: CallArgs,

    #[command(flatten)]
    report: ReportArgs,

    /// Count the findings that the server inherits from its SDK
    #[arg(long, help_heading = "Report")]
    include_inherited: bool,

    #[command(flatten)]
    connection: ConnectionArgs,
}

impl CheckArgs {
    pub(super) async fn run_command(self) -> Result<Exit, CliError> {
        let options = self.build_options()?;
        require_selected_rule(&options, rules::list_server_rules())?;
        if self.list {
            return self.list_rules(&options);
        }
        if let Some(path) = &self.recording {
            return self.check_recording(path, &options).await;
        }
        self.require_quoted_command()?;
        let names = [&self.targets[..], &self.servers].concat();
        let words = (!self.command.is_empty()).then_some(CommandWords(&self.command));
        let command = words.map(CommandWords::parse_target).transpose()?;
        let servers = self.connection.resolve_servers(&names, command)?;
        let inputs = self.list_input_files(&servers);
        let reporter = self.report.create_reporter(servers.len(), inputs)?;

        let bar = create_progress_bar(Some(0));
        let permits = Semaphore::new(limit_jobs(MAX_CONCURRENT_TARGETS, DESCRIPTORS_PER_TARGET));
        let runs = servers.iter().enumerate().map(async |(index, server)| {
            let _permit = permits.acquire().await;
            let options = Options {
                progress: Some(create_progress_callback(bar.clone())),
                ..options.clone()
            };
            let mut report = checker::check(&server.target, &server.settings, &options).await;
            report.include_inherited = self.include_inherited;
            let command = self.build_command(names.get(index), &server.target);
            let build_command = move |check: &Check| {
                let mut command = command.clone();
                command.push_words(["--revision", check.revision.as_str(), "--only", check.id]);
                command
            };
            TargetRun {
                report,
                build_command: Box::new(build_command),
            }
        });
        let runs = join_all(runs).await;
        bar.finish_and_clear();
        let is_selected = |id: &str, revision| self.is_selected(&options, id, revision);
        require_applicable_check(&options, runs.iter().map(|run| &run.report))?;
        (self.calls.tools).validate_globs(runs.iter().map(|run| &run.report))?;
        reporter.write_report(runs, is_selected).await
    }

    async fn check_recording(&self, path: &Path, options: &Options) -> Result<Exit, CliError> {
        let inputs = vec![InputFile::new("the recording", path)];
        let (reporter, name) = (
            self.report.create_reporter(1, inputs)?,
            path.to_string_lossy(),
        );
        let report = RecordingReader::open(path)
            .and_then(|recording| checker::check_recording(name.to_string(), recording, options))
            .map_err(|error| CliError::usage(format_args!("{name}: {error}")))?;
        if report.revisions.is_empty() {
            let pinned = self.connection.revision;
            let revision = pinned.map_or("a known revision", Revision::as_str);
            let message = format!("{name} has no request that a server answered in {revision}");
            return Err(CliError::usage(message));
        }
        require_applicable_check(options, [&report].into_iter())?;
        let build_command = Box::new(|check: &Check| {
            let mut command = ReproduceCommand::new("check");
            command.push_option("--recording", &name);
            command.push_words(["--revision", check.revision.as_str(), "--only", check.id]);
            command
        });
        let is_selected = |id: &str, revision| self.is_selected(options, id, revision);
        (reporter.write_report(
            vec![TargetRun {
                report,
                build_command,
            }],
            is_selected,
        ))
        .await
    }

    fn is_selected(&self, options: &Options, id: &str, revision: Option<Revision>) -> bool {
        let is_in_revision =
            self.connection.revision.is_none() || self.connection.revision == revision;
        is_in_revision && rules::find_rule(id).is_none_or(|rule| options.is_selected(rule))
    }

    /// Rejects `check node server.js`, which would check two targets.
    fn require_quoted_command(&self) -> Result<(), CliError> {
        match &self.targets[..] {
            [program, _, ..]
                if LAUNCHERS.contains(&&**program) && self.connection.config.is_none() =>
            {
                let message =
                    format!("`{program}` needs arguments, but each word is a separate target");
                Err(CliError::usage(message).with_hint(COMMAND_HINT))
            }
            _ => Ok(()),
        }
    }

    fn list_input_files(&self, servers: &[ResolvedServer]) -> Vec<InputFile> {
        let mut inputs = self.calls.tools.list_input_files();
        inputs.extend(InputFile::list_for_servers(&self.connection, servers));
        inputs
    }

    fn build_options(&self) -> Result<Options, CliError> {
        let selected = self.selection.build_options(rules::list_server_rules())?;
        Ok(Options {
            timeout: self.connection.timeout.unwrap_or(selected.timeout),
            revisions: self.connection.revision.into_iter().collect(),
            follow_issuer: self.follow_issuer,
            hosts: (Host::ALL.into_iter())
                .filter(|host| self.hosts.is_empty() || self.hosts.contains(host))
                .collect(),
            ..self.calls.extend_options(selected)?
        })
    }

    fn list_rules(&self, options: &Options) -> Result<Exit, CliError> {
        let pinned = self.connection.revision;
        let rules: Vec<_> = rules::list_server_rules()
            .filter(|rule| options.is_selected(rule))
            .filter(|rule| pinned.is_none_or(|revision| rule.get_level(revision).is_some()))
            .collect();
        let unobservable: Vec<_> = rules::list_unobservable_clauses()
            .filter(|_| options.only.is_empty())
            .collect();
        self.report
            .write_rule_list(&rules, &unobservable, self.list_input_files(&[]))
    }

    /// Builds the equivalent command for one target. `text` is the argument that named `target`,
    /// unless that is the command after `--` or the config file's only server.
    fn build_command(&self, text: Option<&String>, target: &Target) -> ReproduceCommand {
        let mut command = ReproduceCommand::new("check");
        if let Some(text) = text {
            command.push_target(text.trim(), target);
        } else if !self.command.is_empty() {
            command.set_trailing_target(CommandWords(&self.command), target);
        }
        command.push_connection(&self.connection);
        if !self.hosts.is_empty() {
            let names = Vec::from_iter(self.hosts.iter().map(|host| host.as_str()));
            command.push_words(["--host", &names.join(",")]);
        }
        command.push_words(self.follow_issuer.then_some("--follow-issuer"));
        self.calls.push_flags(&mut command);
        command.push_duration("--timeout", self.connection.timeout);
        command
    }
}

/// Creates a callback that adds one target's per-revision progress to the shared `bar`.
fn create_progress_callback(bar: ProgressBar) -> Arc<dyn Fn(Progress) + Send + Sync> {
    let previous_counts = Mutex::new(HashMap::new());
    Arc::new(move |progress: Progress| {
        let (done, total) = (progress.done as u64, progress.total as u64);
        let mut counts = previous_counts.lock();
        let previous = counts.insert(progress.revision, (done, total));
        let (previous_done, previous_total) = previous.unwrap_or_default();
        bar.inc_length(total.saturating_sub(previous_total));
        bar.inc(done.saturating_sub(previous_done));
    })
}
