//! The default task: the client evaluates `10 + 50 * 25` with the arithmetic tools.

use std::process::ExitStatus;

use mcp_arithmetic_server::layers::Record;
use serde_json::Value;
use shared_protocol::Number;
use shared_protocol::arithmetic::{OPERAND_NAMES, Operation};

use super::outcome::RunOutcome;
use super::run::ClientRun;
use crate::text::truncate_text;

pub(super) const EXPECTED_ANSWER: &str = "1260";
/// The required tool calls: operation, operands in either order, and result.
const EXPECTED_CALLS: [(Operation, [&str; 2], &str); 2] = [
    (Operation::Multiply, ["50", "25"], "1250"),
    (Operation::Add, ["10", "1250"], EXPECTED_ANSWER),
];

/// Evaluates a run in which the client exited with `status`.
pub(super) fn evaluate_run(run: &ClientRun, status: ExitStatus) -> RunOutcome {
    let has_digit = |line: &&String| line.contains(|c: char| c.is_ascii_digit());
    let answer_line = run.stdout.iter().rfind(has_digit);
    let has_answer = answer_line.is_some_and(|line| contains_expected_answer(line));
    let is_missing = |call: &&_| !has_completed_call(&run.records, call);
    let missing = EXPECTED_CALLS.iter().find(is_missing);
    let last_line = run.stdout.last().map(String::as_str);
    let printed = last_line.map_or("no output".into(), |line| {
        format!("{:?}", truncate_text(line, 80))
    });
    match (has_answer, missing) {
        (true, None) => RunOutcome::Solved,
        (true, Some((operation, [first, second], _))) => {
            let tool = operation.tool_name();
            RunOutcome::WrongAnswer(format!(
                "{EXPECTED_ANSWER}, but the server completed no call of {tool} with {first} and {second}"
            ))
        }
        _ if last_line.is_some_and(is_numeric_answer) => {
            RunOutcome::WrongAnswer(format!("{printed} and {status}"))
        }
        _ if run.records.is_empty() => {
            RunOutcome::Unsolved(format!("no request, {printed} and {status}"))
        }
        _ => RunOutcome::Unsolved(format!("{printed} and {status}")),
    }
}

fn contains_expected_answer(line: &str) -> bool {
    let line = line.replace("1,260", EXPECTED_ANSWER);
    let words = line.split(|c: char| !c.is_ascii_digit() && !"-.".contains(c));
    words
        .map(|word| word.trim_end_matches('.'))
        .any(|word| is_equal_number(word, EXPECTED_ANSWER))
}

/// Whether `line` presents a number as the answer, as opposed to an error message that contains numbers.
fn is_numeric_answer(line: &str) -> bool {
    let line = line.to_lowercase().replace(',', "");
    let words = line.split(|c: char| c.is_whitespace() || "\"'{}:=".contains(c));
    let words = Vec::from_iter(words.filter(|word| !["", "is"].contains(word)));
    let is_numeral = |word: &str| word.trim_end_matches('.').parse::<f64>().is_ok();
    match words[..] {
        [word] | [.., "answer" | "result", word] => is_numeral(word),
        _ => false,
    }
}

fn is_equal_number(text: &str, expected: &str) -> bool {
    text.parse::<Number>()
        .is_ok_and(|number| number.to_string() == expected)
}

fn has_completed_call(
    records: &[Record],
    (operation, operands, result): &(Operation, [&str; 2], &str),
) -> bool {
    let is_matching_call = |record: &Record| {
        let request: Value = serde_json::from_str(&record.request).unwrap_or_default();
        let arguments = OPERAND_NAMES.map(|name| request["params"]["arguments"][name].to_string());
        let has_argument = |expected: &&str| {
            arguments
                .iter()
                .any(|text| is_equal_number(text.trim_matches('"'), expected))
        };
        request["params"]["name"] == operation.tool_name() && operands.iter().all(has_argument)
    };
    let is_task_result = |reply: &String| {
        let reply: Value = serde_json::from_str(reply).unwrap_or_default();
        reply["result"]["result"]["content"][0]["text"] == *result
    };
    // The result may arrive in a separate record: a resumed stream, or the poll of a task.
    let has_result =
        |record: &Record| record.outcome == *result || record.replies.iter().any(is_task_result);
    records.iter().any(is_matching_call) && records.iter().any(has_result)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn recognizes_answer_formats() {
        for line in [
            "1260",
            "1260.0",
            "The answer is 1,260.",
            r#"{"result":1260}"#,
            "10 + 50 * 25 = 1260",
        ] {
            assert!(contains_expected_answer(line), "{line}");
        }
        for line in ["12600", "-1260", "1260.5", "0.1260", "11,260", "1250"] {
            assert!(!contains_expected_answer(line), "{line}");
        }
    }
}
