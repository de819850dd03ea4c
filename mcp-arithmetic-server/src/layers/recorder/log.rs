//! Formats an exchange for a terminal.

use std::fmt::Write;
use std::iter::repeat;

use shared_protocol::conformance::finding::Violation;

use super::formatter_cache::FormatterCache;
use super::stored::RawExchange;

pub(super) struct Log {
    pub write: Box<dyn Fn(&str) + Send + Sync>,
    formatters: FormatterCache,
}

impl Log {
    pub(super) fn new(write: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self {
            write: Box::new(write),
            formatters: FormatterCache::default(),
        }
    }

    /// Returns one line for the exchange, and two for each violation.
    pub(super) fn format_entry(
        &self,
        number: usize,
        exchange: &RawExchange,
        [client_violations, server_violations]: &[Vec<Violation>; 2],
    ) -> String {
        let [client, summary, outcome] = self.formatters.format_fields(exchange).map(escape_text);
        let time = humantime::format_rfc3339_millis(exchange.time).to_string();
        let time_of_day = time.get(11..23).unwrap_or_default();
        let mut text = String::with_capacity(256);
        // Writing to a `String` cannot fail.
        let _ = write!(text, "{time_of_day} #{number} {client}: {summary} -> ");
        let _ = match &exchange.head {
            Some(head) if outcome.is_empty() => write!(text, "{}", head.status),
            Some(head) => write!(text, "{} {outcome}", head.status),
            None if outcome.is_empty() => write!(text, "no reply"),
            None => write!(text, "{outcome}"),
        };
        let tenths_of_ms = (exchange.duration_us.unwrap_or_default() + 50) / 100;
        let _ = write!(text, " ({}.{} ms", tenths_of_ms / 10, tenths_of_ms % 10);
        text.extend(exchange.layers.iter().flat_map(|name| [", ", name]));
        text.push(')');
        let violations = (client_violations.iter().zip(repeat("")))
            .chain(server_violations.iter().zip(repeat("Server: ")));
        for (violation, prefix) in violations {
            let (rule, revision, finding) =
                (violation.rule, violation.revision, &violation.finding);
            let level = (rule.get_level(revision)).map_or_default(|level| level.to_string());
            let [expected, actual] =
                [&finding.expected, &finding.actual].map(|text| escape_text(text.clone()));
            let _ = write!(text, "\n    {prefix}{level} {}: ", rule.id);
            let _ = write!(text, "expected {expected}, got {actual}");
            let _ = write!(text, "\n    {} {}", rule.fix, rule.get_spec_url(revision));
        }
        text
    }
}

/// Escapes control characters, so that a client cannot move the cursor, add lines or reverse text.
fn escape_text(text: String) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text;
    }
    let escape_character = |character: char| match character {
        '"' | '\'' | '\\' => character.to_string(),
        _ => character.escape_debug().to_string(),
    };
    text.chars().map(escape_character).collect()
}
