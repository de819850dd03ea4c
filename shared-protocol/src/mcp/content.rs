//! [Content blocks](https://modelcontextprotocol.io/specification/2026-07-28/server/tools#tool-result) of tool
//! results, prompts and sampling messages.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{JsonObject, Resource, ResourceContents};
use crate::Revision;

/// A content block.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Content {
    /// Text.
    Text(TextContent),
    /// An image.
    Image(MediaContent),
    /// Audio.
    Audio(MediaContent),
    /// A link to a resource.
    ResourceLink(Box<Resource>),
    /// An embedded resource.
    Resource(Box<EmbeddedResource>),
    /// A block of an unknown type, or one that lacks a required member. Preserved unmodified.
    #[serde(untagged)]
    Other(Value),
}

/// A text block.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TextContent {
    /// The text.
    pub text: String,
    /// Hints for the client.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotations: Option<Box<Annotations>>,
    /// The `_meta` member.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<Box<JsonObject>>,
}

/// An image or audio block.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MediaContent {
    /// The Base64-encoded bytes.
    pub data: String,
    /// The MIME type.
    pub mime_type: String,
    /// Hints for the client.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotations: Option<Box<Annotations>>,
    /// The `_meta` member.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<Box<JsonObject>>,
}

/// Resource contents embedded in a content block.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct EmbeddedResource {
    /// The embedded contents.
    pub resource: ResourceContents,
    /// Hints for the client.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotations: Option<Annotations>,
    /// The `_meta` member.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

/// Hints on how a client should use or display an item.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Annotations {
    /// The intended recipients.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audience: Option<Vec<Role>>,
    /// Importance, from 0 (optional) to 1 (required).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<f64>,
    /// An ISO 8601 timestamp.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_modified: Option<String>,
}

/// An icon for a user interface.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Icon {
    /// An HTTP or HTTPS URL, or a `data:` URI.
    pub src: String,
    /// The MIME type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mime_type: Option<String>,
    /// Supported sizes, such as `48x48` or `any`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sizes: Option<Vec<String>>,
    /// The background that the icon is designed for: `light` or `dark`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub theme: Option<String>,
}

/// The sender or recipient of a message in a conversation.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The user.
    User,
    /// The model.
    Assistant,
}

impl Content {
    /// Creates a text block.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(TextContent {
            text: text.into(),
            ..TextContent::default()
        })
    }

    /// Returns the text of a text block.
    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(content) => Some(&content.text),
            _ => None,
        }
    }

    /// Replaces a content type that `revision` does not define with descriptive text.
    pub fn adapt_to_revision(self, revision: Revision) -> Self {
        match self {
            Self::Audio(audio) if !revision.has_audio() => Self::text(format!(
                "[{} audio, which revision {revision} cannot carry]",
                audio.mime_type
            )),
            Self::ResourceLink(link) if !revision.has_resource_links() => Self::text(link.uri),
            Self::ResourceLink(link) => {
                Self::ResourceLink(Box::new(link.adapt_to_revision(revision)))
            }
            content => content,
        }
    }
}

impl MediaContent {
    /// Creates a block from Base64-encoded data.
    pub fn new(base64: impl Into<String>, mime_type: impl Into<String>) -> Self {
        Self {
            data: base64.into(),
            mime_type: mime_type.into(),
            ..Self::default()
        }
    }
}

/// Clears `title`, `icons` and `meta` if `revision` does not define them.
pub(super) fn clear_unsupported_metadata(
    revision: Revision,
    title: &mut Option<String>,
    icons: &mut Option<Vec<Icon>>,
    meta: &mut Option<JsonObject>,
) {
    if !revision.has_titles() {
        (*title, *meta) = (None, None);
    }
    if !revision.has_icons() {
        *icons = None;
    }
}
