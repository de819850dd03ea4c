//! Requests to the token and revocation endpoints.

use futures_util::future::BoxFuture;
use http::StatusCode;
use http::header::AUTHORIZATION;
use oauth2::basic::{BasicClient, BasicRequestTokenError, BasicTokenResponse, BasicTokenType};
use oauth2::{
    AsyncHttpClient, AuthType, AuthorizationCode, ClientId, EndpointNotSet, EndpointSet,
    HttpRequest, HttpResponse, PkceCodeVerifier, RedirectUrl, RefreshToken, RequestTokenError,
    RevocationUrl, Scope, StandardRevocableToken, TokenResponse, TokenUrl,
};
use serde_json::{Value, json};
use shared_protocol::redact::{MASK, Redactor};
use url::{Url, form_urlencoded};

use super::account::{Account, OFFLINE_ACCESS, Tokens};
use super::client_key::ASSERTION_TYPE;
use super::endpoints::EndpointClient;
use super::entra::is_entra_endpoint;
use super::errors::{create_auth_error, create_rejection_error, wrap_error};
use super::metadata::to_canonical_uri;
use super::server_key::Parameter;
use crate::Error;
use crate::transport::Direction;

/// Sends the token and revocation requests of one account. It is the oauth2 crate's HTTP client.
pub(super) struct TokenClient {
    endpoints: EndpointClient,
    account: Account,
    /// The destination of each request, which overrides the request's own URI.
    url: Url,
    /// The `resource` parameter of each request.
    resource: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) enum TokenGrant<'a> {
    Code(&'a AuthorizationCode, &'a PkceCodeVerifier),
    ClientCredentials,
    Refresh(&'a RefreshToken),
}

/// A failed request to the token or revocation endpoint.
#[derive(Debug, thiserror::Error)]
#[error("{error}")]
pub(super) struct TokenError {
    pub error: Error,
    /// The issuer rejected the grant or the client, so a retry cannot succeed.
    pub is_permanent: bool,
    /// Another form of client authentication can succeed.
    pub is_client_rejection: bool,
}

/// The OAuth `error` codes after which a retry can succeed.
const TRANSIENT_ERRORS: [&str; 2] = ["temporarily_unavailable", "server_error"];

type WithTokenEndpoint =
    BasicClient<EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointSet>;

impl TokenClient {
    pub(super) fn new(endpoints: &EndpointClient, account: &Account) -> Self {
        Self {
            endpoints: endpoints.clone(),
            account: account.clone(),
            url: account.token_endpoint.clone(),
            resource: (!account.departures.omit_resource).then(|| account.resource.clone()),
        }
    }

    pub(super) async fn request_tokens(&self, grant: TokenGrant<'_>) -> Result<Tokens, TokenError> {
        let (client, scopes) = (self.build_oauth2_client(), self.list_scopes(grant));
        let outcome = match grant {
            TokenGrant::Code(code, verifier) => {
                let verifier = PkceCodeVerifier::new(verifier.secret().clone());
                let request = client
                    .exchange_code(code.clone())
                    .set_pkce_verifier(verifier);
                request.request_async(self).await
            }
            TokenGrant::ClientCredentials => {
                let request = client.exchange_client_credentials().add_scopes(scopes);
                request.request_async(self).await
            }
            TokenGrant::Refresh(token) => {
                let request = client.exchange_refresh_token(token).add_scopes(scopes);
                request.request_async(self).await
            }
        };
        let mut tokens = self.extract_tokens(outcome)?;
        if let TokenGrant::Refresh(token) = grant {
            // An issuer that does not rotate refresh tokens sends none.
            tokens.refresh.get_or_insert_with(|| token.clone());
        }
        Ok(tokens)
    }

    fn list_scopes(&self, grant: TokenGrant<'_>) -> Vec<Scope> {
        let mut scopes = self.account.scopes.clone();
        match grant {
            TokenGrant::ClientCredentials => {}
            // Entra ID's refresh token is valid for many resources, and the scopes select one.
            TokenGrant::Refresh(_) if is_entra_endpoint(&self.url) && !scopes.is_empty() => {
                scopes.insert(OFFLINE_ACCESS.into());
            }
            _ => scopes.clear(),
        }
        scopes.into_iter().map(Scope::new).collect()
    }

