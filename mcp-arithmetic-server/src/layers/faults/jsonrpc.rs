//! Faults that violate the rules on JSON-RPC, encoding and batches.

use shared_protocol::conformance::rules::jsonrpc::*;

use super::support::*;

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        create_fault(&UTF8, [Method::TOOLS_LIST])
            .description("Writes a Latin-1 byte in a tool description")
            .on_frame(|_, bytes| bytes.replace(r#""description":""#, b"\"description\":\"\xC4")),
        Layer::from_rule(&UTF8)
            .name("encoding/utf-8/bom")
            .description("Writes a byte order mark before each message")
            .on_frame(|_, bytes| bytes.replace("{", "\u{feff}{")),
        create_fault(&FINITE_NUMBERS, [Method::TOOLS_CALL])
            .description("Writes `NaN` in the result of tools/call")
            .on_frame(|_, bytes| bytes.replace(r#""content":"#, r#""mean":NaN,"content":"#)),
        create_fault(&PAIRED_SURROGATES, [Method::TOOLS_LIST])
            .description("Writes half of a surrogate pair in a tool description")
            .on_frame(|_, bytes| bytes.replace(r#""description":""#, r#""description":"\ud83d "#)),
        Layer::from_rule(&VERSION)
            .description("Omits the `jsonrpc` member")
            .on_message(|_, message| message.remove("/jsonrpc")),
        Layer::from_rule(&VERSION)
            .name("jsonrpc/version/in-errors")
            .description("Sends `jsonrpc` as a number in error responses")
            .on_message(set_if_present("/error", "/jsonrpc", json!(2.0))),
        create_fault(&MESSAGE_KIND, [Method::TOOLS_LIST])
            .description("Sends a notification with an array as `params`")
            .send_notification("notifications/message", json!(["info", "listing"])),
        Layer::from_rule(&EXTRA_MEMBERS)
            .description("Adds a top-level `timestamp` member to responses")
            .when(|call| call.is_request())
            .on_message(|_, message| message.set("/timestamp", 0)),
        Layer::from_rule(&RESULT_OR_ERROR)
            .description("Adds `error: null` to successful responses")
            .on_message(set_if_present("/result", "/error", Value::Null)),
        create_fault(&RESULT_OR_ERROR, [Method::PING])
            .name("jsonrpc/result-or-error/neither")
            .description("Omits `result` from the response to ping")
            .revisions(Revision::has_handshake)
            .on_message(|_, message| message.remove("/result")),
        create_fault(&RESULT_OBJECT, [Method::TOOLS_LIST])
            .description("Returns an array as the result of tools/list")
            .on_result(|_, result| *result = result["tools"].take()),
        Layer::from_rule(&ERROR_OBJECT)
            .description("Sends error codes as strings")
            .on_error(|_, error| error["code"] = error["code"].to_string().into()),
        Layer::from_rule(&ERROR_OBJECT)
            .name("jsonrpc/error-object/no-message")
            .description("Omits `message` from errors")
            .on_error(|_, error| error.remove("/message")),
        Layer::from_rule(&RESPONSE_ID)
            .description("Converts numeric response ids to strings")
            .on_message(|_, message| {
                if !message.contains("/method") && message.get_or_null("/id").is_number() {
                    message["id"] = message["id"].to_string().into()
                }
            }),
        Layer::from_rule(&RESPONSE_ID)
            .name("jsonrpc/response-id/null-in-errors")
            .description("Sends a null id in error responses")
            .on_message(set_if_present("/error", "/id", Value::Null)),
        Layer::from_rule(&REJECTION_ID)
            .description("Sends a placeholder id in the error for invalid JSON")
            .on_message(|_, message| {
                if message.get_or_null("/error/code") == code::PARSE_ERROR {
                    message.set("/id", "server-error")
                }
            }),
        Layer::from_rule(&REQUEST_IDS)
            .description("Treats a request with id 0 as a notification")
            .when(|call| call.id() == 0)
            .on_request(Call::ignore_request),
        Layer::from_rule(&INVALID_ID)
            .description("Accepts a request with a null id")
            .when(|call| call.is_request() && call.id().is_null())
            .on_request(|call| call.return_result(json!({}))),
        create_fault(&ANSWERED, [Method::TOOLS_LIST])
            .description("Accepts tools/list and never responds")
            .on_request(Call::ignore_request),
        Layer::from_rule(&TOOL_WITHIN_TIMEOUT)
            .description("Never completes a call to wf_arithmetic_sqrt")
            .when(|call| call.name() == "wf_arithmetic_sqrt")
            .on_request(Call::hang_connection),
        create_fixture_fault(&ANSWERED_IN_TIME, [Method::PROMPTS_GET])
            .description("Never completes prompts/get for test_prompt_with_image")
            .when(|call| call.name() == "test_prompt_with_image")
            .on_request(Call::hang_connection),
        create_fault(&SINGLE_RESPONSE, [Method::TOOLS_LIST])
            .description("Responds to tools/list twice")
            .on_message(|call, message| call.append_message(message.clone())),
        create_fault(&CONCURRENT, [Method::PING, Method::DISCOVER])
            .description("Rejects a request while another is in flight")
            .transports(HTTP)
            .on_request(reject_if_busy)
            .on_head(|call, _| {
                if call.exchange_state == true {
                    call.state = false.into()
                }
            }),
        create_fault(&STAYS_AVAILABLE, [Method::TOOLS_CALL])
            .description("Crashes on tools/call")
            .on_request(Call::simulate_crash),
        Layer::from_rule(&SURVIVES_INVALID)
            .description("Crashes on invalid JSON")
            .when(|call| call.is_invalid_json())
            .on_request(Call::simulate_crash),
        Layer::from_rule(&NOTIFICATION_UNANSWERED)
            .description("Responds to an unknown notification with an error")
            .when(|call| call.is_notification() && call.method().contains("example"))
            .on_request(|call| call.return_error(code::METHOD_NOT_FOUND, "Method not found")),
        create_fixture_fault(&NOTIFICATION_ID, ANY_METHOD)
            .description("Adds a null id to notifications")
            .on_message(|_, message| {
                if message.contains("/method") && !message.contains("/id") {
                    message.set("/id", Value::Null)
                }
            }),
        create_fault(&SERVER_REQUEST_ID, [Method::TOOLS_LIST])
            .description("Uses id 1 for every server request")
            .revisions(Revision::has_server_requests)
            .send_message(json!({"jsonrpc": "2.0", "id": 1, "method": "ping"}))
            .send_message(json!({"jsonrpc": "2.0", "id": 1, "method": "ping"})),
        create_fault(&OPTIONAL_PARAMS, [Method::TOOLS_LIST])
            .description("Rejects tools/list without `params`")
            .when(|call| !call.message().contains("/params"))
            .on_request(|call| call.return_error(code::INVALID_PARAMS, "params is required")),
        Layer::from_rule(&STRUCTURED_PARAMS)
            .description("Accepts a request with a string as `params`")
            .when(|call| call.get_param("").is_string())
            .on_request(|call| call.return_result(json!({}))),
        Layer::from_rule(&REQUEST_META)
            .description("Rejects unknown `_meta` keys")
            .when(|call| {
                let meta = call.get_param("/_meta").as_object();
                meta.is_some_and(|meta| meta.keys().any(|key| key.starts_with("com.")))
            })
            .on_request(|call| call.return_error(code::INVALID_PARAMS, "unknown key in _meta")),
        Layer::from_rule(&UNKNOWN_METHOD)
            .description("Returns -32603 for an unknown method")
            .on_error(|_, error| replace_code(error, code::METHOD_NOT_FOUND, code::INTERNAL_ERROR)),
        Layer::from_rule(&METHOD_CASE)
            .description("Matches method names case-insensitively")
            .methods([Method::new("PING"), Method::new("SERVER/DISCOVER")])
            .on_request(|call| call.edit_request()["method"] = call.method().to_lowercase().into()),
        Layer::from_rule(&PARSE_ERROR)
            .description("Returns -32603 for invalid JSON")
            .on_error(|_, error| replace_code(error, code::PARSE_ERROR, code::INTERNAL_ERROR)),
        Layer::from_rule(&INVALID_REQUEST)
            .description("Accepts a request with any `jsonrpc` value")
            .when(|call| call.is_request())
            .on_request(|call| call.edit_request().set("/jsonrpc", "2.0")),
        Layer::from_rule(&INVALID_REQUEST_CODE)
            .description("Returns -32700 for an invalid request")
            .on_error(|_, error| replace_code(error, code::INVALID_REQUEST, code::PARSE_ERROR)),
        Layer::from_rule(&MALFORMED_ANSWERED)
            .description("Ignores invalid JSON")
            .when(|call| call.is_invalid_json())
            .on_request(Call::ignore_request),
        Layer::from_rule(&BATCH_SERVED)
            .description("Rejects batches")
            .when(|call| call.is_batch())
            .reject_request(400, code::INVALID_REQUEST, "batches are not supported"),
        Layer::from_rule(&BATCH_SERVED)
            .name("batch/served/first-only")
            .description("Handles only the first request of a batch")
            .when(|call| call.is_batch())
            .on_request(|call| {
                if let Value::Array(batch) = call.edit_request() {
                    batch.truncate(1)
                }
            }),
        Layer::from_rule(&BATCH_OF_NOTIFICATIONS)
            .description("Returns an empty array for a batch of notifications")
            .when(|call| call.message().contains("/0") && !call.message().contains("/0/id"))
            .on_request(|call| call.return_message(json!([]))),
        Layer::from_rule(&BATCH_EMPTY)
            .description("Ignores an empty batch")
            .when(|call| *call.message() == json!([]))
            .on_request(Call::ignore_request),
        create_fault(&BATCH_NOT_SENT, [Method::TOOLS_LIST])
            .description("Wraps the response to tools/list in an array")
            .on_message(|_, message| *message = json!([message.take()])),
        create_code_fault(&RESERVED_CODES, 200, -32500)
            .description("Returns -32500 if `arguments` is a string"),
        create_code_fault(&MCP_CODES, 200, -32050)
            .description("Returns -32050 if `arguments` is a string"),
        create_code_fault(&CODE_SEMANTICS, 400, code::HEADER_MISMATCH)
            .description("Returns -32020 if `arguments` is a string"),
        create_code_fault(&LEGACY_CODES, 200, -32000)
            .description("Returns -32000 if `arguments` is a string"),
    ]
}

/// Creates a fault that returns `code` with the HTTP `status` if `arguments` is a string.
///
/// The specification prescribes no error code for this case, so a wrong code violates only one rule.
fn create_code_fault(rule: &'static Rule, status: u16, code: i64) -> Layer {
    Layer::from_rule(rule)
        .when(|call| call.get_param("/arguments").is_string())
        .reject_request(status, code, "invalid arguments")
}

/// Returns a hook that sets `pointer` to `value` in each message that has `member`.
fn set_if_present(member: &'static str, pointer: &'static str, value: Value) -> impl Hook<Value> {
    move |_: &mut Call, message: &mut Value| {
        if message.contains(member) {
            message.set(pointer, value.clone())
        }
    }
}

/// Delays each request so that a concurrent request arrives while the busy flag is set.
fn reject_if_busy(call: &mut Call) {
    if call.state == true {
        return call.return_error(code::INTERNAL_ERROR, "another request is in flight");
    }
    (call.state, call.exchange_state) = (true.into(), true.into());
    call.add_delay(Duration::from_millis(150));
}
