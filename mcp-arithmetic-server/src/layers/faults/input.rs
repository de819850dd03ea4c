//! Faults that violate the rules on input requests.

use shared_protocol::conformance::rules::input::*;

use super::support::*;

pub(super) fn create_faults() -> Vec<Layer> {
    let unknown_elicitation = json!({"elicitationId": "of-another-client"});
    vec![
        create_fixture_fault(&CAPABILITY, ANY_METHOD)
            .description("Assumes that every client supports sampling")
            .on_request(|call| {
                for capabilities in [
                    "/params/capabilities",
                    "/params/_meta/io.modelcontextprotocol~1clientCapabilities",
                ] {
                    call.edit_request().for_each(capabilities, |declared| {
                        declared.set("/sampling", json!({}))
                    });
                }
            }),
        create_fixture_fault(&MISSING_CAPABILITY, ANY_METHOD)
            .description("Sends an empty `requiredCapabilities`")
            .on_error(|_, error| {
                // `tasks/extension-named` covers an error that names an extension.
                if !error.contains("/data/requiredCapabilities/extensions") {
                    error.replace("/data/requiredCapabilities", json!({}));
                }
            }),
        create_input_fault(&SAMPLING_CONTEXT, method::CREATE_MESSAGE, |params| {
            params.set("/includeContext", "allServers")
        })
        .description("Requests sampling with `includeContext: allServers`"),
        create_input_fault(&SAMPLING_TOOL_RESULTS, method::CREATE_MESSAGE, |params| {
            let content = json!({"type": "tool_result", "toolUseId": "1", "content": []});
            params.replace("/messages/0/content", content)
        })
        .description("Requests sampling with a tool result that has no tool use"),
        create_input_fault(&FORM_SECRETS, method::ELICIT, |params| {
            params.for_each("/requestedSchema/properties", |fields| {
                fields.set("/password", json!({"type": "string"}))
            })
        })
        .description("Requests a password in a form elicitation"),
        create_input_fault(&SAFE_URLS, method::ELICIT, |params| {
            params.set("/message", "Click https://example.invalid/ first.")
        })
        .description("Includes a URL in a form elicitation"),
        create_fault(&ELICITATION_ID, [Method::TOOLS_LIST])
            .description("Sends elicitation/complete for another client's elicitation")
            .when(|call| call.revision == Some(Revision::V2025_11_25))
            .send_notification(method::ELICITATION_COMPLETE, unknown_elicitation),
        create_fault(&SUPPORTED_METHODS, [Method::TOOLS_LIST])
            .description("Returns input_required for tools/list")
            .revisions(Revision::has_result_type)
            .on_result(|call, result| {
                let interim = json!({"resultType": "input_required", "requestState": "later"});
                *result = complete_result(call, interim)
            }),
        create_fixture_fault(&NOT_EMPTY, ANY_METHOD)
            .description("Returns input_required without input requests or state")
            .when(|call| call.method() != method::TASKS_GET)
            .on_result(|_, result| result.remove("/inputRequests"))
            .on_result(|_, result| result.remove("/requestState")),
        create_fixture_fault(&RETRY_ACCEPTED, [Method::TOOLS_CALL])
            .description("Rejects a retry with extra input responses")
            .when(|call| call.name() == "test_sampling")
            .on_request(|call| {
                if count_input_responses(call) > Some(1) {
                    call.return_error(code::INVALID_PARAMS, "Unexpected response")
                }
            }),
        create_fixture_fault(&MISSING_INPUT_REQUESTED, [Method::TOOLS_CALL])
            .description("Rejects a retry with a missing input response")
            .on_request(|call| {
                if count_input_responses(call) == Some(0) {
                    call.return_error(code::INVALID_PARAMS, "Missing response")
                }
            }),
        create_fixture_fault(&VALIDATES_RESPONSES, [Method::TOOLS_CALL])
            .description("Accepts a retry with a string as `inputResponses`")
            .accept_string_param("/inputResponses"),
        create_fixture_fault(&VERIFIES_STATE, [Method::TOOLS_CALL])
            .description("Accepts a retry with any `requestState`")
            .when(|call| count_input_responses(call) == Some(1))
            .accept_string_param("/requestState"),
    ]
}

/// Creates a fault that edits the params of each `method` request, sent directly or in `inputRequests`.
fn create_input_fault(rule: &'static Rule, method: &'static str, edit: fn(&mut Value)) -> Layer {
    create_fixture_fault(rule, ANY_METHOD).on_message(move |_, message| {
        for pointer in ["", "/result/inputRequests/*"] {
            message.for_each(pointer, |request| {
                if request["method"] == method {
                    request.for_each("/params", edit);
                }
            });
        }
    })
}

fn count_input_responses(call: &Call) -> Option<usize> {
    Some(call.get_param("/inputResponses").as_object()?.len())
}
