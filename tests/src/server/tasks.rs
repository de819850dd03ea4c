//! The tasks extension, over Streamable HTTP and stdio.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use mcp_arithmetic_server::{NoArguments, Server, TaskOptions, Tool};
use serde_json::{Value, json};
use shared_protocol::Transport;
use shared_protocol::mcp::{TASKS_EXTENSION, meta_key};

use super::test_client::{TestClient, build_fixture_server, build_limits};
use super::wire::{HttpClient, STATELESS, WITH_SESSIONS, get_error_code, get_text, read_json};
use crate::support::{wait_until, with_deadline};

const TRANSPORTS: [Transport; 2] = [Transport::Http, Transport::Stdio];

fn build_capabilities() -> Value {
    json!({ "extensions": { TASKS_EXTENSION: {} }, "elicitation": {} })
}

async fn connect_client(server: &Server, transport: Transport) -> TestClient {
    TestClient::connect(server, (STATELESS, transport), build_capabilities()).await
}

/// Returns the params that identify the new task.
async fn create_task(client: &mut TestClient, tool: &str, arguments: Value) -> Value {
    let reply = client.call_tool(tool, arguments).await;
    assert_eq!(reply["result"]["resultType"], "task", "{reply}");
    json!({ "taskId": reply["result"]["taskId"] })
}

