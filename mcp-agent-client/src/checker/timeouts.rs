//! Every duration for which the checker waits.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

/// The time by which a required response may trail the response to a later request. A conforming
/// server never makes the checker wait this long.
const GRACE_PERIOD: Duration = Duration::from_secs(1);
const SHORT_GRACE_PERIOD: Duration = Duration::from_millis(50);

/// The timeouts of one revision, which adapt to the server's behavior in that revision.
pub(super) struct TimeoutPolicy {
    /// The timeout for a response.
    pub request_timeout: Duration,
    behavior: Mutex<ServerBehavior>,
}

#[derive(Clone, Copy, Default)]
struct ServerBehavior {
    /// The server left a message unanswered.
    has_dropped_message: bool,
    /// A request other than a tool call took more than a sixth of the request timeout.
    is_slow: bool,
    /// A process or a stream did not end in time.
    is_slow_to_close: bool,
}

impl TimeoutPolicy {
    pub(super) fn new(request_timeout: Duration) -> Arc<Self> {
        Arc::new(Self {
            request_timeout,
            behavior: Mutex::default(),
        })
    }

    /// Returns an independent copy for the next revision, which then does not repeat long waits.
    pub(super) fn fork_policy(&self) -> Arc<Self> {
        let policy = Self::new(self.request_timeout);
        *policy.behavior.lock() = *self.behavior.lock();
        policy
    }

    /// Returns the timeout for a connection's first request, which includes the server's start-up.
    pub(super) fn get_startup_timeout(&self) -> Duration {
        self.request_timeout.saturating_mul(3)
    }

    /// Returns the timeout for a message that should already have arrived.
    pub(super) fn get_grace_period(&self) -> Duration {
        match self.behavior.lock().has_dropped_message {
            true => SHORT_GRACE_PERIOD.min(self.request_timeout),
            false => GRACE_PERIOD.min(self.request_timeout),
        }
    }

    /// Returns the timeout for the end of a stream that has delivered its response.
    pub(super) fn get_stream_end_timeout(&self) -> Duration {
        match self.is_slow_to_close() {
            true => self.get_grace_period() / 10,
            false => self.get_short_timeout(),
        }
    }

    /// Returns the timeout for an action that should be immediate, but that a client does not need.
    pub(super) fn get_short_timeout(&self) -> Duration {
        self.request_timeout / if self.behavior.lock().is_slow { 1 } else { 3 }
    }

    /// Whether an earlier process or stream did not end in time.
    pub(super) fn is_slow_to_close(&self) -> bool {
        self.behavior.lock().is_slow_to_close
    }

    pub(super) fn record_dropped_message(&self) {
        self.behavior.lock().has_dropped_message = true;
    }

    pub(super) fn record_latency(&self, latency: Duration) {
        self.behavior.lock().is_slow |= latency > self.request_timeout / 6;
    }

    pub(super) fn record_close(&self, is_within_timeout: bool) {
        self.behavior.lock().is_slow_to_close |= !is_within_timeout;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forked_policy_inherits_earlier_observations_only() {
        let first = TimeoutPolicy::new(Duration::from_secs(9));
        first.record_dropped_message();
        let second = first.fork_policy();
        first.record_latency(Duration::from_secs(2));
        assert_eq!(second.get_grace_period(), SHORT_GRACE_PERIOD);
        assert_eq!(second.get_short_timeout(), Duration::from_secs(3));
        assert_eq!(first.get_short_timeout(), Duration::from_secs(9));
    }
}
