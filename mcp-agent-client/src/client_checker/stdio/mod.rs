//! Serves a client that starts its server as a child process.
//!
//! The server stays in this process, so that one recorder and one set of faults cover every restart.
//! The client starts a script, whose relay copies stdin and stdout to a loopback socket.

mod relay;
mod script;

use std::io;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::transport::CommandLine;
pub use relay::run_relay;
use script::RelayScript;

/// How long the connections may take to end after the client has exited.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_CONNECTIONS: usize = 64;

/// A listener for relays. Dropping it ends the connections and removes the script.
pub(super) struct StdioEndpoint {
    script: RelayScript,
    shutdown: CancellationToken,
    task: AbortOnDropHandle<()>,
}

/// Ends the connections that are open when `trigger` is notified, `delay` later.
#[derive(Default)]
pub(super) struct DelayedExit {
    pub trigger: Arc<Notify>,
    pub delay: Duration,
}

impl StdioEndpoint {
    /// Calls `serve` with the stdin and the stdout of each process that the client starts. `quirks`
    /// apply in those processes.
    pub(super) async fn start<F: Future<Output = io::Result<()>> + Send>(
        relay: &CommandLine,
        quirks: Vec<&str>,
        exit: Option<DelayedExit>,
        serve: impl Fn(OwnedReadHalf, OwnedWriteHalf) -> F + Clone + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind(("127.0.0.1", 0)).await?;
        // Without a token, a web page could send messages to the port, as the body of a POST.
        let token = uuid::Uuid::new_v4().to_string();
        let mut command = relay.clone();
        (command.args).extend([listener.local_addr()?.to_string(), token.clone()]);
        command.args.extend(quirks.into_iter().map(str::to_owned));
        let script = RelayScript::create(&command)?;

        let handle_connection = move |stream: TcpStream| {
            let (serve, token) = (serve.clone(), token.clone());
            async move {
                stream.set_nodelay(true)?;
                let (mut input, output) = stream.into_split();
                let mut received = vec![0; token.len()];
                input.read_exact(&mut received).await?;
                match received == token.as_bytes() {
                    true => serve(input, output).await,
                    false => Err(io::ErrorKind::PermissionDenied.into()),
                }
            }
        };
        let (shutdown, exit) = (CancellationToken::new(), exit.unwrap_or_default());
        let accept = accept_connections(listener, exit, shutdown.clone(), handle_connection);
        Ok(Self {
            script,
            shutdown,
            task: AbortOnDropHandle::new(tokio::spawn(accept)),
        })
    }

    /// The path of the executable for the client to start.
    pub(super) fn command(&self) -> &str {
        self.script.path()
    }

    /// Stops accepting connections, and waits for the open ones to end. Call it at most once.
    pub(super) async fn drain_connections(&mut self) {
        self.shutdown.cancel();
        timeout(DRAIN_TIMEOUT, &mut self.task).await.ok();
    }
}

/// The error of a connection is an injected fault or a relay that has exited, and is ignored.
async fn accept_connections<F: Future<Output = io::Result<()>> + Send + 'static>(
    listener: TcpListener,
    exit: DelayedExit,
    shutdown: CancellationToken,
    handle_connection: impl Fn(TcpStream) -> F,
) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            () = shutdown.cancelled() => break,
            Some(_) = connections.join_next() => {}
            Ok((stream, _)) = listener.accept(), if connections.len() < MAX_CONNECTIONS => {
                connections.spawn(handle_connection(stream));
            }
            () = exit.trigger.notified() => {
                let expiring = timeout(exit.delay, take(&mut connections).join_all());
                connections.spawn(async { expiring.await.map(drop).map_err(io::Error::from) });
            }
        }
    }
    connections.join_all().await;
}
