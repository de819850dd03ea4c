//! The syntax of a step.

use std::time::Duration;

use serde_json::{Value, json};

use super::condition::parse_typed_operand;
use super::document::ExpectedOutcome;
use super::expectation::{Expectation, parse_expectations};
use super::path::Query;
use super::template::{Scope, is_valid_name};
use crate::config::describe_unknown_name;
use crate::yaml::{Fields, Node, ParseError, Position};

pub(super) const STEP_KEYS: &[&str] = &[
    "call",
    "read",
    "prompt",
    "arguments",
    "elicitation",
    "error",
    "expect",
    "capture",
    "timeout",
];
pub(super) const ANSWER_KEYS: &[&str] = &["action", "content", "expect"];
const ANSWER_ACTIONS: [&str; 3] = ["accept", "decline", "cancel"];
const MAX_TIMEOUT: Duration = Duration::from_hours(24);

/// One request, and what its reply must satisfy. Strings may contain placeholders.
#[derive(Clone)]
pub(super) struct Step {
    pub position: Position,
    pub request: Request,
    /// `None` if the step has no `elicitation` key.
    pub answers: Option<Vec<Answer>>,
    pub outcome: ExpectedOutcome,
    pub expectations: Vec<Expectation>,
    pub captures: Vec<(String, Query)>,
    pub timeout: Option<Duration>,
}

#[derive(Clone)]
pub(super) enum Request {
    Call {
        tool: String,
        arguments: Value,
    },
    Read {
        uri: String,
    },
    Prompt {
        name: String,
        arguments: Vec<(String, String)>,
    },
}

/// The scripted answer to one elicitation.
#[derive(Clone)]
pub(super) struct Answer {
    pub position: Position,
    /// An `ElicitResult`.
    pub result: Value,
    /// Expectations of the request's params.
    pub expectations: Vec<Expectation>,
}

impl Step {
    /// Parses a step, and adds its captures to `scope`.
    pub(super) fn parse(
        node: &Node,
        default_timeout: Option<Duration>,
        scope: &mut Scope,
    ) -> Result<Self, ParseError> {
        let fields = node.get_fields("a step", STEP_KEYS)?;
        let step = Self {
            position: node.position,
            request: parse_request(node, &fields, scope)?,
            answers: (fields
                .get("elicitation")
                .map(|node| parse_answers(node, scope)))
            .transpose()?,
            outcome: fields
                .get("error")
                .map_or(Ok(ExpectedOutcome::Success), parse_outcome)?,
            expectations: parse_expect_field(&fields, scope)?,
            captures: (fields.get("capture"))
                .map_or(Ok(Vec::new()), |node| parse_captures(node, scope))?,
            timeout: parse_timeout(&fields)?.or(default_timeout),
        };
        scope
            .captured
            .extend(step.captures.iter().map(|(name, _)| name.clone()));
        Ok(step)
    }
}

/// Parses the `timeout` of a file, a test or a step. It needs a unit, since `5000` is ambiguous.
pub(super) fn parse_timeout(fields: &Fields) -> Result<Option<Duration>, ParseError> {
    let Some(node) = fields.get("timeout") else {
        return Ok(None);
    };
    match humantime::parse_duration(node.get_text("`timeout`")?) {
        Ok(timeout) if (Duration::from_millis(1)..=MAX_TIMEOUT).contains(&timeout) => {
            Ok(Some(timeout))
        }
        _ => Err(node.create_error(
            "`timeout` must be a duration with a unit, from 1ms to 24h, such as 500ms or 30s",
        )),
    }
}

fn parse_request(node: &Node, fields: &Fields, scope: &mut Scope) -> Result<Request, ParseError> {
    let arguments = fields.get("arguments");
    match ["call", "read", "prompt"].map(|key| fields.get(key)) {
        [Some(tool), None, None] => Ok(Request::Call {
            tool: scope.parse_text(tool, "`call`")?,
            arguments: arguments.map_or(Ok(json!({})), |node| {
                parse_object(node, "`arguments`", scope)
            })?,
        }),
        [None, Some(uri), None] => match arguments {
            Some(node) => {
                Err(node.create_error("`read` takes no `arguments`; put the values in the URI"))
            }
            None => Ok(Request::Read {
                uri: scope.parse_text(uri, "`read`")?,
            }),
        },
        [None, None, Some(name)] => {
            let name = scope.parse_text(name, "`prompt`")?;
            let entries = arguments
                .map(|node| node.get_entries("`arguments`"))
                .transpose()?;
            let arguments = entries.unwrap_or_default().iter().map(|entry| {
                scope.validate_text(&entry.key, entry.position)?;
                Ok((
                    entry.key.clone(),
                    scope.parse_text(&entry.value, "a prompt's argument")?,
                ))
            });
            let arguments = arguments.collect::<Result<_, _>>()?;
            Ok(Request::Prompt { name, arguments })
        }
        _ => Err(node.create_error("a step must have exactly one of `call`, `read` and `prompt`")),
    }
}

fn parse_object(node: &Node, name: &str, scope: &mut Scope) -> Result<Value, ParseError> {
    parse_typed_operand(node, name, "a mapping", Value::is_object, scope)
}

fn parse_outcome(node: &Node) -> Result<ExpectedOutcome, ParseError> {
    match node.get_scalar() {
        Some(Value::Bool(false)) => Ok(ExpectedOutcome::Success),
        Some(Value::Bool(true)) => Ok(ExpectedOutcome::Error),
        Some(value) if value == "any" => Ok(ExpectedOutcome::Any),
        _ => Err(node.create_error(
            "`error` must be true, false or any; use `expect` for the error's members",
        )),
    }
}

fn parse_expect_field(fields: &Fields, scope: &mut Scope) -> Result<Vec<Expectation>, ParseError> {
    (fields.get("expect")).map_or(Ok(Vec::new()), |node| parse_expectations(node, scope))
}

fn parse_captures(node: &Node, scope: &mut Scope) -> Result<Vec<(String, Query)>, ParseError> {
    let captures = node.get_entries("`capture`")?.iter().map(|entry| {
        if !is_valid_name(&entry.key) {
            let message =
                "a capture is NAME: PATH, where NAME consists of letters, digits, `_` and `-`";
            return Err(entry.position.create_error(message));
        }
        let path = entry.value.get_text("a capture's path")?;
        Ok((
            entry.key.clone(),
            Query::parse(path, entry.value.position, scope)?,
        ))
    });
    captures.collect()
}

fn parse_answers(node: &Node, scope: &mut Scope) -> Result<Vec<Answer>, ParseError> {
    let items = node.get_items("`elicitation`")?.iter();
    items.map(|item| parse_answer(item, scope)).collect()
}

fn parse_answer(node: &Node, scope: &mut Scope) -> Result<Answer, ParseError> {
    let fields = node.get_fields("an elicitation answer", ANSWER_KEYS)?;
    let action_node =
        (fields.get("action")).ok_or_else(|| node.create_error("the answer has no `action`"))?;
    let action = action_node.get_text("`action`")?;
    if !ANSWER_ACTIONS.contains(&action) {
        return Err(action_node.create_error(describe_unknown_name(
            "action",
            action,
            ANSWER_ACTIONS,
        )));
    }
    let mut result = json!({"action": action});
    match fields.get("content") {
        Some(content) if action == "accept" => {
            result["content"] = parse_object(content, "`content`", scope)?
        }
        Some(content) => return Err(content.create_error("`content` requires `action: accept`")),
        None => {}
    }
    Ok(Answer {
        position: node.position,
        result,
        expectations: parse_expect_field(&fields, scope)?,
    })
}
