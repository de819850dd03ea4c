//! The entries of `expect`: assertions on the matches of a path.

use serde_json::Value;
use shared_protocol::redact::{MASK, is_secret_name};

use super::condition::{
    Condition, Evaluator, get_length, get_operators, is_bare_operator, parse_literal,
};
use super::json::{Difference, find_difference, is_equal};
use super::path::{Query, Selection};
use super::template::{Scope, Variables, expand_value};
use crate::yaml::{Entry, Node, ParseError, Position};

const EACH_MATCH_HINT: &str =
    "Every match must satisfy the condition. `$list` applies one to the array of all matches.";

#[derive(Clone, Debug)]
pub(super) struct Expectation {
    query: Query,
    assertion: Assertion,
}

#[derive(Clone, Debug)]
enum Assertion {
    Exists(bool),
    Count(Condition),
    /// A condition on the array of all matches.
    List(Condition),
    /// A condition on every match.
    Each(Condition),
}

/// A difference between a test and a reply. Its text is not redacted.
#[derive(Debug)]
pub(super) struct Mismatch {
    pub position: Position,
    pub expected: String,
    pub actual: String,
    /// The likely mistake in the test, or an empty string.
    pub hint: &'static str,
}

impl Mismatch {
    pub(super) fn new(
        position: Position,
        expected: impl Into<String>,
        actual: impl Into<String>,
    ) -> Self {
        Self {
            position,
            expected: expected.into(),
            actual: actual.into(),
            hint: "",
        }
    }
}

/// Parses the value of `expect`, with one expectation for each operator of each path.
pub(super) fn parse_expectations(
    node: &Node,
    scope: &mut Scope,
) -> Result<Vec<Expectation>, ParseError> {
    let mut expectations = Vec::new();
    for Entry {
        key,
        position,
        value,
    } in node.get_entries("`expect`")?
    {
        let query = Query::parse(key, *position, scope)?;
        let assertions = match get_operators(value) {
            Some(entries) => (entries.iter().map(|entry| parse_assertion(entry, scope)))
                .collect::<Result<_, _>>()?,
            None => vec![Assertion::Each(Condition::Equals(parse_literal(
                value, scope,
            )?))],
        };
        for assertion in assertions {
            let query = query.clone();
            expectations.push(Expectation { query, assertion });
        }
    }
    Ok(expectations)
}

fn parse_assertion(entry: &Entry, scope: &mut Scope) -> Result<Assertion, ParseError> {
    let node = &entry.value;
    match entry.key.as_str() {
        "$exists" => (node
            .get_scalar()
            .and_then(Value::as_bool)
            .map(Assertion::Exists))
        .ok_or_else(|| node.create_type_error("`$exists`", "true or false")),
        "$count" => Condition::parse(node, scope).map(Assertion::Count),
        "$list" => Condition::parse(node, scope).map(Assertion::List),
        _ => Condition::parse_operator(entry, scope).map(Assertion::Each),
    }
}

impl Expectation {
    pub(super) fn find_mismatch(&self, root: &Value, variables: &Variables) -> Option<Mismatch> {
        let (actual, hint) = match self.query.select_values(root, variables) {
            Ok(selection) => self.describe_failure(selection, variables)?,
            Err(message) => (message, ""),
        };
        let predicate = match &self.assertion {
            Assertion::Exists(true) => "exists".to_owned(),
            Assertion::Exists(false) => "does not exist".to_owned(),
            Assertion::Count(inner) => format!("count {}", inner.describe_predicate(variables)),
            Assertion::List(inner) => format!("list {}", inner.describe_predicate(variables)),
            Assertion::Each(inner) => inner.describe_predicate(variables),
        };
        let expected = format!("{} {predicate}", self.query.text);
        Some(Mismatch {
            hint,
            ..Mismatch::new(self.query.position, expected, actual)
        })
    }

