//! The I/O of a server process.

use std::sync::Arc;
use std::time::Duration;

use shared_protocol::transcript::{Event, StreamEnd};
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Connection;
use crate::Error;
use crate::transport::{LineReader, LineWriter, Process, StderrTail};

/// Timeout for the exit status and the last output of a process that is ending.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct ChildProcess {
    writer: Mutex<LineWriter>,
    process: Mutex<Process>,
    stderr: StderrTail,
    stdout_ended: CancellationToken,
}

impl Connection {
    pub(crate) fn spawn_process(self: &Arc<Self>) -> Result<(), Error> {
        let connector = &self.connector;
        let transport = connector
            .processes
            .take_process()
            .inspect_err(|error| connector.abort_if_exhausted(error))?;
        let child = self.child.get_or_init(|| ChildProcess {
            stderr: transport.process.stderr_tail(),
            stdout_ended: CancellationToken::new(),
            writer: transport.writer.into(),
            process: transport.process.into(),
        });
        let read =
            Arc::clone(self).read_lines(transport.reader, child.stdout_ended.clone().drop_guard());
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(read));
        Ok(())
    }

    /// Whether the connection has a process that is still usable.
    pub(crate) fn has_running_process(&self) -> bool {
        self.child.get().is_some() && self.is_usable()
    }

    /// Closes stdin, and returns whether the process exits within `exit_timeout`.
    pub(crate) async fn wait_for_exit(&self, exit_timeout: Duration) -> bool {
        let Some(child) = self.child.get() else {
            return true;
        };
        child.writer.lock().await.close();
        let mut process = child.process.lock().await;
        timeout(exit_timeout, process.wait()).await.is_ok()
    }

    /// Returns the exit status and the end of stderr, if the process has closed its stdout.
    pub(crate) async fn describe_exit(&self) -> Option<String> {
        let is_closed = self.read_state(|decoder| decoder.is_stream_closed);
        let mut process = self.child.get().filter(|_| is_closed)?.process.lock().await;
        let summary = match timeout(EXIT_TIMEOUT, process.wait()).await {
            Ok(Some(status)) => format!("the process ended ({status})"),
            _ => "the process closed its stdout".to_owned(),
        };
        process.stop().await;
        Some(match process.format_stderr() {
            stderr if stderr.is_empty() => summary,
            stderr => format!("{summary}; end of the server's stderr:\n{stderr}"),
        })
    }

    /// Returns the end of the process's stderr.
    pub(crate) fn get_stderr(&self) -> Option<&StderrTail> {
        Some(&self.child.get()?.stderr)
    }

    pub(super) async fn write_line(&self, line: &[u8]) {
        if let Some(child) = self.child.get() {
            // A process that does not read its stdin is reported as one that does not respond.
            let write = async { child.writer.lock().await.write_line(line).await };
            let _ = timeout(self.timeouts.request_timeout, write).await;
        }
    }

    pub(super) async fn stop_process(&self) {
        if let Some(child) = self.child.get() {
            child.writer.lock().await.close();
            child.process.lock().await.stop().await;
            // Reads stdout to its end, so that the last lines are validated too.
            let _ = timeout(EXIT_TIMEOUT, child.stdout_ended.cancelled()).await;
        }
    }

    async fn read_lines(self: Arc<Self>, mut reader: LineReader, _guard: DropGuard) {
        let end = loop {
            match reader.next().await {
                Ok(Some(line)) => {
                    if !self.append_event(None, Event::Line(line)) {
                        break StreamEnd::Abandoned;
                    }
                }
                Ok(None) => break StreamEnd::Closed,
                Err(error) => break StreamEnd::Failed(error.message().to_owned()),
            }
        };
        self.append_event(None, Event::End(end));
    }
}
