//! [Line-based I/O](https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/stdio)
//! with a child process or the embedded server.

use std::io;

use bytes::{Bytes, BytesMut};
use futures_util::StreamExt;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio_util::codec::{AnyDelimiterCodec, AnyDelimiterCodecError, Decoder, FramedRead};

use super::{Direction, MAX_MESSAGE_BYTES, Process, Target, Trace, trace::Tracer};
use crate::{Error, ErrorKind};

/// A running server, split into three parts that can be used concurrently.
pub struct StdioTransport {
    /// The server's stdin.
    pub writer: LineWriter,
    /// The server's stdout.
    pub reader: LineReader,
    /// The server's process.
    pub process: Process,
}

/// The server's stdin.
pub struct LineWriter {
    pipe: Option<Box<dyn AsyncWrite + Send + Sync + Unpin>>,
    tracer: Option<Tracer>,
}

/// The server's stdout.
pub struct LineReader {
    lines: FramedRead<Box<dyn AsyncRead + Send + Sync + Unpin>, LineCodec>,
    tracer: Option<Tracer>,
}

/// Splits a stream into lines without their `\n`.
pub(crate) struct LineCodec {
    codec: AnyDelimiterCodec,
    /// What followed the last line: `\n`, or nothing at the end of the stream.
    pub terminator: &'static [u8],
}

impl StdioTransport {
    /// Starts the server. Requires a tokio runtime.
    pub fn start(target: &Target, trace: Option<Trace>) -> Result<Self, Error> {
        Self::start_traced(target, trace.clone(), trace)
    }

    /// Like [`Self::start`], with separate traces for the messages and for stderr.
    pub(crate) fn start_traced(
        target: &Target,
        messages: Option<Trace>,
        stderr: Option<Trace>,
    ) -> Result<Self, Error> {
        let redactor = target.create_redactor(&http::HeaderMap::new());
        let [tracer, stderr] = [messages, stderr].map(|trace| Tracer::new(trace, &redactor));
        if let Some(tracer) = &tracer {
            tracer.record_bytes(Direction::Note, format!("starting {target}"));
        }
        match target {
            Target::Stdio(command) => {
                let (process, stdin, stdout) = Process::spawn(command, redactor, stderr)?;
                Ok(Self::from_pipes(stdin, stdout, process, tracer))
            }
            #[cfg(feature = "embedded-server")]
            Target::Embedded => {
                const PIPE_BYTES: usize = 64 << 10;
                let (stdin, input) = tokio::io::duplex(PIPE_BYTES);
                let (output, stdout) = tokio::io::duplex(PIPE_BYTES);
                let process = Process::from_task(crate::embedded::run_server(input, output));
                Ok(Self::from_pipes(stdin, stdout, process, tracer))
            }
            Target::Http(_) => Err(Error::invalid_input(
                "the stdio transport requires a command, but the target is a URL",
            )),
        }
    }

    fn from_pipes(
        stdin: impl AsyncWrite + Send + Sync + Unpin + 'static,
        stdout: impl AsyncRead + Send + Sync + Unpin + 'static,
        process: Process,
        tracer: Option<Tracer>,
    ) -> Self {
        Self {
            writer: LineWriter {
                pipe: Some(Box::new(stdin)),
                tracer: tracer.clone(),
            },
            reader: LineReader {
                lines: FramedRead::new(Box::new(stdout), LineCodec::default()),
                tracer,
            },
            process,
        }
    }
}

impl LineWriter {
    /// Writes `line` and a newline.
    pub async fn write_line(&mut self, line: &[u8]) -> Result<(), Error> {
        self.write(&[line, b"\n"].concat()).await
    }

    /// Writes `bytes` unmodified.
    pub async fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if let Some(tracer) = &self.tracer {
            tracer.record_bytes(Direction::Sent, bytes);
        }
        let written = match &mut self.pipe {
            Some(pipe) => pipe.write_all(bytes).await,
            None => Err(io::ErrorKind::BrokenPipe.into()),
        };
        written.map_err(|error| create_pipe_error("write to the server's stdin", error))
    }

    /// Closes stdin, which signals the server to exit.
    pub fn close(&mut self) {
        self.pipe = None;
    }
}

impl LineReader {
    /// The next line without its `\n`, or `None` at the end of the output. Cancel-safe.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Error> {
        let line = self.lines.next().await.transpose();
        let line = line.map_err(|error| match error {
            AnyDelimiterCodecError::MaxChunkLengthExceeded => Error::too_large(MAX_MESSAGE_BYTES),
            AnyDelimiterCodecError::Io(error) => {
                create_pipe_error("read the server's stdout", error)
            }
        })?;
        if let (Some(tracer), Some(line)) = (&self.tracer, &line) {
            tracer.record_bytes(Direction::Received, line);
        }
        Ok(line)
    }

    /// Returns what followed the last line: `\n`, or nothing at the end of the output.
    pub fn get_terminator(&self) -> &'static [u8] {
        self.lines.decoder().terminator
    }
}

impl Default for LineCodec {
    fn default() -> Self {
        Self {
            codec: AnyDelimiterCodec::new_with_max_length(vec![b'\n'], vec![], MAX_MESSAGE_BYTES),
            terminator: b"\n",
        }
    }
}

impl Decoder for LineCodec {
    type Item = Bytes;
    type Error = AnyDelimiterCodecError;

    fn decode(&mut self, buffer: &mut BytesMut) -> Result<Option<Bytes>, Self::Error> {
        self.codec.decode(buffer)
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> Result<Option<Bytes>, Self::Error> {
        if !buffer.contains(&b'\n') {
            self.terminator = b"";
        }
        self.codec.decode_eof(buffer)
    }
}

fn create_pipe_error(action: &str, error: io::Error) -> Error {
    let message = format!("could not {action}: {error}");
    Error::new(ErrorKind::Unreachable, message).with_source(error)
}
