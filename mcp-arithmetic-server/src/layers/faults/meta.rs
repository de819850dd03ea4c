//! Faults that violate the rules on `_meta` keys and extensions.

use shared_protocol::conformance::rules::meta::*;

use super::support::*;

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        create_fault(&KEY_FORMAT, [Method::TOOLS_LIST])
            .description("Sends a `_meta` key that contains a space")
            .set_in_result("/_meta/request id", 1),
        create_fault(&RESERVED_PREFIX, [Method::TOOLS_LIST])
            .description("Sends a custom `_meta` key with a reserved prefix")
            .set_in_result("/_meta/dev.mcp.tools~1cost", 1),
        create_fault(&REVERSE_DNS, [Method::TOOLS_LIST])
            .description("Sends a `_meta` prefix that is not in reverse DNS notation")
            .set_in_result("/_meta/example.com~1cost", 1),
        create_fault(&TRACE_CONTEXT, [Method::TOOLS_LIST])
            .description("Sends only a trace id as `traceparent`")
            .set_in_result("/_meta/traceparent", "0af7651916cd43dd"),
        create_fault(&EXTENSION_NAME, CAPABILITY_METHODS)
            .description("Declares an extension without a prefix")
            .set_in_result("/capabilities/extensions/search", json!({})),
    ]
}
