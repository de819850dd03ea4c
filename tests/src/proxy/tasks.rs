//! Tasks through the proxy.

use mcp_agent_client::Client;
use mcp_arithmetic_server::Server;
use serde_json::json;
use shared_protocol::mcp::{ElicitAction, ElicitResult};

use super::start_proxy;
use crate::support::SERVER;

#[tokio::test]
async fn carries_a_task_and_its_input() {
    let running = Server::builder().fixtures().build().start().await.unwrap();
    for target in [running.url(), &format!("'{SERVER}' --stdio --fixtures")] {
        let proxy = start_proxy(target).await;
        let builder = Client::builder(proxy.url().parse().unwrap()).on_elicitation(async |_| {
            let content = json!({"name": "Ada", "confirm": true}).as_object().cloned();
            let action = ElicitAction::Accept;
            Ok(ElicitResult { action, content })
        });
        let client = builder.connect().await.unwrap();
        // The first tool runs only as a task, and the second requests input during its task.
        for (tool, expected) in [
            ("test_tool_with_task", "Hello, Ada!"),
            ("multi_input", "name: Ada, confirm: true"),
        ] {
            let result = client.call_tool(tool, json!({})).await.unwrap();
            assert_eq!(result.joined_text(), expected, "{target}");
        }
    }
}
