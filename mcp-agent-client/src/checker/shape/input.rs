//! The shapes of input requests, as server requests or inside an `input_required` result.

use shared_protocol::Revision::*;
use shared_protocol::mcp::method;

use super::clauses::URI;
use super::model::Shape::{self, *};
use super::model::*;
use super::parts::*;

#[rustfmt::skip]
pub(super) const REQUESTS: Fields = &[
    case(method::PING, NO_PARAMS).until(V2025_11_25),
    case(method::ROOTS_LIST, NO_PARAMS).until(V2025_11_25),
    case(method::CREATE_MESSAGE, SAMPLING_REQUEST).until(V2025_11_25),
    case(method::ELICIT, ELICITATION_REQUEST).since(V2025_06_18).until(V2025_11_25),
    case("tasks/get", TASK_REQUEST).only(V2025_11_25),
    case("tasks/result", TASK_REQUEST).only(V2025_11_25),
    case("tasks/cancel", TASK_REQUEST).only(V2025_11_25),
    case("tasks/list", object!(
        optional("params", object!(REQUEST_META; optional("cursor", TEXT)))
    )).only(V2025_11_25),
];

pub(super) const INPUT_REQUEST: Shape = Tagged(
    "method",
    &[&[
        case(method::ELICIT, ELICITATION_REQUEST),
        case(method::CREATE_MESSAGE, SAMPLING_REQUEST),
        case(method::ROOTS_LIST, NO_PARAMS),
    ]],
);

pub(super) const CLIENT_CAPABILITIES: Shape = object!(
    optional("roots", OBJECT),
    optional(
        "sampling",
        object!(optional("context", OBJECT), optional("tools", OBJECT))
    ),
    optional(
        "elicitation",
        object!(optional("form", OBJECT), optional("url", OBJECT))
    ),
    optional("experimental", Map(&OBJECT)),
    optional("extensions", Map(&OBJECT)),
);

pub(super) const URL_ELICITATION: Shape = object!(REQUEST_META, TASK_OPTION;
    required("mode", Enum(&["url"])),
    required("message", TEXT),
    required("url", URI),
    required("elicitationId", TEXT).until(V2025_11_25),
);

const NO_PARAMS: Shape = object!(optional("params", object!(REQUEST_META;)));
const TASK_REQUEST: Shape = object!(required("params", object!(required("taskId", TEXT))));
const TASK_OPTION: Fields =
    &[optional("task", object!(optional("ttl", INTEGER))).only(V2025_11_25)];

const SAMPLING_REQUEST: Shape = object!(required("params", SAMPLING));
const SAMPLING: Shape = object!(REQUEST_META, TASK_OPTION;
    required("messages", List(&SAMPLING_MESSAGE)),
    required("maxTokens", INTEGER),
    optional("systemPrompt", TEXT),
    optional("includeContext", Enum(&["none", "thisServer", "allServers"])),
    optional("temperature", NUMBER),
    optional("stopSequences", TEXTS),
    optional("metadata", OBJECT),
    optional("modelPreferences", MODEL_PREFERENCES),
    optional("tools", List(&TOOL)).since(V2025_11_25),
    optional("toolChoice", object!(optional("mode", Enum(&["auto", "required", "none"])))).since(V2025_11_25),
);
const MODEL_PREFERENCES: Shape = object!(
    optional("hints", List(&object!(optional("name", TEXT)))),
    optional("costPriority", PRIORITY),
    optional("speedPriority", PRIORITY),
    optional("intelligencePriority", PRIORITY),
);
const SAMPLING_MESSAGE: Shape = object!(
    required("role", ROLE),
    required("content", SAMPLING_CONTENT).until(V2025_06_18),
    required(
        "content",
        Either(&[SAMPLING_CONTENT, List(&SAMPLING_CONTENT)])
    )
    .since(V2025_11_25),
    optional("_meta", OBJECT).since(V2025_11_25),
);
const SAMPLING_CONTENT: Shape = Tagged("type", &[MEDIA, TOOL_TURNS]);
const TOOL_TURNS: Fields = &[
    case("tool_use", TOOL_USE).since(V2025_11_25),
    case(
        "tool_result",
        object!(META, TOOL_OUTPUT; required("toolUseId", TEXT)),
    )
    .since(V2025_11_25),
];
const TOOL_USE: Shape = object!(META;
    required("id", TEXT),
    required("name", TEXT),
    required("input", OBJECT),
);

const ELICITATION_REQUEST: Shape = object!(
    required("params", FORM_ELICITATION).until(V2025_06_18),
    required("params", Either(&[FORM_ELICITATION, URL_ELICITATION])).since(V2025_11_25),
);
const FORM_ELICITATION: Shape = object!(REQUEST_META, TASK_OPTION;
    optional("mode", Enum(&["form"])).since(V2025_11_25),
    required("message", TEXT),
    required("requestedSchema", object!(DIALECT;
        OBJECT_TYPE,
        required("properties", Map(&Tagged("type", &[FORM_FIELDS]))),
        optional("required", TEXTS),
    )),
);
const FORM_FIELDS: Fields = &[
    case("string", Either(&[STRING_FIELD, ENUM_FIELD])).until(V2025_06_18),
    case(
        "string",
        Either(&[STRING_FIELD, ENUM_FIELD, TITLED_ENUM_FIELD]),
    )
    .since(V2025_11_25),
    case("number", NUMBER_FIELD),
    case("integer", NUMBER_FIELD),
    case("boolean", object!(LABELED; optional("default", BOOLEAN))),
    case("array", MULTI_SELECT_FIELD).since(V2025_11_25),
];
const LABELED: Fields = &[optional("title", TEXT), optional("description", TEXT)];
const DEFAULT_TEXT: Fields = &[optional("default", TEXT).since(V2025_11_25)];
const STRING_FIELD: Shape = object!(LABELED, DEFAULT_TEXT;
    optional("minLength", INTEGER),
    optional("maxLength", INTEGER),
    optional("format", Enum(&["email", "uri", "date", "date-time"])),
);
const ENUM_FIELD: Shape = object!(LABELED, DEFAULT_TEXT;
    required("enum", TEXTS),
    optional("enumNames", TEXTS).until(V2025_06_18),
);
const TITLED_ENUM_FIELD: Shape = object!(LABELED, DEFAULT_TEXT; required("oneOf", OPTIONS));
const OPTIONS: Shape = List(&object!(required("const", TEXT), required("title", TEXT)));
const NUMBER_FIELD: Shape = object!(LABELED;
    optional("minimum", NUMBER),
    optional("maximum", NUMBER),
    optional("default", NUMBER).since(V2025_11_25),
);
const MULTI_SELECT_FIELD: Shape = object!(LABELED;
    required("items", Either(&[
        object!(required("type", Enum(&["string"])), required("enum", TEXTS)),
        object!(required("anyOf", OPTIONS)),
    ])),
    optional("minItems", INTEGER),
    optional("maxItems", INTEGER),
    optional("default", TEXTS),
);
