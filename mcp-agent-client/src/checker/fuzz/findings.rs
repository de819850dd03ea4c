//! Records each cause once, with the smallest arguments that trigger it.

use std::sync::Arc;

use serde_json::Value;
use shared_protocol::conformance::Rule;
use shared_protocol::conformance::finding::Evidence;
use shared_protocol::conformance::rules::behavior::{EXCEPTION, OPTIONAL_ARGUMENT};
use shared_protocol::conformance::rules::jsonrpc::{STAYS_AVAILABLE, TOOL_WITHIN_TIMEOUT};
use shared_protocol::conformance::rules::stdio::ONLY_MESSAGES;

use super::calls::{CallResult, Validity, is_outage};
use super::state::Fuzzer;
use super::{Reproduction, ReturnedId, Step};
use crate::checker::behavior::declarations::find_demanded_argument;
use crate::checker::behavior::{Defect, Outcome};
use crate::checker::coverage::outcome::is_environment_error;
use crate::checker::exchange::get_result;
use crate::checker::json::get_members;
use crate::checker::session::{FailureKind, Reply};

const MAX_FINDINGS_PER_TOOL: usize = 12;
const MAX_SHRINK_CALLS: usize = 80;
/// Each of these costs a restart.
const MAX_SHRINK_OUTAGES: usize = 3;
const MAX_OUTAGES_PER_TOOL: usize = 6;
const MAX_ENVIRONMENT_ERRORS: usize = 8;
/// The number of earlier calls that are tried as the cause of a late exit or late output.
const MAX_DELAYED_CAUSES: usize = 8;

pub(super) struct PendingFinding {
    /// The tool's index. `None` if no call could be shown to cause it.
    pub tool: Option<usize>,
    pub defect: Defect,
    pub evidence: Evidence,
    pub reproduction: Reproduction,
    pub occurrence_count: usize,
    /// The earlier steps, if the defect may depend on them.
    pub history: Vec<Arc<Step>>,
    /// Whether the steps alone triggered it again.
    pub is_repeatable: bool,
}

impl PendingFinding {
    pub(super) fn new(
        tool: impl Into<Option<usize>>,
        (defect, evidence): (Defect, Evidence),
        steps: Vec<Step>,
    ) -> Self {
        let rule = defect.rule.id.to_owned();
        Self {
            tool: tool.into(),
            defect,
            evidence,
            reproduction: Reproduction {
                rule,
                steps,
                path: None,
            },
            occurrence_count: 1,
            history: Vec::new(),
            is_repeatable: true,
        }
    }
}

/// Whether two defects of one tool have the same cause. One without a logged exception may be any.
pub(super) fn is_same_cause(first: &Defect, second: &Defect) -> bool {
    let is_unknown =
        first.rule == &EXCEPTION && (first.cause.is_empty() || second.cause.is_empty());
    first.rule == second.rule
        && (first.cause == second.cause
            || is_unknown && first.actual.lines().next() == second.actual.lines().next())
}

