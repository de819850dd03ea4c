//! The excerpts of a run that accompany a finding.

use mcp_arithmetic_server::layers::Record;
use shared_protocol::conformance::finding::Evidence;

use super::run::ClientRun;
use crate::text::truncate_text;

const MAX_EVIDENCE_CHARS: usize = 800;

pub(super) fn build_exchange_evidence(run: &ClientRun, record: &Record) -> Evidence {
    let is_relevant = |(name, _): &&(String, String)| {
        name.starts_with("mcp-") || ["accept", "last-event-id"].contains(&name.as_str())
    };
    let (request_head, response_head) = record.http.as_ref().map_or_default(|http| {
        let headers = http.request_headers.iter().filter(is_relevant);
        let headers = String::from_iter(headers.map(|(name, value)| format!("{name}: {value}\n")));
        let status = http
            .status
            .map_or_default(|status| format!("HTTP {status}\n\n"));
        (format!("{} {}\n{headers}\n", http.verb, http.url), status)
    });
    Evidence {
        sent: format_excerpt(run, &(request_head + &record.request)),
        received: format_excerpt(run, &(response_head + &record.replies.join("\n"))),
    }
}

/// Builds evidence from the request whose reply was lost and from its repetition.
pub(super) fn build_repeat_evidence(run: &ClientRun, indexes: [usize; 2]) -> Option<Evidence> {
    let (lost, repeated) = (run.find_record(indexes[0])?, run.find_record(indexes[1])?);
    let [first, second, outcome] =
        [&lost.request, &repeated.request, &repeated.outcome].map(|text| format_excerpt(run, text));
    Some(Evidence {
        sent: format!("first: {first}\nagain: {second}"),
        received: format!("first: executed, and the reply was lost\nagain: {outcome}"),
    })
}

/// Redacts and truncates `text`.
pub(super) fn format_excerpt(run: &ClientRun, text: &str) -> String {
    let redacted = run.redactor.redact_values(text);
    truncate_text(redacted.trim_end(), MAX_EVIDENCE_CHARS).into_owned()
}

/// Builds evidence from the last request with a body, and the end of the client's stdout and stderr.
pub(super) fn build_output_evidence(run: &ClientRun) -> Evidence {
    let last = (run.records.iter()).rfind(|record| !record.request.is_empty());
    let mut evidence = last.map_or_default(|record| build_exchange_evidence(run, record));
    for (name, text) in [("stdout", &run.stdout.join("\n")), ("stderr", &run.stderr)] {
        let start = text.floor_char_boundary(text.len().saturating_sub(MAX_EVIDENCE_CHARS));
        if !text.is_empty() {
            evidence.received += &format!("\n\nEnd of the client's {name}:\n{}", &text[start..]);
        }
    }
    evidence.received = evidence.received.trim_start().to_owned();
    evidence
}
