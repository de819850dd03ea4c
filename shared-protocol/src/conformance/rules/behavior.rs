//! Defects in a server's own tools, which break no clause of the specification.

use crate::conformance::Rule;

const fn create_error_rule(id: &'static str) -> Rule {
    Rule::behavior(id).spec("server/tools#error-handling")
}

const fn create_result_rule(id: &'static str) -> Rule {
    Rule::behavior(id).spec("server/tools#tool-result")
}

const fn create_definition_rule(id: &'static str) -> Rule {
    Rule::behavior(id).spec("server/tools#tool")
}

/// The rules that compare two responses to the same read.
pub static STATE_RULES: &[&Rule] = &[&READ_ONLY, &IDEMPOTENT, &PARTIAL_WRITE];
/// The rules that only fuzzing checks.
pub static FUZZING_RULES: &[&Rule] = &[
    &READ_ONLY,
    &IDEMPOTENT,
    &PARTIAL_WRITE,
    &TEXT_MISMATCH,
    &BROKEN_LINK,
    &PAGINATION,
];

rules! {
    EXCEPTION = create_error_rule("behavior/exception")
        .clause("Arguments that satisfy `inputSchema` cause no unhandled exception or protocol error.")
        .fix("Handle this input, or exclude it in `inputSchema`. Report an expected failure with `isError` and a \
            message that says what to change.");
    UNVALIDATED_INPUT = create_error_rule("behavior/unvalidated-input")
        .clause("Arguments that violate `inputSchema` are rejected before they cause an exception.")
        .fix("Validate the arguments against `inputSchema` before the tool uses them.");
    INVALID_OUTPUT = create_definition_rule("behavior/invalid-output")
        .clause("A tool's result passes the server's own validation against `outputSchema`.")
        .fix("Correct the result, or widen `outputSchema`.");
    MALFORMED_VALUE = create_definition_rule("behavior/malformed-value")
        .clause("A result does not present the outcome of a failed computation, such as NaN or `Invalid Date`, as a value.")
        .fix("Handle the empty, zero or missing case before formatting the value, and return null or an error for it.");
    ERROR_AS_SUCCESS = create_error_rule("behavior/error-as-success")
        .clause("A tool that fails sets `isError`, because hosts and models treat any other result as a success.")
        .fix(r#"Return the message with `"isError": true`, or raise the SDK's tool error."#);
    CONTENT_TYPE = create_result_rule("behavior/content-type")
        .clause("An image or an embedded resource that is declared as JSON or XML is well-formed.")
        .fix("Build the document with a serializer, which escapes its values.");
    TEXT_MISMATCH = create_result_rule("behavior/text-mismatch")
        .clause("The JSON in a result's text has the same values as its `structuredContent`.")
        .fix("Serialize both from one value. Some hosts show a model the text, and others the structured content.");
    BROKEN_LINK = create_result_rule("behavior/broken-link")
        .clause("A `resource_link` with the server's own scheme can be read.")
        .fix("Return the URI under which `resources/read` serves the resource.");
    PAGINATION = create_result_rule("behavior/pagination")
        .clause("A page with items does not return its own cursor as the next one.")
        .fix("Advance the cursor past the returned items, and omit it on the last page.");
    LEAK = Rule::behavior("behavior/leak")
        .spec("server/tools#security-considerations")
        .clause("An error contains no stack trace, and a response none of the server's credentials.")
        .fix("Log the details on the server, and return only a message for the caller. Rotate an exposed credential.");
    DECLARED_VALUE = create_definition_rule("behavior/declared-value")
        .clause("A tool accepts each `default` and each example in its `inputSchema`.")
        .fix("Correct the declared value, or accept it.");
    OPTIONAL_ARGUMENT = create_definition_rule("behavior/optional-argument")
        .clause("A tool does not require an argument that its `inputSchema` declares optional.")
        .fix("Add the argument to `required`, or give it a default.");
    READ_ONLY = create_definition_rule("behavior/read-only")
        .clause("A tool with `readOnlyHint` does not change what resources and other tools return.")
        .fix("Remove the side effect, or remove `readOnlyHint`: hosts run such tools without confirmation.");
    IDEMPOTENT = create_definition_rule("behavior/idempotent")
        .clause("Repeating a call of a tool with `idempotentHint` changes nothing further.")
        .fix("Make the repeated call a no-op, or remove `idempotentHint`: clients retry such calls.");
    PARTIAL_WRITE = create_error_rule("behavior/partial-write")
        .clause("A creating tool that returns an error leaves the data unchanged.")
        .fix("Validate all arguments before the first write, or roll the write back: a model retries after an error.");
}
