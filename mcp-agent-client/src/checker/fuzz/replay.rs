//! Sends the steps of a reproduction, and checks its rule on the last one.

use std::time::Duration;

use serde_json::Value;
use shared_protocol::conformance::Rule;
use shared_protocol::conformance::finding::Evidence;
use shared_protocol::conformance::rules::behavior::*;
use shared_protocol::conformance::rules::find_rule;
use shared_protocol::conformance::rules::jsonrpc::STAYS_AVAILABLE;
use shared_protocol::conformance::rules::stdio::ONLY_MESSAGES;
use shared_protocol::conformance::rules::tools::VALIDATES_INPUT;
use shared_protocol::redact::MASK;

use super::calls::{CallResult, Validity};
use super::findings::PendingFinding;
use super::reads::find_repeated_cursor;
use super::snapshot::{Change, Snapshot, list_changes};
use super::state::Fuzzer;
use super::{Reproduction, Step};
use crate::checker::behavior::Defect;
use crate::checker::behavior::declarations::{find_declared_value_defect, find_demanded_argument};
use crate::checker::exchange::get_result;
use crate::checker::session::Reply;
use crate::json_schema::generate::{Mutation, parse_result_data};

/// The time after a response in which a call may still make the process exit or write to stdout.
const LATE_EFFECT_DELAY: Duration = Duration::from_millis(250);

/// The ids that the server has returned in a replay, each after the id of the original run.
#[derive(Default)]
pub(super) struct IdMapping(Vec<(Value, Value)>);

pub(super) enum Response {
    Call(usize, Box<CallResult>),
    Read(Box<Reply>),
    Skipped,
}

