//! Handles input requests, from both server-initiated requests and `input_required` results.

use std::{collections::HashMap, sync::Arc};

use futures_util::{FutureExt, future::BoxFuture};
use serde::de::DeserializeOwned;
use serde_json::{Value, json, value::RawValue};
use shared_protocol::mcp::{
    ClientCapabilities, CreateMessageParams, CreateMessageResult, ElicitAction, ElicitMode,
    ElicitParams, ElicitResult, JsonObject, ListCapability, ListRootsResult, LogParams,
    LoggingLevel, Root, TASKS_EXTENSION, method,
};
use shared_protocol::{Revision, jsonrpc::ErrorObject};

use crate::transport::StderrListener;

type Handler<P, R> = Arc<dyn Fn(P) -> BoxFuture<'static, R> + Send + Sync>;
pub(super) type NotificationHandler =
    dyn Fn(Option<&RawValue>) -> Result<(), ErrorObject> + Send + Sync;
pub(super) type HandlerResult = Result<Value, ErrorObject>;
type LogHandler = Arc<dyn Fn(LogParams) + Send + Sync>;
type WarningHandler = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone, Default)]
pub(super) struct Handlers {
    pub form: Option<Handler<ElicitParams, Result<ElicitResult, ErrorObject>>>,
    pub url: Option<Handler<ElicitParams, Result<ElicitResult, ErrorObject>>>,
    pub sampling: Option<Handler<CreateMessageParams, Result<CreateMessageResult, ErrorObject>>>,
    pub roots: Option<Handler<(), Vec<Root>>>,
    pub log: Option<(LoggingLevel, LogHandler)>,
    pub warning: Option<WarningHandler>,
    pub stderr: Option<StderrListener>,
    /// The settings of each declared extension, keyed by id.
    pub extensions: JsonObject,
    /// The extensions' notification handlers, keyed by method.
    pub notifications: HashMap<String, Arc<NotificationHandler>>,
}

pub(super) fn box_handler<P, F>(
    handler: impl Fn(P) -> F + Send + Sync + 'static,
) -> Handler<P, F::Output>
where
    F: Future + Send + 'static,
{
    Arc::new(move |params| handler(params).boxed())
}

impl Handlers {
    pub(super) fn build_capabilities(&self, revision: Revision) -> ClientCapabilities {
        let elicitation = if revision.has_url_elicitation() {
            let modes = [("form", &self.form), ("url", &self.url)];
            let handled = modes.into_iter().filter(|(_, handler)| handler.is_some());
            let modes = JsonObject::from_iter(handled.map(|(mode, _)| (mode.into(), json!({}))));
            Some(modes).filter(|modes| !modes.is_empty())
        } else {
            (revision.has_elicitation() && self.form.is_some()).then(JsonObject::new)
        };
        let mut extensions = self.extensions.clone();
        extensions.retain(|id, _| id != TASKS_EXTENSION || revision.has_extensions());
        ClientCapabilities {
            elicitation,
            sampling: self.sampling.as_ref().map(|_| JsonObject::new()),
            roots: self.roots.as_ref().map(|_| ListCapability::default()),
            extensions: (!extensions.is_empty()).then_some(extensions),
            ..ClientCapabilities::default()
        }
    }

    /// Whether any handler consumes server-initiated messages.
    pub(super) fn has_server_message_handlers(&self) -> bool {
        self.form.is_some()
            || self.url.is_some()
            || self.sampling.is_some()
            || self.roots.is_some()
            || self.log.is_some()
            || !self.notifications.is_empty()
    }

    pub(super) async fn handle_request(&self, name: &str, params: Value) -> HandlerResult {
        match (name, &self.sampling, &self.roots) {
            (method::PING, ..) => Ok(json!({})),
            (method::ELICIT, ..) if self.form.is_some() || self.url.is_some() => {
                Ok(json!(self.handle_elicitation(parse_params(params)?).await?))
            }
            (method::CREATE_MESSAGE, Some(sample), _) => {
                let params: CreateMessageParams = parse_params(params)?;
                if params.tools.is_some() || params.tool_choice.is_some() {
                    let message = "the client did not declare the `sampling.tools` capability";
                    return Err(ErrorObject::invalid_params(message));
                }
                Ok(json!(sample(params).await?))
            }
            (method::ROOTS_LIST, _, Some(list)) => Ok(json!(ListRootsResult {
                roots: list(()).await
            })),
            _ => Err(ErrorObject::method_not_found(name)),
        }
    }

    async fn handle_elicitation(&self, params: ElicitParams) -> Result<ElicitResult, ErrorObject> {
        let is_form = params.mode != Some(ElicitMode::Url);
        let Some(handler) = (if is_form { &self.form } else { &self.url }) else {
            let message = "the client did not declare this elicitation `mode`";
            return Err(ErrorObject::invalid_params(message));
        };
        let schema = params.requested_schema.clone().unwrap_or_default();
        let ElicitResult { action, content } = handler(params).await?;
        let content = (is_form && action == ElicitAction::Accept)
            .then(|| apply_defaults(content.unwrap_or_default(), &schema));
        Ok(ElicitResult { action, content })
    }
}

fn apply_defaults(mut content: JsonObject, schema: &Value) -> JsonObject {
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        if !field["default"].is_null() {
            content.entry(name).or_insert(field["default"].clone());
        }
    }
    content
}

fn parse_params<P: DeserializeOwned>(params: Value) -> Result<P, ErrorObject> {
    serde_json::from_value(params).map_err(|error| ErrorObject::invalid_params(error.to_string()))
}
