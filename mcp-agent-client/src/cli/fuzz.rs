//! The `fuzz` command.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use indicatif::ProgressBar;
use shared_protocol::conformance::rules;

use super::call_args::ToolArgs;
use super::connection::ConnectionArgs;
use super::error::{CliError, Exit};
use super::output_file::{InputFile, OutputFile};
use super::reporter::{ReportArgs, TargetRun};
use super::reproduce::ReproduceCommand;
use super::selection::{SelectionArgs, require_selected_rule};
use super::target_args::TargetArgs;
use super::terminal::{create_progress_bar, create_wire_trace};
use crate::checker::Options;
use crate::checker::fuzz::{self, FuzzOptions, FuzzProgress, ProgressCallback, Reproduction};
use crate::report::escape::escape_line;
use crate::report::{Check, CoverageGap, Report};
use crate::test_suite::findings::format_test_file;
use crate::transport::Target;

#[derive(clap::Args)]
pub(super) struct FuzzArgs {
    #[command(flatten)]
    target: TargetArgs,

    /// Seed of the generated arguments; the same seed repeats a run
    #[arg(long, value_name = "N", default_value_t = FuzzOptions::default().seed)]
    seed: u64,

    /// Maximum number of generated cases for each tool
    #[arg(long, value_name = "N", default_value_t = NonZeroUsize::new(FuzzOptions::default().cases).unwrap_or(NonZeroUsize::MIN))]
    cases: NonZeroUsize,

    #[command(flatten)]
    tools: ToolArgs,

    #[command(flatten)]
    selection: SelectionArgs,

    /// Send only the steps of one finding, as its `reproduce` line gives them
    #[arg(long, value_name = "JSON", value_parser = parse_reproduction, conflicts_with_all = ["seed", "cases", "baseline"])]
    replay: Option<Reproduction>,

    /// Write the findings to FILE, which must not exist, as tests for `mcp-agent test`
    #[arg(long, value_name = "FILE")]
    write_tests: Option<PathBuf>,

    /// Print protocol messages to stderr, with secrets redacted
    #[arg(long)]
    trace: bool,

    #[command(flatten)]
    report: ReportArgs,

    #[command(flatten)]
    connection: ConnectionArgs,
}

impl FuzzArgs {
    pub(super) async fn run_command(self) -> Result<Exit, CliError> {
        let selected = self.selection.build_options(rules::list_server_rules())?;
        let options = Options {
            timeout: self.connection.timeout.unwrap_or(selected.timeout),
            revisions: self.connection.revision.into_iter().collect(),
            sample: usize::MAX,
            ..self.tools.extend_options(selected)?
        };
        require_selected_rule(&options, fuzz::list_rules())?;
        let mut server = self.target.resolve_server(&self.connection)?;
        server.settings.trace = self.trace.then(create_wire_trace);
        let mut inputs = self.tools.list_input_files();
        inputs.extend(InputFile::list_for_servers(
            &self.connection,
            std::slice::from_ref(&server),
        ));
        let tests_file = self.validate_tests_file(&mut inputs)?;
        let reporter = self.report.create_reporter(1, inputs)?;

        let bar = create_progress_bar(Some(100));
        let fuzz_options = FuzzOptions {
            seed: self.seed,
            cases: self.cases.get(),
            replay: self.replay.clone(),
            progress: (!bar.is_hidden()).then(|| create_progress_callback(bar.clone())),
        };
        let outcome =
            fuzz::fuzz_tools(&server.target, &server.settings, &options, &fuzz_options).await;
        bar.finish_and_clear();
        self.tools.validate_globs([&outcome.report].into_iter())?;
        self.validate_replayed_tools(&outcome.report)?;
        let tests = tests_file.zip(format_test_file(&outcome.findings));
        let write_outcome = tests.map_or(Ok(()), |(file, text)| file.write_text(&text));

        let build_command = |check: &Check| {
            let is_match =
                |other: &Check| (other.id, &other.findings) == (check.id, &check.findings);
            let finding = outcome
                .findings
                .iter()
                .find(|finding| is_match(&finding.check));
            self.build_command(
                &server.target,
                check,
                finding.map(|finding| &finding.reproduction),
            )
        };
        let run = TargetRun {
            report: outcome.report.clone(),
            build_command: Box::new(build_command),
        };
        let is_selected =
            |id: &str, _| rules::find_rule(id).is_none_or(|rule| options.is_selected(rule));
        let exit = reporter.write_report(vec![run], is_selected).await?;
        write_outcome.map(|()| exit)
    }

