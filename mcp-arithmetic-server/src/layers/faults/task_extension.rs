//! Faults that violate the rules of the tasks extension.

use shared_protocol::conformance::rules::task_extension::*;
use shared_protocol::mcp::{TASK_RESULT_TYPE, TASKS_EXTENSION};

use super::support::*;

const GET: Method = Method::TASKS_GET;
const UPDATE: Method = Method::TASKS_UPDATE;
const CANCEL: Method = Method::TASKS_CANCEL;
const DECLARATION: &str = "/params/_meta/io.modelcontextprotocol~1clientCapabilities/extensions/io.modelcontextprotocol~1tasks";
const ID_PREFIX: &str = "task-";

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        create_task_fault(&ADVERTISED, [Method::DISCOVER])
            .description("Returns tasks without declaring the extension")
            .on_result(|_, result| result.remove("/capabilities/extensions")),
        create_task_fault(&CLIENT_DECLARED, [Method::TOOLS_CALL])
            .description("Returns a task to a client that does not declare the extension")
            .tool("slow_compute")
            .on_request(declare_extension),
        create_task_fault(&CAPABILITY_REQUIRED, [GET, UPDATE, CANCEL])
            .description("Serves the task methods to a client that does not declare the extension")
            .on_request(declare_extension),
        create_task_fault(&EXTENSION_NAMED, [GET, UPDATE, CANCEL])
            .description("Names another extension in error -32021")
            .on_error(|_, error| {
                let extensions = json!({"com.example/tasks": {}});
                error.replace("/data/requiredCapabilities/extensions", extensions)
            }),
        create_task_fault(&RESULT_TYPE, [GET])
            .description("Sets the `resultType` of tasks/get to `task`")
            .set_in_result("/resultType", TASK_RESULT_TYPE),
        create_state_fault(&STATE_SHAPE, |task| task.rename("/ttlMs", "ttl"))
            .description("Sends `ttl` instead of `ttlMs`"),
        create_task_fault(&UNGUESSABLE_ID, ANY_METHOD)
            .description("Numbers the tasks consecutively")
            .on_request(restore_task_id)
            .on_result(replace_task_id),
        create_task_fault(&RETRIEVABLE, [GET])
            .description("Does not find a task on its first tasks/get")
            .on_message(|call, message| {
                if let Some(id) = message["result"]["taskId"].as_str()
                    && std::mem::replace(&mut call.state[id], true.into()).is_null()
                {
                    message.set_error(code::INVALID_PARAMS, "Task not found");
                }
            }),
        create_state_fault(&STATUS_PAYLOAD, |task| task.remove("/result"))
            .description("Omits the `result` of a completed task"),
        create_task_fault(&TERMINAL_STATUS, [GET, CANCEL])
            .description("Changes a completed task to `cancelled`")
            .on_result(|call, result| {
                let id = call.get_param("/taskId").to_string();
                if call.method() == method::TASKS_CANCEL {
                    call.state[id] = true.into();
                } else if call.state[id] == true {
                    result.set("/status", "cancelled");
                }
            }),
        create_state_fault(&TOOL_ERROR_COMPLETED, |task| {
            if task["status"] == "completed" {
                fail_task(task);
                task["statusMessage"] = "The tool failed".into();
                task["result"]["isError"] = true.into();
            }
        })
        .description("Reports a tool error as a failed task"),
        create_state_fault(&FAILURE_MESSAGE, |task| {
            if task["status"] == "completed" {
                fail_task(task);
                task.remove("/result");
            }
        })
        .description("Fails each task without a `statusMessage`"),
        create_task_fault(&INPUT_KEY_UNIQUE, [GET])
            .description("Sends a different input request under the same key on each poll")
            .on_result(|call, task| {
                let requests = task.get_mut("inputRequests").and_then(Value::as_object_mut);
                for request in requests
                    .into_iter()
                    .flat_map(|requests| requests.values_mut())
                {
                    request.replace("/params/message", format!("Question {}", call.match_count));
                }
            }),
        create_task_fault(&UNKNOWN_INPUT_IGNORED, [GET, UPDATE])
            .description("Rejects an input response whose key was never issued")
            .on_message(reject_unknown_keys),
        create_task_fault(&CANCEL_ACKNOWLEDGED, [GET, CANCEL])
            .description("Rejects each cancellation, and reports the task as still working")
            .on_message(|call, message| {
                if call.method() == method::TASKS_CANCEL && message.contains("/result") {
                    message.set_error(code::INTERNAL_ERROR, "Tasks cannot be cancelled");
                } else if message["result"]["status"] == "cancelled" {
                    message.set("/result/status", "working");
                }
            }),
        create_task_fault(&EMPTY_ACKNOWLEDGMENT, [CANCEL])
            .description("Returns the task's status from tasks/cancel")
            .set_in_result("/status", "cancelled"),
        create_task_fault(&GET_UNKNOWN, [GET])
            .description("Returns -32603 from tasks/get for an unknown task")
            .on_error(|_, error| replace_code(error, code::INVALID_PARAMS, code::INTERNAL_ERROR)),
        create_task_fault(&CHANGE_UNKNOWN, [UPDATE, CANCEL])
            .description("Acknowledges the update or cancellation of an unknown task")
            .on_message(|call, reply| {
                if reply["error"]["code"] == code::INVALID_PARAMS {
                    replace_error(call, reply, json!({}))
                }
            }),
        create_task_fault(&NAME_HEADER, [GET])
            .description("Ignores the Mcp-Name header of tasks/get")
            .on_request(Call::mirror_headers),
        create_task_fault(&SUBSCRIPTION_CAPABILITY, [Method::SUBSCRIPTIONS_LISTEN])
            .description("Accepts `taskIds` from a client that does not declare the extension")
            .on_request(declare_extension),
        create_task_fault(&ONLY_SUBSCRIBED, [Method::SUBSCRIPTIONS_LISTEN])
            .description("Sends the state of a task that the client did not subscribe to")
            .on_params(Method::TASK_UPDATED, |_, task| {
                task.set("/taskId", uuid::Uuid::new_v4().to_string())
            }),
    ]
}

