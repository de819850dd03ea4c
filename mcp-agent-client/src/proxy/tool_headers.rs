//! The `Mcp-Param-*` headers of each tool, as learned from the `tools/list` responses that pass.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use shared_protocol::mcp::method;
use shared_protocol::mirror::MirroredParam;

use super::message::ClientMessage;

const MAX_TOOLS: usize = 10_000;

/// Contains only the tools that mirror an argument.
#[derive(Default)]
pub(super) struct ToolHeaders(Mutex<HashMap<String, Arc<[MirroredParam]>>>);

impl ToolHeaders {
    /// Reads a page of `tools/list`, and returns its `nextCursor`.
    pub(super) fn register_tools(&self, response: &[u8]) -> Option<String> {
        let response: Value = serde_json::from_slice(response).ok()?;
        let mut tools = self.0.lock();
        for tool in response["result"]["tools"].as_array()? {
            let name = tool["name"].as_str().unwrap_or_default();
            let params = MirroredParam::collect_from_schema(&tool["inputSchema"]);
            tools.remove(name);
            if let Some(params) = params.ok().filter(|params| !params.is_empty())
                && tools.len() < MAX_TOOLS
            {
                tools.insert(name.into(), params.into());
            }
        }
        Some(response["result"]["nextCursor"].as_str()?.into())
    }

    /// Returns the mirrored parameters of the tool that `message` calls.
    pub(super) fn find_params(&self, message: &ClientMessage) -> Option<Arc<[MirroredParam]>> {
        let tools = self.0.lock();
        (!tools.is_empty() && message.method == method::TOOLS_CALL).then_some(())?;
        tools.get(&*message.get_name()?).cloned()
    }
}