    /// Revokes the tokens ([RFC 7009](https://www.rfc-editor.org/rfc/rfc7009)). Returns `false` if
    /// the account has no tokens or no revocation endpoint.
    pub(super) async fn revoke_tokens(mut self) -> Result<bool, Error> {
        let (Some(mut url), Some(tokens)) = (
            self.account.revocation_endpoint.clone(),
            self.account.tokens.take(),
        ) else {
            return Ok(false);
        };
        self.url = url.clone();
        self.resource = None;
        // An issuer that requires an endpoint as the audience requires the one that is invoked.
        if let Some(settings) = &mut self.account.client.assertion
            && settings.audience == self.account.token_endpoint.as_str()
        {
            settings.audience = url.to_string();
        }
        // The oauth2 crate requires HTTPS even on loopback. The request goes to `self.url` regardless.
        url.set_scheme("https").ok();
        let client = (self.build_oauth2_client()).set_revocation_url(RevocationUrl::from_url(url));
        let refresh = tokens.refresh.as_ref().map(StandardRevocableToken::from);
        let access = Some(StandardRevocableToken::from(&tokens.access));
        for token in [refresh, access].into_iter().flatten() {
            let request = client.revoke_token(token);
            let request = request.map_err(|error| wrap_error("cannot revoke the tokens", error))?;
            if let Err(RequestTokenError::Request(failure)) = request.request_async(&self).await {
                return Err(failure.error);
            }
        }
        Ok(true)
    }

    fn build_oauth2_client(&self) -> WithTokenEndpoint {
        let registration = &self.account.client;
        let mut client = BasicClient::new(ClientId::new(registration.id.clone()))
            .set_token_uri(TokenUrl::from_url(self.account.token_endpoint.clone()));
        if let Some(secret) = &registration.secret {
            client = client.set_client_secret(secret.clone());
        }
        if registration.secret_in_body {
            client = client.set_auth_type(AuthType::RequestBody);
        }
        if let Some(Ok(uri)) = registration.redirect_uri.clone().map(RedirectUrl::new) {
            client = client.set_redirect_uri(uri);
        }
        client
    }

    fn extract_tokens(
        &self,
        outcome: Result<BasicTokenResponse, BasicRequestTokenError<TokenError>>,
    ) -> Result<Tokens, TokenError> {
        let reason = match outcome {
            Ok(response) if *response.token_type() == BasicTokenType::Bearer => {
                let tokens = Tokens::from_response(&response);
                if tokens.to_header_value().is_some() {
                    return Ok(tokens);
                }
                "returned an `access_token` that is not a valid header value"
            }
            Ok(_) => "returned a `token_type` other than `Bearer`",
            Err(RequestTokenError::Request(failure)) => return Err(failure),
            // The cause is omitted: it contains the response body, which may contain a token.
            Err(_) => "returned no JSON object with an `access_token`",
        };
        Err(create_auth_error(format!("{} {reason}", to_canonical_uri(&self.url))).into())
    }

    /// Passes only a successful, normalized response to the oauth2 crate.
    async fn send_request(&self, request: HttpRequest) -> Result<HttpResponse, TokenError> {
        let (head, form) = request.into_parts();
        let form = self.complete_form(&form)?;
        let tracer = &self.endpoints.tracer;
        let configure = |request: reqwest::RequestBuilder| {
            if head.headers.contains_key(AUTHORIZATION) {
                tracer.write_line(Direction::Sent, format_args!("authorization: Basic {MASK}"));
            }
            tracer.write_parameters(Direction::Sent, form.iter().cloned());
            request.headers(head.headers).form(&form)
        };
        let response = self.endpoints.post_request(&self.url, configure).await?;
        // GitHub reports errors with a 200.
        let code = response.body["error"].as_str();
        if response.status.is_success() && code.is_none() {
            let body = normalize_token_response(&response.body).to_string();
            return Ok(HttpResponse::new(body.into_bytes()));
        }
        let description = response.body["error_description"].as_str();
        let is_transient = code.is_none_or(|code| TRANSIENT_ERRORS.contains(&code));
        let reason = self
            .create_redactor(&form)
            .redact(&response.describe_error());
        tracer.write_line(Direction::Received, format_args!("  {reason}"));
        Err(TokenError {
            error: create_rejection_error(
                format!(
                    "{} rejected the request: {reason}",
                    to_canonical_uri(&self.url)
                ),
                code.unwrap_or_default(),
                description,
                self.resource.is_some(),
            ),
            is_permanent: matches!(response.status.as_u16(), 200 | 400 | 401) && !is_transient,
            is_client_rejection: is_client_rejection(response.status, code, description),
        })
    }

