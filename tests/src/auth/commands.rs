use std::fs;
use std::process::Stdio;
use std::time::Duration;

use futures_util::future::join_all;
use http::StatusCode;
use serde_json::json;

use super::provider::{CLIENT_SECRET, MockProvider};
use super::user::User;
use crate::support::{
    AGENT, SERVER, ServerProcess, build_command, run_command, wait_until, with_deadline,
};

#[tokio::test]
async fn login_persists_credentials_until_logout() {
    let (provider, user) = (MockProvider::start().await, User::new());
    let url = provider.get_mcp_url();
    user.call_add_tool(&url)
        .await
        .assert_fails(3, &format!("mcp-agent login {url}"));
    assert_eq!(provider.take_log(), [""; 0]);
    assert!(!user.get_store_path().parent().unwrap().exists());

    user.run_login(&[&url]).await;
    assert_eq!(user.call_add_tool(&url).await.expect_success(), "5\n");
    assert_eq!(
        provider.take_log(),
        ["register", "authorize read", "authorization_code"]
    );
    #[cfg(unix)]
    for (path, mode) in [
        (user.get_store_path().as_path(), 0o600),
        (user.get_store_path().parent().unwrap(), 0o700),
    ] {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, mode);
    }

    user.run_agent(&["logout", "--server", &url])
        .await
        .expect_success();
    assert!(provider.lock_state().access_tokens.is_empty());
    assert!(provider.lock_state().refresh_tokens.is_empty());
    assert!(
        !fs::read_to_string(user.get_store_path())
            .unwrap()
            .contains("s3cret")
    );
    user.call_add_tool(&url)
        .await
        .assert_fails(3, "requires a sign-in");
    user.run_agent(&["logout", &url])
        .await
        .assert_fails(0, "No credentials");
}

#[tokio::test]
async fn hinted_login_command_adds_missing_scope() {
    let (provider, user) = (MockProvider::start().await, User::new());
    let url = provider.get_mcp_url();
    user.run_login(&[&url]).await;
    provider.lock_state().required_scope = "write".into();
    user.call_add_tool(&url)
        .await
        .assert_fails(3, &format!("login {url} --scope write"));
    user.run_login(&[&url, "--scope", "write"]).await;
    assert_eq!(user.call_add_tool(&url).await.expect_success(), "5\n");
    assert!(provider.take_log().contains(&"authorize read write".into()));
}

#[tokio::test]
async fn hinted_login_command_works_when_only_calls_require_token() {
    let (provider, user) = (MockProvider::start().await, User::new());
    provider.lock_state().protects_only_calls = true;
    let url = provider.get_mcp_url();
    let challenge = format!(
        r#"Bearer resource_metadata="{}/resource.json""#,
        provider.origin
    );
    let hint = format!("login {url} --scope read --challenge '{challenge}'");
    user.call_add_tool(&url).await.assert_fails(3, &hint);
    user.run_login(&[&url, "--scope", "read", "--challenge", &challenge])
        .await;
    assert_eq!(user.call_add_tool(&url).await.expect_success(), "5\n");

    let user = User::new();
    provider.lock_state().metadata_error_status = Some(StatusCode::NOT_FOUND);
    user.run_agent(&["login", &url])
        .await
        .assert_fails(0, "--challenge Bearer");
    user.run_login(&[&url, "--scope", "read", "--challenge", "Bearer"])
        .await;
    assert_eq!(user.call_add_tool(&url).await.expect_success(), "5\n");
}

#[tokio::test]
async fn metadata_503_fails_login_without_default_endpoints() {
    let (provider, user) = (MockProvider::start().await, User::new());
    provider.lock_state().metadata_error_status = Some(StatusCode::SERVICE_UNAVAILABLE);
    let login = user
        .run_agent(&["login", "--no-browser", &provider.get_mcp_url()])
        .await;
    login.assert_fails(3, "oauth-authorization-server returned 503");
    assert_eq!(provider.take_log(), [""; 0]);
}

