//! Solves the constraints on a string.

use serde_json::Value;

use super::formats::{get_format, is_subformat};
use super::{Literal, Outcome, Solver, count_excluded_values, get_size_range, list_terms};
use crate::json_schema::compare::formula::Formula;
use crate::json_schema::pattern::{generate_matches, remove_lookarounds};

/// Maximum number of characters in a generated string.
const MAX_STRING_LENGTH: usize = 1 << 24;

impl<'a> Solver<'a> {
    pub(super) fn solve_string(&mut self, literals: &[Literal<'a>]) -> Outcome {
        let lengths = get_size_range(literals);
        let list_formats = |polarity: bool| {
            literals.iter().filter_map(move |it| match it.as_pair() {
                (Formula::Format(name), is_positive) if is_positive == polarity => Some(*name),
                _ => None,
            })
        };
        let is_implied = |wider| list_formats(true).any(|name| is_subformat(name, wider));
        if lengths.is_empty() || list_formats(false).any(is_implied) {
            return Outcome::Empty;
        }
        if *lengths.start() > MAX_STRING_LENGTH || !self.spend_steps(lengths.start() / 256) {
            return Outcome::Unknown;
        }
        let terms = list_terms(literals);
        let select_text = |solver: &mut Self, texts: Vec<String>| {
            (solver.select_value(texts.into_iter().map(Value::from), &terms)).without_proof()
        };
        let length = 1.clamp(*lengths.start(), *lengths.end());
        let examples = list_formats(true).filter_map(|name| Some(get_format(name)?.example));
        let mut texts = Vec::from_iter(examples.map(str::to_owned));
        texts.push("a".repeat(length));
        texts.push(format!("a{}", count_excluded_values(literals)));
        texts.extend(
            list_formats(false)
                .take(1)
                .map(|_| "not ( valid".to_owned()),
        );
        if let found @ Outcome::Found(_) = select_text(self, texts) {
            return found;
        }
        // The subset has the more typical strings, and the superset can prove that there is none.
        let [subset, superset] = [false, true].map(|it| list_patterns(literals, it));
        let mut near_misses = Vec::new();
        for patterns in Some(&subset)
            .filter(|it| **it != superset)
            .into_iter()
            .chain([&superset])
        {
            match self.search_patterns(patterns, &lengths) {
                Outcome::Empty if *patterns == superset => return Outcome::Empty,
                Outcome::Found(Value::String(text)) => {
                    match select_text(self, vec![text.clone()]) {
                        found @ Outcome::Found(_) => return found,
                        _ => near_misses.push(text),
                    }
                }
                _ => {}
            }
        }
        // Sampling serves the patterns that have no automaton.
        if !self.spend_steps(2000 * subset.len() + lengths.start()) {
            return Outcome::Unknown;
        }
        let required = subset.iter().filter(|(_, is_positive)| *is_positive);
        let samples = required.flat_map(|(it, _)| generate_matches(it, &[1, 3, length, 20], 0));
        let variants = near_misses.iter().flat_map(|text| list_variants(text));
        select_text(self, variants.chain(samples).collect())
    }
}

/// Returns `text` with characters that lookarounds often test for, at its start, middle and end.
fn list_variants(text: &str) -> Vec<String> {
    let insertions = ["-", "--", ".", "..", "_", " ", "/", "0", "A", "a"];
    let indexes = [0, text.floor_char_boundary(text.len() / 2), text.len()];
    let variants = indexes.into_iter().flat_map(|index| {
        insertions.map(|insertion| [&text[..index], insertion, &text[index..]].concat())
    });
    variants.collect()
}

/// Returns patterns, and whether each must match, for a superset or a subset of the solutions.
fn list_patterns(literals: &[Literal], is_superset: bool) -> Vec<(String, bool)> {
    let patterns = literals.iter().filter_map(|literal| {
        let (formula, is_positive) = literal.as_pair();
        let pattern = match formula {
            Formula::Pattern(pattern) if is_positive => remove_lookarounds(pattern),
            Formula::Pattern(pattern) => pattern.clone(),
            Formula::Format(name) => {
                let format = get_format(name)?;
                match is_superset == is_positive {
                    true => format.superset.to_owned(),
                    false => format.subset.to_owned(),
                }
            }
            Formula::Enum(values) => {
                let texts = values.values().filter_map(Value::as_str);
                let texts = Vec::from_iter(texts.map(regex_syntax::escape));
                (!texts.is_empty()).then(|| format!("^(?:{})$", texts.join("|")))?
            }
            _ => return None,
        };
        Some((pattern, is_positive))
    });
    patterns.collect()
}
