//! The test of a crate outside the workspace. This file is not a module of xtask.

use mcp_agent_client::client::Client;
use serde_json::{json, value::to_raw_value};

#[tokio::test]
async fn client_calls_server_tool() -> Result<(), Box<dyn std::error::Error>> {
    let server = mcp_arithmetic_server::start().await?;
    let client = Client::connect(server.url().parse()?).await?;
    let arguments = to_raw_value(&json!({"number1": 10, "number2": 1250}))?;
    let result = client.call_tool("wf_arithmetic_add", &arguments).await?;
    assert_eq!(result.joined_text(), "1260");
    Ok(())
}
