//! A client on the official Rust SDK.
//!
//! - `rmcp-client [--legacy] URL|COMMAND...` evaluates 10 + 50 * 25 and prints the answer.
//! - `rmcp-client --repeat URL N` makes N sequential, verified calls, for the benchmark.

use anyhow::{Context, Result, bail, ensure};
use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::RunningService;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{ClientLifecycleMode, ClientServiceExt, RoleClient};

type Client = RunningService<RoleClient, ()>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.as_slice() {
        [flag, url, calls] if flag == "--repeat" => repeat_calls(url, calls.parse()?).await,
        [flag, target @ ..] if flag == "--legacy" => {
            evaluate_expression(connect(target, ClientLifecycleMode::Initialize).await?).await
        }
        target => evaluate_expression(connect(target, select_newest_lifecycle()).await?).await,
    }
}

fn select_newest_lifecycle() -> ClientLifecycleMode {
    ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        legacy_version: None,
    }
}

async fn connect(target: &[String], lifecycle: ClientLifecycleMode) -> Result<Client> {
    Ok(match target {
        [] => bail!("usage: rmcp-client [--legacy] URL|COMMAND..."),
        [url] if url.starts_with("http://") => {
            let transport = StreamableHttpClientTransport::from_uri(url.as_str());
            ().serve_with_lifecycle(transport, lifecycle).await?
        }
        [program, args @ ..] => {
            let mut command = tokio::process::Command::new(program);
            command.args(args);
            ().serve_with_lifecycle(TokioChildProcess::new(command)?, lifecycle)
                .await?
        }
    })
}

async fn evaluate_expression(client: Client) -> Result<()> {
    let tools = client.list_all_tools().await?;
    let find = |name: &'static str| {
        let listed = tools.iter().any(|tool| tool.name == name);
        listed
            .then_some(name)
            .with_context(|| format!("the server lists no {name}"))
    };
    let product = call_tool(&client, find("wf_arithmetic_multiply")?, 50.0, 25.0).await?;
    let sum = call_tool(&client, find("wf_arithmetic_add")?, 10.0, product).await?;
    println!("{sum}");
    client.cancel().await?;
    Ok(())
}

async fn repeat_calls(url: &str, calls: u32) -> Result<()> {
    // The SDK's own HTTP client opens a connection per request, so it is given a pooling client.
    let config = StreamableHttpClientTransportConfig::with_uri(url);
    let transport = StreamableHttpClientTransport::with_client(reqwest::Client::new(), config);
    let client = ().serve_with_lifecycle(transport, select_newest_lifecycle()).await?;
    for n in (0..calls).map(f64::from) {
        let sum = call_tool(&client, "wf_arithmetic_add", n, 0.5).await?;
        ensure!(sum == n + 0.5, "{n} + 0.5 came back as {sum}");
    }
    client.cancel().await?;
    Ok(())
}

async fn call_tool(client: &Client, tool: &'static str, number1: f64, number2: f64) -> Result<f64> {
    let arguments = rmcp::object!({ "number1": number1, "number2": number2 });
    let params = CallToolRequestParams::new(tool).with_arguments(arguments);
    let result = client.call_tool(params).await?;
    ensure!(result.is_error != Some(true), "{tool} failed: {result:?}");
    let text = result.content.iter().find_map(|block| block.as_text());
    Ok(text.context("the result has no text")?.text.parse()?)
}
