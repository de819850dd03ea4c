//! A lower bound on a client's cost: N sequential, verified 2026-07-28 calls, on bare reqwest.
//! It reads JSON replies only. Usage: `floor-client URL N`.

use anyhow::{Result, bail, ensure};
use reqwest::header::{HeaderMap, HeaderValue};
use serde::Deserialize;

const META: &str = r#"{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientInfo":{"name":"floor","version":"0.0.0"},"io.modelcontextprotocol/clientCapabilities":{}}"#;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [url, calls] = args.as_slice() else {
        bail!("usage: floor-client URL N");
    };
    let url: reqwest::Url = url.parse()?;
    let mut headers = HeaderMap::new();
    for (name, value) in [
        ("content-type", "application/json"),
        ("accept", "application/json, text/event-stream"),
        ("mcp-protocol-version", "2026-07-28"),
        ("mcp-method", "tools/call"),
        ("mcp-name", "wf_arithmetic_add"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
    let client = reqwest::Client::builder()
        .default_headers(headers)
        .build()?;
    for n in 0..calls.parse::<u32>()? {
        let body = format!(
            r#"{{"jsonrpc":"2.0","id":{n},"method":"tools/call","params":{{"name":"wf_arithmetic_add","arguments":{{"number1":{n},"number2":0.5}},"_meta":{META}}}}}"#
        );
        let bytes = client
            .post(url.clone())
            .body(body)
            .send()
            .await?
            .bytes()
            .await?;
        let reply: Reply = serde_json::from_slice(&bytes)?;
        let sum = reply.result.content[0].text.parse();
        ensure!(
            reply.id == n && sum == Ok(f64::from(n) + 0.5),
            "wrong result: {bytes:?}"
        );
    }
    Ok(())
}

#[derive(Deserialize)]
struct Reply<'a> {
    id: u32,
    #[serde(borrow)]
    result: CallResult<'a>,
}

#[derive(Deserialize)]
struct CallResult<'a> {
    #[serde(borrow)]
    content: [Text<'a>; 1],
}

#[derive(Deserialize)]
struct Text<'a> {
    text: &'a str,
}
