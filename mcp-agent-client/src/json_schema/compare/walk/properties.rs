//! Compares the properties of two corresponding alternatives.

use std::collections::HashSet;

use super::{NEW, OLD, Pair, Scope, Step, Walker};
use crate::json_schema::compare::ChangeKind;
use crate::json_schema::compare::formula::{Formula, Term};
use crate::json_schema::compare::node::{Alternative, Node};

/// The properties of one alternative.
pub(super) struct Record<'s, 'a> {
    pub alternative: &'s Alternative<'a>,
    pub declared: HashSet<&'a str>,
    pub required: HashSet<&'a str>,
}

impl<'s, 'a> Record<'s, 'a> {
    pub(super) fn new(alternative: &'s Alternative<'a>) -> Self {
        Self {
            alternative,
            declared: alternative.list_names("properties").into_iter().collect(),
            required: alternative.list_required().collect(),
        }
    }
}

impl<'a> Walker<'a> {
    pub(super) fn compare_objects(
        &mut self,
        scope: Scope,
        pair: Pair<&Alternative<'a>>,
        moved_names: &HashSet<&str>,
    ) {
        let records = pair.map(Record::new);
        let mut seen = HashSet::new();
        let mut names = pair.map(|it| it.list_names("properties")).concat();
        names.extend(pair.iter().flat_map(|it| it.list_required()));
        names.retain(|name| seen.insert(*name));

        let (mut removed, mut added) = (Vec::new(), Vec::new());
        for name in names {
            match records.each_ref().map(|it| it.declared.contains(name)) {
                [true, false] if moved_names.contains(name) => {}
                [true, false] if self.is_removed(pair, name) => removed.push(name),
                [false, true] => added.push(name),
                _ => self.compare_property(scope, &records, name),
            }
        }
        let renames = self.match_renames(&records, &removed, &added);
        for name in removed {
            let new_name = renames
                .iter()
                .find(|rename| rename[OLD] == name)
                .map(|it| it[NEW]);
            self.report_removal(scope, &records, name, new_name);
        }
        added.retain(|name| renames.iter().all(|rename| rename[NEW] != *name));
        for name in added {
            self.report_addition(scope, &records, name);
        }
        self.compare_maps(scope, pair);
    }

    fn compare_property(&mut self, scope: Scope, records: &Pair<Record<'_, 'a>>, name: &'a str) {
        let is_required = records.each_ref().map(|it| it.required.contains(name));
        if is_required[OLD] != is_required[NEW] {
            let constraints = is_required.map(|it| self.translate_requirement(name, it));
            let message = if is_required[NEW] {
                "is now required"
            } else {
                "is no longer required"
            };
            self.report_difference(scope, constraints, Some(name), message);
        }
        let nodes = records
            .each_ref()
            .map(|it| self.list_member_schemas(it.alternative, name));
        self.compare_children(scope, Step::Property(name), nodes, is_required[OLD]);
    }

    fn report_addition(&mut self, scope: Scope, records: &Pair<Record<'_, 'a>>, name: &str) {
        let is_required = records[NEW].required.contains(name);
        let message = if is_required {
            "a required property was added"
        } else {
            "an optional property was added"
        };
        let schemas = records[NEW].alternative.list_property_schemas(name);
        let has_default = schemas.iter().any(|it| it.schema.get("default").is_some());
        let reason = match self.sender {
            OLD if is_required && has_default => ", although it has a `default`",
            OLD if is_required => "",
            OLD => ", which rejects values that the old schema allows under that name",
            _ => ", which the old schema does not allow",
        };
        let constraint = self.translate_member(&records[1 - self.sender], name);
        let change_count = self.changes.len();
        if !self.report_violation(scope, constraint, Some(name), &format!("{message}{reason}")) {
            self.add_change(ChangeKind::Compatible, Some(name), message);
        }
        let old_schemas = self.list_applied_schemas(records[OLD].alternative, name);
        self.downgrade_addition(change_count, old_schemas);
    }

