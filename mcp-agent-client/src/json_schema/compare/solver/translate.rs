//! Translates schemas to formulas.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::Solver;
use super::formats::get_format;
use super::patterns::split_lookaheads;
use crate::json_schema::compare::formula::{
    Formula, Kinds, MAX_SAFE_INTEGER, Term, to_canonical_text, to_float, to_json_number,
};
use crate::json_schema::compare::node::{Alternative, Node, has_reference};
use crate::json_schema::traverse::get_members;

/// The nesting depth at which translation is deferred, to bound the stack.
const MAX_TRANSLATION_DEPTH: usize = 24;

impl<'a> Solver<'a> {
    /// Returns the formula of the values that all of `nodes` accept.
    pub(in crate::json_schema::compare) fn translate_nodes(&mut self, nodes: &[Node<'a>]) -> Term {
        let terms = Vec::from_iter(nodes.iter().map(|node| self.translate_node(*node)));
        self.formulas.add_all(terms)
    }

    pub(super) fn translate_node(&mut self, node: Node<'a>) -> Term {
        if let Some(term) = self.translations.get(&node) {
            return *term;
        }
        if self.translating.len() >= MAX_TRANSLATION_DEPTH || self.translating.contains(&node) {
            return self.formulas.add(Formula::Deferred(node));
        }
        self.translating.push(node);
        let keywords = get_members(node.schema).map(|(keyword, _)| keyword);
        let terms = Vec::from_iter(keywords.map(|keyword| self.translate_keyword(node, keyword)));
        self.translating.pop();
        let term = (self.formulas.add_all(terms)).negate_if(*node.schema == false);
        self.translations.insert(node, term);
        term
    }

    pub(in crate::json_schema::compare) fn translate_keyword(
        &mut self,
        node: Node<'a>,
        keyword: &str,
    ) -> Term {
        let Some(value) = node.get_keyword(keyword) else {
            return Term::TRUE;
        };
        let child = node.with_schema(value);
        let formula = match (keyword, value) {
            ("type", _) => (node.parse_type())
                .map_or_else(|| Formula::Opaque(format!("type {value}")), Formula::Kinds),
            ("enum", Value::Array(values)) => return self.formulas.add_enum(values),
            ("const", _) => return self.formulas.add_enum([value]),
            ("minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum", _) => {
                return self.translate_bound(node, keyword, value);
            }
            ("multipleOf", Value::Number(divisor)) if to_float(divisor) > 0.0 => {
                Formula::MultipleOf(divisor.clone())
            }
            ("minLength" | "maxLength", _) => create_size(Kinds::STRING, keyword, value),
            ("minItems" | "maxItems", _) => create_size(Kinds::ARRAY, keyword, value),
            ("minProperties" | "maxProperties", _) => create_size(Kinds::OBJECT, keyword, value),
            ("pattern", Value::String(pattern)) => return self.translate_pattern(pattern),
            ("format", Value::String(name)) if let Some(format) = get_format(name) => {
                Formula::Format(format.name)
            }
            ("uniqueItems", Value::Bool(true)) => Formula::UniqueItems,
            ("prefixItems" | "items" | "additionalItems", _) => return self.translate_items(node),
            ("contains", _) => return self.translate_contains(node, child),
            ("propertyNames", _) => Formula::Properties {
                name: !self.translate_node(child),
                value: Term::FALSE,
            },
            ("additionalProperties", _) => Formula::Properties {
                name: self.translate_undeclared_names(&Alternative { parts: vec![node] }),
                value: self.translate_node(child),
            },
            ("unevaluatedProperties" | "unevaluatedItems", _) if !child.accepts_everything() => {
                return self.translate_unevaluated(node, keyword, child);
            }
            ("required", _) => return self.translate_required(value),
            ("properties" | "patternProperties", _)
            | ("dependencies" | "dependentRequired" | "dependentSchemas", _) => {
                let members = node.list_members(keyword).into_iter();
                let terms =
                    members.map(|(name, child)| self.translate_member(keyword, name, child));
                let terms = Vec::from_iter(terms);
                return self.formulas.add_all(terms);
            }
            _ => return self.translate_applicator(node, keyword, child),
        };
        self.formulas.add(formula)
    }

    /// Returns the formula of the names that `additionalProperties` applies to.
    pub(in crate::json_schema::compare) fn translate_undeclared_names(
        &mut self,
        alternative: &Alternative<'a>,
    ) -> Term {
        let mut declared = vec![
            self.formulas
                .add_names(alternative.list_names("properties")),
        ];
        for pattern in alternative.list_names("patternProperties") {
            declared.push(self.translate_pattern(pattern));
        }
        !self.formulas.add_any(declared)
    }

    pub(in crate::json_schema::compare) fn translate_pattern(&mut self, pattern: &str) -> Term {
        let conjuncts = split_lookaheads(pattern).into_iter();
        let terms = Vec::from_iter(conjuncts.map(|(pattern, is_negated)| {
            let term = self.formulas.add(Formula::Pattern(pattern));
            term.negate_if(is_negated)
        }));
        let is_split = terms.len() > 1;
        let term = self.formulas.add_all(terms);
        match is_split {
            true => self.restrict_to_kind(Kinds::STRING, term),
            false => term,
        }
    }

    fn translate_applicator(&mut self, node: Node<'a>, keyword: &str, child: Node<'a>) -> Term {
        match keyword {
            "$ref" => match (node.resolve_reference(), child.schema.as_str()) {
                (Some(target), _) => self.translate_node(target),
                // Another document is assumed to be the same for both schemas.
                (None, Some(uri)) if uri.contains("://") && !node.has_identifiers() => {
                    self.formulas.add(Formula::Opaque(uri.to_owned()))
                }
                (None, _) => self.translate_opaque(node, keyword),
            },
            "$dynamicRef" | "$recursiveRef" => self.translate_opaque(node, keyword),
            "not" => !self.translate_node(child),
            "allOf" => self.translate_nodes(&node.list_children(keyword)),
            "anyOf" | "oneOf" => {
                let branches = node.list_children(keyword).into_iter();
                let terms = Vec::from_iter(branches.map(|branch| self.translate_node(branch)));
                let any = self.formulas.add_any(terms.iter().copied());
                if keyword == "anyOf" || self.are_disjoint(&node.list_children(keyword)) {
                    return any;
                }
                let at_most_one = self.translate_exclusion(&terms);
                self.formulas.add_all([any, at_most_one])
            }
            "if" => {
                let condition = self.translate_node(child);
                let cases = [("then", !condition), ("else", condition)].map(|(keyword, skip)| {
                    let branch = self.translate_nodes(node.get_child(keyword).as_slice());
                    self.formulas.add_any([skip, branch])
                });
                self.formulas.add_all(cases)
            }
            _ => Term::TRUE,
        }
    }

    /// Whether `branches` are distinct constants, or objects that a required constant tells apart.
    fn are_disjoint(&mut self, branches: &[Node<'a>]) -> bool {
        // The distinct values of each property. `None` stands for the value itself.
        let mut tags: HashMap<Option<&str>, HashSet<String>> = HashMap::new();
        for branch in branches {
            let alternatives = self.expand_nodes(&[*branch]);
            let Some([only]) = alternatives.as_deref() else {
                return false;
            };
            if let Some([constant]) = only.get_values() {
                tags.entry(None)
                    .or_default()
                    .insert(to_canonical_text(constant));
            } else if only.get_kinds() == Kinds::OBJECT {
                let required = HashSet::<_>::from_iter(only.list_required());
                for (name, value) in self.list_constants(only) {
                    if required.contains(name) {
                        tags.entry(Some(name))
                            .or_default()
                            .insert(to_canonical_text(value));
                    }
                }
            }
        }
        tags.values().any(|values| values.len() == branches.len())
    }

    /// Returns the properties of `alternative` that allow only one value.
    pub(in crate::json_schema::compare) fn list_constants(
        &mut self,
        alternative: &Alternative<'a>,
    ) -> Vec<(&'a str, &'a Value)> {
        let names = alternative.list_names("properties").into_iter();
        let constants = names.filter_map(|name| {
            match &self.expand_nodes(&alternative.list_property_schemas(name))?[..] {
                [only] => Some((name, only.get_values().filter(|it| it.len() == 1)?.first()?)),
                _ => None,
            }
        });
        constants.collect()
    }

    /// Returns the formula that at most one of `terms` is true. Halving keeps it small and shallow.
    fn translate_exclusion(&mut self, terms: &[Term]) -> Term {
        if terms.len() < 2 {
            return Term::TRUE;
        }
        let halves = <[&[Term]; 2]>::from(terms.split_at(terms.len() / 2));
        let [left, right] = halves.map(|half| self.translate_exclusion(half));
        let matches = halves.map(|half| self.formulas.add_any(half.iter().copied()));
        let both_match = self.formulas.add_all(matches);
        self.formulas.add_all([left, right, !both_match])
    }

    fn translate_bound(&mut self, node: Node<'a>, keyword: &str, value: &Value) -> Term {
        let is_upper = keyword.ends_with("aximum");
        // zod bounds every integer by the range that JSON numbers exchange reliably.
        let implicit_limit = MAX_SAFE_INTEGER.copysign(if is_upper { 1.0 } else { -1.0 });
        let limit = value.as_f64().filter(|limit| *limit != implicit_limit);
        let Some(Value::Number(limit)) = limit.map(to_json_number) else {
            return Term::TRUE;
        };
        let draft_4_flag = ["exclusiveMinimum", "exclusiveMaximum"][usize::from(is_upper)];
        self.formulas.add(Formula::Bound {
            limit,
            is_upper,
            is_exclusive: keyword == draft_4_flag || node.schema[draft_4_flag] == true,
        })
    }

    fn translate_items(&mut self, node: Node<'a>) -> Term {
        let (prefix, rest) = node.get_tuple();
        let rest = self.translate_nodes(rest.as_slice());
        let mut terms = vec![self.formulas.add(Formula::Items(prefix.len(), rest))];
        for (index, item) in prefix.iter().enumerate() {
            let item = self.translate_node(node.with_schema(item));
            terms.push(self.formulas.add(Formula::Item(index, item)));
        }
        self.formulas.add_all(terms)
    }

    fn translate_contains(&mut self, node: Node<'a>, child: Node<'a>) -> Term {
        let min_count = node.get_keyword("minContains");
        let term = if min_count.is_none_or(|count| *count == 1)
            && node.get_keyword("maxContains").is_none()
        {
            let item = self.translate_node(child);
            !self.formulas.add(Formula::Items(0, !item))
        } else {
            self.translate_opaque(node, "contains")
        };
        self.restrict_to_kind(Kinds::ARRAY, term)
    }

    /// Supports the schemas in which the evaluated properties do not depend on the value.
    fn translate_unevaluated(&mut self, node: Node<'a>, keyword: &str, child: Node<'a>) -> Term {
        let is_static = |part: &Node| {
            let conditionals = ["anyOf", "oneOf", "if", "dependentSchemas", "dependencies"];
            let others = ["contains", "$dynamicRef", "$recursiveRef"];
            let mut keywords = conditionals.iter().chain(&others);
            keywords.all(|keyword| part.get_keyword(keyword).is_none())
                && (*part == node || part.get_keyword(keyword).is_none())
                && part.get_keyword("$ref").is_some() == part.resolve_reference().is_some()
        };
        let alternatives = Alternative::expand_nodes(&[node]).unwrap_or_default();
        let Some(alternative) = (alternatives.first()).filter(|it| it.parts.iter().all(is_static))
        else {
            return self.translate_opaque(node, keyword);
        };
        let value = self.translate_node(child);
        let formula = if keyword == "unevaluatedItems" {
            let start = alternative.count_prefix_items();
            (alternative.list_item_schemas(start).is_empty())
                .then_some(Formula::Items(start, value))
        } else {
            let name = self.translate_undeclared_names(alternative);
            (alternative.list_children("additionalProperties").is_empty())
                .then_some(Formula::Properties { name, value })
        };
        formula.map_or(Term::TRUE, |formula| self.formulas.add(formula))
    }

    fn translate_member(&mut self, keyword: &str, name: &str, child: Node<'a>) -> Term {
        let value = match child.schema.is_array() {
            true => self.translate_required(child.schema),
            false => self.translate_node(child),
        };
        let formula = match keyword {
            "properties" => Formula::Property(name.to_owned(), value),
            "patternProperties" => Formula::Properties {
                name: self.translate_pattern(name),
                value,
            },
            _ => {
                let is_present = self.formulas.add(Formula::Required(name.to_owned()));
                let dependency = self.formulas.add_any([!is_present, value]);
                return self.restrict_to_kind(Kinds::OBJECT, dependency);
            }
        };
        self.formulas.add(formula)
    }

    fn translate_required(&mut self, names: &Value) -> Term {
        let names = names.as_array().into_iter().flatten();
        let names = names.filter_map(Value::as_str).map(str::to_owned);
        let terms = Vec::from_iter(names.map(|name| self.formulas.add(Formula::Required(name))));
        self.formulas.add_all(terms)
    }

    fn translate_opaque(&mut self, node: Node<'a>, keyword: &str) -> Term {
        self.formulas
            .add(Formula::Opaque(match has_reference(node.schema) {
                true => format!("{keyword} {:p}", node.schema),
                false => format!("{keyword} {}", to_canonical_text(node.schema)),
            }))
    }

    /// Returns a formula that is `term` for values of `kind`, and true for other values.
    fn restrict_to_kind(&mut self, kind: Kinds, term: Term) -> Term {
        let has_kind = self.formulas.add(Formula::Kinds(kind));
        self.formulas.add_any([!has_kind, term])
    }
}

fn create_size<'a>(kind: Kinds, keyword: &str, limit: &Value) -> Formula<'a> {
    Formula::Size {
        kind,
        limit: limit.as_f64().unwrap_or_default() as usize,
        is_upper: keyword.starts_with("max"),
    }
}
