//! Faults that violate the rules on capability declarations.

use shared_protocol::conformance::rules::capabilities::*;

use super::support::*;

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        create_fault(&TOOLS_DECLARED, CAPABILITY_METHODS)
            .description("Serves tools without declaring the capability")
            .on_result(|_, result| result.remove("/capabilities/tools")),
        create_fixture_fault(&RESOURCES_DECLARED, CAPABILITY_METHODS)
            .description("Serves resources without declaring the capability")
            .on_result(|_, result| result.remove("/capabilities/resources")),
        create_fixture_fault(&PROMPTS_DECLARED, CAPABILITY_METHODS)
            .description("Serves prompts without declaring the capability")
            .on_result(|_, result| result.remove("/capabilities/prompts")),
        create_fixture_fault(&COMPLETIONS_DECLARED, CAPABILITY_METHODS)
            .description("Serves completions without declaring the capability")
            .on_result(|_, result| result.remove("/capabilities/completions")),
        create_fixture_fault(&LOGGING_DECLARED, CAPABILITY_METHODS)
            .description("Sends log messages without declaring the capability")
            .on_result(|_, result| result.remove("/capabilities/logging")),
        Layer::from_rule(&CHANGES_DECLARED)
            .description("Sends tools/list_changed without declaring `listChanged`")
            .methods([Method::INITIALIZE, Method::DISCOVER, Method::TOOLS_LIST])
            .on_result(|call, result| {
                result.remove("/capabilities/tools/listChanged");
                if result.contains("/tools") {
                    call.send_notification("notifications/tools/list_changed", json!({}))
                }
            }),
        Layer::from_rule(&UNDECLARED_REJECTED)
            .description("Returns -32603 for completion/complete, which is not declared")
            .methods([Method::INITIALIZE, Method::DISCOVER, Method::COMPLETE])
            .on_request(|call| {
                if call.method() == "completion/complete" {
                    call.return_error(code::INTERNAL_ERROR, "Not implemented")
                }
            })
            .on_result(|_, result| result.remove("/capabilities/completions")),
    ]
}