fn create_task_fault(rule: &'static Rule, methods: impl Into<Vec<Method>>) -> Layer {
    create_fixture_fault(rule, methods).revisions(Revision::has_extensions)
}

/// Creates a fault that edits each result of `tasks/get`.
fn create_state_fault(rule: &'static Rule, edit: fn(&mut Value)) -> Layer {
    create_task_fault(rule, [GET]).on_result(move |_, task| edit(task))
}

fn declare_extension(call: &mut Call) {
    let capabilities = &call.get_param("/_meta")[meta_key::CLIENT_CAPABILITIES];
    if capabilities.is_object() && capabilities["extensions"][TASKS_EXTENSION].is_null() {
        call.edit_request().set(DECLARATION, json!({}));
    }
}

fn fail_task(task: &mut Value) {
    task["status"] = "failed".into();
    task["error"] = json!({"code": code::INTERNAL_ERROR, "message": "The tool failed"});
}

/// The layer state is the list of the backend's ids, and an id's index replaces it.
fn replace_task_id(call: &mut Call, result: &mut Value) {
    let Some(id) = result.get_mut("taskId") else {
        return;
    };
    let mut ids = call.state.as_array().cloned().unwrap_or_default();
    let index = ids.iter().position(|known| known == id).unwrap_or_else(|| {
        ids.push(id.clone());
        ids.len() - 1
    });
    call.state = ids.into();
    *id = format!("{ID_PREFIX}{index}").into();
}

fn restore_task_id(call: &mut Call) {
    let id = call.get_param("/taskId").as_str();
    // Editing the id also updates `Mcp-Name`, which would hide a mismatch from the backend.
    let header = call.headers.get(headers::NAME);
    let id = id.filter(|id| header.is_none_or(|header| header == id));
    if let Some(index) = id.and_then(|id| id.strip_prefix(ID_PREFIX)?.parse::<usize>().ok())
        && let Some(id) = call.state.get(index).cloned()
    {
        call.edit_request().set("/params/taskId", id);
    }
}

/// The layer state has each key that `tasks/get` has returned.
fn reject_unknown_keys(call: &mut Call, reply: &mut Value) {
    for (key, _) in reply["result"]["inputRequests"]
        .as_object()
        .into_iter()
        .flatten()
    {
        call.state[key] = true.into();
    }
    let responses = call.get_param("/inputResponses").as_object().cloned();
    if reply.contains("/result")
        && responses
            .iter()
            .flatten()
            .any(|(key, _)| call.state[key].is_null())
    {
        reply.set_error(code::INVALID_PARAMS, "Unknown input key");
    }
}
