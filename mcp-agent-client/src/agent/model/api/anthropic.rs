//! [Anthropic Messages](https://platform.claude.com/docs/en/api/messages).

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shared_protocol::RawJson;

use super::{
    ApiAdapter, FunctionCall, FunctionResult, ModelReply, ModelRequest, RawObject, StopReason,
    count_tokens, join_text_parts,
};

/// This API requires a limit. Anthropic's SDK allows this much for every model without streaming.
const DEFAULT_MAX_TOKENS: u32 = 8192;

pub(super) struct Anthropic;

impl ApiAdapter for Anthropic {
    fn encode_function(&self, name: &str, description: &str, schema: &Value) -> Value {
        json!({"name": name, "description": description, "input_schema": schema})
    }

    fn encode_request(&self, request: &ModelRequest) -> RawJson {
        RawJson::from_value(&MessagesRequest {
            model: request.model,
            system: request.instructions,
            messages: request.history,
            tools: request.functions,
            max_tokens: request.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS),
            temperature: request.temperature,
        })
    }

    fn decode_reply(&self, body: &str) -> serde_json::Result<ModelReply> {
        let response: MessagesResponse = serde_json::from_str(body)?;
        let (mut content, stop_reason) = (response.content, response.stop_reason.as_deref());
        let explanation = response.stop_details["explanation"].as_str();
        let text = match stop_reason {
            Some("refusal") => explanation.unwrap_or_default().to_owned(),
            _ => join_text_parts(&content, "text", "text")?,
        };
        let mut calls = Vec::new();
        for block in &mut content {
            if block.get_member::<String>("type")? == "tool_use" {
                calls.push(FunctionCall {
                    id: block.ensure_call_id("id", &calls),
                    name: block.get_member("name")?,
                    arguments: block.repair_arguments("input", &RawObject::default()),
                });
            }
        }
        // The API rejects a blank text block or an empty message as input.
        content.retain(|block| !is_blank_text(block));
        let mut messages = Vec::new();
        if !(text.trim().is_empty() && calls.is_empty()) {
            let mut message = RawObject::default();
            message.set_member("role", &"assistant");
            message.set_member("content", &content);
            messages.push(RawJson::from_value(&message));
        }
        let input_counters = [
            "input_tokens",
            "cache_creation_input_tokens",
            "cache_read_input_tokens",
        ];
        Ok(ModelReply {
            messages,
            text,
            calls,
            stop: StopReason::from_reason("stop_reason", stop_reason),
            input_tokens: count_tokens(&response.usage, &input_counters),
            output_tokens: count_tokens(&response.usage, &["output_tokens"]),
        })
    }

    fn encode_results(&self, results: &[FunctionResult]) -> Vec<Value> {
        let encode = |result: &FunctionResult| {
            json!({
                "type": "tool_result",
                "tool_use_id": result.id,
                "content": result.text,
                "is_error": result.is_error,
            })
        };
        let content: Vec<_> = results.iter().map(encode).collect();
        vec![json!({"role": "user", "content": content})]
    }
}

fn is_blank_text(block: &RawObject) -> bool {
    block.has_type("text")
        && matches!(block.get_member::<String>("text"), Ok(text) if text.trim().is_empty())
}

#[derive(Serialize)]
struct MessagesRequest<'a> {
    model: &'a str,
    system: &'a RawJson,
    messages: &'a [RawJson],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    tools: &'a [RawJson],
    max_tokens: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
}

#[derive(Deserialize)]
struct MessagesResponse {
    content: Vec<RawObject>,
    stop_reason: Option<String>,
    #[serde(default)]
    stop_details: Value,
    #[serde(default)]
    usage: Value,
}
