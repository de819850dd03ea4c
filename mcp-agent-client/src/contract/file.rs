//! The contract, and its file format.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::de::Error as _;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use shared_protocol::Revision;
use shared_protocol::mcp::method;

use crate::report::escape::{escape_text, format_json};
use crate::text_file::read_text;
use crate::transport::create_environment_redactor;

pub(crate) const MAX_SNAPSHOT_BYTES: u64 = 256 << 20;

/// What a server offers to its clients. Each item is its definition as the server listed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Contract {
    /// The format version, [`Contract::VERSION`].
    pub version: u64,
    /// The server's `serverInfo`, which is not compared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<Value>,
    /// The revision in which the contract was read.
    pub revision: Revision,
    /// All supported revisions, oldest first. `None` if only `revision` was tried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub supported_revisions: Option<Vec<Revision>>,
    /// The capabilities in `revision`.
    pub capabilities: Value,
    /// The capabilities in the newest handshake revision, if they differ from `capabilities`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub handshake_capabilities: Option<Value>,
    /// The server's usage instructions for a model.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,
    /// Sorted by `name`.
    pub tools: Vec<Value>,
    /// Sorted by `uri`.
    pub resources: Vec<Value>,
    /// Sorted by `uriTemplate`.
    pub resource_templates: Vec<Value>,
    /// Sorted by `name`.
    pub prompts: Vec<Value>,
}

/// A failure to load the snapshot file at a path.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SnapshotError {
    /// The file is unreadable, too large, or in an unsupported encoding.
    #[error("cannot read the snapshot {0}: {1}")]
    Read(PathBuf, #[source] io::Error),
    /// The file is not a valid version 1 snapshot.
    #[error("cannot parse the snapshot {0}: {1}")]
    Parse(PathBuf, #[source] serde_json::Error),
}

/// One of the four lists of a contract.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ItemKind {
    Tool,
    Resource,
    Template,
    Prompt,
}

impl Contract {
    /// The version of the file format.
    pub const VERSION: u64 = 1;

    /// Loads a file of at most 256 MiB, in UTF-8 or in UTF-16 with a byte order mark.
    pub fn from_file(path: &Path) -> Result<Self, SnapshotError> {
        let text = File::open(path).and_then(|file| read_text(file, MAX_SNAPSHOT_BYTES));
        let text = text.map_err(|error| SnapshotError::Read(path.into(), error))?;
        Self::from_json(&text).map_err(|error| SnapshotError::Parse(path.into(), error))
    }

    /// Parses a snapshot into canonical form, and rejects any `version` other than 1.
    pub fn from_json(text: &str) -> serde_json::Result<Self> {
        validate_version(text)?;
        let mut contract: Self = serde_json::from_str(text)?;
        if !contract.capabilities.is_object() {
            return Err(serde_json::Error::custom("`capabilities` is not an object"));
        }
        for kind in ItemKind::ALL {
            let (noun, key) = (kind.as_str(), kind.get_key_member());
            let mut items = contract.get_items(kind).iter();
            if let Some(index) = items.position(|item| !item[key].is_string()) {
                let message = format!("the {noun} at index {index} has no string `{key}`");
                return Err(serde_json::Error::custom(message));
            }
        }
        // A contract from a server is redacted likewise, so that a mask is not a difference.
        contract.canonicalize(&create_environment_redactor());
        Ok(contract)
    }

    /// Serializes the contract in its file format.
    pub fn to_json(&self) -> String {
        // Bidirectional controls and tag characters could hide part of a description from a reviewer.
        escape_text(&format_json(self)).into_owned()
    }

    pub(crate) fn get_items(&self, kind: ItemKind) -> &[Value] {
        match kind {
            ItemKind::Tool => &self.tools,
            ItemKind::Resource => &self.resources,
            ItemKind::Template => &self.resource_templates,
            ItemKind::Prompt => &self.prompts,
        }
    }

    pub(crate) fn get_items_mut(&mut self, kind: ItemKind) -> &mut Vec<Value> {
        match kind {
            ItemKind::Tool => &mut self.tools,
            ItemKind::Resource => &mut self.resources,
            ItemKind::Template => &mut self.resource_templates,
            ItemKind::Prompt => &mut self.prompts,
        }
    }
}

impl ItemKind {
    pub(crate) const ALL: [Self; 4] = [Self::Tool, Self::Resource, Self::Template, Self::Prompt];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Resource => "resource",
            Self::Template => "template",
            Self::Prompt => "prompt",
        }
    }

    /// Returns the member by which a client refers to an item.
    pub(crate) fn get_key_member(self) -> &'static str {
        match self {
            Self::Tool | Self::Prompt => "name",
            Self::Resource => "uri",
            Self::Template => "uriTemplate",
        }
    }

    pub(crate) fn get_key(self, item: &Value) -> &str {
        item[self.get_key_member()].as_str().unwrap_or_default()
    }

    pub(crate) fn get_list_method(self) -> &'static str {
        match self {
            Self::Tool => method::TOOLS_LIST,
            Self::Resource => method::RESOURCES_LIST,
            Self::Template => method::RESOURCES_TEMPLATES_LIST,
            Self::Prompt => method::PROMPTS_LIST,
        }
    }
}

/// Runs before the other members are parsed, because another version may define them differently.
fn validate_version(text: &str) -> serde_json::Result<()> {
    #[derive(Deserialize)]
    #[serde(expecting = "a JSON object")]
    struct Header {
        version: Value,
    }

    if text.trim().is_empty() {
        return Err(serde_json::Error::custom("the file is empty"));
    }
    let Header { version } = serde_json::from_str(text)?;
    let message = match version.as_u64() {
        Some(Contract::VERSION) => return Ok(()),
        Some(1..) => format!("version {version} needs a newer release; this one reads version 1"),
        _ => format!("unsupported version {version}, expected the number 1"),
    };
    Err(serde_json::Error::custom(message))
}
