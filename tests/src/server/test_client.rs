//! A transport-independent test client, so that one test covers every transport.

use mcp_arithmetic_server::{Limits, Running, SSE_PATH, Server};
use reqwest::{Method, Response};
use serde_json::{Value, json};
use shared_protocol::mcp::meta_key;
use shared_protocol::{Revision, Transport};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream};
use tokio::sync::mpsc;

use super::wire::{self, EventReader, HttpClient};
use crate::support::with_deadline;

/// Lists every revision over stdio and Streamable HTTP, and 2024-11-05 over HTTP+SSE.
pub(crate) fn list_configurations() -> impl Iterator<Item = (Revision, Transport)> {
    (Revision::ALL.into_iter())
        .flat_map(|revision| [(revision, Transport::Http), (revision, Transport::Stdio)])
        .chain([(Revision::V2024_11_05, Transport::Sse)])
        .inspect(|configuration| println!("{configuration:?}"))
}

/// Returns the default limits after applying `edit`.
pub(crate) fn build_limits(edit: impl FnOnce(&mut Limits)) -> Limits {
    let mut limits = Limits::default();
    edit(&mut limits);
    limits
}

pub(crate) fn build_fixture_server() -> Server {
    Server::builder().fixtures().build()
}

pub(crate) fn build_all_capabilities() -> Value {
    json!({ "elicitation": { "form": {}, "url": {} }, "sampling": {}, "roots": {} })
}

pub(crate) struct TestClient {
    pub revision: Revision,
    /// The result of `initialize` or `server/discover`.
    pub server_description: Value,
    /// The messages received from the server, except final replies.
    pub server_messages: Vec<Value>,
    capabilities: Value,
    connection: Connection,
    inbox: (mpsc::UnboundedSender<Value>, mpsc::UnboundedReceiver<Value>),
    last_id: i64,
}

enum Connection {
    Http(
        HttpClient,
        #[expect(dead_code, reason = "keeps the server running")] Running,
    ),
    Stdio(DuplexStream),
}

impl TestClient {
    pub(crate) async fn connect(
        server: &Server,
        (revision, transport): (Revision, Transport),
        capabilities: Value,
    ) -> Self {
        let inbox = mpsc::unbounded_channel();
        let mut client = Self {
            revision,
            server_description: Value::Null,
            server_messages: Vec::new(),
            capabilities: capabilities.clone(),
            connection: Connection::connect(server, revision, transport, inbox.0.clone()).await,
            inbox,
            last_id: 0,
        };
        if !revision.has_handshake() {
            client.server_description = client.request_result("server/discover", json!({})).await;
            return client;
        }
        client
            .send_message(wire::build_initialize(revision, capabilities))
            .await;
        client.server_description = client.receive_message().await["result"].take();
        client
            .send_message(wire::build_notification(
                "notifications/initialized",
                json!({}),
            ))
            .await;
        if let (Connection::Http(http, _), Transport::Http) = (&client.connection, transport) {
            let stream = http.build_base_request(Method::GET).send().await.unwrap();
            tokio::spawn(forward_events(
                EventReader::new(stream),
                client.inbox.0.clone(),
            ));
        }
        client
    }

    pub(crate) async fn send_message(&mut self, message: Value) {
        match &mut self.connection {
            Connection::Stdio(input) => input
                .write_all(format!("{message}\n").as_bytes())
                .await
                .unwrap(),
            Connection::Http(http, _) => {
                let response = http.post_message(&message).await;
                http.session =
                    wire::get_header(&response, "mcp-session-id").or(http.session.take());
                tokio::spawn(forward_response(response, self.inbox.0.clone()));
            }
        }
    }

    pub(crate) async fn receive_message(&mut self) -> Value {
        with_deadline("a server message", self.inbox.1.recv())
            .await
            .unwrap()
    }

    /// Sends a request, and returns its id.
    pub(crate) async fn start_request(&mut self, method: &str, mut params: Value) -> i64 {
        self.last_id += 1;
        if self.revision.has_request_metadata() {
            params["_meta"][meta_key::CLIENT_CAPABILITIES] = self.capabilities.clone();
        }
        self.send_message(wire::build_request(
            self.revision,
            self.last_id,
            method,
            params,
        ))
        .await;
        self.last_id
    }

