//! The failures to load or start a mock.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use crate::yaml::{ParseError, Position};

/// A failure to load or start a [`Mock`](super::Mock).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MockError {
    /// The file is unreadable, too large or invalid.
    #[error("{}: {message}", path.display())]
    File {
        /// The path of the file.
        path: PathBuf,
        /// The defect.
        message: String,
    },
    /// The definition file is invalid at a position.
    #[error("{}:{line}:{column}: {message}", path.display())]
    Definition {
        /// The path of the file.
        path: PathBuf,
        /// The 1-based line number.
        line: u64,
        /// The 1-based column number.
        column: u64,
        /// The defect.
        message: String,
    },
    /// No file has a tool, a resource or a prompt.
    #[error("nothing to serve: the files list and answer no tool, resource or prompt")]
    Empty,
    /// No loopback port could be bound.
    #[error("cannot listen on a loopback port: {0}")]
    Listen(#[source] io::Error),
}

impl MockError {
    pub(super) fn from_file(path: &Path, message: impl Display) -> Self {
        let (path, message) = (path.to_owned(), message.to_string());
        Self::File { path, message }
    }

    pub(super) fn from_definition(path: &Path, error: ParseError) -> Self {
        let Position { line, column } = error.position;
        Self::Definition {
            path: path.to_owned(),
            line,
            column,
            message: error.message,
        }
    }
}
