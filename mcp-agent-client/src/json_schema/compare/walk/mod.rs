//! Walks two schemas in parallel to locate and describe their differences.
//!
//! The walk only proposes differences. The solver classifies each one on whole documents, and a
//! final query on the two roots covers whatever the walk did not recognize.

mod keywords;
mod messages;
mod properties;
mod removals;
mod unions;

use std::collections::HashSet;

use serde_json::Value;

use self::messages::{format_name_segment, format_pointer};
use super::formula::{Formula, Kinds, Term};
use super::node::{Document, Node, has_reference};
use super::solver::{Outcome, Solver};
use super::witness::LazyValidator;
use super::{ChangeKind, Direction, SchemaChange};

/// Maximum depth of a reported path. The final query covers deeper changes.
const MAX_PATH_DEPTH: usize = 32;
const OLD: usize = 0;
const NEW: usize = 1;

/// One item for each schema, indexed by [`OLD`] and [`NEW`].
type Pair<T> = [T; 2];

/// The way from a value to one of its children.
#[derive(Clone, Copy)]
enum Step<'a> {
    Property(&'a str),
    /// Any property whose name satisfies the term.
    AnyProperty(Term),
    Item(usize),
    /// Any item from the index on.
    AnyItem(usize),
}

/// The constraints on a value at one depth of the current path.
#[derive(Clone, Copy)]
struct Scope {
    /// The values that are sent, within the alternatives being compared.
    sent: Pair<Term>,
    /// The values that are accepted, in any alternative.
    accepted: Pair<Term>,
}

/// The documents that a search selects from, with the index of their schema.
#[derive(Clone, Copy)]
enum Source {
    /// Those with only declared properties.
    Sent(usize),
    Accepted(usize),
}

impl Scope {
    /// Returns the values from `source`, and the values that the other schema accepts.
    fn get_terms(self, source: Source) -> [Term; 2] {
        match source {
            Source::Sent(side) => [self.sent[side], self.accepted[1 - side]],
            Source::Accepted(side) => [self.accepted[side], self.accepted[1 - side]],
        }
    }
}

pub(super) struct Walker<'a> {
    solver: Solver<'a>,
    roots: Pair<Node<'a>>,
    validators: Pair<LazyValidator<'a>>,
    /// The index of the schema whose values the other schema must accept.
    sender: usize,
    ancestors: Vec<(Scope, Step<'a>)>,
    /// Each pair is compared once, so a shared definition is reported at its first use.
    compared_definitions: HashSet<Pair<Vec<Node<'a>>>>,
    /// The path of the first value that was too complex to walk.
    skipped_path: Option<String>,
    /// The `false` schemas of the old result that forbid a property that was reported as risky.
    closing_nodes: Vec<Node<'a>>,
    changes: Vec<SchemaChange>,
}

impl<'a> Walker<'a> {
    pub(super) fn new(
        documents: &'a Pair<Document<'a>>,
        direction: Direction,
        max_steps: usize,
    ) -> Self {
        let roots = documents.each_ref().map(Node::from_root);
        Self {
            solver: Solver::new(direction, max_steps),
            roots,
            validators: roots.map(|root| LazyValidator::new(root.schema)),
            sender: match direction {
                Direction::Input => OLD,
                Direction::Output => NEW,
            },
            ancestors: Vec::new(),
            compared_definitions: HashSet::new(),
            skipped_path: None,
            closing_nodes: Vec::new(),
            changes: Vec::new(),
        }
    }

    pub(super) fn get_step_count(&self) -> usize {
        self.solver.get_step_count()
    }

    pub(super) fn list_changes(&mut self) -> Vec<SchemaChange> {
        self.compare_nodes(self.roots.map(|root| vec![root]), false);
        if !self.has_change(ChangeKind::Breaking) {
            self.compare_roots();
        }
        if let Some(path) = self.skipped_path.take()
            && !self.has_change(ChangeKind::Undecided)
        {
            let message = "the schemas are too complex to compare completely";
            (self.changes).push(SchemaChange::new(ChangeKind::Undecided, path, message));
        }
        if self.changes.is_empty() {
            self.report_other_difference();
        }
        // Alternatives that share a property report its changes repeatedly.
        self.changes.sort_by_key(|change| change.kind);
        let mut seen = HashSet::new();
        (self.changes).retain(|change| seen.insert((change.path.clone(), change.message.clone())));
        std::mem::take(&mut self.changes)
    }

