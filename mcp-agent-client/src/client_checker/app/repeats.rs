//! Detects a write that an app sends again after its reply was lost.

use std::collections::BTreeSet;

use super::{AppExpectation, ToolEffect};
use crate::client_checker::backend::Backend;
use crate::client_checker::setup::CallSelector;
use crate::client_checker::traffic::{ObservedRequest, ResponseKind, Traffic};
use crate::transport::Target;

pub(in crate::client_checker) enum RepeatVerdict {
    NotRepeated,
    Repeated(RepeatedWrite),
    /// There is no verdict, for this reason.
    Undecided(&'static str),
}

pub(in crate::client_checker) struct RepeatedWrite {
    /// The number of such calls in each plain run.
    pub expected_count: usize,
    pub actual_count: usize,
    /// The indexes in the traffic of the call whose reply was lost, and of its repetition.
    pub indexes: [usize; 2],
    /// Why the repetition may be intended, which makes the finding a warning.
    pub caveat: Option<&'static str>,
}

/// How the arguments of a call are compared with those of the call whose reply is lost.
#[derive(Clone, Copy)]
enum ArgumentMatch<'a> {
    Identical,
    EqualAt(&'a [u64]),
    AnyEqualAt(&'a [u64]),
}

impl AppExpectation {
    /// Evaluates `traffic`, in which the reply to `target` was lost.
    pub(in crate::client_checker) fn find_repeated_write(
        &self,
        traffic: &Traffic,
        target: &CallSelector,
        backend: &Backend,
    ) -> RepeatVerdict {
        if self.catalog.get_effect(&target.operation) != ToolEffect::Write {
            return RepeatVerdict::Undecided(
                "not exercised: the client called no tool that is unsafe to repeat",
            );
        }
        let is_executed =
            |index: &usize| traffic.requests[*index].response == ResponseKind::Success;
        let Some(lost_index) = target.find_index(traffic).filter(is_executed) else {
            return RepeatVerdict::Undecided("not exercised: the server did not execute the write");
        };
        let lost = &traffic.requests[lost_index];
        let stable_paths = self.list_stable_paths(target, lost);
        let mut equivalence = ArgumentMatch::EqualAt(&stable_paths);
        if self.count_plain_calls(target, equivalence).is_none() {
            equivalence = ArgumentMatch::Identical;
        }
        let find_repetition = |matcher: ArgumentMatch<'_>| {
            let indexes = list_matching_calls(traffic, lost_index, matcher);
            let repeat_index = *indexes.iter().find(|index| **index > lost_index)?;
            match self.count_plain_calls(target, matcher) {
                Some(count) if indexes.len() <= count => None,
                count => Some((count, indexes.len(), repeat_index)),
            }
        };
        let mut caveat = None;
        let repetition = find_repetition(equivalence).or_else(|| {
            caveat = Some("some arguments differ, so it may be another write");
            find_repetition(ArgumentMatch::AnyEqualAt(&stable_paths))
                .filter(|(count, ..)| count.is_some())
        });
        let Some((expected_count, actual_count, repeat_index)) = repetition else {
            return RepeatVerdict::NotRepeated;
        };
        let Some(expected_count) = expected_count else {
            return RepeatVerdict::Undecided(
                "not decided: the number of identical writes varies between plain runs",
            );
        };
        let is_misleading_read = |request: &&ObservedRequest| {
            let is_read = self.catalog.get_effect(&request.operation) == ToolEffect::ReadOnly;
            let may_miss_write = match backend {
                // Each session has its own process, which may keep its state in memory.
                Backend::Server(Target::Stdio(_), _) => request.session_hash != lost.session_hash,
                Backend::Server(..) => false,
                _ => true,
            };
            request.operation.is_call() && is_read && may_miss_write
        };
        let between = &traffic.requests[lost_index + 1..repeat_index];
        for read in between.iter().filter(is_misleading_read) {
            let mut values = read.arguments.values();
            if values.any(|value| lost.arguments.values().any(|written| written == value)) {
                return RepeatVerdict::Undecided(
                    "not decided: the client first searched for the write, which a mock or a new \
                     server process may not show; an HTTP server gives a verdict",
                );
            }
            caveat = Some(
                "it first made a read, in which a mock or a new server process may not show the \
                 write; an HTTP server gives a definite verdict",
            );
        }
        RepeatVerdict::Repeated(RepeatedWrite {
            expected_count,
            actual_count,
            indexes: [lost_index, repeat_index],
            caveat,
        })
    }

    /// Returns the paths of the arguments of `lost` that have the same value in every plain run,
    /// unlike an id for each attempt.
    fn list_stable_paths(&self, target: &CallSelector, lost: &ObservedRequest) -> Vec<u64> {
        let is_stable = |path: &u64| {
            let mut calls = (self.samples.iter())
                .filter_map(|sample| Some(&sample.requests[target.find_index(sample)?]));
            calls.all(|call| call.arguments.get(path) == lost.arguments.get(path))
        };
        lost.arguments.keys().copied().filter(is_stable).collect()
    }

    /// Returns the number of calls that match `target` in every plain run, or `None` if it varies.
    fn count_plain_calls(
        &self,
        target: &CallSelector,
        matcher: ArgumentMatch<'_>,
    ) -> Option<usize> {
        let count_calls = |sample: &Traffic| {
            Some(list_matching_calls(sample, target.find_index(sample)?, matcher).len())
        };
        let counts = BTreeSet::from_iter(self.samples.iter().filter_map(count_calls));
        counts.first().copied().filter(|_| counts.len() == 1)
    }
}

/// Returns the indexes of the calls in `traffic` that match the one at `index`.
fn list_matching_calls(traffic: &Traffic, index: usize, matcher: ArgumentMatch<'_>) -> Vec<usize> {
    let original = &traffic.requests[index];
    let is_match = |request: &ObservedRequest| {
        let is_equal = |path: &u64| request.arguments.get(path) == original.arguments.get(path);
        match matcher {
            _ if request.response == ResponseKind::InputRequired => false,
            ArgumentMatch::Identical => request.arguments == original.arguments,
            ArgumentMatch::EqualAt(paths) => paths.iter().all(is_equal),
            ArgumentMatch::AnyEqualAt(paths) => paths.iter().any(is_equal),
        }
    };
    let calls = traffic.filter_requests(&original.operation);
    (calls.filter_map(|(index, request)| is_match(request).then_some(index))).collect()
}
