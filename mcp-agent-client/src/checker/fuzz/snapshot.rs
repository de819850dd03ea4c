//! Compares two responses to the same read, apart from clocks and request statistics.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use regex::{Captures, Regex};
use serde_json::{Value, json};
use shared_protocol::conformance::Rule;
use shared_protocol::conformance::finding::Evidence;
use shared_protocol::conformance::rules::behavior::{IDEMPOTENT, READ_ONLY};

use super::Step;
use super::calls::{CallResult, is_wrapped_text};
use crate::checker::behavior::{Defect, Outcome, is_tool_failure};
use crate::checker::exchange::get_result;
use crate::checker::json::{format_json, get_elements};
use crate::checker::session::Reply;
use crate::json_schema::generate::{Words, append_pointer};

const MAX_CHANGES: usize = 256;
/// A larger response is too expensive to read after every few calls.
const MAX_TEXT_BYTES: usize = 1 << 20;
/// The last words of the name of a member that follows a clock.
const CLOCK_WORDS: &str = "time timestamp uptime elapsed now age ago ms second minute latency updated modified accessed generated";
/// The words in the path of a member that counts the server's own work.
const STATISTICS_WORDS: &str = "cache cached hit miss request call invocation metric telemetry quota ratelimit memory rss audit failure failed rejected";
/// The member under which text that is not JSON is kept, line by line.
const LINES: &str = "lines";

/// A time of day, after an optional date.
static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"(?:([0-9]{4}-[0-9]{2}-[0-9]{2})[T ])?[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?";
    Regex::new(pattern).expect("the pattern is valid")
});

/// The data in a response.
#[derive(Clone, PartialEq)]
pub(super) struct Snapshot(Value);

/// A value that differs between two snapshots.
#[derive(Clone)]
pub(super) struct Change {
    /// Its JSON Pointer, with `*` for an array index and `+` for a member that only one side has.
    pub path: String,
    pointer: String,
    pub old: Value,
    pub new: Value,
}

impl Snapshot {
    /// Returns `None` if the response says nothing about the server's data.
    pub(super) fn from_call(result: &CallResult) -> Option<Self> {
        let content = get_result(&result.reply.exchange);
        match (&result.outcome, content.get("structuredContent")) {
            (Outcome::Inconclusive, _) => None,
            (Outcome::Error(message), _) => (is_tool_failure(message)
                && !message.to_lowercase().contains("too many"))
            .then(|| Self(json!({"error": message}))),
            (_, Some(data)) if !is_wrapped_text(data) => Some(Self(data.clone())),
            _ => Self::from_blocks(&content["content"]),
        }
    }

    pub(super) fn as_json(&self) -> &Value {
        &self.0
    }

    pub(super) fn from_read(reply: &Reply) -> Option<Self> {
        Self::from_blocks(&reply.result()?["contents"])
    }

    fn from_blocks(blocks: &Value) -> Option<Self> {
        let texts = Vec::from_iter(
            get_elements(blocks)
                .iter()
                .filter_map(|block| block["text"].as_str()),
        );
        let parse_text = |text: &&str| {
            serde_json::from_str(text)
                .unwrap_or_else(|_| json!({LINES: Vec::from_iter(text.lines())}))
        };
        match texts[..] {
            _ if texts.iter().map(|text| text.len()).sum::<usize>() > MAX_TEXT_BYTES => None,
            [text] => Some(Self(parse_text(&text))),
            _ => Some(Self(texts.iter().map(parse_text).collect())),
        }
    }
}

/// Whether the tool or resource `name` reports the server's own activity, which any request changes.
pub(super) fn is_activity_record(name: &str) -> bool {
    Words::new(name).has_any("cache log audit telemetry metric usage quota")
}

pub(super) fn list_changes(old: &Snapshot, new: &Snapshot) -> Vec<Change> {
    let mut changes = Vec::new();
    collect_changes(&old.0, &new.0, ("", ""), &mut changes);
    changes.retain(|change| !change.is_incidental());
    changes
}

/// Returns a number or a list that changes by the same increment between each two of three `results`.
pub(super) fn find_steady_change(results: &[Snapshot]) -> Option<(Change, f64)> {
    let [first, second, third] = results else {
        return None;
    };
    let later = list_changes(second, third);
    list_changes(first, second).into_iter().find_map(|change| {
        let increment = change.get_increment()?;
        // A sequence number counts the responses, and says nothing about the data.
        let is_steady = !Words::new(&change.path).ends_with_any("id seq sequence nonce attempt")
            && later
                .iter()
                .any(|other| other.path == change.path && other.get_increment() == Some(increment));
        is_steady.then_some((change, increment))
    })
}

