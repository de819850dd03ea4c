//! The URL that receives POST requests, and its session state.

use std::{iter, sync::Arc, sync::OnceLock, time::Duration};

use backon::Retryable;
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use shared_protocol::Revision;
use shared_protocol::headers::{ACCEPT_BOTH, EVENT_STREAM, JSON};
use shared_protocol::headers::{LAST_EVENT_ID, PROTOCOL_VERSION, SESSION_ID};
use url::Url;

use super::OutgoingRequest;
use crate::client::{Error, context::ClientContext};
use crate::transport::{HttpResponse, HttpTransport, parse_retry_after};

/// The initial delay after HTTP 429 without `Retry-After`. It doubles on each retry.
const INITIAL_BACKOFF: Duration = Duration::from_millis(100);
const ACCEPT_VALUE: HeaderValue = HeaderValue::from_static(ACCEPT_BOTH);

pub(super) struct Endpoint {
    pub(super) context: Arc<ClientContext>,
    http: HttpTransport,
    /// The final URL of the first successful POST, so that a redirect is followed only once.
    url: OnceLock<Url>,
    session_id: OnceLock<HeaderValue>,
    revision: OnceLock<HeaderValue>,
}

impl Endpoint {
    pub(super) fn new(
        context: &Arc<ClientContext>,
        http: &HttpTransport,
        url: Option<Url>,
    ) -> Self {
        Self {
            context: context.clone(),
            http: http.clone(),
            url: url.map(OnceLock::from).unwrap_or_default(),
            session_id: OnceLock::new(),
            revision: OnceLock::new(),
        }
    }

    pub(super) fn set_revision(&self, revision: Revision) {
        if revision.has_version_header() {
            let value = HeaderValue::from_static(revision.as_str());
            let _ = self.revision.set(value);
        }
    }

    pub(super) fn store_session_id(&self, response: &HttpResponse) {
        let id = response.headers().get(SESSION_ID);
        if let Some(id) = id.filter(|id| !id.is_empty()) {
            let _ = self.session_id.set(id.clone());
        }
    }

    pub(super) fn has_session(&self) -> bool {
        self.session_id.get().is_some()
    }

    pub(super) fn url(&self) -> &Url {
        self.url.get().unwrap_or(self.http.url())
    }

    pub(super) fn post_request<'a>(
        &'a self,
        request: OutgoingRequest<'a>,
    ) -> impl Future<Output = Result<HttpResponse, Error>> {
        let max_wait = request.call.get_timeout(&self.context.options);
        let make_headers = move || {
            let mut headers = create_post_headers();
            if request.template.revision.has_sessions() {
                headers = self.add_session_headers(headers);
            }
            request.add_headers(&mut headers);
            headers
        };
        self.send_with_backoff(Method::POST, make_headers, request.encode_body(), max_wait)
    }

    /// Posts a notification or a response.
    pub(super) async fn post_message(&self, body: Bytes) -> Result<HttpResponse, Error> {
        let max_wait = self.context.options.timeout;
        let make_headers = || self.add_session_headers(create_post_headers());
        self.send_with_backoff(Method::POST, make_headers, body, max_wait)
            .await
    }

    /// Opens a stream, or resumes one.
    pub(super) async fn open_stream(
        &self,
        last_event_id: Option<&str>,
        max_wait: Duration,
    ) -> Result<HttpResponse, Error> {
        let mut headers =
            self.add_session_headers(create_headers(HeaderValue::from_static(EVENT_STREAM)));
        if let Some(id) = last_event_id.and_then(|id| HeaderValue::from_bytes(id.as_bytes()).ok()) {
            headers.insert(LAST_EVENT_ID, id);
        }
        self.send_with_backoff(Method::GET, || headers.clone(), Bytes::new(), max_wait)
            .await
    }

    pub(super) async fn delete_session(&self) {
        if self.has_session() {
            let headers = self.add_session_headers(create_headers(ACCEPT_VALUE));
            let _ = self.http.send_delete(self.url(), headers).await;
        }
    }

    /// Retries on HTTP 429, waiting less than `max_wait` in total.
    async fn send_with_backoff(
        &self,
        method: Method,
        make_headers: impl Fn() -> HeaderMap,
        body: Bytes,
        mut max_wait: Duration,
    ) -> Result<HttpResponse, Error> {
        // The error type is the outcome to return if no retry follows.
        let Self { http, url, .. } = self;
        let send = || async {
            let sent = http.send_with(self.url(), method.clone(), &make_headers, &body);
            let response = sent.await.map_err(Err)?;
            if response.status().is_success() && method == Method::POST {
                url.get_or_init(|| response.url().clone());
            }
            match response.status() {
                StatusCode::TOO_MANY_REQUESTS => Err(Ok(response)),
                _ => Ok(response),
            }
        };
        let backoff = iter::successors(Some(INITIAL_BACKOFF), |delay| delay.checked_mul(2));
        let retrying = send.retry(backoff).adjust(|outcome, backoff| {
            let delay = parse_retry_after(outcome.as_ref().ok()?.headers())
                .max(backoff)
                .filter(|delay| *delay < max_wait)?;
            max_wait -= delay;
            Some(delay)
        });
        retrying.await.or_else(|outcome| outcome)
    }

    fn add_session_headers(&self, mut headers: HeaderMap) -> HeaderMap {
        for (name, value) in [
            (SESSION_ID, &self.session_id),
            (PROTOCOL_VERSION, &self.revision),
        ] {
            if let Some(value) = value.get() {
                headers.insert(name, value.clone());
            }
        }
        headers
    }
}

fn create_headers(media_types: HeaderValue) -> HeaderMap {
    // Reserves capacity for the headers that the request and reqwest add.
    let mut headers = HeaderMap::with_capacity(12);
    headers.insert(ACCEPT, media_types);
    headers
}

fn create_post_headers() -> HeaderMap {
    let mut headers = create_headers(ACCEPT_VALUE);
    headers.insert(CONTENT_TYPE, const { HeaderValue::from_static(JSON) });
    headers
}
