//! Converts command-line arguments to a JSON object, without losing number precision.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;

use serde_json::Value;
use shared_protocol::{Number, RawJson};

use super::schema::SchemaView;
use crate::cli::error::CliError;
use crate::config::describe_unknown_name;
use crate::text_file::read_text;
use crate::transport::MAX_MESSAGE_BYTES;

/// Parsed arguments, before the schema is known.
#[derive(Default)]
pub(super) struct Arguments {
    /// Members given as JSON, which are sent unmodified.
    json_members: Members,
    /// The values of the `KEY=VALUE` arguments, by key.
    text_pairs: BTreeMap<String, Vec<String>>,
    /// Set if a JSON object was given. Required members are then not enforced, so server validation can be tested.
    has_object: bool,
}

type Members = BTreeMap<String, RawJson>;

impl Arguments {
    pub(super) async fn read_words(words: &[String]) -> Result<Self, CliError> {
        let words = words.to_vec();
        // Reading stdin blocks, and the runtime must stay free to handle Ctrl-C.
        let parsed = tokio::task::spawn_blocking(move || Self::parse_words(&words)).await;
        parsed.map_err(CliError::failed)?
    }

    /// Builds the arguments object, converting each `KEY=VALUE` to the type of its property in `schema`.
    pub(super) fn into_json(self, schema: &Value) -> Result<RawJson, String> {
        let schema = SchemaView::new(schema);
        let names = schema.list_property_names();
        let mut members = self.json_members;
        for (key, texts) in self.text_pairs {
            if !names.contains(&key.as_str()) && !schema.accepts_unlisted_properties() {
                return Err(describe_unknown_name("argument", &key, names));
            }
            let value = convert_values(&texts, &schema.get_property(&key));
            let value = value.map_err(|message| format!("`{key}` {message}"))?;
            members.insert(key, value);
        }
        let mut missing: Vec<&str> = (schema.list_required().into_iter())
            .filter(|name| {
                !members.contains_key(*name) && schema.get_property(name).get_default().is_none()
            })
            .collect();
        if !missing.is_empty() && !self.has_object {
            missing.sort_unstable();
            return Err(format!("missing required argument: {}", missing.join(", ")));
        }
        Ok(RawJson::from_value(&members))
    }

