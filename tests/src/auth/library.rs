use std::error::Error as _;
use std::sync::Arc;

use futures_util::future::try_join_all;
use mcp_agent_client::Hint;
use mcp_agent_client::auth::{CredentialStore, Grant, Issuer, OAuth, Options, PreRegistered};
use mcp_agent_client::client::{Client, Error, ErrorKind, Target};
use serde_json::json;
use shared_protocol::RawJson;
use url::Url;

use super::provider::{CLIENT_SECRET, MockProvider};
use crate::support::{create_http_client, with_deadline};

const SIGN_IN_REQUESTS: [&str; 3] = ["register", "authorize read", "authorization_code"];

fn create_browser_options() -> Options {
    Options {
        grant: Grant::browser(|page| {
            drop(tokio::spawn(create_http_client().get(page.clone()).send()))
        }),
        ..Options::default()
    }
}

pub(super) async fn connect_client(url: &str, options: Options) -> Result<Client, Error> {
    let url: Url = url.parse().unwrap();
    let oauth = Arc::new(OAuth::new(url.clone(), options));
    let builder = Client::builder(Target::Http(url)).authorizer(oauth);
    with_deadline("the sign-in and the handshake", builder.connect()).await
}

async fn start_signed_in_client() -> (MockProvider, Client) {
    let provider = MockProvider::start().await;
    let client = connect_client(&provider.get_mcp_url(), create_browser_options())
        .await
        .unwrap();
    assert_eq!(provider.take_log(), SIGN_IN_REQUESTS);
    (provider, client)
}

pub(super) async fn call_add_tool(client: &Client) -> Result<(), Error> {
    let arguments = RawJson::from_value(&json!({"number1": 2, "number2": 3}));
    let result = client
        .call_tool("wf_arithmetic_add", arguments.as_ref())
        .await?;
    assert_eq!(result.joined_text(), "5");
    Ok(())
}

#[track_caller]
fn assert_unauthorized<T>(outcome: Result<T, Error>, reason: &str) {
    let error = outcome.err().expect("an error");
    assert_eq!(error.kind(), ErrorKind::Unauthorized, "{error}");
    let text = error.to_string();
    assert!(text.contains(reason) && !text.contains("s3cret"), "{text}");
}

#[tokio::test]
async fn concurrent_calls_share_one_refresh() {
    let (provider, client) = start_signed_in_client().await;
    for _ in 0..2 {
        provider.lock_state().access_tokens.clear();
        try_join_all((0..8).map(|_| call_add_tool(&client)))
            .await
            .unwrap();
        assert_eq!(provider.take_log(), ["refresh_token"]);
    }
}

#[tokio::test]
async fn step_up_retains_previous_scopes() {
    let (provider, client) = start_signed_in_client().await;
    provider.lock_state().required_scope = "write".into();
    call_add_tool(&client).await.unwrap();
    let log = provider.take_log();
    // The client registers again only if another test has bound its redirect port in the meantime.
    assert_eq!(
        log[log.len() - 2..],
        ["authorize read write", "authorization_code"]
    );
}

#[tokio::test]
async fn discards_refresh_token_on_rejection_but_not_on_503() {
    let provider = MockProvider::start().await;
    let options = create_browser_options();
    let stored_only = Options {
        store: options.store.clone(),
        ..Options::default()
    };
    connect_client(&provider.get_mcp_url(), options)
        .await
        .unwrap();
    let client = connect_client(&provider.get_mcp_url(), stored_only)
        .await
        .unwrap();

    provider.lock_state().access_tokens.clear();
    provider.lock_state().is_unavailable = true;
    assert_unauthorized(call_add_tool(&client).await, "503");
    provider.lock_state().is_unavailable = false;
    call_add_tool(&client).await.unwrap();

    provider.take_log();
    provider.lock_state().access_tokens.clear();
    provider.lock_state().refresh_tokens.clear();
    for _ in 0..2 {
        assert_unauthorized(call_add_tool(&client).await, "no longer valid");
    }
    assert_eq!(provider.take_log(), ["refresh_token"]);
}

