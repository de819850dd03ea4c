//! When to poll a task, and when to repeat a failed request for it. The checker shares these rules.

use std::time::Duration;

use shared_protocol::jsonrpc::code;

/// The error codes of a task request that a retry cannot change.
pub(crate) const PERMANENT_ERROR_CODES: [i64; 3] = [
    code::INVALID_PARAMS,
    code::METHOD_NOT_FOUND,
    code::MISSING_CLIENT_CAPABILITY,
];

/// The delay between polls if the server suggests none.
const DEFAULT_POLL_INTERVAL: Duration = Duration::from_millis(500);
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(10);
const MAX_EXPIRY_MARGIN: Duration = Duration::from_secs(1);
const MAX_RETRIES: u32 = 5;
const INITIAL_BACKOFF: Duration = Duration::from_millis(200);

/// The delays between the requests for one task.
#[derive(Clone, Copy)]
pub(crate) struct PollSchedule {
    pub interval: Duration,
    pub ttl: Option<Duration>,
}

impl PollSchedule {
    pub(crate) fn new(poll_interval_ms: Option<u64>, ttl_ms: Option<u64>) -> Self {
        let interval = poll_interval_ms.map_or(DEFAULT_POLL_INTERVAL, Duration::from_millis);
        Self {
            interval: interval.max(MIN_POLL_INTERVAL),
            ttl: ttl_ms.map(Duration::from_millis),
        }
    }

    /// Returns the delay before the next poll of a task that was received `age` ago. One poll is
    /// shortly before the expiry, because the server may then delete the result.
    pub(crate) fn get_poll_delay(self, age: Duration) -> Duration {
        let last_poll = self.ttl.map(|ttl| ttl - MAX_EXPIRY_MARGIN.min(ttl / 4));
        match last_poll.filter(|last_poll| age < *last_poll) {
            Some(last_poll) => (last_poll - age).clamp(MIN_POLL_INTERVAL, self.interval),
            None => self.interval,
        }
    }

    /// Returns the delay after a failed request, or `None` if `retry_count` is at its limit.
    pub(crate) fn get_retry_delay(self, age: Duration, retry_count: u32) -> Option<Duration> {
        (retry_count < MAX_RETRIES)
            .then(|| (INITIAL_BACKOFF * (1 << retry_count)).max(self.get_poll_delay(age)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn schedules_one_poll_before_the_expiry() {
        for (ttl_ms, age_ms, expected_ms) in [
            (None, 0, 5000),
            (Some(3000), 0, 2250),
            (Some(60_000), 0, 5000),
            (Some(60_000), 56_000, 3000),
            (Some(60_000), 59_000, 5000),
        ] {
            let schedule = PollSchedule::new(Some(5000), ttl_ms);
            let delay = schedule.get_poll_delay(Duration::from_millis(age_ms));
            assert_eq!(delay.as_millis(), expected_ms, "{ttl_ms:?}, {age_ms}");
        }
    }

    #[test]
    fn limits_the_retries_and_respects_the_interval() {
        let schedule = PollSchedule::new(Some(500), None);
        let delays = (0..).map_while(|count| schedule.get_retry_delay(Duration::ZERO, count));
        let delays_ms = Vec::from_iter(delays.map(|delay| delay.as_millis()));
        assert_eq!(delays_ms, [500, 500, 800, 1600, 3200]);
    }
}
