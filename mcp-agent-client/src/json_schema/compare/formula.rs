//! Logical formulas over JSON values. Equal formulas are stored once, so they compare by index.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::ops::{BitAnd, Not};
use std::rc::Rc;

use serde_json::{Number, Value};

use super::node::Node;

/// The largest integer that a double distinguishes from its successor.
pub(super) const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

/// A formula or its negation. The lowest bit is the negation, and the others are the index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Term(usize);

impl Term {
    pub(super) const TRUE: Self = Self(0);
    pub(super) const FALSE: Self = Self(1);

    pub(super) fn is_positive(self) -> bool {
        self.0 & 1 == 0
    }

    pub(super) fn negate_if(self, condition: bool) -> Self {
        Self(self.0 ^ usize::from(condition))
    }
}

impl Not for Term {
    type Output = Self;

    fn not(self) -> Self {
        self.negate_if(true)
    }
}

/// A predicate on a value. Like a keyword, it is true for the kinds that it does not apply to.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Formula<'a> {
    All(Vec<Term>),
    /// A schema that is translated on demand, because it is recursive or deeply nested.
    Deferred(Node<'a>),
    /// The value has only the properties that these schemas declare, at every depth.
    Declared(Vec<Node<'a>>),
    /// An unsupported constraint. Equal keys denote equal constraints.
    Opaque(String),
    Kinds(Kinds),
    /// The allowed values, by [`to_canonical_text`].
    Enum(BTreeMap<String, Value>),
    Bound {
        limit: Number,
        is_upper: bool,
        is_exclusive: bool,
    },
    MultipleOf(Number),
    /// A bound on the number of characters, items or properties.
    Size {
        kind: Kinds,
        limit: usize,
        is_upper: bool,
    },
    Pattern(String),
    Format(&'a str),
    /// The item at the index, if there is one, satisfies the term.
    Item(usize, Term),
    /// Every item from the index on satisfies the term.
    Items(usize, Term),
    UniqueItems,
    Required(String),
    /// The property, if it is present, satisfies the term.
    Property(String, Term),
    /// Every property whose name satisfies `name` satisfies `value`.
    Properties {
        name: Term,
        value: Term,
    },
}

impl Formula<'_> {
    pub(super) fn applies_to(&self, kind: Kinds) -> bool {
        kind.intersects(match self {
            Self::Bound { .. } | Self::MultipleOf(_) => Kinds::NUMBER,
            Self::Size { kind, .. } => *kind,
            Self::Pattern(_) | Self::Format(_) => Kinds::STRING,
            Self::Item(..) | Self::Items(..) | Self::UniqueItems => Kinds::ARRAY,
            Self::Required(_) | Self::Property(..) | Self::Properties { .. } => Kinds::OBJECT,
            _ => Kinds::ALL,
        })
    }
}

/// The store of formulas.
pub(super) struct Formulas<'a> {
    formulas: Vec<Rc<Formula<'a>>>,
    terms: HashMap<Rc<Formula<'a>>, Term>,
}

impl<'a> Formulas<'a> {
    pub(super) fn new() -> Self {
        Self {
            formulas: vec![Rc::new(Formula::All(Vec::new()))],
            terms: HashMap::new(),
        }
    }

    /// Returns the formula of `term`, without its negation.
    pub(super) fn get(&self, term: Term) -> Rc<Formula<'a>> {
        Rc::clone(&self.formulas[term.0 >> 1])
    }

    pub(super) fn add(&mut self, formula: Formula<'a>) -> Term {
        if let Formula::Item(_, Term::TRUE)
        | Formula::Items(_, Term::TRUE)
        | Formula::Property(_, Term::TRUE)
        | Formula::Kinds(Kinds::ALL)
        | Formula::Properties {
            value: Term::TRUE, ..
        } = formula
        {
            return Term::TRUE;
        }
        let entry = self.terms.entry(Rc::new(formula));
        *entry.or_insert_with_key(|formula| {
            self.formulas.push(Rc::clone(formula));
            Term((self.formulas.len() - 1) << 1)
        })
    }

    pub(super) fn add_all(&mut self, terms: impl IntoIterator<Item = Term>) -> Term {
        let mut terms = Vec::from_iter(terms.into_iter().filter(|term| *term != Term::TRUE));
        terms.sort_unstable();
        terms.dedup();
        match terms[..] {
            [] => Term::TRUE,
            [term] | [term @ Term::FALSE, ..] => term,
            _ => self.add(Formula::All(terms)),
        }
    }

    pub(super) fn add_any(&mut self, terms: impl IntoIterator<Item = Term>) -> Term {
        !self.add_all(terms.into_iter().map(Term::not))
    }

    pub(super) fn add_enum<'v>(&mut self, values: impl IntoIterator<Item = &'v Value>) -> Term {
        let entries = values.into_iter();
        let entries = entries.map(|value| (to_canonical_text(value), value.clone()));
        match BTreeMap::from_iter(entries) {
            values if values.is_empty() => Term::FALSE,
            values => self.add(Formula::Enum(values)),
        }
    }

    pub(super) fn add_names<'n>(&mut self, names: impl IntoIterator<Item = &'n str>) -> Term {
        self.add_enum(&Vec::from_iter(names.into_iter().map(Value::from)))
    }
}

