//! HTTP exchanges with one origin, with credentials and the trace applied.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use futures_util::FutureExt;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use parking_lot::Mutex;
use shared_protocol::headers::{EVENT_STREAM, is_media_type};
use shared_protocol::redact::{Redactor, redact_url};
use shared_protocol::sse;
use url::Url;

use super::{
    Authorizer, Challenge, CookieJar, Direction, MAX_MESSAGE_BYTES, Reservation, Settings, Target,
    build_http_client,
    http_client::{read_body_reserving, read_chunk},
    trace::Tracer,
};
use crate::{Error, ErrorKind};

/// The maximum number of retries of one request with renewed credentials.
pub(crate) const MAX_CHALLENGES: u32 = 3;

/// Sends any method, headers and bytes. It sets no MCP header and no timeout.
///
/// It returns the cookies that the server sets, and decodes `gzip` and `deflate` bodies.
#[derive(Clone)]
pub struct HttpTransport {
    state: Arc<TransportState>,
    cookies: CookieJar,
}

/// A response whose body has not been read.
pub struct HttpResponse {
    response: reqwest::Response,
    tracer: Option<Tracer>,
    reservation: Option<Reservation>,
}

/// A response body decoded as server-sent events.
pub struct EventStream {
    response: HttpResponse,
    decoder: sse::Decoder,
}

struct TransportState {
    url: Url,
    client: reqwest::Client,
    headers: HeaderMap,
    authorizer: Option<Arc<dyn Authorizer>>,
    /// The most recent value from the authorizer.
    last_token: Mutex<Option<HeaderValue>>,
    redactor: Redactor,
    tracer: Option<Tracer>,
}

impl HttpTransport {
    /// Creates a transport for `url`. Credentials in the URL become basic authentication.
    pub fn new(url: Url, settings: Settings) -> Result<Self, Error> {
        let mut headers = settings.headers;
        let redactor = Target::Http(url.clone()).create_redactor(&headers);
        let client = build_http_client(&url)?;
        // Building a request moves the URL's `user:password` into a header.
        let request = client.get(url).build()?;
        if let Some(basic) = request.headers().get(AUTHORIZATION) {
            redactor.add_header(&AUTHORIZATION, basic);
            headers.entry(AUTHORIZATION).or_insert(basic.clone());
        }
        headers
            .values_mut()
            .for_each(|value| value.set_sensitive(true));
        let tracer = Tracer::new(settings.trace, &redactor);
        let url = request.url().clone();
        let state = Arc::new(TransportState {
            url,
            client,
            headers,
            authorizer: settings.authorizer,
            last_token: Mutex::default(),
            redactor,
            tracer,
        });
        let cookies = CookieJar::default();
        Ok(Self { state, cookies })
    }

    /// Returns a transport that shares everything but its cookies with this one.
    #[cfg(feature = "checker")]
    pub(crate) fn with_cookie_jar(&self, cookies: CookieJar) -> Self {
        let state = Arc::clone(&self.state);
        Self { state, cookies }
    }

    /// The server's URL, without `user:password`.
    pub fn url(&self) -> &Url {
        &self.state.url
    }

    /// A redactor for the credentials sent so far, for text that quotes this server.
    pub fn redactor(&self) -> &Redactor {
        &self.state.redactor
    }

