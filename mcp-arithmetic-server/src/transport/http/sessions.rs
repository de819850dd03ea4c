//! The open [sessions](https://modelcontextprotocol.io/specification/2025-11-25/basic/transports#session-management)
//! of Streamable HTTP.

use std::sync::Arc;

use hashlink::LinkedHashMap;
use http::HeaderValue;
use parking_lot::Mutex;
use tokio::time::Instant;
use uuid::Uuid;

use super::replay::SessionStreams;
use crate::net::Limits;
use crate::server::session::Session;

pub(super) struct SessionStore {
    limits: Limits,
    /// Least recently used first, so that expiry and eviction inspect only the front and need no
    /// timer.
    entries: Mutex<Entries>,
}

/// Each session and the time of its last use, by id.
type Entries = LinkedHashMap<Uuid, (Instant, Arc<HttpSession>)>;

pub(super) struct HttpSession {
    pub id: Uuid,
    pub session: Arc<Session>,
    pub streams: Mutex<SessionStreams>,
}

impl SessionStore {
    pub(super) fn new(limits: Limits) -> Self {
        let entries = Mutex::default();
        Self { limits, entries }
    }

    /// Stores `session` and returns its id.
    pub(super) fn insert(&self, session: Arc<Session>) -> HeaderValue {
        let (id, now, streams) = (Uuid::new_v4(), Instant::now(), Mutex::default());
        let mut entries = self.entries.lock();
        self.remove_expired(&mut entries, now);
        if entries.len() >= self.limits.sessions
            && let Some((_, (_, longest_idle))) = entries.pop_front()
        {
            longest_idle.session.terminate();
        }
        let entry = HttpSession {
            id,
            session,
            streams,
        };
        entries.insert(id, (now, Arc::new(entry)));
        HeaderValue::from_str(id.hyphenated().encode_lower(&mut Uuid::encode_buffer()))
            .expect("a GUID is visible ASCII")
    }

    /// Returns the session `id` and updates its last-used time.
    pub(super) fn get(&self, id: &HeaderValue) -> Option<Arc<HttpSession>> {
        let (id, now) = (Uuid::try_parse_ascii(id.as_bytes()).ok()?, Instant::now());
        let mut entries = self.entries.lock();
        self.remove_expired(&mut entries, now);
        let (last_used, session) = entries.to_back(&id)?;
        *last_used = now;
        Some(session.clone())
    }

    pub(super) fn terminate_session(&self, entry: &HttpSession) {
        self.entries.lock().remove(&entry.id);
        entry.session.terminate();
    }

    fn remove_expired(&self, entries: &mut Entries, now: Instant) {
        while (entries.front())
            .is_some_and(|(_, (last_used, _))| now - *last_used > self.limits.session_idle_timeout)
            && let Some((id, (_, entry))) = entries.pop_front()
        {
            if entry.session.has_running_requests()
                || entry.streams.lock().has_connected_get_stream()
            {
                entries.insert(id, (now, entry));
            } else {
                entry.session.terminate();
            }
        }
    }
}
