//! An HTTP client and an HTTP server.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::routing::any;
use futures_util::{StreamExt, stream};
use http::StatusCode;
use mcp_agent_client::Client;
use mcp_agent_client::proxy::Proxy;
use mcp_agent_client::recording::RecordingFile;
use mcp_agent_client::transport::Settings;
use mcp_arithmetic_server::layers::Layers;
use serde_json::{Value, json};

use super::{build_call, build_post, start_proxy, start_router};
use crate::support::{
    AGENT, SERVER, ServerProcess, build_command, create_http_client, run_agent, wait_until,
};

/// Describes the request in a response with the same body.
async fn echo_request(request: Request) -> impl axum::response::IntoResponse {
    let (parts, body) = request.into_parts();
    let get = |name| parts.headers.get(name).map(|value| value.to_str().unwrap());
    let names = ["host", "origin", "x-custom", "x-key", "x-hop"];
    let seen = json!({"uri": parts.uri.to_string(), "headers": names.map(get)});
    (
        StatusCode::IM_A_TEAPOT,
        [("x-seen", seen.to_string())],
        body,
    )
}

fn read_echo(response: &reqwest::Response) -> Value {
    serde_json::from_slice(response.headers()["x-seen"].as_bytes()).unwrap()
}

#[tokio::test]
async fn relays_bytes_and_translates_only_the_addresses() {
    let server = start_router(Router::new().fallback(echo_request)).await;
    let mut settings = Settings::default();
    settings
        .headers
        .insert("x-key", "configured".parse().unwrap());
    let proxy = Proxy::new(format!("{}?a=1", server.url()).parse().unwrap()).settings(settings);
    let proxy = proxy.start().await.unwrap();
    let (origin, host) = (
        format!("http://{}", proxy.address()),
        server.address().to_string(),
    );

    let body = [&b"{ not json \xff\n"[..], &vec![b'x'; 5 << 20]].concat();
    let request = create_http_client()
        .put(format!("{}?b=2", proxy.url()))
        .body(body.clone());
    let request = request.header("origin", &origin).header("x-custom", "kept");
    let response = request
        .header("connection", "x-hop")
        .header("x-hop", "1")
        .send()
        .await
        .unwrap();
    let headers = json!([host, format!("http://{host}"), "kept", "configured", null]);
    assert_eq!(
        read_echo(&response),
        json!({"uri": "/mcp?a=1&b=2", "headers": headers})
    );
    assert_eq!(response.status(), 418);
    assert!(response.bytes().await.unwrap() == body);

    let metadata = "/.well-known/oauth-protected-resource";
    let response = create_http_client()
        .get(format!("{origin}{metadata}/api/mcp"))
        .send()
        .await
        .unwrap();
    let expected =
        json!({"uri": format!("{metadata}/mcp"), "headers": [host, null, null, null, null]});
    assert_eq!(read_echo(&response), expected);

    for (name, value) in [
        ("origin", "https://other.example"),
        ("host", "other.example"),
    ] {
        let response = create_http_client()
            .post(proxy.url())
            .header(name, value)
            .send()
            .await
            .unwrap();
        assert_eq!(response.status(), 403, "{name}");
    }
}

#[tokio::test]
async fn slow_reader_stalls_an_endless_stream_and_disconnection_ends_it() {
    let directory = tempfile::tempdir().unwrap();
    let file = RecordingFile::open(&directory.path().join("traffic.jsonl")).unwrap();
    assert_back_pressure(|proxy| proxy).await;
    assert_back_pressure(|proxy| proxy.record(file)).await;
    assert_back_pressure(|proxy| proxy.layers(Layers::default().inspect())).await;
}

/// The server and the proxy share the test's thread, so both run between two polls, whatever the load.
async fn assert_back_pressure(configure: impl FnOnce(Proxy) -> Proxy) {
    const CHUNK_BYTES: usize = 64 << 10;
    let chunk_count = Arc::new(AtomicUsize::new(0));
    let weak = Arc::downgrade(&chunk_count);
    let handler = move || {
        let counter = weak.upgrade().unwrap();
        let chunks = stream::repeat(Bytes::from(format!(
            "data: {}\n\n",
            "x".repeat(CHUNK_BYTES)
        )));
        let chunks = chunks.inspect(move |_| _ = counter.fetch_add(1, SeqCst));
        std::future::ready((
            [("content-type", "text/event-stream")],
            Body::from_stream(chunks.map(Ok::<_, Infallible>)),
        ))
    };
    let server = start_router(Router::new().route("/mcp", any(handler))).await;
    let proxy = configure(Proxy::new(server.url().parse().unwrap()));
    let proxy = proxy.start().await.unwrap();
    let mut response = create_http_client().get(proxy.url()).send().await.unwrap();
    assert!(
        response
            .chunk()
            .await
            .unwrap()
            .unwrap()
            .starts_with(b"data: x")
    );

    let (mut previous, mut unchanged_count) = (0, 0);
    wait_until("the stream to stall", || {
        let count = chunk_count.load(SeqCst);
        assert!(
            count * CHUNK_BYTES < 64 << 20,
            "the proxy buffers the stream"
        );
        unchanged_count = if std::mem::replace(&mut previous, count) == count {
            unchanged_count + 1
        } else {
            0
        };
        unchanged_count == 10
    })
    .await;
    // A stream that had failed would not continue.
    while chunk_count.load(SeqCst) == previous {
        response.chunk().await.unwrap().unwrap();
    }
    drop(response);
    wait_until("the server's stream to end", || {
        Arc::strong_count(&chunk_count) == 1
    })
    .await;
}

