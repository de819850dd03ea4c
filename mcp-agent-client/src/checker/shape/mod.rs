//! The shape of each server message in each revision, validated on its JSON alone.
//!
//! ```
//! use mcp_agent_client::checker::shape;
//! use serde_json::json;
//! use shared_protocol::Revision;
//!
//! let request = json!({"method": "tools/list"});
//! let reply = json!({"result": {"tools": [{"name": "add", "inputSchema": null}]}});
//! let result = shape::validate_message(Revision::V2025_06_18, &reply, Some(&request));
//! assert_eq!(result.mismatches[0].pointer, "/result/tools/0/inputSchema");
//! ```

mod clauses;
mod input;
mod messages;
mod model;
mod parts;
mod tasks;
mod walk;

use serde_json::Value;
use shared_protocol::Revision;
use shared_protocol::conformance::rules::shape;
use shared_protocol::mcp::{TASK_RESULT_TYPE, method};

pub(super) use clauses::OFFICIAL_PREFIX;
use model::{Field, Shape};
pub use model::{Mismatch, ShapeResult};
use walk::ShapeWalker;

/// The log levels, least severe first.
pub(super) const LOG_LEVELS: [&str; 8] = [
    "debug",
    "info",
    "notice",
    "warning",
    "error",
    "critical",
    "alert",
    "emergency",
];

/// Validates a server's `message`. For a response, `request` selects the shape of the result.
///
/// The JSON-RPC envelope, and methods that `revision` does not define, are not validated.
pub fn validate_message(
    revision: Revision,
    message: &Value,
    request: Option<&Value>,
) -> ShapeResult {
    let mut walker = ShapeWalker::new(revision);
    if let Some(method) = message["method"].as_str() {
        if let Some(found) = Field::find(messages::NOTIFICATIONS, method, revision) {
            walker.visit_message(&shape::NOTIFICATION, &found.shape, message);
        } else if let Some(found) = Field::find(input::REQUESTS, method, revision) {
            walker.visit_message(&shape::REQUEST, &found.shape, message);
        }
    } else if let Some(code) = message["error"]["code"].as_i64() {
        if let Some(found) = Field::find(messages::ERRORS, &code.to_string(), revision) {
            walker.visit_member(&shape::ERROR_DATA, &found.shape, message, "error");
        }
    } else if message["result"].is_object() {
        let shape = select_result_shape(revision, &message["result"], request);
        walker.visit_member(&shape::OTHER_RESULT, shape, message, "result");
    }
    walker.result
}

/// Whether `revision` allows a server to send this request or notification.
pub(super) fn is_server_method(revision: Revision, method: &str) -> bool {
    let tables = [messages::NOTIFICATIONS, input::REQUESTS];
    (tables.iter()).any(|table| Field::find(table, method, revision).is_some())
}

fn select_result_shape(
    revision: Revision,
    result: &Value,
    request: Option<&Value>,
) -> &'static Shape {
    let request = request.unwrap_or(&Value::Null);
    let method = request["method"].as_str().unwrap_or_default();
    let is_task = request["params"].get("task").is_some() && result.get("task").is_some();
    match result["resultType"].as_str() {
        Some("input_required") if revision.has_result_type() => &messages::INPUT_REQUIRED,
        Some(TASK_RESULT_TYPE) if revision.has_extensions() => match method {
            method::TOOLS_CALL => &tasks::CREATED_TASK,
            // Another rule reports the `resultType`.
            _ => &model::ANY,
        },
        Some(other) if revision.has_result_type() && other != "complete" => &messages::ANY_RESULT,
        _ if is_task && !revision.has_result_type() => &messages::CREATED_TASK,
        _ => Field::find(messages::RESULTS, method, revision)
            .map_or(&messages::ANY_RESULT, |found| &found.shape),
    }
}
