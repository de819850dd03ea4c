//! Collects changes, and compares the members that several kinds of item have.

use serde_json::Value;
use shared_protocol::Revision;
use shared_protocol::conformance::{Level, Rule};

use crate::contract::rules;
use crate::json_schema::compare::SchemaComparator;
use crate::report::{Change, ChangeKind};
use crate::text::truncate_text;

const MAX_EXCERPT_CHARACTERS: usize = 200;
/// The number of unchanged words that are quoted on each side of an edit.
const CONTEXT_WORDS: usize = 2;

#[derive(Default)]
pub(super) struct ChangeRecorder {
    /// The item that is being compared, such as `tool get_ticket`.
    pub item: String,
    pub changes: Vec<Change>,
    pub comparator: SchemaComparator,
    /// The rules that cannot be applied to the two contracts, each with the reason.
    pub skipped_rules: Vec<(&'static Rule, &'static str)>,
}

impl ChangeRecorder {
    /// Records a change that violates `rule`.
    pub(super) fn add_violation(
        &mut self,
        rule: &'static Rule,
        path: &str,
        message: impl Into<String>,
    ) -> &mut Change {
        let change = self.add_compatible(path, message);
        change.rule = Some(rule.id);
        change.kind = match rule.get_level(Revision::LATEST) {
            Some(Level::Must) => ChangeKind::Breaking,
            _ if *rule == rules::UNDECIDED => ChangeKind::Undecided,
            _ => ChangeKind::Risky,
        };
        change
    }

    pub(super) fn add_compatible(&mut self, path: &str, message: impl Into<String>) -> &mut Change {
        self.changes.push_mut(Change {
            kind: ChangeKind::Compatible,
            item: self.item.clone(),
            path: path.to_owned(),
            message: message.into(),
            witness: None,
            rule: None,
            accepted: false,
        })
    }

    /// Compares two texts that a model reads. A change of white space alone is compatible.
    pub(super) fn compare_descriptions(
        &mut self,
        path: &str,
        old: Option<&str>,
        new: Option<&str>,
    ) {
        let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
        if old == new {
            return;
        }
        let [old, new] = [old, new].map(|text| Vec::from_iter(text.split_whitespace()));
        match old == new {
            true => self.add_compatible(path, "white space changed"),
            false => self.add_violation(&rules::DESCRIPTION, path, describe_edit(&old, &new)),
        };
    }

    /// Records each differing member that is not in `compared`, such as `title`, `icons` and `_meta`.
    pub(super) fn compare_other_members(
        &mut self,
        prefix: &str,
        old: &Value,
        new: &Value,
        compared: &[&str],
    ) {
        let [old_names, new_names] = [old, new].map(|value| {
            value
                .as_object()
                .into_iter()
                .flat_map(|members| members.keys())
        });
        let names = old_names.chain(new_names.filter(|name| old.get(name).is_none()));
        for name in names.filter(|name| !compared.contains(&name.as_str())) {
            let message = match (&old[name], &new[name]) {
                (old, new) if old == new => continue,
                (Value::Null, _) => "added",
                (_, Value::Null) => "removed",
                _ => "changed",
            };
            self.add_compatible(&format!("{prefix}{name}"), message);
        }
    }
}

/// Describes a removal, with the likely `new_name`.
pub(super) fn describe_removal(new_name: Option<&str>) -> String {
    match new_name {
        Some(name) => format!("removed; probably renamed to `{name}`"),
        None => "removed".to_owned(),
    }
}

/// Quotes the words that differ between `old` and `new`.
fn describe_edit(old: &[&str], new: &[&str]) -> String {
    let is_equal = |(left, right): &(&&str, &&str)| left == right;
    let prefix_length = old.iter().zip(new).take_while(is_equal).count();
    let [old_rest, new_rest] = [old, new].map(|words| words[prefix_length..].iter().rev());
    let suffix_length = old_rest.zip(new_rest).take_while(is_equal).count();
    let quote_words = |words: &[&str]| {
        let start = prefix_length.saturating_sub(CONTEXT_WORDS);
        let end = words.len() - suffix_length.saturating_sub(CONTEXT_WORDS);
        let [head, tail] =
            [start > 0, end < words.len()].map(|is_cut| if is_cut { "…" } else { "" });
        let excerpt = format!("{head}{}{tail}", words[start..end].join(" "));
        format!("\"{}\"", truncate_text(&excerpt, MAX_EXCERPT_CHARACTERS))
    };
    match (old, new) {
        ([], _) => format!("added: {}", quote_words(new)),
        (_, []) => format!("removed: {}", quote_words(old)),
        _ => format!("changed from {} to {}", quote_words(old), quote_words(new)),
    }
}
