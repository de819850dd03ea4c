//! The assumption that a sender uses only the properties that its schema declares.

use std::collections::HashSet;

use super::Solver;
use crate::json_schema::compare::Direction;
use crate::json_schema::compare::formula::{Formula, Kinds, Term};
use crate::json_schema::compare::node::{Alternative, Node};
use crate::json_schema::get_branches;

impl<'a> Solver<'a> {
    /// Returns the formula of the values that a sender produces for `nodes`.
    pub(in crate::json_schema::compare) fn translate_sent_values(
        &mut self,
        nodes: &[Node<'a>],
    ) -> Term {
        let terms = [self.translate_nodes(nodes), self.defer_declared(nodes)];
        self.formulas.add_all(terms)
    }

    /// Returns the definition of [`Formula::Declared`] for `nodes`.
    pub(super) fn translate_declared(&mut self, nodes: &[Node<'a>]) -> Term {
        let Some(alternatives) = self.expand_nodes(nodes) else {
            return Term::TRUE;
        };
        let terms = Vec::from_iter(alternatives.iter().map(|it| self.translate_alternative(it)));
        self.formulas.add_any(terms)
    }

    /// Returns the formula of the values that a sender produces for `alternative`.
    pub(in crate::json_schema::compare) fn translate_alternative(
        &mut self,
        alternative: &Alternative<'a>,
    ) -> Term {
        let mut formulas = Vec::new();
        for name in alternative.list_names("properties") {
            let value = self.defer_declared(&alternative.list_property_schemas(name));
            formulas.push(Formula::Property(name.to_owned(), value));
        }
        for part in &alternative.parts {
            // pydantic requires the tag of a discriminated union, even if it has a default.
            let tag = part.schema["discriminator"]["propertyName"].as_str();
            let tag = tag.filter(|name| !alternative.list_property_schemas(name).is_empty());
            formulas.extend(tag.map(|name| Formula::Required(name.to_owned())));
            for (pattern, child) in part.list_members("patternProperties") {
                let (name, value) = (
                    self.translate_pattern(pattern),
                    self.defer_declared(&[child]),
                );
                formulas.push(Formula::Properties { name, value });
            }
        }
        let prefix_length = alternative.count_prefix_items();
        for index in 0..=prefix_length {
            let item = self.defer_declared(&alternative.list_item_schemas(index));
            formulas.push(match index < prefix_length {
                true => Formula::Item(index, item),
                false => Formula::Items(index, item),
            });
        }
        let mut name = self.translate_undeclared_names(alternative);
        let value = if self.is_closed(alternative) {
            let mentioned = self.formulas.add_names(list_mentioned_names(alternative));
            name = self.formulas.add_all([name, !mentioned]);
            Term::FALSE
        } else {
            self.defer_declared(&alternative.list_children("additionalProperties"))
        };
        formulas.push(Formula::Properties { name, value });
        let mut terms = Vec::from_iter(formulas.into_iter().map(|it| self.formulas.add(it)));
        terms.push(self.translate_nodes(&alternative.parts));
        self.formulas.add_all(terms)
    }

    fn defer_declared(&mut self, nodes: &[Node<'a>]) -> Term {
        let containers = Kinds::from_iter([Kinds::OBJECT, Kinds::ARRAY]);
        match nodes.is_empty()
            || nodes
                .iter()
                .any(|it| !it.get_kinds().intersects(containers))
        {
            true => Term::TRUE,
            false => self.formulas.add(Formula::Declared(nodes.to_vec())),
        }
    }

    /// Whether `alternative` describes a record with fixed properties, and not a map.
    fn is_closed(&self, alternative: &Alternative<'a>) -> bool {
        let has_keyword = |keyword| !alternative.list_children(keyword).is_empty();
        let mut additional = alternative.list_children("additionalProperties");
        additional.extend(alternative.list_children("unevaluatedProperties"));
        if additional.is_empty() {
            let is_root = alternative.parts.iter().any(|part| part.is_root());
            return has_keyword("properties")
                || has_keyword("patternProperties")
                || is_root && !has_keyword("propertyNames");
        }
        // Permission to send anything declares no property, but a server that states it may use it.
        self.direction == Direction::Input
            && additional.iter().all(|node| node.accepts_everything())
            && !alternative.list_names("properties").is_empty()
    }
}

/// Returns the property names in the `required` and conditional keywords of `alternative`.
fn list_mentioned_names<'a>(alternative: &Alternative<'a>) -> Vec<&'a str> {
    let (mut names, mut visited) = (Vec::new(), HashSet::new());
    let mut pending = Vec::new();
    for part in &alternative.parts {
        names.extend(part.list_required());
        pending.extend(list_conditionals(*part, &mut names));
    }
    while let Some(node) = pending.pop() {
        if visited.insert(node) {
            names.extend(
                node.list_members("properties")
                    .iter()
                    .map(|member| member.0),
            );
            names.extend(node.list_required());
            pending.extend(list_conditionals(node, &mut names));
            pending.extend(get_branches(node.schema).map(|branch| node.with_schema(branch)));
            pending.extend(node.resolve_reference());
        }
    }
    names
}

/// Returns the conditional subschemas of `node`, and appends the names in its dependencies to `names`.
fn list_conditionals<'a>(node: Node<'a>, names: &mut Vec<&'a str>) -> Vec<Node<'a>> {
    let branches = ["if", "then", "else"].map(|keyword| node.get_child(keyword));
    let mut conditionals = Vec::from_iter(branches.into_iter().flatten());
    for keyword in ["dependencies", "dependentRequired", "dependentSchemas"] {
        for (name, child) in node.list_members(keyword) {
            names.push(name);
            match child.schema.as_array() {
                Some(required) => names.extend(required.iter().filter_map(|name| name.as_str())),
                None => conditionals.push(child),
            }
        }
    }
    conditionals
}
