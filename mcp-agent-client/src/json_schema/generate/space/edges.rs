//! The values at which programs commonly fail. None is an attack, and no address resolves.

use serde_json::{Value, json};

use super::ChoiceKind;
use crate::json_schema::generate::parts::Parts;
use crate::json_schema::generate::role::Role;
use crate::json_schema::generate::synthetic::to_json_number;

/// A larger number is sent only while the server's work does not grow with it.
pub(super) const MAX_CHEAP_NUMBER: f64 = 1_000.0;
const MAX_TEXT_LENGTH: usize = 20_000;

/// What people type: other scripts, punctuation, white space, and text that resembles a number.
pub(super) const TEXTS: [&str; 28] = [
    "Zoë Müller",
    "O'Brien",
    " ",
    "e",
    "C++ (2nd",
    "日本語",
    "😀",
    "two words",
    "say \"hi\"",
    "[draft",
    "50% off",
    "one\ntwo",
    "0",
    "-1",
    "1.5",
    "{name}",
    "a, b",
    "a: b",
    "n/a",
    "end\\",
    "?",
    "R&D",
    "#1",
    "a_b-c",
    "İß²",
    "e\u{301}\u{a0}שלום",
    "constructor",
    "a\tb",
];

/// The syntax that a string has beyond its schema's `pattern`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TextKind {
    Plain,
    Date,
    DateTime,
    Email,
    Url,
    Path,
}

/// The inclusive range of a number.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub low: f64,
    pub high: f64,
    /// The value of `multipleOf`, or 1 for an integer.
    pub step: Option<f64>,
}

impl TextKind {
    /// `typical` is the conventional value for the property's name, and `example` its best value.
    pub(super) fn new(
        role: Role,
        format: &str,
        typical: Option<&str>,
        example: Option<&str>,
    ) -> Self {
        let is_date = |text: &&str| {
            text.len() >= 10
                && matches!(
                    text.as_bytes(),
                    [b'1' | b'2', _, _, _, b'-', _, _, b'-', ..]
                )
        };
        let date = example.filter(is_date).or(typical.filter(is_date));
        match (role, date) {
            (Role::Url, _) => Self::Url,
            _ if role.is_path() => Self::Path,
            (_, Some(date)) if date.len() == 10 && format != "date-time" => Self::Date,
            (_, Some(_)) => Self::DateTime,
            _ if typical.is_some_and(|text| text.contains('@')) => Self::Email,
            _ => Self::Plain,
        }
    }

    pub(super) fn is_address(self) -> bool {
        matches!(self, Self::Url | Self::Path)
    }

    /// Returns the edge values. The first two are an early and a late one, to be paired.
    pub(super) fn list_edges(self) -> &'static [&'static str] {
        match self {
            Self::Plain => &[],
            Self::Date => &[
                "1970-01-01",
                "2099-12-31",
                "2024-02-29",
                "2025-01-31",
                "2025-12-31",
                "0001-01-01",
                "9999-12-31",
                "2025-02-30",
                "2025-06-15T12:00:00Z",
                "2025-06-15T12:00:00+05:30",
            ],
            Self::DateTime => &[
                "1970-01-01T00:00:00Z",
                "2099-12-31T23:59:59Z",
                "2025-06-15T12:00:00+05:30",
                "2024-02-29T23:59:59.999-08:00",
                "0001-01-01T00:00:00Z",
                "9999-12-31T23:59:59Z",
                "2025-06-15T12:00:00",
                "2025-06-15",
            ],
            Self::Email => &[
                "First.Last+tag@Sub.Example.invalid",
                "o'brien@example.invalid",
                "zoë@example.invalid",
            ],
            Self::Url => &[
                "https://example.invalid",
                "http://example.invalid:8080/a%20b?q=1#top",
                "https://example.invalid/zoë",
            ],
            Self::Path => &["mcp-check-test", "mcp-check-tëst 2"],
        }
    }
}

