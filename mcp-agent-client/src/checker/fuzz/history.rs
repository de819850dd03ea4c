//! The recent calls of the current process, from which the sequence of a finding is taken.

use std::collections::VecDeque;
use std::sync::Arc;

use serde_json::Value;

use super::Step;
use crate::checker::json::get_members;
use crate::json_schema::generate::Words;

const MAX_WRITES: usize = 4_096;
const MAX_READS: usize = 256;

#[derive(Default)]
pub(super) struct History {
    /// Each step with its position in the run. Reads must not evict the writes.
    writes: VecDeque<(usize, Arc<Step>)>,
    reads: VecDeque<(usize, Arc<Step>)>,
    step_count: usize,
}

impl History {
    pub(super) fn add_step(&mut self, step: Step, is_read: bool) {
        let (steps, limit) = match is_read {
            true => (&mut self.reads, MAX_READS),
            false => (&mut self.writes, MAX_WRITES),
        };
        if steps.len() == limit {
            steps.pop_front();
        }
        self.step_count += 1;
        steps.push_back((self.step_count, step.into()));
    }

    pub(super) fn has_writes(&self) -> bool {
        !self.writes.is_empty()
    }

    /// Returns the retained steps, oldest first.
    pub(super) fn list_steps(&self) -> Vec<Arc<Step>> {
        let mut steps = Vec::from_iter(self.writes.iter().chain(&self.reads));
        steps.sort_by_key(|(position, _)| *position);
        steps
            .into_iter()
            .map(|(_, step)| Arc::clone(step))
            .collect()
    }
}

/// Returns the steps of `history` that created an id which `later` uses, directly or through another such step.
pub(super) fn select_creators(history: &[Arc<Step>], later: &[Step]) -> Vec<Step> {
    select_steps(history, later, |_| false)
}

/// Returns the last `count` steps of `history`, after the steps that created the ids that they or `later` use.
pub(super) fn select_last(history: &[Arc<Step>], count: usize, later: &[Step]) -> Vec<Step> {
    let (older, recent) = history.split_at(history.len().saturating_sub(count));
    let recent = Vec::from_iter(recent.iter().map(|step| Step::clone(step)));
    [
        select_creators(older, &[&recent[..], later].concat()),
        recent,
    ]
    .concat()
}

/// Like [`select_creators`], and also returns the steps that have one of the ids in `later` as an argument.
pub(super) fn select_related(history: &[Arc<Step>], later: &[Step]) -> Vec<Step> {
    let arguments = later
        .iter()
        .flat_map(|step| get_members(step.get_arguments()));
    let is_id = |(name, _): &(&String, &Value)| {
        Words::new(name).ends_with_any("id uuid key slug name isbn sku")
    };
    let ids = Vec::from_iter(arguments.filter(is_id).map(|(_, id)| id));
    select_steps(history, later, |step| {
        ids.iter().any(|id| step.has_argument(id))
    })
}

fn select_steps(
    history: &[Arc<Step>],
    later: &[Step],
    is_selected: impl Fn(&Step) -> bool,
) -> Vec<Step> {
    let mut selected: Vec<Step> = Vec::new();
    for step in history.iter().rev() {
        let is_needed = step.get_returned_id().is_some_and(|id| {
            later
                .iter()
                .chain(&selected)
                .any(|other| other.has_argument(&id.value))
        });
        if is_needed || is_selected(step) {
            selected.push(Step::clone(step));
        }
    }
    selected.reverse();
    selected
}
