//! The authorization code grant.

use oauth2::basic::BasicClient;
use oauth2::{
    AuthUrl, AuthorizationCode, ClientId, CsrfToken, PkceCodeChallenge, PkceCodeVerifier, Scope,
};
use url::Url;

use super::account::{Account, ClientRegistration, OFFLINE_ACCESS, RegistrationSource, Scopes};
use super::callback::{CallbackListener, DEFAULT_REDIRECT_URI};
use super::entra;
use super::metadata::is_listed;
use super::registration::{create_metadata_document_client, register_client, resolve_client};
use super::sign_in::SignInFlow;
use super::token::TokenGrant;
use crate::Error;

type OpenBrowser<'a> = &'a (dyn Fn(&Url) + Send + Sync);

struct AuthorizationRequest {
    url: Url,
    state: CsrfToken,
    verifier: PkceCodeVerifier,
}

impl SignInFlow<'_> {
    pub(super) async fn run_authorization_code_grant(
        &self,
        open_browser: OpenBrowser<'_>,
    ) -> Result<Account, Error> {
        let metadata = &self.discovery.metadata;
        self.validate_metadata(|| {
            self.endpoints
                .validate_url(metadata.get_authorization_endpoint()?)?;
            self.departures.validate_pkce(metadata)
        })
        .await?;
        let (client, mut listener) = self.run_client_step(self.prepare_client()).await?;
        let outcome = async {
            let account = self
                .authorize_client(client, &mut listener, open_browser)
                .await?;
            if !is_limited_by_registration(&account) {
                return Ok(account);
            }
            // The first tokens are valid, so they are kept if the second attempt fails or gains no scope.
            Ok(match self.register_with_scopes(&listener).await {
                Ok(client) if can_add_scope(&account, &client) => self
                    .authorize_client(client, &mut listener, open_browser)
                    .await
                    .unwrap_or(account),
                _ => account,
            })
        };
        let outcome = outcome.await;
        listener.close_listener().await;
        outcome
    }

    async fn authorize_client(
        &self,
        mut client: ClientRegistration,
        listener: &mut CallbackListener,
        open_browser: OpenBrowser<'_>,
    ) -> Result<Account, Error> {
        let step = self.receive_code(&mut client, listener, open_browser);
        let describe = |_: &_| "received an authorization code".to_owned();
        let tracer = &self.endpoints.tracer;
        let (code, verifier) = tracer.run_step("authorization", step, describe).await?;
        client.redirect_uri = Some(listener.redirect_uri.to_string());
        self.request_tokens(client, TokenGrant::Code(&code, &verifier))
            .await
    }

    /// A dynamic client registers without `scope`, because Keycloak then assigns its default scopes.
    /// If the issuer limits a client to its registered scopes instead, `client` is replaced with one
    /// that has them, and the browser is redirected to a second authorization request.
    async fn receive_code(
        &self,
        client: &mut ClientRegistration,
        listener: &mut CallbackListener,
        open_browser: OpenBrowser<'_>,
    ) -> Result<(AuthorizationCode, PkceCodeVerifier), Error> {
        let (metadata, tracer) = (&self.discovery.metadata, &self.endpoints.tracer);
        let mut request = self.build_request(client, listener)?;
        listener.expect_state(&request.state);
        open_browser(&request.url);
        let mut response = listener.receive_response(metadata, tracer).await?;
        if response.is_invalid_scope() && self.can_register_scopes(client) {
            *client = self.register_with_scopes(listener).await?;
            request = self.build_request(client, listener)?;
            listener.expect_state(&request.state);
            response.redirect_browser(request.url.clone());
            response = listener.receive_response(metadata, tracer).await?;
        }
        let code = response.into_code(metadata, !self.departures.omit_resource)?;
        Ok((code, request.verifier))
    }

    fn can_register_scopes(&self, client: &ClientRegistration) -> bool {
        client.source == RegistrationSource::Dynamic
            && !self.scopes.is_empty()
            && self.discovery.metadata.registration_endpoint.is_some()
    }

    async fn register_with_scopes(
        &self,
        listener: &CallbackListener,
    ) -> Result<ClientRegistration, Error> {
        let (metadata, scopes) = (&self.discovery.metadata, self.list_requested_scopes());
        let step = register_client(
            self.endpoints,
            metadata,
            &listener.redirect_uri,
            Some(&scopes),
        );
        let tracer = &self.endpoints.tracer;
        (tracer.run_step(
            "client registration with scopes",
            step,
            ClientRegistration::format_description,
        ))
        .await
    }

    fn list_requested_scopes(&self) -> Scopes {
        let mut scopes = self.scopes.clone();
        // As the only scope, `offline_access` would replace the issuer's default scopes.
        let supported = &self.discovery.metadata.scopes_supported;
        if !scopes.is_empty() && is_listed(supported, OFFLINE_ACCESS) {
            scopes.insert(OFFLINE_ACCESS.into());
        }
        scopes
    }

    fn build_request(
        &self,
        client: &ClientRegistration,
        listener: &CallbackListener,
    ) -> Result<AuthorizationRequest, Error> {
        let (metadata, scopes) = (&self.discovery.metadata, self.list_requested_scopes());
        let client = BasicClient::new(ClientId::new(client.id.clone()))
            .set_auth_uri(AuthUrl::from_url(
                metadata.get_authorization_endpoint()?.clone(),
            ))
            .set_redirect_uri(listener.redirect_uri.clone());
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let mut request = (client.authorize_url(CsrfToken::new_random))
            .set_pkce_challenge(challenge)
            .add_scopes(scopes.iter().cloned().map(Scope::new));
        if !self.departures.omit_resource {
            request = request.add_extra_param("resource", &self.discovery.resource);
        }
        // OpenID Connect ignores `offline_access` without this prompt. Entra ID does not need it,
        // and with it would ask for consent again after an administrator has granted it.
        if scopes.contains(OFFLINE_ACCESS) && !metadata.is_entra() {
            request = request.add_extra_param("prompt", "consent");
        }
        let (url, state) = request.url();
        Ok(AuthorizationRequest {
            url,
            state,
            verifier,
        })
    }

    async fn run_client_step(
        &self,
        step: impl Future<Output = Result<(ClientRegistration, CallbackListener), Error>>,
    ) -> Result<(ClientRegistration, CallbackListener), Error> {
        let describe = |(client, listener): &(ClientRegistration, CallbackListener)| {
            format!(
                "{}, redirect URI {}",
                client.format_description(),
                *listener.redirect_uri
            )
        };
        (self
            .endpoints
            .tracer
            .run_step("client registration", step, describe))
        .await
    }

    async fn prepare_client(&self) -> Result<(ClientRegistration, CallbackListener), Error> {
        let (options, metadata) = (self.options, &self.discovery.metadata);
        let stored = (self.previous)
            .filter(|account| account.issuer == metadata.issuer)
            .map(|account| &account.client);
        let document = (options.client_metadata_url.as_ref())
            .filter(|_| metadata.client_id_metadata_document_supported == Some(true));
        let is_step_up = self.challenge.is_insufficient_scope();
        let key = options.client_key.as_ref();
        let existing = match (&options.client, document) {
            (Some(client), _) => Some(resolve_client(client, key, metadata, self.previous)?),
            (None, Some(url)) => Some(create_metadata_document_client(url)?),
            // Issuers delete dynamic clients, and then never redirect back. A dynamic client is
            // therefore reused only in a step-up, where its token was just accepted.
            (None, None) => stored
                .filter(|client| client.source != RegistrationSource::Dynamic || is_step_up)
                .cloned(),
        };

        // Prefer the client's previous redirect URI, which is known to be registered.
        let previous_uri = (stored.zip(existing.as_ref()))
            .filter(|(stored, client)| options.redirect_uri.is_none() && stored.id == client.id)
            .and_then(|(stored, _)| stored.redirect_uri.as_deref());
        if let (Some(client), Some(uri)) = (&existing, previous_uri)
            && let Ok(listener) = CallbackListener::bind(uri).await
        {
            return Ok((client.clone(), listener));
        }
        let uri = match &options.redirect_uri {
            Some(uri) => uri,
            None if metadata.is_entra() => entra::DEFAULT_REDIRECT_URI,
            None => DEFAULT_REDIRECT_URI,
        };
        let listener = CallbackListener::bind(uri).await?;
        let client = match existing.filter(|client| client.source != RegistrationSource::Dynamic) {
            Some(client) => client,
            None => register_client(self.endpoints, metadata, &listener.redirect_uri, None).await?,
        };
        Ok((client, listener))
    }
}

/// Whether the issuer silently dropped a scope from the token, and also from the registration.
fn is_limited_by_registration(account: &Account) -> bool {
    (account.client.registered_scopes.as_ref())
        .is_some_and(|registered| !account.list_missing_scopes().is_subset(registered))
}

/// Whether `client` may be granted a scope that the token of `account` lacks.
fn can_add_scope(account: &Account, client: &ClientRegistration) -> bool {
    (client.registered_scopes.as_ref())
        .is_none_or(|registered| !account.list_missing_scopes().is_disjoint(registered))
}
