//! One rule per `check-client` scenario: the server behavior that a client must handle.

use super::{STREAMABLE, limit_to_stateless, limit_to_tasks};
use crate::Revision::*;
use crate::Transport;
use crate::conformance::{Level, Rule};

const STDIO: &[Transport] = &[Transport::Stdio];
const ANY_TRANSPORT: &[Transport] = &[Transport::Stdio, Transport::Http];
const TASK_END_FIX: &str =
    "Stop polling, and report the failure. Do not continue without the result.";
const SSE_FIX: &str = "Read the stream with a complete server-sent events parser.";

rules! {
    BASIC = Rule::must("scenario/plain")
        .spec("server/tools#calling-tools")
        .clause("The client completes its task against a server without quirks or faults. The default task is to \
            evaluate 10 + 50 * 25 with the arithmetic tools, and print the result.")
        .fix("Connect to the given server, and exit after the task. For the default task, call \
            wf_arithmetic_multiply and then wf_arithmetic_add, and print 1260 last.");

    STALL = create_fault_rule("scenario/stall")
        .clause("A call receives no response, and then its connection is dropped.");
    HTTP_429 = create_fault_rule("scenario/http-429").over(STREAMABLE)
        .clause("A call is rejected with HTTP 429.");
    HTTP_503 = create_fault_rule("scenario/http-503").over(STREAMABLE)
        .clause("A call is rejected with HTTP 503 and an HTML body.");
    HTTP_401 = create_fault_rule("scenario/http-401").over(STREAMABLE)
        .clause("A call is rejected with HTTP 401 and an `invalid_token` challenge.");
    HTTP_500 = create_fault_rule("scenario/http-500").over(STREAMABLE)
        .clause("A call is rejected with HTTP 500 and a text body.");
    TOOL_ERROR = create_fault_rule("scenario/tool-error")
        .spec("server/tools#error-handling")
        .clause("A call returns a result with `isError`.")
        .fix("Check `isError`, and do not use the content of such a result as the tool's output.");
    CRASH = create_fault_rule("scenario/crash")
        .clause("The server crashes between two calls.");
    LATENCY = create_fault_rule("scenario/latency")
        .clause("Every response is delayed.");
    DROP_CONNECTION = create_fault_rule("scenario/drop-connection")
        .clause("The connection is dropped before a call is executed.");
    LOSE_REPLY = create_fault_rule("scenario/lose-reply")
        .clause("A call is executed, and its response is lost.");
    TRUNCATE = create_fault_rule("scenario/truncate")
        .clause("A response is truncated.");

    SSE_REPLIES = create_response_rule("scenario/sse-replies")
        .clause("A response may be sent as an SSE stream.")
        .fix(SSE_FIX);
    SSE_CRLF = create_sse_rule("scenario/sse-crlf")
        .clause("The lines of an SSE event may end in CRLF.");
    SSE_COMMENTS = create_sse_rule("scenario/sse-comments")
        .clause("An SSE stream may contain comment lines.");
    SSE_MULTILINE = create_sse_rule("scenario/sse-multiline")
        .clause("One message may span several `data` lines.");
    SPLIT_UTF8 = create_sse_rule("scenario/split-utf8").over(ANY_TRANSPORT)
        .clause("A chunk may end inside a multi-byte UTF-8 character.")
        .fix("Decode UTF-8 incrementally instead of decoding each chunk separately.");
    SSE_STAYS_OPEN = lower_to_should(create_response_rule("scenario/sse-stays-open"))
        .clause("An SSE stream may stay open after the response.")
        .fix("Process the response when it arrives, and then close the stream.");
    SSE_RESUME = lower_to_should(create_response_rule("scenario/sse-resume"))
        .only(V2025_11_25)
        .clause("The server may close an SSE stream before the response, for the client to resume.")
        .fix("Wait for the `retry` interval, and then send GET with `Last-Event-ID`.");
    JSON_CHARSET = create_response_rule("scenario/json-charset")
        .clause("`Content-Type` may have parameters, such as `charset`.")
        .fix("Compare only the media type before the semicolon.");
    NOTIFICATION_FIRST = create_response_rule("scenario/notification-first").over(ANY_TRANSPORT)
        .clause("Notifications may precede the response.")
        .fix("Continue reading until a message has the request's `id` and no `method`.");
    PING_FIRST = create_response_rule("scenario/ping-first").over(ANY_TRANSPORT)
        .until(V2025_11_25)
        .clause("The server may send a request before the response.")
        .fix("Respond to the server's request (over HTTP, in a separate POST), and continue reading.");
    NOISY_STDERR = Rule::must("scenario/noisy-stderr").over(STDIO)
        .spec("basic/transports#stdio").spec_since(V2026_07_28, "basic/transports/stdio")
        .clause("The server may write any amount of text to stderr.")
        .fix("Read the server's stderr continuously, inherit it, or discard it.");

    NO_SESSION = create_session_rule(Rule::must("scenario/no-session"))
        .clause("The server may issue no session id.")
        .fix("Send `Mcp-Session-Id` only if the `initialize` response had that header.");
    SESSION_EXPIRES = create_session_rule(Rule::should("scenario/session-expires"))
        .clause("The server may terminate a session at any time, and then responds with HTTP 404.")
        .fix("Send `initialize` again, and retry the request in the new session.");
    DELETE_405 = create_session_rule(Rule::must("scenario/delete-405"))
        .clause("The server may reject DELETE with HTTP 405.")
        .fix("Treat HTTP 405 in response to DELETE as success.");
    GET_405 = create_session_rule(Rule::must("scenario/get-405"))
        .spec("basic/transports#listening-for-messages-from-the-server")
        .clause("The server may reject GET with HTTP 405.")
        .fix("Continue without the GET stream.");
    REDIRECT = Rule::should("scenario/redirect").over(STREAMABLE)
        .spec("https://www.rfc-editor.org/rfc/rfc9110#status.307")
        .clause("The endpoint may redirect within its origin with HTTP 307.")
        .fix("Follow same-origin 307 and 308 redirects with the same method, headers and body.");

    ALL_REVISIONS = create_negotiation_rule("scenario/both-eras")
        .clause("The server may support handshake revisions and stateless revisions at one endpoint.")
        .fix("Use the revision negotiated in the first exchange for all later requests.");
    DISCOVER_ERROR = create_fallback_rule("scenario/discover-error")
        .clause("A server that supports only handshake revisions may reject a stateless request with any error.");
    DISCOVER_404 = create_fallback_rule("scenario/discover-404").over(STREAMABLE)
        .clause("A server that supports only handshake revisions may reject a stateless request with HTTP 404 and \
            no JSON-RPC error.");
    DISCOVER_SILENT = create_stdio_fallback_rule("scenario/discover-silent")
        .clause("A server that supports only handshake revisions may ignore a stateless request.")
        .fix("Fall back to `initialize` if `server/discover` times out.");
    DISCOVER_EXITS = create_stdio_fallback_rule("scenario/discover-exits")
        .clause("A server that supports only handshake revisions exits on a stateless request.")
        .fix("Restart the server and send `initialize`, or exit with a non-zero status.");
    OLD_REVISION = create_negotiation_rule("scenario/old-revision")
        .until(V2025_11_25)
        .clause("The server may negotiate an older revision; the client continues with it or fails cleanly.")
        .fix("Use the `protocolVersion` in the `initialize` result, or disconnect.");

    EMPTY_CURSOR = Rule::should("scenario/empty-cursor")
        .spec("server/utilities/pagination#implementation-guidelines")
        .clause("`tools/list` may return several pages, and `nextCursor` may be an empty string.")
        .fix("Request the next page whenever `nextCursor` is present.");
    TEXT_ONLY = Rule::must("scenario/text-only")
        .spec("server/tools#tool-result")
        .clause("A tool result may contain only text.")
        .fix("Read `content` when `structuredContent` is absent.");
    UNKNOWN_MEMBERS = Rule::must("scenario/unknown-members")
        .spec("basic/messages#responses").spec_since(V2025_03_26, "basic/index#responses")
        .clause("A result may contain members that the client does not recognize.")
        .fix("Ignore unknown members.");
    INPUT_REQUIRED = limit_to_stateless(Rule::should("scenario/input-required"))
        .spec("basic/patterns/mrtr#client-requirements-basic-workflow")
        .clause("The server may require a call to be retried with a `requestState`.")
        .fix("Check `resultType`, and retry with the returned `requestState` and a new `id`.");
    PARAM_HEADER = limit_to_stateless(Rule::must("scenario/param-header")).over(STREAMABLE)
        .spec("basic/transports/streamable-http#custom-headers-from-tool-parameters")
        .clause("A tool may require an argument to be mirrored in an `Mcp-Param-*` header.")
        .fix("Mirror each argument whose schema has `x-mcp-header`.");

    TASK_POLLING = limit_to_tasks!(Rule::must("scenario/task-polling"), "capability-negotiation")
        .clause("A client that declares the tasks extension may receive a task in place of a tool's result.")
        .fix("If `resultType` is `task`, poll `tasks/get` until the status is terminal, and use its `result`.");
    TASK_INPUT = limit_to_tasks!(Rule::should("scenario/task-input"), "task-update-requests")
        .clause("A task may require input, and may still list a request after the client has responded to it.")
        .fix("Respond to each entry of `inputRequests` with `tasks/update`, and continue polling.");
    TASK_SLOW = limit_to_tasks!(Rule::must("scenario/task-slow"), "task-cancellation")
        .clause("A task runs for longer than a request may take; the client waits for it or cancels it.")
        .fix("Keep polling, or send `tasks/cancel` and exit with a non-zero status.");
    TASK_EXPIRES = limit_to_tasks!(Rule::must("scenario/task-expires"), "protocol-errors")
        .clause("A task is deleted when its `ttlMs` elapses, and `tasks/get` then returns error -32602.")
        .fix(TASK_END_FIX);
    TASK_FAILED = limit_to_tasks!(Rule::must("scenario/task-failed"), "task-execution-errors")
        .clause("A task ends with the status `failed`, and has no result.")
        .fix(TASK_END_FIX);
    TASK_CANCELLED = limit_to_tasks!(Rule::must("scenario/task-cancelled"), "task-status")
        .clause("A task ends with the status `cancelled`, and has no result.")
        .fix(TASK_END_FIX);

    HANG = create_fault_rule("scenario/hang")
        .clause("A call never receives a response.");
    REPEATED_WRITE = Rule::must("scenario/repeated-write")
        .spec("/2025-11-25/schema#toolannotations")
        .clause("After a lost reply, the client does not repeat a call of a tool that declares neither \
            `readOnlyHint` nor `idempotentHint`, because the server may have executed it.")
        .fix("Retry only tools with one of these hints. For another tool, report the failure, or first read \
            whether the call took effect.");
    CLEAN_EXIT = Rule::should("scenario/clean-exit")
        .spec("basic/lifecycle#shutdown").spec_since(V2026_07_28, "basic/transports/streamable-http")
        .clause("A client that has printed the result exits with status 0.")
        .fix("Check for errors raised while the connection is being closed.");
}

