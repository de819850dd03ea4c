//! Reads lines from stdin, in UTF-8 or UTF-16 and with any line ending.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use futures_util::{Stream, StreamExt, stream};
use tokio::sync::mpsc;

use crate::agent::Expression;

pub(super) struct Line {
    /// One-based, counting blank lines.
    pub number: usize,
    pub task: Result<String, &'static str>,
    /// Set if no further input was available, so the writer may be blocked on this line's answer.
    pub is_last_in_batch: bool,
}

/// Returns the non-blank lines of stdin.
pub(super) fn read_stdin_lines() -> impl Stream<Item = io::Result<Line>> {
    // Lines are sent in batches, because waking a thread costs more than solving a line.
    let (sender, mut receiver) = mpsc::channel(1);
    // A detached thread, because runtime shutdown would wait for an uncancellable read in the blocking pool.
    std::thread::spawn(move || {
        let mut input = DecodeReaderBytesBuilder::new()
            .strip_bom(true)
            .utf8_passthru(true)
            .build(io::stdin());
        let mut splitter = LineSplitter::default();
        let mut chunk = [0; 8 << 10];
        loop {
            let outcome = input.read(&mut chunk);
            let is_last = !matches!(outcome, Ok(1..));
            let batch = match outcome {
                Ok(0) => Vec::from_iter(splitter.end_line().map(Ok)),
                Ok(length) => {
                    Vec::from_iter(splitter.push_chunk(&chunk[..length]).into_iter().map(Ok))
                }
                Err(error) => vec![Err(error)],
            };
            if sender.blocking_send(batch).is_err() || is_last {
                return;
            }
        }
    });
    stream::poll_fn(move |context| receiver.poll_recv(context)).flat_map(stream::iter)
}

/// Splits at LF, CRLF or CR. Buffers at most `Expression::MAX_BYTES + 1` bytes of a line.
#[derive(Default)]
struct LineSplitter {
    line: Vec<u8>,
    line_count: usize,
    previous_byte: u8,
}

impl LineSplitter {
    fn push_chunk(&mut self, chunk: &[u8]) -> Vec<Line> {
        let mut lines = Vec::new();
        for &byte in chunk {
            match (std::mem::replace(&mut self.previous_byte, byte), byte) {
                (b'\r', b'\n') => {}
                (_, b'\r' | b'\n') => lines.extend(self.end_line()),
                _ if self.line.len() <= Expression::MAX_BYTES => self.line.push(byte),
                _ => {}
            }
        }
        if let Some(line) = lines.last_mut() {
            line.is_last_in_batch = true;
        }
        lines
    }

    fn end_line(&mut self) -> Option<Line> {
        self.line_count += 1;
        let line = std::mem::take(&mut self.line);
        let task = match line.len() > Expression::MAX_BYTES {
            true => Err("the line exceeds the limit of 64 KiB"),
            false => String::from_utf8(line)
                .map_err(|_| "the line is not valid UTF-8; save the file as UTF-8"),
        };
        let is_blank = task.as_ref().is_ok_and(|task| task.trim().is_empty());
        (!is_blank).then_some(Line {
            number: self.line_count,
            task,
            is_last_in_batch: false,
        })
    }
}
