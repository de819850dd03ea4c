//! Revision negotiation, the session lifecycle and batches.

use std::time::Duration;

use mcp_arithmetic_server::{Running, Server};
use reqwest::Method;
use serde_json::json;
use shared_protocol::Revision;

use super::test_client::{build_fixture_server, build_limits};
use super::wire::{
    EventReader, HttpClient, STATELESS, WITH_SESSIONS, build_initialize, build_notification,
    build_request, get_error_code, get_header, get_text, read_error, read_json,
};

async fn start_sessionless_server() -> Running {
    let server = Server::builder().fixtures().sessionless().build();
    server.start().await.unwrap()
}

#[tokio::test]
async fn initialize_negotiates_handshake_revision() {
    let running = mcp_arithmetic_server::start().await.unwrap();
    let http = HttpClient::new(running.url(), Revision::V2025_03_26);
    for (requested, expected) in [
        ("2024-11-05", "2024-11-05"),
        ("2026-07-28", "2025-11-25"),
        ("1999-01-01", "2025-11-25"),
    ] {
        let response = http
            .post_with_header(
                &build_initialize(requested, json!({})),
                "mcp-protocol-version",
                Some(requested),
            )
            .await;
        assert_eq!(
            read_json(response).await["result"]["protocolVersion"],
            expected
        );
    }
    let response = http
        .post_message(&http.build_request("initialize", json!({})))
        .await;
    assert_eq!(get_header(&response, "mcp-session-id"), None);
    assert_eq!(read_error(response).await, (200, -32602));
}

#[tokio::test]
async fn requires_session_id_and_terminates_session_on_delete() {
    let running = mcp_arithmetic_server::start().await.unwrap();
    let http = HttpClient::connect(running.url(), WITH_SESSIONS).await;
    let sum = http.build_add_call();
    assert_eq!(
        read_error(http.post_with_header(&sum, "mcp-session-id", None).await).await,
        (400, -32600)
    );
    assert_eq!(
        read_error(
            http.post_with_header(&sum, "mcp-session-id", Some("x"))
                .await
        )
        .await,
        (404, -32600)
    );
    assert_eq!(
        read_error(
            http.post_with_header(&sum, "mcp-protocol-version", Some("x"))
                .await
        )
        .await,
        (400, -32600)
    );
    assert_eq!(
        read_error(
            http.post_message(&build_initialize(WITH_SESSIONS, json!({})))
                .await
        )
        .await,
        (200, -32600)
    );
    http.assert_add_succeeds().await;

    let mut stream = EventReader::new(http.build_base_request(Method::GET).send().await.unwrap());
    assert_eq!(
        http.build_base_request(Method::DELETE)
            .send()
            .await
            .unwrap()
            .status(),
        204
    );
    assert_eq!(stream.read_message().await, None);
    let response = http.post_message(&sum).await;
    assert_eq!(response.status(), 404);
    assert_eq!(read_json(response).await["id"], sum["id"]);

    let stateless = HttpClient {
        revision: STATELESS,
        ..http
    };
    stateless.assert_add_succeeds().await;
}

#[tokio::test]
async fn evicts_least_recently_used_session() {
    let server = Server::builder()
        .limits(build_limits(|limits| limits.sessions = 2))
        .build();
    let running = server.start().await.unwrap();
    let open = || HttpClient::connect(running.url(), WITH_SESSIONS);
    let (first, second) = (open().await, open().await);
    first.assert_add_succeeds().await;
    open().await.assert_add_succeeds().await;
    first.assert_add_succeeds().await;
    assert_eq!(
        second.post_message(&second.build_add_call()).await.status(),
        404
    );
}

#[tokio::test]
async fn rejects_expired_session_with_404() {
    let session_idle_timeout = Duration::from_millis(1);
    let running = Server::builder()
        .limits(build_limits(|limits| {
            limits.session_idle_timeout = session_idle_timeout
        }))
        .build()
        .start()
        .await
        .unwrap();
    let http = HttpClient::connect(running.url(), WITH_SESSIONS).await;
    tokio::time::sleep(2 * session_idle_timeout).await;
    assert_eq!(
        http.post_message(&http.build_add_call()).await.status(),
        404
    );
}

