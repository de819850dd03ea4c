//! The flags that control which tools are called, and with which arguments.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::OnceLock;

use wildmatch::WildMatch;

use super::error::CliError;
use super::output_file::InputFile;
use super::reproduce::ReproduceCommand;
use crate::checker::{Options, ToolArguments};
use crate::config::{describe_unknown_name, read_json_file};
use crate::report::{CoverageGap, Report, ToolCoverage};

#[derive(clap::Args)]
pub(super) struct CallArgs {
    #[command(flatten)]
    pub tools: ToolArgs,

    /// Do not call any of the server's tools
    #[arg(long, conflicts_with_all = ["call", "arguments", "require_called"])]
    no_calls: bool,

    /// Also check the wf_arithmetic_* tool contract
    #[arg(long, conflicts_with = "no_calls")]
    arithmetic: bool,

    /// Maximum number of items to call or read from each list
    #[arg(long, value_name = "N", default_value_t = Options::default().sample)]
    sample: usize,
}

/// The flags that `check` and `fuzz` share.
#[derive(clap::Args)]
pub(super) struct ToolArgs {
    /// Also call tools that match GLOB and do not declare readOnlyHint; can be repeated
    #[arg(long, value_name = "GLOB")]
    call: Vec<String>,

    /// JSON file that maps tool names to arguments; missing members are generated
    #[arg(long, value_name = "FILE")]
    arguments: Option<PathBuf>,

    /// Fail unless a call of each tool that matches GLOB succeeds; can be repeated
    #[arg(long, value_name = "GLOB")]
    require_called: Vec<String>,

    /// The content of the `arguments` file, which may be a pipe that can be read only once.
    #[arg(skip)]
    loaded_arguments: OnceLock<ToolArguments>,
}

impl CallArgs {
    pub(super) fn extend_options(&self, options: Options) -> Result<Options, CliError> {
        Ok(Options {
            no_calls: self.no_calls,
            arithmetic: self.arithmetic,
            sample: self.sample,
            ..self.tools.extend_options(options)?
        })
    }

    pub(super) fn push_flags(&self, command: &mut ReproduceCommand) {
        self.tools.push_flags(command);
        command.push_words(self.no_calls.then_some("--no-calls"));
        command.push_words(self.arithmetic.then_some("--arithmetic"));
        if self.sample != Options::default().sample {
            command.push_words(["--sample".to_owned(), self.sample.to_string()]);
        }
    }
}

impl ToolArgs {
    pub(super) fn extend_options(&self, options: Options) -> Result<Options, CliError> {
        Ok(Options {
            call: self.call.clone(),
            arguments: self.load_arguments()?.clone(),
            require_called: self.require_called.clone(),
            ..options
        })
    }

    pub(super) fn list_input_files(&self) -> Vec<InputFile> {
        let paths = self.arguments.iter();
        paths
            .map(|path| InputFile::new("the --arguments file", path))
            .collect()
    }

    /// Fails if supplied arguments violate a schema, or if a glob or a name matches no tool of any target.
    pub(super) fn validate_globs<'a>(
        &self,
        reports: impl Iterator<Item = &'a Report>,
    ) -> Result<(), CliError> {
        let coverages = Vec::from_iter(reports.map(|report| report.coverage.as_ref()));
        let tools = coverages
            .iter()
            .flatten()
            .flat_map(|coverage| &coverage.tools);
        let tools = tools.filter(|tool| tool.gap != Some(CoverageGap::NotListed));
        let source = self.arguments.as_deref().unwrap_or("".as_ref()).display();
        let is_invalid = |tool: &&ToolCoverage| tool.gap == Some(CoverageGap::InvalidArguments);
        if let Some(ToolCoverage {
            name,
            reason: Some(reason),
            ..
        }) = tools.clone().find(is_invalid)
        {
            let error = CliError::usage(format_args!("{source}: `{name}`: {reason}"));
            return Err(error.with_hint(format_args!("`mcp-agent tools {name}` shows the schema")));
        }
        // A list that was not read may contain the tool, and the report says why it was not read.
        if !coverages
            .iter()
            .all(|coverage| coverage.is_some_and(|coverage| coverage.is_complete))
        {
            return Ok(());
        }
        let names = BTreeSet::from_iter(tools.map(|tool| tool.name.as_str()));
        let describe_unknown = |name| describe_unknown_name("tool", name, names.iter().copied());
        for (flag, globs) in [
            ("--call", &self.call),
            ("--require-called", &self.require_called),
        ] {
            let has_match =
                |glob: &str| names.iter().any(|name| WildMatch::new(glob).matches(name));
            if let Some(glob) = globs.iter().find(|glob| !has_match(glob)) {
                let description = describe_unknown(glob);
                let (_, suggestion) = description.rsplit_once("`; ").unwrap_or_default();
                return Err(CliError::usage(format_args!(
                    "{flag} `{glob}` matches no tool; {suggestion}"
                )));
            }
        }
        match self
            .load_arguments()?
            .list_tool_names()
            .find(|name| !names.contains(name))
        {
            Some(name) => Err(CliError::usage(format_args!(
                "{source}: {}",
                describe_unknown(name)
            ))),
            None => Ok(()),
        }
    }

    fn load_arguments(&self) -> Result<&ToolArguments, CliError> {
        if let Some(path) = self
            .arguments
            .as_ref()
            .filter(|_| self.loaded_arguments.get().is_none())
        {
            let json = read_json_file(path).map_err(CliError::usage)?;
            let arguments = ToolArguments::from_json(json).map_err(|error| {
                CliError::usage(format_args!("{}: {error}", path.display()))
                    .with_hint(r#"write {"get_weather": {"city": "Lisbon"}}"#)
            })?;
            return Ok(self.loaded_arguments.get_or_init(|| arguments));
        }
        Ok(self.loaded_arguments.get_or_init(ToolArguments::default))
    }

    pub(super) fn push_flags(&self, command: &mut ReproduceCommand) {
        self.push_selected_flags(command, |_| true);
    }

    /// Like [`ToolArgs::push_flags`], without the globs that match none of `tools`.
    pub(super) fn push_flags_for(&self, command: &mut ReproduceCommand, tools: &BTreeSet<&str>) {
        self.push_selected_flags(command, |glob| {
            tools.iter().any(|tool| WildMatch::new(glob).matches(tool))
        });
    }

    fn push_selected_flags(
        &self,
        command: &mut ReproduceCommand,
        is_needed: impl Fn(&str) -> bool,
    ) {
        let globs = self.call.iter().filter(|glob| is_needed(glob));
        command.push_words(globs.flat_map(|glob| ["--call", glob]));
        if let Some(path) = &self.arguments {
            command.push_words(["--arguments", &path.to_string_lossy()]);
        }
    }
}
