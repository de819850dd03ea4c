//! A server's results, notifications and errors.

use shared_protocol::Revision::*;
use shared_protocol::conformance::rules::{caching, shape};
use shared_protocol::mcp::{meta_key, method};

use super::clauses::{self, URI};
use super::input::{CLIENT_CAPABILITIES, INPUT_REQUEST, URL_ELICITATION};
use super::model::Shape::{self, *};
use super::model::*;
use super::parts::*;

/// `result!(RULE: GROUP; field)`: a result that is validated under its own rule.
macro_rules! result {
    ($rule:ident $(: $($group:ident),+)?; $($field:expr),* $(,)?) => {
        WithRule(&shape::$rule, &object!(TYPED, RESULT_META $($(, $group)+)?; $($field),*))
    };
}

/// `params!(field)`: a notification that needs parameters.
macro_rules! params {
    ($($field:expr),*) => {
        object!(required("params", object!(NOTIFICATION_META; $($field),*)))
    };
}

#[rustfmt::skip]
pub(super) const RESULTS: Fields = &[
    case(method::INITIALIZE, result!(INITIALIZE: SERVER_DESCRIPTION;
        required("protocolVersion", TEXT),
        required("serverInfo", IMPLEMENTATION),
    )).until(V2025_11_25),
    case(method::DISCOVER, result!(DISCOVER: SERVER_DESCRIPTION, CACHED;
        required("supportedVersions", TEXTS),
    )).since(V2026_07_28),
    case(method::TOOLS_LIST, result!(TOOLS_LIST: PAGED, CACHED; required("tools", List(&TOOL)))),
    case(method::TOOLS_CALL, result!(TOOLS_CALL: TOOL_OUTPUT;)),
    case(method::RESOURCES_LIST, result!(RESOURCES_LIST: PAGED, CACHED;
        required("resources", List(&RESOURCE)),
    )),
    case(method::RESOURCES_TEMPLATES_LIST, result!(TEMPLATES_LIST: PAGED, CACHED;
        required("resourceTemplates", List(&TEMPLATE)),
    )),
    case(method::RESOURCES_READ, result!(RESOURCES_READ: CACHED;
        required("contents", List(&RESOURCE_CONTENTS)),
    )),
    case(method::PROMPTS_LIST, result!(PROMPTS_LIST: PAGED, CACHED;
        required("prompts", List(&PROMPT)),
    )),
    case(method::PROMPTS_GET, result!(PROMPTS_GET;
        optional("description", TEXT),
        required("messages", List(&PROMPT_MESSAGE)),
    )),
    case(method::COMPLETE, result!(COMPLETION; required("completion", COMPLETION))),
    case(method::SUBSCRIPTIONS_LISTEN, result!(OTHER_RESULT;
        required("_meta", object!(required(meta_key::SUBSCRIPTION_ID, ID))),
    )).since(V2026_07_28),
    case("tasks/get", result!(OTHER_RESULT: TASK;)).only(V2025_11_25),
    case("tasks/cancel", result!(OTHER_RESULT: TASK;)).only(V2025_11_25),
    case("tasks/list", result!(OTHER_RESULT: PAGED;
        required("tasks", List(&object!(TASK;))),
    )).only(V2025_11_25),
    case(method::TASKS_GET, super::tasks::RETRIEVED_TASK).since(V2026_07_28),
];

pub(super) const ANY_RESULT: Shape = result!(OTHER_RESULT;);
pub(super) const CREATED_TASK: Shape = result!(OTHER_RESULT; required("task", object!(TASK;)));
pub(super) const INPUT_REQUIRED: Shape = WithRule(
    &shape::INPUT_REQUIRED,
    &Constrained(
        &object!(TYPED, RESULT_META;
            optional("inputRequests", Map(&INPUT_REQUEST)),
            optional("requestState", TEXT),
        ),
        clauses::INTERIM_RESULT,
    ),
);

