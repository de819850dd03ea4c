//! `{{name}}` placeholders.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value;

use super::document::ESCAPED_BRACES;
use crate::config::describe_unknown_name;
use crate::transport::is_variable_name;
use crate::yaml::{Content, Node, ParseError, Position};

/// The prefix of a placeholder that names an environment variable.
pub(super) const ENVIRONMENT_PREFIX: &str = "env.";

/// The value of each placeholder. Parsing has verified that a step uses no other name.
pub(super) type Variables = HashMap<String, Value>;

#[derive(Debug, PartialEq)]
pub(super) enum Part<'a> {
    Text(&'a str),
    Placeholder(&'a str),
}

/// The placeholders of a test, while it is parsed.
#[derive(Default)]
pub(super) struct Scope {
    /// The names that earlier steps capture.
    pub captured: BTreeSet<String>,
    /// The environment variables that the test reads, and where.
    pub environment: Vec<(String, Position)>,
}

impl Scope {
    /// Fails if a placeholder in `text` is malformed or undefined.
    pub(super) fn validate_text(
        &mut self,
        text: &str,
        position: Position,
    ) -> Result<(), ParseError> {
        for part in split_template(text) {
            match part {
                Part::Text(_) => {}
                Part::Placeholder(name) if self.captured.contains(name) => {}
                Part::Placeholder(name) => match name.strip_prefix(ENVIRONMENT_PREFIX) {
                    Some(name) if is_variable_name(name) => {
                        self.environment.push((name.to_owned(), position));
                    }
                    _ => return Err(position.create_error(self.describe_undefined(name))),
                },
            }
        }
        Ok(())
    }

    /// Returns the text of `node`, with its placeholders validated.
    pub(super) fn parse_text(&mut self, node: &Node, name: &str) -> Result<String, ParseError> {
        let text = node.get_text(name)?;
        self.validate_text(text, node.position)?;
        Ok(text.to_owned())
    }

    /// Converts `node` to JSON, with its placeholders validated.
    pub(super) fn parse_value(&mut self, node: &Node) -> Result<Value, ParseError> {
        match &node.content {
            // An unquoted value that starts with `#` is a comment, which leaves no value.
            Content::Scalar(Value::Null, text) if text.is_empty() => Err(node.create_error(
                "the value is missing; write `null`, or quote a string that starts with `#`",
            )),
            Content::Scalar(value, text) => {
                self.validate_text(text, node.position)?;
                Ok(value.clone())
            }
            Content::Sequence(items) => items.iter().map(|item| self.parse_value(item)).collect(),
            Content::Mapping(entries) => (entries.iter())
                .map(|entry| {
                    self.validate_text(&entry.key, entry.position)?;
                    Ok((entry.key.clone(), self.parse_value(&entry.value)?))
                })
                .collect(),
        }
    }

    fn describe_undefined(&self, name: &str) -> String {
        if !is_valid_name(name) {
            return format!(
                "a placeholder must be {{{{NAME}}}} or {{{{env.NAME}}}}; write {ESCAPED_BRACES} for literal braces"
            );
        }
        let names = self.captured.iter().map(String::as_str);
        describe_unknown_name("capture of an earlier step", name, names)
    }
}

/// Whether a capture can have `name`.
pub(super) fn is_valid_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    !name.is_empty() && name.chars().all(is_allowed)
}

/// Splits `text` at its placeholders. An unclosed placeholder has an empty name.
pub(super) fn split_template(mut text: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    while let Some(start) = text.find("{{") {
        // In `{{{id}}}`, the first brace is text.
        let brace_count = text[start..]
            .bytes()
            .take_while(|byte| *byte == b'{')
            .count();
        let (before, rest) = text.split_at(start + brace_count - 2);
        parts.push(Part::Text(before));
        let (part, remainder) = match rest.strip_prefix(ESCAPED_BRACES) {
            Some(remainder) => (Part::Text("{{"), remainder),
            None => {
                let (name, remainder) = rest[2..].split_once("}}").unwrap_or_default();
                (Part::Placeholder(name.trim()), remainder)
            }
        };
        parts.push(part);
        text = remainder;
    }
    parts.push(Part::Text(text));
    parts.retain(|part| *part != Part::Text(""));
    parts
}

/// Expands the placeholders in `value`. A string that is one placeholder takes the variable's type.
pub(super) fn expand_value(value: &Value, variables: &Variables) -> Value {
    match value {
        Value::String(text) => match split_template(text)[..] {
            [Part::Placeholder(name)] => variables[name].clone(),
            _ => expand_text(text, variables).into(),
        },
        Value::Array(items) => (items.iter().map(|item| expand_value(item, variables))).collect(),
        Value::Object(members) => (members.iter())
            .map(|(key, value)| (expand_text(key, variables), expand_value(value, variables)))
            .collect(),
        _ => value.clone(),
    }
}

pub(super) fn expand_text(text: &str, variables: &Variables) -> String {
    replace_placeholders(text, |name| format_variable(&variables[name]))
}

pub(super) fn replace_placeholders(text: &str, replace: impl Fn(&str) -> String) -> String {
    let parts = split_template(text).into_iter().map(|part| match part {
        Part::Text(text) => text.to_owned(),
        Part::Placeholder(name) => replace(name),
    });
    parts.collect()
}

/// Returns a string without quotes, and any other value as JSON.
pub(super) fn format_variable(value: &Value) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}
