//! Validation of stored transcripts.

use std::sync::{Arc, Mutex};

use mcp_agent_client::checker::{Check, Options, Status, validate_transcript};
use serde_json::{Value, json};
use shared_protocol::transcript::Transcript;
use shared_protocol::{Revision, Transport};

use super::{TRANSPORTS, TestServer, select_revision};

const SESSION_ID: &str = "0b6c2f9e-51d3-4a78";
const TOKEN: &str = "token-91c4e07b5a";

/// Builds a stored session in which `tools/list` (id 2) receives `list_response` as an SSE event.
fn build_transcript(notification_status: u16, list_response: Value) -> Value {
    let build_post = |message: Value| {
        let headers = json!([["authorization", format!("Bearer {TOKEN}")]]);
        json!({"head": {"method": "POST", "headers": headers}, "body": message.to_string()})
    };
    let initialize =
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"capabilities": {}}});
    let initialize_response = json!({"jsonrpc": "2.0", "id": 1, "result": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "stored", "version": "1"},
    }});
    let json_headers = json!([
        ["content-type", "application/json"],
        ["mcp-session-id", SESSION_ID]
    ]);
    json!({"version": 1, "transport": "http", "revision": "2025-06-18", "entries": [
        {"exchange": 1, "request": build_post(initialize)},
        {"exchange": 1, "head": {"status": 200, "headers": json_headers}},
        {"exchange": 1, "body": initialize_response.to_string()},
        {"exchange": 1, "end": "closed"},
        {"exchange": 2, "request": build_post(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}))},
        {"exchange": 2, "head": {"status": notification_status}},
        {"exchange": 2, "end": "closed"},
        {"exchange": 7, "request": build_post(json!({"jsonrpc": "2.0", "id": 2, "method": "tools/list"}))},
        {"exchange": 7, "head": {"status": 200, "headers": [["content-type", "text/event-stream"]]}},
        {"exchange": 7, "sse": {"data": list_response.to_string()}},
        {"exchange": 7, "end": "closed"},
    ]})
}

fn validate_json(stored: &Value) -> Vec<Check> {
    validate_transcript(&serde_json::from_str(&stored.to_string()).unwrap()).unwrap()
}

fn list_violated_ids(checks: &[Check]) -> Vec<&'static str> {
    let violated = checks.iter().filter(|check| check.is_violation());
    violated.map(|check| check.id).collect()
}

#[test]
fn passes_conforming_stored_transcript() {
    let response = json!({"jsonrpc": "2.0", "id": 2, "result": {"tools": []}});
    let checks = validate_json(&build_transcript(202, response));
    assert_eq!(list_violated_ids(&checks), [""; 0]);
    let find_check = |id| checks.iter().find(|check| check.id == id).unwrap();
    for id in [
        "jsonrpc/response-id",
        "http/notification-accepted",
        "shape/tools-list",
    ] {
        assert_eq!(find_check(id).status, Status::Pass, "{id}");
    }
    assert_eq!(find_check("http/origin").status, Status::Skip);
    let reason = find_check("tools/structured-content-conforms")
        .reason
        .as_deref();
    assert!(reason.unwrap().contains("requires a probe"), "{reason:?}");
    assert_eq!(
        find_check("input/no-secrets-in-forms").reason.as_deref(),
        Some("not exercised: the server sent no `elicitation/create` request")
    );
}

#[test]
fn finds_planted_violations_and_redacts_their_evidence() {
    let tools = json!([{"name": "a", "inputSchema": format!("{SESSION_ID} {TOKEN}")}]);
    let response = json!({"jsonrpc": "1.0", "id": "2", "result": {"tools": tools}});
    let checks = validate_json(&build_transcript(200, response));
    let mut violated = list_violated_ids(&checks);
    violated.sort();
    assert_eq!(
        violated,
        [
            "http/notification-accepted",
            "jsonrpc/response-id",
            "jsonrpc/version",
            "shape/tools-list"
        ]
    );
    let report = json!(checks).to_string();
    assert!(!report.contains(SESSION_ID) && !report.contains(TOKEN));
}

#[test]
fn rejects_transcript_without_revision_or_request() {
    let orphan = json!([{"exchange": 3, "end": "closed"}]);
    for (revision, expected) in [(None, "no `revision`"), (Some("2025-06-18"), "exchange 3")] {
        let stored =
            json!({"version": 1, "transport": "http", "revision": revision, "entries": orphan});
        let error = validate_transcript(&serde_json::from_value(stored).unwrap()).unwrap_err();
        assert!(error.message().contains(expected), "{error}");
    }
}

/// Checks the reference server, and returns the violations in the transcripts of that run.
async fn validate_recorded_run(
    transport: Transport,
    revision: Revision,
    flags: &[&str],
) -> Vec<&'static str> {
    let stored = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&stored);
    let store = move |transcript: Transcript| sink.lock().unwrap().push(json!(transcript));
    let options = Options {
        on_transcript: Some(Arc::new(store)),
        ..select_revision(revision)
    };
    TestServer::start_small(transport, flags)
        .await
        .check(&options)
        .await;
    let checks = Vec::from_iter(stored.lock().unwrap().iter().flat_map(validate_json));
    assert!(checks.iter().any(|check| check.status == Status::Pass));
    let mut violated = list_violated_ids(&checks);
    violated.sort();
    violated.dedup();
    violated
}

#[tokio::test(flavor = "multi_thread")]
async fn recorded_transcripts_reproduce_live_verdicts() {
    let stateless =
        [Transport::Http, Transport::Stdio].map(|transport| (transport, Revision::LATEST));
    let handshake = TRANSPORTS.map(|transport| (transport, Revision::LATEST_WITH_HANDSHAKE));
    for (transport, revision) in handshake.into_iter().chain(stateless) {
        for (flags, expected) in [
            (&["--fixtures"][..], &[][..]),
            (&["--fault", "jsonrpc/version"], &["jsonrpc/version"]),
        ] {
            let violated = validate_recorded_run(transport, revision, flags).await;
            assert_eq!(violated, expected, "{revision} over {transport}");
        }
    }
}
