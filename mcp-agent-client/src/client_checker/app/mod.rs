//! Evaluates an app with a task of its own, by comparing each run with its plain runs.
//!
//! Argument values and output are not compared, because ids and times vary by themselves.

mod catalog;
mod repeats;

use std::collections::BTreeSet;
use std::process::ExitStatus;

pub(super) use catalog::{ToolCatalog, ToolEffect};
pub(super) use repeats::RepeatVerdict;

use super::outcome::RunOutcome;
use super::run::ClientRun;
use super::setup::CallSelector;
use super::traffic::{Operation, ResponseKind, Traffic};

/// The maximum number of writes whose reply is lost, each in a run of its own.
pub(super) const MAX_FAULT_TARGETS: usize = 8;

/// The text that distinguishes a mock's own errors from the ones that it replays.
const MOCK_REJECTIONS: [&str; 2] = [": mock: ", ": invalid arguments: "];

/// What the plain runs of one revision family have in common.
pub(super) struct AppExpectation {
    status: ExitStatus,
    /// The traffic of each plain run that ended with `status`. It is never empty.
    samples: Vec<Traffic>,
    catalog: ToolCatalog,
    /// How a later plain run ended, if that differs from `status`.
    pub instability: Option<String>,
}

/// Evaluates the first plain run, which can set an expectation if the app has used the server.
pub(super) fn evaluate_plain_run(run: &ClientRun, status: ExitStatus) -> RunOutcome {
    let has_success =
        |is_relevant: fn(&Operation) -> bool| run.traffic.list_successes().any(is_relevant);
    let has_answered_call = (run.traffic.requests.iter())
        .any(|request| request.operation.is_call() && request.response != ResponseKind::Missing);
    let problem = match status.code() {
        None => "termination",
        _ if run.records.is_empty() => "no request",
        _ if has_success(Operation::is_call) => return RunOutcome::Solved,
        Some(0) if has_answered_call || has_success(Operation::is_list) => {
            return RunOutcome::Solved;
        }
        _ => "no successful call",
    };
    RunOutcome::Unsolved(format!("{problem} and {status}"))
}

/// Returns the index of a failed call that makes the plain run an unreliable expectation.
pub(super) fn find_failed_call(run: &ClientRun, is_mock: bool) -> Option<usize> {
    let traffic = &run.traffic;
    let has_succeeded = run.status.is_some_and(|status| status.success())
        && traffic.list_successes().any(Operation::is_call);
    (0..traffic.requests.len()).find(|&index| {
        let request = &traffic.requests[index];
        let is_rejected_by_mock = || {
            let outcome = run.find_record(index).map_or("", |record| &record.outcome);
            is_mock && MOCK_REJECTIONS.iter().any(|text| outcome.contains(text))
        };
        let is_retried = || {
            (traffic.filter_requests(&request.operation))
                .any(|(other, retry)| other > index && retry.response == ResponseKind::Success)
        };
        request.operation.is_call()
            && request.response == ResponseKind::Error
            && (is_rejected_by_mock() || !(has_succeeded || is_retried()))
    })
}

impl AppExpectation {
    pub(super) fn new(run: &ClientRun, status: ExitStatus, catalog: ToolCatalog) -> Self {
        Self {
            status,
            samples: vec![run.traffic.clone()],
            catalog,
            instability: None,
        }
    }

    /// Adds another plain run. Whatever differs from the earlier ones is no longer expected.
    pub(super) fn add_sample(&mut self, run: &ClientRun) {
        match run.status {
            Some(status) if status == self.status => self.samples.push(run.traffic.clone()),
            Some(status) => self.instability = Some(status.to_string()),
            None => self.instability = Some("a timeout".to_owned()),
        }
    }

    /// Returns the called tools whose definitions are unknown.
    pub(super) fn list_undefined_tools(&self) -> impl Iterator<Item = &str> {
        let tools = self
            .list_calls()
            .into_iter()
            .filter_map(|operation| operation.tool.as_deref());
        tools.filter(|tool| !self.catalog.has_definition(tool))
    }

