//! Layers that imitate the discovery documents and endpoints of other authorization servers.

use url::Url;

use super::create_oauth_layer;
use crate::layers::prelude::*;
use crate::net::get_request_origin;
use crate::oauth::{
    AUTHORIZATION_PATH, ENTRA_AUTHORIZATION_PATH, ENTRA_TOKEN_PATH, ISSUER_METADATA_PATH,
    OAuthError, Parameters, REGISTRATION_PATH, RESOURCE_METADATA_PATH, TOKEN_PATH,
    to_endpoint_path,
};

const ISSUER_PATH: &str = "/tenant/v2.0";
/// The last of the three URLs that a client tries for an issuer with a path.
const OPENID_METADATA_PATH: &str = "/tenant/v2.0/.well-known/openid-configuration";
const KEYS_PATH: &str = "/tenant/discovery/v2.0/keys";
const RESOURCE_REJECTION: &str = "AADSTS901002: The 'resource' request parameter is not supported.";

pub(super) fn create_quirks() -> Vec<Layer> {
    vec![
        create_openid_layer("oidc-discovery")
            .description("Has an issuer with a path, and only OpenID Connect discovery"),
        create_endpoint_layer("no-registration")
            .description("Has no dynamic registration; the client ID is mcp-test-client")
            .on_request(|call| hide_path(call, REGISTRATION_PATH))
            .on_message(|_, metadata| metadata.remove("/registration_endpoint")),
    ]
}

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        create_openid_layer("entra-metadata")
            .description("Like Entra ID: OpenID discovery without S256, and `resource` is rejected")
            .on_message(|call, metadata| {
                let origin = get_request_origin(&call.headers);
                metadata.replace(
                    "/authorization_endpoint",
                    format!("{origin}{ENTRA_AUTHORIZATION_PATH}"),
                );
                metadata.replace("/token_endpoint", format!("{origin}{ENTRA_TOKEN_PATH}"));
                metadata.remove("/code_challenge_methods_supported");
                metadata.remove("/authorization_response_iss_parameter_supported");
            })
            .on_request(|call| {
                let path = to_endpoint_path(call.uri.path()).to_owned();
                if path != call.uri.path() {
                    call.set_path(&path);
                }
                if path == TOKEN_PATH && has_resource(&call.body) {
                    let error = json!(OAuthError::invalid_request(RESOURCE_REJECTION));
                    call.return_response(400, "application/json", error.to_string());
                }
            })
            .on_head(|call, head| {
                // The backend has validated the redirect URI, so only its query is changed.
                set_redirect_parameter(call, head, "iss", None);
                if has_resource(call.query().as_bytes()) {
                    let description = Some(RESOURCE_REJECTION);
                    set_redirect_parameter(call, head, "code", None);
                    set_redirect_parameter(call, head, "error", Some("invalid_request"));
                    set_redirect_parameter(call, head, "error_description", description);
                }
            }),
    ]
}

/// Creates a layer for the discovery documents and the endpoints of the authorization server.
fn create_endpoint_layer(name: &'static str) -> Layer {
    create_oauth_layer(name)
        .when(|call| call.transport == Transport::Http && !call.is_for_mcp_endpoint())
}

/// Moves the issuer to [`ISSUER_PATH`], and its metadata to [`OPENID_METADATA_PATH`].
fn create_openid_layer(name: &'static str) -> Layer {
    let format_url = |call: &Call, path| get_request_origin(&call.headers) + path;
    create_endpoint_layer(name)
        .on_request(|call| match call.uri.path() {
            OPENID_METADATA_PATH => call.set_path(ISSUER_METADATA_PATH),
            KEYS_PATH => call.return_message(json!({"keys": []})),
            _ => hide_path(call, ISSUER_METADATA_PATH),
        })
        .on_message(move |call, metadata| {
            let issuer = format_url(call, ISSUER_PATH);
            if call.uri.path().starts_with(RESOURCE_METADATA_PATH) {
                metadata.replace("/authorization_servers", json!([issuer]));
            } else if call.uri.path() == OPENID_METADATA_PATH && metadata.contains("/issuer") {
                metadata.set("/issuer", issuer);
                // OpenID Connect Discovery requires these members. No ID token is issued.
                metadata.set("/jwks_uri", format_url(call, KEYS_PATH));
                metadata.set("/subject_types_supported", json!(["pairwise"]));
                metadata.set("/id_token_signing_alg_values_supported", json!(["RS256"]));
            }
        })
        .on_head(move |call, head| {
            set_redirect_parameter(call, head, "iss", Some(&format_url(call, ISSUER_PATH)));
        })
}

fn hide_path(call: &mut Call, path: &str) {
    if call.uri.path() == path {
        call.return_response(404, "text/plain", "Not Found\n");
    }
}

fn has_resource(parameters: &[u8]) -> bool {
    Parameters::parse(parameters).contains_name("resource")
}

/// Sets or removes the parameter `name` in a redirect from the authorization endpoint.
fn set_redirect_parameter(call: &Call, head: &mut ResponseHead, name: &str, value: Option<&str>) {
    if to_endpoint_path(call.uri.path()) == AUTHORIZATION_PATH
        && let Some(Ok(original)) = head.get_header("location").map(Url::parse)
    {
        let mut location = original.clone();
        (location.query_pairs_mut().clear())
            .extend_pairs(original.query_pairs().filter(|pair| pair.0 != name))
            .extend_pairs(value.map(|value| (name, value)));
        head.set_header("location", location.as_str());
    }
}
