//! Tool definitions, calls and their errors.

use super::limit_to_stateless;
use crate::Revision::*;
use crate::conformance::{Level, Rule};

const fn create_output_schema_rule(rule: Rule) -> Rule {
    rule.since(V2025_06_18).spec("server/tools#output-schema")
}

const fn link_to_error_handling(rule: Rule) -> Rule {
    rule.spec("server/tools#error-handling")
}

rules! {
    NAME_FORMAT = Rule::should("tools/name-format")
        .since(V2025_11_25)
        .spec("server/tools#tool-names")
        .clause("A tool's `name` is 1 to 128 ASCII letters, digits, underscores, hyphens and dots.")
        .fix("Rename the tool, and put the human-readable name in `title`.");
    NAMES_UNIQUE = Rule::should("tools/names-unique")
        .spec("server/tools#tool")
        .clause("Tool names in `tools/list` are unique.")
        .fix("Rename the tool, or remove the duplicate entry.");
    CASE_SENSITIVE = Rule::should("tools/names-case-sensitive")
        .since(V2025_11_25)
        .spec("server/tools#tool-names")
        .clause("Tool names are case-sensitive.")
        .fix("Look up tools by exact `name`.");
    ORDER = limit_to_stateless(Rule::should("tools/deterministic-order"))
        .spec("server/tools#capabilities")
        .clause("`tools/list` returns the same tools in the same order each time.")
        .fix("Sort the tools, or keep them in an ordered collection.");
    INPUT_SCHEMA = Rule::should("tools/input-schema-valid")
        .level_since(V2025_11_25, Level::Must)
        .spec("server/tools#tool")
        .clause("An `inputSchema` is a valid JSON Schema in its dialect, and its local references resolve.")
        .fix("Correct the reported keyword, or declare its dialect in `$schema`.");
    OUTPUT_SCHEMA = create_output_schema_rule(Rule::should("tools/output-schema-valid"))
        .level_since(V2025_11_25, Level::Must)
        .clause("An `outputSchema` is a valid JSON Schema in its dialect, and its local references resolve.")
        .fix("Correct the reported keyword, or declare its dialect in `$schema`.");
    SELF_CONTAINED = Rule::compat("tools/schema-self-contained")
        .spec("/2026-07-28/basic#ref-resolution")
        .clause("A tool's schema has no external `$ref` and uses a standard dialect, because clients fetch no \
            external documents.")
        .fix("Inline the referenced schemas, and use JSON Schema 2020-12.");
    PATTERNS = Rule::should("tools/schema-patterns")
        .spec("https://json-schema.org/draft/2020-12/json-schema-validation#name-pattern")
        .clause("Each pattern in a tool's schema is a valid ECMA-262 regular expression.")
        .fix("Correct the pattern, and avoid syntax from other regular expression dialects.");
    HEADER_ANNOTATION = limit_to_stateless(Rule::must("tools/header-annotation"))
        .spec("server/tools#x-mcp-header")
        .clause("An `x-mcp-header` value is a unique HTTP token, on a string, integer or boolean property that is \
            reachable through `properties` only.")
        .fix("Correct or remove the annotation; HTTP clients exclude a tool with an invalid one.");
    HEADER_SECRET = limit_to_stateless(Rule::should("tools/header-not-secret"))
        .spec("server/tools#x-mcp-header")
        .clause("Password, API key and token arguments have no `x-mcp-header` annotation.")
        .fix("Remove the annotation: intermediaries can read headers.");
    CALLS_SERVED = Rule::must("tools/calls-served")
        .spec("server/tools#calling-tools")
        .clause("A server that lists tools serves `tools/call` in each revision that it offers.")
        .fix("Handle `tools/call` in this revision, or stop offering the revision. 2026-07-28 has no `initialize`.");
    CALLABLE = Rule::should("tools/listed-callable")
        .level_since(V2026_07_28, Level::Must)
        .spec("server/tools#calling-tools")
        .spec_since(V2026_07_28, "server/tools#capabilities")
        .clause("`tools/call` recognizes every tool in `tools/list`.")
        .fix("Use one registry for `tools/list` and `tools/call`.");
    UNKNOWN_REJECTED = link_to_error_handling(Rule::should("tools/unknown-refused"))
        .clause("`tools/call` for an unknown tool does not succeed.")
        .fix("Return error -32602.");
    UNKNOWN_ERROR = link_to_error_handling(Rule::should("tools/unknown-error"))
        .clause("`tools/call` for an unknown tool returns JSON-RPC error -32602, not a result with `isError`.")
        .fix("Return JSON-RPC error -32602 for a `name` that is not listed.");
    MALFORMED_REJECTED = link_to_error_handling(Rule::should("tools/malformed-call-refused"))
        .clause("`tools/call` without `name`, or with `arguments` that is not an object, does not succeed.")
        .fix("Return error -32602.");
    ARGUMENTS_OPTIONAL = Rule::should("tools/arguments-optional")
        .spec("server/tools#calling-tools")
        .clause("`arguments` is optional: a tool that needs none also succeeds if `tools/call` omits it.")
        .fix("Treat a missing `arguments` as an empty object.");
    VALIDATES_INPUT = Rule::must("tools/input-validated")
        .spec("server/tools#security-considerations")
        .clause("`tools/call` does not succeed if a required argument has a type that `inputSchema` excludes.")
        .fix("Validate `arguments` against `inputSchema`, or relax the schema to match what the tool accepts.");
    ENFORCES_CONSTRAINTS = Rule::should("tools/input-constraints")
        .spec("server/tools#security-considerations")
        .clause("`tools/call` does not succeed if a required argument is missing, or if a value violates another \
            constraint of `inputSchema`.")
        .fix("Reject the call, or relax the schema if the tool substitutes a default or clamps the value.");
    INPUT_ERROR = link_to_error_handling(Rule::should("tools/input-error"))
        .clause("Invalid arguments are reported in a result with `isError`, not as a server error. Every revision \
            except 2025-11-25 also allows error -32602.")
        .fix("Return a result with `isError` that identifies the invalid argument, so that a model can correct it.");
    ERRORS_IN_RESULT = link_to_error_handling(Rule::should("tools/errors-in-result"))
        .clause("A tool execution failure is reported in a result with `isError`, not as a JSON-RPC error.")
        .fix(r#"Catch the failure, and return its message in `content` with `"isError": true`."#);
    STRUCTURED_PRESENT = create_output_schema_rule(Rule::must("tools/structured-content-present"))
        .clause("A tool with an `outputSchema` returns `structuredContent` when it succeeds.")
        .fix("Return `structuredContent`, or remove `outputSchema`.");
    STRUCTURED_CONFORMS = create_output_schema_rule(Rule::must("tools/structured-content-conforms"))
        .clause("`structuredContent` conforms to the tool's `outputSchema`.")
        .fix("Correct the result or the schema.");
    STRUCTURED_AS_TEXT = Rule::should("tools/structured-content-as-text")
        .since(V2025_06_18)
        .spec("server/tools#structured-content")
        .clause("A result with `structuredContent` also has a text block with its JSON or the value that it wraps. \
            Since 2026-07-28, a summary is sufficient.")
        .fix("Add a text block that contains `structuredContent` serialized as JSON.");
    EMBEDS_DECLARED = Rule::should("tools/embedded-resources-declared")
        .since(V2025_06_18)
        .spec("server/tools#embedded-resources")
        .clause("A server whose tools return embedded resources declares the `resources` capability.")
        .fix("Implement the `resources` capability, or return the content as text.");
}
