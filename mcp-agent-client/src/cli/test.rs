//! The `test` command.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::num::NonZero;
use std::path::{Path, PathBuf};

use clap::{ArgAction, ArgMatches};
use shared_protocol::Revision;
use shared_protocol::conformance::rules::find_rule;
use wildmatch::WildMatch;

use super::connection::{ConnectionArgs, ResolvedServer};
use super::error::{CliError, Exit};
use super::jobs::limit_jobs;
use super::output_file::InputFile;
use super::reporter::{ReportArgs, TargetRun};
use super::reproduce::ReproduceCommand;
use crate::config::describe_unknown_name;
use crate::report::Check;
use crate::test_suite::{Options, SCHEMA, Test, TestFile, run_tests};
use crate::transport::Target;

const DESCRIPTORS_PER_TEST: u64 = 8;
const REVISION_ARG: &str = "revision";

#[derive(clap::Args)]
#[command(mut_arg(REVISION_ARG, |arg| {
    let help = "Run the tests in this protocol revision, such as 2025-11-25; can be repeated";
    arg.action(ArgAction::Append).value_delimiter(',').help(help)
}))]
pub(super) struct TestArgs {
    /// YAML test files
    #[arg(value_name = "FILE", required_unless_present = "schema")]
    files: Vec<PathBuf>,

    /// Server URL, command line or name from --config [default: each file's `server`]
    #[arg(long, short, value_name = "TARGET")]
    server: Option<String>,

    /// Run only the tests with this name or glob; can be repeated
    #[arg(long, value_name = "TEST")]
    only: Vec<String>,

    /// Skip the tests with this name or glob, or the protocol rule with this id; can be repeated
    #[arg(long, value_name = "TEST")]
    skip: Vec<String>,

    /// Number of tests to run concurrently; more than 1 requires tests that share no state
    #[arg(long, short, value_name = "N", default_value = "1")]
    jobs: NonZero<usize>,

    /// Count the protocol violations that the server inherits from its SDK
    #[arg(long, help_heading = "Report")]
    include_inherited: bool,

    /// Print the JSON Schema of a test file
    #[arg(long, conflicts_with = "files")]
    schema: bool,

    #[command(flatten)]
    report: ReportArgs,

    // Precedes `connection`, which consumes the flag.
    #[command(flatten)]
    revisions: Revisions,

    #[command(flatten)]
    connection: ConnectionArgs,
}

/// Every value of `--revision`, of which [`ConnectionArgs`] keeps only one.
struct Revisions(Vec<Revision>);

/// The tests that share a server, and therefore a report.
struct TestGroup<'a> {
    server: &'a ResolvedServer,
    tests: Vec<Test>,
    /// The file and the original name of each test, by its name in the report.
    origins: HashMap<String, (&'a Path, &'a str)>,
}

impl TestArgs {
    pub(super) async fn run_command(self) -> Result<Exit, CliError> {
        if self.schema {
            io::stdout().write_all(SCHEMA.as_bytes())?;
            return Ok(Exit::Success);
        }
        let mut files = self.load_files()?;
        let inputs = files
            .iter()
            .map(|file| InputFile::new("a test file", &file.path));
        let mut inputs = Vec::from_iter(inputs);
        let options = self.build_options();
        let name_counts = count_names(&files);
        self.select_tests(&mut files)?;
        let servers = self.resolve_servers(&files)?;
        inputs.extend(InputFile::list_for_servers(&self.connection, &servers));
        let groups = group_by_server(&files, &servers, &name_counts);
        let reporter = self.report.create_reporter(groups.len(), inputs)?;

        let mut runs = Vec::new();
        for group in &groups {
            let server = group.server;
            let report = run_tests(&server.target, &server.settings, &group.tests, &options).await;
            let build_command = |check: &Check| self.build_command(check, group, &options);
            runs.push(TargetRun {
                report,
                build_command: Box::new(build_command),
            });
        }
        let is_selected = |id: &str, _| !options.is_ignored(id);
        reporter.write_report(runs, is_selected).await
    }

