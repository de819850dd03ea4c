//! The I/O of one HTTP exchange, including retries and stream resumption.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use shared_protocol::headers;
use shared_protocol::transcript::{Event, ResponseHead, SseFrame, StreamEnd};

use super::Connection;
use crate::checker::request::{ClientRequest, RequestKind};
use crate::transport::{CookieJar, HttpResponse, parse_retry_after};
use crate::{Error, ErrorKind};

/// The limit on the total delay that a server may request for one exchange.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);
const MAX_RATE_LIMIT_RETRIES: usize = 5;
const DEFAULT_RATE_LIMIT_DELAY: Duration = Duration::from_secs(1);
const OVERLOAD_DELAY: Duration = Duration::from_millis(200);
const DEFAULT_RESUME_DELAY: Duration = Duration::from_millis(100);

impl Connection {
    pub(super) async fn run_exchange(self: Arc<Self>, index: usize, request: Arc<ClientRequest>) {
        let Err(error) = self.read_response(index, &request).await else {
            self.append_event(Some(index), Event::End(StreamEnd::Closed));
            return;
        };
        self.connector.abort_if_exhausted(&error);
        let event = Event::End(StreamEnd::Failed(error.message().to_owned()));
        self.update_state(|decoder| {
            decoder.apply_event(Some(index), &event);
            self.retain_event(Some(index), || event);
            // The event has only the message, and probes also need the error's kind and hint.
            if let Some(end) = &mut decoder.transcript.exchanges[index].end {
                *end = Err(error);
            }
        });
    }

    async fn read_response(
        self: &Arc<Self>,
        index: usize,
        request: &ClientRequest,
    ) -> Result<(), Error> {
        let response = self.send_with_retries(index, request).await?;
        if !response.is_event_stream() {
            let body = response.read_body().await;
            let body = body.inspect_err(|error| self.append_read_error(index, error))?;
            self.append_event(Some(index), Event::Body(body));
            return Ok(());
        }
        let mut result = self.read_events(index, response).await;
        while let Some((delay, request)) = self.prepare_resumption(index) {
            tokio::time::sleep(delay).await;
            let event = Event::Request(request.to_stored(self.transport));
            self.append_event(Some(index), event);
            let response = self.send_with_retries(index, &request).await?;
            if !response.is_event_stream() {
                break;
            }
            result = self.read_events(index, response).await;
        }
        result
    }

    /// Sends `request`, retries it on HTTP 429 and 503, and appends the last response head.
    async fn send_with_retries(
        self: &Arc<Self>,
        index: usize,
        request: &ClientRequest,
    ) -> Result<HttpResponse, Error> {
        let clients = (self.connector.http.as_ref()).expect("an HTTP target has HTTP clients");
        let client = match request.has_token {
            true => clients[0].with_cookie_jar(self.cookies.clone()),
            // A cookie that the token obtained could authenticate the request.
            false => clients[1].with_cookie_jar(CookieJar::default()),
        };
        let is_post = request.http_method == Method::POST;
        let endpoint = self.read_state(|decoder| decoder.endpoint.clone().filter(|_| is_post));
        let url = request.url.as_ref().or(endpoint.as_ref());
        let send = || {
            let (method, headers) = (request.http_method.clone(), request.headers.clone());
            let url = url.unwrap_or(client.url());
            client.send_to(url, method, headers, request.to_body())
        };
        let mut retries = 0..MAX_RATE_LIMIT_RETRIES;
        loop {
            let response = match send().await {
                // A keep-alive connection may close as it is reused. Only a tool call is unsafe to repeat.
                Err(error) if error.kind() == ErrorKind::Unreachable && !request.is_tool_call() => {
                    send().await?
                }
                response => response?,
            };
            let delay = match (
                response.status().as_u16(),
                parse_retry_after(response.headers()),
            ) {
                (429, delay) => delay.or(Some(DEFAULT_RATE_LIMIT_DELAY)),
                (503, Some(delay)) => Some(delay),
                // A limit on concurrent requests has no `Retry-After`. Only a tool call is unsafe to repeat.
                (503, None)
                    if self.connector.limiter.is_concurrent() && !request.is_tool_call() =>
                {
                    Some(OVERLOAD_DELAY)
                }
                _ => None,
            };
            match delay
                .filter(|delay| retries.next().is_some() && self.add_retry_delay(index, *delay))
            {
                Some(delay) => {
                    self.connector.limiter.record_overload();
                    tokio::time::sleep(delay).await;
                }
                None => {
                    let (status, headers) =
                        (response.status().as_u16(), response.headers().clone());
                    self.append_event(Some(index), Event::Head(ResponseHead { status, headers }));
                    return Ok(response.with_memory_budget());
                }
            }
        }
    }

    /// Extends the exchange's deadline by `delay`. Returns false if that would exceed the limit.
    fn add_retry_delay(&self, index: usize, delay: Duration) -> bool {
        let exchange = &mut self.decoder.lock().transcript.exchanges[index];
        let total = exchange.retry_delay.saturating_add(delay);
        if total <= MAX_RETRY_DELAY {
            exchange.retry_delay = total;
        }
        total <= MAX_RETRY_DELAY
    }

    /// Returns the delay and the GET that resume a stream which ended before its response.
    fn prepare_resumption(&self, index: usize) -> Option<(Duration, ClientRequest)> {
        let exchange = self.read_state(|decoder| {
            let exchange = decoder.get_exchange(index);
            let is_open = exchange.sent.kind == RequestKind::Request && !exchange.is_complete();
            (is_open && self.revision.has_sessions()).then(|| exchange.clone())
        })?;
        let mut request = ClientRequest::from_event_id(self.revision, exchange.events.ids.last()?);
        if let Some(session) = exchange.get_session() {
            request = request.header(headers::SESSION_ID, session);
        }
        let delay = exchange.events.retry.unwrap_or(DEFAULT_RESUME_DELAY);
        if !exchange.events.is_resumed {
            self.add_retry_delay(index, delay);
        }
        // The connection may close during the delay, before the GET is appended.
        self.decoder.lock().transcript.exchanges[index]
            .events
            .is_resumed = true;
        Some((delay, request))
    }

    async fn read_events(
        self: &Arc<Self>,
        index: usize,
        response: HttpResponse,
    ) -> Result<(), Error> {
        let mut events = response.into_events();
        let append_read_error = |error: &Error| self.append_read_error(index, error);
        while let Some(event) = events.read_event().await.inspect_err(append_read_error)? {
            let frame = SseFrame::from(event);
            if !self.append_event(Some(index), Event::Sse(frame)) {
                return Ok(());
            }
        }
        if let Some(data) = events.take_partial_data() {
            self.append_event(Some(index), Event::UnterminatedSse(data.into()));
        }
        Ok(())
    }

    /// Ends an exchange whose body exceeds a limit, or has a content coding that cannot be decoded.
    fn append_read_error(self: &Arc<Self>, index: usize, error: &Error) {
        if error.kind() == ErrorKind::Protocol {
            let end = StreamEnd::TooLarge(error.message().to_owned());
            self.append_event(Some(index), Event::End(end));
        }
    }
}
