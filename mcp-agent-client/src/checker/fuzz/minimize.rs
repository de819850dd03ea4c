//! Finds the earlier calls that a finding needs, by replaying them on new processes.

use std::sync::Arc;

use shared_protocol::Transport;
use shared_protocol::conformance::rules::find_rule;
use shared_protocol::conformance::rules::jsonrpc::{STAYS_AVAILABLE, TOOL_WITHIN_TIMEOUT};
use shared_protocol::conformance::rules::stdio::ONLY_MESSAGES;

use super::findings::{PendingFinding, is_same_cause};
use super::history::{select_creators, select_last, select_related};
use super::replay::{IdMapping, Response};
use super::state::Fuzzer;
use super::{Reproduction, Step};

const MAX_RESTARTS_PER_FINDING: usize = 10;
const MAX_RESTARTS: usize = 60;
/// A longer sequence is of no use in a command.
const MAX_SEQUENCE_LENGTH: usize = 40;
/// The number of preceding calls that are shown if they cannot be tested.
const UNTESTED_STEP_COUNT: usize = 3;

impl Fuzzer<'_> {
    /// Whether a restart returns the server to its initial state, as far as a client can cause that.
    pub(super) fn is_resettable(&self) -> bool {
        self.session.transport() == Transport::Stdio
    }

    /// Gives each finding that has a history the shortest sequence that reproduces it.
    pub(super) async fn minimize_sequences(&mut self) {
        let mut findings = std::mem::take(&mut self.findings);
        let mut pending = Vec::from_iter(
            findings
                .iter_mut()
                .filter(|finding| !finding.history.is_empty()),
        );
        if !self.is_resettable() || self.stop_reason.is_some() {
            if !pending.is_empty() {
                self.add_note("a finding may depend on this run's earlier calls, and then its steps do not reproduce it on a restarted server; run the same seed again");
            }
            pending.into_iter().for_each(prepend_untested_steps);
        } else if !pending.is_empty() {
            // Most findings need no other call, which one process shows for all. The reads go first.
            pending.sort_by_key(|finding| finding.tool);
            self.restart_server().await;
            let mut dependent = Vec::new();
            for finding in pending {
                let has_creator =
                    !select_creators(&finding.history, &finding.reproduction.steps).is_empty();
                if has_creator
                    || !finding.is_repeatable
                    || self.replay_steps(&finding.reproduction).await.is_none()
                {
                    dependent.push(finding);
                }
            }
            let mut remaining_restarts = MAX_RESTARTS;
            for finding in dependent {
                let mut restarts = MAX_RESTARTS_PER_FINDING.min(remaining_restarts);
                remaining_restarts -= restarts;
                self.minimize_sequence(finding, &mut restarts).await;
                remaining_restarts += restarts;
            }
        }
        // A slow call that does not recur may be due to the machine's load.
        for finding in findings.extract_if(.., |finding| {
            !finding.is_repeatable && finding.defect.rule == &TOOL_WITHIN_TIMEOUT
        }) {
            let step = finding
                .reproduction
                .steps
                .last()
                .map_or_default(ToString::to_string);
            self.add_note(format_args!(
                "a call timed out once, and not when it was repeated: {step}"
            ));
        }
        // The call that happened to be in flight may be unrelated.
        for finding in findings.iter_mut().filter(|finding| !finding.is_repeatable) {
            finding
                .tool
                .take_if(|_| [&STAYS_AVAILABLE, &ONLY_MESSAGES].contains(&finding.defect.rule));
        }
        self.findings = findings;
    }

    async fn minimize_sequence(&mut self, finding: &mut PendingFinding, restarts: &mut usize) {
        let Some(mut prefix) = self.find_prefix(finding, restarts).await else {
            let tool = finding
                .reproduction
                .steps
                .last()
                .and_then(Step::get_tool)
                .unwrap_or_default();
            self.add_note(format_args!("{} of {tool} depends on earlier calls that could not be isolated; run the same seed again to reproduce it", finding.defect.rule.id));
            return prepend_untested_steps(finding);
        };
        // Removes halves, then quarters, and so on.
        let mut chunk_length = prefix.len().div_ceil(2);
        while chunk_length > 0 && prefix.len() > 1 && *restarts > 0 {
            let mut start = 0;
            while start < prefix.len() && prefix.len() > 1 && *restarts > 0 {
                let (kept, rest) = prefix.split_at(start);
                let (removed, later) = rest.split_at(chunk_length.min(rest.len()));
                let users = || later.iter().chain(&finding.reproduction.steps);
                let is_creator = |step: &Step| {
                    step.get_returned_id()
                        .is_some_and(|id| users().any(|user| user.has_argument(&id.value)))
                };
                let creators = removed.iter().filter(|step| is_creator(step));
                let candidate = Vec::from_iter(kept.iter().chain(creators).chain(later).cloned());
                match candidate.len() < prefix.len()
                    && self.is_reproduced(finding, &candidate, restarts).await
                {
                    true => prefix = candidate,
                    false => start += chunk_length,
                }
            }
            chunk_length /= 2;
        }
        finding.is_repeatable = true;
        finding.reproduction.steps.splice(..0, prefix);
    }

    /// Returns earlier steps after which the finding's own steps reproduce it.
    async fn find_prefix(
        &mut self,
        finding: &PendingFinding,
        restarts: &mut usize,
    ) -> Option<Vec<Step>> {
        let is_write = |step: &&Arc<Step>| {
            self.find_tool(step)
                .is_some_and(|index| !self.tools[index].is_reader)
        };
        let writes = Vec::from_iter(finding.history.iter().filter(is_write).cloned());
        let (all, steps) = (&finding.history[..], &finding.reproduction.steps);
        let likely = [
            select_creators(&writes, steps),
            select_related(&writes, steps),
            select_last(all, 1, steps),
        ];
        if let Some(prefix) = self.find_first_reproducing(finding, likely, restarts).await {
            return Some(prefix);
        }
        let history = if writes.is_empty() { all } else { &writes };
        let end = (self.find_trigger(finding, history, restarts).await)
            .map_or(history.len(), |index| index + 1);
        let history = &history[..end];
        let others =
            [1, 4, MAX_SEQUENCE_LENGTH / 2].map(|count| select_last(history, count, steps));
        self.find_first_reproducing(finding, others, restarts).await
    }

    async fn find_first_reproducing(
        &mut self,
        finding: &PendingFinding,
        candidates: [Vec<Step>; 3],
        restarts: &mut usize,
    ) -> Option<Vec<Step>> {
        let mut candidates = Vec::from(candidates);
        candidates.retain(|candidate| (1..=MAX_SEQUENCE_LENGTH).contains(&candidate.len()));
        candidates.dedup();
        for candidate in candidates {
            if self.is_reproduced(finding, &candidate, restarts).await {
                return Some(candidate);
            }
        }
        None
    }

    /// Returns the index of the first step of `history` after which the finding's only step fails.
    async fn find_trigger(
        &mut self,
        finding: &PendingFinding,
        history: &[Arc<Step>],
        restarts: &mut usize,
    ) -> Option<usize> {
        let ([probe], rule) = (
            &finding.reproduction.steps[..],
            find_rule(&finding.reproduction.rule)?,
        ) else {
            return None;
        };
        *restarts = restarts.checked_sub(1)?;
        self.restart_server().await;
        let mut ids = IdMapping::default();
        for (index, step) in history.iter().enumerate() {
            self.send_step(step, rule, &mut ids).await?;
            let is_triggered = match self.send_step(probe, rule, &mut ids).await? {
                Response::Call(_, result) => (result.defects.iter())
                    .any(|(defect, _)| is_same_cause(defect, &finding.defect)),
                Response::Read(reply) => {
                    (reply.violations.iter()).any(|violation| violation.rule == rule)
                }
                Response::Skipped => false,
            };
            if is_triggered {
                return Some(index);
            }
        }
        None
    }

    async fn is_reproduced(
        &mut self,
        finding: &PendingFinding,
        prefix: &[Step],
        restarts: &mut usize,
    ) -> bool {
        let Some(remaining) = restarts.checked_sub(1) else {
            return false;
        };
        *restarts = remaining;
        self.restart_server().await;
        let steps = [prefix, &finding.reproduction.steps].concat();
        (self
            .replay_steps(&Reproduction {
                steps,
                ..finding.reproduction.clone()
            })
            .await)
            .is_some()
    }
}

fn prepend_untested_steps(finding: &mut PendingFinding) {
    let count = if finding.is_repeatable {
        0
    } else {
        UNTESTED_STEP_COUNT
    };
    let prefix = select_last(&finding.history, count, &finding.reproduction.steps);
    finding.reproduction.steps.splice(..0, prefix);
}
