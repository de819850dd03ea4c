//! The resource and issuer metadata documents.
//!
//! See [Authorization Server Discovery](https://modelcontextprotocol.io/specification/2026-07-28/basic/authorization/authorization-server-discovery).

use serde::Deserialize;
use url::Url;

use super::entra::is_entra_endpoint;
use super::errors::create_auth_error;
use crate::{Error, Hint};

/// Protected resource metadata ([RFC 9728](https://www.rfc-editor.org/rfc/rfc9728#section-2)).
#[derive(Deserialize)]
pub(super) struct ResourceMetadata {
    pub resource: String,
    pub authorization_servers: Option<Vec<String>>,
    pub scopes_supported: Option<Vec<String>>,
}

/// Authorization server metadata ([RFC 8414](https://www.rfc-editor.org/rfc/rfc8414#section-2)).
#[derive(Deserialize)]
pub(super) struct IssuerMetadata {
    /// Identifies the issuer in the store, and in comparisons with a client's issuer.
    pub issuer: String,
    /// The document's own `issuer`, if it differs from the one that the server lists.
    #[serde(skip)]
    pub alias: Option<String>,
    authorization_endpoint: Option<Url>,
    response_types_supported: Option<Vec<String>>,
    pub token_endpoint: Url,
    pub registration_endpoint: Option<Url>,
    pub revocation_endpoint: Option<Url>,
    pub scopes_supported: Option<Vec<String>>,
    pub grant_types_supported: Option<Vec<String>>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub token_endpoint_auth_signing_alg_values_supported: Option<Vec<String>>,
    pub client_id_metadata_document_supported: Option<bool>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
}

impl IssuerMetadata {
    pub(super) fn is_entra(&self) -> bool {
        is_entra_endpoint(&self.token_endpoint)
    }

    /// Whether `iss` is exactly the document's `issuer`, in which `{tenantid}` matches one path segment.
    pub(super) fn is_own_identifier(&self, iss: &str) -> bool {
        let Some(alias) = &self.alias else {
            return iss == self.issuer;
        };
        let tenant = (alias.split_once("{tenantid}"))
            .and_then(|(prefix, suffix)| iss.strip_prefix(prefix)?.strip_suffix(suffix));
        iss == alias || tenant.is_some_and(|tenant| !tenant.contains('/'))
    }

    pub(super) fn has_auth_methods(&self) -> bool {
        (self.token_endpoint_auth_methods_supported.as_ref()).is_some_and(|list| !list.is_empty())
    }

    pub(super) fn has_auth_method(&self, method: &str) -> bool {
        is_listed(&self.token_endpoint_auth_methods_supported, method)
    }

    /// Fails if there is no endpoint, or if `response_types_supported` is empty.
    pub(super) fn get_authorization_endpoint(&self) -> Result<&Url, Error> {
        let is_disabled = matches!(self.response_types_supported.as_deref(), Some([]));
        let endpoint = self.authorization_endpoint.as_ref();
        endpoint.filter(|_| !is_disabled).ok_or_else(|| {
            let issuer = &self.issuer;
            let message =
                format!("the server requires a token, and {issuer} supports no user sign-in");
            create_auth_error(message).with_hint(Hint::UseClientCredentials)
        })
    }
}

/// Whether `list` is present and contains `item`.
pub(super) fn is_listed(list: &Option<Vec<String>>, item: &str) -> bool {
    list.iter().flatten().any(|listed| listed == item)
}

/// Returns the [canonical URI](https://modelcontextprotocol.io/specification/2026-07-28/basic/authorization#canonical-server-uri)
/// of `url`. It has no userinfo or query, so it is safe to display and to store.
pub(super) fn to_canonical_uri(url: &Url) -> String {
    let path = if url.path() == "/" { "" } else { url.path() };
    format!("{}{path}", url.origin().ascii_serialization())
}

/// Compares issuer identifiers exactly, except that `https://host` equals `https://host/`: both
/// have the same metadata URL, and servers use them interchangeably.
pub(super) fn is_same_issuer(left: &str, right: &str) -> bool {
    fn strip_root_slash(issuer: &str) -> &str {
        let bare = issuer.strip_suffix('/');
        bare.filter(|bare| bare.matches('/').count() == 2)
            .unwrap_or(issuer)
    }
    strip_root_slash(left) == strip_root_slash(right)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn issuer_comparison_ignores_only_root_slash() {
        assert!(is_same_issuer("https://a.test/", "https://a.test"));
        assert!(!is_same_issuer("https://a.test/t/", "https://a.test/t"));
        assert!(!is_same_issuer("https://A.test", "https://a.test"));
    }
}