    /// Makes the breaking change at `index` risky if it is a new property of a result, and all the
    /// `old_schemas` of that property are `false`. A client validates with the schema that it listed
    /// last, so only one that keeps the old list rejects the property.
    fn downgrade_addition(&mut self, index: usize, old_schemas: Vec<Node<'a>>) {
        if self.sender == NEW
            && old_schemas.iter().all(|node| *node.schema == false)
            && !old_schemas.is_empty()
            && let Some(change) = self.changes.get_mut(index)
            && change.kind == ChangeKind::Breaking
        {
            change.kind = ChangeKind::Risky;
            self.closing_nodes.extend(old_schemas);
        }
    }

    /// Compares `patternProperties` and `additionalProperties`.
    fn compare_maps(&mut self, scope: Scope, pair: Pair<&Alternative<'a>>) {
        let patterns = pair.map(|it| it.list_names("patternProperties"));
        if patterns[OLD] == patterns[NEW] {
            for pattern in &patterns[OLD] {
                let nodes = pair.map(|alternative| {
                    let maps = alternative.list_children("patternProperties").into_iter();
                    Vec::from_iter(
                        maps.filter_map(|map| Some(map.with_schema(map.schema.get(pattern)?))),
                    )
                });
                let step = Step::AnyProperty(self.solver.translate_pattern(pattern));
                self.compare_children(scope, step, nodes, false);
            }
        } else {
            self.compare_constraint(scope, pair, &["patternProperties", "additionalProperties"]);
            return;
        }
        let nodes = pair.map(|it| it.list_children("additionalProperties"));
        let names = pair.map(|it| self.solver.translate_undeclared_names(it));
        let name = self.solver.formulas.add_all(names);
        match nodes
            .each_ref()
            .map(|nodes| nodes.iter().any(|it| *it.schema == false))
        {
            [false, false] => self.compare_children(scope, Step::AnyProperty(name), nodes, false),
            [true, true] => {}
            is_closed => {
                let constraints = is_closed.map(|is_closed| {
                    let value = Term::TRUE.negate_if(is_closed);
                    self.solver
                        .formulas
                        .add(Formula::Properties { name, value })
                });
                let verb = if is_closed[NEW] { "no longer" } else { "now" };
                let message = format!("additional properties are {verb} allowed");
                let change_count = self.changes.len();
                self.report_difference(scope, constraints, None, &message);
                let [old_schemas, _] = nodes;
                self.downgrade_addition(change_count, old_schemas);
            }
        }
    }

    /// Returns the schemas that apply to the property `name`.
    pub(super) fn list_member_schemas(
        &mut self,
        alternative: &Alternative<'a>,
        name: &str,
    ) -> Vec<Node<'a>> {
        let mut schemas = Vec::new();
        for part in &alternative.parts {
            let mut own = Vec::from_iter(part.get_property(name));
            for (pattern, child) in part.list_members("patternProperties") {
                let term = self.solver.translate_pattern(pattern);
                own.extend(
                    (self.solver.evaluate_term(term, &name.into()) == Some(true)).then_some(child),
                );
            }
            if own.is_empty() {
                own.extend(part.get_child("additionalProperties"));
            }
            schemas.extend(own);
        }
        schemas
    }

    /// Like [`Self::list_member_schemas`], but falls back to `unevaluatedProperties`.
    fn list_applied_schemas(&mut self, alternative: &Alternative<'a>, name: &str) -> Vec<Node<'a>> {
        match self.list_member_schemas(alternative, name) {
            schemas if schemas.is_empty() => alternative.list_children("unevaluatedProperties"),
            schemas => schemas,
        }
    }

    /// Returns the formula of everything that `record` demands of the property `name`.
    pub(super) fn translate_member(&mut self, record: &Record<'_, 'a>, name: &str) -> Term {
        let schemas = self.list_applied_schemas(record.alternative, name);
        let value = self.solver.translate_nodes(&schemas);
        let property = self
            .solver
            .formulas
            .add(Formula::Property(name.to_owned(), value));
        let requirement = self.translate_requirement(name, record.required.contains(name));
        self.solver.formulas.add_all([property, requirement])
    }

    pub(super) fn translate_requirement(&mut self, name: &str, is_required: bool) -> Term {
        match is_required {
            true => self.solver.formulas.add(Formula::Required(name.to_owned())),
            false => Term::TRUE,
        }
    }
}
