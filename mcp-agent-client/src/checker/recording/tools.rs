//! Validates the recorded tool definitions, and each result against its tool's `outputSchema`.

use std::collections::{HashMap, HashSet};

use serde_json::Value;
use shared_protocol::conformance::rules::tools::STRUCTURED_CONFORMS;
use shared_protocol::mcp::method;
use shared_protocol::redact::MASK;
use shared_protocol::transcript::Event;

use super::sessions::get_payload;
use crate::checker::catalog::{Catalog, TOOLS};
use crate::checker::exchange::{Exchange, get_result};
use crate::checker::json::get_text;
use crate::checker::probes::{validate_tool_names, validate_tool_schemas};
use crate::checker::reporter::{REDACTION_REASON, Reporter};
use crate::checker::schema::SchemaCache;
use crate::checker::validators::OutputSchema;

/// The tools that one connection has listed in one revision.
#[derive(Default)]
pub(super) struct ListedTools {
    /// Each schema with the list version of its page. `None` for a schema that redaction has changed.
    output_schemas: HashMap<String, (Option<OutputSchema>, usize)>,
    /// The addresses of the validated definitions, which the item pool keeps alive.
    validated_items: HashSet<usize>,
}

/// The properties of a response that are not in its exchange.
#[derive(Clone, Copy)]
pub(super) struct ResponseContext {
    /// Whether a mask in the response may be the result of redaction.
    pub is_redacted: bool,
    /// The number of `notifications/tools/list_changed` before the response.
    pub list_version: usize,
}

impl ListedTools {
    pub(super) fn validate_exchange(
        &mut self,
        reporter: &Reporter,
        schemas: &SchemaCache,
        exchange: &Exchange,
        context: ResponseContext,
    ) {
        match exchange.sent.method() {
            _ if !exchange.sent.is_conforming || exchange.result().is_none() => {}
            method::TOOLS_LIST => self.validate_page(reporter, schemas, exchange, context),
            method::TOOLS_CALL => self.validate_result(reporter, exchange, context),
            _ => {}
        }
    }

    /// Required before the next exchange if its items are from another pool.
    pub(super) fn clear_validated_items(&mut self) {
        self.validated_items.clear();
    }

    fn validate_page(
        &mut self,
        reporter: &Reporter,
        schemas: &SchemaCache,
        page: &Exchange,
        context: ResponseContext,
    ) {
        let catalog = Catalog {
            list: TOOLS,
            pages: vec![page.clone()],
            is_complete: false,
        };
        validate_tool_names(reporter, &catalog);
        for tool in catalog.iter_items() {
            let definition = tool.raw.parse_json();
            let is_new = self
                .validated_items
                .insert(std::ptr::from_ref(tool.raw).addr());
            if is_new && !context.is_masked(&definition) {
                validate_tool_schemas(reporter, schemas, tool, &definition);
            }
            self.output_schemas.remove(tool.key);
            if reporter.revision.has_structured_output()
                && let Some(schema) = OutputSchema::new(&definition, schemas, reporter.revision)
            {
                let is_intact = !context.is_masked(&definition["outputSchema"]);
                self.output_schemas.insert(
                    tool.key.into(),
                    (is_intact.then_some(schema), context.list_version),
                );
            }
        }
    }

    fn validate_result(&self, reporter: &Reporter, exchange: &Exchange, context: ResponseContext) {
        let (name, result) = (
            get_text(&exchange.request()["params"]["name"]),
            get_result(exchange),
        );
        let is_task = result.get("task").is_some() || result["resultType"] == "task";
        match self.output_schemas.get(name).filter(|_| !is_task) {
            Some((_, list_version)) if *list_version != context.list_version => {
                let reason =
                    "not exercised: the tool list changed between `tools/list` and the call";
                reporter.record_skip(&STRUCTURED_CONFORMS, reason);
            }
            Some((Some(schema), _)) if !context.is_masked(&result["structuredContent"]) => {
                schema.validate_conformance(reporter, exchange);
            }
            Some(_) => {
                reporter.record_skip(&STRUCTURED_CONFORMS, REDACTION_REASON);
                let note = format_args!(
                    "a redacted result of {name:?} was not compared with its `outputSchema`"
                );
                reporter.diagnostics.add_note(note);
            }
            None => {}
        }
    }
}

impl ResponseContext {
    fn is_masked(self, value: &Value) -> bool {
        self.is_redacted && has_mask(value)
    }
}

/// Whether `event` is the server's `notifications/tools/list_changed`.
pub(super) fn is_tool_list_change(event: &Event) -> bool {
    let payload = get_payload(event).unwrap_or_default();
    !matches!(event, Event::Request(_))
        && memchr::memmem::find(payload, b"list_changed").is_some()
        && serde_json::from_slice::<Value>(payload)
            .is_ok_and(|message| message["method"] == method::TOOLS_CHANGED)
}

fn has_mask(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(MASK),
        Value::Array(items) => items.iter().any(has_mask),
        Value::Object(members) => {
            (members.iter()).any(|(name, value)| name.contains(MASK) || has_mask(value))
        }
        _ => false,
    }
}
