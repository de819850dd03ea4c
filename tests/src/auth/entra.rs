//! Signing in to a mock of Entra ID's v2.0 endpoints, built from Microsoft's public documentation.

use axum::Json;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use http::StatusCode;
use http::header::WWW_AUTHENTICATE;
use jsonwebtoken::Algorithm;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::client_key::{TestKey, verify_assertion};
use super::interceptor::ProviderRequest;
use super::provider::{CLIENT_SECRET, MockProvider};
use super::user::User;

const TENANT: &str = "aaaabbbb-0000-cccc-1111-dddd2222eeee";
const CLIENT_ID: &str = "00001111-aaaa-2222-bbbb-3333cccc4444";
const APPLICATION: &str = "api://arithmetic";
const USER_SCOPE: &str = "api://arithmetic/user_impersonation";
const APPLICATION_SCOPE: &str = "api://arithmetic/.default";
const SIGN_IN_FLAGS: [&str; 4] = [
    "--client-id",
    CLIENT_ID,
    "--allow-unlisted-pkce",
    "--omit-resource",
];

/// `tenant` is the path segment in the server's `authorization_servers`, and `resource` replaces its URL.
async fn start_entra(tenant: &str, resource: Option<&str>) -> MockProvider {
    let provider = MockProvider::start().await;
    provider.lock_state().required_scope = USER_SCOPE.into();
    let origin = &provider.origin;
    let issuer_tenant = match tenant {
        "common" | "organizations" => "{tenantid}",
        _ => TENANT,
    };
    let resource_metadata = json!({
        "resource": resource.unwrap_or(origin),
        "authorization_servers": [format!("{origin}/{tenant}/v2.0")],
        "scopes_supported": [USER_SCOPE],
    });
    let issuer_metadata = json!({
        "issuer": format!("{origin}/{issuer_tenant}/v2.0"),
        "authorization_endpoint": format!("{origin}/{tenant}/oauth2/v2.0/authorize"),
        "token_endpoint": format!("{origin}/{tenant}/oauth2/v2.0/token"),
        "token_endpoint_auth_methods_supported": ["client_secret_post", "private_key_jwt", "client_secret_basic"],
        "response_types_supported": ["code", "id_token", "code id_token", "id_token token"],
        "scopes_supported": ["openid", "profile", "email", "offline_access"],
    });
    let issuer_path = format!("/{tenant}/v2.0/.well-known/openid-configuration");
    let challenge = format!(r#"Bearer realm="app" resource_metadata="{origin}/resource.json""#);
    provider.set_interceptor(move |request| match &*request.path {
        "/api/mcp" if request.authorization.is_none() => {
            Some((StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, &challenge)]).into_response())
        }
        "/resource.json" => Some(Json(&resource_metadata).into_response()),
        path if path == issuer_path => Some(Json(&issuer_metadata).into_response()),
        path if path.starts_with("/.well-known/") => Some(StatusCode::NOT_FOUND.into_response()),
        path if path.contains("/oauth2/v2.0/") => find_rejection(request),
        _ => None,
    });
    provider
}

fn find_rejection(request: &ProviderRequest) -> Option<Response> {
    let get_parameter = |name| request.get_parameter(name).unwrap_or_default();
    let scopes = Vec::from_iter(get_parameter("scope").split_whitespace());
    let is_authorization = request.path.ends_with("/authorize");
    let (code, description) = match get_parameter("grant_type") {
        _ if get_parameter("client_id") != CLIENT_ID => (
            "unauthorized_client",
            "AADSTS700016: Application was not found in the directory.",
        ),
        _ if !matches!(get_parameter("resource"), "" | APPLICATION) => (
            "invalid_target",
            "AADSTS9010010: The resource parameter doesn't match with the requested scopes.",
        ),
        "client_credentials" if scopes != [APPLICATION_SCOPE] => (
            "invalid_scope",
            "AADSTS1002012: Client credential flows must have a /.default scope.",
        ),
        // Without a scope, a refresh does not select the resource.
        "refresh_token" if scopes != [USER_SCOPE, "offline_access"] => {
            ("invalid_scope", "AADSTS70011: The scope is not valid.")
        }
        _ if !is_authorization => return None,
        _ if scopes != [USER_SCOPE, "offline_access"] => (
            "invalid_client",
            "AADSTS650053: The scope doesn't exist on the resource.",
        ),
        // The tenant's users cannot consent, and an administrator already has.
        _ if get_parameter("prompt") == "consent" => {
            ("access_denied", "AADSTS90094: Admin consent is required.")
        }
        // The app registration has `http://localhost`, whose port is ignored.
        _ if get_parameter("redirect_uri")
            .trim_end_matches(char::is_numeric)
            .trim_end_matches(':')
            != "http://localhost" =>
        {
            (
                "invalid_request",
                "AADSTS50011: The redirect URI does not match.",
            )
        }
        _ => return None,
    };
    Some(request.create_error(code, &format!("{description}\r\nTrace ID: 0000aaaa")))
}

