//! Executes the steps of one test in an open session.

use std::collections::HashSet;

use serde_json::{Value, json};
use shared_protocol::conformance::finding::{Finding, Violation};
use shared_protocol::conformance::{Level, Rule};
use shared_protocol::mcp::method;

use super::document::ExpectedOutcome;
use super::expectation::Mismatch;
use super::file::Test;
use super::json::list_strings;
use super::run::Options;
use super::step::{Request, Step};
use super::template::{Variables, expand_text, expand_value, format_variable};
use crate::checker::session::{CheckedSession, Reply};
use crate::report::{Check, Status};
use crate::yaml::Position;

const MISSING_ANSWER_HINT: &str = "Add an answer to the step's `elicitation` list.";

pub(super) struct Execution<'a> {
    session: CheckedSession,
    variables: Variables,
    options: &'a Options,
    /// The violations that do not fail the test.
    warnings: Vec<Check>,
}

/// One reason that a test fails. Its text is redacted.
pub(super) struct Failure {
    pub position: Position,
    pub finding: Finding,
    pub fix: &'static str,
    /// The protocol rule, if one was violated.
    pub rule: Option<&'static Rule>,
}

impl<'a> Execution<'a> {
    /// Every value in `environment` is treated as a secret.
    pub(super) fn new(
        session: CheckedSession,
        environment: Variables,
        options: &'a Options,
    ) -> Self {
        for value in environment.values() {
            session.redactor().add_value(&format_variable(value));
        }
        Self {
            session,
            variables: environment,
            options,
            warnings: Vec::new(),
        }
    }

    /// Runs the steps until one fails, and closes the session. Returns the failures and the warnings.
    ///
    /// Also returns whether the test should restart in a revision with extensions: a step's tool
    /// runs only as a task, and no earlier step can have written anything.
    pub(super) async fn run_steps(mut self, test: &Test) -> (Vec<Failure>, Vec<Check>, bool) {
        let (mut failures, mut should_restart) = (Vec::new(), false);
        for step in &test.steps {
            failures = self.run_step(step).await;
            if std::mem::take(&mut self.session.requires_extensions) {
                should_restart =
                    self.options.revisions.is_empty() && !self.session.has_called_write_tool;
                if should_restart || !failures.is_empty() {
                    failures = vec![create_revision_failure(step.position)];
                }
            }
            if !failures.is_empty() {
                break;
            }
        }
        let Self {
            session,
            options,
            mut warnings,
            ..
        } = self;
        for violation in session.close().await {
            // A defect of the handshake or of a list is no test's, unless it corrupts the stream.
            let is_stream_rule = matches!(violation.rule.get_section(), "stdio" | "jsonrpc");
            if options.is_ignored(violation.rule.id) {
                continue;
            } else if is_stream_rule && is_must(&violation) {
                failures.push(create_failure(violation, test.position));
            } else {
                warnings.extend(create_warning(&violation));
            }
        }
        (failures, warnings, should_restart)
    }

    /// Returns a failure for each MUST that the server itself violates, and keeps the rest as warnings.
    async fn classify_violations(
        &mut self,
        violations: Vec<Violation>,
        position: Position,
    ) -> Vec<Failure> {
        let (mut failures, mut rule_ids) = (Vec::new(), HashSet::new());
        for violation in violations {
            if self.options.is_ignored(violation.rule.id) || !rule_ids.insert(violation.rule.id) {
                continue;
            }
            let mut report = self.session.create_report();
            report.checks.extend(create_warning(&violation));
            let is_reported = is_must(&violation) || self.options.include_warnings;
            if is_reported && !self.options.include_inherited {
                self.session.mark_inherited(&mut report).await;
            }
            match is_must(&violation) && report.checks.iter().all(|check| check.inherited.is_none())
            {
                true => failures.push(create_failure(violation, position)),
                false => self.warnings.extend(report.checks),
            }
        }
        failures
    }

