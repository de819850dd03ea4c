//! Faults that violate the rules on authorization.

use shared_protocol::conformance::rules::auth::*;

use super::support::*;

const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
const ISSUER_METADATA_PATH: &str = "/.well-known/oauth-authorization-server";
const CHALLENGE_HEADER: &str = "www-authenticate";

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        create_auth_fault(&STATUS)
            .description("Returns HTTP 403 for a missing token")
            .when(|call| !has_token(call))
            .on_head(|_, head| replace_status(head, 401, 403)),
        create_auth_fault(&INVALID_TOKEN)
            .description("Returns HTTP 500 for an invalid token")
            .when(has_token)
            .on_head(|_, head| replace_status(head, 401, 500)),
        create_auth_fault(&INVALID_TOKEN)
            .name("auth/invalid-token/get")
            .description("Returns HTTP 403 for a GET with an invalid token")
            .when(|call| call.verb == "GET" && has_token(call))
            .on_head(|_, head| replace_status(head, 401, 403)),
        create_auth_fault(&EVERY_REQUEST)
            .description("Accepts a session id instead of the token")
            .when(|call| call.session().is_some())
            .on_request(reuse_first_token),
        create_auth_fault(&EVERY_REQUEST)
            .name("auth/every-request/get")
            .description("Opens the GET stream of a session without the token")
            .when(|call| call.session().is_some() && (call.verb == "GET" || has_token(call)))
            .on_request(reuse_first_token),
        create_auth_fault(&EVERY_REQUEST)
            .name("auth/every-request/delete")
            .description("Deletes a session without the token")
            .when(|call| call.verb == "DELETE" || call.session().is_some() && has_token(call))
            .on_request(reuse_first_token),
        create_auth_fault(&CHALLENGE)
            .description("Returns HTTP 401 without WWW-Authenticate")
            .on_head(|_, head| head.remove_header(CHALLENGE_HEADER)),
        create_auth_fault(&DISCOVERABLE)
            .description("Publishes no protected resource metadata")
            .on_request(hide_metadata)
            .on_head(strip_challenge_parameters),
        create_auth_fault(&METADATA_NAMED)
            .description("Omits resource_metadata from the challenge")
            .on_head(strip_challenge_parameters),
        create_auth_fault(&METADATA)
            .description("Returns HTTP 404 for the resource_metadata URL")
            .on_request(hide_metadata),
        create_auth_fault(&METADATA_RESOURCE)
            .description("Names a different resource in the metadata")
            .when(is_metadata_request)
            .on_message(|_, metadata| metadata.set("/resource", "https://other.example/mcp")),
        create_auth_fault(&METADATA_SERVERS)
            .description("Lists no authorization server in the metadata")
            .when(is_metadata_request)
            .on_message(|_, metadata| metadata.set("/authorization_servers", json!([]))),
        create_auth_fault(&SERVER_HTTPS)
            .description("Lists a remote authorization server with an http URL")
            .when(is_metadata_request)
            .on_message(|_, metadata| {
                metadata.set("/authorization_servers", json!(["http://auth.invalid"]))
            }),
        create_auth_fault(&ISSUER)
            .description("Appends a slash to the issuer in the authorization server metadata")
            .when(is_issuer_metadata_request)
            .on_message(|_, metadata| {
                let issuer = format!("{}/", metadata["issuer"].as_str().unwrap_or_default());
                metadata.set("/issuer", issuer)
            }),
        create_auth_fault(&ISSUER_METADATA)
            .description("Returns HTTP 404 for the authorization server metadata")
            .when(is_issuer_metadata_request)
            .on_request(|call| call.return_response(404, "text/plain", "Not Found")),
        create_auth_fault(&ISSUER_METADATA)
            .name("auth/issuer-metadata/content-type")
            .description("Serves the authorization server metadata as text/plain")
            .when(is_issuer_metadata_request)
            .on_head(|_, head| head.set_header("content-type", "text/plain")),
        create_issuer_fault(&ISSUER_MEMBERS, |metadata| {
            metadata.remove("/response_types_supported")
        })
        .description("Omits response_types_supported from the authorization server metadata"),
        create_issuer_fault(&SIGNING_ALGORITHM_LIST, |metadata| {
            let methods = json!(["none", "client_secret_basic", "private_key_jwt"]);
            metadata.set("/token_endpoint_auth_methods_supported", methods);
            metadata.remove("/token_endpoint_auth_signing_alg_values_supported")
        })
        .description("Lists private_key_jwt, but no signing algorithm"),
        create_code_grant_fault(&PKCE, "/code_challenge_methods_supported")
            .description("Lists the authorization code grant without S256"),
        create_code_grant_fault(&CLIENT_REGISTRATION, "/registration_endpoint")
            .description("Lists the authorization code grant without client registration"),
        create_code_grant_fault(
            &ISS_PARAMETER,
            "/authorization_response_iss_parameter_supported",
        )
        .description("Lists the authorization code grant without the iss parameter"),
        create_auth_fault(&SCOPE)
            .description("Lists scopes in the metadata but not in the challenge")
            .when(is_metadata_request)
            .on_message(|_, metadata| metadata.set("/scopes_supported", json!(["arithmetic"]))),
        create_auth_fault(&OFFLINE_ACCESS)
            .description("Requests the offline_access scope")
            .on_head(|_, head| {
                if let Some(challenge) = head.get_header(CHALLENGE_HEADER) {
                    let challenge = format!(r#"{challenge}, scope="offline_access""#);
                    head.set_header(CHALLENGE_HEADER, challenge);
                }
            }),
    ]
}

