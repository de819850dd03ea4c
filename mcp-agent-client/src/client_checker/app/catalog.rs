//! Which of the backend's tools are safe to repeat. The checker lists them, because an app need not.

use std::collections::BTreeMap;
use std::time::Duration;

use http::HeaderMap;
use serde_json::{Value, json};
use shared_protocol::mcp::Tool;

use crate::Error;
use crate::client::Client;
use crate::client_checker::backend::Backend;
use crate::client_checker::endpoint::to_start_error;
use crate::client_checker::traffic::Operation;
use crate::text::split_words;
use crate::transport::{Settings, Target};

/// The words that mark a read in the name of a tool whose definition is unknown.
const READ_VERBS: [&str; 14] = [
    "check", "count", "describe", "fetch", "find", "get", "list", "lookup", "query", "read",
    "retrieve", "search", "show", "view",
];
/// The words that override [`READ_VERBS`], as in `create_list`.
const WRITE_VERBS: [&str; 7] = [
    "add", "create", "delete", "insert", "remove", "send", "update",
];

/// Ordered from the most effect to the least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::client_checker) enum ToolEffect {
    /// The tool declares neither `readOnlyHint` nor `idempotentHint`.
    Write,
    IdempotentWrite,
    ReadOnly,
}

/// The effect of each tool whose definition is known.
#[derive(Clone, Default)]
pub(in crate::client_checker) struct ToolCatalog(BTreeMap<String, ToolEffect>);

impl ToolCatalog {
    /// Lists the tools of `backend`, with the app's `credentials` for a server that requires them.
    pub(in crate::client_checker) async fn fetch_tools(
        backend: &Backend,
        credentials: &HeaderMap,
        timeout: Duration,
    ) -> Result<Self, Error> {
        let tools = match backend {
            Backend::Reference => Vec::new(),
            Backend::Mock(mock) => {
                let running = mock.create_builder().build().start().await;
                let running = running.map_err(to_start_error)?;
                let mut tools =
                    list_tools(running.url().parse()?, Settings::default(), timeout).await?;
                tools.retain(|tool| !is_placeholder(tool));
                tools
            }
            Backend::Server(target, settings) => {
                let mut settings = settings.clone();
                settings.headers.extend(credentials.clone());
                list_tools(target.clone(), settings, timeout).await?
            }
        };
        let to_entry = |tool: Tool| {
            let effect = match (tool.is_read_only(), tool.is_idempotent()) {
                (true, _) => ToolEffect::ReadOnly,
                (_, true) => ToolEffect::IdempotentWrite,
                _ => ToolEffect::Write,
            };
            (tool.name, effect)
        };
        Ok(Self(tools.into_iter().map(to_entry).collect()))
    }

    pub(in crate::client_checker) fn has_definition(&self, tool: &str) -> bool {
        self.0.contains_key(tool)
    }

    /// Without a definition, only the tool's name can mark it as a read.
    pub(in crate::client_checker) fn get_effect(&self, operation: &Operation) -> ToolEffect {
        match &operation.tool {
            Some(tool) if let Some(effect) = self.0.get(tool) => *effect,
            Some(tool) if !is_named_as_read(tool) => ToolEffect::Write,
            _ => ToolEffect::ReadOnly,
        }
    }
}

async fn list_tools(
    target: Target,
    settings: Settings,
    timeout: Duration,
) -> Result<Vec<Tool>, Error> {
    let builder = Client::builder(target).settings(settings).timeout(timeout);
    let client = builder.connect().await?;
    let tools = client.list_tools().await;
    client.close().await;
    tools
}

/// Whether a mock has made up `tool`, for a recording that has its calls but no `tools/list`.
fn is_placeholder(tool: &Tool) -> bool {
    let definition: Value = serde_json::to_value(tool).unwrap_or_default();
    definition == json!({"name": tool.name, "inputSchema": {"type": "object"}})
}

fn is_named_as_read(tool: &str) -> bool {
    let words = split_words(tool);
    let has_word = |verbs: &[&str]| words.iter().any(|word| verbs.contains(&word.as_str()));
    has_word(&READ_VERBS) && !has_word(&WRITE_VERBS)
}
