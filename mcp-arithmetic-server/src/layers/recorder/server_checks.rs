//! Passes the backend's messages to a validator of server rules, which this crate does not implement.

use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use shared_protocol::conformance::finding::Violation;
use shared_protocol::headers::{EVENT_STREAM, is_media_type};
use shared_protocol::transcript::{Entry, Event, StreamEnd, Transcript};

use super::stored::RawExchange;

/// A long-lived stream can violate rules without end.
pub(super) const MAX_SERVER_VIOLATIONS: usize = 20;

/// Returns the server rules that a transcript of one exchange violates.
///
/// It is called for each message that the client receives, or once for an exchange that has none.
/// The transcript is not redacted. It has no request if the message belongs to no exchange.
pub trait ServerValidator: Fn(&Transcript) -> Vec<Violation> + Send + Sync + 'static {}
impl<F: Fn(&Transcript) -> Vec<Violation> + Send + Sync + 'static> ServerValidator for F {}

/// Returns the exchange up to `reply`, without its earlier replies. `None` ends the exchange.
pub(super) fn build_transcript(exchange: &RawExchange, reply: Option<Event>) -> Transcript {
    let request = &exchange.request;
    let has_request = request.head.is_some() || !request.body.is_empty();
    let content_type = (exchange.head.as_ref()).and_then(|head| head.headers.get(CONTENT_TYPE));
    let is_stream = content_type.is_some_and(|value| is_media_type(value, EVENT_STREAM));
    let (empty_body, end) = match &exchange.head {
        // More events may follow.
        Some(_) if is_stream => (None, Some(StreamEnd::Abandoned)),
        Some(_) => (Some(Event::Body(Bytes::new())), Some(StreamEnd::Closed)),
        None => (None, None),
    };
    let events = [
        has_request.then(|| Event::Request(request.clone())),
        exchange.head.clone().map(Event::Head),
        reply.or(empty_body),
        end.map(Event::End),
    ];
    let to_entry = |event| {
        let number = (!matches!(event, Event::Line(_))).then_some(0);
        Entry::new(Duration::ZERO, number, event)
    };
    let mut transcript = Transcript::new(exchange.transport, exchange.revision);
    transcript.entries = events.into_iter().flatten().map(to_entry).collect();
    transcript
}
