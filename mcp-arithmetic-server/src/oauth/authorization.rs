//! The authorization endpoint, which approves every valid request.

use std::time::Instant;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use url::Url;

use super::audience::Audience;
use super::error::OAuthError;
use super::parameters::{OFFLINE_SCOPE, Parameters};
use super::store::{AuthorizationCode, Grant};
use super::{OAuthServer, READ_SCOPE};

impl OAuthServer {
    /// Returns the URL to redirect to, which has a code or an error. An invalid client or redirect
    /// URI is an `Err`, because it must not cause a redirect.
    pub(crate) fn authorize_request(
        &self,
        origin: &str,
        query: &Parameters,
    ) -> Result<Url, OAuthError> {
        let client = self.find_client(query.get_required("client_id")?)?;
        let mut location = client.resolve_redirect_uri(query.get_optional("redirect_uri")?)?;
        let result = self.issue_code(origin, query, &client.id, location.clone());
        let mut pairs = location.query_pairs_mut();
        match result {
            Ok(code) => pairs.append_pair("code", &code),
            Err(error) => (pairs.append_pair("error", error.code))
                .append_pair("error_description", &error.description),
        };
        if let Ok(Some(state)) = query.get_optional("state") {
            pairs.append_pair("state", state);
        }
        pairs.append_pair("iss", origin);
        drop(pairs);
        Ok(location)
    }

    fn issue_code(
        &self,
        origin: &str,
        query: &Parameters,
        client_id: &str,
        redirect_uri: Url,
    ) -> Result<String, OAuthError> {
        if query.get_required("response_type")? != "code" {
            let reason = "response_type must be code";
            return Err(OAuthError::new("unsupported_response_type", reason));
        }
        query.get_optional("state")?;
        let code_challenge = parse_code_challenge(query)?.to_owned();
        // Revision 2025-03-26 has no `resource` parameter.
        let audience = Audience::from_parameters(query, origin)?;
        let audience = audience.unwrap_or_else(|| Audience::new(origin, ""));
        let mut scopes = query.get_scopes()?;
        if matches!(scopes[..], [] | [OFFLINE_SCOPE]) {
            scopes.insert(0, READ_SCOPE);
        }
        Ok(self.store.lock().codes.issue_secret(AuthorizationCode {
            grant: Grant::new(client_id, audience, scopes),
            redirect_uri,
            code_challenge,
            issued_at: Instant::now(),
            is_used: false,
        }))
    }
}

fn parse_code_challenge(query: &Parameters) -> Result<&str, OAuthError> {
    let challenge = query.get_required("code_challenge")?;
    let reason = if query.get_optional("code_challenge_method")? != Some("S256") {
        "code_challenge_method must be S256"
    } else if !(BASE64_URL_SAFE_NO_PAD.decode(challenge)).is_ok_and(|digest| digest.len() == 32) {
        "code_challenge must be a SHA-256 digest in base64url without padding"
    } else {
        return Ok(challenge);
    };
    Err(OAuthError::invalid_request(reason))
}
