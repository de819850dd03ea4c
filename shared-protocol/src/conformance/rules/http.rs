//! Streamable HTTP: statuses, content types, `Origin` and the GET stream.

use super::{ANY_HTTP, STREAMABLE, limit_to_handshake, limit_to_stateless, limit_to_streamable};
use crate::Revision::*;
use crate::conformance::{Level, Rule};

/// Creates a rule for a MUST of Streamable HTTP. It only warns in 2024-11-05, which servers also
/// support over this transport although that revision does not define it.
pub(super) const fn create_streamable_must(id: &'static str) -> Rule {
    Rule::should(id).level_since(V2025_03_26, Level::Must)
}

const fn create_post_rule(rule: Rule) -> Rule {
    limit_to_streamable!(rule, "sending-messages-to-the-server").spec_since(
        V2026_07_28,
        "basic/transports/streamable-http#sending-messages",
    )
}

rules! {
    ORIGIN = Rule::must("http/origin")
        .over(ANY_HTTP)
        .spec("basic/transports#security-warning")
        .spec_since(V2026_07_28, "basic/transports/streamable-http#security-%26-endpoint")
        .clause("A request with an untrusted `Origin` is rejected, for every HTTP method.")
        .fix("Compare the complete `Origin` with an allowlist before processing the request, to prevent \
            DNS rebinding.");

    ORIGIN_STATUS = Rule::must("http/origin-status")
        .since(V2025_11_25)
        .over(STREAMABLE)
        .spec("basic/transports#security-warning")
        .spec_since(V2026_07_28, "basic/transports/streamable-http#security-%26-endpoint")
        .clause("A request with an untrusted `Origin` is rejected with HTTP 403, for every HTTP method.")
        .fix("Respond with 403 Forbidden.");

    CONTENT_TYPE = create_post_rule(create_streamable_must("http/content-type"))
        .clause("The response to a request has the `Content-Type` `application/json` or `text/event-stream`.")
        .fix("Set `Content-Type` to the media type of the body.");

    // No client can parse another body, so this also fails in 2024-11-05.
    JSON_BODY = create_post_rule(Rule::must("http/json-body"))
        .clause("An `application/json` body is a single JSON value.")
        .fix("Write only the response; use an SSE stream to send additional messages.");

    RESULT_STATUS = create_post_rule(Rule::compat("http/result-status"))
        .clause("A JSON-RPC result is sent with a success status other than 202; clients discard the body \
            of a 202 response, and treat other statuses as errors.")
        .fix("Send each result with 200 OK.");

    NOTIFICATION_ACCEPTED = create_post_rule(create_streamable_must("http/notification-accepted"))
        .clause("A POST with a notification receives HTTP 202 with no body, or an error status.")
        .fix("Respond with 202 Accepted and an empty body.");

    RESPONSE_ACCEPTED = limit_to_streamable!(create_streamable_must("http/response-accepted"),
        "sending-messages-to-the-server")
        .until(V2025_11_25)
        .clause("A POST with a JSON-RPC response receives HTTP 202 with no body, or an error status.")
        .fix("Respond with 202 Accepted and an empty body.");

    MEDIA_TYPES = create_post_rule(Rule::compat("http/media-types"))
        .clause("A request is accepted with the media types of `Accept` in any order, and with a `charset` \
            in `Content-Type`; clients send each of these forms.")
        .fix("Parse `Accept` and `Content-Type` as media types instead of comparing strings.");

    GET = limit_to_streamable!(create_streamable_must("http/get"), "listening-for-messages-from-the-server")
        .until(V2025_11_25)
        .clause("GET opens an SSE stream or receives HTTP 405.")
        .fix("Respond with 405 Method Not Allowed if the server offers no GET stream.");

    GET_NO_RESPONSE = limit_to_streamable!(create_streamable_must("http/get-carries-no-response"),
        "listening-for-messages-from-the-server")
        .until(V2025_11_25)
        .clause("A GET stream contains no JSON-RPC response, unless it resumes another stream.")
        .fix("Send each response on the POST that contained its request.");

    GET_NOT_BLOCKING = limit_to_streamable!(create_streamable_must("http/get-does-not-block"),
        "sending-messages-to-the-server")
        .until(V2025_11_25)
        .clause("A request receives a JSON-RPC response even while a GET stream is open.")
        .fix("Do not keep a lock or the only worker thread for the lifetime of the stream.");

    VERSION_HEADER = limit_to_handshake(Rule::must("http/version-header"))
        .since(V2025_06_18)
        .over(STREAMABLE)
        .spec("basic/transports#protocol-version-header")
        .clause("A POST, GET or DELETE with an invalid or unsupported `MCP-Protocol-Version` is rejected with \
            HTTP 400.")
        .fix("Validate the header against the supported versions, for every HTTP method.");

    VERSION_HEADER_OPTIONAL = limit_to_handshake(Rule::should("http/version-header-optional"))
        .since(V2025_06_18)
        .over(STREAMABLE)
        .spec("basic/transports#protocol-version-header")
        .clause("A request without `MCP-Protocol-Version` is accepted.")
        .fix("Fall back to the session's version, or to 2025-03-26.");

    UNKNOWN_METHOD_STATUS = limit_to_stateless(Rule::must("http/unknown-method-status"))
        .over(STREAMABLE)
        .spec("basic/transports/streamable-http#protocol-version-header")
        .clause("Error -32601 is sent with HTTP 404.")
        .fix("Respond with 404 Not Found when the method is unknown.");

    REJECTION_STATUS = limit_to_stateless(Rule::must("http/refusal-status"))
        .over(STREAMABLE)
        .spec("basic/transports/streamable-http#server-validation")
        .clause("Errors -32020, -32021 and -32022 are sent with HTTP 400.")
        .fix("Respond with 400 Bad Request for these error codes.");

    POST_ONLY = limit_to_stateless(Rule::should("http/post-only"))
        .over(STREAMABLE)
        .spec("basic/transports/streamable-http#earlier-streamable-http-revisions")
        .clause("A server that supports no handshake revision responds to GET and DELETE with HTTP 405.")
        .fix("Respond with 405 Method Not Allowed.");
}
