//! Classifies the response to a tool call, including an error that is returned without `isError`.

use serde_json::Value;
use shared_protocol::jsonrpc::code;

use crate::checker::exchange::{Exchange, get_result, is_success};
use crate::checker::json::{EXCERPT_BYTES, format_json, get_elements, get_members, get_text};

/// The beginnings of an error message.
const ERROR_PREFIXES: [&str; 17] = [
    "an error occurred",
    "an unexpected error",
    "traceback (most recent",
    "failed to ",
    "unable to ",
    "could not ",
    "couldn't ",
    "cannot ",
    "invalid ",
    "unknown tool",
    "no such ",
    "not found",
    "access denied",
    "permission denied",
    "unauthorized",
    "missing required",
    "please provide",
];
const ERROR_SUFFIXES: [&str; 5] = [
    " not found",
    " does not exist",
    " is required",
    " not configured",
    " is not set",
];
/// The words after `Error` in a title or a statistic.
const ERROR_TOPICS: [&str; 7] = [
    "handling",
    "logging",
    "reporting",
    "tracking",
    "monitoring",
    "budgeting",
    "grouping",
];
/// The words before `error` in the label of a value.
const ERROR_QUALIFIERS: [&str; 12] = [
    "last", "latest", "first", "no", "total", "tests", "standard", "mean", "absolute", "relative",
    "squared", "of",
];
/// Parts of the bracketed code of an error, such as `[NOT_FOUND]`.
const ERROR_CODES: [&str; 7] = [
    "error",
    "not_found",
    "denied",
    "invalid",
    "failed",
    "forbidden",
    "unauthorized",
];
/// Parts of an error whose cause is the server's environment, so that other arguments do not help.
const ENVIRONMENT_ERRORS: [&str; 20] = [
    "api key",
    "api_key",
    "apikey",
    "unauthorized",
    "unauthenticated",
    "authenticat",
    "credentials",
    "environment variable",
    "not configured",
    "not connected",
    "rate limit",
    "enotfound",
    "eai_again",
    "econnrefused",
    "connection refused",
    "connection error",
    "fetch failed",
    "name resolution",
    "unreachable",
    "timed out",
];

/// A result with one of these may be a rejection in prose.
const REJECTION_TERMS: [&str; 9] = [
    "error",
    "invalid",
    "must",
    "required",
    "expected",
    "fail",
    "not found",
    "cannot",
    "unsupported",
];

/// Whether the tool did what it was asked to.
pub(crate) fn is_real_success(exchange: &Exchange) -> bool {
    let result = get_result(exchange);
    is_success(exchange) && result.get("task").is_none() && !is_error_content(result)
}

/// Whether the tool succeeded, without a sign of a rejection in its text.
pub(crate) fn is_accepted(exchange: &Exchange) -> bool {
    let text = get_response_text(exchange).to_lowercase();
    let summary = &text[..text.floor_char_boundary(200)];
    is_real_success(exchange) && !REJECTION_TERMS.iter().any(|term| summary.contains(term))
}

/// Whether the server rejected the request itself, regardless of the arguments.
pub(crate) fn is_undispatched(exchange: &Exchange) -> bool {
    exchange.has_error_code(&[code::INVALID_REQUEST, code::METHOD_NOT_FOUND])
}

pub(crate) fn is_environment_error(message: &str) -> bool {
    let message = message.to_lowercase();
    ENVIRONMENT_ERRORS.iter().any(|part| message.contains(part))
}

/// Returns the message of a JSON-RPC error, or a bounded prefix of the text of a result.
pub(crate) fn get_response_text(exchange: &Exchange) -> String {
    let result = get_result(exchange);
    let text = match exchange.error() {
        Some(error) => get_text(&error["message"]),
        None => get_first_text(result),
    };
    match result.get("structuredContent") {
        Some(content) if text.is_empty() => format_json(content),
        _ => text[..text.floor_char_boundary(EXCERPT_BYTES)].to_owned(),
    }
}

