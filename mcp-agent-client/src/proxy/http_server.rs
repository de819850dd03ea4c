//! The listener that HTTP clients connect to.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use futures_util::future::Either;
use futures_util::{FutureExt, stream};
use http::header::ORIGIN;
use mcp_arithmetic_server::layers::HttpOptions;
use mcp_arithmetic_server::net::{Listener, Running, read_body_with_limit};
use mcp_arithmetic_server::{Limits, MCP_PATH, create_cors_layer};
use tokio_util::sync::DropGuard;
use tower::{Layer, ServiceExt, service_fn};

use super::context::{InterruptedUpstream, ProxyContext, reject_request};
use super::upstream::Upstream;
use crate::transport::MAX_MESSAGE_BYTES;

/// The time for requests in flight to complete at shutdown. A relayed stream may never end.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// A handle to a proxy that serves HTTP. Dropping it closes the connections and stops the processes.
#[must_use = "dropping this stops the proxy"]
pub struct RunningProxy {
    running: Running,
    context: Arc<ProxyContext>,
    shutdown: DropGuard,
}

impl RunningProxy {
    pub(super) fn new(upstream: Upstream, listener: Listener) -> Self {
        let (context, upstream) = (upstream.context.clone(), Arc::new(upstream));
        let (layers, guard) = (&context.config.layers, context.config.guard.clone());
        let guard = Arc::new(guard.with_listen_address(listener.address().ip()));
        let mut options = HttpOptions::new(MCP_PATH);
        (options.guard, options.shutdown) = ((*guard).clone(), context.shutdown.clone());
        let forward = move |request| forward_request(upstream.clone(), request);
        let wrapped =
            (!layers.is_empty()).then(|| layers.wrap_service(service_fn(forward.clone()), options));
        // The guard is outside the layers, so that no fault can expose the server to a web page.
        let handler =
            move |request: Request| match (guard.check_headers(request.headers()), &wrapped) {
                (Ok(()), None) => Either::Left(forward(request)),
                (Ok(()), Some(wrapped)) => Either::Right(wrapped.clone().oneshot(request).boxed()),
                (Err(rejection), _) => {
                    let response = reject_request(rejection.status, None, &rejection.reason);
                    Either::Right(std::future::ready(Ok(response)).boxed())
                }
            };
        let listener = listener.with_peer_addresses(layers.has_inspector());
        Self {
            running: listener.serve_with(handler, MCP_PATH),
            shutdown: context.shutdown.clone().drop_guard(),
            context,
        }
    }

    /// Returns the URL of the MCP endpoint.
    pub fn url(&self) -> &str {
        self.running.url()
    }

    /// Returns the bound address.
    pub fn address(&self) -> SocketAddr {
        self.running.address()
    }

    /// Returns the handle of the listener.
    pub fn listener(&self) -> &Running {
        &self.running
    }

    /// Closes the connections after at most a second, and waits until every process has exited.
    pub async fn stop(self) {
        let _ = tokio::time::timeout(DRAIN_TIMEOUT, self.running.stop()).await;
        drop(self.shutdown);
        self.context.tasks.close();
        self.context.tasks.wait().await;
    }
}

async fn forward_request(
    upstream: Arc<Upstream>,
    request: Request,
) -> Result<Response, Infallible> {
    // An HTTP server answers a preflight request itself.
    if upstream.is_bridged() && request.headers().contains_key(ORIGIN) {
        let service = service_fn(|request| read_and_forward(&upstream, request));
        return Box::pin(create_cors_layer().layer(service).oneshot(request)).await;
    }
    read_and_forward(&upstream, request).await
}

async fn read_and_forward(upstream: &Upstream, request: Request) -> Result<Response, Infallible> {
    let (parts, body) = request.into_parts();
    let body = read_body_with_limit(body, Limits::default().io_timeout, MAX_MESSAGE_BYTES).await;
    let response = match body {
        Ok(body) => (upstream.handle_request(Request::from_parts(parts, body))).await,
        Err(rejection) => reject_request(rejection.status, None, &rejection.reason),
    };
    if response.extensions().get::<InterruptedUpstream>().is_some() {
        // hyper closes the connection, and discards a head that is directly followed by an error.
        let failure = Err::<Vec<u8>, _>(io::Error::from(io::ErrorKind::ConnectionAborted));
        return Ok(Response::new(Body::from_stream(stream::iter([failure]))));
    }
    Ok(response)
}