    async fn run_step(&mut self, step: &Step) -> Vec<Failure> {
        let mut reply = self.send_request(step).await;
        let mut violations = std::mem::take(&mut reply.violations);
        let document = match (reply.result(), reply.error()) {
            (Some(result), _) => Ok(result.clone()),
            (None, Some(error)) => Ok(json!({"error": error})),
            (None, None) => Err(reply
                .failure
                .as_ref()
                .map_or("no result or error", |failure| &failure.message)),
        };
        let mut mismatches = self.check_elicitations(step, &reply.elicitations);
        match &document {
            Ok(document) => {
                // A capture or a failure can show a secret apart from the name that identifies it.
                self.session.redactor().add_message(&document.to_string());
                match self.check_outcome(step, &reply, document) {
                    Some(mismatch) => mismatches.insert(0, mismatch),
                    None => mismatches.extend(self.check_document(step, document)),
                }
            }
            Err(reason) => {
                violations.retain(|violation| violation.finding.actual != *reason);
                mismatches.insert(0, Mismatch::new(step.position, "a response", *reason));
            }
        }
        let mut failures = self.classify_violations(violations, step.position).await;
        for mismatch in mismatches {
            let [expected, actual] =
                [mismatch.expected, mismatch.actual].map(|text| self.session.sanitize_text(&text));
            let mut finding = Finding::new(expected, actual);
            // The mismatches of a step share one exchange.
            if failures.iter().all(|failure| failure.rule.is_some()) {
                finding.evidence = reply.to_evidence();
            }
            failures.push(Failure {
                position: mismatch.position,
                finding,
                fix: mismatch.hint,
                rule: None,
            });
        }
        // A missing answer is the likely cause of the other failures.
        failures.sort_by_key(|failure| failure.fix != MISSING_ANSWER_HINT);
        failures
    }

    async fn send_request(&mut self, step: &Step) -> Reply {
        let variables = &self.variables;
        let answers =
            (step.answers.iter().flatten()).map(|answer| expand_value(&answer.result, variables));
        let answers = Vec::from_iter(answers);
        self.session
            .redactor()
            .add_message(&json!(answers).to_string());
        self.session.set_elicitation_answers(answers);
        let timeout = step.timeout.unwrap_or(self.options.timeout);
        let expand = |text| expand_text(text, variables);
        let (method, params) = match &step.request {
            Request::Call { tool, arguments } => {
                let arguments = expand_value(arguments, variables);
                return self
                    .session
                    .call_tool(&expand(tool), &arguments, timeout)
                    .await;
            }
            Request::Read { uri } => (method::RESOURCES_READ, json!({"uri": expand(uri)})),
            Request::Prompt { name, arguments } => {
                let arguments = arguments
                    .iter()
                    .map(|(name, value)| (expand(name), expand(value)));
                let params =
                    json!({"name": expand(name), "arguments": Value::from_iter(arguments)});
                (method::PROMPTS_GET, params)
            }
        };
        self.session.send_request(method, params, timeout).await
    }

    fn check_outcome(&self, step: &Step, reply: &Reply, document: &Value) -> Option<Mismatch> {
        let error = match reply.error() {
            Some(error) => Some(format!(
                "error {}: {}",
                error["code"],
                format_variable(&error["message"])
            )),
            None => (document["isError"] == true).then(|| {
                let blocks = document["content"].as_array().into_iter().flatten();
                let texts = Vec::from_iter(blocks.flat_map(|block| list_strings(&block["text"])));
                format!("a tool error: {}", texts.join("\n"))
            }),
        };
        let (expected, actual) = match (step.outcome, error) {
            (ExpectedOutcome::Success, Some(error)) => ("a successful result", error),
            (ExpectedOutcome::Error, None) => ("an error", "a successful result".to_owned()),
            (ExpectedOutcome::Error, Some(_)) if !step.expectations.is_empty() => return None,
            (_, Some(_)) => return self.check_tool_exists(step),
            (_, None) => return self.check_result_validated(step),
        };
        Some(Mismatch::new(step.position, expected, actual))
    }

