//! Avoids searching a whole request for secrets to redact a log line, which costs more than serving it.
//!
//! A JSON body contains a secret only if one of its strings contains or names one. Member names and
//! most short values recur, so only the strings that have not occurred before are searched.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use shared_protocol::redact::{Redactor, find_closing_quote, is_secret_name};

use super::excerpt::ExcerptFormatter;
use super::stored::RawExchange;
use crate::layers::cache::Cache;

const MAX_PUBLIC_STRINGS: usize = 4096;
const MAX_FORMATTERS: usize = 256;
const MAX_LINES_PER_FORMATTER: usize = 16;
const MAX_STRING_BYTES: usize = 256;
const MAX_KEY_BYTES: usize = 4096;

/// Strings that neither contain nor name a secret.
type PublicStrings = Cache<Vec<u8>, (), MAX_PUBLIC_STRINGS>;

#[derive(Default)]
pub(super) struct FormatterCache {
    public_strings: Mutex<PublicStrings>,
    /// The formatters for bodies without secrets, by the credentials of the request.
    formatters: Mutex<Cache<Vec<u8>, Arc<CachedFormatter>, MAX_FORMATTERS>>,
}

struct CachedFormatter {
    formatter: ExcerptFormatter,
    lines: Mutex<Cache<String, String, MAX_LINES_PER_FORMATTER>>,
}

impl FormatterCache {
    /// Returns the client, the summary and the outcome as [`RawExchange::create_formatter`] masks them.
    pub(super) fn format_fields(&self, exchange: &RawExchange) -> [String; 3] {
        let fields = [&exchange.client, &exchange.summary, &exchange.outcome];
        let Some(key) = self.build_key(exchange) else {
            let formatter = exchange.create_formatter();
            return fields.map(|text| formatter.format_line(text));
        };
        let cached = self.formatters.lock().get(&key).cloned();
        let cached = cached.unwrap_or_else(|| {
            let (formatter, lines) = (exchange.create_formatter(), Mutex::default());
            let cached = Arc::new(CachedFormatter { formatter, lines });
            self.formatters.lock().insert(key, cached.clone());
            cached
        });
        let [client, summary] = [fields[0], fields[1]].map(|text| cached.format_line(text));
        [client, summary, cached.formatter.format_line(fields[2])]
    }

    /// Joins the URL, the credential headers and the session id with line feeds, which HTTP forbids in
    /// the first two. Returns `None` if the body may contain a secret.
    fn build_key(&self, exchange: &RawExchange) -> Option<Vec<u8>> {
        let mut rest = exchange.is_json_object.then_some(&*exchange.request.body)?;
        let strings = &mut self.public_strings.lock();
        while let Some(quote) = memchr::memchr(b'"', rest) {
            let end = find_closing_quote(rest, quote + 1, b'"');
            is_public(strings, &rest[quote + 1..end]).then_some(())?;
            rest = rest.get(end + 1..)?;
        }
        let mut key = Vec::with_capacity(128);
        let mut push_line = |part: &[u8]| {
            key.extend_from_slice(part);
            key.push(b'\n');
        };
        if let Some(head) = &exchange.request.head {
            push_line(head.url.as_deref().unwrap_or_default().as_bytes());
            for (name, value) in &head.headers {
                if !is_public(strings, name.as_ref()) {
                    push_line(name.as_ref());
                    push_line(value.as_bytes());
                }
            }
        }
        push_line(exchange.session.as_deref().unwrap_or_default().as_bytes());
        (key.len() <= MAX_KEY_BYTES).then_some(key)
    }
}

/// `content` is the text between the quotes of a JSON string.
fn is_public(public_strings: &mut MutexGuard<'_, PublicStrings>, content: &[u8]) -> bool {
    if public_strings.contains_key(content) {
        return true;
    }
    let text = String::from_utf8_lossy(content);
    let json = ["[\"", &text, "\"]"].concat();
    // A flag such as `--key` names the next item of an array.
    let is_flag = text.starts_with('-') && text.contains(char::is_alphabetic);
    let has_no_secret = || !is_secret_name(&text) && Redactor::default().redact(&json) == json;
    let is_public = !is_flag && MutexGuard::unlocked(public_strings, has_no_secret);
    if is_public && content.len() <= MAX_STRING_BYTES {
        public_strings.insert(content.to_vec(), ());
    }
    is_public
}

impl CachedFormatter {
    fn format_line(&self, text: &str) -> String {
        if let Some(line) = self.lines.lock().get(text) {
            return line.clone();
        }
        let line = self.formatter.format_line(text);
        if text.len() <= MAX_STRING_BYTES {
            self.lines.lock().insert(text.to_owned(), line.clone());
        }
        line
    }
}
