//! A transparent proxy between any client and any server, with layers and a recording.
//!
//! Clients connect over Streamable HTTP or stdio. The server is a URL, with Streamable HTTP or
//! HTTP+SSE, or a command. The [`Layers`] act on the client's side, and the recording is made on
//! the server's side, so it contains no injected fault.
//!
//! ```
//! use mcp_agent_client::proxy::Proxy;
//! use mcp_arithmetic_server::layers::Layers;
//!
//! # #[tokio::main] async fn main() -> anyhow::Result<()> {
//! let server = mcp_arithmetic_server::start().await?;
//! let layers = Layers::default().fault("http-503@tools/call:1")?;
//! let proxy = Proxy::new(server.url().parse()?).layers(layers).start().await?;
//! assert!(proxy.url().ends_with("/api/mcp"));
//! proxy.stop().await;
//! # Ok(()) }
//! ```

mod bridge;
mod capture;
mod context;
mod events;
mod http_client;
mod http_server;
mod message;
mod origin;
mod process;
mod stdio;
mod tool_headers;
mod upstream;

use std::net::Ipv4Addr;
use std::num::NonZeroUsize;
use std::sync::Arc;

use mcp_arithmetic_server::layers::Layers;
use mcp_arithmetic_server::net::{Guard, Listener};
use tokio::io::{AsyncRead, AsyncWrite};

use self::context::ProxyContext;
pub use self::http_server::RunningProxy;
use self::upstream::Upstream;
use crate::recording::RecordingFile;
use crate::transport::{Settings, Target, Trace, is_loopback};
use crate::{Error, ErrorKind};

/// The default of [`Proxy::max_sessions`].
pub const DEFAULT_MAX_SESSIONS: NonZeroUsize = NonZeroUsize::new(32).unwrap();

/// The configuration of a proxy.
#[derive(Clone)]
#[must_use]
pub struct Proxy {
    target: Target,
    settings: Settings,
    layers: Layers,
    guard: Guard,
    recording: Option<RecordingFile>,
    max_sessions: NonZeroUsize,
    on_stderr: Option<Trace>,
    on_auth_failure: Option<ErrorCallback>,
}

type ErrorCallback = Arc<dyn Fn(&Error) + Send + Sync>;

impl Proxy {
    /// Creates a proxy to `target`, which is contacted or started only when a client needs it.
    pub fn new(target: Target) -> Self {
        Self {
            target,
            settings: Settings::default(),
            layers: Layers::default(),
            guard: Guard::default(),
            recording: None,
            max_sessions: DEFAULT_MAX_SESSIONS,
            on_stderr: None,
            on_auth_failure: None,
        }
    }

    /// Sets the headers and the authorizer for the server's MCP endpoint. A header that the client
    /// sends takes precedence. The trace is not used.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Sets the quirks, the faults and the inspector.
    pub fn layers(self, layers: Layers) -> Self {
        Self { layers, ..self }
    }

    /// Sets the allowed `Origin` and `Host` values. Default: loopback only.
    pub fn guard(self, guard: Guard) -> Self {
        Self { guard, ..self }
    }

    /// Appends the traffic between the proxy and the server to `file`.
    pub fn record(mut self, file: RecordingFile) -> Self {
        self.recording = Some(file);
        self
    }

    /// Limits the sessions that have a process or an HTTP+SSE stream. At the limit, a new session
    /// replaces the least recently used idle one, or else receives 503.
    pub fn max_sessions(mut self, max_sessions: NonZeroUsize) -> Self {
        self.max_sessions = max_sessions;
        self
    }

    /// Passes each line of a stdio server's stderr to `callback`, redacted.
    pub fn on_stderr(mut self, callback: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.on_stderr = Some(Arc::new(move |_, line| callback(line)));
        self
    }

    /// Calls `callback` the first time that the authorizer cannot answer a challenge. The client
    /// receives the challenge in any case.
    pub fn on_auth_failure(mut self, callback: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        self.on_auth_failure = Some(Arc::new(callback));
        self
    }

    /// Serves Streamable HTTP on a free loopback port.
    pub async fn start(self) -> Result<RunningProxy, Error> {
        let listener = (Listener::bind((Ipv4Addr::LOCALHOST, 0)).await).map_err(|error| {
            Error::new(ErrorKind::Unreachable, format!("cannot listen: {error}"))
        })?;
        self.serve_http(listener)
    }

    /// Serves Streamable HTTP on `listener`, in a background task.
    pub fn serve_http(self, listener: Listener) -> Result<RunningProxy, Error> {
        let port = listener.address().port();
        if let Target::Http(url) = &self.target
            && is_loopback(url)
            && url.port_or_known_default() == Some(port)
        {
            let message = format!("the target has the proxy's own port, {port}");
            return Err(Error::invalid_input(message));
        }
        let upstream = Upstream::new(ProxyContext::new(self))?;
        Ok(RunningProxy::new(upstream, listener))
    }

    /// Serves one stdio client, until `input` has ended and its requests are answered.
    ///
    /// # Errors
    ///
    /// Fails if the server's process cannot start or exits with a failure, or if the server ends the
    /// HTTP session. A request that cannot be forwarded receives a JSON-RPC error instead.
    pub async fn serve_io(
        self,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
    ) -> Result<(), Error> {
        self.serve_io_until(input, output, std::future::pending())
            .await
    }

    /// Like [`Self::serve_io`], but also ends after `terminated` has completed. A stdio server then
    /// receives SIGTERM and has 5 seconds to exit, and an HTTP session is deleted.
    pub async fn serve_io_until(
        self,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Unpin,
        terminated: impl Future<Output = ()>,
    ) -> Result<(), Error> {
        let context = ProxyContext::new(self);
        let shutdown = context.shutdown.clone();
        let begin_shutdown = async {
            terminated.await;
            shutdown.cancel();
            std::future::pending().await
        };
        tokio::select! {
            result = stdio::serve_client(context, input, output) => result,
            result = begin_shutdown => result,
        }
    }
}

crate::text::impl_opaque_debug!(Proxy, RunningProxy);
