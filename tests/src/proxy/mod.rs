//! Tests of the proxy, its recordings, and `check --recording`.

#[cfg(unix)]
mod bridge;
mod check_recording;
mod conformance;
mod detection;
mod http;
mod inspector;
mod recording;
mod redaction;
#[cfg(unix)]
mod signals;
#[cfg(unix)]
mod stdio;
mod stdio_ordering;
mod tasks;

use axum::Router;
use mcp_agent_client::proxy::{Proxy, RunningProxy};
use mcp_agent_client::transport::{CommandLine, Target};
use mcp_arithmetic_server::Running;
use mcp_arithmetic_server::net::Listener;
use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};

use crate::support::{SERVER, create_http_client};

const SESSION_REVISION: &str = "2025-11-25";
const STATELESS_REVISION: &str = "2026-07-28";

async fn start_proxy(target: &str) -> RunningProxy {
    Proxy::new(target.parse().unwrap()).start().await.unwrap()
}

/// Serves `router` as a server whose MCP endpoint is `/mcp`.
async fn start_router(router: Router) -> Running {
    Listener::bind("127.0.0.1:0")
        .await
        .unwrap()
        .serve(router, "/mcp")
}

fn create_stdio_target(flags: &[&str]) -> Target {
    Target::Stdio(CommandLine::new(SERVER, &[&["--stdio"], flags].concat()))
}

fn build_initialize() -> Value {
    let params = json!({"protocolVersion": SESSION_REVISION, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}});
    json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params})
}

fn build_call(id: u64, tool: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
}

fn make_stateless(mut message: Value) -> Value {
    let meta = &mut message["params"]["_meta"];
    meta["io.modelcontextprotocol/protocolVersion"] = STATELESS_REVISION.into();
    meta["io.modelcontextprotocol/clientCapabilities"] = json!({});
    message
}

/// Builds a POST of `message`, with the mirrored headers if it is stateless.
fn build_post(url: &str, message: &Value) -> RequestBuilder {
    let request = create_http_client().post(url).json(message);
    let request = request.header("accept", "application/json, text/event-stream");
    let params = &message["params"];
    if params["_meta"]["io.modelcontextprotocol/protocolVersion"].is_null() {
        return request;
    }
    let request = (request.header("mcp-protocol-version", STATELESS_REVISION))
        .header("mcp-method", message["method"].as_str().unwrap());
    match params["name"].as_str() {
        Some(name) => request.header("mcp-name", name),
        None => request,
    }
}

/// Returns the messages of a JSON body or of an event stream.
async fn read_messages(response: Response) -> Vec<Value> {
    let text = response.text().await.unwrap();
    if let Ok(message) = serde_json::from_str(&text) {
        return vec![message];
    }
    let data = text.lines().filter_map(|line| line.strip_prefix("data: "));
    data.map(|data| serde_json::from_str(data).unwrap())
        .collect()
}
