//! Tests what all formats have in common.

use mcp_arithmetic_server::{NoArguments, Server, Tool};
use serde_json::json;

use super::*;
use crate::support::{SERVER, ServerProcess, build_command};

#[tokio::test]
async fn every_format_reports_the_same_failure() {
    let server = ServerProcess::start_server(&["--fault", FAULT]).await;
    let report = run_check(&server.url, &["--format", "json"])
        .await
        .parse_json();
    let failure = find_check(&report, FAULT);
    assert_eq!(
        (&failure["status"], &failure["level"], &report["passed"]),
        (&json!("fail"), &json!("must"), &json!(false))
    );
    for format in ["text", "junit", "html", "markdown"] {
        let finished = run_check(&server.url, &["--format", format]).await;
        assert_eq!(finished.code, 1, "{format}");
        for part in [
            &failure["spec"],
            &failure["reproduce"],
            &failure["findings"][0]["expected"],
        ] {
            assert!(
                finished.stdout.contains(part.as_str().unwrap()),
                "{format} lacks {part}: {}",
                finished.stdout
            );
        }
    }
}

#[tokio::test]
async fn renders_one_column_per_target() {
    let (conforming, faulty) = (
        ServerProcess::start_server(&[]).await,
        ServerProcess::start_server(&["--fault", FAULT]).await,
    );
    let finished = run_check(&conforming.url, &[&faulty.url]).await;
    assert!(
        finished.code == 1 && finished.stdout.contains("  pass  fail  http/origin\n"),
        "{finished:?}"
    );
    let report = run_check(&conforming.url, &[&faulty.url, "--format", "json"])
        .await
        .parse_json();
    assert_eq!(
        [
            &report["targets"][0]["passed"],
            &report["targets"][1]["passed"]
        ],
        [true, false]
    );
}

#[tokio::test]
async fn escapes_tool_name_and_fails_warning_only_if_strict() {
    let name = "<b>x</b>\u{1b}[2J\u{9b}\n# ```](y)\u{ffff}";
    let tool = Tool::new(name, "Does nothing.", |_: NoArguments| Ok(String::new()));
    let server = Server::builder().tool(tool).build().start().await.unwrap();
    let run_check_with = async |extra_args: &[&str]| {
        run_agent(
            &[
                &["check", server.url(), "--only", "hosts/tool-name"],
                extra_args,
            ]
            .concat(),
        )
        .await
    };
    assert_eq!(run_check_with(&["--strict"]).await.code, 1);
    for format in ["text", "json", "junit", "html", "markdown"] {
        let finished = run_check_with(&["--format", format]).await;
        let report = finished.expect_success();
        assert!(
            report.contains("[2J")
                && !report.contains(['\u{1b}', '\u{9b}'])
                && !report.contains("\n# `"),
            "{report}"
        );
        match format {
            "junit" | "html" => assert!(!report.contains("<b>"), "{report}"),
            "markdown" => assert!(
                report
                    .lines()
                    .filter(|line| line.contains("<b>"))
                    .all(|line| line.starts_with("    "))
            ),
            _ => {}
        }
    }
}

#[test]
fn library_renders_every_format_without_color_or_commands() {
    let assessments = [assess_report(Status::Fail, &Baseline::default())];
    for format in FORMATS {
        let rendered = format.render_report(&assessments);
        assert!(
            rendered.contains(FAULT) && rendered.contains("HTTP 200"),
            "{rendered}"
        );
        assert!(
            !rendered.contains('\u{1b}') && !rendered.contains("reproduce"),
            "{rendered}"
        );
    }
    assert!(
        Format::ColoredText
            .render_report(&assessments)
            .contains('\u{1b}')
    );

    let assessments =
        [Status::Pass, Status::Fail].map(|status| assess_report(status, &Baseline::default()));
    assert!(
        Format::Text
            .render_report(&assessments)
            .contains("  pass  fail  http/origin\n")
    );
}

#[test]
fn several_targets_get_an_overall_verdict_and_named_columns() {
    let directory = "/a/directory/with/a/path/that/all/of/the/targets/share";
    let assessments = [("alpha", Status::Pass), ("beta", Status::Fail)].map(|(name, status)| {
        let mut report = build_report(status);
        report.target = format!("node {directory}/{name}/index.js");
        assess_without_baseline(report)
    });
    for format in [Format::Text, Format::Html, Format::Markdown] {
        let rendered = format.render_report(&assessments);
        assert!(
            rendered.contains("failed: 1 of 2 targets did not pass: [2]"),
            "{rendered}"
        );
    }
    let markdown = Format::Markdown.render_report(&assessments);
    let header = markdown
        .lines()
        .find(|line| line.starts_with("| Check |"))
        .unwrap();
    assert!(
        header.contains("/alpha/index.js` | `[2] ") && header.contains("/beta/index.js` |"),
        "{header}"
    );
}

#[test]
fn junit_fails_when_no_request_was_served() {
    let mut report = build_report(Status::Pass);
    report.all_requests_failed = true;
    let junit = render_report(Format::Junit, &report);
    assert!(
        junit.contains("<failure message=\"no request after the handshake"),
        "{junit}"
    );
}

#[tokio::test]
async fn text_shows_auth_findings_of_a_target_that_denies_access() {
    let mut command = build_command(
        SERVER,
        &["--port", "0", "--auth", "--fault", "auth/challenge"],
    );
    let server =
        ServerProcess::start(command.env("MCP_SERVER_KEY", "a-key-that-is-long-enough")).await;
    let run = run_agent(&["check", &server.url]).await;
    assert!(
        run.code == 3
            && run.stdout.contains("auth/challenge (")
            && run.stdout.contains("could not be checked ("),
        "{run:#?}"
    );
}
