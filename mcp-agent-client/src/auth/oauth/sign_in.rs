//! The steps that the grants share, and the client credentials grant.

use shared_protocol::redact::MASK;
use url::Url;

use super::account::{Account, ClientRegistration, Scopes};
use super::client_authentication::request_first_tokens;
use super::discovery::DiscoveryResult;
use super::endpoints::EndpointClient;
use super::errors::create_auth_error;
use super::metadata::to_canonical_uri;
use super::registration::resolve_client;
use super::server_key::{Parameter, build_server_key, encode_query, get_shared_parameters};
use super::token::TokenGrant;
use super::{Departures, Options};
use crate::auth::challenge::BearerChallenge;
use crate::auth::metadata::build_resource_metadata_urls;
use crate::{Error, Hint};

pub(super) struct SignInFlow<'a> {
    pub endpoints: &'a EndpointClient,
    pub options: &'a Options,
    pub discovery: &'a DiscoveryResult,
    pub scopes: &'a Scopes,
    /// The server's previous account, which may belong to another issuer.
    pub previous: Option<&'a Account>,
    pub challenge: &'a BearerChallenge,
    pub departures: Departures,
}

impl SignInFlow<'_> {
    /// Returns the error for [`Grant::StoredOnly`](super::Grant::StoredOnly), with a hint on how to sign in.
    pub(super) fn create_sign_in_error(&self) -> Error {
        if let Err(error) = self.discovery.metadata.get_authorization_endpoint() {
            return error;
        }
        let (server, challenge) = (&self.endpoints.server, self.challenge);
        let tenant = get_shared_parameters(server, &self.discovery.resource);
        let url = format_masked_url(server, tenant.into_iter(), server);
        let scope = challenge.get_parameter("scope").map(str::to_owned);
        // If a server protects only its calls, a later sign-in receives no challenge and tries only
        // the well-known URLs.
        let metadata_url = (challenge.get_parameter("resource_metadata"))
            .and_then(|location| server.join(location).ok())
            .filter(|url| !build_resource_metadata_urls(server).contains(url))
            .map(|url| format_masked_url(&url, url.query_pairs().into_owned(), server));
        let message = match (self.previous, challenge.is_insufficient_scope()) {
            (Some(_), true) => "the access token lacks a scope that the server requires",
            (Some(_), false) => "the stored credentials are no longer valid",
            (None, _) => "the server requires a sign-in",
        };
        create_auth_error(message).with_hint(Hint::SignIn {
            url,
            scope: scope.filter(|scope| !scope.is_empty()),
            challenge: metadata_url.map(|url| format!(r#"Bearer resource_metadata="{url}""#)),
        })
    }

    pub(super) async fn run_client_credentials_grant(&self) -> Result<Account, Error> {
        let client = self.options.client.as_ref();
        let key = self.options.client_key.as_ref();
        let Some(client) = client.filter(|client| client.secret.is_some() || key.is_some()) else {
            let message =
                "the client credentials grant requires a client ID, and a client secret or key";
            return Err(Error::invalid_input(message));
        };
        self.validate_metadata(|| Ok(())).await?;
        let client = resolve_client(client, key, &self.discovery.metadata, self.previous)?;
        self.request_tokens(client, TokenGrant::ClientCredentials)
            .await
    }

    /// Validates what every grant requires of the metadata, and then calls `validate_grant`.
    pub(super) async fn validate_metadata(
        &self,
        validate_grant: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let step = async {
            self.departures.validate_identifiers(self.discovery)?;
            (self.endpoints).validate_url(&self.discovery.metadata.token_endpoint)?;
            validate_grant()
        };
        let describe = |_: &()| match self.departures.is_empty() {
            true => "no departure from the specification".to_owned(),
            false => format!("allowing {}", serde_json::json!(self.departures)),
        };
        (self
            .endpoints
            .tracer
            .run_step("metadata validation", step, describe))
        .await
    }

    pub(super) async fn request_tokens(
        &self,
        client: ClientRegistration,
        grant: TokenGrant<'_>,
    ) -> Result<Account, Error> {
        let mut account = self.create_account(client);
        let step = request_first_tokens(
            self.endpoints,
            &self.discovery.metadata,
            &mut account,
            grant,
        );
        let tokens = self
            .endpoints
            .tracer
            .run_step("token request", step, |tokens| match tokens.refresh {
                Some(_) => "received an access token and a refresh token".to_owned(),
                None => "received an access token, but no refresh token".to_owned(),
            });
        account.tokens = Some(tokens.await?);
        Ok(account)
    }

    fn create_account(&self, client: ClientRegistration) -> Account {
        let (metadata, resource) = (&self.discovery.metadata, &self.discovery.resource);
        Account {
            issuer: metadata.issuer.clone(),
            resource: resource.clone(),
            servers: [build_server_key(&self.endpoints.server, resource)].into(),
            token_endpoint: metadata.token_endpoint.clone(),
            revocation_endpoint: metadata.revocation_endpoint.clone(),
            client,
            scopes: self.scopes.clone(),
            departures: self.departures,
            tokens: None,
        }
    }
}

/// Formats `url` with the given `query`, and masks each value that contains a query value of `server`.
fn format_masked_url(url: &Url, query: impl Iterator<Item = Parameter>, server: &Url) -> String {
    let query = query.map(|(name, value)| {
        let mut secrets = server.query_pairs();
        let is_secret = secrets.any(|(_, secret)| !secret.is_empty() && value.contains(&*secret));
        (name, if is_secret { MASK.to_owned() } else { value })
    });
    to_canonical_uri(url) + &encode_query(query)
}