#[rustfmt::skip]
pub(super) const NOTIFICATIONS: Fields = &[
    case(method::PROGRESS, params!(
        required("progressToken", ID),
        required("progress", NUMBER),
        optional("total", NUMBER),
        optional("message", TEXT).since(V2025_03_26)
    )),
    case(method::LOG_MESSAGE, params!(
        required("level", LOG_LEVEL),
        required("data", ANY),
        optional("logger", TEXT)
    )),
    case(method::CANCELLED, params!(
        required("requestId", ID).until(V2025_06_18),
        optional("requestId", ID).only(V2025_11_25),
        required("requestId", ID).since(V2026_07_28),
        optional("reason", TEXT)
    )),
    case(method::TOOLS_CHANGED, NO_PARAMS),
    case(method::PROMPTS_CHANGED, NO_PARAMS),
    case(method::RESOURCES_CHANGED, NO_PARAMS),
    case(method::RESOURCE_UPDATED, params!(required("uri", URI))),
    case(method::SUBSCRIPTIONS_ACKNOWLEDGED, params!(required("notifications", FILTER))).since(V2026_07_28),
    case(method::ELICITATION_COMPLETE, params!(required("elicitationId", TEXT))).only(V2025_11_25),
    case("notifications/tasks/status", object!(
        required("params", object!(NOTIFICATION_META, TASK;))
    )).only(V2025_11_25),
    case(method::TASK_UPDATED, object!(required("params", super::tasks::NOTIFIED_TASK))).since(V2026_07_28),
];

#[rustfmt::skip]
pub(super) const ERRORS: Fields = &[
    case("-32042", object!(required("data", object!(
        required("elicitations", List(&URL_ELICITATION)),
    )))).only(V2025_11_25),
    case("-32021", object!(required("data", object!(
        required("requiredCapabilities", CLIENT_CAPABILITIES),
    )))).since(V2026_07_28),
    case("-32022", object!(required("data", object!(
        required("supported", TEXTS),
        required("requested", TEXT),
    )))).since(V2026_07_28),
];

pub(super) const TYPED: Fields =
    &[required("resultType", WithRule(&shape::RESULT_TYPE, &RESULT_TYPE)).since(V2026_07_28)];
const RESULT_TYPE: Shape = Enum(&["complete", "input_required"]);
const PAGED: Fields = &[optional("nextCursor", TEXT)];
const CACHED: Fields = &[
    required("ttlMs", WithRule(&caching::TTL, &TTL)).since(V2026_07_28),
    required("cacheScope", WithRule(&caching::SCOPE, &SCOPE)).since(V2026_07_28),
];
const TTL: Shape = Scalar("an integer of 0 or more", |ttl| {
    is_integer(ttl) && ttl.as_f64() >= Some(0.0)
});
const SCOPE: Shape = Enum(&["public", "private"]);
const SERVER_DESCRIPTION: Fields = &[
    required("capabilities", CAPABILITIES),
    optional("instructions", TEXT),
];
const PROMPT_MESSAGE: Shape = object!(
    required("role", ROLE),
    required(
        "content",
        Constrained(&PROMPT_CONTENT, clauses::EMBEDDED_MIME_TYPE)
    ),
);
const COMPLETION: Shape = Constrained(
    &object!(
        required("values", TEXTS),
        optional("total", INTEGER),
        optional("hasMore", BOOLEAN),
    ),
    clauses::COMPLETION,
);
const NO_PARAMS: Shape = object!(optional("params", object!(NOTIFICATION_META;)));
const LOG_LEVEL: Shape = Enum(&super::LOG_LEVELS);
const FILTER: Shape = object!(
    optional("toolsListChanged", BOOLEAN),
    optional("promptsListChanged", BOOLEAN),
    optional("resourcesListChanged", BOOLEAN),
    optional("resourceSubscriptions", TEXTS),
);
