//! Probes of the results of calls with valid arguments.

use shared_protocol::conformance::rules::capabilities::RESOURCES_DECLARED;
use shared_protocol::conformance::rules::tools::*;

use crate::checker::behavior::CLIENT_REQUIREMENT_CODES;
use crate::checker::callable_tool::CallSet;
use crate::checker::coverage::outcome::{get_response_text, is_environment_error, is_undispatched};
use crate::checker::message::parse_value;
use crate::checker::probes::prelude::*;
use crate::checker::probes::support::*;
use crate::checker::validators::OutputSchema;

pub(super) async fn check_results(cx: &ProbeContext) -> ProbeResult {
    let calls = get_call_set(cx).await?;
    for ToolCall { exchange, .. } in list_execution_errors(&calls) {
        cx.check_rule(&ERRORS_IN_RESULT, exchange)
            .record_failure("a result with `isError`", exchange.describe_response());
    }
    for call in calls.iter_calls() {
        if is_success(&call.exchange) {
            check_structured_content(cx, call);
            check_embedded_resources(cx, &call.exchange);
        } else if get_result(&call.exchange)["isError"] == true {
            cx.reporter().record_pass(&ERRORS_IN_RESULT);
        }
    }
    Ok(())
}

/// Returns the JSON-RPC errors that originate from a tool: it returned a result for other
/// arguments, or the message quotes an argument or names a failed dependency.
pub(crate) fn list_execution_errors(calls: &CallSet) -> impl Iterator<Item = &ToolCall> {
    calls.iter_calls().filter(|ToolCall { tool, exchange }| {
        let is_protocol_error = exchange.error().is_none()
            || is_undispatched(exchange)
            || exchange.has_error_code(&[code::INVALID_PARAMS, code::HEADER_MISMATCH])
            || exchange.has_error_code(&CLIENT_REQUIREMENT_CODES);
        let message = get_response_text(exchange);
        let is_quoted = |value: &Value| {
            value.as_str().is_some_and(|text| {
                text.len() > 3 && !tool.name().contains(text) && message.contains(text)
            })
        };
        let has_result = |other: &ToolCall| {
            other.tool.name() == tool.name() && other.exchange.result().is_some()
        };
        !is_protocol_error
            && (is_environment_error(&message)
                || iter_children(&tool.arguments).any(is_quoted)
                || calls.iter_calls().any(has_result))
    })
}

fn check_structured_content(cx: &ProbeContext, ToolCall { tool, exchange }: &ToolCall) {
    let (result, schemas) = (get_result(exchange), &cx.run_state().schemas);
    if let Some(schema) = OutputSchema::new(&tool.definition, schemas, cx.revision()) {
        schema.validate_conformance(cx.reporter(), exchange);
    }
    let has_shape =
        |content: &&Value| content.is_object() || cx.revision().has_non_object_structured_content();
    let Some(content) = result.get("structuredContent").filter(has_shape) else {
        return;
    };
    if let Some(blocks) = result["content"].as_array() {
        let mut texts = blocks.iter().filter_map(|block| block["text"].as_str());
        // The stateless revision's own example has a summary instead of the JSON.
        let has_text = texts.any(|text| {
            cx.revision().has_non_object_structured_content() || is_text_form_of(text, content)
        });
        let expected = "a text block with the structured content";
        let actual = format_json(&result["content"]);
        cx.check_rule(&STRUCTURED_AS_TEXT, exchange)
            .expect_that(has_text, expected, actual);
    }
}

/// Whether `text` is `content` as JSON, or one of its members: older revisions make a tool wrap a
/// scalar in an object, and a list is commonly sent as one block per item.
fn is_text_form_of(text: &str, content: &Value) -> bool {
    let parsed = parse_value(text).ok();
    let wrapped = get_members(content).flat_map(|(_, value)| [value, &value[0]]);
    let mut values = [content]
        .into_iter()
        .chain(wrapped.filter(|value| !value.is_null()));
    values.any(|value| {
        let is_same = |parsed: &Value| jsonschema::is_valid(&json!({"const": value}), parsed);
        value == text || parsed.as_ref().is_some_and(is_same)
    })
}

fn check_embedded_resources(cx: &ProbeContext, exchange: &Exchange) {
    let blocks = get_elements(&get_result(exchange)["content"]);
    if blocks.iter().any(|block| block["type"] == "resource")
        && !cx.reporter().has_failed(&RESOURCES_DECLARED)
    {
        let (expected, actual) = ("`resources` among the capabilities", "no such capability");
        let is_valid = cx.has_capability("resources");
        cx.check_rule(&EMBEDS_DECLARED, exchange)
            .expect_that(is_valid, expected, actual);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_text_against_content_or_wrapped_value() {
        assert!(is_text_form_of(
            r#"{"b": 2.0, "a": 1}"#,
            &json!({"a": 1, "b": 2})
        ));
        assert!(is_text_form_of("35", &json!({"result": 35.0})));
        assert!(is_text_form_of("one", &json!({"result": ["one", "two"]})));
        assert!(!is_text_form_of("It is 35", &json!({"result": 35})));
        assert!(!is_text_form_of(r#"{"a": 2}"#, &json!({"a": 1})));
    }
}
