//! The text format: the findings, then a summary that ends with the verdict.

use std::cmp::Reverse;
use std::fmt::{self, Display, Formatter};

use anstyle::{AnsiColor, Style};

use super::assessment::{AssessedCheck, Assessment, Severity, label_targets};
use super::change::{Change, ChangeKind};
use super::details::FindingDetails;
use super::escape::escape_line;
use super::finding_group::FindingGroup;
use super::matrix::{INHERITED_LEGEND, Matrix, Row};
use super::phrases::{append_hint, format_count};
use super::summary::describe_overall_verdict;
use super::tool_summary::TOOL_COLUMNS;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const CELL_WIDTH: usize = 6;
const KIND_WIDTH: usize = 11;
const MAX_CONCISE_NOTES: usize = 3;

pub(super) struct TextReport<'a> {
    pub assessments: &'a [Assessment],
    pub is_colored: bool,
}

impl Display for TextReport<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (label, assessment) in label_targets(self.assessments) {
            let indent = " ".repeat(label.len());
            let title = self.apply_style(BOLD, &(label + &escape_line(&assessment.report.target)));
            writeln!(f, "{title}")?;
            if let description = assessment.describe_target()
                && !description.is_empty()
            {
                writeln!(f, "{indent}{description}")?;
            }
        }
        let matrix = Matrix::new(self.assessments);
        if self.is_verbose() {
            self.write_tree(f, &matrix)?;
            self.write_tool_tables(f)?;
        }
        self.write_findings(f)?;
        for (label, assessment) in label_targets(self.assessments) {
            self.write_changes(
                f,
                &label,
                assessment.report.changes.as_deref().unwrap_or_default(),
            )?;
        }
        if self.is_comparison() {
            self.write_comparison(f, &matrix)?;
        }
        for (label, assessment) in label_targets(self.assessments) {
            writeln!(f)?;
            self.write_summary(f, &label, assessment)?;
        }
        if self.is_comparison() {
            let has_passed = self.assessments.iter().all(Assessment::has_passed);
            let verdict = describe_overall_verdict(self.assessments);
            writeln!(f, "\n{}", self.format_verdict(has_passed, &verdict))?;
        }
        Ok(())
    }
}

