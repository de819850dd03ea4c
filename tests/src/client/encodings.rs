//! Compressed response bodies.

use std::io::Write;

use axum::body::Body;
use axum::response::IntoResponse;
use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};
use futures_util::{StreamExt, stream};
use mcp_agent_client::client::{Error, ErrorKind};
use mcp_agent_client::transport::MAX_MESSAGE_BYTES;
use serde_json::json;

use super::scripted::{ScriptedServer, build_streamed_response, with_header};
use super::{assert_fails, call_tool};
use crate::support::with_deadline;

fn encode_gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn encode_zlib(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Calls a tool whose reply passes through `encode`, and has `coding` as its `Content-Encoding`.
async fn call_encoded_tool(
    coding: &'static str,
    encode: fn(&[u8]) -> Vec<u8>,
) -> Result<String, Error> {
    let server = ScriptedServer::with_handler("tools/call", move |request| {
        let body = Body::from(encode(request.build_tool_reply().to_string().as_bytes()));
        let headers = [
            ("content-type", "application/json"),
            ("content-encoding", coding),
        ];
        (headers, body).into_response()
    })
    .await;
    let outcome = call_tool(&server.connect_client().await, "add", json!({})).await;
    let requests = server.get_requests("tools/call");
    let offered = requests
        .iter()
        .map(|request| request.get_header("accept-encoding"));
    assert_eq!(Vec::from_iter(offered), ["identity"]);
    outcome
}

#[tokio::test]
async fn decodes_compressed_body_that_it_did_not_request() {
    assert_eq!(call_encoded_tool("gzip", encode_gzip).await.unwrap(), "é35");
    assert_eq!(
        call_encoded_tool("deflate", encode_zlib).await.unwrap(),
        "é35"
    );
    assert_eq!(
        call_encoded_tool("none", <[u8]>::to_vec).await.unwrap(),
        "é35"
    );
}

#[tokio::test]
async fn names_content_coding_that_it_cannot_decode() {
    let unsupported = call_encoded_tool("br", encode_gzip).await;
    assert_fails(
        unsupported,
        ErrorKind::Protocol,
        &["`Content-Encoding: br`"],
    );
    let mislabeled = call_encoded_tool("gzip", <[u8]>::to_vec).await;
    assert_fails(
        mislabeled,
        ErrorKind::Protocol,
        &["does not match its `Content-Encoding`"],
    );
}

#[tokio::test]
async fn applies_size_limit_to_decoded_bytes() {
    let encode = |_: &[u8]| {
        // The second block is valid after itself, so that it need not be compressed again.
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        let [start, block] = [(); 2].map(|()| {
            encoder.write_all(&vec![b' '; 1 << 20]).unwrap();
            encoder.flush().unwrap();
            std::mem::take(encoder.get_mut())
        });
        [start, block.repeat(MAX_MESSAGE_BYTES >> 20)].concat()
    };
    let outcome = call_encoded_tool("gzip", encode).await;
    assert_fails(
        outcome,
        ErrorKind::Protocol,
        &["exceeds the limit of 64 MiB"],
    );
}

#[tokio::test]
async fn reads_event_from_compressed_stream_that_stays_open() {
    let server = ScriptedServer::with_handler("tools/call", |request| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        write!(encoder, "data: {}\n\n", request.build_tool_reply()).unwrap();
        encoder.flush().unwrap();
        let chunks = stream::iter([encoder.get_ref().clone()]).chain(stream::pending());
        with_header("content-encoding", "gzip", build_streamed_response(chunks))
    })
    .await;
    let client = server.connect_client().await;
    let text = with_deadline("the reply", call_tool(&client, "add", json!({}))).await;
    assert_eq!(text.unwrap(), "é35");
}
