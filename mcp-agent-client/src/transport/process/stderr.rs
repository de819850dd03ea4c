//! Retains the end of a server's stderr, and selects the lines that explain a crash.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use shared_protocol::redact::Redactor;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::ChildStderr;

use crate::text::truncate_text;
use crate::transport::{Direction, trace::Tracer};

const MAX_EXCERPT_LINES: usize = 20;
/// Much larger than an excerpt, so that a secret is redacted before truncation can split it.
const BUFFER_BYTES: usize = 64 << 10;
/// A longer line is traced in chunks.
const TRACED_LINE_BYTES: u64 = 1 << 20;

/// The tail of a server's stderr, readable while another task owns the process.
#[derive(Clone, Default)]
pub(crate) struct StderrTail {
    bytes: Arc<Mutex<VecDeque<u8>>>,
    listener: Arc<OnceLock<StderrListener>>,
    redactor: Redactor,
}

/// Receives each line of a server's stderr, which is not redacted.
pub(crate) type StderrListener = fn(&[u8]);

impl StderrTail {
    pub(super) fn new(redactor: Redactor) -> Self {
        Self {
            redactor,
            ..Self::default()
        }
    }

    /// Passes the lines so far, and every later line, to `listener`.
    pub(crate) fn set_listener(&self, listener: StderrListener) {
        let mut tail = self.bytes.lock();
        (tail
            .make_contiguous()
            .split_inclusive(|byte| *byte == b'\n'))
        .for_each(listener);
        self.listener.get_or_init(|| listener);
    }

    /// Returns about `max_bytes` of redacted text.
    pub(crate) fn format_excerpt(&self, max_bytes: usize) -> String {
        let text = String::from_utf8_lossy(self.bytes.lock().make_contiguous()).into_owned();
        select_lines(&self.redactor.redact(&text), max_bytes)
    }

    /// Returns the last line that names an error, redacted.
    pub(crate) fn find_error_line(&self, max_bytes: usize) -> Option<String> {
        let excerpt = self.format_excerpt(max_bytes);
        (excerpt.lines().rfind(|line| is_error_line(line))).map(str::to_owned)
    }

    /// Removes and returns the text so far, which is not redacted.
    pub(crate) fn take_text(&self) -> String {
        String::from_utf8_lossy(std::mem::take(&mut *self.bytes.lock()).make_contiguous())
            .into_owned()
    }

    /// A server blocks once its stderr pipe is full, so it is always read.
    pub(super) async fn drain_pipe(self, pipe: ChildStderr, tracer: Option<Tracer>) {
        let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
        while let Ok(1..) = (&mut pipe)
            .take(TRACED_LINE_BYTES)
            .read_until(b'\n', &mut line)
            .await
        {
            if let Some(tracer) = &tracer {
                tracer.record_bytes(Direction::Note, &line);
            }
            let mut tail = self.bytes.lock();
            if let Some(listener) = self.listener.get() {
                listener(&line);
            }
            tail.extend(line.drain(..));
            let excess = tail.len().saturating_sub(BUFFER_BYTES);
            tail.drain(..excess);
        }
    }
}

/// Returns the last lines of `text`, where Python names the error. Node.js, Go and Java name it
/// before the stack, so the last error line is included wherever it is.
fn select_lines(text: &str, max_bytes: usize) -> String {
    let max_line_bytes = max_bytes * 2 / 5;
    let lines = Vec::from_iter(text.trim_end().lines().map(|line| {
        let kept = &line[..line.floor_char_boundary(max_line_bytes)];
        truncate_text(line, kept.chars().count())
    }));
    let error_index = lines.iter().rposition(|line| is_error_line(line));
    let mut byte_count = error_index.map_or(0, |index| lines[index].len());
    let tail = (0..lines.len())
        .rev()
        .take(MAX_EXCERPT_LINES)
        .take_while(|&index| {
            byte_count += if Some(index) == error_index {
                1
            } else {
                lines[index].len() + 1
            };
            byte_count <= max_bytes
        });
    let start = tail.last().unwrap_or(lines.len());
    let tail = lines[start..].join("\n");
    match error_index {
        Some(index) if index + 1 < start => format!("{}\n…\n{tail}", lines[index]),
        Some(index) if index < start => format!("{}\n{tail}", lines[index]),
        _ => tail,
    }
}

/// Matches an unindented line such as `TypeError: …`, `Error [CODE]: …` or `panic: …`.
fn is_error_line(line: &str) -> bool {
    let first_word = line.split([':', ' ']).next().unwrap_or_default();
    let is_exception = first_word.ends_with("Error") || first_word.ends_with("Exception");
    is_exception || line.starts_with("panic: ") || line.starts_with("Caused by: ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_error_line_and_last_line_within_limit() {
        let (stack, detail) = (
            "    at load (/srv/index.js:1:1)\n".repeat(50),
            "é".repeat(900),
        );
        for (text, first, last) in [
            (
                format!("Error: no module\n{stack}\nNode.js v26\n"),
                "Error: no module\n…\n",
                "Node.js v26",
            ),
            (
                format!("Traceback\n{stack}KeyError: 'HOME'\n"),
                "    at load",
                "KeyError: 'HOME'",
            ),
            (format!("OSError: {detail}\n{detail}"), "OSError: é", "é…"),
        ] {
            let excerpt = select_lines(&text, 640);
            assert!(
                excerpt.starts_with(first) && excerpt.ends_with(last),
                "{excerpt}"
            );
            assert!(excerpt.len() <= 645, "{excerpt}");
        }
    }
}
