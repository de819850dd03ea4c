//! Compares the types, enumerated values and union branches of one value.

use std::cmp::Reverse;
use std::collections::HashSet;

use serde_json::Value;

use super::messages::{describe_type_change, format_value, format_values};
use super::{NEW, OLD, Pair, Scope, Walker};
use crate::json_schema::compare::formula::{Kinds, Term, to_canonical_text};
use crate::json_schema::compare::node::Alternative;

/// What identifies an alternative among the others of its kind.
struct Signature<'a> {
    term: Term,
    names: HashSet<&'a str>,
    /// The properties that have a constant value.
    tags: Vec<(&'a str, &'a Value)>,
}

impl<'a> Walker<'a> {
    pub(super) fn compare_unions(
        &mut self,
        scope: Scope,
        alternatives: &Pair<Vec<Alternative<'a>>>,
    ) {
        let kinds = (alternatives.each_ref())
            .map(|list| Kinds::from_iter(list.iter().map(Alternative::get_kinds)));
        if kinds[OLD] != kinds[NEW] {
            let constraints = kinds.map(|kinds| self.add_kinds(kinds));
            self.report_difference(scope, constraints, None, &describe_type_change(kinds));
        }
        let values = alternatives.each_ref().map(|list| {
            let values = list.iter().filter_map(Alternative::get_values).flatten();
            let shared =
                values.filter(|it| Kinds::from_value(it).intersects(kinds[OLD] & kinds[NEW]));
            let mut seen = HashSet::new();
            Vec::from_iter(shared.filter(|value| seen.insert(to_canonical_text(value))))
        });
        self.compare_values(scope, &values);
        for kind in [
            Kinds::STRING,
            Kinds::NUMBER,
            Kinds::BOOLEAN,
            Kinds::ARRAY,
            Kinds::OBJECT,
        ] {
            let shared_kind = kind & kinds[OLD] & kinds[NEW];
            let unlisted = alternatives.each_ref().map(|list| {
                let of_kind = list
                    .iter()
                    .filter(|it| it.get_kinds().intersects(shared_kind));
                Vec::from_iter(of_kind.filter(|alternative| alternative.get_values().is_none()))
            });
            let has_kind = self.add_kinds(shared_kind);
            let (side, verb) = match unlisted.each_ref().map(Vec::is_empty) {
                [true, true] => continue,
                [false, false] => {
                    self.compare_branches(scope, has_kind, kind, &unlisted);
                    continue;
                }
                [false, true] => (NEW, "now"),
                [true, false] => (OLD, "no longer"),
            };
            let message = format!("is {verb} restricted to {}", format_values(&values[side]));
            let mut constraints = [Term::TRUE; 2];
            constraints[side] = !has_kind;
            self.report_difference(scope, constraints, None, &message);
        }
    }

    /// Reports the enumerated `values` of each schema that the other rejects.
    fn compare_values(&mut self, scope: Scope, values: &Pair<Vec<&Value>>) {
        let [removed, added] = [OLD, NEW].map(|side| {
            let mut exclusive = values[side].clone();
            exclusive.retain(|value| {
                let results = scope
                    .accepted
                    .map(|term| self.solver.evaluate_term(term, value));
                results[side] != Some(false) && results[1 - side] == Some(false)
            });
            exclusive
        });
        let [lost, gained] =
            [&removed, &added].map(|it| self.solver.formulas.add_enum(it.iter().copied()));
        if let ([old], [new]) = (&removed[..], &added[..]) {
            let message = format!(
                "the value {} was replaced by {}",
                format_value(old),
                format_value(new)
            );
            return self.report_difference(scope, [!gained, !lost], None, &message);
        }
        for (values, constraints, verb) in [
            (removed, [Term::TRUE, !lost], "removed"),
            (added, [!gained, Term::TRUE], "added"),
        ] {
            let message = match values.len() {
                0 => continue,
                1 => format!("the value {} was {verb}", format_values(&values)),
                _ => format!("the values {} were {verb}", format_values(&values)),
            };
            self.report_difference(scope, constraints, None, &message);
        }
    }

