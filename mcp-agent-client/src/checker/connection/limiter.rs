//! Bounds the HTTP requests that a run has in flight, and accounts for the queue that they form.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

/// The limit on the tool calls of one revision, and each revision's share of the limit on requests.
pub(crate) const MAX_IN_FLIGHT_PER_REVISION: usize = 8;

pub(crate) struct RequestLimiter {
    permits: Arc<Semaphore>,
    state: Mutex<LimiterState>,
}

#[derive(Default)]
struct LimiterState {
    revision_count: usize,
    /// The number of permits in existence, and the number that should be.
    permit_count: usize,
    limit: usize,
    /// When each request so far was answered, in that order.
    response_times: Vec<Instant>,
}

impl RequestLimiter {
    pub(super) fn new() -> Self {
        let state = LimiterState {
            permit_count: MAX_IN_FLIGHT_PER_REVISION,
            limit: MAX_IN_FLIGHT_PER_REVISION,
            ..LimiterState::default()
        };
        Self {
            permits: Semaphore::new(state.permit_count).into(),
            state: state.into(),
        }
    }

    /// Raises the limit for a revision that has been opened. The first one has its share already.
    pub(crate) fn add_revision(&self) {
        let mut state = self.state.lock();
        state.revision_count += 1;
        if state.revision_count > 1 && state.limit >= MAX_IN_FLIGHT_PER_REVISION {
            state.limit += MAX_IN_FLIGHT_PER_REVISION;
            state.permit_count += MAX_IN_FLIGHT_PER_REVISION;
            self.permits.add_permits(MAX_IN_FLIGHT_PER_REVISION);
        }
    }

    /// Halves the limit, because the server has asked the client to slow down.
    pub(super) fn record_overload(&self) {
        self.reduce_limit(|limit| limit.div_ceil(2));
    }

    pub(crate) fn reduce_limit(&self, reduce: impl FnOnce(usize) -> usize) {
        let mut state = self.state.lock();
        state.limit = reduce(state.limit);
        state.permit_count -= self
            .permits
            .forget_permits(state.permit_count - state.limit);
    }

    /// Whether more than one request may be in flight.
    pub(super) fn is_concurrent(&self) -> bool {
        self.state.lock().permit_count > 1
    }

    pub(super) async fn acquire_permit(&self) -> OwnedSemaphorePermit {
        let permit = Arc::clone(&self.permits).acquire_owned().await;
        permit.expect("the semaphore is never closed")
    }

    pub(super) fn release_permit(&self, permit: OwnedSemaphorePermit, is_answered: bool) {
        let mut state = self.state.lock();
        state.response_times.extend(is_answered.then(Instant::now));
        if state.permit_count > state.limit {
            state.permit_count -= 1;
            permit.forget();
        }
    }

    /// Returns the number of responses after which a request that is sent now has left the queue of
    /// a server that handles one request at a time.
    pub(super) fn get_queue_position(&self) -> usize {
        let state = self.state.lock();
        state.response_times.len() + state.permit_count - self.permits.available_permits()
    }

    /// Returns when the server last responded to a request ahead of `position`. A timeout starts
    /// then, so that the checker's own concurrency never causes one.
    pub(super) fn get_last_progress(&self, position: usize) -> Option<Instant> {
        let times = &self.state.lock().response_times;
        times[..position.min(times.len())].last().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn halves_the_limit_on_overload_but_keeps_one_permit() {
        let limiter = RequestLimiter::new();
        limiter.add_revision();
        limiter.add_revision();
        let permit = limiter.acquire_permit().await;
        limiter.record_overload();
        assert_eq!(limiter.permits.available_permits(), 7);
        (0..10).for_each(|_| limiter.record_overload());
        assert_eq!(limiter.permits.available_permits(), 0);
        limiter.release_permit(permit, true);
        assert_eq!(limiter.permits.available_permits(), 1);
    }
}
