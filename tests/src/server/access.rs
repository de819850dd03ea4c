//! Access control: origins, hosts and keys.

use mcp_arithmetic_server::net::{Guard, Key};
use mcp_arithmetic_server::{Running, Server};
use reqwest::{Method, RequestBuilder};
use serde_json::json;

use super::wire::{HttpClient, STATELESS, WITH_SESSIONS, build_initialize, get_header, read_json};
use crate::support;

const APP_ORIGIN: &str = "https://app.example";
const KEY: &str = "open sesame";

#[tokio::test]
async fn rejects_foreign_origin_and_host_on_every_route() {
    let running = mcp_arithmetic_server::start().await.unwrap();
    for (method, path) in [
        (Method::POST, "/api/mcp"),
        (Method::GET, "/api/mcp"),
        (Method::OPTIONS, "/api/mcp"),
        (Method::GET, "/sse"),
        (Method::POST, "/messages"),
    ] {
        for (name, value) in [("origin", APP_ORIGIN), ("host", "rebound.example")] {
            let request = support::create_http_client().request(
                method.clone(),
                format!("http://{}{path}", running.address()),
            );
            let response = request.header(name, value).send().await.unwrap();
            assert_eq!(response.status(), 403, "{method} {path} {name}");
            assert_eq!(get_header(&response, "access-control-allow-origin"), None);
        }
    }
}

#[tokio::test]
async fn sends_cors_headers_to_allowed_origin() {
    let server = Server::builder().guard(Guard::default().allow_origin(APP_ORIGIN).unwrap());
    let running = server
        .require_key(Key::new(KEY).unwrap())
        .build()
        .start()
        .await
        .unwrap();
    let http = HttpClient::new(running.url(), WITH_SESSIONS);
    let requested_headers = "authorization,content-type,mcp-param-region";
    let preflight = (http
        .build_base_request(Method::OPTIONS)
        .header("origin", APP_ORIGIN))
    .header("access-control-request-method", "DELETE")
    .header("access-control-request-headers", requested_headers);
    let preflight = preflight.send().await.unwrap();
    assert_eq!(preflight.status(), 200);
    assert_eq!(
        get_header(&preflight, "access-control-allow-headers").unwrap(),
        requested_headers
    );
    assert_eq!(
        get_header(&preflight, "access-control-allow-methods").unwrap(),
        "DELETE"
    );

    for (key, exposed_header) in [("wrong", "www-authenticate"), (KEY, "mcp-session-id")] {
        let request = http
            .build_post(&build_initialize(WITH_SESSIONS, json!({})))
            .header("origin", APP_ORIGIN);
        let response = request.bearer_auth(key).send().await.unwrap();
        assert_eq!(
            get_header(&response, "access-control-allow-origin").unwrap(),
            APP_ORIGIN
        );
        assert!(get_header(&response, exposed_header).is_some());
        assert!(
            get_header(&response, "access-control-expose-headers")
                .unwrap()
                .contains(exposed_header)
        );
    }
}

#[tokio::test]
async fn requires_key_as_bearer_token_or_api_key() {
    let running = Server::builder()
        .require_key(Key::new(KEY).unwrap())
        .build()
        .start()
        .await
        .unwrap();
    let http = HttpClient::new(running.url(), STATELESS);
    for (name, value, status) in [
        ("authorization", "Bearer open sesame", 200),
        ("authorization", "bearer  open sesame", 200),
        ("x-api-key", KEY, 200),
        ("authorization", KEY, 401),
        ("authorization", "Bearer ", 401),
        ("x-api-key", "open", 401),
    ] {
        assert_eq!(
            http.post_with_header(&http.build_add_call(), name, Some(value))
                .await
                .status(),
            status,
            "{name}: {value}"
        );
    }
    let get_status = async |path| {
        support::create_http_client()
            .get(format!("http://{}{path}", running.address()))
            .send()
            .await
            .unwrap()
            .status()
    };
    assert_eq!(get_status("/sse").await, 401);
    assert_eq!(get_status("/healthz").await, 200);
}

