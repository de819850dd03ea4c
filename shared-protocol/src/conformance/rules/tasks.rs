//! The experimental tasks of 2025-11-25.

use super::task_extension::format_tasks_url;
use crate::Revision::*;
use crate::conformance::Rule;

const fn create_task_rule(rule: Rule) -> Rule {
    rule.only(V2025_11_25)
}

rules! {
    IGNORED = create_task_rule(Rule::must("tasks/ignored-unless-declared"))
        .spec("basic/utilities/tasks#task-support-and-handling")
        .clause("If the server declares no task support for a method, a request with `params.task` is processed as \
            a normal request.")
        .fix("Ignore `params.task` for methods without declared task support.");
    UNKNOWN = create_task_rule(Rule::must("tasks/unknown-error"))
        .spec("basic/utilities/tasks#protocol-errors")
        .clause("An unknown `taskId`, or an invalid `cursor` in `tasks/list`, returns error -32602.")
        .fix("Return error -32602 (invalid params) for a `taskId` or `cursor` that the server did not issue.");
    REQUIRED = create_task_rule(Rule::must("tasks/required"))
        .spec("basic/utilities/tasks#tool-level-negotiation")
        .clause("`tools/call` without `params.task`, for a tool that requires a task, returns error -32601 or -32600.")
        .fix("Return a JSON-RPC error instead of a result.");
    FORBIDDEN = create_task_rule(Rule::should("tasks/forbidden"))
        .spec("basic/utilities/tasks#tool-level-negotiation")
        .clause("`tools/call` with `params.task`, for a tool that does not support tasks, returns error -32601.")
        .fix("Check the tool's `execution.taskSupport` before executing it.");
    CREATED = create_task_rule(Rule::must("tasks/created"))
        .spec("basic/utilities/tasks#result-retrieval")
        .clause("An accepted request with `params.task` returns a task, which `tasks/get` and, if declared, \
            `tasks/list` also return.")
        .fix("Store the task before responding to the request that creates it.");
    CANCELLED = create_task_rule(Rule::must("tasks/cancelled"))
        .spec("basic/utilities/tasks#task-cancellation")
        .clause("A cancelled task keeps the status `cancelled`, and a second `tasks/cancel` returns error -32602.")
        .fix("Set the status before responding, and never change a terminal status.");
    TIMESTAMPS = Rule::must("tasks/timestamps")
        .since(V2025_11_25)
        .spec("basic/utilities/tasks#ttl-and-resource-management")
        .spec_since(V2026_07_28, format_tasks_url!("tasks"))
        .clause("A task's `createdAt` and `lastUpdatedAt` are ISO 8601 timestamps.")
        .fix("Use the format `2025-01-12T15:00:58Z`.");
    NO_RELATED_TASK_META = create_task_rule(Rule::should("tasks/named-once"))
        .spec("basic/utilities/tasks#related-task-metadata")
        .clause("The results of `tasks/get`, `tasks/list` and `tasks/cancel` have no related-task entry in `_meta`.")
        .fix("Omit `io.modelcontextprotocol/related-task` from these results; it belongs in the \
            `tasks/result` result.");
    RELATED_TASK_META = create_task_rule(Rule::must("tasks/result-names-task"))
        .spec("basic/utilities/tasks#related-task-metadata")
        .clause("The result of `tasks/result` identifies its task in `_meta`.")
        .fix("Add `io.modelcontextprotocol/related-task` to the result's `_meta`.");
}
