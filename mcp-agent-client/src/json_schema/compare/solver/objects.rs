//! Solves the constraints on an object.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::{Literal, Outcome, Solver, get_size_range};
use crate::json_schema::compare::formula::{Formula, Kinds, Term};

/// The constraints on the properties of an object, except the negated [`Formula::Properties`].
#[derive(Clone, Default)]
struct Shape {
    named: BTreeMap<String, Member>,
    /// Pairs of a formula on a name, and a formula on the value of each property with such a name.
    rules: Vec<(Term, Term)>,
}

#[derive(Clone, Default)]
struct Member {
    is_required: bool,
    terms: Vec<Term>,
}

impl Shape {
    fn add_member(&mut self, name: &str, is_required: bool, term: Term) {
        let member = self.named.entry(name.to_owned()).or_default();
        member.is_required |= is_required;
        member.terms.push(term);
    }
}

impl<'a> Solver<'a> {
    pub(super) fn solve_object(&mut self, literals: &[Literal<'a>]) -> Outcome {
        let (mut shape, mut existentials) = (Shape::default(), Vec::new());
        self.spend_steps(literals.len());
        for literal in literals {
            match literal.as_pair() {
                (Formula::Required(name), true) => shape.add_member(name, true, Term::TRUE),
                (Formula::Required(name), false) => shape.add_member(name, false, Term::FALSE),
                (Formula::Property(name, term), true) => shape.add_member(name, false, *term),
                (Formula::Property(name, term), false) => shape.add_member(name, true, !*term),
                (&Formula::Properties { name, value }, true) => shape.rules.push((name, value)),
                (&Formula::Properties { name, value }, false) => existentials.push((name, !value)),
                _ => {}
            }
        }
        self.assign_names(&shape, &existentials, literals)
    }

    /// Selects a property for each of the `existentials`, which pair a name and a value formula.
    fn assign_names(
        &mut self,
        shape: &Shape,
        existentials: &[(Term, Term)],
        literals: &[Literal<'a>],
    ) -> Outcome {
        let outcome = self.build_object(shape, literals, existentials.is_empty());
        let Some((&(name_term, value_term), others)) = existentials.split_first() else {
            return outcome;
        };
        if matches!(outcome, Outcome::Empty) {
            return outcome;
        }
        let solve_with = |solver: &mut Self, name: &str| {
            let mut shape = shape.clone();
            shape.add_member(name, true, value_term);
            solver.spend_steps(shape.named.len());
            (solver.run_nested(|solver| solver.assign_names(&shape, others, literals)))
                .unwrap_or(Outcome::Unknown)
        };
        let outcome = match self.find_new_name(shape, name_term, value_term) {
            Outcome::Found(Value::String(name)) => match solve_with(self, &name) {
                // Under `maxProperties`, another name might also serve one of the `others`.
                outcome if *get_size_range(literals).end() < usize::MAX && !others.is_empty() => {
                    outcome.without_proof()
                }
                outcome => outcome,
            },
            outcome => outcome,
        };
        shape.named.keys().fold(outcome, |outcome, name| {
            outcome.or_else(
                || match self.evaluate_term(name_term, &name.as_str().into()) {
                    Some(true) => solve_with(self, name),
                    Some(false) => Outcome::Empty,
                    None => Outcome::Unknown,
                },
            )
        })
    }

    /// Builds an object with the required properties. If `is_padded`, it adds others as
    /// `minProperties` demands.
    fn build_object(
        &mut self,
        shape: &Shape,
        literals: &[Literal<'a>],
        is_padded: bool,
    ) -> Outcome {
        let sizes = get_size_range(literals);
        let required = Vec::from_iter(shape.named.iter().filter(|entry| entry.1.is_required));
        if sizes.is_empty() || required.len() > *sizes.end() {
            return Outcome::Empty;
        }
        let (mut object, mut is_complete) = (Map::new(), true);
        for (name, _) in required {
            match self.solve_member(shape, name) {
                Outcome::Found(value) => drop(object.insert(name.clone(), value)),
                Outcome::Empty => return Outcome::Empty,
                Outcome::Unknown => is_complete = false,
            }
        }
        if !is_complete {
            return Outcome::Unknown;
        }
        let mut optional = shape.named.iter().filter(|entry| !entry.1.is_required);
        while is_padded && object.len() < *sizes.start() {
            let name = optional.next().map(|entry| entry.0.clone());
            let name = match name {
                Some(name) => name,
                None => {
                    self.spend_steps(object.len());
                    let used = self.formulas.add_names(object.keys().map(String::as_str));
                    match self.find_new_name(shape, !used, Term::TRUE) {
                        Outcome::Found(Value::String(name)) if is_complete => name,
                        Outcome::Empty if is_complete => return Outcome::Empty,
                        _ => return Outcome::Unknown,
                    }
                }
            };
            match self.solve_member(shape, &name) {
                Outcome::Found(value) => drop(object.insert(name, value)),
                Outcome::Empty if shape.named.contains_key(&name) => {}
                _ => is_complete = false,
            }
        }
        self.check_candidate(Value::Object(object), literals)
    }

    fn solve_member(&mut self, shape: &Shape, name: &str) -> Outcome {
        let mut terms = (shape.named.get(name)).map_or_default(|member| member.terms.clone());
        for &(name_term, value_term) in &shape.rules {
            match self.evaluate_term(name_term, &name.into()) {
                Some(applies) => terms.extend(applies.then_some(value_term)),
                None => return Outcome::Unknown,
            }
        }
        self.solve_all(terms)
    }

    /// Finds a name that is not in `shape` and satisfies `name`, whose value can satisfy `value`.
    fn find_new_name(&mut self, shape: &Shape, name: Term, value: Term) -> Outcome {
        self.spend_steps(shape.named.len());
        let known = self
            .formulas
            .add_names(shape.named.keys().map(String::as_str));
        let is_string = self.formulas.add(Formula::Kinds(Kinds::STRING));
        self.split_names(&shape.rules, &[is_string, !known, name], &[value])
    }

    /// Tries each combination of the `rules` that can apply to one name.
    fn split_names(&mut self, rules: &[(Term, Term)], names: &[Term], values: &[Term]) -> Outcome {
        let value = self.solve_all(values.iter().copied());
        if matches!(value, Outcome::Empty) {
            return value;
        }
        let name = self.solve_all(names.iter().copied());
        match (rules.split_first(), name, value) {
            (_, Outcome::Empty, _) => Outcome::Empty,
            (None, name, Outcome::Found(_)) => name,
            (None, ..) => Outcome::Unknown,
            (Some((&(name, value), others)), ..) => {
                let mut solve_case = |name: Term, value: Term| {
                    let (names, values) = ([names, &[name]].concat(), [values, &[value]].concat());
                    (self.run_nested(|solver| solver.split_names(others, &names, &values)))
                        .unwrap_or(Outcome::Unknown)
                };
                solve_case(name, value).or_else(|| solve_case(!name, Term::TRUE))
            }
        }
    }
}
