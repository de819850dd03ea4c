//! The keys of `_meta`, and the names of extensions.

use super::limit_to_stateless;
use crate::Revision::*;
use crate::conformance::Rule;

rules! {
    KEY_FORMAT = Rule::must("meta/key-format")
        .since(V2025_06_18)
        .spec("basic#meta")
        .clause("A `_meta` key is an optional prefix (dot-separated labels and a slash), followed by a name that \
            starts and ends with a letter or digit.")
        .fix("Rename the key, for example to `com.example/request-id`.");
    RESERVED_PREFIX = Rule::should("meta/reserved-prefix")
        .since(V2025_06_18)
        .spec("basic#meta")
        .clause("`_meta` key prefixes with the label `modelcontextprotocol` or `mcp` are reserved for the \
            specification and its extensions.")
        .fix("Use a prefix derived from a domain that you control.");
    REVERSE_DNS = Rule::should("meta/reverse-dns")
        .since(V2025_11_25)
        .spec("basic#meta")
        .clause("A `_meta` key prefix uses reverse DNS notation.")
        .fix("Use `com.example/` instead of `example.com/`.");
    TRACE_CONTEXT = limit_to_stateless(Rule::must("meta/trace-context"))
        .spec("basic#meta")
        .clause("`traceparent`, `tracestate` and `baggage` in `_meta` conform to their W3C formats.")
        .fix("Format the value as in the HTTP header of the same name.");
    EXTENSION_NAME = limit_to_stateless(Rule::must("meta/extension-name"))
        .spec("basic/versioning#extension-negotiation")
        .clause("Each key of `capabilities.extensions` has the format of a `_meta` key, with a prefix.")
        .fix("Rename the extension, for example to `com.example/search`.");
}
