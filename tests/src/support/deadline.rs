//! Deadlines, so that a hang fails one test instead of blocking the suite.

use std::time::Duration;

/// Far above any expected duration, so that a loaded machine does not fail a test.
pub(super) const DEADLINE: Duration = Duration::from_secs(180);
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// Awaits `future`, and panics with `description` if it does not complete before the deadline.
pub(crate) async fn with_deadline<T>(description: &str, future: impl Future<Output = T>) -> T {
    tokio::time::timeout(DEADLINE, future)
        .await
        .unwrap_or_else(|_| panic!("timed out after {DEADLINE:?} waiting for {description}"))
}

/// Polls `condition` until it is true, and panics with `description` at the deadline.
pub(crate) async fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    with_deadline(description, async {
        while !condition() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    })
    .await;
}
