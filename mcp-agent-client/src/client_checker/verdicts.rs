//! Converts the outcomes of runs to verdicts on the scenarios and the general client rules.

use std::collections::{BTreeSet, HashMap};

use shared_protocol::Revision;
use shared_protocol::conformance::finding::Finding;
use shared_protocol::conformance::rules::scenarios::{CLEAN_EXIT, LOSE_REPLY, REPEATED_WRITE};
use shared_protocol::conformance::{Level, Rule, rules};

use super::app::RepeatVerdict;
use super::evidence::{build_exchange_evidence, build_output_evidence, build_repeat_evidence};
use super::oauth::escalate_missing_refresh;
use super::options::ClientCheckOptions;
use super::outcome::{Expectation, RunOutcome};
use super::run::ClientRun;
use super::scenarios::Scenario;
use crate::checker::Verdicts;
use crate::report::{Check, Status};

/// The verdicts of all runs.
#[derive(Default)]
pub(super) struct ClientVerdicts {
    pub verdicts: Verdicts,
    /// The levels that an outcome sets, regardless of the scenario's own level.
    levels: HashMap<(&'static str, Revision), Level>,
}

impl ClientVerdicts {
    /// See [`Verdicts::build_checks`].
    pub(super) fn build_checks<'a>(
        &self,
        rules: impl Iterator<Item = &'a Rule>,
        revisions: &[Revision],
    ) -> Vec<Check> {
        let mut checks = self.verdicts.build_checks(rules, revisions);
        for check in &mut checks {
            if let Some(level) = self.levels.get(&(check.id, check.revision)) {
                check.level = *level;
                check.status = if *level == Level::Must {
                    Status::Fail
                } else {
                    Status::Warn
                };
            }
            escalate_missing_refresh(check);
        }
        checks
    }

    /// Records the verdicts of `run`. `plain_violations` are the rules already violated in the plain run.
    pub(super) fn record_run(
        &mut self,
        options: &ClientCheckOptions,
        revision: Revision,
        run: &ClientRun,
        expectation: &Expectation,
        plain_violations: &BTreeSet<&'static str>,
    ) {
        let (scenario, outcome) = (run.setup.scenario, expectation.evaluate_run(run));
        let is_solved = matches!(outcome, RunOutcome::Solved);
        record_rule_verdicts(
            &mut self.verdicts,
            run,
            is_solved && !scenario.allows_failure,
        );
        self.record_exit(revision, run, expectation, is_solved);
        let repeat = self.record_repeated_write(options, revision, run, expectation);

        let (rule, violated_rules) = (scenario.rule, &run.violated_rules);
        let new_violations = Vec::from_iter(violated_rules - plain_violations);
        let is_reported =
            |id: &&str| rules::find_rule(id).is_some_and(|rule| options.includes_rule(rule));
        let expected = expectation.describe_result(scenario);
        let cause = find_cause(scenario, run, &new_violations).filter(is_reported);
        // Not opening a new session is a violation of that rule alone: the scenario also needs a retry.
        let is_only_session_violation = matches!(outcome, RunOutcome::Unsolved(_))
            && new_violations == [rules::client::NEW_SESSION.id];
        let skip_reason = if let Some((level, finding)) = repeat {
            if !options.includes_rule(&REPEATED_WRITE) {
                return self.record_failure(rule, revision, Some(level), finding);
            }
            format!("blocked by {}", REPEATED_WRITE.id)
        } else if let RunOutcome::WrongAnswer(actual) = outcome {
            let finding = create_finding(run, &expected, actual);
            return self.record_failure(rule, revision, Some(Level::Must), finding);
        } else if let RunOutcome::Unsolved(_) | RunOutcome::TimedOut(_) = outcome
            && let Some(cause) = cause
        {
            format!("blocked by {cause}")
        } else if !new_violations.iter().all(is_reported) && !is_only_session_violation {
            let actual = format!("the client violated {}", new_violations.join(", "));
            let mut finding = create_finding(run, "no MUST violation", actual);
            // The rule's own finding is not reported, so this one shows the violating exchange.
            let violating_record = run.records.iter().find(|record| {
                (record.findings.iter())
                    .any(|violation| new_violations.contains(&violation.rule.id))
            });
            if let Some(record) = violating_record {
                finding.evidence = build_exchange_evidence(run, record);
            }
            return self.record_failure(rule, revision, Some(Level::Must), finding);
        } else if let Some(reason) = run.skip_reason {
            reason.to_owned()
        } else if let RunOutcome::TimedOut(actual) | RunOutcome::Unsolved(actual) = outcome {
            // Under a fault, no clause requires an exit status, and the client's timeout may exceed the run's.
            let level = scenario.allows_failure.then_some(Level::Should);
            let finding = create_finding(run, &expected, actual);
            return self.record_failure(rule, revision, level, finding);
        } else if let RunOutcome::Undecided(reason) = outcome {
            reason
        } else if !violated_rules.is_empty() {
            format!(
                "blocked by {}",
                Vec::from_iter(violated_rules.clone()).join(", ")
            )
        } else if run.has_exercised_scenario() {
            return self.verdicts.record_pass(rule, revision);
        } else {
            "not exercised: no request triggered the scenario's quirk or fault".to_owned()
        };
        self.verdicts.record_skip(rule, revision, skip_reason);
    }