#[tokio::test]
async fn stores_separate_credentials_per_tenant_query() {
    let (provider, user) = (MockProvider::start().await, User::new());
    let [first_url, second_url] =
        ["a", "b"].map(|tenant| format!("{}?tenant={tenant}", provider.get_mcp_url()));
    user.run_login(&[&first_url]).await;
    // The provider would accept the first tenant's token, so a failure proves that it was not sent.
    let rejected = user.call_add_tool(&second_url).await;
    rejected.assert_fails(
        3,
        &format!(
            "from your URL, and run: mcp-agent login '{}?tenant=***'",
            provider.get_mcp_url()
        ),
    );
    assert!(
        !rejected
            .stderr
            .lines()
            .any(|line| line.contains("help") && line.contains("tenant=b"))
    );
    user.run_agent(&["logout", &second_url])
        .await
        .assert_fails(0, "No credentials");

    user.run_login(&[&second_url]).await;
    assert_eq!(
        user.call_add_tool(&second_url).await.expect_success(),
        "5\n"
    );
    user.run_agent(&["logout", &provider.get_mcp_url()])
        .await
        .assert_fails(2, "stored under its query");
    user.run_agent(&["logout", &second_url])
        .await
        .expect_success();
    assert_eq!(user.call_add_tool(&first_url).await.expect_success(), "5\n");

    // A sign-in for the resource without a query replaces the tenant's credentials.
    provider.lock_state().resource_query = Some("");
    user.run_login(&[&first_url]).await;
    user.run_agent(&["logout", &first_url])
        .await
        .expect_success();
    assert_eq!(user.read_store()["accounts"], json!([]));
}

#[tokio::test]
async fn accepts_resource_with_query_absent_from_url() {
    let (provider, user) = (MockProvider::start().await, User::new());
    provider.lock_state().resource_query = Some("?tenant=a");
    let url = provider.get_mcp_url();
    user.run_login(&[&url]).await;
    assert_eq!(user.read_store()["accounts"][0]["servers"], json!([url]));
    for matching_url in [url.clone(), format!("{url}?tenant=a"), format!("{url}?x=1")] {
        let added = user.call_add_tool(&matching_url).await;
        assert!(
            added.expect_success() == "5\n" && !added.stderr.contains("401 Unauthorized"),
            "{matching_url}"
        );
    }
    let other = user.call_add_tool(&format!("{url}?tenant=b")).await;
    assert!(other.stderr.contains("401 Unauthorized"));
}

#[cfg(unix)]
#[tokio::test]
async fn sigint_during_refresh_stores_rotated_token() {
    let (provider, user) = (MockProvider::start().await, User::new());
    let url = provider.get_mcp_url();
    user.run_login(&[&url]).await;
    user.expire_tokens();
    let response_guard = provider.token_response_lock.lock().await;
    let mut tools = user.build_command(&["tools", "--server", &url]);
    let mut tools = tools.stdout(Stdio::null()).spawn().unwrap();
    wait_until("the refresh request", || {
        provider.take_log().contains(&"refresh_token".into())
    })
    .await;
    crate::support::send_sigint(&tools).await.expect_success();

    // The response is withheld for longer than the 300 ms that other tasks get after a signal.
    let early_exit = tokio::time::timeout(Duration::from_secs(1), tools.wait()).await;
    assert!(
        early_exit.is_err(),
        "exited during the refresh: {early_exit:?}"
    );
    drop(response_guard);
    let status = with_deadline("the interrupted command", tools.wait()).await;
    assert_eq!(status.unwrap().code(), Some(130));
    let stored = &user.read_store()["accounts"][0]["tokens"]["refresh"];
    assert!(
        provider
            .lock_state()
            .refresh_tokens
            .contains_key(stored.as_str().unwrap())
    );
}

