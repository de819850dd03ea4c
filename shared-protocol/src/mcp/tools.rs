//! [Tools](https://modelcontextprotocol.io/specification/2026-07-28/server/tools).

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::content::clear_unsupported_metadata;
use super::{Content, Icon, JsonObject};
use crate::{RawJson, Revision};

/// The definition of a tool.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tool {
    /// The programmatic identifier.
    pub name: String,
    /// The display name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// A human-readable description.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The JSON Schema of the arguments. Null if the server omitted it.
    #[serde(default, deserialize_with = "super::deserialize_or_default")]
    pub input_schema: Value,
    /// The JSON Schema of `structuredContent`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Value>,
    /// Hints about the tool's behavior.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotations: Option<ToolAnnotations>,
    /// Icons for a user interface.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub icons: Option<Vec<Icon>>,
    /// The `_meta` member.
    #[serde(rename = "_meta", skip_serializing_if = "Option::is_none")]
    pub meta: Option<JsonObject>,
}

/// Hints about a tool's behavior. They are only as trustworthy as the server.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolAnnotations {
    /// The display name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Whether the tool has no side effects. Defaults to false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_only_hint: Option<bool>,
    /// Whether the tool may delete or overwrite data. Defaults to true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destructive_hint: Option<bool>,
    /// Whether repeating a call has no additional effect. Defaults to false.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotent_hint: Option<bool>,
    /// Whether the tool interacts with external systems. Defaults to true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub open_world_hint: Option<bool>,
}

/// The result of `tools/list`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListToolsResult {
    /// The tools on this page.
    #[serde(deserialize_with = "super::deserialize_or_default")]
    pub tools: Vec<Tool>,
    /// The cursor of the next page, or `None` on the last page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

/// The parameters of `tools/call`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct CallToolParams {
    /// The tool's name.
    pub name: String,
    /// The arguments, as raw JSON to preserve numeric precision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arguments: Option<RawJson>,
}

/// The result of `tools/call`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CallToolResult {
    /// The unstructured result.
    #[serde(default, deserialize_with = "super::deserialize_or_default")]
    pub content: Vec<Content>,
    /// The structured result, which conforms to the tool's `outputSchema`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structured_content: Option<RawJson>,
    /// Whether the tool's execution failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub is_error: Option<bool>,
}

impl Tool {
    /// Creates a tool with only a name, a description and an input schema.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        input_schema: Value,
    ) -> Self {
        Self {
            name: name.into(),
            description: Some(description.into()),
            input_schema,
            ..Self::default()
        }
    }

    /// Whether the tool declares `readOnlyHint`.
    pub fn is_read_only(&self) -> bool {
        self.annotations
            .as_ref()
            .is_some_and(|hints| hints.read_only_hint == Some(true))
    }

    /// Whether the tool declares `readOnlyHint` or `idempotentHint`, so that a call can be retried.
    pub fn is_idempotent(&self) -> bool {
        let annotations = self.annotations.as_ref();
        self.is_read_only() || annotations.is_some_and(|hints| hints.idempotent_hint == Some(true))
    }

    /// Removes the members that `revision` does not define.
    pub fn adapt_to_revision(mut self, revision: Revision) -> Self {
        clear_unsupported_metadata(revision, &mut self.title, &mut self.icons, &mut self.meta);
        if !revision.has_tool_annotations() {
            self.annotations = None;
        }
        self.output_schema = self
            .output_schema
            .filter(|schema| is_structured_content_allowed(revision, schema["type"] == "object"));
        self
    }
}

impl ToolAnnotations {
    /// Creates the annotations of a pure function: read-only, idempotent and closed-world.
    pub fn pure() -> Self {
        Self {
            title: None,
            read_only_hint: Some(true),
            destructive_hint: Some(false),
            idempotent_hint: Some(true),
            open_world_hint: Some(false),
        }
    }
}

impl CallToolResult {
    /// Creates a successful result with one text block.
    pub fn text(text: impl Into<String>) -> Self {
        vec![Content::text(text)].into()
    }

    /// Creates a result with `isError`. Unlike a JSON-RPC error, it is passed to the model.
    pub fn error(text: impl Into<String>) -> Self {
        Self {
            is_error: Some(true),
            ..Self::text(text)
        }
    }

    /// Whether `isError` is true.
    pub fn is_error(&self) -> bool {
        self.is_error == Some(true)
    }

    /// Joins the text blocks with newlines.
    pub fn joined_text(&self) -> String {
        self.content
            .iter()
            .filter_map(Content::as_text)
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// Removes the members that `revision` does not define.
    pub fn adapt_to_revision(self, revision: Revision) -> Self {
        Self {
            content: self
                .content
                .into_iter()
                .map(|content| content.adapt_to_revision(revision))
                .collect(),
            structured_content: (self.structured_content).filter(|json| {
                is_structured_content_allowed(revision, json.as_str().starts_with('{'))
            }),
            is_error: self.is_error,
        }
    }
}

impl From<Vec<Content>> for CallToolResult {
    fn from(content: Vec<Content>) -> Self {
        Self {
            content,
            ..Self::default()
        }
    }
}

fn is_structured_content_allowed(revision: Revision, is_object: bool) -> bool {
    revision.has_structured_output() && (is_object || revision.has_non_object_structured_content())
}
