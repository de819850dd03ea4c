//! Compares arguments with an expected value, and explains a mismatch.

use std::cmp::Reverse;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use shared_protocol::redact::{MASK, Redactor};

use super::canonical::parse_canonical;

/// The number of candidates that are parsed and compared by member.
const MAX_COMPARED_CANDIDATES: usize = 256;
const MAX_LISTED_PATHS: usize = 5;
const MAX_EXCERPT_BYTES: usize = 500;

/// The line that defines a response.
#[derive(Clone, Debug)]
pub(super) struct SourceLocation {
    pub path: Arc<Path>,
    pub line: u64,
}

/// Arguments that have a response.
#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    /// Canonical text.
    pub arguments: &'a str,
    pub location: &'a SourceLocation,
    pub extra_members: ExtraMembers,
}

/// Whether an object may have members that the expected one lacks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ExtraMembers {
    Allowed,
    Rejected,
}

/// Returns the paths at which `actual` does not match `expected`. [`MASK`] matches any value, or
/// inside a string any text.
pub(super) fn list_differences(
    expected: &Value,
    actual: &Value,
    extra_members: ExtraMembers,
) -> Vec<String> {
    let compare_child = |name: &dyn fmt::Display, expected: Option<_>, actual: Option<_>| {
        let Some((expected, actual)) = expected.zip(actual) else {
            return vec![name.to_string()];
        };
        let paths = list_differences(expected, actual, extra_members).into_iter();
        let prepend_name = |path: String| match path.is_empty() {
            true => name.to_string(),
            false => format!("{name}.{path}"),
        };
        paths.map(prepend_name).collect()
    };
    let is_match = match (expected, actual) {
        (Value::Object(expected), Value::Object(actual)) => {
            let is_extra = |name: &&String| {
                extra_members == ExtraMembers::Rejected && !expected.contains_key(*name)
            };
            return (expected.keys().chain(actual.keys().filter(is_extra)))
                .flat_map(|name| compare_child(name, expected.get(name), actual.get(name)))
                .collect();
        }
        (Value::Array(expected), Value::Array(actual)) => {
            return (0..expected.len().max(actual.len()))
                .flat_map(|index| compare_child(&index, expected.get(index), actual.get(index)))
                .collect();
        }
        (Value::String(pattern), Value::String(text)) => matches_masked_text(pattern, text),
        _ => expected == MASK || expected == actual,
    };
    Vec::from_iter((!is_match).then(String::new))
}

/// Describes the candidate that differs least from `arguments`, which is canonical text.
pub(super) fn describe_nearest<'a>(
    arguments: &str,
    candidates: impl Iterator<Item = Candidate<'a>>,
) -> Option<String> {
    let rank = |(index, candidate): (usize, Candidate<'a>)| {
        let shared_length = count_shared_bytes(arguments, candidate.arguments);
        ((Reverse(shared_length), index), candidate)
    };
    let mut top_candidates = Vec::from_iter(candidates.enumerate().map(rank));
    if top_candidates.len() > MAX_COMPARED_CANDIDATES {
        top_candidates.select_nth_unstable_by_key(MAX_COMPARED_CANDIDATES, |(rank, _)| *rank);
        top_candidates.truncate(MAX_COMPARED_CANDIDATES);
    }
    let actual = parse_canonical(arguments);
    let compared = top_candidates.into_iter().map(|(rank, candidate)| {
        let expected = parse_canonical(candidate.arguments);
        let paths = list_differences(&expected, &actual, candidate.extra_members);
        (paths, rank, candidate)
    });
    let (paths, _, nearest) = compared.min_by_key(|(paths, rank, _)| (paths.len(), *rank))?;
    let mut text = format!(
        "the nearest match is {} ({})",
        format_excerpt(nearest.arguments),
        nearest.location
    );
    if paths.iter().any(|path| !path.is_empty()) {
        let listed = paths[..paths.len().min(MAX_LISTED_PATHS)].join("`, `");
        text += &format!(", which differs in `{}`", format_excerpt(&listed));
    }
    if paths.len() > MAX_LISTED_PATHS {
        text += &format!(" and {} more", paths.len() - MAX_LISTED_PATHS);
    }
    Some(text)
}

/// Redacts and truncates text from a client or a file.
pub(super) fn format_excerpt(text: &str) -> String {
    let redactor = Redactor::default();
    // A secret argument may be repeated under another name.
    redactor.add_message(text);
    redactor.redact_excerpt(text, MAX_EXCERPT_BYTES)
}

fn matches_masked_text(pattern: &str, text: &str) -> bool {
    let Some((prefix, rest)) = pattern.split_once(MASK) else {
        return pattern == text;
    };
    let (middle, suffix) = rest.rsplit_once(MASK).unwrap_or(("", rest));
    (text
        .strip_prefix(prefix)
        .and_then(|text| text.strip_suffix(suffix)))
    .and_then(|text| {
        (middle.split(MASK)).try_fold(text, |text, part| Some(text.split_once(part)?.1))
    })
    .is_some()
}

/// Returns the length of the common prefix plus that of the common suffix.
fn count_shared_bytes(left: &str, right: &str) -> usize {
    let is_equal = |(left, right): &(u8, u8)| left == right;
    let prefix = left.bytes().zip(right.bytes()).take_while(is_equal);
    let suffix = left
        .bytes()
        .rev()
        .zip(right.bytes().rev())
        .take_while(is_equal);
    prefix.count() + suffix.count()
}

/// Omits the directory, because the text is sent to clients.
impl fmt::Display for SourceLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.path.file_name().unwrap_or_default();
        write!(f, "{}:{}", name.display(), self.line)
    }
}
