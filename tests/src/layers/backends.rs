//! The middleware around backends other than the reference server.

use std::convert::Infallible;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::response::Response;
use axum::routing::post;
use futures_util::stream;
use mcp_arithmetic_server::layers::{HttpOptions, Layers, Recorder};
use mcp_arithmetic_server::net::Listener;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::server::wire::{HttpClient, STATELESS};
use crate::support::with_deadline;

const PATH: &str = "/v2/rpc";

/// Responds with SSE that has CR line endings, no space after colons, multi-line data and one-byte chunks.
async fn handle_request(request: Request) -> Response {
    let body = to_bytes(request.into_body(), usize::MAX).await.unwrap();
    let id = &serde_json::from_slice::<Value>(&body).unwrap()["id"];
    let result = r#""result":{"content":[],"structuredContent":{"answer":42}}"#;
    let text =
        format!(":hello\r\rid:7\rdata:{{\"jsonrpc\":\"2.0\",\"id\":{id},\rdata:{result}}}\r\r");
    let chunks = text.into_bytes().into_iter();
    let chunks = chunks.map(|byte| Ok::<_, Infallible>(vec![byte]));
    let response = Response::builder().header("content-type", "Text/Event-Stream; charset=utf-8");
    response
        .body(Body::from_stream(stream::iter(chunks)))
        .unwrap()
}

#[tokio::test]
async fn quirks_and_faults_apply_to_a_custom_http_backend() -> anyhow::Result<()> {
    let recorder = Recorder::default();
    let layers = Layers::default()
        .quirk("redirect")?
        .quirk("text-only")?
        .quirk("sse-crlf")?
        .fault("jsonrpc/version")?
        .fault("http-503@ping")?
        .record(recorder.clone());
    let backend = Router::new().route(PATH, post(handle_request));
    let router = layers.wrap_router(backend, HttpOptions::new(PATH));
    let running = Listener::bind("127.0.0.1:0").await?.serve(router, PATH);
    let http = HttpClient::new(running.url(), STATELESS);

    let response = http.post_message(&http.build_add_call()).await;
    assert_eq!(response.url().path(), "/v2/rpc/");
    let message = json!({"id": http.build_add_call()["id"], "result": {"content": []}});
    let expected = format!(": hello\r\n\r\nid: 7\r\ndata: {message}\r\n\r\n");
    assert_eq!(response.text().await?, expected);
    let ping = http.build_request("ping", json!({}));
    assert_eq!(http.post_message(&ping).await.status(), 503);

    // The client checks also follow the configured path: these requests have no `clientInfo`.
    let record = &recorder.records()[1];
    assert_eq!(record.replies, [message.to_string()]);
    assert_eq!(record.findings[0].rule.id, "client/client-info");
    Ok(())
}

#[tokio::test]
async fn response_above_the_size_limit_is_replaced_with_502() -> anyhow::Result<()> {
    let backend = Router::new().route(PATH, post(async || vec![0_u8; (64 << 20) + 1]));
    let layers = Layers::default().quirk("text-only")?;
    let router = layers.wrap_router(backend, HttpOptions::new(PATH));
    let running = Listener::bind("127.0.0.1:0").await?.serve(router, PATH);
    let http = HttpClient::new(running.url(), STATELESS);
    let response = http.post_message(&http.build_add_call()).await;
    assert_eq!(response.status(), 502);
    assert!(response.text().await?.contains("size limit of 64 MiB"));
    Ok(())
}

#[tokio::test]
async fn quirks_and_faults_apply_to_a_custom_stdio_backend() -> anyhow::Result<()> {
    let layers = Layers::default()
        .quirk("text-only")?
        .fault("lose-reply:1")?;
    let create_call = |id| {
        format!(
            "{}\n",
            json!({"jsonrpc": "2.0", "id": id, "method": "tools/call"})
        )
    };
    let (input, mut output) = ([1, 2].map(create_call).concat(), Vec::new());
    let served = layers.wrap_stdio(input.as_bytes(), &mut output, async |input, mut output| {
        let mut lines = BufReader::new(input).lines();
        while let Some(line) = lines.next_line().await? {
            let id = &serde_json::from_str::<Value>(&line)?["id"];
            let response = format!(r#"{{ "id": {id}, "result": {{ "structuredContent": 1 }} }}"#);
            output
                .write_all(format!("{response}\r\n").as_bytes())
                .await?;
        }
        Ok(())
    });
    with_deadline("the backend to finish", served).await?;
    let expected = "{ \"id\": 2, \"result\": {} }\n";
    assert_eq!(String::from_utf8(output)?, expected);
    Ok(())
}
