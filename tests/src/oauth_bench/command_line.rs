//! The flags of the server binary, and what its log and its inspector show.

use std::process::Stdio;

use serde_json::json;
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::flow::{Flow, REDIRECT_URI, VERIFIER};
use crate::support::{
    AGENT, SERVER, ServerProcess, build_command, run_agent, run_command, with_deadline,
};

#[tokio::test]
async fn log_and_export_contain_no_secret() {
    let flags = "--port 0 --oauth --token-lifetime 90s --inspect --log-level trace";
    let mut command = build_command(SERVER, &Vec::from_iter(flags.split(' ')));
    let mut server = ServerProcess::start(command.stderr(Stdio::piped())).await;
    let mut flow = Flow::new(&server.url);
    let metadata = json!({"redirect_uris": [REDIRECT_URI]});
    let (_, client) = flow.register_client(metadata).await;
    flow.client_id = client["client_id"].as_str().unwrap().into();
    let credentials = [("client_secret", client["client_secret"].as_str().unwrap())];
    let redirect = flow.authorize_client(&[]).await;
    let (_, first) = flow.exchange_code(&redirect, &credentials).await;
    assert_eq!(first["expires_in"], 90);
    let (_, second) = flow.refresh_tokens(&first, &credentials).await;
    flow.assert_call(&second, 200, "").await;
    // Clients with bugs send secrets in other formats and positions.
    let post_token = || flow.http.post(format!("{}/oauth/token", flow.origin));
    let fields = json!({"code": redirect["code"], "code_verifier": VERIFIER});
    for request in [post_token().json(&fields), post_token().form(&fields)] {
        request.send().await.unwrap();
    }
    flow.refresh_tokens(&first, &credentials).await;

    let export = flow.get_path("/inspect/export.jsonl").await;
    let mut output = export.text().await.unwrap();
    assert_eq!(output.lines().count(), 8, "{output}");
    let mut log = BufReader::new(server.child.stderr.take().unwrap()).lines();
    while let Some(line) = with_deadline("the log", log.next_line()).await.unwrap() {
        output += &line;
        if line.contains("400 error invalid_grant: refresh_token was already used") {
            break;
        }
    }
    for secret in [
        &client["client_secret"],
        &redirect["code"],
        &first["access_token"],
        &first["refresh_token"],
        &second["access_token"],
        &second["refresh_token"],
        &json!(VERIFIER),
    ] {
        let secret = secret.as_str().unwrap();
        assert!(!output.contains(&secret[20..40]), "{secret}: {output}");
    }
}

#[tokio::test]
async fn mock_requires_oauth_and_applies_its_layers() {
    let definition = write_mock_definition();
    let mock = ["mock", definition.path().to_str().unwrap(), "--port", "0"];
    let quirk = ["--quirk", "token-expires:1"];
    let run = run_agent(&[&mock[..], &quirk].concat()).await;
    run.assert_fails(2, "token-expires requires --oauth");

    let flags = [&mock[..], &quirk, &["--oauth", "--token-lifetime", "2m"]].concat();
    let server = ServerProcess::start(&mut build_command(AGENT, &flags)).await;
    let flow = Flow::new(&server.url);
    let tokens = flow.sign_in(&[]).await;
    assert_eq!(tokens["expires_in"], 120);
    flow.assert_call(&tokens, 401, "has expired").await;
    let (_, tokens) = flow.refresh_tokens(&tokens, &[]).await;
    let mut call = build_command(AGENT, &["call", "greet", "--server", &server.url]);
    call.env("MCP_AGENT_TOKEN", tokens["access_token"].as_str().unwrap());
    assert_eq!(run_command(&mut call, "").await.expect_success(), "Hello\n");
}

pub(super) fn write_mock_definition() -> NamedTempFile {
    let file = NamedTempFile::with_suffix(".yaml").unwrap();
    std::fs::write(&file, "tools:\n  greet: {text: Hello}\n").unwrap();
    file
}

#[tokio::test]
async fn invalid_flags_exit_with_status_2() {
    for (flags, reason) in [
        ("--token-lifetime 5s", "--oauth"),
        ("--oauth --token-lifetime 0s", "between 1s and"),
        ("--oauth --token-lifetime 5", "unit"),
        ("--oauth --stdio", "cannot be used with"),
        ("--oauth --auth", "cannot be used with"),
        ("--quirk token-expires", "token-expires requires --oauth"),
    ] {
        let mut command = build_command(SERVER, &Vec::from_iter(flags.split(' ')));
        run_command(&mut command, "").await.assert_fails(2, reason);
    }
}

#[tokio::test]
async fn warns_on_a_non_loopback_address() {
    let mut command = build_command(SERVER, &["--port", "0", "--oauth", "--host", "0.0.0.0"]);
    let mut server = ServerProcess::start(command.stderr(Stdio::piped())).await;
    let mut log = BufReader::new(server.child.stderr.take().unwrap()).lines();
    let line = with_deadline("the warning", log.next_line())
        .await
        .unwrap()
        .unwrap();
    assert!(line.contains("issues a token to anyone"), "{line}");
}
