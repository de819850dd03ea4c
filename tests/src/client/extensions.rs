//! The extension point, through a fictional extension that runs tool calls as polled jobs.

use std::{collections::BTreeMap, time::Duration};

use mcp_agent_client::{
    CallOptions, Client, ClientBuilder, Error, ErrorKind, Extension, ExtensionRequest,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shared_protocol::mcp::{InputRequest, JsonObject};

use super::scripted::{ScriptedServer, build_open_sse_response};
use super::{LineCollector, assert_fails, call_tool};
use crate::support::{wait_until, with_deadline};

const ID: &str = "com.example/jobs";

#[derive(Serialize, Deserialize)]
struct PollJob {
    id: String,
    #[serde(default)]
    responses: JsonObject,
}

#[derive(Debug, Deserialize)]
struct JobStatus {
    #[serde(default)]
    requests: BTreeMap<String, InputRequest>,
    result: Option<Value>,
}

impl ExtensionRequest for PollJob {
    const METHOD: &str = "jobs/poll";
    type Response = JobStatus;

    fn name(&self) -> Option<&str> {
        Some(&self.id)
    }
}

async fn poll_job(client: Client, mut job: PollJob, options: CallOptions) -> Result<Value, Error> {
    loop {
        let status = client.send_request(&job, &options).await?;
        if let Some(result) = status.result {
            return Ok(result);
        }
        job.responses = client.handle_input_requests(status.requests).await?;
    }
}

async fn connect_with_jobs(builder: ClientBuilder) -> Client {
    let extension = Extension::new(ID)
        .setting("maxJobs", 4)
        .on_result("job", poll_job);
    builder.extension(extension).connect().await.unwrap()
}

/// Starts a server that turns each tool call into the job `j1`. The last of `statuses` repeats.
async fn start_job_server(statuses: Vec<Value>) -> ScriptedServer {
    ScriptedServer::start_stateless(move |request| {
        let result = match &*request.method {
            "tools/call" => json!({"resultType": "job", "id": "j1"}),
            "jobs/poll" => statuses[request.ordinal.min(statuses.len()) - 1].clone(),
            _ => return None,
        };
        Some(request.respond_with_result(result))
    })
    .await
}

#[tokio::test]
async fn declares_extension_in_handshake_and_request_metadata() {
    let expected = json!({"extensions": {ID: {"maxJobs": 4}}});
    let server = ScriptedServer::start(|_| None).await;
    connect_with_jobs(server.create_builder().without_tasks()).await;
    let params = |method| server.get_requests(method)[0].json["params"].clone();
    assert_eq!(params("initialize")["capabilities"], expected);
    let meta = &params("server/discover")["_meta"];
    assert_eq!(meta["io.modelcontextprotocol/clientCapabilities"], expected);
}

#[tokio::test]
async fn resolves_result_type_by_polling_with_input() {
    let server = start_job_server(vec![
        json!({"requests": {"where": {"method": "roots/list"}}}),
        json!({"result": {"content": [{"type": "text", "text": "35"}]}}),
    ])
    .await;
    let client = connect_with_jobs(server.create_builder().on_roots(async || Vec::new())).await;
    assert_eq!(call_tool(&client, "pay", json!({})).await.unwrap(), "35");
    assert_eq!(
        server.join_methods(),
        "server/discover tools/call jobs/poll jobs/poll"
    );
    let poll = &server.get_requests("jobs/poll")[1];
    assert_eq!(poll.get_header("mcp-method"), "jobs/poll");
    assert_eq!(poll.get_header("mcp-name"), "j1");
    assert_eq!(
        poll.json["params"]["responses"],
        json!({"where": {"roots": []}})
    );
}

#[tokio::test]
async fn redacts_tool_error_from_resolver() {
    let result = json!({"isError": true, "content": "wrong password hunter2-key"});
    let server = start_job_server(vec![json!({ "result": result })]).await;
    let client = connect_with_jobs(server.create_builder()).await;
    let result = client
        .call_tool("pay", json!({"password": "hunter2-key"}))
        .await
        .unwrap();
    assert_eq!(result.is_error, Some(true));
    assert_eq!(result.joined_text(), "wrong password ***");
}

#[tokio::test]
async fn excludes_resolver_from_call_timeout() {
    const TIMEOUT: Duration = Duration::from_secs(2);
    let server = start_job_server(Vec::new()).await;
    let extension =
        Extension::new(ID).on_result("job", async |_, _: Value, options: CallOptions| {
            tokio::time::sleep(options.timeout.unwrap() * 3 / 2).await;
            Ok(json!({"content": "35"}))
        });
    let client = server
        .create_builder()
        .extension(extension)
        .connect()
        .await
        .unwrap();
    let options = CallOptions {
        timeout: Some(TIMEOUT),
        ..CallOptions::default()
    };
    let result = with_deadline("the result", client.call_tool_with("pay", (), &options)).await;
    assert_eq!(result.unwrap().joined_text(), "35");
}

#[tokio::test]
async fn rejects_unknown_result_type_and_malformed_extension_results() {
    for (result, expected) in [
        (
            json!({"resultType": "other"}),
            r#"tools/call pay: unknown resultType "other""#,
        ),
        (
            json!({"resultType": "job"}),
            "tools/call pay: the result is malformed",
        ),
        (
            json!({"resultType": "job", "id": "j1"}),
            "jobs/poll: the result is malformed",
        ),
    ] {
        let server = ScriptedServer::start_stateless(move |request| match &*request.method {
            "tools/call" => Some(request.respond_with_result(result.clone())),
            "jobs/poll" => Some(request.respond_with_result(json!({"requests": 1}))),
            _ => None,
        })
        .await;
        let client = connect_with_jobs(server.create_builder()).await;
        let outcome = call_tool(&client, "pay", json!({})).await;
        assert_fails(outcome, ErrorKind::Protocol, &[expected]);
    }
}

#[tokio::test]
async fn delivers_notifications_and_warns_about_invalid_ones() {
    const METHOD: &str = "notifications/jobs/started";
    let server = ScriptedServer::with_handler("GET", |_| {
        let events = [json!({"id": 1}), json!({"id": "j1"})].map(|params| {
            let message = json!({"jsonrpc": "2.0", "method": METHOD, "params": params});
            format!("data: {message}\n\n")
        });
        build_open_sse_response(events.concat())
    })
    .await;
    let (ids, warnings) = (LineCollector::default(), LineCollector::default());
    let record_id = ids.create_sink();
    let extension =
        Extension::new(ID).on_notification(METHOD, move |job: PollJob| record_id(&job.id));
    let builder = server.create_builder().on_warning(warnings.create_sink());
    let client = builder.extension(extension).connect().await.unwrap();
    call_tool(&client, "pay", json!({})).await.unwrap();
    wait_until("the notification", || ids.join_lines() == "j1").await;
    assert!(warnings.join_lines().contains(METHOD));
}
