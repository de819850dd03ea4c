//! Sessions of Streamable HTTP.

use super::http::create_streamable_must;
use super::{STREAMABLE, limit_to_handshake, limit_to_stateless, limit_to_streamable};
use crate::conformance::Rule;

const fn create_session_rule(rule: Rule) -> Rule {
    limit_to_handshake(limit_to_streamable!(rule, "session-management"))
}

rules! {
    ID_CHARACTERS = create_session_rule(create_streamable_must("session/id-characters"))
        .clause("`Mcp-Session-Id` contains only visible ASCII characters, 0x21 to 0x7E.")
        .fix("Use a UUID or Base64-encoded random bytes.");

    ID_UNGUESSABLE = create_session_rule(Rule::should("session/id-unguessable"))
        .clause("`Mcp-Session-Id` is unique and unpredictable.")
        .fix("Generate each id from a cryptographically secure random source, for example as a version 4 UUID.");

    ID_STABLE = create_session_rule(Rule::compat("session/id-stable"))
        .clause("`Mcp-Session-Id` is assigned in the `initialize` response and does not change; clients use the \
            last value received.")
        .fix("Send the same `Mcp-Session-Id` on later responses, or omit the header.");

    CONCURRENT_SESSIONS = create_session_rule(Rule::compat("session/several"))
        .clause("Concurrent sessions are supported, and creating or terminating one does not affect the others.")
        .fix("Key state by session id instead of using one global transport.");

    ID_MISSING = create_session_rule(Rule::should("session/id-missing"))
        .clause("A server that requires `Mcp-Session-Id` rejects a POST, GET or DELETE without it with HTTP 400.")
        .fix("Respond with 400 Bad Request; 404 indicates a terminated session.");

    ID_UNKNOWN = create_session_rule(Rule::compat("session/id-unknown"))
        .clause("A POST, GET or DELETE with an unknown `Mcp-Session-Id` is rejected; clients start a new \
            session only after HTTP 404.")
        .fix("Respond with 404 Not Found, so that the client starts a new session.");

    DELETE = create_session_rule(Rule::compat("session/delete"))
        .clause("DELETE terminates the session or receives HTTP 405; clients report another status as an error.")
        .fix("Terminate the session and respond with a 2xx status, or respond with 405 Method Not Allowed.");

    TERMINATED = create_session_rule(create_streamable_must("session/ended"))
        .clause("A POST, GET or DELETE in a terminated session is rejected with HTTP 404.")
        .fix("Respond with 404 Not Found, so that the client starts a new session.");

    NOT_ISSUED = limit_to_stateless(Rule::should("session/none"))
        .over(STREAMABLE)
        .spec("basic/transports/streamable-http#earlier-streamable-http-revisions")
        .clause("The response to a stateless request has no `Mcp-Session-Id`. A server that supports no handshake \
            revision ignores `Mcp-Session-Id` and `Last-Event-ID`.")
        .fix("Do not issue, echo or look up a session id for a stateless request.");
}
