//! The token endpoint and the revocation endpoint.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::HeaderMap;
use oauth2::{PkceCodeChallenge, PkceCodeVerifier};
use serde_json::{Value, json};
use url::Url;

use super::OAuthServer;
use super::audience::Audience;
use super::error::OAuthError;
use super::parameters::{OFFLINE_SCOPE, Parameters};
use super::registration::Client;
use super::store::{AccessToken, Grant, RefreshToken, Store};

const CODE_LIFETIME: Duration = Duration::from_mins(10);

/// A request to the token endpoint from an authenticated client.
struct TokenRequest<'a> {
    client: &'a Client,
    form: &'a Parameters,
    resource: Option<Audience>,
}

impl OAuthServer {
    /// Exchanges an authorization code or a refresh token, and returns the token response.
    pub(crate) fn issue_tokens(
        &self,
        origin: &str,
        headers: &HeaderMap,
        form: &Parameters,
    ) -> Result<Value, OAuthError> {
        let grant_type = form.get_required("grant_type")?;
        let client = self.authenticate_client(headers, form)?;
        let request = TokenRequest {
            client: &client,
            form,
            resource: Audience::from_parameters(form, origin)?,
        };
        let mut store = self.store.lock();
        let (grant, scopes) = match grant_type {
            "authorization_code" => request.redeem_code(&mut store)?,
            "refresh_token" => request.redeem_refresh_token(&mut store)?,
            _ => {
                let reason = "grant_type must be authorization_code or refresh_token";
                return Err(OAuthError::new("unsupported_grant_type", reason));
            }
        };
        let scope = scopes.join(" ");
        let access_token = store.access_tokens.issue_secret(AccessToken {
            grant: grant.clone(),
            audience: request.resource.unwrap_or(grant.audience),
            scopes,
            issued_at: Instant::now(),
            lifetime: self.token_lifetime,
        });
        let mut response = json!({
            "access_token": access_token,
            "token_type": "Bearer",
            "expires_in": self.token_lifetime.as_secs(),
            "scope": scope,
        });
        if client.has_refresh_grant {
            let is_used = false;
            let token = RefreshToken { grant, is_used };
            response["refresh_token"] = store.refresh_tokens.issue_secret(token).into();
        }
        Ok(response)
    }

    /// [Revokes](https://www.rfc-editor.org/rfc/rfc7009#section-2.1) the grant of an access token
    /// or a refresh token. An unknown token is not an error.
    pub(crate) fn revoke_token(
        &self,
        headers: &HeaderMap,
        form: &Parameters,
    ) -> Result<(), OAuthError> {
        let client = self.authenticate_client(headers, form)?;
        let token = form.get_required("token")?;
        let store = &mut *self.store.lock();
        let grant = (store.access_tokens.find_entry(token).map(|t| &t.grant))
            .or_else(|| store.refresh_tokens.find_entry(token).map(|t| &t.grant));
        if let Some(grant) = grant {
            require_owner(&client, grant)?;
            grant.revoke_tokens();
        }
        Ok(())
    }
}

/// A grant, and the scopes of the access token to issue for it.
type Redemption = Result<(Arc<Grant>, Vec<&'static str>), OAuthError>;

impl TokenRequest<'_> {
    /// Only an otherwise valid request consumes the code, or counts as its reuse.
    fn redeem_code(&self, store: &mut Store) -> Redemption {
        let code = store.codes.find_entry(self.form.get_required("code")?);
        let code = code.ok_or(OAuthError::invalid_grant("code is unknown"))?;
        self.validate_grant(&code.grant)?;
        let challenge = compute_code_challenge(self.form.get_required("code_verifier")?)?;
        let is_other_uri = |uri| Url::parse(uri).as_ref() != Ok(&code.redirect_uri);
        let reason = if challenge.as_str() != code.code_challenge {
            "code_verifier does not match code_challenge"
        } else if (self.form.get_optional("redirect_uri")?).is_some_and(is_other_uri) {
            "redirect_uri differs from that of the authorization request"
        } else if code.is_used {
            code.grant.revoke_tokens();
            "code was already used, so its tokens are now revoked"
        } else if code.issued_at.elapsed() >= CODE_LIFETIME {
            "code has expired"
        } else {
            code.is_used = true;
            return Ok((code.grant.clone(), code.grant.scopes.clone()));
        };
        Err(OAuthError::invalid_grant(reason))
    }

    /// Rotates the token, and revokes the grant on reuse, as OAuth 2.1 section 4.3.1 specifies.
    fn redeem_refresh_token(&self, store: &mut Store) -> Redemption {
        let token = (store.refresh_tokens).find_entry(self.form.get_required("refresh_token")?);
        let token = token.ok_or(OAuthError::invalid_grant("refresh_token is unknown"))?;
        let grant = token.grant.clone();
        self.validate_grant(&grant)?;
        if token.is_used {
            grant.revoke_tokens();
            let reason = "refresh_token was already used, so the grant is now revoked";
            return Err(OAuthError::invalid_grant(reason));
        } else if grant.is_revoked() {
            return Err(OAuthError::invalid_grant("refresh_token was revoked"));
        }
        let mut scopes = self.form.get_scopes()?;
        if matches!(scopes[..], [] | [OFFLINE_SCOPE]) {
            scopes = grant.scopes.clone();
        }
        let is_new = |scope: &&&str| **scope != OFFLINE_SCOPE && !grant.scopes.contains(scope);
        if let Some(scope) = scopes.iter().find(is_new) {
            let reason = format!("a refresh cannot add the scope {scope}");
            return Err(OAuthError::new("invalid_scope", reason));
        }
        token.is_used = true;
        Ok((grant, scopes))
    }

    fn validate_grant(&self, grant: &Grant) -> Result<(), OAuthError> {
        require_owner(self.client, grant)?;
        if (self.resource).is_some_and(|resource| !grant.audience.includes_resource(&resource)) {
            let reason = "resource differs from that of the authorization request";
            return Err(OAuthError::new("invalid_target", reason));
        }
        Ok(())
    }
}

fn require_owner(client: &Client, grant: &Grant) -> Result<(), OAuthError> {
    let reason = "the grant was issued to another client";
    (grant.client_id == client.id)
        .then_some(())
        .ok_or(OAuthError::invalid_grant(reason))
}

/// Validates `verifier` first, because the oauth2 crate panics if its length is out of range.
fn compute_code_challenge(verifier: &str) -> Result<PkceCodeChallenge, OAuthError> {
    let is_unreserved = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
    if !(43..=128).contains(&verifier.len()) || !verifier.bytes().all(is_unreserved) {
        let reason = "code_verifier must have 43 to 128 letters, digits or characters of -._~";
        return Err(OAuthError::invalid_grant(reason));
    }
    let verifier = PkceCodeVerifier::new(verifier.into());
    Ok(PkceCodeChallenge::from_code_verifier_sha256(&verifier))
}
