//! Invalid input produces the revision's error code and status, and the server keeps serving.

use mcp_arithmetic_server::{MAX_MESSAGE_BYTES, Server};
use reqwest::Method;
use serde_json::{Value, json};
use shared_protocol::mcp::meta_key;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};

use super::test_client::{build_fixture_server, serve_over_pipes};
use super::wire::{
    EventReader, HttpClient, STATELESS, WITH_SESSIONS, build_initialize, build_request, get_text,
    read_error, read_json,
};
use crate::support::with_deadline;

#[tokio::test]
async fn rejects_malformed_bodies_with_400() {
    let running = mcp_arithmetic_server::start().await.unwrap();
    let deeply_nested = format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"a","params":{}"#,
        "[".repeat(100_000)
    );
    for revision in [WITH_SESSIONS, STATELESS] {
        let http = HttpClient::connect(running.url(), revision).await;
        for (sent, code) in [
            (&b""[..], -32700),
            (b"{", -32700),
            (b"\"\xff\"", -32700),
            (deeply_nested.as_bytes(), -32700),
            (b"7", -32600),
            (br#"{"jsonrpc":"1.0","id":1,"method":"ping"}"#, -32600),
            (br#"{"jsonrpc":"2.0","id":1.5,"method":"ping"}"#, -32600),
            (br#"{"jsonrpc":"2.0","id":1,"method":7}"#, -32600),
            (
                br#"{"jsonrpc":"2.0","id":1,"method":"ping","params":7}"#,
                -32600,
            ),
            (
                br#"{"jsonrpc":"2.0","id":1,"method":"ping","method":"ping"}"#,
                -32600,
            ),
            (br#"["2.0",1,"ping",{}]"#, -32600),
        ] {
            let response = http
                .build_base_request(Method::POST)
                .body(sent.to_vec())
                .send()
                .await
                .unwrap();
            assert_eq!(
                read_error(response).await,
                (400, code),
                "{:.80}",
                String::from_utf8_lossy(sent)
            );
        }
        for params in [
            json!({}),
            json!({ "name": "wf_arithmetic_add", "arguments": [1, 2] }),
        ] {
            assert_eq!(
                read_error(
                    http.post_message(&http.build_request("tools/call", params))
                        .await
                )
                .await,
                (200, -32602)
            );
        }
        http.assert_add_succeeds().await;
    }
}

#[tokio::test]
async fn rejects_headers_that_mismatch_body() {
    let running = build_fixture_server().start().await.unwrap();
    let http = HttpClient::new(running.url(), STATELESS);
    let call = http.build_tool_call("test_custom_headers", json!({ "region": "west" }));
    for name in [
        "mcp-protocol-version",
        "mcp-method",
        "mcp-name",
        "mcp-param-region",
    ] {
        for value in [None, Some("2025-11-25"), Some("=?base64?!?=")] {
            assert_eq!(
                read_error(http.post_with_header(&call, name, value).await).await,
                (400, -32020),
                "{name}: {value:?}"
            );
        }
        let duplicated = http
            .build_post(&call)
            .header(name, "other")
            .send()
            .await
            .unwrap();
        assert_eq!(read_error(duplicated).await, (400, -32020), "{name} twice");
    }
    assert_eq!(
        read_error(
            http.post_with_header(&call, "mcp-param-priority", Some("1"))
                .await
        )
        .await,
        (400, -32020)
    );
    let encoded = http
        .post_with_header(&call, "mcp-param-region", Some("=?base64?d2VzdA==?="))
        .await;
    assert!(get_text(&read_json(encoded).await).contains("west"));
}

#[tokio::test]
async fn rejects_incomplete_request_metadata() {
    let running = mcp_arithmetic_server::start().await.unwrap();
    let http = HttpClient::new(running.url(), STATELESS);
    for (key, value) in [
        (meta_key::PROTOCOL_VERSION, Value::Null),
        (meta_key::PROTOCOL_VERSION, json!(2026)),
        (meta_key::CLIENT_CAPABILITIES, Value::Null),
        (meta_key::CLIENT_CAPABILITIES, json!("all")),
        (meta_key::CLIENT_INFO, json!({})),
    ] {
        let mut sum = http.build_add_call();
        sum["params"]["_meta"][key] = value;
        assert_eq!(
            read_error(http.post_message(&sum).await).await,
            (400, -32602),
            "{sum}"
        );
    }
    let mut sum = http.build_add_call();
    sum["params"]["_meta"][meta_key::PROTOCOL_VERSION] = json!("2099-01-01");
    let reply = read_json(
        http.post_with_header(&sum, "mcp-protocol-version", Some("2099-01-01"))
            .await,
    )
    .await;
    assert_eq!(reply["error"]["code"], -32022);
    assert_eq!(reply["error"]["data"]["supported"][0], "2026-07-28");

    let response = json!({ "jsonrpc": "2.0", "id": 1, "result": {} });
    assert_eq!(
        read_error(http.post_message(&response).await).await,
        (400, -32600)
    );
}

#[tokio::test]
async fn ignores_params_undefined_for_method_or_revision() {
    let running = mcp_arithmetic_server::start().await.unwrap();
    for (revision, unknown_status) in [(WITH_SESSIONS, 200), (STATELESS, 404)] {
        let http = HttpClient::connect(running.url(), revision).await;
        let mut sum = http.build_add_call();
        sum["params"]["capabilities"] = json!("x");
        sum["params"]["cursor"] = json!(5);
        assert_eq!(
            get_text(&read_json(http.post_message(&sum).await).await),
            "35"
        );
        let unknown = http.build_request("x/y", json!({ "uri": 5 }));
        assert_eq!(
            read_error(http.post_message(&unknown).await).await,
            (unknown_status, -32601)
        );

        let meta =
            json!({ meta_key::PROTOCOL_VERSION: "2099-01-01", meta_key::LOG_LEVEL: "trace" });
        sum["params"]["_meta"] = meta;
        let future = http.post_with_header(&sum, "mcp-protocol-version", Some("2099-01-01"));
        assert_eq!(read_error(future.await).await, (400, -32022));
    }
}

#[tokio::test]
async fn validates_headers_before_body() {
    let running = mcp_arithmetic_server::start().await.unwrap();
    let (http, message) = (
        HttpClient::new(running.url(), STATELESS),
        build_initialize(WITH_SESSIONS, json!({})),
    );
    for (name, value, status) in [
        ("mcp-method", "tools/list", 400),
        ("mcp-protocol-version", "junk", 400),
        ("mcp-protocol-version", "2099-01-01", 200),
    ] {
        assert_eq!(
            http.post_with_header(&message, name, Some(value))
                .await
                .status(),
            status,
            "{value}"
        );
    }

    let running = Server::builder()
        .revisions([STATELESS])
        .build()
        .start()
        .await
        .unwrap();
    let http = HttpClient::new(running.url(), WITH_SESSIONS);
    for (version, code) in [(Some("2025-11-25"), -32022), (None, -32020)] {
        let response = http
            .post_with_header(&http.build_add_call(), "mcp-protocol-version", version)
            .await;
        assert_eq!(read_error(response).await, (400, code));
    }
}

#[tokio::test]
async fn negotiates_media_type() {
    let running = build_fixture_server().start().await.unwrap();
    let http = HttpClient::connect(running.url(), WITH_SESSIONS).await;
    let (sum, logging) = (
        http.build_add_call(),
        http.build_tool_call("test_tool_with_logging", json!({})),
    );
    for accept in [
        None,
        Some("*/*"),
        Some("TEXT/event-stream;q=0.5 ,application/json"),
    ] {
        assert_eq!(
            get_text(&read_json(http.post_with_header(&sum, "accept", accept).await).await),
            "35"
        );
    }
    let mut streamed = EventReader::new(
        http.post_with_header(&sum, "accept", Some("text/event-stream"))
            .await,
    );
    assert_eq!(get_text(&streamed.read_message().await.unwrap()), "35");
    let unstreamed = http
        .post_with_header(
            &logging,
            "accept",
            Some("application/json, text/event-stream; q=0"),
        )
        .await;
    assert_eq!(
        get_text(&read_json(unstreamed).await),
        "Logged three messages."
    );

    assert_eq!(
        http.post_with_header(&sum, "accept", Some("text/html"))
            .await
            .status(),
        406
    );
    assert_eq!(
        http.post_with_header(&sum, "content-type", Some("text/plain"))
            .await
            .status(),
        415
    );
    assert_eq!(
        http.post_with_header(
            &sum,
            "content-type",
            Some("Application/JSON; charset=utf-8")
        )
        .await
        .status(),
        200
    );
    assert_eq!(
        http.build_base_request(Method::PUT)
            .send()
            .await
            .unwrap()
            .status(),
        405
    );
}

fn build_padded_ping(length: usize) -> String {
    let ping = build_request(WITH_SESSIONS, 1, "ping", json!({})).to_string();
    " ".repeat(length - ping.len()) + &ping
}

#[tokio::test]
async fn enforces_body_size_limit() {
    let running = mcp_arithmetic_server::start().await.unwrap();
    let http = HttpClient::connect(running.url(), WITH_SESSIONS).await;
    for (length, status) in [(MAX_MESSAGE_BYTES, 200), (MAX_MESSAGE_BYTES + 1, 413)] {
        let chunked = futures_util::stream::iter([std::io::Result::Ok(build_padded_ping(length))]);
        for body in [
            build_padded_ping(length).into(),
            reqwest::Body::wrap_stream(chunked),
        ] {
            assert_eq!(
                http.build_base_request(Method::POST)
                    .body(body)
                    .send()
                    .await
                    .unwrap()
                    .status(),
                status
            );
        }
    }
    http.assert_add_succeeds().await;
}

#[tokio::test]
async fn stdio_recovers_from_invalid_lines() {
    let ping = |id: &str| format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"ping"}}"#);
    let lines = [
        format!("\u{feff}{}\r", ping("123456789012345678901234567890")),
        "\r".into(),
        build_padded_ping(MAX_MESSAGE_BYTES),
        build_padded_ping(MAX_MESSAGE_BYTES + 1),
        "not JSON".into(),
        r#"{"jsonrpc":"2.0","method":"notifications/unknown"}"#.into(),
        r#"{"jsonrpc":"2.0","id":9,"result":{}}"#.into(),
        r#"{"jsonrpc":"2.0","id":9,"error":"no"}"#.into(),
        r#"{"jsonrpc":"2.0","id":2,"method":"tools/list"}"#.into(),
        ping(r#""last, with no line end""#),
    ];
    let (mut input, output) = serve_over_pipes(&Server::default(), 1 << 16);
    input.write_all(lines.join("\n").as_bytes()).await.unwrap();
    drop(input);
    let mut output = output.lines();
    for expected in [
        r#""id":123456789012345678901234567890,"result""#,
        r#""id":1,"result""#,
        "exceeds the size limit of 4 MiB",
        "-32700",
        r#"{"jsonrpc":"2.0","error":{"code":-32600"#,
        "send initialize first",
        r#""id":"last, with no line end","result""#,
    ] {
        let line = with_deadline("an output line", output.next_line())
            .await
            .unwrap()
            .unwrap();
        assert!(line.contains(expected), "{line} lacks {expected}");
    }
    assert_eq!(
        with_deadline("an output line", output.next_line())
            .await
            .unwrap(),
        None
    );
}
