//! The methods that invoke a registered handler.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde_json::json;
use serde_json::value::RawValue;
use shared_protocol::headers::PROTOCOL_VERSION;
use shared_protocol::jsonrpc::ErrorObject;
use shared_protocol::mcp::ReadResourceResult;
use shared_protocol::mirror::MirroredParam;
use shared_protocol::{RawJson, Revision};

use super::dispatcher::DispatchResult;
use super::request::RoutedRequest;
use super::response::Rejection;
use super::revision::reject_header;
use crate::server::catalog::{Handler, ToolHandler};
use crate::server::context::{InputRound, convert_tool_output, create_panic_error, run_blocking};
use crate::{Contents, ExtensionResult, ToolResponse};

impl RoutedRequest<'_> {
    pub(super) fn call_tool(&self, out: &mut Vec<u8>) -> DispatchResult {
        // Release the lock before calling the tool, which may modify the catalog.
        let (handler, arguments) = {
            let catalog = self.state.catalog.read();
            if !catalog.features.tools {
                return Err(ErrorObject::method_not_found(self.method).into());
            }
            let (name, arguments) = (self.get_subject()?, self.params.get_arguments()?);
            let tool = catalog.tools.require_item(name)?;
            self.check_mirrored_params(&tool.mirrored_params, arguments)?;
            (tool.handler.clone(), arguments)
        };
        let revision = self.get_content_revision();
        match handler {
            ToolHandler::Sync(run, Some(is_slow)) if is_slow(arguments) => {
                let (arguments, head) = (arguments.to_owned(), self.state.heads.complete.clone());
                self.start_call(&self.state.call_limiter, None, async move |_| {
                    let work = move || convert_tool_output(run(&arguments), revision);
                    Ok((head, RawJson::from_value(&run_blocking(work).await?)))
                })
            }
            ToolHandler::Sync(run, _) => {
                let output = catch_unwind(AssertUnwindSafe(|| run(arguments)))
                    .map_err(|_| create_panic_error())?;
                let result = convert_tool_output(output, revision)
                    .map_err(|error| error.into_error_object(revision))?;
                self.write_result(&result, out)
            }
            ToolHandler::Async(handler) => {
                let round = self.create_round(arguments.get())?;
                let (arguments, head) = (arguments.to_owned(), self.state.heads.complete.clone());
                self.start_call(&self.state.call_limiter, round, async move |context| {
                    let output = match handler(arguments.get(), context.clone()).await {
                        Ok(ToolResponse::Complete(result)) => Ok(result),
                        Ok(ToolResponse::Extension(result)) => {
                            context.require_extension(&result.id)?;
                            return Ok(split_extension_result(&head, result));
                        }
                        Err(error) => Err(error),
                    };
                    let result = convert_tool_output(output, revision)?;
                    Ok((head, RawJson::from_value(&result)))
                })
            }
        }
    }

    pub(super) fn get_prompt(&self) -> DispatchResult {
        let (name, arguments) = (self.get_subject()?, self.params.get_arguments()?.to_owned());
        let catalog = self.state.catalog.read();
        let handler = catalog.prompts.require_item(name)?.handler.clone();
        drop(catalog);
        let round = self.create_round(arguments.get())?;
        let revision = self.get_content_revision();
        let head = self.state.heads.complete.clone();
        self.start_call(&self.state.call_limiter, round, async move |context| {
            let result = handler(arguments.get(), context).await?;
            let result = result.adapt_to_revision(revision);
            Ok((head, RawJson::from_value(&result)))
        })
    }

    pub(super) fn read_resource(&self) -> DispatchResult {
        let uri = self.get_subject()?.to_owned();
        let (handler, variables, mime_type) = self.find_resource(&uri)?;
        let (round, head) = (self.create_round("")?, self.state.heads.read.clone());
        self.start_call(&self.state.call_limiter, round, async move |context| {
            let contents = handler(variables.as_str(), context).await?;
            let contents = vec![contents.into_resource_contents(uri, mime_type)];
            Ok((head, RawJson::from_value(&ReadResourceResult { contents })))
        })
    }

    /// Handles any method that is not built in.
    pub(super) fn call_extension_method(&self) -> DispatchResult {
        let (id, handler) = (self.state.config.extensions.iter())
            .filter(|_| self.peer.revision.has_extensions())
            .find_map(|(id, extension)| Some((id, extension.methods.get(self.method)?)))
            .ok_or_else(|| ErrorObject::method_not_found(self.method))?;
        let (id, handler) = (id.clone(), handler.clone());
        let params: RawJson = self.decode_params()?;
        let head = self.state.heads.complete.clone();
        self.start_call(&self.state.call_limiter, None, async move |context| {
            context.require_extension(&id)?;
            Ok((head, handler(params.as_str(), context).await?))
        })
    }

    /// Returns the handler, the template variables and the MIME type for `uri`.
    pub(super) fn find_resource(
        &self,
        uri: &str,
    ) -> Result<(Handler<Contents>, RawJson, Option<String>), ErrorObject> {
        let catalog = self.state.catalog.read();
        if let Some(resource) = catalog.resources.get(uri) {
            let mime_type = resource.definition.mime_type.clone();
            let variables = RawJson::from_value(&json!({}));
            return Ok((resource.handler.clone(), variables, mime_type));
        }
        for template in catalog.templates.iter() {
            if let Some(variables) = template.match_uri(uri) {
                let mime_type = template.definition.mime_type.clone();
                return Ok((template.handler.clone(), variables, mime_type));
            }
        }
        let code = self.peer.revision.get_resource_not_found_code();
        Err(ErrorObject::new(code, "resource not found").with_data(json!({ "uri": uri })))
    }

    /// Without a session or a version header, the client may have negotiated any revision that
    /// predates the header. Content for the oldest revision is valid in all of them.
    pub(super) fn get_content_revision(&self) -> Revision {
        let is_known = self.dispatcher.has_session_support()
            || self.peer.revision.has_version_header()
            || self.dispatcher.get_header(&PROTOCOL_VERSION).is_some();
        let oldest = self.state.config.revisions.last().filter(|_| !is_known);
        oldest.copied().unwrap_or(self.peer.revision)
    }

    pub(super) fn check_mirrored_params(
        &self,
        mirrored: &[MirroredParam],
        arguments: &RawValue,
    ) -> Result<(), Rejection> {
        let is_mirrored = self.peer.revision.has_mirrored_headers();
        let Some(headers) = self.dispatcher.headers.filter(|_| is_mirrored) else {
            return Ok(());
        };
        for param in mirrored {
            let mut values = headers.get_all(&param.header).iter();
            let first = values.next();
            if !param.is_header_consistent(arguments, first)
                || values.any(|value| Some(value) != first)
            {
                let reason = format!("does not match the argument {}", param.path.join("."));
                return Err(reject_header(&param.header, &reason));
            }
        }
        Ok(())
    }

    fn create_round(&self, arguments: &str) -> Result<Option<InputRound>, ErrorObject> {
        if self.peer.revision.has_server_requests() {
            return Ok(None);
        }
        let request = [self.method, self.get_subject()?, arguments];
        InputRound::new(&self.state.config.signer, request, self.decode_params()?).map(Some)
    }
}

/// Returns the head and the body of `result`.
pub(super) fn split_extension_result(
    complete_head: &RawJson,
    result: ExtensionResult,
) -> (RawJson, RawJson) {
    let mut head = json!(complete_head);
    head["resultType"] = result.result_type.into();
    (RawJson::from_value(&head), result.members)
}
