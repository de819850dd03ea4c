//! Faults that violate the rules on prompts.

use shared_protocol::conformance::rules::prompts::*;

use super::support::*;

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        create_fixture_fault(&NAMES_UNIQUE, [Method::PROMPTS_LIST])
            .description("Lists a prompt twice")
            .on_result(|_, result| result.push("/prompts", result["prompts"][0].clone())),
        create_fixture_fault(&GETTABLE, [Method::PROMPTS_LIST])
            .description("Lists a prompt that does not exist")
            .on_result(|_, result| result.push("/prompts", json!({"name": "ghost"}))),
        create_fixture_fault(&UNKNOWN, [Method::PROMPTS_GET])
            .description("Returns -32603 for an unknown prompt")
            .when(|call| !call.name().starts_with("test_"))
            .on_error(|_, error| replace_code(error, code::INVALID_PARAMS, code::INTERNAL_ERROR)),
        create_fixture_fault(&MISSING_ARGUMENT, [Method::PROMPTS_GET])
            .description("Defaults a missing prompt argument to an empty string")
            .when(is_two_argument_prompt)
            .on_request(|call| {
                if call.get_param("/arguments/arg1").is_null() {
                    call.edit_request()
                        .set("/params/arguments", json!({"arg1": "", "arg2": ""}))
                }
            }),
        create_fixture_fault(&VALIDATES_ARGUMENTS, [Method::PROMPTS_GET])
            .description("Converts non-string prompt arguments to strings")
            .when(is_two_argument_prompt)
            .on_request(|call| {
                let request = call.edit_request();
                request.for_each("/params/arguments/*", |value| {
                    if !value.is_string() {
                        *value = value.to_string().into()
                    }
                })
            }),
        create_fixture_fault(&EMBEDDED_MIME_TYPE, [Method::PROMPTS_GET])
            .description("Embeds a resource in a prompt without `mimeType`")
            .on_result(|_, result| result.remove("/messages/*/content/resource/mimeType")),
    ]
}

fn is_two_argument_prompt(call: &Call) -> bool {
    call.name() == "test_prompt_with_arguments"
}
