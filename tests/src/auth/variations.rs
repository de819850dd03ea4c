//! `login` against authorization servers that differ from the strict mock.

use std::collections::HashSet;
use std::sync::Mutex;

use axum::Json;
use axum::response::IntoResponse;
use http::StatusCode;
use http::header::WWW_AUTHENTICATE;
use serde_json::{Value, json};

use super::interceptor::ProviderRequest;
use super::provider::{CLIENT_SECRET, MockProvider};
use super::user::User;

const AUTH_METHODS: &str = "token_endpoint_auth_methods_supported";

fn has_basic(request: &ProviderRequest) -> bool {
    (request.authorization.as_ref()).is_some_and(|value| value.starts_with("Basic "))
}

/// Starts a provider whose token endpoint rejects a client unless `is_authenticated` holds.
async fn start_authenticating(is_authenticated: fn(&ProviderRequest) -> bool) -> MockProvider {
    MockProvider::start_with(move |request| {
        (request.path == "/token" && !is_authenticated(request))
            .then(|| request.create_error("invalid_client", "unknown client"))
    })
    .await
}

#[tokio::test]
async fn finds_and_stores_accepted_client_authentication() {
    let cases: [fn(&ProviderRequest) -> bool; 3] = [
        |request| has_basic(request) && request.get_parameter("client_id") == Some("ci"),
        |request| has_basic(request) && request.get_parameter("client_id").is_none(),
        |request| {
            !has_basic(request) && request.get_parameter("client_secret") == Some(CLIENT_SECRET)
        },
    ];
    for (index, is_authenticated) in cases.into_iter().enumerate() {
        let (provider, mut user) = (start_authenticating(is_authenticated).await, User::new());
        let url = provider.get_mcp_url();
        user.client_secret = Some(CLIENT_SECRET);
        user.run_login(&[&url, "--client-id", "ci", "--issuer", &provider.origin])
            .await;
        user.client_secret = None;
        user.assert_refresh_succeeds(&provider).await;
        let mut expected = vec!["authorization_code"; index + 1];
        expected.push("refresh_token");
        assert_eq!(
            provider.list_parameter_values("/token", "grant_type"),
            expected
        );
    }
}

#[tokio::test]
async fn authenticates_dynamic_client_when_provider_names_no_method() {
    let is_public: fn(&ProviderRequest) -> bool =
        |request| !has_basic(request) && request.get_parameter("client_secret").is_none();
    let is_post: fn(&ProviderRequest) -> bool =
        |request| request.get_parameter("client_secret").is_some();
    for (listed, is_authenticated, expected_method) in [
        (
            Value::Null,
            has_basic as fn(&ProviderRequest) -> bool,
            "client_secret_basic",
        ),
        (Value::Null, is_post, "client_secret_basic"),
        (Value::Null, is_public, "client_secret_basic"),
        (json!(["none", "client_secret_basic"]), has_basic, "none"),
        (json!(["none", "client_secret_post"]), is_post, "none"),
        (json!(["none"]), is_public, "none"),
        (
            json!(["client_secret_basic", "client_secret_post"]),
            is_post,
            "client_secret_post",
        ),
    ] {
        let (provider, user) = (start_authenticating(is_authenticated).await, User::new());
        provider.lock_state().metadata[AUTH_METHODS] = listed;
        provider.lock_state().registration_response = json!({"client_secret": "s3cret-dynamic"});
        user.run_login(&[&provider.get_mcp_url()]).await;
        user.assert_refresh_succeeds(&provider).await;
        let methods = provider.list_parameter_values("/register", "token_endpoint_auth_method");
        assert_eq!(methods, [expected_method]);
    }
}

#[tokio::test]
async fn registers_public_client_when_default_method_is_rejected() {
    let provider = MockProvider::start_with(|request| {
        (request.get_parameter("token_endpoint_auth_method") == Some("client_secret_basic"))
            .then(|| request.create_error("invalid_client_metadata", "only public clients"))
    })
    .await;
    User::new().run_login(&[&provider.get_mcp_url()]).await;
    let methods = provider.list_parameter_values("/register", "token_endpoint_auth_method");
    assert_eq!(methods, ["client_secret_basic", "none"]);
}

