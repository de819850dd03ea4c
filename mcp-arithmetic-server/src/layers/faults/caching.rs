//! Faults that violate the rules on caching hints.

use shared_protocol::conformance::rules::caching::*;

use super::support::*;

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        Layer::from_rule(&TTL)
            .description("Sends a negative `ttlMs`")
            .replace_in_result("/ttlMs", -1),
        Layer::from_rule(&SCOPE)
            .description("Omits `cacheScope`")
            .on_result(|_, result| result.remove("/cacheScope")),
        create_fixture_fault(&SAME_SCOPE, [Method::RESOURCES_LIST])
            .description("Uses a different `cacheScope` for the first page")
            .on_result(|call, result| {
                let is_first_page = call.get_param("/cursor").is_null();
                let scope = if is_first_page { "public" } else { "private" };
                result.replace("/cacheScope", scope)
            }),
        create_fixture_fault(&INTERIM, ANY_METHOD)
            .description("Sets `ttlMs` on an input_required result")
            .on_result(|_, result| {
                if result["resultType"] == "input_required" {
                    result.set("/ttlMs", 60_000)
                }
            }),
    ]
}
