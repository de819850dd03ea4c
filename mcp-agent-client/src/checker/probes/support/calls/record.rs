//! Summarizes a call, for the revisions that decide whether to repeat it.

use std::collections::BTreeSet;

use crate::checker::behavior::{Outcome, ToolOracle, needs_client_capability};
use crate::checker::coverage::history::RecordedCall;
use crate::checker::coverage::outcome::{get_response_text, is_real_success, is_undispatched};
use crate::checker::probes::prelude::*;

pub(super) fn record_call(cx: &ProbeContext, call: &ToolCall, is_first: bool) -> RecordedCall {
    let ToolCall { tool, exchange } = call;
    let result = get_result(exchange);
    let (schema, content) = (
        &tool.definition["outputSchema"],
        result.get("structuredContent"),
    );
    let is_conforming = |content| {
        let validator = cx.run_state().schemas.get_validator(schema, cx.revision());
        validator
            .ok()
            .is_none_or(|validator| validator.is_valid(content))
    };
    let violates_schema =
        schema.is_object() && is_success(exchange) && !content.is_some_and(is_conforming);
    let blocks = get_elements(&result["content"]);
    let block_types = BTreeSet::from_iter(blocks.iter().map(|block| get_text(&block["type"])));
    let methods = BTreeSet::from_iter(exchange.messages.iter().filter_map(MessageEntry::method));
    let text = get_response_text(exchange).to_lowercase();
    let needs_capability =
        is_input_required(result) || is_error_reply(exchange) && needs_client_capability(&text);
    let has_server_request =
        (exchange.messages.iter()).any(|entry| entry.message.get("id").is_some());
    let structure = content.map(|content| (content.is_object(), text.starts_with('{')));
    let (oracle, redactor) = (
        ToolOracle::new(&tool.definition, None),
        &cx.run_state().diagnostics.redactor,
    );
    let defect = oracle.find_defect(exchange, &Outcome::new(exchange), true, redactor);
    let outcome = (
        defect.as_ref().map(|defect| defect.rule.id),
        exchange.error_code(),
        is_real_success(exchange),
        violates_schema,
    );
    RecordedCall {
        tool: tool.name().to_owned(),
        arguments: tool.arguments.clone(),
        is_read_only: tool.is_read_only,
        is_first,
        is_success: is_real_success(exchange),
        is_undispatched: is_undispatched(exchange),
        is_defective: violates_schema
            || defect.is_some()
            || exchange
                .error_code()
                .is_some_and(|code| code != code::INVALID_PARAMS),
        is_revision_dependent: needs_capability
            || has_server_request
            || block_types.iter().any(|name| *name != "text"),
        signature: format!("{:?}", (outcome, structure, block_types, methods)),
    }
}
