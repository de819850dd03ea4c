//! Tracks the unanswered requests of a recording, across HTTP exchanges and shared streams.

use std::collections::HashMap;

use http::HeaderValue;
use shared_protocol::Transport;
use shared_protocol::headers::{LAST_EVENT_ID, SESSION_ID};
use shared_protocol::jsonrpc::RequestId;
use shared_protocol::transcript::Event;

use crate::recording::RecordedEntry;

/// A value of type `T` for each unanswered request.
pub(super) struct PendingRequests<T>(HashMap<Scope, Stream<T>>);

/// A connection, and over Streamable HTTP an exchange. Request ids are unique within it.
type Scope = (usize, Option<usize>);

struct Stream<T> {
    requests: HashMap<RequestId, T>,
    http_status: Option<u16>,
    session_id: Option<HeaderValue>,
    /// The ids from which a client can resume the stream in another exchange.
    event_ids: Vec<String>,
}

impl<T> PendingRequests<T> {
    pub(super) fn new() -> Self {
        Self(HashMap::new())
    }

    /// Must see each entry before its messages are inserted or taken.
    pub(super) fn observe_entry(&mut self, recorded: &RecordedEntry) {
        let scope @ (connection, Some(_)) = get_scope(recorded) else {
            return;
        };
        match (&recorded.entry.event, self.0.get_mut(&scope)) {
            (Event::Head(head), Some(stream)) => stream.http_status = Some(head.status),
            (Event::Sse(frame), Some(stream)) => stream.event_ids.extend(frame.id.clone()),
            _ if let Some(event_id) = get_header(recorded, &LAST_EVENT_ID) => {
                let mut resumed = self.0.extract_if(|(other, _), stream| {
                    *other == connection
                        && stream.session_id.as_ref() == get_header(recorded, &SESSION_ID)
                        && stream.event_ids.iter().any(|id| event_id == id)
                });
                if let Some((_, stream)) = resumed.next() {
                    self.0.insert(scope, stream);
                }
            }
            _ => {}
        }
    }

    pub(super) fn insert_request(&mut self, recorded: &RecordedEntry, id: RequestId, value: T) {
        let stream = self.0.entry(get_scope(recorded)).or_insert_with(|| Stream {
            requests: HashMap::new(),
            http_status: None,
            session_id: get_header(recorded, &SESSION_ID).cloned(),
            event_ids: Vec::new(),
        });
        stream.requests.insert(id, value);
    }

    /// Returns the value of the request that the response `id` answers, and the response's HTTP status.
    pub(super) fn take_request(
        &mut self,
        recorded: &RecordedEntry,
        id: &RequestId,
    ) -> Option<(T, Option<u16>)> {
        let scope = get_scope(recorded);
        let stream = self.0.get_mut(&scope)?;
        let request = (stream.requests.remove(id)?, stream.http_status);
        if stream.requests.is_empty() {
            self.0.remove(&scope);
        }
        Some(request)
    }
}

fn get_scope(recorded: &RecordedEntry) -> Scope {
    let has_exchanges = recorded.header.transport == Transport::Http;
    (
        recorded.connection_index,
        recorded.entry.exchange.filter(|_| has_exchanges),
    )
}

pub(super) fn get_header<'a>(
    recorded: &'a RecordedEntry,
    name: &http::HeaderName,
) -> Option<&'a HeaderValue> {
    match &recorded.entry.event {
        Event::Request(request) => request.head.as_ref()?.headers.get(name),
        _ => None,
    }
}
