//! Clauses about server features that have no check, each with the reason.

use crate::conformance::UnobservableClause;
use crate::conformance::rules::task_extension::format_tasks_url;

pub(in crate::conformance::rules) static UNOBSERVABLE: &[UnobservableClause] = &[
    UnobservableClause::new("tools", "server/tools#security-considerations")
        .clause("Tools enforce access controls and rate limits, and sanitize their output.")
        .reason("Verification requires attack payloads or a request flood, which the checker never sends."),
    UnobservableClause::new("tools", "server/tools#x-mcp-header")
        .clause("An integer mirrored in a header is within the range that a double represents exactly.")
        .reason("The client chooses the value."),
    UnobservableClause::new("tools", "basic#json-schema-usage")
        .clause("A server documents its supported schema dialects, fetches no external `$ref`, and bounds the cost \
            of validation.")
        .reason("A client sends no schemas to a server, and cannot read its documentation."),
    UnobservableClause::new("resources", "server/resources#security-considerations")
        .clause("File paths are sanitized against path traversal, and permissions are checked.")
        .reason("Verification requires attack payloads, which the checker never sends."),
    UnobservableClause::new("resources", "server/resources#common-uri-schemes")
        .clause("An `https://` URI is used only for a resource that the client can fetch directly.")
        .reason("The checker connects only to the server."),
    UnobservableClause::new("resources", "server/resources#subscriptions")
        .clause("`notifications/resources/updated` is sent whenever a subscribed resource changes.")
        .reason("A client cannot trigger a resource change."),
    UnobservableClause::new("resources", "server/resources#error-handling")
        .clause("Internal failures in resources, prompts, completion and logging return error -32603.")
        .reason("A client cannot trigger an internal failure in a correct server."),
    UnobservableClause::new("prompts", "server/prompts#security")
        .clause("Prompt inputs and outputs are validated to prevent injection.")
        .reason("Verification requires attack payloads, which the checker never sends."),
    UnobservableClause::new("completion", "server/utilities/completion#implementation-considerations")
        .clause("Completion values are sorted by relevance, with fuzzy matching where appropriate.")
        .reason("Only the server can determine relevance."),
    UnobservableClause::new("completion", "server/utilities/completion#security")
        .clause("`completion/complete` is rate limited, and discloses no sensitive information.")
        .reason("Verification requires a request flood and knowledge of which data is sensitive."),
    UnobservableClause::new("caching", "server/utilities/caching#security-considerations")
        .clause("A result with `cacheScope: public` contains no user-specific data, and access control does not \
            rely on `cacheScope`.")
        .reason("Verification requires the credentials of two users."),
    UnobservableClause::new("logging", "server/utilities/logging#implementation-considerations")
        .clause("Log messages are rate limited, include context, use consistent logger names, and contain no \
            personal data or internal details.")
        .reason("The specification defines no measurable criteria."),
    UnobservableClause::new("logging", "deprecated")
        .clause("New servers do not adopt logging, sampling or roots, which are deprecated.")
        .reason("A client cannot determine when a server was written."),
    UnobservableClause::new("progress", "basic/patterns/progress#implementation-notes")
        .clause("`notifications/progress` is rate limited, and its `message` is human-readable.")
        .reason("The specification defines no measurable criteria."),
    UnobservableClause::new("cancellation", "basic/patterns/cancellation#behavior-requirements")
        .clause("A cancelled request stops, releases its resources and produces no further messages, and the \
            `reason` is logged.")
        .reason("A server may ignore the cancellation of a request that it cannot cancel, and a message may \
            already be in flight."),
    UnobservableClause::new("subscriptions", "basic/patterns/subscriptions#graceful-closure")
        .clause("A server that shuts down terminates each subscription with a response or a cancellation.")
        .reason("The checker cannot make a server terminate a subscription."),
    UnobservableClause::new("input", "basic/patterns/mrtr#server-requirements-basic-workflow")
        .clause("`requestState` is tied to the user and the request, expires quickly, and is single-use \
            where necessary.")
        .reason("Verification requires a second user, a long wait, or replaying a request that may have side effects."),
    UnobservableClause::new("input", "basic/patterns/mrtr#server-requirements-basic-workflow")
        .clause("A server does not assume that the client retries after `input_required`.")
        .reason("State that the server retains for a retry is not visible to a client."),
    UnobservableClause::new("input", "basic/patterns/mrtr#server-requirements-basic-workflow")
        .clause("The keys of `inputRequests` are unique.")
        .reason("The keys are member names of a single JSON object."),
    UnobservableClause::new("input", "client/elicitation#error-handling")
        .clause("A server handles a declined elicitation.")
        .reason("Covered indirectly: the checker declines every elicitation, so a server that mishandles this \
            fails `jsonrpc/answered` or `jsonrpc/stays-up`."),
    UnobservableClause::new("input", "client/elicitation#form-mode-security")
        .clause("A server validates the `content` submitted for an elicitation form.")
        .reason("The checker declines every form, because accepting one may confirm an action."),
    UnobservableClause::new("input", "client/elicitation#security-considerations")
        .clause("An elicitation is tied to a verified user, its URL is not pre-authenticated and contains no \
            personal data, and third-party credentials remain on the server.")
        .reason("The checker opens no URL, and cannot inspect the server's storage."),
    UnobservableClause::new("input", "client/roots#security-considerations")
        .clause("A server respects the client's roots, limits tool loop iterations, and handles sampled \
            content securely.")
        .reason("This behavior is internal to the server."),
    UnobservableClause::new("tasks", "/2025-11-25/basic/utilities/tasks#security-considerations")
        .clause("Task ids are unique and unpredictable, and tasks are tied to their user, limited in number and \
            deleted after their `ttl`.")
        .reason("Verification requires a second user, a request flood or a long wait."),
    UnobservableClause::new("tasks", "/2025-11-25/basic/utilities/tasks#result-retrieval")
        .clause("`tasks/result` blocks until the task ends and returns the result of the underlying request, \
            passing through `input_required` if necessary.")
        .reason("A task may run for hours, so the checker cancels the task that it starts."),
    UnobservableClause::new("tasks", "/2025-11-25/basic/utilities/tasks#associating-task-related-messages")
        .clause("A task's requests and notifications identify the task, its progress notifications stop when it \
            ends, and a failure includes diagnostics.")
        .reason("The checker cancels its task immediately, and cannot determine which messages belong to it."),
    UnobservableClause::new("tasks", format_tasks_url!("security-considerations"))
        .clause("Each task request is authenticated and authorized, and task ids have sufficient entropy.")
        .reason("Verification requires a second user. `tasks/unguessable-id` detects only short ids and counters."),
    UnobservableClause::new("tasks", format_tasks_url!("task-creation"))
        .clause("Input that a tool needs in advance is requested before the task is created.")
        .reason("A client cannot determine when the server knew that it needed the input."),
    UnobservableClause::new("tasks", format_tasks_url!("task-execution-errors"))
        .clause("A task's `result` or `error` is what the request would have returned, `inputRequests` has every \
            outstanding request, and a notification equals the result of `tasks/get` at that time.")
        .reason("Two calls of a tool may differ, and a task may change between two messages."),
    UnobservableClause::new("tasks", format_tasks_url!("protocol-errors"))
        .clause("An internal failure in a task method returns error -32603, and error messages are informative.")
        .reason("A client cannot trigger an internal failure in a correct server, or evaluate a message."),
];
