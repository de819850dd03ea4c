//! Reads the messages in the body of a response.

use std::time::Duration;

use axum::body::{Body, BodyDataStream};
use axum::response::Response;
use bytes::Bytes;
use futures_util::StreamExt;
use http::header::CONTENT_TYPE;
use shared_protocol::headers::{EVENT_STREAM, is_media_type};
use shared_protocol::sse::{Decoder, Event};

use super::http_client::convert_connection_error;
use super::message::list_response_ids;
use crate::Error;
use crate::transport::MAX_MESSAGE_BYTES;

pub(super) struct EventReader {
    chunks: BodyDataStream,
    decoder: Decoder,
}

pub(super) fn is_event_stream(response: &Response) -> bool {
    (response.headers().get(CONTENT_TYPE)).is_some_and(|value| is_media_type(value, EVENT_STREAM))
}

/// Returns the data of `event` if it has the type of a message and is not blank.
pub(super) fn get_message_data(event: Event) -> Option<Vec<u8>> {
    let is_message = matches!(event.name.as_deref(), None | Some("" | "message"));
    (event.data).filter(|data| is_message && !data.trim_ascii().is_empty())
}

pub(super) async fn read_body(body: Body) -> Result<Bytes, Error> {
    (axum::body::to_bytes(body, MAX_MESSAGE_BYTES).await)
        .map_err(|error| convert_connection_error(&error))
}

/// Returns the body, or the first JSON-RPC response of a stream.
pub(super) async fn read_final_message(response: Response) -> Option<Bytes> {
    if !is_event_stream(&response) {
        return read_body(response.into_body()).await.ok();
    }
    let mut events = EventReader::new(response);
    loop {
        let data = get_message_data(events.read_event().await.ok()??).unwrap_or_default();
        if !list_response_ids(&data).is_empty() {
            return Some(data.into());
        }
    }
}

impl EventReader {
    pub(super) fn new(response: Response) -> Self {
        Self {
            chunks: response.into_body().into_data_stream(),
            decoder: Decoder::new(MAX_MESSAGE_BYTES),
        }
    }

    /// Waits briefly for the end of the stream, so that its connection can be reused.
    pub(super) async fn discard_remainder(self) {
        let _ = tokio::time::timeout(Duration::from_secs(1), self.chunks.count()).await;
    }

    /// The next event, or `None` when the body ends. Cancel-safe.
    pub(super) async fn read_event(&mut self) -> Result<Option<Event>, Error> {
        loop {
            let event = self.decoder.decode_event();
            if let Some(event) = event.map_err(|error| Error::too_large(error.limit))? {
                return Ok(Some(event));
            }
            let Some(chunk) = self.chunks.next().await else {
                return Ok(None);
            };
            let chunk = chunk.map_err(|error| convert_connection_error(&error))?;
            self.decoder.push_chunk(&chunk);
        }
    }
}
