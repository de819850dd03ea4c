//! The client-side rules: violations that are reported, and legitimate traffic that is not.

mod harness;
mod rules;

use mcp_arithmetic_server::layers::{Layers, Recorder, validate_client};
use serde_json::json;
use shared_protocol::mcp::meta_key;
use shared_protocol::transcript::Transcript;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};

use super::build_server;
use crate::server::test_client::serve_over_pipes;
use crate::server::wire::{self, STATELESS, WITH_SESSIONS};
use crate::support::with_deadline;
use harness::collect_violations;

#[tokio::test]
async fn stopping_at_empty_cursor_violates_a_must_only_in_stateless_revision() {
    for (revision, rule) in [
        (STATELESS, "client/cursor-opaque"),
        (WITH_SESSIONS, "client/pages-followed"),
    ] {
        let violations = collect_violations(async |harness| {
            let query = "quirk=empty-cursor";
            let client = if !revision.has_sessions() {
                harness.create_stateless_client(query)
            } else {
                harness.open_session(query).await
            };
            let first = wire::read_json(
                client
                    .0
                    .post_message(&client.create_request(1, "tools/list", json!({})))
                    .await,
            )
            .await;
            client
                .send_request(
                    2,
                    "tools/list",
                    json!({"cursor": first["result"]["nextCursor"]}),
                )
                .await;
        });
        assert_eq!(violations.await, [rule]);
    }
}

#[tokio::test]
async fn reports_use_of_undeclared_sub_capability() {
    let as_task = json!({"name": "wf_arithmetic_sqrt", "task": {}});
    for message in [
        wire::build_request(WITH_SESSIONS, 1, "tools/call", as_task),
        wire::build_notification("notifications/roots/list_changed", json!({})),
    ] {
        let violations = collect_violations(async |harness| {
            harness.open_session("").await.send_message(message).await
        });
        assert_eq!(violations.await, ["client/declared-capabilities"]);
    }
}

#[tokio::test]
async fn reports_cursor_from_another_session() {
    let violations = collect_violations(async |harness| {
        let first = harness.open_session("quirk=empty-cursor").await;
        let page = wire::read_json(
            first
                .0
                .post_message(&first.create_request(1, "tools/list", json!({})))
                .await,
        )
        .await;
        let second = harness.open_session("").await;
        second
            .send_request(
                1,
                "tools/list",
                json!({"cursor": page["result"]["nextCursor"]}),
            )
            .await;
    });
    assert_eq!(
        violations.await,
        ["client/pages-followed", "client/cursor-opaque"]
    );
}

#[tokio::test]
async fn reports_cancellation_of_pending_initialize() {
    let violations = collect_violations(async |harness| {
        let client = harness.create_client("fault=hang@initialize", WITH_SESSIONS);
        let _pending = harness
            .start_pending_request(&client, wire::build_initialize(WITH_SESSIONS, json!({})))
            .await;
        client
            .send_message(wire::build_notification(
                "notifications/cancelled",
                json!({"requestId": 0}),
            ))
            .await;
    });
    assert_eq!(violations.await, ["client/initialize-not-cancelled"]);
}

#[tokio::test]
async fn accepts_legitimate_reuse_and_reordering() {
    let violations = collect_violations(async |harness| {
        // A rejected request is resent with the same id.
        let client = harness.open_session("fault=http-503@tools/call:1").await;
        client.send_message(client.0.build_add_call()).await;
        client.0.assert_add_succeeds().await;

        // `notifications/initialized` arrives after the first request.
        let client = harness.open_uninitialized_session("run=late").await;
        client.0.assert_add_succeeds().await;
        client
            .send_message(wire::build_notification(
                "notifications/initialized",
                json!({}),
            ))
            .await;

        // A progress token is reused after its request lost its response.
        let client = harness.open_session("fault=lose-reply@tools/list:1").await;
        let with_token = json!({"_meta": {"progressToken": 7}});
        let interrupted_request = client.create_request(1, "tools/list", with_token.clone());
        if let Ok(response) = client.0.build_post(&interrupted_request).send().await {
            response.bytes().await.unwrap_err();
        }
        client.send_request(2, "tools/list", with_token).await;

        // A stateless client reuses the id of a completed request.
        let client = harness.create_stateless_client("");
        client.send_message(client.create_sum()).await;
        client.send_message(client.create_sum()).await;
    });
    assert_eq!(violations.await, [""; 0]);
}

#[tokio::test]
async fn validates_stdio_clients() {
    let recorder = Recorder::default();
    let layers = Layers::default()
        .fault("hang@server/discover:1")
        .unwrap()
        .record(recorder.clone());
    let (mut input, output) = serve_over_pipes(&build_server(layers), 1 << 16);
    let mut discover = wire::build_request(STATELESS, 5, "server/discover", json!({}));
    discover["params"]["_meta"][meta_key::CLIENT_INFO] = json!({"name": "test", "version": "1"});
    let list = wire::build_request(WITH_SESSIONS, 1, "tools/list", json!({}));
    let initialize = wire::build_initialize(WITH_SESSIONS, json!({}));
    let cancel = wire::build_notification("notifications/cancelled", json!({"requestId": "5"}));
    let mut replies = output.lines();
    for lines in [
        format!("{discover}\n{discover}"),
        format!("{cancel}\nStarting"),
        initialize.to_string(),
        list.to_string(),
    ] {
        input
            .write_all(format!("{lines}\n").as_bytes())
            .await
            .unwrap();
        with_deadline("a line", replies.next_line()).await.unwrap();
    }
    let violations = Vec::from_iter(
        recorder
            .findings()
            .into_iter()
            .map(|violation| violation.rule.id),
    );
    assert_eq!(
        violations,
        [
            "client/unique-id",
            "client/cancels-own-request",
            "client/valid-message",
            "client/initialized"
        ]
    );
}

#[test]
fn validates_stored_transcript_without_a_server() {
    let create_request = |number: usize, session: &str, message: serde_json::Value| {
        let mut headers = vec![["accept", "application/json, text/event-stream"]];
        if !session.is_empty() {
            headers.extend([
                ["mcp-session-id", session],
                ["mcp-protocol-version", "2025-11-25"],
            ]);
        }
        let head = json!({"method": "POST", "url": "/rpc", "headers": headers});
        json!({"exchange": number, "request": {"head": head, "body": message.to_string()}})
    };
    let result = json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}});
    let entries = json!([
        create_request(0, "", wire::build_initialize(WITH_SESSIONS, json!({}))),
        {"exchange": 0, "head": {"status": 200, "headers": [["mcp-session-id", "s"]]}},
        {"exchange": 0, "body": json!({"jsonrpc": "2.0", "id": 0, "result": result}).to_string()},
        create_request(1, "s", wire::build_request(WITH_SESSIONS, 1, "prompts/list", json!({}))),
    ]);
    let stored = json!({"version": 1, "transport": "http", "revision": null, "entries": entries});
    let transcript: Transcript = serde_json::from_value(stored).unwrap();
    let violations = validate_client(&transcript, "/rpc").into_iter();
    assert_eq!(
        Vec::from_iter(violations.map(|(number, violation)| (number, violation.rule.id))),
        [
            (1, "client/initialized"),
            (1, "client/declared-capabilities"),
            (0, "client/session-deleted")
        ]
    );
    assert_eq!(validate_client(&transcript, "/other"), []);
}
