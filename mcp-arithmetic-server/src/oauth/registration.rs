//! Clients: [dynamic registration](https://www.rfc-editor.org/rfc/rfc7591), redirect URIs and
//! authentication.

use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use http::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shared_protocol::host::is_loopback;
use url::Url;
use uuid::Uuid;

use super::error::OAuthError;
use super::parameters::Parameters;
use super::store::generate_secret;
use super::{OAuthServer, PREREGISTERED_CLIENT_ID};
use crate::net::{Key, decode_basic_credentials};

pub(super) const GRANT_TYPES: [&str; 2] = ["authorization_code", "refresh_token"];
const MAX_REDIRECT_URIS: usize = 8;
const MAX_REDIRECT_URI_BYTES: usize = 512;

static PREREGISTERED_CLIENT: LazyLock<Arc<Client>> = LazyLock::new(|| {
    let hosts = ["127.0.0.1", "localhost", "[::1]"].into_iter();
    let uris = hosts
        .flat_map(|host| ["/callback", "/"].map(|path| format!("http://{host}{path}")))
        .filter_map(|uri| parse_redirect_uri(&uri));
    Arc::new(Client {
        id: PREREGISTERED_CLIENT_ID.into(),
        secret: None,
        redirect_uris: uris.collect(),
        has_refresh_grant: true,
    })
});

pub(super) struct Client {
    pub id: String,
    /// `None` for a public client.
    secret: Option<Key>,
    redirect_uris: Vec<Url>,
    pub has_refresh_grant: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum AuthMethod {
    None,
    ClientSecretBasic,
    ClientSecretPost,
}

impl AuthMethod {
    pub(super) const ALL: [Self; 3] = [Self::None, Self::ClientSecretBasic, Self::ClientSecretPost];
}

#[derive(Deserialize)]
struct ClientMetadata {
    redirect_uris: Option<Vec<String>>,
    grant_types: Option<Vec<String>>,
    token_endpoint_auth_method: Option<AuthMethod>,
    client_name: Option<String>,
}

impl OAuthServer {
    /// Registers the client that the JSON `body` describes, and returns its registered metadata.
    pub(crate) fn register_client(&self, body: &[u8]) -> Result<Value, OAuthError> {
        let create_error = |reason: String| OAuthError::new("invalid_client_metadata", reason);
        let metadata: ClientMetadata = serde_json::from_slice(body)
            .map_err(|error| create_error(format!("invalid client metadata: {error}")))?;
        let (uri_texts, redirect_uris) = select_redirect_uris(metadata.redirect_uris)?;
        let is_requested = |grant_type: &&str| {
            (metadata.grant_types.as_ref()).is_none_or(|list| list.iter().any(|t| t == grant_type))
        };
        let grant_types = Vec::from_iter(GRANT_TYPES.into_iter().filter(is_requested));
        if !grant_types.contains(&"authorization_code") {
            let reason = "grant_types must include authorization_code";
            return Err(create_error(reason.into()));
        }
        let method = (metadata.token_endpoint_auth_method).unwrap_or(AuthMethod::ClientSecretBasic);
        let secret = (method != AuthMethod::None).then(generate_secret);
        let client = Arc::new(Client {
            id: Uuid::new_v4().to_string(),
            secret: secret.as_deref().and_then(Key::new),
            redirect_uris,
            has_refresh_grant: grant_types.contains(&"refresh_token"),
        });
        let mut response = json!({
            "client_id": client.id,
            "client_id_issued_at": SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            "redirect_uris": uri_texts,
            "grant_types": grant_types,
            "response_types": ["code"],
            "token_endpoint_auth_method": method,
        });
        if let Some(name) = metadata.client_name {
            response["client_name"] = name.into();
        }
        if let Some(secret) = secret {
            response["client_secret"] = secret.into();
            response["client_secret_expires_at"] = 0.into();
        }
        (self.store.lock().clients).insert_entry(&client.id, client.clone());
        Ok(response)
    }

