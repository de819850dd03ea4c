//! Classifies a failed request by whether it can be retried.

use std::time::Duration;

use crate::Error;

/// The maximum number of retries after [`RetryClass::Interrupted`].
pub(crate) const MAX_RETRIES: u32 = 2;
pub(crate) const RETRY_DELAY: Duration = Duration::from_millis(100);

pub(crate) type RequestResult<T> = Result<T, RequestFailure>;

/// A failed request, and whether it can be retried.
pub(crate) struct RequestFailure {
    pub error: Error,
    pub retry_class: RetryClass,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RetryClass {
    /// A retry would fail in the same way.
    Permanent,
    /// Not executed, because the session expired or the process exited.
    SessionExpired,
    /// The error reply suggests an expired session, but may originate from the tool.
    SessionSuspect,
    /// Not executed, because the server expects another revision or transport.
    ProtocolMismatch,
    /// Possibly executed. Contains the retry delay that the server requested.
    Interrupted(Duration),
}

impl RequestFailure {
    pub(crate) fn new(error: Error, retry_class: RetryClass) -> Self {
        Self { error, retry_class }
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        matches!(self.retry_class, RetryClass::Interrupted(_))
    }
}

impl From<Error> for RequestFailure {
    fn from(error: Error) -> Self {
        match error.is_interrupted() {
            true => Self::new(error, RetryClass::Interrupted(Duration::ZERO)),
            false => Self::new(error, RetryClass::Permanent),
        }
    }
}
