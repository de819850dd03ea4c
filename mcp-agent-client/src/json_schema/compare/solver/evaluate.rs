//! Evaluates a formula on a value. The result is `None` if it cannot be determined.

use std::collections::HashSet;

use serde_json::Value;

use super::numbers::is_multiple;
use super::{Solver, matches_format, measure_value};
use crate::json_schema::compare::formula::{Formula, Kinds, Term, to_canonical_text, to_float};
use crate::json_schema::traverse::get_children;

impl Solver<'_> {
    pub(in crate::json_schema::compare) fn evaluate_term(
        &mut self,
        term: Term,
        value: &Value,
    ) -> Option<bool> {
        self.run_nested(|solver| {
            let formula = solver.formulas.get(term);
            if let Formula::Deferred(_) | Formula::Declared(_) = *formula {
                let definition = solver.get_definition(term);
                return solver.evaluate_term(definition, value);
            }
            Some(solver.evaluate_formula(&formula, value)? == term.is_positive())
        })?
    }

    /// Evaluates a conjunction, which is false if any operand is, whatever the others are.
    pub(super) fn evaluate_all<'v>(
        &mut self,
        operands: impl IntoIterator<Item = (Term, &'v Value)>,
    ) -> Option<bool> {
        let mut result = Some(true);
        for (term, value) in operands {
            match self.evaluate_term(term, value) {
                Some(true) => {}
                Some(false) => return Some(false),
                None if !self.spend_steps(0) => return None,
                None => result = None,
            }
        }
        result
    }

    fn evaluate_formula(&mut self, formula: &Formula, value: &Value) -> Option<bool> {
        let kind = Kinds::from_value(value);
        if !formula.applies_to(kind) {
            return Some(true);
        }
        match formula {
            Formula::All(terms) => self.evaluate_all(terms.iter().map(|term| (*term, value))),
            Formula::Deferred(_) | Formula::Declared(_) | Formula::Opaque(_) => None,
            Formula::Kinds(kinds) => Some(kinds.intersects(kind)),
            Formula::Enum(values) => (self.spend_steps(measure_value(value)))
                .then(|| values.contains_key(&to_canonical_text(value))),
            Formula::Bound {
                limit,
                is_upper,
                is_exclusive,
            } => {
                let (number, limit) = (value.as_f64()?, to_float(limit));
                Some(match number == limit {
                    true => !is_exclusive,
                    false => (number < limit) == *is_upper,
                })
            }
            Formula::MultipleOf(divisor) => is_multiple(value.as_f64()?, to_float(divisor)),
            Formula::Size {
                limit, is_upper, ..
            } => {
                let size = match value {
                    Value::String(text) => text.chars().count(),
                    _ => get_children(value).count(),
                };
                self.spend_steps(size / 256);
                Some(size == *limit || (size < *limit) == *is_upper)
            }
            Formula::Pattern(pattern) => self.match_pattern(pattern, value.as_str()?),
            Formula::Format(name) => {
                (self.spend_steps(measure_value(value) * 4)).then(|| matches_format(name, value))
            }
            Formula::Item(index, term) => self.evaluate_all(value.get(index).map(|it| (*term, it))),
            Formula::Items(start, term) => {
                self.evaluate_all(get_children(value).skip(*start).map(|item| (*term, item)))
            }
            Formula::UniqueItems => self.spend_steps(measure_value(value)).then(|| {
                let mut seen = HashSet::new();
                get_children(value).all(|item| seen.insert(to_canonical_text(item)))
            }),
            Formula::Required(name) => Some(value.get(name).is_some()),
            Formula::Property(name, term) => {
                self.evaluate_all(value.get(name).map(|member| (*term, member)))
            }
            Formula::Properties {
                name: name_term,
                value: value_term,
            } => {
                let mut selected = Vec::new();
                for (name, member) in value.as_object()? {
                    if self.evaluate_term(*name_term, &name.as_str().into())? {
                        selected.push((*value_term, member));
                    }
                }
                self.evaluate_all(selected)
            }
        }
    }
}
