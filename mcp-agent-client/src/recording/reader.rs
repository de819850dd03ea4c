//! Reads a recording one line at a time.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use shared_protocol::transcript::Entry;

use super::{ConnectionHeader, RecordingError, VERSION};
use crate::text_file::decode_text;
use crate::transport::MAX_MESSAGE_BYTES;

/// JSON escapes double the length of a message that consists of quotes.
const MAX_LINE_BYTES: usize = 2 * MAX_MESSAGE_BYTES + (1 << 20);
const BUFFER_BYTES: usize = 64 << 10;

/// An iterator over the entries of a recording, in file order. It ends after its first error.
///
/// It accepts UTF-16, a byte order mark, CRLF and blank lines. It skips a line that a killed
/// writer left incomplete, and counts it in [`Self::truncated_line_count`].
pub struct RecordingReader<'a> {
    input: Option<Box<dyn BufRead + Send + 'a>>,
    line: Vec<u8>,
    line_number: usize,
    truncated_line_count: usize,
    connection_count: usize,
    connections: HashMap<String, (usize, Arc<ConnectionHeader>)>,
}

/// An entry with its connection.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RecordedEntry {
    /// The 0-based index of the connection, in the order in which the file opens them.
    pub connection_index: usize,
    /// The line that opened the connection.
    pub header: Arc<ConnectionHeader>,
    /// The traffic. Exchange numbers are unique within a connection.
    pub entry: Entry,
    /// Whether a secret in the payload was replaced by [`MASK`](shared_protocol::redact::MASK).
    pub is_redacted: bool,
    /// The 1-based line number.
    pub line_number: usize,
}

/// The members that a line has in addition to those of an [`Entry`].
#[derive(Deserialize)]
struct Envelope<'a> {
    version: Option<u64>,
    #[serde(borrow)]
    connection: Cow<'a, str>,
    #[serde(default)]
    redacted: bool,
}

/// Whether the file at `path` begins like a recording of any version.
pub fn is_recording(path: &Path) -> bool {
    let result = RecordingReader::open(path).and_then(|mut reader| reader.read_first_header());
    matches!(
        result,
        Ok(true) | Err(RecordingError::UnsupportedVersion(_))
    )
}

impl RecordingReader<'static> {
    /// Opens the file at `path`.
    pub fn open(path: &Path) -> Result<Self, RecordingError> {
        Ok(Self::new(File::open(path)?))
    }
}

impl<'a> RecordingReader<'a> {
    /// Creates a reader of `input`.
    pub fn new(input: impl Read + Send + 'a) -> Self {
        let input = BufReader::with_capacity(BUFFER_BYTES, decode_text(input));
        Self {
            input: Some(Box::new(input)),
            line: Vec::new(),
            line_number: 0,
            truncated_line_count: 0,
            connection_count: 0,
            connections: HashMap::new(),
        }
    }

    /// The number of incomplete lines that have been skipped.
    pub fn truncated_line_count(&self) -> usize {
        self.truncated_line_count
    }

    /// Reads up to the first connection. Returns false if the input ends before it.
    pub(super) fn read_first_header(&mut self) -> Result<bool, RecordingError> {
        while self.connection_count == 0 && self.read_line()? {
            self.parse_line()?;
        }
        Ok(self.connection_count > 0)
    }

    fn read_entry(&mut self) -> Result<Option<RecordedEntry>, RecordingError> {
        while self.read_line()? {
            if let Some(entry) = self.parse_line()? {
                return Ok(Some(entry));
            }
        }
        Ok(None)
    }

    /// Returns false at the end of the input.
    fn read_line(&mut self) -> Result<bool, RecordingError> {
        let Some(input) = &mut self.input else {
            return Ok(false);
        };
        self.line.clear();
        self.line_number += 1;
        // A header is short, so a large file of another format is rejected early.
        let limit = match self.connection_count {
            0 => 16 * BUFFER_BYTES,
            _ => MAX_LINE_BYTES,
        };
        match input.take(limit as u64).read_until(b'\n', &mut self.line)? {
            length if length < limit => Ok(length > 0),
            _ => Err(self.create_error(format!("longer than {} MiB", limit >> 20))),
        }
    }

    fn parse_line(&mut self) -> Result<Option<RecordedEntry>, RecordingError> {
        let line = self.line.trim_ascii();
        // Concatenated files each have a byte order mark.
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
        let envelope: Envelope = match serde_json::from_slice(line) {
            Ok(envelope) => envelope,
            Err(_) if line.is_empty() => return Ok(None),
            Err(_) if let Some(index) = self.find_appended_line(line) => {
                self.line = line[index..].to_vec();
                self.truncated_line_count += 1;
                return self.parse_line();
            }
            Err(error) if error.is_eof() && self.is_line_prefix(line) => {
                self.truncated_line_count += 1;
                return Ok(None);
            }
            Err(error) => return Err(self.convert_error(&error)),
        };
        if let Some(version) = envelope.version {
            if version != u64::from(VERSION) {
                return Err(RecordingError::UnsupportedVersion(version));
            }
            let header = serde_json::from_slice(line).map_err(|e| self.convert_error(&e))?;
            let connection = (self.connection_count, Arc::new(header));
            (self.connections).insert(envelope.connection.into_owned(), connection);
            self.connection_count += 1;
            return Ok(None);
        }
        let Some((index, header)) = self.connections.get(&*envelope.connection) else {
            return Err(self.create_error("no earlier line opens its `connection`".into()));
        };
        Ok(Some(RecordedEntry {
            connection_index: *index,
            header: header.clone(),
            entry: serde_json::from_slice(line).map_err(|error| self.convert_error(&error))?,
            is_redacted: envelope.redacted,
            line_number: self.line_number,
        }))
    }

    /// Returns the start of the line that another writer has appended to an incomplete one. A payload
    /// cannot contain these prefixes, because its quotes are escaped.
    fn find_appended_line(&self, line: &[u8]) -> Option<usize> {
        let find_last = |prefix: &str| memchr::memmem::rfind(line, prefix.as_bytes());
        let index = find_last(r#"{"connection":"#).max(find_last(r#"{"version":"#))?;
        self.is_line_prefix(&line[..index]).then_some(index)
    }

    /// Whether a writer can have begun a line with `text`. Formatted JSON begins with a lone `{`.
    fn is_line_prefix(&self, text: &[u8]) -> bool {
        match self.connection_count {
            0 => text.starts_with(br#"{"version":"#),
            _ => text.starts_with(b"{"),
        }
    }

    /// Omits serde's message for a value of the wrong type, which quotes the value.
    fn convert_error(&self, error: &serde_json::Error) -> RecordingError {
        let defect = match error.is_data() {
            true => "a missing or invalid member",
            false => "invalid JSON",
        };
        self.create_error(format!("{defect} at column {}", error.column()))
    }

    fn create_error(&self, reason: String) -> RecordingError {
        let line = self.line_number;
        match self.connection_count {
            0 => RecordingError::NotRecording,
            _ => RecordingError::InvalidLine { line, reason },
        }
    }
}

impl Iterator for RecordingReader<'_> {
    type Item = Result<RecordedEntry, RecordingError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_entry()
            .inspect_err(|_| self.input = None)
            .transpose()
    }
}
