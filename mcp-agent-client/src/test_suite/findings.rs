//! Converts the findings of a fuzzing run to tests that fail until each defect is fixed.

use serde_json::{Value, json};
use shared_protocol::conformance::rules::behavior::*;
use shared_protocol::conformance::rules::jsonrpc::STAYS_AVAILABLE;
use shared_protocol::conformance::rules::tools::VALIDATES_INPUT;
use shared_protocol::redact::MASK;

use super::document::{Document, DocumentStep, DocumentTest, ExpectedOutcome, escape_placeholders};
use crate::checker::fuzz::{FuzzFinding, Step};
use crate::report::Status;

const STACK_TRACE_PATTERN: &str = r#"Traceback \(most|File ".+", line \d+|(\n|\\n)\s+at .+:(line )?\d+|goroutine \d+ \[|stack backtrace:"#;
const MALFORMED_VALUE_PATTERN: &str =
    r"\b(NaN|nan|Infinity)\b|: (Invalid Date|\[object Object\]|undefined)";

/// Returns `None` if no finding is a failure.
pub(crate) fn format_test_file(findings: &[FuzzFinding]) -> Option<String> {
    let failures = findings
        .iter()
        .filter(|finding| finding.check.status == Status::Fail && is_expressible(finding));
    let tests = Vec::from_iter(failures.zip(1..).map(|(finding, number)| DocumentTest {
        name: format!(
            "{number}: {} {}",
            finding.check.subject.as_deref().unwrap_or("server"),
            finding.check.id
        ),
        steps: convert_steps(finding),
    }));
    (!tests.is_empty()).then(|| {
        Document {
            server: None,
            tests,
        }
        .to_yaml()
    })
}

/// A test cannot parse a document, follow a link or compare two members of a response.
fn is_expressible(finding: &FuzzFinding) -> bool {
    let id = finding.check.id;
    ![&CONTENT_TYPE, &TEXT_MISMATCH, &BROKEN_LINK, &PAGINATION]
        .iter()
        .any(|rule| rule.id == id)
        && (id != LEAK.id || finding.error.is_some())
}

fn convert_steps(finding: &FuzzFinding) -> Vec<DocumentStep> {
    let originals = &finding.reproduction.steps;
    let (mut steps, mut variables) = (Vec::new(), Vec::<(&Value, String)>::new());
    // Only a further request shows that the process has exited after its response.
    let repeated = originals
        .last()
        .filter(|_| finding.check.id == STAYS_AVAILABLE.id);
    for original in originals.iter().chain(repeated) {
        let mut step = match original {
            Step::Read { read } => DocumentStep::read_resource(read),
            Step::Call {
                call, arguments, ..
            } => {
                let mut escaped = Step::Call {
                    call: String::new(),
                    arguments: escape_placeholders(arguments),
                    returns: None,
                };
                escaped.replace_arguments(&|_, value| {
                    let (_, name) = variables.iter().rfind(|(id, _)| *id == value)?;
                    Some(format!("{{{{{name}}}}}").into())
                });
                DocumentStep::call_with_placeholders(call, escaped.get_arguments().clone())
            }
        };
        step.error = ExpectedOutcome::Any;
        if let Step::Call {
            returns: Some(id), ..
        } = original
        {
            let name = format!("id{}", variables.len() + 1);
            step.capture
                .insert(name.clone(), convert_pointer(&id.path).into());
            variables.push((&id.value, name));
        }
        steps.push(step);
    }
    if let ([earlier @ .., last], Some(original)) = (&mut steps[..], originals.last()) {
        let id = finding.check.id;
        if STATE_RULES.iter().any(|rule| rule.id == id)
            && let Some(previous) = originals[..earlier.len()]
                .iter()
                .rposition(|step| step == original)
        {
            let path = if original.get_tool().is_some() {
                "$.content"
            } else {
                "$.contents"
            };
            earlier[previous]
                .capture
                .insert("before".into(), path.into());
            last.expect.insert(path.into(), "{{before}}".into());
        } else if [ERROR_AS_SUCCESS.id, VALIDATES_INPUT.id].contains(&id) {
            last.error = ExpectedOutcome::Error;
        } else if [DECLARED_VALUE.id, OPTIONAL_ARGUMENT.id].contains(&id) {
            last.error = ExpectedOutcome::Success;
        } else if let Some(pattern) = build_symptom_pattern(finding) {
            last.expect.insert(
                "$".into(),
                json!({"$text": {"$not": {"$matches": escape_placeholders(&pattern.into())}}}),
            );
        }
    }
    steps
}

/// Returns a pattern for the text that shows the defect. A test applies the protocol rules by itself.
fn build_symptom_pattern(FuzzFinding { check, error, .. }: &FuzzFinding) -> Option<String> {
    let lines = || error.as_deref().unwrap_or_default().lines();
    let to_pattern = |line: &str| {
        format!(
            "(?m){}$",
            Vec::from_iter(line.split(MASK).map(regex::escape)).join(r"[^*]+")
        )
    };
    match check.id {
        id if id == MALFORMED_VALUE.id => Some(MALFORMED_VALUE_PATTERN.to_owned()),
        id if id == LEAK.id => {
            let credential = lines().find(|line| line.contains(MASK)).map(to_pattern);
            Some(
                Vec::from_iter(
                    [STACK_TRACE_PATTERN.to_owned()]
                        .into_iter()
                        .chain(credential),
                )
                .join("|"),
            )
        }
        id if id.starts_with("behavior/") => lines()
            .next()
            .map(|line| to_pattern(line).replace("…$", "")),
        _ => None,
    }
}

/// Converts a JSON Pointer into a result's data to a JSONPath.
fn convert_pointer(pointer: &str) -> String {
    let names = pointer
        .split('/')
        .skip(1)
        .map(|token| json!(token.replace("~1", "/").replace("~0", "~")));
    format!(
        "$.structuredContent{}",
        String::from_iter(names.map(|name| format!("[{name}]")))
    )
}
