//! Faults that violate the rules on resources.

use shared_protocol::conformance::rules::resources::*;

use super::support::*;

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        create_fixture_fault(&URIS_UNIQUE, [Method::RESOURCES_LIST])
            .description("Lists a resource twice")
            .on_result(|_, result| result.push("/resources", result["resources"][0].clone())),
        create_fixture_fault(&READABLE, [Method::RESOURCES_LIST])
            .description("Lists a resource that does not exist")
            .on_result(|call, result| {
                if call.get_param("/cursor").is_null() {
                    result.replace("/resources/0/uri", "test://ghost")
                }
            }),
        create_fixture_fault(&READ_URI, [Method::RESOURCES_READ])
            .description("Returns contents with a different `uri`")
            .replace_in_result("/contents/0/uri", "test://other"),
        create_fixture_fault(&UNKNOWN_REJECTED, [Method::RESOURCES_READ])
            .description("Returns empty contents for an unknown resource")
            .on_message(|call, message| {
                if message.contains("/error/data/uri") {
                    replace_error(call, message, create_empty_contents())
                }
            }),
        create_fixture_fault(&UNKNOWN_ERROR, [Method::RESOURCES_READ])
            .description("Returns -32603 for an unknown resource")
            .on_error(|_, error| {
                if error.contains("/data/uri") {
                    error.set("/code", code::INTERNAL_ERROR)
                }
            }),
        create_fixture_fault(&VALIDATES_URI, [Method::RESOURCES_READ])
            .description("Returns empty contents for an invalid URI")
            .on_request(|call| {
                let uri = call.get_param("/uri").as_str();
                if uri.is_some_and(|uri| !uri.contains(':')) {
                    call.return_result(complete_result(call, create_empty_contents()))
                }
            }),
    ]
}

fn create_empty_contents() -> Value {
    json!({"contents": [], "ttlMs": 0, "cacheScope": "private"})
}
