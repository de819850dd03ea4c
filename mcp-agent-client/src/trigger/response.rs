//! Builds the response for an answer. A large answer is serialized as the client reads it.

use std::convert::Infallible;
use std::mem;

use axum::body::Body;
use axum::response::{IntoResponse, Json, Response};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use http::header::CONTENT_TYPE;

use crate::agent::{Answer, AnswerValue, Step, spawn_blocking_cancellable};

/// An answer that occupies more than this is streamed.
const MAX_BUFFERED_BYTES: usize = 16 << 10;
/// The connection copies each chunk into a buffer that never shrinks.
const CHUNK_BYTES: usize = 64 << 10;

/// `resources` is the task's memory account and permit, which are kept until the body has been read.
pub(super) fn build_response(
    answer: Answer,
    is_text: bool,
    resources: impl Send + 'static,
) -> Response {
    let value_bytes = match &answer.value {
        AnswerValue::Number(number) => number.estimate_byte_size(),
        AnswerValue::Text(text) => text.len(),
    };
    let step_bytes: usize = answer.steps.iter().map(Step::estimate_memory).sum();
    let is_small = value_bytes + step_bytes <= MAX_BUFFERED_BYTES;
    match (is_small, is_text) {
        (true, true) => answer.to_string().into_response(),
        (true, false) => Json(answer).into_response(),
        (false, true) => {
            let parts = stream::iter([answer.to_string().into_bytes()]);
            stream_parts("text/plain; charset=utf-8", parts, resources)
        }
        (false, false) => stream_parts("application/json", serialize_lazily(answer), resources),
    }
}

fn stream_parts(
    content_type: &'static str,
    parts: impl Stream<Item = Vec<u8>> + Send + 'static,
    resources: impl Send + 'static,
) -> Response {
    let chunks = parts.flat_map(move |part| {
        let _retained_resources = &resources;
        let part = Bytes::from(part);
        let offsets = (0..part.len()).step_by(CHUNK_BYTES);
        stream::iter(offsets.map(move |offset| {
            Ok::<_, Infallible>(part.slice(offset..part.len().min(offset + CHUNK_BYTES)))
        }))
    });
    ([(CONTENT_TYPE, content_type)], Body::from_stream(chunks)).into_response()
}

/// Serializes `answer` in parts, on the blocking pool because a step can contain 30,000 digits.
fn serialize_lazily(mut answer: Answer) -> impl Stream<Item = Vec<u8>> + Send {
    const SERIALIZABLE: &str = "an answer is serializable";
    let steps = mem::take(&mut answer.steps).into_iter().enumerate();
    // `steps` is the last member, so its elements go before the closing `]}`.
    let mut head = serde_json::to_vec(&answer).expect(SERIALIZABLE);
    let tail = head.split_off(head.len() - "]}".len());
    let middle = stream::unfold(steps, |mut steps| {
        spawn_blocking_cancellable(move |_| {
            let mut part = Vec::new();
            while part.len() < CHUNK_BYTES
                && let Some((index, step)) = steps.next()
            {
                part.extend((index > 0).then_some(b','));
                serde_json::to_writer(&mut part, &step).expect(SERIALIZABLE);
            }
            (!part.is_empty()).then_some((part, steps))
        })
    });
    stream::iter([head])
        .chain(middle)
        .chain(stream::iter([tail]))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[tokio::test]
    async fn streamed_body_retains_resources_until_it_is_read() {
        let text = "x".repeat(3 * CHUNK_BYTES);
        for is_text in [true, false] {
            let answer = Answer {
                value: AnswerValue::Text(text.clone()),
                verified: false,
                steps: Vec::new(),
            };
            let expected = if is_text {
                text.clone()
            } else {
                serde_json::to_string(&answer).unwrap()
            };
            let resources = Arc::new(());
            let body = build_response(answer, is_text, resources.clone()).into_body();
            let (mut chunks, mut received) = (body.into_data_stream(), Vec::new());
            while let Some(chunk) = chunks.next().await {
                assert_eq!(Arc::strong_count(&resources), 2);
                received.extend(chunk.unwrap());
            }
            drop(chunks);
            assert_eq!(Arc::strong_count(&resources), 1);
            assert_eq!(received, expected.as_bytes());
        }
    }
}
