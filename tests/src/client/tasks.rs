//! Following a task, in the library and in the commands.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use axum::response::Response;
use mcp_agent_client::client::{CallOptions, Client, ErrorKind};
use mcp_arithmetic_server::Server;
use serde_json::{Value, json};
use shared_protocol::mcp::{ElicitAction, ElicitResult};

use super::scripted::{ReceivedRequest, ScriptedServer, build_aborted_response};
use super::{LineCollector, assert_fails, call_tool};
use crate::support::{SERVER, run_agent, wait_until, with_deadline};

/// Responds with a working task, whose members `changes` replaces.
fn respond_with_task(request: &ReceivedRequest, changes: Value) -> Response {
    let result_type = if request.method == "tools/call" {
        "task"
    } else {
        "complete"
    };
    let mut task = json!({"resultType": result_type, "taskId": "t1", "status": "working", "ttlMs": 600_000, "pollIntervalMs": 1});
    task.as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    request.respond_with_result(task)
}

fn build_completion() -> Value {
    json!({"status": "completed", "result": {"content": [{"type": "text", "text": "done"}]}})
}

/// Starts a server on which each call creates a task, and `poll` responds to `tasks/get`.
async fn start_task_server(
    poll: impl Fn(&ReceivedRequest) -> Response + Send + Sync + 'static,
) -> ScriptedServer {
    ScriptedServer::start_stateless(move |request| match &*request.method {
        "tools/call" => Some(respond_with_task(request, json!({}))),
        "tasks/get" => Some(poll(request)),
        "tasks/update" | "tasks/cancel" => Some(request.respond_with_result(json!({}))),
        _ => None,
    })
    .await
}

async fn accept_form() -> Result<ElicitResult, shared_protocol::jsonrpc::ErrorObject> {
    let content = json!({"name": "Ada", "confirm": true}).as_object().cloned();
    Ok(ElicitResult {
        action: ElicitAction::Accept,
        content,
    })
}

#[tokio::test]
async fn follows_the_tasks_of_the_reference_server() {
    let running = Server::builder().fixtures().build().start().await.unwrap();
    for target in [running.url(), &format!("'{SERVER}' --stdio --fixtures")] {
        let builder = Client::builder(target.parse().unwrap()).on_elicitation(|_| accept_form());
        let client = builder.clone().connect().await.unwrap();
        let call = |tool| call_tool(&client, tool, json!({}));
        assert_eq!(
            call("multi_input").await.unwrap(),
            "name: Ada, confirm: true"
        );
        assert_eq!(call("test_tool_with_task").await.unwrap(), "Hello, Ada!");
        assert!(
            client
                .call_tool("failing_job", json!({}))
                .await
                .unwrap()
                .is_error()
        );
        assert_fails(
            call("protocol_error_job").await,
            ErrorKind::Rejected,
            &["This task always fails."],
        );

        let client = builder.without_tasks().connect().await.unwrap();
        let error = call_tool(&client, "failing_job", json!({}))
            .await
            .unwrap_err();
        assert!(
            error
                .hint()
                .unwrap()
                .to_string()
                .contains("use revision 2026-07-28")
        );
        assert_fails(
            call_tool(&client, "failing_job", json!({})).await,
            ErrorKind::Rejected,
            &["-32021"],
        );
    }
}

#[tokio::test]
async fn reports_progress_and_answers_each_key_once() {
    let form =
        json!({"method": "elicitation/create", "params": {"message": "?", "requestedSchema": {}}});
    let server = start_task_server(move |request| {
        let changes = match request.ordinal {
            1 => json!({"statusMessage": "halfway"}),
            2 | 3 => json!({"status": "input_required", "inputRequests": {"a": form}}),
            4 => json!({"status": "input_required", "inputRequests": {"a": form, "b": form}}),
            _ => build_completion(),
        };
        respond_with_task(request, changes)
    })
    .await;
    let client = server
        .create_builder()
        .on_elicitation(|_| accept_form())
        .connect()
        .await
        .unwrap();
    let messages = LineCollector::default();
    let sink = messages.create_sink();
    let options = CallOptions {
        progress: Some(Arc::new(move |progress| sink(&progress.message.unwrap()))),
        ..CallOptions::default()
    };
    let result = client
        .call_tool_with("pay", json!({}), &options)
        .await
        .unwrap();
    client.close().await;
    assert_eq!(result.joined_text(), "done");
    assert!(messages.join_lines().contains("halfway"));
    let list_keys = |update: &ReceivedRequest| {
        assert_eq!(update.get_header("mcp-name"), "t1");
        String::from_iter(
            update.json["params"]["inputResponses"]
                .as_object()
                .unwrap()
                .keys()
                .cloned(),
        )
    };
    assert_eq!(
        Vec::from_iter(server.get_requests("tasks/update").iter().map(list_keys)),
        ["a", "b"]
    );
    assert!(server.get_requests("tasks/cancel").is_empty());
}

