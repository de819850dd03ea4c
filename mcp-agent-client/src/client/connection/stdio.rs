//! Runs a child process or the embedded server for the lifetime of a connection.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{Connection, Writer};
use crate::client::{Error, ErrorKind, context::ClientContext};
use crate::transport::{LineReader, LineWriter, MAX_MESSAGE_BYTES, Process, StdioTransport};

/// How long stdout is read after the server exits, since a descendant may keep the pipe open.
const FINAL_OUTPUT_TIMEOUT: Duration = Duration::from_millis(500);
const LINES_PER_WRITE: usize = 256;

impl Connection {
    pub(super) fn start_stdio(context: &Arc<ClientContext>) -> Result<Arc<Self>, Error> {
        let options = &context.options;
        let transport = StdioTransport::start(&options.target, options.settings.trace.clone())?;
        let (reader, process) = (transport.reader, transport.process);
        if let Some(listener) = options.handlers.stderr {
            process.stderr_tail().set_listener(listener);
        }
        let (stdin, queue) = mpsc::unbounded_channel();
        let connection = Self::new(context, Writer::Stdio(stdin, process.stderr_tail()));
        let closed = connection.closed.clone();
        tokio::spawn(write_lines(transport.writer, queue, closed));
        let supervising = connection.clone().supervise_process(reader, process);
        connection.tasks.spawn(supervising);
        Ok(connection)
    }

    async fn supervise_process(self: Arc<Self>, reader: LineReader, mut process: Process) {
        let mut reading = std::pin::pin!(self.read_lines(reader));
        let read = tokio::select! {
            read = &mut reading => Some(read),
            _ = process.wait() => timeout(FINAL_OUTPUT_TIMEOUT, &mut reading).await.ok(),
            () = self.closed.cancelled() => None,
        };
        self.closed.cancel();
        process.stop().await;
        let error = match (read, process.wait().await) {
            (Some(Err(error)), _) => error,
            (_, status) => {
                let status = status.map_or_default(|status| format!(" ({status})"));
                let message = format!("the server exited{status}{}", self.collect_diagnostics());
                Error::new(ErrorKind::Unreachable, message)
                    .with_hint("run the command directly, and check that it serves MCP on stdio")
            }
        };
        self.pending.fail_all(error);
    }

    async fn read_lines(self: &Arc<Self>, mut reader: LineReader) -> Result<(), Error> {
        // Accumulates a pretty-printed message, starting at a line that contains only `{`.
        let mut multiline = Vec::new();
        while let Some(line) = reader.next().await? {
            match line.trim_ascii_end() {
                b"{" => multiline = b"{".to_vec(),
                b"}" if !multiline.is_empty() => {
                    multiline.push(b'}');
                    self.dispatch_shared_messages(&std::mem::take(&mut multiline));
                }
                [b' ' | b'\t', ..] if !multiline.is_empty() => {
                    if multiline.len() + line.len() > MAX_MESSAGE_BYTES {
                        return Err(Error::too_large(MAX_MESSAGE_BYTES));
                    }
                    multiline.extend_from_slice(&line);
                }
                line => self.dispatch_shared_messages(line),
            }
        }
        Ok(())
    }
}

/// Runs in its own task, so that a cancelled call never writes a partial line.
async fn write_lines(
    mut writer: LineWriter,
    mut queue: UnboundedReceiver<Bytes>,
    closed: CancellationToken,
) {
    let mut lines = Vec::new();
    loop {
        tokio::select! {
            biased;
            1.. = queue.recv_many(&mut lines, LINES_PER_WRITE) => {}
            () = closed.cancelled() => return,
        }
        let mut bytes = Vec::with_capacity(lines.iter().map(|line| line.len() + 1).sum());
        for line in lines.drain(..) {
            // In JSON, an unescaped line break is always insignificant whitespace.
            bytes.extend(line.iter().map(|&byte| match byte {
                b'\n' | b'\r' => b' ',
                byte => byte,
            }));
            bytes.push(b'\n');
        }
        if writer.write(&bytes).await.is_err() {
            // The server's final replies may still be unread.
            tokio::time::sleep(FINAL_OUTPUT_TIMEOUT).await;
            return closed.cancel();
        }
    }
}
