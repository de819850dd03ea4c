//! The report options, and the writing of reports and baselines, for every command with a verdict.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::builder::PossibleValue;
use shared_protocol::Revision;
use shared_protocol::conformance::{Rule, UnobservableClause};

use super::error::{CliError, Exit};
use super::hints::{REPORT_HINTS, add_report_flags};
use super::output_file::{InputFile, OutputFile};
use super::reproduce::ReproduceCommand;
use crate::report::{
    Assessment, Baseline, BaselineError, Check, Format, Report, RunVerdict, Status,
};

#[derive(clap::Args)]
#[command(next_help_heading = "Report")]
pub(super) struct ReportArgs {
    /// Report format
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,

    /// Write the report to FILE, and a text report to stdout
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Show every check, every finding and the full evidence in the text report
    #[arg(long, short)]
    verbose: bool,

    /// Treat warnings as failures
    #[arg(long)]
    strict: bool,

    /// Accept the findings listed in FILE, and fail if one of its entries is stale
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,

    /// Add this run's findings to the baseline and remove its stale entries
    #[arg(long, requires = "baseline")]
    update_baseline: bool,
}

/// One target's report, and a function that builds the command to reproduce one of its checks.
pub(super) struct TargetRun<'a> {
    pub report: Report,
    pub build_command: Box<dyn Fn(&Check) -> ReproduceCommand + 'a>,
}

/// Writes the results of a run. It is created before the run, so that an invalid file fails early.
pub(super) struct Reporter<'a> {
    args: &'a ReportArgs,
    baseline: Baseline,
    /// Set with `--update-baseline`.
    baseline_file: Option<OutputFile<'a>>,
    output_file: Option<OutputFile<'a>>,
}

impl ReportArgs {
    /// Loads the baseline and validates the output paths against `inputs`, the command's other input files.
    pub(super) fn create_reporter(
        &self,
        target_count: usize,
        inputs: Vec<InputFile>,
    ) -> Result<Reporter<'_>, CliError> {
        let baseline = match &self.baseline {
            Some(_) if target_count > 1 => {
                let message = "--baseline applies to one target; check each target separately";
                return Err(CliError::usage(message));
            }
            Some(path) if path.exists() || !self.update_baseline => Baseline::from_file(path)?,
            _ => Baseline::default(),
        };
        let updated_path = self.baseline.as_deref().filter(|_| self.update_baseline);
        let validate_path = |path| OutputFile::validate_path("--baseline", path, &inputs);
        Ok(Reporter {
            args: self,
            baseline,
            baseline_file: updated_path.map(validate_path).transpose()?,
            output_file: self.validate_output(inputs)?,
        })
    }

    /// Whether the user asked for warnings, which some commands omit by default.
    pub(super) fn is_warning_shown(&self) -> bool {
        self.strict || self.verbose
    }

    /// Writes the output of `--list`.
    pub(super) fn write_rule_list(
        &self,
        rules: &[&Rule],
        unobservable: &[&UnobservableClause],
        inputs: Vec<InputFile>,
    ) -> Result<Exit, CliError> {
        let note = "This page is the output of `--list --format markdown`.";
        let listing = (self.format.render_rule_list(rules, unobservable, note))
            .ok_or_else(|| CliError::usage("--list requires --format text, json or markdown"))?;
        match self.validate_output(inputs)? {
            Some(file) => file.write_text(&listing)?,
            None => io::stdout().write_all(listing.as_bytes())?,
        }
        Ok(Exit::Success)
    }

    fn validate_output(
        &self,
        mut inputs: Vec<InputFile>,
    ) -> Result<Option<OutputFile<'_>>, CliError> {
        if let Some(path) = &self.baseline {
            inputs.push(InputFile::new("the baseline", path));
        }
        let validate_path = |path| OutputFile::validate_path("--output", path, &inputs);
        self.output.as_deref().map(validate_path).transpose()
    }
}

