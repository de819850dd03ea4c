use shared_protocol::mcp::{Implementation, ServerCapabilities};
use shared_protocol::{Revision, Transport};

/// The server's identity and capabilities, with the negotiated revision and transport.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ServerDescription {
    /// The negotiated revision.
    pub revision: Revision,
    /// The detected transport.
    pub transport: Transport,
    /// The server's name and version, if it reported them.
    pub info: Option<Implementation>,
    /// The capabilities that the server declared.
    pub capabilities: ServerCapabilities,
    /// The server's usage instructions for a model.
    pub instructions: Option<String>,
    /// The versions that `server/discover` listed, or the version that `initialize` negotiated.
    pub supported_versions: Vec<String>,
}
