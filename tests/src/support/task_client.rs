//! A stateless client that declares the tasks extension, with at most one deliberate defect.

use std::time::Duration;

use serde_json::{Value, json};
use shared_protocol::mcp::{TASKS_EXTENSION, meta_key};

use crate::server::wire::{self, HttpClient, STATELESS};

pub(crate) struct TaskClient {
    http: HttpClient,
    /// The name of the client rule that it violates, another defect, or `""`.
    defect: String,
    last_id: i64,
}

impl TaskClient {
    pub(crate) fn new(http: HttpClient, defect: &str) -> Self {
        Self {
            http,
            defect: defect.to_owned(),
            last_id: 0,
        }
    }

    /// Returns `None` if the call fails or is abandoned.
    pub(crate) async fn call_tool(&mut self, tool: &str, [first, second]: [i64; 2]) -> Option<i64> {
        let params = json!({"name": tool, "arguments": {"number1": first, "number2": second}});
        let mut result = self.send_request("tools/call", params).await?;
        if result["resultType"] == "task" && self.defect != "ignores-tasks" {
            result = self.follow_task(result).await?;
        }
        result["content"][0]["text"].as_str()?.parse().ok()
    }

    async fn follow_task(&mut self, mut task: Value) -> Option<Value> {
        let (call_id, task_params) = (self.last_id, json!({"taskId": task["taskId"]}));
        let mut has_answered = false;
        for poll_number in 1.. {
            if !self.defect.ends_with("-interval") {
                tokio::time::sleep(Duration::from_millis(task["pollIntervalMs"].as_u64()?)).await;
            }
            task = self.send_request("tasks/get", task_params.clone()).await?;
            match (task["status"].as_str()?, self.defect.as_str()) {
                ("completed", _) => return Some(task["result"].take()),
                ("failed" | "cancelled", "invents-result") => {
                    return Some(json!({"content": [{"text": "0"}]}));
                }
                ("failed" | "cancelled", _) | (_, "task-followed") => return None,
                (_, defect)
                    if defect == "cancels-task"
                        || (defect, poll_number) == ("task-poll-interval", 2) =>
                {
                    return self
                        .send_request("tasks/cancel", task_params)
                        .await
                        .and(None);
                }
                (_, "task-cancel-method") => {
                    let params = json!({"requestId": call_id, "_meta": {meta_key::PROTOCOL_VERSION: STATELESS}});
                    let notification = wire::build_notification("notifications/cancelled", params);
                    self.http.post_message(&notification).await;
                    return None;
                }
                ("input_required", defect) if !has_answered || defect == "task-input-once" => {
                    let mut params = task_params.clone();
                    let keys = task["inputRequests"]
                        .as_object()?
                        .keys()
                        .map(String::as_str);
                    for key in keys.chain((defect == "task-input-keys").then_some("unknown")) {
                        params["inputResponses"][key] = json!({"action": "decline"});
                    }
                    self.send_request("tasks/update", params).await?;
                    has_answered = true;
                }
                _ => {}
            }
        }
        None
    }

    async fn send_request(&mut self, method: &str, mut params: Value) -> Option<Value> {
        self.last_id += 1;
        params["_meta"] = json!({
            meta_key::CLIENT_INFO: {"name": "task-client", "version": "1"},
            meta_key::CLIENT_CAPABILITIES: {"elicitation": {}, "extensions": {TASKS_EXTENSION: {}}},
        });
        let request = wire::build_request(STATELESS, self.last_id, method, params);
        let response = self.http.post_message(&request).await;
        response.json::<Value>().await.ok()?.get("result").cloned()
    }
}
