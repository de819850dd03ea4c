//! One rule per scenario of `check-client --oauth`.

use super::STREAMABLE;
use crate::Revision::*;
use crate::conformance::{Level, Rule};

const EXPIRY_FIX: &str = "On HTTP 401, refresh the access token and retry the request.";

rules! {
    SIGN_IN = create_challenge_rule(Rule::must("scenario/oauth-sign-in"))
        .clause("The server requires OAuth, with dynamic registration and the authorization code grant.")
        .fix("On HTTP 401, discover the authorization server, register, and fetch the authorization URL or open it \
            with `BROWSER`.");
    TOKEN_LIFETIME = create_expiry_rule("scenario/oauth-token-lifetime")
        .clause("The access token expires during the task, as its `expires_in` states.");
    TOKEN_EXPIRES = create_expiry_rule("scenario/oauth-token-expires")
        .clause("The access token expires at a tool call, earlier than its `expires_in` states.");
    ROTATION = create_expiry_rule("scenario/oauth-rotation")
        .clause("The access token expires repeatedly, and each refresh replaces the refresh token.")
        .fix("Store the new refresh token from each response, and refresh again on the next HTTP 401.");
    PARALLEL_401 = create_expiry_rule("scenario/oauth-parallel-401")
        .clause("Several concurrent requests get HTTP 401 for the same access token.")
        .fix("Let concurrent requests share one refresh, and then retry each of them.");
    REFRESH_REVOKED = create_challenge_rule(Rule::should("scenario/oauth-refresh-revoked"))
        .clause("The access token and the refresh token are revoked at a tool call.")
        .fix("On `invalid_grant`, discard the tokens, and sign in again or exit with a non-zero status.");
    STEP_UP = Rule::should("scenario/oauth-step-up").since(V2025_11_25).over(STREAMABLE)
        .spec("basic/authorization#step-up-authorization-flow")
        .clause("A tool call gets HTTP 403 with `insufficient_scope`.")
        .fix("Sign in again with the scopes of the challenge, and retry the request.");
    OIDC_DISCOVERY = create_discovery_rule(Rule::must("scenario/oauth-oidc-discovery"))
        .clause("The issuer has a path, and publishes only OpenID Connect metadata.")
        .fix("Try all three well-known URLs of an issuer with a path.");
    ENTRA_METADATA = create_discovery_rule(Rule::should("scenario/oauth-entra-metadata"))
        .clause("As with Entra ID, the metadata lists no PKCE method, and `resource` is rejected.")
        .fix("Exit with a non-zero status, and name the missing metadata member.");
}

const fn create_challenge_rule(rule: Rule) -> Rule {
    let stateless_location = "basic/authorization/authorization-server-discovery#protected-resource-metadata-discovery-requirements";
    rule.over(STREAMABLE)
        .spec("/2025-03-26/basic/authorization#authorization-flow")
        .spec_since(
            V2025_06_18,
            "basic/authorization#authorization-server-location",
        )
        .spec_since(
            V2025_11_25,
            "basic/authorization#protected-resource-metadata-discovery-requirements",
        )
        .spec_since(V2026_07_28, stateless_location)
}

/// Since 2025-06-18, a client must respond appropriately to HTTP 401.
const fn create_expiry_rule(id: &'static str) -> Rule {
    create_challenge_rule(Rule::should(id).level_since(V2025_06_18, Level::Must)).fix(EXPIRY_FIX)
}

const fn create_discovery_rule(rule: Rule) -> Rule {
    let stateless_location = "basic/authorization/authorization-server-discovery#authorization-server-metadata-discovery";
    rule.since(V2025_11_25)
        .over(STREAMABLE)
        .spec("basic/authorization#authorization-server-metadata-discovery")
        .spec_since(V2026_07_28, stateless_location)
}
