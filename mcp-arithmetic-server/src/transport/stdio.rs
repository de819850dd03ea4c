//! The [stdio transport](https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/stdio),
//! over any pair of byte streams.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use shared_protocol::jsonrpc::ErrorObject;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::Server;
use crate::net::{HttpRejection, MAX_MESSAGE_BYTES};
use crate::server::dispatch::{Dispatcher, Outcome};
use crate::server::event::EventStream;
use crate::server::session::Session;

impl Server {
    /// Serves the stdio transport, one message per line, until `input` reaches end of file.
    ///
    /// ```
    /// use tokio::io::{AsyncBufReadExt, BufReader};
    ///
    /// # #[tokio::main] async fn main() -> std::io::Result<()> {
    /// let input = br#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
    /// let (output, replies) = tokio::io::duplex(4096);
    /// mcp_arithmetic_server::Server::default().serve_io(&input[..], output).await?;
    ///
    /// let reply = BufReader::new(replies).lines().next_line().await?;
    /// assert_eq!(reply.unwrap(), r#"{"jsonrpc":"2.0","id":1,"result":{}}"#);
    /// # Ok(()) }
    /// ```
    pub async fn serve_io(
        &self,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin + Send + 'static,
    ) -> io::Result<()> {
        let layers = &self.config().layers;
        if layers.is_empty() {
            return serve_streams(self, input, output).await;
        }
        let serve = |input, output| serve_streams(self, input, output);
        layers.wrap_stdio(input, output, serve).await
    }
}

async fn serve_streams<W: AsyncWrite + Unpin + Send + 'static>(
    server: &Server,
    input: impl AsyncRead + Unpin,
    output: W,
) -> io::Result<()> {
    let session = Session::new(CancellationToken::new());
    let mut connection = StdioConnection {
        dispatcher: Dispatcher::duplex(server, &session),
        session: &session,
        output: Arc::new(Mutex::new(output)),
        replies: Vec::new(),
        queued_calls: Vec::new(),
        calls: JoinSet::new(),
        capacity_timed_out: false,
    };
    let mut input = BufReader::with_capacity(CHUNK_BYTES, input);
    let mut partial_line = PartialLine::default();
    loop {
        let chunk = input.fill_buf().await?;
        let (mut start, length) = (0, chunk.len());
        if length == 0 {
            break;
        }
        for end in memchr::memchr_iter(b'\n', chunk) {
            connection.handle_line(partial_line.complete_line(&chunk[start..end]));
            partial_line.clear();
            start = end + 1;
            if connection.needs_backpressure() {
                connection.apply_backpressure().await?;
            }
        }
        partial_line.extend(&chunk[start..]);
        input.consume(length);
        // Write once per read. No input is read while the write blocks, which applies backpressure.
        connection.flush_replies().await?;
    }
    connection.handle_line(partial_line.complete_line(&[]));
    connection.drain_calls().await
}

const CHUNK_BYTES: usize = 64 << 10;
/// The timeout for a running call to complete, when the limiter is saturated or the input has
/// ended.
const GRACE_PERIOD: Duration = Duration::from_secs(2);

struct StdioConnection<'a, W> {
    dispatcher: Dispatcher<'a>,
    session: &'a Arc<Session>,
    output: Arc<Mutex<W>>,
    /// Serialized replies that are not yet written.
    replies: Vec<u8>,
    queued_calls: Vec<EventStream>,
    calls: JoinSet<io::Result<()>>,
    /// Set when waiting for capacity timed out; cleared when capacity is available again.
    capacity_timed_out: bool,
}

impl<W: AsyncWrite + Unpin + Send + 'static> StdioConnection<'_, W> {
    /// `line` is `None` if it exceeded the size limit.
    fn handle_line(&mut self, line: Option<&[u8]>) {
        let outcome = match line.map(trim_line) {
            Some([]) => return,
            Some(line) => self.dispatcher.dispatch(line, &mut self.replies),
            None => {
                let (rejection, out) =
                    (HttpRejection::message_too_large().into(), &mut self.replies);
                Outcome::Replied(self.dispatcher.write_rejection(None, rejection, out))
            }
        };
        match outcome {
            Outcome::NoReply => {}
            Outcome::Replied(_) => self.replies.push(b'\n'),
            Outcome::Initialized(_) => {
                self.replies.push(b'\n');
                let (server, session) = (self.dispatcher.server, self.session.clone());
                let changes = server.subscribe_to_changes(session);
                self.queued_calls.extend(changes);
            }
            Outcome::Pending(call) => self.queued_calls.push(call),
        }
    }

