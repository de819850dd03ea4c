//! Applies layers to a line-based backend.

use std::io;
use std::pin::pin;
use std::sync::Arc;

use futures_util::TryStreamExt;
use parking_lot::Mutex;
use shared_protocol::Transport;
use shared_protocol::sse::Event;
use tokio::io::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader,
    DuplexStream,
};

use super::channel::Channel;
use super::output::{Step, Termination, create_queue};
use super::stack::Stack;
use super::{MAX_RESPONSE_BYTES, RESPONSE_TOO_LARGE};
use crate::MAX_MESSAGE_BYTES;
use crate::layers::builder::Layers;

const PIPE_BYTES: usize = 64 * 1024;

impl Layers {
    /// Serves the stdio transport on `input` and `output`, with these layers around `backend`.
    ///
    /// `backend` reads lines from its first stream and writes lines to its second. The function
    /// returns when `backend` has finished and dropped its streams, or when a layer ends the connection.
    pub async fn wrap_stdio<F: Future<Output = io::Result<()>>>(
        &self,
        input: impl AsyncRead + Unpin,
        mut output: impl AsyncWrite + Unpin,
        backend: impl FnOnce(DuplexStream, DuplexStream) -> F,
    ) -> io::Result<()> {
        let banner: String = self.layers.iter().map(|layer| layer.banner).collect();
        output.write_all(banner.as_bytes()).await?;
        output.flush().await?;

        let (sender, chunks) = create_queue();
        let session = uuid::Uuid::new_v4().to_string();
        let channel = Channel::new(Stack::new(self.clone()), Transport::Stdio, session, sender);
        let (to_backend, backend_input) = tokio::io::duplex(PIPE_BYTES);
        let (backend_output, from_backend) = tokio::io::duplex(PIPE_BYTES);
        let run_backend = async {
            let backend = backend(backend_input, backend_output);
            tokio::try_join!(backend, relay_output(from_backend, &channel))?;
            let exit_delays = self.layers.iter().filter_map(|layer| layer.exit_delay);
            let mut steps = Vec::from_iter(exit_delays.max().map(Step::from_delay));
            steps.push(Step::End(Termination::Close));
            let _ = channel.sender.send(steps).await;
            Ok(())
        };
        let write_output = async {
            let mut chunks = pin!(chunks);
            while let Some(chunk) = chunks.try_next().await? {
                output.write_all(&chunk).await?;
                output.flush().await?;
            }
            Ok(())
        };
        let read_input = relay_input(input, to_backend, &channel);
        tokio::select! {
            Err(error) = async { tokio::try_join!(run_backend, read_input) } => Err(error),
            result = write_output => result,
        }
    }
}

async fn relay_input(
    input: impl AsyncRead + Unpin,
    mut backend: DuplexStream,
    channel: &Channel,
) -> io::Result<()> {
    const LIMIT: usize = MAX_MESSAGE_BYTES + 1;
    let mut input = BufReader::new(input);
    let mut is_inside_long_line = false;
    while let Some(mut line) = read_line(&mut input, LIMIT).await? {
        let is_truncated = line.len() == LIMIT && !line.ends_with(b"\n");
        // Blank and oversized lines bypass the layers, so that the backend handles them.
        if is_truncated || is_inside_long_line || line.trim_ascii().is_empty() {
            is_inside_long_line = is_truncated;
            backend.write_all(&line).await?;
            continue;
        }
        line.pop_if(|byte| *byte == b'\n');
        let mut exchange = channel.create_exchange(line.into());
        let action = exchange.process_request().await;
        let exchange = Arc::new(Mutex::new(exchange));
        if let Some(body) = channel.perform_action(&exchange, action).await {
            // Release the exchange first, so that it ends with its response.
            drop(exchange);
            backend.write_all(&[&body[..], b"\n"].concat()).await?;
        }
    }
    Ok(())
}

async fn relay_output(backend: DuplexStream, channel: &Channel) -> io::Result<()> {
    let mut backend = BufReader::new(backend);
    while let Some(mut line) = read_line(&mut backend, MAX_RESPONSE_BYTES + 1).await? {
        line.pop_if(|byte| *byte == b'\n');
        if line.len() > MAX_RESPONSE_BYTES {
            return Err(io::Error::other(RESPONSE_TOO_LARGE));
        }
        line.pop_if(|byte| *byte == b'\r');
        channel.relay_event(Event::from_data(line)).await;
    }
    Ok(())
}

/// Reads one line with its terminator, but at most `limit` bytes. Returns `None` at the end of `input`.
async fn read_line(input: impl AsyncBufRead + Unpin, limit: usize) -> io::Result<Option<Vec<u8>>> {
    let (mut line, mut input) = (Vec::new(), input.take(limit as u64));
    let length = input.read_until(b'\n', &mut line).await?;
    Ok((length > 0).then_some(line))
}
