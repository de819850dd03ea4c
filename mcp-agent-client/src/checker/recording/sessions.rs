//! Splits the entries of a recording into sessions, each of which the validators can check alone.

use std::collections::{BTreeMap, HashMap, HashSet};

use http::HeaderValue;
use shared_protocol::Transport;
use shared_protocol::headers::{LAST_EVENT_ID, SESSION_ID};
use shared_protocol::transcript::{Event, Request, StreamEnd};

use crate::recording::RecordedEntry;

/// The limit on the entries of all open sessions. Beyond it, the largest session is cut short.
const MAX_BUFFERED_BYTES: usize = 256 << 20;
const ENTRY_OVERHEAD_BYTES: usize = 512;

/// A process, an HTTP+SSE stream, an HTTP session, or one HTTP exchange without a session.
#[derive(Default)]
pub(super) struct Session {
    pub entries: Vec<RecordedEntry>,
    /// Set if the entries after these exceeded the memory limit.
    pub is_truncated: bool,
    /// `None` for an HTTP exchange without a session.
    http_key: Option<SessionKey>,
    /// Set when the server has accepted DELETE, or no longer knows the session.
    is_terminated: bool,
    open_exchange_count: usize,
    byte_count: usize,
    /// The exchange whose stream had each SSE event id.
    event_ids: HashMap<String, usize>,
    /// The exchanges whose stream the client closed.
    abandoned: HashSet<usize>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum SessionKey {
    Connection(usize),
    Http(usize, HeaderValue),
}

#[derive(Clone, Copy)]
struct OpenExchange {
    session: usize,
    /// The exchange whose stream it resumes, or else its own number.
    number: usize,
    is_delete: bool,
    is_get: bool,
}

#[derive(Default)]
pub(super) struct SessionSplitter {
    /// By the line number of their first entry.
    sessions: BTreeMap<usize, Session>,
    keys: HashMap<SessionKey, usize>,
    /// The Streamable HTTP exchanges, by connection and number.
    exchanges: HashMap<(usize, usize), OpenExchange>,
    byte_count: usize,
}

impl SessionSplitter {
    /// Adds `recorded` to its session. Returns a session that is now complete.
    pub(super) fn push_entry(&mut self, mut recorded: RecordedEntry) -> Option<Session> {
        let (index, ends_session) = match recorded.header.transport {
            Transport::Http => self.route_http_entry(&mut recorded)?,
            _ => {
                let key = SessionKey::Connection(recorded.connection_index);
                let index = self.find_session(Some(key), recorded.line_number);
                (
                    index,
                    matches!(
                        (recorded.entry.exchange, &recorded.entry.event),
                        (None, Event::End(_))
                    ),
                )
            }
        };
        let session = self.sessions.get_mut(&index)?;
        let byte_count =
            ENTRY_OVERHEAD_BYTES + get_payload(&recorded.entry.event).map_or(0, <[u8]>::len);
        session.byte_count += byte_count;
        session.entries.push(recorded);
        self.byte_count += byte_count;
        if ends_session {
            return self.remove_session(index);
        } else if self.byte_count <= MAX_BUFFERED_BYTES {
            return None;
        }
        let (&largest, _) = self
            .sessions
            .iter()
            .max_by_key(|(_, session)| session.byte_count)?;
        let session = self.remove_session(largest)?;
        Some(Session {
            is_truncated: true,
            ..session
        })
    }

    /// Returns the sessions that were open at the end of the recording.
    pub(super) fn into_sessions(self) -> impl Iterator<Item = Session> {
        self.sessions.into_values()
    }