#[cfg(unix)]
#[tokio::test]
async fn skips_refresh_when_store_is_not_writable() {
    let (provider, user) = (MockProvider::start().await, User::new());
    let url = provider.get_mcp_url();
    user.run_login(&[&url]).await;
    user.expire_tokens();
    provider.lock_state().access_tokens.clear();
    provider.take_log();
    // 0 blocks allow no write, and 4 blocks fit the current file but not the reserve.
    for block_count in [0, 4] {
        let script = format!(r#"ulimit -f {block_count}; exec "$0" tools --server "$1""#);
        let mut tools = build_command("sh", &["-c", &script, AGENT, &url]);
        let finished = run_command(
            tools.env("MCP_AGENT_CREDENTIALS", user.get_store_path()),
            "",
        )
        .await;
        finished.assert_fails(3, "cannot write the credentials");
        assert_eq!(provider.take_log(), [""; 0]);
    }
    assert_eq!(user.call_add_tool(&url).await.expect_success(), "5\n");
    assert_eq!(provider.take_log(), ["refresh_token"]);
}

#[tokio::test]
async fn concurrent_processes_refresh_each_token_once() {
    let (providers, user) = (
        [MockProvider::start().await, MockProvider::start().await],
        User::new(),
    );
    let urls = providers.each_ref().map(MockProvider::get_mcp_url);
    join_all(urls.iter().map(async |url| user.run_login(&[url]).await)).await;

    user.expire_tokens();
    for finished in join_all(
        urls.iter()
            .cycle()
            .take(8)
            .map(|url| user.call_add_tool(url)),
    )
    .await
    {
        assert_eq!(finished.expect_success(), "5\n");
    }
    for provider in providers {
        assert_eq!(provider.take_log()[3..], ["refresh_token"]);
    }
}

#[tokio::test]
async fn reads_and_writes_version_1_credentials_file() {
    let (provider, user) = (MockProvider::start().await, User::new());
    let contents =
        include_str!("credentials_v1.json").replace("http://origin.test", &provider.origin);
    fs::create_dir(user.get_store_path().parent().unwrap()).unwrap();
    fs::write(user.get_store_path(), contents).unwrap();
    user.expire_tokens();
    let mut expected = user.read_store();
    provider.lock_state().refresh_tokens = [("s3cret-refresh".into(), "read".into())].into();

    assert_eq!(
        user.call_add_tool(&provider.get_mcp_url())
            .await
            .expect_success(),
        "5\n"
    );
    assert_eq!(provider.take_log(), ["refresh_token"]);
    // The refresh changes only the three members of `tokens`.
    let actual = user.read_store();
    for member in ["access", "refresh", "renew_at"] {
        let value = actual["accounts"][0]["tokens"][member].clone();
        let previous = std::mem::replace(
            &mut expected["accounts"][0]["tokens"][member],
            value.clone(),
        );
        assert!(!value.is_null() && value != previous, "{member}");
    }
    assert_eq!(actual, expected);
}

#[tokio::test]
async fn does_not_overwrite_unreadable_store() {
    let (provider, anonymous_server) = (
        MockProvider::start().await,
        ServerProcess::start_server(&[]).await,
    );
    for (contents, reason) in [
        (
            r#"{"version": 2, "accounts": {}}"#,
            "unsupported `version` 2",
        ),
        (
            r#"{"version": 1, "accounts": "s3cret"}"#,
            "invalid content at line 1",
        ),
    ] {
        let user = User::new();
        fs::create_dir(user.get_store_path().parent().unwrap()).unwrap();
        fs::write(user.get_store_path(), contents).unwrap();
        user.call_add_tool(&provider.get_mcp_url())
            .await
            .assert_fails(3, reason);
        let login = user
            .run_agent(&["login", "--no-browser", &provider.get_mcp_url()])
            .await;
        login.assert_fails(3, reason);
        assert_eq!(
            user.call_add_tool(&anonymous_server.url)
                .await
                .expect_success(),
            "5\n"
        );
        assert_eq!(fs::read_to_string(user.get_store_path()).unwrap(), contents);
    }
}

#[tokio::test]
async fn client_credentials_grant_writes_no_store() {
    let mut keyed = build_command(SERVER, &["--port", "0", "--auth"]);
    let keyed = ServerProcess::start(keyed.env("MCP_SERVER_KEY", CLIENT_SECRET.repeat(2))).await;
    let (provider, user) = (MockProvider::start().await, User::new());
    for (url, secret) in [
        (provider.get_mcp_url(), CLIENT_SECRET.into()),
        (keyed.url.clone(), CLIENT_SECRET.repeat(2)),
    ] {
        let issuer = url.trim_end_matches("/api/mcp");
        let mut tools = user.build_command(&["tools", "--server", &url, "--client-credentials"]);
        tools.args(["--client-id", "ci", "--issuer", issuer]);
        run_command(&mut tools, "")
            .await
            .assert_fails(2, "MCP_AGENT_CLIENT_SECRET");
        let invalid_secret_output =
            run_command(tools.env("MCP_AGENT_CLIENT_SECRET", "wrong"), "").await;
        invalid_secret_output.assert_fails(3, "token rejected the request");
        let listed = run_command(tools.env("MCP_AGENT_CLIENT_SECRET", secret), "").await;
        assert!(listed.expect_success().contains("wf_arithmetic_add"));
    }
    assert!(!user.get_store_path().exists());
    user.call_add_tool(&keyed.url)
        .await
        .assert_fails(3, "--client-credentials");
}

#[tokio::test]
async fn login_reports_anonymous_server_and_stdio_target() {
    let (anonymous_server, user) = (ServerProcess::start_server(&[]).await, User::new());
    let login = user
        .run_agent(&["login", "--no-browser", &anonymous_server.url])
        .await;
    login.assert_fails(0, "lists its tools without authentication");
    user.run_agent(&["login", "some-program"])
        .await
        .assert_fails(2, "not a URL");
}
