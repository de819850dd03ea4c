//! The tools that the checker may call, and their calls.

use std::sync::Arc;

use jsonschema::Validator;
use serde_json::Value;
use shared_protocol::mirror::MirroredParam;
use tokio::sync::OnceCell;

use super::exchange::Exchange;
use super::json::get_text;
use super::skip::Skip;

/// The calls that the probes of one revision share, each made on first use.
#[derive(Default)]
pub(crate) struct CallCache {
    pub callable_tools: OnceCell<Result<Vec<Arc<CallableTool>>, Skip>>,
    pub call_set: OnceCell<Result<Arc<CallSet>, Skip>>,
    /// The call of a tool that does not exist.
    pub unknown_call: OnceCell<Result<Exchange, Skip>>,
}

/// A tool that may be called, with arguments that satisfy its schema.
#[derive(Clone)]
pub(crate) struct CallableTool {
    pub definition: Arc<Value>,
    /// It declares `readOnlyHint`, and its name does not suggest otherwise.
    pub is_read_only: bool,
    pub arguments: Value,
    pub input_schema: Arc<Validator>,
    pub mirrored_params: Vec<MirroredParam>,
}

#[derive(Clone)]
pub(crate) struct ToolCall {
    pub tool: Arc<CallableTool>,
    pub exchange: Exchange,
}

/// The answered calls of one revision whose arguments are valid.
pub(crate) struct CallSet {
    /// At most one call per tool: its first success, or else its last attempt.
    pub first_calls: Arc<[ToolCall]>,
    pub other_calls: Vec<ToolCall>,
    /// Whether every read-only tool was called, as in one handshake revision and in the stateless one.
    pub is_exhaustive: bool,
}

impl CallableTool {
    pub(crate) fn name(&self) -> &str {
        get_text(&self.definition["name"])
    }

    pub(crate) fn with_arguments(&self, arguments: Value) -> Arc<Self> {
        Arc::new(Self {
            arguments,
            ..self.clone()
        })
    }
}

impl CallSet {
    pub(crate) fn iter_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.first_calls.iter().chain(&self.other_calls)
    }
}
