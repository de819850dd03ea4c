//! The checks as a table: one row per rule and subject, and one column per target or, for a single target, per revision.

use std::collections::HashSet;

use super::assessment::{AssessedCheck, Assessment, Severity, label_targets};
use super::escape::escape_line;
use super::phrases::group_by_key;
use crate::text::truncate_text;

/// Explains the asterisk of [`AssessedCheck::get_label`].
pub(super) const INHERITED_LEGEND: &str = "* inherited from the SDK, and not counted";
const MAX_COLUMN_NAME_CHARACTERS: usize = 40;

pub(super) struct Matrix<'a> {
    pub columns: Vec<String>,
    pub sections: Vec<Section<'a>>,
}

pub(super) struct Section<'a> {
    pub name: &'a str,
    pub rows: Vec<Row<'a>>,
}

pub(super) struct Row<'a> {
    /// The rule's last check, which supplies the row's name, clause and link.
    pub last: &'a AssessedCheck,
    /// The most severe check of each column, or `None` if the rule does not apply.
    pub cells: Vec<Option<&'a AssessedCheck>>,
}

impl<'a> Matrix<'a> {
    pub(super) fn new(assessments: &'a [Assessment]) -> Self {
        let revisions = match assessments {
            [assessment] => Some(&assessment.report.revisions),
            _ => None,
        };
        let columns = match revisions {
            Some(revisions) => Vec::from_iter(revisions.iter().map(ToString::to_string)),
            None => list_target_names(assessments),
        };
        let checks = (assessments.iter().enumerate()).flat_map(|(target_index, assessment)| {
            assessment.checks.iter().map(move |assessed| {
                let column = revisions.map_or(Some(target_index), |revisions| {
                    (revisions.iter()).position(|revision| *revision == assessed.check.revision)
                });
                (column, assessed)
            })
        });
        let rules = group_by_key(checks, |(_, assessed)| assessed.get_key());
        let rows = (rules.iter()).map(|(_, checks)| Row::new(checks, columns.len()));
        let sections = group_by_key(rows, |row| {
            row.last.check.id.split('/').next().unwrap_or_default()
        });
        let sections = sections
            .into_iter()
            .map(|(name, rows)| Section { name, rows });
        Self {
            sections: sections.collect(),
            columns,
        }
    }

    pub(super) fn has_inherited_cell(&self) -> bool {
        let mut rows = self.sections.iter().flat_map(|section| &section.rows);
        rows.any(Row::has_inherited_cell)
    }
}

impl<'a> Row<'a> {
    /// Creates the row of one rule from its checks, each with its column index.
    fn new(checks: &[(Option<usize>, &'a AssessedCheck)], column_count: usize) -> Self {
        let mut cells: Vec<Option<&AssessedCheck>> = vec![None; column_count];
        for (column, assessed) in checks {
            if let Some(cell) = column.map(|column| &mut cells[column])
                && cell.is_none_or(|current| get_rank(current) < get_rank(assessed))
            {
                *cell = Some(assessed);
            }
        }
        let last = checks[checks.len() - 1].1;
        Self { last, cells }
    }

    pub(super) fn get_worst_cell(&self) -> Option<&'a AssessedCheck> {
        let cells = self.cells.iter().flatten().copied();
        cells.max_by_key(|cell| get_rank(cell))
    }

    /// Returns the highest severity in the row.
    pub(super) fn get_severity(&self) -> Severity {
        (self.get_worst_cell()).map_or(Severity::Skip, |cell| cell.severity)
    }

    /// Returns the last skip reason, if the rule was skipped in every column.
    pub(super) fn get_skip_reason(&self) -> Option<&str> {
        let worst = self.get_worst_cell()?;
        let reason = worst.check.reason.as_deref();
        reason.filter(|_| worst.severity == Severity::Skip)
    }

    pub(super) fn has_inherited_cell(&self) -> bool {
        (self.cells.iter().flatten()).any(|cell| cell.severity == Severity::Inherited)
    }
}

fn get_rank(assessed: &AssessedCheck) -> (Severity, Severity) {
    (assessed.severity, assessed.get_status())
}

/// Returns each target's label and short name: the server's name if all differ, and else the target.
pub(super) fn list_target_names(assessments: &[Assessment]) -> Vec<String> {
    let reports = assessments.iter().map(|assessment| &assessment.report);
    let servers = reports.clone().filter_map(|report| report.server.as_ref());
    let mut names = Vec::from_iter(servers.map(|server| server.name.trim()));
    if names.contains(&"") || HashSet::<&&str>::from_iter(&names).len() < assessments.len() {
        names = shorten_targets(&Vec::from_iter(reports.map(|report| &*report.target)));
    }
    let labeled = label_targets(assessments).zip(names);
    Vec::from_iter(labeled.map(|((label, _), name)| {
        label + &escape_line(&truncate_text(name, MAX_COLUMN_NAME_CHARACTERS))
    }))
}

/// Removes leading words and path segments from each long target, as long as the rest is distinct.
fn shorten_targets<'a>(targets: &[&'a str]) -> Vec<&'a str> {
    let shorten = |target: &'a str| {
        let mut name = target;
        while name.len() > MAX_COLUMN_NAME_CHARACTERS
            && let Some((_, rest)) = name.split_once([' ', '/', '\\', '?', '&'])
            && !(targets.iter()).any(|other| *other != target && other.ends_with(rest))
            && !rest.is_empty()
        {
            name = rest;
        }
        name
    };
    targets.iter().copied().map(shorten).collect()
}
