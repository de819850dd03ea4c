//! The error of an invalid test file.

use std::fmt;
use std::path::PathBuf;

use crate::yaml::{ParseError, Position};

/// A test file that cannot be read or run. It is displayed as `FILE:LINE:COLUMN: MESSAGE`.
#[derive(Debug)]
pub struct TestFileError {
    pub(super) path: PathBuf,
    pub(super) position: Option<Position>,
    pub(super) message: String,
}

impl ParseError {
    pub(super) fn with_path(self, path: impl Into<PathBuf>) -> TestFileError {
        TestFileError {
            path: path.into(),
            position: Some(self.position),
            message: self.message,
        }
    }
}

impl fmt::Display for TestFileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.path.display())?;
        if let Some(Position { line, column }) = self.position {
            write!(f, ":{line}:{column}")?;
        }
        write!(f, ": {}", self.message)
    }
}

impl std::error::Error for TestFileError {}