#[tokio::test]
async fn challenge_is_unchanged_and_redirect_stays_behind_proxy() {
    const CHALLENGE: &str = r#"Bearer resource_metadata="http://127.0.0.1:1/metadata", scope="a""#;
    let redirect = async |request: Request| {
        let location = format!(
            "http://{}/v2/mcp",
            request.headers()["host"].to_str().unwrap()
        );
        (StatusCode::TEMPORARY_REDIRECT, [("location", location)])
    };
    let challenge = async || (StatusCode::UNAUTHORIZED, [("www-authenticate", CHALLENGE)]);
    let router = Router::new()
        .route("/mcp", any(redirect))
        .route("/v2/mcp", any(challenge));
    let server = start_router(router).await;
    let proxy = start_proxy(server.url()).await;
    let response = build_post(proxy.url(), &json!({})).send().await.unwrap();
    assert_eq!(
        response.url().as_str(),
        format!("http://{}/v2/mcp", proxy.address())
    );
    assert_eq!(response.headers()["www-authenticate"], CHALLENGE);
}

#[tokio::test]
async fn unreachable_server_is_502_with_cause_and_request_id() {
    // A socket that is bound and does not listen refuses connections, and keeps its port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let proxy = start_proxy(&format!(
        "http://{}/mcp?key=hunter2-key",
        socket.local_addr().unwrap()
    ))
    .await;
    let response = build_post(proxy.url(), &build_call(7, "any", json!({})))
        .send()
        .await
        .unwrap();
    assert_eq!(response.status(), 502);
    let body: Value = response.json().await.unwrap();
    let message = body["error"]["message"].as_str().unwrap();
    assert_eq!(body["id"], 7);
    assert!(
        message.contains("could not connect") && !message.contains("hunter2"),
        "{message}"
    );
}

#[tokio::test]
async fn aborted_connection_is_aborted_for_the_client_too() {
    let layers = mcp_arithmetic_server::layers::Layers::default().fault("drop-connection");
    let server = mcp_arithmetic_server::Server::builder().layers(layers.unwrap());
    let running = server.build().start().await.unwrap();
    let proxy = start_proxy(running.url()).await;
    let request = build_post(proxy.url(), &build_call(7, "any", json!({})));
    let outcome = request.send().await;
    assert!(outcome.is_err(), "{outcome:?}");
}

#[tokio::test]
async fn proxy_to_itself_is_rejected() {
    let listener = mcp_arithmetic_server::net::Listener::bind("127.0.0.1:0")
        .await
        .unwrap();
    let proxy = Proxy::new(
        format!("localhost:{}/api/mcp", listener.address().port())
            .parse()
            .unwrap(),
    );
    assert!(
        proxy
            .serve_http(listener)
            .unwrap_err()
            .message()
            .contains("own port")
    );
}

#[tokio::test]
async fn command_injects_a_fault_and_serves_the_inspector() {
    let args = [
        "proxy",
        "--port=0",
        "--inspect",
        "--fault=tool-error:1",
        "--",
        SERVER,
        "--stdio",
    ];
    let proxy =
        ServerProcess::start(build_command(AGENT, &args).stderr(std::process::Stdio::null())).await;
    let client = Client::connect(proxy.url.parse().unwrap()).await.unwrap();
    for is_error in [true, false] {
        let result = client
            .call_tool("wf_arithmetic_add", &json!({"number1": 1, "number2": 2}))
            .await;
        assert_eq!(json!(result.unwrap())["isError"] == true, is_error);
    }
    let export = create_http_client().get(proxy.url.replace("/api/mcp", "/inspect/export.jsonl"));
    assert!(
        export
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap()
            .contains("wf_arithmetic_add")
    );
}

#[tokio::test]
async fn command_rejects_invalid_usage() {
    for (args, reason) in [
        (&["proxy"][..], "required"),
        (&["proxy", "x", "--stdio", "--port=1"], "cannot be used"),
        (&["proxy", "x", "--fault=nope"], "--list-faults"),
        (&["proxy", "x", "--timeout=1s"], "leaves this to its client"),
    ] {
        run_agent(args).await.assert_fails(2, reason);
    }
    assert!(
        run_agent(&["proxy", "--list-faults"])
            .await
            .expect_success()
            .contains("http-503")
    );
}
