//! Detects a tool that declares `readOnlyHint` and changes what another read returns.
//!
//! One change may be another client's or a timer's. A finding needs a second change directly after
//! a call, and none without one.

use serde_json::Value;
use shared_protocol::conformance::rules::behavior::READ_ONLY;

use super::calls::Validity;
use super::findings::PendingFinding;
use super::observer::Observer;
use super::snapshot::Change;
use super::state::Fuzzer;
use super::{Reproduction, Step};

const MAX_NEW_CASES: usize = 64;

impl Fuzzer<'_> {
    /// Reads every observer, and investigates a change since the calls of the tool at `index` with `cases`.
    pub(super) async fn check_read_only(&mut self, index: usize, cases: &[Value]) {
        for position in 0..self.observers.len() {
            let mut observer = self.observers[position].clone();
            let mut changes = self.observe_changes(&mut observer).await;
            if self.tools[index].has_hint("readOnlyHint")
                && observer.step.get_tool() != Some(&self.tools[index].name)
            {
                self.mark_exercised(&READ_ONLY);
            }
            self.remove_volatile_changes(&mut observer, &mut changes, index)
                .await;
            let is_changed = !changes.is_empty();
            if is_changed {
                Box::pin(self.find_writer(&mut observer, changes, index, cases)).await;
            }
            self.observers[position] = observer;
            if is_changed {
                return self.refresh_observers().await;
            }
        }
    }

    /// Reads every observer, so that later changes are relative to the present state.
    pub(super) async fn refresh_observers(&mut self) {
        for position in 0..self.observers.len() {
            let mut observer = self.observers[position].clone();
            self.observe_changes(&mut observer).await;
            self.observers[position] = observer;
        }
    }

    async fn find_writer(
        &mut self,
        observer: &mut Observer,
        changes: Vec<Change>,
        index: usize,
        cases: &[Value],
    ) {
        let name = self.tools[index].name.clone();
        // The other observers have been called in the meantime too.
        let others = self
            .observers
            .iter()
            .map(|other| other.step.clone())
            .filter(|step| step.get_tool().is_some() && *step != observer.step);
        // A change that happens once for each entity needs ids that have not been sent yet.
        let tool = &self.tools[index];
        let mut new_cases = (tool.base.as_ref())
            .map_or_default(|base| tool.space.list_single_cases(base, MAX_NEW_CASES));
        new_cases.retain(|case| {
            tool.is_valid(case) && !tool.sent_cases.contains(case) && !tool.is_avoided(case)
        });
        let to_step = |case: &Value| Step::from_call(&name, case.clone());
        let candidates = Vec::from_iter(
            (cases.iter().map(to_step))
                .chain(others)
                .chain(new_cases.iter().map(to_step)),
        );
        let mut hit = self
            .find_changing_step(observer, &candidates, &changes)
            .await;
        // With one case, the first change already followed that call.
        let mut is_confirmed =
            cases.len() == 1 && hit.as_ref().is_some_and(|(position, _)| *position == 0);
        if let Some((position, _)) = hit.as_ref().filter(|_| !is_confirmed) {
            let (earlier, later) = candidates.split_at(*position);
            let same_tool = Vec::from_iter(
                later
                    .iter()
                    .chain(earlier)
                    .filter(|step| step.get_tool() == later[0].get_tool())
                    .cloned(),
            );
            is_confirmed = self
                .find_changing_step(observer, &same_tool, &changes)
                .await
                .is_some();
        }
        // A change that happens only once needs the initial state again.
        if !is_confirmed && self.is_resettable() {
            self.restart_server().await;
            self.observe_changes(observer).await;
            hit = self
                .find_changing_step(observer, &candidates, &changes)
                .await;
        }
        let Some((step, change, writer)) = hit.and_then(|(position, change)| {
            Some((
                &candidates[position],
                change,
                self.find_tool(&candidates[position])?,
            ))
        }) else {
            return self.ignore_changes(observer, &changes, &name);
        };
        let mut finding = PendingFinding::new(
            writer,
            change.to_defect(&READ_ONLY, &observer.step),
            Vec::new(),
        );
        finding.reproduction = Reproduction {
            steps: vec![observer.step.clone(), step.clone(), observer.step.clone()],
            path: Some(change.path),
            ..finding.reproduction
        };
        if !is_confirmed && self.is_resettable() {
            self.restart_server().await;
            is_confirmed = self.replay_steps(&finding.reproduction).await.is_some();
        }
        if is_confirmed && self.tools[writer].has_hint("readOnlyHint") {
            finding.history = self.list_relevant_history();
            self.add_write_finding(writer, finding);
        } else {
            self.ignore_changes(observer, &changes, &name);
        }
    }

    /// Sends each of `steps`, and returns the position of the first that changes one of the `suspected` paths.
    async fn find_changing_step(
        &mut self,
        observer: &mut Observer,
        steps: &[Step],
        suspected: &[Change],
    ) -> Option<(usize, Change)> {
        for (position, step) in steps.iter().enumerate() {
            let Some(index) = self.find_tool(step).filter(|index| self.is_active(*index)) else {
                continue;
            };
            self.send_call(index, step.get_arguments(), Validity::Tolerable)
                .await;
            let is_suspected =
                |change: &Change| suspected.iter().any(|other| change.has_overlap(other));
            if let Some(change) = self
                .observe_changes(observer)
                .await
                .into_iter()
                .find(is_suspected)
            {
                return Some((position, change));
            }
        }
        None
    }

    fn ignore_changes(&self, observer: &mut Observer, changes: &[Change], tool: &str) {
        observer.mark_volatile(changes);
        self.add_note(format_args!("the response to `{}` changed while {tool} was called, but no call could be shown to cause it", observer.step));
    }
}
