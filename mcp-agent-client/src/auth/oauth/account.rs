//! The credentials for one resource at one issuer. These types define the credentials file format.
//!
//! A member that was added to version 1 is optional, and is omitted if it has its default value.

use std::collections::BTreeSet;
use std::time::SystemTime;

use http::HeaderValue;
use oauth2::{AccessToken, ClientSecret, RefreshToken, TokenResponse, basic::BasicTokenResponse};
use serde::{Deserialize, Serialize};
use url::Url;

use super::Departures;
use super::client_key::AssertionSettings;
use super::entra::DEFAULT_SCOPE_SUFFIX;

pub(super) type Scopes = BTreeSet<String>;

pub(super) const OFFLINE_ACCESS: &str = "offline_access";

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Account {
    pub issuer: String,
    pub resource: String,
    /// The [keys](super::server_key) of the MCP servers that use this issuer and resource.
    pub servers: BTreeSet<String>,
    pub token_endpoint: Url,
    pub revocation_endpoint: Option<Url>,
    pub client: ClientRegistration,
    /// The requested scopes. A step-up authorization extends them.
    pub scopes: Scopes,
    #[serde(default, skip_serializing_if = "Departures::is_empty")]
    pub departures: Departures,
    /// `None` after the issuer has permanently rejected a refresh.
    pub tokens: Option<Tokens>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ClientRegistration {
    pub source: RegistrationSource,
    pub id: String,
    pub secret: Option<ClientSecret>,
    /// Selects `client_secret_post` instead of `client_secret_basic`.
    pub secret_in_body: bool,
    /// Sends `client_id` in the body in addition to `client_secret_basic`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub id_in_body: bool,
    /// Selects `private_key_jwt`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub assertion: Option<AssertionSettings>,
    pub redirect_uri: Option<String>,
    /// The scopes that the issuer reported after a dynamic registration.
    #[serde(skip)]
    pub registered_scopes: Option<Scopes>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum RegistrationSource {
    PreRegistered,
    MetadataDocument,
    Dynamic,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tokens {
    pub access: AccessToken,
    pub refresh: Option<RefreshToken>,
    /// When to refresh, in seconds since the Unix epoch: up to 30 s before the access token expires.
    pub renew_at: Option<u64>,
    /// The `scope` of the token response.
    #[serde(skip)]
    pub granted_scopes: Option<Scopes>,
}

impl Account {
    pub(super) fn is_for_resource(&self, issuer: &str, resource: &str) -> bool {
        self.issuer == issuer && self.resource == resource
    }

    pub(super) fn to_header_value(&self) -> Option<HeaderValue> {
        self.tokens.as_ref()?.to_header_value()
    }

    pub(super) fn is_refresh_due(&self) -> bool {
        let renew_at = self.tokens.as_ref().and_then(|tokens| tokens.renew_at);
        renew_at.is_some_and(|time| time <= get_unix_time())
    }

    /// Returns the requested scopes that the token response omitted from its `scope`.
    pub(super) fn list_missing_scopes(&self) -> Scopes {
        let granted = (self.tokens.as_ref()).and_then(|tokens| tokens.granted_scopes.as_ref());
        let mut missing = granted.map_or_default(|granted| &self.scopes - granted);
        // Issuers omit the first, and expand the second.
        missing.retain(|scope| scope != OFFLINE_ACCESS && !scope.ends_with(DEFAULT_SCOPE_SUFFIX));
        missing
    }

    pub(super) fn get_refresh_token(&self) -> Option<&RefreshToken> {
        self.tokens.as_ref()?.refresh.as_ref()
    }
}

impl ClientRegistration {
    /// Creates a public client.
    pub(super) fn new(source: RegistrationSource, id: impl Into<String>) -> Self {
        Self {
            source,
            id: id.into(),
            secret: None,
            secret_in_body: false,
            id_in_body: false,
            assertion: None,
            redirect_uri: None,
            registered_scopes: None,
        }
    }

    pub(super) fn format_description(&self) -> String {
        let source = match self.source {
            RegistrationSource::PreRegistered => "pre-registered client",
            RegistrationSource::MetadataDocument => "client ID metadata document",
            RegistrationSource::Dynamic => "dynamic client",
        };
        format!("{source} {}", self.id)
    }
}

impl Tokens {
    pub(super) fn from_response(response: &BasicTokenResponse) -> Self {
        const MARGIN_SECONDS: u64 = 30;
        let lifetime = response.expires_in().map(|lifetime| lifetime.as_secs());
        let delay = lifetime.map(|seconds| seconds - MARGIN_SECONDS.min(seconds / 2));
        Self {
            access: response.access_token().clone(),
            refresh: response.refresh_token().cloned(),
            renew_at: delay.map(|seconds| get_unix_time().saturating_add(seconds)),
            granted_scopes: (response.scopes())
                .map(|scopes| scopes.iter().map(|scope| scope.to_string()).collect()),
        }
    }

    /// Returns the `Authorization` value, or `None` if the access token is not a valid header value.
    pub(super) fn to_header_value(&self) -> Option<HeaderValue> {
        let mut value = HeaderValue::try_from(format!("Bearer {}", self.access.secret())).ok()?;
        value.set_sensitive(true);
        Some(value)
    }
}

pub(super) fn format_scopes(scopes: &Scopes) -> String {
    Vec::from_iter(scopes.iter().map(String::as_str)).join(" ")
}

pub(super) fn get_unix_time() -> u64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed();
    elapsed.unwrap_or_default().as_secs()
}
