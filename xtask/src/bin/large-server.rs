//! For the benchmark: the reference server with N more tools, each of which returns a text of the
//! requested length. Usage: `large-server N`.

use anyhow::{Context, Result};
use mcp_arithmetic_server::{Server, Tool};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Length {
    /// Length of the text, in bytes
    bytes: usize,
}

#[tokio::main]
async fn main() -> Result<()> {
    let tool_count: usize = std::env::args()
        .nth(1)
        .context("usage: large-server N")?
        .parse()?;
    let builder = (0..tool_count).fold(Server::builder(), |builder, n| {
        let write = |Length { bytes }| Ok("x".repeat(bytes));
        builder.tool(
            Tool::new(&format!("text_{n}"), "Writes a text of some length.", write).read_only(),
        )
    });
    let running = builder.build().start().await?;
    println!("{}", running.url());
    std::future::pending().await
}
