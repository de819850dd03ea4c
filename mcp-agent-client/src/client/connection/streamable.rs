//! [Streamable HTTP](https://modelcontextprotocol.io/specification/2025-11-25/basic/transports#streamable-http),
//! for both handshake and stateless revisions.

use std::{sync::Arc, time::Duration};

use futures_util::FutureExt;

use serde_json::value::RawValue;
use shared_protocol::{mcp::method, sse};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{
    Connection, Endpoint, OutgoingRequest, RequestFailure, RequestResult, RetryClass, Writer,
};
use crate::client::{Error, ErrorKind, incoming::Outcome, result_type::ResultType};
use crate::transport::{EventStream, HttpResponse, MAX_MESSAGE_BYTES};

/// The reconnection delay, unless the server sets `retry`.
const DEFAULT_RETRY_DELAY: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
const MAX_FAILED_RESUMPTIONS: u32 = 3;
/// How long a stream is drained after its reply, so that its connection can be reused.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(250);
/// Some servers send a stream's headers only with its first event.
const STREAM_HEADERS_TIMEOUT: Duration = Duration::from_millis(500);

/// The resumption state of a stream, preserved across reconnections.
#[derive(Default)]
struct StreamPosition {
    last_event_id: Option<String>,
    retry: Option<Duration>,
}

impl Connection {
    /// Keeps the GET stream open until the returned token is cancelled. Returns `None` if rejected.
    pub(crate) async fn spawn_get_stream(self: &Arc<Self>) -> Option<CancellationToken> {
        let (connection, token) = (self.clone(), self.closed.child_token());
        let (opened, is_open) = oneshot::channel();
        let listen = async move {
            if let Writer::Streamable(endpoint) = &connection.writer {
                connection.run_get_stream(endpoint, opened).await;
            }
        };
        tokio::spawn(token.clone().run_until_cancelled_owned(listen));
        let is_rejected = matches!(timeout(STREAM_HEADERS_TIMEOUT, is_open).await, Ok(Err(_)));
        (!is_rejected).then_some(token)
    }

    pub(super) async fn send_streamable_request<T: ResultType>(
        self: &Arc<Self>,
        endpoint: &Endpoint,
        request: OutgoingRequest<'_>,
    ) -> RequestResult<T> {
        let OutgoingRequest { id, call, template } = request;
        let response = endpoint.post_request(request).await?;
        if !response.status().is_success() {
            return Err(Box::pin(endpoint.classify_rejection(response, id)).await);
        }
        if call.method == method::INITIALIZE {
            endpoint.store_session_id(&response);
        }
        if response.is_event_stream() {
            let resume_endpoint = template.revision.has_sessions().then_some(endpoint);
            return Box::pin(self.read_stream(response, id, resume_endpoint)).await;
        }
        let status = response.status();
        let body = response.read_body().await?;
        let outcome = self.find_reply_in_body(&body, id).ok_or_else(|| {
            let excerpt = self.context.format_excerpt(&body);
            let message = format!("HTTP {status} contains no reply to request {id}: {excerpt}");
            Error::protocol(message)
                .with_hint("check that the URL is the server's MCP endpoint, such as /mcp")
        });
        Ok(outcome.flatten()?)
    }

    /// A body belongs to one request, so an error with any id, or a result without an id, matches.
    fn find_reply_in_body<T: ResultType>(
        self: &Arc<Self>,
        body: &[u8],
        id: u64,
    ) -> Option<Outcome<T>> {
        if body.trim_ascii_start().starts_with(b"{") {
            return self.find_reply(body, id);
        }
        // The body may be an event stream with the wrong `Content-Type`.
        let mut decoder = sse::Decoder::new(MAX_MESSAGE_BYTES);
        decoder.push_chunk(body);
        decoder.push_chunk(b"\n\n");
        std::iter::from_fn(|| decoder.decode_event().ok()?)
            .find_map(|event| self.find_reply(&event.data?, id))
            .or_else(|| self.find_reply(body, id))
    }

    fn find_reply<T: ResultType>(self: &Arc<Self>, bytes: &[u8], id: u64) -> Option<Outcome<T>> {
        if let Some(result) = T::parse_well_formed(bytes, id) {
            return Some(Ok(result));
        }
        let mut found = None;
        self.dispatch_messages(bytes, |reply| {
            let is_match = match reply.parse_id() {
                Some(replied_to) => replied_to == id,
                None => reply.id.is_none() || reply.outcome.is_err(),
            };
            if is_match {
                found = Some(reply.outcome.map(T::from));
            }
        });
        found
    }

    async fn read_stream<T: ResultType>(
        self: &Arc<Self>,
        response: HttpResponse,
        id: u64,
        resume_endpoint: Option<&Endpoint>,
    ) -> RequestResult<T> {
        let (mut events, mut position) = (response.into_events(), StreamPosition::default());
        loop {
            let failure = match self.read_events(&mut events, &mut position, Some(id)).await {
                Ok(Some(outcome)) => {
                    drain_stream(events);
                    return Ok(outcome?);
                }
                Ok(None) => RequestFailure::new(
                    Error::protocol("the event stream ended before the reply"),
                    RetryClass::Interrupted(Duration::ZERO),
                ),
                Err(failure) if failure.is_interrupted() => failure,
                Err(failure) => return Err(failure),
            };
            let Some(endpoint) = resume_endpoint else {
                return Err(failure);
            };
            events = self.resume_stream(endpoint, &position, failure).await?;
        }
    }

