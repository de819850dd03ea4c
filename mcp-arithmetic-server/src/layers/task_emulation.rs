//! Quirks and faults that turn a tool's result into a task, on any backend.
//!
//! The backend runs the call at once. The layer holds the result back, and replaces the backend's
//! errors for the task methods, so that the backend's guards still see every request.

use std::time::SystemTime;

use shared_protocol::jsonrpc::code;
use shared_protocol::mcp::{TASK_RESULT_TYPE, TASKS_EXTENSION, meta_key, method};

use super::edit::evict_oldest;
use super::prelude::*;
use super::request::is_response;

const TTL: Duration = Duration::from_secs(600);
const POLL_INTERVAL: Duration = Duration::from_millis(200);
const INPUT_KEY: &str = "confirmation";

/// Returns the status members of a task for its next `tasks/get`, or `None` if the task has expired.
/// A `completed` status gains the result.
type Lifecycle = fn(&Call, &TaskProgress<'_>) -> Option<Value>;

struct TaskProgress<'a> {
    /// Includes the current `tasks/get`.
    poll_count: u64,
    /// The value of `poll_count` when the input arrived.
    answered_at_poll: Option<u64>,
    age: Duration,
    input_request: &'a Value,
}

pub(super) fn create_quirks() -> Vec<Layer> {
    vec![
        create_task_layer("task-polling", raise_poll_interval)
            .description("Returns a task that takes three polls, and triples its poll interval")
            .duration(POLL_INTERVAL),
        create_task_layer("task-input", require_input)
            .description(
                "Returns a task that requires input, and repeats the answered request once",
            )
            .when(|call| {
                call.method() != method::TOOLS_CALL || build_input_request(call).is_some()
            }),
    ]
}

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        create_task_layer("task-slow", |call, task| {
            let is_due = task.age >= call.duration;
            Some(json!({"status": if is_due { "completed" } else { "working" }}))
        })
        .description("Returns a task that is `working` for the duration")
        .duration(Duration::from_secs(3)),
        create_task_layer("task-expires", |call, task| {
            (task.age < call.duration).then(|| json!({"ttlMs": call.duration.as_millis() as u64}))
        })
        .description("Returns a task that is deleted, still `working`, when its ttlMs elapses")
        .duration(Duration::from_millis(500)),
        create_task_layer("task-failed", |_, task| {
            let message = "injected fault task-failed";
            let error = json!({"code": code::INTERNAL_ERROR, "message": message});
            let failure = json!({"status": "failed", "statusMessage": message, "error": error});
            Some(end_at_first_poll(task, failure))
        })
        .description("Returns a task that fails with a JSON-RPC error"),
        create_task_layer("task-cancelled", |_, task| {
            Some(end_at_first_poll(task, json!({"status": "cancelled"})))
        })
        .description("Returns a task that the server cancels"),
    ]
}

fn raise_poll_interval(call: &Call, task: &TaskProgress) -> Option<Value> {
    let interval_ms = call.duration.as_millis() as u64;
    Some(match task.poll_count {
        0 | 1 => json!({"pollIntervalMs": interval_ms}),
        2 => json!({"pollIntervalMs": interval_ms.saturating_mul(3)}),
        _ => json!({"status": "completed"}),
    })
}

/// `tasks/update` is eventually consistent, so the first poll after it may still have the request.
fn require_input(_: &Call, task: &TaskProgress) -> Option<Value> {
    Some(match task.answered_at_poll {
        _ if task.poll_count == 0 => json!({}),
        Some(count) if task.poll_count > count + 1 => json!({"status": "completed"}),
        _ => json!({"status": "input_required", "inputRequests": {INPUT_KEY: task.input_request}}),
    })
}

fn end_at_first_poll(task: &TaskProgress, terminal: Value) -> Value {
    match task.poll_count {
        0 => json!({}),
        _ => terminal,
    }
}

/// Builds a request for a kind of input that the client has declared.
fn build_input_request(call: &Call) -> Option<Value> {
    let capabilities = call.get_meta(meta_key::CLIENT_CAPABILITIES);
    let modes = capabilities["elicitation"].as_object();
    if modes.is_some_and(|modes| modes.contains_key("form") || !modes.contains_key("url")) {
        let properties = json!({"confirm": {"type": "boolean", "default": true}});
        let schema = json!({"type": "object", "properties": properties});
        let params =
            json!({"mode": "form", "message": "Continue the task?", "requestedSchema": schema});
        return Some(json!({"method": method::ELICIT, "params": params}));
    }
    (capabilities["roots"].is_object()).then(|| json!({"method": method::ROOTS_LIST}))
}

fn create_task_layer(name: &'static str, lifecycle: Lifecycle) -> Layer {
    let is_relevant = |call: &Call| match call.method() {
        method::TOOLS_CALL => has_tasks_capability(call),
        method::SUBSCRIPTIONS_LISTEN => !call.get_param("/notifications/taskIds").is_null(),
        name => name == method::DISCOVER || method::is_task_method(name),
    };
    Layer::from_name(name)
        .revisions(Revision::has_result_type)
        .when(is_relevant)
        .on_request(|call| {
            if call.method() == method::SUBSCRIPTIONS_LISTEN && !has_tasks_capability(call) {
                let mut response = json!({"jsonrpc": "2.0", "id": call.id()});
                reject_undeclared_client(call, &mut response);
                call.return_message(response);
            }
        })
        .on_message(move |call, message| match call.method() {
            _ if !is_response(message) => {}
            method::DISCOVER if message.contains("/result/capabilities") => {
                message["result"]["capabilities"]["extensions"][TASKS_EXTENSION] = json!({});
            }
            method::TOOLS_CALL if message["result"]["resultType"] == "complete" => {
                create_task(call, &mut message["result"], lifecycle);
            }
            name if method::is_task_method(name) => serve_task_method(call, message, lifecycle),
            _ => {}
        })
        .on_head(|call, head| {
            let status = call.exchange_state["httpStatus"].as_u64();
            head.status = status.map_or(head.status, |status| status as u16);
        })
}