    /// Loads each file once, and reports every invalid one.
    fn load_files(&self) -> Result<Vec<TestFile>, CliError> {
        let (mut files, mut errors, mut paths) = (Vec::new(), Vec::new(), HashSet::new());
        for path in &self.files {
            if paths.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
                match TestFile::from_file(path) {
                    Ok(file) => files.push(file),
                    Err(error) => errors.push(CliError::usage(error)),
                }
            }
        }
        let last_error = errors.pop();
        errors.iter().for_each(CliError::print_diagnostic);
        last_error.map_or(Ok(files), Err)
    }

    fn build_options(&self) -> Options {
        let defaults = Options::default();
        let selectors = self.skip.iter().flat_map(|selector| selector.split(','));
        let rules = selectors.filter_map(|id| find_rule(id.trim()));
        Options {
            create_task_observer: Some(super::terminal::create_task_observer),
            timeout: self.connection.timeout.unwrap_or(defaults.timeout),
            revisions: self.revisions.0.clone(),
            job_count: limit_jobs(self.jobs.get(), DESCRIPTORS_PER_TEST),
            include_warnings: self.report.is_warning_shown(),
            include_inherited: self.include_inherited,
            ignored_rules: rules.map(|rule| rule.id.to_owned()).collect(),
        }
    }

    /// Removes the tests that `--only` and `--skip` exclude, and the files that have none left.
    fn select_tests(&self, files: &mut Vec<TestFile>) -> Result<(), CliError> {
        let tests = files.iter().flat_map(|file| &file.tests);
        let names = Vec::from_iter(tests.map(|test| test.name.as_str()));
        let only = find_selected_names(&self.only, &names, |_| false)?;
        let skip = find_selected_names(&self.skip, &names, |id| find_rule(id).is_some())?;
        for file in files.iter_mut() {
            (file.tests).retain(|test| {
                (only.is_empty() || only.contains(&test.name)) && !skip.contains(&test.name)
            });
            (file.tests.iter().try_for_each(Test::validate_environment))
                .map_err(CliError::usage)?;
        }
        files.retain(|file| !file.tests.is_empty());
        match files.is_empty() {
            true => Err(CliError::usage("--skip excludes every selected test")),
            false => Ok(()),
        }
    }

    /// Returns the server of each of `files`, or one server for all of them.
    fn resolve_servers(&self, files: &[TestFile]) -> Result<Vec<ResolvedServer>, CliError> {
        let has_config = self.connection.config.is_some();
        if self.server.is_some() || has_config && files.iter().all(|file| file.server.is_none()) {
            return self
                .connection
                .resolve_servers(self.server.as_slice(), None);
        }
        let mut texts = Vec::new();
        for TestFile { path, server, .. } in files {
            let path = path.display();
            let text = server.clone().ok_or_else(|| {
                CliError::usage(format_args!("{path} names no server"))
                    .with_hint("pass --server TARGET, or add `server: TARGET` to the file")
            })?;
            if !has_config && let Err(error) = text.parse::<Target>() {
                return Err(CliError::usage(format_args!(
                    "{path}: invalid `server`: {error}"
                )));
            }
            texts.push(text);
        }
        let mut servers = self.connection.resolve_servers(&texts, None)?;
        for ((server, text), file) in servers.iter_mut().zip(texts).zip(files) {
            // An entry of the config file keeps its own working directory.
            if text
                .parse()
                .is_ok_and(|target: Target| target == server.target)
                && let Target::Stdio(command) = &mut server.target
            {
                command.cwd = find_directory(&file.path);
            }
        }
        Ok(servers)
    }

    /// Builds the command that reruns the test of `check`, or all of `group` for a warning.
    fn build_command(
        &self,
        check: &Check,
        group: &TestGroup,
        options: &Options,
    ) -> ReproduceCommand {
        let mut command = ReproduceCommand::new("test");
        match check
            .subject
            .as_ref()
            .and_then(|name| group.origins.get(name))
        {
            Some((path, name)) => {
                command.push_words([path.to_string_lossy()]);
                command.push_option("--only", name);
                for id in &options.ignored_rules {
                    command.push_option("--skip", id);
                }
            }
            None => {
                command.push_words(self.files.iter().map(|path| path.to_string_lossy()));
                self.only
                    .iter()
                    .for_each(|name| command.push_option("--only", name));
                self.skip
                    .iter()
                    .for_each(|name| command.push_option("--skip", name));
            }
        }
        if let Some(text) = &self.server {
            command.push_words(["--server"]);
            command.push_target(text.trim(), &group.server.target);
        }
        command.push_words(self.include_inherited.then_some("--include-inherited"));
        command.push_connection(&self.connection);
        command.push_duration("--timeout", self.connection.timeout);
        command.push_words(["--revision", check.revision.as_str()]);
        command
    }
}

