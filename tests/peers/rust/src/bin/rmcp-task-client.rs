//! Completes the task of `confirm_delete` with the official Rust SDK, and prints its text.
//! Usage: `rmcp-task-client URL`.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use rmcp::model::*;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::{ClientLifecycleMode, ClientServiceExt};
use serde_json::json;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let url = std::env::args().nth(1).context("expected URL")?;
    let capabilities = ClientCapabilities::builder()
        .enable_tasks()
        .enable_elicitation();
    let lifecycle = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        legacy_version: None,
    };
    let client = ClientConfig::new(capabilities.build(), Implementation::from_build_env())
        .serve_with_lifecycle(StreamableHttpClientTransport::from_uri(url), lifecycle)
        .await?;

    let call = CallToolRequestParams::new("confirm_delete")
        .with_arguments(rmcp::object!({"filename": "a.txt"}));
    let CallToolResponse::Task(CreateTaskResult { task, .. }) = client.call_tool_once(call).await?
    else {
        bail!("the server created no task");
    };
    let result = loop {
        tokio::time::sleep(Duration::from_millis(task.poll_interval_ms.unwrap_or(100))).await;
        let state = client
            .peer()
            .get_task(GetTaskParams::new(task.task_id.clone()))
            .await?;
        match state.task.payload {
            TaskPayload::Working => {}
            TaskPayload::InputRequired { input_requests } => {
                let response = json!({"action": "accept", "content": {"confirm": true}});
                let responses = input_requests
                    .into_keys()
                    .map(|key| (key, response.clone()));
                let params = UpdateTaskParams::new(task.task_id.clone(), responses.collect());
                client.peer().update_task(params).await?;
            }
            TaskPayload::Completed { result } => break result,
            other => bail!("the task did not complete: {other:?}"),
        }
    };
    let result: CallToolResult = serde_json::from_value(result.into())?;
    let text = result.content.iter().find_map(|block| block.as_text());
    println!("{}", text.context("the result has no text")?.text);
    client.cancel().await?;
    Ok(())
}