    fn needs_backpressure(&mut self) -> bool {
        self.replies.len() >= CHUNK_BYTES || self.should_wait_for_capacity()
    }

    fn should_wait_for_capacity(&mut self) -> bool {
        if self.queued_calls.is_empty() {
            return false;
        }
        let is_saturated = self.dispatcher.server.0.call_limiter.is_saturated();
        self.capacity_timed_out &= is_saturated;
        is_saturated && !self.capacity_timed_out
    }

    /// Waits for capacity with a timeout, because the running calls may be waiting for unread
    /// input.
    async fn apply_backpressure(&mut self) -> io::Result<()> {
        let should_wait = self.should_wait_for_capacity();
        self.flush_replies().await?;
        if should_wait {
            let capacity = self.dispatcher.server.0.call_limiter.wait_for_capacity();
            self.capacity_timed_out = timeout(GRACE_PERIOD, capacity).await.is_err();
        }
        Ok(())
    }

    /// Starts queued calls after the write, so that their messages follow the reply to
    /// `initialize`.
    async fn flush_replies(&mut self) -> io::Result<()> {
        if !self.replies.is_empty() {
            write_lines(&self.output, &self.replies).await?;
            self.replies.clear();
            self.replies.shrink_to(2 * CHUNK_BYTES);
        }
        for call in self.queued_calls.drain(..) {
            self.calls.spawn(forward_events(call, self.output.clone()));
        }
        while let Some(result) = self.calls.try_join_next() {
            result??;
        }
        Ok(())
    }

    /// Waits for the running calls, so that every request in piped input gets a response.
    async fn drain_calls(mut self) -> io::Result<()> {
        self.flush_replies().await?;
        self.session.closing.cancel();
        loop {
            match timeout(GRACE_PERIOD, self.calls.join_next()).await {
                Ok(Some(result)) => result??,
                // A slow reader is blocking the output, so the timeout does not apply.
                Err(_) if self.output.try_lock().is_err() => {}
                Ok(None) | Err(_) => break,
            }
        }
        let mut output = self.output.lock().await;
        for id in self.session.list_running_requests() {
            let error =
                ErrorObject::internal("the call did not complete within 2 s of the end of input");
            (self.dispatcher).write_rejection(Some(id), error.into(), &mut self.replies);
            self.replies.push(b'\n');
        }
        self.calls.abort_all();
        output.write_all(&self.replies).await?;
        output.shutdown().await
    }
}

async fn forward_events(
    mut call: EventStream,
    output: Arc<Mutex<impl AsyncWrite + Unpin>>,
) -> io::Result<()> {
    while let Some(event) = call.next().await {
        if let Some(mut line) = event.into_bytes() {
            line.push(b'\n');
            write_lines(&output, &line).await?;
        }
    }
    Ok(())
}

async fn write_lines(output: &Mutex<impl AsyncWrite + Unpin>, lines: &[u8]) -> io::Result<()> {
    let mut output = output.lock().await;
    output.write_all(lines).await?;
    output.flush().await
}

/// Strips the byte order mark and the carriage return that Windows tools add.
fn trim_line(line: &[u8]) -> &[u8] {
    let without_bom = line.strip_prefix("\u{feff}".as_bytes());
    without_bom.unwrap_or(line).trim_ascii()
}

/// The buffered start of an incomplete line. Bytes beyond the size limit are counted but not
/// stored.
#[derive(Default)]
struct PartialLine {
    buffer: Vec<u8>,
    length: usize,
}

impl PartialLine {
    fn extend(&mut self, part: &[u8]) {
        self.length = self.length.saturating_add(part.len());
        if self.length <= MAX_MESSAGE_BYTES {
            self.buffer.extend_from_slice(part);
        }
    }

    fn complete_line<'a>(&'a mut self, end: &'a [u8]) -> Option<&'a [u8]> {
        if self.length == 0 {
            return Some(end);
        }
        self.extend(end);
        (self.length <= MAX_MESSAGE_BYTES).then_some(&self.buffer)
    }

    fn clear(&mut self) {
        if self.length > 0 {
            *self = Self::default();
        }
    }
}
