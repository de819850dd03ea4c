use std::time::Duration;

/// The maximum size of an HTTP body or a stdio line.
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;

/// Resource limits and timeouts. A request over a limit is rejected immediately, with an error that
/// names the limit. Build it with `..Limits::default()`, because fields may be added.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The maximum number of open HTTP connections. Additional connections receive 503.
    pub connections: usize,
    /// The maximum number of asynchronous requests in flight and, counted separately, of open
    /// subscriptions. Additional requests receive 503.
    pub in_flight: usize,
    /// The maximum number of sessions. A new session evicts the least recently used one.
    pub sessions: usize,
    /// The maximum number of stored tasks. A new task evicts one that was cancelled or whose outcome
    /// was retrieved, and is rejected if there is none.
    pub tasks: usize,
    /// The idle time after which a session expires.
    pub session_idle_timeout: Duration,
    /// The timeout for reading an HTTP request's head, for reading its body, and for a stalled
    /// write.
    pub io_timeout: Duration,
    /// The timeout for a client's response to an elicitation, sampling or roots request.
    pub input_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 10_000,
            in_flight: 1_024,
            sessions: 100_000,
            tasks: 10_000,
            session_idle_timeout: Duration::from_mins(30),
            io_timeout: Duration::from_secs(30),
            input_timeout: Duration::from_mins(10),
        }
    }
}
