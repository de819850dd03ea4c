//! The types with which the shape tables describe a message.

use serde_json::Value;
use shared_protocol::Revision;
use shared_protocol::conformance::Rule;

#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// A scalar that satisfies a predicate, with its description.
    Scalar(&'static str, fn(&Value) -> bool),
    /// One of these strings.
    Enum(&'static [&'static str]),
    List(&'static Shape),
    /// An object whose member values all have this shape.
    Map(&'static Shape),
    /// An object with the fields of all these groups. Other members are always allowed.
    Object(&'static [Fields]),
    /// A tagged union: the named member selects the variant.
    Tagged(&'static str, &'static [Fields]),
    Either(&'static [Shape]),
    /// A mismatch in the inner shape violates this rule instead of the enclosing one.
    WithRule(&'static Rule, &'static Shape),
    /// Constraints on a value. They apply only if the shape matches, so one cause is reported once.
    Constrained(&'static Shape, &'static [Clause]),
    /// Constraints on each key of an object.
    Keys(&'static Shape, &'static [Clause]),
}

pub(super) type Fields = &'static [Field];

/// A named shape in a range of revisions: an object member, a variant or a method.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub name: &'static str,
    pub shape: Shape,
    pub required: bool,
    first: Revision,
    last: Revision,
}

/// A requirement from the specification's prose, beyond the value's type: its rule, a description
/// of the expected value, and the predicate that such a value satisfies.
pub(super) struct Clause(pub &'static Rule, pub &'static str, pub fn(&Value) -> bool);

/// The result of validating one message.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct ShapeResult {
    /// The rules that applied to some part of the message, whether violated or not.
    pub exercised: Vec<&'static Rule>,
    /// The violations, in document order.
    pub mismatches: Vec<Mismatch>,
}

/// A part of a message that violates a rule.
#[derive(Debug)]
#[non_exhaustive]
pub struct Mismatch {
    /// The violated rule.
    pub rule: &'static Rule,
    /// A JSON pointer to the part, or to the object that lacks it.
    pub pointer: String,
    /// What the rule requires.
    pub expected: String,
    /// An excerpt of the actual value.
    pub actual: String,
}

pub(super) const ANY: Shape = Shape::Scalar("any value", |_| true);
pub(super) const BOOLEAN: Shape = Shape::Scalar("true or false", Value::is_boolean);
pub(super) const INTEGER: Shape = Shape::Scalar("an integer", is_integer);
pub(super) const NUMBER: Shape = Shape::Scalar("a number", Value::is_number);
pub(super) const TEXT: Shape = Shape::Scalar("a string", Value::is_string);
pub(super) const OBJECT: Shape = Shape::Object(&[]);
pub(super) const TEXTS: Shape = Shape::List(&TEXT);

/// As in JSON Schema, `1.0` is an integer.
pub(super) fn is_integer(value: &Value) -> bool {
    value.as_f64().is_some_and(|number| number.fract() == 0.0)
}

pub(super) const fn required(name: &'static str, shape: Shape) -> Field {
    Field {
        name,
        shape,
        required: true,
        first: Revision::ALL[0],
        last: Revision::LATEST,
    }
}

pub(super) const fn optional(name: &'static str, shape: Shape) -> Field {
    Field {
        required: false,
        ..required(name, shape)
    }
}

/// A variant of [`Shape::Tagged`], or a row in a table of methods.
pub(super) const fn case(name: &'static str, shape: Shape) -> Field {
    required(name, shape)
}

impl Field {
    pub(super) const fn since(self, first: Revision) -> Self {
        Self { first, ..self }
    }

    pub(super) const fn until(self, last: Revision) -> Self {
        Self { last, ..self }
    }

    pub(super) const fn only(self, revision: Revision) -> Self {
        self.since(revision).until(revision)
    }

    pub(super) fn exists_in(&self, revision: Revision) -> bool {
        (self.first..=self.last).contains(&revision)
    }

    pub(super) fn find(fields: Fields, name: &str, revision: Revision) -> Option<&'static Self> {
        (fields.iter()).find(|field| field.name == name && field.exists_in(revision))
    }
}

/// `object!(GROUP, GROUP; field, field)`: an object with shared groups of fields, then its own.
macro_rules! object {
    ($($group:ident),+; $($field:expr),* $(,)?) => {
        $crate::checker::shape::model::Shape::Object(&[$($group,)+ &[$($field),*]])
    };
    ($($field:expr),* $(,)?) => {
        $crate::checker::shape::model::Shape::Object(&[&[$($field),*]])
    };
}
pub(super) use object;
