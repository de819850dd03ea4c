//! Constraints from the specification's prose, beyond a value's type.

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};
use jsonschema::formats;
use serde_json::Value;
use shared_protocol::conformance::rules::{
    caching, completion, content, input, meta, prompts, tasks,
};
use shared_protocol::mcp::meta_key;

use super::model::Shape::{self, Constrained};
use super::model::{Clause, TEXT};
use crate::checker::json::get_text;

/// The prefix of the `_meta` keys that the specification and its extensions define.
pub(in crate::checker) const OFFICIAL_PREFIX: &str = "io.modelcontextprotocol/";

macro_rules! constrained_text {
    ($rule:expr, $expected:literal, $is_satisfied:expr) => {
        Constrained(
            &TEXT,
            &[Clause(&$rule, $expected, |value| {
                $is_satisfied(get_text(value))
            })],
        )
    };
}

pub(super) const URI: Shape =
    constrained_text!(content::URI, "an absolute URI", formats::is_valid_uri);
pub(super) const URI_TEMPLATE: Shape = constrained_text!(
    content::URI_TEMPLATE,
    "a URI template",
    formats::is_valid_uri_template
);
pub(super) const BASE64: Shape = constrained_text!(content::BASE64, "base64", is_base64);
pub(super) const MIME_TYPE: Shape =
    constrained_text!(content::METADATA_FORMAT, "a MIME type", is_mime_type);
pub(super) const IMAGE_TYPE: Shape = constrained_text!(
    content::METADATA_FORMAT,
    "an image MIME type",
    is_image_type
);
pub(super) const AUDIO_TYPE: Shape = constrained_text!(
    content::METADATA_FORMAT,
    "an audio MIME type",
    is_audio_type
);
pub(super) const PROMPT_IMAGE_TYPE: Shape =
    constrained_text!(content::MIME_TYPE, "an image MIME type", is_image_type);
pub(super) const PROMPT_AUDIO_TYPE: Shape =
    constrained_text!(content::MIME_TYPE, "an audio MIME type", is_audio_type);
pub(super) const WEBSITE_URL: Shape = constrained_text!(
    content::METADATA_FORMAT,
    "an absolute URL",
    formats::is_valid_uri
);
pub(super) const TIMESTAMP: Shape =
    constrained_text!(content::TIMESTAMP, "an ISO 8601 time", is_timestamp);
pub(super) const TASK_TIME: Shape =
    constrained_text!(tasks::TIMESTAMPS, "an ISO 8601 time", is_timestamp);
pub(super) const ICON_SIZE: Shape =
    constrained_text!(content::ICON_SIZES, "WIDTHxHEIGHT or `any`", is_icon_size);
pub(super) const ICON_SOURCE: Shape = constrained_text!(
    content::ICON_SOURCE,
    "a web URL or a base64 `data:` URI",
    is_icon_source
);

pub(super) const TEXT_OR_BLOB: &[Clause] = &[Clause(
    &content::TEXT_OR_BLOB,
    "`text` or `blob`, not both",
    |contents| !(contents["text"].is_string() && contents["blob"].is_string()),
)];

pub(super) const EMBEDDED_MIME_TYPE: &[Clause] = &[Clause(
    &prompts::EMBEDDED_MIME_TYPE,
    "a `mimeType` in the embedded resource",
    |block| block["type"] != "resource" || block["resource"].get("mimeType").is_some(),
)];

pub(super) const COMPLETION: &[Clause] = &[
    Clause(
        &completion::MAX_VALUES,
        "at most 100 values",
        |completion| completion["values"].get(100).is_none(),
    ),
    Clause(
        &completion::TOTAL,
        "a `total` and a `hasMore` that agree with the values",
        |completion| {
            let value_count = completion["values"].as_array().map_or(0, Vec::len) as f64;
            let contradicts_total =
                |total: f64| total < value_count || completion["hasMore"] == (total <= value_count);
            !completion["total"].as_f64().is_some_and(contradicts_total)
        },
    ),
];

pub(super) const INTERIM_RESULT: &[Clause] = &[
    Clause(
        &input::NOT_EMPTY,
        "`inputRequests` or `requestState`",
        |result| result.get("inputRequests").is_some() || result.get("requestState").is_some(),
    ),
    Clause(&caching::INTERIM, "no `ttlMs` or `cacheScope`", |result| {
        result.get("ttlMs").is_none() && result.get("cacheScope").is_none()
    }),
];

