//! An OAuth 2.1 authorization server for testing the
//! [authorization](https://modelcontextprotocol.io/specification/2026-07-28/basic/authorization)
//! flow of MCP clients.
//!
//! It approves every valid authorization request without a user, so it provides no access control.
//!
//! ```
//! use std::time::Duration;
//!
//! use mcp_arithmetic_server::Server;
//! use mcp_arithmetic_server::oauth::OAuthServer;
//!
//! # #[tokio::main] async fn main() -> std::io::Result<()> {
//! let oauth = OAuthServer::default().token_lifetime(Duration::from_secs(30));
//! let running = Server::builder().oauth(oauth.clone()).build().start().await?;
//! // Sign in to `running.url()` with the client under test, and then:
//! oauth.expire_access_tokens();
//! # Ok(()) }
//! ```

mod audience;
mod authorization;
mod error;
mod metadata;
mod parameters;
mod registration;
mod store;
mod token;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

pub(crate) use audience::Audience;
pub(crate) use error::{AccessError, OAuthError};
pub(crate) use metadata::{build_issuer_metadata, build_resource_metadata};
pub(crate) use parameters::Parameters;
use store::Store;

/// The path of the authorization server metadata.
pub const ISSUER_METADATA_PATH: &str = "/.well-known/oauth-authorization-server";
/// The path prefix of the protected resource metadata.
pub const RESOURCE_METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
/// The path of the dynamic client registration endpoint.
pub const REGISTRATION_PATH: &str = "/oauth/register";
/// The path of the authorization endpoint.
pub const AUTHORIZATION_PATH: &str = "/oauth/authorize";
/// The path of the token endpoint.
pub const TOKEN_PATH: &str = "/oauth/token";
/// The path of the revocation endpoint.
pub const REVOCATION_PATH: &str = "/oauth/revoke";
/// The endpoints that the `entra-metadata` fault publishes. Clients detect Entra ID by these paths.
pub(crate) const ENTRA_AUTHORIZATION_PATH: &str = "/tenant/oauth2/v2.0/authorize";
pub(crate) const ENTRA_TOKEN_PATH: &str = "/tenant/oauth2/v2.0/token";

/// The scope that every MCP request requires. It is also the default scope.
pub const READ_SCOPE: &str = "mcp:read";
/// The scope that the `scope-step-up` quirk requires for tool calls.
pub const WRITE_SCOPE: &str = "mcp:write";
/// The ID of a pre-registered public client. Its redirect URI is `/callback` or `/` on any loopback port.
pub const PREREGISTERED_CLIENT_ID: &str = "mcp-test-client";

pub(crate) const DEFAULT_TOKEN_LIFETIME: Duration = Duration::from_hours(1);

/// Maps an endpoint of the `entra-metadata` fault to [`AUTHORIZATION_PATH`] or [`TOKEN_PATH`].
/// Returns any other `path` unchanged.
pub fn to_endpoint_path(path: &str) -> &str {
    match path {
        ENTRA_AUTHORIZATION_PATH => AUTHORIZATION_PATH,
        ENTRA_TOKEN_PATH => TOKEN_PATH,
        _ => path,
    }
}

/// An authorization server, for [`Builder::oauth`](crate::Builder::oauth). Clones share its clients
/// and tokens, so a test can keep one to invalidate tokens while the server runs.
#[derive(Clone, Debug)]
pub struct OAuthServer {
    token_lifetime: Duration,
    store: Arc<Mutex<Store>>,
}

impl Default for OAuthServer {
    fn default() -> Self {
        Self {
            token_lifetime: DEFAULT_TOKEN_LIFETIME,
            store: Arc::default(),
        }
    }
}

impl OAuthServer {
    /// Sets the lifetime of access tokens. The default is one hour. `expires_in` is rounded down to
    /// whole seconds.
    #[must_use]
    pub fn token_lifetime(mut self, lifetime: Duration) -> Self {
        self.token_lifetime = lifetime;
        self
    }

    /// Expires every access token that has been issued. Refresh tokens stay valid.
    pub fn expire_access_tokens(&self) {
        for (_, token) in self.store.lock().access_tokens.iter_mut() {
            token.lifetime = Duration::ZERO;
        }
    }

    /// Expires `access_token`. Its refresh token stays valid. An unknown token is ignored.
    pub fn expire_access_token(&self, access_token: &str) {
        if let Some(token) = self.store.lock().access_tokens.find_entry(access_token) {
            token.lifetime = Duration::ZERO;
        }
    }

    /// Revokes `access_token`, and every other access token and refresh token of the same sign-in.
    /// An unknown token is ignored.
    pub fn revoke_grant(&self, access_token: &str) {
        if let Some(token) = self.store.lock().access_tokens.find_entry(access_token) {
            token.grant.revoke_tokens();
        }
    }

    /// Returns the ID of the client to which `access_token` was issued.
    pub(crate) fn find_client_id(&self, access_token: &str) -> Option<String> {
        let mut store = self.store.lock();
        Some(
            store
                .access_tokens
                .find_entry(access_token)?
                .grant
                .client_id
                .clone(),
        )
    }

    /// Checks that `access_token` is valid for `resource`, and has `scope`.
    pub(crate) fn validate_access(
        &self,
        access_token: &str,
        resource: &Audience,
        scope: &str,
    ) -> Result<(), AccessError> {
        let mut store = self.store.lock();
        let token = (store.access_tokens.find_entry(access_token)).ok_or(AccessError::Unknown)?;
        if token.grant.is_revoked() {
            Err(AccessError::Revoked)
        } else if token.issued_at.elapsed() >= token.lifetime {
            Err(AccessError::Expired)
        } else if !token.audience.includes_resource(resource) {
            Err(AccessError::WrongAudience)
        } else if !token.scopes.contains(&scope) {
            Err(AccessError::InsufficientScope)
        } else {
            Ok(())
        }
    }
}
