//! Scenarios for a client that declares the tasks extension. In each, one tool call returns a task.

use shared_protocol::conformance::Rule;
use shared_protocol::conformance::rules::client::TASK_FOLLOWED;
use shared_protocol::conformance::rules::scenarios::*;
use shared_protocol::mcp::TASKS_EXTENSION;

use super::ServerOption::{TaskFault, TaskQuirk};
use super::{Scenario, ServerOption};
use crate::client_checker::backend::Backend;
use crate::client_checker::traffic::Traffic;

pub(super) static SCENARIOS: &[Scenario] = &[
    create_scenario(&TASK_SLOW, &[TaskFault("task-slow")])
        .allow_failure()
        .await_timeout(),
    create_scenario(&TASK_POLLING, &[TaskQuirk("task-polling")]),
    create_scenario(&TASK_INPUT, &[TaskQuirk("task-input")]).skip_if(find_missing_input_capability),
    create_scenario(&TASK_EXPIRES, &[TaskFault("task-expires")]).allow_failure(),
    create_scenario(&TASK_FAILED, &[TaskFault("task-failed")]).allow_failure(),
    create_scenario(&TASK_CANCELLED, &[TaskFault("task-cancelled")]).allow_failure(),
];

const fn create_scenario(rule: &'static Rule, options: &'static [ServerOption]) -> Scenario {
    Scenario::new(rule, options)
        .skip_if(find_missing_extension)
        .exercise_rule(&TASK_FOLLOWED)
}

fn find_missing_extension(_: &Backend, plain: &Traffic) -> Option<&'static str> {
    let is_declared = plain.capabilities["extensions"][TASKS_EXTENSION].is_object();
    (!is_declared).then_some("not applicable: the client does not declare the tasks extension")
}

fn find_missing_input_capability(backend: &Backend, plain: &Traffic) -> Option<&'static str> {
    let is_declared = ["elicitation", "roots"].map(|name| plain.capabilities[name].is_object());
    let reason = "not applicable: the client declares neither elicitation nor roots";
    find_missing_extension(backend, plain).or((is_declared == [false; 2]).then_some(reason))
}
