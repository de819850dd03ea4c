//! Text and JSON output on stdout. All server text is escaped here.

use std::fmt::Write as _;
use std::io::{self, Write};

use anstyle::Style;
use serde::Serialize;

use crate::cli::error::CliError;
use crate::report::escape::{escape_line, escape_text};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

/// A buffer of human-readable output.
#[derive(Default)]
pub(super) struct TextOutput(String);

impl TextOutput {
    /// Starts an entry with a bold `name`, followed by the non-empty `annotations`.
    pub(super) fn add_heading<'a>(
        &mut self,
        name: &str,
        annotations: impl IntoIterator<Item = &'a str>,
    ) {
        if !self.0.is_empty() {
            self.0.push('\n');
        }
        write!(self.0, "{BOLD}{}{BOLD:#}", escape_line(name)).ok();
        let mut annotations = Vec::from_iter(annotations);
        annotations.retain(|annotation| !annotation.is_empty());
        if !annotations.is_empty() {
            let annotations = annotations.join(", ");
            write!(self.0, "  {DIM}{}{DIM:#}", escape_line(&annotations)).ok();
        }
        self.0.push('\n');
    }

    pub(super) fn add_text(&mut self, text: &str) {
        self.add_lines("", text);
    }

    pub(super) fn add_indented(&mut self, text: &str) {
        self.add_lines("  ", text);
    }

    /// Appends indented rows with aligned columns.
    pub(super) fn add_table<const N: usize>(
        &mut self,
        rows: impl IntoIterator<Item = [String; N]>,
    ) {
        /// Caps the padding, so that one long cell does not widen every row.
        const MAX_WIDTH: usize = 32;
        let escape_row = |row: [String; N]| row.map(|cell| escape_line(&cell).into_owned());
        let rows = Vec::from_iter(rows.into_iter().map(escape_row));
        let widths: [usize; N] = std::array::from_fn(|column| {
            let widths = rows.iter().map(|row| row[column].chars().count());
            widths.max().unwrap_or(0).min(MAX_WIDTH)
        });
        for row in rows {
            let cells = row.iter().zip(widths).filter(|(_, width)| *width > 0);
            let line = String::from_iter(cells.map(|(cell, width)| format!("  {cell:width$}")));
            self.0.extend([line.trim_end(), "\n"]);
        }
    }

    pub(super) fn print_text(self) -> Result<(), CliError> {
        Ok(anstream::stdout().lock().write_all(self.0.as_bytes())?)
    }

    /// Prints the buffer. If it is empty, prints a notice to stderr.
    pub(super) fn print_list(self, item_kind: &str) -> Result<(), CliError> {
        if self.0.is_empty() {
            writeln!(io::stderr(), "The server has no {item_kind}.").ok();
        }
        self.print_text()
    }

    fn add_lines(&mut self, indent: &str, text: &str) {
        for line in text.lines() {
            let indent = if line.is_empty() { "" } else { indent };
            self.0.extend([indent, &escape_text(line), "\n"]);
        }
    }
}

/// Returns the first paragraph of `description` as one line.
pub(super) fn summarize_description(description: Option<&str>) -> String {
    let lines = description.unwrap_or("").trim().lines().map(str::trim);
    let paragraph: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    paragraph.join(" ")
}

/// Prints `value` as one line of JSON. The control characters that JSON allows in strings are
/// escaped, which preserves the value.
pub(super) fn print_json(value: &impl Serialize) -> Result<(), CliError> {
    let json = serde_json::to_string(value).map_err(CliError::failed)?;
    // These cannot occur unescaped in a string, so they are whitespace in the server's raw JSON.
    let line = json.replace(['\n', '\r', '\t'], "");
    Ok(writeln!(io::stdout().lock(), "{}", escape_line(&line))?)
}
