//! Faults that violate the rules on lists and pagination.

use shared_protocol::conformance::rules::lists::*;

use super::support::*;

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        create_unimplemented_fault(&SERVED, method::PROMPTS_LIST)
            .description("Declares prompts but does not implement prompts/list")
            .set_in_result("/capabilities/prompts", json!({})),
        create_fault(&USABLE, [Method::TOOLS_LIST])
            .description("Returns -32603 for its only list")
            .revisions(Revision::has_handshake)
            .on_message(|_, message| {
                if message.contains("/result") {
                    message.set_error(code::INTERNAL_ERROR, "The registry is closed")
                }
            }),
        create_fault(&LAST_PAGE, [Method::TOOLS_LIST])
            .description("Sends an empty `nextCursor` on the last page")
            .revisions(Revision::has_handshake)
            .set_in_result("/nextCursor", ""),
        create_fault(&TERMINATES, [Method::TOOLS_LIST])
            .description("Returns the same page and cursor indefinitely")
            .on_request(|call| {
                if call.get_param("/cursor") == "again" {
                    call.edit_request().remove("/params/cursor")
                }
            })
            .set_in_result("/nextCursor", "again"),
        create_fixture_fault(&STABLE_CURSORS, [Method::RESOURCES_LIST])
            .description("Accepts each cursor only once")
            .when(|call| call.get_param("/cursor").is_string())
            .on_request(|call| {
                let cursor = format!("{:?} {}", call.revision, call.get_param("/cursor"));
                if std::mem::replace(&mut call.state[cursor], true.into()) == true {
                    call.return_error(code::INVALID_PARAMS, "cursor was already used")
                }
            }),
        create_fault(&INVALID_CURSOR, [Method::TOOLS_LIST])
            .description("Ignores the cursor of tools/list")
            .on_request(|call| call.edit_request().remove("/params/cursor")),
        create_fault(&CONNECTION_INDEPENDENT, [Method::TOOLS_LIST])
            .description("Lists a different tool in each process")
            .transports(STDIO)
            .revisions(Revision::has_request_metadata)
            .on_result(|_, result| result.push("/tools", create_numbered_tool(std::process::id()))),
        create_fixture_fault(&CHANGE_NOTIFIED, [Method::TOOLS_LIST, Method::TOOLS_CALL])
            .description("Adds a tool after the first call without a notification")
            // A stateless stdio server would also differ from its other processes.
            .when(|call| {
                call.transport != Transport::Stdio || call.has_feature(Revision::has_sessions)
            })
            .on_result(|call, result| {
                let revision = format!("{:?}", call.revision);
                if call.method() == method::TOOLS_CALL {
                    call.state[revision] = true.into()
                } else if call.state[revision] == true {
                    result.push("/tools", create_numbered_tool(0))
                }
            }),
    ]
}

fn create_numbered_tool(number: u32) -> Value {
    json!({"name": format!("extra_{number}"), "inputSchema": {"type": "object"}})
}