    pub(super) fn status(&self) -> ExitStatus {
        self.status
    }

    /// Evaluates a run in which the app exited with `status`.
    pub(super) fn evaluate_run(&self, run: &ClientRun, status: ExitStatus) -> RunOutcome {
        let target = run.setup.target.as_ref();
        // An app that has continued after a fault may have needed other reads to do so.
        let faulted_index = target.and_then(|target| target.find_index(&run.traffic));
        let later = faulted_index.map_or_default(|index| &run.traffic.requests[index + 1..]);
        let has_recovered = (later.iter()).any(|request| {
            request.operation.is_call() && request.response == ResponseKind::Success
        });
        let describe_missing = |operation: &Operation| {
            let is_write = self.catalog.get_effect(operation) != ToolEffect::ReadOnly;
            let actual = count_successes(&run.traffic, operation);
            let expected = self.count_required(operation);
            (actual < expected && (is_write || !has_recovered)).then(|| {
                let label = run.redactor.redact_values(operation.get_label());
                format!("{status}, after {actual} of {expected} successful calls of `{label}`")
            })
        };
        match self.list_calls().into_iter().find_map(describe_missing) {
            Some(actual) => RunOutcome::Unsolved(actual),
            None if status != self.status => RunOutcome::Unsolved(status.to_string()),
            None => RunOutcome::Solved,
        }
    }

    /// Returns the requests at which to aim a fault: the calls that are unsafe to repeat, starting
    /// with the first of each tool, or else the one request with the most effect.
    pub(super) fn list_fault_targets(&self) -> Vec<CallSelector> {
        let mut operations = self.list_calls();
        operations.retain(|operation| self.count_required(operation) > 0);
        operations.sort_by_key(|operation| {
            (self.catalog.get_effect(operation), operation.tool.is_none())
        });
        let is_write =
            |operation: &&&Operation| self.catalog.get_effect(operation) == ToolEffect::Write;
        let write_count = operations.iter().filter(is_write).count();
        operations.truncate(write_count.max(1));
        let traffic = &self.samples[0];
        if operations.is_empty() {
            let requests = traffic.requests.iter().map(|request| &request.operation);
            let first_call = requests.clone().find(|operation| operation.is_call());
            operations
                .extend(first_call.or(requests.into_iter().find(|operation| operation.is_list())));
        }
        let mut ranked_targets = Vec::new();
        for operation in operations {
            let requests = traffic.filter_requests(operation).zip(1..);
            let mut numbers = Vec::from_iter(requests.filter_map(|((_, request), number)| {
                (request.response == ResponseKind::Success).then_some(number)
            }));
            // A request that never succeeds is selected by its first occurrence.
            numbers.resize(self.count_required(operation).max(1), 1);
            ranked_targets.extend(numbers.into_iter().enumerate().map(|(rank, number)| {
                let operation = operation.clone();
                (rank, CallSelector { operation, number })
            }));
        }
        ranked_targets.sort_by_key(|(rank, _)| *rank);
        (ranked_targets.into_iter().map(|(_, target)| target)).collect()
    }

    /// Returns the distinct calls that succeeded in the first plain run, in order.
    fn list_calls(&self) -> Vec<&Operation> {
        let mut seen = BTreeSet::new();
        let calls = self.samples[0].list_successes();
        (calls.filter(|operation| operation.is_call() && seen.insert(*operation))).collect()
    }

    /// The number of reads may depend on timing, as may any number that differs between plain runs.
    fn count_required(&self, operation: &Operation) -> usize {
        let counts = self
            .samples
            .iter()
            .map(|traffic| count_successes(traffic, operation));
        let counts = BTreeSet::from_iter(counts);
        let minimum = counts.first().copied().unwrap_or_default();
        match self.catalog.get_effect(operation) {
            ToolEffect::Write if counts.len() == 1 => minimum,
            _ => minimum.min(1),
        }
    }
}

fn count_successes(traffic: &Traffic, operation: &Operation) -> usize {
    (traffic.list_successes().filter(|other| *other == operation)).count()
}
