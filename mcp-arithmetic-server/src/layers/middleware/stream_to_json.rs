//! Converts a backend's SSE reply to a JSON body.

use axum::body::Body;
use futures_util::{StreamExt, stream};
use shared_protocol::headers;
use shared_protocol::sse::Decoder;

use super::MAX_RESPONSE_BYTES;
use super::response::ResponseHead;
use crate::layers::edit::parse_json;
use crate::layers::request::is_response;

/// Returns the response in the SSE stream `body`, and sets the content type of `head` to JSON.
/// Returns the whole stream if it has no response, or if a request to the client precedes it.
pub(super) async fn convert_to_json(head: &mut ResponseHead, body: Body) -> Body {
    let mut chunks = body.into_data_stream().fuse();
    let mut decoder = Decoder::new(MAX_RESPONSE_BYTES);
    let (mut buffered, mut stream_error) = (Vec::new(), None);
    'read: while buffered.len() < MAX_RESPONSE_BYTES
        && let Some(chunk) = chunks.next().await
    {
        let Ok(chunk) = chunk else {
            stream_error = Some(chunk);
            break;
        };
        decoder.push_chunk(&chunk);
        buffered.extend_from_slice(&chunk);
        while let Ok(Some(event)) = decoder.decode_event() {
            let data = event.data.unwrap_or_default();
            let message = parse_json(&data);
            if is_response(&message) {
                head.set_header("content-type", headers::JSON);
                return data.into();
            } else if message.get("id").is_some() {
                break 'read;
            }
        }
    }
    let received = [Ok(buffered.into())].into_iter().chain(stream_error);
    Body::from_stream(stream::iter(received).chain(chunks))
}
