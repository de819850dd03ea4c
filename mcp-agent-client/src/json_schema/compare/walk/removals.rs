//! Reports the declared properties that disappear, and their likely new names.
//!
//! A removal is breaking even if the receiver's schema tolerates it: a server ignores an argument
//! that it does not declare, and omits such a property from its results.

use serde_json::Value;

use super::properties::Record;
use super::{NEW, OLD, Pair, Scope, Source, Walker};
use crate::json_schema::compare::find_renamed;
use crate::json_schema::compare::formula::{Kinds, Term};
use crate::json_schema::compare::node::Alternative;
use crate::json_schema::compare::solver::Outcome;

/// Maximum number of pairs of a removed and an added property that are examined for a rename.
const MAX_RENAME_PAIRS: usize = 2500;

impl<'a> Walker<'a> {
    /// Whether the property `name`, which the old alternative declares, has no meaning in the new one.
    pub(super) fn is_removed(&mut self, [old, new]: Pair<&Alternative<'a>>, name: &str) -> bool {
        let was_forbidden = (old.list_property_schemas(name).iter()).any(|it| *it.schema == false);
        !was_forbidden && new.list_property_schemas(name).is_empty() && !self.is_absorbed(new, name)
    }

    pub(super) fn report_removal(
        &mut self,
        scope: Scope,
        records: &Pair<Record<'_, 'a>>,
        name: &str,
        new_name: Option<&str>,
    ) {
        let receiver = &records[1 - self.sender];
        let constraints = [Some(name), new_name].into_iter().flatten();
        let constraints = Vec::from_iter(constraints.map(|it| self.translate_member(receiver, it)));
        let constraint = self.solver.formulas.add_all(constraints);
        let mut message = "the property was removed".to_owned();
        let mut witness = self.find_witness(scope, constraint).into_value();
        if witness.is_none() && self.sender == NEW {
            // An old result with the property, which a closed new schema rejects.
            let constraint = self.translate_member(&records[NEW], name);
            witness =
                (self.find_confirmed_document(scope, Source::Sent(OLD), constraint)).into_value();
        }
        if witness.is_none() {
            witness = self.find_unvalidated_value(scope, &records[OLD], name);
            message.extend(witness.as_ref().map(|_| ", and is no longer validated"));
        }
        message.extend(new_name.map(|name| format!("; it was probably renamed to `{name}`")));
        self.add_breaking_change(Some(name), &message, witness);
    }

    /// Reports the removal of the `old` branch of an input's union, if none of the `new` branches
    /// has one of its properties. Returns whether it did.
    pub(super) fn report_branch_removal(
        &mut self,
        scope: Scope,
        old: &Alternative<'a>,
        new: &[&Alternative<'a>],
        message: &str,
    ) -> bool {
        let mut names = old.list_names("properties").into_iter();
        let Some(name) = names.find(|name| new.iter().all(|new| self.is_removed([old, new], name)))
        else {
            return false;
        };
        match self.find_witness(scope, Term::FALSE) {
            Outcome::Found(witness) => self.add_breaking_change(None, message, Some(witness)),
            _ => {
                // The fallback has an undeclared property that only the removed branch tolerates.
                let absent = !self.translate_requirement(name, true);
                let witness = (self.find_unvalidated_value(scope, &Record::new(old), name))
                    .or_else(|| {
                        self.find_confirmed_document(scope, Source::Accepted(OLD), absent)
                            .into_value()
                    });
                let message = format!("{message}, and `{name}` is no longer validated");
                self.add_breaking_change(None, &message, witness);
            }
        }
        true
    }

    /// Finds a document that only the new schema accepts, because `old` rejects its property `name`.
    fn find_unvalidated_value(
        &mut self,
        scope: Scope,
        old: &Record<'_, 'a>,
        name: &str,
    ) -> Option<Value> {
        let terms = [
            self.translate_member(old, name),
            !self.translate_requirement(name, true),
        ];
        let constraint = self.solver.formulas.add_any(terms);
        (self.find_confirmed_document(scope, Source::Accepted(NEW), constraint)).into_value()
    }

    /// Pairs removed and added properties by name, and then by a schema and description that only they share.
    pub(super) fn match_renames(
        &mut self,
        records: &Pair<Record<'_, 'a>>,
        removed: &[&'a str],
        added: &[&'a str],
    ) -> Vec<Pair<&'a str>> {
        if removed.len() * added.len() > MAX_RENAME_PAIRS {
            return Vec::new();
        }
        let (mut renames, mut unmatched) = (Vec::new(), [Vec::new(), added.to_vec()]);
        for &name in removed {
            match find_renamed(name, unmatched[NEW].iter().copied()) {
                Some(new_name) => {
                    unmatched[NEW].retain(|name| *name != new_name);
                    renames.push([name, new_name]);
                }
                None => unmatched[OLD].push(name),
            }
        }
        let keys = [OLD, NEW].map(|side| {
            Vec::from_iter(unmatched[side].iter().map(|name| {
                let nodes = records[side].alternative.list_property_schemas(name);
                let description = nodes.iter().find_map(|node| node.schema.get("description"));
                let is_required = records[side].required.contains(name);
                (
                    self.solver.translate_nodes(&nodes),
                    description,
                    is_required,
                )
            }))
        });
        // Two flags have the same schema whatever they mean.
        let flag = self.add_kinds(Kinds::BOOLEAN);
        for key in keys[OLD]
            .iter()
            .filter(|key| key.0 != flag || key.1.is_some())
        {
            let [old, new] = [OLD, NEW].map(|side| {
                let entries = unmatched[side].iter().zip(&keys[side]);
                Vec::from_iter(entries.filter(|entry| entry.1 == key).map(|entry| *entry.0))
            });
            if let ([old], [new]) = (&old[..], &new[..]) {
                renames.push([*old, *new]);
            }
        }
        renames
    }

    /// Whether `new` still gives the argument `name` a meaning, as a map entry or as part of any value.
    fn is_absorbed(&mut self, new: &Alternative<'a>, name: &str) -> bool {
        let schemas = self.list_member_schemas(new, name);
        let is_map_entry = schemas
            .iter()
            .any(|it| *it.schema != false && !it.accepts_everything());
        let is_unconstrained =
            new.get_kinds() == Kinds::ALL && new.list_children("properties").is_empty();
        self.sender == OLD && (is_map_entry || is_unconstrained && !self.ancestors.is_empty())
    }
}