    /// Pairs the alternatives of one `kind` and compares each pair. `has_kind` selects their values.
    fn compare_branches(
        &mut self,
        scope: Scope,
        has_kind: Term,
        kind: Kinds,
        branches: &Pair<Vec<&Alternative<'a>>>,
    ) {
        let narrow_scope = |walker: &mut Self, selected: Pair<Option<&Alternative<'a>>>| {
            let sent = selected.map(|alternative| {
                let term =
                    alternative.map_or(Term::FALSE, |it| walker.solver.translate_alternative(it));
                walker.solver.formulas.add_all([term, has_kind])
            });
            Scope { sent, ..scope }
        };
        if let ([old], [new]) = (&branches[OLD][..], &branches[NEW][..]) {
            let scope = narrow_scope(self, [Some(old), Some(new)]);
            return self.compare_alternatives(scope, kind, [old, new], &HashSet::new());
        }
        if !(self.solver).spend_steps(branches[OLD].len() * branches[NEW].len()) {
            return self.skip_value();
        }
        let signatures = (branches.each_ref())
            .map(|list| Vec::from_iter(list.iter().map(|it| self.create_signature(it))));
        let pairs = match_signatures(&signatures);
        let unpaired = [OLD, NEW].map(|side| {
            let indexes = 0..branches[side].len();
            Vec::from_iter(indexes.filter(|index| pairs.iter().all(|pair| pair[side] != *index)))
        });
        // If one alternative was split, its properties may have moved to the additional ones.
        let is_split = branches[OLD].len() == 1;
        let moved_names = (unpaired[NEW].iter().filter(|_| is_split))
            .flat_map(|index| signatures[NEW][*index].names.iter().copied())
            .collect();
        for [old, new] in pairs {
            let pair = [branches[OLD][old], branches[NEW][new]];
            let scope = narrow_scope(self, pair.map(Some));
            self.compare_alternatives(scope, kind, pair, &moved_names);
        }
        for (side, verb) in [(OLD, "removed"), (NEW, "added")] {
            for &index in &unpaired[side] {
                let mut selected = [None; 2];
                selected[side] = Some(branches[side][index]);
                let label = describe_branch(kind, branches[side][index], &signatures[side][index]);
                let message = format!("the alternative {label} was {verb}");
                let scope = narrow_scope(self, selected);
                let is_old_input = side == OLD && self.sender == OLD;
                let branch = branches[side][index];
                if !(is_old_input
                    && self.report_branch_removal(scope, branch, &branches[NEW], &message))
                {
                    self.report_difference(scope, [Term::FALSE; 2], None, &message);
                }
            }
        }
    }

    fn create_signature(&mut self, alternative: &Alternative<'a>) -> Signature<'a> {
        let own_part = alternative.parts.last().copied();
        Signature {
            term: self.solver.translate_nodes(own_part.as_slice()),
            names: alternative.list_names("properties").into_iter().collect(),
            tags: self.solver.list_constants(alternative),
        }
    }
}

/// Pairs each alternative with at most one of the other schema, the most similar first.
fn match_signatures(signatures: &Pair<Vec<Signature>>) -> Vec<Pair<usize>> {
    let mut candidates = Vec::new();
    for (old_index, old) in signatures[OLD].iter().enumerate() {
        for (new_index, new) in signatures[NEW].iter().enumerate() {
            let tag_matches = Vec::from_iter(old.tags.iter().filter_map(|(name, value)| {
                Some(new.tags.iter().find(|tag| tag.0 == *name)?.1 == *value)
            }));
            if tag_matches.contains(&false) {
                continue;
            }
            let shared_count = old.names.intersection(&new.names).count();
            let total_count = old.names.len() + new.names.len();
            if shared_count > 0 || total_count == 0 {
                let similarity = 1000 * shared_count / total_count.max(1);
                let score = (tag_matches.len(), similarity, old.term == new.term);
                candidates.push((Reverse(score), [old_index, new_index]));
            }
        }
    }
    candidates.sort_unstable();
    let mut is_paired = signatures.each_ref().map(|list| vec![false; list.len()]);
    let mut pairs = Vec::new();
    for (_, [old, new]) in candidates {
        if !is_paired[OLD][old] && !is_paired[NEW][new] {
            (is_paired[OLD][old], is_paired[NEW][new]) = (true, true);
            pairs.push([old, new]);
        }
    }
    pairs.sort_unstable();
    pairs
}

fn describe_branch(kind: Kinds, alternative: &Alternative, signature: &Signature) -> String {
    match (signature.tags.first(), alternative.parts.last()) {
        (Some((name, value)), _) => format!("with `{name}` {}", format_value(value)),
        (None, Some(part)) => format_value(part.schema),
        (None, None) => format!("of type {kind}"),
    }
}
