//! The three [client registration mechanisms](https://modelcontextprotocol.io/specification/2026-07-28/basic/authorization/client-registration).

use http::StatusCode;
use oauth2::ClientSecret;
use serde_json::{Value, json};
use url::Url;

use super::account::{Account, ClientRegistration, RegistrationSource, Scopes, format_scopes};
use super::endpoints::EndpointClient;
use super::errors::create_auth_error;
use super::metadata::{IssuerMetadata, is_listed, is_same_issuer, to_canonical_uri};
use super::{ClientKey, Issuer, PreRegistered};
use crate::transport::Direction;
use crate::{Error, Hint};

pub(super) const CLIENT_SECRET_BASIC: &str = "client_secret_basic";
pub(super) const CLIENT_SECRET_POST: &str = "client_secret_post";

/// Fails if `client` is registered with another issuer. `previous` is the server's stored account.
pub(super) fn resolve_client(
    client: &PreRegistered,
    key: Option<&ClientKey>,
    metadata: &IssuerMetadata,
    previous: Option<&Account>,
) -> Result<ClientRegistration, Error> {
    let (id, issuer) = (&client.id, &metadata.issuer);
    let previous = previous.filter(|account| account.client.id == *id);
    let client_issuer = match (&client.issuer, previous) {
        (Issuer::Exactly(configured), _) => configured,
        (_, Some(account)) => &account.issuer,
        (Issuer::Unknown, None) if client.secret.is_some() || key.is_some() => {
            let credential = if key.is_some() { "assertion" } else { "secret" };
            let message = format!(
                "the client has no configured issuer, so its {credential} is not sent to {issuer}"
            );
            return Err(create_auth_error(message).with_hint(Hint::ConfirmIssuer));
        }
        (_, None) => issuer,
    };
    if !is_same_issuer(client_issuer, issuer) {
        return Err(create_auth_error(format!(
            "the client {id} is registered with {client_issuer}, but the server's issuer is {issuer}"
        ))
        .with_hint(Hint::RegisterClientWithIssuer));
    }
    let mut registration = ClientRegistration::new(RegistrationSource::PreRegistered, id);
    let previous = previous.filter(|account| account.issuer == *issuer);
    match (key, &client.secret, previous) {
        (Some(key), ..) => registration.assertion = Some(key.select_settings(metadata)?),
        (None, Some(secret), _) => registration.secret = Some(ClientSecret::new(secret.clone())),
        (None, None, Some(account)) => {
            registration.secret = account.client.secret.clone();
            registration.assertion = account.client.assertion.clone();
        }
        (None, None, None) => {}
    }
    registration.secret_in_body = is_post_only(metadata);
    Ok(registration)
}

fn is_post_only(metadata: &IssuerMetadata) -> bool {
    metadata.has_auth_method(CLIENT_SECRET_POST) && !metadata.has_auth_method(CLIENT_SECRET_BASIC)
}

pub(super) fn create_metadata_document_client(url: &Url) -> Result<ClientRegistration, Error> {
    if url.scheme() != "https" || url.path() == "/" {
        let message = "the client metadata URL must be an https:// URL with a path";
        return Err(Error::invalid_input(message));
    }
    Ok(ClientRegistration::new(
        RegistrationSource::MetadataDocument,
        url.as_str(),
    ))
}

/// Performs dynamic registration ([RFC 7591](https://www.rfc-editor.org/rfc/rfc7591#section-3)).
pub(super) async fn register_client(
    endpoints: &EndpointClient,
    metadata: &IssuerMetadata,
    redirect_uri: &str,
    scopes: Option<&Scopes>,
) -> Result<ClientRegistration, Error> {
    let Some(url) = &metadata.registration_endpoint else {
        let message = format!("{} has no `registration_endpoint`", metadata.issuer);
        return Err(create_auth_error(message).with_hint(Hint::RegisterClient));
    };
    let send_request = |method: &str| {
        let body = build_request_body(metadata, redirect_uri, method, scopes);
        endpoints.post_request(url, move |request| {
            endpoints.tracer.write_members(Direction::Sent, &body);
            request.json(&body)
        })
    };
    // The Python SDK 1.x revokes a confidential client's tokens only with `client_secret_post`.
    let mut method = ["none", CLIENT_SECRET_POST, CLIENT_SECRET_BASIC]
        .into_iter()
        .find(|method| metadata.has_auth_method(method))
        .unwrap_or(if metadata.has_auth_methods() {
            "none"
        } else {
            CLIENT_SECRET_BASIC
        });
    let mut response = send_request(method).await?;
    // Basic is the default of RFC 8414, but some issuers that list no method have only public clients.
    if !metadata.has_auth_methods() && response.status == StatusCode::BAD_REQUEST {
        method = "none";
        response = send_request(method).await?;
    }
    let body = &response.body;
    let Some(id) = (body["client_id"].as_str()).filter(|_| response.status.is_success()) else {
        let (url, reason) = (to_canonical_uri(url), response.describe_error());
        let message = format!("client registration at {url} failed: {reason}");
        let hint = scopes.map_or(Hint::RegisterClient, |_| Hint::SetScope);
        return Err(create_auth_error(message).with_hint(hint));
    };
    let assigned_method = body["token_endpoint_auth_method"].as_str();
    let secret = (body["client_secret"].as_str())
        .filter(|secret| !secret.is_empty() && assigned_method != Some("none"));
    Ok(ClientRegistration {
        secret: secret.map(|secret| ClientSecret::new(secret.to_owned())),
        secret_in_body: match assigned_method.unwrap_or(method) {
            "none" => secret.is_some() && is_post_only(metadata),
            method => method == CLIENT_SECRET_POST,
        },
        registered_scopes: (body["scope"].as_str())
            .map(|list| list.split_whitespace().map(String::from).collect()),
        ..ClientRegistration::new(RegistrationSource::Dynamic, id)
    })
}

fn build_request_body(
    metadata: &IssuerMetadata,
    redirect_uri: &str,
    auth_method: &str,
    scopes: Option<&Scopes>,
) -> Value {
    let mut grants = vec!["authorization_code"];
    let supported = &metadata.grant_types_supported;
    if supported.is_none() || is_listed(supported, "refresh_token") {
        grants.push("refresh_token");
    }
    let mut body = json!({
        "client_name": "mcp-agent",
        "application_type": "native",
        "redirect_uris": [redirect_uri],
        "grant_types": grants,
        "response_types": ["code"],
        "token_endpoint_auth_method": auth_method,
    });
    if let Some(scopes) = scopes {
        body["scope"] = format_scopes(scopes).into();
    }
    body
}
