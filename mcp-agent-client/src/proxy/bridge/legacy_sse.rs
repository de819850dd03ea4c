//! The client's side of [HTTP+SSE](https://modelcontextprotocol.io/specification/2024-11-05/basic/transports#http-with-sse).

use std::sync::Arc;
use std::time::Duration;

use axum::response::Response;
use bytes::Bytes;
use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, Request, Uri};
use shared_protocol::Transport;
use shared_protocol::headers::{EVENT_STREAM, SESSION_ID};

use super::channel::Channel;
use crate::proxy::context::ProxyContext;
use crate::proxy::events::{EventReader, is_event_stream, read_body};
use crate::proxy::origin::{Origin, convert_to_uri};
use crate::recording::ConnectionWriter;
use crate::{Error, ErrorKind};

const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(10);

/// The URL that receives the messages of one session.
pub(super) struct SseEndpoint {
    origin: Arc<Origin>,
    uri: Uri,
    writer: Option<Arc<ConnectionWriter>>,
}

/// Opens a stream with the client's `headers`. The inner error is a response that is not a stream.
pub(super) async fn open_channel(
    context: &Arc<ProxyContext>,
    origin: &Arc<Origin>,
    uri: &Uri,
    headers: &HeaderMap,
) -> Result<Result<Arc<Channel>, Response>, Error> {
    let mut request = build_request(Method::GET, uri, headers, Bytes::new());
    request.headers_mut().remove(CONTENT_TYPE);
    (request.headers_mut()).insert(ACCEPT, HeaderValue::from_static(EVENT_STREAM));
    let writer = context.begin_recording(Transport::Sse);
    let open = async {
        let mut response = origin.send_authorized(request, writer.as_ref()).await?;
        if !response.status().is_success() || !is_event_stream(&response) {
            origin.translate_response(&mut response, true);
            return Ok(Err(response));
        }
        let mut events = EventReader::new(response);
        let uri = read_endpoint(origin, &mut events).await?;
        let (origin, writer) = (origin.clone(), writer.clone());
        let endpoint = SseEndpoint {
            origin,
            uri,
            writer,
        };
        Ok(Ok(Channel::from_sse(context, endpoint, events)))
    };
    let message = "the event stream had no `endpoint` event within 10 seconds";
    (tokio::time::timeout(ENDPOINT_TIMEOUT, open).await)
        .unwrap_or_else(|_| Err(Error::new(ErrorKind::TimedOut, message)))
}

async fn read_endpoint(origin: &Origin, events: &mut EventReader) -> Result<Uri, Error> {
    while let Some(event) = events.read_event().await? {
        if let (Some("endpoint"), Some(data)) = (event.name.as_deref(), event.data) {
            let url = origin
                .url
                .join(String::from_utf8_lossy(&data).trim().trim_matches('"'));
            return match url {
                Ok(url) if url.origin() == origin.url.origin() => convert_to_uri(&url),
                _ => Err(Error::protocol(
                    "the `endpoint` event is not a URL of the server's origin",
                )),
            };
        }
    }
    Err(Error::protocol(
        "the event stream ended without an `endpoint` event",
    ))
}

impl SseEndpoint {
    /// Returns the response if it is a rejection.
    pub(super) async fn post_message(
        &self,
        body: Bytes,
        headers: &HeaderMap,
    ) -> Result<Option<Response>, Error> {
        let request = build_request(Method::POST, &self.uri, headers, body);
        let mut response = (self.origin.send_authorized(request, self.writer.as_ref())).await?;
        if !response.status().is_success() {
            self.origin.translate_response(&mut response, false);
            return Ok(Some(response));
        }
        // Reading the acknowledgment frees the connection for the next message.
        tokio::spawn(read_body(response.into_body()));
        Ok(None)
    }
}

fn build_request(method: Method, uri: &Uri, headers: &HeaderMap, body: Bytes) -> Request<Bytes> {
    let mut request = Request::new(body);
    (*request.method_mut(), *request.uri_mut()) = (method, uri.clone());
    *request.headers_mut() = headers.clone();
    for name in [ACCEPT_ENCODING, CONTENT_LENGTH, SESSION_ID] {
        request.headers_mut().remove(name);
    }
    request
}
