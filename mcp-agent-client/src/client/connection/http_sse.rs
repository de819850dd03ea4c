//! [HTTP+SSE](https://modelcontextprotocol.io/specification/2024-11-05/basic/transports#http-with-sse):
//! one stream carries all server messages, and its `endpoint` event gives the URL for POST requests.

use std::{sync::Arc, time::Duration};

use shared_protocol::mcp::method;

use super::failure::{RequestFailure, RequestResult, RetryClass};
use super::{BEST_EFFORT_TIMEOUT, Connection, Endpoint, OutgoingRequest, Writer};
use crate::client::{Error, ErrorKind, context::ClientContext};
use crate::transport::{EventStream, HttpTransport};

impl Connection {
    /// Returns `None` if the URL does not serve HTTP+SSE.
    pub(crate) async fn start_sse(
        context: &Arc<ClientContext>,
        http: &HttpTransport,
        max_wait: Duration,
    ) -> Result<Option<Arc<Self>>, Error> {
        let probe = Endpoint::new(context, http, None);
        let response = probe.open_stream(None, max_wait).await?;
        if matches!(response.status().as_u16(), 401 | 403 | 429) {
            return Err(probe.classify_rejection(response, 0).await.error);
        }
        if !response.status().is_success() || !response.is_event_stream() {
            return Ok(None);
        }
        let base = response.url().clone();
        let mut events = response.into_events();
        while let Some(event) = events.read_event().await? {
            if let (Some("endpoint"), Some(data)) = (event.name.as_deref(), event.data) {
                let url = base.join(String::from_utf8_lossy(&data).trim().trim_matches('"'));
                let url = url.map_err(|error| {
                    Error::protocol(format!("the `endpoint` event is not a valid URL: {error}"))
                })?;
                let endpoint = Endpoint::new(context, http, Some(url));
                let connection = Self::new(context, Writer::Sse(endpoint));
                let reading = connection.clone().read_until_closed(events);
                connection.tasks.spawn(reading);
                return Ok(Some(connection));
            }
        }
        Ok(None)
    }

    pub(super) async fn post_sse_request(
        self: &Arc<Self>,
        endpoint: &Endpoint,
        request: OutgoingRequest<'_>,
    ) -> RequestResult<()> {
        let response = endpoint.post_request(request).await?;
        if !response.status().is_success() {
            let mut failure = endpoint.classify_rejection(response, request.id).await;
            let status = failure.error.status().map(u16::from);
            if request.call.method == method::INITIALIZE && matches!(status, Some(404 | 405)) {
                let (path, response) = (endpoint.url().path(), failure.error.message());
                let message = format!(
                    "the `endpoint` event names {path}, but a POST to it received {response}"
                );
                let hint = "make the server's `endpoint` event match its POST route, including any proxy prefix";
                return Err(RequestFailure::new(
                    failure.error.with_message(message).with_hint(hint),
                    RetryClass::Permanent,
                ));
            }
            // The endpoint URL identifies the session, so HTTP 404 means that the session expired.
            if status == Some(404) && failure.retry_class == RetryClass::ProtocolMismatch {
                failure.retry_class = RetryClass::SessionExpired;
            }
            return Err(failure);
        }
        // Some servers return the reply in the POST response instead of the stream.
        if let Ok(Ok(body)) = tokio::time::timeout(BEST_EFFORT_TIMEOUT, response.read_body()).await
        {
            self.dispatch_messages(&body, |reply| self.pending.resolve_request(reply));
        }
        Ok(())
    }

    async fn read_until_closed(self: Arc<Self>, mut events: EventStream) {
        let read = async {
            while let Some(event) = events.read_event().await? {
                self.dispatch_shared_messages(&event.data.unwrap_or_default());
            }
            Ok(())
        };
        let read = self.closed.run_until_cancelled(read).await;
        self.closed.cancel();
        let ended = || Error::new(ErrorKind::Unreachable, "the event stream ended");
        self.pending
            .fail_all(read.and_then(Result::err).unwrap_or_else(ended));
    }
}
