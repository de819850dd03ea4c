//! JSON and server-sent event responses.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::header::CONTENT_TYPE;
use http::{HeaderValue, StatusCode};
use shared_protocol::headers::{EVENT_STREAM, JSON};
use shared_protocol::sse::KEEP_ALIVE_FRAME;
use tokio::time::timeout;

use crate::net::create_response;

/// The interval between keep-alive comments, which stop proxies from closing an idle stream.
pub const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(15);

/// Creates an event stream of `frames`, with a comment whenever it is idle.
pub fn create_sse_response(frames: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    let frames = stream::unfold(frames.boxed(), async |mut frames| {
        let frame = timeout(KEEP_ALIVE_INTERVAL, frames.next()).await;
        let frame = frame.unwrap_or(Some(KEEP_ALIVE_FRAME))?;
        Some((Ok::<_, Infallible>(frame), frames))
    });
    let headers = [
        ("content-type", EVENT_STREAM),
        ("cache-control", "no-store"),
        ("x-accel-buffering", "no"),
    ];
    (headers, Body::from_stream(frames)).into_response()
}

pub(super) fn create_json_response(status: StatusCode, body: Vec<u8>) -> Response {
    let mut response = create_response(status, Body::from(body));
    (response.headers_mut()).insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
    response
}
