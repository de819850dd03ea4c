//! Decides which tools a model may call.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use shared_protocol::RawJson;
use wildmatch::WildMatch;

use crate::Hint;
use crate::agent::{AgentError, ToolEntry};

/// Prompts the user to allow a call, given the tool's name and the arguments.
pub type ConsentPrompt = Arc<dyn Fn(&str, &RawJson) -> BoxFuture<'static, bool> + Send + Sync>;

/// The policy for a model's tool calls. By default, only tools that declare `readOnlyHint` may run.
#[derive(Clone, Default)]
pub struct Consent {
    patterns: Vec<WildMatch>,
    prompt: Option<ConsentPrompt>,
}

impl Consent {
    /// Also allows the tools that match `patterns` (globs with `*` and `?`), and the calls that `prompt` approves.
    pub fn new(patterns: &[impl AsRef<str>], prompt: Option<ConsentPrompt>) -> Self {
        let patterns = patterns.iter().map(|glob| glob.as_ref().trim());
        Self {
            patterns: patterns.map(WildMatch::new).collect(),
            prompt,
        }
    }

    /// Returns false if the user declined. Without a prompt the task fails instead, because a model
    /// whose call was denied may still report success, and no user would notice.
    pub(super) async fn authorize_call(
        &self,
        entry: &ToolEntry,
        arguments: &RawJson,
    ) -> Result<bool, AgentError> {
        let name = &entry.name;
        if entry.tool.is_read_only() || self.patterns.iter().any(|glob| glob.matches(name)) {
            return Ok(true);
        }
        let Some(prompt) = &self.prompt else {
            let message = format!("the model called {name}, which does not declare `readOnlyHint`");
            return Err(AgentError::failed(message).with_hint(Hint::AllowTool(name.clone())));
        };
        Ok(prompt(name, arguments).await)
    }
}

crate::text::impl_opaque_debug!(Consent);
