//! Compares a value with a shape, in one pass.

use std::fmt::Write;

use serde_json::Value;
use shared_protocol::Revision;
use shared_protocol::conformance::Rule;

use super::model::{Clause, Field, Fields, Mismatch, Shape, ShapeResult};
use crate::checker::json::format_json;

pub(super) struct ShapeWalker<'a> {
    revision: Revision,
    path: Vec<Step<'a>>,
    pub result: ShapeResult,
}

#[derive(Clone, Copy)]
enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

type RuleRef = &'static Rule;

impl<'a> ShapeWalker<'a> {
    pub(super) fn new(revision: Revision) -> Self {
        Self {
            revision,
            path: Vec::new(),
            result: ShapeResult::default(),
        }
    }

    pub(super) fn visit_message(&mut self, rule: RuleRef, shape: &Shape, message: &'a Value) {
        if !matches!(shape, Shape::WithRule(..)) {
            self.mark_exercised(rule);
        }
        self.visit_value(rule, shape, message);
    }

    pub(super) fn visit_member(
        &mut self,
        rule: RuleRef,
        shape: &Shape,
        message: &'a Value,
        name: &'a str,
    ) {
        self.path.push(Step::Key(name));
        self.visit_message(rule, shape, &message[name]);
    }

    fn visit_value(&mut self, rule: RuleRef, shape: &Shape, value: &'a Value) {
        match (shape, value) {
            (Shape::Scalar(_, is_valid), _) if is_valid(value) => {}
            (Shape::Enum(values), Value::String(value)) if values.contains(&value.as_str()) => {}
            (Shape::List(shape), Value::Array(items)) => {
                for (index, item) in items.iter().enumerate() {
                    self.visit_child(Step::Index(index), rule, shape, item);
                }
            }
            (Shape::Map(shape), Value::Object(members)) => {
                for (key, member) in members {
                    self.visit_child(Step::Key(key), rule, shape, member);
                }
            }
            (Shape::Object(groups), Value::Object(_)) => {
                for field in list_fields(groups, self.revision) {
                    self.visit_field(rule, field, value);
                }
            }
            (Shape::Tagged(tag, groups), Value::Object(_)) => {
                self.visit_tagged(rule, tag, groups, value)
            }
            (Shape::Either(shapes), _) => self.visit_alternatives(rule, shapes, value),
            (Shape::WithRule(rule, shape), _) => {
                self.mark_exercised(rule);
                self.visit_value(rule, shape, value);
            }
            (Shape::Constrained(shape, clauses), _) => {
                let previous_count = self.result.mismatches.len();
                self.visit_value(rule, shape, value);
                if self.result.mismatches.len() == previous_count {
                    self.check_clauses(clauses, value);
                }
            }
            (Shape::Keys(shape, clauses), _) => {
                self.visit_value(rule, shape, value);
                for (key, _) in value.as_object().into_iter().flatten() {
                    self.check_clauses(clauses, &key.as_str().into());
                }
            }
            _ => self.record_mismatch(rule, describe_shape(shape), format_json(value)),
        }
    }

    fn visit_child(&mut self, step: Step<'a>, rule: RuleRef, shape: &Shape, value: &'a Value) {
        self.path.push(step);
        self.visit_value(rule, shape, value);
        self.path.pop();
    }

    fn visit_field(&mut self, rule: RuleRef, field: &Field, object: &'a Value) {
        match object.get(field.name) {
            Some(member) => self.visit_child(Step::Key(field.name), rule, &field.shape, member),
            None if field.required => {
                let rule = match field.shape {
                    Shape::WithRule(field_rule, _) => field_rule,
                    _ => rule,
                };
                let expected = format!("`{}` ({})", field.name, describe_shape(&field.shape));
                self.record_mismatch(rule, expected, format!("no `{}`", field.name));
            }
            None => {}
        }
    }

    fn visit_tagged(
        &mut self,
        rule: RuleRef,
        tag: &str,
        groups: &'static [Fields],
        value: &'a Value,
    ) {
        let revision = self.revision;
        match list_fields(groups, revision).find(|case| value[tag] == case.name) {
            Some(case) => self.visit_value(rule, &case.shape, value),
            None => {
                let names = list_fields(groups, revision).map(|case| case.name);
                let expected = format!("a `{tag}` of {} in {revision}", format_alternatives(names));
                let actual = value.get(tag).map_or(format!("no `{tag}`"), format_json);
                self.record_mismatch(rule, expected, actual);
            }
        }
    }

    /// Keeps the mismatches of the closest alternative, which is most likely the intended one.
    fn visit_alternatives(&mut self, rule: RuleRef, shapes: &[Shape], value: &'a Value) {
        let earlier = std::mem::take(&mut self.result.mismatches);
        let attempts = shapes.iter().map(|shape| {
            self.visit_value(rule, shape, value);
            std::mem::take(&mut self.result.mismatches)
        });
        let closest = attempts.min_by_key(|mismatches| {
            let structural = || mismatches.iter().filter(|mismatch| mismatch.rule == rule);
            let depths = structural().map(|mismatch| mismatch.pointer.matches('/').count());
            let depth = depths.min().unwrap_or(usize::MAX);
            (std::cmp::Reverse(depth), structural().count())
        });
        self.result.mismatches = earlier;
        self.result.mismatches.extend(closest.unwrap_or_default());
    }

    fn check_clauses(&mut self, clauses: &[Clause], value: &Value) {
        for Clause(rule, expected, is_satisfied) in clauses {
            if rule.get_level(self.revision).is_none() {
                continue;
            }
            self.mark_exercised(rule);
            if !is_satisfied(value) {
                self.record_mismatch(rule, expected.to_string(), format_json(value));
            }
        }
    }

    fn mark_exercised(&mut self, rule: RuleRef) {
        let exercised = &mut self.result.exercised;
        if !exercised.iter().any(|seen| std::ptr::eq(*seen, rule)) {
            exercised.push(rule);
        }
    }

    fn record_mismatch(&mut self, rule: RuleRef, expected: String, actual: String) {
        let mut pointer = String::new();
        for step in &self.path {
            let _ = match step {
                Step::Key(key) => write!(pointer, "/{}", key.replace('~', "~0").replace('/', "~1")),
                Step::Index(index) => write!(pointer, "/{index}"),
            };
        }
        self.mark_exercised(rule);
        self.result.mismatches.push(Mismatch {
            rule,
            pointer,
            expected,
            actual,
        });
    }
}

fn list_fields(
    groups: &'static [Fields],
    revision: Revision,
) -> impl Iterator<Item = &'static Field> {
    let all = groups.iter().flat_map(|group| group.iter());
    all.filter(move |field| field.exists_in(revision))
}

fn describe_shape(shape: &Shape) -> String {
    match *shape {
        Shape::Scalar(description, _) => description.to_owned(),
        Shape::List(_) => "an array".to_owned(),
        Shape::Map(_) | Shape::Object(_) | Shape::Tagged(..) => "an object".to_owned(),
        Shape::Enum(values) => format_alternatives(values.iter().copied()),
        Shape::Either(shapes) => describe_shape(&shapes[0]),
        Shape::WithRule(_, shape) | Shape::Constrained(shape, _) | Shape::Keys(shape, _) => {
            describe_shape(shape)
        }
    }
}

fn format_alternatives<'a>(values: impl Iterator<Item = &'a str>) -> String {
    let quoted: Vec<_> = values.map(|value| format!("{value:?}")).collect();
    quoted.join(" or ")
}
