//! Tests the report formats, baselines, and the command line of `check`.

mod baselines;
mod command_line;
mod coverage;
mod formats;
mod inherited;
mod subjects;
mod text;

use mcp_agent_client::report::{Assessment, Baseline, Check, Format, Report, Status};
use serde_json::Value;
use shared_protocol::Revision;
use shared_protocol::conformance::{Rule, finding::Finding, rules};

use crate::support::{CommandOutput, run_agent};

const FAULT: &str = "http/origin";
const FORMATS: [Format; 5] = [
    Format::Text,
    Format::Json,
    Format::Junit,
    Format::Html,
    Format::Markdown,
];

async fn run_check(url: &str, args: &[&str]) -> CommandOutput {
    run_agent(&[&["check", url, "--only", FAULT], args].concat()).await
}

fn find_check<'a>(report: &'a Value, id: &str) -> &'a Value {
    report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .rfind(|check| check["id"] == id)
        .unwrap()
}

/// Builds a check of `rule`, with one finding if `status` is a violation.
fn build_check(rule: &Rule, revision: Revision, status: Status) -> Check {
    let mut check = Check::new(rule, revision, status).unwrap();
    if check.is_violation() {
        check.findings.push(Finding::new("HTTP 403", "HTTP 200"));
    }
    check
}

/// Builds a report of all revisions from `checks`.
fn collect_report(checks: impl IntoIterator<Item = Check>) -> Report {
    let mut report = Report::new("test-server".to_owned());
    report.revisions.extend(Revision::ALL);
    report.checks.extend(checks);
    report
}

/// Builds a report whose only check is `http/origin`, with `status`.
fn build_report(status: Status) -> Report {
    collect_report([build_check(&rules::http::ORIGIN, Revision::LATEST, status)])
}

fn assess_report(status: Status, baseline: &Baseline) -> Assessment {
    Assessment::new(build_report(status), baseline, |_, _| true)
}

fn assess_without_baseline(report: Report) -> Assessment {
    Assessment::new(report, &Baseline::default(), |_, _| true)
}

fn render_report(format: Format, report: &Report) -> String {
    format.render_report(&[assess_without_baseline(report.clone())])
}

fn render_json(report: &Report) -> Value {
    serde_json::from_str(&render_report(Format::Json, report)).unwrap()
}

fn render_verbose_text(report: &Report) -> String {
    let mut assessment = assess_without_baseline(report.clone());
    assessment.set_verbose(true);
    Format::Text.render_report(&[assessment])
}
