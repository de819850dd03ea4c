//! Decides, for each request and each challenge, whether to reuse, refresh or acquire a token.

use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use http::header::WWW_AUTHENTICATE;
use http::{HeaderValue, StatusCode};
use tokio::sync::{Mutex, MutexGuard};
use url::Url;

use super::account::{Account, Scopes};
use super::discovery::{DiscoveryResult, build_default_discovery, discover_issuer};
use super::endpoints::EndpointClient;
use super::errors::{create_auth_error, describe_oauth_error};
use super::refresh::refresh_account;
use super::scopes::select_scopes;
use super::server_key::find_account_index;
use super::sign_in::SignInFlow;
use super::steps::StepTracer;
use super::{CredentialStore, Grant, Options};
use crate::Error;
use crate::auth::challenge::BearerChallenge;
use crate::transport::{self, Authorizer};

/// The OAuth client for one MCP server. Pass it to a client builder as the [`Authorizer`].
pub struct OAuth {
    endpoints: EndpointClient,
    options: Options,
    /// Locked during a refresh or a sign-in, so that concurrent requests share the result.
    state: Mutex<OAuthState>,
}

/// Identifies the token in use.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SignInSummary {
    /// The authorization server that issued the token.
    pub issuer: String,
    /// The resource that the token was issued for.
    pub resource: String,
    /// The requested scopes.
    pub scopes: Vec<String>,
    /// The requested scopes that were not granted. Empty for a token from the credentials file.
    pub missing_scopes: Vec<String>,
}

#[derive(Default)]
struct OAuthState {
    has_read_store: bool,
    account: Option<Account>,
    last_attempt: Option<SignInAttempt>,
}

/// The last sign-in. It rate-limits sign-ins to a server that rejects every token.
struct SignInAttempt {
    issuer: String,
    scopes: Scopes,
    ended_at: Instant,
    failure: Option<Error>,
}

const SIGN_IN_COOLDOWN: Duration = Duration::from_secs(60);

impl OAuth {
    /// Creates the OAuth client for the MCP endpoint `server`. Performs no I/O.
    pub fn new(server: Url, mut options: Options) -> Self {
        if matches!(options.grant, Grant::ClientCredentials) {
            // The client's own tokens must not replace the user's stored tokens.
            options.store = CredentialStore::default();
        }
        Self {
            endpoints: EndpointClient {
                client_key: options.client_key.clone(),
                tracer: StepTracer::new(options.trace.clone(), &server),
                server,
            },
            options,
            state: Mutex::default(),
        }
    }

    /// Returns the issuer, resource and scopes of the current token, or `None` if there is no token.
    pub async fn get_sign_in_summary(&self) -> Option<SignInSummary> {
        let state = self.lock_state().await;
        let account = state.account.as_ref()?;
        account.tokens.is_some().then(|| SignInSummary {
            issuer: account.issuer.clone(),
            resource: account.resource.clone(),
            scopes: account.scopes.iter().cloned().collect(),
            missing_scopes: account.list_missing_scopes().into_iter().collect(),
        })
    }

    /// Signs in without a challenge. Returns `false` if the server publishes no metadata.
    pub async fn sign_in(&self) -> Result<bool, Error> {
        let mut state = self.lock_state().await;
        let challenge = BearerChallenge::default();
        let Some(discovery) = self.discover_issuer(&state, &challenge).await? else {
            return Ok(false);
        };
        self.acquire_token(&mut state, &discovery, &challenge)
            .await?;
        Ok(true)
    }