    /// Searches for any document that is sent and rejected, other than by the `closing_nodes`.
    fn compare_roots(&mut self) {
        if !self.closing_nodes.is_empty() {
            self.solver.ignore_nodes(&self.closing_nodes);
        }
        let scope = self.create_scope(&self.roots.map(|root| vec![root]));
        let receiver = 1 - self.sender;
        let mut change = match self.find_witness(scope, Term::FALSE) {
            Outcome::Empty => return,
            Outcome::Unknown if self.has_change(ChangeKind::Undecided) => return,
            Outcome::Unknown => {
                let message = "the schema changed in a way that could not be analyzed";
                return self.add_change(ChangeKind::Undecided, None, message);
            }
            Outcome::Found(witness) => SchemaChange {
                witness: Some(witness),
                ..SchemaChange::new(ChangeKind::Breaking, "$".to_owned(), "")
            },
        };
        change.message = match self.sender {
            OLD => "the new schema rejects a value that the old one accepts".to_owned(),
            _ => "the new schema allows a value that the old one rejects".to_owned(),
        };
        if let Some(witness) = &change.witness
            && let Some((pointer, keyword)) = self.validators[receiver].locate_error(witness)
        {
            change.path = format_pointer(&pointer, witness);
            change.message += &format!(" (by `{keyword}`)");
        }
        self.changes.push(change);
    }

    /// Reports a harmless difference that the walk did not recognize, if there is one.
    fn report_other_difference(&mut self) {
        let scope = self.create_scope(&self.roots.map(|root| vec![root]));
        if let Outcome::Found(_) =
            self.find_document(scope, Source::Sent(1 - self.sender), Term::FALSE)
        {
            let quantity = if self.sender == OLD { "more" } else { "fewer" };
            let message = format!("the new schema allows {quantity} values");
            self.add_change(ChangeKind::Compatible, None, &message);
        }
    }

    /// Compares the schemas of the value at the current path. `was_required` tells whether the old
    /// schema required that value.
    fn compare_nodes(&mut self, nodes: Pair<Vec<Node<'a>>>, was_required: bool) {
        let is_identical =
            |(old, new): (&Node, &Node)| old.is_identical(*new) && !has_reference(old.schema);
        if nodes[OLD].len() == nodes[NEW].len()
            && nodes[OLD].iter().zip(&nodes[NEW]).all(is_identical)
        {
            return;
        }
        let alternatives = nodes.each_ref().map(|it| self.solver.expand_nodes(it));
        let ([Some(old), Some(new)], ..MAX_PATH_DEPTH) = (alternatives, self.ancestors.len())
        else {
            return self.skip_value();
        };
        let (alternatives, scope) = ([old, new], self.create_scope(&nodes));
        self.compare_annotations(&alternatives, was_required);
        // Several references to one definition lead to the same constraining schemas.
        let constraining = alternatives.each_ref().map(|list| {
            let parts = list.iter().flat_map(|alternative| &alternative.parts);
            Vec::from_iter(parts.copied().filter(|part| !part.is_bare_reference()))
        });
        if self.compared_definitions.insert(constraining) {
            self.compare_unions(scope, &alternatives);
        }
    }

    /// Records that the value at the current path is too complex to walk.
    fn skip_value(&mut self) {
        let path = self.format_path(None);
        self.skipped_path.get_or_insert(path);
    }

    fn compare_children(
        &mut self,
        scope: Scope,
        step: Step<'a>,
        nodes: Pair<Vec<Node<'a>>>,
        was_required: bool,
    ) {
        self.ancestors.push((scope, step));
        self.compare_nodes(nodes, was_required);
        self.ancestors.pop();
    }

    fn create_scope(&mut self, nodes: &Pair<Vec<Node<'a>>>) -> Scope {
        Scope {
            sent: (nodes.each_ref()).map(|nodes| self.solver.translate_sent_values(nodes)),
            accepted: (nodes.each_ref()).map(|nodes| self.solver.translate_nodes(nodes)),
        }
    }

