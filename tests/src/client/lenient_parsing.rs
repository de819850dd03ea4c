//! Malformed replies: unambiguous ones are accepted, and the others are errors.

use axum::response::Response;
use futures_util::{StreamExt, stream};
use mcp_agent_client::client::ErrorKind;
use serde_json::json;

use super::{
    assert_fails, call_tool,
    scripted::{
        ReceivedRequest, ScriptedServer, build_open_sse_response, build_response,
        build_sse_response, build_streamed_response, with_header,
    },
};

type Responder = fn(&ReceivedRequest) -> Response;

fn format_reply_with_id(request: &ReceivedRequest, id: serde_json::Value) -> String {
    let mut reply = request.build_tool_reply();
    reply["id"] = id;
    reply.to_string()
}

#[tokio::test]
async fn parses_reply_in_any_framing() {
    let responders: &[(&str, Responder)] = &[
        ("CRLF, comments, priming", |request| {
            build_sse_response(format!(
                ": hi\r\n\r\nid: 1\r\ndata:\r\n\r\ndata: {}\r\n\r\n",
                request.build_tool_reply()
            ))
        }),
        ("several data lines", |request| {
            build_sse_response(format!(
                "data: {}\n\n",
                format!("{:#}", request.build_tool_reply()).replace('\n', "\ndata: ")
            ))
        }),
        ("a byte at a time", |request| {
            build_streamed_response(
                stream::iter(format!("data: {}\n\n", request.build_tool_reply()).into_bytes())
                    .map(|byte| vec![byte]),
            )
        }),
        ("left open", |request| {
            build_open_sse_response(format!("data: {}\n\n", request.build_tool_reply()))
        }),
        ("no closing blank line", |request| {
            build_sse_response(format!("data: {}", request.build_tool_reply()))
        }),
        ("heartbeats", |request| {
            build_sse_response(format!(
                "data: ping\n\nevent: beat\ndata: {{}}\n\ndata: {}\n\n",
                request.build_tool_reply()
            ))
        }),
        ("reply to another request first", |request| {
            build_sse_response(format!(
                "data: {{\"jsonrpc\":\"2.0\",\"id\":999,\"result\":{{}}}}\n\ndata: {}\n\n",
                request.build_tool_reply()
            ))
        }),
        ("events as plain text", |request| {
            build_response(
                200,
                &format!("event: message\ndata: {}\n\n", request.build_tool_reply()),
            )
        }),
        ("JSON as events", |request| {
            build_sse_response(request.build_tool_reply().to_string())
        }),
        ("JSON with a byte order mark", |request| {
            build_response(201, &format!("\u{feff}{}", request.build_tool_reply()))
        }),
        ("a batch of one", |request| {
            build_response(200, &format!("[{}]", request.build_tool_reply()))
        }),
        ("the id as a string", |request| {
            build_response(
                200,
                &format_reply_with_id(request, request.json["id"].to_string().into()),
            )
        }),
        ("a null id", |request| {
            build_response(200, &format_reply_with_id(request, json!(null)))
        }),
        ("extra nulls", |request| {
            let block = json!({"type": "text", "text": "é35", "annotations": null});
            request.respond_with_result(json!({"content": [block], "isError": null, "_meta": null}))
        }),
    ];
    for &(name, responder) in responders {
        let server = ScriptedServer::with_handler("tools/call", responder).await;
        let outcome = call_tool(&server.connect_client().await, "pay", json!({})).await;
        assert_eq!(
            outcome.map_err(|error| error.to_string()),
            Ok("é35".into()),
            "{name}"
        );
    }
}

#[tokio::test]
async fn ignores_response_to_notification() {
    let responders: [Responder; 5] = [
        |_| build_response(200, "{}"),
        |_| build_response(204, ""),
        |request| request.respond_with_error(200, json!({"code": -32601, "message": "no"})),
        |_| build_response(400, "no"),
        |_| build_open_sse_response(": open\n\n".into()),
    ];
    for responder in responders {
        let server = ScriptedServer::with_handler("notifications/initialized", responder).await;
        assert_eq!(
            call_tool(&server.connect_client().await, "pay", json!({}))
                .await
                .unwrap(),
            "é35"
        );
    }
}

