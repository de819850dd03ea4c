//! The tasks extension, which replaces the experimental [`tasks`](super::tasks) of 2025-11-25.

use super::{STREAMABLE, limit_to_stateless};
use crate::conformance::Rule;

/// Returns the URL of `$anchor` in the extension's specification.
macro_rules! format_tasks_url {
    ($anchor:literal) => {
        concat!(
            "https://github.com/modelcontextprotocol/ext-tasks/blob/main/specification/2026-07-28/tasks.md#",
            $anchor
        )
    };
}
pub(super) use format_tasks_url;

rules! {
    ADVERTISED = limit_to_stateless(Rule::must("tasks/advertised"))
        .spec("basic#resulttype")
        .clause("A server that returns tasks declares `io.modelcontextprotocol/tasks` in `server/discover`, because \
            only an advertised extension adds a `resultType`.")
        .fix("Add the extension to `capabilities.extensions`.");
    CLIENT_DECLARED = limit_to_stateless(Rule::must("tasks/client-declared"))
        .spec(format_tasks_url!("capability-negotiation"))
        .clause("A task is returned only for a request that declares the extension.")
        .fix("Read the client capabilities of each request. Without the extension, return the tool's result or \
            error -32021.");
    CAPABILITY_REQUIRED = limit_to_stateless(Rule::must("tasks/capability-required"))
        .spec(format_tasks_url!("protocol-errors"))
        .clause("`tasks/get`, `tasks/update` and `tasks/cancel` return error -32021 unless the request declares the \
            extension.")
        .fix("Check the client capabilities of each of these requests.");
    EXTENSION_NAMED = limit_to_stateless(Rule::must("tasks/extension-named"))
        .spec(format_tasks_url!("capability-negotiation"))
        .clause("A request that is rejected because it does not declare the extension gets error -32021, which names \
            the extension.")
        .fix("Add `io.modelcontextprotocol/tasks` to `data.requiredCapabilities.extensions` of the error.");
    RESULT_TYPE = limit_to_stateless(Rule::must("tasks/result-type"))
        .spec(format_tasks_url!("polymorphic-results"))
        .clause("`resultType` is `task` in a `tools/call` result that creates a task, and in no other result.")
        .fix("Use `complete` in the results of `tasks/get`, `tasks/update` and `tasks/cancel`.");
    STATE_SHAPE = limit_to_stateless(Rule::must("tasks/state-shape"))
        .spec(format_tasks_url!("tasks"))
        .clause("A task has `taskId`, a known `status`, both timestamps and `ttlMs` at its top level. Durations are \
            integers.")
        .fix("Correct the reported member. The `task` wrapper, `ttl` and `pollInterval` belong to 2025-11-25.");
    UNGUESSABLE_ID = limit_to_stateless(Rule::must("tasks/unguessable-id"))
        .spec(format_tasks_url!("security-considerations"))
        .clause("Task ids cannot be enumerated: an id has at least 8 characters that vary between tasks.")
        .fix("Generate ids with a cryptographically secure generator, such as that of a version 4 UUID.");
    RETRIEVABLE = limit_to_stateless(Rule::must("tasks/retrievable"))
        .spec(format_tasks_url!("task-creation"))
        .clause("`tasks/get` returns a task as soon as the result that creates it has been sent.")
        .fix("Store the task, and wait until the store is consistent, before responding to `tools/call`.");
    STATUS_PAYLOAD = limit_to_stateless(Rule::must("tasks/status-payload"))
        .spec(format_tasks_url!("task-polling"))
        .clause("A retrieved task has `inputRequests` if it is `input_required`, `result` if it is `completed`, and a \
            JSON-RPC `error` if it is `failed`.")
        .fix("Include the member in the result of `tasks/get` and in `notifications/tasks`.");
    TERMINAL_STATUS = limit_to_stateless(Rule::should("tasks/terminal-status"))
        .spec(format_tasks_url!("task-status"))
        .clause("A task that is `completed`, `failed` or `cancelled` keeps its status, except that it may fail when \
            it expires.")
        .fix("Ignore a cancellation, an update or a late result for a task that has ended.");
    TOOL_ERROR_COMPLETED = limit_to_stateless(Rule::must("tasks/tool-error-completed"))
        .spec(format_tasks_url!("task-execution-errors"))
        .clause("A task whose tool result has `isError` is `completed`, not `failed`.")
        .fix("Use `failed` only for a JSON-RPC error.");
    FAILURE_MESSAGE = limit_to_stateless(Rule::should("tasks/failure-message"))
        .spec(format_tasks_url!("task-execution-errors"))
        .clause("A `failed` task has a `statusMessage`.")
        .fix("Describe the failure in `statusMessage`.");
    INPUT_KEY_UNIQUE = limit_to_stateless(Rule::must("tasks/input-key-unique"))
        .spec(format_tasks_url!("task-update-requests"))
        .clause("A key of `inputRequests` identifies one request over the lifetime of a task.")
        .fix("Generate a new key for each input request, for example from a counter.");
    UNKNOWN_INPUT_IGNORED = limit_to_stateless(Rule::should("tasks/unknown-input-ignored"))
        .spec(format_tasks_url!("task-update-requests"))
        .clause("`tasks/update` ignores a response whose key is not outstanding.")
        .fix("Skip unknown and answered keys, and acknowledge the request.");
    CANCEL_ACKNOWLEDGED = limit_to_stateless(Rule::must("tasks/cancel-acknowledged"))
        .spec(format_tasks_url!("task-cancellation"))
        .clause("`tasks/cancel` for a running task returns a result.")
        .fix("Acknowledge the request, even if the work cannot be stopped.");
    EMPTY_ACKNOWLEDGMENT = limit_to_stateless(Rule::must("tasks/empty-acknowledgment"))
        .spec(format_tasks_url!("task-cancellation"))
        .clause("The results of `tasks/update` and `tasks/cancel` are empty.")
        .fix("Return no member of the task; a client reads it with `tasks/get`.");
    GET_UNKNOWN = limit_to_stateless(Rule::must("tasks/get-unknown"))
        .spec(format_tasks_url!("protocol-errors"))
        .clause("`tasks/get` with an unknown `taskId` returns error -32602.")
        .fix("Return error -32602 (invalid params) for a task that does not exist or has expired.");
    CHANGE_UNKNOWN = limit_to_stateless(Rule::should("tasks/change-unknown"))
        .spec(format_tasks_url!("protocol-errors"))
        .clause("`tasks/update` and `tasks/cancel` with an unknown `taskId` return error -32602.")
        .fix("Look up the task before acknowledging the request.");
    NAME_HEADER = limit_to_stateless(Rule::should("tasks/name-header"))
        .over(STREAMABLE)
        .spec(format_tasks_url!("streamable-http-routing-headers"))
        .clause("`tasks/get` is rejected if its `Mcp-Name` header differs from `taskId`.")
        .fix("Compare the header with `params.taskId`, and return HTTP 400 with error -32020.");
    SUBSCRIPTION_CAPABILITY = limit_to_stateless(Rule::must("tasks/subscription-capability"))
        .spec(format_tasks_url!("task-status-notifications"))
        .clause("`subscriptions/listen` with `taskIds` returns error -32021 unless the request declares the extension.")
        .fix("Check the client capabilities before acknowledging the subscription.");
    ONLY_SUBSCRIBED = limit_to_stateless(Rule::must("tasks/only-subscribed"))
        .spec(format_tasks_url!("task-status-notifications"))
        .clause("`notifications/tasks` is sent only for a task in the `taskIds` of a subscription.")
        .fix("Filter the notifications of each subscription by its `taskIds`.");
}