#[tokio::test]
async fn opens_browser_once_when_server_rejects_every_token() {
    let provider = MockProvider::start().await;
    provider.lock_state().rejects_all_tokens = true;
    provider.lock_state().token_response = json!({"refresh_token": null});
    assert_unauthorized(
        connect_client(&provider.get_mcp_url(), create_browser_options()).await,
        "rejected a newly issued token",
    );
    assert_eq!(provider.take_log(), SIGN_IN_REQUESTS);
}

#[tokio::test]
async fn rejects_invalid_metadata_before_sign_in() {
    for (metadata, reason) in [
        (
            json!({"issuer": "https://other.test"}),
            "has `issuer` https://other.test",
        ),
        (
            json!({"code_challenge_methods_supported": null}),
            "without PKCE",
        ),
        (
            json!({"code_challenge_methods_supported": ["plain"]}),
            "without PKCE",
        ),
        (
            json!({"authorization_endpoint": "unknown-scheme:page"}),
            "HTTPS is required",
        ),
        (
            json!({"registration_endpoint": ""}),
            "has no `registration_endpoint`",
        ),
    ] {
        let provider = MockProvider::start().await;
        provider.lock_state().metadata = metadata;
        assert_unauthorized(
            connect_client(&provider.get_mcp_url(), create_browser_options()).await,
            reason,
        );
        assert_eq!(provider.take_log(), [""; 0]);
    }
}

#[tokio::test]
async fn does_not_exchange_code_from_invalid_authorization_response() {
    for (callback, reason) in [
        (json!({"iss": null}), "has no `iss`"),
        (
            json!({"iss": "https://other.test", "error": "s3cret"}),
            "has `iss` https://other.test",
        ),
        (
            json!({"error": "access_denied"}),
            "rejected the sign-in: access_denied",
        ),
    ] {
        let provider = MockProvider::start().await;
        provider.lock_state().authorization_response = callback;
        assert_unauthorized(
            connect_client(&provider.get_mcp_url(), create_browser_options()).await,
            reason,
        );
        assert_eq!(provider.take_log(), SIGN_IN_REQUESTS[..2]);
    }
}

#[tokio::test]
async fn callback_listener_ignores_request_with_wrong_state() {
    async fn visit_page(page: Url) {
        let (_, callback) = page
            .query_pairs()
            .find(|(name, _)| name == "redirect_uri")
            .unwrap();
        let response = create_http_client()
            .get(format!("{callback}?code=x&state=y"))
            .send()
            .await;
        assert_eq!(response.unwrap().status(), 400);
        create_http_client().get(page).send().await.unwrap();
    }
    let provider = MockProvider::start().await;
    let options = Options {
        grant: Grant::browser(|page| drop(tokio::spawn(visit_page(page.clone())))),
        ..Options::default()
    };
    connect_client(&provider.get_mcp_url(), options)
        .await
        .unwrap();
    assert_eq!(provider.take_log(), SIGN_IN_REQUESTS);
}

#[tokio::test]
async fn normalizes_and_validates_token_responses() {
    for (response, expected_error) in [
        (
            json!({"expires_in": "3600", "token_type": null, "scope": ["read"]}),
            None,
        ),
        (json!({"expires_in": 0, "refresh_token": ""}), None),
        (json!({"expires_in": 1e30}), None),
        (
            json!({"error": "bad_code"}),
            Some("rejected the request: bad_code"),
        ),
        (json!({"access_token": ["s3cret"]}), Some("`access_token`")),
        (
            json!({"access_token": "s3cret\nX: y"}),
            Some("not a valid header value"),
        ),
        (
            json!({"token_type": "DPoP"}),
            Some("`token_type` other than `Bearer`"),
        ),
    ] {
        let provider = MockProvider::start().await;
        provider.lock_state().token_response = response;
        let outcome = connect_client(&provider.get_mcp_url(), create_browser_options()).await;
        match expected_error {
            Some(reason) => assert_unauthorized(outcome, reason),
            None => call_add_tool(&outcome.unwrap()).await.unwrap(),
        }
        assert_eq!(provider.take_log(), SIGN_IN_REQUESTS);
    }
}

