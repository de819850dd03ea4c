use std::{fmt, ops::Range};

use crate::{Error, ErrorKind, Hint};

/// The error of a task that produced no answer.
#[derive(Debug, Clone)]
pub struct AgentError {
    kind: AgentErrorKind,
    message: String,
    /// Boxed to keep the `Result`s of the parser small.
    hint: Option<Box<Hint>>,
    span: Option<Range<usize>>,
    /// The error that this one was converted from. `message` already includes its text.
    client_error: Option<Error>,
}

/// The category of an [`AgentError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum AgentErrorKind {
    /// The task or a setting is malformed, ambiguous or over a limit.
    InvalidInput,
    /// The task is well formed but has no value, such as `1 / 0`.
    NoResult,
    /// A server or a model returned an error, or an invalid or incorrect result.
    Failed,
    /// A server or a model could not be reached, started or authenticated to.
    Unreachable,
    /// A request or the task exceeded its timeout.
    TimedOut,
    /// Other tasks are using the [`MemoryBudget`](super::MemoryBudget). A retry may succeed.
    Overloaded,
}

impl AgentError {
    /// Creates an error with no hint, span or source.
    pub fn new(kind: AgentErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            hint: None,
            span: None,
            client_error: None,
        }
    }

    /// Sets the suggested remedy: a [`Hint`], or any text.
    pub fn with_hint(mut self, hint: impl Into<Hint>) -> Self {
        self.hint = Some(Box::new(hint.into()));
        self
    }

    /// Returns the category of the error.
    pub fn kind(&self) -> AgentErrorKind {
        self.kind
    }

    /// Returns the suggested remedy, if any.
    pub fn hint(&self) -> Option<&Hint> {
        self.hint.as_deref()
    }

    /// Returns the byte range of the task that caused the error.
    pub fn span(&self) -> Option<Range<usize>> {
        self.span.clone()
    }

    pub(super) fn invalid_input(message: impl Into<String>) -> Self {
        Self::new(AgentErrorKind::InvalidInput, message)
    }

    pub(super) fn failed(message: impl Into<String>) -> Self {
        Self::new(AgentErrorKind::Failed, message)
    }

    pub(super) fn with_span(mut self, span: Range<usize>) -> Self {
        self.span = Some(span);
        self
    }

    /// Applies `redact` to the message and the hint, and drops a source that would need it.
    pub(super) fn redact_text(mut self, redact: impl Fn(&str) -> String) -> Self {
        self.message = redact(&self.message);
        self.hint = self.hint.map(|hint| Box::new(hint.map_text(&redact)));
        self.client_error.take_if(|error| {
            let text = format!("{error} {error:?}");
            redact(&text) != text
        });
        self
    }
}

impl fmt::Display for AgentError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for AgentError {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.client_error.as_ref()?.source()
    }
}

impl From<Error> for AgentError {
    fn from(error: Error) -> Self {
        let kind = match error.kind() {
            ErrorKind::InvalidInput => AgentErrorKind::InvalidInput,
            ErrorKind::Unreachable | ErrorKind::Unauthorized => AgentErrorKind::Unreachable,
            ErrorKind::TimedOut => AgentErrorKind::TimedOut,
            ErrorKind::Rejected | ErrorKind::Protocol | ErrorKind::TaskAborted => {
                AgentErrorKind::Failed
            }
        };
        let mut converted = Self::new(kind, error.to_string());
        converted.hint = error.hint().cloned().map(Box::new);
        converted.client_error = Some(error);
        converted
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;
    use std::io;

    use super::*;

    fn create_error(source_text: &str) -> AgentError {
        let error = Error::new(ErrorKind::Protocol, "request failed")
            .with_hint(Hint::AllowTool("secret".into()))
            .with_source(io::Error::other(source_text));
        AgentError::from(error)
    }

    #[test]
    fn exposes_the_source_and_hint_of_a_client_error() {
        let error = create_error("connection reset");
        assert!(error.source().unwrap().is::<io::Error>());
        assert_eq!(error.hint(), Some(&Hint::AllowTool("secret".into())));
    }

    #[test]
    fn redaction_covers_the_hint_and_the_source() {
        let error =
            create_error("bad token secret").redact_text(|text| text.replace("secret", "***"));
        assert!(error.source().is_none());
        assert!(!format!("{error:?}").contains("secret"));
    }
}
