//! JSONPath queries with placeholders. `A | B` applies `B` to the JSON in each string that `A` selects.

use serde_json::Value;
use serde_json_path::JsonPath;

use super::template::{Part, Scope, Variables, format_variable, split_template};
use crate::yaml::{ParseError, Position};

const MAX_PATH_BYTES: usize = 1024;
/// The JSONPath parser is recursive, and backtracks at each level.
const MAX_NESTING_DEPTH: usize = 8;
const MAX_LISTED_MEMBERS: usize = 20;

#[derive(Clone, Debug)]
pub(super) struct Query {
    /// The path as written.
    pub text: String,
    pub position: Position,
}

/// The result of a query.
pub(super) struct Selection {
    pub values: Vec<Value>,
    /// If there are no values, what the longest matching prefix of the path contains.
    pub nearest_match: Option<String>,
}

impl Query {
    pub(super) fn parse(
        text: &str,
        position: Position,
        scope: &mut Scope,
    ) -> Result<Self, ParseError> {
        scope.validate_text(text, position)?;
        let validate_syntax = || {
            if text.len() > MAX_PATH_BYTES {
                return Err(format!("a path must be at most {MAX_PATH_BYTES} bytes"));
            }
            // 0 is valid as an index, as an operand and inside a string.
            for stage in split_stages(text, |_| 0.into())? {
                if !stage.starts_with('$') {
                    return Err(format!(
                        "`{stage}` is not a JSONPath, which starts with `$`"
                    ));
                }
                parse_stage(&stage)?;
            }
            Ok(())
        };
        validate_syntax().map_err(|message| position.create_error(message))?;
        let text = text.to_owned();
        Ok(Self { text, position })
    }

    /// Selects values of `root`. Fails if the input of a `|` is missing or not a string of JSON.
    pub(super) fn select_values(
        &self,
        root: &Value,
        variables: &Variables,
    ) -> Result<Selection, String> {
        let stages = split_stages(&self.text, |name| variables[name].clone())?;
        let mut values = Vec::new();
        for (index, stage) in stages.iter().enumerate() {
            let parsed = values.iter().map(|value: &Value| {
                let text = value
                    .as_str()
                    .ok_or_else(|| format!("not a string before `|`: {value}"))?;
                serde_json::from_str(text).map_err(|_| format!("not JSON before `|`: {value}"))
            });
            let parsed: Vec<Value> = parsed.collect::<Result<_, _>>()?;
            let inputs = if index == 0 {
                std::slice::from_ref(root)
            } else {
                &parsed
            };
            let path = parse_stage(stage)?;
            values = inputs
                .iter()
                .flat_map(|input| path.query(input))
                .cloned()
                .collect();
            if values.is_empty() {
                let nearest_match = describe_nearest_match(stage, &inputs[0]);
                let selection = Selection {
                    values,
                    nearest_match,
                };
                return match index + 1 == stages.len() {
                    true => Ok(selection),
                    false => Err(format!("before `|`, {}", selection.describe_count())),
                };
            }
        }
        Ok(Selection {
            values,
            nearest_match: None,
        })
    }
}

impl Selection {
    /// Describes the number of values.
    pub(super) fn describe_count(&self) -> String {
        match (self.values.len(), &self.nearest_match) {
            (0, Some(nearest_match)) => format!("no match ({nearest_match})"),
            (0, None) => "no match".to_owned(),
            (1, _) => "1 match".to_owned(),
            (count, _) => format!("{count} matches"),
        }
    }
}

fn parse_stage(stage: &str) -> Result<JsonPath, String> {
    JsonPath::parse(stage).map_err(|error| {
        let hint = match stage {
            _ if stage.ends_with(".length()") => "; use the `$length` operator",
            _ if stage.contains('-') => "; write a name with punctuation as ['a-b']",
            _ => "",
        };
        format!("invalid JSONPath `{stage}`: {error}{hint}")
    })
}

/// Splits `text` at each `|` outside brackets, and replaces each placeholder with a literal.
fn split_stages(text: &str, get_variable: impl Fn(&str) -> Value) -> Result<Vec<String>, String> {
    let (mut stages, mut stage) = (Vec::new(), String::new());
    let (mut depth, mut quote, mut is_escaped) = (0_usize, None, false);
    for part in split_template(text) {
        match part {
            Part::Placeholder(name) => stage += &format_literal(&get_variable(name), quote),
            Part::Text(text) => {
                for character in text.chars() {
                    match (quote, character) {
                        _ if is_escaped => is_escaped = false,
                        (Some(_), '\\') => is_escaped = true,
                        (Some(open), _) if open == character => quote = None,
                        (None, '\'' | '"') => quote = Some(character),
                        (None, '[' | '(') => depth += 1,
                        (None, ']' | ')') => depth = depth.saturating_sub(1),
                        (None, '|') if depth == 0 => {
                            stages.push(std::mem::take(&mut stage));
                            continue;
                        }
                        _ => {}
                    }
                    if depth > MAX_NESTING_DEPTH {
                        return Err(format!(
                            "a path must nest at most {MAX_NESTING_DEPTH} brackets"
                        ));
                    }
                    stage.push(character);
                }
            }
        }
    }
    stages.push(stage);
    Ok(stages.iter().map(|stage| stage.trim().to_owned()).collect())
}

/// Formats `value` as a JSONPath literal, or as part of a string literal that `quote` opened.
fn format_literal(value: &Value, quote: Option<char>) -> String {
    let Some(quote) = quote else {
        return value.to_string();
    };
    let characters = format_variable(value);
    let characters = characters.chars().map(|character| match character {
        _ if character == quote || character == '\\' => format!("\\{character}"),
        ..' ' => format!("\\u{:04X}", u32::from(character)),
        _ => character.to_string(),
    });
    characters.collect()
}

fn describe_nearest_match(stage: &str, root: &Value) -> Option<String> {
    let mut boundaries = stage.rmatch_indices(['.', '[']).take(MAX_PATH_BYTES);
    boundaries.find_map(|(end, _)| {
        let prefix = &stage[..end];
        Some(match JsonPath::parse(prefix).ok()?.query(root).first()? {
            Value::Object(members) if !members.is_empty() => {
                let names = members.keys().map(String::as_str).take(MAX_LISTED_MEMBERS);
                let ellipsis = (members.len() > MAX_LISTED_MEMBERS).then_some("…");
                let names = Vec::from_iter(names.chain(ellipsis)).join(", ");
                format!("{prefix} has the members {names}")
            }
            Value::Array(items) => format!("{prefix} has length {}", items.len()),
            Value::String(_) => format!("{prefix} is a string; `| $` parses the JSON in it"),
            value => format!("{prefix} is {value}"),
        })
    })
}
