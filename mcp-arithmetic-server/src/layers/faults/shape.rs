//! Faults that violate the rules on message shapes.

use shared_protocol::conformance::rules::shape::*;

use super::support::*;

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        create_fault(&INITIALIZE, [Method::INITIALIZE])
            .description("Omits `serverInfo.version`")
            .on_result(|_, result| result.remove("/serverInfo/version")),
        create_fault(&DISCOVER, [Method::DISCOVER])
            .description("Sends `instructions` as an array")
            .set_in_result("/instructions", json!(["Add numbers."])),
        Layer::from_rule(&RESULT_TYPE)
            .description("Omits `resultType`")
            .on_result(|_, result| {
                if result["resultType"] == "complete" {
                    result.remove("/resultType")
                }
            }),
        create_fault(&TOOLS_LIST, [Method::TOOLS_LIST])
            .description("Lists a tool without `inputSchema`")
            .on_result(|_, result| result.remove("/tools/0/inputSchema")),
        create_fault(&TOOLS_CALL, [Method::TOOLS_CALL])
            .description("Sends `isError` as a string")
            .on_result(|_, result| {
                if !result.contains("/isError") {
                    result.set("/isError", "false")
                }
            }),
        create_fixture_fault(&RESOURCES_LIST, [Method::RESOURCES_LIST])
            .description("Lists a resource without `name`")
            .on_result(|_, result| result.remove("/resources/0/name")),
        create_fixture_fault(&TEMPLATES_LIST, [Method::RESOURCES_TEMPLATES_LIST])
            .description("Sends `uri` instead of `uriTemplate`")
            .on_result(|_, result| result.rename("/resourceTemplates/*/uriTemplate", "uri")),
        create_fixture_fault(&RESOURCES_READ, [Method::RESOURCES_READ])
            .description("Omits `uri` from resource contents")
            .on_result(|_, result| result.remove("/contents/*/uri")),
        create_fixture_fault(&PROMPTS_LIST, [Method::PROMPTS_LIST])
            .description("Sends `required` of a prompt argument as a string")
            .replace_in_result("/prompts/*/arguments/*/required", "yes"),
        create_fixture_fault(&PROMPTS_GET, [Method::PROMPTS_GET])
            .description("Returns a prompt message with the role `system`")
            .replace_in_result("/messages/0/role", "system"),
        create_fixture_fault(&COMPLETION, [Method::COMPLETE])
            .description("Returns a number as a completion value")
            .replace_in_result("/completion/values/0", 1),
        create_fixture_fault(&OTHER_RESULT, [Method::SET_LOG_LEVEL])
            .description("Returns a string as `_meta` for logging/setLevel")
            .set_in_result("/_meta", "done"),
        create_fixture_fault(&INPUT_REQUIRED, ANY_METHOD)
            .description("Sends an input request with an invalid method")
            .replace_in_result("/inputRequests/*/method", "tools/list"),
        create_fixture_fault(&NOTIFICATION, ANY_METHOD)
            .description("Sends log messages with the level `verbose`")
            .on_params(Method::LOG_MESSAGE, |_, params| {
                params.set("/level", "verbose")
            }),
        create_fixture_fault(&REQUEST, ANY_METHOD)
            .description("Requests sampling without `maxTokens`")
            .on_params(Method::CREATE_MESSAGE, |_, params| {
                params.remove("/maxTokens")
            }),
        create_fault(&ERROR_DATA, [Method::TOOLS_CALL])
            .description("Returns -32021 or -32042 without the required `data`")
            .when(|call| call.name() == "wf_arithmetic_sqrt")
            .when(|call| call.get_param("/arguments/number1") == 2)
            .on_request(|call| {
                if call.has_feature(Revision::has_strict_error_mapping) {
                    call.reject_request(400, -32021, "Missing capability")
                } else {
                    call.return_error(-32042, "Sign in first")
                }
            }),
        create_fault(&KNOWN_METHOD, [Method::TOOLS_LIST])
            .description("Sends a notification with a misspelled method")
            .send_notification("notifications/tools/listChanged", json!({})),
    ]
}
