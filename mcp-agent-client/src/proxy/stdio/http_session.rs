//! The Streamable HTTP client that acts for a stdio client.

use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use bytes::Bytes;
use http::header::{LOCATION, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use parking_lot::Mutex;
use shared_protocol::headers::{LAST_EVENT_ID, SESSION_ID};
use shared_protocol::jsonrpc::RequestId;
use shared_protocol::mcp::method;
use tokio::sync::mpsc;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::request::SessionState;
use crate::proxy::events::{EventReader, get_message_data, is_event_stream, read_body};
use crate::proxy::message::{
    ClientMessage, MessageKind, ServerMessage, convert_to_line, encode_error, encode_id,
    get_member, list_response_ids, replace_values,
};
use crate::proxy::tool_headers::ToolHeaders;
use crate::proxy::upstream::Upstream;
use crate::text::truncate_text;
use crate::{Error, ErrorKind};

/// The number of consecutive attempts to resume a response that may deliver no event.
const MAX_RESUMPTIONS: usize = 5;
const DEFAULT_RETRY_DELAY: Duration = Duration::from_secs(1);
const MAX_QUOTED_CHARS: usize = 300;

/// Dropping it deletes the session at the server.
pub(super) struct HttpSession {
    /// Cancelled when the server no longer knows the session.
    pub expired: CancellationToken,
    pub upstream: Arc<Upstream>,
    output: mpsc::Sender<Bytes>,
    pub state: Mutex<SessionState>,
    pub tool_headers: ToolHeaders,
}

/// One logical event stream, which may span several connections.
#[derive(Default)]
struct StreamState<'a> {
    /// The method of the request that opened it.
    method: &'a str,
    unanswered_ids: Vec<RequestId>,
    last_event_id: Option<HeaderValue>,
    retry_delay: Option<Duration>,
}

impl HttpSession {
    pub(super) fn new(upstream: Upstream, output: mpsc::Sender<Bytes>) -> Self {
        Self {
            expired: CancellationToken::new(),
            upstream: Arc::new(upstream),
            output,
            state: Mutex::default(),
            tool_headers: ToolHeaders::default(),
        }
    }

    pub(super) fn is_stateless(&self) -> bool {
        self.state.lock().is_stateless
    }

    /// Returns true for the first caller only.
    pub(super) fn claim_get_stream(&self) -> bool {
        !std::mem::replace(&mut self.state.lock().has_get_stream, true)
    }

    /// Posts `body`, and relays the response. Each of its requests receives a response or an error.
    pub(super) async fn post_message(&self, body: Bytes) {
        let message = ClientMessage::parse(&body);
        let mut stream = StreamState {
            method: &message.method,
            unanswered_ids: message.ids.clone(),
            ..StreamState::default()
        };
        let build_request = || (self.state.lock()).build_post(&message, &body, &self.tool_headers);
        let request = build_request();
        let has_session = request.headers().contains_key(SESSION_ID);
        let mut response = self.send_request(request).await;
        if message.is_stateless() && message.method == method::TOOLS_CALL {
            response = self
                .repeat_after_mismatch(response, &message, build_request)
                .await;
        }
        let is_expired = has_session && response.status() == StatusCode::NOT_FOUND;
        if message.is_request(method::INITIALIZE) && response.status().is_success() {
            self.state.lock().session_id = response.headers().get(SESSION_ID).cloned();
        }
        if let Err(error) = self.relay_response(response, &message, &mut stream).await {
            let error = self.upstream.context.report_failure(&error);
            for id in stream.unanswered_ids {
                let _ = self
                    .output
                    .send(encode_error(Some(id), error.clone()))
                    .await;
            }
        }
        if is_expired {
            self.expired.cancel();
        }
    }

    /// Relays the server's unrelated messages, until the server rejects the GET.
    pub(super) async fn relay_get_stream(self: Arc<Self>) {
        let mut stream = StreamState::default();
        loop {
            let response = self.send_get(&stream).await;
            if response.status().is_success() && is_event_stream(&response) {
                let _ = self.relay_events(response, &mut stream).await;
            } else if response.status() == StatusCode::BAD_GATEWAY {
                sleep(10 * DEFAULT_RETRY_DELAY).await;
            } else if stream.last_event_id.take().is_none() {
                return;
            }
            sleep(stream.get_retry_delay()).await;
        }
    }

    async fn relay_response(
        &self,
        mut response: Response,
        message: &ClientMessage<'_>,
        stream: &mut StreamState<'_>,
    ) -> Result<(), Error> {
        if !response.status().is_success() || !is_event_stream(&response) {
            return self.relay_body(response, message, stream).await;
        }
        let mut attempt_count = 0;
        loop {
            let previous_id = stream.last_event_id.clone();
            let result = self.relay_events(response, stream).await;
            attempt_count = if stream.last_event_id == previous_id {
                attempt_count + 1
            } else {
                0
            };
            if stream.unanswered_ids.is_empty() {
                return Ok(());
            }
            let ended = Error::new(
                ErrorKind::Unreachable,
                "the event stream ended without a response",
            );
            let error = result.err().unwrap_or(ended);
            if stream.last_event_id.is_none()
                || message.is_stateless()
                || attempt_count == MAX_RESUMPTIONS
            {
                return Err(error);
            }
            sleep(stream.get_retry_delay()).await;
            response = self.send_get(stream).await;
            if !response.status().is_success() {
                return Err(error);
            }
        }
    }

