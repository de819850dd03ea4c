//! The writes, delays and terminations that make up the output of a connection.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{Stream, StreamExt, stream};
use tokio::sync::mpsc;

const QUEUE_CAPACITY: usize = 64;

/// One operation on a connection.
pub(super) enum Step {
    Write(Vec<u8>),
    Wait(BoxFuture<'static, ()>),
    End(Termination),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Termination {
    /// Sends nothing more and keeps the connection open.
    Hang,
    /// Ends the stream normally.
    Close,
    /// Ends the stream with an error.
    Abort,
}

impl Step {
    pub(super) fn from_delay(delay: Duration) -> Self {
        Self::Wait(Box::pin(async move { tokio::time::sleep(delay).await }))
    }
}

/// Queues steps for one connection. The steps of one `Vec` are not interleaved with others.
pub(super) type StepSender = mpsc::Sender<Vec<Step>>;

/// Returns a sender, and the bytes that its steps produce.
pub(super) fn create_queue() -> (StepSender, impl Stream<Item = io::Result<Bytes>> + Send) {
    let (sender, mut receiver) = mpsc::channel(QUEUE_CAPACITY);
    let batches = stream::poll_fn(move |context| receiver.poll_recv(context));
    (sender, run_steps(batches.flat_map(stream::iter)))
}

/// Executes `steps` in order. [`Termination::Abort`] yields an error.
pub(super) fn run_steps(
    steps: impl Stream<Item = Step> + Send + Unpin,
) -> impl Stream<Item = io::Result<Bytes>> + Send {
    stream::unfold((steps, false), |(mut steps, has_written)| async move {
        let item = loop {
            match steps.next().await? {
                Step::Write(bytes) => break Ok(bytes.into()),
                Step::Wait(future) => future.await,
                Step::End(Termination::Hang) => std::future::pending().await,
                Step::End(Termination::Close) => return None,
                Step::End(Termination::Abort) => {
                    if has_written {
                        // hyper flushes only when a body is pending, and discards its buffer on an error.
                        tokio::task::yield_now().await;
                    }
                    break Err(io::Error::other("connection aborted by an injected fault"));
                }
            }
        };
        Some((item, (steps, true)))
    })
}
