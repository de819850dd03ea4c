//! Repeats a write that should change nothing: an idempotent one, or one that was rejected.

use serde_json::Value;
use shared_protocol::conformance::Rule;
use shared_protocol::conformance::rules::behavior::{IDEMPOTENT, PARTIAL_WRITE};

use super::Step;
use super::calls::{CallResult, Validity};
use super::findings::PendingFinding;
use super::observer::Observer;
use super::snapshot::{Change, Snapshot, find_steady_change};
use super::state::Fuzzer;
use crate::checker::behavior::normalize_message;
use crate::json_schema::generate::{Words, is_creator};

/// The number of distinct errors of one tool after which the state is observed.
const MAX_OBSERVED_ERRORS: usize = 8;

impl Fuzzer<'_> {
    /// Repeats a successful call of an idempotent tool, and compares its results. It also compares
    /// those of the observers and of `reads`, unless that is `None`.
    pub(super) async fn check_idempotency(
        &mut self,
        index: usize,
        arguments: &Value,
        reads: Option<Vec<Step>>,
    ) {
        if self.has_finding(index, &IDEMPOTENT) {
            return;
        }
        self.mark_exercised(&IDEMPOTENT);
        let call = Step::from_call(&self.tools[index].name, arguments.clone());
        if let Some(reads) = reads
            && let Some((change, read)) = self.find_repeated_change(index, arguments, reads).await
        {
            return self.add_state_finding(
                &IDEMPOTENT,
                index,
                change,
                vec![call.clone(), read.clone(), call, read],
            );
        }
        // The first result may differ from the others, as `created: true` does.
        let mut results = Vec::from_iter(self.repeat_call(index, arguments).await);
        self.repeat_while_changing(index, arguments, &mut results)
            .await;
        if let Some((change, _)) = find_steady_change(&results) {
            self.add_state_finding(&IDEMPOTENT, index, change, vec![call.clone(), call]);
        }
    }

    /// Repeats a call that a creating tool has rejected with a new kind of error.
    pub(super) async fn check_rejected_write(
        &mut self,
        index: usize,
        arguments: &Value,
        result: &CallResult,
    ) {
        let tool = &mut self.tools[index];
        // A batch may say that it has added some of its items.
        let error = result.get_deliberate_error().filter(|error| {
            !Words::new(error).has_any("added created partial partially imported succeeded")
        });
        let kind = error.map(|error| normalize_message(error.rsplit(": ").next().unwrap_or(error)));
        if !is_creator(&tool.definition)
            || tool.error_kinds.len() == MAX_OBSERVED_ERRORS
            || !kind.is_some_and(|kind| tool.error_kinds.insert(kind))
        {
            return;
        }
        let call = Step::from_call(&tool.name, arguments.clone());
        self.mark_exercised(&PARTIAL_WRITE);
        if let Some((change, read)) = self
            .find_repeated_change(index, arguments, Vec::new())
            .await
            && self
                .send_call(index, arguments, Validity::Valid)
                .await
                .get_deliberate_error()
                .is_some()
        {
            self.add_state_finding(
                &PARTIAL_WRITE,
                index,
                change,
                vec![read.clone(), call, read],
            );
        }
    }

    /// Returns the snapshot of the result, if the call succeeds.
    pub(super) async fn repeat_call(
        &mut self,
        index: usize,
        arguments: &Value,
    ) -> Option<Snapshot> {
        let result = self
            .is_active(index)
            .then(|| self.run_call(index, arguments, Validity::Valid))?
            .await;
        Snapshot::from_call(&result).filter(|_| result.is_success())
    }

    /// Repeats a call until its result is the previous one, or until `results` has three.
    pub(super) async fn repeat_while_changing(
        &mut self,
        index: usize,
        arguments: &Value,
        results: &mut Vec<Snapshot>,
    ) {
        while (1..3).contains(&results.len())
            && let Some(result) = (self.repeat_call(index, arguments).await)
                .filter(|result| results.last() != Some(result))
        {
            results.push(result);
        }
    }

    /// Returns a change that each of two further calls causes in an observer or in one of `reads`.
    async fn find_repeated_change(
        &mut self,
        index: usize,
        arguments: &Value,
        reads: Vec<Step>,
    ) -> Option<(Change, Step)> {
        let is_new = |read: &Step| self.observers.iter().all(|observer| observer.step != *read);
        let mut observers = Vec::from_iter(reads.into_iter().filter(is_new).map(Observer::new));
        let shared_start = observers.len();
        observers.extend(self.observers.iter().cloned());
        for observer in &mut observers {
            self.observe_changes(observer).await;
        }
        self.repeat_call(index, arguments).await;
        for (position, observer) in observers.iter_mut().enumerate() {
            let mut changes = self.observe_changes(observer).await;
            self.remove_volatile_changes(observer, &mut changes, index)
                .await;
            if let Some(shared) = position.checked_sub(shared_start) {
                self.observers[shared] = observer.clone();
            }
            if !changes.is_empty() {
                self.repeat_call(index, arguments).await;
                let mut repeated = self.observe_changes(observer).await.into_iter();
                let change = repeated
                    .find(|change| changes.iter().any(|first| change.has_overlap(first)))?;
                return Some((change, observer.step.clone()));
            }
        }
        None
    }

    fn add_state_finding(
        &mut self,
        rule: &'static Rule,
        index: usize,
        change: Change,
        steps: Vec<Step>,
    ) {
        let defect = change.to_defect(rule, &steps[steps.len() - 1]);
        let mut finding = PendingFinding::new(index, defect, steps);
        finding.reproduction.path = Some(change.path);
        finding.history = self.history.list_steps();
        // The repetitions are in the finding's own steps.
        let steps = &finding.reproduction.steps;
        finding.history.retain(|earlier| !steps.contains(earlier));
        self.add_finding(finding);
    }
}
