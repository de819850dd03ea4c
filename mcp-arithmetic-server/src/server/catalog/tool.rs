use std::sync::Arc;

use futures_util::TryFutureExt;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use shared_protocol::mcp::{self, CallToolResult, Content, ToolAnnotations};
use shared_protocol::mirror::MirroredParam;

use crate::{HandlerContext, HandlerError};
use shared_protocol::{RawJson, Revision};

use super::handler::{Handler, box_handler, decode_arguments, generate_schema, serialize_object};
use super::listing::impl_list_item;

/// A [tool](https://modelcontextprotocol.io/specification/2026-07-28/server/tools) and its handler.
/// The schemas are derived from the handler's types.
///
/// ```
/// use mcp_arithmetic_server::{Structured, Tool};
///
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Text {
///     text: String,
/// }
///
/// #[derive(serde::Serialize, schemars::JsonSchema)]
/// struct Count {
///     words: usize,
/// }
///
/// let count = Tool::new("count", "Counts words.", |Text { text }| {
///     Ok(Structured(Count { words: text.split_whitespace().count() }))
/// })
/// .read_only();
/// ```
///
/// # Panics
///
/// If the input schema is not of type `object` or has an invalid `x-mcp-header`, because clients
/// would discard the tool.
pub struct Tool {
    pub(super) definition: mcp::Tool,
    pub(crate) mirrored_params: Vec<MirroredParam>,
    pub(crate) handler: ToolHandler,
    pub(crate) is_task: bool,
}

impl_debug!(Tool, definition);

/// A type that a tool's handler can return.
pub trait ToolOutput {
    /// Converts the value into a `tools/call` result.
    fn into_result(self) -> CallToolResult;

    /// Returns the tool's `outputSchema`, if its results are structured.
    fn schema() -> Option<Value> {
        None
    }
}

/// A result that is sent as `structuredContent`, and as JSON text for clients without structured
/// output.
#[derive(Debug)]
pub struct Structured<T>(pub T);

/// The response of a tool that is created by [`Tool::with_response`].
#[derive(Debug)]
#[non_exhaustive]
pub enum ToolResponse<R> {
    /// A standard `tools/call` result.
    Complete(R),
    /// A result with an extension's `resultType`.
    Extension(ExtensionResult),
}

/// A `tools/call` result that an [`Extension`](crate::Extension) defines.
#[derive(Debug)]
pub struct ExtensionResult {
    pub(crate) id: String,
    pub(crate) result_type: String,
    pub(crate) members: RawJson,
}

impl ExtensionResult {
    /// Creates a result of type `result_type`, which the extension `id` defines. A client that did
    /// not declare the extension receives a missing-capability error instead, so call
    /// [`HandlerContext::require_extension`] before any side effect or notification.
    ///
    /// `members` must not contain `resultType` or `_meta`, which the server adds.
    ///
    /// # Panics
    ///
    /// If `members` does not serialize as a JSON object.
    pub fn new(id: &str, result_type: &str, members: &impl Serialize) -> Self {
        Self {
            id: id.into(),
            result_type: result_type.into(),
            members: serialize_object(members),
        }
    }
}

#[derive(Clone)]
pub(crate) enum ToolHandler {
    Sync(Arc<SyncHandler>, Option<Arc<OffloadPredicate>>),
    Async(Handler<ToolResponse<CallToolResult>>),
}

type SyncHandler = dyn Fn(&RawValue) -> Result<CallToolResult, HandlerError> + Send + Sync;
type OffloadPredicate = dyn Fn(&RawValue) -> bool + Send + Sync;

impl Tool {
    /// Creates a synchronous tool. `run` executes on the thread that read the request, unless the
    /// call is [offloaded](Self::offload_if).
    pub fn new<A: DeserializeOwned + JsonSchema, R: ToolOutput>(
        name: &str,
        description: &str,
        run: impl Fn(A) -> Result<R, HandlerError> + Send + Sync + 'static,
    ) -> Self {
        let definition = create_definition::<A, R>(name, description);
        Self::raw(definition, move |arguments| {
            run(decode_arguments(arguments.get())?).map(R::into_result)
        })
    }

    /// Creates an asynchronous tool, which can communicate with the client through its context.
    /// Cancelling the call drops the future.
    pub fn with_context<A, R, F>(
        name: &str,
        description: &str,
        run: impl Fn(A, HandlerContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: ToolOutput + 'static,
        F: Future<Output = Result<R, HandlerError>> + Send + 'static,
    {
        Self::with_response(name, description, move |arguments, context| {
            run(arguments, context).map_ok(ToolResponse::Complete)
        })
    }

    /// Like [`Self::with_context`], but `run` can also return a result that an
    /// [`Extension`](crate::Extension) defines.
    pub fn with_response<A, R, F>(
        name: &str,
        description: &str,
        run: impl Fn(A, HandlerContext) -> F + Send + Sync + 'static,
    ) -> Self
    where
        A: DeserializeOwned + JsonSchema,
        R: ToolOutput + 'static,
        F: Future<Output = Result<ToolResponse<R>, HandlerError>> + Send + 'static,
    {
        let handler = ToolHandler::Async(box_handler(run, |response| match response {
            ToolResponse::Complete(output) => ToolResponse::Complete(output.into_result()),
            ToolResponse::Extension(result) => ToolResponse::Extension(result),
        }));
        Self::from_parts(create_definition::<A, R>(name, description), handler)
    }

    /// Creates a synchronous tool from an explicit `definition`. `run` receives the unparsed
    /// arguments.
    pub fn raw(
        definition: mcp::Tool,
        run: impl Fn(&RawValue) -> Result<CallToolResult, HandlerError> + Send + Sync + 'static,
    ) -> Self {
        Self::from_parts(definition, ToolHandler::Sync(Arc::new(run), None))
    }

    /// Runs the calls for which `is_slow` returns true on the blocking thread pool, so that they do
    /// not delay other requests. Has no effect on an asynchronous tool.
    pub fn offload_if(
        mut self,
        is_slow: impl Fn(&RawValue) -> bool + Send + Sync + 'static,
    ) -> Self {
        if let ToolHandler::Sync(_, predicate) = &mut self.handler {
            *predicate = Some(Arc::new(is_slow));
        }
        self
    }

    /// Annotates the tool as read-only, idempotent and closed-world.
    pub fn read_only(self) -> Self {
        self.edit_definition(|tool| tool.annotations = Some(ToolAnnotations::pure()))
    }

    /// Applies `edit` to the definition that `tools/list` returns.
    pub fn edit_definition(mut self, edit: impl FnOnce(&mut mcp::Tool)) -> Self {
        edit(&mut self.definition);
        Self {
            is_task: self.is_task,
            ..Self::from_parts(self.definition, self.handler)
        }
    }

    fn from_parts(definition: mcp::Tool, handler: ToolHandler) -> Self {
        let (name, schema) = (&definition.name, &definition.input_schema);
        assert!(
            schema["type"] == "object",
            "tool {name}: arguments must be a struct with named fields"
        );
        let mirrored_params = MirroredParam::collect_from_schema(schema)
            .unwrap_or_else(|error| panic!("tool {name}: {error}"));
        Self {
            definition,
            mirrored_params,
            handler,
            is_task: false,
        }
    }
}

impl_list_item!(Tool, "tools", "tool", name);

fn create_definition<A: JsonSchema, R: ToolOutput>(name: &str, description: &str) -> mcp::Tool {
    let input_schema = generate_schema::<A>(SchemaSettings::draft2020_12());
    let mut definition = mcp::Tool::new(name, description, input_schema);
    definition.output_schema = R::schema();
    definition
}

impl ToolOutput for CallToolResult {
    fn into_result(self) -> CallToolResult {
        self
    }
}

impl ToolOutput for String {
    fn into_result(self) -> CallToolResult {
        CallToolResult::text(self)
    }
}

impl ToolOutput for &str {
    fn into_result(self) -> CallToolResult {
        CallToolResult::text(self)
    }
}

impl ToolOutput for Vec<Content> {
    fn into_result(self) -> CallToolResult {
        self.into()
    }
}

impl<T: Serialize + JsonSchema> ToolOutput for Structured<T> {
    fn into_result(self) -> CallToolResult {
        match to_raw_value(&self.0) {
            Ok(json) => CallToolResult {
                content: vec![Content::text(json.get())],
                structured_content: Some(RawJson(json)),
                is_error: None,
            },
            Err(error) => CallToolResult::error(format!("cannot serialize the result: {error}")),
        }
    }

    fn schema() -> Option<Value> {
        let settings = SchemaSettings::draft2020_12().for_serialize();
        Some(generate_schema::<T>(settings))
    }
}
