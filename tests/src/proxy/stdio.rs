//! A stdio client.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::response::IntoResponse;
use axum::routing::any;
use http::{HeaderMap, Method, StatusCode};
use mcp_agent_client::proxy::Proxy;
use mcp_arithmetic_server::{SSE_PATH, Server};
use serde_json::{Value, json};

use super::{SESSION_REVISION, build_call, build_initialize, make_stateless, start_router};
use crate::support::{AGENT, build_command, run_command, with_deadline};

fn build_session(calls: &[Value]) -> Vec<Value> {
    let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    [&[build_initialize(), initialized], calls].concat()
}

/// Sends all `messages` at once, and returns the responses and whether the proxy succeeded.
async fn exchange_lines(url: &str, messages: &[Value]) -> (Vec<Value>, bool) {
    let input: String = messages
        .iter()
        .map(|message| format!("{message}\n"))
        .collect();
    let mut output = Vec::new();
    let serving = Proxy::new(url.parse().unwrap()).serve_io(input.as_bytes(), &mut output);
    let result = with_deadline("the proxy to finish", serving).await;
    let lines = str::from_utf8(&output).unwrap().lines();
    let messages = lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
    (
        messages
            .filter(|message| message.get("method").is_none())
            .collect(),
        result.is_ok(),
    )
}

#[tokio::test]
async fn process_receives_the_hosts_environment_and_bytes() {
    let script = r#"echo "$OPENAI_API_KEY $MCP_AGENT_X"; echo started >&2; cat"#;
    let mut command = build_command(
        AGENT,
        &["proxy", "--stdio", "--", "sh", "-c", "eval \"$SCRIPT\""],
    );
    command.envs([
        ("SCRIPT", script),
        ("OPENAI_API_KEY", "for-server"),
        ("MCP_AGENT_X", "x"),
    ]);
    let output = run_command(&mut command, "{ not json\r\n\n[1,  2]\n").await;
    assert_eq!(
        output.expect_success(),
        "for-server x\n{ not json\r\n\n[1,  2]\n"
    );
    assert_eq!(output.stderr, "started\n");
}

#[tokio::test]
async fn failed_process_fails_the_command_after_its_output() {
    let mut command = build_command(
        AGENT,
        &["proxy", "--stdio", "sh -c 'read _; echo last; exit 7'"],
    );
    let output = run_command(&mut command, format!("{}\n", build_initialize())).await;
    output.assert_fails(3, "exit status: 7");
    assert_eq!(output.stdout, "last\n");
}

#[tokio::test]
async fn reaches_each_http_transport_and_resumes_a_stream() {
    let server = Server::builder().fixtures().build().start().await.unwrap();
    let sse_url = format!("http://{}{SSE_PATH}", server.address());
    for (url, tool) in [
        (server.url(), "test_reconnection"),
        (&sse_url, "test_simple_text"),
    ] {
        let (replies, is_ok) =
            exchange_lines(url, &build_session(&[build_call(1, tool, json!({}))])).await;
        assert!(
            is_ok && replies.len() == 2 && replies[1]["result"]["content"].is_array(),
            "{replies:?}"
        );
    }
}

#[tokio::test]
async fn mirrors_the_arguments_of_a_tool_that_the_client_never_listed() {
    let server = Server::builder().fixtures().build().start().await.unwrap();
    let call = make_stateless(build_call(
        1,
        "test_custom_headers",
        json!({"region": "zürich"}),
    ));
    let (replies, _) = exchange_lines(server.url(), &[call]).await;
    assert!(
        replies.len() == 1 && replies[0]["result"].is_object(),
        "{replies:?}"
    );
}

/// Starts a server that issues a session, and answers each call with `status` and no JSON.
async fn start_failing_server(
    status: StatusCode,
    log: Arc<Mutex<Vec<String>>>,
) -> mcp_arithmetic_server::Running {
    let handler = move |method: Method, headers: HeaderMap, body: String| {
        let [session, version] =
            ["mcp-session-id", "mcp-protocol-version"].map(|name| headers.get(name));
        log.lock()
            .unwrap()
            .push(format!("{method} {session:?} {version:?}"));
        let result =
            json!({"jsonrpc": "2.0", "id": 0, "result": {"protocolVersion": SESSION_REVISION}});
        std::future::ready(match body {
            _ if body.contains("clientInfo") => {
                ([("mcp-session-id", "s1")], format!("{result:#}")).into_response()
            }
            _ if body.contains("tools/call") => (status, "<h1>Oops</h1>").into_response(),
            _ => StatusCode::ACCEPTED.into_response(),
        })
    };
    start_router(Router::new().route("/mcp", any(handler))).await
}

#[tokio::test]
async fn http_error_becomes_an_error_response_and_the_session_is_deleted() {
    let log = Arc::<Mutex<Vec<String>>>::default();
    let server = start_failing_server(StatusCode::INTERNAL_SERVER_ERROR, log.clone()).await;
    let (replies, is_ok) = exchange_lines(
        server.url(),
        &build_session(&[build_call(1, "any", json!({}))]),
    )
    .await;
    let message = replies[1]["error"]["message"].as_str().unwrap();
    assert!(
        is_ok && replies[1]["id"] == 1 && message.contains("HTTP 500") && message.contains("Oops"),
        "{replies:?}"
    );
    let mut log = log.lock().unwrap();
    log.retain(|line| !line.starts_with("GET"));
    let format_line = |method| format!("{method} Some(\"s1\") Some({SESSION_REVISION:?})");
    assert_eq!(log[0], "POST None None");
    assert_eq!(log[1..], ["POST", "POST", "DELETE"].map(format_line));
}

#[tokio::test]
async fn expired_session_ends_the_proxy() {
    let server = start_failing_server(StatusCode::NOT_FOUND, Arc::default()).await;
    let (replies, is_ok) = exchange_lines(
        server.url(),
        &build_session(&[build_call(1, "any", json!({}))]),
    )
    .await;
    assert!(!is_ok && replies[1]["error"].is_object(), "{replies:?}");
}

#[tokio::test]
async fn missing_final_newline_is_not_added() {
    let args = ["proxy", "--stdio", "--", "sh", "-c", "cat; printf end"];
    let output = run_command(&mut build_command(AGENT, &args), "a\nb").await;
    assert_eq!(output.expect_success(), "a\nbend");
}