impl Reporter<'_> {
    /// Updates the baseline, writes the report and returns the exit code. For `is_selected`, see
    /// [`Baseline::list_stale_entries`].
    pub(super) async fn write_report(
        mut self,
        mut runs: Vec<TargetRun<'_>>,
        is_selected: impl Fn(&str, Option<Revision>) -> bool,
    ) -> Result<Exit, CliError> {
        // Errors are collected, so that a failed file write does not suppress the report on stdout.
        let mut errors = Vec::new();
        for TargetRun { report, .. } in &mut runs {
            add_report_flags(report);
            errors.extend(CliError::from_report(report));
        }
        // A target that denies access still has the verdicts of the `auth` checks.
        let has_results = runs.iter().any(|TargetRun { report, .. }| {
            report.error.is_none() || report.count_checks(Status::Skip) < report.checks.len()
        });
        if let (Some(file), [TargetRun { report, .. }]) = (&self.baseline_file, &runs[..]) {
            let update = self.baseline.update_file(file.path(), report, &is_selected);
            match update.await {
                Err(BaselineError::Write(_, error)) => errors.push(file.describe_error(&error)),
                outcome => errors.extend(outcome.err().map(CliError::from)),
            }
        }
        let assess_run = |run| self.assess_run(run, &is_selected);
        let assessments: Vec<_> = runs.into_iter().map(assess_run).collect();

        let mut format = self.args.format;
        if let Some(file) = &self.output_file {
            errors.extend(file.write_text(&format.render_report(&assessments)).err());
        }
        if self.output_file.is_some() || format == Format::Text {
            // `anstream` strips the colors if stdout is not a terminal.
            format = Format::ColoredText;
        }
        // A broken pipe must not change the exit code.
        if (has_results || format != Format::ColoredText)
            && let Err(error) =
                anstream::stdout().write_all(format.render_report(&assessments).as_bytes())
            && error.kind() != io::ErrorKind::BrokenPipe
        {
            return Err(error.into());
        }
        errors.iter().for_each(CliError::print_diagnostic);
        let exit = match assessments.iter().map(Assessment::get_verdict).max() {
            Some(RunVerdict::Passed) => Exit::Success,
            Some(RunVerdict::Failed) | None => Exit::Failed,
            Some(RunVerdict::Error) => Exit::Unreachable,
        };
        Ok(errors.iter().map(|error| error.exit).fold(exit, Exit::max))
    }

    fn assess_run(
        &self,
        run: TargetRun<'_>,
        is_selected: impl Fn(&str, Option<Revision>) -> bool,
    ) -> Assessment {
        let mut assessment = Assessment::new(run.report, &self.baseline, is_selected);
        assessment.set_strict(self.args.strict);
        assessment.set_verbose(self.args.verbose);
        assessment.set_hints(REPORT_HINTS);
        let mut unset_variables = BTreeSet::new();
        assessment.set_reproduce_commands(|check| {
            let mut command = (run.build_command)(check);
            if check.status == Status::Warn {
                command.insert_flag("--strict");
            }
            if check.inherited.is_some() {
                command.insert_flag("--include-inherited");
            }
            unset_variables.extend(command.unset_variables.iter().cloned());
            command.to_string()
        });
        if !unset_variables.is_empty() {
            let names = Vec::from_iter(unset_variables).join(", ");
            assessment.add_note(format!("before running a `reproduce` line, export {names}"));
        }
        assessment
    }
}

impl clap::ValueEnum for Format {
    fn value_variants<'a>() -> &'a [Self] {
        use Format::{Html, Json, Junit, Markdown, Text};
        &[Text, Json, Junit, Html, Markdown]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(match self {
            Self::Text | Self::ColoredText => PossibleValue::new("text"),
            Self::Json => PossibleValue::new("json"),
            Self::Junit => PossibleValue::new("junit"),
            Self::Html => PossibleValue::new("html"),
            Self::Markdown => PossibleValue::new("markdown").alias("md"),
        })
    }
}