    /// `level` overrides that of `rule`. Among several runs of one scenario, MUST prevails.
    pub(super) fn record_failure(
        &mut self,
        rule: &'static Rule,
        revision: Revision,
        level: Option<Level>,
        finding: Finding,
    ) {
        let key = (rule.id, revision);
        if let Some(level) = level.filter(|_| self.levels.get(&key) != Some(&Level::Must)) {
            self.levels.insert(key, level);
        }
        self.verdicts.record_failure(rule, revision, finding);
    }

    fn record_exit(
        &mut self,
        revision: Revision,
        run: &ClientRun,
        expectation: &Expectation,
        is_solved: bool,
    ) {
        match run.status.filter(|_| is_solved) {
            _ if !matches!(expectation, Expectation::Arithmetic) => {
                let reason = "not applicable: the plain run of an app sets its exit status";
                self.verdicts.record_skip(&CLEAN_EXIT, revision, reason);
            }
            Some(status) if status.success() => self.verdicts.record_pass(&CLEAN_EXIT, revision),
            Some(status) => {
                let finding = create_finding(run, "exit status: 0", status.to_string());
                self.verdicts.record_failure(&CLEAN_EXIT, revision, finding);
            }
            None => {}
        }
    }

    /// Returns the finding and its level, if there is one and its rule is not skipped.
    fn record_repeated_write(
        &mut self,
        options: &ClientCheckOptions,
        revision: Revision,
        run: &ClientRun,
        expectation: &Expectation,
    ) -> Option<(Level, Finding)> {
        match expectation.find_repeated_write(run, &options.backend)? {
            RepeatVerdict::NotRepeated => self.verdicts.record_pass(&REPEATED_WRITE, revision),
            // Each run of this scenario covers another write, so the others' passes are insufficient.
            RepeatVerdict::Undecided(reason) if *run.setup.scenario.rule == LOSE_REPLY => {
                (self.verdicts).invalidate_pass(&REPEATED_WRITE, revision, reason)
            }
            RepeatVerdict::Undecided(reason) => {
                self.verdicts.record_skip(&REPEATED_WRITE, revision, reason)
            }
            RepeatVerdict::Repeated(repeat) => {
                let tool = run.setup.target.as_ref()?.operation.get_label();
                let tool = run.redactor.redact_values(tool);
                let count = repeat.expected_count;
                let calls = if count == 1 { "call" } else { "calls" };
                let expected = format!("{count} {calls} of `{tool}`, as in the plain run");
                let actual = format!(
                    "{} calls: the client repeated `{tool}` after it had run and its reply was lost, in {}{}",
                    repeat.actual_count,
                    run.setup.scenario.rule.id,
                    repeat.caveat.map_or_default(|caveat| format!("; {caveat}"))
                );
                let mut finding = create_finding(run, &expected, actual);
                if let Some(evidence) = build_repeat_evidence(run, repeat.indexes) {
                    finding.evidence = evidence;
                }
                finding.tool = Some(tool);
                let level = repeat.caveat.map_or(Level::Must, |_| Level::Should);
                self.record_failure(&REPEATED_WRITE, revision, Some(level), finding.clone());
                return (!options.is_skipped(&REPEATED_WRITE)).then_some((level, finding));
            }
        }
        None
    }
}

pub(super) fn create_finding(run: &ClientRun, expected: &str, actual: String) -> Finding {
    // A report shortens the evidence, which would omit the line before a stack trace.
    let has_failed = run.status.is_some_and(|status| !status.success());
    let error_line = run.error_line.as_ref().filter(|_| has_failed);
    let actual = actual + &(run.sign_in_state).map_or_default(|state| format!("; {state}"));
    Finding {
        tool: None,
        expected: format!("{expected}, against `{}`", run.server_command),
        actual: actual + &error_line.map_or_default(|line| format!("; stderr: {line}")),
        evidence: build_output_evidence(run),
    }
}

/// Returns the id of the violated client rule that explains why `run` has no answer. The plain
/// scenario has none, because its failure is what blocks the other scenarios.
fn find_cause(
    scenario: &Scenario,
    run: &ClientRun,
    new_violations: &[&'static str],
) -> Option<&'static str> {
    let causes = [
        &rules::client::STREAM_RESUMED,
        &rules::client::PAGES_FOLLOWED,
    ];
    let violations = run.records.iter().flat_map(|record| &record.findings);
    let omission = violations
        .map(|violation| violation.rule)
        .find(|rule| causes.contains(rule));
    let cause = new_violations
        .first()
        .copied()
        .or(omission.map(|rule| rule.id));
    cause.filter(|_| {
        !scenario.options.is_empty() && *scenario.rule != rules::oauth_scenarios::SIGN_IN
    })
}

/// Records the general client rules. A session `DELETE` is required only if `was_fault_free`.
fn record_rule_verdicts(verdicts: &mut Verdicts, run: &ClientRun, was_fault_free: bool) {
    for (rule, revision) in &run.passed_rules {
        verdicts.record_pass(rule, *revision);
    }
    for record in &run.records {
        for violation in &record.findings {
            if was_fault_free || *violation.rule != rules::client::SESSION_DELETED {
                let finding = Finding {
                    tool: None,
                    expected: run.redactor.redact_values(&violation.finding.expected),
                    actual: run.redactor.redact_values(&violation.finding.actual),
                    evidence: build_exchange_evidence(run, record),
                };
                verdicts.record_failure(violation.rule, violation.revision, finding);
            }
        }
    }
}
