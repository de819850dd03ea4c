//! Tests the presentation of the coverage and the catalog size.

use mcp_agent_client::report::{CatalogSize, Coverage, ToolCoverage, ToolSize};
use mcp_arithmetic_server::{NoArguments, Server, Tool};

use super::*;

/// Sets the coverage from each tool's name, calls, successes and reason. A tool takes 600 tokens
/// plus one per call.
pub(super) fn set_tools<'a>(
    report: &mut Report,
    tools: impl IntoIterator<Item = (&'a str, usize, usize, Option<&'a str>)>,
) {
    let (mut coverage, mut catalog) = (Coverage::default(), CatalogSize::default());
    for (name, calls, successes, reason) in tools {
        let tool = coverage.tools.push_mut(ToolCoverage::default());
        (tool.name, tool.calls, tool.successes) = (name.to_owned(), calls, successes);
        tool.reason = reason.map(str::to_owned);
        let size = catalog.tools.push_mut(ToolSize::default());
        (size.name, size.tokens) = (name.to_owned(), 600 + calls);
        catalog.tokens += size.tokens;
    }
    (report.coverage, report.catalog) = (Some(coverage), Some(catalog));
}

fn build_covered_report() -> Report {
    let mut report = build_report(Status::Pass);
    let tools = [
        ("search", 3, 2, None),
        ("open", 2, 0, Some("no such file")),
        ("write", 0, 0, Some("not read-only")),
        ("delete", 0, 0, Some("not read-only")),
    ];
    set_tools(&mut report, tools);
    report
}

#[test]
fn every_format_shows_coverage_and_catalog_size() {
    let report = build_covered_report();
    for format in [Format::Text, Format::Junit, Format::Html, Format::Markdown] {
        let rendered = render_report(format, &report);
        for part in [
            "2 of 4 tools called, 1 successfully. 2 not called: not read-only. No success for open",
            "about 2,405 tokens in 4 tools; the largest is search (603)",
        ] {
            assert!(rendered.contains(part), "{part:?} in {rendered}");
        }
    }
    let json = render_json(&report);
    assert_eq!(json["coverage"]["tools"][1]["reason"], "no such file");
    assert_eq!(json["catalog"]["tokens"], 2405);
    let verbose = render_verbose_text(&report);
    assert!(
        verbose.contains("    2         0     602  open: no such file\n"),
        "{verbose}"
    );
}

#[test]
fn required_tool_without_success_fails_every_format_with_its_reason() {
    let mut report = build_covered_report();
    report.coverage.as_mut().unwrap().tools[0].is_required = true;
    assert!(report.has_passed(false) && render_json(&report)["passed"] == true);

    report.coverage.as_mut().unwrap().tools[1].is_required = true;
    assert!(!report.has_passed(false) && render_json(&report)["passed"] == false);
    for format in [Format::Text, Format::Html, Format::Markdown] {
        let rendered = render_report(format, &report);
        let failure = "no successful call of the required tool open: no such file";
        assert!(
            rendered.contains(failure) && rendered.contains("failed"),
            "{rendered}"
        );
    }
    let junit = render_report(Format::Junit, &report);
    assert!(
        junit.contains(r#"<failure message="no such file""#),
        "{junit}"
    );
}

#[test]
fn tool_names_and_reasons_stay_text() {
    let text = "<b>\u{1b}[2J`|\n# x";
    let mut report = build_report(Status::Pass);
    set_tools(
        &mut report,
        [(text, 1, 0, Some(text)), (text, 0, 0, Some(text))],
    );
    report.coverage.as_mut().unwrap().tools[0].is_required = true;
    let outputs = FORMATS.map(|format| render_report(format, &report));
    for rendered in outputs.iter().chain([&render_verbose_text(&report)]) {
        assert!(
            !rendered.contains('\u{1b}') && !rendered.contains("\n# x"),
            "{rendered}"
        );
    }
    let [_, _, junit, html, markdown] = outputs;
    assert!(!junit.contains("<b>") && !html.contains("<b>"));
    assert!(
        markdown.contains("| `\\u003cb>\\u001b[2J'¦\\n# x` | 1 | 0 |"),
        "{markdown}"
    );
}

#[tokio::test]
async fn coverage_line_names_the_flag_that_helps() {
    let writer = Tool::new("write", "Writes.", |_: NoArguments| Ok(String::new()));
    let server = Server::builder()
        .tool(writer)
        .build()
        .start()
        .await
        .unwrap();
    for (flags, code, line) in [
        (
            &[][..],
            0,
            "1 not called: not declared read-only; allow safe tools with --call GLOB",
        ),
        (
            &["--no-calls"],
            0,
            "coverage: 0 of 8 tools called. 8 not called: tool calls are disabled; omit --no-calls",
        ),
        (
            &["--require-called", "write"],
            1,
            "fail no successful call of the required tool write: not declared read-only; allow",
        ),
    ] {
        let run =
            run_agent(&[&["check", server.url(), "--revision", "2025-11-25"], flags].concat())
                .await;
        assert!(run.code == code && run.stdout.contains(line), "{run:#?}");
    }
}