impl Fuzzer<'_> {
    /// Sends the steps that the user has given, unless one of them may not be sent.
    pub(super) async fn run_replay(&mut self, reproduction: &Reproduction) {
        let unavailable = (reproduction.steps.iter()).filter(|step| self.find_tool(step).is_none());
        if let Some(name) = unavailable.filter_map(Step::get_tool).next() {
            return self.stop_run(format_args!(
                "cannot replay a call of {name}: it is not among the tools that may be called"
            ));
        }
        (self.tools.iter_mut()).for_each(|tool| tool.update_space(&self.pool, &[]));
        let restart_count = self.restart_count;
        let finding = self.replay_steps(reproduction).await;
        if finding.is_none() && self.restart_count > restart_count {
            self.stop_run("the server exited or did not respond during the replay");
        }
        for step in reproduction.steps.iter().filter(|_| finding.is_none()) {
            if self
                .find_tool(step)
                .is_some_and(|index| !self.tools[index].is_valid(step.get_arguments()))
            {
                self.add_note(format_args!("`{step}` violates the tool's `inputSchema`; if the schema has changed, run `fuzz` again without `--replay`"));
            }
        }
        self.findings.extend(finding);
    }

    /// Returns the finding if the last step violates the rule of `reproduction`.
    pub(super) async fn replay_steps(
        &mut self,
        reproduction: &Reproduction,
    ) -> Option<PendingFinding> {
        let (last, earlier) = reproduction.steps.split_last()?;
        let (rule, mut ids) = (find_rule(&reproduction.rule)?, IdMapping::default());
        let (mut previous_snapshot, mut was_rejected) = (None, false);
        for step in earlier {
            let response = self.send_step(step, rule, &mut ids).await?;
            was_rejected = matches!(&response, Response::Call(_, result) if result.get_deliberate_error().is_some());
            if step == last {
                previous_snapshot = response.into_snapshot();
            }
        }
        let response = self.send_step(last, rule, &mut ids).await?;
        let (index, defect) = match response {
            _ if STATE_RULES.contains(&rule) => {
                let index = self.find_tool(earlier.last()?)?;
                self.mark_exercised(rule);
                let is_forbidden = match rule.id {
                    id if id == READ_ONLY.id => self.tools[index].has_hint("readOnlyHint"),
                    id if id == IDEMPOTENT.id => self.tools[index].has_hint("idempotentHint"),
                    _ => was_rejected,
                };
                let changes = list_changes(&previous_snapshot?, &response.into_snapshot()?);
                let is_expected = |change: &&Change| {
                    reproduction
                        .path
                        .as_ref()
                        .is_none_or(|path| *path == change.path)
                };
                (
                    index,
                    changes
                        .iter()
                        .find(is_expected)
                        .filter(|_| is_forbidden)?
                        .to_defect(rule, last),
                )
            }
            Response::Call(index, result) => (
                index,
                self.check_last_call(index, *result, rule, reproduction)
                    .await?,
            ),
            Response::Read(mut reply) => {
                self.mark_exercised(rule);
                let Step::Read { read } = last else {
                    return None;
                };
                let finding = self.find_read_defect(read, &mut reply, rule)?;
                return Some(PendingFinding {
                    reproduction: reproduction.clone(),
                    ..finding
                });
            }
            Response::Skipped => return None,
        };
        Some(PendingFinding {
            reproduction: reproduction.clone(),
            ..PendingFinding::new(index, defect, Vec::new())
        })
    }

    /// Returns `None` if the step's tool may not be called.
    pub(super) async fn send_step(
        &mut self,
        step: &Step,
        rule: &Rule,
        ids: &mut IdMapping,
    ) -> Option<Response> {
        if self.stop_reason.is_some() {
            return None;
        } else if let Step::Read { read } = step {
            return Some(Response::Read(self.read_resource(read).await.into()));
        }
        let index = self.find_tool(step)?;
        let (tool, mut step) = (&self.tools[index], step.clone());
        if tool.has_written && rule != &READ_ONLY {
            return Some(Response::Skipped);
        }
        let supplied = self.options.arguments.get_sets(&tool.name);
        step.replace_arguments(&|pointer, value| match value == MASK {
            true => supplied
                .iter()
                .find_map(|set| set.pointer(pointer))
                .cloned(),
            false => ids
                .0
                .iter()
                .rfind(|(original, _)| original == value)
                .map(|(_, id)| id.clone()),
        });
        let arguments = step.get_arguments();
        let validity = match () {
            () if tool.is_valid(arguments) => Validity::Valid,
            () if tool.validator.is_valid(arguments) || rule == &DECLARED_VALUE => {
                Validity::Tolerable
            }
            () if rule == &VALIDATES_INPUT => Validity::Invalid(Mutation::WrongType),
            () => Validity::Invalid(Mutation::Constraint),
        };
        let result = self.send_call(index, arguments, validity).await;
        if let Some(original) = step.get_returned_id()
            && let Some(data) = parse_result_data(get_result(&result.reply.exchange))
        {
            ids.0.extend(
                data.pointer(&original.path)
                    .map(|id| (original.value.clone(), id.clone())),
            );
        }
        Some(Response::Call(index, result.into()))
    }

    pub(super) fn find_tool(&self, step: &Step) -> Option<usize> {
        let name = step.get_tool()?;
        self.tools.iter().position(|tool| *tool.name == *name)
    }

    async fn check_last_call(
        &mut self,
        index: usize,
        mut result: CallResult,
        rule: &'static Rule,
        reproduction: &Reproduction,
    ) -> Option<(Defect, Evidence)> {
        self.mark_exercised(rule);
        if let Some(position) = result
            .defects
            .iter()
            .position(|(defect, _)| defect.rule == rule)
        {
            return Some(result.defects.swap_remove(position));
        } else if [&STAYS_AVAILABLE, &ONLY_MESSAGES].contains(&rule) && !result.is_outage() {
            let (defect, late_evidence) = self.find_late_defect(rule).await?;
            let sent = result.reply.to_evidence().sent;
            return Some((
                defect,
                Evidence {
                    sent,
                    ..late_evidence
                },
            ));
        }
        if rule == &PAGINATION {
            return Some((
                find_repeated_cursor(self.tools[index].schema(), &result)?,
                result.reply.to_evidence(),
            ));
        }
        let (tool, error) = (&self.tools[index], result.get_deliberate_error()?);
        let arguments = &result.reply.exchange.request()["params"]["arguments"];
        let defect = if rule == &OPTIONAL_ARGUMENT {
            find_demanded_argument(tool.schema(), arguments, error)?.1
        } else {
            let mut cases = tool
                .space
                .list_declared_cases(arguments)
                .into_iter()
                .filter(|_| rule == &DECLARED_VALUE);
            let case = cases.find(|case| {
                case.arguments == *arguments && Some(&case.pointer) == reproduction.path.as_ref()
            })?;
            find_declared_value_defect(
                tool.schema(),
                arguments,
                &case.pointer,
                case.is_default,
                error,
            )?
        };
        Some((defect, result.reply.to_evidence()))
    }

    async fn find_late_defect(&mut self, rule: &Rule) -> Option<(Defect, Evidence)> {
        tokio::time::sleep(LATE_EFFECT_DELAY).await;
        let method = self.session.context().get_noop_method();
        let reply = self
            .session
            .send_request(method, Value::Null, self.options.timeout)
            .await;
        if reply.failure.is_some() {
            self.restart_server().await;
        }
        let violation = reply
            .violations
            .into_iter()
            .find(|violation| violation.rule == rule)?;
        let (mut defect, evidence) = self.convert_violation(violation)?;
        defect.actual = format!("after the response, {}", defect.actual);
        if rule == &STAYS_AVAILABLE {
            defect.expected = "the server continues to respond".into();
        }
        Some((defect, evidence))
    }
}

impl Response {
    fn into_snapshot(self) -> Option<Snapshot> {
        match self {
            Self::Call(_, result) => Snapshot::from_call(&result),
            Self::Read(reply) => Snapshot::from_read(&reply),
            Self::Skipped => None,
        }
    }
}
