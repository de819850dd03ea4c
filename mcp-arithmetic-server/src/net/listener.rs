use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use axum::response::Response;
use futures_util::FutureExt;
use http::StatusCode;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream, ToSocketAddrs};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;
use tower::ServiceExt;

use super::limits::Limits;
use super::rejection::create_response;

/// A bound TCP listener that serves a router with I/O timeouts, a connection limit and graceful
/// shutdown.
///
/// ```
/// use axum::{Router, routing::get};
/// use mcp_arithmetic_server::net::Listener;
///
/// # #[tokio::main] async fn main() -> std::io::Result<()> {
/// let router = Router::new().route("/hello", get("hello"));
/// let running = Listener::bind("127.0.0.1:0").await?.serve(router, "/hello");
/// assert!(running.url().ends_with("/hello"));
/// running.stop().await;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    settings: Settings,
}

/// A handle to a running HTTP service. Dropping it aborts the service.
#[must_use = "dropping this stops the server"]
#[derive(Debug)]
pub struct Running {
    address: SocketAddr,
    url: String,
    stop: DropGuard,
    task: AbortOnDropHandle<()>,
}

impl Listener {
    /// Binds a TCP socket to `address`.
    pub async fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        let socket = TcpListener::bind(address).await?;
        Ok(Self {
            address: socket.local_addr()?,
            socket,
            settings: Settings::default(),
        })
    }

    /// Returns the bound address.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Sets the limits. A listener uses only the connection limit and the I/O timeout.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    /// Sets whether handlers can extract [`ConnectInfo<SocketAddr>`].
    pub fn with_peer_addresses(mut self, enabled: bool) -> Self {
        self.settings.exposes_peer_address = enabled;
        self
    }

    /// Sets a `token` that is cancelled on shutdown, so that streaming responses can end.
    pub fn with_shutdown_token(mut self, token: CancellationToken) -> Self {
        self.settings.shutdown = token;
        self
    }

    /// Serves `router` in a background task. `path` is used only for [`Running::url`].
    pub fn serve(self, router: Router, path: &str) -> Running {
        // Convert handlers into services once, instead of on each request.
        let router = router.with_state(());
        self.serve_with(move |request| router.clone().oneshot(request), path)
    }

    /// Like [`Self::serve`], but passes every request to `handler`, which avoids the cost of routing.
    pub fn serve_with<F: ResponseFuture>(
        self,
        handler: impl RequestHandler<F>,
        path: &str,
    ) -> Running {
        let stop = self.settings.shutdown.clone().drop_guard();
        let task = tokio::spawn(accept_connections(self.socket, handler, self.settings));
        Running {
            address: self.address,
            url: format!("http://{}{path}", self.address),
            stop,
            task: AbortOnDropHandle::new(task),
        }
    }
}

impl Running {
    /// Returns the bound address.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Returns the URL of the service's endpoint.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Stops accepting connections, and waits up to 10 seconds for the requests in flight.
    pub async fn stop(self) {
        drop(self.stop);
        if timeout(SHUTDOWN_TIMEOUT, self.task).await.is_err() {
            tracing::warn!("shutdown timed out with requests in flight");
        }
    }
}

pub trait RequestHandler<F>: Fn(Request) -> F + Clone + Send + Sync + 'static {}
impl<F, T: Fn(Request) -> F + Clone + Send + Sync + 'static> RequestHandler<F> for T {}

pub trait ResponseFuture: Future<Output = HttpResult> + Send + 'static {}
impl<T: Future<Output = HttpResult> + Send + 'static> ResponseFuture for T {}

type HttpResult = Result<Response, Infallible>;

const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(10);
const LINGER_TIMEOUT: Duration = Duration::from_secs(2);
/// The maximum number of connections being rejected with 503. Others wait in the accept backlog.
const MAX_SHED_CONNECTIONS: usize = 256;

#[derive(Debug, Clone, Default)]
struct Settings {
    limits: Limits,
    exposes_peer_address: bool,
    shutdown: CancellationToken,
}

async fn accept_connections<F: ResponseFuture>(
    mut socket: TcpListener,
    handler: impl RequestHandler<F>,
    settings: Settings,
) {
    let limit = settings.limits.connections;
    let mut connections = JoinSet::new();
    loop {
        let open_count = connections.len();
        tokio::select! {
            biased;
            () = settings.shutdown.cancelled() => break,
            Some(_) = connections.join_next() => {}
            // axum's `accept` retries after errors such as file descriptor exhaustion.
            (stream, peer) = axum::serve::Listener::accept(&mut socket),
                if open_count < limit.saturating_add(MAX_SHED_CONNECTIONS) =>
            {
                let handler = (open_count < limit).then(|| handler.clone());
                connections.spawn(serve_connection(stream, peer, handler, settings.clone()));
            }
        }
    }
    drop(socket);
    while connections.join_next().await.is_some() {}
}

/// If `handler` is `None`, the connection is over the limit and receives 503.
async fn serve_connection<F: ResponseFuture>(
    mut stream: TcpStream,
    peer: SocketAddr,
    handler: Option<impl RequestHandler<F>>,
    settings: Settings,
) {
    // Each poll locks the token, so a child token avoids contention between connections.
    let shutdown = settings.shutdown.child_token();
    let io_timeout = settings.limits.io_timeout;
    stream.set_nodelay(true).ok();
    let service = service_fn(|mut request: http::Request<_>| {
        if settings.exposes_peer_address {
            request.extensions_mut().insert(ConnectInfo(peer));
        }
        match &handler {
            Some(handler) => handler(request.map(Body::new)).left_future(),
            None => std::future::ready(Ok(create_overload_response())).right_future(),
        }
    });
    let result = {
        let mut writer = TimeoutWriter::new(&mut stream);
        writer.set_timeout(Some(io_timeout));
        let writer = pin!(writer);
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(io_timeout)
            // Responses are small, so copy the head and the body into one buffer.
            .writev(false)
            .serve_connection(TokioIo::new(writer), service);
        let mut connection = pin!(connection);
        match shutdown.run_until_cancelled(connection.as_mut()).await {
            Some(result) => result,
            None => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        }
    };
    match result {
        Err(error) => tracing::debug!(%peer, %error, "connection ended"),
        // Closing with unread input resets the connection, and the peer could lose the response.
        Ok(()) => {
            let mut sink = tokio::io::sink();
            let discard = timeout(LINGER_TIMEOUT, tokio::io::copy(&mut stream, &mut sink));
            shutdown.run_until_cancelled(discard).await;
        }
    }
}

fn create_overload_response() -> Response {
    let close = [(http::header::CONNECTION, "close")];
    let reason = "reached the connection limit; retry later\n";
    create_response(StatusCode::SERVICE_UNAVAILABLE, (close, reason))
}
