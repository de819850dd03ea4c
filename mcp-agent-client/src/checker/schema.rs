//! Compiles and caches the JSON Schemas of a server's tools.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{ReferencingError, ValidationError, Validator};
use parking_lot::Mutex;
use serde_json::Value;
use shared_protocol::Revision;

use super::json::{get_members, iter_children};
use crate::json_schema;

const MAX_PATTERN_BYTES: usize = 512 << 20;

/// The reason for which a schema cannot be used.
#[derive(Clone)]
pub(super) enum SchemaError {
    Invalid {
        pointer: String,
        reason: String,
    },
    /// The schema exceeds the checker's reference depth limit, which is not a violation.
    TooDeep,
    /// The schema's patterns exceed the checker's memory limit, which is not a violation.
    TooLarge,
    /// The schema needs an external document: a reference's target, or its dialect.
    External(String),
    /// The validator cannot compile a pattern, which may nevertheless be valid ECMA-262.
    Pattern,
}

/// The limit on the validators that are kept, which take many times the size of their schemas.
const MAX_CACHED_BYTES: usize = 8 << 20;
/// The maximum ratio of a parsed and compiled schema's size to the size of its text.
pub(super) const EXPANSION_FACTOR: usize = 64;

/// Compiles each schema once per run, however many tools and revisions have it.
#[derive(Default)]
pub(super) struct SchemaCache(Mutex<CacheEntries>);

#[derive(Default)]
struct CacheEntries {
    /// By the hash of the schema's text and of whether its dialect is open. A valid schema past
    /// [`MAX_CACHED_BYTES`] has no validator.
    entries: HashMap<u64, Result<Option<Arc<Validator>>, SchemaError>>,
    cached_bytes: usize,
}

impl SchemaCache {
    pub(super) fn validate_schema(
        &self,
        schema: &Value,
        revision: Revision,
    ) -> Result<(), SchemaError> {
        self.compile_cached(schema, revision).map(drop)
    }

    pub(super) fn get_validator(
        &self,
        schema: &Value,
        revision: Revision,
    ) -> Result<Arc<Validator>, SchemaError> {
        self.compile_cached(schema, revision)?
            .map_or_else(|| build_validator(schema, revision), Ok)
    }

    fn compile_cached(
        &self,
        schema: &Value,
        revision: Revision,
    ) -> Result<Option<Arc<Validator>>, SchemaError> {
        let (mut cache, text) = (self.0.lock(), schema.to_string());
        let is_open = json_schema::has_open_dialect(schema, revision);
        let key = cache.entries.hasher().hash_one((&text, is_open));
        if let Some(entry) = cache.entries.get(&key) {
            return entry.clone();
        }
        let compiled = build_validator(schema, revision);
        let bytes = text.len() * EXPANSION_FACTOR + estimate_pattern_bytes(schema);
        let is_within_limit = cache.cached_bytes + bytes <= MAX_CACHED_BYTES;
        cache.cached_bytes += if is_within_limit { bytes } else { 0 };
        let retain = |validator| is_within_limit.then_some(validator);
        cache.entries.insert(key, compiled.clone().map(retain));
        compiled.map(Some)
    }
}

fn build_validator(schema: &Value, revision: Revision) -> Result<Arc<Validator>, SchemaError> {
    match json_schema::is_too_deep(schema) {
        true => Err(SchemaError::TooDeep),
        false if estimate_pattern_bytes(schema) > MAX_PATTERN_BYTES => Err(SchemaError::TooLarge),
        false => (json_schema::compile_schema(schema, revision).map(Arc::new))
            .map_err(|error| classify_error(&error)),
    }
}

/// Estimates the memory of the schema's compiled patterns. A counted repetition is compiled as
/// that many copies, and a Unicode class is large.
pub(super) fn estimate_pattern_bytes(schema: &Value) -> usize {
    const BASE_BYTES: usize = 16 << 10;
    /// The regex engine rejects a larger pattern.
    const MAX_BYTES: usize = 10 << 20;
    let estimate = |pattern: &str| {
        let bounds = pattern
            .split('}')
            .filter_map(|part| part.trim_end_matches(',').rsplit(['{', ',']).next());
        let counts = bounds.filter_map(|bound| bound.parse::<usize>().ok());
        let copy_count = counts.fold(1, |product: usize, count| {
            product.saturating_mul(count.max(1))
        });
        let class_count = pattern.matches(r"\p").count() + pattern.matches(r"\P").count();
        let copy_bytes = 32 * pattern.len() + (50 << 10) * class_count;
        BASE_BYTES + copy_bytes.saturating_mul(copy_count).min(MAX_BYTES)
    };
    let (mut total, mut unvisited) = (0, vec![schema]);
    while let Some(part) = unvisited.pop() {
        let keys = get_members(&part["patternProperties"]).map(|(pattern, _)| pattern.as_str());
        let patterns = keys.chain(part["pattern"].as_str());
        total += patterns.map(estimate).sum::<usize>();
        unvisited.extend(iter_children(part));
    }
    total
}

fn classify_error(error: &ValidationError<'_>) -> SchemaError {
    let (pointer, reason) = (error.instance_path().to_string(), error.to_string());
    match error.kind() {
        ValidationErrorKind::Referencing(
            ReferencingError::Unretrievable { uri, .. }
            | ReferencingError::UnknownSpecification { specification: uri },
        ) => SchemaError::External(uri.clone()),
        ValidationErrorKind::Format { format } if format == "regex" => SchemaError::Pattern,
        _ => SchemaError::Invalid { pointer, reason },
    }
}
