//! Stream handling: progress, logs, pings, resumption and cancellation.

use std::{
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

use futures_util::{StreamExt, stream};
use mcp_agent_client::client::{CallOptions, ErrorKind};
use serde_json::{Value, json};
use shared_protocol::mcp::LoggingLevel;
use tokio::sync::oneshot;

use super::{
    LineCollector, assert_fails, call_tool,
    scripted::{
        ScriptedServer, build_open_sse_response, build_response, build_sse_response,
        build_streamed_response, with_header,
    },
};
use crate::support::{wait_until, with_deadline};

fn format_notification_event(method: &str, params: Value) -> String {
    format!(
        "data: {}\n\n",
        json!({"jsonrpc": "2.0", "method": method, "params": params})
    )
}

#[tokio::test]
async fn handles_progress_logs_and_pings_before_reply() {
    let server = ScriptedServer::with_handler("tools/call", |request| {
        let token = request.json["params"]["_meta"]["progressToken"].to_string();
        build_sse_response(
            [
                format_notification_event(
                    "notifications/progress",
                    json!({"progressToken": token, "progress": 1}),
                ),
                format_notification_event(
                    "notifications/progress",
                    json!({"progressToken": "another", "progress": 2}),
                ),
                format_notification_event(
                    "notifications/message",
                    json!({"level": "debug", "data": "noise"}),
                ),
                format_notification_event(
                    "notifications/message",
                    json!({"level": "error", "data": "disk full"}),
                ),
                // Server request ids are independent of the client's, and may collide with them.
                format!(
                    "data: {}\n\n",
                    json!({"jsonrpc": "2.0", "id": request.json["id"], "method": "ping"})
                ),
                format!("data: {}\n\n", request.build_tool_reply()),
            ]
            .concat(),
        )
    })
    .await;
    let received = LineCollector::default();
    let (log, progress) = (received.create_sink(), received.create_sink());
    let builder = server
        .create_builder()
        .on_log(LoggingLevel::Info, move |message| {
            log(&message.data.to_string())
        });
    let options = CallOptions {
        progress: Some(Arc::new(move |report| {
            progress(&report.progress.to_string())
        })),
        ..CallOptions::default()
    };
    let client = builder.connect().await.unwrap();
    let result = client
        .request("tools/call", &json!({"name": "pay"}), &options)
        .await
        .unwrap();
    assert!(result.get().contains("é35"));
    assert_eq!(received.join_lines(), "1\n\"disk full\"");
    wait_until("the ping response", || {
        !server.get_requests("response").is_empty()
    })
    .await;
    assert_eq!(
        server.get_requests("response")[0].json,
        server.get_requests("tools/call")[0].build_reply(json!({}))
    );
}

#[tokio::test]
async fn resumes_interrupted_stream_without_resending_call() {
    let reply = OnceLock::new();
    let server = ScriptedServer::start(move |request| {
        match (&*request.method, request.get_header("last-event-id")) {
            ("tools/call", _) => {
                reply.set(request.build_tool_reply()).unwrap();
                Some(build_sse_response(
                    "id: a\nretry: 1\ndata:\n\nid: cut\ndata: {\"jsonrpc".into(),
                ))
            }
            ("GET", "a") if request.ordinal == 1 => Some(build_response(503, "")),
            ("GET", "a") => Some(build_sse_response("id: b\ndata:\n\n".into())),
            ("GET", "b") => Some(build_open_sse_response(format!(
                "id: c\ndata: {}\n\n",
                reply.get().unwrap()
            ))),
            _ => None,
        }
    })
    .await;
    assert_eq!(
        call_tool(&server.connect_client().await, "pay", json!({}))
            .await
            .unwrap(),
        "é35"
    );
    assert!(
        server
            .join_methods()
            .ends_with("initialized tools/call GET GET GET"),
        "{}",
        server.join_methods()
    );
}

#[tokio::test]
async fn applies_server_retry_delay_when_resuming() {
    const WAIT: Duration = Duration::from_millis(600);
    let (times, reply) = (Arc::new(Mutex::new(Vec::new())), OnceLock::new());
    let recorded_times = times.clone();
    let server = ScriptedServer::start(move |request| {
        let response = match (&*request.method, request.ordinal) {
            ("tools/call", _) => {
                reply.set(request.build_tool_reply()).unwrap();
                build_sse_response("id: a\ndata:\n\nretry: 600\n".into())
            }
            ("GET", 1) => with_header("retry-after-ms", "600", build_response(429, "")),
            ("GET", 2..=4) => build_response(429, ""),
            ("GET", _) => build_sse_response(format!("data: {}\n\n", reply.get().unwrap())),
            _ => return None,
        };
        recorded_times.lock().unwrap().push(Instant::now());
        Some(response)
    })
    .await;
    assert_eq!(
        call_tool(&server.connect_client().await, "pay", json!({}))
            .await
            .unwrap(),
        "é35"
    );
    let times = times.lock().unwrap();
    assert!(times[1] - times[0] >= WAIT && times[2] - times[1] >= WAIT);
}

#[tokio::test]
async fn cancels_call_if_resumption_fails() {
    let server = ScriptedServer::with_handler("tools/call", |_| {
        build_sse_response("id: a\nretry: 1\ndata:\n\n".into())
    })
    .await;
    let client = server.connect_client().await;
    let outcome = call_tool(&client, "pay", json!({})).await;
    assert_fails(
        outcome,
        ErrorKind::Protocol,
        &["resuming the stream failed: HTTP 405"],
    );
    client.close().await;
    assert_eq!(
        server.get_requests("notifications/cancelled")[0].json["params"]["requestId"],
        server.get_requests("tools/call")[0].json["id"]
    );
}

#[tokio::test]
async fn reopens_get_stream_in_same_session_if_resumption_fails() {
    let server = ScriptedServer::with_handler("GET", |request| {
        match (request.ordinal, request.get_header("last-event-id")) {
            (1, _) => build_sse_response("id: a\ndata:\n\n".into()),
            (_, "") => build_open_sse_response(": open\n\n".into()),
            _ => build_response(400, "Invalid event ID"),
        }
    })
    .await;
    let builder = server.create_builder().on_log(LoggingLevel::Info, drop);
    let client = builder.connect().await.unwrap();
    let generation = client.generation();
    call_tool(&client, "pay", json!({})).await.unwrap();
    wait_until("the cache invalidation", || {
        client.generation() > generation
    })
    .await;
    call_tool(&client, "pay", json!({})).await.unwrap();
    assert_eq!(server.get_requests("GET").len(), 3);
    assert_eq!(server.get_requests("initialize").len(), 1);
}

#[tokio::test]
async fn retries_rejected_response_and_reports_it_in_timeout_error() {
    let ping = json!({"jsonrpc": "2.0", "id": "p", "method": "ping"});
    let server = ScriptedServer::start(move |request| match &*request.method {
        "tools/call" => Some(build_open_sse_response(format!("data: {ping}\n\n"))),
        "response" => Some(build_response(503, "draining")),
        _ => None,
    })
    .await;
    let builder = server.create_builder().timeout(Duration::from_secs(5));
    let outcome = call_tool(&builder.connect().await.unwrap(), "pay", json!({})).await;
    assert_fails(
        outcome,
        ErrorKind::TimedOut,
        &["response to ping", "503", "draining"],
    );
    assert_eq!(server.get_requests("response").len(), 3);
}

#[tokio::test]
async fn cancels_timed_out_call() {
    let server = ScriptedServer::with_handler("tools/call", |_| {
        build_open_sse_response(": busy\n\n".into())
    })
    .await;
    let client = server.connect_client().await;
    let options = CallOptions {
        timeout: Some(Duration::from_millis(50)),
        ..CallOptions::default()
    };
    let outcome = client
        .request("tools/call", &json!({"name": "pay"}), &options)
        .await;
    assert_fails(
        outcome,
        ErrorKind::TimedOut,
        &["tools/call pay", "50ms", "raise the timeout"],
    );
    wait_until("the cancellation", || {
        !server.get_requests("notifications/cancelled").is_empty()
    })
    .await;
    assert_eq!(
        server.get_requests("notifications/cancelled")[0].json["params"]["requestId"],
        3
    );
}

#[tokio::test]
async fn cancels_stateless_call_by_disconnecting() {
    let (open, disconnected) = oneshot::channel::<()>();
    let open = Mutex::new(Some(open));
    let server = ScriptedServer::start_stateless(move |request| {
        (request.method == "tools/call").then(|| {
            let open = open.lock().unwrap().take();
            build_streamed_response(
                stream::pending::<String>().inspect(move |_| assert!(open.is_some())),
            )
        })
    })
    .await;
    let client = server.connect_client().await;
    tokio::select! {
        outcome = call_tool(&client, "pay", json!({})) => panic!("{outcome:?}"),
        () = wait_until("the tool call", || !server.get_requests("tools/call").is_empty()) => {}
    }
    with_deadline("the disconnect", disconnected)
        .await
        .unwrap_err();
    client.close().await;
    assert_eq!(server.join_methods(), "server/discover tools/call");
}

#[tokio::test]
async fn closes_get_stream_that_blocks_posts() {
    let busy = Arc::new(tokio::sync::Mutex::new(()));
    let server = ScriptedServer::start(move |request| match &*request.method {
        "GET" => {
            let guard = busy.clone().try_lock_owned().unwrap();
            Some(build_streamed_response(
                stream::iter([": open\n\n"])
                    .chain(stream::pending())
                    .inspect(move |_| *guard),
            ))
        }
        "ping" | "tools/call" => {
            let reply = format!("data: {}\n\n", request.build_tool_reply());
            Some(build_streamed_response(
                stream::once(busy.clone().lock_owned()).map(move |_| reply.clone()),
            ))
        }
        _ => None,
    })
    .await;
    let warnings = LineCollector::default();
    let builder = server
        .create_builder()
        .on_log(LoggingLevel::Info, drop)
        .on_warning(warnings.create_sink());
    assert_eq!(
        call_tool(&builder.connect().await.unwrap(), "pay", json!({}))
            .await
            .unwrap(),
        "é35"
    );
    assert!(warnings.join_lines().contains("GET stream"));
}

#[tokio::test]
async fn sends_trace_context_only_with_its_call() {
    const PARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7-01";
    let server = ScriptedServer::start_stateless(|_| None).await;
    let client = server.connect_client().await;
    let options = CallOptions {
        traceparent: Some(PARENT.into()),
        ..CallOptions::default()
    };
    client
        .request(
            "tools/call",
            &json!({"name": "add", "_meta": {"mine": 1}}),
            &options,
        )
        .await
        .unwrap();
    call_tool(&client, "add", json!({})).await.unwrap();
    let [traced, untraced] = &server.get_requests("tools/call")[..] else {
        panic!()
    };
    let meta = &traced.json["params"]["_meta"];
    assert_eq!(
        (
            traced.get_header("traceparent"),
            &meta["traceparent"],
            &meta["mine"]
        ),
        (PARENT, &json!(PARENT), &json!(1))
    );
    assert!(!format!("{untraced:?}").contains("traceparent"));
}

#[tokio::test]
async fn names_sse_endpoint_that_returns_404() {
    let server = ScriptedServer::start(|request| {
        Some(match &*request.method {
            "GET" => build_open_sse_response("event: endpoint\ndata: /messages?id=1\n\n".into()),
            _ => build_response(404, "Not Found"),
        })
    })
    .await;
    let expected = ["the `endpoint` event names /messages", "HTTP 404"];
    assert_fails(
        server.create_builder().connect().await,
        ErrorKind::Protocol,
        &expected,
    );
}