fn has_tasks_capability(call: &Call) -> bool {
    call.get_meta(meta_key::CLIENT_CAPABILITIES)["extensions"][TASKS_EXTENSION].is_object()
}

fn create_task(call: &mut Call, result: &mut Value, lifecycle: Lifecycle) {
    let id = uuid::Uuid::new_v4().to_string();
    let created_ms = SystemTime::UNIX_EPOCH
        .elapsed()
        .unwrap_or_default()
        .as_millis() as u64;
    call.state[&id] = json!({
        "createdMs": created_ms,
        "pollCount": 0,
        "input": build_input_request(call),
        "result": result.take(),
    });
    *result = describe_task(call, &id, lifecycle).unwrap_or_default();
    result["resultType"] = TASK_RESULT_TYPE.into();
    evict_oldest(&mut call.state);
}

fn serve_task_method(call: &mut Call, response: &mut Value, lifecycle: Lifecycle) {
    let id = call
        .get_param("/taskId")
        .as_str()
        .unwrap_or_default()
        .to_owned();
    let is_known = call.state[&id].is_object();
    // A backend that has tasks of its own reports only the unknown id.
    match response["error"]["code"].as_i64() {
        Some(code::METHOD_NOT_FOUND) => {}
        Some(code::INVALID_PARAMS) if is_known => {}
        _ => return,
    }
    call.exchange_state["httpStatus"] = 200.into();
    if !has_tasks_capability(call) {
        return reject_undeclared_client(call, response);
    } else if !is_known {
        return response.set_error(code::INVALID_PARAMS, "the task is unknown");
    }
    let has_input = call.get_param("/inputResponses").get(INPUT_KEY).is_some();
    let name = call.method().to_owned();
    if name == method::TASKS_GET {
        let poll_count = &mut call.state[&id]["pollCount"];
        *poll_count = (poll_count.as_u64().unwrap_or_default() + 1).into();
    }
    let Some(task) = describe_task(call, &id, lifecycle) else {
        return response.set_error(code::INVALID_PARAMS, "the task has expired");
    };
    let stored = &mut call.state[&id];
    match name.as_str() {
        method::TASKS_GET => return response.set_result(task),
        method::TASKS_UPDATE if has_input && stored["answeredAtPoll"].is_null() => {
            stored["answeredAtPoll"] = stored["pollCount"].clone();
        }
        method::TASKS_CANCEL if stored["terminal"].is_null() => {
            stored["terminal"] = json!({"status": "cancelled"});
        }
        _ => {}
    }
    response.set_result(json!({"resultType": "complete"}));
}

/// Returns the task's current state as a result of `tasks/get`, or `None` if it has expired.
fn describe_task(call: &mut Call, id: &str, lifecycle: Lifecycle) -> Option<Value> {
    let stored = &call.state[id];
    let created = SystemTime::UNIX_EPOCH + Duration::from_millis(stored["createdMs"].as_u64()?);
    let is_new = call.method() == method::TOOLS_CALL;
    let progress = TaskProgress {
        poll_count: stored["pollCount"].as_u64()?,
        answered_at_poll: stored["answeredAtPoll"].as_u64(),
        age: (created.elapsed().ok().filter(|_| !is_new)).unwrap_or_default(),
        input_request: &stored["input"],
    };
    let members = match &stored["terminal"] {
        Value::Null => lifecycle(call, &progress)?,
        terminal => terminal.clone(),
    };
    let format_time = |time| humantime::format_rfc3339_millis(time).to_string();
    let mut task = json!({
        "resultType": "complete",
        "taskId": id,
        "status": "working",
        "createdAt": format_time(created),
        "lastUpdatedAt": format_time(created + progress.age),
        "ttlMs": TTL.as_millis() as u64,
        "pollIntervalMs": POLL_INTERVAL.as_millis() as u64,
    });
    task.as_object_mut()?.extend(members.as_object()?.clone());
    if task["status"] == "completed" {
        task["result"] = stored["result"].clone();
    }
    if let Some(info) = stored["result"]["_meta"].get(meta_key::SERVER_INFO) {
        task["_meta"] = json!({meta_key::SERVER_INFO: info});
    }
    if task["status"] != "working" && task["status"] != "input_required" {
        call.state[id]["terminal"] = members;
    }
    Some(task)
}

fn reject_undeclared_client(call: &mut Call, response: &mut Value) {
    let message = format!("the client did not declare the extension {TASKS_EXTENSION}");
    response.set_error(code::MISSING_CLIENT_CAPABILITY, &message);
    response["error"]["data"]["requiredCapabilities"]["extensions"][TASKS_EXTENSION] = json!({});
    call.exchange_state["httpStatus"] = 400.into();
}
