//! Redacts and truncates the text of one exchange.

use http::HeaderMap;
use shared_protocol::conformance::finding::Finding;
use shared_protocol::redact::{MASK, Redactor, find_in_url, is_public_header, is_secret_name};
use shared_protocol::transcript::RequestHead;

pub(super) const MAX_EXCERPT_BYTES: usize = 16 * 1024;
const MAX_LINE_BYTES: usize = 200;

/// Masks the secrets of one request wherever they occur in its exchange.
#[derive(Clone, Default)]
pub(super) struct ExcerptFormatter(Redactor);

impl ExcerptFormatter {
    pub(super) fn new(
        known_secrets: &Redactor,
        head: Option<&RequestHead>,
        session: Option<&str>,
        body: &[u8],
    ) -> Self {
        let redactor = known_secrets.create_child();
        if let Some(head) = head {
            for (name, value) in &head.headers {
                if is_secret_name(name.as_str()) {
                    redactor.add_header(name, value);
                }
            }
            let url = head.url.as_deref().unwrap_or_default();
            if let Some(query_start) = url.find('?') {
                redactor.add_secrets(&find_in_url(&url[query_start..]));
            }
        }
        redactor.add_message(&String::from_utf8_lossy(body));
        redactor.add_value(session.unwrap_or_default());
        Self(redactor)
    }

    pub(super) fn format_message(&self, message: &[u8]) -> String {
        (self.0).redact_excerpt(&String::from_utf8_lossy(message), MAX_EXCERPT_BYTES)
    }

    pub(super) fn format_line(&self, text: &str) -> String {
        self.0.redact_excerpt(text, MAX_LINE_BYTES)
    }

    /// Also removes the evidence, because the record of the exchange shows it.
    pub(super) fn format_finding(&self, finding: &mut Finding) {
        let [expected, actual] = [&finding.expected, &finding.actual];
        *finding = Finding::new(self.format_line(expected), self.format_line(actual));
    }

    pub(super) fn format_headers(&self, headers: &HeaderMap) -> Vec<(String, String)> {
        let formatted = headers.iter().map(|(name, value)| {
            let value = match is_public_header(name.as_str()) {
                true => self.format_line(&self.0.redact_header(name, value)),
                false => MASK.to_owned(),
            };
            (self.format_line(name.as_str()), value)
        });
        formatted.collect()
    }
}
