//! Presents the coverage and the catalog size. Each text is escaped for display.

use std::cmp::{Ordering, Reverse};
use std::collections::HashMap;

use super::assessment::Assessment;
use super::coverage::{CoverageGap, ToolCoverage};
use super::escape::escape_line;
use super::phrases::{append_hint, format_count, format_number, group_by_key, join_names};
use crate::text::truncate_text;

const MAX_LISTED_TOOLS: usize = 3;
const MAX_LISTED_REASONS: usize = 3;
const MAX_REASON_CHARACTERS: usize = 100;
const MAX_LISTED_REQUIREMENTS: usize = 10;

/// The column titles of [`Assessment::list_tool_rows`].
pub(super) const TOOL_COLUMNS: [&str; 5] = ["tool", "calls", "successes", "tokens", "reason"];

impl Assessment {
    /// Summarizes how many tools had a successful call, and why the others had none.
    pub(super) fn describe_coverage(&self) -> Option<String> {
        let tools = self.report.coverage.as_ref()?.tools.iter();
        let tools = Vec::from_iter(tools.filter(|tool| tool.gap != Some(CoverageGap::NotListed)));
        if tools.is_empty() {
            return Some("no tool was listed".to_owned());
        }
        let called_count = tools.iter().filter(|tool| tool.calls > 0).count();
        let unsuccessful = Vec::from_iter(tools.iter().filter(|tool| tool.successes == 0));
        let (called, total) = (
            format_number(called_count),
            format_count(tools.len(), "tool"),
        );
        let mut parts = vec![format!("{called} of {total} called")];
        if called_count > 0 {
            let success_count = format_number(tools.len() - unsuccessful.len());
            parts[0] += &format!(", {success_count} successfully");
        }
        let mut groups = group_by_key(unsuccessful, |tool| (tool.calls > 0, tool.gap));
        groups.sort_by_key(|(_, tools)| Reverse(tools.len()));
        for ((is_called, gap), tools) in groups.iter().take(MAX_LISTED_REASONS) {
            let part = if *is_called {
                let names = Vec::from_iter(tools.iter().map(|tool| &tool.name));
                format!("No success for {}", join_names(&names, MAX_LISTED_TOOLS))
            } else {
                let (count, reason) = (format_number(tools.len()), get_reason(tools[0]));
                let is_shared = tools.iter().all(|tool| get_reason(tool) == reason);
                let separator = if is_shared { ":" } else { ", for example:" };
                let reason = truncate_text(reason, MAX_REASON_CHARACTERS);
                format!("{count} not called{separator} {reason}")
            };
            parts.push(append_hint(part, self.get_coverage_hint(*gap)));
        }
        let others = groups.iter().skip(MAX_LISTED_REASONS);
        if let count @ 1.. = others.map(|(_, tools)| tools.len()).sum() {
            let part = format!("{} more without a success", format_number(count));
            parts.push(append_hint(part, self.hints.verbose));
        }
        Some(escape_line(&parts.join(". ")).into_owned())
    }

    pub(super) fn describe_catalog(&self) -> Option<String> {
        let catalog = self.report.catalog.as_ref()?;
        let mut text = format!(
            "about {} in {}",
            format_count(catalog.tokens, "token"),
            format_count(catalog.tools.len(), "tool")
        );
        if let Some(previous) = catalog.previous_tokens {
            let difference = format_number(catalog.tokens.abs_diff(previous));
            return Some(match catalog.tokens.cmp(&previous) {
                Ordering::Equal => format!("{text}, as before"),
                Ordering::Greater => format!("{text}, {difference} more than before"),
                Ordering::Less => format!("{text}, {difference} fewer than before"),
            });
        }
        let largest = catalog.tools.iter().max_by_key(|tool| tool.tokens)?;
        if catalog.tools.len() > 1 {
            let name = join_names(&[&largest.name], 1);
            let size = format_number(largest.tokens);
            text += &format!("; the largest is {name} ({size})");
        }
        Some(escape_line(&text).into_owned())
    }

    /// Describes the required tools that had no successful call, with one text per reason.
    pub(super) fn describe_unmet_requirements(&self) -> Vec<String> {
        let describe_tools = |tools: &[&ToolCoverage]| {
            let noun = if tools.len() == 1 { "tool" } else { "tools" };
            let names = Vec::from_iter(tools.iter().map(|tool| &tool.name));
            let names = join_names(&names, MAX_LISTED_REQUIREMENTS);
            format!("no successful call of the required {noun} {names}")
        };
        let groups = group_by_key(self.list_unmet_requirements(), |tool| get_reason(tool));
        let (listed, others) = groups.split_at(groups.len().min(MAX_LISTED_REQUIREMENTS));
        let mut lines = Vec::from_iter(listed.iter().map(|(reason, tools)| {
            let line = format!("{}: {reason}", describe_tools(tools));
            append_hint(line, self.get_coverage_hint(tools[0].gap))
        }));
        let others = Vec::from_iter(others.iter().flat_map(|(_, tools)| tools).copied());
        if !others.is_empty() {
            lines.push(append_hint(describe_tools(&others), self.hints.verbose));
        }
        lines
    }

    fn get_coverage_hint(&self, gap: Option<CoverageGap>) -> &'static str {
        let entry = (self.hints.coverage.iter()).find(|(other, _)| Some(*other) == gap);
        entry.map_or("", |(_, hint)| hint)
    }

    /// Returns one row of [`TOOL_COLUMNS`] per tool. An unknown value is empty.
    pub(super) fn list_tool_rows(&self) -> Vec<[String; 5]> {
        let sizes = (self.report.catalog.iter()).flat_map(|catalog| &catalog.tools);
        let tokens: HashMap<_, _> = sizes
            .clone()
            .map(|tool| (&tool.name, tool.tokens))
            .collect();
        let build_row = |name: &String, coverage: Option<&ToolCoverage>| {
            let reason = coverage.and_then(|tool| tool.reason.as_deref());
            [
                escape_line(name).into_owned(),
                coverage.map_or_default(|tool| format_number(tool.calls)),
                coverage.map_or_default(|tool| format_number(tool.successes)),
                tokens.get(name).copied().map_or_default(format_number),
                escape_line(reason.unwrap_or_default()).into_owned(),
            ]
        };
        match &self.report.coverage {
            Some(coverage) => {
                let tools = coverage.tools.iter();
                tools
                    .map(|tool| build_row(&tool.name, Some(tool)))
                    .collect()
            }
            None if self.report.changes.is_some() => Vec::new(),
            None => sizes.map(|tool| build_row(&tool.name, None)).collect(),
        }
    }
}

fn get_reason(tool: &ToolCoverage) -> &str {
    tool.reason.as_deref().unwrap_or("no reason was recorded")
}
