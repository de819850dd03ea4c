use std::sync::Arc;

use http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::net::{HttpRejection, MAX_MESSAGE_BYTES};

/// Limits the requests in flight. A large request takes several permits, which also bounds memory.
pub(crate) struct InFlightLimiter {
    permits: Arc<Semaphore>,
    limit: usize,
}

/// The total request size that all permits represent.
const MAX_BYTES_IN_FLIGHT: usize = 64 * MAX_MESSAGE_BYTES;

impl InFlightLimiter {
    pub(crate) fn new(limit: usize) -> Self {
        let limit = limit.min(1 << 28);
        let permits = Arc::new(Semaphore::new(limit));
        Self { permits, limit }
    }

    pub(crate) fn try_acquire(
        &self,
        byte_count: usize,
    ) -> Result<OwnedSemaphorePermit, HttpRejection> {
        let (permits, count) = (self.permits.clone(), self.count_permits(byte_count));
        permits.try_acquire_many_owned(count).map_err(|_| {
            let limit = self.limit;
            let reason = format!("reached the limit of {limit} requests in flight; retry later");
            HttpRejection::new(StatusCode::SERVICE_UNAVAILABLE, reason)
        })
    }

    /// Returns whether a request of the maximum size would be rejected.
    pub(crate) fn is_saturated(&self) -> bool {
        self.permits.available_permits() < self.count_permits(MAX_MESSAGE_BYTES) as usize
    }

    /// Waits until a request of the maximum size can be accepted.
    pub(crate) async fn wait_for_capacity(&self) {
        let count = self.count_permits(MAX_MESSAGE_BYTES);
        drop(self.permits.acquire_many(count).await);
    }

    fn count_permits(&self, byte_count: usize) -> u32 {
        let permit_count = byte_count.saturating_mul(self.limit) / MAX_BYTES_IN_FLIGHT;
        permit_count as u32 + 1
    }
}
