//! timeouts, backpressure and shutdown.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use mcp_arithmetic_server::{HandlerContext, NoArguments, Running, Server, Tool};
use reqwest::Method;
use serde_json::{Value, json};
use shared_protocol::Transport;
use shared_protocol::mcp::meta_key;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::streams::Gate;
use super::test_client::{TestClient, build_limits, serve_over_pipes};
use super::wire::{
    EventReader, HttpClient, STATELESS, WITH_SESSIONS, build_request, get_header, get_text,
};
use crate::support::with_deadline;

/// Sends `bytes`, and returns everything received until the server closes the connection.
async fn send_and_read_to_end(running: &Running, bytes: &str) -> String {
    let mut socket = TcpStream::connect(running.address()).await.unwrap();
    socket.write_all(bytes.as_bytes()).await.unwrap();
    let mut received = String::new();
    with_deadline(
        "the connection to close",
        socket.read_to_string(&mut received),
    )
    .await
    .ok();
    received
}

#[tokio::test]
async fn closes_connection_after_read_timeout() {
    let running = Server::builder()
        .limits(build_limits(|limits| {
            limits.io_timeout = Duration::from_millis(100)
        }))
        .build()
        .start()
        .await
        .unwrap();
    assert_eq!(send_and_read_to_end(&running, "").await, "");
    assert_eq!(
        send_and_read_to_end(&running, "POST /api/mcp HTTP/1.1\r\nHo").await,
        ""
    );

    let stalled = futures_util::stream::pending::<std::io::Result<Vec<u8>>>();
    let result = mcp_arithmetic_server::net::read_body(
        axum::body::Body::from_stream(stalled),
        Duration::ZERO,
    )
    .await;
    assert_eq!(result.unwrap_err().status, 408);
}

#[tokio::test]
async fn rejects_oversized_content_length_with_413() {
    let running = mcp_arithmetic_server::start().await.unwrap();
    let head = "POST /api/mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n";
    assert!(
        send_and_read_to_end(&running, head)
            .await
            .starts_with("HTTP/1.1 413")
    );
}

#[tokio::test]
async fn sheds_async_calls_over_limit_and_serves_sync_calls() {
    let (gate, builder) = Gate::create_with_builder();
    let running = builder
        .limits(build_limits(|limits| limits.in_flight = 1))
        .build()
        .start()
        .await
        .unwrap();
    let http = HttpClient::new(running.url(), STATELESS);
    let mut first = Gate::start_call(&http).await;

    let shed = http
        .post_message(&http.build_request("tools/call", Gate::build_params()))
        .await;
    assert_eq!(
        (
            shed.status().as_u16(),
            get_header(&shed, "retry-after").as_deref()
        ),
        (503, Some("1"))
    );
    http.assert_add_succeeds().await;

    gate.release.notify_one();
    while first.read_event().await.is_some() {}
    Gate::start_call(&http).await;
}

