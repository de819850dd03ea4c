//! Estimates the memory of a tool's in-flight result from the size of its previous result.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

/// Number of calls of a tool that start immediately while its result size is unknown.
const INITIAL_CALL_COUNT: usize = 16;
/// Until a result arrives, the number of calls in flight doubles at this interval, so that a slow
/// tool still reaches full concurrency.
const DOUBLING_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct ResultSizeEstimator {
    latest_bytes: AtomicUsize,
    has_result: CancellationToken,
    /// Cloned by each call that starts before the first result, so its reference count is the number of such calls.
    early_calls: Arc<()>,
}

impl ResultSizeEstimator {
    /// Returns the expected size in bytes, and a guard to keep for the duration of the call.
    pub(super) async fn wait_for_estimate(&self) -> (usize, Option<Arc<()>>) {
        let mut guard = None;
        if self.latest_bytes.load(Ordering::Relaxed) == 0 {
            let call_index = Arc::strong_count(&self.early_calls) - 1;
            guard = Some(self.early_calls.clone());
            if call_index >= INITIAL_CALL_COUNT {
                let delay = DOUBLING_INTERVAL * (1 + (call_index / INITIAL_CALL_COUNT).ilog2());
                tokio::time::timeout(delay, self.has_result.cancelled())
                    .await
                    .ok();
            }
        }
        (self.latest_bytes.load(Ordering::Relaxed), guard)
    }

    pub(super) fn record_size(&self, bytes: usize) {
        if self.latest_bytes.swap(bytes.max(1), Ordering::Relaxed) == 0 {
            self.has_result.cancel();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn calls_beyond_the_initial_count_wait_for_the_first_result() {
        let estimator = ResultSizeEstimator::default();
        let start_call = |_| estimator.wait_for_estimate().now_or_never().unwrap();
        let _running: Vec<_> = (0..INITIAL_CALL_COUNT).map(start_call).collect();
        let mut waiting = std::pin::pin!(estimator.wait_for_estimate());
        assert!(waiting.as_mut().now_or_never().is_none());
        estimator.record_size(1000);
        assert_eq!(waiting.now_or_never().unwrap().0, 1000);
    }
}
