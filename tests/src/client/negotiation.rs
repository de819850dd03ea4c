//! Detection of a server's revision and transport.

use std::time::Duration;

use axum::response::Response;
use futures_util::stream;
use mcp_agent_client::client::{Client, ErrorKind};
use serde_json::json;
use shared_protocol::Revision;

use super::{
    assert_fails, call_tool,
    scripted::{
        ReceivedRequest, ScriptedServer, build_aborted_response, build_open_sse_response,
        build_response, build_sse_response, build_streamed_response, with_header,
    },
};

#[tokio::test]
async fn falls_back_to_initialize_after_any_discover_failure() {
    let responders: [fn(&ReceivedRequest) -> Response; 9] = [
        |request| request.respond_with_error(200, json!({"code": -32602, "message": "no"})),
        |_| {
            build_response(
                400,
                r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"no session"}}"#,
            )
        },
        |request| request.respond_with_result(json!({})),
        |request| {
            request.respond_with_result(json!({"supportedVersions": ["2025-11-25", "2099-01-01"]}))
        },
        |_| build_response(404, "Not Found"),
        |_| build_response(500, "<html>"),
        |_| build_response(202, ""),
        |_| build_aborted_response(),
        |_| build_open_sse_response(": idle\n\n".into()),
    ];
    for responder in responders {
        let server = ScriptedServer::with_handler("server/discover", responder).await;
        let builder = server.create_builder().timeout(Duration::from_secs(12));
        let client = builder.connect().await.unwrap();
        assert_eq!(client.server().revision, Revision::V2025_11_25);
        assert_eq!(call_tool(&client, "add", json!({})).await.unwrap(), "é35");
        client.close().await;
        assert_eq!(
            server.join_methods(),
            "server/discover initialize notifications/initialized tools/call DELETE"
        );
        for request in [
            &server.get_requests("tools/call")[0],
            &server.get_requests("DELETE")[0],
        ] {
            assert_eq!(request.get_header("mcp-session-id"), "session-1");
            assert_eq!(request.get_header("mcp-protocol-version"), "2025-11-25");
        }
        assert_fails(
            client.list_tools().await,
            ErrorKind::Unreachable,
            &["closed"],
        );
    }
}

#[tokio::test]
async fn skips_handshake_for_stateless_server() {
    let server = ScriptedServer::start_stateless(|_| None).await;
    let client = server.connect_client().await;
    call_tool(&client, "größe", json!({})).await.unwrap();
    client.close().await;
    assert_eq!(server.join_methods(), "server/discover tools/call");
    let request = &server.get_requests("tools/call")[0];
    assert_eq!(request.get_header("mcp-method"), "tools/call");
    assert_eq!(request.get_header("mcp-name"), "=?base64?Z3LDtsOfZQ==?=");
    assert_eq!(
        request.json["params"]["_meta"]["io.modelcontextprotocol/clientCapabilities"],
        json!({"extensions": {"io.modelcontextprotocol/tasks": {}}})
    );
}

#[tokio::test]
async fn waits_for_slow_discover_response_over_http() {
    let server = ScriptedServer::with_handler("server/discover", |request| {
        let reply = request.build_reply(json!({"supportedVersions": ["2026-07-28"]}));
        build_streamed_response(stream::once(async move {
            tokio::time::sleep(Duration::from_millis(2200)).await;
            format!("data: {reply}\n\n")
        }))
    })
    .await;
    let client = server.connect_client().await;
    assert_eq!(client.server().revision, Revision::V2026_07_28);
    assert_eq!(server.join_methods(), "server/discover");
}

#[tokio::test]
async fn selects_newest_common_revision() {
    let start_with_versions = |versions: &'static [&str]| {
        ScriptedServer::with_handler("server/discover", move |request| {
            request.respond_with_error(
                400,
                json!({"code": -32022, "message": "no", "data": {"supported": versions}}),
            )
        })
    };
    let server = start_with_versions(&["2025-03-26", "2025-06-18", "2099-01-01"]).await;
    assert_eq!(
        server.connect_client().await.server().revision,
        Revision::V2025_06_18
    );

    let server = start_with_versions(&["2099-01-01"]).await;
    assert_fails(
        server.create_builder().connect().await,
        ErrorKind::Protocol,
        &["supports revision 2099-01-01"],
    );
    assert_eq!(server.join_methods(), "server/discover");
}

