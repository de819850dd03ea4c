//! Log messages and their levels.

use crate::Revision::*;
use crate::conformance::Rule;

rules! {
    SET_LEVEL = Rule::should("logging/set-level")
        .until(V2025_11_25)
        .spec("server/utilities/logging#setting-log-level")
        .clause("A server that declares `logging` accepts `logging/setLevel` with each of the eight levels.")
        .fix("Handle `logging/setLevel` for every level, or remove the capability.");
    INVALID_LEVEL = Rule::should("logging/invalid-level")
        .spec("server/utilities/logging#error-handling")
        .clause("A request with an unknown log level returns error -32602.")
        .fix("Validate the level against the eight severities of RFC 5424.");
    LEVEL_RESPECTED = Rule::should("logging/level-respected")
        .spec("server/utilities/logging#log-levels")
        .clause("No `notifications/message` has a `level` below the level that the client requested.")
        .fix("Discard log messages below the requested level.");
    ONLY_ON_REQUEST = Rule::must("logging/only-on-request")
        .since(V2026_07_28)
        .spec("server/utilities/logging#per-request-log-level")
        .clause("`notifications/message` is sent only for a request that sets a log level, and only on that \
            request's stream.")
        .fix("Log only when the request's `_meta` has `io.modelcontextprotocol/logLevel`, and never on a \
            subscription stream.");
    NO_SECRETS = Rule::must("logging/no-secrets")
        .spec("server/utilities/logging#security")
        .clause("`notifications/message` contains no credentials.")
        .fix("Redact passwords, API keys and tokens before logging.");
    NO_LIKELY_SECRETS = Rule::should("logging/likely-secret")
        .spec("server/utilities/logging#security")
        .clause("`notifications/message` contains no value that looks like a credential. This is a MUST if the \
            value is a real one.")
        .fix("Redact passwords, API keys and tokens before logging.");
}
