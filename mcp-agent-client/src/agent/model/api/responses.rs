//! [Responses](https://platform.openai.com/docs/api-reference/responses/create), without stored state.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shared_protocol::RawJson;

use super::{
    ApiAdapter, FunctionCall, FunctionResult, ModelReply, ModelRequest, RawObject, StopReason,
    count_tokens, join_text_parts,
};

pub(super) struct Responses;

impl ApiAdapter for Responses {
    fn encode_function(&self, name: &str, description: &str, schema: &Value) -> Value {
        // Strict mode accepts only a subset of JSON Schema, and makes optional arguments required.
        json!({
            "type": "function",
            "name": name,
            "description": description,
            "parameters": schema,
            "strict": false,
        })
    }

    fn encode_request(&self, request: &ModelRequest) -> RawJson {
        RawJson::from_value(&ResponsesRequest {
            model: request.model,
            instructions: request.instructions,
            input: request.history,
            tools: request.functions,
            store: false,
            include: (!request.unsupported.include).then_some(["reasoning.encrypted_content"]),
            max_output_tokens: request.max_tokens,
            temperature: request.temperature,
        })
    }

    fn decode_reply(&self, body: &str) -> serde_json::Result<ModelReply> {
        let response: ResponsesResponse = serde_json::from_str(body)?;
        if !response.error.is_null() {
            return Err(serde::de::Error::custom("the response failed"));
        }
        let mut reply = ModelReply {
            stop: classify_stop(&response)?,
            input_tokens: count_tokens(&response.usage, &["input_tokens"]),
            output_tokens: count_tokens(&response.usage, &["output_tokens"]),
            ..ModelReply::default()
        };
        let mut retained_count = 0;
        for mut item in response.output {
            let item_type: String = item.get_member("type")?;
            match item_type.as_str() {
                "function_call" => reply.calls.push(FunctionCall {
                    id: item.ensure_call_id("call_id", &reply.calls),
                    name: item.get_member("name")?,
                    arguments: item.repair_arguments("arguments", &"{}"),
                }),
                "message" => read_message(&item, &mut reply)?,
                _ => {}
            }
            reply.messages.push(RawJson::from_value(&item));
            if item_type != "reasoning" {
                retained_count = reply.messages.len();
            }
        }
        // The API rejects a reasoning item as input without the item that followed it.
        reply.messages.truncate(retained_count);
        Ok(reply)
    }

    fn encode_results(&self, results: &[FunctionResult]) -> Vec<Value> {
        let item_type = "function_call_output";
        let encode = |id, text| json!({"type": item_type, "call_id": id, "output": text});
        Vec::from_iter(results.iter().map(|result| encode(result.id, &result.text)))
    }
}

fn classify_stop(response: &ResponsesResponse) -> serde_json::Result<StopReason> {
    let status = response.status.as_deref();
    match (status, response.incomplete_details["reason"].as_str()) {
        (None | Some("completed"), None) => {}
        (None | Some("completed" | "incomplete"), Some(reason)) => {
            return Ok(match reason {
                "content_filter" => StopReason::Filtered,
                "max_output_tokens" | "max_tokens" => StopReason::Length,
                _ => StopReason::from_abnormal_value("incomplete_details.reason", Some(reason)),
            });
        }
        _ => return Ok(StopReason::from_abnormal_value("status", status)),
    }
    for item in &response.output {
        let item_status: Option<String> = item.get_member("status")?;
        let is_complete = match item_status.as_deref() {
            Some(item_status) => item_status == "completed",
            // The schema makes `status` optional on a response and a call, but not on a message.
            None => status.is_some() || item.get_member::<String>("type")? != "message",
        };
        if !is_complete {
            let value = item_status.as_deref();
            return Ok(StopReason::from_abnormal_value("output[].status", value));
        }
    }
    Ok(StopReason::Done)
}

fn read_message(item: &RawObject, reply: &mut ModelReply) -> serde_json::Result<()> {
    let parts: Vec<RawObject> = item.get_member("content")?;
    let refusal = join_text_parts(&parts, "refusal", "refusal")?;
    if !refusal.is_empty() {
        (reply.text, reply.stop) = (refusal, StopReason::Refusal);
    } else if item.get_member::<String>("phase")? != "commentary" {
        reply.text = join_text_parts(&parts, "output_text", "text")?;
    }
    Ok(())
}

#[derive(Serialize)]
struct ResponsesRequest<'a> {
    model: &'a str,
    instructions: &'a RawJson,
    input: &'a [RawJson],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    tools: &'a [RawJson],
    store: bool,
    /// With `store: false`, reasoning is preserved across a tool call only if it is in the history.
    #[serde(skip_serializing_if = "Option::is_none")]
    include: Option<[&'a str; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_output_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
}

#[derive(Deserialize)]
struct ResponsesResponse {
    status: Option<String>,
    output: Vec<RawObject>,
    #[serde(default)]
    error: Value,
    #[serde(default)]
    incomplete_details: Value,
    #[serde(default)]
    usage: Value,
}