    async fn lock_state(&self) -> MutexGuard<'_, OAuthState> {
        let mut state = self.state.lock().await;
        if !state.has_read_store {
            // An unreadable store must not block an anonymous server. `reuse_account` reports the error.
            let accounts = self.options.store.read_accounts().await.unwrap_or_default();
            state.account = (find_account_index(&accounts, &self.endpoints.server))
                .map(|index| accounts[index].clone());
            if let Some(account) = &mut state.account
                && !self.is_stored_account_usable(account)
            {
                account.tokens = None;
            }
            state.has_read_store = true;
        }
        state
    }

    fn is_stored_account_usable(&self, account: &Account) -> bool {
        let client = self.options.client.as_ref();
        !self.options.force_sign_in && client.is_none_or(|client| client.id == account.client.id)
    }

    async fn get_authorization(&self) -> Option<HeaderValue> {
        let mut state = self.lock_state().await;
        let account = state.account.as_mut()?;
        if account.is_refresh_due() {
            let (store, stale_header) = (&self.options.store, account.to_header_value());
            let refreshed = refresh_account(&self.endpoints, store, account, stale_header).await;
            match (refreshed, &mut account.tokens) {
                (Ok(Some(refreshed)), _) => *account = refreshed,
                // The token may still be valid. Otherwise the server's challenge produces the error.
                (_, Some(tokens)) => tokens.renew_at = None,
                (_, None) => {}
            }
            state.last_attempt = None;
        }
        state.account.as_ref()?.to_header_value()
    }

    async fn handle_challenge(&self, rejection: transport::Challenge<'_>) -> Result<bool, Error> {
        let challenge = BearerChallenge::from_headers(rejection.headers);
        // A server that offers only another scheme may still publish metadata at a well-known URL.
        let is_other_scheme =
            challenge.is_none() && rejection.headers.contains_key(WWW_AUTHENTICATE);
        let challenge = challenge.unwrap_or_default();
        if rejection.status == StatusCode::FORBIDDEN && !challenge.is_insufficient_scope() {
            return Ok(false);
        }
        let mut state = self.lock_state().await;
        let current = state.account.as_ref().and_then(Account::to_header_value);
        if current.is_some() && current.as_ref() != rejection.sent {
            // A concurrent request has already replaced the token.
            return Ok(true);
        }

        // A server without OAuth expects an API key, and its own response is the most useful error.
        let lacks_credentials =
            matches!(self.options.grant, Grant::StoredOnly) && current.is_none();
        if lacks_credentials && self.endpoints.validate_url(&self.endpoints.server).is_err() {
            return Ok(false);
        }
        let has_metadata_url = challenge.get_parameter("resource_metadata").is_some();
        let discovery = match self.discover_issuer(&state, &challenge).await {
            Ok(Some(discovery)) => discovery,
            Ok(None) if lacks_credentials || is_other_scheme => return Ok(false),
            Ok(None) => build_default_discovery(&self.endpoints.server)?,
            // Some gateways return 502 or 503 for every unknown path.
            Err(error) if lacks_credentials && !has_metadata_url && error.status().is_some() => {
                return Ok(false);
            }
            Err(error) => return Err(error),
        };
        if let Some(account) = self.reuse_account(&discovery, &challenge, current).await? {
            state.account = Some(account);
            return Ok(true);
        }
        // A rejected refresh token ends a sign-in that has worked, unless the request that started
        // the sign-in is still being challenged. It ends the cooldown too, but only once.
        let tokens = state
            .account
            .as_mut()
            .and_then(|account| account.tokens.as_mut());
        let tokens = tokens.filter(|_| !challenge.is_insufficient_scope());
        if tokens.and_then(|tokens| tokens.refresh.take()).is_some() && rejection.attempt == 0 {
            state.last_attempt = None;
        }
        self.acquire_token(&mut state, &discovery, &challenge)
            .await?;
        Ok(true)
    }

    /// Runs for each challenge, because a server can change its issuer.
    async fn discover_issuer(
        &self,
        state: &OAuthState,
        challenge: &BearerChallenge,
    ) -> Result<Option<DiscoveryResult>, Error> {
        let previous_issuer = state.account.as_ref().map(|account| &*account.issuer);
        let preferred_issuers = [self.options.get_required_issuer(), previous_issuer];
        discover_issuer(&self.endpoints, challenge, preferred_issuers).await
    }

    /// Returns a stored account that satisfies `challenge`, refreshed if necessary, or `None` if a
    /// new sign-in is required.
    async fn reuse_account(
        &self,
        discovery: &DiscoveryResult,
        challenge: &BearerChallenge,
        stale_header: Option<HeaderValue>,
    ) -> Result<Option<Account>, Error> {
        let store = &self.options.store;
        let accounts = store.read_accounts().await?;
        let usable_account = accounts.iter().find(|stored| {
            // A refresh adds no scope, but another process may have stored a token with more scopes.
            let has_scopes = stored.to_header_value() != stale_header
                && (challenge.get_scopes()).all(|scope| stored.scopes.contains(scope));
            stored.is_for_resource(&discovery.metadata.issuer, &discovery.resource)
                && (stale_header.is_some() || self.is_stored_account_usable(stored))
                && (has_scopes || !challenge.is_insufficient_scope())
        });
        match usable_account {
            Some(account) => refresh_account(&self.endpoints, store, account, stale_header).await,
            None => Ok(None),
        }
    }

    async fn acquire_token(
        &self,
        state: &mut OAuthState,
        discovery: &DiscoveryResult,
        challenge: &BearerChallenge,
    ) -> Result<(), Error> {
        let issuer = &discovery.metadata.issuer;
        let previous = state.account.as_ref();
        let scopes = select_scopes(&self.options, previous, discovery, challenge);
        let stored_departures = previous
            .filter(|account| account.issuer == *issuer)
            .map(|account| account.departures);
        if let Some(attempt) = &state.last_attempt
            && (&attempt.issuer, &attempt.scopes) == (issuer, &scopes)
            && attempt.ended_at.elapsed() < SIGN_IN_COOLDOWN
        {
            let failure = attempt.failure.clone();
            return Err(failure.unwrap_or_else(|| create_rejected_token_error(challenge)));
        }
        let sign_in = SignInFlow {
            endpoints: &self.endpoints,
            options: &self.options,
            discovery,
            scopes: &scopes,
            previous,
            challenge,
            departures: (self.options.departures).union(stored_departures.unwrap_or_default()),
        };
        let outcome = match &self.options.grant {
            Grant::StoredOnly => return Err(sign_in.create_sign_in_error()),
            Grant::Browser(open) => {
                // Detect an unwritable store before the user signs in.
                self.options.store.lock_accounts().await?.reserve_space()?;
                sign_in.run_authorization_code_grant(open.as_ref()).await
            }
            Grant::ClientCredentials => sign_in.run_client_credentials_grant().await,
        };
        // Without a browser, a retry needs no user interaction and can fix any error except a missing scope.
        let is_browser = matches!(self.options.grant, Grant::Browser(_));
        let needs_cooldown = is_browser || challenge.is_insufficient_scope();
        state.last_attempt = needs_cooldown.then(|| SignInAttempt {
            issuer: issuer.clone(),
            scopes,
            ended_at: Instant::now(),
            failure: outcome.as_ref().err().cloned(),
        });
        let account = state.account.insert(outcome?);
        let step = async {
            let mut store = self.options.store.lock_accounts().await?;
            store.save_account(account.clone(), &self.endpoints.server)
        };
        let describe = |_: &()| match self.options.store.path() {
            Some(path) => format!("saved in {}", path.display()),
            None => "kept in memory".to_owned(),
        };
        (self
            .endpoints
            .tracer
            .run_step("credential storage", step, describe))
        .await
    }
}

fn create_rejected_token_error(challenge: &BearerChallenge) -> Error {
    let code = challenge.get_parameter("error").unwrap_or("no error code");
    let reason = describe_oauth_error(code, challenge.get_parameter("error_description"));
    create_auth_error(format!(
        "the server rejected a newly issued token with {reason}"
    ))
    .with_hint("verify with the server's operator that this account has access")
}

// Omits the server's URL and the tokens, which may be secrets.
crate::text::impl_opaque_debug!(OAuth);

impl Authorizer for OAuth {
    fn authorization(&self) -> BoxFuture<'_, Result<Option<HeaderValue>, Error>> {
        Box::pin(async { Ok(self.get_authorization().await) })
    }

    fn challenged<'a>(
        &'a self,
        challenge: transport::Challenge<'a>,
    ) -> BoxFuture<'a, Result<bool, Error>> {
        Box::pin(self.handle_challenge(challenge))
    }
}
