//! Faults that violate the rules on tools.

use shared_protocol::conformance::rules::tools::*;

use super::support::*;

const ADD: &str = "wf_arithmetic_add";

pub(super) fn create_faults() -> Vec<Layer> {
    let error_result = json!({"content": [], "isError": true});
    let unresolvable_ref = json!({"$ref": "#/$defs/gone"});
    let mirrored_password = json!({"type": "string", "x-mcp-header": "Password"});
    vec![
        create_fault(&NAME_FORMAT, [Method::TOOLS_LIST])
            .description("Lists a tool with spaces in its name")
            .add_tool("add two numbers", json!({})),
        create_fault(&NAMES_UNIQUE, [Method::TOOLS_LIST])
            .description("Lists a tool twice")
            .on_result(|_, result| result.push("/tools", result["tools"][0].clone())),
        create_fault(&CASE_SENSITIVE, [Method::TOOLS_CALL])
            .description("Matches tool names case-insensitively")
            .on_request(|call| {
                if let Some(name) = call.get_param("/name").as_str().map(str::to_lowercase) {
                    call.edit_request().replace("/params/name", name)
                }
            }),
        create_fault(&ORDER, [Method::TOOLS_LIST])
            .description("Changes the order of the tools on each request")
            .on_result(|call, result| {
                let tools = result.get_items_mut("/tools");
                tools.rotate_left(call.match_count as usize % tools.len().max(1));
            }),
        create_fault(&INPUT_SCHEMA, [Method::TOOLS_LIST])
            .description("Declares an argument of type `float`")
            .add_argument(json!({"type": "float"})),
        create_fault(&OUTPUT_SCHEMA, [Method::TOOLS_LIST])
            .description("Has an unresolvable $ref in an output schema")
            .replace_in_result("/tools/0/outputSchema/properties/result", unresolvable_ref),
        create_fault(&SELF_CONTAINED, [Method::TOOLS_LIST])
            .description("Has a remote $ref in an input schema")
            .add_argument(json!({"$ref": "https://example.invalid/number.json"})),
        create_fault(&PATTERNS, [Method::TOOLS_LIST])
            .description("Has a `pattern` with a named group in Python's syntax")
            .add_argument(json!({"type": "string", "pattern": "^(?P<id>[a-z]+)$"})),
        create_fault(&HEADER_ANNOTATION, [Method::TOOLS_LIST])
            .description("Mirrors a floating-point argument in a header")
            .add_argument(json!({"type": "number", "x-mcp-header": "Scale"})),
        create_fault(&HEADER_SECRET, [Method::TOOLS_LIST])
            .description("Mirrors a password in a header")
            .add_tool("sign_in", json!({"password": mirrored_password})),
        create_fault(&CALLS_SERVED, [Method::TOOLS_CALL])
            .description("Rejects every `tools/call` with -32600")
            .on_request(|call| call.return_error(code::INVALID_REQUEST, "initialize is required")),
        create_fault(&CALLABLE, [Method::TOOLS_LIST])
            .description("Lists a tool that does not exist")
            .replace_in_result("/tools/0/name", "ghost"),
        create_fault(&UNKNOWN_REJECTED, [Method::TOOLS_CALL])
            .description("Returns success for a call to an unknown tool")
            .on_message(replace_unknown_tool_error(create_text_result("Done."))),
        create_fault(&UNKNOWN_ERROR, [Method::TOOLS_CALL])
            .description("Reports an unknown tool with `isError`")
            .on_message(replace_unknown_tool_error(error_result)),
        create_fault(&MALFORMED_REJECTED, [Method::TOOLS_CALL])
            .description("Returns success if `arguments` is a string")
            .accept_string_param("/arguments"),
        create_fixture_fault(&ARGUMENTS_OPTIONAL, [Method::TOOLS_CALL])
            .description("Rejects a call without `arguments`")
            .when(|call| call.name().starts_with("test_") && call.get_param("/arguments").is_null())
            .on_request(|call| call.return_error(code::INVALID_PARAMS, "arguments: Required")),
        create_fault(&VALIDATES_INPUT, [Method::TOOLS_CALL])
            .description("Accepts an object as `number1`")
            .when(|call| call.name() == ADD && call.get_param("/arguments/number1").is_object())
            .on_request(|call| call.edit_request().set("/params/arguments/number1", 0)),
        create_fault(&ENFORCES_CONSTRAINTS, [Method::TOOLS_CALL])
            .description("Defaults a missing `number1` to 0")
            .when(|call| call.name() == ADD && call.get_param("/arguments").is_object())
            .on_request(|call| {
                if call.get_param("/arguments/number1").is_null() {
                    call.edit_request().set("/params/arguments/number1", 0)
                }
            }),
        create_input_error_fault(code::INTERNAL_ERROR, "undefined is not a number")
            .description("Returns -32603 for a missing `number1`"),
        create_input_error_fault(code::INVALID_PARAMS, "number1 is required")
            .name("tools/input-error/invalid-params")
            .description("Returns -32602 for a missing `number1` in 2025-11-25"),
        create_fault(&ERRORS_IN_RESULT, [Method::TOOLS_CALL])
            .description("Reports division by zero as a protocol error")
            .when(|call| call.get_param("/arguments/number2") == 0)
            .on_message(|_, message| {
                if message.get_or_null("/result/isError") == true {
                    message.set_error(code::INTERNAL_ERROR, "Division by zero")
                }
            }),
        create_fault(&STRUCTURED_PRESENT, [Method::TOOLS_CALL])
            .description("Declares `outputSchema` but returns only text")
            .on_result(|_, result| result.remove("/structuredContent")),
        create_fault(&STRUCTURED_CONFORMS, [Method::TOOLS_CALL])
            .description("Omits a required member from `structuredContent`")
            .on_result(|_, result| result.remove("/structuredContent/exact")),
        create_fault(&STRUCTURED_AS_TEXT, [Method::TOOLS_CALL])
            .description("Returns `structuredContent` without text content")
            .on_result(|_, result| {
                if result.contains("/structuredContent") {
                    result.remove("/content/*")
                }
            }),
        create_unimplemented_fault(&EMBEDS_DECLARED, method::RESOURCES_LIST)
            .description("Embeds resources without declaring the capability")
            .required_option(ServerOption::Fixtures)
            .on_result(|_, result| result.remove("/capabilities/resources")),
    ]
}

/// Creates a fault that returns a JSON-RPC error for an addition without `number1`.
fn create_input_error_fault(code: i64, message: &'static str) -> Layer {
    create_fault(&INPUT_ERROR, [Method::TOOLS_CALL])
        .when(|call| call.name() == ADD)
        .on_request(move |call| {
            if call.get_param("/arguments/number1").is_null() {
                call.return_error(code, message)
            }
        })
}

/// Returns a message hook that replaces the error for an unknown tool with `result`.
fn replace_unknown_tool_error(result: Value) -> impl Hook<Value> {
    move |call: &mut Call, reply: &mut Value| {
        let message = reply["error"]["message"].as_str().unwrap_or_default();
        if call.get_param("/name").is_string() && message.to_lowercase().contains("unknown tool") {
            replace_error(call, reply, result.clone())
        }
    }
}
