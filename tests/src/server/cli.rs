//! The binary: its flags, environment, log and exit codes.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::test_client::build_input_response;
use super::wire::{
    HttpClient, STATELESS, WITH_SESSIONS, build_initialize, build_request, get_text, read_json,
};
use crate::support::{SERVER, ServerProcess, build_command, run_command, with_deadline};

#[tokio::test]
async fn reports_usage_and_bind_errors() {
    for (args, signing_key, reason) in [
        (
            &["--revision", "2025-01-01"][..],
            None,
            "expected one of 2024-11-05",
        ),
        (
            &["--allow-origin", "app.example"],
            None,
            "such as https://app.example",
        ),
        (&["--stdio", "--port", "1"], None, "cannot be used with"),
        (&["--port", "0", "--auth"], None, "MCP_SERVER_KEY"),
        (&["--stdio"], Some("short"), "at least 16"),
    ] {
        let mut server = build_command(SERVER, args);
        server.envs(signing_key.map(|key| ("MCP_SERVER_SIGNING_KEY", key)));
        run_command(&mut server, "").await.assert_fails(2, reason);
    }
    let running = mcp_arithmetic_server::start().await.unwrap();
    let port = running.address().port().to_string();
    run_command(&mut build_command(SERVER, &["--port", &port]), "")
        .await
        .assert_fails(1, "cannot listen on 127.0.0.1");
}

#[tokio::test]
async fn stdio_carries_sampling_and_exits_at_end_of_input() {
    let mut server = build_command(SERVER, &["--stdio", "--fixtures"]);
    let mut server = server
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut input, mut output) = (
        server.stdin.take().unwrap(),
        BufReader::new(server.stdout.take().unwrap()).lines(),
    );
    let mut exchange = async |message: Value| {
        input
            .write_all(format!("{message}\n").as_bytes())
            .await
            .unwrap();
        serde_json::from_str::<Value>(
            &with_deadline("an output line", output.next_line())
                .await
                .unwrap()
                .unwrap(),
        )
        .unwrap()
    };
    exchange(build_initialize(WITH_SESSIONS, json!({ "sampling": {} }))).await;
    let call = build_request(
        WITH_SESSIONS,
        1,
        "tools/call",
        json!({ "name": "test_missing_capability" }),
    );
    let sampling_request = exchange(call.clone()).await;
    let result = build_input_response(&sampling_request);
    let response = json!({ "jsonrpc": "2.0", "id": sampling_request["id"], "result": result });
    let reply = exchange(response).await;
    assert_eq!(get_text(&reply), "Paris");

    exchange(call).await;
    drop(input);
    assert!(
        with_deadline("the server to exit", server.wait())
            .await
            .unwrap()
            .success()
    );
}

#[tokio::test]
async fn json_log_includes_traceparent_and_omits_key() {
    let traceparent = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01";
    let mut server = build_command(
        SERVER,
        &[
            "--port",
            "0",
            "--auth",
            "--log-format",
            "json",
            "--log-level",
            "trace",
        ],
    );
    let mut server = ServerProcess::start(
        server
            .env("MCP_SERVER_KEY", "secret-key\r\n")
            .stderr(Stdio::piped()),
    )
    .await;
    let http = HttpClient::new(&server.url, STATELESS);
    for (key, status) in [("secret-typo", 401), ("secret-key", 200)] {
        let request = http
            .build_post(&http.build_add_call())
            .bearer_auth(key)
            .header("traceparent", traceparent);
        assert_eq!(request.send().await.unwrap().status(), status);
    }
    server.child.start_kill().unwrap();
    let log = String::from_utf8(
        with_deadline("the server to exit", server.child.wait_with_output())
            .await
            .unwrap()
            .stderr,
    )
    .unwrap();
    assert!(!log.contains("secret-"), "{log}");
    let mut lines = log
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let line = lines.find(|line| line["message"] == "request").unwrap();
    assert_eq!(
        [&line["name"], &line["traceparent"]],
        ["wf_arithmetic_add", traceparent]
    );
}

#[cfg(unix)]
#[tokio::test]
async fn exits_with_status_0_on_sigterm() {
    let mut server = ServerProcess::start_server(&["--sessionless"]).await;
    HttpClient::new(&server.url, WITH_SESSIONS)
        .assert_add_succeeds()
        .await;
    let kill = format!("kill -TERM {}", server.child.id().unwrap());
    run_command(&mut build_command("sh", &["-c", &kill]), "")
        .await
        .expect_success();
    assert_eq!(
        with_deadline("the server to exit", server.child.wait())
            .await
            .unwrap()
            .code(),
        Some(0)
    );
}

#[tokio::test]
async fn only_the_binary_names_the_flag_that_allows_an_origin() {
    let binary = ServerProcess::start_server(&[]).await;
    let library = mcp_arithmetic_server::start().await.unwrap();
    for (url, hint) in [
        (&*binary.url, "; add it with --allow-origin"),
        (library.url(), ""),
    ] {
        let http = HttpClient::new(url, STATELESS);
        let origin = Some("https://app.example");
        let reply = read_json(
            http.post_with_header(&http.build_add_call(), "origin", origin)
                .await,
        )
        .await;
        let expected = format!(r#"Origin "https://app.example" is not allowed{hint}"#);
        assert_eq!(reply["error"]["message"], expected);
    }
}
