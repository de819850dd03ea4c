//! A mock model with no latency, which isolates the cost of the model loop.

use anyhow::Result;
use axum::{Json, Router};
use serde_json::{Value, json};

use super::sample::{Metric, Sample};
use super::{Bench, growth};

/// The loop's turn limit: 24 tool calls and the final answer.
const TURN_COUNT: usize = 25;

pub(super) fn measure_turns(
    bench: &Bench,
    extra_tool_count: usize,
    task_count: usize,
) -> Result<Sample> {
    let runtime = tokio::runtime::Runtime::new()?;
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
    let base_url = format!("http://{}/v1", listener.local_addr()?);
    let router = Router::new().route(
        "/v1/chat/completions",
        axum::routing::post(increment_last_result),
    );
    runtime.spawn(axum::serve(listener, router).into_future());

    let server = growth::start_large_server(bench, extra_tool_count)?;
    let mut command =
        bench
            .product
            .build_agent_command(&["solve", "-", "--server", server.url.as_str()]);
    command.args(["--model", "scripted", "--base-url", &base_url]);
    let (input, answers) = ("23 + 1\n".repeat(task_count), "24\n".repeat(task_count));
    let sample = Sample::measure_command(
        bench.round_duration,
        task_count * TURN_COUNT,
        &mut command,
        &input,
        |finished| finished.require_stdout_equals(answers.trim()),
    )?;
    Ok(sample.retain_metrics(&[Metric::Cpu]))
}

/// Adds one to the last tool result on every turn, so that each result is checked by the answer.
async fn increment_last_result(Json(request): Json<Value>) -> Json<Value> {
    let mut messages = request["messages"].as_array().into_iter().flatten();
    let last_result = messages.rfind(|message| message["role"] == "tool");
    let count = last_result
        .and_then(|message| message["content"].as_str())
        .unwrap_or("0");
    let (reason, message) = if count == (TURN_COUNT - 1).to_string() {
        ("stop", json!({"role": "assistant", "content": count}))
    } else {
        let payload = format!(r#"{{"number1":{count},"number2":1}}"#);
        let arguments = json!({"mcpToolName": "wf_arithmetic_add", "mcpToolPayload": payload});
        let function = json!({"name": "InvokeMCPTools", "arguments": arguments.to_string()});
        let call = json!({"id": format!("call-{count}"), "type": "function", "function": function});
        (
            "tool_calls",
            json!({"role": "assistant", "content": null, "tool_calls": [call]}),
        )
    };
    Json(json!({"choices": [{"finish_reason": reason, "message": message}]}))
}