#[tokio::test]
async fn registers_with_scope_only_after_invalid_scope() {
    let (provider, user) = (MockProvider::start().await, User::new());
    provider.lock_state().registration_response = json!({"scope": "profile"});
    user.run_login(&[&provider.get_mcp_url()]).await;
    assert_eq!(provider.list_parameter_values("/register", "scope"), [""]);

    let registered_scope = Mutex::new(None);
    let provider = MockProvider::start_with(move |request| {
        let scope = request.get_parameter("scope").map(String::from);
        let mut registered_scope = registered_scope.lock().unwrap();
        match &*request.path {
            "/register" => *registered_scope = scope,
            "/authorize" if *registered_scope != scope => {
                return Some(request.create_error("invalid_scope", "not registered"));
            }
            _ => {}
        }
        None
    })
    .await;
    provider.lock_state().metadata["scopes_supported"] = json!(["read", "offline_access"]);
    let login = user.run_login(&[&provider.get_mcp_url()]).await;
    assert_eq!(login.stderr.matches("Open this URL").count(), 1);
    assert_eq!(
        provider.list_parameter_values("/register", "scope"),
        ["", "offline_access read"]
    );
    let challenges = provider.list_parameter_values("/authorize", "code_challenge");
    assert_eq!(HashSet::<String>::from_iter(challenges).len(), 2);
}

#[tokio::test]
async fn registers_with_scope_after_token_is_narrowed_to_defaults() {
    let (provider, user) = (MockProvider::start().await, User::new());
    provider.lock_state().registration_response = json!({"scope": "profile"});
    provider.lock_state().token_response = json!({"scope": "profile"});
    user.run_login(&[&provider.get_mcp_url()]).await;
    assert_eq!(
        provider.list_parameter_values("/register", "scope"),
        ["", "read"]
    );
}

#[tokio::test]
async fn reports_scope_that_is_always_rejected() {
    let provider = MockProvider::start_with(|request| {
        (request.path == "/authorize").then(|| request.create_error("invalid_scope", "unknown"))
    })
    .await;
    let login = User::new().try_login(&[&provider.get_mcp_url()]).await;
    login.assert_fails(3, "invalid_scope (unknown)");
    login.assert_fails(3, "--scope");
    assert_eq!(
        provider.list_parameter_values("/register", "scope"),
        ["", "read"]
    );
}