#[tokio::test]
async fn sends_client_secret_only_to_configured_issuer() {
    let provider = MockProvider::start().await;
    let options = |secret: &str, issuer| Options {
        client: Some(PreRegistered {
            id: "ci".into(),
            secret: Some(secret.into()),
            issuer,
        }),
        ..create_browser_options()
    };
    let (url, issuer) = (
        provider.get_mcp_url(),
        Issuer::Exactly(provider.origin.clone()),
    );
    let other_issuer = Issuer::Exactly("https://other.test".into());
    assert_unauthorized(
        connect_client(&url, options(CLIENT_SECRET, other_issuer)).await,
        "is registered with https://other.test",
    );
    assert_unauthorized(
        connect_client(&url, options(CLIENT_SECRET, Issuer::Unknown)).await,
        "its secret is not sent to",
    );
    assert_eq!(provider.take_log(), [""; 0]);

    connect_client(&url, options(CLIENT_SECRET, issuer.clone()))
        .await
        .unwrap();
    assert_eq!(provider.take_log(), SIGN_IN_REQUESTS[1..]);
    // The provider's error response echoes the authorization code.
    assert_unauthorized(
        connect_client(&url, options("wrong", issuer)).await,
        "code=***",
    );
}

#[tokio::test]
async fn shares_credentials_only_within_one_resource() {
    let (first, second) = (MockProvider::start().await, MockProvider::start().await);
    let store = CredentialStore::default();
    let options = |grant| Options {
        grant,
        store: store.clone(),
        ..Options::default()
    };
    connect_client(
        &first.get_mcp_url(),
        options(create_browser_options().grant),
    )
    .await
    .unwrap();
    let same_resource = format!("{}/sse", first.origin);
    let client = connect_client(&same_resource, options(Grant::StoredOnly))
        .await
        .unwrap();
    call_add_tool(&client).await.unwrap();
    assert_eq!(first.take_log(), SIGN_IN_REQUESTS);
    assert_unauthorized(
        connect_client(&second.get_mcp_url(), options(Grant::StoredOnly)).await,
        "requires a sign-in",
    );
}

#[tokio::test]
async fn sign_in_error_has_typed_hint_that_names_no_command() {
    let provider = MockProvider::start().await;
    let url = provider.get_mcp_url();
    let error = connect_client(&url, Options::default())
        .await
        .err()
        .unwrap();
    let challenge = format!(
        r#"Bearer resource_metadata="{}/resource.json""#,
        provider.origin
    );
    let expected = Hint::SignIn {
        url,
        scope: Some("read".into()),
        challenge: Some(challenge),
    };
    assert_eq!(error.hint(), Some(&expected));
    let text = format!("{error} {expected}");
    assert!(
        !text.contains("--") && !text.contains("mcp-agent"),
        "{text}"
    );
}

#[tokio::test]
async fn store_error_has_source_that_quotes_no_content() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("credentials.json");
    std::fs::write(&path, r#"{"version": 1, "accounts": "s3cret"}"#).unwrap();
    let url = "https://a.test/mcp".parse().unwrap();
    let sign_out =
        tokio::spawn(async move { CredentialStore::from_path(path).sign_out(&url).await });
    let error = sign_out.await.unwrap().unwrap_err();
    assert!(error.source().unwrap().is::<std::io::Error>());
    assert!(!format!("{error:?}").contains("s3cret"), "{error:?}");
}

#[tokio::test]
async fn debug_output_contains_no_secret() {
    let provider = MockProvider::start().await;
    let options = Options {
        client: Some(PreRegistered {
            id: "ci".into(),
            secret: Some(CLIENT_SECRET.into()),
            issuer: Issuer::NamedByServer,
        }),
        ..create_browser_options()
    };
    let url = provider.get_mcp_url();
    connect_client(&url, options.clone()).await.unwrap();
    let oauth = OAuth::new(
        format!("{url}?key=s3cret").parse().unwrap(),
        options.clone(),
    );
    let text = format!("{options:?} {oauth:?}");
    assert!(!text.contains("s3cret"), "{text}");
}
