//! Records an HTTP exchange while its response is relayed.

use std::mem::take;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::body::{Body, HttpBody};
use axum::response::Response;
use bytes::Bytes;
use http::HeaderValue;
use http::header::CONTENT_ENCODING;
use hyper::body::{Frame, SizeHint};
use shared_protocol::headers::SESSION_ID;
use shared_protocol::sse::Decoder;
use shared_protocol::transcript::{self, Event, RequestHead, ResponseHead, SseFrame, StreamEnd};

use super::events::is_event_stream;
use super::http_client::convert_connection_error;
use crate::Error;
use crate::recording::ConnectionWriter;
use crate::transport::MAX_MESSAGE_BYTES;

/// Dropping it before the end of the response records that the client abandoned the exchange.
pub(super) struct ExchangeCapture {
    writer: Arc<ConnectionWriter>,
    number: usize,
    session: Option<HeaderValue>,
    state: State,
}

enum State {
    Body(Vec<u8>),
    Events(Box<Decoder>),
    Ended,
}

struct CapturedBody {
    body: Body,
    capture: ExchangeCapture,
}

impl ExchangeCapture {
    pub(super) fn new(writer: &Arc<ConnectionWriter>, request: &http::Request<Bytes>) -> Self {
        let this = Self {
            writer: writer.clone(),
            number: writer.allocate_exchange(),
            session: request.headers().get(SESSION_ID).cloned(),
            state: State::Body(Vec::new()),
        };
        let head = RequestHead {
            method: request.method().as_str().into(),
            url: Some(request.uri().to_string()),
            headers: request.headers().clone(),
        };
        let request = transcript::Request::new(Some(head), request.body().clone());
        this.append_event(Event::Request(request));
        this
    }

    pub(super) fn capture_result(
        mut self,
        result: Result<Response, Error>,
    ) -> Result<Response, Error> {
        let fail = |error: &Error| self.end_exchange(StreamEnd::Failed(error.message().into()));
        let response = result.inspect_err(fail)?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        self.session = headers.get(SESSION_ID).cloned().or(self.session.take());
        let is_compressed = (headers.get(CONTENT_ENCODING))
            .is_some_and(|coding| coding != "identity" && coding != "none");
        self.append_event(Event::Head(ResponseHead { status, headers }));
        if is_compressed {
            let reason = "a compressed body cannot be redacted, so it was not recorded";
            self.end_exchange(StreamEnd::TooLarge(reason.into()));
        } else if response.body().is_end_stream() {
            self.end_exchange(StreamEnd::Closed);
        } else if is_event_stream(&response) {
            self.state = State::Events(Decoder::new(MAX_MESSAGE_BYTES).into());
        }
        let capture = self;
        Ok(response.map(|body| Body::new(CapturedBody { body, capture })))
    }

    fn push_chunk(&mut self, chunk: &[u8]) {
        let is_too_large = match &mut self.state {
            State::Body(body) => {
                body.extend_from_slice(chunk);
                body.len() > MAX_MESSAGE_BYTES
            }
            State::Events(decoder) => {
                decoder.push_chunk(chunk);
                loop {
                    let event = match decoder.decode_event() {
                        Ok(Some(event)) => Event::Sse(SseFrame::from(event)),
                        result => break result.is_err(),
                    };
                    (self.writer).append_event(Some(self.number), self.session.as_ref(), event);
                }
            }
            State::Ended => false,
        };
        if is_too_large {
            let error = Error::too_large(MAX_MESSAGE_BYTES);
            self.end_exchange(StreamEnd::TooLarge(error.message().into()));
        }
    }

    fn end_exchange(&mut self, end: StreamEnd) {
        let remainder = match &mut self.state {
            State::Ended => return,
            _ if end != StreamEnd::Closed => None,
            State::Body(body) => Some(Event::Body(take(body).into())),
            State::Events(decoder) => {
                (decoder.take_partial_data()).map(|data| Event::UnterminatedSse(data.into()))
            }
        };
        self.state = State::Ended;
        for event in remainder.into_iter().chain([Event::End(end)]) {
            self.append_event(event);
        }
    }

    fn append_event(&self, event: Event) {
        (self.writer).append_event(Some(self.number), self.session.as_ref(), event);
    }
}

impl Drop for ExchangeCapture {
    fn drop(&mut self) {
        self.end_exchange(StreamEnd::Abandoned);
    }
}

impl HttpBody for CapturedBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        let Self { body, capture } = &mut *self;
        let frame = ready!(Pin::new(&mut *body).poll_frame(cx));
        match &frame {
            Some(Ok(frame)) => capture.push_chunk(frame.data_ref().map_or(&[], |data| data)),
            Some(Err(error)) => {
                let error = convert_connection_error(error);
                capture.end_exchange(StreamEnd::Failed(error.message().into()));
            }
            None => {}
        }
        // A body of known length is not polled after its last chunk.
        if frame.is_none() || body.is_end_stream() {
            capture.end_exchange(StreamEnd::Closed);
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
