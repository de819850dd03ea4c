//! Configuration of the OAuth client.

use std::fmt;
use std::sync::Arc;

use url::Url;

use super::{ClientKey, CredentialStore, Departures};
use crate::transport::Trace;

/// Configures an [`OAuth`](super::OAuth) client. The default has an in-memory store and never signs in.
#[derive(Clone, Default)]
pub struct Options {
    /// How to acquire a new token.
    pub grant: Grant,
    /// Where tokens and client registrations are stored.
    pub store: CredentialStore,
    /// Takes precedence over `client_metadata_url`, which takes precedence over dynamic registration.
    pub client: Option<PreRegistered>,
    /// Authenticates `client` with `private_key_jwt` instead of its secret.
    pub client_key: Option<ClientKey>,
    /// The HTTPS URL of a client ID metadata document, for issuers that accept one.
    pub client_metadata_url: Option<Url>,
    /// Requested in addition to the challenge's scopes, and instead of the resource's `scopes_supported`.
    pub scopes: Vec<String>,
    /// The loopback URL that receives the authorization response. It is sent as written, except that
    /// an ephemeral port replaces port 0, or an absent port if 80 is unavailable.
    pub redirect_uri: Option<String>,
    /// Ignores stored tokens, so that the next challenge starts a new sign-in.
    pub force_sign_in: bool,
    /// The departures from the specification to allow, in addition to those of the stored sign-in.
    pub departures: Departures,
    /// Receives each step of a sign-in and each OAuth request, without secrets.
    pub trace: Option<Trace>,
}

/// How to acquire a token when no stored token can be used or refreshed.
#[derive(Clone, Default)]
#[non_exhaustive]
pub enum Grant {
    /// Acquires no token: the request fails with an error that a sign-in is required.
    #[default]
    StoredOnly,
    /// The authorization code grant. The callback opens the authorization URL, and must not block.
    Browser(Arc<dyn Fn(&Url) + Send + Sync>),
    /// The client credentials grant, with the secret of [`Options::client`], or [`Options::client_key`].
    ClientCredentials,
}

/// A client that is already registered with the authorization server.
#[derive(Clone)]
pub struct PreRegistered {
    /// The `client_id`.
    pub id: String,
    /// The `client_secret` of a confidential client.
    pub secret: Option<String>,
    /// The authorization server that registered the client.
    pub issuer: Issuer,
}

/// The authorization server of a pre-registered client. The MCP server selects the issuer, so
/// without this restriction it could direct the client secret to any host.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Issuer {
    /// Not specified. Sufficient for a client without a secret or key.
    #[default]
    Unknown,
    /// The issuer with this identifier.
    Exactly(String),
    /// The first issuer that the MCP server lists. Use it only if the server is trusted with the secret.
    NamedByServer,
}

impl Grant {
    /// Creates a [`Grant::Browser`] that passes the authorization URL to `open`.
    pub fn browser(open: impl Fn(&Url) + Send + Sync + 'static) -> Self {
        Self::Browser(Arc::new(open))
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("grant", &self.grant)
            .field("client", &self.client)
            .field("scopes", &self.scopes)
            .field("departures", &self.departures)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::StoredOnly => "StoredOnly",
            Self::Browser(_) => "Browser(..)",
            Self::ClientCredentials => "ClientCredentials",
        })
    }
}

/// Omits the secret.
impl fmt::Debug for PreRegistered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PreRegistered({:?}, {:?}, ..)", self.id, self.issuer)
    }
}

impl Options {
    pub(super) fn get_required_issuer(&self) -> Option<&str> {
        match &self.client.as_ref()?.issuer {
            Issuer::Exactly(issuer) => Some(issuer),
            Issuer::Unknown | Issuer::NamedByServer => None,
        }
    }
}
