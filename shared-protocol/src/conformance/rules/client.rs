//! Rules for clients. The reference server validates them against the requests that it receives.

use super::{limit_to_handshake, limit_to_stateless, limit_to_tasks};
use crate::Revision::*;
use crate::Transport;
use crate::conformance::{Level, Rule};

const HTTP: &[Transport] = &[Transport::Http];

const fn create_session_rule(rule: Rule) -> Rule {
    rule.since(V2025_03_26)
        .until(V2025_11_25)
        .over(HTTP)
        .spec("basic/transports#session-management")
}

const fn create_handshake_rule(rule: Rule) -> Rule {
    rule.until(V2025_11_25)
        .spec("basic/lifecycle#initialization")
}

rules! {
    VALID_MESSAGE = Rule::must("client/valid-message")
        .spec("basic/messages").spec_since(V2025_03_26, "basic/index#messages")
        .clause("Every message is UTF-8 encoded JSON-RPC 2.0, and a request's `id` is a string or an integer.")
        .fix(r#"Send `"jsonrpc": "2.0"`, a string `method`, an object as `params`, and no null `id`."#);
    NO_BATCH = Rule::must("client/no-batch")
        .since(V2025_06_18)
        .spec("basic/transports#sending-messages-to-the-server")
        .spec_since(V2026_07_28, "basic/transports/streamable-http#sending-messages")
        .clause("The client sends no JSON-RPC batches.")
        .fix("Send each message separately.");
    UNIQUE_ID = Rule::must("client/unique-id")
        .spec("basic/messages#requests").spec_since(V2025_03_26, "basic/index#requests")
        .clause("A request `id` is unique within its session or, without a session, among the pending requests.")
        .fix("Generate each `id` from a counter.");
    NO_RESPONSES = limit_to_stateless(Rule::must("client/no-responses"))
        .spec("basic/transports/streamable-http#sending-messages")
        .clause("The client sends only requests and notifications, never responses.")
        .fix("Retry the original request with the requested input in `inputResponses`.");
    RESPONSE_ID = limit_to_handshake(Rule::must("client/response-id"))
        .spec("basic/messages#responses").spec_since(V2025_03_26, "basic/index#responses")
        .clause("A response has the `id` of a request from the server, and a notification receives no response.")
        .fix("Copy the request's `id` with its JSON type, and respond only to messages that have an `id`.");

    INITIALIZE_FIRST = create_handshake_rule(Rule::must("client/initialize-first"))
        .clause("The first request other than `ping` is `initialize`.")
        .fix("Send `initialize` and wait for its result.");
    INITIALIZE_PARAMS = create_handshake_rule(Rule::must("client/initialize-params"))
        .clause("`initialize` has `protocolVersion`, `capabilities`, and `clientInfo` with `name` and `version`.")
        .fix("Send `protocolVersion`, `capabilities` and `clientInfo`.");
    INITIALIZE_NOT_BATCHED = Rule::must("client/initialize-alone")
        .only(V2025_03_26)
        .spec("basic/lifecycle#initialization")
        .clause("`initialize` is not part of a batch.")
        .fix("Send `initialize` as a separate message.");
    INITIALIZE_AWAITED = create_handshake_rule(Rule::should("client/initialize-awaited"))
        .clause("The client sends no request other than `ping` while `initialize` is pending.")
        .fix("Wait for the result of `initialize`.");
    INITIALIZED = create_handshake_rule(Rule::must("client/initialized"))
        .clause("After `initialize` succeeds, the client sends `notifications/initialized`.")
        .fix("Send `notifications/initialized` before any other request.");
    INITIALIZE_NOT_CANCELLED = limit_to_handshake(Rule::must("client/initialize-not-cancelled"))
        .spec("basic/utilities/cancellation#behavior-requirements")
        .clause("The client never sends `notifications/cancelled` for `initialize`.")
        .fix("Close the connection to abort the handshake.");
    DECLARED_CAPABILITIES = Rule::should("client/declared-capabilities")
        .level_since(V2025_06_18, Level::Must).until(V2025_11_25)
        .spec("basic/lifecycle#operation")
        .clause("The client uses only capabilities that were declared in the handshake.")
        .fix("Check the server's `capabilities` before using a feature, and declare the client's own capabilities.");
    PING_ANSWERED = limit_to_handshake(Rule::must("client/ping-answered"))
        .spec("basic/utilities/ping#behavior-requirements")
        .clause("The client responds promptly to a `ping` from the server, with an empty result.")
        .fix("Handle server requests on every stream, including while a response is pending.");
    CANCELS_OWN_REQUEST = Rule::must("client/cancels-own-request")
        .spec("basic/utilities/cancellation#behavior-requirements")
        .spec_since(V2026_07_28, "basic/patterns/cancellation#behavior-requirements")
        .clause("`notifications/cancelled` refers to a request that the client sent.")
        .fix("Set `requestId` to the request's `id`, with the same JSON type.");
    TIMEOUT_CANCELLED = Rule::should("client/timeout-cancelled")
        .since(V2025_03_26)
        .spec("basic/lifecycle#timeouts").spec_since(V2026_07_28, "basic/patterns/cancellation#timeouts")
        .clause("A request that receives no response times out and is then cancelled.")
        .fix("Set a timeout on each request, and send `notifications/cancelled` when it expires.");
    PROGRESS_TOKEN = Rule::must("client/progress-token")
        .spec("basic/utilities/progress#progress-flow")
        .spec_since(V2026_07_28, "basic/patterns/progress#progress-flow")
        .clause("A `progressToken` is a string or an integer, and is unique among the active requests.")
        .fix("Use the request's `id` as its `progressToken`.");
    ROOT_URI = Rule::must("client/root-uri")
        .spec("client/roots#root")
        .clause("The `uri` of a root is a `file://` URI.")
        .fix("Convert each path to a `file://` URI.");

    REQUEST_META = limit_to_stateless(Rule::must("client/request-meta"))
        .spec("basic/index#meta")
        .clause("Every request has the protocol version and the client capabilities in `_meta`.")
        .fix("Add `io.modelcontextprotocol/protocolVersion` and `io.modelcontextprotocol/clientCapabilities`.");
    CLIENT_INFO = limit_to_stateless(Rule::should("client/client-info"))
        .spec("basic/index#meta")
        .clause("Every request identifies the client in `_meta`.")
        .fix("Add `io.modelcontextprotocol/clientInfo`, with `name` and `version`.");
    REQUEST_STATE = limit_to_stateless(Rule::must("client/request-state"))
        .spec("basic/patterns/mrtr#client-requirements-basic-workflow")
        .clause("A retry after an `input_required` result has a new `id` and the unmodified `requestState`.")
        .fix("Copy `requestState` unchanged from the result to the retry's `params`.");
    INPUT_RESPONSES = limit_to_stateless(Rule::must("client/input-responses"))
        .spec("basic/patterns/mrtr#client-requirements-basic-workflow")
        .clause("A retry after an `input_required` result contains the requested input.")
        .fix("Add an entry to `inputResponses` for each key of `inputRequests`.");

    ACCEPT = Rule::must("client/accept")
        .since(V2025_03_26).over(HTTP)
        .spec("basic/transports#sending-messages-to-the-server")
        .spec_since(V2026_07_28, "basic/transports/streamable-http#sending-messages")
        .clause("`Accept` lists `application/json` and `text/event-stream` on a POST, and `text/event-stream` on \
            a GET.")
        .fix("Send `Accept: application/json, text/event-stream`, and support both response types.");
    VERSION_HEADER = Rule::must("client/version-header")
        .since(V2025_06_18).until(V2025_11_25).over(HTTP)
        .spec("basic/transports#protocol-version-header")
        .clause("Every HTTP request after `initialize` has an `MCP-Protocol-Version` header.")
        .fix("Send the `protocolVersion` of the `initialize` result in `MCP-Protocol-Version`.");
    NEGOTIATED_VERSION = Rule::should("client/negotiated-version")
        .since(V2025_06_18).until(V2025_11_25).over(HTTP)
        .spec("basic/transports#protocol-version-header")
        .clause("`MCP-Protocol-Version` contains the negotiated version.")
        .fix("Send the `protocolVersion` of the `initialize` result, not that of the request.");
    HEADERS_MATCH_BODY = Rule::must("client/headers-match-body")
        .since(V2026_07_28).over(HTTP)
        .spec("basic/transports/streamable-http#request-metadata")
        .clause("`MCP-Protocol-Version`, `Mcp-Method` and `Mcp-Name` match the request body.")
        .fix("Derive the three headers from each request's body.");
    PARAM_HEADERS = Rule::must("client/param-headers")
        .since(V2026_07_28).over(HTTP)
        .spec("basic/transports/streamable-http#custom-headers-from-tool-parameters")
        .clause("An argument whose schema has `x-mcp-header` is mirrored in an `Mcp-Param-*` header.")
        .fix("Read the `x-mcp-header` annotations in the tool's `inputSchema`, and mirror those arguments.");
    INVALID_TOOL_REJECTED = Rule::must("client/invalid-tool-rejected")
        .since(V2026_07_28).over(HTTP)
        .spec("basic/transports/streamable-http#schema-extension")
        .clause("The client does not use a tool that has an invalid `x-mcp-header` annotation.")
        .fix("Validate the annotations in the `tools/list` result, and exclude each invalid tool.");
    TOKEN_NOT_IN_URL = Rule::must("client/token-not-in-url")
        .since(V2025_03_26).over(&[Transport::Http, Transport::Sse])
        .spec("basic/authorization#token-requirements")
        .clause("An access token is never sent in the query string.")
        .fix("Send the token in the `Authorization: Bearer` header.");

    SESSION_ID = create_session_rule(Rule::must("client/session-id"))
        .clause("If the server issued an `Mcp-Session-Id`, every later request includes it.")
        .fix("Store `Mcp-Session-Id` from the `initialize` response, and send it with every request.");
    NEW_SESSION = create_session_rule(Rule::must("client/new-session-after-404"))
        .clause("After HTTP 404 for its session, the client sends a new `initialize` without `Mcp-Session-Id`.")
        .fix("On HTTP 404, discard the session id, send `initialize`, and retry the request.");
    SESSION_DELETED = create_session_rule(Rule::should("client/session-deleted"))
        .clause("The client terminates a session that it no longer needs with DELETE.")
        .fix("Send DELETE with `Mcp-Session-Id` before exiting.");
    STREAM_RESUMED = Rule::should("client/stream-resumed")
        .only(V2025_11_25).over(HTTP)
        .spec("basic/transports#sending-messages-to-the-server")
        .clause("The client resumes an SSE stream that the server closes before the response.")
        .fix("Send GET with the `id` of the last event in `Last-Event-ID`.");
    RETRY_RESPECTED = Rule::must("client/retry-respected")
        .only(V2025_11_25).over(HTTP)
        .spec("basic/transports#sending-messages-to-the-server")
        .clause("The client waits for the interval in the SSE `retry` field before it reconnects.")
        .fix("Store the last `retry` value, and wait that many milliseconds.");

    CURSOR_OPAQUE = Rule::must("client/cursor-opaque")
        .spec("server/utilities/pagination#implementation-guidelines")
        .clause("A cursor is opaque: the client returns it unmodified, in the same session, and does not interpret \
            its value.")
        .fix("Send `nextCursor` unchanged as `cursor` whenever it is present, even if it is empty.");
    PAGES_FOLLOWED = Rule::should("client/pages-followed")
        .spec("server/utilities/pagination#implementation-guidelines")
        .clause("The client requests pages until a result has no `nextCursor`.")
        .fix("Repeat the request with `cursor` while the result has `nextCursor`.");

    TASK_POLL_INTERVAL = limit_to_tasks!(Rule::should("client/task-poll-interval"), "task-polling")
        .clause("The client polls a task no more often than its latest `pollIntervalMs` suggests.")
        .fix("Read `pollIntervalMs` from every result, and wait that long before the next `tasks/get`.");
    TASK_FOLLOWED = limit_to_tasks!(Rule::should("client/task-followed"), "task-polling")
        .clause("The client follows a task until it has a terminal status, expires or is cancelled.")
        .fix("Keep polling, or send `tasks/cancel` before abandoning the task.");
    TASK_INPUT_KEYS = limit_to_tasks!(Rule::must("client/task-input-keys"), "task-update-requests")
        .clause("Each key of `inputResponses` in `tasks/update` is a key of the task's `inputRequests`.")
        .fix("Store each response under the key of its request.");
    TASK_INPUT_ONCE = limit_to_tasks!(Rule::should("client/task-input-once"), "task-update-requests")
        .clause("The client responds to each input request of a task once, even if a later poll repeats it.")
        .fix("Track the answered keys of each task, and ignore them in later `inputRequests`.");
    TASK_CANCEL_METHOD = limit_to_tasks!(Rule::must("client/task-cancel-method"), "task-cancellation")
        .clause("The client cancels a task with `tasks/cancel`, never with `notifications/cancelled`.")
        .fix("Once a call has returned a task, send `tasks/cancel` with its `taskId`.");
}
