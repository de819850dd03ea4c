//! The HTTP headers that mirror the body of a stateless request.

use super::{STREAMABLE, limit_to_stateless};
use crate::conformance::Rule;

const fn create_header_rule(rule: Rule) -> Rule {
    limit_to_stateless(rule)
        .over(STREAMABLE)
        .spec("basic/transports/streamable-http#server-validation")
}

rules! {
    VERSION_REQUIRED = create_header_rule(Rule::must("headers/version-required"))
        .spec("basic/transports/streamable-http#protocol-version-header")
        .clause("A stateless request without `MCP-Protocol-Version` is rejected with error -32020, unless the \
            server supports a revision before 2025-06-18.")
        .fix("Require the header whenever `_meta` has a protocol version.");

    VERSION_MATCHES = create_header_rule(Rule::must("headers/version-matches"))
        .spec("basic/transports/streamable-http#protocol-version-header")
        .clause("A request whose `MCP-Protocol-Version` differs from the version in `_meta` is rejected with \
            error -32020.")
        .fix("Compare the header with the version in `_meta` before dispatching.");

    METHOD_REQUIRED = create_header_rule(Rule::must("headers/method-required"))
        .clause("A request without `Mcp-Method` is rejected with error -32020.")
        .fix("Require `Mcp-Method` on every request.");

    METHOD_MATCHES = create_header_rule(Rule::must("headers/method-matches"))
        .clause("A request whose `Mcp-Method` differs from `method`, even only in case, is rejected with error -32020.")
        .fix("Compare `Mcp-Method` with `method` case-sensitively before dispatching.");

    NAME_REQUIRED = create_header_rule(Rule::must("headers/name-required"))
        .clause("`tools/call`, `prompts/get` or `resources/read` without `Mcp-Name` is rejected with error -32020.")
        .fix("Require `Mcp-Name` on all three methods.");

    NAME_MATCHES = create_header_rule(Rule::must("headers/name-matches"))
        .clause("A request whose `Mcp-Name` differs from `params.name` or `params.uri` is rejected with error -32020.")
        .fix("Compare `Mcp-Name` with the parameter case-sensitively before dispatching.");

    NAME_DECODED = create_header_rule(Rule::must("headers/name-decoded"))
        .spec("basic/transports/streamable-http#value-encoding")
        .clause("A Base64-encoded `Mcp-Name` is decoded before comparison.")
        .fix("Decode values of the form `=?base64?...?=` as UTF-8.");

    PARAM_REQUIRED = create_header_rule(Rule::must("headers/param-required"))
        .spec("basic/transports/streamable-http#server-behavior-for-custom-headers")
        .clause("A `tools/call` that has an `x-mcp-header` argument but not its `Mcp-Param-*` header is rejected \
            with error -32020.")
        .fix("Require the header whenever the argument is present and not null.");

    PARAM_MATCHES = create_header_rule(Rule::must("headers/param-matches"))
        .spec("basic/transports/streamable-http#server-behavior-for-custom-headers")
        .clause("An `Mcp-Param-*` header that differs from its argument, has invalid Base64 or is not ASCII is \
            rejected with error -32020.")
        .fix("Compare each mirrored argument with its header before executing the tool.");

    PARAM_DECODED = create_header_rule(Rule::must("headers/param-decoded"))
        .spec("basic/transports/streamable-http#value-encoding")
        .clause("A Base64-encoded `Mcp-Param-*` header is decoded before comparison.")
        .fix("Decode values of the form `=?base64?...?=` as UTF-8.");

    PARAM_OPTIONAL = create_header_rule(Rule::must("headers/param-optional"))
        .spec("basic/transports/streamable-http#server-behavior-for-custom-headers")
        .clause("No `Mcp-Param-*` header is required for an argument that is absent or null.")
        .fix("Require the header only when the argument has a value.");
}
