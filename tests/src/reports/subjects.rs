//! Tests reports whose checks have subjects, and baselines that several commands share.

use mcp_agent_client::report::{
    Baseline, Check, Coverage, Format, Report, ReportKind, Status, ToolCoverage,
};
use serde_json::{Value, json};
use shared_protocol::Revision;
use shared_protocol::conformance::{Rule, rules};

use super::{
    FORMATS, assess_without_baseline, build_check, build_report, collect_report, render_report,
};

static RULE: Rule = Rule::behavior("test/steps").clause("Each step passes.");

fn build_subject_check(rule: &Rule, subject: &str, status: Status) -> Check {
    let mut check = build_check(rule, Revision::LATEST, status);
    check.subject = Some(subject.to_owned());
    check
}

fn build_subject_report(kind: ReportKind, rule: &Rule, results: &[(&str, Status)]) -> Report {
    let mut report = collect_report(
        results
            .iter()
            .map(|(subject, status)| build_subject_check(rule, subject, *status)),
    );
    report.kind = kind;
    report
}

fn parse_baseline(entry: Value) -> Baseline {
    Baseline::from_json(&json!({"version": 1, "accepted": [entry]}).to_string()).unwrap()
}

fn is_stale(baseline: &Baseline, report: &Report) -> bool {
    !baseline.list_stale_entries(report, |_, _| true).is_empty()
}

#[test]
fn each_subject_and_cause_is_a_separate_finding() {
    let results = [
        ("a", Status::Fail),
        ("a", Status::Fail),
        ("<b>", Status::Fail),
        ("c", Status::Pass),
    ];
    let report = build_subject_report(ReportKind::Test, &RULE, &results);
    let mut assessment = assess_without_baseline(report.clone());
    let mut count = 0;
    assessment.set_reproduce_commands(|_| {
        count += 1;
        format!("command-{count}")
    });
    for format in FORMATS {
        let text = format.render_report(std::slice::from_ref(&assessment));
        assert!(
            (1..=3).all(|number| text.contains(&format!("command-{number}"))),
            "{text}"
        );
        assert!(
            !text.contains("modelcontextprotocol.io") && !text.contains("conformance"),
            "{text}"
        );
    }
    assert!(render_report(Format::Text, &report).contains("failed (1 pass, 3 fail)"));
    assert!(render_report(Format::Junit, &report).contains(r#"name="test/steps [a #2]""#));
    let html = render_report(Format::Html, &report);
    let anchors = Vec::from_iter(
        html.split("<article id=\"")
            .skip(1)
            .filter_map(|rest| rest.split('"').next()),
    );
    assert_eq!(
        std::collections::HashSet::<&&str>::from_iter(&anchors).len(),
        3
    );
    assert!(
        anchors
            .iter()
            .all(|anchor| html.contains(&format!("href=\"#{anchor}\"")))
    );
    assert!(!html.contains("<b>"));
}

#[test]
fn test_entry_is_stale_only_if_its_subject_passed() {
    let baseline = parse_baseline(json!({"id": "test/steps", "command": "test", "subject": "a"}));
    let is_accepted = |subject| {
        baseline.is_accepted_in(
            ReportKind::Test,
            &build_subject_check(&RULE, subject, Status::Fail),
        )
    };
    assert!(is_accepted("a") && !is_accepted("b"));
    let results = [
        ("a", Status::Pass),
        ("a", Status::Fail),
        ("a", Status::Skip),
        ("b", Status::Pass),
    ];
    let stale = results.map(|result| {
        is_stale(
            &baseline,
            &build_subject_report(ReportKind::Test, &RULE, &[result]),
        )
    });
    assert_eq!(stale, [true, false, false, false]);
}

#[test]
fn fuzz_entry_is_stale_only_if_its_tool_was_called() {
    let baseline = parse_baseline(json!({"id": "http/origin", "command": "fuzz", "subject": "a"}));
    for (calls, status, expected) in [
        (1, Status::Fail, true),
        (0, Status::Fail, false),
        (1, Status::Skip, false),
    ] {
        let mut report =
            build_subject_report(ReportKind::Fuzz, &rules::http::ORIGIN, &[("b", status)]);
        let mut tool = ToolCoverage::default();
        (tool.name, tool.calls) = ("a".to_owned(), calls);
        report.coverage.insert(Coverage::default()).tools.push(tool);
        assert_eq!(
            is_stale(&baseline, &report),
            expected,
            "{calls} calls, {status:?}"
        );
    }
}

#[tokio::test]
async fn commands_keep_each_others_entries() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("baseline.json");
    let fuzzed = build_subject_report(
        ReportKind::Fuzz,
        &rules::http::ORIGIN,
        &[("a", Status::Fail)],
    );
    let mut baseline = Baseline::default();
    for report in [
        &fuzzed,
        &build_report(Status::Pass),
        &build_subject_report(ReportKind::Diff, &RULE, &[]),
    ] {
        assert!(!is_stale(&baseline, report));
        baseline
            .update_file(&path, report, |_, _| true)
            .await
            .unwrap();
    }
    let stored = Baseline::from_file(&path).unwrap();
    assert!(stored.is_accepted_in(ReportKind::Fuzz, &fuzzed.checks[0]));
    assert!(!stored.is_accepted(&build_report(Status::Fail).checks[0]));
}

#[test]
fn conformance_entry_keeps_user_defined_subject_and_command() {
    for subject in [json!("gateway"), json!({"team": 7})] {
        let baseline =
            parse_baseline(json!({"id": "http/origin", "subject": subject, "command": "make ci"}));
        assert!(baseline.is_accepted(&build_report(Status::Fail).checks[0]));
        assert!(is_stale(&baseline, &build_report(Status::Pass)));
        let tested = build_subject_report(
            ReportKind::Test,
            &rules::http::ORIGIN,
            &[("a", Status::Pass)],
        );
        assert!(!is_stale(&baseline, &tested));
        let written: Value = serde_json::from_str(&baseline.to_json()).unwrap();
        assert_eq!(written["accepted"][0]["subject"], subject);
    }
}
