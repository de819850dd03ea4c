//! The trigger's memory budget.

use futures_util::stream::{FuturesUnordered, StreamExt};
use reqwest::Response;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::support::{ServerProcess, create_http_client, run_agent, with_deadline};

async fn post_task(trigger: &ServerProcess, task: &str, accept: &str) -> Response {
    let request = create_http_client()
        .post(&trigger.url)
        .header("accept", accept);
    request
        .json(&json!({"MathEquation": task}))
        .send()
        .await
        .unwrap()
}

#[tokio::test]
async fn streamed_answer_equals_the_output_of_solve() {
    let task = format!("1e9998{}", "+1".repeat(20));
    let trigger = ServerProcess::start_trigger(&[]).await;
    let response = post_task(&trigger, &task, "application/json").await;
    assert_eq!(response.headers()["content-type"], "application/json");
    assert_eq!(response.content_length(), None);
    assert_eq!(
        response.text().await.unwrap(),
        run_agent(&["solve", &task, "--json"])
            .await
            .expect_success()
            .trim_end()
    );
}

#[tokio::test]
async fn accepts_a_large_request_body() {
    let trigger = ServerProcess::start_trigger(&[]).await;
    let body = json!({"MathEquation": "1 + 1", "padding": " ".repeat(3 << 20)});
    let response = create_http_client()
        .post(&trigger.url)
        .json(&body)
        .send()
        .await
        .unwrap();
    assert_eq!(response.json::<Value>().await.unwrap()["result"], 2);
}

/// Posts `task_count` copies of `task` at once, and asserts that the first response is a 503.
/// The returned requests are still pending.
async fn fill_budget(trigger: &ServerProcess, task: &str, task_count: usize) -> impl Sized {
    let request = create_http_client()
        .post(&trigger.url)
        .json(&json!({"MathEquation": task}));
    let post = |_| request.try_clone().unwrap().send();
    let mut requests: FuturesUnordered<_> = (0..task_count).map(post).collect();
    let response = with_deadline("the first response", requests.next())
        .await
        .unwrap()
        .unwrap();
    assert_eq!(response.status(), 503);
    assert_eq!(response.headers()["retry-after"], "1");
    assert!(response.text().await.unwrap().contains("memory budget"));
    requests
}

#[tokio::test]
async fn rejects_large_expressions_over_the_budget_with_503_and_solves_small_ones() {
    // No call returns, so each admitted task keeps its memory.
    let server = ServerProcess::start_server(&["--fault", "hang@tools/call"]).await;
    let trigger = ServerProcess::start_trigger(&["--server", &server.url]).await;
    let task = format!("1e9998{}", "+1".repeat(4_900));
    let _pending = fill_budget(&trigger, &task, 8).await;
    let response = post_task(&trigger, "7", "text/plain").await;
    assert_eq!(response.text().await.unwrap(), "7");
}

#[tokio::test]
async fn rejects_model_tasks_over_the_budget_with_503() {
    let unresponsive_model = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", unresponsive_model.local_addr().unwrap());
    let trigger = ServerProcess::start_trigger(&["--model", "m", "--base-url", &url]).await;
    let task = "x".repeat(1 << 20);
    let _pending = fill_budget(&trigger, &task, 200).await;
}
