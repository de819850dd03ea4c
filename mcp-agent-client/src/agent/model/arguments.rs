//! Validates a model's arguments against the tool's schema before the call.

use std::collections::HashMap;

use jsonschema::error::{TypeKind, ValidationErrorKind};
use jsonschema::{JsonType, ValidationError, Validator};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use shared_protocol::RawJson;

use crate::json_schema::can_explain;
use crate::text::truncate_text;

const MAX_REPORTED_ERRORS: usize = 5;

/// Returns the arguments to send, or an error message for the model. Numbers keep all their digits.
///
/// `validator` is `None` if the schema does not compile; validation is then left to the server.
pub(super) fn prepare_arguments(
    text: &str,
    schema: &Value,
    validator: Option<&Validator>,
) -> Result<RawJson, String> {
    let raw: &RawValue =
        serde_json::from_str(text).map_err(|error| describe_parse_error(text, &error))?;
    let mut value: Value = serde_json::from_str(text).map_err(|error| {
        format!("the arguments cannot be read ({error}). Write a very large number as a string.")
    })?;
    if !value.is_object() {
        let text = truncate_text(text, 200);
        return Err(format!("the arguments must be a JSON object, not {text}"));
    }
    if let Some(validator) = validator.filter(|validator| !validator.is_valid(&value)) {
        if !can_explain(schema, &value) {
            return Err("the arguments do not fit the tool's schema".to_owned());
        }
        let mut conversions = Vec::new();
        for error in validator.iter_errors(&value) {
            find_conversions(&error, &mut conversions);
        }
        for (pointer, converted) in conversions {
            if let Some(target) = value.pointer_mut(&pointer) {
                *target = converted;
            }
        }
        let errors = validator.iter_errors(&value).take(MAX_REPORTED_ERRORS);
        let messages: Vec<_> = errors.map(describe_validation_error).collect();
        if !messages.is_empty() {
            let messages = messages.join("; ");
            return Err(format!("the arguments do not fit the tool: {messages}"));
        }
    }
    to_raw_value(&LosslessValue { value: &value, raw })
        .map(RawJson)
        .map_err(|error| describe_parse_error(text, &error))
}

/// The message quotes `text`, because the history contains `{}` instead.
pub(super) fn describe_parse_error(text: &str, error: &serde_json::Error) -> String {
    let text = truncate_text(text, 200);
    format!("the arguments are not a valid JSON object ({error}): {text}")
}

/// Collects the strings that contain the number or boolean that the schema expects at their location.
/// Using the validator's errors instead of traversing the schema covers `$ref`, `allOf` and the rest.
fn find_conversions(error: &ValidationError, conversions: &mut Vec<(String, Value)>) {
    match error.kind() {
        ValidationErrorKind::Type { kind } => {
            let expects = |json_type| match kind {
                TypeKind::Single(single) => *single == json_type,
                TypeKind::Multiple(set) => set.contains(json_type),
            };
            let is_expected = |parsed: &Value| match parsed {
                Value::Number(_) => expects(JsonType::Number) || expects(JsonType::Integer),
                Value::Bool(_) => expects(JsonType::Boolean),
                _ => false,
            };
            if let Some(text) = error.instance().as_str()
                && let Ok(parsed) = serde_json::from_str(text)
                && is_expected(&parsed)
            {
                conversions.push((error.instance_path().to_string(), parsed));
            }
        }
        ValidationErrorKind::AnyOf { context } | ValidationErrorKind::OneOfNotValid { context } => {
            for error in context.iter().flatten() {
                find_conversions(error, conversions);
            }
        }
        _ => {}
    }
}

fn describe_validation_error(error: ValidationError) -> String {
    let message = error.to_string();
    let message = truncate_text(&message, 300);
    match error.instance_path().as_str() {
        "" => message.into_owned(),
        path => format!("{}: {message}", truncate_text(&path[1..], 100)),
    }
}

/// Serializes `value` on one line, with each number's digits taken from `raw`.
struct LosslessValue<'a> {
    value: &'a Value,
    raw: &'a RawValue,
}

impl Serialize for LosslessValue<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::Error;
        let text = self.raw.get();
        match self.value {
            Value::Object(members) => {
                let raw: HashMap<String, &RawValue> =
                    serde_json::from_str(text).map_err(Error::custom)?;
                serializer.collect_map(members.iter().filter_map(|(name, value)| {
                    let raw = raw.get(name)?;
                    Some((name, LosslessValue { value, raw }))
                }))
            }
            Value::Array(items) => {
                let raw: Vec<&RawValue> = serde_json::from_str(text).map_err(Error::custom)?;
                let pairs = items.iter().zip(raw);
                serializer.collect_seq(pairs.map(|(value, raw)| LosslessValue { value, raw }))
            }
            Value::Number(_) => match serde_json::from_str::<String>(text) {
                Ok(digits) => RawValue::from_string(digits)
                    .map_err(Error::custom)?
                    .serialize(serializer),
                Err(_) => self.raw.serialize(serializer),
            },
            other => other.serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn prepare_test_arguments(text: &str) -> Result<String, String> {
        let schema = json!({
            "type": "object",
            "properties": {
                "n": {"type": "number"},
                "count": {"$ref": "#/$defs/count"},
                "list": {"type": "array", "items": {"anyOf": [{"type": "integer"}, {"type": "null"}]}},
                "either": {"type": ["number", "string"]},
                "zip": {"type": "string"},
                "a/b": {"type": "boolean"},
            },
            "$defs": {"count": {"type": "integer", "minimum": 0}},
        });
        let validator = jsonschema::validator_for(&schema).unwrap();
        prepare_arguments(text, &schema, Some(&validator))
            .map(|arguments| arguments.as_str().to_owned())
    }

    #[test]
    fn converts_strings_only_where_the_schema_rejects_them() {
        assert_eq!(
            prepare_test_arguments(
                r#"{"zip":"10","n":" 2.5 ","count":"7","list":["1",null],"either":"3","a/b":"true"}"#
            ),
            Ok(r#"{"zip":"10","n":2.5,"count":7,"list":[1,null],"either":"3","a/b":true}"#.into())
        );
    }

    #[test]
    fn preserves_digits_and_removes_line_breaks() {
        assert_eq!(
            prepare_test_arguments(
                "{\n \"n\": 0.10000000000000000001,\n \"count\": \"1267650600228229401496703205376\"\n}"
            ),
            Ok(r#"{"n":0.10000000000000000001,"count":1267650600228229401496703205376}"#.into())
        );
    }

    #[test]
    fn sends_only_the_validated_value_of_a_duplicate_member() {
        assert_eq!(
            prepare_test_arguments(r#"{"count":-1,"count":1}"#),
            Ok(r#"{"count":1}"#.into())
        );
    }

    #[test]
    fn describes_each_validation_error() {
        let cases = [
            (r#"{"n": "1,234"}"#, r#"n: "1,234" is not of type "number""#),
            (
                r#"{"count": "2.5"}"#,
                r#"count: 2.5 is not of type "integer""#,
            ),
            (
                r#"{"count": "-1"}"#,
                "count: -1 is less than the minimum of 0",
            ),
            (r#"{"n": 1e999}"#, "as a string"),
            (r#"{"n": 1"#, "not a valid JSON object"),
            ("[1, 2]", "must be a JSON object"),
        ];
        for (text, expected) in cases {
            let message = prepare_test_arguments(text).unwrap_err();
            assert!(message.contains(expected), "{message}");
        }
    }
}