    /// Reports that the value at the current path has different `constraints`, unless that has no
    /// effect. `property` extends the reported path.
    fn report_difference(
        &mut self,
        scope: Scope,
        constraints: Pair<Term>,
        property: Option<&str>,
        message: &str,
    ) {
        let (sender, receiver) = (self.sender, 1 - self.sender);
        if !self.report_violation(scope, constraints[receiver], property, message)
            && !matches!(
                self.find_document(scope, Source::Sent(receiver), constraints[sender]),
                Outcome::Empty
            )
        {
            self.add_change(ChangeKind::Compatible, property, message);
        }
    }

    /// Reports a change if a sent value may violate the receiver's `constraint`. Returns whether it did.
    fn report_violation(
        &mut self,
        scope: Scope,
        constraint: Term,
        property: Option<&str>,
        message: &str,
    ) -> bool {
        match self.find_witness(scope, constraint) {
            Outcome::Empty => return false,
            Outcome::Unknown => self.add_change(ChangeKind::Undecided, property, message),
            Outcome::Found(witness) => self.add_breaking_change(property, message, Some(witness)),
        }
        true
    }

    /// Finds a document that is sent and rejected, and violates `constraint` at the current path.
    fn find_witness(&mut self, scope: Scope, constraint: Term) -> Outcome {
        self.find_confirmed_document(scope, Source::Sent(self.sender), constraint)
    }

    /// Like [`Self::find_document`], but returns only a document that the validator confirms.
    fn find_confirmed_document(
        &mut self,
        scope: Scope,
        source: Source,
        constraint: Term,
    ) -> Outcome {
        let outcome = self.find_document(scope, source, constraint);
        let (Source::Sent(side) | Source::Accepted(side)) = source;
        let is_confirmed = |document| {
            self.validators[side].is_valid(document) == Some(true)
                && self.validators[1 - side].is_valid(document) == Some(false)
        };
        match &outcome {
            Outcome::Found(document) if !is_confirmed(document) => Outcome::Unknown,
            _ => outcome,
        }
    }

    /// Finds a document from `source` that the other schema rejects, and whose value at the current
    /// path violates `constraint`.
    fn find_document(&mut self, scope: Scope, source: Source, constraint: Term) -> Outcome {
        let formulas = &mut self.solver.formulas;
        let [own, other] = scope.get_terms(source);
        let mut goal = formulas.add_all([own, !other, !constraint]);
        if goal == Term::FALSE {
            return Outcome::Empty;
        }
        for (scope, step) in self.ancestors.iter().rev() {
            let no_child_matches = formulas.add(match *step {
                Step::Property(name) => Formula::Property(name.to_owned(), !goal),
                Step::AnyProperty(name) => Formula::Properties { name, value: !goal },
                Step::Item(index) => Formula::Item(index, !goal),
                Step::AnyItem(start) => Formula::Items(start, !goal),
            });
            let [own, other] = scope.get_terms(source);
            goal = formulas.add_all([own, !other, !no_child_matches]);
        }
        self.solver.find_value(goal)
    }

    fn add_kinds(&mut self, kinds: Kinds) -> Term {
        self.solver.formulas.add(Formula::Kinds(kinds))
    }

    fn add_change(&mut self, kind: ChangeKind, property: Option<&str>, message: &str) {
        let change = SchemaChange::new(kind, self.format_path(property), message);
        self.changes.push(change);
    }

    fn add_breaking_change(
        &mut self,
        property: Option<&str>,
        message: &str,
        witness: Option<Value>,
    ) {
        let change = SchemaChange::new(ChangeKind::Breaking, self.format_path(property), message);
        self.changes.push(SchemaChange { witness, ..change });
    }

    fn has_change(&self, kind: ChangeKind) -> bool {
        self.changes.iter().any(|change| change.kind == kind)
    }

    fn format_path(&self, property: Option<&str>) -> String {
        let segments = self.ancestors.iter().map(|(_, step)| match step {
            Step::Property(name) => format_name_segment(name),
            Step::AnyProperty(_) => ".*".to_owned(),
            Step::Item(index) => format!("[{index}]"),
            Step::AnyItem(_) => "[*]".to_owned(),
        });
        let segments = segments.chain(property.map(format_name_segment));
        format!("${}", String::from_iter(segments))
    }
}