#[tokio::test]
async fn retries_an_interrupted_poll_and_never_the_call() {
    let server = start_task_server(|request| match request.ordinal {
        1 => build_aborted_response(),
        2 => request.respond_with_error(500, json!({"code": -32603, "message": "restarting"})),
        3 => request.respond_with_error(200, json!({"code": -31029, "message": "rate limit"})),
        _ => respond_with_task(request, build_completion()),
    })
    .await;
    assert_eq!(
        call_tool(&server.connect_client().await, "pay", json!({}))
            .await
            .unwrap(),
        "done"
    );
    assert_eq!(server.get_requests("tools/call").len(), 1);
    assert!(server.get_requests("tasks/cancel").is_empty());
}

#[tokio::test]
async fn repeats_a_failed_update_without_repeating_the_handler() {
    let form =
        json!({"method": "elicitation/create", "params": {"message": "?", "requestedSchema": {}}});
    let input = json!({"status": "input_required", "inputRequests": {"a": form}});
    let is_answered = AtomicBool::new(false);
    let server = ScriptedServer::start_stateless(move |request| {
        Some(match (&*request.method, request.ordinal) {
            ("tasks/update", 1) => {
                request.respond_with_error(200, json!({"code": -32603, "message": "busy"}))
            }
            ("tasks/update", _) => {
                is_answered.store(true, Relaxed);
                request.respond_with_result(json!({}))
            }
            ("tasks/get", _) if is_answered.load(Relaxed) => {
                respond_with_task(request, build_completion())
            }
            ("tools/call" | "tasks/get", _) => respond_with_task(request, input.clone()),
            _ => return None,
        })
    })
    .await;
    let handler_calls = LineCollector::default();
    let sink = handler_calls.create_sink();
    let builder = server.create_builder().on_elicitation(move |_| {
        sink("called");
        accept_form()
    });
    let client = builder.connect().await.unwrap();
    assert_eq!(call_tool(&client, "pay", json!({})).await.unwrap(), "done");
    assert_eq!(handler_calls.join_lines().trim(), "called");
}

#[tokio::test]
async fn explains_a_task_that_has_no_result() {
    let mismatch = json!({"code": -32020, "message": "mismatch"});
    let form = json!({"a": {"method": "elicitation/create"}});
    for (changes, kind, text, cancellation_count) in [
        (
            json!({"status": "cancelled", "statusMessage": "by admin"}),
            ErrorKind::TaskAborted,
            "cancelled: by admin",
            0,
        ),
        (
            json!({"status": "failed", "error": mismatch}),
            ErrorKind::Rejected,
            "mismatch",
            0,
        ),
        (
            json!({"status": "completed"}),
            ErrorKind::Protocol,
            "without a `result`",
            0,
        ),
        (
            json!({"status": "paused"}),
            ErrorKind::Protocol,
            "paused",
            1,
        ),
        (
            json!({"ttlMs": 5}),
            ErrorKind::TaskAborted,
            "`ttlMs` of 5ms",
            1,
        ),
        (
            json!({"status": "input_required", "inputRequests": form}),
            ErrorKind::Protocol,
            "no handler",
            1,
        ),
        (Value::Null, ErrorKind::TaskAborted, "expired", 0),
    ] {
        let server = start_task_server(move |request| match changes.is_null() {
            true => {
                request.respond_with_error(200, json!({"code": -32602, "message": "not found"}))
            }
            false => respond_with_task(request, changes.clone()),
        })
        .await;
        let client = server.connect_client().await;
        assert_fails(call_tool(&client, "add", json!({})).await, kind, &[text]);
        let has_expected_count = || server.get_requests("tasks/cancel").len() == cancellation_count;
        wait_until(text, has_expected_count).await;
        assert_eq!(server.get_requests("tools/call").len(), 1, "{text}");
        assert!(server.get_requests("tools/list").is_empty(), "{text}");
    }
}

