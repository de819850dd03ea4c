//! A lower bound on a server's cost: bare axum, a borrowed parse, the arithmetic in doubles.
//! It is not an MCP server, since it validates no header, version or `_meta` and keeps no session.
//! Usage: `floor-server PORT|stdio`.

use std::io::{BufRead, BufReader, BufWriter, Write};

use anyhow::Result;
use axum::body::{Body, Bytes};
use axum::http::{HeaderValue, StatusCode, header::CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use peers::{Transport, serve_http};
use serde::Deserialize;
use serde_json::value::RawValue;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match Transport::from_args()? {
        Transport::Stdio => serve_stdio(),
        Transport::Http { port } => {
            let route = axum::routing::post(handle_post);
            serve_http(port, axum::Router::new().route("/api/mcp", route)).await
        }
    }
}

async fn handle_post(body: Bytes) -> Response {
    let mut out = Vec::with_capacity(256);
    match write_reply(&body, &mut out) {
        Err(_) => StatusCode::BAD_REQUEST.into_response(),
        Ok(()) if out.is_empty() => StatusCode::ACCEPTED.into_response(),
        Ok(()) => {
            let json = HeaderValue::from_static("application/json");
            ([(CONTENT_TYPE, json)], Body::from(out)).into_response()
        }
    }
}

/// A blocking line loop that flushes whenever the next read could wait.
fn serve_stdio() -> Result<()> {
    let mut input = BufReader::with_capacity(1 << 16, std::io::stdin().lock());
    let mut output = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
    let (mut line, mut out) = (Vec::new(), Vec::new());
    while input.read_until(b'\n', &mut line)? > 0 {
        write_reply(&line, &mut out)?;
        if !out.is_empty() {
            out.push(b'\n');
            output.write_all(&out)?;
        }
        if !input.buffer().contains(&b'\n') {
            output.flush()?;
        }
        line.clear();
        out.clear();
    }
    Ok(output.flush()?)
}

const INITIALIZE: &str = r#""result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"peer-floor","version":"0.0.0"}}"#;
const DISCOVER: &str = r#""result":{"resultType":"complete","supportedVersions":["2026-07-28"],"capabilities":{"tools":{}},"ttlMs":0,"cacheScope":"public","_meta":{"io.modelcontextprotocol/serverInfo":{"name":"peer-floor","version":"0.0.0"}}}"#;

macro_rules! tool {
    ($op:literal, $verb:literal) => {
        concat!(
            r#"{"name":"wf_arithmetic_"#, $op, r#"","description":""#, $verb,
            r#" two numbers","inputSchema":{"type":"object","properties":{"number1":{"type":"number"},"number2":{"type":"number"}},"required":["number1","number2"]}}"#
        )
    };
}

const TOOLS: &str = concat!(
    r#""result":{"resultType":"complete","ttlMs":0,"cacheScope":"public","tools":["#,
    tool!("add", "Add"),
    ",",
    tool!("subtract", "Subtract"),
    ",",
    tool!("multiply", "Multiply"),
    ",",
    tool!("divide", "Divide"),
    "]}"
);

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: &'a str,
    #[serde(borrow, default)]
    params: Params<'a>,
}

#[derive(Default, Deserialize)]
struct Params<'a> {
    name: Option<&'a str>,
    arguments: Option<Operands>,
}

#[derive(Deserialize)]
struct Operands {
    number1: f64,
    number2: f64,
}

fn compute_result(params: Params) -> Option<f64> {
    let Operands { number1, number2 } = params.arguments?;
    match params.name? {
        "wf_arithmetic_add" => Some(number1 + number2),
        "wf_arithmetic_subtract" => Some(number1 - number2),
        "wf_arithmetic_multiply" => Some(number1 * number2),
        "wf_arithmetic_divide" => Some(number1 / number2),
        _ => None,
    }
    .filter(|value| value.is_finite())
}

/// Appends the reply to `message` to `out`; appends nothing for a notification.
fn write_reply(message: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let request: Request = serde_json::from_str(std::str::from_utf8(message)?)?;
    let Some(id) = request.id else { return Ok(()) };
    out.extend(br#"{"jsonrpc":"2.0","id":"#);
    out.extend(id.get().as_bytes());
    out.push(b',');
    let rest = match request.method {
        "tools/call" => match compute_result(request.params) {
            Some(value) => {
                out.extend(
                    br#""result":{"resultType":"complete","content":[{"type":"text","text":""#,
                );
                serde_json::to_writer(&mut *out, &value)?;
                r#""}],"isError":false}"#
            }
            None => r#""error":{"code":-32602,"message":"Invalid params"}"#,
        },
        "tools/list" => TOOLS,
        "initialize" => INITIALIZE,
        "server/discover" => DISCOVER,
        _ => r#""error":{"code":-32601,"message":"Method not found"}"#,
    };
    out.extend(rest.as_bytes());
    out.push(b'}');
    Ok(())
}