/// Returns free text, and variants of `example`, for a string with these minimum and maximum `lengths`.
pub(super) fn list_text_edges(
    example: Option<&str>,
    (min_length, max_length): (usize, Option<usize>),
) -> Vec<(Value, ChoiceKind)> {
    let pad = |text: &str| {
        json!(format!(
            "{text:x<width$}",
            width = min_length.min(MAX_TEXT_LENGTH)
        ))
    };
    let repeat =
        |text: &str, length: usize| json!(String::from_iter(text.chars().cycle().take(length)));
    let mut values = vec![(pad(""), ChoiceKind::Structural)];
    let variants = example.into_iter().flat_map(|text| {
        [
            text.to_uppercase(),
            text.to_lowercase(),
            format!(" {text} "),
        ]
    });
    let max_length = max_length.unwrap_or(2_000).min(MAX_TEXT_LENGTH);
    let long = [
        repeat("x", max_length),
        repeat("lörem ipsum ", max_length.min(300)),
        repeat(" ", min_length.min(MAX_TEXT_LENGTH)),
    ];
    let (first, others) = TEXTS.split_at(8);
    let edges = (first
        .iter()
        .map(|text| pad(text))
        .chain(variants.map(Value::String))
        .chain(long))
    .chain(others.iter().map(|text| pad(text)));
    values.extend(edges.map(|value| (value, ChoiceKind::Edge)));
    values
}

/// Returns `text` with each digit replaced, and with its letters in either case.
pub(super) fn vary_digits(text: &str) -> [Value; 4] {
    let replace = |digit| json!(text.replace(|character: char| character.is_ascii_digit(), digit));
    [
        replace("0"),
        replace("9"),
        json!(text.to_lowercase()),
        json!(text.to_uppercase()),
    ]
}

impl Bounds {
    pub(super) fn new(parts: &Parts, is_integer: bool) -> Self {
        let get_bound = |keyword| parts.get_keyword(keyword).as_f64();
        let step = get_bound("multipleOf")
            .filter(|step| *step > 0.0)
            .or(is_integer.then_some(1.0));
        let margin = step.unwrap_or(0.001);
        let low = get_bound("exclusiveMinimum")
            .map(|bound| bound + margin)
            .or(get_bound("minimum"));
        let high = get_bound("exclusiveMaximum")
            .map(|bound| bound - margin)
            .or(get_bound("maximum"));
        Self {
            low: low.unwrap_or(f64::NEG_INFINITY),
            high: high.unwrap_or(f64::INFINITY),
            step,
        }
    }

    /// Returns the part of the range that is within `limit` of zero, or else of its nearer end.
    pub(super) fn restrict_to(self, limit: f64) -> Self {
        let center = 0.0_f64.max(self.low).min(self.high);
        Self {
            low: self.low.max(center - limit),
            high: self.high.min(center + limit),
            ..self
        }
    }

    pub(super) fn list_edges(self, limit: f64) -> Vec<(Value, ChoiceKind)> {
        let Self { low, high, step } = self.restrict_to(limit);
        let unit = step.unwrap_or(1.0);
        // An arbitrary negative limit is no boundary.
        let lowest = if low == self.low { low } else { -unit };
        let structural = [0.0, lowest, high, unit].map(|number| (number, ChoiceKind::Structural));
        let fractions = [0.5, 0.001, 1.005, 99.99]
            .into_iter()
            .filter(|_| step.is_none());
        let others = [
            low + unit,
            high - unit,
            2.0 * unit,
            3.0 * unit,
            10.0,
            100.0,
            low,
        ]
        .into_iter()
        .chain(fractions);
        let numbers = structural
            .into_iter()
            .chain(others.map(|number| (number, ChoiceKind::Edge)));
        let in_range = numbers.filter(|(number, _)| (low..=high).contains(number));
        in_range
            .map(|(number, kind)| (to_json_number(number), kind))
            .collect()
    }

    /// Returns powers of ten and then the maximum, unless those are all cheap.
    pub(super) fn list_large_values(self) -> Vec<Value> {
        const MAX_EXACT_INTEGER: f64 = 9_007_199_254_740_991.0;
        let powers = (3..=10)
            .map(|exponent| 10.0_f64.powi(exponent))
            .filter(|power| *power < self.high);
        let maximum =
            Some(self.high).filter(|high| (MAX_CHEAP_NUMBER..=MAX_EXACT_INTEGER).contains(high));
        let to_json = |number: f64| {
            if number.fract() == 0.0 {
                json!(number as i64)
            } else {
                json!(number)
            }
        };
        powers.chain(maximum).map(to_json).collect()
    }

    /// A large bound guards against expensive work, so it is not exceeded.
    pub(super) fn list_outside(self) -> impl Iterator<Item = Value> {
        let numbers = [self.low - 1.0, self.high + 1.0].into_iter();
        numbers
            .filter(|number| number.abs() <= MAX_CHEAP_NUMBER + 1.0)
            .map(to_json_number)
    }
}
