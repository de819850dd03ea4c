//! An HTTP server of revision 2025-11-25 whose responses a test's script can override.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    body::{Body, Bytes},
    response::{IntoResponse, Response},
};
use futures_util::{Stream, StreamExt, stream};
use http::{HeaderMap, Method, StatusCode, Uri};
use mcp_agent_client::client::{Client, ClientBuilder};
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinHandle};

pub(super) struct ScriptedServer {
    pub url: String,
    requests: Arc<Mutex<Vec<ReceivedRequest>>>,
    task: JoinHandle<()>,
}

#[derive(Clone, Debug)]
pub(super) struct ReceivedRequest {
    /// The JSON-RPC method, or `response`, `GET` or `DELETE`.
    pub method: String,
    /// The 1-based position of this request among those with the same method.
    pub ordinal: usize,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub json: Value,
}

impl ScriptedServer {
    pub(super) async fn start(
        script: impl Fn(&ReceivedRequest) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        let (script, request) = (
            Arc::new(script),
            Arc::<Mutex<Vec<ReceivedRequest>>>::default(),
        );
        let log = request.clone();
        let handler = move |http_method: Method, uri, headers, body: Bytes| {
            let json: Value = serde_json::from_slice(&body).unwrap_or_default();
            let fallback_method = if http_method == Method::POST {
                "response"
            } else {
                http_method.as_str()
            };
            let method = json["method"]
                .as_str()
                .unwrap_or(fallback_method)
                .to_owned();
            let mut log = log.lock().unwrap();
            let ordinal = 1 + log
                .iter()
                .filter(|request| request.method == method)
                .count();
            let request = ReceivedRequest {
                method,
                ordinal,
                uri,
                headers,
                json,
            };
            log.push(request.clone());
            std::future::ready(script(&request).unwrap_or_else(|| request.respond_by_default()))
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let serve = axum::serve(listener, Router::new().fallback(handler));
        Self {
            url,
            requests: request,
            task: tokio::spawn(async { serve.await.unwrap() }),
        }
    }

    /// Starts a server that overrides the response to one `method`.
    pub(super) async fn with_handler(
        method: &'static str,
        responder: impl Fn(&ReceivedRequest) -> Response + Send + Sync + 'static,
    ) -> Self {
        Self::start(move |request| (request.method == method).then(|| responder(request))).await
    }

    /// Like [`Self::start`], for revision 2026-07-28.
    pub(super) async fn start_stateless(
        script: impl Fn(&ReceivedRequest) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        Self::start(move |request| {
            script(request).or_else(|| {
                (request.method == "server/discover").then(|| request.respond_to_discover())
            })
        })
        .await
    }

    pub(super) fn create_builder(&self) -> ClientBuilder {
        Client::builder(self.url.parse().unwrap())
    }

    pub(super) async fn connect_client(&self) -> Client {
        self.create_builder().connect().await.unwrap()
    }

    pub(super) fn join_methods(&self) -> String {
        let request = self.requests.lock().unwrap();
        request
            .iter()
            .map(|request| &*request.method)
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub(super) fn get_requests(&self, method: &str) -> Vec<ReceivedRequest> {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .filter(|request| request.method == method)
            .cloned()
            .collect()
    }
}

impl Drop for ScriptedServer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl ReceivedRequest {
    pub(super) fn get_header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .map_or("", |value| value.to_str().unwrap())
    }

    pub(super) fn build_reply(&self, result: Value) -> Value {
        json!({"jsonrpc": "2.0", "id": self.json["id"], "result": result})
    }

    /// Builds the default reply to a tool call, whose text is `é35`.
    pub(super) fn build_tool_reply(&self) -> Value {
        self.build_reply(json!({"content": [{"type": "text", "text": "é35"}]}))
    }

    pub(super) fn respond_with_result(&self, result: Value) -> Response {
        Json(self.build_reply(result)).into_response()
    }

    pub(super) fn respond_with_error(&self, http_status: u16, error: Value) -> Response {
        let reply = json!({"jsonrpc": "2.0", "id": self.json["id"], "error": error});
        build_response(http_status, &reply.to_string())
    }

    pub(super) fn respond_to_discover(&self) -> Response {
        self.respond_with_result(
            json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}),
        )
    }

    pub(super) fn respond_by_default(&self) -> Response {
        match &*self.method {
            "initialize" => {
                let version = &self.json["params"]["protocolVersion"];
                let result = json!({"protocolVersion": version, "serverInfo": {"name": "scripted"}});
let result = self.respond_with_result(result);
                ([("mcp-session-id", format!("session-{}", self.ordinal))], result).into_response()
            }
            "tools/list" => self.respond_with_result(json!({"tools": [
                {"name": "add", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}},
                {"name": "pay", "inputSchema": {"type": "object"}},
            ]})),
            "tools/call" => Json(self.build_tool_reply()).into_response(),
            "GET" => build_response(405, ""),
            method if method == "response" || self.json["id"].is_null() => build_response(202, ""),
            _ => self.respond_with_error(200, json!({"code": -32601, "message": "no such method"})),
        }
    }
}

pub(super) fn build_response(code: u16, body: &str) -> Response {
    (StatusCode::from_u16(code).unwrap(), body.to_owned()).into_response()
}

pub(super) fn with_header(name: &'static str, value: &str, response: Response) -> Response {
    ([(name, value.to_owned())], response).into_response()
}

/// An event stream that ends after `text`.
pub(super) fn build_sse_response(text: String) -> Response {
    build_streamed_response(stream::iter([text]))
}

/// An event stream that stays open after `text`.
pub(super) fn build_open_sse_response(text: String) -> Response {
    build_streamed_response(stream::iter([text]).chain(stream::pending()))
}

pub(super) fn build_streamed_response<C: Into<Bytes>>(
    chunks: impl Stream<Item = C> + Send + 'static,
) -> Response {
    let body = Body::from_stream(chunks.map(|chunk| Ok::<Bytes, Infallible>(chunk.into())));
    with_header(
        "content-type",
        "Text/Event-Stream; charset=utf-8",
        body.into_response(),
    )
}

/// Builds a response that aborts the connection in the middle of its body.
pub(super) fn build_aborted_response() -> Response {
    Body::from_stream(stream::iter([Err::<Bytes, _>("aborted")])).into_response()
}
