//! For the benchmark: N sequential, verified calls, from the client library. Usage: `call-loop URL N`.

use anyhow::{Result, bail, ensure};
use mcp_agent_client::client::Client;
use serde::Serialize;

#[derive(Serialize)]
struct Operands {
    number1: u32,
    number2: f64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [url, call_count] = args.as_slice() else {
        bail!("usage: call-loop URL N");
    };
    let client = Client::connect(url.parse()?).await?;
    for n in 0..call_count.parse()? {
        let arguments = serde_json::value::to_raw_value(&Operands {
            number1: n,
            number2: 0.5,
        })?;
        let result = client.call_tool("wf_arithmetic_add", &arguments).await?;
        ensure!(
            result.joined_text().parse() == Ok(f64::from(n) + 0.5),
            "{n} + 0.5 evaluated to {result:?}"
        );
    }
    client.close().await;
    Ok(())
}
