//! Tests the `mock` command as a process.

use super::*;
use crate::support::{AGENT, ServerProcess, build_command, create_http_client, run_agent};

pub(super) const INITIALIZE: &str = r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}"#;

fn record_greeting() -> MockFiles {
    let mut recording = Recording::new("http");
    recording.add_call("greet", json!({"at": 1}), "Hello");
    recording.write_file()
}

async fn start_process(files: &MockFiles, flags: &[&str]) -> ServerProcess {
    ServerProcess::start(
        build_command(AGENT, &["mock", &files.paths[0], "--port", "0"]).args(flags),
    )
    .await
}

async fn call_greet(target: &str) -> crate::support::CommandOutput {
    run_agent(&["call", "greet", "--server", target]).await
}

#[tokio::test]
async fn serves_every_transport_with_quirks_and_the_inspector() {
    let files = record_greeting();
    let flags = [
        "--ignore-argument",
        "at",
        "--quirk",
        "unknown-members",
        "--inspect",
    ];
    let server = start_process(&files, &flags).await;
    let stdio = format!(
        "'{AGENT}' mock '{}' --stdio --ignore-argument greet:at",
        files.paths[0]
    );
    for target in [&server.url, &server.url.replace("/api/mcp", "/sse"), &stdio] {
        assert_eq!(call_greet(target).await.expect_success(), "Hello\n");
    }
    let http = create_http_client();
    let page = http
        .get(server.url.replace("/api/mcp", "/inspect"))
        .send()
        .await
        .unwrap();
    assert_eq!(page.status(), 200);
    let request = http
        .post(&server.url)
        .header("content-type", "application/json");
    let foreign = request
        .header("origin", "https://example.invalid")
        .body(INITIALIZE);
    assert_eq!(foreign.send().await.unwrap().status(), 403);
}

#[tokio::test]
async fn applies_faults_and_revisions() {
    let files = record_greeting();
    let server = start_process(
        &files,
        &[
            "--revision",
            "2025-03-26",
            "--fault",
            "lists/invalid-cursor",
        ],
    )
    .await;
    let report = run_agent(&[
        "check",
        &server.url,
        "--only",
        "lists/invalid-cursor",
        "--format",
        "json",
    ])
    .await;
    let report = report.parse_json();
    assert_eq!(report["revisions"], json!(["2025-03-26"]));
    assert_eq!(report["checks"][0]["status"], "warn", "{report}");
    assert_eq!(call_greet(&server.url).await.code, 1);
}

#[tokio::test]
async fn oauth_requires_a_sign_in() {
    let files = record_greeting();
    let server = start_process(&files, &["--oauth"]).await;
    call_greet(&server.url).await.assert_fails(3, "login");
    let flags = ["mock", &files.paths[0], "--quirk", "token-expires"];
    run_agent(&flags).await.assert_fails(2, "requires --oauth");
}

#[tokio::test]
async fn replays_what_the_proxy_recorded() {
    let upstream = ServerProcess::start_server(&["--fixtures"]).await;
    let requests: [&[&str]; 4] = [
        &["solve", "10 + 50 * 25"],
        &["call", "wf_arithmetic_divide", "number1=1", "number2=0"],
        &["read", "test://static-text"],
        &["prompt", "test_simple_prompt"],
    ];
    let run_requests = async |target: &str| {
        let mut outputs = Vec::new();
        for request in requests {
            let output = run_agent(&[request, &["--server", target]].concat()).await;
            outputs.push((output.code, output.stdout));
        }
        outputs
    };
    for url in [&upstream.url, &upstream.url.replace("/api/mcp", "/sse")] {
        let files = MockFiles::new(&[("traffic.jsonl", "")]);
        let proxy = format!(
            "'{AGENT}' proxy --stdio {url} --record '{}'",
            files.paths[0]
        );
        let live = run_requests(&proxy).await;
        assert_eq!(
            Vec::from_iter(live.iter().map(|(code, _)| *code)),
            [0, 1, 0, 0]
        );
        assert_eq!(run_requests(files.start_mock().await.url()).await, live);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn reads_a_recording_from_a_pipe() {
    let files = record_greeting();
    let script = r#"exec "$0" mock --stdio --ignore-argument at <(cat "$1")"#;
    let target = [
        "call",
        "greet",
        "--server",
        &format!("bash -c '{script}' '{AGENT}' '{}'", files.paths[0]),
    ];
    assert_eq!(run_agent(&target).await.expect_success(), "Hello\n");
}

#[tokio::test]
async fn rejects_invalid_usage() {
    run_agent(&["mock"]).await.assert_fails(2, "<FILE>");
    run_agent(&["mock", "missing.jsonl"])
        .await
        .assert_fails(2, "missing.jsonl: ");
    run_agent(&["mock", "a", "--ignore-argument", ":"])
        .await
        .assert_fails(2, "expected the path");
    assert_contains(
        run_agent(&["mock", "--list-faults"]).await.expect_success(),
        "hang",
    );
}

#[tokio::test]
async fn rejects_a_fault_for_an_unknown_tool() {
    let files = record_greeting();
    let output = run_agent(&["mock", &files.paths[0], "--stdio", "--fault", "hang@gret"]).await;
    assert_eq!(output.code, 2, "{output:?}");
    assert_contains(output.stderr, "did you mean `greet`?");
}
