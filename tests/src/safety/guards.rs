//! The inspector and `--per-url` do not bypass the server's key or its `Origin` check.

use serde_json::json;

use crate::support::{SERVER, ServerProcess, build_command, create_http_client};

#[tokio::test]
async fn inspector_requires_server_key() {
    let mut server = build_command(SERVER, &["--port", "0", "--auth", "--inspect"]);
    let server = ServerProcess::start(server.env("MCP_SERVER_KEY", "key-1")).await;
    for path in ["/inspect", "/inspect/events", "/inspect/export.jsonl"] {
        let get = || create_http_client().get(server.url.replace("/api/mcp", path));
        for (request, expected) in [
            (get(), 401),
            (get().bearer_auth("key-2"), 401),
            (get().basic_auth("key-1", Some("")), 401),
            (get().bearer_auth("key-1"), 200),
            (get().basic_auth("anyone", Some("key-1")), 200),
        ] {
            assert_eq!(request.send().await.unwrap().status(), expected, "{path}");
        }
    }
}

#[tokio::test]
async fn per_url_fault_cannot_disable_origin_check() {
    let server = ServerProcess::start_server(&["--per-url"]).await;
    let client = json!({"name": "a", "version": "1"});
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    let initialize = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params});
    for (fault, origin, expected) in [
        ("http/origin", "http://foreign.invalid", 403),
        (
            "http/origin/prefix",
            "http://localhost.foreign.invalid",
            403,
        ),
        ("http/origin", "http://localhost", 200),
    ] {
        let request = create_http_client()
            .post(format!("{}?fault={fault}", server.url))
            .header("origin", origin);
        assert_eq!(
            request.json(&initialize).send().await.unwrap().status(),
            expected,
            "{fault}"
        );
    }
}
