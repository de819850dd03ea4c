//! Recordings: the traffic of any number of connections to a server, as JSON Lines without secrets.
//!
//! A line with a `version` opens a connection. Every other line is a
//! [transcript entry](shared_protocol::transcript::Entry) with the id of its connection, so
//! connections can interleave, and several processes can append to one file.
//!
//! | Transport | A connection is | A reply belongs to |
//! |---|---|---|
//! | Streamable HTTP | All requests of one proxy. `Mcp-Session-Id` is replaced by an alias, which distinguishes the sessions | The request with its `exchange` |
//! | HTTP+SSE | One event stream, and the POSTs to its endpoint | The request with its JSON-RPC id |
//! | stdio | One process | The request with its JSON-RPC id |
//!
//! ```
//! use mcp_agent_client::recording::RecordingReader;
//! use mcp_agent_client::shared_protocol::transcript::Event;
//!
//! let text = r#"{"version":1,"connection":"a","transport":"stdio"}
//! {"connection":"a","exchange":0,"request":{"body":"{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}"}}
//! {"connection":"a","line":"{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}"}"#;
//! let entries = RecordingReader::new(text.as_bytes()).collect::<Result<Vec<_>, _>>()?;
//! assert!(matches!(entries[1].entry.event, Event::Line(_)));
//! # Ok::<(), mcp_agent_client::recording::RecordingError>(())
//! ```

mod blob;
mod file;
mod reader;
mod redaction;
mod writer;

use std::io;

use serde::{Deserialize, Serialize};
use shared_protocol::Transport;

pub use file::RecordingFile;
pub use reader::{RecordedEntry, RecordingReader, is_recording};
pub(crate) use writer::ConnectionWriter;

/// The format version. A reader rejects any other.
pub const VERSION: u32 = 1;

/// The line that opens a connection.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ConnectionHeader {
    /// The format version.
    pub version: u32,
    /// The id that the connection's entries refer to.
    pub connection: String,
    /// The transport between the proxy and the server.
    pub transport: Transport,
    /// The time of the connection's start, in RFC 3339.
    #[serde(default)]
    pub started_at: String,
    /// The server's URL or command line, redacted.
    #[serde(default)]
    pub target: String,
}

/// A failure to read a recording or to append to one.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecordingError {
    /// The file could not be opened, read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The first line does not open a connection.
    #[error(
        "not a recording: the first line must be a JSON object with `version` and `connection`"
    )]
    NotRecording,
    /// A connection has this version, which is not [`VERSION`].
    #[error("unsupported recording version {0}: expected {VERSION}")]
    UnsupportedVersion(u64),
    /// A line is not part of the format.
    #[error("line {line}: {reason}")]
    InvalidLine {
        /// The 1-based line number.
        line: usize,
        /// The defect, which never quotes the line.
        reason: String,
    },
}

crate::text::impl_opaque_debug!(RecordingFile, RecordingReader<'_>);
