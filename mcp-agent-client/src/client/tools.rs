//! Lists and calls tools.

use std::collections::HashMap;

use futures_util::{FutureExt, future::BoxFuture};
use serde::Serialize;
use shared_protocol::mcp::{CallToolResult, Tool, method};
use shared_protocol::{Transport, jsonrpc::code, mirror::MirroredParam};

use super::catalog::{ToolCatalog, ToolMetadata};
use super::outgoing::{Call, encode_arguments};
use super::result_type::{ResultType, ToolReply};
use super::{CallOptions, Client, Error, repair};

impl Client {
    /// Lists the tools on all pages. Each `input_schema` is normalized to a JSON object.
    pub async fn list_tools(&self) -> Result<Vec<Tool>, Error> {
        let generation = self.generation();
        let items = self.list_raw(method::TOOLS_LIST).await?;
        let server = self.server();
        let has_mirrored_headers =
            server.revision.has_mirrored_headers() && server.transport == Transport::Http;
        let (mut listed, mut tools) = (Vec::new(), HashMap::new());
        for item in &items {
            let Some(mut tool) = self.decode_item::<Tool>(method::TOOLS_LIST, item, "name") else {
                continue;
            };
            if !tool.input_schema.is_object() {
                tool.input_schema = repair::decode_input_schema(item);
            }
            let params = has_mirrored_headers
                .then(|| MirroredParam::collect_from_schema(&tool.input_schema));
            let mirrored_params = match params.transpose() {
                Ok(params) => params.unwrap_or_default(),
                Err(error) => {
                    let warning = format_args!("skipped the tool {}: {error}", tool.name);
                    self.0.context.emit_warning(warning);
                    continue;
                }
            };
            let metadata = tools.entry(tool.name.clone()).or_insert(ToolMetadata {
                is_safe_to_retry: true,
                mirrored_params,
            });
            // If several tools share a name, all of them must be safe.
            metadata.is_safe_to_retry &= tool.is_idempotent();
            listed.push(tool);
        }
        *self.0.catalog.write() = ToolCatalog { generation, tools };
        Ok(listed)
    }

    /// Calls the tool `name`. A failure of the tool itself is an `Ok` result with `is_error` set.
    ///
    /// If the server returns a task, the client polls it until it ends. The timeout then applies to
    /// each request, and the task is limited by its `ttlMs`, or without one by 10 timeouts.
    ///
    /// `arguments` must serialize as a JSON object, or as `null` for no arguments. A
    /// [`RawValue`](serde_json::value::RawValue) is sent verbatim, so its numbers keep every digit.
    pub async fn call_tool(
        &self,
        name: &str,
        arguments: impl Serialize,
    ) -> Result<CallToolResult, Error> {
        self.call_tool_with(name, arguments, &CallOptions::default())
            .await
    }

    /// Like [`Self::call_tool`], with per-call `options`.
    pub async fn call_tool_with(
        &self,
        name: &str,
        arguments: impl Serialize,
        options: &CallOptions,
    ) -> Result<CallToolResult, Error> {
        let add_location = |error| {
            let step = format_args!("{} {name:.200}", method::TOOLS_CALL);
            self.0.context.add_location(error, step)
        };
        let arguments = encode_arguments(arguments).map_err(add_location)?;
        let call = Call {
            name: Some(name),
            arguments: Some(&arguments),
            options: Some(options),
            ..Call::new(method::TOOLS_CALL, "")
        };
        let reply: ToolReply = self.execute_tool_call(&call, &arguments).await?;
        reply.into_result().map_err(add_location)
    }

    /// Tools are not listed in advance: a server that needs mirrored headers rejects the call unexecuted.
    pub(super) async fn execute_tool_call<T: ResultType>(
        &self,
        call: &Call<'_>,
        arguments: &str,
    ) -> Result<T, Error> {
        let (mut call, name) = (*call, call.name);
        let build_headers = || Some(self.0.catalog.read().build_headers(name?, arguments));
        let headers = build_headers().unwrap_or_default();
        call.mirrored_headers = &headers;
        let error = match self.execute_call(call).await {
            Err(error)
                if error.rpc_code() == Some(code::HEADER_MISMATCH) && !error.is_deferred() =>
            {
                error
            }
            outcome => return outcome,
        };
        self.0.context.cache.invalidate();
        self.refresh_catalog().await;
        let corrected = build_headers().unwrap_or_default();
        if corrected == headers {
            return Err(error);
        }
        call.mirrored_headers = &corrected;
        Box::pin(self.execute_call(call)).await
    }

    pub(super) async fn is_tool_safe_to_retry(&self, name: &str) -> bool {
        let look_up_tool = || {
            let catalog = self.0.catalog.read();
            let tool = catalog.tools.get(name)?;
            Some((catalog.generation, tool.is_safe_to_retry))
        };
        match look_up_tool() {
            Some((generation, is_safe)) if generation == self.generation() => is_safe,
            _ => self.refresh_catalog().await && look_up_tool().is_some_and(|(_, is_safe)| is_safe),
        }
    }

    /// Boxed to break the async recursion, since listing is itself a request.
    fn refresh_catalog(&self) -> BoxFuture<'_, bool> {
        async { self.list_tools().await.is_ok() }.boxed()
    }
}
