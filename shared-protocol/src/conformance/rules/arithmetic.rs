//! The contract of the `wf_arithmetic_*` tools. These rules are opt-in.

use crate::Revision::*;
use crate::conformance::Rule;

rules! {
    TOOLS = Rule::must("arithmetic/tools")
        .spec("server/tools#listing-tools")
        .clause("`tools/list` returns all seven `wf_arithmetic_*` tools, each with the arguments `number1` and, \
            except for `sqrt`, `number2`.")
        .fix("Add the missing tool, or rename its arguments.");
    RESULTS = Rule::must("arithmetic/results")
        .spec("server/tools#tool-result")
        .clause("Each tool returns its result as a bare number in the first text block; the result of `modulo` has \
            the sign of the dividend.")
        .fix("Correct the operation, and return the number with no surrounding text.");
    OPERAND_ORDER = Rule::must("arithmetic/operand-order")
        .spec("server/tools#calling-tools")
        .clause("`number1` is the left operand and `number2` is the right operand.")
        .fix("Swap the operands.");
    EXACT = Rule::must("arithmetic/exact")
        .spec("server/tools#tool-result")
        .clause("Arithmetic is exact, and an operand may be a string that contains a decimal or a fraction.")
        .fix("Parse operands from their digits into rational numbers; do not use floating point.");
    STRUCTURED = Rule::must("arithmetic/structured")
        .since(V2025_06_18)
        .spec("server/tools#structured-content")
        .clause("`structuredContent` has `result` and `exact`; `exact` is null for an irrational result.")
        .fix("Return both `result` and `exact`.");
    ERRORS = Rule::must("arithmetic/errors")
        .spec("server/tools#error-handling")
        .clause("Division by zero and the square root of a negative number return a result with `isError: true`.")
        .fix("Return a tool error instead of `Infinity`, `NaN` or a JSON-RPC error.");
}