    /// Reads events until the reply to `id` arrives or the stream ends.
    async fn read_events<T: ResultType>(
        self: &Arc<Self>,
        events: &mut EventStream,
        position: &mut StreamPosition,
        id: Option<u64>,
    ) -> RequestResult<Option<Outcome<T>>> {
        let receive = |data: &[u8]| match id {
            Some(id) => self.find_reply(data, id),
            None => {
                self.dispatch_messages(data, |_| {});
                None
            }
        };
        loop {
            let next = events.read_event().await;
            // `retry` applies even if its event is never terminated.
            position.retry = events.pending_retry().or(position.retry);
            let Some(event) = next? else {
                break;
            };
            if event.name.as_deref() == Some("endpoint") {
                let error = Error::new(ErrorKind::Protocol, "the server uses HTTP+SSE");
                return Err(RequestFailure::new(error, RetryClass::ProtocolMismatch));
            }
            position.retry = event.retry.or(position.retry);
            if let Some(event_id) = event.id {
                position.last_event_id = Some(event_id).filter(|id| !id.is_empty());
            }
            if let Some(outcome) = event.data.and_then(|data| receive(&data)) {
                return Ok(Some(outcome));
            }
        }
        Ok(events.take_partial_data().and_then(|data| receive(&data)))
    }

    async fn run_get_stream(self: &Arc<Self>, endpoint: &Endpoint, opened: oneshot::Sender<()>) {
        let (mut opened, mut position) = (Some(opened), StreamPosition::default());
        let (mut backoff, max_wait) = (DEFAULT_RETRY_DELAY, self.context.options.timeout);
        let mut has_gap = false;
        loop {
            let last_event_id = position.last_event_id.as_deref();
            match endpoint.open_stream(last_event_id, max_wait).await {
                Ok(response) if response.status().is_success() && response.is_event_stream() => {
                    opened.take().map(|opened| opened.send(()));
                    if std::mem::take(&mut has_gap) {
                        self.context.subscribers.report_gap();
                    }
                    let started = tokio::time::Instant::now();
                    let events = &mut response.into_events();
                    let reading = self.read_events::<Box<RawValue>>(events, &mut position, None);
                    let _ = reading.await;
                    if started.elapsed() > backoff {
                        backoff = DEFAULT_RETRY_DELAY;
                    }
                }
                _ if opened.is_some() => return,
                // The session may still be valid although the server rejects `Last-Event-ID`.
                Ok(response) if response.status() == 400 && last_event_id.is_some() => {
                    (position.last_event_id, has_gap) = (None, true);
                }
                Ok(response) if matches!(response.status().as_u16(), 400 | 404 | 410) => {
                    return self.closed.cancel();
                }
                Ok(response) if response.status() == 405 => return,
                _ => {}
            }
            sleep(position.retry.unwrap_or_default().max(backoff)).await;
            backoff = (backoff * 2).min(MAX_BACKOFF);
        }
    }

    /// [Resumes a stream](https://modelcontextprotocol.io/specification/2025-11-25/basic/transports#resumability-and-redelivery),
    /// or returns `failure` if that is impossible.
    async fn resume_stream(
        &self,
        endpoint: &Endpoint,
        position: &StreamPosition,
        failure: RequestFailure,
    ) -> RequestResult<EventStream> {
        let last_event_id = position.last_event_id.as_deref();
        if last_event_id.is_none() {
            return Err(failure);
        }
        let (mut last_error, max_wait) = (String::new(), self.context.options.timeout);
        for _ in 0..MAX_FAILED_RESUMPTIONS {
            sleep(position.retry.unwrap_or(DEFAULT_RETRY_DELAY)).await;
            match endpoint.open_stream(last_event_id, max_wait).await {
                Ok(response) if response.status().is_success() && response.is_event_stream() => {
                    return Ok(response.into_events());
                }
                Ok(response) => {
                    last_error = format!("HTTP {}", response.status());
                    if !matches!(response.status().as_u16(), 409 | 500..) {
                        break;
                    }
                }
                Err(error) => last_error = error.to_string(),
            }
        }
        let cause = failure.error.message();
        let message = format!("{cause}; resuming the stream failed: {last_error}");
        let error = failure.error.with_message(message);
        Err(RequestFailure { error, ..failure })
    }
}

/// Dropping an unfinished body would close its connection, and the next call would need a new one.
fn drain_stream(mut events: EventStream) {
    if !matches!(events.read_event().now_or_never(), Some(Ok(None) | Err(_))) {
        tokio::spawn(timeout(DRAIN_TIMEOUT, async move {
            while let Ok(Some(_)) = events.read_event().await {}
        }));
    }
}
