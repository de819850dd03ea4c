//! Builds the HTTP responses that are not relayed from a backend stream.

use std::mem::take;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use futures_util::stream;
use http::StatusCode;
use http::header::{CONTENT_LENGTH, TRANSFER_ENCODING};
use shared_protocol::sse::Event;
use shared_protocol::{Revision, headers};

use super::exchange::Exchange;
use super::output::{Step, Termination, run_steps};
use super::response::{Framing, ResponseHead};
use crate::layers::edit::parse_json;
use crate::layers::request::is_response;

/// Makes the id of each priming event unique in the process, and therefore in its session.
static PRIMING_EVENT_COUNT: AtomicU64 = AtomicU64::new(0);

/// Builds the response to an HTTP+SSE POST, whose JSON-RPC response is sent on the stream.
pub(super) fn acknowledge_message(exchange: &mut Exchange, mut head: ResponseHead) -> Response {
    exchange.process_head(&mut head);
    let body = head.body.take().unwrap_or_default();
    build_response(head, body.into())
}

/// Runs the output hooks on a complete body, without a task or a queue.
pub(super) fn send_body(exchange: &mut Exchange, mut head: ResponseHead, body: Bytes) -> Response {
    exchange.call.framing = Framing::Body;
    let mut events = if body.is_empty() {
        exchange.take_added_messages()
    } else if head.has_media_type(headers::JSON) {
        head.original_json = body;
        exchange.process_message(Event::from_data(&*head.original_json))
    } else {
        vec![Event::from_data(body)]
    };
    if head.status == 202 && !events.is_empty() {
        head.status = 200;
        head.set_header("content-type", headers::JSON);
    }
    if events.len() != 1 {
        head.convert_to_stream();
    }
    if head.status != 200 && events.len() > 1 {
        // An HTTP error cannot be a stream, so the messages that hooks added are discarded.
        events.retain(|event| is_response(&parse_json(event.data.as_deref().unwrap_or_default())));
        events.truncate(1);
    }
    exchange.process_head(&mut head);
    if let Some(body) = head.body.take() {
        return build_response(head, body.into());
    }
    if head.is_converted {
        exchange.call.framing = Framing::Event;
        if !events.is_empty() && exchange.call.has_feature(Revision::has_stream_polling) {
            let mut priming_event = Event::from_data("");
            let number = PRIMING_EVENT_COUNT.fetch_add(1, Ordering::Relaxed);
            priming_event.id = Some(format!("priming-{number}"));
            events.insert(0, priming_event);
        }
    }
    let mut steps = exchange.encode_events(events);
    // hyper discards a head that is directly followed by an error.
    if let (Some(recorder), [Step::End(Termination::Abort)]) = (&exchange.recorder, &steps[..]) {
        recorder.discard_head();
    }
    let body = match &mut steps[..] {
        [] => Body::empty(),
        [Step::Write(bytes)] => take(bytes).into(),
        _ => Body::from_stream(run_steps(stream::iter(steps))),
    };
    build_response(head, body)
}

pub(super) fn terminate_response(termination: Termination) -> Response {
    let steps = stream::iter([Step::End(termination)]);
    Response::new(Body::from_stream(run_steps(steps)))
}

pub(super) fn build_response(mut head: ResponseHead, body: Body) -> Response {
    // Hooks may have changed the length, so the HTTP server determines the framing.
    head.headers.remove(CONTENT_LENGTH);
    head.headers.remove(TRANSFER_ENCODING);
    let mut response = Response::new(body);
    *response.status_mut() =
        StatusCode::from_u16(head.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    *response.headers_mut() = head.headers;
    response
}
