//! A pausable clock, so that timeouts exclude time spent in handlers and sign-ins.

use std::{pin::pin, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

/// Upper bound on a request's duration, as a multiple of its timeout, regardless of progress.
pub(super) const MAX_TIMEOUT_FACTOR: u32 = 10;
const PAUSE_POLL_INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct Clock(Mutex<State>);

/// Pauses the clock until dropped.
pub(super) struct PauseGuard<'a>(&'a Clock);

struct State {
    /// Unpaused time accumulated before `since`.
    accumulated: Duration,
    since: Instant,
    pause_count: usize,
}

impl Clock {
    pub(super) fn new() -> Self {
        Self(Mutex::new(State {
            accumulated: Duration::ZERO,
            since: Instant::now(),
            pause_count: 0,
        }))
    }

    pub(super) fn elapsed(&self) -> Duration {
        self.0.lock().elapsed()
    }

    pub(super) fn pause(&self) -> PauseGuard<'_> {
        let mut state = self.0.lock();
        state.accumulated = state.elapsed();
        state.pause_count += 1;
        PauseGuard(self)
    }

    /// Returns `None` if `future` does not complete within `limit`.
    pub(super) async fn run_with_timeout<T>(
        &self,
        limit: Duration,
        future: impl Future<Output = T>,
    ) -> Option<T> {
        self.run_with_renewable_timeout(limit, || Duration::ZERO, pin!(future))
            .await
    }

    /// Like [`Self::run_with_timeout`], but measures from `renewed_at` if that is after the start.
    pub(super) async fn run_with_renewable_timeout<T>(
        &self,
        limit: Duration,
        renewed_at: impl Fn() -> Duration,
        mut future: impl Future<Output = T> + Unpin,
    ) -> Option<T> {
        let started = self.elapsed();
        let mut remaining = limit;
        loop {
            if let Ok(output) = timeout(remaining, &mut future).await {
                return Some(output);
            }
            let last_renewal = started + limit * (MAX_TIMEOUT_FACTOR - 1);
            let deadline = renewed_at().clamp(started, last_renewal) + limit;
            remaining = deadline
                .checked_sub(self.elapsed())?
                .max(PAUSE_POLL_INTERVAL);
        }
    }
}

impl State {
    fn elapsed(&self) -> Duration {
        match self.pause_count {
            0 => self.accumulated + self.since.elapsed(),
            _ => self.accumulated,
        }
    }
}

impl Drop for PauseGuard<'_> {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        state.pause_count -= 1;
        state.since = Instant::now();
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use tokio::time::sleep;

    use super::*;

    const LIMIT: Duration = Duration::from_millis(5);

    #[tokio::test]
    async fn excludes_paused_time_from_timeout() {
        let clock = Clock::new();
        let pause = clock.pause();
        assert_eq!(
            clock.run_with_timeout(LIMIT, sleep(LIMIT * 40)).await,
            Some(())
        );
        drop(pause);
        assert_eq!(clock.run_with_timeout(LIMIT, pending::<()>()).await, None);
    }

    #[tokio::test]
    async fn caps_timeout_renewals() {
        let (clock, limit) = (Clock::new(), PAUSE_POLL_INTERVAL);
        assert_eq!(
            clock
                .run_with_renewable_timeout(limit, || clock.elapsed(), pending::<()>())
                .await,
            None
        );
        assert!(clock.elapsed() >= limit * MAX_TIMEOUT_FACTOR);
    }
}
