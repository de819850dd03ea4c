//! The one-line statements that the human-readable formats share. Each is escaped for display.

use std::collections::BTreeSet;

use super::assessment::{Assessment, RunVerdict, Severity};
use super::escape::escape_line;
use super::phrases::{append_hint, format_count, group_by_key, join_names, join_revisions};

const MAX_LISTED_RULES: usize = 8;
const MAX_SKIP_REASONS: usize = 3;

impl Assessment {
    pub(super) fn describe_verdict(&self) -> &'static str {
        match self.get_verdict() {
            RunVerdict::Passed => "passed",
            RunVerdict::Error => "could not be checked",
            _ if self.report.all_requests_failed => {
                "failed: no request after the handshake was served"
            }
            _ if self.is_all_skipped() => "failed: nothing was checked",
            RunVerdict::Failed => "failed",
        }
    }

    /// Formats the counts of distinct rules as, for example, `110 pass, 2 fail, 41 skip`.
    pub(super) fn format_counts(&self) -> String {
        if let Some(counts) = self.format_change_counts() {
            return counts;
        }
        let counts = (self.count_rules().into_iter())
            .filter(|(severity, count)| *count > 0 || *severity == Severity::Pass)
            .map(|(severity, count)| format!("{count} {}", severity.as_str()));
        Vec::from_iter(counts).join(", ")
    }

    /// Formats the server's name, the transport and the revisions.
    pub(super) fn describe_target(&self) -> String {
        let report = &self.report;
        let parts = [
            (report.server.as_ref()).map(|server| format!("{} {}", server.name, server.version)),
            report.transport.map(|transport| transport.to_string()),
            (!report.revisions.is_empty()).then(|| join_revisions(&report.revisions)),
        ];
        escape_line(&Vec::from_iter(parts.into_iter().flatten()).join("; ")).into_owned()
    }

    /// Describes each cause of a failed run that is not a check.
    pub(super) fn list_run_failures(&self) -> Vec<String> {
        let mut failures = Vec::new();
        if let Some(error) = &self.report.error {
            let hint = error.hint.as_ref().map_or_default(ToString::to_string);
            failures.push(append_hint(error.message.clone(), &hint));
        }
        for (id, entries) in group_by_key(&self.stale_entries, |entry| entry.format_name()) {
            let revisions = BTreeSet::from_iter(entries.iter().filter_map(|entry| entry.revision));
            let scope = match Vec::from_iter(revisions).as_slice() {
                [] => String::new(),
                revisions => format!(" in {}", join_revisions(revisions)),
            };
            let failure = format!("the baseline entry for {id}{scope} is stale");
            failures.push(append_hint(failure, self.hints.stale));
        }
        failures.extend(self.describe_unmet_requirements());
        Vec::from_iter(failures.iter().map(|text| escape_line(text).into_owned()))
    }

    /// Returns the notes, preceded by the most frequent skip reasons if nothing was checked.
    pub(super) fn list_notes(&self) -> Vec<String> {
        let is_all_skipped = self.is_all_skipped() && self.report.error.is_none();
        let skipped = self.checks.iter().filter(|_| is_all_skipped);
        let reasons = skipped.filter_map(|assessed| assessed.check.reason.as_deref());
        let mut reasons = group_by_key(reasons, |reason| *reason);
        reasons.sort_by_key(|(_, checks)| std::cmp::Reverse(checks.len()));
        let reasons = reasons.iter().take(MAX_SKIP_REASONS);
        let reasons = reasons.map(|(reason, _)| format!("skipped: {reason}"));
        let notes = reasons.chain(self.report.notes.iter().cloned());
        Vec::from_iter(notes.map(|note| escape_line(&note).into_owned()))
    }

    /// Summarizes the inherited findings that do not count, after the word "inherited".
    pub(super) fn describe_inherited(&self) -> Option<String> {
        let groups = self.list_findings(Severity::Inherited);
        let sdks = (groups.iter()).filter_map(|group| group.worst.check.inherited.as_deref());
        let sdks = Vec::from_iter(BTreeSet::from_iter(sdks)).join(" and ");
        let ids = Vec::from_iter(groups.iter().map(|group| group.worst.format_name()));
        let (count, ids) = (ids.len(), join_names(&ids, MAX_LISTED_RULES));
        let findings = format_count(count, "finding");
        let text = format!("from {sdks}, {findings} not counted: {ids}");
        (count > 0).then(|| escape_line(&append_hint(text, self.hints.inherited)).into_owned())
    }

    /// Lists the findings that the baseline accepts, after the word "known".
    pub(super) fn describe_known(&self) -> Option<String> {
        let groups = self.list_findings(Severity::Known);
        let ids = Vec::from_iter(groups.iter().map(|group| group.worst.format_name()));
        let names = join_names(&ids, MAX_LISTED_RULES);
        (!ids.is_empty()).then(|| format!("{names} (accepted by the baseline)"))
    }

    /// Returns the label and text of the lines on known and inherited findings, coverage and catalog.
    pub(super) fn list_summary_lines(&self) -> Vec<(&'static str, String)> {
        let lines = [
            (
                "known",
                self.describe_known()
                    .filter(|_| self.report.changes.is_none()),
            ),
            ("inherited", self.describe_inherited()),
            ("coverage:", self.describe_coverage()),
            ("catalog:", self.describe_catalog()),
        ];
        let lines = lines.into_iter();
        Vec::from_iter(lines.filter_map(|(label, text)| Some((label, text?))))
    }
}

pub(super) fn get_title(assessments: &[Assessment]) -> &'static str {
    let first = assessments.first();
    first.map_or_default(|first| first.report.kind).get_title()
}

/// Returns the verdict on several targets, and the numbers of those that did not pass.
pub(super) fn describe_overall_verdict(assessments: &[Assessment]) -> String {
    let numbered = (1..).zip(assessments);
    let failed = numbered.filter(|(_, assessment)| !assessment.has_passed());
    let labels = Vec::from_iter(failed.map(|(number, _)| format!("[{number}]")));
    match (labels.len(), assessments.len()) {
        (0, total) => format!("passed: all {total} targets"),
        (count, total) => format!(
            "failed: {count} of {total} targets did not pass: {}",
            join_names(&labels, MAX_LISTED_RULES)
        ),
    }
}
