//! A response that is stored independently of any revision.

use std::collections::BTreeMap;
use std::sync::Arc;

use mcp_arithmetic_server::{HandlerError, Invocation, Reply};
use serde::Serialize;
use serde_json::value::RawValue;
use shared_protocol::jsonrpc::{ErrorObject, code};
use shared_protocol::mcp::{
    CallToolResult, Content, GetPromptResult, JsonObject, ReadResourceResult, ResourceContents,
    meta_key, method,
};
use shared_protocol::{RawJson, Revision};

/// The members that the server adds in the stateless revision.
const ENVELOPE_MEMBERS: [&str; 3] = ["resultType", "ttlMs", "cacheScope"];
/// The `_meta` keys that describe the recorded connection or task.
const CONNECTION_META_KEYS: [&str; 2] = [
    meta_key::SERVER_INFO,
    "io.modelcontextprotocol/related-task",
];

#[derive(Clone)]
pub(super) struct Response {
    outcome: Outcome,
    /// Whether the call became a task.
    pub is_task: bool,
}

#[derive(Clone)]
enum Outcome {
    /// A result, and the oldest revision in which it needs no adaptation.
    Result(Reply, Revision),
    /// Contents that take the URI of each request.
    Contents(Arc<ResourceContents>),
    Error(Arc<ErrorObject>),
}

impl Response {
    /// Returns `None` if `result` is not an object.
    pub(super) fn from_result(method: &str, result: &RawValue) -> Option<Self> {
        let mut members: BTreeMap<String, &RawValue> = serde_json::from_str(result.get()).ok()?;
        members.retain(|name, _| !ENVELOPE_MEMBERS.contains(&name.as_str()));
        let meta = members
            .remove("_meta")
            .map(|meta| serde_json::from_str(meta.get()));
        let mut meta: JsonObject = meta.and_then(Result::ok).unwrap_or_default();
        meta.retain(|key, _| !CONNECTION_META_KEYS.contains(&key.as_str()));
        let mut reply = Reply::from_result(&members);
        reply.meta = (!meta.is_empty()).then(|| meta.into());
        let is_valid = |revision: &Revision| adapt_result(method, &reply.body, *revision).is_none();
        let oldest = Revision::ALL.into_iter().find(is_valid);
        let outcome = Outcome::Result(reply, oldest.unwrap_or(Revision::LATEST));
        Some(Self::new(outcome))
    }

    /// `result` must serialize as an object.
    pub(super) fn from_value(method: &str, result: &impl Serialize) -> Self {
        let result = RawJson::from_value(result);
        Self::from_result(method, result.as_ref()).expect("`result` is an object")
    }

    pub(super) fn from_contents(contents: ResourceContents) -> Self {
        Self::new(Outcome::Contents(contents.into()))
    }

    pub(super) fn from_error(error: ErrorObject) -> Self {
        Self::new(Outcome::Error(error.into()))
    }

    pub(super) fn get_result(&self) -> Option<&RawValue> {
        match &self.outcome {
            Outcome::Result(reply, _) => Some(&reply.body),
            _ => None,
        }
    }

    pub(super) fn create_reply(&self, invocation: &Invocation) -> Result<Reply, HandlerError> {
        let (method, revision) = (invocation.method, invocation.revision);
        match &self.outcome {
            Outcome::Result(reply, oldest) => {
                let adapted =
                    (revision < *oldest).then(|| adapt_result(method, &reply.body, revision));
                let mut reply = reply.clone();
                if let Some(body) = adapted.flatten() {
                    reply.body = body.0.into();
                }
                Ok(reply)
            }
            Outcome::Contents(contents) => {
                let contents = vec![ResourceContents {
                    uri: invocation.name.into(),
                    ..ResourceContents::clone(contents)
                }];
                Ok(Reply::from_result(&ReadResourceResult { contents }))
            }
            Outcome::Error(error) => {
                let mut error = ErrorObject::clone(error);
                if method == method::RESOURCES_READ && error.code == code::RESOURCE_NOT_FOUND {
                    error.code = revision.get_resource_not_found_code();
                }
                Err(HandlerError::protocol(error))
            }
        }
    }

    fn new(outcome: Outcome) -> Self {
        let is_task = false;
        Self { outcome, is_task }
    }
}

/// Returns `None` if `result` needs no change for `revision`, or is too malformed to be changed.
fn adapt_result(method: &str, result: &RawValue, revision: Revision) -> Option<RawJson> {
    match method {
        method::TOOLS_CALL => {
            let original: CallToolResult = serde_json::from_str(result.get()).ok()?;
            let mut adapted = original.clone().adapt_to_revision(revision);
            if adapted.content.is_empty() && adapted.structured_content.is_none() {
                let json = original.structured_content.as_ref();
                (adapted.content).extend(json.map(|json| Content::text(json.as_str())));
            }
            (adapted != original).then(|| RawJson::from_value(&adapted))
        }
        method::PROMPTS_GET => {
            let original: GetPromptResult = serde_json::from_str(result.get()).ok()?;
            let adapted = original.clone().adapt_to_revision(revision);
            (adapted != original).then(|| RawJson::from_value(&adapted))
        }
        _ => None,
    }
}