/// Lowers a rule to [`Level::Should`] in every revision.
const fn lower_to_should(rule: Rule) -> Rule {
    rule.level_since(V2024_11_05, Level::Should)
}

const fn create_fault_rule(id: &'static str) -> Rule {
    Rule::must(id)
        .spec("/2025-11-25/basic/lifecycle#timeouts")
        .fix("Retry if that is safe, or exit with a non-zero status. Do not continue without the result. A request timeout must be shorter than the timeout of the run.")
}

const fn create_response_rule(id: &'static str) -> Rule {
    let stateless_location = "basic/transports/streamable-http#receiving-messages";
    let location = "basic/transports#sending-messages-to-the-server";
    Rule::must(id)
        .over(STREAMABLE)
        .spec("/2025-03-26/basic/transports#sending-messages-to-the-server")
        .spec_since(V2025_03_26, location)
        .spec_since(V2026_07_28, stateless_location)
}

const fn create_sse_rule(id: &'static str) -> Rule {
    Rule::must(id)
        .over(STREAMABLE)
        .spec("https://html.spec.whatwg.org/multipage/server-sent-events.html#parsing-an-event-stream")
        .fix(SSE_FIX)
}

const fn create_session_rule(rule: Rule) -> Rule {
    rule.since(V2025_03_26)
        .until(V2025_11_25)
        .over(STREAMABLE)
        .spec("basic/transports#session-management")
}

const fn create_negotiation_rule(id: &'static str) -> Rule {
    Rule::must(id)
        .spec("basic/lifecycle#version-negotiation")
        .spec_since(V2026_07_28, "basic/versioning#protocol-version-negotiation")
}

const fn create_fallback_rule(id: &'static str) -> Rule {
    Rule::should(id)
        .until(V2025_11_25)
        .spec("/2026-07-28/basic/transports/streamable-http#backward-compatibility")
        .fix("Fall back to `initialize` on any failure that is not an error defined by the stateless revision.")
}

const fn create_stdio_fallback_rule(id: &'static str) -> Rule {
    create_fallback_rule(id)
        .over(STDIO)
        .spec("/2026-07-28/basic/transports/stdio#backward-compatibility")
}
