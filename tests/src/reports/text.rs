//! Tests the order, the merging and the counts of findings in the text format.

use shared_protocol::conformance::Level;

use super::*;

#[test]
fn first_failure_precedes_all_warnings_and_summary_lists_each_finding() {
    let other_rules = rules::list_server_rules().filter(|rule| rule.id != FAULT);
    let warnings = other_rules.take(40).map(|rule| {
        build_check(
            rule,
            rule.list_revisions().next_back().unwrap(),
            Status::Warn,
        )
    });
    let mut report = collect_report(warnings);
    let failure = build_check(&rules::http::ORIGIN, Revision::V2025_03_26, Status::Fail);
    report.checks.push(failure);
    let text = render_report(Format::Text, &report);
    let lines = Vec::from_iter(text.lines());
    assert!(lines[3].starts_with("fail http/origin (MUST"), "{text}");
    let [failure, warnings @ .., verdict] = &lines[lines.len() - 42..] else {
        unreachable!();
    };
    assert_eq!(*failure, "fail http/origin: HTTP 200; expected HTTP 403");
    assert!(
        warnings
            .iter()
            .all(|line| line.starts_with("warn ") && line.ends_with("HTTP 403"))
    );
    assert_eq!(*verdict, "failed (0 pass, 1 fail, 40 warn) in 0 ms");
}

#[test]
fn one_cause_is_one_finding_across_levels_revisions_and_request_ids() {
    let checks = Revision::ALL.into_iter().zip(7..).map(|(revision, id)| {
        let (status, level) = match revision >= Revision::V2025_11_25 {
            true => (Status::Fail, Level::Must),
            false => (Status::Warn, Level::Should),
        };
        let mut check = build_check(&rules::jsonrpc::ANSWERED, revision, status);
        check.level = level;
        let actual = format!("HTTP 500 for id {id} in {revision}");
        check.findings = vec![Finding::new("a result", actual)];
        check
    });
    let mut report = collect_report(checks);
    let text = render_report(Format::Text, &report);
    let title = "fail jsonrpc/answered (MUST in 2025-11-25, 2026-07-28; SHOULD in 2024-11-05 to 2025-06-18)";
    assert!(
        text.contains(title) && text.contains("actual    HTTP 500 for id 11 in 2026-07-28"),
        "{text}"
    );
    assert!(!text.contains("also") && !text.contains("warn"), "{text}");
    for format in [Format::Text, Format::Html, Format::Markdown] {
        assert!(render_report(format, &report).contains("(0 pass, 1 fail)"));
    }
    let json = render_json(&report);
    assert_eq!([&json["summary"]["fail"], &json["summary"]["warn"]], [2, 3]);

    report.checks[0].findings[0].actual = "HTTP 502 for id 7 in 2024-11-05".to_owned();
    assert!(render_report(Format::Text, &report).contains("  also      HTTP 502"));
}

#[test]
fn defect_in_many_tools_is_shown_once_with_their_number() {
    let mut check = build_check(&rules::jsonrpc::ANSWERED, Revision::LATEST, Status::Warn);
    check.tools = Vec::from_iter(('k'..='v').map(String::from));
    check.findings = Vec::from_iter(check.tools[..3].iter().map(|tool| Finding {
        tool: Some(tool.clone()),
        ..Finding::new("a schema", format!("an array in {tool:?}"))
    }));
    let text = render_report(Format::Text, &collect_report([check]));
    assert!(
        text.contains(
            "  actual    an array in \"k\"\n  affects   12 tools: k, l, m, n, o and 7 more\n"
        ) && text
            .contains("\nwarn jsonrpc/answered: an array in \"k\"; expected a schema (12 tools)\n"),
        "{text}"
    );
}

#[test]
fn run_without_a_check_shows_the_skip_reason() {
    let mut report = build_report(Status::Skip);
    report.checks[0].reason = Some("no tool may be called".to_owned());
    let text = render_report(Format::Text, &report);
    assert!(
        text.contains("skipped: no tool may be called\nfailed: nothing was checked"),
        "{text}"
    );
}
