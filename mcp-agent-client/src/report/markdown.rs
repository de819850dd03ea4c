//! The Markdown format: verdicts and findings, followed by the collapsed tables.

use std::fmt::{self, Display, Formatter};

use super::assessment::{AssessedCheck, Assessment, Severity, label_targets};
use super::change::Change;
use super::details::FindingDetails;
use super::escape::escape_line;
use super::finding_group::FindingGroup;
use super::matrix::{INHERITED_LEGEND, Matrix};
use super::summary::{describe_overall_verdict, get_title};
use super::tool_summary::TOOL_COLUMNS;

pub(super) struct MarkdownReport<'a>(pub &'a [Assessment]);

impl Display for MarkdownReport<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "# {}", get_title(self.0))?;
        if self.0.len() > 1 {
            writeln!(f, "\n**{}**", describe_overall_verdict(self.0))?;
        }
        for (label, assessment) in label_targets(self.0) {
            let target = format_code_span(&assessment.report.target);
            writeln!(f, "\n## {label}{target}\n")?;
            write_assessment(f, assessment)?;
        }
        match self.0 {
            [assessment] if assessment.report.changes.is_some() => Ok(()),
            assessments => write_matrix(f, &Matrix::new(assessments)),
        }
    }
}

fn write_assessment(f: &mut Formatter<'_>, assessment: &Assessment) -> fmt::Result {
    let description = format_code_span(&assessment.describe_target());
    let (verdict, counts) = (assessment.describe_verdict(), assessment.format_counts());
    writeln!(f, "**{verdict}** ({counts}) {description}\n")?;
    let failures = assessment.list_run_failures().into_iter();
    let notes = assessment.list_notes().into_iter();
    let lines = (failures.map(|text| ("**fail**", text)))
        .chain(assessment.list_summary_lines())
        .chain(notes.map(|text| ("note:", text)));
    for (label, text) in lines {
        writeln!(f, "- {label} {}", format_code_span(&text))?;
    }
    if let Some(changes) = &assessment.report.changes {
        return write_changes(f, changes);
    }
    for group in assessment.list_counted_findings() {
        write_group(f, &group)?;
    }
    let inherited = assessment.list_findings(Severity::Inherited);
    if !inherited.is_empty() {
        writeln!(f, "\n<details><summary>Inherited findings</summary>")?;
        (inherited.iter()).try_for_each(|group| write_group(f, group))?;
        writeln!(f, "\n</details>")?;
    }
    let rows = assessment.list_tool_rows();
    if !rows.is_empty() {
        writeln!(f, "\n<details><summary>Tools</summary>\n")?;
        writeln!(f, "| {} |", TOOL_COLUMNS.join(" | "))?;
        writeln!(f, "|---|--:|--:|--:|---|")?;
        for [name, calls, successes, tokens, reason] in &rows {
            let (name, reason) = (format_cell(name), format_cell(reason));
            writeln!(
                f,
                "| {name} | {calls} | {successes} | {tokens} | {reason} |"
            )?;
        }
        writeln!(f, "\n</details>")?;
    }
    Ok(())
}

/// Writes the changes that need a review as a table, and the others as a collapsed one.
fn write_changes(f: &mut Formatter<'_>, changes: &[Change]) -> fmt::Result {
    let (reviewed, others): (Vec<_>, Vec<_>) =
        (changes.iter()).partition(|change| change.rule.is_some() && !change.accepted);
    if !reviewed.is_empty() {
        write_change_table(f, &reviewed)?;
    }
    if !others.is_empty() {
        writeln!(
            f,
            "\n<details><summary>Other changes ({})</summary>",
            others.len()
        )?;
        write_change_table(f, &others)?;
        writeln!(f, "\n</details>")?;
    }
    Ok(())
}

fn write_change_table(f: &mut Formatter<'_>, changes: &[&Change]) -> fmt::Result {
    writeln!(
        f,
        "\n| Kind | Item | Path | Change | Witness |\n|---|---|---|---|---|"
    )?;
    for change in changes {
        let witness = change.format_witness().unwrap_or_default();
        let cells =
            [&change.item, &change.path, &change.message, &witness].map(|text| format_cell(text));
        writeln!(f, "| {} | {} |", change.get_label(), cells.join(" | "))?;
    }
    Ok(())
}

fn write_group(f: &mut Formatter<'_>, group: &FindingGroup) -> fmt::Result {
    let (status, scope) = (group.worst.get_status().as_str(), group.format_scope());
    let name = format_name(group.worst, format_code_span);
    writeln!(f, "\n### {status}: {name} ({scope})\n")?;
    // An indented code block has no fence that server text could close.
    let details = FindingDetails::full(group).to_string();
    details.lines().try_for_each(|line| writeln!(f, "  {line}"))
}

fn write_matrix(f: &mut Formatter<'_>, matrix: &Matrix) -> fmt::Result {
    if matrix.sections.is_empty() {
        return Ok(());
    }
    let columns = Vec::from_iter(matrix.columns.iter().map(|name| format_cell(name)));
    writeln!(f, "\n<details><summary>All checks</summary>\n")?;
    writeln!(f, "| Check | {} | Skip reason |", columns.join(" | "))?;
    writeln!(f, "|---|{}---|", "---|".repeat(columns.len()))?;
    for row in matrix.sections.iter().flat_map(|section| &section.rows) {
        write!(f, "| {} |", format_name(row.last, format_cell))?;
        for cell in &row.cells {
            match cell {
                Some(cell) if cell.severity >= Severity::Warn => {
                    write!(f, " **{}** |", cell.get_label())?;
                }
                Some(cell) => write!(f, " {} |", cell.get_label().replace('*', r"\*"))?,
                None => write!(f, "  |")?,
            }
        }
        let reason = row.get_skip_reason().unwrap_or_default();
        writeln!(f, " {} |", format_cell(reason))?;
    }
    if matrix.has_inherited_cell() {
        writeln!(f, "\n\\{INHERITED_LEGEND}")?;
    }
    writeln!(f, "\n</details>")
}

/// Formats the rule's id, linked to its clause, and the subject, which `format_text` escapes.
fn format_name(assessed: &AssessedCheck, format_text: fn(&str) -> String) -> String {
    let rule = match (assessed.check.id, assessed.check.spec.as_str()) {
        (id, "") => format!("`{id}`"),
        (id, spec) => format!("[`{id}`]({spec})"),
    };
    let name = format!("{rule} {}", format_text(&assessed.format_subject()));
    name.trim_end().to_owned()
}

/// Like [`format_code_span`], for a table, where `|` ends the cell even inside a code span. A renderer
/// that does not parse Markdown inside `<details>` would also interpret `<`.
fn format_cell(text: &str) -> String {
    format_code_span(&text.replace('|', "¦").replace('<', r"\u003c"))
}

/// Wraps untrusted `text` in a code span, where URLs and @mentions are not linked.
fn format_code_span(text: &str) -> String {
    match escape_line(text).replace('`', "'").trim() {
        "" => String::new(),
        text => format!("`{text}`"),
    }
}