    pub(super) fn find_client(&self, id: &str) -> Result<Arc<Client>, OAuthError> {
        let client = match id {
            PREREGISTERED_CLIENT_ID => Some(PREREGISTERED_CLIENT.clone()),
            _ => self.store.lock().clients.find_entry(id).cloned(),
        };
        client.ok_or(OAuthError::invalid_client("client_id is not registered"))
    }

    /// Returns the client of a token or revocation request. A confidential client can send its
    /// secret with either method.
    pub(super) fn authenticate_client(
        &self,
        headers: &HeaderMap,
        form: &Parameters,
    ) -> Result<Arc<Client>, OAuthError> {
        let basic = decode_basic_credentials(headers);
        let form_id = form.get_optional("client_id")?;
        let (id, secret) = match (&basic, form.get_optional("client_secret")?) {
            (Some(_), Some(_)) => {
                let reason = "client_secret must not be combined with HTTP Basic authentication";
                return Err(OAuthError::invalid_request(reason));
            }
            (Some((id, _)), None) if form_id.is_some_and(|form_id| form_id != id) => {
                let reason = "client_id differs from the HTTP Basic user name";
                return Err(OAuthError::invalid_client(reason));
            }
            (Some((id, secret)), None) => (Some(id.as_str()), Some(secret.as_str())),
            (None, secret) => (form_id, secret),
        };
        let id = id.ok_or(OAuthError::invalid_client("client_id is required"))?;
        let client = self.find_client(id)?;
        let secret = secret.unwrap_or_default().as_bytes();
        match (client.secret.as_ref()).is_none_or(|key| key.matches_secret(secret)) {
            true => Ok(client),
            false => Err(OAuthError::invalid_client(
                "client_secret is missing or incorrect",
            )),
        }
    }
}

impl Client {
    /// Returns the redirect URI of an authorization request. It must be a registered one, except
    /// for the port ([RFC 8252](https://www.rfc-editor.org/rfc/rfc8252#section-7.3)).
    pub(super) fn resolve_redirect_uri(&self, requested: Option<&str>) -> Result<Url, OAuthError> {
        let is_registered = |uri: &Url| {
            self.redirect_uris
                .iter()
                .cloned()
                .any(|mut registered| registered.set_port(uri.port()).is_ok() && registered == *uri)
        };
        match (requested, &self.redirect_uris[..]) {
            (None, [only]) => Ok(only.clone()),
            (None, _) => Err(OAuthError::invalid_request("redirect_uri is required")),
            (Some(text), _) => {
                parse_redirect_uri(text)
                    .filter(is_registered)
                    .ok_or(OAuthError::invalid_request(
                        "redirect_uri is not registered for this client",
                    ))
            }
        }
    }
}

/// Returns the permitted URIs, as sent and as parsed. The others are omitted instead of rejected,
/// because some hosts register a loopback URI together with a remote one.
fn select_redirect_uris(
    requested: Option<Vec<String>>,
) -> Result<(Vec<String>, Vec<Url>), OAuthError> {
    let parsed = (requested.into_iter().flatten())
        .filter_map(|text| parse_redirect_uri(&text).map(|uri| (text, uri)));
    let (texts, uris): (Vec<_>, Vec<_>) = parsed.take(MAX_REDIRECT_URIS + 1).unzip();
    if (1..=MAX_REDIRECT_URIS).contains(&uris.len()) {
        return Ok((texts, uris));
    }
    let reason = format!(
        "redirect_uris must have 1 to {MAX_REDIRECT_URIS} HTTP URLs with a loopback host, no user \
         name, no fragment and at most {MAX_REDIRECT_URI_BYTES} bytes"
    );
    Err(OAuthError::new("invalid_redirect_uri", reason))
}

/// Accepts only loopback hosts. With open registration and automatic consent, any other host would
/// make the authorization endpoint an open redirector.
fn parse_redirect_uri(text: &str) -> Option<Url> {
    let uri = (text.len() <= MAX_REDIRECT_URI_BYTES).then(|| Url::parse(text).ok())??;
    let is_permitted = matches!(uri.scheme(), "http" | "https")
        && uri.host_str().is_some_and(is_loopback)
        && !uri.authority().contains('@')
        && uri.fragment().is_none();
    is_permitted.then_some(uri)
}
