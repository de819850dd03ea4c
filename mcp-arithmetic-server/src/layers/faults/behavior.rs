//! Faults that give the server's tools the defects that fuzzing finds.

use shared_protocol::conformance::rules::behavior::*;

use super::support::*;

const ADD: &str = "wf_arithmetic_add";
const DIVIDE: &str = "wf_arithmetic_divide";
/// The additional tools of the faults on state.
const COUNT: &str = "count_tickets";
const TAKE: &str = "take_ticket";
const CREATE: &str = "create_ticket";

pub(super) fn create_faults() -> Vec<Layer> {
    let stack_trace = "Division by zero\n    at divide (/srv/tools.js:12:9)";
    vec![
        create_division_fault(
            &EXCEPTION,
            "Cannot read properties of undefined (reading 'toFixed')",
        )
        .description("Returns a runtime's exception for a division by zero"),
        create_fault(&UNVALIDATED_INPUT, [Method::TOOLS_CALL])
            .description("Returns a runtime's exception if `number1` is an object")
            .when(|call| call.get_param("/arguments/number1").is_object())
            .on_request(|call| return_error_result(call, "number1.trim is not a function")),
        create_division_fault(
            &INVALID_OUTPUT,
            "Output validation error: `result` is not a number",
        )
        .description("Returns the SDK's output validation error for a division by zero"),
        create_fault(&MALFORMED_VALUE, [Method::TOOLS_CALL])
            .description("Adds a text with NaN to each sum")
            .when(|call| call.name() == ADD)
            .on_result(|_, result| {
                result.push("/content", json!({"type": "text", "text": "Average: NaN"}))
            }),
        create_tool_fault(&ERROR_AS_SUCCESS, json!({}), |_| {
            create_text_result("Error: no such table: tickets")
        })
        .description("Lists a tool that returns its error without `isError`"),
        create_tool_fault(&CONTENT_TYPE, json!({}), |_| {
            let resource = json!({"uri": "tickets://count", "mimeType": "application/json", "text": "{'count': 3}"});
            json!({"content": [{"type": "resource", "resource": resource}]})
        })
        .required_option(ServerOption::Fixtures)
        .description("Lists a tool that embeds a JSON resource with single quotes"),
        create_tool_fault(&TEXT_MISMATCH, json!({}), |_| {
            let mut result = create_text_result(r#"{"count": 2}"#);
            result["structuredContent"] = json!({"count": 3});
            result
        })
        .description("Lists a tool whose text and structured content disagree"),
        create_tool_fault(&BROKEN_LINK, json!({}), |_| json!({"content": [{"type": "resource_link", "name": "gone", "uri": "tickets://gone"}]}))
            .required_option(ServerOption::Fixtures)
            .description("Lists a tool that links to a resource that does not exist"),
        create_tool_fault(&PAGINATION, json!({"cursor": {"type": "string"}}), |_| create_text_result(r#"{"tickets": [7], "next_cursor": "1"}"#))
            .description("Lists a tool that always returns the same cursor"),
        create_division_fault(&LEAK, stack_trace)
            .description("Returns a stack trace for a division by zero"),
        create_tool_fault(
            &DECLARED_VALUE,
            json!({"unit": {"enum": ["day", "week"], "default": "day"}}),
            |call| match call.get_param("/arguments/unit") == "week" {
                true => create_text_result("3"),
                false => create_error_result("Unsupported unit"),
            },
        )
        .description("Lists a tool that rejects its own default"),
        create_tool_fault(
            &OPTIONAL_ARGUMENT,
            json!({"queue": {"type": "string"}}),
            |call| match call.get_param("/arguments/queue").is_string() {
                true => create_text_result("3"),
                false => create_error_result("queue is required"),
            },
        )
        .description("Lists a tool that requires an optional argument"),
        create_state_fault(&READ_ONLY, TAKE, "readOnlyHint")
            .description("Lists a tool with `readOnlyHint` that changes what another returns"),
        create_state_fault(&PARTIAL_WRITE, CREATE, "openWorldHint").description("Lists a tool that stores a ticket and then returns an error"),
 create_state_fault(&IDEMPOTENT, TAKE, "idempotentHint")
            .description("Lists a tool with `idempotentHint` that changes the state on every call"),
    ]
}

/// Creates a fault that replaces the error for a division by zero with `message`.
fn create_division_fault(rule: &'static Rule, message: &'static str) -> Layer {
    create_fault(rule, [Method::TOOLS_CALL])
        .when(|call| call.name() == DIVIDE && call.get_param("/arguments/number2") == 0)
        .on_result(move |_, result| result.replace("/content/0/text", message))
}

/// Creates a fault that adds a read-only tool with these `properties`, which `handle_call` implements.
fn create_tool_fault(
    rule: &'static Rule,
    properties: Value,
    handle_call: fn(&mut Call) -> Value,
) -> Layer {
    let tool = create_tool(COUNT, properties, "readOnlyHint");
    create_fault(rule, [Method::TOOLS_LIST, Method::TOOLS_CALL])
        .append_tool(tool)
        .on_request(move |call| {
            if call.name() == COUNT {
                let result = match call
                    .get_param("/arguments")
                    .as_object()
                    .is_some_and(|members| members.values().any(Value::is_object))
                {
                    true => create_error_result("Invalid arguments"),
                    false => handle_call(call),
                };
                call.return_result(complete_result(call, result))
            }
        })
}

/// Creates a fault that adds a tool which counts tickets, and the tool `name` which changes the count.
fn create_state_fault(rule: &'static Rule, name: &'static str, hint: &str) -> Layer {
    let tool = create_tool(name, json!({}), hint);
    let count_tickets = |call: &mut Call| {
        create_text_result(&format!(
            "Taken: {}",
            call.state.as_u64().unwrap_or_default()
        ))
    };
    create_tool_fault(rule, json!({}), count_tickets)
        .append_tool(tool)
        .on_request(move |call| {
            if call.name() == name {
                call.state = (call.state.as_u64().unwrap_or_default() + 1).into();
                match name {
                    CREATE => return_error_result(call, "The queue is full"),
                    _ => call.return_result(complete_result(call, create_text_result("Done."))),
                }
            }
        })
}

fn create_tool(name: &str, properties: Value, hint: &str) -> Value {
    let schema = json!({"type": "object", "properties": properties});
    json!({"name": name, "inputSchema": schema, "annotations": {hint: true}})
}

fn create_error_result(message: &str) -> Value {
    let mut result = create_text_result(message);
    result["isError"] = true.into();
    result
}

fn return_error_result(call: &mut Call, message: &str) {
    call.return_result(complete_result(call, create_error_result(message)))
}
