//! The responses to one repeated request, and each session's position in them.

use std::collections::HashMap;
use std::sync::Arc;

use hashlink::LruCache;
use mcp_arithmetic_server::Invocation;
use parking_lot::Mutex;

use super::nearest::{Candidate, ExtraMembers, SourceLocation};
use super::response::Response;
use crate::text::truncate_text;

/// The number of clients without a session whose positions are retained.
const MAX_SESSIONLESS_CLIENTS: usize = 1024;
const MAX_CLIENT_NAME_LENGTH: usize = 256;

pub(super) struct Sequence {
    /// Canonical text.
    pub arguments: Arc<str>,
    /// The line of the first response's request.
    pub location: SourceLocation,
    /// Never empty.
    pub responses: Vec<Response>,
}

/// What a request receives when its session has used every response of the sequence.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum AfterLast {
    #[default]
    Repeat,
    Error,
}

/// The number of requests that one session has made for each sequence, by the sequence's address.
#[derive(Default)]
struct Positions(Mutex<HashMap<usize, usize>>);

/// The replay state of one server.
pub(super) struct Sessions {
    after_last: AfterLast,
    /// Stateless HTTP has no session, so a client's name replaces one.
    sessionless: Mutex<LruCache<String, Positions>>,
}

impl Sequence {
    pub(super) fn new(arguments: Arc<str>, location: SourceLocation, response: Response) -> Self {
        Self {
            arguments,
            location,
            responses: vec![response],
        }
    }

    pub(super) fn to_candidate(&self, extra_members: ExtraMembers) -> Candidate<'_> {
        Candidate {
            arguments: &self.arguments,
            location: &self.location,
            extra_members,
        }
    }
}

impl Positions {
    fn advance_position(&self, sequence: &Sequence) -> usize {
        let mut positions = self.0.lock();
        let position = positions
            .entry(std::ptr::from_ref(sequence).addr())
            .or_default();
        std::mem::replace(position, *position + 1)
    }
}

impl Sessions {
    pub(super) fn new(after_last: AfterLast) -> Self {
        Self {
            after_last,
            sessionless: Mutex::new(LruCache::new(MAX_SESSIONLESS_CLIENTS)),
        }
    }

    /// Returns the next response for the session of `invocation`, or `None` if there is none left.
    pub(super) fn take_response<'a>(
        &self,
        sequence: &'a Sequence,
        invocation: &Invocation,
    ) -> Option<&'a Response> {
        let responses = &sequence.responses;
        let repeated = responses
            .last()
            .filter(|_| self.after_last == AfterLast::Repeat);
        if responses.len() == 1 && repeated.is_some() {
            return repeated;
        }
        let position = match invocation.get_session_state::<Positions>() {
            Some(positions) => positions.advance_position(sequence),
            None => {
                let name = truncate_text(invocation.client_name, MAX_CLIENT_NAME_LENGTH);
                let mut clients = self.sessionless.lock();
                if !clients.contains_key(&*name) {
                    clients.insert(name.to_string(), Positions::default());
                }
                clients.get(&*name)?.advance_position(sequence)
            }
        };
        responses.get(position).or(repeated)
    }

    pub(super) fn restart_client(&self, client_name: &str) {
        let name = truncate_text(client_name, MAX_CLIENT_NAME_LENGTH);
        self.sessionless.lock().remove(&*name);
    }
}
