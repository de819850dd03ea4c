//! Passes a request to the server's [`Responder`].

use std::borrow::Cow;
use std::convert::Infallible;
use std::future::ready;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use serde_json::value::RawValue;
use serde_json::{Value, json};
use shared_protocol::RawJson;
use shared_protocol::jsonrpc::ErrorObject;
use shared_protocol::mcp::{CompleteParams, JsonObject, ResultType, TASKS_EXTENSION, method};

use super::dispatcher::{DispatchResult, Outcome, REPLIED};
use super::invoke::split_extension_result;
use super::request::RoutedRequest;
use super::response::{Rejection, ResponseWriter, merge_members};
use crate::server::context::create_panic_error;
use crate::server::event::write_json;
use crate::{Answer, Invocation, Reply, Responder, TaskOptions};

/// The outcome of a responder's task is known when the task is created.
const TASK_POLL_INTERVAL: Duration = Duration::from_millis(50);

impl RoutedRequest<'_> {
    /// Returns `None` if the request is left to the built-in methods.
    pub(super) fn delegate_request(
        &self,
        responder: &dyn Responder,
        out: &mut Vec<u8>,
    ) -> Result<Option<Outcome>, Rejection> {
        let Some((name, arguments)) = self.get_invoked_item()? else {
            return Ok(None);
        };
        let revision = self.get_content_revision();
        let invocation = Invocation {
            method: self.method,
            name,
            arguments: &arguments,
            revision,
            client_name: self.get_client_name(),
            session: self.dispatcher.session.map(AsRef::as_ref),
        };
        let answer = catch_unwind(AssertUnwindSafe(|| responder.respond(&invocation)));
        let Some(Answer { outcome, is_task }) = answer.map_err(|_| create_panic_error())? else {
            return Ok(None);
        };
        let is_call = self.method == method::TOOLS_CALL;
        let outcome = outcome.or_else(|error| match is_call {
            true => Ok(Reply::from_result(&error.into_tool_result(revision)?)),
            false => Err(error),
        });
        let outcome = outcome.map_err(|error| error.into_error_object(revision));
        match is_task && is_call && self.negotiate_extensions()?.contains_key(TASKS_EXTENSION) {
            true => self.start_task(outcome).map(Some),
            false => self.write_reply(&outcome?, out).map(Some),
        }
    }

    /// Returns the name and the arguments of the invocation, if the method is one to delegate.
    fn get_invoked_item(&self) -> Result<Option<(&str, Cow<'_, RawValue>)>, Rejection> {
        let catalog = self.state.catalog.read();
        let features = catalog.features;
        match self.method {
            method::TOOLS_CALL if features.tools => {
                if let Some(tool) = catalog.tools.get(self.get_subject()?) {
                    self.check_mirrored_params(
                        &tool.mirrored_params,
                        self.params.get_arguments()?,
                    )?;
                }
            }
            method::PROMPTS_GET if features.prompts => {}
            method::RESOURCES_READ if features.resources => {}
            method::COMPLETE if features.completions => {
                let params: CompleteParams = self.decode_params()?;
                return Ok(Some(("", Cow::Owned(RawJson::from_value(&params).0))));
            }
            _ => return Ok(None),
        }
        let name = self.get_subject()?;
        Ok(Some((name, Cow::Borrowed(self.params.get_arguments()?))))
    }

    fn write_reply(&self, reply: &Reply, out: &mut Vec<u8>) -> DispatchResult {
        let (heads, revision) = (&self.state.heads, self.peer.revision);
        let head = match self.method {
            method::RESOURCES_READ => &heads.read,
            _ => &heads.complete,
        };
        let writer = ResponseWriter::new(self.id, revision, out);
        match reply.meta.as_deref().filter(|meta| !meta.is_empty()) {
            None => writer.write_result(head, &reply.body),
            meta if revision.has_result_type() => {
                writer.write_result(&add_meta(json!(head), meta), &reply.body)
            }
            // The writer omits the head in a handshake revision.
            meta => {
                let Ok(()) = writer.write_result_with(head, |out| {
                    write_json(&reply.body, out);
                    merge_members(&add_meta(json!({}), meta), out);
                    Ok::<_, Infallible>(())
                });
            }
        }
        REPLIED
    }

    fn start_task(&self, outcome: Result<Reply, ErrorObject>) -> DispatchResult {
        let outcome = outcome.map(|reply| {
            let (head, mut result) = (json!({ "resultType": ResultType::Complete }), Vec::new());
            write_json(&reply.body, &mut result);
            merge_members(&add_meta(head, reply.meta.as_deref()), &mut result);
            serde_json::from_slice(&result).expect("the body is an object")
        });
        let options = TaskOptions {
            poll_interval: Some(TASK_POLL_INTERVAL),
            ..TaskOptions::default()
        };
        let head = self.state.heads.complete.clone();
        self.start_call(&self.state.call_limiter, None, async move |context| {
            let created = context.spawn_task(options, |_| ready(outcome))?;
            Ok(split_extension_result(&head, created))
        })
    }
}

/// Adds the members of `meta` to the `_meta` of the object `head`.
fn add_meta(mut head: Value, meta: Option<&JsonObject>) -> RawJson {
    for (key, value) in meta.into_iter().flatten() {
        head["_meta"][key] = value.clone();
    }
    RawJson::from_value(&head)
}
