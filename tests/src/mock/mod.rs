//! Tests `mcp-agent mock` and the `mock` module.

mod command_line;
mod definitions;
mod matching;
mod replay;
mod snapshots;
mod tasks;

use std::fmt::Display;

use mcp_agent_client::Client;
use mcp_agent_client::mock::{Mock, MockError, Options, Running};
use serde::Serialize;
use serde_json::{Value, json};
use shared_protocol::Revision;
use tempfile::TempDir;

/// Builds the text of a recording with one connection.
struct Recording {
    text: String,
    exchange_count: usize,
    /// The members that each later entry has, besides its event.
    envelope: Value,
}

/// Files in a temporary directory.
struct MockFiles {
    paths: Vec<String>,
    _directory: TempDir,
}

impl Recording {
    fn new(transport: &str) -> Self {
        let header = json!({"version": 1, "connection": "c", "transport": transport});
        Self {
            text: format!("{header}\n"),
            exchange_count: 0,
            envelope: json!({"connection": "c"}),
        }
    }

    fn add_event(&mut self, exchange: Option<usize>, kind: &str, event: Value) {
        let mut entry = self.envelope.clone();
        (entry["exchange"], entry[kind]) = (json!(exchange), event);
        self.text += &format!("{entry}\n");
    }

    /// Adds a request with id 1, and returns its exchange. `params` can be JSON text.
    fn add_request(&mut self, method: &str, params: impl Display) -> Option<usize> {
        let body = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"{method}","params":{params}}}"#);
        self.exchange_count += 1;
        self.add_event(Some(self.exchange_count), "request", json!({"body": body}));
        Some(self.exchange_count)
    }

    /// Adds an exchange whose response has `outcome`: a `result` or an `error` member.
    fn add_exchange(&mut self, method: &str, params: impl Display, status: u16, outcome: Value) {
        let exchange = self.add_request(method, params);
        self.add_event(exchange, "head", json!({"status": status}));
        self.add_event(exchange, "body", format_response(1, outcome).into());
    }

    fn add_result(&mut self, method: &str, params: Value, result: Value) {
        self.add_exchange(method, params, 200, json!({"result": result}));
    }

    fn add_call(&mut self, tool: &str, arguments: impl Display, text: &str) {
        let params = format!(r#"{{"name":"{tool}","arguments":{arguments}}}"#);
        self.add_exchange(
            "tools/call",
            params,
            200,
            json!({"result": build_text_result(text)}),
        );
    }

    fn write_file(&self) -> MockFiles {
        MockFiles::new(&[("calls.jsonl", &self.text)])
    }
}

impl MockFiles {
    fn new(files: &[(&str, &str)]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let write_file = |(name, text): &(&str, &str)| {
            let path = directory.path().join(name);
            std::fs::write(&path, text).unwrap();
            path.to_str().unwrap().to_owned()
        };
        Self {
            paths: files.iter().map(write_file).collect(),
            _directory: directory,
        }
    }

    fn load_mock(&self) -> Result<Mock, MockError> {
        Mock::from_files(&self.paths, &Options::default())
    }

    async fn start_mock(&self) -> Running {
        mcp_agent_client::mock::start(&self.paths).await.unwrap()
    }
}

fn format_response(id: u64, mut outcome: Value) -> String {
    (outcome["jsonrpc"], outcome["id"]) = ("2.0".into(), id.into());
    outcome.to_string()
}

fn build_text_result(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}]})
}

async fn connect_client(running: &Running, revision: Revision) -> Client {
    let builder = Client::builder(running.url().parse().unwrap());
    builder.revision(revision).connect().await.unwrap()
}

/// Returns the text of a successful result, or `Err` with that of a result with `isError`.
async fn call_tool(
    client: &Client,
    tool: &str,
    arguments: impl Serialize,
) -> Result<String, String> {
    let result = client.call_tool(tool, arguments).await.unwrap();
    match result.is_error() {
        true => Err(result.joined_text()),
        false => Ok(result.joined_text()),
    }
}

#[track_caller]
fn assert_contains(text: impl Display, expected: &str) {
    assert!(
        text.to_string().contains(expected),
        "expected {expected:?} in: {text}"
    );
}
