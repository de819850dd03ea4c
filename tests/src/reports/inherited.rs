//! Tests the verdict on inherited findings, and their presentation.

use mcp_agent_client::report::RunVerdict;
use serde_json::json;

use super::*;

const SDK: &str = "TypeScript SDK 1.x";

/// Builds a report with one passed check, and `batch/served` inherited with `status`.
pub(super) fn build_inherited_report(status: Status) -> Report {
    let rule = rules::find_rule("batch/served").unwrap();
    let mut check = build_check(rule, Revision::V2025_03_26, status);
    check.inherited = Some(SDK.to_owned());
    let mut report = build_report(Status::Pass);
    report.checks.push(check);
    report
}

#[test]
fn inherited_finding_decides_every_verdict_only_if_included() {
    for (status, is_strict, is_included, should_pass) in [
        (Status::Fail, false, false, true),
        (Status::Fail, true, false, true),
        (Status::Warn, true, false, true),
        (Status::Warn, false, true, true),
        (Status::Warn, true, true, false),
        (Status::Fail, false, true, false),
    ] {
        let mut report = build_inherited_report(status);
        report.include_inherited = is_included;
        let mut assessment = assess_without_baseline(report.clone());
        assessment.set_strict(is_strict);
        let render = |format: Format| format.render_report(std::slice::from_ref(&assessment));
        let verdicts = [
            report.has_passed(is_strict),
            assessment.get_verdict() == RunVerdict::Passed,
            render(Format::Text).contains("\npassed ("),
            render(Format::Json).contains(r#""passed": true"#),
            !render(Format::Junit).contains("<failure"),
            render(Format::Markdown).contains("**passed**"),
            render(Format::Html).contains(r#"<h1 class="pass">"#),
        ];
        assert_eq!(
            verdicts, [should_pass; 7],
            "{status:?} {is_strict} {is_included}"
        );
        for rendered in FORMATS.map(render) {
            assert!(rendered.contains(SDK), "{rendered}");
        }
    }
}

#[test]
fn inherited_finding_keeps_its_status_in_json() {
    let json = render_json(&build_inherited_report(Status::Fail));
    assert_eq!(find_check(&json, "batch/served")["status"], "fail");
    assert_eq!(
        json["summary"],
        json!({"pass": 1, "fail": 1, "warn": 0, "known": 0, "skip": 0})
    );
    assert_eq!(
        [&json["distinct"]["fail"], &json["distinct"]["inherited"]],
        [0, 1]
    );
}

#[test]
fn only_verbose_text_shows_inherited_finding_in_full() {
    let report = build_inherited_report(Status::Fail);
    assert_eq!(
        render_report(Format::Text, &report),
        "test-server\n\
         2024-11-05 to 2026-07-28\n\n\
         inherited from TypeScript SDK 1.x, 1 finding not counted: batch/served\n\
         passed (1 pass, 1 inherited) in 0 ms\n"
    );
    let verbose = render_verbose_text(&report);
    for part in [
        "  pass  http/origin\n",
        "  fail* batch/served\n",
        "\nfail batch/served (MUST in 2025-03-26)\n",
        "  actual    HTTP 200\n  inherited from TypeScript SDK 1.x\n",
    ] {
        assert!(verbose.contains(part), "{part:?} in {verbose}");
    }
}

#[test]
fn inherited_findings_take_under_25_lines_for_any_number_of_rules_tools_and_notes() {
    let checks = rules::list_server_rules().flat_map(|rule| {
        rule.list_revisions().map(|revision| {
            let mut check = build_check(rule, revision, Status::Fail);
            check.inherited = Some(SDK.to_owned());
            check
        })
    });
    let mut report = collect_report(checks);
    report
        .notes
        .extend((0..100).map(|index| format!("note {index}")));
    let reasons = Vec::from_iter((0..500).map(|index| format!("reason\n{index}")));
    let tools = reasons
        .iter()
        .map(|reason| ("tool", 0, 0, Some(reason.as_str())));
    coverage::set_tools(&mut report, tools);
    let text = render_report(Format::Text, &report);
    assert!(
        text.lines().count() <= 11 && text.contains("97 more notes"),
        "{text}"
    );
    assert!(render_verbose_text(&report).contains("note: note 99\n"));
}
