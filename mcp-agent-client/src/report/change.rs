//! The differences between two contracts.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use super::assessment::Assessment;
use super::phrases::format_number;
use crate::text::truncate_text;

const MAX_WITNESS_CHARACTERS: usize = 300;

/// One difference between two contracts. Its text comes from a server: escape it for display.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The effect on existing clients.
    pub kind: ChangeKind,
    /// `server`, or an item's kind and key, such as `tool get_ticket`.
    pub item: String,
    /// The part of the item, such as `input.labels[*]`. Empty for the whole item.
    pub path: String,
    /// What changed.
    pub message: String,
    /// Arguments or a structured result that demonstrate a breaking schema change.
    pub witness: Option<Value>,
    /// The id of the violated rule, unless the change is compatible.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<&'static str>,
    /// Whether the baseline accepts the change. An [`Assessment`] sets it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) accepted: bool,
}

/// The effect of a [`Change`] on existing clients, most severe first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ChangeKind {
    /// A client that worked can fail.
    Breaking,
    /// Every request remains valid, but a model or a host may behave differently.
    Risky,
    /// Neither proved compatible nor shown to be breaking.
    Undecided,
    /// Existing clients are not affected.
    Compatible,
}

impl Change {
    /// Formats the item and the path, as the [`subject`](super::Check::subject) of the change's check.
    pub fn format_subject(&self) -> String {
        match self.path.as_str() {
            "" => self.item.clone(),
            path => format!("{} {path}", self.item),
        }
    }

    /// Formats the witness as JSON, truncated for a human-readable list.
    pub(super) fn format_witness(&self) -> Option<String> {
        let text = self.witness.as_ref()?.to_string();
        Some(truncate_text(&text, MAX_WITNESS_CHARACTERS).into_owned())
    }

    /// Returns the kind, or `known` if the baseline accepts the change.
    pub(super) fn get_label(&self) -> &'static str {
        match self.accepted {
            true => "known",
            false => self.kind.as_str(),
        }
    }
}

impl ChangeKind {
    fn as_str(self) -> &'static str {
        match self {
            Self::Breaking => "breaking",
            Self::Risky => "risky",
            Self::Undecided => "undecided",
            Self::Compatible => "compatible",
        }
    }
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Assessment {
    /// Formats the counts as, for example, `2 breaking, 1 compatible`, if the report has changes.
    pub(super) fn format_change_counts(&self) -> Option<String> {
        let changes = self.report.changes.as_ref()?;
        let counts = ["breaking", "risky", "undecided", "known", "compatible"].map(|label| {
            let count = changes
                .iter()
                .filter(|change| change.get_label() == label)
                .count();
            (count > 0).then(|| format!("{} {label}", format_number(count)))
        });
        Some(match changes.is_empty() {
            true => "no changes".to_owned(),
            false => Vec::from_iter(counts.into_iter().flatten()).join(", "),
        })
    }
}
