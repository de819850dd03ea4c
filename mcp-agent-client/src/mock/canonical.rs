//! The canonical text of arguments: equal JSON values have equal text.
//!
//! Members are sorted, and whitespace and optional escapes are removed. A number is normalized from
//! its digits, so `1.0` equals `1`, and two 20-digit ids stay distinct.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use shared_protocol::redact::MASK;

/// Bounds the recursion. A deeper value is compared as it is written.
const MAX_DEPTH: usize = 64;
/// A number that needs more zeros than this is written with an exponent.
const MAX_PADDING: i64 = 24;

/// A change to the value at `path`, in which `*` selects every member or item.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Edit {
    pub path: Vec<String>,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Action {
    Remove,
    /// Replaces the value by [`MASK`], except for this many bytes at each end of a string.
    Mask {
        prefix: usize,
        suffix: usize,
    },
}

/// serde borrows a `Cow` only when it is a field.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
struct MemberName<'a>(#[serde(borrow)] Cow<'a, str>);

pub(super) fn canonicalize_json(json: &RawValue, edits: &[Edit]) -> String {
    let mut text = String::with_capacity(json.get().len());
    write_value(json.get(), &Vec::from_iter(edits), 0, &mut text);
    text
}

/// Parses canonical text. Returns null if it is too deep or has a number beyond `f64`.
pub(super) fn parse_canonical(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

/// `edits` are those whose first `depth` segments select this value.
fn write_value(json: &str, edits: &[&Edit], depth: usize, out: &mut String) {
    let own_edit = edits.iter().find(|edit| edit.path.len() == depth);
    if let Some(Action::Mask { prefix, suffix }) = own_edit.map(|edit| edit.action) {
        return write_string(&mask_value(json, prefix, suffix), out);
    }
    match json.as_bytes()[0] {
        b'{' if depth < MAX_DEPTH
            && let Ok(members) = serde_json::from_str::<BTreeMap<MemberName, &RawValue>>(json) =>
        {
            let children = members.into_iter().map(|(name, value)| (name.0, value));
            write_children(children, ['{', '}'], edits, depth, out);
        }
        b'[' if depth < MAX_DEPTH
            && let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) =>
        {
            let format_index = |index: usize| match edits.is_empty() {
                true => Cow::Borrowed(""),
                false => index.to_string().into(),
            };
            let children = (0..).map(format_index).zip(items);
            write_children(children, ['[', ']'], edits, depth, out);
        }
        b'"' if json.contains('\\')
            && let Ok(text) = serde_json::from_str::<String>(json) =>
        {
            write_string(&text, out);
        }
        b'-' | b'0'..=b'9' if let Some(number) = normalize_number(json) => out.push_str(&number),
        _ => out.push_str(json),
    }
}

fn write_children<'a>(
    children: impl Iterator<Item = (Cow<'a, str>, &'a RawValue)>,
    [open, close]: [char; 2],
    edits: &[&Edit],
    depth: usize,
    out: &mut String,
) {
    out.push(open);
    let start = out.len();
    for (name, value) in children {
        let is_selected = |segment: &String| *segment == name || segment == "*";
        let edits = edits.iter().copied();
        let edits =
            Vec::from_iter(edits.filter(|edit| edit.path.get(depth).is_some_and(is_selected)));
        if (edits.iter()).any(|edit| edit.action == Action::Remove && edit.path.len() == depth + 1)
        {
            continue;
        }
        if out.len() > start {
            out.push(',');
        }
        if open == '{' {
            write_string(&name, out);
            out.push(':');
        }
        write_value(value.get(), &edits, depth + 1, out);
    }
    out.push(close);
}

fn write_string(text: &str, out: &mut String) {
    let needs_escape = |byte| matches!(byte, ..b' ' | b'"' | b'\\');
    match text.bytes().any(needs_escape) {
        true => out.push_str(&Value::from(text).to_string()),
        false => out.extend(["\"", text, "\""]),
    }
}

fn mask_value(json: &str, prefix: usize, suffix: usize) -> String {
    let text: String = serde_json::from_str(json).unwrap_or_default();
    let tail = text.get(text.len().saturating_sub(suffix)..);
    [text.get(..prefix), Some(MASK), tail]
        .into_iter()
        .flatten()
        .collect()
}

/// Returns `None` if the JSON number `text` is already canonical, or if its exponent overflows.
fn normalize_number(text: &str) -> Option<String> {
    let is_plain = !text.bytes().any(|byte| matches!(byte, b'.' | b'e' | b'E'));
    if is_plain && text.len() as i64 <= MAX_PADDING && text != "-0" {
        return None;
    }
    let (sign, unsigned) = text.split_at(usize::from(text.starts_with('-')));
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let padded = [whole, fraction].concat();
    let digits = padded.trim_matches('0');
    if digits.is_empty() {
        return Some("0".into());
    }
    // The value is `digits` times ten to the power of `scale`.
    let trailing_zero_count = padded.len() - padded.trim_end_matches('0').len();
    let scale = i64::from(exponent.parse::<i32>().ok()?) + trailing_zero_count as i64
        - fraction.len() as i64;
    let point = digits.len() as i64 + scale;
    Some(match (scale, point) {
        (0..=MAX_PADDING, _) => format!("{sign}{digits}{}", "0".repeat(scale as usize)),
        (..0, 1..) => {
            let (whole, fraction) = digits.split_at(point as usize);
            format!("{sign}{whole}.{fraction}")
        }
        (..0, _) if -point <= MAX_PADDING => {
            format!("{sign}0.{}{digits}", "0".repeat(-point as usize))
        }
        _ => format!("{sign}{digits}e{scale}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn canonicalize_text(json: &str) -> String {
        canonicalize_json(serde_json::from_str(json).unwrap(), &[])
    }

    #[test]
    fn equal_values_have_equal_text() {
        for (expected, spellings) in [
            ("100", &["100.0", "1e2", "1E+2", "1000e-1", "0.01e4"][..]),
            ("0", &["-0", "0.0", "0e9"]),
            ("-0.025", &["-2.5e-2", "-0.02500"]),
            ("12.5", &["125e-1"]),
            ("1e30", &["1000000000000000000000000000000", "10e29"]),
            ("1e-30", &["0.000000000000000000000000000001"]),
            ("12345678901234567891", &["1.2345678901234567891e19"]),
            ("1e99999999999", &[]),
            (r#""é/\n""#, &[r#""\u00e9\/\u000a""#]),
            (r#""\ud800""#, &[]),
            (
                r#"{"a":[1,{"x":null,"y":true}],"b\"":""}"#,
                &[r#"{ "b\u0022": "", "\u0061": [1.0, {"y": true, "x": null}] }"#],
            ),
        ] {
            for spelling in spellings.iter().chain([&expected]) {
                assert_eq!(canonicalize_text(spelling), expected, "{spelling}");
            }
        }
    }

    #[test]
    fn deep_nesting_does_not_overflow_the_stack() {
        let json = "[".repeat(20_000) + &"]".repeat(20_000);
        assert_eq!(canonicalize_text(&json), json);
    }
}
