//! Secrets in JSON. The text is scanned, not parsed, to preserve formatting and accept truncated input.

use std::collections::HashSet;

use serde::de::IgnoredAny;

use super::decode::Encoding;
use super::name::{is_secret_flag, is_secret_name};
use super::value::is_credential_like;
use super::{MASK, Secret, merge_secrets};

/// Members whose own members are schemas: there, `password` is a definition, not a value.
const SCHEMA_MAPS: [&str; 3] = ["properties", "$defs", "definitions"];
/// Inside a member such as `auth`, these describe the secret or its failure.
const DIAGNOSTIC_MEMBERS: [&str; 5] = ["error", "message", "reason", "status", "type"];
const MAX_NESTING: usize = 256;

/// An open object or array.
#[derive(Clone, Copy)]
struct Container<'a> {
    /// The name of the member whose value is this container.
    name: &'a str,
    /// Every string and number inside is a secret.
    is_secret: bool,
    /// The object starts like `{"name": "Authorization", "value": ...}`.
    has_secret_value: bool,
}

/// Returns the offset of the first object or array in `text` that begins like JSON.
pub(super) fn find_json_start(text: &str) -> Option<usize> {
    memchr::memchr2_iter(b'{', b'[', text.as_bytes()).find(|&index| {
        let rest = text[index + 1..].trim_ascii_start();
        rest.starts_with('"') || text[index..].starts_with('[') && rest.starts_with('{')
    })
}

/// Scans the JSON value at the start of `text`. Returns its secrets, and the offset at which the
/// value ends or stops being JSON. With `is_secret`, the entire value is a secret.
/// `find_in_string` searches the raw content of each other string.
pub(super) fn find_in_json(
    text: &str,
    is_secret: bool,
    find_in_string: impl Fn(&str) -> Vec<Secret>,
) -> (Vec<Secret>, usize) {
    let (mut secrets, mut position) = (Vec::new(), 0);
    let mut containers: Vec<Container> = Vec::new();
    // The member name, or the flag in an array of arguments, that the next value belongs to.
    let (mut label, mut has_secret_label) = (None, false);
    let root = Container {
        name: "",
        is_secret,
        has_secret_value: false,
    };
    while let Some(&byte) = text.as_bytes().get(position) {
        let parent = containers.last().copied().unwrap_or(root);
        let name = label.unwrap_or(parent.name);
        let is_diagnostic = label.is_some_and(|label| DIAGNOSTIC_MEMBERS.contains(&label));
        let is_secret_value = has_secret_label
            || parent.is_secret && !is_diagnostic
            || parent.has_secret_value && label == Some("value");
        let start = position;
        position += 1;
        match byte {
            b':' | b',' | b' ' | b'\t' | b'\r' | b'\n' => continue,
            b'{' | b'[' if containers.len() < MAX_NESTING => {
                let is_schema = byte == b'{' && SCHEMA_MAPS.contains(&parent.name);
                let is_secret = parent.is_secret || has_secret_label && !is_schema;
                containers.push(Container {
                    name,
                    is_secret,
                    ..root
                });
            }
            b'}' | b']' => drop(containers.pop()),
            b'"' => {
                let range = position..find_closing_quote(text.as_bytes(), position, b'"');
                let string = &text[range.clone()];
                position = text.len().min(range.end + 1);
                let is_name = text[position..].trim_ascii_start().starts_with(':');
                if !is_name && is_secret_value {
                    secrets.extend(create_string_secret(text, range, name));
                } else {
                    let found = find_in_string(string).into_iter();
                    secrets.extend(found.map(|secret| secret.offset_by(range.start)));
                }
                if let (Some("name" | "key"), Some(container)) = (label, containers.last_mut()) {
                    container.has_secret_value = is_secret_name(string);
                }
                if !containers.is_empty() && (is_name || is_secret_flag(string)) {
                    has_secret_label = is_secret_flag(string) || is_secret_name(string);
                    label = Some(string);
                    continue;
                }
            }
            _ => {
                let is_literal = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
                position = text.len() - text[start..].trim_start_matches(is_literal).len();
                let literal = &text[start..position];
                if literal.parse::<f64>().is_ok() {
                    secrets.extend((is_secret_value && name != "tokens").then(|| Secret {
                        is_json_number: true,
                        ..Secret::new(text, start..position, name)
                    }));
                } else if !matches!(literal, "true" | "false" | "null") {
                    return (secrets, start);
                }
            }
        }
        (label, has_secret_label) = (None, false);
        if containers.is_empty() {
            break;
        }
    }
    (secrets, position)
}

/// If `text` is valid JSON, reduces `occurrences` to their parts that can be masked without changing
/// its structure: string content, whole numbers, and member names that are credential-like.
pub(super) fn restrict_to_tokens(text: &str, occurrences: Vec<Secret>) -> Vec<Secret> {
    if occurrences.is_empty() || serde_json::from_str::<IgnoredAny>(text).is_err() {
        return occurrences;
    }
    let (bytes, occurrences) = (text.as_bytes(), merge_secrets(text, occurrences));
    let (mut secrets, mut kept_names, mut position) = (Vec::new(), HashSet::new(), 0);
    while let Some(offset) =
        (bytes[position..].iter()).position(|byte| matches!(byte, b'"' | b'-' | b'0'..=b'9'))
    {
        let start = position + offset;
        let is_string = bytes[start] == b'"';
        let is_numeric = |c: char| c.is_ascii_digit() || "+-.eE".contains(c);
        let token = match is_string {
            true => start + 1..find_closing_quote(bytes, start + 1, b'"'),
            false => start..text.len() - text[start..].trim_start_matches(is_numeric).len(),
        };
        position = token.end + usize::from(is_string);
        let is_name = text[position..].trim_ascii_start().starts_with(':');
        let first = occurrences.partition_point(|secret| secret.range.end <= token.start);
        for secret in
            (occurrences[first..].iter()).take_while(|secret| secret.range.start < token.end)
        {
            let range = secret.range.start.max(token.start)..secret.range.end.min(token.end);
            if is_name && !is_credential_like(&text[range.clone()]) {
                kept_names.insert(&text[range]);
            } else if is_string || range == token {
                secrets.push(Secret {
                    is_json_number: !is_string,
                    ..Secret::without_value(range, "")
                });
            }
        }
    }
    // Such a word is visible anyway, and a schema's `required` refers to it.
    secrets.retain(|secret| !kept_names.contains(&text[secret.range.clone()]));
    secrets
}

/// Returns the index of the first `quote` at or after `start` that no backslash escapes, or
/// `bytes.len()` if there is none.
#[inline]
pub fn find_closing_quote(bytes: &[u8], mut start: usize, quote: u8) -> usize {
    while let Some(rest) = bytes.get(start..)
        && let Some(index) = memchr::memchr2(quote, b'\\', rest)
    {
        if bytes[start + index] == quote {
            return start + index;
        }
        start += index + 2;
    }
    bytes.len()
}

/// Creates a secret from the content of a quoted string, unless it is empty or already masked.
pub(super) fn create_string_secret(
    text: &str,
    range: std::ops::Range<usize>,
    name: &str,
) -> Option<Secret> {
    let mut secret = Secret::new(text, range, name);
    if let Some(decoded) = Encoding::Backslash.decode_escapes(&secret.value) {
        secret.value = decoded.text;
    }
    (!secret.value.is_empty() && secret.value != MASK).then_some(secret)
}
