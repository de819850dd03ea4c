//! A stdio server whose lines are recorded.

use std::process::ExitStatus;
use std::sync::Arc;

use bytes::Bytes;
use shared_protocol::Transport;
use shared_protocol::transcript::{Event, Request, StreamEnd};

use super::context::ProxyContext;
use crate::recording::ConnectionWriter;
use crate::transport::{LineReader, LineWriter, Process, StdioTransport};
use crate::{Error, ErrorKind};

pub(super) struct ServerInput {
    pipe: LineWriter,
    writer: Option<Arc<ConnectionWriter>>,
    buffer: Vec<u8>,
}

pub(super) struct ServerOutput {
    pipe: LineReader,
    writer: Option<Arc<ConnectionWriter>>,
}

pub(super) fn start_process(
    context: &ProxyContext,
) -> Result<(ServerInput, ServerOutput, Process), Error> {
    let (target, on_stderr) = (&context.config.target, context.config.on_stderr.clone());
    let transport = StdioTransport::start_traced(target, None, on_stderr)?;
    let writer = context.begin_recording(Transport::Stdio);
    let input = ServerInput {
        pipe: transport.writer,
        writer: writer.clone(),
        buffer: Vec::new(),
    };
    let pipe = transport.reader;
    Ok((input, ServerOutput { pipe, writer }, transport.process))
}

/// Describes a process that has been stopped.
pub(super) fn create_exit_error(process: &Process, status: Option<ExitStatus>) -> Error {
    let mut message = match status {
        Some(status) => format!("the server's process ended ({status})"),
        None => "the server closed its stdout".into(),
    };
    let stderr = process.format_stderr();
    if !stderr.is_empty() {
        message += &format!("; its stderr ends with: {stderr}");
    }
    Error::new(ErrorKind::Unreachable, message)
}

impl ServerInput {
    /// Writes `lines`, each followed by `terminator`, with one system call.
    pub(super) async fn write_lines(
        &mut self,
        lines: impl IntoIterator<Item = Bytes>,
        terminator: &[u8],
    ) -> Result<(), Error> {
        const MAX_RETAINED_BYTES: usize = 64 << 10;
        for line in lines {
            self.buffer.extend_from_slice(&line);
            self.buffer.extend_from_slice(terminator);
            if let Some(writer) = &self.writer {
                let event = Event::Request(Request::new(None, line));
                writer.append_event(Some(writer.allocate_exchange()), None, event);
            }
        }
        let result = self.pipe.write(&self.buffer).await;
        self.buffer.clear();
        self.buffer.shrink_to(MAX_RETAINED_BYTES);
        result
    }
}

impl ServerOutput {
    pub(super) fn get_terminator(&self) -> &'static [u8] {
        self.pipe.get_terminator()
    }

    /// The next line without its `\n`, or `None` at the end of the output. Cancel-safe.
    pub(super) async fn read_line(&mut self) -> Result<Option<Bytes>, Error> {
        let line = self.pipe.next().await;
        if let Some(writer) = &self.writer {
            let event = match &line {
                Ok(Some(line)) => Event::Line(line.clone()),
                Ok(None) => Event::End(StreamEnd::Closed),
                Err(error) if error.kind() == ErrorKind::Protocol => {
                    Event::End(StreamEnd::TooLarge(error.message().into()))
                }
                Err(error) => Event::End(StreamEnd::Failed(error.message().into())),
            };
            writer.append_event(None, None, event);
        }
        line
    }
}