#[tokio::test]
async fn issues_token_discovered_from_challenge() {
    let running = Server::builder()
        .require_key(Key::new(KEY).unwrap())
        .build()
        .start()
        .await
        .unwrap();
    let (http, client) = (
        HttpClient::new(running.url(), STATELESS),
        support::create_http_client(),
    );
    let get = async |url: &str| read_json(client.get(url).send().await.unwrap()).await;

    let challenge = get_header(
        &http.post_message(&http.build_add_call()).await,
        "www-authenticate",
    )
    .unwrap();
    let resource = get(challenge
        .strip_prefix("Bearer resource_metadata=")
        .unwrap()
        .trim_matches('"'))
    .await;
    assert_eq!(resource["resource"], running.url());
    let issuer = resource["authorization_servers"][0].as_str().unwrap();
    let issuer = get(&format!("{issuer}/.well-known/oauth-authorization-server")).await;

    assert!(
        issuer["authorization_endpoint"].is_string(),
        "the official SDKs require authorization_endpoint"
    );

    let grant_for = async |secret, resource| {
        let request = client
            .post(issuer["token_endpoint"].as_str().unwrap())
            .basic_auth("any", Some(secret));
        read_json(
            request
                .form(&[("grant_type", "client_credentials"), ("resource", resource)])
                .send()
                .await
                .unwrap(),
        )
        .await
    };
    let grant = async |secret| grant_for(secret, running.url()).await;
    assert_eq!(
        grant_for(KEY, APP_ORIGIN).await,
        json!({ "error": "invalid_target" })
    );
    assert_eq!(grant("wrong").await, json!({ "error": "invalid_client" }));
    let token = grant("open+sesame").await["access_token"]
        .as_str()
        .unwrap()
        .to_owned();
    assert_eq!(
        http.build_post(&http.build_add_call())
            .bearer_auth(&token)
            .send()
            .await
            .unwrap()
            .status(),
        200
    );

    let other_host = http
        .build_post(&http.build_add_call())
        .header("host", "localhost:1");
    assert_eq!(
        other_host
            .bearer_auth(&token)
            .send()
            .await
            .unwrap()
            .status(),
        401
    );

    let altered = http
        .build_post(&http.build_add_call())
        .bearer_auth(format!("{token}A"))
        .send()
        .await
        .unwrap();
    assert!(
        get_header(&altered, "www-authenticate")
            .unwrap()
            .starts_with(r#"Bearer error="invalid_token""#)
    );
}

#[tokio::test]
async fn key_rotation_invalidates_token_and_challenge_names_sse_resource() {
    let start = async |key| {
        let server = Server::builder().signing_secret("shared by the replicas");
        server
            .require_key(Key::new(key).unwrap())
            .build()
            .start()
            .await
            .unwrap()
    };
    let (first, same, changed) = (start("a+b=").await, start("a+b=").await, start(KEY).await);
    let send = async |method,
                      running: &Running,
                      path: &str,
                      customize: &dyn Fn(RequestBuilder) -> RequestBuilder| {
        let request = support::create_http_client()
            .request(method, format!("http://{}{path}", running.address()));
        customize(request.header("host", "localhost"))
            .send()
            .await
            .unwrap()
    };
    let grant = send(Method::POST, &first, "/oauth/token", &|request| {
        request
            .basic_auth("any", Some("a+b="))
            .form(&[("grant_type", "client_credentials")])
    });
    let grant = read_json(grant.await).await;
    let add_token =
        |request: RequestBuilder| request.bearer_auth(grant["access_token"].as_str().unwrap());
    assert_eq!(
        send(Method::GET, &same, "/sse", &add_token).await.status(),
        200
    );

    let rejected = send(Method::GET, &changed, "/sse", &add_token).await;
    let metadata = "/.well-known/oauth-protected-resource/sse";
    assert!(
        get_header(&rejected, "www-authenticate")
            .unwrap()
            .contains(metadata)
    );
    let metadata = read_json(send(Method::GET, &changed, metadata, &|request| request).await).await;
    assert_eq!(metadata["resource"], "http://localhost/sse");
}
