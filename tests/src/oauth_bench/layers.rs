//! Each OAuth quirk and fault is observable on the wire.

use mcp_arithmetic_server::Running;
use mcp_arithmetic_server::layers::Layers;
use mcp_arithmetic_server::oauth::OAuthServer;
use serde_json::{Value, json};

use super::flow::{Flow, REDIRECT_URI, assert_error, read_response, start_flow};
use crate::server::wire::{HttpClient, WITH_SESSIONS, build_initialize};

const ISSUER_METADATA_PATH: &str = "/.well-known/oauth-authorization-server";
const OPENID_METADATA_PATH: &str = "/tenant/v2.0/.well-known/openid-configuration";

async fn start_with_layer(spec: &str) -> (Running, Flow) {
    let layers = (Layers::default().quirk(spec)).or_else(|_| Layers::default().fault(spec));
    start_flow(OAuthServer::default(), layers.unwrap()).await
}

#[tokio::test]
async fn token_expires_at_the_selected_call_and_stays_expired() {
    for (spec, success_count) in [("token-expires", 1), ("token-expires@tools/call:4", 3)] {
        let (_running, flow) = start_with_layer(spec).await;
        flow.assert_call(&Value::Null, 401, "").await;
        let tokens = flow.sign_in(&[]).await;
        for _ in 0..success_count {
            flow.assert_call(&tokens, 200, "").await;
        }
        flow.assert_call(&tokens, 401, "has expired").await;
        flow.assert_call(&tokens, 401, "has expired").await;
        let (_, tokens) = flow.refresh_tokens(&tokens, &[]).await;
        flow.assert_call(&tokens, 200, "").await;
    }
}

#[tokio::test]
async fn only_the_first_token_is_short_lived() {
    let (_running, flow) = start_with_layer("short-lived-token=10ms").await;
    let tokens = flow.sign_in(&[]).await;
    assert_eq!(tokens["expires_in"], 1);
    flow.assert_call(&tokens, 200, "").await;
    flow.assert_call(&tokens, 401, "has expired").await;
    let (_, tokens) = flow.refresh_tokens(&tokens, &[]).await;
    assert_eq!(tokens["expires_in"], 3600);
    flow.assert_call(&tokens, 200, "").await;
    flow.assert_call(&tokens, 200, "").await;
}

#[tokio::test]
async fn parallel_401_rejects_every_concurrent_request() {
    let (_running, flow) = start_with_layer("parallel-401=10ms").await;
    let tokens = flow.sign_in(&[]).await;
    let (first, second) = tokio::join!(flow.call_tool(&tokens), flow.call_tool(&tokens));
    assert_eq!((first.0, second.0), (401, 401));
    let (_, tokens) = flow.refresh_tokens(&tokens, &[]).await;
    flow.assert_call(&tokens, 200, "").await;

    let client = HttpClient::new(&flow.url, WITH_SESSIONS);
    let token = tokens["access_token"].as_str().unwrap();
    let initialize = client.build_post(&build_initialize(WITH_SESSIONS, json!({})));
    let response = initialize.bearer_auth(token).send().await.unwrap();
    let list = (client.build_post(&client.build_request("tools/list", json!({}))))
        .header("mcp-session-id", &response.headers()["mcp-session-id"]);
    let response = list.bearer_auth(token).send().await.unwrap();
    let stream = response.text().await.unwrap();
    assert_eq!(stream.matches(r#""method":"ping""#).count(), 2, "{stream}");
    flow.assert_call(&tokens, 401, "has expired").await;
}

#[tokio::test]
async fn step_up_names_every_required_scope() {
    let (_running, flow) = start_with_layer("scope-step-up").await;
    let tokens = flow.sign_in(&[]).await;
    for reason in [r#"scope="mcp:read mcp:write""#, "insufficient_scope"] {
        flow.assert_call(&tokens, 403, reason).await;
    }
    let tokens = flow.sign_in(&[("scope", "mcp:read mcp:write")]).await;
    flow.assert_call(&tokens, 200, "").await;
}

#[tokio::test]
async fn revoked_refresh_token_requires_a_new_sign_in() {
    let (_running, flow) = start_with_layer("refresh-revoked:1").await;
    let tokens = flow.sign_in(&[]).await;
    flow.assert_call(&tokens, 401, "revoked").await;
    let response = flow.refresh_tokens(&tokens, &[]).await;
    assert_error(response, "invalid_grant", "was revoked");
    flow.assert_call(&flow.sign_in(&[]).await, 200, "").await;
}

#[tokio::test]
async fn openid_layers_move_the_issuer() {
    for (layer, is_conforming) in [("oidc-discovery", true), ("entra-metadata", false)] {
        let (_running, flow) = start_with_layer(layer).await;
        let issuer = json!(format!("{}/tenant/v2.0", flow.origin));
        let resource = flow.get_path("/.well-known/oauth-protected-resource").await;
        let (_, resource) = read_response(resource).await;
        assert_eq!(resource["authorization_servers"], json!([issuer]));
        assert_eq!(flow.get_path(ISSUER_METADATA_PATH).await.status(), 404);
        let (_, metadata) = read_response(flow.get_path(OPENID_METADATA_PATH).await).await;
        assert_eq!(metadata["issuer"], issuer);
        let has_pkce = metadata["code_challenge_methods_supported"].is_array();
        let redirect = flow.authorize_client(&[]).await;
        let observed = [
            has_pkce,
            redirect["iss"] == issuer,
            redirect["code"].is_string(),
        ];
        assert_eq!(observed, [is_conforming; 3], "{layer}: {redirect}");
    }
}

#[tokio::test]
async fn entra_metadata_accepts_only_requests_without_resource() {
    let (_running, flow) = start_with_layer("entra-metadata").await;
    assert_eq!(flow.authorize_client(&[]).await["error"], "invalid_request");
    let redirect = flow.authorize_client(&[("resource", "")]).await;
    let response = flow.exchange_code(&redirect, &[]).await;
    assert_error(response, "invalid_request", "AADSTS901002");
    let tokens = flow.sign_in(&[("resource", "")]).await;
    flow.assert_call(&tokens, 200, "").await;
}

#[tokio::test]
async fn no_registration_leaves_the_preregistered_client() {
    let (_running, flow) = start_with_layer("no-registration").await;
    let (_, metadata) = read_response(flow.get_path(ISSUER_METADATA_PATH).await).await;
    assert!(metadata["registration_endpoint"].is_null() && metadata["issuer"].is_string());
    let client = json!({"redirect_uris": [REDIRECT_URI]});
    assert_eq!(flow.register_client(client).await.0, 404);
    flow.assert_call(&flow.sign_in(&[]).await, 200, "").await;
}
