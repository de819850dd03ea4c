//! The shapes that several messages share.

use shared_protocol::Revision::*;
use shared_protocol::mcp::meta_key;

use super::clauses::{self, BASE64, ICON_SIZE, ICON_SOURCE, MIME_TYPE, TASK_TIME, TIMESTAMP, URI};
use super::model::Shape::{self, *};
use super::model::*;

pub(super) const ID: Shape = Scalar("a string or an integer", |id| {
    id.is_string() || is_integer(id)
});
pub(super) const PRIORITY: Shape = Scalar("a number from 0 to 1", |priority| {
    priority.as_f64().is_some_and(|p| (0.0..=1.0).contains(&p))
});
pub(super) const ROLE: Shape = Enum(&["user", "assistant"]);

/// The `_meta` field from revision `$first` on. The rules on its keys depend on the revision.
macro_rules! meta {
    ($first:ident, $shape:expr) => {
        &[
            optional("_meta", $shape).since($first).until(V2025_03_26),
            optional("_meta", Keys(&$shape, clauses::EARLY_META_KEYS)).only(V2025_06_18),
            optional(
                "_meta",
                Keys(
                    &Constrained(&$shape, clauses::TRACE_CONTEXT),
                    clauses::META_KEYS,
                ),
            )
            .since(V2025_11_25),
        ]
    };
}

pub(super) const META: Fields = meta!(V2025_06_18, OBJECT);
pub(super) const RESULT_META: Fields = meta!(
    V2024_11_05,
    object!(optional(meta_key::SERVER_INFO, IMPLEMENTATION).since(V2026_07_28))
);
pub(super) const NOTIFICATION_META: Fields = meta!(
    V2024_11_05,
    object!(optional(meta_key::SUBSCRIPTION_ID, ID).since(V2026_07_28))
);
pub(super) const REQUEST_META: Fields = meta!(
    V2024_11_05,
    object!(optional("progressToken", ID).until(V2025_11_25))
);

const NAMED: Fields = &[
    required("name", TEXT),
    optional("title", TEXT).since(V2025_06_18),
];
const DESCRIBED: Fields = &[optional("description", TEXT)];
const ICONS: Fields = &[optional("icons", List(&ICON)).since(V2025_11_25)];
const ICON: Shape = object!(
    required("src", ICON_SOURCE),
    optional("mimeType", MIME_TYPE),
    optional("sizes", List(&ICON_SIZE)),
    optional("theme", Enum(&["light", "dark"])),
);
const ANNOTATED: Fields = &[optional(
    "annotations",
    object!(
        optional("audience", List(&ROLE)),
        optional("priority", PRIORITY),
        optional("lastModified", TIMESTAMP).since(V2025_06_18),
    ),
)];

pub(super) const IMPLEMENTATION: Shape = object!(NAMED, ICONS;
    required("version", TEXT),
    optional("description", TEXT).since(V2025_11_25),
    optional("websiteUrl", clauses::WEBSITE_URL).since(V2025_11_25),
);

pub(super) const CAPABILITIES: Shape = Constrained(
    &object!(
        optional("tools", object!(LIST_CHANGED;)),
        optional("prompts", object!(LIST_CHANGED;)),
        optional(
            "resources",
            object!(LIST_CHANGED; optional("subscribe", BOOLEAN))
        ),
        optional("logging", OBJECT),
        optional("completions", OBJECT).since(V2025_03_26),
        optional("tasks", TASKS_CAPABILITY).only(V2025_11_25),
        optional("experimental", Map(&OBJECT)),
        optional("extensions", Map(&OBJECT)).since(V2026_07_28),
    ),
    clauses::EXTENSION_NAMES,
);
const LIST_CHANGED: Fields = &[optional("listChanged", BOOLEAN)];
const TASKS_CAPABILITY: Shape = object!(
    optional("list", OBJECT),
    optional("cancel", OBJECT),
    optional(
        "requests",
        object!(optional("tools", object!(optional("call", OBJECT))))
    ),
);