    /// Returns the actual behavior and a hint, unless `selection` satisfies the assertion.
    fn describe_failure(
        &self,
        selection: Selection,
        variables: &Variables,
    ) -> Option<(String, &'static str)> {
        let count = selection.values.len();
        let (condition, values) = match &self.assertion {
            Assertion::Exists(expected) if *expected == (count > 0) => return None,
            Assertion::Exists(false) => {
                let value = format_value(&self.query.text, &selection.values[0]);
                return Some((format!("{}: {value}", selection.describe_count()), ""));
            }
            Assertion::Count(Condition::Equals(expected))
                if is_equal(&count.into(), &expand_value(expected, variables)) =>
            {
                return None;
            }
            // Any other assertion needs a match, so that a mistyped path cannot pass.
            Assertion::Count(condition) if count > 0 => {
                let outcome =
                    Evaluator::new(variables).evaluate_condition(condition, &count.into());
                return (outcome != Ok(true)).then(|| (selection.describe_count(), ""));
            }
            Assertion::List(condition) if count > 0 => (condition, vec![selection.values.into()]),
            Assertion::Each(condition) if count > 0 => (condition, selection.values),
            _ => return Some((selection.describe_count(), "")),
        };
        let mut evaluator = Evaluator::new(variables);
        values.iter().enumerate().find_map(|(index, value)| {
            let error = match evaluator.evaluate_condition(condition, value) {
                Ok(true) => return None,
                outcome => outcome.err(),
            };
            let (actual, hint) = self.describe_value(condition, value, error, variables);
            Some(match values.len() {
                1 => (actual, hint.unwrap_or_default()),
                _ => (
                    format!("match {} of {count}: {actual}", index + 1),
                    hint.unwrap_or(EACH_MATCH_HINT),
                ),
            })
        })
    }

    /// Describes a `value` that fails `condition`, and the likely mistake in the test. `error` is
    /// the reason that the condition does not apply.
    fn describe_value(
        &self,
        condition: &Condition,
        value: &Value,
        error: Option<String>,
        variables: &Variables,
    ) -> (String, Option<&'static str>) {
        let text = format_value(&self.query.text, value);
        // The detail comes first, because a long value is truncated.
        match (error, condition) {
            (Some(error), _) => (format!("{error}: {text}"), None),
            (None, Condition::Length(_)) if let Some(length) = get_length(value) => {
                (format!("length {length}: {text}"), None)
            }
            (None, Condition::Equals(expected)) => {
                let expected = expand_value(expected, variables);
                let difference = find_difference(Some(value), Some(&expected));
                let nested = difference.filter(|difference| !difference.path.is_empty());
                (
                    nested.map_or(text, describe_difference),
                    find_equality_hint(value, &expected),
                )
            }
            (None, _) => (text, None),
        }
    }
}

fn describe_difference(
    Difference {
        path,
        actual,
        expected,
    }: Difference,
) -> String {
    let [actual, expected] = [actual, expected]
        .map(|value| value.map_or_else(|| "absent".to_owned(), |value| format_value(&path, value)));
    format!("{path} is {actual} instead of {expected}")
}

/// Formats the value at `path`. Without its member's name, the redactor could not recognize a secret.
fn format_value(path: &str, value: &Value) -> String {
    let name = path
        .trim_end_matches([']', '\'', '"'])
        .rsplit(['.', '\'', '"'])
        .next();
    match name.is_some_and(is_secret_name) && value.is_string() {
        true => MASK.to_owned(),
        false => value.to_string(),
    }
}

fn find_equality_hint(actual: &Value, expected: &Value) -> Option<&'static str> {
    match (actual, expected) {
        (_, Value::Object(members))
            if !members.is_empty() && members.keys().all(|key| is_bare_operator(key)) =>
        {
            Some("An operator starts with `$`, as in `{$contains: text}`.")
        }
        (Value::String(_), Value::Number(_) | Value::Bool(_)) => {
            Some("The actual value is a string. To expect a string, quote the value in the test.")
        }
        (Value::String(_), Value::Object(_) | Value::Array(_)) => Some(
            "The actual value is a string. To compare the JSON in it, append `| $` to the path.",
        ),
        _ => None,
    }
}
