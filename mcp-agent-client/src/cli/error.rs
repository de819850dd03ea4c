//! Exit codes, and the error type of every command.

use std::fmt::Display;
use std::io::{self, Write};
use std::ops::Range;
use std::process::ExitCode;
use std::sync::LazyLock;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use shared_protocol::redact::Redactor;

use super::hints::format_hint;
use crate::agent::{AgentError, AgentErrorKind};
use crate::report::escape::{escape_line, escape_text};
use crate::report::{BaselineError, Report};
use crate::transport::create_environment_redactor;

/// The process exit code, ordered by severity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Success = 0,
    /// A check or tool failed, or the agent produced no verified answer.
    Failed = 1,
    /// Invalid usage or input.
    Usage = 2,
    /// Connecting to, starting or authenticating to a server or model failed, or a local resource is exhausted.
    Unreachable = 3,
}

#[derive(Debug)]
pub(super) struct CliError {
    pub exit: Exit,
    /// An empty message suppresses the diagnostic.
    pub message: String,
    pub hint: Option<String>,
    /// The task text, and the byte range to underline.
    snippet: Option<(String, Range<usize>)>,
}

impl CliError {
    pub(super) fn new(exit: Exit, message: impl Display) -> Self {
        Self {
            exit,
            message: message.to_string(),
            hint: None,
            snippet: None,
        }
    }

    pub(super) fn usage(message: impl Display) -> Self {
        Self::new(Exit::Usage, message)
    }

    pub(super) fn failed(message: impl Display) -> Self {
        Self::new(Exit::Failed, message)
    }

    pub(super) fn with_hint(self, hint: impl Display) -> Self {
        Self {
            hint: Some(hint.to_string()),
            ..self
        }
    }

    /// Converts `error`, underlining its span in `task`.
    pub(super) fn from_task_error(error: &AgentError, task: &str) -> Self {
        let mut converted = Self::from(error.clone());
        if let Some(span) = error.span().filter(|_| !task.trim().is_empty()) {
            // Escaping lengthens the text, which shifts the offsets.
            let [start, end] = [span.start, span.end].map(|end| escape_line(&task[..end]).len());
            converted.snippet = Some((escape_line(task).into_owned(), start..end));
        }
        converted
    }

    /// Returns the error that prevented the target of `report` from being checked, if any.
    pub(super) fn from_report(report: &Report) -> Option<Self> {
        let error = report.error.as_ref()?;
        let message = format!("{}: {}", report.target, error.message);
        Some(Self {
            hint: error.hint.as_ref().map(ToString::to_string),
            ..Self::new(Exit::Unreachable, message)
        })
    }

    /// Prints the error and its hint to stderr.
    pub(super) fn print_diagnostic(&self) {
        if self.message.is_empty() {
            return;
        }
        static REDACTOR: LazyLock<Redactor> = LazyLock::new(create_environment_redactor);
        // Redacts text that no client has processed, such as an argument or a tool name.
        let message = REDACTOR.redact_values(&self.message);
        let mut group = Group::with_title(Level::ERROR.secondary_title(escape_text(&message)));
        if let Some((task, span)) = &self.snippet {
            let underline = AnnotationKind::Primary.span(span.clone());
            group = group.element(Snippet::source(task).annotation(underline));
        }
        if let Some(hint) = &self.hint {
            let hint = escape_text(&REDACTOR.redact_values(hint)).into_owned();
            group = group.element(Level::HELP.message(hint));
        }
        let rendered = Renderer::styled().render(&[group]);
        // The caller may have suspended the progress bars, and a nested suspend in `print_stderr` deadlocks.
        let _ = writeln!(anstream::stderr(), "{rendered}");
    }
}

impl From<AgentError> for CliError {
    fn from(error: AgentError) -> Self {
        let exit = match error.kind() {
            AgentErrorKind::InvalidInput => Exit::Usage,
            AgentErrorKind::NoResult | AgentErrorKind::Failed => Exit::Failed,
            AgentErrorKind::Unreachable | AgentErrorKind::TimedOut | AgentErrorKind::Overloaded => {
                Exit::Unreachable
            }
        };
        Self {
            hint: error.hint().map(format_hint),
            ..Self::new(exit, error)
        }
    }
}

impl From<crate::Error> for CliError {
    fn from(error: crate::Error) -> Self {
        AgentError::from(error).into()
    }
}

impl From<BaselineError> for CliError {
    fn from(error: BaselineError) -> Self {
        match error {
            BaselineError::Read(..) => {
                Self::usage(error).with_hint("--update-baseline creates one")
            }
            _ => Self::usage(error),
        }
    }
}

/// Converts a stdout write error. A broken pipe, as with `| head`, is not a failure.
impl From<io::Error> for CliError {
    fn from(error: io::Error) -> Self {
        let message = format!("cannot write the output: {error}");
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::new(Exit::Success, ""),
            io::ErrorKind::StorageFull => Self::new(Exit::Unreachable, message),
            _ => Self::failed(message),
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
