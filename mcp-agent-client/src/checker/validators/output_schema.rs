//! Validates a tool's results against its `outputSchema`.

use std::sync::{Arc, OnceLock};

use jsonschema::Validator;
use shared_protocol::Revision;
use shared_protocol::conformance::rules::tools::{STRUCTURED_CONFORMS, STRUCTURED_PRESENT};

use super::prelude::*;
use crate::checker::exchange::{get_result, is_success};
use crate::checker::schema::SchemaCache;
use crate::json_schema::{FormatValidation, try_compile_schema, validate_value};

/// The compiled `outputSchema` of one tool.
pub(crate) struct OutputSchema {
    pub(super) tool: String,
    pub(super) schema: Value,
    /// `None` if the schema is invalid or exceeds a limit.
    pub(super) validator: Option<Arc<Validator>>,
    format_validator: OnceLock<Option<Validator>>,
}

impl OutputSchema {
    /// Returns `None` if the tool with this `definition` declares no `outputSchema`.
    pub(crate) fn new(
        definition: &Value,
        schemas: &SchemaCache,
        revision: Revision,
    ) -> Option<Self> {
        let schema = definition
            .get("outputSchema")
            .filter(|schema| schema.is_object())?;
        Some(Self {
            tool: get_text(&definition["name"]).to_owned(),
            validator: schemas.get_validator(schema, revision).ok(),
            schema: schema.clone(),
            format_validator: OnceLock::new(),
        })
    }

    pub(crate) fn is_compiled(&self) -> bool {
        self.validator.is_some()
    }

    /// Checks that a successful result has `structuredContent` that conforms.
    pub(crate) fn validate_conformance(&self, reporter: &Reporter, exchange: &Exchange) {
        if !is_success(exchange) {
            return;
        }
        let (name, content) = (&self.tool, get_result(exchange).get("structuredContent"));
        reporter
            .check_rule(&STRUCTURED_PRESENT, exchange)
            .expect_that(
                content.is_some(),
                "`structuredContent`",
                format_args!("no such member in the result of {name:?}"),
            );
        // The shape validator reports content of a type that the revision forbids.
        let has_shape = |content: &&Value| {
            content.is_object() || reporter.revision.has_non_object_structured_content()
        };
        let (Some(content), Some(validator)) = (content.filter(has_shape), &self.validator) else {
            return;
        };
        let (pointer, actual) = match validate_value(validator, &self.schema, content) {
            Ok(()) => return reporter.record_pass(&STRUCTURED_CONFORMS),
            Err(Some(error)) => (
                error.instance_path().to_string(),
                error.masked_with(format_json(error.instance())).to_string(),
            ),
            Err(None) => (String::new(), format_json(content)),
        };
        let evidence = exchange.select_part(format!("/result/structuredContent{pointer}"));
        reporter
            .check_rule(&STRUCTURED_CONFORMS, evidence)
            .record_failure(
                format_args!("content that matches the `outputSchema` of {name:?}"),
                format_args!("at `structuredContent{pointer}`, {actual}"),
            );
    }

    /// Returns a validator that asserts `format`, if the schema has that keyword.
    pub(super) fn get_format_validator(&self) -> Option<&Validator> {
        let compile = || {
            let has_format = self.schema.to_string().contains(r#""format":"#);
            has_format.then(|| try_compile_schema(&self.schema, FormatValidation::Enabled))?
        };
        self.format_validator.get_or_init(compile).as_ref()
    }
}
