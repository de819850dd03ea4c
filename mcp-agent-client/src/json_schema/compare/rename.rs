//! Guesses the new name of a removed property or item.

/// Minimum Jaro-Winkler similarity of two spellings of one name.
const MIN_SIMILARITY: f64 = 0.85;

/// Returns the candidate that most resembles `name`, if one does: the same words in another case
/// style, an added prefix or suffix, or a small change in spelling.
pub(crate) fn find_renamed<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let name = normalize_name(name);
    let scored = candidates.into_iter().map(|candidate| {
        let other = normalize_name(candidate);
        let similarity = strsim::jaro_winkler(&name, &other);
        let has_affix = |long: &str, short: &str| {
            short.len() > 1 && (long.starts_with(short) || long.ends_with(short))
        };
        if has_affix(&name, &other) || has_affix(&other, &name) {
            (similarity.max(MIN_SIMILARITY), candidate)
        } else {
            (similarity, candidate)
        }
    });
    scored
        .filter(|(similarity, _)| *similarity >= MIN_SIMILARITY)
        .max_by(|left, right| left.0.total_cmp(&right.0))
        .map(|(_, candidate)| candidate)
}

fn normalize_name(name: &str) -> String {
    name.chars()
        .filter(|character| character.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .take(128)
        .collect()
}
