//! [Prompts](https://modelcontextprotocol.io/specification/2026-07-28/server/prompts).

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::content::clear_unsupported_metadata;
use super::{Content, Icon, JsonObject, Role};
use crate::Revision;

/// A prompt template that a server offers.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    /// The programmatic identifier.
    pub name: String,
    /// The display name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// A human-readable description.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The template's arguments.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<Vec<PromptArgument>>,
    /// Icons for a user interface.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub icons: Option<Vec<Icon>>,
    /// The `_meta` member.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

/// An argument of a prompt template.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PromptArgument {
    /// The programmatic identifier.
    pub name: String,
    /// The display name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// A human-readable description.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Whether `prompts/get` requires the argument.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub required: Option<bool>,
}

/// A message of a rendered prompt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PromptMessage {
    /// The sender.
    pub role: Role,
    /// The message's content.
    pub content: Content,
}

/// The result of `prompts/list`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListPromptsResult {
    /// The prompts on this page.
    #[serde(deserialize_with = "super::deserialize_or_default")]
    pub prompts: Vec<Prompt>,
    /// The cursor of the next page, or `None` on the last page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

/// The parameters of `prompts/get`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GetPromptParams {
    /// The prompt's name.
    pub name: String,
    /// The argument values, by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<BTreeMap<String, String>>,
}

/// The result of `prompts/get`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GetPromptResult {
    /// A human-readable description.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The rendered messages.
    #[serde(deserialize_with = "super::deserialize_or_default")]
    pub messages: Vec<PromptMessage>,
}

impl Prompt {
    /// Removes the members that `revision` does not define.
    pub fn adapt_to_revision(mut self, revision: Revision) -> Self {
        clear_unsupported_metadata(revision, &mut self.title, &mut self.icons, &mut self.meta);
        if !revision.has_titles() {
            self.arguments
                .iter_mut()
                .flatten()
                .for_each(|argument| argument.title = None);
        }
        self
    }
}

impl GetPromptResult {
    /// Replaces the content types that `revision` does not define.
    pub fn adapt_to_revision(self, revision: Revision) -> Self {
        let adapt_message = |message: PromptMessage| PromptMessage {
            content: message.content.adapt_to_revision(revision),
            ..message
        };
        Self {
            messages: self.messages.into_iter().map(adapt_message).collect(),
            ..self
        }
    }
}