    /// Prevents a result from passing without the validation against its `outputSchema`.
    fn check_result_validated(&self, step: &Step) -> Option<Mismatch> {
        let Request::Call { tool, .. } = &step.request else {
            return None;
        };
        let reason = self
            .session
            .find_validation_gap(&expand_text(tool, &self.variables))?;
        Some(Mismatch {
            hint: "Run `mcp-agent check` for the details.",
            ..Mismatch::new(step.position, "a result that can be validated", reason)
        })
    }

    /// Prevents a mistyped or removed tool from satisfying `error: true`.
    fn check_tool_exists(&self, step: &Step) -> Option<Mismatch> {
        let Request::Call { tool, .. } = &step.request else {
            return None;
        };
        let tool = expand_text(tool, &self.variables);
        self.session.is_tool_missing(&tool).then(|| Mismatch {
            hint: "To test the error for an unknown tool, give the step `error: true` and an `expect`.",
            ..Mismatch::new(
                step.position,
                "an error from a listed tool",
                format!("no tool is named `{tool}`"),
            )
        })
    }

    /// Checks the expectations of `step`, and then stores its captures.
    fn check_document(&mut self, step: &Step, document: &Value) -> Vec<Mismatch> {
        let variables = &self.variables;
        let mismatches = (step.expectations.iter())
            .filter_map(|expectation| expectation.find_mismatch(document, variables));
        let mut mismatches = Vec::from_iter(mismatches);
        let mut captured = Vec::new();
        for (name, query) in &step.captures {
            let selection = query.select_values(document, variables);
            let value = selection.and_then(|mut selection| match selection.values.len() {
                1 => Ok(selection.values.remove(0)),
                _ => Err(selection.describe_count()),
            });
            match value {
                Ok(value) => captured.push((name.clone(), value)),
                Err(actual) => {
                    let expected = format!("1 match of {} to capture as `{name}`", query.text);
                    mismatches.push(Mismatch::new(query.position, expected, actual));
                }
            }
        }
        self.variables.extend(captured);
        mismatches
    }

    fn check_elicitations(&self, step: &Step, requests: &[Value]) -> Vec<Mismatch> {
        let answers = step.answers.as_deref().unwrap_or_default();
        let mut mismatches = Vec::new();
        for (answer, request) in answers.iter().zip(requests) {
            let expectations = answer.expectations.iter();
            mismatches.extend(
                expectations
                    .filter_map(|expectation| expectation.find_mismatch(request, &self.variables)),
            );
        }
        if let Some(unused) = answers.get(requests.len()) {
            let expected = format!("an elicitation for answer {}", requests.len() + 1);
            let actual = format!(
                "the answer is unused; elicitations received: {}",
                requests.len()
            );
            mismatches.push(Mismatch::new(unused.position, expected, actual));
        }
        if let Some(request) = requests.get(answers.len()) {
            let actual = format!(
                "elicitation {} has no answer: {}",
                answers.len() + 1,
                request["message"]
            );
            mismatches.push(Mismatch {
                hint: MISSING_ANSWER_HINT,
                ..Mismatch::new(step.position, "an answer for each elicitation", actual)
            });
        }
        mismatches
    }
}

fn is_must(violation: &Violation) -> bool {
    violation.rule.get_level(violation.revision) == Some(Level::Must)
}

fn create_revision_failure(position: Position) -> Failure {
    Failure {
        position,
        finding: Finding::new(
            "a tool that runs in this revision",
            "a tool that requires the tasks extension",
        ),
        fix: "Run the test in revision 2026-07-28, which has the tasks extension.",
        rule: None,
    }
}

fn create_failure(violation: Violation, position: Position) -> Failure {
    let Violation {
        rule, mut finding, ..
    } = violation;
    finding.expected = format!("{} ({})", finding.expected, rule.id);
    Failure {
        position,
        finding,
        fix: rule.fix,
        rule: Some(rule),
    }
}

fn create_warning(violation: &Violation) -> Option<Check> {
    let mut check = Check::new(violation.rule, violation.revision, Status::Warn)?;
    check.occurrences = 1;
    check.findings.push(violation.finding.clone());
    Some(check)
}
