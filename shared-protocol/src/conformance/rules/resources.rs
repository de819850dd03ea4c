//! Listing and reading resources.

use crate::Revision::*;
use crate::conformance::{Level, Rule};

rules! {
    URIS_UNIQUE = Rule::should("resources/uris-unique")
        .spec("server/resources#resource")
        .clause("Each `uri` in `resources/list` and each `uriTemplate` in `resources/templates/list` is unique.")
        .fix("Assign a distinct URI or template, or remove the duplicate entry.");
    READABLE = Rule::should("resources/listed-readable")
        .spec("server/resources#reading-resources")
        .clause("`resources/read` recognizes every resource in `resources/list`.")
        .fix("List only resources that `resources/read` can return.");
    READ_URI = Rule::should("resources/read-names-uri")
        .spec("server/resources#reading-resources")
        .clause("If `resources/read` returns a single item in `contents`, its `uri` is the requested URI or a URI \
            under it.")
        .fix("Copy the requested `uri` to the item in `contents`.");
    UNKNOWN_REJECTED = Rule::should("resources/unknown-refused")
        .level_since(V2026_07_28, Level::Must)
        .spec("server/resources#error-handling")
        .clause("`resources/read` for an unknown resource returns an error, never empty `contents`.")
        .fix("Return a JSON-RPC error.");
    UNKNOWN_ERROR = Rule::should("resources/unknown-error")
        .level_since(V2026_07_28, Level::Must)
        .spec("server/resources#error-handling")
        .clause("`resources/read` for an unknown resource returns error -32002, or since 2026-07-28 error -32602.")
        .fix("Select the error code according to the request's revision.");
    VALIDATES_URI = Rule::should("resources/uri-validated")
        .spec("server/resources#security-considerations")
        .clause("`resources/read` with a `uri` that is missing, malformed or unknown returns no contents.")
        .fix("Return a JSON-RPC error, not a result that describes the error.");
}
