//! Faults that violate the rules on tasks.

use shared_protocol::conformance::rules::tasks::*;

use super::support::*;

const TOOL: &str = "wait_as_task";
const RELATED_ID: &str = "/_meta/io.modelcontextprotocol~1related-task/taskId";

pub(super) fn create_faults() -> Vec<Layer> {
    vec![
        create_fault(&IGNORED, [Method::TOOLS_CALL])
            .description("Rejects a task-augmented call although tasks are not declared")
            .on_request(|call| {
                if call.get_param("/task").is_object() {
                    call.return_error(code::INTERNAL_ERROR, "Tasks are not supported")
                }
            }),
        create_task_fault(&UNKNOWN).description("Returns -32603 for an unknown task"),
        create_task_fault(&REQUIRED).description("Runs a tool that requires a task without one"),
        create_task_fault(&FORBIDDEN).description("Accepts a task for a tool that forbids tasks"),
        create_task_fault(&CREATED).description("Omits created tasks from tasks/list"),
        create_task_fault(&CANCELLED).description("Accepts the cancellation of a finished task"),
        create_task_fault(&TIMESTAMPS).description("Sends task timestamps as MM/DD/YYYY"),
        create_task_fault(&NO_RELATED_TASK_META)
            .description("Repeats the task id in the `_meta` of tasks/get"),
        create_task_fault(&RELATED_TASK_META)
            .description("Omits the task id from the `_meta` of tasks/result"),
    ]
}

/// The reference server has no tasks, so these faults implement them.
fn create_task_fault(rule: &'static Rule) -> Layer {
    Layer::from_rule(rule)
        .revisions(|revision| revision == Revision::V2025_11_25)
        .on_request(move |call| handle_request(call, rule))
        .on_result(declare_tasks)
}

fn declare_tasks(call: &mut Call, result: &mut Value) {
    if call.method() == method::INITIALIZE {
        let tasks = json!({"list": {}, "cancel": {}, "requests": {"tools": {"call": {}}}});
        result.set("/capabilities/tasks", tasks);
    }
    let tool = json!({
        "name": TOOL,
        "inputSchema": {"type": "object"},
        "annotations": {"readOnlyHint": true},
        "execution": {"taskSupport": "required"},
    });
    result.push("/tools", tool);
}

/// Implements tasks, violating only `rule`. The layer state maps task ids to tasks, which stay
/// `working` until cancelled.
fn handle_request(call: &mut Call, rule: &Rule) {
    let id = call.get_param("/taskId").as_str();
    let id = id.unwrap_or_default().to_owned();
    let mut task = call.state[&id].clone();
    let unknown_code = match rule == &UNKNOWN {
        true => code::INTERNAL_ERROR,
        false => code::INVALID_PARAMS,
    };
    match call.method() {
        method::TOOLS_CALL => call_tool(call, rule),
        "tasks/list" if call.get_param("/cursor").is_null() => {
            let tasks = call.state.as_object().filter(|_| rule != &CREATED);
            let listed = Vec::from_iter(tasks.into_iter().flat_map(|tasks| tasks.values()));
            call.return_result(json!({"tasks": listed}));
        }
        "tasks/list" | "tasks/get" | "tasks/cancel" | "tasks/result" if task.is_null() => {
            call.return_error(unknown_code, "Unknown task");
        }
        "tasks/get" => {
            if rule == &NO_RELATED_TASK_META {
                task.set(RELATED_ID, id);
            }
            call.return_result(task);
        }
        "tasks/cancel" if task["status"] == "working" || rule == &CANCELLED => {
            call.state[&id]["status"] = "cancelled".into();
            call.return_result(call.state[&id].clone());
        }
        "tasks/cancel" => call.return_error(code::INVALID_PARAMS, "The task has ended"),
        "tasks/result" if task["status"] == "working" => call.hang_connection(),
        "tasks/result" => {
            let mut result = create_text_result("Cancelled.");
            if rule != &RELATED_TASK_META {
                result.set(RELATED_ID, id);
            }
            call.return_result(result);
        }
        _ => {}
    }
}

fn call_tool(call: &mut Call, rule: &Rule) {
    match (call.name() == TOOL, call.get_param("/task").is_object()) {
        (true, true) => {
            let id = uuid::Uuid::new_v4().to_string();
            let time = match rule == &TIMESTAMPS {
                true => "01/12/2025".to_owned(),
                false => humantime::format_rfc3339(std::time::SystemTime::now()).to_string(),
            };
            let task = json!({
                "taskId": id, "status": "working", "createdAt": time, "lastUpdatedAt": time, "ttl": null,
            });
            call.state[id] = task.clone();
            call.return_result(json!({"task": task}));
        }
        (true, false) if rule == &REQUIRED => call.return_result(create_text_result("Done.")),
        (true, false) => call.return_error(code::METHOD_NOT_FOUND, "This tool runs only as a task"),
        (false, true) if rule != &FORBIDDEN => {
            call.return_error(code::METHOD_NOT_FOUND, "This tool does not run as a task")
        }
        (false, _) => {}
    }
}
