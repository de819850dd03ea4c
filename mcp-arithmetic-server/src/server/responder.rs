//! Serves items that are data rather than Rust types, such as those of a recording.

use std::any::Any;
use std::sync::Arc;

use serde::Serialize;
use serde_json::value::RawValue;
use shared_protocol::mcp::{self, Implementation, JsonObject, ServerCapabilities};
use shared_protocol::{RawJson, Revision};

use super::session::Session;
use crate::HandlerError;

/// One synchronous handler for `tools/call`, `resources/read`, `prompts/get` and
/// `completion/complete`. See [`Builder::responder`](crate::Builder::responder).
pub trait Responder: Send + Sync + 'static {
    /// Answers `invocation`, whether or not its item is listed. `None` leaves the request to the
    /// registered handlers.
    fn respond(&self, invocation: &Invocation<'_>) -> Option<Answer>;

    /// Called for a `server/discover` or `initialize` after which the client has no session.
    /// `client_name` is the one that its invocations will have.
    fn handle_sessionless_client(&self, _client_name: &str) {}
}

/// What a server with a [`Responder`] tells its clients. The definitions are not validated.
#[derive(Debug, Clone, Default)]
pub struct Description {
    /// Replaces the reference server's name and version.
    pub server_info: Option<Implementation>,
    /// Usage instructions for a model.
    pub instructions: Option<String>,
    /// Features to advertise even if they have no items. Only the presence of a member is used.
    pub capabilities: ServerCapabilities,
    /// The result of `tools/list`.
    pub tools: Vec<mcp::Tool>,
    /// The result of `resources/list`.
    pub resources: Vec<mcp::Resource>,
    /// The result of `resources/templates/list`.
    pub templates: Vec<mcp::ResourceTemplate>,
    /// The result of `prompts/list`.
    pub prompts: Vec<mcp::Prompt>,
}

/// A request for a [`Responder`].
#[non_exhaustive]
pub struct Invocation<'a> {
    /// The request's method.
    pub method: &'a str,
    /// The name of the tool or prompt, or the URI of the resource. Empty for a completion.
    pub name: &'a str,
    /// An object: the arguments, or the params of a completion without `_meta`.
    pub arguments: &'a RawValue,
    /// The revision in which the result must be valid.
    pub revision: Revision,
    /// The name in the request's own `clientInfo`, or else empty.
    pub client_name: &'a str,
    pub(crate) session: Option<&'a Session>,
}

/// The response of a [`Responder`].
#[derive(Debug)]
pub struct Answer {
    /// The result, or the error, which is converted like that of a handler.
    pub outcome: Result<Reply, HandlerError>,
    /// Whether a `tools/call` that declares the tasks extension receives a task with this outcome.
    /// Requires [`Builder::tasks`](crate::Builder::tasks).
    pub is_task: bool,
}

/// A serialized result, which is copied to the transport's buffer without being parsed.
#[derive(Debug, Clone)]
pub struct Reply {
    /// An object without `_meta` and the members that the stateless revision adds.
    pub body: Arc<RawValue>,
    /// The members of the result's `_meta`.
    pub meta: Option<Arc<JsonObject>>,
}

impl Reply {
    /// Serializes `result`, which must be an object without `_meta`.
    pub fn from_result(result: &impl Serialize) -> Self {
        let body = RawJson::from_value(result).0.into();
        Self { body, meta: None }
    }
}

impl Invocation<'_> {
    /// Returns the responder's state for the client's HTTP session or connection, which is dropped
    /// with it. Returns `None` if there is neither, or if the state already has another type.
    pub fn get_session_state<T: Any + Default + Send + Sync>(&self) -> Option<&T> {
        let state = &self.session?.responder_state;
        state.get_or_init(|| Box::new(T::default())).downcast_ref()
    }
}

impl std::fmt::Debug for Invocation<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (f.debug_struct("Invocation").field("method", &self.method)).finish_non_exhaustive()
    }
}
