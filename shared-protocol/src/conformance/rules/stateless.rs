//! Discovery and per-request metadata, which replace the handshake.

use super::limit_to_stateless;
use crate::conformance::Rule;

rules! {
    DISCOVER = limit_to_stateless(Rule::must("discovery/implemented"))
        .spec("server/discover")
        .clause("`server/discover` is implemented.")
        .fix("Return `supportedVersions` and `capabilities` from `server/discover`.");

    VERSIONS = limit_to_stateless(Rule::should("discovery/versions"))
        .spec("server/discover#discoverresult")
        .clause("`supportedVersions` includes the request's version, and no published revision that the \
            server rejects.")
        .fix("Build `supportedVersions` from the revisions that the server accepts.");

    NO_PRIOR_REQUEST = limit_to_stateless(Rule::must("stateless/no-opening"))
        .spec("basic#statelessness")
        .clause("A request is served without any prior request on its connection.")
        .fix("Read the version and capabilities from each request's `_meta`; do not require `server/discover`.");

    META_REQUIRED = limit_to_stateless(Rule::must("stateless/meta-required"))
        .spec("basic#meta")
        .clause("A request whose `_meta` lacks the protocol version or the client capabilities returns error \
            -32602, with status 400 over HTTP.")
        .fix("Validate both keys on every request; do not reuse values from an earlier request.");

    CLIENT_INFO_OPTIONAL = limit_to_stateless(Rule::must("stateless/client-info-optional"))
        .spec("basic#meta")
        .clause("A request without `io.modelcontextprotocol/clientInfo` in `_meta` is accepted.")
        .fix("Treat `io.modelcontextprotocol/clientInfo` as optional.");

    UNSUPPORTED_VERSION = limit_to_stateless(Rule::must("stateless/unsupported-version"))
        .spec("basic/versioning#protocol-version-negotiation")
        .clause("A request with an unsupported protocol version returns error -32022, with the supported versions \
            and the requested version in `data`.")
        .fix("Validate the version of every request, and set `data.supported` and `data.requested`.");

    SERVER_INFO = limit_to_stateless(Rule::should("stateless/server-info"))
        .spec("basic#meta")
        .clause("Every result identifies the server in `_meta`.")
        .fix("Add `io.modelcontextprotocol/serverInfo` to the `_meta` of each result.");

    NO_SERVER_REQUESTS = limit_to_stateless(Rule::must("stateless/no-server-requests"))
        .spec("basic/patterns")
        .clause("The server sends no JSON-RPC requests.")
        .fix("Request input by returning an `input_required` result.");

    REMOVED_METHODS = limit_to_stateless(Rule::should("stateless/removed-methods"))
        .spec("changelog#major-changes")
        .clause("A stateless request for a method that this revision removed, such as `ping`, is rejected.")
        .fix("Return error -32601 for a removed method in a stateless request.");

    INITIALIZE_REJECTION = limit_to_stateless(Rule::should("stateless/initialize-refusal"))
        .spec("basic/versioning#backward-compatibility-with-initialization-based-versions")
        .clause("A server that supports no handshake revision lists its supported versions in the error response \
            to `initialize`.")
        .fix("Put the supported versions in the error's `message` or `data`.");
}