    /// Returns the entry's session and whether the entry ends it, or `None` to discard the entry.
    fn route_http_entry(&mut self, recorded: &mut RecordedEntry) -> Option<(usize, bool)> {
        let (connection, entry) = (recorded.connection_index, &mut recorded.entry);
        let key = (connection, entry.exchange?);
        if let Event::Request(request) = &entry.event {
            let exchange = self.begin_exchange(key, request, recorded.line_number)?;
            self.exchanges.insert(key, exchange);
        }
        let OpenExchange {
            session: index,
            number,
            is_delete,
            is_get,
        } = *self.exchanges.get(&key)?;
        if let Event::End(_) = entry.event {
            self.exchanges.remove(&key);
        }
        let session = self.sessions.get_mut(&index)?;
        entry.exchange = Some(number);
        match &entry.event {
            Event::Head(head)
                if session.http_key.is_none()
                    && let Some(id) = head.headers.get(SESSION_ID) =>
            {
                let key = SessionKey::Http(connection, id.clone());
                session.http_key = Some(key.clone());
                self.keys.insert(key, index);
            }
            // A server without a GET route also answers 404.
            Event::Head(head) => {
                session.is_terminated |=
                    is_delete && (200..300).contains(&head.status) || !is_get && head.status == 404;
            }
            // A resumed stream replays the events that the client had not yet received.
            Event::Sse(frame) if let Some(id) = &frame.id => {
                let earlier = session.event_ids.insert(id.clone(), number);
                (earlier != Some(number) || number == key.1).then_some(())?;
            }
            Event::End(end) => {
                if *end == StreamEnd::Abandoned {
                    session.abandoned.insert(number);
                }
                session.open_exchange_count -= 1;
                let Some(http_key) = &session.http_key else {
                    return Some((index, true));
                };
                let is_complete = session.is_terminated && session.open_exchange_count == 0;
                // A later request with this id then begins a session, instead of being discarded.
                if is_complete && self.keys.get(http_key) == Some(&index) {
                    self.keys.remove(http_key);
                }
                return Some((index, is_complete));
            }
            _ => {}
        }
        Some((index, false))
    }

    fn begin_exchange(
        &mut self,
        (connection, number): (usize, usize),
        request: &Request,
        line_number: usize,
    ) -> Option<OpenExchange> {
        let head = request.head.as_ref()?;
        let id = head.headers.get(SESSION_ID);
        // Without a session, nothing relates a GET stream to the other exchanges.
        (id.is_some() || head.method == "POST").then_some(())?;
        let key = id.map(|id| SessionKey::Http(connection, id.clone()));
        let index = self.find_session(key.clone(), line_number);
        let session = self.sessions.get_mut(&index)?;
        session.http_key = key;
        let number = match head
            .headers
            .get(LAST_EVENT_ID)
            .filter(|_| head.method == "GET")
        {
            Some(event_id) => *session.event_ids.get(event_id.to_str().ok()?)?,
            None => number,
        };
        // The rules on resumption assume that the server closed the stream.
        if session.abandoned.contains(&number) {
            let mut entries = session
                .entries
                .iter_mut()
                .map(|recorded| &mut recorded.entry);
            let first = entries.find(|entry| entry.exchange == Some(number))?;
            if let Event::Request(request) = &mut first.event {
                request.is_nonconforming = true;
            }
        }
        session.open_exchange_count += 1;
        Some(OpenExchange {
            session: index,
            number,
            is_delete: head.method == "DELETE",
            is_get: head.method == "GET",
        })
    }

    /// A key keeps the index of a session that was removed, so that its later entries are discarded.
    fn find_session(&mut self, key: Option<SessionKey>, line_number: usize) -> usize {
        let index = key.map_or(line_number, |key| {
            *self.keys.entry(key).or_insert(line_number)
        });
        if index == line_number {
            self.sessions.insert(index, Session::default());
        }
        index
    }

    fn remove_session(&mut self, index: usize) -> Option<Session> {
        let session = self.sessions.remove(&index)?;
        self.byte_count -= session.byte_count;
        Some(session)
    }
}

pub(super) fn get_payload(event: &Event) -> Option<&[u8]> {
    match event {
        Event::Request(request) => Some(&request.body),
        Event::Body(data) | Event::Line(data) | Event::UnterminatedSse(data) => Some(data),
        Event::Sse(frame) => Some(&frame.data),
        _ => None,
    }
}
