//! Clauses about the base protocol and transports that have no check, each with the reason.

use crate::conformance::UnobservableClause;

pub(in crate::conformance::rules) static UNOBSERVABLE: &[UnobservableClause] = &[
    UnobservableClause::new("jsonrpc", "basic#error-codes")
        .clause("A local failure is distinguishable from an error returned by the peer.")
        .reason("A local failure is never transmitted."),
    UnobservableClause::new("jsonrpc", "schema#error")
        .clause("An error's `message` is one concise sentence.")
        .reason("The specification defines no measurable criteria."),
    UnobservableClause::new("batch", "basic/transports/streamable-http#sending-messages")
        .clause("Since 2025-06-18, the body of a POST is a single message.")
        .reason("The clause applies to clients. The specification does not define how a server handles a batch, so \
            accepting and rejecting it both pass."),
    UnobservableClause::new("lifecycle", "/2025-11-25/basic/lifecycle#initialization")
        .clause("Initialization is the first interaction.")
        .reason("The clause applies to clients. The specification does not define how a server handles a request \
            before `initialize`, so accepting and rejecting it both pass."),
    UnobservableClause::new("lifecycle", "/2025-11-25/basic/lifecycle#timeouts")
        .clause("A sender cancels a request after a timeout.")
        .reason("The specification defines no timeout value, so no finite wait is conclusive."),
    UnobservableClause::new("ping", "/2025-11-25/basic/utilities/ping#implementation-considerations")
        .clause("Pings are sent periodically but not excessively, and failures are logged.")
        .reason("The specification defines no interval, and the server's log is not visible to a client."),
    UnobservableClause::new("stateless", "basic#statelessness")
        .clause("State that spans requests is referenced by an explicit identifier, and does not depend on \
            a connection.")
        .reason("Only the server's tools define which requests are related."),
    UnobservableClause::new("stateless", "basic#meta")
        .clause("`clientInfo` affects neither behavior nor security decisions.")
        .reason("A client cannot determine which client names a server treats specially."),
    UnobservableClause::new("stateless", "basic/versioning#extension-negotiation")
        .clause("If a client lacks an extension, the server falls back to the core protocol or rejects the request.")
        .reason("Both outcomes are allowed."),
    UnobservableClause::new("stdio", "basic/transports/stdio")
        .clause("A stdio server reads credentials from its environment, and may log anything to stderr.")
        .reason("Neither is visible in a protocol message."),
    UnobservableClause::new("http", "basic/transports/streamable-http#security-%26-endpoint")
        .clause("A local server listens only on localhost.")
        .reason("Verification requires connecting to addresses that the user did not specify."),
    UnobservableClause::new("http", "basic/transports/streamable-http#security-%26-endpoint")
        .clause("Connections are authenticated.")
        .reason("An intentionally public server is indistinguishable from one that omits authentication by mistake."),
    UnobservableClause::new("http", "basic/transports/streamable-http#cancellation")
        .clause("A disconnection cancels a stateless request, but not a request in a session.")
        .reason("After the stream is closed, a client cannot observe whether processing continues."),
    UnobservableClause::new("headers", "basic/transports/streamable-http#case-sensitivity")
        .clause("Header names are compared case-insensitively.")
        .reason("Covered indirectly: the checker sends every header name in lowercase, so it cannot connect to a \
            case-sensitive server."),
    UnobservableClause::new("headers", "basic/transports/streamable-http#server-validation")
        .clause("An integer header value is compared with its argument numerically.")
        .reason("The clause appears only in a note, and a conforming client sends only the canonical decimal form."),
    UnobservableClause::new("sse", "deprecated")
        .clause("New servers do not adopt HTTP+SSE, which is deprecated.")
        .reason("A client cannot determine when a server was written."),
    UnobservableClause::new("sse", "/2025-11-25/basic/transports#resumability-and-redelivery")
        .clause("An event `id` identifies its stream.")
        .reason("Event ids are opaque; the observable consequence is checked by `sse/replays-own-stream`."),
    UnobservableClause::new("sse", "/2025-11-25/basic/transports#sending-messages-to-the-server")
        .clause("Messages on a POST stream relate to its request, and messages on the GET stream relate to no \
            active request.")
        .reason("Only the server can determine which request a log message or a server request relates to."),
    UnobservableClause::new("auth", "basic/authorization#token-handling")
        .clause("A token that has expired, or was issued for another audience, is rejected.")
        .reason("Verification requires such a token, which only the authorization server can issue."),
    UnobservableClause::new("auth", "basic/authorization#token-handling")
        .clause("A client's token is stored securely and is not forwarded to other services.")
        .reason("This behavior is internal to the server."),
    UnobservableClause::new("auth", "basic/authorization#runtime-insufficient-scope-errors")
        .clause("A token with insufficient scope is rejected with HTTP 403 and a challenge that lists all required \
            scopes. A broader scope implies the narrower scopes under it.")
        .reason("Verification requires a valid token that is known to lack a scope."),
    UnobservableClause::new("auth", "basic/authorization#overview")
        .clause("The authorization server implements OAuth 2.1, server metadata and client registration.")
        .reason("The authorization server is a separate service, often run by a third party; the checker connects \
            only to the target's origin."),
];
