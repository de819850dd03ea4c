//! Tests of the findings that a server inherits from its SDK.
//!
//! `cargo xtask interop inherited` tests the real SDKs. These mocks imitate the Python SDK 1.x.

use mcp_agent_client::checker::{self, Options, Report, Status};
use mcp_agent_client::transport::Settings;
use mcp_arithmetic_server::layers::Transport;
use serde_json::{Value, json};
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use super::TestServer;
use crate::support::{run_agent, with_deadline};

const SDK_LABEL: &str = "Python SDK 1.10 to 1.30";
const REVISION: &str = "2025-03-26";
const BATCH_RULE: &str = "batch/served";

#[derive(Clone, Copy)]
struct MockBehavior {
    server_name: &'static str,
    /// The message with which it rejects unknown methods and invalid params.
    error_message: &'static str,
    /// The id of the error with which it rejects a batch.
    batch_error_id: Option<&'static str>,
}

const SDK_BEHAVIOR: MockBehavior = MockBehavior {
    server_name: "weather",
    error_message: "Invalid request parameters",
    batch_error_id: Some("server-error"),
};

fn build_response(behavior: MockBehavior, request: &Request) -> ResponseTemplate {
    let Ok(message) = request.body_json::<Value>() else {
        return ResponseTemplate::new(405);
    };
    let respond = |member: &str, value| {
        let response = json!({"jsonrpc": "2.0", "id": message["id"], member: value});
        ResponseTemplate::new(200).set_body_json(response)
    };
    let error = json!({"code": -32602, "message": behavior.error_message, "data": ""});
    let result = match message["method"].as_str() {
        None => {
            let response = json!({"jsonrpc": "2.0", "id": behavior.batch_error_id, "error": error});
            return ResponseTemplate::new(400).set_body_json(response);
        }
        Some(_) if message["id"].is_null() => return ResponseTemplate::new(202),
        Some("initialize") => json!({
            "protocolVersion": REVISION,
            "capabilities": {"tools": {}},
            "serverInfo": {"name": behavior.server_name, "version": "1.30.0"},
        }),
        Some("ping") => json!({}),
        Some("tools/list") if message["params"]["cursor"].is_null() => json!({"tools": []}),
        Some(_) => return respond("error", error),
    };
    respond("result", result)
}

async fn start_mock(behavior: MockBehavior) -> MockServer {
    let server = MockServer::start().await;
    let respond = move |request: &Request| build_response(behavior, request);
    Mock::given(any())
        .respond_with(respond)
        .mount(&server)
        .await;
    server
}

fn select_rules(rule_ids: &[&str]) -> Options {
    Options {
        only: rule_ids.iter().map(ToString::to_string).collect(),
        ..super::select_revision(REVISION.parse().unwrap())
    }
}

async fn check_mock(server: &MockServer, rule_ids: &[&str]) -> Report {
    let (target, options) = (server.uri().parse().unwrap(), select_rules(rule_ids));
    let settings = Settings::default();
    let check = Box::pin(checker::check(&target, &settings, &options));
    with_deadline("the check", check).await
}

/// Returns the id and the SDK of each failed check.
fn list_failures(report: &Report) -> Vec<(&str, Option<&str>)> {
    let failed = (report.checks.iter()).filter(|check| check.status == Status::Fail);
    failed
        .map(|check| (check.id, check.inherited.as_deref()))
        .collect()
}

#[tokio::test]
async fn inherited_failure_decides_exit_status_only_on_request() {
    let server = start_mock(SDK_BEHAVIOR).await;
    let url = server.uri();
    let arguments = ["check", &url, "--only", BATCH_RULE, "--no-calls"];
    let output = run_agent(&arguments).await;
    assert!(output.expect_success().contains(SDK_LABEL));
    let output = run_agent(&[&arguments[..], &["--include-inherited"]].concat()).await;
    output.assert_fails(1, "");
}

#[tokio::test]
async fn origin_failure_of_recognized_sdk_is_not_inherited() {
    let report = check_mock(
        &start_mock(SDK_BEHAVIOR).await,
        &[BATCH_RULE, "http/origin"],
    )
    .await;
    let expected = [(BATCH_RULE, Some(SDK_LABEL)), ("http/origin", None)];
    assert_eq!(list_failures(&report), expected);
    assert!(!report.has_passed(false));
}

#[tokio::test]
async fn different_violation_of_same_rule_is_not_inherited() {
    let behavior = MockBehavior {
        batch_error_id: None,
        ..SDK_BEHAVIOR
    };
    let report = check_mock(&start_mock(behavior).await, &[BATCH_RULE]).await;
    assert_eq!(list_failures(&report), [(BATCH_RULE, None)]);
}

#[tokio::test]
async fn server_that_only_claims_sdk_name_inherits_nothing_and_gets_no_invalid_params() {
    let behavior = MockBehavior {
        server_name: "FastMCP",
        error_message: "Invalid params",
        ..SDK_BEHAVIOR
    };
    let server = start_mock(behavior).await;
    let report = check_mock(&server, &[BATCH_RULE]).await;
    assert_eq!(list_failures(&report), [(BATCH_RULE, None)]);
    let requests = server.received_requests().await.unwrap();
    let mut bodies = requests
        .iter()
        .map(|request| String::from_utf8_lossy(&request.body));
    assert!(!bodies.any(|body| body.contains("cursor")));
}

#[tokio::test]
async fn reference_server_inherits_nothing() {
    for transport in [Transport::Http, Transport::Stdio] {
        let server = TestServer::start(transport, &["--fault", BATCH_RULE]).await;
        let options = Options {
            timeout: std::time::Duration::from_secs(3),
            ..select_rules(&[BATCH_RULE])
        };
        let report = server.check(&options).await;
        assert_eq!(list_failures(&report), [(BATCH_RULE, None)]);
    }
}
