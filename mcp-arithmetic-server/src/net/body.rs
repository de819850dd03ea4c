use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::limits::MAX_MESSAGE_BYTES;
use super::rejection::HttpRejection;

/// Reads a request body. Fails if the body exceeds [`MAX_MESSAGE_BYTES`], does not arrive within
/// `timeout`, or would exceed the process-wide limit on buffered bodies.
pub fn read_body(
    body: Body,
    timeout: Duration,
) -> impl Future<Output = Result<Bytes, HttpRejection>> {
    read_body_with_limit(body, timeout, MAX_MESSAGE_BYTES)
}

/// Like [`read_body`], with a size limit of `max_bytes`.
pub async fn read_body_with_limit(
    body: Body,
    timeout: Duration,
    max_bytes: usize,
) -> Result<Bytes, HttpRejection> {
    if body.size_hint().lower() > max_bytes as u64 {
        return Err(HttpRejection::from_size_limit(max_bytes));
    }
    let timed_out = |_| {
        let timeout = humantime::format_duration(timeout);
        let reason = format!("the request body did not arrive within {timeout}");
        HttpRejection::new(StatusCode::REQUEST_TIMEOUT, reason)
    };
    (tokio::time::timeout(timeout, collect_body(body, max_bytes)).await).map_err(timed_out)?
}

/// One permit per buffered byte of an incomplete body.
static BUFFERED_BYTES: Semaphore = Semaphore::const_new(64 * MAX_MESSAGE_BYTES);

async fn collect_body(mut body: Body, max_bytes: usize) -> Result<Bytes, HttpRejection> {
    let mut buffer = Vec::new();
    let mut permits: Option<SemaphorePermit> = None;
    while let Some(frame) = body.frame().await {
        let frame =
            frame.map_err(|_| HttpRejection::new(StatusCode::BAD_REQUEST, MALFORMED_BODY))?;
        let Ok(chunk) = frame.into_data() else {
            continue;
        };
        if buffer.len() + chunk.len() > max_bytes {
            return Err(HttpRejection::from_size_limit(max_bytes));
        }
        if buffer.is_empty() && body.is_end_stream() {
            return Ok(chunk);
        }
        let permit = (BUFFERED_BYTES.try_acquire_many(chunk.len() as u32)).map_err(|_| {
            HttpRejection::new(StatusCode::SERVICE_UNAVAILABLE, BUFFER_LIMIT_REACHED)
        })?;
        match &mut permits {
            Some(permits) => permits.merge(permit),
            None => permits = Some(permit),
        }
        buffer.extend_from_slice(&chunk);
    }
    Ok(buffer.into())
}

const MALFORMED_BODY: &str = "the request body is truncated or has invalid framing";
const BUFFER_LIMIT_REACHED: &str =
    "reached the memory limit for incomplete request bodies; retry later";
