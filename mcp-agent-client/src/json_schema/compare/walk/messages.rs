//! Formats paths, values and descriptions of changes.

use serde_json::Value;

use super::Pair;
use crate::json_schema::compare::formula::Kinds;
use crate::text::truncate_text;

const MAX_VALUE_CHARS: usize = 120;
const MAX_LISTED_VALUES: usize = 8;

pub(super) fn format_name_segment(name: &str) -> String {
    let is_identifier = name.starts_with(|first: char| !first.is_ascii_digit())
        && name
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || it == '_');
    match is_identifier {
        true => format!(".{name}"),
        false => format!("[{}]", Value::from(name)),
    }
}

/// Converts a JSON Pointer into `document` to JSONPath.
pub(super) fn format_pointer(pointer: &str, document: &Value) -> String {
    let (mut path, mut value) = ("$".to_owned(), document);
    for token in pointer.split('/').skip(1) {
        path += &match value {
            Value::Array(_) => format!("[{token}]"),
            _ => format_name_segment(&token.replace("~1", "/").replace("~0", "~")),
        };
        value = value.pointer(&format!("/{token}")).unwrap_or(&Value::Null);
    }
    path
}

pub(super) fn format_value(value: &Value) -> String {
    truncate_text(&value.to_string(), MAX_VALUE_CHARS).into_owned()
}

pub(super) fn format_values(values: &[&Value]) -> String {
    let listed = values.iter().take(MAX_LISTED_VALUES);
    let listed = Vec::from_iter(listed.map(|value| format_value(value))).join(", ");
    match values.len().saturating_sub(MAX_LISTED_VALUES) {
        0 => listed,
        count => format!("{listed} and {count} more"),
    }
}

pub(super) fn describe_type_change([old, new]: Pair<Kinds>) -> String {
    let add_null = |kinds| Kinds::from_iter([kinds, Kinds::NULL]);
    match (old, new) {
        (_, Kinds::NONE) => "is no longer allowed".to_owned(),
        (Kinds::NONE, _) => "is now allowed".to_owned(),
        _ if add_null(old) == new => "can now be null".to_owned(),
        _ if add_null(new) == old => "can no longer be null".to_owned(),
        _ => format!("the type changed from {old} to {new}"),
    }
}

/// Describes the replacement of the `old` keywords and their values by the `new` ones.
pub(super) fn describe_keyword_change(old: &[(&str, &Value)], new: &[(&str, &Value)]) -> String {
    let [removed, added] = [(old, new), (new, old)]
        .map(|(own, other)| Vec::from_iter(own.iter().filter(|entry| !other.contains(entry))));
    let format_entries = |entries: &[&(&str, &Value)]| {
        let texts =
            (entries.iter()).map(|(keyword, value)| format!("`{keyword}` {}", format_value(value)));
        Vec::from_iter(texts).join(" with ")
    };
    match (&removed[..], &added[..]) {
        ([], []) => {
            let keyword = old.first().map_or("$ref", |entry| entry.0);
            format!("a schema that `{keyword}` depends on changed")
        }
        ([], _) => format!("{} was added", format_entries(&added)),
        (_, []) => format!("{} was removed", format_entries(&removed)),
        ([(keyword, old)], [(new_keyword, new)]) if keyword == new_keyword => {
            let verb = match (old.as_f64(), new.as_f64()) {
                (Some(old), Some(new)) if old < new => "increased",
                (Some(_), Some(_)) => "decreased",
                _ => "changed",
            };
            format!(
                "`{keyword}` {verb} from {} to {}",
                format_value(old),
                format_value(new)
            )
        }
        _ => format!(
            "{} was replaced by {}",
            format_entries(&removed),
            format_entries(&added)
        ),
    }
}
