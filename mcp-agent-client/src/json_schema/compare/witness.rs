//! Confirms a witness with the validator, independently of the solver.

use std::cell::{OnceCell, RefCell};

use jsonschema::{Draft, PatternCache, Validator};
use serde_json::Value;

use super::solver::{UUID_VERSIONS, matches_format};
use crate::json_schema::validate_value;

/// A schema that is compiled on first use.
pub(super) struct LazyValidator<'a> {
    schema: &'a Value,
    validator: OnceCell<Option<Validator>>,
}

impl<'a> LazyValidator<'a> {
    /// The caller must first rule out [`is_too_deep`](crate::json_schema::is_too_deep).
    pub(super) fn new(schema: &'a Value) -> Self {
        let validator = OnceCell::new();
        Self { schema, validator }
    }

    /// Whether the schema accepts `value`. `None` if the schema is invalid.
    pub(super) fn is_valid(&self, value: &Value) -> Option<bool> {
        Some(self.get_validator()?.is_valid(value))
    }

    /// Returns the JSON Pointer of an invalid part of `value`, and the keyword that rejects it.
    pub(super) fn locate_error(&self, value: &Value) -> Option<(String, String)> {
        let error = validate_value(self.get_validator()?, self.schema, value).err()??;
        let keyword = error.kind().keyword().to_owned();
        Some((error.instance_path().to_string(), keyword))
    }

    /// Compiles the schema so that `format` and `content*` mean the same in every dialect.
    fn get_validator(&self) -> Option<&Validator> {
        let create_options = || {
            let options = jsonschema::options()
                .offline()
                .with_pattern_cache(get_pattern_cache())
                .should_validate_formats(true)
                .without_content_encoding_support("base64")
                .without_content_media_type_support("application/json");
            ["uuid", "duration"]
                .into_iter()
                .chain(UUID_VERSIONS)
                .fold(options, |options, name| {
                    options.with_format(name, move |text: &str| matches_format(name, &text.into()))
                })
        };
        let compile_schema = || {
            let mut fallbacks = [Draft::Draft7, Draft::Draft4]
                .into_iter()
                .filter(|_| self.schema.get("$schema").is_none())
                .filter_map(|draft| create_options().with_draft(draft).build(self.schema).ok());
            (create_options().build(self.schema).ok()).or_else(|| fallbacks.next())
        };
        self.validator.get_or_init(compile_schema).as_ref()
    }
}

/// Returns a cache of compiled patterns, because the tools of a catalog repeat a few long ones.
fn get_pattern_cache() -> PatternCache {
    /// The number of schemas after which the cache is replaced, to bound its memory.
    const MAX_USES: usize = 64;
    thread_local! {
        static CACHE: RefCell<(PatternCache, usize)> = RefCell::default();
    }
    CACHE.with_borrow_mut(|(cache, use_count)| {
        *use_count += 1;
        if use_count.is_multiple_of(MAX_USES) {
            *cache = PatternCache::new();
        }
        cache.clone()
    })
}
