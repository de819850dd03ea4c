//! Runs tests, each in its own session, and builds their report.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use shared_protocol::Revision;
use shared_protocol::conformance::Rule;

use super::execution::{Execution, Failure};
use super::file::Test;
use crate::checker::session::{CheckedSession, SessionOptions};
use crate::report::{Check, Report, ReportKind, RunError, Status};
use crate::transport::{Settings, Target};

/// The rule of every test's check.
static STEPS: Rule = Rule::must("test/steps");
const MAX_FINDINGS: usize = 10;

/// The options of [`run_tests`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The timeout of the handshake, and of each request whose test sets none. The default is 60 s.
    pub timeout: Duration,
    /// Each test runs once in each of these. By default, it runs in the newest revision with a
    /// handshake that the server supports, or else in the stateless one. A test also restarts in the
    /// stateless one if it calls a tool that requires a task, unless an earlier step may have written.
    pub revisions: Vec<Revision>,
    /// The number of tests that run concurrently. The default is 1, because the sessions of a
    /// server may share a database or a port.
    pub job_count: usize,
    /// Whether the report has a warning for each violated protocol rule that fails no test.
    pub include_warnings: bool,
    /// Whether a violation that the server inherits from its SDK counts like its own.
    pub include_inherited: bool,
    /// The ids of protocol rules whose violation is ignored.
    pub ignored_rules: Vec<String>,
    /// Called with the name of each test. The callback that it returns receives the `statusMessage`
    /// of the test's tasks before each poll, and is dropped when the test ends.
    pub create_task_observer: Option<fn(&str) -> TaskObserver>,
}

impl Options {
    pub(crate) fn is_ignored(&self, rule_id: &str) -> bool {
        self.ignored_rules.iter().any(|id| id == rule_id)
    }
}

/// See [`Options::create_task_observer`].
pub type TaskObserver = Box<dyn Fn(&str) + Send + Sync>;

impl Default for Options {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(60),
            revisions: Vec::new(),
            job_count: 1,
            include_warnings: false,
            include_inherited: false,
            ignored_rules: Vec::new(),
            create_task_observer: None,
        }
    }
}

/// Runs `tests`, whose names must be unique, and returns one check for each test and revision.
///
/// If a session cannot be opened, [`Report::error`] is set, and the revision's remaining tests do not run.
pub async fn run_tests(
    target: &Target,
    settings: &Settings,
    tests: &[Test],
    options: &Options,
) -> Report {
    let start = Instant::now();
    let mut revisions = Vec::from_iter(options.revisions.iter().copied().map(Some));
    revisions.sort();
    revisions.dedup();
    if revisions.is_empty() {
        revisions.push(None);
    }
    let failed_revisions = Mutex::new(HashSet::new());
    let cases =
        (revisions.iter()).flat_map(|&revision| tests.iter().map(move |test| (revision, test)));
    let runs = cases.enumerate().map(async |(index, (revision, test))| {
        if failed_revisions.lock().contains(&revision) {
            return (index, None);
        }
        let outcome = Box::pin(run_test(target, settings, test, revision, options)).await;
        if outcome.is_err() {
            failed_revisions.lock().insert(revision);
        }
        (index, Some(outcome))
    });
    // `buffered` would leave jobs idle behind a slow test.
    let runs = stream::iter(runs).buffer_unordered(options.job_count.max(1));
    let mut outcomes: Vec<_> = runs.collect().await;
    outcomes.sort_by_key(|(index, _)| *index);

    let mut report = Report::new(target.to_string());
    report.kind = ReportKind::Test;
    let mut unrun_count = outcomes.len();
    for outcome in outcomes.into_iter().filter_map(|(_, outcome)| outcome) {
        match outcome {
            Ok(test_report) => {
                unrun_count -= 1;
                merge_report(&mut report, test_report);
            }
            Err(error) => drop(report.error.get_or_insert(error)),
        }
    }
    if unrun_count > 0 && !report.checks.is_empty() {
        (report.notes).push(format!(
            "tests that did not run because no session could be opened: {unrun_count}"
        ));
    }
    report.duration_ms = start.elapsed().as_millis() as u64;
    report
}

async fn run_test(
    target: &Target,
    settings: &Settings,
    test: &Test,
    revision: Option<Revision>,
    options: &Options,
) -> Result<Report, RunError> {
    let variables =
        (test.read_environment()).map_err(|error| RunError::new(error.to_string(), None))?;
    let session_options = SessionOptions {
        timeout: options.timeout,
        revision,
        has_elicitation: test.steps.iter().any(|step| step.answers.is_some()),
    };
    let session = CheckedSession::open(target, settings, &session_options).await;
    let mut session =
        session.map_err(|error| RunError::new(error.message(), error.hint().cloned()))?;
    session.declares_tasks = true;
    session.on_task_status = (options.create_task_observer).map(|create| create(&test.name));
    let (mut report, revision) = (session.create_report(), session.revision());
    let mut check =
        Check::new(&STEPS, revision, Status::Pass).expect("the rule applies to every revision");
    check.subject = Some(test.name.clone());
    check.location = Some(test.format_location(test.position));

    let mut answers = test
        .steps
        .iter()
        .flat_map(|step| step.answers.iter().flatten());
    if !revision.has_elicitation() && answers.next().is_some() {
        session.close().await;
        check.status = Status::Skip;
        check.reason = Some(format!(
            "the test answers an elicitation, which {revision} does not have"
        ));
        report.checks.push(check);
        return Ok(report);
    }
    let (failures, warnings, should_restart) = Execution::new(session, variables, options)
        .run_steps(test)
        .await;
    if should_restart
        && session_options.revision.is_none()
        && let Ok(report) = Box::pin(run_test(
            target,
            settings,
            test,
            Some(Revision::LATEST),
            options,
        ))
        .await
    {
        return Ok(report);
    }
    record_failures(&mut check, test, failures);
    report.checks.push(check);
    if options.include_warnings {
        for mut warning in warnings {
            warning.location = Some(test.format_location(test.position));
            report.checks.push(warning);
        }
    }
    Ok(report)
}

fn record_failures(check: &mut Check, test: &Test, failures: Vec<Failure>) {
    let Some(first) = failures.first() else {
        return;
    };
    check.status = Status::Fail;
    check.location = Some(test.format_location(first.position));
    check.fix = first.fix;
    check.spec = (first.rule.map(|rule| rule.get_spec_url(check.revision))).unwrap_or_default();
    check.occurrences = failures.len();
    let first_line = first.position.line;
    let findings = failures.into_iter().take(MAX_FINDINGS).map(|mut failure| {
        if failure.position.line != first_line {
            failure.finding.expected += &format!(" (line {})", failure.position.line);
        }
        failure.finding
    });
    check.findings = findings.collect();
}

fn merge_report(report: &mut Report, test_report: Report) {
    report.transport = test_report.transport;
    report.server = test_report.server;
    report.revisions.extend(test_report.revisions);
    report.revisions.dedup();
    for check in test_report.checks {
        // A warning is reported once, however many tests cause it.
        let is_same_rule =
            |other: &&mut Check| other.id == check.id && other.revision == check.revision;
        match check
            .subject
            .is_none()
            .then(|| report.checks.iter_mut().find(is_same_rule))
        {
            Some(Some(warning)) => warning.occurrences += 1,
            _ => report.checks.push(check),
        }
    }
}
