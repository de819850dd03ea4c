//! Tests of the tool calls and their coverage.

mod flags;
mod verdicts;

use mcp_agent_client::checker::{Options, Report};
use mcp_agent_client::report::CoverageGap;
use mcp_arithmetic_server::Builder;
use mcp_arithmetic_server::layers::{Layers, Transport};
use serde_json::{Value, json};
use shared_protocol::Revision;

use super::{TestServer, select_revision};
use crate::support::scripted_tools::{CallLog, build_error, build_text, define_annotated_tool};

/// A tool's definition, and the function from its arguments to its result.
type MockTool = (Value, fn(&Value) -> Value);

/// A server that has only the given tools, and does not validate their arguments.
struct MockServer {
    server: TestServer,
    calls: CallLog,
}

impl MockServer {
    async fn start(tools: impl IntoIterator<Item = MockTool>, layers: Layers) -> Self {
        let calls = CallLog::default();
        let mut builder = Builder::empty().layers(layers);
        for (definition, run) in tools {
            builder = builder.tool(calls.create_tool(definition, run));
        }
        let server = TestServer::serve(Transport::Http, builder).await;
        Self { server, calls }
    }

    /// Runs the `tools` checks.
    async fn check_tools(&self, options: Options) -> Report {
        let only = vec!["tools".to_owned()];
        self.server.check(&Options { only, ..options }).await
    }

    fn list_arguments(&self, tool: &str) -> Vec<Value> {
        self.calls.list_arguments(tool)
    }
}

/// Defines a tool that requires all of `properties`.
fn define_tool(name: &str, is_read_only: bool, properties: Value) -> Value {
    define_annotated_tool(name, json!({"readOnlyHint": is_read_only}), properties)
}

fn list_ticket_tools() -> [MockTool; 5] {
    let id = json!({"id": {"type": "string"}});
    let status = json!({"status": {"enum": ["open", "stale", "closed"]}});
    [
        (
            define_tool("get_ticket", true, id.clone()),
            |arguments| match arguments["id"] == "T7" {
                true => build_text("Printer"),
                false => build_error("No such ticket"),
            },
        ),
        (
            define_tool("list_tickets", true, status),
            |arguments| match arguments["status"].as_str() {
                Some("open" | "stale" | "closed") => build_text(r#"[{"id": "T7"}]"#),
                _ => build_error("Invalid status"),
            },
        ),
        (
            define_tool("get_report", true, json!({"period": {"type": "string"}})),
            |arguments| match arguments["period"] == "weekly" {
                true => build_text("0 errors"),
                false => build_error("period must be one of: weekly, monthly"),
            },
        ),
        (define_tool("get_backup", true, json!({})), |_| {
            build_text(r#"{"error": "File not found"}"#)
        }),
        (define_tool("delete_ticket", false, id), |_| {
            build_text("Deleted")
        }),
    ]
}

#[tokio::test]
async fn reports_successes_and_the_reason_for_none() {
    let mock = MockServer::start(list_ticket_tools(), Layers::default()).await;
    let report = mock.check_tools(select_revision(Revision::LATEST)).await;
    let tools = &report.coverage.as_ref().unwrap().tools;
    let disguised = r#"returned an error without `isError`: {"error": "File not found"}"#;
    assert_eq!(
        Vec::from_iter(tools.iter().map(|tool| (
            &*tool.name,
            tool.successes,
            tool.reason.as_deref()
        ))),
        [
            ("get_ticket", 1, None),
            ("list_tickets", 3, None),
            ("get_report", 1, None),
            ("get_backup", 0, Some(disguised)),
            ("delete_ticket", 0, Some("not declared read-only")),
        ]
    );
    assert_eq!(tools[4].gap, Some(CoverageGap::NotReadOnly));
    for tool in &tools[1..] {
        assert_eq!(
            tool.calls,
            mock.list_arguments(&tool.name).len(),
            "{}",
            tool.name
        );
    }
    assert!(report.has_passed(true), "{report:#?}");
}

#[tokio::test]
async fn searches_in_one_revision_and_calls_a_writing_tool_once() {
    let mock = MockServer::start(list_ticket_tools(), Layers::default()).await;
    let call = vec!["delete_*".to_owned()];
    let report = mock
        .check_tools(Options {
            call,
            ..Options::default()
        })
        .await;
    assert_eq!(report.revisions, Revision::ALL);
    let count_calls = |tool, arguments| {
        mock.list_arguments(tool)
            .into_iter()
            .filter(|sent| *sent == arguments)
            .count()
    };
    assert_eq!(count_calls("list_tickets", json!({"status": "closed"})), 1);
    assert_eq!(count_calls("get_report", json!({"period": "test"})), 1);
    // Once in each era.
    assert_eq!(count_calls("get_report", json!({"period": "weekly"})), 2);
    assert_eq!(
        mock.list_arguments("delete_ticket"),
        [json!({"id": "mcp-check-test"})]
    );
}

#[tokio::test]
async fn samples_required_tools_and_explains_the_others() {
    let mock = MockServer::start(list_ticket_tools(), Layers::default()).await;
    let options = Options {
        sample: 1,
        require_called: vec!["get_report".to_owned()],
        ..select_revision(Revision::LATEST)
    };
    let tools = mock.check_tools(options).await.coverage.unwrap().tools;
    let (error, sampled_out) = (Some(CoverageGap::ToolError), Some(CoverageGap::SampledOut));
    assert_eq!(
        Vec::from_iter(tools[..4].iter().map(|tool| tool.gap)),
        [error, sampled_out, None, sampled_out]
    );
}
