//! Listing and getting prompts.

use crate::conformance::Rule;

rules! {
    NAMES_UNIQUE = Rule::should("prompts/names-unique")
        .spec("server/prompts#prompt")
        .clause("Prompt names in `prompts/list` are unique.")
        .fix("Rename the prompt, or remove the duplicate entry.");
    GETTABLE = Rule::should("prompts/listed-gettable")
        .spec("server/prompts#getting-a-prompt")
        .clause("`prompts/get` recognizes every prompt in `prompts/list`.")
        .fix("Use one registry for `prompts/list` and `prompts/get`, and set `required` on required arguments.");
    UNKNOWN = Rule::should("prompts/unknown-error")
        .spec("server/prompts#error-handling")
        .clause("`prompts/get` for an unknown prompt returns error -32602.")
        .fix("Return error -32602 (invalid params) for a `name` that is not listed.");
    MISSING_ARGUMENT = Rule::should("prompts/missing-argument")
        .spec("server/prompts#error-handling")
        .clause("`prompts/get` without a required argument returns error -32602.")
        .fix("Validate the required arguments before building the prompt.");
    VALIDATES_ARGUMENTS = Rule::should("prompts/arguments-validated")
        .spec("server/prompts#implementation-considerations")
        .clause("`prompts/get` with a non-string argument value is rejected.")
        .fix("Return error -32602.");
    EMBEDDED_MIME_TYPE = Rule::must("prompts/embedded-mime-type")
        .spec("server/prompts#embedded-resources")
        .clause("A resource embedded in a prompt has a `mimeType`.")
        .fix("Add `mimeType` to the resource.");
}
