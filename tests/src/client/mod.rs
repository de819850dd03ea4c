//! The client and its transports, against scripted peers and the reference server.

mod arguments;
mod command_line;
mod credentials;
mod encodings;
mod extensions;
mod input;
mod lenient_parsing;
mod lists;
mod negotiation;
mod recovery;
mod reference;
mod scripted;
#[cfg(unix)]
mod stdio;
mod streams;
mod tasks;

use std::sync::{Arc, Mutex};

use mcp_agent_client::client::{Client, Error, ErrorKind};
use serde_json::Value;

async fn call_tool(client: &Client, tool: &str, arguments: Value) -> Result<String, Error> {
    let result = client.call_tool(tool, arguments).await?;
    Ok(result.joined_text())
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(
    outcome: Result<T, Error>,
    kind: ErrorKind,
    expected_texts: &[&str],
) {
    let error = outcome.unwrap_err();
    let text = format!(
        "{error}\n{}",
        error.hint().map(ToString::to_string).unwrap_or_default()
    );
    assert!(
        error.kind() == kind
            && expected_texts
                .iter()
                .all(|expected_text| text.contains(expected_text)),
        "expected {kind:?} with {expected_texts:?}, got {:?}: {text}",
        error.kind()
    );
}

/// Collects the lines that callbacks receive.
#[derive(Clone, Default)]
struct LineCollector(Arc<Mutex<Vec<String>>>);

impl LineCollector {
    fn create_sink(&self) -> impl Fn(&str) + Send + Sync + use<> {
        let lines = self.clone();
        move |line| lines.0.lock().unwrap().push(line.to_owned())
    }

    fn join_lines(&self) -> String {
        self.0.lock().unwrap().join("\n")
    }
}
