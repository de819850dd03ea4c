//! Type erasure and schema generation for handlers.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shared_protocol::RawJson;

use crate::{HandlerContext, HandlerError};

/// The argument type of a tool or prompt without arguments.
#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
pub struct NoArguments {}

/// Completion values by argument name.
pub(crate) type Suggestions = BTreeMap<String, Vec<String>>;

/// A type-erased asynchronous handler, which takes its arguments as serialized JSON.
pub(crate) type Handler<T> =
    Arc<dyn Fn(&str, HandlerContext) -> BoxFuture<'static, Result<T, HandlerError>> + Send + Sync>;

pub(crate) fn box_handler<A, R, T, F>(
    run: impl Fn(A, HandlerContext) -> F + Send + Sync + 'static,
    convert: fn(R) -> T,
) -> Handler<T>
where
    A: DeserializeOwned,
    F: Future<Output = Result<R, HandlerError>> + Send + 'static,
    R: 'static,
    T: 'static,
{
    Arc::new(move |arguments, context| {
        let future = decode_arguments(arguments).map(|arguments| run(arguments, context));
        async move { future?.await.map(convert) }.boxed()
    })
}

pub(super) fn decode_arguments<A: DeserializeOwned>(arguments: &str) -> Result<A, HandlerError> {
    serde_json::from_str(arguments).map_err(HandlerError::invalid_arguments)
}

/// Inlines subschemas where possible, because some hosts reject `$ref`.
pub(super) fn generate_schema<T: JsonSchema>(mut settings: SchemaSettings) -> Value {
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    // The root `title` and `description` document the Rust type, not the tool.
    schema.remove("title");
    schema.remove("description");
    if schema.get("type").is_some_and(|kind| kind == "object") {
        (schema.ensure_object().entry("properties")).or_insert(json!({}));
    }
    schema.into()
}

/// Serializes an extension's `result`, and panics unless it is a JSON object.
pub(crate) fn serialize_object(result: &impl Serialize) -> RawJson {
    let json = RawJson::from_value(result);
    let is_object = json.as_str().starts_with('{');
    assert!(is_object, "`result` is not a JSON object");
    json
}
