//! Finds the recorded responses for a set of arguments, in constant time.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;
use shared_protocol::redact::MASK;

use super::canonical::{Action, Edit, canonicalize_json, parse_canonical};
use super::nearest::{Candidate, ExtraMembers, list_differences};
use super::recorded::RecordedCall;
use super::sequence::Sequence;

/// The recorded requests for one tool or prompt, or for all resources or completions.
#[derive(Default)]
pub(super) struct ReplayTable {
    /// Removes the ignored arguments.
    removals: Vec<Edit>,
    sequences: Vec<Sequence>,
    /// The index of the sequence for each canonical text.
    indexes: HashMap<Arc<str>, usize>,
    /// The sequences with redacted arguments, grouped by the positions of their masks. Masking
    /// a request at the same positions yields a key, so a lookup costs one hash per group.
    masked_groups: HashMap<Vec<Edit>, HashMap<String, Vec<usize>>>,
}

impl ReplayTable {
    pub(super) fn new(ignored_paths: impl Iterator<Item = Vec<String>>) -> Self {
        let action = Action::Remove;
        Self {
            removals: ignored_paths.map(|path| Edit { path, action }).collect(),
            ..Self::default()
        }
    }

    /// Appends the response of `call`, if it has one, to the sequence for its arguments.
    pub(super) fn insert_call(&mut self, call: RecordedCall) {
        let (arguments, Some(response)) = (call.arguments.as_ref(), call.response) else {
            return;
        };
        let key: Arc<str> = self.canonicalize_arguments(arguments).into();
        if let Some(&index) = self.indexes.get(&key) {
            return self.sequences[index].responses.push(response);
        }
        let index = self.sequences.len();
        if call.is_redacted && key.contains(MASK) {
            let mut edits = self.removals.clone();
            collect_masks(&parse_canonical(&key), &mut Vec::new(), &mut edits);
            let masked_key = canonicalize_json(arguments, &edits);
            let group = self.masked_groups.entry(edits).or_default();
            group.entry(masked_key).or_default().push(index);
        }
        self.indexes.insert(key.clone(), index);
        self.sequences
            .push(Sequence::new(key, call.location, response));
    }

    /// An exact match takes precedence over one with redacted values.
    pub(super) fn find_sequence(&self, arguments: &RawValue) -> Option<&Sequence> {
        if self.sequences.is_empty() {
            return None;
        }
        let key = self.canonicalize_arguments(arguments);
        let index = self.indexes.get(key.as_str()).copied();
        Some(&self.sequences[index.or_else(|| self.find_masked(arguments, &key))?])
    }

    pub(super) fn canonicalize_arguments(&self, arguments: &RawValue) -> String {
        canonicalize_json(arguments, &self.removals)
    }

    pub(super) fn sequences(&self) -> &[Sequence] {
        &self.sequences
    }

    pub(super) fn iter_candidates(&self) -> impl Iterator<Item = Candidate<'_>> {
        (self.sequences.iter()).map(|sequence| sequence.to_candidate(ExtraMembers::Rejected))
    }

    /// Returns the index of the earliest sequence whose redacted arguments match.
    fn find_masked(&self, arguments: &RawValue, key: &str) -> Option<usize> {
        let actual = LazyCell::new(|| parse_canonical(key));
        // The key omits the text between two masks in one string.
        let is_match = |index: &usize| {
            let expected = parse_canonical(&self.sequences[*index].arguments);
            list_differences(&expected, &actual, ExtraMembers::Rejected).is_empty()
        };
        let matches = self.masked_groups.iter().filter_map(|(edits, group)| {
            let indexes = group.get(&canonicalize_json(arguments, edits))?;
            indexes.iter().copied().find(is_match)
        });
        matches.min()
    }
}

/// Appends an edit for each string in `value` that contains [`MASK`].
fn collect_masks(value: &Value, path: &mut Vec<String>, edits: &mut Vec<Edit>) {
    let children: Vec<_> = match value {
        Value::Object(members) => (members.keys().cloned()).zip(members.values()).collect(),
        Value::Array(items) => (0usize..)
            .map(|index| index.to_string())
            .zip(items)
            .collect(),
        Value::String(text) if let Some((prefix, rest)) = text.split_once(MASK) => {
            let suffix = rest.rsplit_once(MASK).map_or(rest, |(_, suffix)| suffix);
            let (path, prefix, suffix) = (path.clone(), prefix.len(), suffix.len());
            let action = Action::Mask { prefix, suffix };
            return edits.push(Edit { path, action });
        }
        _ => return,
    };
    for (segment, child) in children {
        path.push(segment);
        collect_masks(child, path, edits);
        path.pop();
    }
}
