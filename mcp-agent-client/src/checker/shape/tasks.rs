//! The messages of the tasks extension.

use shared_protocol::conformance::rules::shape;
use shared_protocol::conformance::rules::task_extension::{STATE_SHAPE, STATUS_PAYLOAD};

use super::input::INPUT_REQUEST;
use super::messages::TYPED;
use super::model::Shape::{self, *};
use super::model::*;
use super::parts::{NOTIFICATION_META, RESULT_META, TASK, TOOL_OUTPUT};

pub(super) const CREATED_TASK: Shape = WithRule(&STATE_SHAPE, &object!(RESULT_META, TASK;));
pub(super) const RETRIEVED_TASK: Shape = WithRule(
    &STATE_SHAPE,
    &Constrained(
        &object!(TYPED, RESULT_META, TASK, PAYLOADS;),
        PAYLOAD_PRESENT,
    ),
);
pub(super) const NOTIFIED_TASK: Shape = WithRule(
    &STATE_SHAPE,
    &Constrained(
        &object!(NOTIFICATION_META, TASK, PAYLOADS;),
        PAYLOAD_PRESENT,
    ),
);

const PAYLOADS: Fields = &[
    optional(
        "inputRequests",
        WithRule(&shape::INPUT_REQUIRED, &Map(&INPUT_REQUEST)),
    ),
    optional(
        "result",
        WithRule(&shape::TOOLS_CALL, &object!(TOOL_OUTPUT;)),
    ),
    optional(
        "error",
        WithRule(
            &STATUS_PAYLOAD,
            &object!(required("code", INTEGER), required("message", TEXT)),
        ),
    ),
];

const PAYLOAD_PRESENT: &[Clause] = &[Clause(
    &STATUS_PAYLOAD,
    "the `inputRequests`, `result` or `error` that the status requires",
    |task| match task["status"].as_str() {
        Some("input_required") => task["inputRequests"].is_object(),
        Some("completed") => task["result"].is_object(),
        Some("failed") => task["error"].is_object(),
        _ => true,
    },
)];
