//! Finds a value that satisfies a formula, or proves that there is none.
//!
//! For each kind of value, the solver builds a candidate from the atomic constraints, and branches
//! only on a disjunction that the candidate violates. [`Outcome::Empty`] is a proof, whereas
//! [`Outcome::Found`] may violate an unsupported constraint, so the caller validates it.

mod arrays;
mod declared;
mod evaluate;
mod formats;
mod numbers;
mod objects;
mod patterns;
mod strings;
mod translate;

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::rc::Rc;

use serde_json::Value;

pub(super) use self::formats::{UUID_VERSIONS, is_known_format, matches_format};
use self::patterns::Patterns;
use super::Direction;
use super::formula::{Formula, Formulas, Kinds, Term};
use super::node::{Alternative, Node};
use crate::json_schema::traverse::get_children;

/// Step budget of one call of [`Solver::find_value`].
const MAX_QUERY_STEPS: usize = 400_000;
/// Maximum recursion depth, which bounds the stack.
const MAX_DEPTH: usize = 160;

#[derive(Clone)]
pub(super) enum Outcome {
    Found(Value),
    Empty,
    Unknown,
}

impl Outcome {
    pub(super) fn into_value(self) -> Option<Value> {
        match self {
            Self::Found(value) => Some(value),
            Self::Empty | Self::Unknown => None,
        }
    }

    /// Returns the outcome of a disjunction. `solve_next` is skipped if a value has been found.
    fn or_else(self, solve_next: impl FnOnce() -> Self) -> Self {
        match self {
            Self::Found(_) => self,
            Self::Empty => solve_next(),
            Self::Unknown => solve_next().without_proof(),
        }
    }

    /// Returns the outcome of a search that did not cover every value.
    fn without_proof(self) -> Self {
        match self {
            Self::Empty => Self::Unknown,
            _ => self,
        }
    }
}

/// An atomic formula or its negation.
#[derive(Clone)]
struct Literal<'a> {
    term: Term,
    formula: Rc<Formula<'a>>,
}

impl<'a> Literal<'a> {
    /// Returns the formula, and whether it must be true.
    fn as_pair(&self) -> (&Formula<'a>, bool) {
        (&self.formula, self.term.is_positive())
    }
}

/// The constraints of one branch of a search.
#[derive(Clone, Default)]
struct Branch<'a> {
    asserted: BTreeSet<Term>,
    literals: Vec<Literal<'a>>,
    /// The negated conjunctions from which no operand has been selected.
    disjunctions: Vec<Term>,
}

pub(super) struct Solver<'a> {
    pub formulas: Formulas<'a>,
    direction: Direction,
    translations: HashMap<Node<'a>, Term>,
    translating: Vec<Node<'a>>,
    definitions: HashMap<Term, Term>,
    patterns: Patterns,
    outcomes: HashMap<Term, Outcome>,
    /// The goals being solved, and whether each has been assumed to be empty.
    active_goals: HashMap<Term, bool>,
    /// The goals proved empty, in order. A proof may rest on an assumption about an active goal.
    empty_goals: Vec<Term>,
    step_count: usize,
    /// The limit of `step_count` in the current query.
    step_limit: usize,
    max_steps: usize,
    depth: usize,
}

impl<'a> Solver<'a> {
    pub(super) fn new(direction: Direction, max_steps: usize) -> Self {
        Self {
            formulas: Formulas::new(),
            direction,
            translations: HashMap::new(),
            translating: Vec::new(),
            definitions: HashMap::new(),
            patterns: Patterns::default(),
            outcomes: HashMap::new(),
            active_goals: HashMap::new(),
            empty_goals: Vec::new(),
            step_count: 0,
            step_limit: max_steps,
            max_steps,
            depth: 0,
        }
    }

    pub(super) fn get_step_count(&self) -> usize {
        self.step_count
    }

