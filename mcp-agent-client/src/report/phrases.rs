//! Formats counts and lists for the human-readable reports.

use std::fmt::Display;

use shared_protocol::Revision;

use crate::text::truncate_text;

const MAX_NAME_CHARACTERS: usize = 64;

/// Formats, for example, `1 tool` or `1,200 tokens`.
pub(super) fn format_count(count: usize, noun: &str) -> String {
    let suffix = if count == 1 { "" } else { "s" };
    format!("{} {noun}{suffix}", format_number(count))
}

/// Formats `number` with thousands separators.
pub(super) fn format_number(number: usize) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", format_number(thousands), number % 1000),
    }
}

/// Joins the first `limit` of `names`, and counts the rest: `a, b and 7 more`.
pub(super) fn join_names(names: &[impl Display], limit: usize) -> String {
    let shown = (names.iter().take(limit))
        .map(|name| truncate_text(&name.to_string(), MAX_NAME_CHARACTERS).into_owned());
    let shown = Vec::from_iter(shown).join(", ");
    match names.len().saturating_sub(limit) {
        0 => shown,
        rest => format!("{shown} and {} more", format_number(rest)),
    }
}

/// Joins ascending `revisions`, with three or more consecutive ones as a range.
pub(super) fn join_revisions(revisions: &[Revision]) -> String {
    let runs = revisions.chunk_by(|previous, next| *previous as usize + 1 == *next as usize);
    let parts = runs.flat_map(|run| match run {
        [first, _, .., last] => vec![format!("{first} to {last}")],
        _ => Vec::from_iter(run.iter().map(Revision::to_string)),
    });
    Vec::from_iter(parts).join(", ")
}

/// Appends `hint` to `text`, unless `hint` is empty.
pub(super) fn append_hint(text: String, hint: &str) -> String {
    match hint {
        "" => text,
        _ => format!("{text}; {hint}"),
    }
}

/// Groups `items` by key, in the order in which each key first appears.
pub(super) fn group_by_key<T, K: Clone + Eq + std::hash::Hash>(
    items: impl IntoIterator<Item = T>,
    get_key: impl Fn(&T) -> K,
) -> Vec<(K, Vec<T>)> {
    let (mut groups, mut indexes) = (Vec::new(), std::collections::HashMap::new());
    for item in items {
        let index = *indexes.entry(get_key(&item)).or_insert_with_key(|key| {
            groups.push((key.clone(), Vec::new()));
            groups.len() - 1
        });
        groups[index].1.push(item);
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;
    use Revision::*;

    #[test]
    fn formats_counts_names_and_revision_ranges() {
        assert_eq!(format_count(1, "tool"), "1 tool");
        assert_eq!(format_count(1_002_030, "token"), "1,002,030 tokens");
        assert_eq!(join_names(&["a", "b", "c"], 2), "a, b and 1 more");
        assert_eq!(join_names(&["a", "b"], 2), "a, b");
        let revisions = [V2024_11_05, V2025_06_18, V2025_11_25, V2026_07_28];
        assert_eq!(
            join_revisions(&revisions),
            "2024-11-05, 2025-06-18 to 2026-07-28"
        );
        assert_eq!(join_revisions(&revisions[1..3]), "2025-06-18, 2025-11-25");
    }
}
