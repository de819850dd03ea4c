//! Responses of a protected server to a client without valid credentials.

use super::ANY_HTTP;
use crate::Revision::*;
use crate::conformance::{Level, Rule};

const fn create_auth_rule(rule: Rule) -> Rule {
    rule.since(V2025_03_26).over(ANY_HTTP)
}

const fn create_metadata_rule(rule: Rule) -> Rule {
    create_auth_rule(rule)
        .since(V2025_06_18)
        .spec("basic/authorization#authorization-server-location")
        .spec_since(
            V2026_07_28,
            "basic/authorization/authorization-server-discovery#authorization-server-location",
        )
}

rules! {
    STATUS = create_auth_rule(Rule::must("auth/status"))
        .spec("basic/authorization#error-handling")
        .clause("A request without a required access token is rejected with HTTP 401. Not checked if the server \
            has neither a challenge nor resource metadata, which indicates a custom scheme.")
        .fix("Respond with 401 Unauthorized; use 403 only for a token with insufficient scope.");

    INVALID_TOKEN = create_auth_rule(Rule::must("auth/invalid-token"))
        .spec("basic/authorization#token-handling")
        .clause("A POST, GET or DELETE with an invalid access token is rejected with HTTP 401.")
        .fix("Validate the token before processing the request, and respond with 401 Unauthorized.");

    // In 2025-03-26, the only MUST on every request binds the client.
    EVERY_REQUEST = create_auth_rule(Rule::should("auth/every-request"))
        .level_since(V2025_06_18, Level::Must)
        .until(V2025_11_25)
        .spec("basic/authorization#token-requirements")
        .spec_since(V2025_06_18, "basic/authorization#access-token-privilege-restriction")
        .clause("Every POST, GET and DELETE requires the access token, even with a valid `Mcp-Session-Id`.")
        .fix("Validate the token on every request, not only on `initialize`.");

    CHALLENGE = create_auth_rule(Rule::must("auth/challenge"))
        .spec("https://www.rfc-editor.org/rfc/rfc6750#section-3")
        .clause("An HTTP 401 response for a bearer token has a `WWW-Authenticate: Bearer` challenge.")
        .fix("Send `WWW-Authenticate: Bearer` with a `resource_metadata` parameter.");

    DISCOVERABLE = create_metadata_rule(Rule::should("auth/discoverable"))
        .clause("A server that accepts bearer tokens publishes protected resource metadata. A custom scheme is \
            allowed, but hosts cannot use it to sign in.")
        .fix("Serve `/.well-known/oauth-protected-resource`, and put its URL in the challenge's `resource_metadata`.");

    METADATA_NAMED = create_auth_rule(Rule::must("auth/metadata-named"))
        .only(V2025_06_18)
        .spec("basic/authorization#authorization-server-location")
        .clause("The `WWW-Authenticate` challenge contains the URL of the protected resource metadata.")
        .fix(r#"Add `resource_metadata="URL"` to `WWW-Authenticate`."#);

    METADATA = create_metadata_rule(Rule::must("auth/metadata"))
        .clause("The protected resource metadata is a JSON object, served without authentication at the \
            challenge's `resource_metadata` URL.")
        .fix("Serve the document at that URL with HTTP 200, and exempt it from token validation.");

    METADATA_RESOURCE = create_auth_rule(Rule::must("auth/metadata-resource"))
        .since(V2025_06_18)
        .spec("https://www.rfc-editor.org/rfc/rfc9728#section-3.3")
        .clause("`resource` in the protected resource metadata identifies this server.")
        .fix("Set `resource` to the URL that clients use for the MCP endpoint.");

    METADATA_SERVERS = create_metadata_rule(Rule::must("auth/metadata-servers"))
        .clause("The protected resource metadata lists at least one URL in `authorization_servers`.")
        .fix("Add the URL of the token issuer to `authorization_servers`.");

    SERVER_HTTPS = create_auth_rule(Rule::must("auth/server-https"))
        .since(V2025_06_18)
        .spec("basic/authorization#communication-security")
        .spec_since(V2026_07_28, "basic/authorization/security-considerations#communication-security")
        .clause("Each authorization server and each of its endpoints has an `https` URL. Loopback addresses are \
            not checked.")
        .fix("Publish `https` URLs. Behind a proxy that terminates TLS, configure the public URL.");

    ISSUER = create_auth_rule(Rule::must("auth/issuer"))
        .since(V2025_06_18)
        .spec("https://www.rfc-editor.org/rfc/rfc8414#section-3.3")
        .clause("`issuer` in the authorization server metadata is identical to the entry in `authorization_servers`, \
            including any trailing slash.")
        .fix("Use exactly the same string in both documents.");

    ISSUER_METADATA = create_auth_rule(Rule::must("auth/issuer-metadata"))
        .since(V2025_06_18)
        .spec("basic/authorization#overview")
        .clause("Each authorization server publishes its metadata as `application/json`, at a well-known URL of \
            RFC 8414 or OpenID Connect Discovery.")
        .fix("Serve `/.well-known/oauth-authorization-server`, followed by the issuer's path, without authentication.");

    // In 2025-03-26, following RFC 8414 is a SHOULD.
    ISSUER_MEMBERS = create_auth_rule(Rule::should("auth/issuer-members"))
        .level_since(V2025_06_18, Level::Must)
        .spec("https://www.rfc-editor.org/rfc/rfc8414#section-2")
        .clause("The authorization server metadata has `issuer`, `response_types_supported` and the endpoints of \
            its grants. Each endpoint is an absolute URL, each list is an array of strings, and `issuer` has no \
            query or fragment.")
        .fix("Add or correct the member. Omit an endpoint that does not exist.");

    SIGNING_ALGORITHM_LIST = create_auth_rule(Rule::should("auth/signing-algorithms"))
        .level_since(V2025_06_18, Level::Must)
        .spec("https://www.rfc-editor.org/rfc/rfc8414#section-2")
        .clause("An authorization server that accepts `private_key_jwt` or `client_secret_jwt` lists its signing \
            algorithms, and `none` is not one of them.")
        .fix("List the algorithms in `token_endpoint_auth_signing_alg_values_supported`.");

    // Before 2025-11-25, PKCE is required, but no client has to find it in the metadata.
    PKCE = create_auth_rule(Rule::should("auth/pkce"))
        .level_since(V2025_11_25, Level::Must)
        .spec("https://www.rfc-editor.org/rfc/rfc8414#section-2")
        .spec_since(V2025_11_25, "basic/authorization#authorization-code-protection")
        .spec_since(V2026_07_28, "basic/authorization/security-considerations#authorization-code-protection")
        .clause("An authorization server with the authorization code grant lists `S256` in \
            `code_challenge_methods_supported`. Since 2025-11-25, clients must not sign in otherwise.")
        .fix(r#"Support PKCE, and add `"code_challenge_methods_supported": ["S256"]` to the metadata."#);

    CLIENT_REGISTRATION = create_auth_rule(Rule::should("auth/client-registration"))
        .spec("basic/authorization#overview")
        .clause("An authorization server with the authorization code grant admits clients that are not \
            pre-registered. Either a client ID metadata document or dynamic registration satisfies this check.")
        .fix("Support client ID metadata documents, or publish a `registration_endpoint`.");

    ISS_PARAMETER = create_auth_rule(Rule::should("auth/iss-parameter"))
        .since(V2026_07_28)
        .spec("basic/authorization#authorization-response-validation")
        .clause("An authorization server with the authorization code grant sends `iss` in its authorization \
            responses, and declares that in its metadata.")
        .fix("Send `iss`, and set `authorization_response_iss_parameter_supported` to `true`.");

    SCOPE = create_auth_rule(Rule::should("auth/scope-in-challenge"))
        .since(V2025_11_25)
        .spec("basic/authorization#protected-resource-metadata-discovery-requirements")
        .spec_since(V2026_07_28, "basic/authorization#scope-selection-strategy")
        .clause("A server that uses scopes lists the required scopes in its `WWW-Authenticate` challenge.")
        .fix(r#"Add `scope="..."` to `WWW-Authenticate`."#);

    OFFLINE_ACCESS = create_auth_rule(Rule::should("auth/no-offline-access"))
        .since(V2026_07_28)
        .spec("basic/authorization#refresh-tokens")
        .clause("Neither the challenge nor the protected resource metadata lists the `offline_access` scope.")
        .fix("Remove `offline_access`; refresh tokens concern only the client and the authorization server.");
}