impl Fuzzer<'_> {
    /// Calls the tool at `index`, records its defects, and adds the call to the history.
    pub(super) async fn run_call(
        &mut self,
        index: usize,
        arguments: &Value,
        validity: Validity,
    ) -> CallResult {
        // A restart after an outage discards the history, which the finding needs.
        let history = std::mem::take(&mut self.history);
        let result = self.send_call(index, arguments, validity).await;
        let mut lost_history = None;
        match result.is_outage() && self.is_resettable() {
            true => lost_history = Some(history),
            false => self.history = history,
        }
        for defect in &result.defects {
            if !self.count_duplicate(index, &defect.0) {
                let steps = lost_history.as_ref().unwrap_or(&self.history).list_steps();
                Box::pin(self.add_call_finding(index, arguments, validity, defect.clone(), steps))
                    .await;
            }
        }
        self.check_optional_arguments(index, arguments, &result, validity);
        self.limit_failures(index, &result);
        if !result.is_outage() {
            self.add_to_history(index, arguments, &result);
        }
        result
    }

    /// Reads the resource `uri`, and records an exit, which an earlier call may have caused.
    pub(super) async fn run_read(&mut self, uri: &str) -> Reply {
        let history = std::mem::take(&mut self.history);
        let mut reply = self.read_resource(uri).await;
        let is_known =
            (self.findings.iter()).any(|finding| finding.defect.rule == &STAYS_AVAILABLE);
        if !is_known
            && self.options.is_selected(&STAYS_AVAILABLE)
            && let Some(mut finding) = self.find_read_defect(uri, &mut reply, &STAYS_AVAILABLE)
        {
            finding.history = history.list_steps();
            finding.is_repeatable = finding.history.is_empty();
            let delayed = self.find_delayed_cause(&finding, &finding.history).await;
            self.findings.push(delayed.unwrap_or(finding));
        }
        if !is_outage(&reply) || !self.is_resettable() {
            self.history = history;
        }
        reply
    }

    /// Returns the violation of `rule` in the `reply` to reading `uri`.
    pub(super) fn find_read_defect(
        &self,
        uri: &str,
        reply: &mut Reply,
        rule: &Rule,
    ) -> Option<PendingFinding> {
        let violation = reply
            .violations
            .drain(..)
            .find(|violation| violation.rule == rule)?;
        let (defect, evidence) = self.convert_violation(violation)?;
        let steps = vec![Step::Read {
            read: uri.to_owned(),
        }];
        Some(PendingFinding::new(
            None,
            (defect.with_cause(uri), evidence),
            steps,
        ))
    }

    /// Adds `finding`, unless its cause is known or its rule is not selected.
    pub(super) fn add_finding(&mut self, finding: PendingFinding) {
        if finding
            .tool
            .is_none_or(|index| !self.count_duplicate(index, &finding.defect))
        {
            self.findings.push(finding);
        }
    }

    pub(super) fn has_finding(&self, index: usize, rule: &Rule) -> bool {
        (self.findings.iter())
            .any(|finding| finding.tool == Some(index) && finding.defect.rule == rule)
    }

    /// Returns whether `defect` needs no finding of its own.
    fn count_duplicate(&mut self, index: usize, defect: &Defect) -> bool {
        let own_count = self
            .findings
            .iter()
            .filter(|finding| finding.tool == Some(index))
            .count();
        let is_match = |finding: &&mut PendingFinding| {
            finding.tool.is_none_or(|tool| tool == index) && is_same_cause(&finding.defect, defect)
        };
        let known = self
            .findings
            .iter_mut()
            .find(is_match)
            .map(|finding| finding.occurrence_count += 1);
        known.is_some()
            || own_count >= MAX_FINDINGS_PER_TOOL
            || !self.options.is_selected(defect.rule)
    }

    fn add_to_history(&mut self, index: usize, arguments: &Value, result: &CallResult) {
        let tool = &self.tools[index];
        let created = (!tool.is_reader && result.outcome == Outcome::Success)
            .then(|| {
                self.pool
                    .add_created_id(&tool.name, arguments, get_result(&result.reply.exchange))
            })
            .flatten();
        let returns = created.map(|id| ReturnedId {
            path: id.pointer,
            value: id.value,
        });
        let step = Step::Call {
            call: tool.name.to_string(),
            arguments: arguments.clone(),
            returns,
        };
        self.history.add_step(step, tool.is_reader);
    }

    /// Stops calling a tool that keeps stopping the server, or that cannot reach its backend.
    fn limit_failures(&mut self, index: usize, result: &CallResult) {
        let tool = &mut self.tools[index];
        let is_unavailable = (result.reply.failure.as_ref())
            .is_some_and(|failure| failure.kind == FailureKind::Unavailable);
        let error = result
            .outcome
            .get_error()
            .filter(|error| is_environment_error(error));
        tool.environment_error_count = if error.is_some() || is_unavailable {
            tool.environment_error_count + 1
        } else {
            0
        };
        tool.outage_count += usize::from(result.is_outage());
        if tool.environment_error_count == MAX_ENVIRONMENT_ERRORS {
            let response = result.reply.exchange.describe_response();
            self.is_incomplete |= is_unavailable;
            self.stop_tool(
                index,
                format_args!("it keeps failing with: {}", error.unwrap_or(&response)),
            );
        } else if tool.outage_count == MAX_OUTAGES_PER_TOOL
            || result.is_outage() && tool.max_latency.is_none() && tool.has_hung
        {
            self.stop_tool(index, "its calls hang or stop the server");
        }
    }

    fn check_optional_arguments(
        &mut self,
        index: usize,
        arguments: &Value,
        result: &CallResult,
        validity: Validity,
    ) {
        let tool = &self.tools[index];
        let error = result
            .get_deliberate_error()
            .filter(|_| validity == Validity::Valid);
        if let Some((_, defect)) =
            error.and_then(|error| find_demanded_argument(tool.schema(), arguments, error))
            && tool
                .demanded_arguments
                .iter()
                .all(|known| known.defect.cause != defect.cause)
        {
            let steps = vec![Step::from_call(&tool.name, arguments.clone())];
            let mut finding =
                PendingFinding::new(index, (defect, result.reply.to_evidence()), steps);
            finding.history = self.list_relevant_history();
            self.tools[index].demanded_arguments.push(finding);
        } else if result.is_success() {
            self.mark_exercised(&OPTIONAL_ARGUMENT);
        }
    }

    /// Reports, for each tool, the first demanded argument that all of its successful calls had.
    pub(super) fn confirm_demanded_arguments(&mut self) {
        for index in 0..self.tools.len() {
            for finding in std::mem::take(&mut self.tools[index].demanded_arguments) {
                if (self.tools[index].common_members.iter().flatten())
                    .any(|name| *name == finding.defect.cause)
                {
                    self.add_finding(finding);
                    break;
                }
            }
        }
    }

    /// Returns the history if it has a write, on which a finding may depend.
    pub(super) fn list_relevant_history(&self) -> Vec<Arc<Step>> {
        match self.history.has_writes() {
            true => self.history.list_steps(),
            false => Vec::new(),
        }
    }

    async fn add_call_finding(
        &mut self,
        index: usize,
        arguments: &Value,
        validity: Validity,
        defect: (Defect, Evidence),
        history: Vec<Arc<Step>>,
    ) {
        let rule = defect.0.rule;
        let is_hang = rule == &TOOL_WITHIN_TIMEOUT;
        if is_hang && self.is_proportionally_slow(index, arguments).await {
            return self.stop_tool(
                index,
                format_args!(
                    "its time grows with a number, and exceeds the timeout for {arguments}"
                ),
            );
        }
        let had_hung = self.tools[index].has_hung;
        self.tools[index].has_hung |= is_hang;
        let mut finding = PendingFinding::new(
            index,
            defect,
            vec![Step::from_call(&self.tools[index].name, arguments.clone())],
        );
        // Without a short timeout, a second hang would cost as much as the first.
        let can_repeat =
            self.is_active(index) && !(is_hang && self.tools[index].max_latency.is_none());
        finding.is_repeatable = !can_repeat
            || self
                .trigger_again(&mut finding, arguments, validity)
                .await
                .0;
        if !finding.is_repeatable && [&STAYS_AVAILABLE, &ONLY_MESSAGES].contains(&rule) {
            if let Some(delayed) = self.find_delayed_cause(&finding, &history).await {
                return self.add_finding(delayed);
            }
        } else if finding.is_repeatable && can_repeat && validity == Validity::Valid {
            self.shrink_arguments(&mut finding, arguments).await;
        }
        let is_write = |step: &Arc<Step>| {
            self.tools
                .iter()
                .any(|tool| !tool.is_reader && step.get_tool() == Some(&tool.name))
        };
        let has_succeeded = self.tools[index]
            .successful_cases
            .contains(finding.reproduction.steps[0].get_arguments());
        if !finding.is_repeatable
            || has_succeeded && rule == &EXCEPTION
            || history.iter().any(is_write)
        {
            finding.history = history;
        }
        self.tools[index].has_hung = had_hung || is_hang && finding.is_repeatable;
        self.findings.push(finding);
    }

    /// Returns whether `arguments` trigger the defect of `finding`, which then has them as its
    /// step, and whether that caused an outage.
    async fn trigger_again(
        &mut self,
        finding: &mut PendingFinding,
        arguments: &Value,
        validity: Validity,
    ) -> (bool, bool) {
        let Some(index) = finding.tool else {
            return (false, false);
        };
        let result = self.send_call(index, arguments, validity).await;
        let is_outage = result.is_outage();
        let Some((defect, evidence)) = result
            .defects
            .into_iter()
            .find(|(defect, _)| is_same_cause(defect, &finding.defect))
        else {
            return (false, is_outage);
        };
        // The message of a hang names the full timeout.
        if defect.rule != &TOOL_WITHIN_TIMEOUT {
            finding.defect = defect;
        }
        finding.evidence = evidence;
        finding.reproduction.steps =
            vec![Step::from_call(&self.tools[index].name, arguments.clone())];
        (true, is_outage)
    }

    async fn shrink_arguments(&mut self, finding: &mut PendingFinding, original: &Value) {
        let Some(index) = finding.tool else {
            return;
        };
        let (mut smallest, mut tried, mut outage_count) = (original.clone(), Vec::new(), 0);
        while tried.len() < MAX_SHRINK_CALLS
            && outage_count < MAX_SHRINK_OUTAGES
            && self.is_active(index)
        {
            let tool = &self.tools[index];
            let mut reductions = tool.space.list_reductions(&smallest).into_iter();
            let Some(candidate) =
                reductions.find(|candidate| !tried.contains(candidate) && tool.is_valid(candidate))
            else {
                break;
            };
            let (is_triggered, is_outage) = self
                .trigger_again(finding, &candidate, Validity::Valid)
                .await;
            outage_count += usize::from(is_outage);
            if is_triggered {
                smallest.clone_from(&candidate);
            }
            tried.push(candidate);
        }
        if [&STAYS_AVAILABLE, &TOOL_WITHIN_TIMEOUT].contains(&finding.defect.rule) {
            let tool = &mut self.tools[index];
            let base = tool.base.as_ref().unwrap_or(&Value::Null);
            let changed =
                get_members(&smallest).filter(|(name, _)| original.get(name) != base.get(name));
            let changes = Vec::from_iter(
                changed.map(|(name, _)| (name.clone(), original.get(name).cloned())),
            );
            tool.avoided_changes
                .extend((!changes.is_empty()).then_some(changes));
        }
    }

    /// Finds the earlier call after whose response the process exits or writes to stdout.
    async fn find_delayed_cause(
        &mut self,
        finding: &PendingFinding,
        history: &[Arc<Step>],
    ) -> Option<PendingFinding> {
        for step in history.iter().rev().take(MAX_DELAYED_CAUSES) {
            let reproduction = Reproduction {
                steps: vec![Step::clone(step)],
                ..finding.reproduction.clone()
            };
            if let Some(delayed) = self.replay_steps(&reproduction).await {
                return Some(delayed);
            }
        }
        None
    }
}
