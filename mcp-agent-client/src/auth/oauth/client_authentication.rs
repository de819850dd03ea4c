//! Finds the form of client authentication that a token endpoint accepts.
//!
//! Metadata does not determine it: the method is a property of each client, some issuers require
//! `client_id` in the body beside the `Authorization` header, and others reject it there.

use url::Url;

use super::account::{Account, ClientRegistration, RegistrationSource, Tokens};
use super::endpoints::EndpointClient;
use super::metadata::IssuerMetadata;
use super::registration::{CLIENT_SECRET_BASIC, CLIENT_SECRET_POST};
use super::token::{TokenClient, TokenError, TokenGrant};
use crate::Error;

/// Requests the first tokens of `account`, and records in it the form of authentication that worked.
pub(super) async fn request_first_tokens(
    endpoints: &EndpointClient,
    metadata: &IssuerMetadata,
    account: &mut Account,
    grant: TokenGrant<'_>,
) -> Result<Tokens, Error> {
    let mut first_error: Option<Error> = None;
    for client in list_variants(&account.client, metadata) {
        account.client = client;
        let client = TokenClient::new(endpoints, account);
        let TokenError {
            error,
            is_client_rejection,
            ..
        } = match client.request_tokens(grant).await {
            Ok(tokens) => return Ok(tokens),
            Err(failure) => failure,
        };
        if is_client_rejection && !is_resource_error(&error) {
            first_error.get_or_insert(error);
            continue;
        }
        let Some(first_error) = first_error else {
            return Err(error);
        };
        // Either error can be the cause, because the first attempt may have used up the code.
        let message = format!(
            "{}. Before that, with another form of client authentication, {}",
            error.message(),
            first_error.message()
        );
        return Err(error.with_message(message));
    }
    Err(first_error.expect("there is at least one variant"))
}

fn is_resource_error(error: &Error) -> bool {
    error.hint() == Some(&crate::Hint::OmitResource)
}

/// Lists the forms of authentication for `client`, the most likely first.
fn list_variants(
    client: &ClientRegistration,
    metadata: &IssuerMetadata,
) -> Vec<ClientRegistration> {
    if client.assertion.is_some() {
        let create_variant = |audience: &str| {
            let mut client = client.clone();
            (client.assertion.iter_mut()).for_each(|settings| settings.audience = audience.into());
            client
        };
        return Vec::from_iter(list_audiences(metadata).into_iter().map(create_variant));
    }
    if client.secret.is_none() {
        return vec![client.clone()];
    }
    let create_variant = |secret_in_body, id_in_body| ClientRegistration {
        secret_in_body,
        id_in_body,
        ..client.clone()
    };
    let is_possible = |method| !metadata.has_auth_methods() || metadata.has_auth_method(method);
    let mut variants = Vec::new();
    if !client.secret_in_body || is_possible(CLIENT_SECRET_BASIC) {
        variants.extend([create_variant(false, true), create_variant(false, false)]);
    }
    if client.secret_in_body {
        variants.insert(0, create_variant(true, false));
    } else if is_possible(CLIENT_SECRET_POST) {
        variants.push(create_variant(true, false));
    }
    // Some issuers give every dynamic client a secret, and then accept only public clients.
    if client.source == RegistrationSource::Dynamic && is_possible("none") {
        variants.push(ClientRegistration {
            secret: None,
            ..create_variant(false, false)
        });
    }
    variants
}

/// RFC 7523 lets an issuer require its identifier or its token endpoint. An endpoint on another
/// origin is never the audience, because the issuer could replay the assertion there.
fn list_audiences(metadata: &IssuerMetadata) -> Vec<&str> {
    let (issuer, endpoint) = (metadata.issuer.as_str(), &metadata.token_endpoint);
    let is_same_origin = Url::parse(issuer).is_ok_and(|url| url.origin() == endpoint.origin());
    match (is_same_origin, metadata.is_entra()) {
        (false, _) => vec![issuer],
        (true, false) => vec![issuer, endpoint.as_str()],
        (true, true) => vec![endpoint.as_str()],
    }
}
