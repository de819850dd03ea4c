//! Aggregates the verdicts on each rule into a [`Check`].

use std::collections::{BTreeSet, HashMap};

use shared_protocol::Revision;
use shared_protocol::conformance::finding::{Finding, Violation};
use shared_protocol::conformance::rules::find_rule;
use shared_protocol::conformance::{Level, Rule};

use super::inherited::table::MAX_FINDINGS;
use crate::report::{Check, Status};

pub(super) const NO_SUBJECT_PREFIX: &str = "not exercised: no observed message is subject to";

/// The verdicts on each rule in each revision. A failure overrides a pass, and a pass a skip.
#[derive(Debug, Default)]
pub struct Verdicts {
    entries: HashMap<(&'static str, Revision), RuleVerdicts>,
    /// The key of each entry that has findings, in the order of the first one.
    failed_keys: Vec<(&'static str, Revision)>,
}

#[derive(Debug, Default)]
struct RuleVerdicts {
    has_passed: bool,
    /// The reason for which its passes do not count.
    invalidation_reason: Option<String>,
    failure_count: usize,
    findings: Vec<Finding>,
    tools: BTreeSet<String>,
    skip_reason: Option<String>,
}

impl Verdicts {
    /// Records that `rule` was exercised and not violated.
    pub fn record_pass(&mut self, rule: &Rule, revision: Revision) {
        self.get_entry(rule, revision).has_passed = true;
    }

    /// Records a violation of `rule`. Only the first three distinct findings are kept.
    pub fn record_failure(&mut self, rule: &Rule, revision: Revision, finding: Finding) {
        self.record_tool(rule, revision, finding.tool.as_deref());
        if !self.count_if_redundant(rule, revision, Some(&finding)) {
            let entry = self.get_entry(rule, revision);
            entry.failure_count += 1;
            entry.findings.push(finding);
            if entry.findings.len() == 1 {
                self.failed_keys.push((rule.id, revision));
            }
        }
    }

    /// Records why `rule` was not exercised. Only the first reason is kept.
    pub fn record_skip(&mut self, rule: &Rule, revision: Revision, reason: impl Into<String>) {
        let entry = self.get_entry(rule, revision);
        entry.skip_reason.get_or_insert_with(|| reason.into());
    }

    /// Whether a violation of `rule` has been recorded.
    pub fn has_failed(&self, rule: &Rule, revision: Revision) -> bool {
        let entry = self.entries.get(&(rule.id, revision));
        entry.is_some_and(|entry| entry.failure_count > 0)
    }

    /// Returns a check for each of `rules` in each of `revisions` that it applies to.
    pub fn build_checks<'a>(
        &self,
        rules: impl IntoIterator<Item = &'a Rule>,
        revisions: &[Revision],
    ) -> Vec<Check> {
        let build =
            |rule| (revisions.iter()).filter_map(move |revision| self.build_check(rule, *revision));
        rules.into_iter().flat_map(build).collect()
    }

    /// Removes and returns the findings so far.
    pub(super) fn take_violations(&mut self) -> Vec<Violation> {
        let mut violations = Vec::new();
        for (id, revision) in self.failed_keys.drain(..) {
            if let (Some(rule), Some(entry)) =
                (find_rule(id), self.entries.get_mut(&(id, revision)))
            {
                entry.failure_count = 0;
                entry.tools.clear();
                violations.extend(
                    (entry.findings.drain(..))
                        .map(|finding| Violation::new(rule, revision, finding)),
                );
            }
        }
        violations
    }

    /// Adds `tool` to the tools that the violations of `rule` concern.
    pub(super) fn record_tool(&mut self, rule: &Rule, revision: Revision, tool: Option<&str>) {
        (self.get_entry(rule, revision).tools).extend(tool.map(str::to_owned));
    }

    /// Counts a failure if `finding` would not be kept, and returns whether it did.
    pub(super) fn count_if_redundant(
        &mut self,
        rule: &Rule,
        revision: Revision,
        finding: Option<&Finding>,
    ) -> bool {
        let entry = self.get_entry(rule, revision);
        let is_duplicate = |kept: &Finding| {
            finding.is_some_and(|new| {
                (&new.expected, &new.actual, &new.tool)
                    == (&kept.expected, &kept.actual, &kept.tool)
            })
        };
        let is_redundant =
            entry.findings.len() == MAX_FINDINGS || entry.findings.iter().any(is_duplicate);
        entry.failure_count += usize::from(is_redundant);
        is_redundant
    }

    /// Turns a pass of `rule`, earlier or later, into a skip.
    pub(crate) fn invalidate_pass(&mut self, rule: &Rule, revision: Revision, reason: &str) {
        let slot = &mut self.get_entry(rule, revision).invalidation_reason;
        slot.get_or_insert_with(|| reason.to_owned());
    }

    pub(super) fn build_check(&self, rule: &Rule, revision: Revision) -> Option<Check> {
        let empty = RuleVerdicts::default();
        let entry = self.entries.get(&(rule.id, revision)).unwrap_or(&empty);
        let invalidation = entry.invalidation_reason.as_ref();
        let status = match (entry.failure_count, rule.get_level(revision)?) {
            (0, _) if entry.has_passed && invalidation.is_none() => Status::Pass,
            (0, _) => Status::Skip,
            (_, Level::Must) => Status::Fail,
            _ => Status::Warn,
        };
        let reason = (invalidation.filter(|_| entry.has_passed))
            .or(entry.skip_reason.as_ref())
            .or(invalidation);
        let get_reason = || {
            reason
                .cloned()
                .unwrap_or_else(|| describe_unexercised(rule))
        };
        let mut check = Check::new(rule, revision, status)?;
        check.reason = (status == Status::Skip).then(get_reason);
        check.occurrences = entry.failure_count;
        check.findings = entry.findings.clone();
        check.tools = Vec::from_iter(entry.tools.iter().cloned());
        Some(check)
    }

    fn get_entry(&mut self, rule: &Rule, revision: Revision) -> &mut RuleVerdicts {
        self.entries.entry((rule.id, revision)).or_default()
    }
}

/// Returns the default skip reason, which names the traffic that `rule` needs.
fn describe_unexercised(rule: &Rule) -> String {
    let subject = match rule.id.split_once('/').unwrap_or_default() {
        ("input", "elicitation-id" | "no-secrets-in-forms" | "safe-urls") => {
            "`elicitation/create` request"
        }
        ("input", "sampling-context" | "sampling-tool-results") => {
            "`sampling/createMessage` request"
        }
        ("input", "client-capability") => "request for input",
        ("input", "missing-capability-named") => "missing-capability error",
        ("input", _) | (_, "input-required" | "no-hints-on-interim-results") => {
            "`input_required` result"
        }
        ("logging", _) | (_, "logging-declared") => "`notifications/message`",
        ("progress", _) => "`notifications/progress`",
        ("cancellation", _) | (_, "server-request" | "server-request-id") => "request",
        (_, "notification" | "notification-id" | "known-method") => "notification",
        (_, "tools-call" | "tool-finishes") => "`tools/call` result",
        (_, "embedded-resources-declared") => "embedded resource",
        (_, "error-data") => "error whose `data` the revision defines",
        ("meta", _) => "`_meta` key that the rule covers",
        ("content", _) => "content member that the rule covers",
        ("sse", _) => "event stream that the rule covers",
        _ => {
            return format!("{NO_SUBJECT_PREFIX} `{}`", rule.id);
        }
    };
    format!("not exercised: the server sent no {subject}")
}
