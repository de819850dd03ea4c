//! Finds NaN and similar artifacts where a result presents a value, as opposed to text that mentions them.

use serde_json::Value;
use shared_protocol::conformance::rules::behavior::MALFORMED_VALUE;

use super::Defect;
use crate::checker::json::{EXCERPT_BYTES, format_json, get_elements, iter_children};
use crate::client::json_defect::{DefectKind, repair_json};
use crate::json_schema::generate::Words;

/// A longer text is a document, which may quote anything.
const MAX_PROSE_BYTES: usize = 600;
/// What JavaScript prints for a value that it cannot format.
const CONVERSION_ARTIFACTS: [&str; 3] = ["Invalid Date", "[object Object]", "undefined"];
/// After a label with one of these words, `undefined` or `Infinity` may be the correct answer.
const DEFINITION_WORDS: &str = "default type return value result output example limit max maximum min minimum bound timeout ttl quota";
/// A computation with a larger argument may overflow for good reason.
const MAX_SMALL_NUMBER: f64 = 100.0;

pub(super) fn find_defect(result: &Value, arguments: &Value) -> Option<Defect> {
    let mut texts = get_elements(&result["content"])
        .iter()
        .filter_map(|block| block["text"].as_str());
    let mut suspects = texts.clone().filter(|text| {
        text.len() <= EXCERPT_BYTES
            && ["NaN", "nan", "Infinity"]
                .iter()
                .any(|word| text.contains(word))
    });
    let found = suspects
        .find_map(find_in_text)
        .or_else(|| find_in_json(&result["structuredContent"]))
        .filter(|_| !format_json(arguments).to_lowercase().contains("nan\""))
        .or_else(|| texts.find_map(|text| find_artifact(text, arguments)))?;
    Some(Defect::new(
        &MALFORMED_VALUE,
        "a value, null or an error",
        format!("a result with {found}"),
    ))
}

/// Finds a line such as `Due: Invalid Date`, whose value is none of the `arguments`.
fn find_artifact(text: &str, arguments: &Value) -> Option<String> {
    let has_artifact = |line: &&str| {
        let Some((label, value)) = line.split_once(": ") else {
            return false;
        };
        let is_infinite = value.trim_matches(['$', '%', '-']) == "Infinity";
        (CONVERSION_ARTIFACTS.contains(&value) || is_infinite && !has_large_number(arguments))
            && label.starts_with(char::is_uppercase)
            && label
                .chars()
                .all(|character| character.is_alphabetic() || character == ' ')
            && !Words::new(label).has_any(DEFINITION_WORDS)
            && !arguments.to_string().contains(value)
    };
    let mut lines = (text.len() <= MAX_PROSE_BYTES).then(|| text.lines())?;
    Some(format!("the line {:?}", lines.find(has_artifact)?))
}

fn has_large_number(value: &Value) -> bool {
    value
        .as_f64()
        .is_some_and(|number| number.abs() > MAX_SMALL_NUMBER)
        || iter_children(value).any(has_large_number)
}

fn find_in_text(text: &str) -> Option<String> {
    if let Ok(json) = serde_json::from_str::<Value>(text) {
        return find_in_json(&json);
    } else if let Some((repaired, defect)) = repair_json(text)
        && defect.kind != DefectKind::LoneSurrogate
        && repaired.starts_with(['{', '['])
        && serde_json::from_str::<Value>(&repaired).is_ok()
    {
        return Some(format!("{defect} in its JSON text"));
    }
    let has_value = |line: &&str| {
        let (label, value) = line
            .rsplit_once([':', '='])
            .or_else(|| line.rsplit_once(" is "))
            .unwrap_or(("", line));
        // After an id, as in `BUG-7: NaN in totals`, the text is a title.
        let mut words = value.split_whitespace();
        words.next().is_some_and(is_not_a_number)
            && words.count() <= usize::from(!label.is_empty() && !label.contains(char::is_numeric))
    };
    let line = text
        .lines()
        .find(has_value)
        .filter(|_| text.len() <= MAX_PROSE_BYTES)?;
    Some(format!("the line {line:?}"))
}

fn find_in_json(value: &Value) -> Option<String> {
    match value {
        // "Nan" and "nan" are also a name and a language code.
        Value::String(text) if text.contains("NaN") && is_not_a_number(text) => {
            Some(format!("the value {text:?}"))
        }
        _ => iter_children(value).find_map(find_in_json),
    }
}

fn is_not_a_number(word: &str) -> bool {
    matches!(
        word.trim_matches(['$', '€', '£', '%', '.', ',', '-', '*']),
        "NaN" | "nan"
    )
}