#[tokio::test]
async fn sessionless_server_omits_session_capabilities() {
    let running = start_sessionless_server().await;
    for revision in [Revision::V2025_03_26, WITH_SESSIONS] {
        let http = HttpClient::new(running.url(), revision);
        let reply = read_json(http.post_message(&http.build_add_call()).await).await;
        assert_eq!(get_text(&reply), "35");
        assert_eq!(
            reply["result"].get("structuredContent").is_some(),
            revision.has_structured_output()
        );

        let response = http
            .post_message(&build_initialize(revision, json!({})))
            .await;
        assert_eq!(get_header(&response, "mcp-session-id"), None);
        let expected = json!({ "tools": {}, "resources": {}, "prompts": {}, "completions": {} });
        assert_eq!(
            read_json(response).await["result"]["capabilities"],
            expected
        );
        assert_eq!(
            http.post_message(&build_notification("notifications/initialized", json!({})))
                .await
                .status(),
            202
        );
        assert_eq!(
            http.build_base_request(Method::GET)
                .send()
                .await
                .unwrap()
                .status(),
            405
        );
    }
}

#[tokio::test]
async fn single_revision_server_rejects_other_revisions() {
    let start_with_revision = async |revision| {
        Server::builder()
            .revisions([revision])
            .build()
            .start()
            .await
            .unwrap()
    };
    let (handshake_server, stateless_server) = (
        start_with_revision(Revision::V2025_06_18).await,
        start_with_revision(STATELESS).await,
    );

    // An error code of the stateless revision would stop a client from falling back.
    let probe = HttpClient::new(handshake_server.url(), STATELESS);
    assert_eq!(
        read_error(
            probe
                .post_message(&probe.build_request("server/discover", json!({})))
                .await
        )
        .await,
        (400, -32600)
    );
    let response = HttpClient::new(handshake_server.url(), WITH_SESSIONS)
        .post_message(&build_initialize(WITH_SESSIONS, json!({})))
        .await;
    assert_eq!(
        read_json(response).await["result"]["protocolVersion"],
        "2025-06-18"
    );

    let http = HttpClient::new(stateless_server.url(), Revision::V2025_03_26);
    let response = http
        .post_message(&build_initialize(WITH_SESSIONS, json!({})))
        .await;
    assert_eq!(response.status(), 400);
    let reply = read_json(response).await;
    assert!(
        reply["error"]["message"]
            .as_str()
            .unwrap()
            .ends_with("supports 2026-07-28"),
        "{reply}"
    );
    assert_eq!(
        http.build_base_request(Method::GET)
            .send()
            .await
            .unwrap()
            .status(),
        405
    );
    HttpClient::new(stateless_server.url(), STATELESS)
        .assert_add_succeeds()
        .await;
}

#[tokio::test]
async fn replies_to_batch_with_one_array() {
    let running = build_fixture_server().start().await.unwrap();
    let http = HttpClient::connect(running.url(), Revision::V2025_03_26).await;
    let slow = json!({ "name": "test_sleep", "arguments": { "milliseconds": 1 } });
    let initialized = build_notification("notifications/initialized", json!({}));
    let batch = json!([
        build_request(http.revision, 2, "tools/call", slow),
        http.build_add_call(),
        initialized,
        build_initialize(http.revision, json!({}))
    ]);
    let replies = read_json(http.post_message(&batch).await).await;
    let reply = |id: i64| {
        replies
            .as_array()
            .unwrap()
            .iter()
            .find(|reply| reply["id"] == id)
            .unwrap()
    };
    assert_eq!(replies.as_array().unwrap().len(), 3);
    assert_eq!(
        (
            get_error_code(reply(0)),
            get_text(reply(1)),
            get_text(reply(2))
        ),
        (-32600, "35", "Waited 1 ms.")
    );

    assert_eq!(
        http.post_message(&json!(vec![&initialized; 1000]))
            .await
            .status(),
        202
    );
    assert_eq!(
        read_error(http.post_message(&json!(vec![&initialized; 1001])).await).await,
        (400, -32600)
    );
    assert_eq!(
        read_error(http.post_message(&json!([])).await).await,
        (400, -32600)
    );
}

#[tokio::test]
async fn sessionless_content_falls_back_to_oldest_revision() {
    let running = start_sessionless_server().await;
    for (revision, kind) in [(Revision::V2024_11_05, "text"), (WITH_SESSIONS, "audio")] {
        let http = HttpClient::connect(running.url(), revision).await;
        let reply = read_json(
            http.post_message(&http.build_tool_call("test_audio_content", json!({})))
                .await,
        )
        .await;
        assert_eq!(reply["result"]["content"][0]["type"], kind);
    }
}
