//! The responses of items that have only a definition.

use std::hash::{DefaultHasher, Hash, Hasher};

use hashlink::LruCache;
use mcp_arithmetic_server::HandlerError;
use parking_lot::Mutex;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use shared_protocol::RawJson;
use shared_protocol::mcp::{CallToolResult, Content, ResourceContents, method};

use super::canonical::{canonicalize_json, parse_canonical};
use super::item::{Catalog, Item};
use super::response::Response;
use crate::contract::ItemKind;
use crate::json_schema::generate::{ArgumentSchemas, generate_result};

/// Generation compiles patterns, which costs far more than the rest of a call.
const MAX_CACHED_RESULTS: usize = 16_384;
/// The maximum size of the arguments and the result of a cached call.
const MAX_CACHED_BYTES: usize = 4096;

/// Generates a response that depends only on the seed, the item and the canonical arguments.
pub(super) struct ResponseGenerator {
    seed: u64,
    argument_schemas: ArgumentSchemas,
    /// Keyed by the item's address and the canonical arguments.
    cache: Mutex<LruCache<(usize, String), Response>>,
}

impl ResponseGenerator {
    pub(super) fn new(catalog: &Catalog) -> Self {
        let tools = catalog.description.tools.iter();
        Self {
            seed: catalog.seed,
            argument_schemas: ArgumentSchemas::new(tools.map(|tool| &tool.input_schema)),
            cache: Mutex::new(LruCache::new(MAX_CACHED_RESULTS)),
        }
    }

    pub(super) fn generate_response(
        &self,
        item: &Item,
        arguments: &RawValue,
    ) -> Result<Response, HandlerError> {
        let key = (
            std::ptr::from_ref(item).addr(),
            canonicalize_json(arguments, &[]),
        );
        if let Some(response) = self.cache.lock().get(&key) {
            return Ok(response.clone());
        }
        let compared_arguments = item.recorded.canonicalize_arguments(arguments);
        let arguments = parse_canonical(&key.1);
        item.validate_arguments(&arguments)?;
        let text = format!("Mock response of {item}");
        let response = match item.kind {
            ItemKind::Tool if item.definition.get("outputSchema").is_some() => {
                let mut hasher = DefaultHasher::new();
                (self.seed, &item.key, compared_arguments).hash(&mut hasher);
                let value = generate_structured_content(
                    item,
                    &arguments,
                    &self.argument_schemas,
                    hasher.finish(),
                )?;
                Response::from_value(method::TOOLS_CALL, &create_structured_result(&value))
            }
            ItemKind::Tool => Response::from_value(method::TOOLS_CALL, &CallToolResult::text(text)),
            ItemKind::Prompt => create_prompt_response(&text),
            ItemKind::Resource | ItemKind::Template => {
                Response::from_contents(create_contents(item, text))
            }
        };
        if key.1.len() + response.get_result().map_or(0, |result| result.get().len())
            <= MAX_CACHED_BYTES
        {
            self.cache.lock().insert(key, response.clone());
        }
        Ok(response)
    }
}

/// Creates a result with `value` as structured content, and as text for older clients.
pub(super) fn create_structured_result(value: &Value) -> CallToolResult {
    CallToolResult {
        structured_content: Some(RawJson::from_value(value)),
        ..CallToolResult::text(value.to_string())
    }
}

/// Creates the result of a prompt with one user message.
pub(super) fn create_prompt_response(text: &str) -> Response {
    let message = json!({ "role": "user", "content": Content::text(text) });
    Response::from_value(method::PROMPTS_GET, &json!({ "messages": [message] }))
}

fn generate_structured_content(
    item: &Item,
    arguments: &Value,
    argument_schemas: &ArgumentSchemas,
    seed: u64,
) -> Result<Value, String> {
    let reason = match item.get_output_validator() {
        None => "its outputSchema is invalid",
        Some(validator) => match generate_result(
            &item.definition,
            arguments,
            argument_schemas,
            seed,
            validator,
        ) {
            Some(value) => return Ok(value),
            None => "no generated value satisfies its outputSchema",
        },
    };
    Err(format!(
        "mock: cannot generate a result of {item}: {reason}; give it a response in a definition file"
    ))
}

fn create_contents(item: &Item, text: String) -> ResourceContents {
    let mime_type = item.definition["mimeType"].as_str();
    let essence = mime_type
        .and_then(|name| name.split(';').next())
        .unwrap_or("text/plain");
    let is_media = ["image/", "audio/", "video/"]
        .iter()
        .any(|kind| essence.starts_with(kind));
    let is_binary = is_media
        || ["/pdf", "/zip", "/octet-stream"]
            .iter()
            .any(|kind| essence.ends_with(kind));
    let text = match essence.ends_with("json") {
        true => json!({ "mock": text }).to_string(),
        false => text,
    };
    ResourceContents {
        mime_type: mime_type.map(Into::into),
        text: (!is_binary).then_some(text),
        blob: is_binary.then(String::new),
        ..ResourceContents::default()
    }
}
