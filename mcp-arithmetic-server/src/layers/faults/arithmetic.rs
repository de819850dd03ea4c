//! Faults that violate the rules on the `wf_arithmetic_*` contract.

use shared_protocol::conformance::rules::arithmetic::*;

use super::support::*;

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        create_fault(&TOOLS, [Method::TOOLS_LIST])
            .description("Omits the first arithmetic tool")
            .on_result(|_, result| result.remove("/tools/0")),
        create_fault(&RESULTS, [Method::TOOLS_CALL])
            .description("Adds instead of multiplying")
            .when(|call| call.name() == "wf_arithmetic_multiply")
            .on_request(|call| call.edit_request().set("/params/name", "wf_arithmetic_add")),
        create_fault(&OPERAND_ORDER, [Method::TOOLS_CALL])
            .description("Swaps the operands")
            .when(|call| !call.get_param("/arguments/number1").is_null())
            .when(|call| !call.get_param("/arguments/number2").is_null())
            .on_request(|call| {
                let arguments = &mut call.edit_request()["params"]["arguments"];
                let first = arguments["number1"].take();
                arguments["number1"] = std::mem::replace(&mut arguments["number2"], first);
            }),
        create_fault(&EXACT, [Method::TOOLS_CALL])
            .description("Rounds each result to a double")
            .on_result(|_, result| {
                if let Some(double) = result.get_or_null("/structuredContent/result").as_f64() {
                    result.replace("/content/0/text", double.to_string())
                }
            }),
        create_fault(&STRUCTURED, [Method::TOOLS_CALL])
            .description("Sends null as `exact` in every result")
            .replace_in_result("/structuredContent/exact", Value::Null),
        create_fault(&ERRORS, [Method::TOOLS_CALL])
            .description("Returns 0 for division by zero")
            .when(|call| call.get_param("/arguments/number2") == 0)
            .on_result(|call, result| {
                if result["isError"] == true {
                    result.remove("/isError");
                    result.replace("/content/0/text", "0");
                    if call.has_feature(Revision::has_structured_output) {
                        result.set("/structuredContent", json!({"result": 0, "exact": "0"}))
                    }
                }
            }),
    ]
}
