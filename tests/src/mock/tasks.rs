//! Tests the replay of calls that became tasks.

use shared_protocol::mcp::{TASKS_EXTENSION, meta_key};

use super::*;
use crate::support::create_http_client;

/// Sends a stateless request, and returns the whole response.
async fn send_request(url: &str, method: &str, mut params: Value, extensions: &Value) -> Value {
    let version = Revision::LATEST.as_str();
    params["_meta"] = json!({
        meta_key::PROTOCOL_VERSION: version,
        meta_key::CLIENT_CAPABILITIES: {"extensions": extensions},
    });
    let name = params
        .get("name")
        .unwrap_or(&params["taskId"])
        .as_str()
        .unwrap();
    let request = (create_http_client().post(url))
        .header("mcp-protocol-version", version)
        .header("mcp-method", method)
        .header("mcp-name", name)
        .json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}));
    request.send().await.unwrap().json().await.unwrap()
}

#[tokio::test]
async fn recorded_task_replays_as_a_task_or_directly() {
    let mut recording = Recording::new("http");
    for name in ["export", "crash"] {
        let task = json!({"resultType": "task", "taskId": name, "status": "working"});
        recording.add_result("tools/call", json!({"name": name}), task);
    }
    let mut result = build_text_result("exported");
    (result["resultType"], result["_meta"]) = ("complete".into(), json!({"app/rows": 2}));
    let error = json!({"code": -32603, "message": "disk full"});
    for status in [
        json!({"taskId": "export", "status": "working"}),
        json!({"taskId": "crash", "status": "failed", "error": error}),
        json!({"taskId": "export", "status": "completed", "result": result}),
    ] {
        recording.add_result("tasks/get", json!({"taskId": status["taskId"]}), status);
    }
    // The tasks of revision 2025-11-25.
    recording.add_result(
        "tools/call",
        json!({"name": "legacy"}),
        json!({"task": {"taskId": "7"}}),
    );
    recording.add_result("tasks/result", json!({"taskId": "7"}), result.clone());
    let running = recording.write_file().start_mock().await;

    let (url, declared) = (running.url(), json!({TASKS_EXTENSION: {}}));
    for (name, member, expected) in [
        ("export", "result", &result),
        ("legacy", "result", &result),
        ("crash", "error", &error),
    ] {
        let created = send_request(url, "tools/call", json!({"name": name}), &declared).await;
        assert_eq!(created["result"]["resultType"], "task", "{created}");
        let params = json!({"taskId": created["result"]["taskId"]});
        let poll_task = async {
            loop {
                let status = send_request(url, "tasks/get", params.clone(), &declared).await;
                if status["result"]["status"] != "working" {
                    break status;
                }
            }
        };
        let status = crate::support::with_deadline("the task to finish", poll_task).await;
        assert_eq!(status["result"][member], *expected, "{status}");
    }
    let direct = send_request(url, "tools/call", json!({"name": "export"}), &json!({})).await;
    assert_eq!(direct["result"]["content"], result["content"]);
    let client = connect_client(&running, Revision::LATEST_WITH_HANDSHAKE).await;
    assert_eq!(call_tool(&client, "export", ()).await.unwrap(), "exported");
    assert_contains(
        client.call_tool("crash", ()).await.unwrap_err(),
        "disk full",
    );
}

#[tokio::test]
async fn equal_task_ids_of_two_processes_keep_their_results() {
    let mut recording = Recording::new("http");
    recording.text += "{\"version\":1,\"connection\":\"d\",\"transport\":\"http\"}\n";
    for name in ["c", "d"] {
        recording.envelope["connection"] = name.into();
        let task = json!({"task": {"taskId": "1"}});
        recording.add_result("tools/call", json!({"name": name}), task);
    }
    for name in ["c", "d"] {
        recording.envelope["connection"] = name.into();
        recording.add_result(
            "tasks/result",
            json!({"taskId": "1"}),
            build_text_result(name),
        );
    }
    let running = recording.write_file().start_mock().await;
    let client = connect_client(&running, Revision::LATEST_WITH_HANDSHAKE).await;
    for name in ["c", "d"] {
        assert_eq!(call_tool(&client, name, ()).await.unwrap(), name);
    }
}
