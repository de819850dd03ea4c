//! The options that select checks.

use std::collections::BTreeSet;
use std::convert::Infallible;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use shared_protocol::conformance::{Host, Rule};

use super::error::CliError;
use crate::checker::Options;
use crate::config::find_nearest_name;
use crate::report::Report;

const LIST_HINT: &str = "--list prints all check ids";

#[derive(clap::Args)]
pub(super) struct SelectionArgs {
    /// Run only these checks: comma-separated ids, sections or globs
    #[arg(long, value_name = "CHECKS", value_delimiter = ',', value_parser = parse_selector)]
    only: Vec<String>,

    /// Skip these checks: comma-separated ids, sections or globs
    #[arg(long, value_name = "CHECKS", value_delimiter = ',', value_parser = parse_selector)]
    skip: Vec<String>,
}

/// The rules of one command that `--only` and `--skip` exclude.
pub(super) struct RuleSelection {
    excluded_ids: Vec<&'static str>,
}

impl SelectionArgs {
    /// Returns default options with this selection. Fails if a selector matches none of `rules`.
    pub(super) fn build_options(
        &self,
        rules: impl Iterator<Item = &'static Rule>,
    ) -> Result<Options, CliError> {
        self.validate_selectors(&Vec::from_iter(rules), LIST_HINT)
    }

    /// Applies the selection to the `rules` of a command without `--list`. Fails if a selector
    /// matches no rule, or if no rule remains.
    pub(super) fn select_rules(
        &self,
        rules: impl Iterator<Item = &'static Rule>,
    ) -> Result<RuleSelection, CliError> {
        let rules = Vec::from_iter(rules);
        let mut names = BTreeSet::from_iter(rules.iter().map(|rule| rule.get_section()));
        if names.len() == 1 {
            names = rules.iter().map(|rule| rule.id).collect();
        }
        let hint = format!("select from: {}", Vec::from_iter(names).join(", "));
        let options = self.validate_selectors(&rules, &hint)?;
        let excluded = rules.iter().filter(|rule| !options.is_selected(rule));
        let excluded_ids = Vec::from_iter(excluded.map(|rule| rule.id));
        if excluded_ids.len() == rules.len() {
            return Err(CliError::usage("--skip excludes every selected check").with_hint(hint));
        }
        Ok(RuleSelection { excluded_ids })
    }

    fn validate_selectors(&self, rules: &[&Rule], default_hint: &str) -> Result<Options, CliError> {
        let create_options = |only: &[String], skip: &[String]| Options {
            only: only.to_vec(),
            skip: skip.to_vec(),
            ..Options::default()
        };
        for selector in self.only.iter().chain(&self.skip) {
            let single_selector = create_options(std::slice::from_ref(selector), &[]);
            if !rules.iter().any(|rule| single_selector.is_selected(rule)) {
                let names =
                    Vec::from_iter(rules.iter().flat_map(|rule| [rule.id, rule.get_section()]));
                let hint = match find_nearest_name(selector, &names) {
                    Some(name) => format!("did you mean {name}?"),
                    None => default_hint.to_owned(),
                };
                let message = format!("no check matches {selector:?}");
                return Err(CliError::usage(message).with_hint(hint));
            }
        }
        Ok(create_options(&self.only, &self.skip))
    }
}

impl RuleSelection {
    /// Whether the rule `id` is selected. An unknown id is, so that its baseline entry can be stale.
    pub(super) fn is_selected(&self, id: &str) -> bool {
        !self.excluded_ids.contains(&id)
    }

    /// Removes the results of the excluded rules from `report`.
    pub(super) fn filter_report(&self, report: &mut Report) {
        report.checks.retain(|check| self.is_selected(check.id));
        if let Some(changes) = &mut report.changes {
            changes.retain(|change| change.rule.is_none_or(|id| self.is_selected(id)));
        }
    }
}

/// Fails if the combination of `--only`, `--skip`, `--host` and `--revision` excludes all `rules`.
pub(super) fn require_selected_rule(
    options: &Options,
    rules: impl Iterator<Item = &'static Rule>,
) -> Result<(), CliError> {
    let mut selected = rules.filter(|rule| options.is_selected(rule));
    let is_in_revision = |rule: &Rule| {
        let mut revisions = options.revisions.iter();
        revisions.len() == 0 || revisions.any(|revision| rule.get_level(*revision).is_some())
    };
    if selected.any(is_in_revision) {
        return Ok(());
    }
    let flags = [
        ("--only", !options.only.is_empty()),
        ("--skip", !options.skip.is_empty()),
        ("--host", options.hosts != Host::ALL),
        ("--revision", !options.revisions.is_empty()),
    ];
    let flags = flags.iter().filter(|(_, is_set)| *is_set);
    let flags = Vec::from_iter(flags.map(|(flag, _)| *flag)).join(" with ");
    Err(CliError::usage(format_args!("no check matches {flags}")).with_hint(LIST_HINT))
}

/// Fails if `--only` selects no rule of the transport and the revisions of any target.
pub(super) fn require_applicable_check<'a>(
    options: &Options,
    mut reports: impl Iterator<Item = &'a Report>,
) -> Result<(), CliError> {
    let has_no_check = |report: &Report| {
        report.checks.is_empty() && report.error.is_none() && !report.all_requests_failed
    };
    if options.only.is_empty() || !reports.all(has_no_check) {
        return Ok(());
    }
    let message = "--only matches no check that applies to the server's transport and revisions";
    Err(CliError::usage(message).with_hint(LIST_HINT))
}

pub(super) fn create_host_parser() -> impl TypedValueParser<Value = Host> {
    let find_host = |name: String| {
        let mut hosts = Host::ALL.into_iter();
        (hosts.find(|host| host.as_str().eq_ignore_ascii_case(&name))).ok_or("unknown host")
    };
    PossibleValuesParser::new(Host::ALL.map(Host::as_str)).try_map(find_host)
}

fn parse_selector(text: &str) -> Result<String, Infallible> {
    Ok(text.trim().to_lowercase())
}
