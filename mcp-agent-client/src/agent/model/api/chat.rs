//! [Chat completions](https://platform.openai.com/docs/api-reference/chat/create).

use std::iter::chain;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shared_protocol::RawJson;

use super::{
    ApiAdapter, FunctionCall, FunctionResult, ModelReply, ModelRequest, RawObject, StopReason,
    count_tokens, join_text_parts,
};

pub(super) struct Chat;

impl ApiAdapter for Chat {
    fn encode_instructions(&self, text: &str) -> RawJson {
        RawJson::from_value(&json!({"role": "system", "content": text}))
    }

    fn encode_function(&self, name: &str, description: &str, schema: &Value) -> Value {
        let function = json!({"name": name, "description": description, "parameters": schema});
        json!({"type": "function", "function": function})
    }

    fn encode_request(&self, request: &ModelRequest) -> RawJson {
        let (limit, is_renamed) = (request.max_tokens, request.unsupported.max_tokens);
        RawJson::from_value(&ChatRequest {
            model: request.model,
            messages: chain([request.instructions], request.history).collect(),
            tools: request.functions,
            max_tokens: limit.filter(|_| !is_renamed),
            max_completion_tokens: limit.filter(|_| is_renamed),
            temperature: request.temperature,
        })
    }

    fn decode_reply(&self, body: &str) -> serde_json::Result<ModelReply> {
        let response: ChatResponse = serde_json::from_str(body)?;
        if !response.error.is_null() {
            return Err(serde::de::Error::custom("the completion has an `error`"));
        }
        // Azure's content filter can return an empty `choices`.
        let Some(choice) = response.choices.into_iter().next() else {
            return Ok(ModelReply {
                stop: StopReason::Filtered,
                ..ModelReply::default()
            });
        };
        let mut message = choice.message.unwrap_or_default();
        let mut text = message.get_member("content").or_else(|_| {
            join_text_parts(&message.get_member::<Vec<_>>("content")?, "text", "text")
        })?;
        let calls = read_calls(&mut message)?;
        if text.is_empty() && calls.is_empty() {
            message.set_member("content", &""); // null is allowed only with `tool_calls`
        }
        message.set_member("role", &"assistant");

        let refusal: String = message.get_member("refusal")?;
        let stop = if refusal.is_empty() {
            StopReason::from_reason("finish_reason", choice.finish_reason.as_deref())
        } else {
            text = refusal;
            StopReason::Refusal
        };
        Ok(ModelReply {
            messages: vec![RawJson::from_value(&message)],
            text,
            calls,
            stop,
            input_tokens: count_tokens(&response.usage, &["prompt_tokens"]),
            output_tokens: count_tokens(&response.usage, &["completion_tokens"]),
        })
    }

    fn encode_results(&self, results: &[FunctionResult]) -> Vec<Value> {
        let encode = |id, text| json!({"role": "tool", "tool_call_id": id, "content": text});
        Vec::from_iter(results.iter().map(|result| encode(result.id, &result.text)))
    }
}

fn read_calls(message: &mut RawObject) -> serde_json::Result<Vec<FunctionCall>> {
    let mut raw_calls: Vec<RawObject> = message.get_member("tool_calls")?;
    let mut calls = Vec::new();
    for call in &mut raw_calls {
        let mut function: RawObject = call.get_member("function")?;
        calls.push(FunctionCall {
            id: call.ensure_call_id("id", &calls),
            name: function.get_member("name")?,
            arguments: function.repair_arguments("arguments", &"{}"),
        });
        call.set_member("function", &function);
    }
    if !calls.is_empty() {
        message.set_member("tool_calls", &raw_calls);
    }
    Ok(calls)
}

#[derive(Serialize)]
struct ChatRequest<'a> {
    model: &'a str,
    messages: Vec<&'a RawJson>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    tools: &'a [RawJson],
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
}

#[derive(Deserialize)]
struct ChatResponse {
    choices: Vec<ChatChoice>,
    #[serde(default)]
    error: Value,
    #[serde(default)]
    usage: Value,
}

#[derive(Deserialize)]
struct ChatChoice {
    message: Option<RawObject>,
    finish_reason: Option<String>,
}