#[tokio::test]
async fn accepts_malformed_capabilities_and_server_info() {
    let server = ScriptedServer::with_handler("initialize", |request| {
        request.respond_with_result(json!({
            "capabilities": {"tools": true, "prompts": [], "logging": false},
            "serverInfo": {"name": "a", "version": 1},
        }))
    })
    .await;
    let description = server.connect_client().await.server();
    assert_eq!(
        json!(description.capabilities),
        json!({"tools": {}, "prompts": {}})
    );
    assert_eq!(description.info.as_ref().unwrap().name, "a");
}

#[tokio::test]
async fn quotes_ambiguous_response_in_error() {
    let responders: &[(Responder, ErrorKind, &str)] = &[
        (
            |request| {
                request.respond_with_error(
                    400,
                    json!({"code": -32000, "message": "could not initialize the card session"}),
                )
            },
            ErrorKind::Rejected,
            "card",
        ),
        (
            |request| build_response(200, &format_reply_with_id(request, json!(999))),
            ErrorKind::Protocol,
            "999",
        ),
        (
            |_| build_response(200, "<html>Sign in</html>"),
            ErrorKind::Protocol,
            "<html>Sign in",
        ),
        (
            |_| build_response(202, ""),
            ErrorKind::Protocol,
            "an empty body",
        ),
        (
            |request| build_response(200, &request.build_tool_reply().to_string()[..30]),
            ErrorKind::Protocol,
            "contains no reply",
        ),
        (
            |request| {
                build_response(
                    200,
                    &json!({"jsonrpc": "2.0", "id": request.json["id"]}).to_string(),
                )
            },
            ErrorKind::Protocol,
            "neither",
        ),
        (
            |request| request.respond_with_error(500, json!({"code": -32603, "message": "boom"})),
            ErrorKind::Rejected,
            "boom",
        ),
        (
            |request| {
                request.respond_with_error(400, json!({"code": -32000, "message": "declined"}))
            },
            ErrorKind::Rejected,
            "declined",
        ),
        (
            |_| build_response(403, "not you"),
            ErrorKind::Unauthorized,
            "not you",
        ),
        (
            |_| with_header("location", "/other", build_response(302, "")),
            ErrorKind::Protocol,
            "/other",
        ),
    ];
    for &(responder, kind, expected_text) in responders {
        let server = ScriptedServer::with_handler("tools/call", responder).await;
        let outcome = call_tool(&server.connect_client().await, "pay", json!({})).await;
        assert_fails(
            outcome,
            kind,
            &[&server.url, "tools/call pay", expected_text],
        );
        assert_eq!(
            server.get_requests("tools/call").len(),
            1,
            "{expected_text}"
        );
    }
}

#[tokio::test]
async fn rejects_body_over_size_limit() {
    for content_type in ["application/json", "text/event-stream"] {
        let server = ScriptedServer::with_handler("tools/call", move |_| {
            with_header(
                "content-type",
                content_type,
                build_streamed_response(stream::repeat(vec![b'x'; 1 << 20])),
            )
        })
        .await;
        let outcome = call_tool(&server.connect_client().await, "add", json!({})).await;
        assert_fails(outcome, ErrorKind::Protocol, &["limit of 64 MiB"]);
    }
}

#[tokio::test]
async fn follows_same_origin_redirect_once() {
    let server = ScriptedServer::start(|request| {
        (request.uri == "/mcp").then(|| with_header("location", "/mcp/", build_response(307, "")))
    })
    .await;
    assert_eq!(
        call_tool(&server.connect_client().await, "pay", json!({}))
            .await
            .unwrap(),
        "é35"
    );
    assert_eq!(server.get_requests("tools/call").len(), 1);
}
