//! The oracles that recognize a tool's defect in a response. They do no I/O.
//!
//! Each prefers a false negative, because a finding must be true.

mod content;
pub(super) mod declarations;
pub(super) mod exception;
mod leak;
#[cfg(test)]
mod tests;
mod values;

use serde_json::Value;
use shared_protocol::conformance::Rule;
use shared_protocol::conformance::rules::behavior::*;
use shared_protocol::jsonrpc::code;
use shared_protocol::redact::Redactor;

use self::exception::{Exception, find_accessed_member, find_exception};
use super::coverage::outcome::{get_response_text, is_environment_error, is_real_success};
use super::exchange::{Exchange, get_result, is_error_reply, is_success};
use super::inherited::table::{Api, Sdk};
use super::json::{get_elements, get_text, iter_children};
use crate::json_schema::generate::{Words, contains_term, has_executable_argument};

/// Error codes that report a missing client capability or action, regardless of the arguments.
pub(super) const CLIENT_REQUIREMENT_CODES: [i64; 2] = [
    code::MISSING_CLIENT_CAPABILITY,
    code::URL_ELICITATION_REQUIRED,
];

/// A violation of a rule by one tool.
#[derive(Clone, Debug)]
pub(super) struct Defect {
    pub rule: &'static Rule,
    pub expected: String,
    pub actual: String,
    /// Equal for two violations of the rule by one tool that probably have the same cause.
    pub cause: String,
    /// The message of the response, if it is an error.
    pub error: Option<String>,
}

/// What a tool did with a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Outcome {
    Success,
    /// A tool error or a JSON-RPC error, with its message.
    Error(String),
    /// A result without `isError` whose content looks like this error message.
    SuspectedError(String),
    /// No response, or one that depends on the client's capabilities.
    Inconclusive,
}

/// The properties of one tool that decide what its responses mean.
pub(super) struct ToolOracle {
    name: String,
    /// It runs the caller's program or formula, whose errors are not the tool's.
    is_evaluator: bool,
    /// Its data may be an error message, as that of a log reader or a linter is.
    is_about_errors: bool,
    /// "Not found" or "invalid" may be its answer.
    is_predicate: bool,
    is_division: bool,
    /// It may be meant to return a credential, or a document that has one.
    is_about_credentials: bool,
    /// The SDK hides the text of an unhandled exception, so any text is the author's.
    is_masking_exceptions: bool,
}

impl Defect {
    pub(super) fn new(
        rule: &'static Rule,
        expected: impl Into<String>,
        actual: impl Into<String>,
    ) -> Self {
        Self {
            rule,
            expected: expected.into(),
            actual: actual.into(),
            cause: String::new(),
            error: None,
        }
    }

    pub(super) fn with_cause(self, cause: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            ..self
        }
    }
}

impl Outcome {
    pub(super) fn new(exchange: &Exchange) -> Self {
        // The tool may have failed only because the client declined its request.
        let has_request = exchange
            .messages
            .iter()
            .any(|entry| entry.message.get("id").is_some())
            || exchange.request()["params"].get("inputResponses").is_some();
        match () {
            () if is_real_success(exchange) => Self::Success,
            () if has_request || exchange.has_error_code(&CLIENT_REQUIREMENT_CODES) => {
                Self::Inconclusive
            }
            () if is_error_reply(exchange) => Self::Error(get_response_text(exchange)),
            () if is_success(exchange) && get_result(exchange).get("task").is_none() => {
                Self::SuspectedError(get_response_text(exchange))
            }
            () => Self::Inconclusive,
        }
    }

    pub(super) fn get_error(&self) -> Option<&str> {
        match self {
            Self::Error(message) | Self::SuspectedError(message) => Some(message),
            Self::Success | Self::Inconclusive => None,
        }
    }
}

impl ToolOracle {
    pub(super) fn new(definition: &Value, sdk: Option<(Sdk, Api)>) -> Self {
        let name = get_text(&definition["name"]);
        let words = Words::new(name);
        Self {
            name: name.to_owned(),
            is_evaluator: has_executable_argument(definition),
            is_about_errors: words.has_any(
                "error exception failure log trace traceback stacktrace crash incident alert diagnostic diagnose lint health status console echo",
            ),
            is_predicate: words.has_any("validate validation check verify test is has exist search find lookup match grep"),
            is_about_credentials: words.has_any("key token secret credential password login auth env environment variable file read vault session connection example"),
            is_division: words.has_any("divide div division mod modulo calculate calculator math"),
            is_masking_exceptions: sdk == Some((Sdk::Python2, Api::High)),
        }
    }