#[tokio::test]
async fn fails_if_pinned_revision_is_unsupported() {
    let server = ScriptedServer::with_handler("initialize", |request| {
        request.respond_with_result(json!({"protocolVersion": "2025-03-26"}))
    })
    .await;
    let pinned = |revision| server.create_builder().revision(revision).connect();
    pinned(Revision::V2025_03_26).await.unwrap();
    assert_eq!(
        server.join_methods(),
        "initialize notifications/initialized"
    );
    assert_fails(
        pinned(Revision::V2025_11_25).await,
        ErrorKind::Protocol,
        &["2025-03-26, not 2025-11-25"],
    );
    assert_fails(
        pinned(Revision::V2026_07_28).await,
        ErrorKind::Rejected,
        &["server/discover", "do not pin revision 2026-07-28"],
    );
}

#[tokio::test]
async fn reports_wrong_path_and_refused_connection() {
    let server =
        ScriptedServer::start(|_| Some(build_response(404, "<h1>Nothing\n  here</h1>"))).await;
    let expected_texts = [
        &*server.url,
        "initialize: HTTP 404 Not Found: <h1>Nothing here</h1>",
        "/api/mcp",
    ];
    assert_fails(
        server.create_builder().connect().await,
        ErrorKind::Protocol,
        &expected_texts,
    );

    // Bound and not listening, so that no other test can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    let outcome = Client::connect(address.parse().unwrap()).await;
    assert_fails(
        outcome,
        ErrorKind::Unreachable,
        &[&address, "could not connect", "running"],
    );
}

#[tokio::test]
async fn rejects_cross_origin_sse_endpoint() {
    let other = ScriptedServer::start(|_| None).await;
    let endpoint = format!("event: endpoint\ndata: {}\n\n", other.url);
    let server = ScriptedServer::start(move |request| {
        Some(if request.method == "GET" {
            build_open_sse_response(endpoint.clone())
        } else {
            build_response(405, "")
        })
    })
    .await;
    assert_fails(
        server.create_builder().connect().await,
        ErrorKind::Protocol,
        &["another origin"],
    );
    assert_eq!(other.join_methods(), "");
}

#[tokio::test]
async fn detects_sse_server_that_streams_on_any_http_method() {
    let endpoint = "event: endpoint\ndata: /messages?session=1\n\n";
    let server =
        ScriptedServer::start(
            move |request| match (request.uri.path(), &*request.method) {
                ("/mcp", "GET") => Some(build_open_sse_response(endpoint.into())),
                ("/mcp", _) => Some(build_sse_response(endpoint.into())),
                _ => None,
            },
        )
        .await;
    let client = server.connect_client().await;
    assert_eq!(client.server().transport.to_string(), "HTTP+SSE");
    assert_eq!(call_tool(&client, "add", json!({})).await.unwrap(), "é35");
}

#[tokio::test]
async fn detects_rate_limited_sse_server_that_rejects_post() {
    let server =
        ScriptedServer::start(|request| {
            match (request.uri.path(), &*request.method, request.ordinal) {
                ("/mcp", "GET", 1) => Some(build_response(429, "")),
                ("/mcp", "GET", _) => Some(build_open_sse_response(
                    "event: endpoint\ndata: /messages\n\n".into(),
                )),
                ("/mcp", ..) => Some(request.respond_with_error(
                    400,
                    json!({"code": -32602, "message": "Missing sessionId"}),
                )),
                _ => None,
            }
        })
        .await;
    assert_eq!(
        server.connect_client().await.server().transport.to_string(),
        "HTTP+SSE"
    );
}

#[tokio::test]
async fn discards_session_id_of_rejected_initialize() {
    let server = ScriptedServer::with_handler("initialize", |request| match request.ordinal {
        1 => {
            let error =
                json!({"code": -32602, "message": "no", "data": {"supported": ["2025-03-26"]}});
            with_header(
                "mcp-session-id",
                "dead",
                request.respond_with_error(200, error),
            )
        }
        _ => request.respond_by_default(),
    })
    .await;
    call_tool(&server.connect_client().await, "add", json!({}))
        .await
        .unwrap();
    assert_eq!(
        server.get_requests("initialize")[1].get_header("mcp-session-id"),
        ""
    );
    assert_eq!(
        server.get_requests("tools/call")[0].get_header("mcp-session-id"),
        "session-2"
    );
}

#[tokio::test]
async fn reports_initialize_error_after_failed_sse_fallback() {
    let responders: [fn() -> Response; 2] = [
        || build_response(403, ""),
        || build_open_sse_response(": idle\n\n".into()),
    ];
    for get_responder in responders {
        let server = ScriptedServer::start(move |request| match &*request.method {
            "GET" => Some(get_responder()),
            _ => Some(request.respond_with_error(
                400,
                json!({"code": -32600, "message": "X-Workspace is required"}),
            )),
        })
        .await;
        assert_fails(
            server.create_builder().connect().await,
            ErrorKind::Rejected,
            &["X-Workspace"],
        );
    }
}
