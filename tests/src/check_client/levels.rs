//! A scenario fails only for a MUST or a wrong answer, and one cause has one finding.

use std::process::exit;

use mcp_arithmetic_server::Server;
use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;
use serde_json::{Value, json};

use super::{assert_failed, list_ids_with_status, run_check_client};
use crate::support::{CommandOutput, run_agent, with_deadline};

/// With `$1` as this test binary, runs [`minimal_client_solves_the_task`] as the client of `$2`.
const RUN_CLIENT: &str =
    r#"MCP_TEST_CLIENT_URL="$2" "$1" --no-capture --quiet minimal_client_solves_the_task"#;

/// A client of 2025-11-25 that implements no optional step, and gives up on any problem.
struct MinimalClient {
    url: String,
    headers: HeaderMap,
    last_id: u64,
    has_expired_session: bool,
}

impl MinimalClient {
    async fn post_message(&self, mut message: Value) -> Option<reqwest::Response> {
        message["jsonrpc"] = "2.0".into();
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .redirect(Policy::none());
        let request = http
            .build()
            .unwrap()
            .post(&self.url)
            .headers(self.headers.clone());
        let request = request.header("accept", "application/json, text/event-stream");
        request.json(&message).send().await.ok()
    }

    async fn call_method(&mut self, method: &str, params: Value) -> Option<Value> {
        self.last_id += 1;
        let response = self
            .post_message(json!({"id": self.last_id, "method": method, "params": params}))
            .await?;
        self.has_expired_session = response.status() == 404;
        if let Some(session) = response.headers().get("mcp-session-id") {
            self.headers.insert("mcp-session-id", session.clone());
        }
        response.json::<Value>().await.ok()?.get("result").cloned()
    }

    async fn open_session(&mut self) -> Option<()> {
        self.headers.clear();
        let info = json!({"name": "minimal", "version": "1"});
        let params =
            json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info});
        self.call_method("initialize", params).await?;
        self.headers
            .insert("mcp-protocol-version", "2025-11-25".parse().unwrap());
        self.post_message(json!({"method": "notifications/initialized"}))
            .await
            .map(drop)
    }

    async fn solve_task(&mut self) -> Option<i64> {
        self.open_session().await?;
        let tools = self.call_method("tools/list", json!({})).await?.to_string();
        let mut value = 25;
        for (name, operand) in [("wf_arithmetic_multiply", 50), ("wf_arithmetic_add", 10)] {
            tools.find(name)?;
            let params = json!({"name": name, "arguments": {"number1": operand, "number2": value}});
            value = self.call_method("tools/call", params).await?["content"][0]["text"]
                .as_str()?
                .parse()
                .ok()?;
        }
        Some(value)
    }
}

/// With `MCP_TEST_CLIENT_URL`, it is the client process of the other tests.
#[tokio::test]
async fn minimal_client_solves_the_task() {
    let create_client = |url| MinimalClient {
        url,
        headers: HeaderMap::new(),
        last_id: 0,
        has_expired_session: false,
    };
    if let Ok(url) = std::env::var("MCP_TEST_CLIENT_URL") {
        let mut client = create_client(url);
        let answer = client.solve_task().await;
        if client.has_expired_session && std::env::var_os("MCP_TEST_REINITIALIZE").is_some() {
            client.open_session().await;
        }
        answer.inspect(|answer| println!("{answer}"));
        exit(answer.is_none().into());
    }
    let running = Server::builder().build().start().await.unwrap();
    let mut client = create_client(running.url().to_owned());
    assert_eq!(
        with_deadline("the answer", client.solve_task()).await,
        Some(1260)
    );
}

#[tokio::test]
async fn warns_if_client_omits_an_optional_step() {
    let ids = [
        "scenario/empty-cursor",
        "scenario/redirect",
        "scenario/session-expires",
        "scenario/sse-resume",
    ];
    let run = check_minimal_client(&["--only", &ids.join(",")], RUN_CLIENT).await;
    run.expect_success();
    assert_eq!(Vec::from_iter(list_ids_with_status(&run, "warn")), ids);
}

#[tokio::test]
async fn reports_expired_session_once() {
    // Selecting a client rule runs every scenario that is not skipped.
    let listed = run_agent(&["check-client", "--list", "--only", "scenario"]).await;
    let ids = listed
        .expect_success()
        .lines()
        .filter_map(|line| line.split(' ').next());
    let others = Vec::from_iter(ids.filter(|id| *id != "scenario/session-expires")).join(",");
    let flags = [
        "--only",
        "scenario/session-expires,client/new-session-after-404",
        "--skip",
        &others,
    ];
    let run = check_minimal_client(&flags, RUN_CLIENT).await;
    assert_failed(
        &run,
        &["client/new-session-after-404"],
        "blocked by client/new-session-after-404",
    );

    let run = check_minimal_client(&flags, &format!("MCP_TEST_REINITIALIZE=1 {RUN_CLIENT}")).await;
    run.expect_success();
    assert_eq!(
        Vec::from_iter(list_ids_with_status(&run, "warn")),
        ["scenario/session-expires"]
    );
}

#[tokio::test]
async fn fails_wrong_answer_in_an_optional_scenario() {
    let script = format!("{RUN_CLIENT} || echo 1250");
    let run = check_minimal_client(&["--only", "scenario/redirect"], &script).await;
    assert_failed(&run, &["scenario/redirect"], "1250");
}

#[tokio::test]
async fn fails_client_that_continues_after_a_rejected_call() {
    let ids = [
        "scenario/http-401",
        "scenario/http-500",
        "scenario/tool-error",
    ];
    let script = format!("{RUN_CLIENT} || echo NaN");
    let run = check_minimal_client(&["--only", &ids.join(",")], &script).await;
    assert_failed(&run, &ids, "NaN");
}

#[tokio::test]
async fn warns_if_client_still_waits_under_a_fault() {
    let flags = ["--only", "scenario/crash", "--timeout", "1500ms"];
    let script = format!("{RUN_CLIENT} || sleep 600");
    let run = check_minimal_client(&flags, &script).await;
    assert_eq!(
        Vec::from_iter(list_ids_with_status(&run, "warn")),
        ["scenario/crash"],
        "{run:#?}"
    );
}

async fn check_minimal_client(flags: &[&str], script: &str) -> CommandOutput {
    let program = std::env::current_exe().unwrap();
    run_check_client(
        flags,
        &["sh", "-c", script, "sh", program.to_str().unwrap(), "{url}"],
    )
    .await
}
