//! `check` of an authorization server's metadata.

use axum::Json;
use axum::response::IntoResponse;
use http::StatusCode;
use http::header::WWW_AUTHENTICATE;
use serde_json::{Value, json};

use super::provider::MockProvider;
use crate::support::run_agent;

/// Returns the checks of the `auth` section, for a token that the provider rejects.
async fn run_checks(provider: &MockProvider, flags: &[&str]) -> Value {
    let url = provider.get_mcp_url();
    let arguments = [
        "check",
        &url,
        "--format",
        "json",
        "--header",
        "Authorization: Bearer s3cret",
    ];
    let report = run_agent(&[&arguments[..], flags].concat())
        .await
        .parse_json();
    report["checks"].clone()
}

fn find_check<'a>(checks: &'a Value, id: &str) -> &'a Value {
    let mut candidates = checks.as_array().unwrap().iter();
    candidates
        .find(|check| check["id"] == id)
        .unwrap_or_else(|| panic!("no {id} in {checks:#}"))
}

#[tokio::test]
async fn contacts_issuer_on_another_origin_only_when_asked() {
    let issuer = MockProvider::start().await;
    issuer.lock_state().metadata = json!({"code_challenge_methods_supported": ["plain"]});
    let server = MockProvider::start().await;
    let metadata = json!({"resource": server.origin, "authorization_servers": [issuer.origin]});
    server.set_interceptor(move |request| {
        (request.path == "/resource.json").then(|| Json(&metadata).into_response())
    });

    let checks = run_checks(&server, &[]).await;
    let reason = find_check(&checks, "auth/pkce")["reason"].as_str().unwrap();
    assert!(reason.ends_with("pass --follow-issuer"), "{reason}");
    assert!(issuer.lock_state().requests.is_empty());

    let checks = run_checks(&server, &["--follow-issuer"]).await;
    assert_eq!(find_check(&checks, "auth/issuer")["status"], "pass");
    assert_eq!(find_check(&checks, "auth/pkce")["status"], "fail");
    assert!(
        find_check(&checks, "auth/pkce")
            .to_string()
            .contains("--follow-issuer")
    );
    assert!(
        issuer
            .lock_state()
            .requests
            .iter()
            .all(|request| request.authorization.is_none())
    );

    issuer.set_interceptor(|_| Some(StatusCode::FORBIDDEN.into_response()));
    let checks = run_checks(&server, &["--follow-issuer"]).await;
    assert_eq!(
        find_check(&checks, "auth/issuer-metadata")["status"],
        "skip"
    );
}

#[tokio::test]
async fn names_invalid_member() {
    for (member, value) in [
        ("token_endpoint", Value::Null),
        ("authorization_endpoint", Value::Null),
        ("registration_endpoint", json!("/register")),
        ("scopes_supported", json!("read write")),
    ] {
        let provider = MockProvider::start().await;
        provider.lock_state().metadata =
            json!({"response_types_supported": ["code"], member: value});
        let checks = run_checks(&provider, &[]).await;
        let finding = &find_check(&checks, "auth/issuer-members")["findings"][0];
        assert_eq!(finding["actual"], format!("{member}: {value}"));
    }
}

#[tokio::test]
async fn skips_unavailable_metadata_and_fails_absent_metadata() {
    for (status, expected) in [
        (StatusCode::INTERNAL_SERVER_ERROR, "skip"),
        (StatusCode::BAD_GATEWAY, "skip"),
        (StatusCode::NOT_FOUND, "fail"),
    ] {
        let provider = MockProvider::start_with(move |request| {
            request
                .path
                .starts_with("/.well-known/")
                .then(|| status.into_response())
        })
        .await;
        let checks = run_checks(&provider, &[]).await;
        assert_eq!(
            find_check(&checks, "auth/issuer-metadata")["status"],
            expected
        );
    }
}

#[tokio::test]
async fn checks_origin_metadata_of_server_without_resource_metadata() {
    let provider = MockProvider::start_with(|request| {
        (request.path == "/api/mcp")
            .then(|| (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")]).into_response())
    })
    .await;
    let checks = run_checks(&provider, &[]).await;
    assert_eq!(find_check(&checks, "auth/discoverable")["status"], "warn");
    assert_eq!(find_check(&checks, "auth/pkce")["status"], "pass");
}
