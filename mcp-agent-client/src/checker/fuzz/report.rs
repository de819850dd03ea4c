//! Ends a run, and converts its findings to checks.

use shared_protocol::conformance::finding::{Evidence, Finding};
use shared_protocol::conformance::rules::jsonrpc::{
    ANSWERED, FINITE_NUMBERS, STAYS_AVAILABLE, TOOL_WITHIN_TIMEOUT,
};
use shared_protocol::conformance::rules::stdio::ONLY_MESSAGES;
use shared_protocol::conformance::rules::tools::{
    ENFORCES_CONSTRAINTS, STRUCTURED_CONFORMS, STRUCTURED_PRESENT, VALIDATES_INPUT,
};
use shared_protocol::conformance::rules::{behavior, list_server_rules};
use shared_protocol::conformance::{Level, Rule};
use std::sync::Arc;

use super::findings::PendingFinding;
use super::state::Fuzzer;
use super::{FuzzFinding, FuzzOptions, FuzzOutcome};
use crate::checker::inherited::mark_inherited;
use crate::report::{Check, Status};

/// The protocol rules that a report lists even if they are neither violated nor exercised.
const PROTOCOL_ORACLES: [&Rule; 9] = [
    &STAYS_AVAILABLE,
    &TOOL_WITHIN_TIMEOUT,
    &ANSWERED,
    &ONLY_MESSAGES,
    &FINITE_NUMBERS,
    &STRUCTURED_PRESENT,
    &STRUCTURED_CONFORMS,
    &VALIDATES_INPUT,
    &ENFORCES_CONSTRAINTS,
];

/// Returns the rules that a run lists in its report. It adds any other protocol rule that a response violates.
pub fn list_rules() -> impl Iterator<Item = &'static Rule> {
    behavior::RULES.iter().copied().chain(PROTOCOL_ORACLES)
}

impl Fuzzer<'_> {
    pub(super) async fn finish_run(mut self) -> FuzzOutcome {
        let mut report = self.session.create_report();
        let run = Arc::clone(&self.session.context().scope.run);
        let mut findings = std::mem::take(&mut self.findings);
        findings.sort_by_key(|finding| finding.tool);
        let findings = Vec::from_iter(
            findings
                .into_iter()
                .filter_map(|finding| self.build_violated_check(finding)),
        );
        let is_violated = |rule: &&Rule| findings.iter().any(|finding| finding.check.id == rule.id);
        let rules =
            list_server_rules().filter(|rule| self.options.is_selected(rule) && !is_violated(rule));
        let mut others = Vec::from_iter(rules.filter_map(|rule| self.build_unviolated_check(rule)));
        if let Some(reason) = self.stop_reason.as_ref().filter(|_| self.is_incomplete) {
            self.add_note(format_args!("the run ended early: {reason}"));
            report.error = (findings.iter())
                .all(|finding| finding.check.status != Status::Fail)
                .then(|| crate::report::RunError::new(self.session.sanitize_text(reason), None));
        }
        // A run that sends fewer cases does not show that a baseline's defect is fixed.
        let is_partial = self.is_incomplete
            || self.fuzz_options.replay.is_some()
            || self.fuzz_options.cases < FuzzOptions::default().cases;
        (report.incomplete_revisions).extend(is_partial.then_some(self.session.revision()));

        // Output before the first call, or output that the process buffered until its exit.
        let stray_output = self
            .session
            .close()
            .await
            .into_iter()
            .find(|violation| violation.rule == &ONLY_MESSAGES);
        if let Some(violation) = stray_output
            && let Some(check) = others
                .iter_mut()
                .find(|check| check.id == ONLY_MESSAGES.id && self.fuzz_options.replay.is_none())
        {
            (check.status, check.reason, check.occurrences) = (Status::Fail, None, 1);
            check.findings.push(violation.finding);
        }
        report.checks = findings
            .iter()
            .map(|finding| finding.check.clone())
            .chain(others)
            .collect();
        report.coverage = run.coverage.build_coverage(&run.options, &run.diagnostics);
        report.notes = run.diagnostics.notes.lock().iter().cloned().collect();
        mark_inherited(&mut report, &run.fingerprint);
        FuzzOutcome { report, findings }
    }

    fn build_violated_check(&self, finding: PendingFinding) -> Option<FuzzFinding> {
        let PendingFinding {
            tool,
            defect,
            evidence,
            mut reproduction,
            occurrence_count,
            ..
        } = finding;
        let sanitize = |text: &str| self.session.sanitize_text(text);
        let mut check = Check::new(defect.rule, self.session.revision(), Status::Fail)?;
        match check.level {
            // Unlike in a check, the timeout has recurred on a new process.
            _ if defect.rule == &TOOL_WITHIN_TIMEOUT => check.level = Level::Behavior,
            Level::Should | Level::Compat => check.status = Status::Warn,
            _ => {}
        }
        reproduction.prepare_for_report(self.session.redactor());
        let sent = match &reproduction.steps[..] {
            [_] => evidence.sent,
            steps => Vec::from_iter(steps.iter().map(ToString::to_string)).join("\n"),
        };
        check.subject = tool.map(|index| sanitize(&self.tools[index].name));
        check.tools.extend(check.subject.clone());
        check.occurrences = occurrence_count;
        check.findings.push(Finding {
            tool: check.subject.clone(),
            evidence: Evidence {
                sent: sanitize(&sent),
                received: sanitize(&evidence.received),
            },
            ..Finding::new(sanitize(&defect.expected), sanitize(&defect.actual))
        });
        let error = defect.error.as_deref().map(sanitize);
        Some(FuzzFinding {
            check,
            reproduction,
            error,
        })
    }

    fn build_unviolated_check(&self, rule: &Rule) -> Option<Check> {
        let reporter = self.session.context().reporter();
        let mut check = reporter
            .build_check(rule)
            .filter(|_| reporter.is_applicable(rule))?;
        let is_oracle = list_rules().any(|oracle| oracle == rule);
        let is_interrupted = self.fuzz_options.replay.is_some() && self.stop_reason.is_some();
        let is_exercised = self.call_count > 0
            && !is_interrupted
            && (check.status == Status::Pass || self.exercised_rules.contains(rule.id));
        if let Some(replay) = &self.fuzz_options.replay {
            (replay.rule == rule.id).then_some(())?;
        } else if !is_oracle && !self.exercised_rules.contains(rule.id) {
            return None;
        }
        check.status = if is_exercised {
            Status::Pass
        } else {
            Status::Skip
        };
        let reason = self
            .stop_reason
            .as_deref()
            .unwrap_or("not exercised: no call was subject to it");
        check.reason = (!is_exercised).then(|| self.session.sanitize_text(reason));
        Some(check)
    }
}