fn create_auth_fault(rule: &'static Rule) -> Layer {
    let layer = Layer::from_rule(rule).transports(HTTP);
    layer.required_option(ServerOption::Auth)
}

fn create_issuer_fault(
    rule: &'static Rule,
    edit: impl Fn(&mut Value) + Send + Sync + 'static,
) -> Layer {
    let layer = create_auth_fault(rule).when(is_issuer_metadata_request);
    layer.on_message(move |_, metadata| edit(metadata))
}

/// Declares a conforming authorization code grant if there is none, and removes the member at `pointer`.
fn create_code_grant_fault(rule: &'static Rule, pointer: &'static str) -> Layer {
    create_issuer_fault(rule, move |metadata| {
        if metadata["response_types_supported"] == json!([]) {
            let endpoint = format!(
                "{}/oauth/register",
                metadata["issuer"].as_str().unwrap_or_default()
            );
            metadata.set(
                "/grant_types_supported",
                json!(["authorization_code", "client_credentials"]),
            );
            metadata.set("/response_types_supported", json!(["code"]));
            metadata.set("/code_challenge_methods_supported", json!(["S256"]));
            metadata.set("/registration_endpoint", endpoint);
            metadata.set("/authorization_response_iss_parameter_supported", true);
        }
        metadata.remove(pointer);
    })
}

fn is_issuer_metadata_request(call: &Call) -> bool {
    call.uri.path() == ISSUER_METADATA_PATH
}

fn has_token(call: &Call) -> bool {
    call.get_header("authorization").is_some()
}

/// Adds the first `Authorization` header that the layer has seen to a request that has none.
fn reuse_first_token(call: &mut Call) {
    match call.get_header("authorization") {
        Some(token) if call.state.is_null() => call.state = token.into(),
        Some(_) => {}
        None => {
            let token = call.state.as_str().unwrap_or_default().to_owned();
            call.set_header("authorization", token)
        }
    }
}

fn is_metadata_request(call: &Call) -> bool {
    call.uri.path().starts_with(METADATA_PATH)
}

fn hide_metadata(call: &mut Call) {
    if is_metadata_request(call) {
        call.return_response(404, "text/plain", "Not Found");
    }
}

fn strip_challenge_parameters(_: &mut Call, head: &mut ResponseHead) {
    if head.status == 401 {
        head.set_header(CHALLENGE_HEADER, "Bearer");
    }
}