    /// Sends one request. `headers` take precedence over those of the [`Settings`].
    pub async fn send(
        &self,
        method: Method,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<HttpResponse, Error> {
        self.send_to(&self.state.url, method, headers, body).await
    }

    /// Sends one request to another URL of the same origin.
    pub async fn send_to(
        &self,
        url: &Url,
        method: Method,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<HttpResponse, Error> {
        self.send_with(url, method, || headers.clone(), &body).await
    }

    /// Like [`Self::send_to`], but builds the headers per attempt, which avoids cloning them.
    pub(crate) async fn send_with(
        &self,
        url: &Url,
        method: Method,
        make_headers: impl Fn() -> HeaderMap,
        body: &Bytes,
    ) -> Result<HttpResponse, Error> {
        self.check_origin(url)?;
        let mut attempt = 0;
        loop {
            let mut headers = make_headers();
            self.add_configured_headers(&mut headers);
            let authorizer =
                (self.state.authorizer.as_deref()).filter(|_| !headers.contains_key(AUTHORIZATION));
            let sent = match authorizer {
                Some(authorizer) => authorizer.authorization().await?,
                None => None,
            };
            if let Some(token) = &sent {
                self.state.redactor.add_header(&AUTHORIZATION, token);
                *self.state.last_token.lock() = Some(token.clone());
                headers.insert(AUTHORIZATION, token.clone());
            }
            let response = self
                .send_once(url, method.clone(), headers, body.clone())
                .await?;
            let status = response.status();
            let is_challenge = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
            let Some(authorizer) = authorizer.filter(|_| is_challenge && attempt < MAX_CHALLENGES)
            else {
                return Ok(response);
            };
            let challenge = Challenge {
                url: &self.state.url,
                status,
                headers: response.headers(),
                sent: sent.as_ref(),
                attempt,
            };
            if !authorizer.challenged(challenge).await? {
                return Ok(response);
            }
            attempt += 1;
        }
    }

    /// Sends DELETE with the last token. A renewed token could be lost if the process is exiting.
    pub(crate) async fn send_delete(
        &self,
        url: &Url,
        mut headers: HeaderMap,
    ) -> Result<HttpResponse, Error> {
        self.check_origin(url)?;
        self.add_configured_headers(&mut headers);
        if let Some(token) = self.state.last_token.lock().clone() {
            headers.entry(AUTHORIZATION).or_insert(token);
        }
        self.send_once(url, Method::DELETE, headers, Bytes::new())
            .await
    }

    fn check_origin(&self, url: &Url) -> Result<(), Error> {
        if *url == self.state.url || url.origin() == self.state.url.origin() {
            return Ok(());
        }
        let url = redact_url(url.as_str());
        let message = format!("the server specified an endpoint on another origin: {url}");
        Err(Error::new(ErrorKind::Protocol, message))
    }

    pub(crate) fn add_configured_headers(&self, headers: &mut HeaderMap) {
        for name in self.state.headers.keys() {
            if !headers.contains_key(name) {
                for value in self.state.headers.get_all(name) {
                    headers.append(name, value.clone());
                }
            }
        }
    }

    /// Not an `async fn`, whose future would store a second copy of the arguments.
    fn send_once(
        &self,
        url: &Url,
        method: Method,
        mut headers: HeaderMap,
        body: Bytes,
    ) -> impl Future<Output = Result<HttpResponse, Error>> {
        let (tracer, redactor) = (&self.state.tracer, &self.state.redactor);
        self.cookies.add_cookies(url, &mut headers, redactor);
        if let Some(tracer) = tracer {
            let request_line = format!("{method} {}", redact_url(url.as_str()));
            tracer.record_request(request_line, &headers, &body);
        }
        let mut request = reqwest::Request::new(method, url.clone());
        *request.headers_mut() = headers;
        *request.body_mut() = Some(body.into());
        self.state.client.execute(request).map(move |response| {
            let (response, tracer) = (response?, tracer.clone());
            (self.cookies).store_cookies(response.url(), response.headers(), redactor);
            if let Some(tracer) = &tracer {
                let status = response.status().to_string();
                tracer.record_head(Direction::Received, status, response.headers());
            }
            Ok(HttpResponse {
                response,
                tracer,
                reservation: None,
            })
        })
    }
}

impl HttpResponse {
    /// Charges the body's buffers to the memory budget, for callers that read many bodies concurrently.
    pub(crate) fn with_memory_budget(mut self) -> Self {
        self.reservation = Some(Reservation::default());
        self
    }

    /// The response status.
    pub fn status(&self) -> StatusCode {
        self.response.status()
    }

    /// The response headers.
    pub fn headers(&self) -> &HeaderMap {
        self.response.headers()
    }

    /// The final URL, after redirects.
    pub fn url(&self) -> &Url {
        self.response.url()
    }

    /// Whether `Content-Type` is `text/event-stream`.
    pub fn is_event_stream(&self) -> bool {
        self.headers()
            .get(CONTENT_TYPE)
            .is_some_and(|content_type| is_media_type(content_type, EVENT_STREAM))
    }

    /// Reads the entire body, up to [`MAX_MESSAGE_BYTES`].
    pub async fn read_body(self) -> Result<Bytes, Error> {
        let body = read_body_reserving(self.response, MAX_MESSAGE_BYTES, self.reservation).await?;
        if let Some(tracer) = &self.tracer {
            tracer.record_bytes(Direction::Received, &body);
        }
        Ok(body)
    }

    /// Decodes the body as server-sent events.
    pub fn into_events(self) -> EventStream {
        EventStream {
            response: self,
            decoder: sse::Decoder::new(MAX_MESSAGE_BYTES),
        }
    }
}

impl EventStream {
    /// The next event, or `None` when the body ends. Cancel-safe.
    pub async fn read_event(&mut self) -> Result<Option<sse::Event>, Error> {
        loop {
            let event = self.decoder.decode_event();
            if let Some(event) = event.map_err(|error| Error::too_large(error.limit))? {
                // Traced per event, because a chunk boundary can split a secret.
                if let Some(tracer) = &self.response.tracer {
                    tracer.record_bytes(Direction::Received, describe_event(&event));
                }
                return Ok(Some(event));
            }
            match read_chunk(&mut self.response.response).await? {
                Some(chunk) => self.decoder.push_chunk(&chunk),
                None => return Ok(None),
            }
            if let Some(reservation) = &mut self.response.reservation {
                // The buffer doubles as it grows, and the event's data is a copy.
                reservation.grow_to(3 * self.decoder.buffered_length())?;
            }
        }
    }

    pub(crate) fn pending_retry(&self) -> Option<Duration> {
        self.decoder.pending_retry()
    }

    /// See [`sse::Decoder::take_partial_data`].
    pub fn take_partial_data(&mut self) -> Option<Vec<u8>> {
        let data = self.decoder.take_partial_data()?;
        if let Some(tracer) = &self.response.tracer {
            tracer.record_bytes(Direction::Received, &data);
        }
        Some(data)
    }
}

fn describe_event(event: &sse::Event) -> String {
    let data = event.data.as_deref().map(String::from_utf8_lossy);
    let data = data.map(|data| match event.name.as_deref() {
        // The endpoint's query contains the session id.
        Some("endpoint") => redact_url(&data),
        _ => data.into_owned(),
    });
    let retry = event.retry.map(|retry| retry.as_millis().to_string());
    let values = [&event.name, &event.id, &retry, &data];
    std::iter::zip(["event", "id", "retry", "data"], values)
        .filter_map(|(name, value)| Some(format!("{name}: {}\n", value.as_ref()?)))
        .collect()
}
