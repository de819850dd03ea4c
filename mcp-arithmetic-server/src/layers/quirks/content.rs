//! Quirks of tool definitions and results.

use serde_json::value::to_raw_value;
use shared_protocol::arithmetic::Operation;
use shared_protocol::jsonrpc::code;
use shared_protocol::mcp::method;
use shared_protocol::mirror::MirroredParam;

use crate::layers::prelude::*;

/// The cursors of the second and the third page.
const CURSORS: [&str; 2] = ["page 2/3?+=", ""];
const TOOLS_PATH: &[&str] = &["result", "tools"];
const REQUEST_STATE: &str = " opaque: {\"√\": \"=\"} ";

pub(super) fn create_quirks() -> Vec<Layer> {
    vec![
        Layer::from_name("empty-cursor")
            .description("Lists the tools on three pages; the last cursor is an empty string")
            .methods([Method::TOOLS_LIST])
            .when(|call| get_page_index(call).is_some())
            .on_request(|call| call.edit_request().remove("/params/cursor"))
            .on_result(select_page),
        Layer::from_name("text-only")
            .description("Omits `outputSchema` and `structuredContent`")
            .methods([Method::TOOLS_LIST, Method::TOOLS_CALL])
            .on_path(TOOLS_PATH, |_, tools| tools.remove("/*/outputSchema"))
            .on_document(|_, message| message.remove_result_member("structuredContent")),
        Layer::from_name("unknown-members")
            .description("Adds members and capabilities that no revision defines")
            .methods([
                Method::INITIALIZE,
                Method::DISCOVER,
                Method::TOOLS_LIST,
                Method::TOOLS_CALL,
            ])
            .on_document(|_, message| {
                let extend = |value: &mut Value| value.set("/x-future", json!({"since": 2099}));
                message.edit_value(&["result", "capabilities"], extend);
                message.edit_value(TOOLS_PATH, |tools| tools.for_each("/*", extend));
                message.add_result_member("x-future", r#"{"since":2099}"#);
            }),
        Layer::from_name("input-required")
            .description("Requires a retry with `requestState` for arithmetic; stateless revision")
            .methods([Method::TOOLS_CALL])
            .revisions(Revision::has_result_type)
            .when(is_arithmetic_call)
            .on_request(|call| {
                if call.get_param("/requestState") == REQUEST_STATE {
                    call.edit_request().remove("/params/requestState");
                }
            })
            .on_result(require_retry),
        Layer::from_name("param-header")
            .description("Requires Mcp-Param-Factor for multiplication; stateless revision")
            .transports(HTTP)
            .methods([Method::TOOLS_LIST, Method::TOOLS_CALL])
            .revisions(Revision::has_mirrored_headers)
            .on_request(require_param_header)
            .on_path(TOOLS_PATH, |_, tools| {
                tools.for_each("/*", |tool| {
                    if tool["name"] == Operation::Multiply.tool_name() {
                        tool.set("/inputSchema/properties/number1", create_factor_schema());
                    }
                });
            }),
    ]
}

pub(super) fn is_arithmetic_call(call: &Call) -> bool {
    let names = Operation::ALL.map(Operation::tool_name);
    names.contains(&call.name())
}

fn require_retry(call: &mut Call, result: &mut Value) {
    if call.get_param("/requestState") != REQUEST_STATE {
        let meta = result.get_mut("_meta").map_or_default(Value::take);
        *result = json!({"resultType": "input_required", "requestState": REQUEST_STATE});
        result["_meta"] = if meta.is_null() { json!({}) } else { meta };
    }
}

fn get_page_index(call: &Call) -> Option<usize> {
    match call.get_param("/cursor") {
        Value::Null => Some(0),
        cursor => Some(CURSORS.iter().position(|known| cursor == known)? + 1),
    }
}

fn select_page(call: &mut Call, result: &mut Value) {
    let (Some(page), false) = (get_page_index(call), result.contains("/nextCursor")) else {
        return;
    };
    // Reversing puts the addition tool on the last page, so a client that stops early fails.
    let tools = result.get_items_mut("/tools");
    tools.reverse();
    let page_size = tools.len().div_ceil(CURSORS.len() + 1).max(1);
    let page_tools = tools.chunks(page_size).nth(page).unwrap_or_default();
    let page_tools = page_tools.to_vec();
    result.set("/tools", page_tools);
    if let Some(next) = CURSORS.get(page) {
        result.set("/nextCursor", *next);
    }
}

fn create_factor_schema() -> Value {
    json!({"type": "integer", "description": "The first factor", "x-mcp-header": "Factor"})
}

fn require_param_header(call: &mut Call) {
    if call.method() != method::TOOLS_CALL || call.name() != Operation::Multiply.tool_name() {
        return;
    }
    let schema = json!({"properties": {"number1": create_factor_schema()}});
    if let Ok([param]) = MirroredParam::collect_from_schema(&schema).as_deref()
        && let Ok(arguments) = to_raw_value(call.get_param("/arguments"))
        && !param.is_header_consistent(&arguments, call.headers.get(&param.header))
    {
        let message = "Mcp-Param-Factor must equal the argument number1";
        call.reject_request(400, code::HEADER_MISMATCH, message);
    }
}
