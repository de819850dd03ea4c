//! A task's console report: one line per check, then the totals.

use anyhow::{Result, ensure};
use clap::ValueEnum;

#[derive(Default)]
pub(crate) struct Checklist {
    passed_count: usize,
    failed_count: usize,
}

impl Checklist {
    pub(crate) fn start_section(&self, title: &str) {
        println!("\n{title}");
    }

    /// Prints and counts `outcome`: a summary if it passed, or the error if it failed.
    pub(crate) fn record_outcome(&mut self, label: &str, outcome: Result<String>) {
        match outcome {
            Ok(summary) => {
                self.passed_count += 1;
                println!("  ok    {label}: {summary}");
            }
            Err(error) => {
                self.failed_count += 1;
                let reason = format!("{error:#}").trim().replace('\n', "\n          ");
                println!("  FAIL  {label}: {reason}");
            }
        }
    }

    pub(crate) fn print_summary(self, task: &str) -> Result<()> {
        println!(
            "\n{task}: {} passed, {} failed",
            self.passed_count, self.failed_count
        );
        ensure!(self.failed_count == 0, "{task} failed");
        Ok(())
    }
}

/// Returns `selected`, or every part if `selected` is empty.
pub(crate) fn select_parts<Part: ValueEnum>(selected: &[Part]) -> &[Part] {
    if selected.is_empty() {
        Part::value_variants()
    } else {
        selected
    }
}

/// Formats the help text and the name of `part`.
pub(crate) fn describe_part(part: &impl ValueEnum) -> String {
    let value = part.to_possible_value().expect("no part is hidden");
    format!(
        "{} ({})",
        value.get_help().expect("each part is documented"),
        value.get_name()
    )
}
