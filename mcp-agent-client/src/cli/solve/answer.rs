//! Writes an answer to stdout.

use std::io::{self, IsTerminal, Write};

use crate::agent::Answer;
use crate::report::escape::{escape_line, escape_text};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AnswerFormat {
    Json,
    Text,
    /// Text with line breaks escaped, so that each answer takes one line.
    Line,
}

pub(super) fn write_answer(
    answer: &Answer,
    format: AnswerFormat,
    output: &mut impl Write,
) -> io::Result<()> {
    let text = match format {
        AnswerFormat::Json => serde_json::to_string(answer)?,
        _ => answer.to_string(),
    };
    match format {
        _ if answer.as_number().is_some() => writeln!(output, "{text}"),
        AnswerFormat::Json if !io::stdout().is_terminal() => writeln!(output, "{text}"),
        AnswerFormat::Line => writeln!(output, "{}", escape_line(&text)),
        _ => writeln!(output, "{}", escape_text(&text)),
    }
}
