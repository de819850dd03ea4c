//! Forwards one POST to a channel, and turns the server's messages into its HTTP response.

use std::collections::VecDeque;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::header::ACCEPT;
use http::{HeaderMap, Request, StatusCode};
use mcp_arithmetic_server::{KEEP_ALIVE_INTERVAL, Limits, create_sse_response};
use shared_protocol::headers::{ACCEPT_BOTH, EVENT_STREAM, parse_accept};
use shared_protocol::jsonrpc::{Frame, RequestId, code};
use shared_protocol::mcp::method;
use shared_protocol::sse::Event;
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::Bridge;
use super::channel::{Channel, create_closed_error};
use super::routing::{Delivery, QUEUE_LENGTH};
use crate::Error;
use crate::proxy::context::{create_error_response, create_json_response, reject_request};
use crate::proxy::message::{ClientMessage, MessageKind, encode_id, replace_values};

/// Many stdio servers ignore a malformed line, but a POST needs a response.
const MALFORMED_TIMEOUT: Duration = Duration::from_secs(2);
/// A server of a handshake revision may ignore `server/discover`.
const DISCOVER_TIMEOUT: Duration = Duration::from_secs(10);

/// The messages for one HTTP response. Dropping it early abandons the request.
struct Reply {
    channel: Arc<Channel>,
    /// `None` for a GET stream, and after the last message.
    route: Option<u64>,
    backlog: VecDeque<Bytes>,
    deliveries: mpsc::Receiver<Delivery>,
}

/// Marks a response whose body is a JSON-RPC error.
#[derive(Clone, Copy)]
pub(super) struct RpcErrorMarker;

impl Bridge {
    pub(super) async fn forward_message(
        &self,
        channel: &Arc<Channel>,
        request: &Request<Bytes>,
        message: &ClientMessage<'_>,
    ) -> Result<Response, Error> {
        let (headers, body) = (request.headers(), request.body());
        if message.kind == MessageKind::OneWay {
            let edited = (message.get_cancelled_id())
                .and_then(|id| cancel_route(channel, &id, message, body));
            let body = edited.unwrap_or_else(|| body.clone());
            let rejection = channel.send_message(body, headers).await?;
            return Ok(rejection.unwrap_or_else(|| StatusCode::ACCEPTED.into_response()));
        }
        let accepts_events = accepts_events(headers);
        let (sender, deliveries) = mpsc::channel(QUEUE_LENGTH);
        let ((number, line), backlog) = {
            let mut router = channel.router.lock();
            if router.is_closed {
                return Err(create_closed_error());
            } else if router.routes.len() >= Limits::default().in_flight {
                let reason = "reached the proxy's limit of requests in flight; retry later";
                return Ok(reject_request(
                    StatusCode::SERVICE_UNAVAILABLE,
                    message.get_id(),
                    reason,
                ));
            }
            let takes_backlog = accepts_events && message.kind == MessageKind::Request;
            let backlog = if takes_backlog {
                take(&mut router.backlog)
            } else {
                VecDeque::new()
            };
            (
                router.add_route(message, body, sender, accepts_events),
                backlog,
            )
        };
        let mut reply = Reply {
            channel: channel.clone(),
            route: Some(number),
            backlog,
            deliveries,
        };
        if let Some(rejection) = channel.send_message(line, headers).await? {
            return Ok(rejection);
        }
        // Their status depends on the response, so they cannot become a stream before it.
        let is_probe =
            message.is_request(method::DISCOVER) || message.kind == MessageKind::Malformed;
        let can_stream = accepts_events && !is_probe;
        let first = match message.kind {
            MessageKind::Malformed => timeout(MALFORMED_TIMEOUT, reply.read_response()).await,
            _ if is_probe => timeout(DISCOVER_TIMEOUT, reply.read_response()).await,
            _ if can_stream => timeout(KEEP_ALIVE_INTERVAL, reply.read_delivery()).await,
            _ => Ok(reply.read_response().await),
        };
        Ok(match first {
            Ok(Some(Delivery::Response(body, code))) => {
                if message.method == method::TOOLS_LIST && message.is_stateless() {
                    self.tool_headers.register_tools(&body);
                }
                let mut response = create_json_response(select_status(message, code), body);
                if code.is_some() {
                    response.extensions_mut().insert(RpcErrorMarker);
                }
                response
            }
            Ok(Some(Delivery::Failure(body))) => {
                create_json_response(StatusCode::BAD_GATEWAY, body)
            }
            Ok(Some(Delivery::Message(first))) => {
                reply.backlog.push_front(first);
                reply.into_stream()
            }
            Err(_) if is_probe => reject_unanswered(message, body),
            // Only an empty stream completes the POST of a cancelled request.
            Ok(None) | Err(_) => reply.into_stream(),
        })
    }
}