    fn parse_words(words: &[String]) -> Result<Self, CliError> {
        let create_syntax_error = |message| {
            CliError::usage(message)
                .with_hint(r#"pass arguments as city=Lisbon or '{"city": "Lisbon"}'"#)
        };
        let mut arguments = Self::default();
        for word in words {
            if let Some(text) = read_object_text(word).map_err(CliError::usage)? {
                let members: Members = serde_json::from_str(&text).map_err(|error| {
                    create_syntax_error(format!("the arguments are not a JSON object: {error}"))
                })?;
                arguments.json_members.extend(members);
                arguments.has_object = true;
                continue;
            }
            let (key, text) = (word.split_once('=').filter(|(key, _)| !key.is_empty()))
                .ok_or_else(|| {
                    create_syntax_error(format!("`{word}` is not KEY=VALUE or a JSON object"))
                })?;
            if let Some(key) = key.strip_suffix(':') {
                let value = text
                    .parse()
                    .map_err(|error| create_syntax_error(format!("`{key}` is not JSON: {error}")));
                arguments.json_members.insert(key.to_owned(), value?);
            } else {
                let texts = arguments.text_pairs.entry(key.to_owned()).or_default();
                texts.push(text.to_owned());
            }
        }
        Ok(arguments)
    }
}

fn read_object_text(word: &str) -> Result<Option<String>, String> {
    const MAX_BYTES: u64 = MAX_MESSAGE_BYTES as u64;
    let read_file = |file| read_text(file, MAX_BYTES);
    let (source, text) = match word.strip_prefix('@') {
        _ if word.trim_start().starts_with('{') => return Ok(Some(word.to_owned())),
        _ if word == "-" => ("stdin", read_text(io::stdin(), MAX_BYTES)),
        // `@type=Person` is a `KEY=VALUE` pair, not a file.
        Some(path) if !path.contains('=') => (path, File::open(path).and_then(read_file)),
        _ => return Ok(None),
    };
    text.map(Some)
        .map_err(|error| format!("cannot read {source}: {error}"))
}

/// Converts the values of one key. An array is given as JSON or by repeating the key.
fn convert_values(texts: &[String], schema: &SchemaView) -> Result<RawJson, String> {
    let accepts_array = schema.list_types().contains(&"array");
    match texts {
        [text] => match convert_value(text, schema) {
            Err(_) if accepts_array && !text.trim_start().starts_with('[') => {}
            outcome => return outcome,
        },
        _ if accepts_array => {}
        _ => return Err("is repeated, but is not an array".into()),
    }
    let items = schema.get_items();
    let values = texts.iter().map(|text| convert_value(text, &items));
    Ok(RawJson::from_value(&values.collect::<Result<Vec<_>, _>>()?))
}

/// Parses `text` as JSON of a type that `schema` allows, falling back to a string if allowed.
fn convert_value(text: &str, schema: &SchemaView) -> Result<RawJson, String> {
    let types = schema.list_types();
    let allows_type = |kind| types.is_empty() || types.contains(&kind);
    let parse_allowed_json = |text: &str| {
        let json: RawJson = text.parse().ok()?;
        let is_allowed = match json.as_str().as_bytes()[0] {
            b'"' => false,
            b'n' => allows_type("null"),
            b't' | b'f' => allows_type("boolean"),
            b'[' => allows_type("array"),
            b'{' => allows_type("object"),
            _ if allows_type("number") => true,
            _ => {
                allows_type("integer") && text.trim().parse().is_ok_and(|n: Number| n.is_integer())
            }
        };
        is_allowed.then_some(json)
    };
    parse_allowed_json(text)
        .or_else(|| allows_type("string").then(|| RawJson::from_value(text)))
        .or_else(|| parse_allowed_json(&normalize_literal(text)?))
        .ok_or_else(|| format!("must have type {}, but got `{text}`", schema.format_type()))
}

/// Converts spellings such as `True`, `yes`, `+5`, `.5` and `007` to JSON literals.
fn normalize_literal(text: &str) -> Option<String> {
    match text.trim().to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Some("true".into()),
        "false" | "no" | "off" | "0" => Some("false".into()),
        number => number.parse::<Number>().ok()?.to_exact_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn convert_words(words: &[&str], schema: &Value) -> String {
        let words: Vec<String> = words.iter().map(|word| word.to_string()).collect();
        let converted = Arguments::parse_words(&words)
            .map_err(|error| error.message)
            .and_then(|arguments| arguments.into_json(schema));
        converted.map_or_else(|message| message, |json| json.to_string())
    }

    #[test]
    fn converts_value_to_property_type() {
        let type_schema = |kind: &str| json!({"type": kind});
        let large_decimal = "123456789012345678901234567890.10";
        let cases = [
            (type_schema("string"), "007", r#""007""#),
            (type_schema("string"), "true", r#""true""#),
            (type_schema("string"), r#""a=b""#, r#""\"a=b\"""#),
            (type_schema("string"), "", r#""""#),
            (type_schema("number"), large_decimal, large_decimal),
            (type_schema("number"), "+.5", "0.5"),
            (type_schema("integer"), "007", "7"),
            (type_schema("boolean"), "False", "false"),
            (type_schema("boolean"), "1", "true"),
            (type_schema("object"), r#"{"a":1}"#, r#"{"a":1}"#),
            (json!({}), "12", "12"),
            (json!({}), "twelve", r#""twelve""#),
            (json!({"type": ["number", "string"]}), "1/3", r#""1/3""#),
            (
                json!({"anyOf": [type_schema("string"), type_schema("null")]}),
                "12",
                r#""12""#,
            ),
            (
                json!({"anyOf": [type_schema("integer"), type_schema("null")]}),
                "null",
                "null",
            ),
            (json!({"enum": ["1", "2"]}), "1", r#""1""#),
            (json!({"$ref": "#/$defs/code"}), "12", r#""12""#),
            (json!({"$ref": "#/properties/k"}), "12", "12"),
            (
                json!({"type": "array", "items": type_schema("string")}),
                "12",
                r#"["12"]"#,
            ),
            (
                json!({"type": "array", "items": type_schema("integer")}),
                "[1,2]",
                "[1,2]",
            ),
        ];
        for (property, text, expected) in cases {
            let schema =
                json!({"properties": {"k": property}, "$defs": {"code": type_schema("string")}});
            let expected = format!(r#"{{"k":{expected}}}"#);
            assert_eq!(convert_words(&[&format!("k={text}")], &schema), expected);
        }
    }

    #[test]
    fn merges_argument_forms_and_reports_errors() {
        let schema = json!({
            "properties": {
                "count": {"type": "integer"},
                "tags": {"type": "array", "items": {"type": "string"}},
            },
            "required": ["count"],
        });
        let cases: [(&[&str], &str); 11] = [
            (
                &["count=1", "tags=a", "tags=2"],
                r#"{"count":1,"tags":["a","2"]}"#,
            ),
            (
                &[r#"{"count": 1, "x": 1e400}"#, "count=2"],
                r#"{"count":2,"x":1e400}"#,
            ),
            (&[r#"count:="x""#], r#"{"count":"x"}"#),
            (&["{}"], "{}"),
            (&[], "missing required argument: count"),
            (
                &["cuont=1"],
                "no argument is named `cuont`; did you mean `count`?",
            ),
            (
                &["count=1.5"],
                "`count` must have type integer, but got `1.5`",
            ),
            (
                &["count=1,000"],
                "`count` must have type integer, but got `1,000`",
            ),
            (
                &["count=1", "count=2"],
                "`count` is repeated, but is not an array",
            ),
            (
                &["count=1", "tags=[a]"],
                "`tags` must have type string[], but got `[a]`",
            ),
            (&["count"], "`count` is not KEY=VALUE or a JSON object"),
        ];
        for (words, expected) in cases {
            assert_eq!(convert_words(words, &schema), expected);
        }
        let open = json!({"additionalProperties": {"type": "string"}});
        assert_eq!(convert_words(&["any=1"], &open), r#"{"any":"1"}"#);
    }
}
