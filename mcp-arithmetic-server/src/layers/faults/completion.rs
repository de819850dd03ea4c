//! Faults that violate the rules on completion.

use shared_protocol::conformance::rules::completion::*;

use super::support::*;

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        create_unimplemented_fault(&SERVED, method::COMPLETE)
            .description("Declares completions but does not implement them")
            .set_in_result("/capabilities/completions", json!({})),
        create_fixture_fault(&MAX_VALUES, [Method::COMPLETE])
            .description("Returns 101 completion values")
            .set_in_result("/completion", json!({"values": vec!["value"; 101]})),
        create_fixture_fault(&TOTAL, [Method::COMPLETE])
            .description("Sends a `total` below the number of values")
            .set_in_result("/completion/total", 0),
        create_fixture_fault(&UNKNOWN_PROMPT, [Method::COMPLETE])
            .description("Returns success for an unknown prompt")
            .when(is_well_formed)
            .on_message(replace_error_with_empty_completion),
        create_fixture_fault(&VALIDATES_INPUT, [Method::COMPLETE])
            .description("Returns success for a request without `argument`")
            .when(|call| call.get_param("/argument").is_null())
            .on_message(replace_error_with_empty_completion),
    ]
}

fn is_well_formed(call: &Call) -> bool {
    call.get_param("/ref/type") == "ref/prompt" && call.get_param("/argument").is_object()
}

fn replace_error_with_empty_completion(call: &mut Call, reply: &mut Value) {
    if reply["error"]["code"] == code::INVALID_PARAMS {
        replace_error(call, reply, json!({"completion": {"values": []}}));
    }
}