fn get_first_text(result: &Value) -> &str {
    let mut blocks = get_elements(&result["content"]).iter();
    blocks
        .find_map(|block| block["text"].as_str())
        .unwrap_or_default()
}

fn is_error_content(result: &Value) -> bool {
    let text = get_first_text(result);
    // An error is short, so a large text is not parsed.
    let parsed = (text.len() <= EXCERPT_BYTES).then(|| serde_json::from_str::<Value>(text).ok());
    is_error_value(&result["structuredContent"])
        || match parsed.flatten() {
            Some(json) => is_error_value(&json),
            None => is_error_text(text),
        }
}

fn is_error_value(value: &Value) -> bool {
    let member_count = get_members(value).count();
    let has_any = |names: &[&str]| names.iter().any(|name| value.get(name).is_some());
    let has_content = |member: &Value| match member {
        Value::String(text) => !matches!(text.as_str(), "" | "none" | "None"),
        Value::Object(members) => !members.is_empty(),
        Value::Array(items) => !items.is_empty(),
        _ => *member == true,
    };
    let status = get_text(&value["status"]).to_lowercase();
    match value {
        Value::String(text) => is_error_text(text),
        // SDKs wrap a result that is not an object.
        _ if member_count == 1 && has_any(&["result"]) => is_error_value(&value["result"]),
        _ if value["success"] == true
            || value["ok"] == true
            || status == "ok"
            || status == "success" =>
        {
            false
        }
        // A record, such as that of a failed job, is data.
        _ if has_any(&["id", "uuid"]) => false,
        _ if value["success"] == false || value["ok"] == false || value["isError"] == true => true,
        _ if status == "error" => member_count <= 2 || has_any(&["message", "error"]),
        _ if status == "failed" => member_count <= 2 && has_any(&["message", "error"]),
        _ if has_content(&value["errors"]) => value.get("data").is_some_and(Value::is_null),
        _ if (value["valid"] == false || member_count == 1)
            && is_missing_input_error(get_text(&value["message"])) =>
        {
            true
        }
        _ => {
            let is_first = get_members(value)
                .next()
                .is_some_and(|(name, _)| name == "error");
            has_content(&value["error"])
                && (is_first || member_count <= 3 && !has_any(&["timestamp", "level"]))
        }
    }
}

/// Whether `message` is like `Document a.docx does not exist` or `File not found: a.docx`.
fn is_missing_input_error(message: &str) -> bool {
    let message = message.to_lowercase();
    message.trim_end_matches('.').split(": ").any(|clause| {
        clause.starts_with("no such ")
            || clause.ends_with(" not found")
            || clause.ends_with(" does not exist")
    })
}

fn is_error_text(text: &str) -> bool {
    let text = text[..text.floor_char_boundary(EXCERPT_BYTES)].trim();
    let is_log = (text.lines().skip(1)).any(|line| {
        ["INFO", "WARN", "DEBUG"]
            .iter()
            .any(|level| line.contains(level))
    });
    let line = text
        .lines()
        .next()
        .unwrap_or_default()
        .replace('*', "")
        .to_lowercase();
    let line =
        line.trim_start_matches(|character: char| !character.is_alphanumeric() && character != '[');
    let is_single_line = !text.contains('\n');
    let code = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    !is_log
        && (text.starts_with('❌') && is_single_line
            || code.is_some_and(|(code, _)| ERROR_CODES.iter().any(|part| code.contains(part)))
            || has_error_label(line)
            || is_single_line && line.contains("no such file or directory")
            || !text.starts_with('#')
                && !is_statistic(line)
                && ERROR_PREFIXES.iter().any(|prefix| line.starts_with(prefix))
            || is_single_line
                && ERROR_SUFFIXES
                    .iter()
                    .any(|suffix| line.trim_end_matches('.').ends_with(suffix))
                && !line.contains(':'))
}

