//! Literal MCP requests that the tasks send, and verification of the replies.

use std::borrow::Cow;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::json;

use crate::http::{Connection, Response};

/// The reference expression and its value.
pub(crate) const TASK: &str = "10 + 50 * 25";
pub(crate) const ANSWER: &str = "1260";

pub(crate) const STATELESS_REVISION: &str = "2026-07-28";
pub(crate) const SESSION_REVISION: &str = "2025-11-25";
pub(crate) const ACCEPT: &str = "Accept: application/json, text/event-stream\r\n";

const META: &str = concat!(
    r#""_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","#,
    r#""io.modelcontextprotocol/clientInfo":{"name":"xtask","version":"1.0.0"},"#,
    r#""io.modelcontextprotocol/clientCapabilities":{}}"#,
);

#[derive(Clone)]
pub(crate) enum SessionMode {
    Stateless,
    Session { id: String },
}

impl SessionMode {
    pub(crate) async fn open_session(connection: &mut Connection) -> Result<Self> {
        let id = extract_session_id(
            &connection
                .post_json(ACCEPT, &format_initialize_request())
                .await?,
        )?;
        let mode = Self::Session { id };
        let initialized = r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#;
        let response = connection
            .post_json(&mode.format_headers("", None), initialized)
            .await?;
        ensure!(response.status == 202, "{response}");
        Ok(mode)
    }

    pub(crate) fn format_headers(&self, method: &str, name: Option<&str>) -> String {
        match self {
            Self::Stateless => {
                let name = name
                    .map(|name| format!("Mcp-Name: {name}\r\n"))
                    .unwrap_or_default();
                format!(
                    "{ACCEPT}MCP-Protocol-Version: {STATELESS_REVISION}\r\nMcp-Method: {method}\r\n{name}"
                )
            }
            Self::Session { id } => {
                format!(
                    "{ACCEPT}MCP-Protocol-Version: {SESSION_REVISION}\r\nMcp-Session-Id: {id}\r\n"
                )
            }
        }
    }

    /// Formats a request whose `params` contain `members`, which is JSON without its braces.
    pub(crate) fn format_request(&self, id: u64, method: &str, members: &str) -> String {
        let (comma, meta) = match self {
            Self::Stateless if members.is_empty() => ("", META),
            Self::Stateless => (",", META),
            Self::Session { .. } => ("", ""),
        };
        format!(
            r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{{{members}{comma}{meta}}}}}"#
        )
    }
}

pub(crate) fn format_initialize_request() -> String {
    let client_info = r#""clientInfo":{"name":"xtask","version":"1.0.0"}"#;
    let params =
        format!(r#"{{"protocolVersion":"{SESSION_REVISION}","capabilities":{{}},{client_info}}}"#);
    format!(r#"{{"jsonrpc":"2.0","id":0,"method":"initialize","params":{params}}}"#)
}

/// Returns the `Mcp-Session-Id` of a successful `initialize` response.
pub(crate) fn extract_session_id(response: &Response) -> Result<String> {
    ensure!(
        response.extract_message()?.contains("protocolVersion"),
        "{response}"
    );
    let id = response.get_header("mcp-session-id");
    Ok(id
        .context("the response has no Mcp-Session-Id header")?
        .to_owned())
}

/// A call whose answer is exact in doubles, so that every peer must give the same one.
pub(crate) struct ArithmeticCall {
    pub tool: &'static str,
    /// The same operation as a `solve` expression.
    pub expression: String,
    pub answer: f64,
    members: String,
}

impl ArithmeticCall {
    pub(crate) fn generate_call(random: &mut fastrand::Rng) -> Self {
        let mut operand = || {
            let integer = f64::from(random.u32(1..100_000));
            integer + [0.0, 0.0, 0.25, 0.5][random.usize(..4)]
        };
        let (a, b) = (operand(), operand());
        let (tool, operator, answer) = match random.u8(..3) {
            0 => ("wf_arithmetic_add", '+', a + b),
            1 => ("wf_arithmetic_subtract", '-', a - b),
            _ => ("wf_arithmetic_multiply", '*', a * b),
        };
        Self {
            tool,
            expression: format!("{a} {operator} {b}"),
            answer,
            members: format!(r#""name":"{tool}","arguments":{{"number1":{a},"number2":{b}}}"#),
        }
    }

    /// Returns the first `call_count` calls of a fixed sequence.
    pub(crate) fn generate_calls(call_count: usize) -> Vec<Self> {
        let mut random = fastrand::Rng::with_seed(0);
        (0..call_count)
            .map(|_| Self::generate_call(&mut random))
            .collect()
    }

    /// Returns `line_count` lines of input for `solve -`, and the expected output.
    pub(crate) fn generate_lines(line_count: usize) -> (String, String) {
        let calls = Self::generate_calls(line_count).into_iter();
        let (input, answers): (Vec<_>, Vec<_>) = calls
            .map(|call| (call.expression, call.answer.to_string()))
            .unzip();
        (input.join("\n"), answers.join("\n"))
    }

    pub(crate) fn format_request(&self, mode: &SessionMode, id: u64) -> String {
        mode.format_request(id, "tools/call", &self.members)
    }

    /// Sends the call, and verifies the reply's id and result.
    pub(crate) async fn send_and_verify(
        &self,
        connection: &mut Connection,
        mode: &SessionMode,
        id: u64,
    ) -> Result<()> {
        let headers = mode.format_headers("tools/call", Some(self.tool));
        let response = connection
            .post_json(&headers, &self.format_request(mode, id))
            .await?;
        self.verify_reply(id, response.extract_message()?)
    }

    pub(crate) fn verify_reply(&self, id: u64, reply: &str) -> Result<()> {
        let is_correct = read_answer(reply)? == (id, self.answer);
        ensure!(is_correct, "request {id}, {}, got {reply}", self.expression);
        Ok(())
    }
}

/// The id and the number in a reply to `tools/call`.
pub(crate) fn read_answer(reply: &str) -> Result<(u64, f64)> {
    let (id, text, is_error) = read_result(reply)?;
    let number = text.parse().ok().filter(|_| !is_error);
    Ok((id, number.with_context(|| format!("no number in {reply}"))?))
}

/// The id, the text and `isError` in a reply to `tools/call`.
pub(crate) fn read_result(reply: &str) -> Result<(u64, Cow<'_, str>, bool)> {
    #[derive(Deserialize)]
    struct Reply<'a> {
        id: u64,
        #[serde(borrow)]
        result: CallResult<'a>,
    }
    #[derive(Deserialize)]
    struct CallResult<'a> {
        #[serde(borrow)]
        content: [Text<'a>; 1],
        #[serde(default, rename = "isError")]
        is_error: bool,
    }
    #[derive(Deserialize)]
    struct Text<'a> {
        #[serde(borrow)]
        text: Cow<'a, str>,
    }
    let Reply { id, result } =
        serde_json::from_str(reply).with_context(|| format!("not a result: {reply}"))?;
    let [Text { text }] = result.content;
    Ok((id, text, result.is_error))
}

/// Formats the JSON body of a trigger request for `expression`.
pub(crate) fn format_trigger_body(expression: &str) -> String {
    json!({ "MathEquation": expression }).to_string()
}