    /// Treats `nodes` as if they accepted every value. Earlier terms become invalid.
    pub(super) fn ignore_nodes(&mut self, nodes: &[Node<'a>]) {
        *self = Self {
            translations: nodes.iter().map(|node| (*node, Term::TRUE)).collect(),
            step_count: self.step_count,
            ..Self::new(self.direction, self.max_steps)
        };
    }

    pub(super) fn find_value(&mut self, goal: Term) -> Outcome {
        if !self.spend_steps(1) {
            return Outcome::Unknown;
        }
        self.step_limit = self.max_steps.min(self.step_count + MAX_QUERY_STEPS);
        let outcome = self.solve_goal(goal);
        self.step_limit = self.max_steps;
        outcome
    }

    /// Counts `count` steps. Returns whether the budget allows them.
    pub(super) fn spend_steps(&mut self, count: usize) -> bool {
        self.step_count = self.step_count.saturating_add(count);
        self.step_count <= self.step_limit
    }

    /// Like [`Alternative::expand_nodes`], within the step budget.
    pub(super) fn expand_nodes(&mut self, nodes: &[Node<'a>]) -> Option<Vec<Alternative<'a>>> {
        let alternatives = (self.spend_steps(1)).then(|| Alternative::expand_nodes(nodes))?;
        let parts = alternatives.iter().flatten().flat_map(|it| &it.parts);
        let sizes = parts.map(|part| 1 + get_children(&part.schema["properties"]).count());
        let cost = alternatives.as_ref().map_or(1024, |_| sizes.sum());
        self.spend_steps(cost * 8).then_some(alternatives)?
    }

    fn solve_all(&mut self, terms: impl IntoIterator<Item = Term>) -> Outcome {
        let goal = self.formulas.add_all(terms);
        self.solve_goal(goal)
    }

    fn solve_goal(&mut self, goal: Term) -> Outcome {
        if goal == Term::FALSE {
            return Outcome::Empty;
        }
        // The smallest solution of a goal does not contain another solution of that goal.
        if let Some(is_assumed) = self.active_goals.get_mut(&goal) {
            *is_assumed = true;
            return Outcome::Empty;
        }
        let outcome =
            (self.outcomes.get(&goal).cloned()).unwrap_or_else(|| self.search_kinds(goal));
        let cost = match &outcome {
            Outcome::Found(value) => measure_value(value),
            _ => 1,
        };
        match self.spend_steps(cost) {
            true => outcome,
            false => Outcome::Unknown,
        }
    }

    fn search_kinds(&mut self, goal: Term) -> Outcome {
        let proof_count = self.empty_goals.len();
        self.active_goals.insert(goal, false);
        let outcome = Kinds::list_each().fold(Outcome::Empty, |outcome, kind| {
            outcome.or_else(|| self.search_branch(kind, Branch::default(), goal))
        });
        let is_assumed = self.active_goals.remove(&goal) == Some(true);
        if matches!(outcome, Outcome::Empty) {
            self.empty_goals.push(goal);
        } else if is_assumed {
            for dependent in self.empty_goals.drain(proof_count..) {
                self.outcomes.remove(&dependent);
            }
        }
        if self.spend_steps(0) {
            self.outcomes.insert(goal, outcome.clone());
        }
        outcome
    }

    /// Searches for a value of `kind` that satisfies `branch` and `term`.
    fn search_branch(&mut self, kind: Kinds, mut branch: Branch<'a>, term: Term) -> Outcome {
        if !self.assert_term(kind, &mut branch, term) {
            return Outcome::Empty;
        }
        self.run_nested(|solver| solver.search_disjunctions(kind, branch))
            .unwrap_or(Outcome::Unknown)
    }

    fn search_disjunctions(&mut self, kind: Kinds, mut branch: Branch<'a>) -> Outcome {
        if let Some(values) = list_finite_values(kind, &branch.literals) {
            self.spend_steps(values.len() / 8);
            let terms = branch.literals.iter().map(|literal| literal.term);
            let terms = Vec::from_iter(terms.chain(branch.disjunctions));
            return self.select_value(values, &terms);
        }
        branch.literals.sort_by_key(|literal| literal.term);
        let outcome = match kind {
            Kinds::STRING => self.solve_string(&branch.literals),
            Kinds::ARRAY => self.solve_array(&branch.literals),
            Kinds::OBJECT => self.solve_object(&branch.literals),
            _ => self.solve_number(kind, &branch.literals),
        };
        let violated_index = match &outcome {
            Outcome::Empty => None,
            Outcome::Unknown => (!branch.disjunctions.is_empty()).then_some(0),
            Outcome::Found(value) => (branch.disjunctions.iter())
                .position(|term| self.evaluate_term(*term, value) != Some(true)),
        };
        let Some(index) = violated_index else {
            return outcome;
        };
        let Formula::All(operands) = &*self.formulas.get(branch.disjunctions.remove(index)) else {
            unreachable!("a disjunction is a negated conjunction");
        };
        let open = operands.iter().filter(|it| !branch.asserted.contains(it));
        open.fold(Outcome::Empty, |outcome, operand| {
            outcome.or_else(|| match self.spend_steps(1 + branch.asserted.len() / 8) {
                true => self.search_branch(kind, branch.clone(), !*operand),
                false => Outcome::Unknown,
            })
        })
    }

    /// Adds `term` and its conjuncts to `branch`. Returns false on a contradiction.
    fn assert_term(&mut self, kind: Kinds, branch: &mut Branch<'a>, term: Term) -> bool {
        let mut pending = vec![term];
        while let Some(term) = pending.pop() {
            self.spend_steps(1);
            if term == Term::FALSE || branch.asserted.contains(&!term) {
                return false;
            }
            if !branch.asserted.insert(term) {
                continue;
            }
            let (formula, is_positive) = (self.formulas.get(term), term.is_positive());
            match &*formula {
                Formula::All(operands) if is_positive => pending.extend(operands.iter().rev()),
                Formula::All(_) => branch.disjunctions.push(term),
                Formula::Deferred(_) | Formula::Declared(_) => {
                    pending.push(self.get_definition(term));
                }
                Formula::Kinds(kinds) if kinds.intersects(kind) != is_positive => return false,
                Formula::Kinds(_) => {}
                atom if atom.applies_to(kind) => branch.literals.push(Literal { term, formula }),
                _ if is_positive => {}
                _ => return false,
            }
        }
        true
    }

    /// Returns the term that a deferred `term` stands for.
    fn get_definition(&mut self, term: Term) -> Term {
        if let Some(definition) = self.definitions.get(&term) {
            return *definition;
        }
        let definition = match &*self.formulas.get(term) {
            Formula::Deferred(node) => self.translate_node(*node),
            Formula::Declared(nodes) => self.translate_declared(nodes),
            _ => unreachable!("other formulas have no definition"),
        };
        let definition = definition.negate_if(!term.is_positive());
        if self.spend_steps(0) {
            self.definitions.insert(term, definition);
        }
        definition
    }

    /// Returns the first of `values` that satisfies `terms`, or else one that may satisfy them.
    fn select_value(&mut self, values: impl IntoIterator<Item = Value>, terms: &[Term]) -> Outcome {
        let mut fallback = Outcome::Empty;
        for value in values {
            match self.evaluate_all(terms.iter().map(|term| (*term, &value))) {
                Some(true) => return Outcome::Found(value),
                None if !self.spend_steps(0) => return Outcome::Unknown,
                None => fallback = fallback.or_else(|| Outcome::Found(value)),
                Some(false) => {}
            }
        }
        fallback
    }

    /// Applies the excluded values, which the construction of an array or an object ignores.
    fn check_candidate(&mut self, value: Value, literals: &[Literal<'a>]) -> Outcome {
        let enums = (literals.iter()).filter(|it| matches!(*it.formula, Formula::Enum(_)));
        let terms = Vec::from_iter(enums.map(|literal| literal.term));
        self.select_value([value], &terms).without_proof()
    }

    /// Runs `operation` one level deeper, unless the depth limit or the step budget is reached.
    fn run_nested<T>(&mut self, operation: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.depth >= MAX_DEPTH || !self.spend_steps(1) {
            return None;
        }
        self.depth += 1;
        let result = operation(self);
        self.depth -= 1;
        Some(result)
    }

    fn create_literal(&mut self, formula: Formula<'a>, is_positive: bool) -> Literal<'a> {
        let term = self.formulas.add(formula).negate_if(!is_positive);
        let formula = self.formulas.get(term);
        Literal { term, formula }
    }
}

/// Returns every value of `kind` that `literals` may allow, if they are enumerable.
fn list_finite_values(kind: Kinds, literals: &[Literal]) -> Option<Vec<Value>> {
    match kind {
        Kinds::NULL => Some(vec![Value::Null]),
        Kinds::BOOLEAN => Some(vec![false.into(), true.into()]),
        _ => literals.iter().find_map(|literal| match literal.as_pair() {
            (Formula::Enum(values), true) => {
                let values = values.values().filter(|it| Kinds::from_value(it) == kind);
                Some(values.cloned().collect())
            }
            _ => None,
        }),
    }
}

/// Returns the number of characters, items or properties that `literals` allow.
fn get_size_range(literals: &[Literal]) -> RangeInclusive<usize> {
    let (mut min, mut max) = (0, usize::MAX);
    for literal in literals {
        if let Formula::Size {
            limit, is_upper, ..
        } = *literal.formula
        {
            match (is_upper, literal.term.is_positive()) {
                (true, true) => max = max.min(limit),
                (false, true) => min = min.max(limit),
                (true, false) => min = min.max(limit.saturating_add(1)),
                (false, false) if limit == 0 => return RangeInclusive::new(1, 0),
                (false, false) => max = max.min(limit - 1),
            }
        }
    }
    min..=max
}

/// Returns the number of values that `literals` exclude by enumeration.
fn count_excluded_values(literals: &[Literal]) -> usize {
    let counts = literals.iter().map(|literal| match literal.as_pair() {
        (Formula::Enum(values), false) => values.len(),
        _ => 0,
    });
    counts.sum()
}

fn list_terms(literals: &[Literal]) -> Vec<Term> {
    literals.iter().map(|literal| literal.term).collect()
}

/// Returns the cost in steps of copying or reading `value`.
fn measure_value(value: &Value) -> usize {
    let text_cost = value.as_str().map_or(0, |text| text.len() / 256);
    1 + text_cost + get_children(value).map(measure_value).sum::<usize>()
}