    /// Adds the parameters that the oauth2 crate does not send to the encoded `form`.
    fn complete_form(&self, form: &[u8]) -> Result<Vec<Parameter>, Error> {
        let client = &self.account.client;
        let mut form = Vec::from_iter(form_urlencoded::parse(form).into_owned());
        if let Some(resource) = &self.resource {
            form.push(("resource".into(), resource.clone()));
        }
        if client.id_in_body {
            form.push(("client_id".into(), client.id.clone()));
        }
        if let Some(settings) = &client.assertion {
            let assertion =
                settings.sign_assertion(&client.id, self.endpoints.client_key.as_ref())?;
            form.push(("client_assertion_type".into(), ASSERTION_TYPE.into()));
            form.push(("client_assertion".into(), assertion));
        }
        Ok(form)
    }

    /// Registers the client secret and the secrets in `form`, because some issuers echo them in errors.
    fn create_redactor(&self, form: &[Parameter]) -> Redactor {
        const SECRET_FIELDS: [&str; 5] = [
            "client_assertion",
            "code",
            "code_verifier",
            "refresh_token",
            "token",
        ];
        let redactor = Redactor::default();
        (form
            .iter()
            .filter(|(name, _)| SECRET_FIELDS.contains(&name.as_str())))
        .for_each(|(_, value)| redactor.add_value(value));
        if let Some(secret) = &self.account.client.secret {
            redactor.add_value(secret.secret());
        }
        redactor
    }
}

impl From<Error> for TokenError {
    fn from(error: Error) -> Self {
        Self {
            error,
            is_permanent: false,
            is_client_rejection: false,
        }
    }
}

impl<'a> AsyncHttpClient<'a> for TokenClient {
    type Error = TokenError;
    type Future = BoxFuture<'a, Result<HttpResponse, TokenError>>;

    fn call(&'a self, request: HttpRequest) -> Self::Future {
        Box::pin(self.send_request(request))
    }
}

/// Whether an error response may concern the form of client authentication.
fn is_client_rejection(status: StatusCode, code: Option<&str>, description: Option<&str>) -> bool {
    const KEYWORDS: [&str; 5] = ["assertion", "authenticat", "client", "credential", "secret"];
    match code {
        Some("invalid_client" | "unauthorized_client") => true,
        Some("invalid_grant") => false,
        _ if status == StatusCode::UNAUTHORIZED => true,
        Some("invalid_request") => (description.map(str::to_lowercase))
            .is_none_or(|text| KEYWORDS.iter().any(|keyword| text.contains(keyword))),
        _ => false,
    }
}

/// Accepts a missing `token_type`, `""` for an absent token, and an `expires_in` that is a string or 0.
fn normalize_token_response(body: &Value) -> Value {
    let get_string = |key| body[key].as_str().filter(|text| !text.is_empty());
    let lifetime = (body["expires_in"].as_f64()).or_else(|| get_string("expires_in")?.parse().ok());
    json!({
        "access_token": get_string("access_token"),
        "token_type": get_string("token_type").unwrap_or("bearer"),
        "refresh_token": get_string("refresh_token"),
        "scope": get_string("scope"),
        "expires_in": lifetime.filter(|seconds| *seconds > 0.0).map(|seconds| seconds as u64),
    })
}
