//! The clause, evidence and fix of one finding, as indented text. Markdown and JUnit embed it.

use std::fmt::{self, Display, Formatter};

use shared_protocol::conformance::finding::Finding;

use super::escape::escape_text;
use super::finding_group::FindingGroup;
use crate::text::truncate_text;

const MAX_CONCISE_TOOLS: usize = 5;
pub(super) const MAX_FULL_TOOLS: usize = 50;
const MAX_EVIDENCE_LINE_CHARACTERS: usize = 240;
const MAX_EVIDENCE_LINES: usize = 6;

pub(super) struct FindingDetails<'a> {
    pub group: &'a FindingGroup<'a>,
    /// Shortens the evidence, and shows it for the first example only.
    pub is_concise: bool,
}

impl<'a> FindingDetails<'a> {
    pub(super) fn full(group: &'a FindingGroup<'a>) -> Self {
        let is_concise = false;
        Self { group, is_concise }
    }
}

impl Display for FindingDetails<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { group, is_concise } = *self;
        let check = &group.worst.check;
        if !check.clause.is_empty() {
            writeln!(f, "  {}", check.clause)?;
        }
        let mut write_field = |label: &str, text: &str| {
            // Continuation lines are indented, so that server text cannot imitate a report line.
            let text = escape_text(text).replace('\n', "\n            ");
            writeln!(f, "  {label:10}{text}")
        };
        if let Some(location) = &check.location {
            write_field("at", location)?;
        }
        for (index, finding) in group.examples.iter().enumerate() {
            if is_concise && index > 0 {
                // The findings of one subject are separate assertions, each with its own expectation.
                if check.subject.is_some() {
                    write_field("expected", &finding.expected)?;
                    write_field("actual", &finding.actual)?;
                } else {
                    write_field("also", &shorten_evidence(&finding.actual))?;
                }
                continue;
            }
            let is_definition = finding.evidence.received.contains("/result/tools/");
            for (label, text) in list_finding_fields(finding) {
                match label {
                    // The request for the list says nothing about one tool's definition.
                    "sent" if is_concise && is_definition => {}
                    "sent" | "received" if is_concise => {
                        write_field(label, &shorten_evidence(text))?;
                    }
                    _ => write_field(label, text)?,
                }
            }
        }
        let tools = group.format_tools(match is_concise {
            true => MAX_CONCISE_TOOLS,
            false => MAX_FULL_TOOLS,
        });
        let sdk = check.inherited.as_ref().map(|sdk| format!("from {sdk}"));
        let fields = [
            ("affects", tools.as_deref()),
            ("inherited", sdk.as_deref()),
            ("fix", Some(check.fix)),
            ("spec", Some(&check.spec)),
            ("reproduce", group.worst.reproduce.as_deref()),
        ];
        (fields.into_iter())
            .filter_map(|(label, text)| Some((label, text.filter(|text| !text.is_empty())?)))
            .try_for_each(|(label, text)| write_field(label, text))
    }
}

/// Returns the label and text of each non-empty field of `finding`.
pub(super) fn list_finding_fields(finding: &Finding) -> impl Iterator<Item = (&'static str, &str)> {
    let fields = [
        ("expected", finding.expected.trim_end()),
        ("actual", finding.actual.trim_end()),
        ("sent", finding.evidence.sent.trim_end()),
        ("received", finding.evidence.received.trim_end()),
    ];
    fields.into_iter().filter(|(_, text)| !text.is_empty())
}

/// Joins an HTTP head into one line, truncates long lines, and omits the middle of a long text.
fn shorten_evidence(text: &str) -> String {
    let (head, body) = text.split_once("\n\n").unwrap_or((text, ""));
    let is_header = |line: &str| {
        let name = line.split_once(": ").map(|(name, _)| name);
        name.is_some_and(|name| name.chars().all(|c| c.is_ascii_lowercase() || c == '-'))
    };
    let text = match head.lines().skip(1).all(is_header) {
        true => &format!("{}\n{body}", head.replace('\n', " | ")),
        false => text,
    };
    let mut lines = Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty()));
    // The last lines of a process's output usually name the error.
    if lines.len() > MAX_EVIDENCE_LINES {
        lines.splice(2..lines.len() - (MAX_EVIDENCE_LINES - 3), ["…"]);
    }
    let lines = (lines.iter()).map(|line| truncate_text(line, MAX_EVIDENCE_LINE_CHARACTERS));
    Vec::from_iter(lines).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortens_http_head_and_keeps_end_of_output() {
        assert_eq!(
            shorten_evidence("POST /mcp\norigin: x\nmcp-name: y\n\n{}"),
            "POST /mcp | origin: x | mcp-name: y\n{}"
        );
        assert_eq!(
            shorten_evidence("1\n2\n3\n4\n5\n6\n7\nKeyError"),
            "1\n2\n…\n6\n7\nKeyError"
        );
    }
}
