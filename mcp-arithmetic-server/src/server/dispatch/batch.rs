//! [JSON-RPC batches](https://modelcontextprotocol.io/specification/2025-03-26/basic/index#batching),
//! which exist only in revision 2025-03-26.

use std::task::{Poll, ready};

use futures_util::{StreamExt, stream};
use http::StatusCode;
use serde_json::value::RawValue;
use shared_protocol::jsonrpc::{ErrorObject, Message};
use shared_protocol::mcp::method;

use super::dispatcher::{DispatchResult, Dispatcher, Outcome};
use super::response::Rejection;
use crate::server::event::{Event, EventStream};

/// Bounds response amplification: a reply can be hundreds of times larger than its request.
const MAX_BATCH_LENGTH: usize = 1_000;
/// Prevents one batch from starving other clients.
const MAX_CONCURRENCY: usize = 8;

impl Dispatcher<'_> {
    pub(super) fn handle_batch(self, members: &[&RawValue], out: &mut Vec<u8>) -> DispatchResult {
        self.check_batch(members.len())?;
        let (mut replies, mut requests) = (Vec::new(), Vec::new());
        for member in members {
            let (bytes, mut reply) = (member.get().as_bytes(), Vec::new());
            match Message::parse(bytes) {
                Ok(Message::Request(request)) if request.method == method::INITIALIZE => {
                    let error = ErrorObject::invalid_request("initialize must not be in a batch");
                    self.write_rejection(Some(request.id), error.into(), &mut reply);
                }
                Ok(Message::Request(_)) => {
                    requests.push(bytes.to_vec());
                    continue;
                }
                Ok(message) => drop(self.handle_message(message, bytes, &mut reply)),
                Err(malformed) => drop(self.reject_malformed(malformed, &mut reply)),
            }
            replies.extend((!reply.is_empty()).then_some(reply));
        }
        if !requests.is_empty() {
            let events = self.run_requests(requests)?;
            return Ok(Outcome::Pending(collect_replies(events, replies)));
        }
        Ok(join_replies(replies).map_or(Outcome::NoReply, |array| {
            out.extend(array);
            Outcome::Replied(StatusCode::OK)
        }))
    }

    fn check_batch(self, member_count: usize) -> Result<(), Rejection> {
        let reason = match self.infer_revision() {
            revision if !revision.has_batches() => {
                format!("revision {revision} does not support batches")
            }
            _ if member_count > MAX_BATCH_LENGTH => {
                format!("batch length {member_count} exceeds the limit of {MAX_BATCH_LENGTH}")
            }
            _ => return self.resolve_session_peer().map(drop),
        };
        Err(Rejection::bad_request(ErrorObject::invalid_request(reason)))
    }

    /// Runs `requests`, at most [`MAX_CONCURRENCY`] at a time.
    fn run_requests(self, requests: Vec<Vec<u8>>) -> Result<EventStream, Rejection> {
        let permit =
            (self.server.0.call_limiter).try_acquire(requests.iter().map(Vec::len).sum())?;
        let (server, session) = (self.server.clone(), self.session.cloned());
        let (headers, can_stream, closing) =
            (self.headers.cloned(), self.can_stream, self.closing.clone());
        let calls = stream::iter(requests).map(move |request| {
            let _permit = &permit;
            let dispatcher = Dispatcher {
                server: &server,
                session: session.as_ref(),
                headers: headers.as_ref(),
                can_stream,
                closing: &closing,
            };
            let mut reply = Vec::new();
            match dispatcher.dispatch(&request, &mut reply) {
                Outcome::Pending(call) => call,
                _ => stream::iter([Event::Reply(StatusCode::OK, reply)]).boxed(),
            }
        });
        Ok(calls.flatten_unordered(MAX_CONCURRENCY).boxed())
    }
}

/// Buffers the replies in `events` and yields them as one array. Other events pass through.
fn collect_replies(events: EventStream, mut replies: Vec<Vec<u8>>) -> EventStream {
    let mut events = events.fuse();
    let collected = stream::poll_fn(move |cx| {
        loop {
            match ready!(events.poll_next_unpin(cx)) {
                Some(Event::Reply(_, reply)) => replies.push(reply),
                Some(event) => return Poll::Ready(Some(event)),
                None => {
                    let array = join_replies(std::mem::take(&mut replies));
                    return Poll::Ready(array.map(|array| Event::Reply(StatusCode::OK, array)));
                }
            }
        }
    });
    collected.boxed()
}

fn join_replies(replies: Vec<Vec<u8>>) -> Option<Vec<u8>> {
    (!replies.is_empty()).then(|| [b"[", &replies.join(&b',')[..], b"]"].concat())
}
