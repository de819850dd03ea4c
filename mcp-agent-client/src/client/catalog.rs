//! Per-tool call metadata from the most recent `tools/list`.

use std::collections::HashMap;

use http::{HeaderName, HeaderValue};
use shared_protocol::mirror::MirroredParam;

#[derive(Default)]
pub(super) struct ToolCatalog {
    /// The cache generation in which the tools were listed.
    pub generation: u64,
    pub tools: HashMap<String, ToolMetadata>,
}

pub(super) struct ToolMetadata {
    pub is_safe_to_retry: bool,
    pub mirrored_params: Vec<MirroredParam>,
}

impl ToolCatalog {
    /// Builds the `Mcp-Param-*` headers for a call of the tool `name` with the JSON `arguments`.
    pub(super) fn build_headers(
        &self,
        name: &str,
        arguments: &str,
    ) -> Vec<(HeaderName, HeaderValue)> {
        let tool = self.tools.get(name);
        let params = tool.map_or(&[][..], |tool| &tool.mirrored_params);
        if params.is_empty() {
            return Vec::new();
        }
        let arguments = serde_json::from_str(arguments).ok();
        let build_header =
            |param: &MirroredParam| Some((param.header.clone(), param.encode_header(arguments?)?));
        params.iter().filter_map(build_header).collect()
    }
}
