//! Faults that violate the rules on the stateless revision.

use shared_protocol::conformance::rules::stateless::*;

use super::support::*;

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        create_fault(&DISCOVER, [Method::DISCOVER])
            .description("Does not implement server/discover")
            .reject_request(404, code::METHOD_NOT_FOUND, "Method not found"),
        create_fault(&VERSIONS, [Method::DISCOVER])
            .description("Omits the current version from `supportedVersions`")
            .set_in_result("/supportedVersions", json!(["2025-11-25"])),
        create_fault(&VERSIONS, [Method::DISCOVER])
            .name("discovery/versions/unserved")
            .description("Lists an unsupported version in `supportedVersions`")
            .required_option(ServerOption::StatelessOnly)
            .on_result(|_, result| result.push("/supportedVersions", "2025-11-25")),
        Layer::from_rule(&NO_PRIOR_REQUEST)
            .description("Rejects requests that precede server/discover")
            .transports(STDIO)
            .revisions(Revision::has_request_metadata)
            .on_request(|call| match call.method() {
                method::DISCOVER => call.state = true.into(),
                _ if call.state != true && call.is_request() => {
                    call.return_error(code::INVALID_REQUEST, "send server/discover first")
                }
                _ => {}
            }),
        Layer::from_rule(&META_REQUIRED)
            .description("Accepts a request without client capabilities in `_meta`")
            .revisions(Revision::has_request_metadata)
            .when(|call| call.get_param("/_meta").is_object())
            .when(|call| call.get_meta(meta_key::CLIENT_CAPABILITIES).is_null())
            .on_request(|call| set_meta(call, meta_key::CLIENT_CAPABILITIES, json!({}))),
        Layer::from_rule(&META_REQUIRED)
            .name("stateless/meta-required/status")
            .description("Rejects missing `_meta` members with HTTP 200")
            .transports(HTTP)
            .reset_error_status(code::INVALID_PARAMS),
        Layer::from_rule(&CLIENT_INFO_OPTIONAL)
            .description("Requires `clientInfo` in `_meta`")
            .revisions(Revision::has_request_metadata)
            .when(|call| call.is_request() && call.get_meta(meta_key::CLIENT_INFO).is_null())
            .reject_request(400, code::INVALID_PARAMS, "clientInfo is required"),
        Layer::from_rule(&UNSUPPORTED_VERSION)
            .description("Treats an unknown version as the latest version")
            .when(|call| {
                let header = call.get_header("mcp-protocol-version");
                let version = call.get_meta(meta_key::PROTOCOL_VERSION).as_str();
                version.is_some_and(|version| {
                    Revision::from_name(version).is_none()
                        && header.is_none_or(|header| header == version)
                })
            })
            .on_request(|call| set_meta(call, meta_key::PROTOCOL_VERSION, json!(Revision::LATEST))),
        Layer::from_rule(&UNSUPPORTED_VERSION)
            .name("stateless/unsupported-version/no-list")
            .description("Omits the supported versions from the error")
            .on_error(|_, error| error.remove("/data/supported")),
        create_fault(&SERVER_INFO, [Method::TOOLS_LIST])
            .description("Omits `serverInfo` from the result of tools/list")
            .on_result(|_, result| result.remove("/_meta")),
        create_fault(&NO_SERVER_REQUESTS, [Method::TOOLS_LIST])
            .description("Sends a ping request in a stateless revision")
            .revisions(|revision| !revision.has_server_requests())
            .on_request(|call| {
                let id = call.match_count;
                call.send_message(json!({"jsonrpc": "2.0", "id": id, "method": "ping"}))
            }),
        create_fault(&REMOVED_METHODS, [Method::PING])
            .description("Accepts ping in a stateless revision")
            .revisions(Revision::has_request_metadata)
            .on_request(|call| call.return_result(json!({}))),
        create_fault(&INITIALIZE_REJECTION, [Method::INITIALIZE])
            .description("Rejects initialize without listing the supported versions")
            .required_option(ServerOption::StatelessOnly)
            .reject_request(400, code::METHOD_NOT_FOUND, "Method not found"),
    ]
}

/// The request's `_meta` must be an object.
fn set_meta(call: &mut Call, key: &str, value: Value) {
    call.edit_request()["params"]["_meta"][key] = value;
}
