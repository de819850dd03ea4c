//! Lists the systematic variants of arguments that work.

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use serde_json::Value;

use super::{ArgumentSpace, Choice, ChoiceKind, Slot};
use crate::json_schema::generate::pool::ValuePool;
use crate::json_schema::generate::variants::Mutation;

/// Bounds the pairs that are listed before a sample of them is taken.
const MAX_PAIRED_CHOICES: usize = 256;

/// Arguments with one `default` or example of the schema.
pub(crate) struct DeclaredCase {
    pub arguments: Value,
    /// The JSON Pointer of the declared value in `arguments`.
    pub pointer: String,
    pub is_default: bool,
}

/// Arguments that are likely to violate the schema.
pub(crate) struct InvalidCase {
    pub arguments: Value,
    pub mutation: Mutation,
}

impl ArgumentSpace {
    /// Returns `base` with each declared value in turn, even one that violates its own schema.
    pub(crate) fn list_declared_cases(&self, base: &Value) -> Vec<DeclaredCase> {
        let declared = self
            .iter_choices()
            .filter(|(_, choice)| choice.kind <= ChoiceKind::Example);
        let cases = declared.map(|(slot, choice)| DeclaredCase {
            arguments: slot.build_variant(base, choice.value.clone()),
            pointer: slot.pointer.clone(),
            is_default: choice.kind == ChoiceKind::Default,
        });
        cases.collect()
    }

    /// Returns `base` with the first example of every slot.
    pub(crate) fn apply_examples(&self, base: &Value) -> Value {
        let mut arguments = base.clone();
        for slot in &self.slots {
            if let Some(example) = slot
                .choices
                .iter()
                .find(|choice| choice.kind == ChoiceKind::Example)
            {
                slot.assign_value(&mut arguments, example.value.clone());
            }
        }
        arguments
    }

    /// Returns at most `max_count` variants of `base` that each change one slot. The slots take
    /// turns, so that the limit affects them equally.
    pub(crate) fn list_single_cases(&self, base: &Value, max_count: usize) -> Vec<Value> {
        let mut ranked = Vec::new();
        for slot in &self.slots {
            // Known values and edge values take turns too.
            for choices in slot
                .choices
                .chunk_by(|first, second| first.kind == second.kind)
            {
                let is_late = choices[0].kind > ChoiceKind::Structural;
                let choices = choices
                    .iter()
                    .filter(|choice| choice.kind >= ChoiceKind::Structural);
                ranked.extend(
                    choices
                        .enumerate()
                        .map(|(index, choice)| ((is_late, index), slot, choice)),
                );
            }
        }
        ranked.sort_by_key(|(rank, ..)| *rank);
        let selected = ranked.into_iter().take(max_count);
        selected
            .map(|(_, slot, choice)| slot.build_variant(base, choice.value.clone()))
            .collect()
    }

    /// Returns a sample of the variants of `base` that give two slots a structural value.
    pub(crate) fn list_pair_cases(
        &self,
        base: &Value,
        max_count: usize,
        random: &mut StdRng,
    ) -> Vec<Value> {
        let is_paired = |(slot, choice): &(&Slot, &Choice)| {
            choice.kind == ChoiceKind::Structural
                && base.pointer(&slot.pointer) != choice.value.as_ref()
        };
        let choices = Vec::from_iter(
            self.iter_choices()
                .filter(is_paired)
                .take(MAX_PAIRED_CHOICES),
        );
        let mut pairs = Vec::new();
        for (index, first) in choices.iter().enumerate() {
            let is_independent = |second: &&(&Slot, &Choice)| {
                let rest = second.0.pointer.strip_prefix(&first.0.pointer);
                rest.is_none_or(|rest| !rest.is_empty() && !rest.starts_with('/'))
            };
            pairs.extend(
                choices[index + 1..]
                    .iter()
                    .filter(is_independent)
                    .map(|second| (first, second)),
            );
        }
        pairs.shuffle(random);
        let cases = pairs.into_iter().take(max_count).map(|(first, second)| {
            let arguments = first.0.build_variant(base, first.1.value.clone());
            second.0.build_variant(&arguments, second.1.value.clone())
        });
        cases.collect()
    }

    /// Returns, for each number, variants of `base` in which it grows.
    pub(crate) fn list_growing_cases(&self, base: &Value) -> Vec<Vec<Value>> {
        let series = self.slots.iter().filter_map(|slot| {
            let values = slot.scalar.as_ref()?.large_values.iter();
            Some(Vec::from_iter(
                values.map(|value| slot.build_variant(base, Some(value.clone()))),
            ))
        });
        series.filter(|cases| !cases.is_empty()).collect()
    }

    /// Returns variants of `base` with one invalid value or, with `may_omit`, one missing member.
    pub(crate) fn list_invalid_cases(&self, base: &Value, may_omit: bool) -> Vec<InvalidCase> {
        let mut cases = Vec::new();
        for slot in &self.slots {
            let is_required = slot.is_required && slot.path.len() == 1;
            let values = slot
                .invalid_values
                .iter()
                .enumerate()
                .map(|(index, value)| match index {
                    0 if is_required => (Some(value.clone()), Mutation::WrongType),
                    _ => (Some(value.clone()), Mutation::Constraint),
                });
            // A server may substitute the default of a missing argument.
            let has_default = slot
                .choices
                .iter()
                .any(|choice| choice.kind == ChoiceKind::Default);
            let missing =
                (may_omit && is_required && !has_default).then_some((None, Mutation::Missing));
            cases.extend(
                values
                    .chain(missing)
                    .enumerate()
                    .map(|(index, (value, mutation))| {
                        (
                            index,
                            InvalidCase {
                                arguments: slot.build_variant(base, value),
                                mutation,
                            },
                        )
                    }),
            );
        }
        cases.sort_by_key(|(index, _)| *index);
        cases.into_iter().map(|(_, case)| case).collect()
    }

    /// Assigns the best value of `pool` to each id in `arguments`, or also to each optional id.
    /// Returns whether it assigned any.
    pub(crate) fn bind_references(
        &self,
        arguments: &mut Value,
        pool: &ValuePool,
        includes_optional: bool,
    ) -> bool {
        let mut is_bound = false;
        for slot in &self.slots {
            if let Some(scalar) = &slot.scalar
                && let Some(reference) = &scalar.reference
                && (includes_optional || arguments.pointer(&slot.pointer).is_some())
            {
                let is_usable = |value: &&Value| {
                    value.is_number() == scalar.is_number && (scalar.is_valid)(value)
                };
                if let Some(value) = reference
                    .find_values(pool, scalar.role)
                    .into_iter()
                    .find(is_usable)
                {
                    slot.assign_value(arguments, Some(value.clone()));
                    is_bound = true;
                }
            }
        }
        is_bound
    }

    /// Whether `arguments` has an id that occurs in `pool`.
    pub(crate) fn has_existing_reference(&self, arguments: &Value, pool: &ValuePool) -> bool {
        self.slots.iter().any(|slot| {
            (slot.scalar.as_ref()).is_some_and(|scalar| scalar.reference.is_some())
                && arguments
                    .pointer(&slot.pointer)
                    .is_some_and(|value| pool.has_value(value))
        })
    }

    fn iter_choices(&self) -> impl Iterator<Item = (&Slot, &Choice)> {
        (self.slots.iter()).flat_map(|slot| slot.choices.iter().map(move |choice| (slot, choice)))
    }
}
