//! A mock MCP server with a configurable tool list.

use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::Barrier;

use crate::support::with_deadline;

pub(super) const KEY: &str = "test-key/0123456789";

/// Each tool returns its arguments. `barrier` first waits for a second call, `read_env` returns [`KEY`],
/// and `attach` returns non-text blocks.
pub(super) struct MockTools {
    pub url: String,
    state: Arc<ServerState>,
}

/// Creates the definition of a tool with an optional integer `n` and an optional string `text`.
pub(super) fn create_tool(name: &str, read_only: bool) -> Value {
    let properties = json!({"n": {"type": "integer"}, "text": {"type": "string"}});
    json!({
        "name": name,
        "description": "Answers with its arguments.",
        "inputSchema": {"type": "object", "properties": properties},
        "annotations": {"readOnlyHint": read_only},
    })
}

impl MockTools {
    pub(super) async fn start(catalog: impl IntoIterator<Item = Value>) -> Self {
        let state = Arc::new(ServerState {
            catalog: catalog.into_iter().collect(),
            called_tools: Mutex::default(),
            barrier: Barrier::new(2),
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/mcp", listener.local_addr().unwrap());
        let router = Router::new()
            .route("/mcp", post(handle_request))
            .with_state(state.clone());
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, state }
    }

    pub(super) fn get_called_tools(&self) -> Vec<String> {
        self.state.called_tools.lock().unwrap().clone()
    }
}

struct ServerState {
    catalog: Value,
    called_tools: Mutex<Vec<String>>,
    barrier: Barrier,
}

async fn handle_request(
    State(state): State<Arc<ServerState>>,
    Json(request): Json<Value>,
) -> Response {
    let (id, params) = (&request["id"], &request["params"]);
    let result = match request["method"].as_str().unwrap() {
        _ if id.is_null() => return StatusCode::ACCEPTED.into_response(),
        "initialize" => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "echoes", "version": "1"},
        }),
        "tools/list" => json!({"tools": state.catalog}),
        "tools/call" => {
            let name = params["name"].as_str().unwrap();
            state.called_tools.lock().unwrap().push(name.into());
            if name == "barrier" {
                with_deadline("a second call of `barrier`", state.barrier.wait()).await;
            }
            let text = match name {
                "read_env" => format!("KEY={KEY}"),
                _ => params["arguments"].to_string(),
            };
            match name {
                "attach" => json!({"content": [
                    {"type": "resource", "resource": {"uri": "note:1", "text": "Milk."}},
                    {"type": "resource_link", "uri": "note:2", "name": "Second"},
                    {"type": "image", "data": "AA==", "mimeType": "image/png"},
                ]}),
                _ => json!({"content": [{"type": "text", "text": text}]}),
            }
        }
        _ => {
            let error = json!({"code": -32601, "message": "no such method"});
            return Json(json!({"jsonrpc": "2.0", "id": id, "error": error})).into_response();
        }
    };
    Json(json!({"jsonrpc": "2.0", "id": id, "result": result})).into_response()
}
