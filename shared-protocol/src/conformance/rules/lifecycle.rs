//! The `initialize` handshake, version negotiation and ping.

use super::limit_to_handshake;
use crate::Revision::*;
use crate::conformance::Rule;

rules! {
    CONNECTS = Rule::must("lifecycle/opens")
        .spec("basic/lifecycle#initialization")
        .spec_since(V2026_07_28, "basic/versioning")
        .clause("The server returns a result for `initialize` or `server/discover` in at least one published revision.")
        .fix("Implement `initialize` or `server/discover` for a published revision, and return that revision in \
            the result.");

    INITIALIZED = limit_to_handshake(Rule::must("lifecycle/initialized"))
        .spec("basic/lifecycle#initialization")
        .clause("`notifications/initialized`, which every client must send, is accepted.")
        .fix("Accept the notification, even if the server takes no action on it.");

    NO_EARLY_REQUESTS = limit_to_handshake(Rule::should("lifecycle/quiet-until-initialized"))
        .spec("basic/lifecycle#initialization")
        .clause("The server sends no request other than `ping` before it receives `notifications/initialized`.")
        .fix("Defer requests such as `roots/list` until `notifications/initialized` arrives.");

    UNKNOWN_CAPABILITIES = limit_to_handshake(Rule::must("lifecycle/unknown-capabilities"))
        .spec("basic/lifecycle#initialization")
        .clause("`initialize` succeeds when the client declares capabilities that the server does not recognize; \
            the schema allows any additional capability.")
        .fix("Ignore unknown client capabilities.");

    UNKNOWN_VERSION = limit_to_handshake(Rule::must("lifecycle/unknown-version"))
        .spec("basic/lifecycle#version-negotiation")
        .clause("If `initialize` requests an unsupported `protocolVersion`, the result has a version that the \
            server supports.")
        .fix("Check `protocolVersion` against the supported versions instead of echoing it.");

    ALTERNATIVE_VERSION = limit_to_handshake(Rule::must("lifecycle/counter-offer"))
        .spec("basic/lifecycle#version-negotiation")
        .clause("`initialize` with an unsupported `protocolVersion` returns another version, or an error that \
            lists a supported version.")
        .fix("Return a result with the latest supported version, or an error with `data.supported`.");

    SAME_VERSION = limit_to_handshake(Rule::must("lifecycle/same-version"))
        .spec("basic/lifecycle#version-negotiation")
        .clause("If `initialize` requests a supported `protocolVersion`, the result has the same version.")
        .fix("Return the requested `protocolVersion` whenever the server supports it.");

    LATEST_VERSION = limit_to_handshake(Rule::should("lifecycle/latest-version"))
        .spec("basic/lifecycle#version-negotiation")
        .clause("If `initialize` requests an unsupported `protocolVersion`, the result has the latest version that \
            the server supports.")
        .fix("Fall back to the latest supported version.");

    PING = limit_to_handshake(Rule::must("ping/empty-result"))
        .spec("basic/utilities/ping#behavior-requirements")
        .clause("`ping` returns an empty result.")
        .fix("Return `{}` for `ping`.");
}