pub(super) const EXTENSION_NAMES: &[Clause] = &[Clause(
    &meta::EXTENSION_NAME,
    "extensions named as in `com.example/search`",
    |capabilities| {
        let mut extensions = capabilities["extensions"].as_object().into_iter().flatten();
        extensions.all(|(name, _)| name.contains('/') && is_meta_key(name))
    },
)];

pub(super) const TRACE_CONTEXT: &[Clause] = &[Clause(
    &meta::TRACE_CONTEXT,
    "trace context in the W3C formats",
    |meta| {
        let is_absent_or_valid = |key, is_valid: fn(&str) -> bool| {
            (meta.get(key)).is_none_or(|value: &Value| value.as_str().is_some_and(is_valid))
        };
        is_absent_or_valid("traceparent", is_traceparent)
            && is_absent_or_valid("tracestate", is_list_of_pairs)
            && is_absent_or_valid("baggage", is_list_of_pairs)
    },
)];

/// In 2025-06-18 any label but the last reserves a prefix.
pub(super) const EARLY_META_KEYS: &[Clause] = &[
    KEY_FORMAT,
    Clause(&meta::RESERVED_PREFIX, UNRESERVED, |key| {
        let key = get_text(key);
        let mut labels = split_prefix_labels(key).rev().skip(1);
        is_defined_key(key) || !labels.any(is_reserved_label)
    }),
];

pub(super) const META_KEYS: &[Clause] = &[
    KEY_FORMAT,
    Clause(&meta::RESERVED_PREFIX, UNRESERVED, |key| {
        let second_label = split_prefix_labels(get_text(key)).nth(1);
        is_defined_key(get_text(key)) || !second_label.is_some_and(is_reserved_label)
    }),
    Clause(&meta::REVERSE_DNS, "a prefix in reverse DNS order", |key| {
        let labels: Vec<_> = split_prefix_labels(get_text(key)).collect();
        let is_common = |label: &str| ["com", "org", "net"].contains(&label);
        // A short first label may be a top-level domain itself, as in `uk.org`.
        !matches!(labels[..], [first, .., last] if first.len() > 3 && is_common(last))
    }),
];

const WELL_FORMED: &str =
    "a key like `com.example-1/name_1`, with no `_` in its prefix or at either end of its name";
const UNRESERVED: &str = "a key outside the prefixes reserved for MCP";
const KEY_FORMAT: Clause = Clause(&meta::KEY_FORMAT, WELL_FORMED, |key| {
    is_meta_key(get_text(key))
});

/// Padding and line breaks vary between the RFCs that define base64, and MCP cites none of them.
fn is_base64(data: &str) -> bool {
    const LENIENT: GeneralPurposeConfig = GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent);
    const ENGINE: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, LENIENT);
    ENGINE.decode(data.replace(['\r', '\n'], "")).is_ok()
}

fn is_mime_type(name: &str) -> bool {
    let essence = name.split(';').next().unwrap_or_default().trim_end();
    let is_name = |part| {
        has_only_chars(part, |c| {
            c.is_ascii_alphanumeric() || "!#$&^_.+-".contains(c)
        })
    };
    (essence.split_once('/')).is_some_and(|(kind, subtype)| is_name(kind) && is_name(subtype))
}

fn is_image_type(name: &str) -> bool {
    is_mime_type(name) && !name.starts_with("text/") && !name.starts_with("audio/")
}

fn is_audio_type(name: &str) -> bool {
    is_mime_type(name) && !name.starts_with("text/") && !name.starts_with("image/")
}

/// ISO 8601 is wider than RFC 3339: the time, its seconds, its zone and the separators are optional.
fn is_timestamp(time: &str) -> bool {
    let (date, time_of_day) = time.split_once(['T', 't']).unwrap_or((time, "00"));
    (formats::is_valid_date(date) || (date.len() == 8 && is_digits(date)))
        && has_only_chars(time_of_day, |c| c.is_ascii_digit() || ":.,+-Zz".contains(c))
}

fn is_icon_size(size: &str) -> bool {
    let dimensions = size.split_once(['x', 'X']);
    size == "any" || dimensions.is_some_and(|(width, height)| is_digits(width) && is_digits(height))
}

