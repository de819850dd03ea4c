//! Derives scalars from a schema's constraints alone.

use serde_json::{Value, json};

use super::parts::Parts;
use crate::json_schema::pattern::generate_matches;

const MAX_LENGTH: u64 = 10_000;

/// Returns strings that are likely to satisfy `parts`, the shortest first unless `prefers_long`. `seed` varies them.
pub(super) fn list_synthetic_strings(parts: &Parts, seed: usize, prefers_long: bool) -> Vec<Value> {
    let get_length = |keyword| Some(parts.get_keyword(keyword).as_u64()?.min(MAX_LENGTH) as usize);
    let min_length = get_length("minLength").unwrap_or(1);
    let mut lengths = [
        min_length.max(9),
        min_length.max(3),
        min_length,
        get_length("maxLength").unwrap_or(1),
    ];
    if !prefers_long {
        lengths[..3].reverse();
    }
    let strings = match parts.get_keyword("pattern").as_str() {
        Some(pattern) => generate_matches(pattern, &lengths, seed as u64),
        None => Vec::from_iter(
            lengths.map(|length| format!("{seed:x>length$}").chars().take(length).collect()),
        ),
    };
    strings.into_iter().map(Value::String).collect()
}

/// Returns numbers that are likely to satisfy `parts`. `seed` varies them.
pub(super) fn list_numbers_in_bounds(parts: &Parts, seed: usize) -> Vec<Value> {
    let get_bound = |keyword| parts.get_keyword(keyword).as_f64();
    let low = get_bound("minimum").or(get_bound("exclusiveMinimum"));
    let high = get_bound("maximum").or(get_bound("exclusiveMaximum"));
    let step = get_bound("multipleOf").unwrap_or(1.0);
    let offset = seed as f64 + 1.0;
    let is_small = |bound: &f64| bound.abs() <= 1e9;
    let candidates = [
        Some((offset + 1.0) * step),
        Some(offset * step),
        low.filter(is_small),
        low.map(|low| ((low / step).floor() + offset) * step),
        high,
        high.map(|high| ((high / step).ceil() - offset) * step),
        low.zip(high).map(|(low, high)| low.midpoint(high)),
        low,
    ];
    candidates
        .into_iter()
        .flatten()
        .map(to_json_number)
        .collect()
}

/// Returns `id` with nines as its digits, as it is and with six more. A short run of nines is
/// omitted, because it may be the id of a real entity.
pub(super) fn to_unused_id(id: &str) -> Vec<String> {
    let nines = id.replace(|character: char| character.is_ascii_digit(), "9");
    let longer = nines.replacen('9', "9999999", 1);
    [nines, longer]
        .into_iter()
        .filter(|id| id.contains("999"))
        .collect()
}

pub(super) fn to_json_number(value: f64) -> Value {
    match value.fract() == 0.0 && value.abs() < 1e15 {
        true => json!(value as i64),
        false => json!(value),
    }
}
