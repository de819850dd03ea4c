//! The `wf_arithmetic_*` tools, registered through the public API.

use serde_json::value::RawValue;
use shared_protocol::Revision;
use shared_protocol::arithmetic::{Operation, build_tool_result};
use shared_protocol::mcp::CallToolResult;

use crate::{HandlerError, Tool};

pub(crate) fn create_tools() -> impl Iterator<Item = Tool> {
    Operation::ALL.into_iter().map(|operation| {
        let run = move |arguments: &RawValue| call_operation(operation, arguments.get());
        Tool::raw(operation.to_tool(), run)
            .offload_if(move |arguments| may_be_slow(operation, arguments.get()))
    })
}

pub(crate) fn get_instructions(revision: Revision) -> String {
    let precision_hint = match revision.has_structured_output() {
        true => "To preserve precision, pass the `exact` member of a result as the next operand.",
        false => {
            "A result with no finite decimal form is rounded to 20 digits; an operand may be a fraction."
        }
    };
    format!("Exact arithmetic, one operation per call. {precision_hint}")
}

fn call_operation(operation: Operation, arguments: &str) -> Result<CallToolResult, HandlerError> {
    let number = operation.evaluate_arguments(serde_json::from_str(arguments)?)?;
    Ok(build_tool_result(&number))
}

/// Estimates the cost from the unparsed `arguments`, because parsing a number such as `1e9999` is
/// already expensive.
fn may_be_slow(operation: Operation, arguments: &str) -> bool {
    const MAX_INLINE_LENGTH: usize = 256;
    let bytes = arguments.as_bytes();
    let may_be_exponent =
        |index| matches!(bytes[..=index], [.., b'0'..=b'9' | b'.', _] | [.., b'\\']);
    operation == Operation::Power
        || arguments.len() > MAX_INLINE_LENGTH
        || memchr::memchr3_iter(b'e', b'E', b'\\', bytes).any(may_be_exponent)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offloads_powers_exponents_and_long_operands() {
        let is_slow = |operand: &str| {
            may_be_slow(
                Operation::Divide,
                &format!(r#"{{"number1":{operand},"number2":3}}"#),
            )
        };
        assert!(!is_slow("-12.5") && !is_slow(r#""1/3""#));
        assert!(is_slow("1e9999") && is_slow(r#""1.E9999""#) && is_slow(r#""1\u00659999""#));
        assert!(is_slow(&"7".repeat(300)));
        assert!(may_be_slow(
            Operation::Power,
            r#"{"number1":7,"number2":9999}"#
        ));
    }
}
