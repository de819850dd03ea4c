//! Sends HTTP requests to one origin, without following redirects or decoding bodies.

use std::io;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::response::Response;
use bytes::Bytes;
use http::Request;
use http_body_util::Full;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use reqwest::redirect::Policy;
use tokio::net::TcpStream;
use url::{Position, Url};

use crate::transport::{IDLE_TIMEOUT, create_http_client_builder, is_loopback};
use crate::{Error, ErrorKind};

pub(super) enum HttpClient {
    /// Unencrypted loopback, where reqwest would be a large part of the cost of a call.
    Local(ConnectionPool),
    /// Any other origin, with TLS and the system's proxy settings.
    Remote(reqwest::Client, String),
}

pub(super) struct ConnectionPool {
    /// The host and the port.
    address: String,
    /// Each connection with the time of its last response head, oldest first. One whose response
    /// body is still being received is not ready.
    connections: Mutex<Vec<(Connection, Instant)>>,
}

type Connection = SendRequest<Full<Bytes>>;

impl HttpClient {
    pub(super) fn new(url: &Url) -> Result<Self, Error> {
        if url.scheme() == "http" && is_loopback(url) {
            let (host, port) = (url.host_str().unwrap_or_default(), url.port().unwrap_or(80));
            return Ok(Self::Local(ConnectionPool {
                address: format!("{host}:{port}"),
                connections: Mutex::default(),
            }));
        }
        let builder = create_http_client_builder(url).redirect(Policy::none());
        let client = builder.no_gzip().no_deflate().build()?;
        Ok(Self::Remote(client, url[..Position::BeforePath].into()))
    }

    /// The URI of `request` must be a path and a query.
    pub(super) async fn send_request(&self, request: Request<Bytes>) -> Result<Response, Error> {
        match self {
            Self::Local(pool) => pool.send_request(request.map(Full::new)).await,
            Self::Remote(client, origin) => {
                let (parts, body) = request.into_parts();
                let request = client.request(parts.method, format!("{origin}{}", parts.uri));
                let response = Box::pin(request.headers(parts.headers).body(body).send()).await?;
                Ok(http::Response::from(response).map(Body::new))
            }
        }
    }
}

impl ConnectionPool {
    async fn send_request(&self, mut request: Request<Full<Bytes>>) -> Result<Response, Error> {
        loop {
            let (mut connection, is_reused) = match self.take_connection() {
                Some(connection) => (connection, true),
                None => (Box::pin(self.open_connection()).await?, false),
            };
            let mut failure = match connection.try_send_request(request).await {
                Ok(response) => {
                    self.connections.lock().push((connection, Instant::now()));
                    return Ok(response.map(Body::new));
                }
                Err(failure) => failure,
            };
            // Only a request of which no byte was sent is retried: any other may have been executed.
            match failure.take_message() {
                Some(unsent) if is_reused => request = unsent,
                _ => return Err(convert_connection_error(&failure.into_error())),
            }
        }
    }

    fn take_connection(&self) -> Option<Connection> {
        let (mut connections, now) = (self.connections.lock(), Instant::now());
        let is_expired = |time: Instant| now.saturating_duration_since(time) > IDLE_TIMEOUT;
        // Dropping a handle does not interrupt the response that its connection is receiving.
        let expired_count = connections.partition_point(|(_, time)| is_expired(*time));
        connections.drain(..expired_count);
        for index in (0..connections.len()).rev() {
            if connections[index].0.is_ready() {
                return Some(connections.remove(index).0);
            } else if connections[index].0.is_closed() {
                connections.remove(index);
            }
        }
        None
    }

    async fn open_connection(&self) -> Result<Connection, Error> {
        const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
        let stream = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(&self.address)).await;
        let stream = stream.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into()));
        let stream = stream.map_err(|error| {
            Error::new(
                ErrorKind::Unreachable,
                format!("could not connect: {error}"),
            )
        })?;
        stream.set_nodelay(true).ok();
        // Requests are small, so copy the head and the body into one buffer.
        let handshake = (http1::Builder::new().writev(false)).handshake(TokioIo::new(stream));
        let (connection, driver) = handshake.await.map_err(|e| convert_connection_error(&e))?;
        tokio::spawn(driver);
        Ok(connection)
    }
}

/// Converts the failure of an established connection, keeping only the innermost cause.
pub(super) fn convert_connection_error(error: &(dyn std::error::Error + 'static)) -> Error {
    let chain = std::iter::successors(Some(error), |error| error.source());
    Error::from_interruption(chain.last().map_or_default(ToString::to_string))
}