#[tokio::test]
async fn sheds_connections_over_limit_with_503() {
    let running = Server::builder()
        .limits(build_limits(|limits| limits.connections = 1))
        .build()
        .start()
        .await
        .unwrap();
    let _first = TcpStream::connect(running.address()).await.unwrap();
    let shed =
        send_and_read_to_end(&running, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n").await;
    assert!(
        shed.starts_with("HTTP/1.1 503") && shed.contains("retry-after: 1"),
        "{shed}"
    );
}

#[tokio::test]
async fn offloaded_call_does_not_block_other_calls() {
    let (release, released) = std::sync::mpsc::channel::<()>();
    let released = std::sync::Mutex::new(released);
    let tool = Tool::new("blocking", "", move |NoArguments {}| {
        Ok(released.lock()?.recv().map(|()| "done")?)
    });
    let server = Server::builder().tool(tool.offload_if(|_| true)).build();
    let mut client = TestClient::connect(&server, (STATELESS, Transport::Stdio), json!({})).await;
    client
        .start_request("tools/call", json!({ "name": "blocking" }))
        .await;
    assert_eq!(
        get_text(
            &client
                .call_tool("wf_arithmetic_add", json!({ "number1": 1, "number2": 2 }))
                .await
        ),
        "3"
    );
    release.send(()).unwrap();
    assert_eq!(get_text(&client.receive_message().await), "done");
}

#[tokio::test]
async fn stdio_applies_backpressure_instead_of_shedding() {
    let server = Server::builder()
        .limits(build_limits(|limits| limits.in_flight = 4))
        .fixtures()
        .build();
    let (mut input, output) = serve_over_pipes(&server, 1 << 16);
    tokio::spawn(async move {
        for id in 0..200 {
            let call = build_request(
                STATELESS,
                id,
                "tools/call",
                json!({ "name": "test_trigger_resource_update" }),
            );
            input
                .write_all(format!("{call}\n").as_bytes())
                .await
                .unwrap();
        }
    });
    let (mut lines, mut ids) = (output.lines(), Vec::new());
    while let Some(line) = with_deadline("an output line", lines.next_line())
        .await
        .unwrap()
    {
        let reply: Value = serde_json::from_str(&line).unwrap();
        assert_eq!(get_text(&reply), "Changed.");
        ids.push(reply["id"].as_i64().unwrap());
    }
    ids.sort();
    assert_eq!(ids, (0..200).collect::<Vec<_>>());
}

#[tokio::test]
async fn stdio_replies_with_errors_to_unfinished_calls() {
    let limits = build_limits(|limits| limits.in_flight = 64);
    let pending = Tool::with_context("pending", "", async |NoArguments {}, _| {
        std::future::pending::<Result<&str, _>>().await
    });
    let (mut input, output) = serve_over_pipes(
        &Server::builder().limits(limits).tool(pending).build(),
        1 << 16,
    );
    for id in 0..100 {
        let call = build_request(STATELESS, id, "tools/call", json!({ "name": "pending" }));
        input
            .write_all(format!("{call}\n").as_bytes())
            .await
            .unwrap();
    }
    drop(input);
    let (mut lines, mut replies) = (output.lines(), Vec::new());
    while let Some(line) = with_deadline("an output line", lines.next_line())
        .await
        .unwrap()
    {
        replies.push(line);
    }
    let count = |substring| {
        replies
            .iter()
            .filter(|line| line.contains(substring))
            .count()
    };
    assert_eq!((count("in flight"), count("end of input")), (36, 64));
}

#[tokio::test]
async fn batch_stays_within_in_flight_limit() {
    let limits = build_limits(|limits| limits.in_flight = 16);
    let running = Server::builder()
        .limits(limits)
        .build()
        .start()
        .await
        .unwrap();
    let http = HttpClient::connect(running.url(), "2025-03-26".parse().unwrap()).await;
    let square = |id| {
        let arguments = json!({ "number1": id, "number2": 2 });
        build_request(
            http.revision,
            id,
            "tools/call",
            json!({ "name": "wf_arithmetic_power", "arguments": arguments }),
        )
    };
    let replies: Vec<Value> = http
        .post_message(&(0..200).map(square).collect())
        .await
        .json()
        .await
        .unwrap();
    assert_eq!(replies.len(), 200);
    for reply in replies {
        assert_eq!(
            get_text(&reply),
            reply["id"].as_i64().unwrap().pow(2).to_string()
        );
    }
}

/// Returns a tool that reports progress continuously, and its report counter.
fn create_flood_tool(on_drop: Arc<tokio::sync::Notify>) -> (Tool, Arc<AtomicUsize>) {
    let report_count = Arc::new(AtomicUsize::new(0));
    let shared_count = report_count.clone();
    let tool = Tool::with_context(
        "flood",
        "",
        move |NoArguments {}, context: HandlerContext| {
            let (report_count, guard) = (
                shared_count.clone(),
                super::streams::NotifyOnDrop(on_drop.clone()),
            );
            async move {
                let (_guard, padding) = (guard, "x".repeat(10_000));
                while report_count.load(Ordering::Relaxed) < 1_000_000 {
                    context
                        .report_progress(
                            report_count.fetch_add(1, Ordering::Relaxed) as f64,
                            None,
                            &padding,
                        )
                        .await;
                }
                Ok("no backpressure was applied")
            }
        },
    );
    (tool, report_count)
}

fn build_flood_call() -> Value {
    build_request(
        STATELESS,
        1,
        "tools/call",
        json!({ "name": "flood", "_meta": { "progressToken": 1 } }),
    )
}

#[tokio::test]
async fn stalled_stdio_reader_suspends_tool() {
    let (tool, report_count) = create_flood_tool(Arc::default());
    let (mut input, mut output) = serve_over_pipes(&Server::builder().tool(tool).build(), 1024);
    input
        .write_all(format!("{}\n", build_flood_call()).as_bytes())
        .await
        .unwrap();
    with_deadline("output", output.read_u8()).await.unwrap();
    for _ in 0..1000 {
        tokio::task::yield_now().await;
    }
    assert!(report_count.load(Ordering::Relaxed) < 32);
}

#[tokio::test]
async fn stalled_http_reader_suspends_tool_until_write_timeout() {
    let ended = Arc::new(tokio::sync::Notify::new());
    let (tool, report_count) = create_flood_tool(ended.clone());
    let running = Server::builder()
        .tool(tool)
        .limits(build_limits(|limits| {
            limits.io_timeout = Duration::from_secs(1)
        }))
        .build()
        .start()
        .await
        .unwrap();
    let _unread = HttpClient::new(running.url(), STATELESS)
        .post_message(&build_flood_call())
        .await;
    with_deadline("the handler", ended.notified()).await;
    assert!(report_count.load(Ordering::Relaxed) < 10_000);
}

#[tokio::test]
async fn shutdown_drains_calls_and_ends_subscriptions() {
    let (gate, builder) = Gate::create_with_builder();
    let running = builder.announce_changes().build().start().await.unwrap();
    let (http, in_session) = (
        HttpClient::new(running.url(), STATELESS),
        HttpClient::connect(running.url(), WITH_SESSIONS).await,
    );
    let mut call = Gate::start_call(&http).await;
    let mut get_stream = EventReader::new(
        in_session
            .build_base_request(Method::GET)
            .send()
            .await
            .unwrap(),
    );
    let mut subscription = EventReader::new(
        http.post_message(
            &http.build_request("subscriptions/listen", json!({ "notifications": {} })),
        )
        .await,
    );
    subscription.read_message().await;

    let stopped = tokio::spawn(running.stop());
    let final_reply = subscription.read_message().await.unwrap();
    assert_eq!(
        final_reply["result"]["_meta"][meta_key::SUBSCRIPTION_ID],
        final_reply["id"]
    );
    assert_eq!(get_stream.read_message().await, None);

    gate.release.notify_one();
    call.read_message().await;
    assert_eq!(get_text(&call.read_message().await.unwrap()), "released");
    with_deadline("shutdown", stopped).await.unwrap();
}