#[tokio::test]
async fn limits_a_task_without_ttl_to_ten_timeouts() {
    let server =
        start_task_server(|request| respond_with_task(request, json!({"ttlMs": null}))).await;
    let options = CallOptions {
        timeout: Some(Duration::from_millis(100)),
        ..CallOptions::default()
    };
    let client = server.connect_client().await;
    let outcome = with_deadline(
        "the limit",
        client.call_tool_with("pay", json!({}), &options),
    )
    .await;
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TimedOut);
    // On an overloaded machine a request's own timeout may expire first.
    if error.message().contains("`ttlMs`") {
        assert!(
            error.message().contains("within 1s (10 timeouts)"),
            "{error}"
        );
        let has_cancellation = || server.get_requests("tasks/cancel").len() == 1;
        wait_until("tasks/cancel", has_cancellation).await;
    } else {
        assert!(error.message().contains("100ms"), "{error}");
    }
}

#[tokio::test]
async fn rejects_a_task_for_another_method() {
    let respond =
        |request: &ReceivedRequest| respond_with_task(request, json!({"resultType": "task"}));
    let server = ScriptedServer::start_stateless(move |request| {
        (request.method == "tools/list").then(|| respond(request))
    })
    .await;
    assert_fails(
        server.connect_client().await.list_tools().await,
        ErrorKind::Protocol,
        &["resultType"],
    );
}

#[tokio::test]
async fn call_prints_the_outcome_of_a_task() {
    let server = format!("'{SERVER}' --stdio --fixtures");
    let output = run_agent(&["call", "slow_compute", "--json", "--server", &server]).await;
    assert_eq!(
        output.parse_json()["content"][0]["text"],
        "Computed for 0 s."
    );
    run_agent(&["call", "failing_job", "--server", &server])
        .await
        .assert_fails(1, "This tool always fails.");
}

#[cfg(unix)]
#[tokio::test]
async fn interrupt_cancels_the_task() {
    use crate::support::{AGENT, build_command, send_sigint};

    let directory = tempfile::tempdir().unwrap();
    let file = directory.path().join("t.yaml");
    std::fs::write(&file, "tests: [{name: a, steps: [{call: pay}]}]").unwrap();
    for arguments in [["call", "pay"], ["test", file.to_str().unwrap()]] {
        let server = start_task_server(|request| {
            respond_with_task(request, json!({"pollIntervalMs": 60_000}))
        })
        .await;
        let mut command = build_command(AGENT, &arguments);
        let mut child = command
            .args(["--server", &server.url, "--revision", "2026-07-28"])
            .spawn()
            .unwrap();
        wait_until("a poll", || !server.get_requests("tasks/get").is_empty()).await;
        send_sigint(&child).await;
        assert_eq!(
            with_deadline("the exit", child.wait())
                .await
                .unwrap()
                .code(),
            Some(130)
        );
        let cancellations = server.get_requests("tasks/cancel");
        assert_eq!(cancellations.len(), 1, "{arguments:?}");
        assert_eq!(cancellations[0].get_header("mcp-name"), "t1");
        assert_eq!(server.get_requests("tasks/get").len(), 1);
    }
}

#[tokio::test]
async fn agent_uses_tools_that_run_as_tasks() {
    use mcp_arithmetic_server::{Builder, TaskOptions, Tool};

    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Operands {
        number1: f64,
        number2: f64,
    }

    let add = Tool::new(
        "add",
        "Adds two numbers.",
        |Operands { number1, number2 }| Ok((number1 + number2).to_string()),
    );
    let poll_interval = Some(Duration::from_millis(1));
    let add = add.read_only().run_as_task(TaskOptions {
        is_required: true,
        poll_interval,
        ..TaskOptions::default()
    });
    let running = Builder::empty().tool(add).build().start().await.unwrap();
    let output = run_agent(&["solve", "10 + 50", "--server", running.url()]).await;
    assert_eq!(output.expect_success().trim(), "60");
}