async fn poll_until(client: &mut TestClient, task: &Value, status: &str) -> Value {
    with_deadline(status, async {
        loop {
            let mut reply = client.send_request("tasks/get", task.clone()).await;
            if reply["result"]["status"] == status {
                return reply["result"].take();
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    })
    .await
}

async fn update_task(client: &mut TestClient, task: &Value, responses: Value) -> Value {
    let params = json!({ "taskId": task["taskId"], "inputResponses": responses });
    client.send_request("tasks/update", params).await
}

/// Creates a tool that never finishes, and holds a clone of `token` while it runs.
fn create_endless_tool(token: &Arc<()>, options: TaskOptions) -> Tool {
    let token = Arc::downgrade(token);
    let run = move |NoArguments {}, _| {
        let token = token.upgrade();
        async move {
            let _token = token;
            std::future::pending::<()>().await;
            Ok("")
        }
    };
    Tool::with_context("endless", "", run).run_as_task(options)
}

#[tokio::test]
async fn default_server_has_no_tasks() {
    let mut client = connect_client(&Server::default(), Transport::Http).await;
    assert_eq!(
        client.server_description["capabilities"],
        json!({ "tools": {} })
    );
    let reply = client
        .send_request("tasks/get", json!({ "taskId": "a" }))
        .await;
    assert_eq!(get_error_code(&reply), -32601);
}

#[tokio::test]
async fn task_has_the_outcome_of_its_request() {
    let panic = Tool::new("panic", "", |NoArguments {}| -> Result<String, _> {
        panic!()
    });
    let builder = Server::builder().fixtures();
    let server = builder
        .tool(panic.run_as_task(TaskOptions::default()))
        .build();
    for transport in TRANSPORTS {
        let mut client = connect_client(&server, transport).await;
        for (tool, status, pointer, expected) in [
            (
                "slow_compute",
                "completed",
                "/result/content/0/text",
                json!("Computed for 0 s."),
            ),
            ("failing_job", "completed", "/result/isError", json!(true)),
            ("protocol_error_job", "failed", "/error/code", json!(-32603)),
            (
                "panic",
                "failed",
                "/statusMessage",
                json!("the handler panicked"),
            ),
            (
                "test_tool_with_task",
                "completed",
                "/result/content/0/text",
                json!("Hello, Ada!"),
            ),
        ] {
            let task = create_task(&mut client, tool, json!({})).await;
            let state = poll_until(&mut client, &task, status).await;
            assert_eq!(state.pointer(pointer), Some(&expected), "{state}");
            client.request_result("tasks/cancel", task.clone()).await;
            assert_eq!(client.request_result("tasks/get", task).await, state);
        }
    }
}

#[tokio::test]
async fn request_without_the_extension_gets_no_task() {
    let server = build_fixture_server();
    let mut client = TestClient::connect(&server, (STATELESS, Transport::Http), json!({})).await;
    assert_eq!(
        get_text(&client.call_tool("slow_compute", json!({})).await),
        "Computed for 0 s."
    );
    for (method, params) in [
        ("tools/call", json!({ "name": "failing_job" })),
        ("tasks/get", json!({ "taskId": "a" })),
        (
            "subscriptions/listen",
            json!({ "notifications": { "taskIds": [] } }),
        ),
    ] {
        assert_eq!(
            get_error_code(&client.send_request(method, params).await),
            -32021
        );
    }
    let configuration = (WITH_SESSIONS, Transport::Http);
    let mut client = TestClient::connect(&server, configuration, build_capabilities()).await;
    assert_eq!(
        get_text(&client.call_tool("slow_compute", json!({})).await),
        "Computed for 0 s."
    );
}

#[tokio::test]
async fn accepts_partial_input_and_ignores_other_keys() {
    let mut client = connect_client(&build_fixture_server(), Transport::Http).await;
    let task = create_task(&mut client, "multi_input", json!({})).await;
    poll_until(&mut client, &task, "input_required").await;
    let accept = |content| json!({ "action": "accept", "content": content });

    let reply = update_task(&mut client, &task, json!({ "name-1": 7 })).await;
    assert_eq!(get_error_code(&reply), -32602);
    let responses = json!({ "name-1": accept(json!({ "name": "Ada" })), "unknown": 7 });
    update_task(&mut client, &task, responses).await;
    let state = poll_until(&mut client, &task, "input_required").await;
    assert_eq!(
        Vec::from_iter(state["inputRequests"].as_object().unwrap().keys()),
        ["confirm-2"]
    );

    let response = accept(json!({ "name": "Bob", "confirm": true }));
    update_task(
        &mut client,
        &task,
        json!({ "name-1": response, "confirm-2": response }),
    )
    .await;
    let state = poll_until(&mut client, &task, "completed").await;
    assert_eq!(get_text(&state), "name: Ada, confirm: true");
    assert_eq!(state.get("inputRequests"), None);
}

#[tokio::test]
async fn cancellation_stops_the_handler() {
    let token = Arc::new(());
    let server = Server::builder()
        .tool(create_endless_tool(&token, TaskOptions::default()))
        .build();
    let mut client = connect_client(&server, Transport::Stdio).await;
    let task = create_task(&mut client, "endless", json!({})).await;
    wait_until("the handler starts", || Arc::strong_count(&token) == 2).await;
    client.request_result("tasks/cancel", task.clone()).await;
    assert_eq!(
        client.request_result("tasks/get", task).await["status"],
        "cancelled"
    );
    wait_until("the handler stops", || Arc::strong_count(&token) == 1).await;
}

#[tokio::test]
async fn expiry_stops_the_handler_and_frees_its_storage() {
    let (token, ttl) = (Arc::new(()), Some(Duration::from_millis(20)));
    let tool = create_endless_tool(
        &token,
        TaskOptions {
            ttl,
            ..TaskOptions::default()
        },
    );
    let server = Server::builder()
        .tool(tool)
        .limits(build_limits(|limits| limits.tasks = 1))
        .build();
    let mut client = connect_client(&server, Transport::Stdio).await;
    let task = create_task(&mut client, "endless", json!({})).await;
    let wait_for_capacity =
        async { while client.call_tool("endless", json!({})).await["error"].is_object() {} };
    with_deadline("the first task expires", wait_for_capacity).await;
    assert_eq!(
        get_error_code(&client.send_request("tasks/get", task).await),
        -32602
    );
    wait_until("the handlers stop", || Arc::strong_count(&token) == 1).await;
}

#[tokio::test]
async fn full_store_evicts_only_a_retrieved_task() {
    let builder = Server::builder()
        .fixtures()
        .limits(build_limits(|limits| limits.tasks = 1));
    let mut client = connect_client(&builder.build(), Transport::Http).await;
    let first = create_task(&mut client, "slow_compute", json!({})).await;
    let reply = client.call_tool("slow_compute", json!({})).await;
    assert_eq!(
        reply["error"]["message"],
        "reached the limit of 1 stored tasks; retry later"
    );
    poll_until(&mut client, &first, "completed").await;
    create_task(&mut client, "slow_compute", json!({})).await;
    assert_eq!(
        get_error_code(&client.send_request("tasks/get", first).await),
        -32602
    );
}

#[tokio::test]
async fn full_store_evicts_a_task_that_a_subscription_delivered() {
    let builder = Server::builder()
        .fixtures()
        .limits(build_limits(|limits| limits.tasks = 1));
    let mut client = connect_client(&builder.build(), Transport::Http).await;
    let task = create_task(&mut client, "slow_compute", json!({})).await;
    let filter = json!({ "notifications": { "taskIds": [task["taskId"]] } });
    client.start_request("subscriptions/listen", filter).await;
    while client.receive_message().await["params"]["status"] != "completed" {}
    create_task(&mut client, "slow_compute", json!({})).await;
}

#[tokio::test]
async fn full_store_evicts_the_tasks_of_a_closed_connection() {
    for tool in ["slow_compute", "multi_input"] {
        let builder = Server::builder()
            .fixtures()
            .limits(build_limits(|limits| limits.tasks = 1));
        let server = builder.build();
        let mut owner = connect_client(&server, Transport::Stdio).await;
        create_task(&mut owner, tool, json!({})).await;
        drop(owner);
        let mut other = connect_client(&server, Transport::Http).await;
        let wait_for_capacity =
            async { while other.call_tool(tool, json!({})).await["error"].is_object() {} };
        with_deadline("the eviction", wait_for_capacity).await;
    }
}

#[tokio::test]
async fn task_is_bound_to_its_connection() {
    let server = build_fixture_server();
    let mut owner = connect_client(&server, Transport::Stdio).await;
    let task = create_task(&mut owner, "multi_input", json!({})).await;
    for transport in TRANSPORTS {
        let mut other = connect_client(&server, transport).await;
        for method in ["tasks/get", "tasks/cancel"] {
            assert_eq!(
                get_error_code(&other.send_request(method, task.clone()).await),
                -32602
            );
        }
        assert_eq!(
            get_error_code(&update_task(&mut other, &task, json!({})).await),
            -32602
        );
    }
    poll_until(&mut owner, &task, "input_required").await;
}

#[tokio::test]
async fn task_is_bound_to_the_subject_of_a_token() {
    let running = build_fixture_server().start().await.unwrap();
    let http = HttpClient::new(running.url(), STATELESS);
    let send_as = async |claims: Value, method, params| {
        let mut request = http.build_request(method, params);
        request["params"]["_meta"][meta_key::CLIENT_CAPABILITIES] = build_capabilities();
        let token = format!(
            "e30.{}.c2ln",
            BASE64_URL_SAFE_NO_PAD.encode(claims.to_string())
        );
        read_json(
            http.build_post(&request)
                .bearer_auth(token)
                .send()
                .await
                .unwrap(),
        )
        .await
    };
    let call = json!({ "name": "slow_compute" });
    let created = send_as(json!({ "sub": "a", "exp": 1 }), "tools/call", call).await;
    let task = json!({ "taskId": created["result"]["taskId"] });
    let refreshed = send_as(json!({ "sub": "a", "exp": 2 }), "tasks/get", task.clone()).await;
    assert_eq!(refreshed["result"]["taskId"], task["taskId"]);
    assert_eq!(
        get_error_code(&send_as(json!({ "sub": "b" }), "tasks/get", task).await),
        -32602
    );
}

#[tokio::test]
async fn subscription_receives_progress_and_the_terminal_state() {
    for transport in TRANSPORTS {
        let mut client = connect_client(&build_fixture_server(), transport).await;
        let task = create_task(&mut client, "slow_compute", json!({ "seconds": 300 })).await;
        let filter = json!({ "notifications": { "taskIds": [task["taskId"], "unknown"] } });
        client.start_request("subscriptions/listen", filter).await;
        let acknowledged = client.receive_message().await;
        assert_eq!(
            acknowledged["params"]["notifications"],
            json!({ "taskIds": [task["taskId"]] })
        );
        let has_progress = |message: Value| {
            assert_eq!(message["method"], "notifications/tasks");
            (message["params"]["statusMessage"].as_str())
                .is_some_and(|text| text.ends_with("/300)"))
        };
        while !has_progress(client.receive_message().await) {}
        client.request_result("tasks/cancel", task).await;
        while client.receive_server_message().await["params"]["status"] != "cancelled" {}
    }
}