/// Opens the session's stream of unrelated messages, which replaces any earlier one.
pub(super) fn open_get_stream(channel: Arc<Channel>) -> Response {
    let (sender, deliveries) = mpsc::channel(QUEUE_LENGTH);
    let mut router = channel.router.lock();
    router.get_stream = (!router.is_closed).then_some(sender);
    let backlog = take(&mut router.backlog);
    drop(router);
    Reply {
        channel,
        route: None,
        backlog,
        deliveries,
    }
    .into_stream()
}

impl Reply {
    async fn read_delivery(&mut self) -> Option<Delivery> {
        if let Some(message) = self.backlog.pop_front() {
            return Some(Delivery::Message(message));
        }
        let delivery = self.deliveries.recv().await;
        if !matches!(delivery, Some(Delivery::Message(_))) {
            self.route = None;
        }
        delivery
    }

    /// Skips the messages that only a stream could carry.
    async fn read_response(&mut self) -> Option<Delivery> {
        loop {
            match self.read_delivery().await {
                Some(Delivery::Message(_)) => {}
                last => return last,
            }
        }
    }

    fn into_stream(self) -> Response {
        let messages = stream::unfold(self, async |mut this| {
            let (Delivery::Message(data) | Delivery::Response(data, _) | Delivery::Failure(data)) =
                this.read_delivery().await?;
            Some((data, this))
        });
        create_sse_response(messages.map(|data| Event::from_data(data).to_bytes().into()))
    }
}

impl Drop for Reply {
    fn drop(&mut self) {
        let Some(number) = self.route else { return };
        let mut router = self.channel.router.lock();
        // A disconnection cancels a request only in the stateless revision.
        if let Some(route) = router.abandon_route(number)
            && router.is_shared
            && route.kind == MessageKind::Request
        {
            self.channel.send_cancellation(&route.ids[0]);
        }
    }
}

/// Ends the response to the request `id`. Returns an edited notification if the server knows the
/// request by an alias.
fn cancel_route(
    channel: &Channel,
    id: &RequestId,
    message: &ClientMessage,
    body: &Bytes,
) -> Option<Bytes> {
    let mut router = channel.router.lock();
    let matches = (router.routes.iter()).filter(|route| route.get_client_id() == Some(id));
    let [number] = Vec::from_iter(matches.map(|route| route.number))[..] else {
        return None;
    };
    let server_id = router.abandon_route(number)?.ids.pop()?;
    let edit = (message.get_param("requestId")?, encode_id(&server_id));
    (server_id != *id).then(|| replace_values(body, vec![edit]))
}

fn accepts_events(headers: &HeaderMap) -> bool {
    let is_match = |range: &str| {
        ([EVENT_STREAM, "text/*", "*/*"].iter()).any(|other| range.eq_ignore_ascii_case(other))
    };
    headers.get(ACCEPT).is_none_or(|value| value == ACCEPT_BOTH)
        || parse_accept(headers).any(|(range, weight)| weight != 0.0 && is_match(range))
}

/// Returns the status that Streamable HTTP requires for a response with the error `code`.
fn select_status(message: &ClientMessage, code: Option<i64>) -> StatusCode {
    match code {
        None => StatusCode::OK,
        Some(_) if message.kind != MessageKind::Request => StatusCode::BAD_REQUEST,
        // A client falls back to `initialize` after 400.
        Some(_) if message.method == method::DISCOVER => StatusCode::BAD_REQUEST,
        Some(_) if !message.is_stateless() => StatusCode::OK,
        Some(code::METHOD_NOT_FOUND) => StatusCode::NOT_FOUND,
        Some(code::MISSING_CLIENT_CAPABILITY | code::UNSUPPORTED_PROTOCOL_VERSION) => {
            StatusCode::BAD_REQUEST
        }
        Some(code::INVALID_PARAMS) if !message.has_capabilities => StatusCode::BAD_REQUEST,
        Some(_) => StatusCode::OK,
    }
}

fn reject_unanswered(message: &ClientMessage, body: &[u8]) -> Response {
    let status = StatusCode::BAD_REQUEST;
    match Frame::parse(body) {
        Err(malformed) => create_error_response(status, malformed.id, malformed.error),
        Ok(_) => reject_request(
            status,
            message.get_id(),
            "the server did not answer `server/discover`",
        ),
    }
}
