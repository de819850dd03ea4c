//! Merges the violations of one rule across revisions and tools into one distinct finding.
//! Checks with different subjects stay separate.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use shared_protocol::Revision;
use shared_protocol::conformance::{Level, finding::Finding};

use super::assessment::{AssessedCheck, Assessment, Severity};
use super::escape::escape_line;
use super::phrases::{format_count, group_by_key, join_names, join_revisions};
use crate::text::truncate_text;

const MAX_EXAMPLES: usize = 3;
const MAX_EXPECTED_CHARACTERS: usize = 60;
const MAX_HEADLINE_CHARACTERS: usize = 100;

/// The violated checks of one rule that are all counted, all inherited or all known.
pub(super) struct FindingGroup<'a> {
    /// The most severe check, in its newest revision. It supplies the link and the command.
    pub worst: &'a AssessedCheck,
    /// Findings whose messages differ in substance, starting with that of `worst`.
    pub examples: Vec<&'a Finding>,
    /// The affected tools. Empty if the defect also occurs without a tool.
    pub tools: Vec<&'a str>,
    /// Sorted like `worst`.
    checks: Vec<&'a AssessedCheck>,
}

impl Assessment {
    /// Returns the distinct findings, worst first.
    pub(super) fn group_findings(&self) -> Vec<FindingGroup<'_>> {
        let violations = (self.checks.iter()).filter(|assessed| assessed.check.is_violation());
        let groups = group_by_key(violations, |assessed| {
            let class = assessed.severity.min(Severity::Warn);
            (assessed.get_key(), class.as_str())
        });
        let groups = groups.into_iter().map(|(_, checks)| checks);
        let mut groups = Vec::from_iter(groups.map(FindingGroup::new));
        // A defect that only old revisions have affects the fewest clients.
        groups.sort_by_key(|FindingGroup { worst, .. }| {
            let (is_own, revision) = (worst.check.inherited.is_none(), worst.check.revision);
            Reverse((worst.severity, worst.get_status(), is_own, revision))
        });
        groups
    }

    /// Returns the distinct findings that are neither known nor exempt as inherited, worst first.
    pub(super) fn list_counted_findings(&self) -> Vec<FindingGroup<'_>> {
        let mut groups = self.group_findings();
        groups.retain(|group| group.worst.severity >= Severity::Warn);
        groups
    }

    pub(super) fn list_findings(&self, severity: Severity) -> Vec<FindingGroup<'_>> {
        let mut groups = self.group_findings();
        groups.retain(|group| group.worst.severity == severity);
        groups
    }

    /// Counts the rules, once per subject, by their highest severity in any revision.
    pub(super) fn count_rules(&self) -> [(Severity, usize); 6] {
        let rules = group_by_key(&self.checks, |assessed| assessed.get_key());
        let highest = (rules.iter())
            .filter_map(|(_, checks)| checks.iter().map(|check| check.severity).max());
        Severity::SUMMARY_ORDER.map(|severity| {
            let count = highest.clone().filter(|other| *other == severity).count();
            (severity, count)
        })
    }
}

impl<'a> FindingGroup<'a> {
    /// Merges `checks`, which must be of one rule and not empty.
    pub(super) fn new(mut checks: Vec<&'a AssessedCheck>) -> Self {
        checks.sort_by_key(|assessed| Reverse((assessed.get_status(), assessed.check.revision)));
        let findings = checks.iter().flat_map(|assessed| &assessed.check.findings);
        let mut tools = BTreeSet::new();
        if findings.clone().all(|finding| finding.tool.is_some()) {
            let listed = checks.iter().flat_map(|assessed| &assessed.check.tools);
            let named = findings.clone().flat_map(|finding| &finding.tool);
            tools.extend(listed.chain(named).map(String::as_str));
        }
        tools.retain(|tool| checks[0].check.subject.as_deref() != Some(tool));
        let mut messages = HashSet::new();
        let examples = findings.filter(|finding| messages.insert(normalize_messages(finding)));
        Self {
            worst: checks[0],
            examples: examples.take(MAX_EXAMPLES).collect(),
            tools: Vec::from_iter(tools),
            checks,
        }
    }

    /// Formats the levels as, for example, `MUST in 2025-06-18, 2025-11-25; SHOULD in 2025-03-26`.
    pub(super) fn format_scope(&self) -> String {
        let levels = group_by_key(&self.checks, |assessed| assessed.check.level);
        let scopes = levels.iter().map(|(level, checks)| {
            let revisions = checks.iter().rev().map(|assessed| assessed.check.revision);
            let revisions = join_revisions(&Vec::from_iter(revisions));
            // MUST and SHOULD would wrongly suggest a clause of the specification.
            match self.worst.check.spec.is_empty() && *level != Level::Behavior {
                true => revisions,
                false => format!("{level} in {revisions}"),
            }
        });
        Vec::from_iter(scopes).join("; ")
    }

    /// Names up to `limit` of the affected tools, with their number if there are several.
    pub(super) fn format_tools(&self, limit: usize) -> Option<String> {
        let names = escape_line(&join_names(&self.tools, limit)).into_owned();
        match self.tools.len() {
            0 => None,
            1 => Some(names),
            count => Some(format!("{}: {names}", format_count(count, "tool"))),
        }
    }

    /// Summarizes the first example in a few words, or the clause if no finding was kept.
    pub(super) fn format_headline(&self) -> String {
        let Some(finding) = self.examples.first() else {
            return truncate_text(self.worst.check.clause, MAX_HEADLINE_CHARACTERS).into_owned();
        };
        // `actual` is often a bare value, which means little without `expected`.
        let actual = truncate_text(finding.actual.trim(), MAX_HEADLINE_CHARACTERS);
        let expected = truncate_text(finding.expected.trim(), MAX_EXPECTED_CHARACTERS);
        format!("{actual}; expected {expected}")
    }
}

/// Returns the words of the messages of `finding`, without its tool's name, revision names and
/// request ids.
fn normalize_messages(finding: &Finding) -> Vec<String> {
    let mut text = format!("{} {}", finding.expected, finding.actual);
    let revisions = Revision::ALL.map(Revision::as_str);
    let tool = finding.tool.as_deref().filter(|name| !name.is_empty());
    for name in revisions.into_iter().chain(tool) {
        // Only whole words are removed, because a tool's name may be as short as one letter.
        let mut remainder = String::new();
        let mut position = 0;
        for (start, _) in text.match_indices(name) {
            let end = start + name.len();
            if !text[..start].ends_with(char::is_alphanumeric)
                && !text[end..].starts_with(char::is_alphanumeric)
            {
                remainder += &text[position..start];
                position = end;
            }
        }
        text = remainder + &text[position..];
    }
    let mut words: Vec<String> = Vec::new();
    for word in text.split(|c: char| !c.is_alphanumeric()) {
        let is_id_label = |label: &String| {
            ["id", "ids", "request", "requestid", "tools"].contains(&&*label.to_lowercase())
        };
        let is_id = word.contains(|c: char| c.is_ascii_digit())
            && words.iter().rev().take(2).any(is_id_label);
        if !word.is_empty() && !is_id {
            words.push(word.to_owned());
        }
    }
    words
}
