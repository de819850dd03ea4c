//! The JSON format.

use serde_json::{Value, json};

use super::assessment::{AssessedCheck, Assessment, Severity};
use super::escape::format_json;
use super::model::Report;

/// Renders one target as the top-level object, and several as the array `targets`.
pub(super) fn render_json(assessments: &[Assessment]) -> String {
    if let [assessment] = assessments {
        return format_json(&build_document(assessment));
    }
    let passed = assessments.iter().all(Assessment::has_passed);
    let targets: Vec<_> = assessments.iter().map(build_document).collect();
    format_json(&json!({ "version": Report::VERSION, "passed": passed, "targets": targets }))
}

fn build_document(assessment: &Assessment) -> Value {
    // In `summary`, an inherited check counts under its status.
    let statuses = (assessment.checks.iter()).map(|assessed| match assessed.severity {
        Severity::Inherited => AssessedCheck::get_status(assessed),
        severity => severity,
    });
    let summary = (Severity::SUMMARY_ORDER.into_iter())
        .filter(|severity| *severity != Severity::Inherited)
        .map(|severity| {
            let count = statuses.clone().filter(|other| *other == severity).count();
            (severity.as_str(), count)
        });
    let distinct = (assessment.count_rules()).map(|(severity, count)| (severity.as_str(), count));
    let mut document = json!(assessment.report);
    document["checks"] = json!(assessment.checks);
    document["stale"] = json!(assessment.stale_entries);
    document["summary"] = Value::from_iter(summary);
    document["distinct"] = Value::from_iter(distinct);
    document["passed"] = json!(assessment.has_passed());
    document
}