impl clap::FromArgMatches for Revisions {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let revisions = matches.get_many(REVISION_ARG).unwrap_or_default();
        Ok(Self(revisions.copied().collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|revisions| *self = revisions)
    }
}

impl clap::Args for Revisions {
    fn augment_args(command: clap::Command) -> clap::Command {
        command
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        command
    }
}

/// Returns the absolute directory of `path`, unless that is a pipe or a device.
fn find_directory(path: &Path) -> Option<PathBuf> {
    let path = path.canonicalize().ok().filter(|path| path.is_file())?;
    path.parent().map(Path::to_owned)
}

/// Groups the tests of `files`. A name that several files use is prefixed with its file.
fn group_by_server<'a>(
    files: &'a [TestFile],
    servers: &'a [ResolvedServer],
    name_counts: &HashMap<String, usize>,
) -> Vec<TestGroup<'a>> {
    let mut groups = Vec::<TestGroup>::new();
    for (file, server) in files.iter().zip(servers.iter().cycle()) {
        let index = groups.iter().position(|TestGroup { server: other, .. }| {
            other.target == server.target && other.settings.headers == server.settings.headers
        });
        let group = match index {
            Some(index) => &mut groups[index],
            None => groups.push_mut(TestGroup {
                server,
                tests: Vec::new(),
                origins: HashMap::new(),
            }),
        };
        for original in &file.tests {
            let test = group.tests.push_mut(original.clone());
            if name_counts[&test.name] > 1 {
                test.name = format!("{}: {}", file.path.display(), test.name);
            }
            group
                .origins
                .insert(test.name.clone(), (&file.path, &original.name));
        }
    }
    groups
}

fn count_names(files: &[TestFile]) -> HashMap<String, usize> {
    let mut counts = HashMap::new();
    for test in files.iter().flat_map(|file| &file.tests) {
        *counts.entry(test.name.clone()).or_default() += 1;
    }
    counts
}

/// Returns the `names` that `selectors` match. A selector is a whole name, or else comma-separated
/// globs, each of which must match a name or satisfy `is_rule`.
fn find_selected_names(
    selectors: &[String],
    names: &[&str],
    is_rule: fn(&str) -> bool,
) -> Result<HashSet<String>, CliError> {
    let mut selected = HashSet::new();
    for selector in selectors {
        if names.contains(&selector.as_str()) {
            selected.insert(selector.clone());
            continue;
        }
        for glob in selector
            .split(',')
            .map(str::trim)
            .filter(|glob| !is_rule(glob))
        {
            let pattern = WildMatch::new_case_insensitive(glob);
            let mut matches = names.iter().filter(|name| pattern.matches(name)).peekable();
            if matches.peek().is_none() {
                return Err(CliError::usage(describe_unknown_name(
                    "test",
                    glob,
                    names.iter().copied(),
                )));
            }
            selected.extend(matches.map(ToString::to_string));
        }
    }
    Ok(selected)
}
