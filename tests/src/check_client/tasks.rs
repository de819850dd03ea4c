//! The scenarios for a client that declares the tasks extension.

use mcp_arithmetic_server::Server;
use mcp_arithmetic_server::layers::Layers;
use serde_json::json;
use shared_protocol::mcp::{TASKS_EXTENSION, meta_key};

use super::{assert_failed, list_ids_with_status, run_check_client};
use crate::server::wire::{HttpClient, STATELESS, get_error_code, read_json};
use crate::support::{CommandOutput, TaskClient, run_agent, with_deadline};

/// With `MCP_TEST_CLIENT_URL`, it is the client process of the other tests.
#[tokio::test]
async fn task_client_solves_the_task() {
    let solve = async |url: &str, defect: &str| {
        let mut client = TaskClient::new(HttpClient::new(url, STATELESS), defect);
        let product = client.call_tool("wf_arithmetic_multiply", [50, 25]).await?;
        client.call_tool("wf_arithmetic_add", [10, product]).await
    };
    if let Ok(url) = std::env::var("MCP_TEST_CLIENT_URL") {
        let answer = solve(&url, &std::env::var("DEFECT").unwrap()).await;
        answer.inspect(|answer| println!("{answer}"));
        std::process::exit(answer.is_none().into());
    }
    let layers = Layers::default().quirk("task-input").unwrap();
    let running = Server::builder()
        .layers(layers)
        .build()
        .start()
        .await
        .unwrap();
    assert_eq!(
        with_deadline("the answer", solve(running.url(), "")).await,
        Some(1260)
    );
}

#[tokio::test]
async fn correct_client_passes_every_task_check() {
    let run = check_task_client("", "*/task-*").await;
    run.expect_success();
    assert_eq!(list_ids_with_status(&run, "pass").len(), 10, "{run:#?}");
    assert_eq!(
        Vec::from_iter(list_ids_with_status(&run, "skip")),
        ["client/task-cancel-method"]
    );
}

#[tokio::test]
async fn client_may_cancel_a_slow_task_only_with_tasks_cancel() {
    let run = check_task_client("cancels-task", "scenario/task-slow").await;
    assert_eq!(
        Vec::from_iter(list_ids_with_status(&run, "pass")),
        ["scenario/task-slow"],
        "{run:#?}"
    );
    let run = check_task_client("task-cancel-method", "scenario/task-slow").await;
    assert_failed(&run, &["scenario/task-slow"], "client/task-cancel-method");
}

#[tokio::test]
async fn fails_client_that_declares_tasks_but_ignores_them() {
    let run = check_task_client("ignores-tasks", "scenario/task-polling").await;
    assert_failed(&run, &["scenario/task-polling"], "--quirk task-polling");
}

#[tokio::test]
async fn fails_client_that_continues_without_the_result() {
    let ids = ["scenario/task-cancelled", "scenario/task-failed"];
    let run = check_task_client("invents-result", &ids.join(",")).await;
    assert_failed(&run, &ids, r#"\"10\""#);
}

#[tokio::test]
async fn warns_if_client_polls_too_often() {
    let run = check_task_client("ignores-interval", "*/task-poll*").await;
    run.expect_success();
    assert_eq!(
        Vec::from_iter(list_ids_with_status(&run, "warn")),
        ["client/task-poll-interval"]
    );
}

#[tokio::test]
async fn skips_client_that_does_not_declare_the_extension() {
    let script = format!(
        "{}; {{ call 1 multiply 50 25; call 2 add 10 1250; }} | {{command}} && echo 1260",
        super::stdio::DEFINE_CALL
    );
    let run = run_check_client(
        &["--only", "*/plain,scenario/task-*"],
        &["sh", "-c", &script],
    )
    .await;
    assert!(
        run.expect_success()
            .contains("does not declare the tasks extension")
    );
    assert_eq!(list_ids_with_status(&run, "skip").len(), 6, "{run:#?}");
}

#[tokio::test]
async fn expired_task_rejects_every_method() {
    let layers = Layers::default().fault("task-expires=1ms").unwrap();
    let running = Server::builder()
        .layers(layers)
        .build()
        .start()
        .await
        .unwrap();
    let http = HttpClient::new(running.url(), STATELESS);
    let send_request = async |mut request: serde_json::Value| {
        request["params"]["_meta"][meta_key::CLIENT_CAPABILITIES] =
            json!({"extensions": {TASKS_EXTENSION: {}}});
        read_json(http.post_message(&request).await).await
    };
    let created = send_request(http.build_add_call()).await;
    let task_id = created["result"]["taskId"].as_str().unwrap();
    tokio::time::sleep(std::time::Duration::from_millis(5)).await;
    for method in ["tasks/cancel", "tasks/update", "tasks/get"] {
        let params = json!({"taskId": task_id, "inputResponses": {}});
        let response = send_request(http.build_request(method, params)).await;
        assert_eq!(get_error_code(&response), -32602, "{method}: {response}");
        assert_eq!(response["error"]["message"], "the task has expired");
    }
}

/// Skips the scenarios other than those of tasks, which a selected client rule would run.
async fn check_task_client(defect: &str, only: &str) -> CommandOutput {
    let listed = run_agent(&[
        "check-client",
        "--list",
        "--only",
        "scenario",
        "--skip",
        "*/task-*",
    ])
    .await;
    let others = Vec::from_iter(
        listed
            .expect_success()
            .lines()
            .filter_map(|line| line.split(' ').next()),
    );
    let (defect, program) = (format!("DEFECT={defect}"), std::env::current_exe().unwrap());
    let client = [
        "MCP_TEST_CLIENT_URL={url}",
        &defect,
        program.to_str().unwrap(),
        "--no-capture",
        "--quiet",
        "task_client_solves_the_task",
    ];
    run_check_client(&["--only", only, "--skip", &others.join(",")], &client).await
}
