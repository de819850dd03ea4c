//! Reads commands from a pipe or a file.

use std::io::{self, BufRead, BufReader, ErrorKind};

use encoding_rs_io::DecodeReaderBytesBuilder;
use tokio::sync::mpsc;

use crate::transport::MAX_MESSAGE_BYTES;

/// Streams the lines of stdin, which is UTF-8, or UTF-16 with a byte order mark.
pub(super) fn read_stdin_lines() -> mpsc::Receiver<io::Result<String>> {
    let (sender, lines) = mpsc::channel(1);
    // A detached thread, because a blocking read on the runtime would delay exit.
    std::thread::spawn(move || {
        let decoder = DecodeReaderBytesBuilder::new()
            .utf8_passthru(true)
            .strip_bom(true)
            .build(io::stdin());
        let mut reader = BufReader::new(decoder);
        std::iter::from_fn(|| read_line(&mut reader).transpose())
            .try_for_each(|line| sender.blocking_send(line))
    });
    lines
}

fn read_line(reader: impl BufRead) -> io::Result<Option<String>> {
    let mut line = String::new();
    match reader
        .take(MAX_MESSAGE_BYTES as u64 + 1)
        .read_line(&mut line)?
    {
        0 => Ok(None),
        1..=MAX_MESSAGE_BYTES => Ok(Some(line.trim_end_matches(['\r', '\n']).to_owned())),
        _ => {
            let message = format!("it exceeds the limit of {MAX_MESSAGE_BYTES} bytes");
            Err(io::Error::new(ErrorKind::FileTooLarge, message))
        }
    }
}
