//! Requests that await replies on a shared stream.

use std::{collections::HashMap, time::Duration};

use parking_lot::Mutex;
use serde_json::value::RawValue;
use tokio::sync::oneshot;

use super::failure::{RequestFailure, RequestResult, RetryClass};
use crate::client::{Error, ErrorKind, incoming::Reply};

#[derive(Default)]
pub(super) struct PendingRequests(Mutex<State>);

/// An entry in [`PendingRequests`], which is removed on drop.
pub(super) struct PendingReply<'a> {
    pending: &'a PendingRequests,
    id: u64,
    reply: oneshot::Receiver<RequestResult<Box<RawValue>>>,
}

#[derive(Default)]
struct State {
    waiting: HashMap<u64, oneshot::Sender<RequestResult<Box<RawValue>>>>,
    newest_id: u64,
    /// Set while an error without an id could refer to a notification. Cleared when a request
    /// newer than this id gets its reply.
    notified_after: Option<u64>,
    last_unmatched: Option<String>,
    close_error: Option<Error>,
}

impl PendingRequests {
    pub(super) fn register_request(&self, id: u64) -> RequestResult<PendingReply<'_>> {
        let mut state = self.0.lock();
        if let Some(error) = state.close_error.clone() {
            return Err(RequestFailure::new(error, RetryClass::SessionExpired));
        }
        let (sender, reply) = oneshot::channel();
        state.waiting.insert(id, sender);
        state.newest_id = state.newest_id.max(id);
        Ok(PendingReply {
            pending: self,
            id,
            reply,
        })
    }

    pub(super) fn record_notification(&self) {
        let mut state = self.0.lock();
        state.notified_after = Some(state.newest_id);
    }

    pub(super) fn resolve_request(&self, reply: Reply<'_>) {
        let mut state = self.0.lock();
        let is_attributable =
            reply.id.is_none() && reply.outcome.is_err() && state.notified_after.is_none();
        let id = reply.parse_id().or_else(|| {
            let id = state.waiting.keys().next().copied();
            id.filter(|_| is_attributable && state.waiting.len() == 1)
        });
        match (id.and_then(|id| state.waiting.remove(&id)), reply.outcome) {
            (Some(waiter), outcome) => {
                state.notified_after = state.notified_after.filter(|&after| id <= Some(after));
                let _ = waiter.send(outcome.map_err(RequestFailure::from));
            }
            (None, Err(error)) => state.last_unmatched = Some(format!("the error {error}")),
            (None, Ok(_)) => {
                let id = reply.id.map_or("null", RawValue::get);
                let text = format!("a result with id {id:.40}, which matches no pending request");
                state.last_unmatched = Some(text);
            }
        }
    }

    pub(super) fn record_unmatched(&self, text: String) {
        self.0.lock().last_unmatched = Some(text);
    }

    pub(super) fn last_unmatched(&self) -> Option<String> {
        self.0.lock().last_unmatched.clone()
    }

    #[cfg(feature = "cli")]
    pub(super) fn get_close_error(&self) -> Option<Error> {
        self.0.lock().close_error.clone()
    }

    /// Fails all pending and future requests with `error`.
    pub(super) fn fail_all(&self, error: Error) {
        let retry_class = match error.kind() {
            ErrorKind::Unreachable => RetryClass::Interrupted(Duration::ZERO),
            _ => RetryClass::Permanent,
        };
        let mut state = self.0.lock();
        for (_, waiter) in state.waiting.drain() {
            let _ = waiter.send(Err(RequestFailure::new(error.clone(), retry_class)));
        }
        state.close_error = Some(error);
    }
}

impl PendingReply<'_> {
    pub(super) async fn wait_for_reply(mut self) -> RequestResult<Box<RawValue>> {
        let reply = (&mut self.reply).await;
        reply.expect("a sender is removed only to send the reply")
    }
}

impl Drop for PendingReply<'_> {
    fn drop(&mut self) {
        self.pending.0.lock().waiting.remove(&self.id);
    }
}
