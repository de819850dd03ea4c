//! Long-running calls: concurrency, cancellation and stream resumption.

use std::sync::Arc;

use mcp_arithmetic_server::{Builder, HandlerContext, NoArguments, Server, Tool};
use reqwest::Method;
use serde_json::json;
use shared_protocol::mcp::LoggingLevel;
use shared_protocol::{Revision, Transport};
use tokio::sync::Notify;

use super::test_client::{TestClient, build_fixture_server, list_configurations};
use super::wire::{
    EventReader, HttpClient, STATELESS, WITH_SESSIONS, build_notification, get_text,
};
use crate::support::with_deadline;

/// Controls the tool `gated`, which reports progress, waits for `release`, and reports again.
#[derive(Default)]
pub(super) struct Gate {
    pub release: Notify,
    pub ended: Arc<Notify>,
}

pub(super) struct NotifyOnDrop(pub Arc<Notify>);

impl Drop for NotifyOnDrop {
    fn drop(&mut self) {
        self.0.notify_one();
    }
}

impl Gate {
    pub(super) fn create_with_builder() -> (Arc<Self>, Builder) {
        let gate = Arc::new(Self::default());
        let shared = gate.clone();
        let tool = Tool::with_context(
            "gated",
            "",
            move |NoArguments {}, context: HandlerContext| {
                let (gate, guard) = (shared.clone(), NotifyOnDrop(shared.ended.clone()));
                async move {
                    context.report_progress(1.0, None, "").await;
                    gate.release.notified().await;
                    context.report_progress(2.0, None, "").await;
                    drop(guard);
                    Ok("released")
                }
            },
        );
        (gate, Server::builder().tool(tool))
    }

    pub(super) fn build_params() -> serde_json::Value {
        json!({ "name": "gated", "_meta": { "progressToken": 1 } })
    }

    /// Calls the tool, and returns after its first progress notification.
    pub(super) async fn start_call(http: &HttpClient) -> EventReader {
        let mut events = EventReader::new(
            http.post_message(&http.build_request("tools/call", Self::build_params()))
                .await,
        );
        assert_eq!(
            events.read_message().await.unwrap()["params"]["progress"],
            1.0
        );
        events
    }
}

#[tokio::test]
async fn pending_call_runs_concurrently_and_is_cancellable() {
    let cancels_by_closing = (STATELESS, Transport::Http);
    for configuration in
        list_configurations().filter(|configuration| *configuration != cancels_by_closing)
    {
        let (gate, builder) = Gate::create_with_builder();
        let mut client = TestClient::connect(&builder.build(), configuration, json!({})).await;
        let id = client
            .start_request("tools/call", Gate::build_params())
            .await;
        client.receive_message().await;
        client.request_result("tools/list", json!({})).await;

        client
            .send_message(build_notification(
                "notifications/cancelled",
                json!({ "requestId": id }),
            ))
            .await;
        with_deadline("the handler", gate.ended.notified()).await;
        // A reply to the cancelled request would fail the id assertion of this request.
        client.request_result("tools/list", json!({})).await;
        assert!(client.server_messages.is_empty());
    }
}

#[tokio::test]
async fn disconnect_and_session_delete_cancel_calls() {
    let (gate, builder) = Gate::create_with_builder();
    let running = builder.build().start().await.unwrap();
    drop(Gate::start_call(&HttpClient::new(running.url(), STATELESS)).await);
    with_deadline("the handler", gate.ended.notified()).await;

    let http = HttpClient::connect(running.url(), WITH_SESSIONS).await;
    let mut events = Gate::start_call(&http).await;
    http.build_base_request(Method::DELETE)
        .send()
        .await
        .unwrap();
    with_deadline("the handler", gate.ended.notified()).await;
    assert_eq!(events.read_message().await, None);
}

async fn resume_stream(http: &HttpClient, last_event_id: &str) -> reqwest::Response {
    http.build_base_request(Method::GET)
        .header("last-event-id", last_event_id)
        .send()
        .await
        .unwrap()
}

#[tokio::test]
async fn resumes_session_call_after_disconnect() {
    for revision in [Revision::V2025_03_26, WITH_SESSIONS] {
        let (gate, builder) = Gate::create_with_builder();
        let running = builder.build().start().await.unwrap();
        let http = HttpClient::connect(running.url(), revision).await;
        let mut events = EventReader::new(
            http.post_message(&http.build_request("tools/call", Gate::build_params()))
                .await,
        );
        let mut last = events.read_event().await.unwrap();
        assert_eq!(last.data.is_empty(), revision.has_stream_polling());
        if last.data.is_empty() {
            last = events.read_event().await.unwrap();
        }
        drop(events);
        gate.release.notify_one();

        let last = last.id.unwrap();
        let mut resumed = EventReader::new(resume_stream(&http, &last).await);
        assert_eq!(
            resumed.read_message().await.unwrap()["params"]["progress"],
            2.0
        );
        assert_eq!(get_text(&resumed.read_message().await.unwrap()), "released");
        assert_eq!(resumed.read_event().await, None);

        assert_eq!(
            resume_stream(&HttpClient::connect(running.url(), revision).await, &last)
                .await
                .status(),
            400
        );
        assert_eq!(resume_stream(&http, "1-99").await.status(), 400);
    }
}

#[tokio::test]
async fn disconnected_stream_retains_only_latest_events() {
    let done = Arc::new(Notify::new());
    let signal = done.clone();
    let tool = Tool::with_context(
        "verbose",
        "",
        move |NoArguments {}, context: HandlerContext| {
            let done = signal.clone();
            async move {
                context.close_connection(std::time::Duration::ZERO).await;
                for line in 0..1000 {
                    context.send_log(LoggingLevel::Info, line).await;
                }
                done.notify_one();
                Ok("done")
            }
        },
    );
    let running = Server::builder().tool(tool).build().start().await.unwrap();
    let http = HttpClient::connect(running.url(), WITH_SESSIONS).await;
    let mut events = EventReader::new(
        http.post_message(&http.build_tool_call("verbose", json!({})))
            .await,
    );
    let priming = events.read_event().await.unwrap();
    assert_eq!(events.read_event().await, None);
    with_deadline("the handler", done.notified()).await;

    let (mut resumed, mut lines) = (
        EventReader::new(resume_stream(&http, &priming.id.unwrap()).await),
        Vec::new(),
    );
    while let Some(line) = resumed.read_message().await.unwrap()["params"]["data"].as_u64() {
        lines.push(line);
    }
    assert!((255..300).contains(&lines.len()), "{}", lines.len());
    assert_eq!(lines, (lines[0]..1000).collect::<Vec<_>>());
}

#[tokio::test]
async fn sends_change_on_one_get_stream_and_replays_it() {
    let server = build_fixture_server();
    let running = server.start().await.unwrap();
    let http = HttpClient::connect(running.url(), WITH_SESSIONS).await;
    let listen =
        async || EventReader::new(http.build_base_request(Method::GET).send().await.unwrap());
    let (mut older, mut newer) = (listen().await, listen().await);
    let priming = newer.read_event().await.unwrap().id.unwrap();

    server.remove_tool("test_simple_text");
    let change = newer.read_event().await.unwrap();
    assert!(change.data.contains("tools/list_changed"));
    assert_eq!(
        EventReader::new(resume_stream(&http, &priming).await)
            .read_event()
            .await,
        Some(change)
    );
    assert_eq!(newer.read_event().await, None);

    http.build_base_request(Method::DELETE)
        .send()
        .await
        .unwrap();
    assert_eq!(older.read_message().await, None);
}
