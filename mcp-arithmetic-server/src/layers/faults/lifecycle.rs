//! Faults that violate the rules on the handshake and ping.

use shared_protocol::conformance::rules::lifecycle::*;

use super::support::*;

pub(super) fn create_faults() -> Vec<Layer> {
    let roots_request = json!({"jsonrpc": "2.0", "id": "early", "method": "roots/list"});
    vec![
        Layer::from_rule(&CONNECTS)
            .description("Rejects initialize, server/discover and tools/list")
            .methods([Method::INITIALIZE, Method::DISCOVER, Method::TOOLS_LIST])
            .on_request(|call| call.return_error(code::INTERNAL_ERROR, "not ready")),
        create_fault(&INITIALIZED, [Method::INITIALIZED])
            .description("Rejects notifications/initialized with HTTP 400")
            .transports(HTTP)
            .on_head(|_, head| head.status = 400),
        create_fault(&NO_EARLY_REQUESTS, [Method::INITIALIZE])
            .description("Sends roots/list before notifications/initialized")
            .when(|call| call.message().contains("/params/capabilities/roots"))
            .on_request(move |call| call.append_message(roots_request.clone())),
        create_fault(&UNKNOWN_CAPABILITIES, [Method::INITIALIZE])
            .description("Rejects a client with experimental capabilities")
            .when(|call| call.message().contains("/params/capabilities/experimental"))
            .on_request(|call| call.return_error(code::INVALID_PARAMS, "unknown capability")),
        create_fault(&UNKNOWN_VERSION, [Method::INITIALIZE])
            .description("Echoes any requested protocol version")
            .on_result(|call, result| {
                result["protocolVersion"] = call.get_param("/protocolVersion").clone()
            }),
        create_fault(&ALTERNATIVE_VERSION, [Method::INITIALIZE])
            .description("Rejects an unknown version without offering another")
            .when(has_unknown_version)
            .on_request(|call| call.return_error(code::INVALID_PARAMS, "unsupported version")),
        create_fault(&SAME_VERSION, [Method::INITIALIZE])
            .description("Offers 2025-06-18 but downgrades it to 2025-03-26")
            .on_request(|call| {
                if call.get_param("/protocolVersion") == "2025-06-18" {
                    set_requested_version(call, Revision::V2025_03_26)
                } else if has_unknown_version(call) {
                    set_requested_version(call, Revision::V2025_06_18)
                }
            }),
        create_fault(&LATEST_VERSION, [Method::INITIALIZE])
            .description("Offers the oldest version for an unknown version")
            .when(has_unknown_version)
            .on_request(|call| set_requested_version(call, Revision::V2024_11_05)),
        create_fault(&PING, [Method::PING])
            .description("Does not implement ping")
            .revisions(Revision::has_handshake)
            .on_request(|call| call.return_error(code::METHOD_NOT_FOUND, "Method not found")),
        create_fault(&PING, [Method::PING])
            .name("ping/empty-result/pong")
            .description("Returns a non-empty result for ping")
            .set_in_result("/pong", true),
    ]
}

fn has_unknown_version(call: &Call) -> bool {
    let version = call.get_param("/protocolVersion").as_str();
    version.is_some_and(|version| Revision::from_name(version).is_none())
}

fn set_requested_version(call: &mut Call, revision: Revision) {
    call.edit_request()
        .set("/params/protocolVersion", revision.as_str());
}
