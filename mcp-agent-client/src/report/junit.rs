//! The JUnit XML format: one test suite per target and one test case per check.

use std::time::Duration;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::assessment::{AssessedCheck, Assessment, Severity};
use super::details::FindingDetails;
use super::escape::escape_line;
use super::finding_group::FindingGroup;

pub(super) fn render_junit(assessments: &[Assessment]) -> String {
    let mut report = quick_junit::Report::new("mcp-agent");
    report.add_test_suites(assessments.iter().map(build_suite));
    let xml = report.to_string().expect("writing to a string succeeds");
    // XML forbids U+FFFE and U+FFFF even as character references, but a server can send them.
    xml.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

fn build_suite(assessment: &Assessment) -> TestSuite {
    let mut suite = TestSuite::new(&assessment.report.target);
    suite.set_time(Duration::from_millis(assessment.report.duration_ms));
    for assessed in &assessment.checks {
        let is_failure = assessment.is_failure(assessed.severity);
        suite.add_test_case(build_case(assessed, is_failure));
    }
    let mut lines = assessment.list_run_failures();
    lines.extend(assessment.list_notes());
    let summary = assessment.list_summary_lines().into_iter();
    lines.extend(summary.map(|(label, text)| format!("{label} {text}")));
    suite.set_system_out(lines.join("\n"));

    // A run failure that is not a check needs its own test case, or the suite would pass.
    let mut add_failure = |name: &str, kind, message: &str| {
        let mut status = TestCaseStatus::non_success(kind);
        status.set_message(&*escape_line(message));
        suite.add_test_case(TestCase::new(&*escape_line(name), status));
    };
    if let Some(error) = &assessment.report.error {
        add_failure("run", NonSuccessKind::Error, &error.message);
    } else if assessment.report.all_requests_failed || assessment.is_all_skipped() {
        let message = assessment.describe_verdict().trim_start_matches("failed: ");
        add_failure("run", NonSuccessKind::Failure, message);
    }
    for entry in &assessment.stale_entries {
        let name = format!("baseline: {entry}");
        add_failure(&name, NonSuccessKind::Failure, "the entry is stale");
    }
    for tool in assessment.list_unmet_requirements() {
        let name = format!("coverage: {}", tool.name);
        let reason = tool.reason.as_deref().unwrap_or("no call succeeded");
        add_failure(&name, NonSuccessKind::Failure, reason);
    }
    suite
}

fn build_case(assessed: &AssessedCheck, is_failure: bool) -> TestCase {
    let check = &assessed.check;
    let group = FindingGroup::new(vec![assessed]);
    let details = FindingDetails::full(&group);
    let mut case = TestCase::new(assessed.format_name(), TestCaseStatus::success());
    case.set_classname(check.revision.as_str());
    match assessed.severity {
        _ if is_failure => {
            case.status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            case.status
                .set_type(check.level.to_string())
                .set_message(check.clause)
                .set_description(details.to_string());
        }
        Severity::Warn => drop(case.set_system_out(format!("warning:\n{details}"))),
        Severity::Inherited => {
            let sdk = check.inherited.as_deref().unwrap_or_default();
            case.status = TestCaseStatus::skipped();
            case.status.set_message(format!("inherited from {sdk}"));
            case.set_system_out(format!("{}:\n{details}", assessed.get_status().as_str()));
        }
        Severity::Skip | Severity::Known => {
            let reason = check.reason.as_deref();
            case.status = TestCaseStatus::skipped();
            case.status
                .set_message(reason.unwrap_or("accepted by the baseline"));
        }
        Severity::Pass | Severity::Fail => {}
    }
    case
}
