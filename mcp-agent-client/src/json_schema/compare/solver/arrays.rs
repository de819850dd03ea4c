//! Solves the constraints on an array.

use serde_json::Value;

use super::{Literal, Outcome, Solver, get_size_range};
use crate::json_schema::compare::formula::{Formula, Term};

impl<'a> Solver<'a> {
    pub(super) fn solve_array(&mut self, literals: &[Literal<'a>]) -> Outcome {
        let (mut length, max_length) = get_size_range(literals).into_inner();
        // The indexes from `prefix_length` on are interchangeable.
        let mut prefix_length = 0;
        for literal in literals {
            match literal.as_pair() {
                (Formula::Item(index, _), is_positive) => {
                    prefix_length = prefix_length.max(index + 1);
                    length = length.max(if is_positive { 0 } else { index + 1 });
                }
                (Formula::Items(start, _), _) => prefix_length = prefix_length.max(*start),
                _ => {}
            }
        }
        if length > max_length {
            return Outcome::Empty;
        }
        for (position, literal) in literals.iter().enumerate() {
            if let (&Formula::Items(start, term), false) = literal.as_pair() {
                return (start..=prefix_length).fold(Outcome::Empty, |outcome, index| {
                    outcome.or_else(|| {
                        let mut literals = literals.to_vec();
                        literals[position] = self.create_literal(Formula::Item(index, term), false);
                        (self.run_nested(|solver| solver.solve_array(&literals)))
                            .unwrap_or(Outcome::Unknown)
                    })
                });
            }
        }
        let uniqueness = literals.iter().find_map(|literal| match literal.as_pair() {
            (Formula::UniqueItems, is_positive) => Some(is_positive),
            _ => None,
        });
        if uniqueness != Some(false) {
            return self.build_array(literals, length, uniqueness.is_some(), None);
        }
        let seconds = 1..max_length.min(prefix_length + 2);
        let mut outcome = Outcome::Empty;
        for (first, second) in seconds.flat_map(|second| (0..second).map(move |it| (it, second))) {
            if !self.spend_steps(1) {
                return outcome.without_proof();
            }
            let (length, duplicates) = (length.max(second + 1), Some([first, second]));
            outcome = outcome.or_else(|| self.build_array(literals, length, false, duplicates));
        }
        outcome
    }

    /// Builds an array of `length` items, in which the items at the `duplicates` are equal.
    fn build_array(
        &mut self,
        literals: &[Literal<'a>],
        length: usize,
        is_unique: bool,
        duplicates: Option<[usize; 2]>,
    ) -> Outcome {
        let (mut items, mut goals, mut is_complete) = (Vec::new(), Vec::new(), true);
        for index in 0..length {
            let indexes = duplicates.filter(|indexes| indexes.contains(&index));
            let indexes = indexes.unwrap_or([index; 2]).into_iter();
            let terms = indexes.flat_map(|index| list_item_terms(literals, index));
            let goal = self.formulas.add_all(terms);
            goals.push(goal);
            self.spend_steps(literals.len() / 8);
            let mut outcome = self.solve_goal(goal);
            if is_unique && matches!(&outcome, Outcome::Found(item) if items.contains(item)) {
                self.spend_steps(items.len());
                let earlier = self.formulas.add_enum(&items);
                outcome = self.solve_all([goal, !earlier]);
                // Other values for the earlier items help only if their constraints differ.
                if goals.iter().any(|earlier| *earlier != goal) {
                    outcome = outcome.without_proof();
                }
            }
            match outcome {
                Outcome::Found(item) => items.push(item),
                Outcome::Empty => return Outcome::Empty,
                Outcome::Unknown if !self.spend_steps(1) => return Outcome::Unknown,
                Outcome::Unknown => is_complete = false,
            }
        }
        if !is_complete {
            return Outcome::Unknown;
        }
        self.check_candidate(Value::Array(items), literals)
    }
}

fn list_item_terms(literals: &[Literal], index: usize) -> Vec<Term> {
    let terms = literals.iter().map(|literal| match literal.as_pair() {
        (&Formula::Item(at, term), is_positive) if at == index => term.negate_if(!is_positive),
        (&Formula::Items(start, term), true) if start <= index => term,
        _ => Term::TRUE,
    });
    terms.collect()
}
