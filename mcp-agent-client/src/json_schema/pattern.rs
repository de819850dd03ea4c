//! Checks the syntax of a schema's regular expressions, and generates strings that match them.

use rand::distr::Distribution;
use rand::{SeedableRng, rngs::StdRng};
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Repetition};
use serde_json::Value;

use super::traverse::{get_members, list_subschemas};

const MAX_MATCH_BYTES: usize = 16 << 10;
const MAX_PATTERN_BYTES: usize = 2 << 10;
const SAMPLES_PER_LENGTH: usize = 8;

/// Returns the reason that `pattern` is not an ECMA-262 regular expression, with or without the `u` flag.
pub(crate) fn find_pattern_error(pattern: &str) -> Option<String> {
    let error = regress::Regex::new(pattern).err()?.to_string();
    let is_parser_limit = error.contains("limit exceeded") || error.contains("too deeply nested");
    (!is_parser_limit && regress::Regex::with_flags(pattern, "u").is_err()).then_some(error)
}

/// Returns each `pattern` and `patternProperties` key in `root`, with the JSON Pointer of its keyword.
pub(crate) fn list_patterns(root: &Value) -> Vec<(String, &str)> {
    let mut patterns = Vec::new();
    for (pointer, schema) in list_subschemas(root) {
        patterns.extend(
            schema["pattern"]
                .as_str()
                .map(|pattern| (format!("{pointer}/pattern"), pattern)),
        );
        let keys = get_members(&schema["patternProperties"]);
        patterns
            .extend(keys.map(|(key, _)| (format!("{pointer}/patternProperties"), key.as_str())));
    }
    patterns
}

/// Generates strings that are likely to match `pattern`. Each repetition has one of the
/// `repeat_counts`, or the nearest count that it allows. Assertions are ignored.
pub(super) fn generate_matches(pattern: &str, repeat_counts: &[usize], seed: u64) -> Vec<String> {
    let source = (pattern.len() <= MAX_PATTERN_BYTES).then(|| remove_lookarounds(pattern));
    let Some(hir) = source.and_then(|source| regex_syntax::parse(&source).ok()) else {
        return Vec::new();
    };
    let mut random = StdRng::seed_from_u64(seed);
    let mut matches = Vec::new();
    for count in repeat_counts {
        let hir = restrict_expression(&hir, *count as u32);
        if hir
            .properties()
            .maximum_len()
            .is_some_and(|length| length <= MAX_MATCH_BYTES)
            && let Ok(generator) = rand_regex::Regex::with_hir(hir, 0)
        {
            matches.extend(
                (0..SAMPLES_PER_LENGTH).map(|_| -> String { generator.sample(&mut random) }),
            );
        }
    }
    matches
}

/// Removes the assertions of `hir`, fixes its repetition counts, and narrows its classes to plain characters.
fn restrict_expression(hir: &Hir, repeat_count: u32) -> Hir {
    let restrict_all = |parts: &[Hir]| {
        parts
            .iter()
            .map(|part| restrict_expression(part, repeat_count))
            .collect()
    };
    match hir.kind() {
        HirKind::Look(_) => Hir::empty(),
        HirKind::Capture(capture) => restrict_expression(&capture.sub, repeat_count),
        HirKind::Concat(parts) => Hir::concat(restrict_all(parts)),
        HirKind::Alternation(parts) => Hir::alternation(restrict_all(parts)),
        HirKind::Repetition(repetition) => {
            let count = repeat_count.clamp(repetition.min, repetition.max.unwrap_or(u32::MAX));
            let sub = restrict_expression(&repetition.sub, repeat_count);
            // An empty expression adds no length, so the length limit would not bound its count.
            let count = if sub.properties().maximum_len() == Some(0) {
                0
            } else {
                count
            };
            Hir::repetition(Repetition {
                min: count,
                max: Some(count),
                ..repetition.with(sub)
            })
        }
        HirKind::Class(Class::Unicode(class)) => {
            let preferences: [&[(char, char)]; 2] =
                [&[('1', '9'), ('A', 'Z'), ('a', 'z')], &[(' ', '~')]];
            let mut subsets = preferences.into_iter().map(|ranges| {
                let mut subset = ClassUnicode::new(
                    ranges
                        .iter()
                        .map(|(start, end)| ClassUnicodeRange::new(*start, *end)),
                );
                subset.intersect(class);
                subset
            });
            let subset = subsets.find(|subset| !subset.ranges().is_empty());
            Hir::class(Class::Unicode(subset.unwrap_or_else(|| class.clone())))
        }
        _ => hir.clone(),
    }
}

/// Removes the lookahead and lookbehind groups, which `regex_syntax` rejects.
pub(super) fn remove_lookarounds(pattern: &str) -> String {
    let (mut output, mut skipped_depth) = (String::new(), 0_usize);
    let (mut is_escaped, mut is_in_class) = (false, false);
    for (index, character) in pattern.char_indices() {
        let is_syntax = !is_escaped && !is_in_class;
        let is_lookaround = ["(?=", "(?!", "(?<=", "(?<!"]
            .iter()
            .any(|prefix| pattern[index..].starts_with(prefix));
        if is_syntax && character == '(' && (skipped_depth > 0 || is_lookaround) {
            skipped_depth += 1;
        }
        match skipped_depth {
            0 => output.push(character),
            _ => skipped_depth -= usize::from(is_syntax && character == ')'),
        }
        if !is_escaped {
            is_in_class = character == '[' || is_in_class && character != ']';
        }
        is_escaped = !is_escaped && character == '\\';
    }
    output
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_exactly_the_ecma_262_syntax() {
        let valid = [
            r"^(?<id>[a-z]+)$",
            r"^(?!\.)(?<!x)\w+\1(a)",
            r"^[\w-.]+\-$",
            r"\p{L}\u{1F600}",
            "[^]",
            r"\cA",
            r"^.{1,100000}$",
            r"[\u{1F600}-\u{1F64F}]",
            "(?i:a)b",
        ];
        for pattern in valid {
            assert_eq!(find_pattern_error(pattern), None, "{pattern}");
        }
        for pattern in [
            "^(?P<id>[a-z]+)$",
            "(?i)abc",
            "a++",
            "(?>a)",
            "(?#note)a",
            "(a",
            "[z-a]",
        ] {
            assert!(find_pattern_error(pattern).is_some(), "{pattern}");
        }
        let nested = format!("{}a{}", "(".repeat(2_000), ")".repeat(2_000));
        assert_eq!(find_pattern_error(&nested), None);
    }

    #[test]
    fn refuses_to_generate_an_oversized_match() {
        for pattern in [
            "((a{1000}){1000}){1000}",
            "(a|b{4000000000})",
            "((((((a+)+)+)+)+)+)+",
        ] {
            assert_eq!(generate_matches(pattern, &[9], 0), [""; 0], "{pattern}");
        }
    }
}
