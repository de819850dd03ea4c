//! Which failures are retried, and which are not.

use std::sync::atomic::{AtomicBool, Ordering};

use axum::response::Response;
use futures_util::future::try_join_all;
use mcp_agent_client::client::ErrorKind;
use serde_json::json;
use shared_protocol::Revision;

use super::{
    assert_fails, call_tool,
    scripted::{
        ReceivedRequest, ScriptedServer, build_aborted_response, build_open_sse_response,
        build_response, build_sse_response, with_header,
    },
};
use crate::support::wait_until;

type Responder = fn(&ReceivedRequest) -> Response;

async fn start_failing_once(failure: Responder) -> ScriptedServer {
    ScriptedServer::start(move |request| {
        (request.method == "tools/call" && request.ordinal == 1).then(|| failure(request))
    })
    .await
}

#[tokio::test]
async fn reopens_expired_session_once_for_concurrent_calls() {
    let expiry_responders: [Responder; 5] = [
        |_| build_response(404, ""),
        |request| request.respond_with_error(404, json!({"code": -32001, "message": "gone"})),
        |_| build_response(400, "Bad Request"),
        |request| {
            request.respond_with_error(
                400,
                json!({"code": -32000, "message": "No valid session ID provided"}),
            )
        },
        |_| build_response(401, "Unauthorized: Session not found"),
    ];
    for expiry_responder in expiry_responders {
        let server = ScriptedServer::start(move |request| {
            (!request.json["id"].is_null() && request.get_header("mcp-session-id") == "session-1")
                .then(|| expiry_responder(request))
        })
        .await;
        let client = server.connect_client().await;
        let results = try_join_all((0..8).map(|_| call_tool(&client, "pay", json!({}))))
            .await
            .unwrap();
        assert_eq!(results, ["é35"; 8]);
        let sessions: Vec<_> = server
            .get_requests("initialize")
            .iter()
            .map(|request| request.get_header("mcp-session-id").to_owned())
            .collect();
        assert_eq!(sessions, ["", ""]);
    }
}

#[tokio::test]
async fn does_not_retry_tool_error_that_resembles_session_expiry() {
    for (http_status, message) in [
        (400, "paid, but the shop says: invalid session"),
        (404, "paid, but the shop says: session not found"),
        (410, "paid, but the shop says: unknown session"),
        (404, "paid, but the shop says: no such order"),
    ] {
        let error = json!({"code": -32000, "message": message});
        let server = ScriptedServer::start(move |request| match &*request.method {
            "tools/call" => Some(request.respond_with_error(http_status, error.clone())),
            "ping" if http_status == 410 => Some(build_open_sse_response(": idle\n\n".into())),
            _ => None,
        })
        .await;
        let outcome = call_tool(&server.connect_client().await, "pay", json!({})).await;
        assert_fails(outcome, ErrorKind::Rejected, &[message]);
        assert_eq!(server.get_requests("tools/call").len(), 1);
    }
}

#[tokio::test]
async fn deletes_session_on_drop() {
    let server = ScriptedServer::start(|_| None).await;
    drop(server.connect_client().await);
    wait_until("DELETE", || !server.get_requests("DELETE").is_empty()).await;
    assert_eq!(
        server.get_requests("DELETE")[0].get_header("mcp-session-id"),
        "session-1"
    );
}

#[tokio::test]
async fn fails_if_every_session_expires() {
    let server =
        ScriptedServer::with_handler("tools/call", |_| build_response(404, "no such session"))
            .await;
    let outcome = call_tool(&server.connect_client().await, "pay", json!({})).await;
    assert_fails(outcome, ErrorKind::Protocol, &["404", "no such session"]);
}

#[tokio::test]
async fn retries_interrupted_call_only_for_read_only_tool() {
    let failures: [Responder; 4] = [
        |_| build_aborted_response(),
        |_| build_sse_response(": and no reply\n\n".into()),
        |_| build_response(504, "Gateway Timeout"),
        |_| build_response(500, "Internal Server Error"),
    ];
    for failure in failures {
        let server = start_failing_once(failure).await;
        let error = call_tool(&server.connect_client().await, "pay", json!({}))
            .await
            .unwrap_err();
        assert!(
            error
                .hint()
                .unwrap()
                .to_string()
                .contains("may have executed"),
            "{error}"
        );
        assert_eq!(server.get_requests("tools/call").len(), 1);

        let server = start_failing_once(failure).await;
        assert_eq!(
            call_tool(&server.connect_client().await, "add", json!({}))
                .await
                .unwrap(),
            "é35"
        );
    }
}

#[tokio::test]
async fn retries_429_unless_delay_exceeds_timeout() {
    let server =
        start_failing_once(|_| with_header("retry-after", "0", build_response(429, ""))).await;
    assert_eq!(
        call_tool(&server.connect_client().await, "pay", json!({}))
            .await
            .unwrap(),
        "é35"
    );

    let server =
        start_failing_once(|_| with_header("retry-after", "86400", build_response(429, "quota")))
            .await;
    let outcome = call_tool(&server.connect_client().await, "pay", json!({})).await;
    assert_fails(outcome, ErrorKind::Protocol, &["429", "quota", "1day"]);
}

#[tokio::test]
async fn renegotiates_when_server_changes_revision() {
    let is_new = AtomicBool::new(true);
    let server = ScriptedServer::start(move |request| match &*request.method {
        "server/discover" if is_new.swap(false, Ordering::Relaxed) => {
            Some(request.respond_to_discover())
        }
        "tools/call" if request.get_header("mcp-session-id").is_empty() => {
            Some(build_response(400, "initialize first"))
        }
        _ => None,
    })
    .await;
    let client = server.connect_client().await;
    assert_eq!(client.server().revision, Revision::V2026_07_28);
    assert_eq!(call_tool(&client, "pay", json!({})).await.unwrap(), "é35");
    assert_eq!(client.server().revision, Revision::V2025_11_25);
}
