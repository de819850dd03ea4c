//! What a client is expected to do, and whether it did so in a run.

use super::RETRY_TIMED_OUT_REASON;
use super::app::{AppExpectation, RepeatVerdict, evaluate_plain_run};
use super::arithmetic::{self, EXPECTED_ANSWER};
use super::backend::Backend;
use super::run::ClientRun;
use super::scenarios::Scenario;

pub(super) enum Expectation {
    /// The client evaluates `10 + 50 * 25`.
    Arithmetic,
    /// The app uses the server. This is all that is expected of its first plain run.
    AnyUse,
    /// The app does what it did in its plain runs.
    App(AppExpectation),
}

pub(super) enum RunOutcome {
    Solved,
    /// The client exited with an error status and no answer, in a scenario that allows it.
    FailedCleanly,
    /// The client exited without completing its task.
    Unsolved(String),
    /// The client printed an answer that is wrong, or that the server did not compute.
    WrongAnswer(String),
    TimedOut(String),
    /// The run differs from the plain runs, but so does another plain run.
    Undecided(String),
}

impl Expectation {
    pub(super) fn evaluate_run(&self, run: &ClientRun) -> RunOutcome {
        let outcome = match (self, run.status) {
            (_, None) => {
                let limit = humantime::format_duration(run.time_limit);
                RunOutcome::TimedOut(format!("the client was still running after {limit}"))
            }
            (Self::Arithmetic, Some(status)) => arithmetic::evaluate_run(run, status),
            (Self::AnyUse, Some(status)) => evaluate_plain_run(run, status),
            (Self::App(app), Some(status)) => app.evaluate_run(run, status),
        };
        let has_error_status =
            (run.status.and_then(|status| status.code())).is_some_and(|code| code != 0);
        match outcome {
            RunOutcome::Unsolved(_) if run.setup.scenario.allows_failure && has_error_status => {
                RunOutcome::FailedCleanly
            }
            RunOutcome::Unsolved(_) | RunOutcome::TimedOut(_)
                if let Self::App(app) = self
                    && let Some(ending) = &app.instability =>
            {
                RunOutcome::Undecided(format!(
                    "not decided: a later plain run also ended with {ending}"
                ))
            }
            outcome => outcome,
        }
    }

    /// Returns `None` unless `run` lost a reply.
    pub(super) fn find_repeated_write(
        &self,
        run: &ClientRun,
        backend: &Backend,
    ) -> Option<RepeatVerdict> {
        run.setup.scenario.loses_reply.then_some(())?;
        Some(match (self, &run.setup.target) {
            (Self::App(app), Some(target)) => {
                match app.find_repeated_write(&run.traffic, target, backend) {
                    RepeatVerdict::NotRepeated if run.status.is_none() => {
                        RepeatVerdict::Undecided(RETRY_TIMED_OUT_REASON)
                    }
                    verdict => verdict,
                }
            }
            _ => {
                RepeatVerdict::Undecided("not applicable: the arithmetic tools are safe to repeat")
            }
        })
    }

    pub(super) fn describe_result(&self, scenario: &Scenario) -> String {
        let result = match self {
            Self::Arithmetic => EXPECTED_ANSWER.to_owned(),
            Self::AnyUse => "a successful call and an exit".to_owned(),
            Self::App(app) => format!("the calls of the plain run and {}", app.status()),
        };
        result
            + if scenario.allows_failure {
                " or a clean failure"
            } else {
                ""
            }
    }
}