fn is_icon_source(source: &str) -> bool {
    let (scheme, rest) = source.split_once(':').unwrap_or_default();
    match scheme.to_ascii_lowercase().as_str() {
        "https" | "http" => true,
        "data" => rest.contains(";base64,"),
        _ => false,
    }
}

fn is_meta_key(key: &str) -> bool {
    let is_token = |token: &str, punctuation: &str| {
        let is_edge = |c: char| c.is_ascii_alphanumeric();
        token.starts_with(is_edge)
            && token.ends_with(is_edge)
            && token.chars().all(|c| is_edge(c) || punctuation.contains(c))
    };
    let is_label = |label: &str| is_token(label, "-") && !label.starts_with(char::is_numeric);
    // Only the ends of a name have a MUST, and ChatGPT defines names with a slash.
    let name = key.split_once('/').map_or(key, |(_, name)| name);
    split_prefix_labels(key).all(is_label) && (name.is_empty() || is_token(name, "-_./"))
}

fn split_prefix_labels(key: &str) -> impl DoubleEndedIterator<Item = &str> {
    let prefix = key.split_once('/').map(|(prefix, _)| prefix.split('.'));
    prefix.into_iter().flatten()
}

fn is_reserved_label(label: &str) -> bool {
    label == "modelcontextprotocol" || label == "mcp"
}

fn is_defined_key(key: &str) -> bool {
    let task_keys = ["related-task", "model-immediate-response"];
    // A server may echo the keys of a request.
    [
        meta_key::SERVER_INFO,
        meta_key::SUBSCRIPTION_ID,
        meta_key::PROTOCOL_VERSION,
        meta_key::CLIENT_INFO,
        meta_key::CLIENT_CAPABILITIES,
        meta_key::LOG_LEVEL,
    ]
    .contains(&key)
        || (key.strip_prefix(OFFICIAL_PREFIX)).is_some_and(|name| task_keys.contains(&name))
}

fn is_traceparent(header: &str) -> bool {
    let parts: Vec<_> = header.split('-').take(4).collect();
    let is_hex = |part: &&str| has_only_chars(part, |c| matches!(c, '0'..='9' | 'a'..='f'));
    parts.iter().map(|part| part.len()).eq([2, 32, 16, 2]) && parts.iter().all(is_hex)
}

fn is_list_of_pairs(header: &str) -> bool {
    (header.split(',')).all(|member| member.trim().is_empty() || member.contains('='))
}

fn is_digits(text: &str) -> bool {
    has_only_chars(text, |c| c.is_ascii_digit())
}

fn has_only_chars(text: &str, is_allowed: impl Fn(char) -> bool) -> bool {
    !text.is_empty() && text.chars().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_format(is_valid: fn(&str) -> bool, valid: &[&str], invalid: &[&str]) {
        for text in valid {
            assert!(is_valid(text), "{text:?} is valid");
        }
        for text in invalid {
            assert!(!is_valid(text), "{text:?} is invalid");
        }
    }

    #[test]
    fn accepts_only_valid_formats() {
        assert_format(
            is_base64,
            &["", "YQ==", "YQ", "YWJj\r\nYQ=="],
            &["a", "a b", "-_-_", "data:image/png;base64,YQ=="],
        );
        assert_format(
            is_mime_type,
            &["image/svg+xml", "text/html; profile=mcp-app"],
            &["", "png", "image/", "a/b/c", "not a/type"],
        );
        assert_format(
            is_timestamp,
            &[
                "2025-01-12",
                "2025-01-12T15:00:58.1+01:00",
                "20250112T1500Z",
            ],
            &["yesterday", "12/01/2025", "2025-13-01", "2025-01-12T"],
        );
        assert_format(
            is_meta_key,
            &[
                "",
                "a",
                "com.example/",
                "a-1.b/x_y.z",
                "ui/resourceUri",
                "a/b/c",
            ],
            &["_a", "a b", "1a/b", "a./b", "/a", "a_b/c"],
        );
        assert_format(
            is_traceparent,
            &["00-0af7651916cd43dd8448eb211c80319c-00f067aa0ba902b7-01"],
            &["", "00-abc-def-01"],
        );
    }
}
