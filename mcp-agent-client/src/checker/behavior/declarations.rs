//! Recognizes an error that contradicts the tool's `inputSchema`. The caller supplies the control:
//! a call that succeeds once the argument is different.

use serde_json::Value;
use shared_protocol::conformance::rules::behavior::{DECLARED_VALUE, OPTIONAL_ARGUMENT};

use super::{Defect, is_missing_entity, is_tool_failure};
use crate::checker::json::{format_json, get_elements, get_members, get_text};
use crate::json_schema::generate::{Words, contains_term};

const REQUIREMENT_TERMS: [&str; 8] = [
    "required",
    "requires",
    "missing",
    "provide",
    "specify",
    "specified",
    "must be set",
    "must be given",
];
/// These make a requirement conditional, which a schema rarely expresses.
const CONDITION_TERMS: [&str; 8] = [
    "either",
    "one of",
    "at least",
    "or",
    "when",
    "if",
    "unless",
    "otherwise",
];
const CONFLICT_TERMS: [&str; 10] = [
    "already",
    "duplicate",
    "conflict",
    "in use",
    "taken",
    "not available",
    "unavailable",
    "reached",
    "no longer",
    "insufficient",
];
const FORMAT_TERMS: [&str; 7] = [
    "valid",
    "must",
    "expected",
    "format",
    "pattern",
    "malformed",
    "check digit",
];

/// Returns the optional argument that `error` demands and `arguments` lacks, with the defect.
pub(crate) fn find_demanded_argument<'a>(
    schema: &'a Value,
    arguments: &Value,
    error: &str,
) -> Option<(&'a str, Defect)> {
    let lowercase = error.to_lowercase();
    let summary = lowercase.split([';', '[']).next().unwrap_or_default();
    if !REQUIREMENT_TERMS
        .iter()
        .any(|term| lowercase.contains(term))
        || CONDITION_TERMS
            .iter()
            .any(|term| contains_term(summary, term))
    {
        return None;
    }
    let is_optional =
        |name: &str| (get_elements(&schema["required"]).iter()).all(|required| required != name);
    // Optional arguments that are demanded together are usually one of several ways to call the tool.
    let mut demanded = get_members(&schema["properties"])
        .filter(|(name, _)| is_optional(name) && mentions_property(&lowercase, name));
    let (name, property) = (demanded.next())
        .filter(|(name, _)| arguments[name].is_null() && demanded.next().is_none())?;
    // `id` and `ids` are alternatives.
    let has_alternative = get_members(&schema["properties"])
        .any(|(other, _)| other != name && Words::new(other) == Words::new(name));
    let is_conditional = has_alternative
        || Words::new(get_text(&property["description"])).has_any("unless if when either");
    let expected = format!("a result without the optional argument `{name}`");
    (!is_conditional).then(|| {
        (
            name.as_str(),
            Defect::new(&OPTIONAL_ARGUMENT, expected, format!("an error: {error}"))
                .with_cause(name),
        )
    })
}

/// Returns the defect if `error` rejects the declared value at `pointer` itself, and not the
/// state of the server or a combination of arguments.
pub(crate) fn find_declared_value_defect(
    schema: &Value,
    arguments: &Value,
    pointer: &str,
    is_default: bool,
    error: &str,
) -> Option<Defect> {
    let lowercase = error.to_lowercase();
    let name = pointer
        .rsplit('/')
        .find(|token| *token != "0")
        .unwrap_or_default();
    // pydantic appends details that resemble property names.
    let summary = lowercase.split("[type=").next().unwrap_or_default();
    let mentions_other = get_members(&schema["properties"]).any(|(other, _)| {
        !pointer.contains(other) && other.len() > 2 && contains_term(summary, &other.to_lowercase())
    });
    let is_id =
        Words::new(name).ends_with_any("id uuid key slug name handle number isbn sku email branch");
    let is_rejection = match (is_id, is_default) {
        (true, _) => {
            !is_missing_entity(error)
                && !lowercase.contains("unknown")
                && FORMAT_TERMS.iter().any(|term| lowercase.contains(term))
        }
        (false, is_default) => is_default || !is_missing_entity(error),
    };
    if !is_rejection
        || mentions_other && !mentions_property(summary, name)
        || is_combination(summary)
        || is_conflict(error)
        || !is_tool_failure(error)
    {
        return None;
    }
    let (kind, value) = (
        if is_default { "default" } else { "example" },
        format_json(arguments.pointer(pointer)?),
    );
    let expected = format!("a result for {value}, the declared {kind} of `arguments{pointer}`");
    Some(Defect::new(&DECLARED_VALUE, expected, format!("an error: {error}")).with_cause(pointer))
}

/// Whether `error` is due to the current state of the data, such as a duplicate key.
pub(crate) fn is_conflict(error: &str) -> bool {
    let error = error.to_lowercase();
    CONFLICT_TERMS.iter().any(|term| error.contains(term))
}

fn is_combination(lowercase_error: &str) -> bool {
    [
        "together",
        "combin",
        "both",
        "exclusive",
        "only with",
        "only when",
        "only if",
        "only applies",
        "requires",
        "required when",
        "also be",
        "either",
        "before",
        "after",
        "than `",
    ]
    .iter()
    .any(|term| lowercase_error.contains(term))
}

fn mentions_property(lowercase_error: &str, name: &str) -> bool {
    let name = name.to_lowercase();
    contains_term(lowercase_error, &name) || contains_term(lowercase_error, &name.replace('_', " "))
}
