//! What `login` retries, keeps and reports after a rejection by the authorization server.

use jsonwebtoken::Algorithm;
use serde_json::json;

use super::client_key::{TestKey, verify_assertion};
use super::provider::{CLIENT_SECRET, MockProvider};
use super::user::User;
use crate::support::CommandOutput;

async fn try_login_with_secret(provider: &MockProvider) -> CommandOutput {
    let (mut user, url) = (User::new(), provider.get_mcp_url());
    user.client_secret = Some(CLIENT_SECRET);
    user.try_login(&[&url, "--client-id", "ci", "--issuer", &provider.origin])
        .await
}

#[tokio::test]
async fn keeps_first_tokens_if_second_registration_adds_no_scope() {
    for is_rejected in [true, false] {
        let provider = MockProvider::start_with(move |request| {
            (is_rejected && request.path == "/register" && request.get_parameter("scope").is_some())
                .then(|| request.create_error("invalid_client_metadata", "admin is restricted"))
        })
        .await;
        provider.lock_state().registration_response = json!({"scope": "read"});
        provider.lock_state().token_response = json!({"scope": "read"});
        let (user, url) = (User::new(), provider.get_mcp_url());
        let login = user.run_login(&[&url, "--scope", "admin"]).await;
        login.assert_fails(0, "not granted: admin");
        assert_eq!(login.stderr.matches("Open this URL").count(), 1);
        assert_eq!(user.call_add_tool(&url).await.expect_success(), "5\n");
    }
}

#[tokio::test]
async fn reports_errors_of_both_forms_of_authentication() {
    let provider = MockProvider::start_with(|request| {
        (request.path == "/token").then(|| match request.authorization {
            Some(_) => request.create_error("invalid_client", "Basic is disabled"),
            None => request.create_error("invalid_grant", "user is not assigned"),
        })
    })
    .await;
    let login = try_login_with_secret(&provider).await;
    login.assert_fails(3, "invalid_grant (user is not assigned)");
    login.assert_fails(3, "invalid_client (Basic is disabled)");
}

#[tokio::test]
async fn resends_code_only_after_error_about_client() {
    for (description, request_count) in [
        ("redirect_uri mismatch", 1),
        ("Multiple client credentials", 3),
    ] {
        let provider = MockProvider::start_with(move |request| {
            (request.path == "/token").then(|| request.create_error("invalid_request", description))
        })
        .await;
        try_login_with_secret(&provider)
            .await
            .assert_fails(3, description);
        assert_eq!(
            provider.list_parameter_values("/token", "code").len(),
            request_count
        );
    }
}

#[tokio::test]
async fn revocation_assertion_names_invoked_endpoint() {
    let (key, user) = (TestKey::generate(Algorithm::ES256), User::new());
    let key_file = user.write_file("client.pem", &key.pem);
    let provider = MockProvider::start().await;
    let (url, origin) = (provider.get_mcp_url(), provider.origin.clone());
    provider.set_interceptor(move |request| {
        let assertion = request.get_parameter("client_assertion")?;
        let audience = format!("{origin}{}", request.path);
        (verify_assertion(assertion, &key, "ci", &audience).is_none())
            .then(|| request.create_error("invalid_client", "wrong audience"))
    });
    user.run_login(&[
        &url,
        "--client-id",
        "ci",
        "--client-key",
        &key_file,
        "--issuer",
        &provider.origin,
    ])
    .await;
    user.run_agent(&["logout", &url])
        .await
        .assert_fails(0, "The tokens were revoked");
}

#[tokio::test]
async fn traces_client_credentials_with_default_scope_of_application() {
    let (provider, mut user) = (MockProvider::start_with(|_| None).await, User::new());
    let (url, origin) = (provider.get_mcp_url(), &provider.origin);
    provider.lock_state().metadata["token_endpoint"] =
        json!(format!("{origin}/tenant/oauth2/v2.0/token"));
    provider.lock_state().required_scope = "api://1111".into();
    user.client_secret = Some(CLIENT_SECRET);
    let flags = [
        "--client-credentials",
        "--client-id",
        "ci",
        "--issuer",
        origin,
        "--trace",
    ];
    let stderr = user
        .run_agent(&[&["tools", "--server", &url][..], &flags].concat())
        .await
        .stderr;
    assert!(
        stderr.contains("token request: ok") && !stderr.contains("s3cret"),
        "{stderr}"
    );
    assert_eq!(
        provider.list_parameter_values("/token", "scope")[0],
        "api://1111/.default"
    );
}
