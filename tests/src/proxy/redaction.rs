//! Masking by value, in the inspector and in a recording.

use axum::Router;
use axum::routing::post;
use mcp_agent_client::proxy::Proxy;
use mcp_agent_client::recording::{RecordingFile, RecordingReader};
use mcp_agent_client::transport::Settings;
use mcp_arithmetic_server::layers::{Layers, Recorder};
use serde_json::{Value, json};
use shared_protocol::transcript::Event;

use super::{build_call, build_post, start_router};

const SECRET: &str = "zq81hfk20dla77";

fn build_text_result(text: &str) -> String {
    json!({"jsonrpc": "2.0", "id": 1, "result": {"content": [{"type": "text", "text": text}]}})
        .to_string()
}

#[tokio::test]
async fn records_mask_a_configured_header() {
    let handler = async || build_text_result(&format!("rejected {SECRET}"));
    let server = start_router(Router::new().route("/mcp", post(handler))).await;
    let (recorder, mut settings) = (Recorder::default(), Settings::default());
    settings
        .headers
        .insert("x-api-key", SECRET.parse().unwrap());
    let proxy = Proxy::new(server.url().parse().unwrap()).settings(settings);
    let proxy = proxy.layers(Layers::default().record(recorder.clone()));
    let proxy = proxy.start().await.unwrap();
    let response = build_post(proxy.url(), &build_call(1, "t", json!({})))
        .send()
        .await;
    assert!(response.unwrap().text().await.unwrap().contains(SECRET));
    let records = format!("{:?}", recorder.records());
    assert!(
        records.contains("rejected ***") && !records.contains(SECRET),
        "{records}"
    );
}

#[cfg(unix)]
#[tokio::test]
async fn log_masks_a_secret_of_the_environment() {
    use crate::support::{AGENT, build_command, run_command};

    let args = [
        "proxy",
        "--stdio",
        "--inspect",
        "--",
        "sh",
        "-c",
        r#"read _; echo "$REPLY_LINE""#,
    ];
    let mut command = build_command(AGENT, &args);
    command
        .env("DB_PASSWORD", SECRET)
        .env("REPLY_LINE", build_text_result(&format!("db {SECRET}")));
    let output = run_command(&mut command, format!("{}\n", build_call(1, "t", json!({})))).await;
    assert!(output.expect_success().contains(SECRET));
    assert!(
        output.stderr.contains("db ***") && !output.stderr.contains(SECRET),
        "{output:?}"
    );
}

#[tokio::test]
async fn recording_keeps_the_structure_of_json() {
    let result = json!({
        "numbers": [123_456, 91_234_567, 87_654_321],
        "text": "saw 123456 and c00kie-value",
        "c00kie-value": "required",
        "schema": {"properties": {"password": {"type": "string"}}, "required": ["password"]},
    });
    let handler = move || std::future::ready(result.to_string());
    let server = start_router(Router::new().route("/mcp", post(handler))).await;
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("traffic.jsonl");
    let file = RecordingFile::open(&path).unwrap();
    let proxy = Proxy::new(server.url().parse().unwrap()).record(file.clone());
    let proxy = proxy.start().await.unwrap();
    let call = build_call(
        1,
        "login",
        json!({"password": "password", "api_key": "123456"}),
    );
    let request =
        build_post(proxy.url(), &call).header("cookie", "consent=required; a=c00kie-value");
    let response = request.header("mcp-session-id", "87654321").send().await;
    response.unwrap().text().await.unwrap();
    file.flush().unwrap();

    let entries = RecordingReader::open(&path).unwrap();
    let bodies = entries.filter_map(|recorded| match recorded.unwrap().entry.event {
        Event::Request(request) => Some(request.body),
        Event::Body(body) => Some(body),
        _ => None,
    });
    let expected = [
        build_call(1, "login", json!({"password": "***", "api_key": "***"})),
        json!({
            "numbers": ["***", 91_234_567, "***"],
            "text": "saw *** and ***",
            "***": "required",
            "schema": {"properties": {"password": {"type": "string"}}, "required": ["password"]},
        }),
    ];
    let messages = bodies.map(|body| serde_json::from_slice::<Value>(&body).unwrap());
    assert_eq!(Vec::from_iter(messages), expected);
}
