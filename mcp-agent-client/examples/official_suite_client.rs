//! The client that the official conformance suite runs, and an example of the library's API.
//!
//! ```text
//! cargo build -p mcp-agent-client --example official_suite_client
//! conformance client --command target/debug/examples/official_suite_client --requirements 2026-07-28
//! ```
//!
//! It signs in, accepts every form with its defaults, and uses every tool, resource and prompt.
//! It does not depend on the scenario or the revision: the library negotiates the protocol.

use std::sync::Arc;

use anyhow::Context as _;
use mcp_agent_client::auth::{ClientKey, Grant, Issuer, OAuth, Options, PreRegistered};
use mcp_agent_client::{Client, Target};
use serde::Deserialize;
use serde_json::{Value, json};
use shared_protocol::RawJson;
use shared_protocol::mcp::{CallToolParams, ElicitAction, ElicitResult, JsonObject, Tool};
use url::Url;

/// The suite's authorization server expects this client ID metadata document.
const CLIENT_METADATA_URL: &str = "https://conformance-test.local/client-metadata.json";

/// The contents of `MCP_CONFORMANCE_CONTEXT`.
#[derive(Default, Deserialize)]
struct Context {
    name: Option<String>,
    client_id: Option<String>,
    client_secret: Option<String>,
    private_key_pem: Option<String>,
    issuer: Option<String>,
    #[serde(rename = "toolCalls")]
    tool_calls: Option<Vec<CallToolParams>>,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let url = std::env::args()
        .nth(1)
        .context("usage: official_suite_client URL")?;
    let url: Url = url.parse()?;
    let context: Context = match std::env::var("MCP_CONFORMANCE_CONTEXT") {
        Ok(json) => serde_json::from_str(&json)?,
        Err(_) => Context::default(),
    };

    let client = Client::builder(Target::Http(url.clone()))
        .authorizer(Arc::new(OAuth::new(url, build_oauth_options(&context)?)))
        .on_elicitation(|_| async {
            Ok(ElicitResult {
                action: ElicitAction::Accept,
                content: Some(JsonObject::new()),
            })
        })
        .connect()
        .await?;
    let outcome = exercise_server(&client, context.tool_calls).await;
    client.close().await;
    outcome
}

async fn exercise_server(
    client: &Client,
    calls: Option<Vec<CallToolParams>>,
) -> anyhow::Result<()> {
    let tools = client.list_tools().await?;
    for call in calls.unwrap_or_else(|| {
        tools
            .iter()
            .map(|tool| build_sample_call(tool, &tools[0].input_schema))
            .collect()
    }) {
        let result = client.call_tool(&call.name, &call.arguments).await?;
        println!("{}: {}", call.name, result.joined_text());
    }
    let server = client.server();
    if server.capabilities.resources.is_some() {
        for resource in client.list_resources().await? {
            client.read_resource(&resource.uri).await?;
        }
    }
    if server.capabilities.prompts.is_some() {
        for prompt in client.list_prompts().await? {
            client.get_prompt(&prompt.name, ()).await?;
        }
    }
    Ok(())
}

/// One suite tool takes another tool's schema as an argument, to verify that it was preserved.
fn build_sample_call(tool: &Tool, sample_schema: &Value) -> CallToolParams {
    let properties = tool.input_schema["properties"].as_object();
    let sample = |(name, schema): (&String, &Value)| match schema["type"].as_str()? {
        "object" if name == "schema" => Some((name.clone(), sample_schema.clone())),
        "number" | "integer" => Some((name.clone(), json!(2))),
        "string" => Some((name.clone(), json!("sample"))),
        _ => None,
    };
    let arguments: JsonObject = properties
        .into_iter()
        .flatten()
        .filter_map(sample)
        .collect();
    CallToolParams {
        name: tool.name.clone(),
        arguments: Some(RawJson::from_value(&arguments)),
    }
}

fn build_oauth_options(context: &Context) -> anyhow::Result<Options> {
    let grant = match &context.name {
        Some(name) if name.contains("client-credentials") => Grant::ClientCredentials,
        _ => Grant::browser(|url| drop(tokio::spawn(follow_redirects(url.clone())))),
    };
    Ok(Options {
        grant,
        client: context.client_id.clone().map(|id| PreRegistered {
            id,
            secret: context.client_secret.clone(),
            issuer: (context.issuer.clone()).map_or(Issuer::NamedByServer, Issuer::Exactly),
        }),
        client_key: (context.private_key_pem.as_deref().map(ClientKey::from_pem)).transpose()?,
        client_metadata_url: Some(CLIENT_METADATA_URL.parse()?),
        ..Options::default()
    })
}

/// The suite's sign-in page redirects immediately, so following redirects simulates a browser.
async fn follow_redirects(url: Url) -> reqwest::Result<reqwest::Response> {
    let browser = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    browser.build()?.get(url).send().await
}
