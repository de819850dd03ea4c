//! The rules of `check-client --oauth` on a client's requests to the authorization server.

use super::STREAMABLE;
use crate::Revision::*;
use crate::conformance::Rule;

const REFRESH_TOKENS: &str = "/2026-07-28/basic/authorization#refresh-tokens";

rules! {
    PKCE = Rule::must("client/oauth-pkce").since(V2025_03_26).over(STREAMABLE)
        .spec("basic/authorization#implementation-requirements")
        .spec_since(V2025_06_18, "basic/authorization#authorization-code-protection")
        .spec_since(V2026_07_28, "basic/authorization/security-considerations#authorization-code-protection")
        .clause("Each authorization request has a PKCE challenge with the method `S256`.")
        .fix("Send `code_challenge` and `code_challenge_method=S256`, and the verifier in the token request.");
    PKCE_VERIFIED = Rule::must("client/oauth-pkce-verified").since(V2025_11_25).over(STREAMABLE)
        .spec("basic/authorization#authorization-code-protection")
        .spec_since(V2026_07_28, "basic/authorization/security-considerations#authorization-code-protection")
        .clause("The client does not sign in if the metadata has no `code_challenge_methods_supported`.")
        .fix("Stop with an error before the authorization request, unless the user has opted in for this server.");
    RESOURCE = Rule::must("client/oauth-resource").since(V2025_06_18).over(STREAMABLE)
        .spec("basic/authorization#resource-parameter-implementation")
        .clause("Each authorization request and token request has the `resource` parameter.")
        .fix("Send the server's URL as `resource`, also when refreshing a token.");
    STATE = Rule::should("client/oauth-state").since(V2025_06_18).over(STREAMABLE)
        .spec("basic/authorization#open-redirection")
        .spec_since(V2026_07_28, "basic/authorization/security-considerations#open-redirection")
        .clause("Each authorization request has the `state` parameter.")
        .fix("Send a random `state`, and discard a redirect that has another value.");
    REFRESH_GRANT = Rule::behavior("client/oauth-refresh-grant").over(STREAMABLE)
        .spec(REFRESH_TOKENS)
        .clause("The client registers for refresh tokens, so that an expiry does not require a new sign-in.")
        .fix("Include `refresh_token` in the `grant_types` of the client metadata.");
    TOKEN_REFRESHED = Rule::behavior("client/oauth-token-refreshed").over(STREAMABLE)
        .spec(REFRESH_TOKENS)
        .clause("A client that has a refresh token uses it when the access token expires.")
        .fix("Store `refresh_token`, and exchange it when `expires_in` has passed or a request gets HTTP 401.");
    REFRESH_TOKEN_ONCE = Rule::must("client/oauth-refresh-token-once").over(STREAMABLE)
        .spec("https://datatracker.ietf.org/doc/html/draft-ietf-oauth-v2-1-13#section-4.3.2")
        .clause("A refresh token that the server has replaced is not used again.")
        .fix("Store the new refresh token from each response, and let concurrent requests share one refresh.");
}