    /// Fails if `--replay` calls a tool that the server does not list, or that `--call` must allow.
    fn validate_replayed_tools(&self, report: &Report) -> Result<(), CliError> {
        let (Some(replay), Some(coverage)) = (&self.replay, &report.coverage) else {
            return Ok(());
        };
        for name in replay.steps.iter().filter_map(|step| step.get_tool()) {
            let create_error = |reason| {
                CliError::usage(format_args!("cannot replay a call of `{name}`: {reason}"))
            };
            match coverage.tools.iter().find(|tool| tool.name == name) {
                Some(tool) if tool.gap == Some(CoverageGap::NotReadOnly) => {
                    let glob = shlex::try_quote(name).unwrap_or("GLOB".into());
                    let error = create_error("it is not declared read-only");
                    return Err(error.with_hint(format_args!("pass --call {glob}")));
                }
                None if coverage.is_complete => {
                    let error = create_error("the server does not list it");
                    return Err(error.with_hint("`mcp-agent tools` lists the server's tools"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A test file is edited by hand, so an existing one is never replaced.
    fn validate_tests_file(
        &self,
        inputs: &mut Vec<InputFile>,
    ) -> Result<Option<OutputFile<'_>>, CliError> {
        let Some(path) = &self.write_tests else {
            return Ok(None);
        };
        if path.is_file() {
            let error = CliError::usage(format_args!(
                "--write-tests {} exists already",
                path.display()
            ));
            return Err(error.with_hint("name a new file, or delete this one"));
        }
        let file = OutputFile::validate_path("--write-tests", path, inputs)?;
        inputs.push(InputFile::new("the --write-tests file", path));
        Ok(Some(file))
    }

    /// Builds the command that replays `reproduction`, or else repeats the run.
    fn build_command(
        &self,
        target: &Target,
        check: &Check,
        reproduction: Option<&Reproduction>,
    ) -> ReproduceCommand {
        let mut command = ReproduceCommand::new("fuzz");
        self.target.push_target(&mut command, target);
        command.push_connection(&self.connection);
        command.push_words(
            self.connection
                .revision
                .iter()
                .flat_map(|revision| ["--revision", revision.as_str()]),
        );
        command.push_duration("--timeout", self.connection.timeout);
        match reproduction {
            Some(reproduction) => {
                let tools = BTreeSet::from_iter(
                    reproduction.steps.iter().filter_map(|step| step.get_tool()),
                );
                self.tools.push_flags_for(&mut command, &tools);
                command.push_option("--replay", &serde_json::json!(reproduction).to_string());
            }
            None => {
                self.tools.push_flags(&mut command);
                let (seed, cases) = (self.seed.to_string(), self.cases.to_string());
                command.push_words(["--seed", &seed, "--cases", &cases]);
                command.push_words(["--only", check.id]);
            }
        }
        command
    }
}

fn parse_reproduction(text: &str) -> Result<Reproduction, String> {
    let reproduction: Reproduction =
        serde_json::from_str(text).map_err(|error| error.to_string())?;
    match (
        rules::find_rule(&reproduction.rule),
        reproduction.steps.is_empty(),
    ) {
        (None, _) => Err(format!("no rule has the id {:?}", reproduction.rule)),
        (_, true) => Err("`steps` is empty".to_owned()),
        _ => Ok(reproduction),
    }
}

fn create_progress_callback(bar: ProgressBar) -> ProgressCallback {
    Arc::new(
        move |FuzzProgress {
                  tool,
                  calls,
                  findings,
                  fraction,
              }| {
            bar.set_position((fraction * bar.length().unwrap_or_default() as f64) as u64);
            bar.set_message(format!(
                "calls: {calls}, findings: {findings}, {}",
                escape_line(tool)
            ));
        },
    )
}
