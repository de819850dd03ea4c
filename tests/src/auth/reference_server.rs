//! The client and the checker against the reference server's `--oauth`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures_util::future::try_join_all;
use mcp_agent_client::auth::{Grant, Options};

use super::library::{call_add_tool, connect_client};
use super::user::User;
use crate::support::{ServerProcess, create_http_client};

async fn start_server(flags: &[&str]) -> ServerProcess {
    ServerProcess::start_server(&[&["--oauth"], flags].concat()).await
}

#[tokio::test]
async fn library_recovers_and_opens_browser_only_when_it_must() {
    for (flags, expected_sign_in_count) in [
        (["--quirk", "token-expires@tools/call:2"], 1),
        (["--quirk", "short-lived-token"], 1),
        (["--quirk", "parallel-401"], 1),
        (["--quirk", "scope-step-up"], 2),
        (["--fault", "refresh-revoked@tools/call:2"], 2),
    ] {
        let (server, sign_in_count) = (start_server(&flags).await, Arc::new(AtomicUsize::new(0)));
        let counter = sign_in_count.clone();
        let options = Options {
            grant: Grant::browser(move |page| {
                counter.fetch_add(1, Ordering::Relaxed);
                tokio::spawn(create_http_client().get(page.clone()).send());
            }),
            ..Options::default()
        };
        let client = connect_client(&server.url, options).await.unwrap();
        for _ in 0..2 {
            let outcome = try_join_all((0..8).map(|_| call_add_tool(&client))).await;
            outcome.unwrap_or_else(|error| panic!("{flags:?}: {error}"));
        }
        assert_eq!(
            sign_in_count.load(Ordering::Relaxed),
            expected_sign_in_count,
            "{flags:?}"
        );
    }
}

#[tokio::test]
async fn command_asks_for_login_after_revocation() {
    let (server, user) = (
        start_server(&["--fault", "refresh-revoked@tools/call:1"]).await,
        User::new(),
    );
    user.run_login(&[&server.url]).await;
    user.call_add_tool(&server.url)
        .await
        .assert_fails(3, "run: mcp-agent login");
    user.run_login(&[&server.url]).await;
    assert_eq!(
        user.call_add_tool(&server.url).await.expect_success(),
        "5\n"
    );
}

#[tokio::test]
async fn entra_fault_needs_the_named_flags() {
    let flags = ["--fault", "entra-metadata", "--quirk", "no-registration"];
    let (server, user) = (start_server(&flags).await, User::new());
    let mut arguments = vec![&*server.url];
    for flag in [
        &["--allow-unlisted-pkce"][..],
        &["--client-id", "mcp-test-client"],
        &["--omit-resource"],
    ] {
        user.try_login(&arguments)
            .await
            .assert_fails(3, &format!("pass {}", flag[0]));
        arguments.extend(flag);
    }
    let stderr = user.run_login(&arguments).await.stderr;
    assert!(
        stderr.contains("redirect_uri=http%3A%2F%2Flocalhost"),
        "{stderr}"
    );
    let token = user.read_store()["accounts"][0]["tokens"]["access"].take();
    user.expire_tokens();
    assert_eq!(
        user.call_add_tool(&server.url).await.expect_success(),
        "5\n"
    );
    assert_ne!(user.read_store()["accounts"][0]["tokens"]["access"], token);
}

#[tokio::test]
async fn strict_check_passes_after_login() {
    let (server, user) = (start_server(&[]).await, User::new());
    user.run_login(&[&server.url]).await;
    let output = user
        .run_agent(&["check", &server.url, "--strict", "--format", "json"])
        .await;
    output.expect_success();
    let report = output.parse_json();
    for id in [
        "auth/every-request",
        "auth/pkce",
        "auth/client-registration",
        "auth/iss-parameter",
    ] {
        let mut checks = report["checks"].as_array().unwrap().iter();
        assert!(
            checks.any(|check| check["id"] == id && check["status"] == "pass"),
            "{id}"
        );
    }
}