#[tokio::test]
async fn discovers_well_known_metadata_without_bearer_challenge() {
    for (status, challenge, url_suffix, resource_suffix) in [
        (StatusCode::UNAUTHORIZED, Some(r#"Basic realm="x""#), "", ""),
        (StatusCode::UNAUTHORIZED, Some("Bearer"), "/", "/"),
        (StatusCode::UNAUTHORIZED, None, "", "/"),
        (StatusCode::UNAUTHORIZED, None, "/", ""),
        (StatusCode::FORBIDDEN, None, "", ""),
    ] {
        let (provider, user) = (MockProvider::start().await, User::new());
        let resource = provider.get_mcp_url() + resource_suffix;
        let metadata = json!({
            "resource": resource, "authorization_servers": [provider.origin], "scopes_supported": ["read"],
        });
        let path = format!("/.well-known/oauth-protected-resource/api/mcp{resource_suffix}");
        provider.set_interceptor(move |request| {
            if request.path.starts_with("/api/mcp") && request.authorization.is_none() {
                let headers = challenge.map(|challenge| [(WWW_AUTHENTICATE, challenge)]);
                return Some((status, headers, ()).into_response());
            }
            (request.path == path).then(|| Json(metadata.clone()).into_response())
        });
        let url = provider.get_mcp_url() + url_suffix;
        if status == StatusCode::UNAUTHORIZED {
            user.call_add_tool(&url)
                .await
                .assert_fails(3, "requires a sign-in");
        }
        user.run_login(&[&url]).await;
        assert_eq!(
            provider.list_parameter_values("/token", "resource"),
            [resource]
        );
        assert_eq!(user.call_add_tool(&url).await.expect_success(), "5\n");
    }
}

#[tokio::test]
async fn uses_no_default_endpoint_after_basic_challenge() {
    let provider = MockProvider::start_with(|_| {
        Some((StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Basic")]).into_response())
    })
    .await;
    let login = User::new().try_login(&[&provider.get_mcp_url()]).await;
    login.assert_fails(3, "401");
    assert_eq!(
        provider.list_parameter_values("/register", "scope"),
        [""; 0]
    );
}

#[tokio::test]
async fn sends_redirect_uri_as_written() {
    for suffix in ["", "/", "/a/../b?x=%7e"] {
        let provider = MockProvider::start().await;
        // The port can be taken between its release and the sign-in.
        let uri = loop {
            let address = std::net::TcpListener::bind("127.0.0.1:0")
                .unwrap()
                .local_addr()
                .unwrap();
            let uri = format!("http://{address}{suffix}");
            let login = User::new()
                .try_login(&[&provider.get_mcp_url(), "--redirect-uri", &uri])
                .await;
            if !login.stderr.contains("cannot listen") {
                login.expect_success();
                break uri;
            }
        };
        assert_eq!(
            provider.list_parameter_values("/token", "redirect_uri"),
            [uri]
        );
    }
    let url = MockProvider::start().await.get_mcp_url();
    let login = User::new()
        .try_login(&[&url, "--redirect-uri", "callback"])
        .await;
    login.assert_fails(2, "must be a loopback http:// URL");
}

#[tokio::test]
async fn prompts_for_consent_only_with_offline_access() {
    for (scopes, expected) in [
        (json!(["offline_access"]), "consent"),
        (json!(["read"]), ""),
    ] {
        let provider = MockProvider::start().await;
        provider.lock_state().metadata["scopes_supported"] = scopes;
        User::new().run_login(&[&provider.get_mcp_url()]).await;
        assert_eq!(
            provider.list_parameter_values("/authorize", "prompt"),
            [expected]
        );
    }
}

#[tokio::test]
async fn names_omit_resource_for_each_form_of_rejection() {
    for (path, code, description) in [
        ("/authorize", "invalid_target", ""),
        ("/token", "invalid_target", ""),
        ("/token", "invalid_request", "Unknown parameter: resource"),
    ] {
        let provider = MockProvider::start_with(move |request| {
            (request.path == path && request.get_parameter("resource").is_some())
                .then(|| request.create_error(code, description))
        })
        .await;
        let (url, user) = (provider.get_mcp_url(), User::new());
        user.try_login(&[&url])
            .await
            .assert_fails(3, "pass --omit-resource");
        user.run_login(&[&url, "--omit-resource"]).await;
        user.assert_refresh_succeeds(&provider).await;
    }
}

#[tokio::test]
async fn trace_shows_each_step_and_no_secret() {
    let (provider, user) = (MockProvider::start().await, User::new());
    provider.lock_state().registration_response =
        json!({"client_secret": "s3cret-dynamic", "registration_access_token": "s3cret-manage"});
    provider.lock_state().token_response = json!({"id_token": "s3cret-id", "x": {"y": "s3cret"}});
    provider.set_interceptor(|_| None);
    let url = format!("{}?key=s3cret-in-url", provider.get_mcp_url());
    let list_steps = |stderr: &str, outcome: &str| {
        let steps = stderr
            .lines()
            .filter_map(|line| line.strip_prefix("* ")?.split_once(outcome));
        Vec::from_iter(steps.map(|(name, _)| name.to_owned()))
    };
    provider.lock_state().resource_query = Some("");
    let stderr = user.run_login(&[&url, "--trace"]).await.stderr;
    let steps = [
        "resource metadata",
        "authorization server metadata",
        "metadata validation",
        "client registration",
        "authorization",
        "token request",
        "credential storage",
    ];
    assert_eq!(list_steps(&stderr, ": ok"), steps, "{stderr}");
    assert!(
        stderr.contains(&format!("> POST {}/token", provider.origin)),
        "{stderr}"
    );
    let verifier = &provider.list_parameter_values("/token", "code_verifier")[0];
    let basic = (provider.lock_state().requests.iter()).find_map(|request| {
        request
            .authorization
            .as_ref()?
            .strip_prefix("Basic ")
            .map(String::from)
    });
    assert!(
        !stderr.contains(verifier) && !stderr.contains(&basic.unwrap()),
        "{stderr}"
    );

    provider.set_interceptor(|request| {
        let code = request.get_parameter("code")?;
        Some(request.create_error("invalid_grant", &format!("{code} has expired")))
    });
    let login = user.try_login(&[&url, "--trace"]).await;
    login.assert_fails(3, "invalid_grant");
    assert_eq!(list_steps(&login.stderr, ": ok"), steps[..5]);
    assert_eq!(list_steps(&login.stderr, ": FAILED"), ["token request"]);
}
