//! The order and the limits of the POSTs for a stdio client's lines.

use std::convert::Infallible;

use axum::body::Body;
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use http::StatusCode;
use mcp_agent_client::proxy::Proxy;
use mcp_arithmetic_server::Running;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::{SESSION_REVISION, build_call, build_initialize, start_router};
use crate::support::with_deadline;

/// A session with a server that answers only `initialize`. It uses HTTP+SSE, so that a pending
/// request needs no socket.
struct TestSession {
    client: BufReader<DuplexStream>,
    received: mpsc::UnboundedReceiver<Value>,
    proxy: JoinHandle<bool>,
    _server: Running,
}

impl TestSession {
    async fn start() -> Self {
        let (sender, received) = mpsc::unbounded_channel();
        let (initialized, is_initialized) = tokio::sync::watch::channel(false);
        let accept_message = move |Json(message): Json<Value>| {
            match message["method"] == "initialize" {
                true => initialized.send(true).unwrap(),
                false => sender.send(message).unwrap(),
            }
            std::future::ready(StatusCode::ACCEPTED)
        };
        let open_stream = move || {
            let mut is_initialized = is_initialized.clone();
            let response = async move {
                is_initialized.changed().await.unwrap();
                let result = json!({"protocolVersion": SESSION_REVISION});
                format!(
                    "data: {}\n\n",
                    json!({"jsonrpc": "2.0", "id": 0, "result": result})
                )
            };
            let events = stream::iter(["event: endpoint\ndata: /messages\n\n".to_owned()]);
            let events = events
                .chain(stream::once(response))
                .chain(stream::pending());
            let body = Body::from_stream(events.map(Ok::<_, Infallible>));
            std::future::ready(([("content-type", "text/event-stream")], body))
        };
        let router = Router::new().route("/mcp", get(open_stream));
        let server = start_router(router.route("/messages", post(accept_message))).await;
        let (client, stream) = tokio::io::duplex(4096);
        let (input, output) = tokio::io::split(stream);
        let serving = Proxy::new(server.url().parse().unwrap()).serve_io(input, output);
        let mut this = Self {
            client: BufReader::new(client),
            received,
            proxy: tokio::task::spawn_local(async { serving.await.is_ok() }),
            _server: server,
        };
        this.write_messages(&[build_initialize()]).await;
        assert!(this.read_response().await["result"].is_object());
        this
    }

    async fn write_messages(&mut self, messages: &[Value]) {
        let text: String = messages
            .iter()
            .map(|message| format!("{message}\n"))
            .collect();
        self.client.write_all(text.as_bytes()).await.unwrap();
    }

    async fn read_response(&mut self) -> Value {
        let mut line = String::new();
        with_deadline("a response", self.client.read_line(&mut line))
            .await
            .unwrap();
        serde_json::from_str(&line).unwrap()
    }

    async fn receive_at_server(&mut self) -> Value {
        with_deadline("a POST", self.received.recv()).await.unwrap()
    }
}

#[tokio::test]
async fn request_that_is_cancelled_at_once_reaches_the_server() {
    let test = async {
        let mut session = TestSession::start().await;
        let cancellation = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}});
        let messages = [build_call(1, "slow", json!({})), cancellation];
        session.write_messages(&messages).await;
        let received = [
            session.receive_at_server().await,
            session.receive_at_server().await,
        ];
        assert!(
            messages.iter().all(|message| received.contains(message)),
            "{received:?}"
        );
        session.client.shutdown().await.unwrap();
        assert!(
            with_deadline("the proxy to finish", session.proxy)
                .await
                .unwrap()
        );
    };
    tokio::task::LocalSet::new().run_until(test).await;
}

#[tokio::test]
async fn response_reaches_the_server_at_the_limit_of_requests() {
    let test = async {
        let mut session = TestSession::start().await;
        for id in 1..=1024 {
            session
                .write_messages(&[build_call(id, "slow", json!({}))])
                .await;
            assert_eq!(session.receive_at_server().await["id"], id);
        }
        let response = json!({"jsonrpc": "2.0", "id": "sampling", "result": {}});
        session
            .write_messages(&[build_call(1025, "slow", json!({})), response.clone()])
            .await;
        let rejection = session.read_response().await;
        assert!(
            rejection["id"] == 1025 && rejection["error"].is_object(),
            "{rejection}"
        );
        assert_eq!(session.receive_at_server().await, response);
    };
    tokio::task::LocalSet::new().run_until(test).await;
}