fn collect_changes(
    old: &Value,
    new: &Value,
    (path, pointer): (&str, &str),
    changes: &mut Vec<Change>,
) {
    if old == new || changes.len() >= MAX_CHANGES {
        return;
    }
    let create_change = |path: String, pointer: String, old: &Value, new: &Value| Change {
        path,
        pointer,
        old: old.clone(),
        new: new.clone(),
    };
    match (old, new) {
        (Value::Object(old_members), Value::Object(new_members)) => {
            for name in old_members.keys().chain(
                new_members
                    .keys()
                    .filter(|name| !old_members.contains_key(*name)),
            ) {
                let pointer = append_pointer(pointer, name);
                match (old.get(name), new.get(name)) {
                    (Some(old), Some(new)) => {
                        collect_changes(old, new, (&append_pointer(path, name), &pointer), changes)
                    }
                    _ => changes.push(create_change(
                        format!("{path}/+"),
                        pointer,
                        &old[name],
                        &new[name],
                    )),
                }
            }
        }
        (Value::Array(old_items), Value::Array(new_items))
            if old_items.len() == new_items.len() =>
        {
            for (index, (old, new)) in old_items.iter().zip(new_items).enumerate() {
                // One line with a clock must not hide the others.
                let token = if path.ends_with(LINES) {
                    index.to_string()
                } else {
                    "*".to_owned()
                };
                collect_changes(
                    old,
                    new,
                    (&format!("{path}/{token}"), &format!("{pointer}/{index}")),
                    changes,
                );
            }
        }
        _ => changes.push(create_change(path.to_owned(), pointer.to_owned(), old, new)),
    }
}

impl Change {
    /// Whether the value is a clock or a statistic, which changes without being the server's data.
    fn is_incidental(&self) -> bool {
        let name = Words::new(self.pointer.rsplit('/').next().unwrap_or_default())
            .remove_listed("at on utc");
        let line = self
            .new
            .as_str()
            .filter(|_| self.path.contains(LINES))
            .unwrap_or_default();
        let label = Words::new(line.split([':', '=']).next().unwrap_or_default());
        let is_update = !self.old.is_null() && !self.new.is_null() && !self.new.is_array();
        Words::new(&self.pointer).has_any(STATISTICS_WORDS)
            || self.new.is_number() && name.has_any("error")
            || label.has_any(STATISTICS_WORDS)
            || is_update && (name.ends_with_any(CLOCK_WORDS) || label.ends_with_any(CLOCK_WORDS))
            || (self.old.as_str().zip(self.new.as_str()))
                .is_some_and(|(old, new)| remove_current_time(old) == remove_current_time(new))
    }

    /// Whether `path`, which is known to vary, covers this change.
    pub(super) fn is_within(&self, path: &str) -> bool {
        let is_prefix = |prefix: &str, other: &str| {
            other
                .strip_prefix(prefix)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        is_prefix(path, &self.path)
    }

    pub(super) fn has_overlap(&self, other: &Self) -> bool {
        self.is_within(&other.path) || other.is_within(&self.path)
    }

    /// Returns the difference of two numbers, or of the lengths of two lists.
    pub(super) fn get_increment(&self) -> Option<f64> {
        let get_size = |value: &Value| {
            value
                .as_f64()
                .or(value.as_array().map(|items| items.len() as f64))
        };
        Some(get_size(&self.new)? - get_size(&self.old)?)
    }

    /// Describes this change in the response to `read` as a violation of `rule`.
    pub(super) fn to_defect(&self, rule: &'static Rule, read: &Step) -> (Defect, Evidence) {
        let format_value = |value: &Value| match value {
            Value::Array(items) => format!("a list of {}", items.len()),
            _ => format_json(value),
        };
        let source = match read {
            Step::Call { call, .. } => format!("the result of {call}"),
            Step::Read { read } => format!("the resource {read}"),
        };
        let location = if self.pointer.is_empty() {
            source
        } else {
            format!("{} in {source}", self.pointer)
        };
        let (expected, cause) = match rule.id {
            id if id == READ_ONLY.id => (
                "no change, since the tool declares `readOnlyHint`",
                "the call",
            ),
            id if id == IDEMPOTENT.id => (
                "no further change, since the tool declares `idempotentHint`",
                "the repeated call",
            ),
            _ => (
                "no change, since the tool returned an error",
                "the rejected call",
            ),
        };
        let (old, new) = (format_value(&self.old), format_value(&self.new));
        let actual = format!("{cause} changed {location} from {old} to {new}");
        (Defect::new(rule, expected, actual), Evidence::default())
    }
}

/// Removes the times that have no date, or a date within a day of now in any time zone.
fn remove_current_time(text: &str) -> String {
    const DAY: Duration = Duration::from_hours(24);
    let now = SystemTime::now();
    let dates =
        [now - DAY, now, now + DAY].map(|time| humantime::format_rfc3339_seconds(time).to_string());
    let replace = |time: &Captures| match time.get(1) {
        Some(date)
            if !dates
                .iter()
                .any(|current| current.starts_with(date.as_str())) =>
        {
            time[0].to_owned()
        }
        _ => String::new(),
    };
    TIMESTAMP.replace_all(text, replace).into_owned()
}
