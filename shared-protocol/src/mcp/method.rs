//! The method names of requests and notifications.

/// Starts the handshake.
pub const INITIALIZE: &str = "initialize";
/// Checks that the peer is responsive.
pub const PING: &str = "ping";
/// Returns the server's versions and capabilities.
pub const DISCOVER: &str = "server/discover";
/// Lists tools.
pub const TOOLS_LIST: &str = "tools/list";
/// Calls a tool.
pub const TOOLS_CALL: &str = "tools/call";
/// Lists resources.
pub const RESOURCES_LIST: &str = "resources/list";
/// Lists resource templates.
pub const RESOURCES_TEMPLATES_LIST: &str = "resources/templates/list";
/// Reads a resource.
pub const RESOURCES_READ: &str = "resources/read";
/// Subscribes to updates of a resource.
pub const RESOURCES_SUBSCRIBE: &str = "resources/subscribe";
/// Unsubscribes from updates of a resource.
pub const RESOURCES_UNSUBSCRIBE: &str = "resources/unsubscribe";
/// Lists prompts.
pub const PROMPTS_LIST: &str = "prompts/list";
/// Renders a prompt.
pub const PROMPTS_GET: &str = "prompts/get";
/// Returns completions for an argument.
pub const COMPLETE: &str = "completion/complete";
/// Sets the session's minimum log level.
pub const SET_LOG_LEVEL: &str = "logging/setLevel";
/// Opens a stream of change notifications.
pub const SUBSCRIPTIONS_LISTEN: &str = "subscriptions/listen";
/// Returns the state of a task.
pub const TASKS_GET: &str = "tasks/get";
/// Delivers input responses to a task.
pub const TASKS_UPDATE: &str = "tasks/update";
/// Requests the cancellation of a task.
pub const TASKS_CANCEL: &str = "tasks/cancel";
/// Requests input from the user.
pub const ELICIT: &str = "elicitation/create";
/// Requests a message from the client's model.
pub const CREATE_MESSAGE: &str = "sampling/createMessage";
/// Lists the client's roots.
pub const ROOTS_LIST: &str = "roots/list";
/// Completes the handshake.
pub const INITIALIZED: &str = "notifications/initialized";
/// Cancels a pending request.
pub const CANCELLED: &str = "notifications/cancelled";
/// Reports the progress of a request.
pub const PROGRESS: &str = "notifications/progress";
/// Delivers a log message.
pub const LOG_MESSAGE: &str = "notifications/message";
/// Signals that the tool list changed.
pub const TOOLS_CHANGED: &str = "notifications/tools/list_changed";
/// Signals that the prompt list changed.
pub const PROMPTS_CHANGED: &str = "notifications/prompts/list_changed";
/// Signals that the resource list changed.
pub const RESOURCES_CHANGED: &str = "notifications/resources/list_changed";
/// Signals that a subscribed resource changed.
pub const RESOURCE_UPDATED: &str = "notifications/resources/updated";
/// Signals that the client's roots changed.
pub const ROOTS_CHANGED: &str = "notifications/roots/list_changed";
/// Signals that a URL mode elicitation completed.
pub const ELICITATION_COMPLETE: &str = "notifications/elicitation/complete";
/// Acknowledges `subscriptions/listen`.
pub const SUBSCRIPTIONS_ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
/// Delivers the state of a subscribed task.
pub const TASK_UPDATED: &str = "notifications/tasks";

/// Returns the name of the parameter that `method` mirrors in the `Mcp-Name` header, if any.
pub fn get_name_param(method: &str) -> Option<&'static str> {
    match method {
        TOOLS_CALL | PROMPTS_GET => Some("name"),
        RESOURCES_READ => Some("uri"),
        TASKS_GET | TASKS_UPDATE | TASKS_CANCEL => Some("taskId"),
        _ => None,
    }
}

/// Whether `method` is a request of the tasks extension.
pub fn is_task_method(method: &str) -> bool {
    matches!(method, TASKS_GET | TASKS_UPDATE | TASKS_CANCEL)
}

/// Whether the result of `method` has `ttlMs` and `cacheScope` in stateless revisions.
pub fn is_cacheable(method: &str) -> bool {
    matches!(
        method,
        DISCOVER
            | TOOLS_LIST
            | PROMPTS_LIST
            | RESOURCES_LIST
            | RESOURCES_TEMPLATES_LIST
            | RESOURCES_READ
    )
}
