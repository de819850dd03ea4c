//! Calls tools with the headers that their definitions require, and validates the results.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use shared_protocol::jsonrpc::code;
use shared_protocol::mcp::{meta_key, method};
use shared_protocol::mirror::MirroredParam;

use super::{CheckedSession, Reply};
use crate::checker::catalog::{Catalog, TOOLS};
use crate::checker::exchange::Exchange;
use crate::checker::reporter::Reporter;
use crate::checker::skip::Skip;
use crate::checker::task::{
    add_tasks_extension, is_extension_required, is_rejected_before_execution,
};
use crate::checker::validators::OutputSchema;

/// The compiled parts of a tool's definition. The default suits a tool that is not listed.
#[derive(Default)]
pub(super) struct ListedTool {
    mirrored_params: Vec<MirroredParam>,
    output_schema: Option<OutputSchema>,
    is_read_only: bool,
}

impl CheckedSession {
    /// Calls the tool `name`, and validates a result against its `outputSchema`.
    pub(crate) async fn call_tool(
        &mut self,
        name: &str,
        arguments: &Value,
        timeout: Duration,
    ) -> Reply {
        let tool = match self.tools.get(name) {
            Some(tool) => Arc::clone(tool),
            None => Box::pin(self.compile_tool(name)).await,
        };
        let has_extensions = self.revision().has_extensions();
        let mut declares_tasks = self.declares_tasks && has_extensions;
        let mut violations = Vec::new();
        loop {
            let mut params = json!({"name": name, "arguments": arguments});
            if declares_tasks {
                params["_meta"][meta_key::CLIENT_CAPABILITIES] =
                    add_tasks_extension(self.cx.capabilities().clone());
            }
            let mut request = self.cx.build_request(method::TOOLS_CALL, params);
            if self.requests_progress {
                request.message["params"]["_meta"]["progressToken"] = request.message["id"].clone();
            }
            let request = request.with_mirrored_params(&tool.mirrored_params);
            let mut reply = self.send_rounds(request, Some(&tool), timeout).await;
            reply.violations.append(&mut violations);
            let is_rejected = !declares_tasks && is_extension_required(&reply.exchange);
            // With this code the server has not run the tool, so a second call repeats no write.
            if is_rejected
                && has_extensions
                && reply
                    .exchange
                    .has_error_code(&[code::MISSING_CLIENT_CAPABILITY])
            {
                (declares_tasks, violations) = (true, reply.violations);
                continue;
            }
            self.requires_extensions |= is_rejected && !has_extensions;
            self.has_called_write_tool |= !(tool.is_read_only
                || is_rejected && is_rejected_before_execution(&reply.exchange));
            return reply;
        }
    }

    /// Whether the complete list that the last call read lacks the tool `name`.
    pub(crate) fn is_tool_missing(&self, name: &str) -> bool {
        matches!(&self.catalog, Some(Ok(catalog)) if catalog.is_complete && catalog.find_item(name).is_none())
    }

    /// Returns the reason that the last result of the tool `name` could not be validated.
    pub(crate) fn find_validation_gap(&self, name: &str) -> Option<String> {
        if let Some(Err(reason)) = &self.catalog {
            return Some(format!("the tools cannot be listed: {reason}"));
        }
        let schema = self.tools.get(name)?.output_schema.as_ref()?;
        (!schema.is_compiled())
            .then(|| format!("the `outputSchema` of `{name}` cannot be compiled"))
    }

    pub(in crate::checker) async fn get_tool_catalog(&mut self) -> Result<Arc<Catalog>, Skip> {
        if let Some(catalog) = &self.catalog {
            return catalog.clone();
        }
        let catalog = match self.cx.scope.cache.catalogs[0].initialized() {
            true => TOOLS.read_catalog(&self.cx).await.map(Arc::new),
            false => TOOLS.get_cached_catalog(&self.cx).await,
        };
        self.collect_setup_violations().await;
        self.catalog.insert(catalog).clone()
    }

    async fn compile_tool(&mut self, name: &str) -> Arc<ListedTool> {
        // An earlier call may have added the tool.
        self.catalog.take_if(|catalog| {
            !catalog
                .as_ref()
                .is_ok_and(|catalog| catalog.find_item(name).is_some())
        });
        let catalog = self.get_tool_catalog().await.ok();
        let Some(item) = catalog.as_ref().and_then(|catalog| catalog.find_item(name)) else {
            return Arc::default();
        };
        let (definition, revision) = (item.raw.parse_json(), self.revision());
        let mirrored_params = MirroredParam::collect_from_schema(&definition["inputSchema"]).ok();
        let tool = Arc::new(ListedTool {
            mirrored_params: (mirrored_params.filter(|_| revision.has_mirrored_headers()))
                .unwrap_or_default(),
            is_read_only: definition["annotations"]["readOnlyHint"] == true,
            output_schema: OutputSchema::new(&definition, &self.cx.run_state().schemas, revision),
        });
        self.tools.insert(name.to_owned(), Arc::clone(&tool));
        tool
    }
}

impl ListedTool {
    pub(super) fn validate_result(&self, reporter: &Reporter, exchange: &Exchange) {
        if let Some(schema) = &self.output_schema {
            schema.validate_conformance(reporter, exchange);
            schema.validate_for_hosts(reporter, exchange);
        }
    }
}