/// Whether `line` starts like `Error: …`, `TypeError: …`, `Query failed: …` or `Error reading …`.
fn has_error_label(line: &str) -> bool {
    let label = line
        .split_once(':')
        .map(|(label, _)| label.split(" at ").next().unwrap_or_default());
    let words = Vec::from_iter(label.unwrap_or_default().split_whitespace());
    let is_labeled = match words[..] {
        [.., qualifier, _] if words.len() > 4 || ERROR_QUALIFIERS.contains(&qualifier) => false,
        [.., last] => last.ends_with("error") || last.ends_with("exception") || last == "failed",
        [] => false,
    };
    let next_word = line
        .strip_prefix("error ")
        .and_then(|rest| rest.split([' ', ':']).next());
    let is_sentence = next_word.is_some_and(|word| {
        matches!(word, "-" | "in" | "while" | "during" | "from" | "occurred")
            || word.ends_with("ing") && !ERROR_TOPICS.contains(&word)
            || word.starts_with(|character: char| character.is_ascii_digit() || character == '(')
    });
    is_sentence || is_labeled && !is_statistic(line)
}

/// Whether `line` has a label, followed only by a number or by `none`.
fn is_statistic(line: &str) -> bool {
    let value = line
        .split_once(": ")
        .map(|(_, value)| value.trim_end_matches(['%', '.']));
    let is_status_code = |number: f64| (400.0..600.0).contains(&number);
    value.is_some_and(|value| {
        matches!(value, "none" | "null" | "false")
            || value.parse().is_ok_and(|number| !is_status_code(number))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn is_error(text: &str) -> bool {
        is_error_content(&json!({"content": [{"type": "text", "text": text}]}))
    }

    #[test]
    fn recognizes_errors_without_the_error_flag() {
        for text in [
            "Error: no such table",
            "error reading file 'a'",
            "❌ Prompt with ID 'test' was not found.",
            "**Error:** bad input",
            "[NOT_FOUND] test — path does not exist",
            "TypeError: x is undefined",
            "Cypher syntax error at line 1, col 1: Empty query\n\nSee the manual.",
            "Search failed: timeout",
            "Failed to fetch the page",
            "Invalid date",
            "/a.txt: Error - ENOENT: no such file or directory",
            "Ticket TKT-9 not found.",
            "Error 404",
            "API error: 401",
            r#"{"error": "File not found"}"#,
            r#"{"success": false}"#,
            r#"{"error": {"code": 3}}"#,
            r#"{"status": "error", "message": "x", "code": 1}"#,
            r#"{"path": "a", "error": "missing"}"#,
            r#"{"result": "Error: no"}"#,
            r#"{"valid": false, "message": "Document x.docx does not exist", "report": {}}"#,
            r#"{"message": "File not found: x.docx"}"#,
            r#"{"data": null, "errors": [{"message": "x"}]}"#,
        ] {
            assert!(is_error(text), "{text}");
        }
        assert!(is_error_content(
            &json!({"content": [], "structuredContent": {"ok": false}})
        ));
    }

    #[test]
    fn accepts_data_that_mentions_errors() {
        for text in [
            "",
            "No matches found",
            "0 errors found",
            "Errors: 0",
            "Error rate: 0.2%",
            "Error handling in Rust",
            "# Invalid inputs\nA guide.",
            "Standard error: 0.3",
            "Last error: disk full",
            "Failed: 0",
            "The log has an Error: line",
            "ERROR: disk full\nINFO: retrying",
            "Error codes:\n- E1",
            "Invalid rows: 3",
            "Status: not found",
            r#"{"error": null, "rows": []}"#,
            r#"{"error": 0.02}"#,
            r#"{"error": false}"#,
            r#"{"errors": [{"line": 1}], "valid": false}"#,
            r#"{"id": 7, "status": "failed", "error": "oom"}"#,
            r#"[{"error": "x"}]"#,
            r#"{"valid": false, "message": "Invalid checksum"}"#,
            r#"{"valid": false, "message": "Anchor not found", "errors": [{"line": 1}]}"#,
            r#"{"exists": false, "message": "File does not exist"}"#,
            r#"{"success": true, "error": "none"}"#,
            r#"{"logs": [{"error": "x"}]}"#,
            r#"{"level": "warn", "error": "x"}"#,
        ] {
            assert!(!is_error(text), "{text}");
        }
    }
}