    /// Sends a request and returns its reply, responding to server-to-client requests meanwhile.
    pub(crate) async fn send_request(&mut self, method: &str, params: Value) -> Value {
        let id = self.start_request(method, params).await;
        loop {
            let message = self.receive_message().await;
            match (message.get("method"), message.get("id")) {
                (None, _) => {
                    assert_eq!(message["id"], id, "{message}");
                    return message;
                }
                (Some(_), Some(id)) => {
                    let result = build_input_response(&message);
                    let response = json!({ "jsonrpc": "2.0", "id": id, "result": result });
                    self.send_message(response).await
                }
                (Some(_), None) => {}
            }
            self.server_messages.push(message);
        }
    }

    /// Retries a request until it needs no more input, and returns the final reply.
    pub(crate) async fn send_with_retries(&mut self, method: &str, mut params: Value) -> Value {
        loop {
            let reply = self.send_request(method, params.clone()).await;
            let Some(requests) = reply["result"]["inputRequests"].as_object() else {
                return reply;
            };
            params["inputResponses"] = (requests
                .iter()
                .map(|(key, request)| (key, build_input_response(request))))
            .collect();
            params["requestState"] = reply["result"]["requestState"].clone();
            self.server_messages.push(reply);
        }
    }

    pub(crate) async fn request_result(&mut self, method: &str, params: Value) -> Value {
        let reply = self.send_with_retries(method, params).await;
        reply
            .get("result")
            .unwrap_or_else(|| panic!("{method}: {reply}"))
            .clone()
    }

    pub(crate) async fn call_tool(&mut self, tool: &str, arguments: Value) -> Value {
        self.send_with_retries(
            "tools/call",
            json!({ "name": tool, "arguments": arguments }),
        )
        .await
    }

    /// Returns the next buffered server message, or waits for one.
    pub(crate) async fn receive_server_message(&mut self) -> Value {
        match self.server_messages.is_empty() {
            true => self.receive_message().await,
            false => self.server_messages.remove(0),
        }
    }
}

impl Connection {
    async fn connect(
        server: &Server,
        revision: Revision,
        transport: Transport,
        inbox: mpsc::UnboundedSender<Value>,
    ) -> Self {
        if transport == Transport::Stdio {
            let (input, output) = serve_over_pipes(server, 1 << 16);
            tokio::spawn(async move {
                let mut lines = output.lines();
                while let Ok(Some(line)) = lines.next_line().await {
                    inbox.send(serde_json::from_str(&line).unwrap()).ok();
                }
            });
            return Self::Stdio(input);
        }
        let running = server.start().await.unwrap();
        let mut http = HttpClient::new(running.url(), revision);
        if transport == Transport::Sse {
            http.url = format!("http://{}{SSE_PATH}", running.address());
            let mut events =
                EventReader::new(http.build_base_request(Method::GET).send().await.unwrap());
            http.url = format!(
                "http://{}{}",
                running.address(),
                events.read_event().await.unwrap().data
            );
            tokio::spawn(forward_events(events, inbox));
        }
        Self::Http(http, running)
    }
}

/// Serves stdio over two in-memory pipes of `capacity` bytes.
pub(crate) fn serve_over_pipes(
    server: &Server,
    capacity: usize,
) -> (DuplexStream, BufReader<DuplexStream>) {
    let ((input, reader), (writer, output)) =
        (tokio::io::duplex(capacity), tokio::io::duplex(capacity));
    let server = server.clone();
    tokio::spawn(async move { server.serve_io(reader, writer).await });
    (input, BufReader::new(output))
}

pub(crate) fn build_input_response(request: &Value) -> Value {
    match request["method"].as_str().unwrap() {
        "elicitation/create" => {
            json!({ "action": "accept", "content": { "name": "Ada", "color": "green" } })
        }
        "roots/list" => json!({ "roots": [{ "uri": "file:///work" }] }),
        _ => {
            json!({ "role": "assistant", "model": "m", "content": { "type": "text", "text": "Paris" } })
        }
    }
}

async fn forward_response(response: Response, inbox: mpsc::UnboundedSender<Value>) {
    match wire::get_header(&response, "content-type").as_deref() {
        None => assert_eq!(response.status(), 202),
        Some("application/json") => drop(inbox.send(wire::read_json(response).await)),
        Some(_) => forward_events(EventReader::new(response), inbox).await,
    }
}

async fn forward_events(mut events: EventReader, inbox: mpsc::UnboundedSender<Value>) {
    while let Some(message) = events.read_message().await {
        inbox.send(message).ok();
    }
}