/// A set of JSON types, in which integers and other numbers are distinct.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Kinds(u8);

impl Kinds {
    pub(super) const NONE: Self = Self(0);
    pub(super) const STRING: Self = Self(1);
    pub(super) const INTEGER: Self = Self(2);
    pub(super) const FRACTION: Self = Self(4);
    pub(super) const NUMBER: Self = Self(2 | 4);
    pub(super) const BOOLEAN: Self = Self(8);
    pub(super) const OBJECT: Self = Self(16);
    pub(super) const ARRAY: Self = Self(32);
    pub(super) const NULL: Self = Self(64);
    pub(super) const ALL: Self = Self(127);

    const NAMES: [(&str, Self); 7] = [
        ("string", Self::STRING),
        ("number", Self::NUMBER),
        ("integer", Self::INTEGER),
        ("boolean", Self::BOOLEAN),
        ("object", Self::OBJECT),
        ("array", Self::ARRAY),
        ("null", Self::NULL),
    ];

    pub(super) fn from_name(name: &str) -> Option<Self> {
        let entry = Self::NAMES.iter().find(|entry| entry.0 == name);
        entry.map(|entry| entry.1)
    }

    pub(super) fn from_value(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(number) if to_float(number).fract() == 0.0 => Self::INTEGER,
            Value::Number(_) => Self::FRACTION,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    /// Returns each kind as a set of its own.
    pub(super) fn list_each() -> impl Iterator<Item = Self> {
        (0..Self::ALL.0.count_ones()).map(|bit| Self(1 << bit))
    }

    pub(super) fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub(super) fn intersects(self, other: Self) -> bool {
        !(self & other).is_empty()
    }
}

impl BitAnd for Kinds {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl FromIterator<Self> for Kinds {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        Self(sets.into_iter().fold(0, |union, set| union | set.0))
    }
}

impl fmt::Display for Kinds {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_listed = |kinds: Self| {
            *self & kinds == kinds && !(kinds == Self::INTEGER && self.intersects(Self::FRACTION))
                || kinds == Self::NUMBER && self.intersects(Self::FRACTION)
        };
        let entries = Self::NAMES.iter().filter(|entry| is_listed(entry.1));
        match *self {
            Self::ALL => formatter.write_str("any"),
            Self::NONE => formatter.write_str("none"),
            _ => formatter.write_str(&Vec::from_iter(entries.map(|entry| entry.0)).join(" or ")),
        }
    }
}

pub(super) fn to_float(number: &Number) -> f64 {
    number.as_f64().unwrap_or_default()
}

/// Converts `number` to JSON, without a fractional part if it is an integer.
pub(super) fn to_json_number(number: f64) -> Value {
    match number.fract() == 0.0 && number.abs() <= MAX_SAFE_INTEGER {
        true => Value::from(number as i64),
        false => Value::from(number),
    }
}

/// Serializes `value` so that values that are equal in JSON Schema have the same text.
pub(super) fn to_canonical_text(value: &Value) -> String {
    match value {
        Value::Number(number) if number.is_f64() => to_json_number(to_float(number)).to_string(),
        Value::Array(items) => {
            let items = Vec::from_iter(items.iter().map(to_canonical_text));
            format!("[{}]", items.join(","))
        }
        Value::Object(members) => {
            let format_member = |(name, value)| format!("{name:?}:{}", to_canonical_text(value));
            let mut members = Vec::from_iter(members.iter().map(format_member));
            members.sort_unstable();
            format!("{{{}}}", members.join(","))
        }
        _ => value.to_string(),
    }
}
