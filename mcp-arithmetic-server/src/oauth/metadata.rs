//! The two discovery documents.

use serde_json::{Value, json};

use super::parameters::SUPPORTED_SCOPES;
use super::registration::{AuthMethod, GRANT_TYPES};
use super::{AUTHORIZATION_PATH, READ_SCOPE, REGISTRATION_PATH, REVOCATION_PATH, TOKEN_PATH};

/// Builds the [protected resource metadata](https://www.rfc-editor.org/rfc/rfc9728#section-2) of
/// the endpoint at `path`.
pub(crate) fn build_resource_metadata(origin: &str, path: &str) -> Value {
    json!({
        "resource": format!("{origin}{path}"),
        "authorization_servers": [origin],
        "scopes_supported": [READ_SCOPE],
        "bearer_methods_supported": ["header"],
    })
}

/// Builds the [authorization server metadata](https://www.rfc-editor.org/rfc/rfc8414#section-2).
pub(crate) fn build_issuer_metadata(origin: &str) -> Value {
    json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}{AUTHORIZATION_PATH}"),
        "token_endpoint": format!("{origin}{TOKEN_PATH}"),
        "registration_endpoint": format!("{origin}{REGISTRATION_PATH}"),
        "revocation_endpoint": format!("{origin}{REVOCATION_PATH}"),
        "scopes_supported": SUPPORTED_SCOPES,
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": GRANT_TYPES,
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": AuthMethod::ALL,
        "revocation_endpoint_auth_methods_supported": AuthMethod::ALL,
        "authorization_response_iss_parameter_supported": true,
    })
}
