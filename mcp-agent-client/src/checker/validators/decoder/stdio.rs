//! Decodes the lines of a server's stdout.

use std::fmt::Display;

use serde::de::IgnoredAny;
use serde_json::Deserializer;
use serde_json::value::RawValue;
use shared_protocol::conformance::rules::stdio::{ONE_LINE, ONLY_MESSAGES};
use shared_protocol::transcript::StreamEnd;

use super::{Decoder, is_json};
use crate::checker::message::ParseError;
use crate::checker::validators::prelude::*;

impl Decoder {
    pub(super) fn decode_line(&mut self, line: &[u8]) {
        if !self.count_received(line.len()) {
            return;
        }
        // The encoding of a banner is not a second violation.
        let line = match line.contains(&b'"') || !self.partial_message.is_empty() {
            true => self.decode_utf8(None, line),
            false => String::from_utf8_lossy(line),
        };
        let parsed = self.parse_message(&line);
        let is_complete = parsed.as_ref().is_ok_and(|payload| is_message(payload));
        if !self.partial_message.is_empty() && !is_complete {
            return self.continue_message(&line);
        }
        self.flush_partial_message();
        match parsed {
            Ok(payload) if is_complete => {
                self.report_blank_line();
                self.reporter.record_pass(&ONLY_MESSAGES);
                self.reporter.record_pass(&ONE_LINE);
                self.accept_payload(None, payload);
            }
            Err(ParseError::Json(error)) if error.is_eof() && line.starts_with(['{', '[']) => {
                self.partial_message.push_str(&line);
            }
            _ if line.trim().is_empty() => self.has_blank_line = true,
            Err(error) if is_json(&line) => self.skip_oversized(None, &error),
            _ => self.recover_messages(&line),
        }
    }

    pub(super) fn end_stdout(&mut self, end: &StreamEnd) {
        if let StreamEnd::Failed(message) | StreamEnd::TooLarge(message) = end {
            self.stop_decoding(message);
        }
        self.flush_partial_message();
        self.report_blank_line();
        self.is_stream_closed = true;
    }

    fn continue_message(&mut self, line: &str) {
        self.partial_message.extend(["\n", line]);
        // An indented line does not end a message, and parsing after each would take quadratic time.
        if line.starts_with([' ', '\t']) || !line.trim_end().ends_with(['}', ']']) {
            return;
        }
        let text = std::mem::take(&mut self.partial_message);
        match self.parse_message(&text) {
            Ok(payload) if is_message(&payload) => {
                let actual = "a message with embedded newlines";
                self.record_failure(&ONE_LINE, None, text, "one line", actual);
                self.accept_payload(None, payload);
            }
            Err(ParseError::Json(error)) if error.is_eof() => self.partial_message = text,
            Err(error @ ParseError::TooLarge(_)) => self.skip_oversized(None, &error),
            _ => self.recover_messages(&text),
        }
    }

    fn flush_partial_message(&mut self) {
        let text = std::mem::take(&mut self.partial_message);
        if !text.is_empty() {
            self.recover_messages(&text);
        }
    }

    /// Reports `text` as not being one message, and accepts the messages in it to avoid timeouts.
    fn recover_messages(&mut self, text: &str) {
        let start = text.find("{\"").unwrap_or(text.len());
        let messages: Vec<_> = Deserializer::from_str(&text[start..])
            .into_iter::<&RawValue>()
            .map_while(|json| self.parse_message(json.ok()?.get()).ok())
            .filter(|payload| is_message(payload))
            .collect();
        if messages.len() > 1 && start == 0 {
            let actual = "several messages on one line";
            self.record_failure(&ONE_LINE, None, text, "one message per line", actual);
        } else if messages.is_empty()
            && text[start..].contains("\"jsonrpc\"")
            && let Err(error) = serde_json::from_str::<IgnoredAny>(&text[start..])
        {
            self.report_invalid_message(text, &error);
        } else {
            let end = if messages.is_empty() {
                text.len()
            } else {
                start
            };
            let stray_text = Some(&text[..end]).filter(|prefix| !prefix.is_empty());
            let actual = format_args!("other output: {}", stray_text.unwrap_or(text));
            self.report_stray_output(text, actual);
        }
        for payload in messages {
            self.accept_payload(None, payload);
        }
    }

    /// Reports a message that is not valid JSON, and ends the wait of the request that it answers.
    fn report_invalid_message(&mut self, text: &str, error: &serde_json::Error) {
        let has_id = |open: &&Exchange| {
            let mut values = text.split("\"id\":").skip(1);
            let id = open.request()["id"].to_string();
            values.any(|value| value.split([',', '}']).next().map(str::trim) == Some(&id))
        };
        let index = self.iter_open().find(has_id).map(|open| open.index);
        // The position differs between messages that have the same defect.
        let reason = error.to_string();
        let actual = format_args!(
            "invalid JSON: {}",
            reason.split(" at line ").next().unwrap_or_default()
        );
        self.record_failure(&ONLY_MESSAGES, index, text, "a JSON-RPC message", actual);
        if index.is_some() || text.starts_with("{\"jsonrpc\"") {
            self.mark_unreadable(index, Skip::from_failed_rule(&ONLY_MESSAGES));
        }
    }

    fn report_blank_line(&mut self) {
        if std::mem::take(&mut self.has_blank_line) {
            self.report_stray_output("", "a blank line");
        }
    }

    /// Reports only the first such output, because all of it has one cause: logging to stdout.
    fn report_stray_output(&self, text: &str, actual: impl Display) {
        if !self.reporter.has_failed(&ONLY_MESSAGES) {
            self.record_failure(&ONLY_MESSAGES, None, text, "a JSON-RPC message", actual);
        }
    }
}

/// Distinguishes a message, even an invalid one, from a log line in JSON format.
fn is_message(value: &Value) -> bool {
    let has_member = |name| value.get(name).is_some();
    match value {
        Value::Array(batch) => batch.iter().all(is_message),
        _ => {
            has_member("jsonrpc")
                || has_member("id") && ["result", "error", "method"].into_iter().any(has_member)
                || value["error"]["code"].is_i64() && get_members(value).count() == 1
                || get_text(&value["method"]).starts_with("notifications/")
        }
    }
}
