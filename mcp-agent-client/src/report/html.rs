//! The HTML format: one page with no scripts or external resources. The template escapes every value.

use askama::Template;

use super::assessment::{AssessedCheck, Assessment, Severity};
use super::details::{MAX_FULL_TOOLS, list_finding_fields};
use super::escape::escape_text;
use super::finding_group::FindingGroup;
use super::matrix::{INHERITED_LEGEND, Matrix, list_target_names};
use super::summary::{describe_overall_verdict, get_title};
use super::tool_summary::TOOL_COLUMNS;

#[derive(Template)]
#[template(path = "report.html")]
struct HtmlReport<'a> {
    assessments: &'a [Assessment],
    title: &'static str,
    has_passed: bool,
    verdict: String,
    /// The causes of a failed run that are not checks, each with its target's name.
    run_failures: Vec<(&'a str, String)>,
    /// The counted findings of all targets, worst first.
    overview: Vec<OverviewEntry<'a>>,
    matrix: Matrix<'a>,
}

struct OverviewEntry<'a> {
    target_number: usize,
    /// Empty if there is only one target.
    target_name: &'a str,
    group: FindingGroup<'a>,
}

pub(super) fn render_html(assessments: &[Assessment]) -> String {
    let (verdict, names) = match assessments {
        [assessment] => (assessment.describe_verdict().into(), vec![String::new()]),
        _ => (
            describe_overall_verdict(assessments),
            list_target_names(assessments),
        ),
    };
    let (mut run_failures, mut overview) = (Vec::new(), Vec::new());
    for ((assessment, target_name), target_number) in assessments.iter().zip(&names).zip(1..) {
        let failures = assessment.list_run_failures().into_iter();
        run_failures.extend(failures.map(|failure| (target_name.as_str(), failure)));
        // The table of changes is their overview.
        if assessment.report.changes.is_some() {
            continue;
        }
        let groups = assessment.list_counted_findings().into_iter();
        overview.extend(groups.map(|group| OverviewEntry {
            target_number,
            target_name,
            group,
        }));
    }
    overview.sort_by_key(|entry| std::cmp::Reverse(entry.group.worst.severity));
    let page = HtmlReport {
        assessments,
        title: get_title(assessments),
        has_passed: assessments.iter().all(Assessment::has_passed),
        verdict,
        run_failures,
        overview,
        matrix: Matrix::new(assessments),
    };
    escape_text(&page.render().expect("formatting into a string succeeds")).into_owned() + "\n"
}

impl AssessedCheck {
    /// Returns the element id of the finding that includes this check, without the target's number.
    fn get_anchor(&self) -> String {
        let mut anchor = self.check.id.to_owned();
        if let subject = self.format_subject()
            && !subject.is_empty()
        {
            anchor.push('/');
            anchor.extend(url::form_urlencoded::byte_serialize(
                subject.trim().as_bytes(),
            ));
        }
        match self.severity {
            Severity::Inherited => anchor + "/inherited",
            _ => anchor,
        }
    }
}