impl TextReport<'_> {
    fn is_verbose(&self) -> bool {
        (self.assessments.iter()).any(|assessment| assessment.is_verbose)
    }

    fn is_comparison(&self) -> bool {
        self.assessments.len() > 1
    }

    fn write_tree(&self, f: &mut Formatter<'_>, matrix: &Matrix) -> fmt::Result {
        for section in &matrix.sections {
            writeln!(f, "\n{}", self.apply_style(BOLD, section.name))?;
            self.write_rows(f, &Vec::from_iter(&section.rows))?;
        }
        Ok(())
    }

    /// Writes the rules with a counted finding in some target, worst first.
    fn write_comparison(&self, f: &mut Formatter<'_>, matrix: &Matrix) -> fmt::Result {
        let rows = matrix.sections.iter().flat_map(|section| &section.rows);
        let mut rows = Vec::from_iter(rows.filter(|row| row.get_severity() >= Severity::Warn));
        rows.sort_by_key(|row| Reverse(row.get_severity()));
        if !rows.is_empty() {
            writeln!(f)?;
            self.write_rows(f, &rows)?;
        }
        Ok(())
    }

    fn write_rows(&self, f: &mut Formatter<'_>, rows: &[&Row]) -> fmt::Result {
        if self.is_comparison() {
            let labels = label_targets(self.assessments);
            let header = String::from_iter(labels.map(|(label, _)| format!("{label:CELL_WIDTH$}")));
            writeln!(f, "  {}", self.apply_style(DIM, header.trim_end()))?;
        }
        for row in rows {
            let cells = match self.is_comparison() {
                true => String::from_iter(row.cells.iter().map(|cell| self.format_cell(*cell))),
                false => self.format_cell(row.get_worst_cell()),
            };
            let id = row.last.format_name();
            let name = match row.get_skip_reason().filter(|_| !self.is_comparison()) {
                Some(reason) => self.apply_style(DIM, &format!("{id}: {}", escape_line(reason))),
                None => id,
            };
            writeln!(f, "  {cells}{name}")?;
        }
        if rows.iter().any(|row| row.has_inherited_cell()) {
            writeln!(f, "  {}", self.apply_style(DIM, INHERITED_LEGEND))?;
        }
        Ok(())
    }

    fn write_tool_tables(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (label, assessment) in label_targets(self.assessments) {
            let rows = assessment.list_tool_rows();
            if !rows.is_empty() {
                writeln!(f, "\n{}", self.apply_style(BOLD, &(label + "coverage")))?;
                let header = TOOL_COLUMNS.map(str::to_owned);
                for [name, calls, successes, tokens, reason] in [&header].into_iter().chain(&rows) {
                    let reason = match reason.as_str() {
                        "" => String::new(),
                        _ => self.apply_style(DIM, &format!(": {reason}")),
                    };
                    writeln!(f, "  {calls:>5} {successes:>9} {tokens:>7}  {name}{reason}")?;
                }
            }
        }
        Ok(())
    }

    fn write_findings(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let is_concise = !self.is_verbose();
        let mut findings = Vec::new();
        for (label, assessment) in label_targets(self.assessments) {
            if is_concise && assessment.report.changes.is_some() {
                continue;
            }
            let mut groups = assessment.list_counted_findings();
            if !is_concise {
                groups.extend(assessment.list_findings(Severity::Inherited));
            }
            findings.extend(groups.into_iter().map(|group| (label.clone(), group)));
        }
        findings.sort_by_key(|(_, group)| Reverse(group.worst.severity));
        // After the long tree, a terminal shows the end of the output.
        if !is_concise {
            findings.reverse();
        }
        for (label, group) in &findings {
            let (status, scope) = (self.format_status(group), group.format_scope());
            let id = self.apply_style(BOLD, &group.worst.format_name());
            writeln!(f, "\n{label}{status} {id} ({scope})")?;
            FindingDetails { group, is_concise }.fmt(f)?;
        }
        Ok(())
    }

    fn write_changes(&self, f: &mut Formatter<'_>, label: &str, changes: &[Change]) -> fmt::Result {
        if !changes.is_empty() {
            writeln!(f)?;
        }
        for change in changes {
            let style = get_style(match change.kind {
                _ if change.accepted => Severity::Known,
                ChangeKind::Breaking => Severity::Fail,
                ChangeKind::Risky | ChangeKind::Undecided => Severity::Warn,
                ChangeKind::Compatible => Severity::Pass,
            });
            let kind = self.apply_style(style, &format!("{:KIND_WIDTH$}", change.get_label()));
            let subject = self.apply_style(BOLD, &escape_line(&change.format_subject()));
            let rule =
                (change.rule).map_or_default(|id| self.apply_style(DIM, &format!(" ({id})")));
            writeln!(
                f,
                "{label}{kind}{subject}: {}{rule}",
                escape_line(&change.message)
            )?;
            if let Some(witness) = change.format_witness() {
                writeln!(
                    f,
                    "{label}{:KIND_WIDTH$}witness {}",
                    "",
                    escape_line(&witness)
                )?;
            }
        }
        Ok(())
    }

    fn write_summary(
        &self,
        f: &mut Formatter<'_>,
        label: &str,
        assessment: &Assessment,
    ) -> fmt::Result {
        let notes = assessment.list_notes();
        let shown_count = match assessment.is_verbose || notes.len() <= MAX_CONCISE_NOTES + 1 {
            true => notes.len(),
            false => MAX_CONCISE_NOTES,
        };
        for note in &notes[..shown_count] {
            writeln!(f, "{label}note: {note}")?;
        }
        if let omitted_count @ 1.. = notes.len() - shown_count {
            let text = format!("and {}", format_count(omitted_count, "more note"));
            let text = append_hint(text, assessment.hints.verbose);
            writeln!(f, "{label}note: {text}")?;
        }
        for failure in assessment.list_run_failures() {
            let status = self.apply_style(get_style(Severity::Fail), Severity::Fail.as_str());
            writeln!(f, "{label}{status} {failure}")?;
        }
        // In a comparison, the table has the line of each finding.
        if !self.is_comparison() && assessment.report.changes.is_none() {
            for group in assessment.list_counted_findings() {
                let (status, id) = (self.format_status(&group), group.worst.format_name());
                writeln!(f, "{status} {id}: {}", format_summary_line(&group))?;
            }
        }
        for (name, text) in assessment.list_summary_lines() {
            writeln!(f, "{label}{} {text}", self.apply_style(BOLD, name))?;
        }
        let verdict = self.format_verdict(assessment.has_passed(), assessment.describe_verdict());
        let (counts, duration_ms) = (assessment.format_counts(), assessment.report.duration_ms);
        write!(f, "{label}{verdict} ({counts}) in {duration_ms} ms")?;
        match self.is_comparison() {
            true => writeln!(f, ": {}", escape_line(&assessment.report.target)),
            false => writeln!(f),
        }
    }

    fn format_cell(&self, cell: Option<&AssessedCheck>) -> String {
        let style = cell.map_or(Style::new(), |assessed| get_style(assessed.severity));
        let label = cell.map_or("-", AssessedCheck::get_label);
        self.apply_style(style, &format!("{label:CELL_WIDTH$}"))
    }

    fn format_status(&self, FindingGroup { worst, .. }: &FindingGroup) -> String {
        self.apply_style(get_style(worst.severity), worst.get_status().as_str())
    }

    fn format_verdict(&self, has_passed: bool, text: &str) -> String {
        let severity = match has_passed {
            true => Severity::Pass,
            false => Severity::Fail,
        };
        self.apply_style(get_style(severity).bold(), text)
    }

    fn apply_style(&self, style: Style, text: &str) -> String {
        let style = if self.is_colored { style } else { Style::new() };
        format!("{style}{text}{style:#}")
    }
}

/// Formats what the peer did, the number of affected tools and the SDK as one line.
fn format_summary_line(group: &FindingGroup) -> String {
    let mut line = group.format_headline();
    match group.tools[..] {
        [] => {}
        [tool] if line.contains(tool) => {}
        [_] => line += &format!(" ({})", group.format_tools(1).unwrap_or_default()),
        _ => line += &format!(" ({})", format_count(group.tools.len(), "tool")),
    }
    if let Some(location) = &group.worst.check.location {
        line += &format!(" (at {location})");
    }
    if let Some(sdk) = &group.worst.check.inherited {
        line += &format!(" (inherited from {sdk})");
    }
    escape_line(&line).into_owned()
}

fn get_style(severity: Severity) -> Style {
    match severity {
        Severity::Skip => DIM,
        Severity::Pass => AnsiColor::Green.on_default(),
        Severity::Known | Severity::Inherited => AnsiColor::Cyan.on_default(),
        Severity::Warn => AnsiColor::Yellow.on_default(),
        Severity::Fail => AnsiColor::Red.on_default().bold(),
    }
}
