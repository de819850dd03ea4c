//! The encoding of a message, its JSON-RPC envelope, batches and error codes.

use super::{limit_to_handshake, limit_to_stateless, link_to_messages};
use crate::Revision::*;
use crate::conformance::{Level, Rule};

const fn link_to_response_object(rule: Rule) -> Rule {
    rule.spec("https://www.jsonrpc.org/specification#response_object")
}

const fn link_to_error_object(rule: Rule) -> Rule {
    rule.spec("https://www.jsonrpc.org/specification#error_object")
}

rules! {
    UTF8 = Rule::must("encoding/utf-8")
        .spec("https://www.rfc-editor.org/rfc/rfc8259#section-8.1")
        .spec_since(V2025_03_26, "basic/transports")
        .clause("Every message is encoded in UTF-8, with no byte order mark.")
        .fix("Encode output as UTF-8 without a byte order mark, regardless of the locale.");

    FINITE_NUMBERS = Rule::must("encoding/finite-numbers")
        .spec("https://www.rfc-editor.org/rfc/rfc8259#section-6")
        .clause("A message contains no `NaN` or `Infinity`, which are not JSON; a client's parser rejects the \
            entire message.")
        .fix("Replace a non-finite number with null or a string. In Python, `json.dumps(…, allow_nan=False)` \
            detects it.");

    PAIRED_SURROGATES = Rule::compat("encoding/lone-surrogate")
        .spec("https://www.rfc-editor.org/rfc/rfc8259#section-8.2")
        .clause("A string contains no unpaired surrogate escape such as `\\ud83d`; the parsers of the Python and \
            Rust SDKs reject the entire message.")
        .fix("Truncate text at a code point boundary. In JavaScript, call `toWellFormed()` after `slice()`.");

    VERSION = link_to_response_object(Rule::must("jsonrpc/version"))
        .clause(r#"Every message has `"jsonrpc": "2.0"`."#)
        .fix(r#"Add the `jsonrpc` member with the string value `"2.0"`."#);

    MESSAGE_KIND = Rule::must("jsonrpc/message-kind")
        .spec("basic/messages")
        .spec_since(V2025_03_26, "basic#messages")
        .clause("Every message is a JSON object: a response, or a request or notification with a string `method` \
            and an optional `params` object.")
        .fix("Send only JSON-RPC requests, notifications and responses.");

    EXTRA_MEMBERS = link_to_response_object(Rule::compat("jsonrpc/extra-members"))
        .clause("A message has only the top-level members that JSON-RPC defines; the TypeScript SDK discards a \
            message with others.")
        .fix("Move the extra data into `_meta`.");

    RESULT_OR_ERROR = link_to_response_object(Rule::must("jsonrpc/result-or-error"))
        .clause("A response has exactly one of `result` and `error`.")
        .fix("Omit the unused member; do not set it to null.");

    RESULT_OBJECT = link_to_messages!(Rule::must("jsonrpc/result-object"), "responses")
        .clause("`result` is a JSON object.")
        .fix("Return `{}` for an empty result.");

    ERROR_OBJECT = link_to_error_object(Rule::must("jsonrpc/error-object"))
        .clause("`error` is an object with an integer `code` and a string `message`.")
        .fix("Send `code` as an integer and `message` as a string.");

    RESPONSE_ID = link_to_messages!(Rule::must("jsonrpc/response-id"), "responses")
        .clause("A response has the `id` of its request, with the same value and JSON type.")
        .fix("Copy `id` from the request unmodified.");

    REJECTION_ID = link_to_response_object(Rule::should("jsonrpc/rejection-id"))
        .clause("The response to an invalid request has the `id` of that request or, if it could not be read, \
            a null or absent `id`.")
        .fix("Send a null `id` instead of a placeholder.");

    REQUEST_IDS = link_to_messages!(Rule::must("jsonrpc/request-ids"), "requests")
        .clause("Any string or integer is a valid request `id`, including zero, negative, large, empty and \
            non-ASCII values.")
        .fix("Preserve the value and type of `id`, and treat every message that has an `id` as a request.");

    INVALID_ID = link_to_messages!(Rule::should("jsonrpc/invalid-id"), "requests")
        .clause("A request whose `id` is null, or neither a string nor a number, is invalid and returns no result.")
        .fix("Reject the request with error -32600.");

    ANSWERED = link_to_response_object(Rule::must("jsonrpc/answered"))
        .clause("Every request receives a response.")
        .fix("Send a response on every code path of the handler, including error paths.");

    TOOL_WITHIN_TIMEOUT = link_to_response_object(Rule::compat("jsonrpc/tool-finishes"))
        .clause("`tools/call` completes within the timeout, because hosts abort calls that exceed it.")
        .fix("Ensure that the tool returns on every code path; if the tool is only slow, increase the timeout.");

    ANSWERED_IN_TIME = link_to_response_object(Rule::compat("jsonrpc/answered-in-time"))
        .clause("A request other than `tools/call` completes within the timeout, because hosts abort requests \
            that exceed it.")
        .fix("Ensure that the handler responds on every code path; if it is only slow, increase the timeout.");

    SINGLE_RESPONSE = link_to_response_object(Rule::must("jsonrpc/single-response"))
        .clause("A request receives only one response.")
        .fix("Return from the handler after sending the first response.");

    CONCURRENT = link_to_response_object(Rule::should("jsonrpc/concurrent-requests"))
        .spec_since(V2026_07_28, "basic#statelessness")
        .clause("Each of several concurrent requests is served.")
        .fix("Key state by request `id`, and queue requests that cannot run concurrently.");

    STAYS_AVAILABLE = link_to_response_object(Rule::must("jsonrpc/stays-up"))
        .clause("The server continues to respond to valid requests.")
        .fix("Convert the failure to an error response, and continue reading input.");

    SURVIVES_INVALID = Rule::should("jsonrpc/survives-invalid-input")
        .spec("https://www.jsonrpc.org/specification#examples")
        .clause("The server continues to respond after a message that a conforming client does not send.")
        .fix("Catch the exception, reject or ignore the message, and continue reading input.");

    NOTIFICATION_UNANSWERED = Rule::must("jsonrpc/notification-unanswered")
        .spec("https://www.jsonrpc.org/specification#notification")
        .clause("A notification receives no response, even if its `method` is unknown.")
        .fix("Do not respond to a message that has no `id`.");

    NOTIFICATION_ID = link_to_messages!(Rule::must("jsonrpc/notification-id"), "notifications")
        .clause("A notification has no `id`.")
        .fix("Omit `id`; do not set it to null.");

    SERVER_REQUEST_ID = limit_to_handshake(link_to_messages!(Rule::must("jsonrpc/server-request-id"), "requests"))
        .clause("A request from the server has a string or integer `id` that is unique within the session.")
        .fix("Generate each `id` from a per-session counter.");

    OPTIONAL_PARAMS = limit_to_handshake(link_to_messages!(Rule::must("jsonrpc/optional-params"), "requests"))
        .clause("A request with no required parameters is accepted with or without `params`.")
        .fix("Treat absent `params` as `{}`.");

    STRUCTURED_PARAMS = Rule::should("jsonrpc/structured-params")
        .spec("https://www.jsonrpc.org/specification#parameter_structures")
        .clause("A request whose `params` is neither an object nor an array is invalid and returns no result.")
        .fix("Reject the request with error -32600 or -32602.");

    REQUEST_META = link_to_messages!(Rule::should("jsonrpc/request-meta"), "requests")
        .level_since(V2025_06_18, Level::Must)
        .spec_since(V2025_06_18, "basic#general-fields")
        .clause("A request with client-defined keys in `_meta` is accepted.")
        .fix("Ignore unknown keys in `_meta`.");

    UNKNOWN_METHOD = link_to_error_object(Rule::should("jsonrpc/unknown-method"))
        .level_since(V2026_07_28, Level::Must)
        .spec_since(V2026_07_28, "schema#methodnotfounderror")
        .clause("A request with an unknown `method` returns error -32601.")
        .fix("Return error -32601 when no handler matches `method`.");

    METHOD_CASE = Rule::should("jsonrpc/method-case")
        .spec("https://www.jsonrpc.org/specification#conventions")
        .clause("Method names are case-sensitive.")
        .fix("Return error -32601 unless a handler matches `method` exactly.");

    PARSE_ERROR = link_to_error_object(Rule::should("jsonrpc/parse-error"))
        .clause("Invalid JSON is rejected, and a JSON-RPC error for it has code -32700.")
        .fix("Return error -32700 without a request `id`.");

    INVALID_REQUEST = Rule::should("jsonrpc/invalid-request")
        .spec("https://www.jsonrpc.org/specification#request_object")
        .clause("Valid JSON that is not a valid request is rejected.")
        .fix("Validate `jsonrpc`, `id`, `method` and `params` before dispatching.");

    INVALID_REQUEST_CODE = link_to_error_object(Rule::should("jsonrpc/invalid-request-code"))
        .clause("The JSON-RPC error for an invalid request has code -32600.")
        .fix("Use -32600 for valid JSON that is not a valid request.");

    MALFORMED_ANSWERED = Rule::should("jsonrpc/malformed-answered")
        .spec("https://www.jsonrpc.org/specification#examples")
        .clause("A malformed message receives an error response; the server neither ignores it nor fails.")
        .fix("Return error -32700 or -32600, with status 400 over HTTP.");

    BATCH_SERVED = Rule::must("batch/served")
        .only(V2025_03_26)
        .spec("basic#batching")
        .clause("A JSON-RPC batch is accepted, and each request in it receives a response.")
        .fix("Handle arrays of messages, or do not negotiate 2025-03-26, the only revision that requires them.");

    BATCH_OF_NOTIFICATIONS = Rule::must("batch/notifications")
        .only(V2025_03_26)
        .spec("https://www.jsonrpc.org/specification#batch")
        .clause("A batch that contains only notifications receives no response, not even an empty array.")
        .fix("Send no JSON-RPC response; over HTTP, respond with status 202.");

    BATCH_EMPTY = Rule::should("batch/empty")
        .only(V2025_03_26)
        .spec("https://www.jsonrpc.org/specification#batch")
        .clause("An empty batch returns a single error with code -32600.")
        .fix("Reject `[]` as an invalid request.");

    BATCH_NOT_SENT = Rule::must("batch/not-sent")
        .since(V2025_06_18)
        .spec("basic#messages")
        .clause("The server sends no JSON-RPC batches, which this revision does not allow.")
        .fix("Send each message as a separate JSON object.");

    RESERVED_CODES = link_to_error_object(Rule::should("errors/reserved-codes"))
        .clause("An error `code` from -32768 to -32100 is used only if JSON-RPC defines it.")
        .fix("Choose application-defined codes outside the range -32768 to -32000.");

    MCP_CODES = limit_to_stateless(Rule::must("errors/mcp-codes"))
        .spec("basic#error-codes")
        .clause("An error `code` from -32099 to -32020 is used only if this revision defines it, and the retired \
            code -32002 is not used.")
        .fix("Use a standard code, or an application-defined code outside -32768 to -32000. Replace -32002 \
            with -32602.");

    CODE_SEMANTICS = limit_to_stateless(Rule::must("errors/code-meaning"))
        .spec("basic#error-codes")
        .clause("Error -32020 is used only for a header mismatch, and error -32022 only for an unsupported \
            protocol version.")
        .fix("Use -32602 or an application-defined code for other failures.");

    LEGACY_CODES = limit_to_stateless(Rule::should("errors/legacy-codes"))
        .spec("basic#error-codes")
        .clause("The legacy error codes -32019 to -32000 are not used.")
        .fix("Use a standard code, or an application-defined code outside -32768 to -32000.");
}