    async fn relay_body(
        &self,
        response: Response,
        message: &ClientMessage<'_>,
        stream: &mut StreamState<'_>,
    ) -> Result<(), Error> {
        let (parts, body) = response.into_parts();
        let mut body = read_body(body).await?;
        let reply = ServerMessage::parse(&body);
        let is_rpc_error = get_member(reply.error, "code").is_some();
        // The client would wait forever for an error whose id is null.
        if let (Some(old), Some(id), true) = (reply.id, message.get_id(), is_rpc_error)
            && old.get() == "null"
        {
            body = replace_values(&body, vec![(old, encode_id(&id))]);
        }
        let is_answer = list_response_ids(&body)
            .iter()
            .any(|id| message.ids.contains(id));
        let is_success = parts.status.is_success();
        let is_relayed = match message.kind {
            MessageKind::OneWay => is_success && body.starts_with(b"{"),
            MessageKind::Request => is_answer || is_success,
            MessageKind::Batch | MessageKind::Malformed => is_answer || is_success || is_rpc_error,
        };
        if is_relayed && !body.trim_ascii().is_empty() {
            self.relay_message(body.clone(), stream).await;
        }
        // After 202, a response can arrive on the GET stream.
        let is_complete = stream.unanswered_ids.is_empty() && (is_success || is_relayed);
        match is_complete || parts.status == StatusCode::ACCEPTED {
            true => Ok(()),
            false => Err(self.describe_response(parts.status, &parts.headers, &body)),
        }
    }

    async fn relay_events(
        &self,
        response: Response,
        stream: &mut StreamState<'_>,
    ) -> Result<(), Error> {
        let expects_response = !stream.unanswered_ids.is_empty();
        let mut events = EventReader::new(response);
        while let Some(event) = events.read_event().await? {
            if let Some(id) = &event.id {
                stream.last_event_id = HeaderValue::try_from(id).ok().filter(|id| !id.is_empty());
            }
            stream.retry_delay = event.retry.or(stream.retry_delay);
            if let Some(data) = get_message_data(event) {
                self.relay_message(data.into(), stream).await;
            }
            if expects_response && stream.unanswered_ids.is_empty() {
                tokio::spawn(events.discard_remainder());
                break;
            }
        }
        Ok(())
    }

    async fn relay_message(&self, message: Bytes, stream: &mut StreamState<'_>) {
        let ids = list_response_ids(&message);
        if stream
            .unanswered_ids
            .extract_if(.., |id| ids.contains(id))
            .count()
            > 0
        {
            match stream.method {
                method::INITIALIZE => self.state.lock().store_revision(&message),
                method::TOOLS_LIST if self.is_stateless() => {
                    _ = self.tool_headers.register_tools(&message)
                }
                _ => {}
            }
        }
        // The client may have exited.
        let _ = self.output.send(convert_to_line(message)).await;
    }

    async fn send_get(&self, stream: &StreamState<'_>) -> Response {
        let mut request = self.state.lock().build_request(Method::GET, Bytes::new());
        (request.headers_mut()).extend(stream.last_event_id.clone().map(|id| (LAST_EVENT_ID, id)));
        self.send_request(request).await
    }

    fn describe_response(&self, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Error {
        let mut text = String::new();
        for name in [WWW_AUTHENTICATE, LOCATION] {
            if let Some(value) = headers.get(&name) {
                text += &format!(
                    "; {name}: {}",
                    self.upstream.context.redactor.redact_header(&name, value)
                );
            }
        }
        let body = self
            .upstream
            .context
            .redactor
            .redact(String::from_utf8_lossy(body).trim());
        let body = truncate_text(&body, MAX_QUOTED_CHARS);
        let separator = if body.is_empty() { "" } else { "; body: " };
        let message = format!("HTTP {status} without a JSON-RPC response{text}{separator}{body}");
        Error::new(ErrorKind::Protocol, message)
    }
}

impl Drop for HttpSession {
    fn drop(&mut self) {
        let state = self.state.get_mut();
        if state.session_id.is_some()
            && !self.expired.is_cancelled()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let request = state.build_request(Method::DELETE, Bytes::new());
            let upstream = self.upstream.clone();
            let delete =
                async move { read_body(upstream.handle_request(request).await.into_body()).await };
            self.upstream.context.tasks.spawn_on(delete, &runtime);
        }
    }
}

impl StreamState<'_> {
    fn get_retry_delay(&self) -> Duration {
        const MIN_RETRY_DELAY: Duration = Duration::from_millis(50);
        self.retry_delay
            .unwrap_or(DEFAULT_RETRY_DELAY)
            .max(MIN_RETRY_DELAY)
    }
}
