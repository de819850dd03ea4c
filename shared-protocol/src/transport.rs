use std::fmt;

use serde::{Deserialize, Serialize};

/// A standard MCP [transport](https://modelcontextprotocol.io/specification/2025-11-25/basic/transports).
///
/// Serializes as `stdio`, `http` or `sse`, and displays as the name used in the specification.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    /// Newline-delimited messages on the standard streams of a child process.
    Stdio,
    /// Streamable HTTP.
    Http,
    /// The deprecated HTTP+SSE transport of 2024-11-05.
    Sse,
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Stdio => "stdio",
            Self::Http => "Streamable HTTP",
            Self::Sse => "HTTP+SSE",
        })
    }
}