    /// Returns the most serious defect in a response. `is_valid` says whether the arguments
    /// satisfy the `inputSchema`. A leaked credential is added to `redactor`.
    pub(super) fn find_defect(
        &self,
        exchange: &Exchange,
        outcome: &Outcome,
        is_valid: bool,
        redactor: &Redactor,
    ) -> Option<Defect> {
        let arguments = &exchange.request()["params"]["arguments"];
        let message = match outcome {
            Outcome::Success if is_valid && !self.is_evaluator => {
                let result = get_result(exchange);
                return (self.find_returned_credential(result, arguments, redactor))
                    .or_else(|| values::find_defect(result, arguments))
                    .or_else(|| content::find_malformed_document(result))
                    .or_else(|| content::find_text_mismatch(result));
            }
            Outcome::Error(message) => message,
            Outcome::SuspectedError(message) if self.is_own_error(message, arguments) => message,
            _ => return None,
        };
        if let Some(leak) = leak::find_leak(exchange, !self.is_evaluator, redactor) {
            let actual = format!("an error that contains {leak}");
            return Some(Defect::new(
                &LEAK,
                "an error without internal details",
                actual,
            ));
        } else if matches!(outcome, Outcome::SuspectedError(_)) {
            let actual = format!("a result without `isError`: {message}");
            return Some(Defect::new(
                &ERROR_AS_SUCCESS,
                "a result with `isError`",
                actual,
            ));
        }
        let (rule, expected) = match is_valid {
            true => (&EXCEPTION, "a result, or a deliberate error"),
            false => (&UNVALIDATED_INPUT, "a validation error"),
        };
        match find_exception(self, message, arguments)? {
            Exception::InvalidOutput => is_valid.then(|| {
                Defect::new(
                    &INVALID_OUTPUT,
                    "a result that matches the `outputSchema`",
                    message,
                )
            }),
            Exception::Masked => Some(Defect::new(
                rule,
                expected,
                format!("the SDK's text for an unhandled exception: {message}"),
            )),
            Exception::Runtime(signature) => {
                let defect =
                    Defect::new(rule, expected, format!("an unhandled exception: {message}"));
                let member = find_accessed_member(message, arguments).unwrap_or_default();
                Some(match is_valid {
                    true => defect.with_cause([signature, member].concat()),
                    false => defect,
                })
            }
        }
    }

    fn find_returned_credential(
        &self,
        result: &Value,
        arguments: &Value,
        redactor: &Redactor,
    ) -> Option<Defect> {
        let name = (!self.is_about_credentials)
            .then(|| leak::find_in_result(result, arguments, redactor))??;
        Some(Defect::new(
            &LEAK,
            "a result without credentials",
            format!("a result with a credential in `{name}`"),
        ))
    }

    /// Whether the `message` in a successful result reports the failure of this call, and is not data.
    fn is_own_error(&self, message: &str, arguments: &Value) -> bool {
        let start = message[..message.floor_char_boundary(40)].to_lowercase();
        let is_labeled = start.contains("error") || start.contains("exception");
        let is_echo = iter_children(arguments).any(|value| {
            value
                .as_str()
                .is_some_and(|text| text.len() > 3 && message.starts_with(text))
        });
        // A batch reports on each of its items, and an `enum` value may ask for an error message.
        let is_item_report = message.starts_with("1. ")
            || iter_children(arguments).flat_map(get_elements).any(|item| {
                item.as_str()
                    .is_some_and(|text| !text.is_empty() && message.starts_with(text))
            });
        let is_requested =
            iter_children(arguments).any(|value| get_text(value).eq_ignore_ascii_case("error"));
        match () {
            () if is_item_report || is_requested => false,
            () if self.is_evaluator && !is_labeled || is_echo && !is_missing_entity(message) => {
                false
            }
            () if self.is_about_errors => {
                is_missing_entity(message) && quotes_argument(message, arguments)
            }
            () => {
                !self.is_predicate
                    || is_labeled
                        && !message.contains("\"valid\"")
                        && !message.contains("\"is_valid\"")
            }
        }
    }
}

/// Whether a JSON-RPC error is the tool's own failure, and not the environment's or the client's.
pub(super) fn is_tool_failure(message: &str) -> bool {
    !is_environment_error(message) && !needs_client_capability(message)
}

pub(super) fn needs_client_capability(message: &str) -> bool {
    let message = message.to_lowercase();
    ["capabilit", "elicit", "sampling", "roots", "client"]
        .iter()
        .any(|term| message.contains(term))
}

/// Whether `message` says that an entity does not exist.
fn is_missing_entity(message: &str) -> bool {
    let message = message.to_lowercase();
    message.starts_with("no ")
        || [
            ": no ",
            "not found",
            "not_found",
            "no such",
            "not exist",
            "n't exist",
            "not find",
            "n't find",
        ]
        .iter()
        .any(|term| message.contains(term))
}

/// Whether `message` contains one of the top-level `arguments`.
pub(super) fn quotes_argument(message: &str, arguments: &Value) -> bool {
    iter_children(arguments).any(|value| match value {
        Value::String(text) => text.len() > 2 && message.contains(text),
        Value::Number(number) => contains_term(message, &number.to_string()),
        _ => false,
    })
}

/// Returns the start of `message` without digits, which omits the values that it quotes.
pub(super) fn normalize_message(message: &str) -> String {
    let words = message
        .split(['\'', '"'])
        .next()
        .unwrap_or_default()
        .split_whitespace()
        .take(3);
    String::from_iter(words).replace(char::is_numeric, "")
}
