//! The error type of configuration files and placeholders.

use std::error::Error;
use std::fmt::Display;

/// An invalid or unreadable configuration. The message never quotes a value, which may be a secret.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String, #[source] Option<Box<dyn Error + Send + Sync>>);

pub(super) type Result<T, E = ConfigError> = std::result::Result<T, E>;

pub(super) const BACKSLASH_HINT: &str = r"in JSON, a backslash must be escaped: C:\\Users";

impl ConfigError {
    pub(super) fn new(message: impl Into<String>) -> Self {
        Self(message.into(), None)
    }

    pub(super) fn from_cause(message: String, cause: impl Error + Send + Sync + 'static) -> Self {
        Self(message, Some(cause.into()))
    }

    /// Prefixes the message with `context`.
    pub(super) fn with_context(self, context: impl Display) -> Self {
        Self(format!("{context}: {}", self.0), self.1)
    }
}

/// Returns early with a [`ConfigError`] that has the formatted message.
macro_rules! bail {
    ($($argument:tt)*) => { return Err($crate::config::ConfigError::new(format!($($argument)*))) };
}
pub(super) use bail;