pub(super) const TOOL: Shape = object!(NAMED, DESCRIBED, ICONS, META;
    required("inputSchema", object!(DIALECT, SCHEMA_MEMBERS; OBJECT_TYPE)),
    optional("outputSchema", object!(DIALECT, SCHEMA_MEMBERS; OBJECT_TYPE.until(V2025_11_25))).since(V2025_06_18),
    optional("annotations", TOOL_ANNOTATIONS).since(V2025_03_26),
    optional("execution", object!(optional("taskSupport", TASK_SUPPORT))).only(V2025_11_25),
);
pub(super) const OBJECT_TYPE: Field = required("type", Enum(&["object"]));
pub(super) const DIALECT: Fields = &[optional("$schema", TEXT).since(V2025_11_25)];
const SCHEMA_MEMBERS: Fields = &[
    optional("properties", Map(&OBJECT)).until(V2025_11_25),
    optional("required", TEXTS).until(V2025_11_25),
];
const TOOL_ANNOTATIONS: Shape = object!(
    optional("title", TEXT),
    optional("readOnlyHint", BOOLEAN),
    optional("destructiveHint", BOOLEAN),
    optional("idempotentHint", BOOLEAN),
    optional("openWorldHint", BOOLEAN),
);
const TASK_SUPPORT: Shape = Enum(&["forbidden", "optional", "required"]);

pub(super) const TOOL_OUTPUT: Fields = &[
    required("content", List(&CONTENT)),
    optional("isError", BOOLEAN),
    optional("structuredContent", OBJECT)
        .since(V2025_06_18)
        .until(V2025_11_25),
];

pub(super) const RESOURCE: Shape = object!(NAMED, DESCRIBED, ICONS, ANNOTATED, META, LOCATED;
    optional("size", INTEGER),
);
pub(super) const TEMPLATE: Shape = object!(NAMED, DESCRIBED, ICONS, ANNOTATED, META;
    required("uriTemplate", clauses::URI_TEMPLATE),
    optional("mimeType", MIME_TYPE),
);
pub(super) const RESOURCE_CONTENTS: Shape = Constrained(
    &Either(&[
        object!(LOCATED, META; required("text", TEXT)),
        object!(LOCATED, META; required("blob", BASE64)),
    ]),
    clauses::TEXT_OR_BLOB,
);
const LOCATED: Fields = &[required("uri", URI), optional("mimeType", MIME_TYPE)];

pub(super) const PROMPT: Shape = object!(NAMED, DESCRIBED, ICONS, META;
    optional("arguments", List(&object!(NAMED, DESCRIBED; optional("required", BOOLEAN)))),
);

/// The text, image and audio blocks, with the given shapes for `mimeType`.
macro_rules! media {
    ($image_type:ident, $audio_type:ident) => {
        &[
            case("text", object!(ANNOTATED, META; required("text", TEXT))),
            case("image", object!(ANNOTATED, META, DATA; required("mimeType", clauses::$image_type))),
            case("audio", object!(ANNOTATED, META, DATA; required("mimeType", clauses::$audio_type)))
                .since(V2025_03_26),
        ]
    };
}

pub(super) const CONTENT: Shape = Tagged("type", &[MEDIA, REFERENCES]);
pub(super) const MEDIA: Fields = media!(IMAGE_TYPE, AUDIO_TYPE);
/// Only the page on prompts requires a valid MIME type.
pub(super) const PROMPT_CONTENT: Shape = Tagged(
    "type",
    &[media!(PROMPT_IMAGE_TYPE, PROMPT_AUDIO_TYPE), REFERENCES],
);
const DATA: Fields = &[required("data", BASE64)];
const REFERENCES: Fields = &[
    case(
        "resource",
        object!(ANNOTATED, META; required("resource", RESOURCE_CONTENTS)),
    ),
    case("resource_link", RESOURCE).since(V2025_06_18),
];

pub(super) const TASK: Fields = &[
    required("taskId", TEXT),
    required(
        "status",
        Enum(&[
            "working",
            "input_required",
            "completed",
            "failed",
            "cancelled",
        ]),
    ),
    optional("statusMessage", TEXT),
    required("createdAt", TASK_TIME),
    required("lastUpdatedAt", TASK_TIME),
    required("ttl", TASK_TTL).only(V2025_11_25),
    optional("pollInterval", INTEGER).only(V2025_11_25),
    required("ttlMs", TASK_TTL).since(V2026_07_28),
    optional("pollIntervalMs", INTEGER).since(V2026_07_28),
];
const TASK_TTL: Shape = Scalar("an integer or null", |ttl| ttl.is_null() || is_integer(ttl));