#[tokio::test]
async fn each_error_names_the_next_flag_and_flags_are_stored() {
    let (provider, user) = (start_entra(TENANT, None).await, User::new());
    let url = provider.get_mcp_url();
    let mut arguments = vec![&*url];
    for flag in [
        &["--allow-unlisted-pkce"][..],
        &["--client-id", CLIENT_ID],
        &["--omit-resource"],
    ] {
        user.try_login(&arguments)
            .await
            .assert_fails(3, &format!("pass {}", flag[0]));
        arguments.extend(flag);
    }
    user.run_login(&arguments).await;
    assert_eq!(
        provider.list_parameter_values("/authorize", "code_challenge_method"),
        ["S256"; 2]
    );
    user.assert_refresh_succeeds(&provider).await;

    user.run_login(&[&url]).await;
    user.run_agent(&["logout", &url]).await.expect_success();
    user.try_login(&[&url])
        .await
        .assert_fails(3, "--allow-unlisted-pkce");
}

#[tokio::test]
async fn tenant_alias_requires_its_flag() {
    for tenant in ["organizations", "contoso.onmicrosoft.com"] {
        let (provider, user) = (start_entra(tenant, None).await, User::new());
        let url = provider.get_mcp_url();
        let mut arguments = [&[&*url][..], &SIGN_IN_FLAGS].concat();
        user.try_login(&arguments)
            .await
            .assert_fails(3, "pass --allow-issuer-alias");
        assert_eq!(provider.take_log(), [""; 0]);
        arguments.push("--allow-issuer-alias");

        provider.lock_state().authorization_response["iss"] = json!("https://other.test/t/v2.0");
        user.try_login(&arguments)
            .await
            .assert_fails(3, "has `iss` https://other.test");
        provider.lock_state().authorization_response["iss"] =
            json!(format!("{}/{TENANT}/v2.0", provider.origin));
        user.run_login(&arguments).await;
        // A rejected token starts discovery again, in a command that has no flag.
        provider.lock_state().access_tokens.clear();
        assert_eq!(user.call_add_tool(&url).await.expect_success(), "5\n");
    }
}

#[tokio::test]
async fn issuer_on_another_origin_is_never_an_alias() {
    let provider = MockProvider::start().await;
    provider.lock_state().metadata = json!({"issuer": "https://other.test"});
    let login = User::new()
        .try_login(&[&provider.get_mcp_url(), "--allow-issuer-alias"])
        .await;
    login.assert_fails(3, "has `issuer` https://other.test");
}

#[tokio::test]
async fn application_id_uri_as_resource_requires_omit_resource() {
    let (provider, user) = (start_entra(TENANT, Some(APPLICATION)).await, User::new());
    let url = provider.get_mcp_url();
    let arguments = [&[&*url][..], &SIGN_IN_FLAGS].concat();
    user.try_login(&arguments[..4])
        .await
        .assert_fails(3, "pass --omit-resource");
    assert_eq!(provider.take_log(), [""; 0]);
    user.run_login(&arguments).await;
    user.assert_refresh_succeeds(&provider).await;
    assert_eq!(
        provider.list_parameter_values("/token", "resource"),
        ["", ""]
    );
}

#[tokio::test]
async fn error_codes_name_the_flag_to_correct() {
    let provider = start_entra(TENANT, None).await;
    let url = provider.get_mcp_url();
    for (flag, value, code) in [
        ("--scope", "read", "AADSTS650053"),
        (
            "--redirect-uri",
            "http://127.0.0.1:0/callback",
            "AADSTS50011",
        ),
    ] {
        let arguments = [&[&url, flag, value][..], &SIGN_IN_FLAGS].concat();
        let login = User::new().try_login(&arguments).await;
        login.assert_fails(3, code);
        login.assert_fails(3, &format!("with {flag}"));
    }
}

#[tokio::test]
async fn client_credentials_use_default_scope_and_certificate_assertion() {
    let (provider, mut user) = (start_entra(TENANT, None).await, User::new());
    provider.lock_state().required_scope = APPLICATION_SCOPE.into();
    let (url, issuer) = (
        provider.get_mcp_url(),
        format!("{}/{TENANT}/v2.0", provider.origin),
    );
    let mut arguments = vec!["tools", "--server", &url, "--client-credentials"];
    arguments.extend(["--client-id", CLIENT_ID, "--issuer", &issuer]);
    user.client_secret = Some(CLIENT_SECRET);
    user.run_agent(&arguments)
        .await
        .assert_fails(3, "pass --omit-resource");
    arguments.push("--omit-resource");
    user.run_agent(&arguments).await.expect_success();

    // The client only hashes the certificate, so any bytes serve as one.
    let (key, certificate) = (TestKey::generate(Algorithm::PS256), b"certificate");
    let certificate_pem = pem::encode(&pem::Pem::new("CERTIFICATE", certificate));
    let key_file = user.write_file("client.pem", certificate_pem + &key.pem);
    arguments.extend(["--client-key", &key_file]);
    user.run_agent(&arguments).await.expect_success();
    let assertion = provider
        .list_parameter_values("/token", "client_assertion")
        .pop()
        .unwrap();
    let audience = format!("{}/{TENANT}/oauth2/v2.0/token", provider.origin);
    let header = verify_assertion(&assertion, &key, CLIENT_ID, &audience)
        .unwrap()
        .header;
    assert_eq!(
        header.x5t_s256,
        Some(BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(certificate)))
    );
    assert_eq!(
        provider
            .list_parameter_values("/token", "client_secret")
            .last()
            .unwrap(),
        ""
    );
}
