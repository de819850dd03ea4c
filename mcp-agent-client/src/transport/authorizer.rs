use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderValue, StatusCode};
use url::Url;

use crate::Error;

/// Supplies the `Authorization` header, and renews it when the server rejects it.
///
/// It is not consulted when the caller sets that header itself.
pub trait Authorizer: Send + Sync {
    /// Returns the header value. Called once per request.
    fn authorization(&self) -> BoxFuture<'_, Result<Option<HeaderValue>, Error>>;

    /// Handles HTTP 401 or 403, and returns whether to retry the request.
    ///
    /// Concurrent requests can receive the same challenge: compare [`Challenge::sent`] with the
    /// current token before signing in a second time.
    fn challenged<'a>(&'a self, challenge: Challenge<'a>) -> BoxFuture<'a, Result<bool, Error>>;
}

/// An HTTP 401 or 403 response.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Challenge<'a> {
    /// The server's URL.
    pub url: &'a Url,
    /// The response status.
    pub status: StatusCode,
    /// The response headers, including any `WWW-Authenticate`.
    pub headers: &'a HeaderMap,
    /// The `Authorization` value that was rejected.
    pub sent: Option<&'a HeaderValue>,
    /// The number of earlier challenges for this request.
    pub attempt: u32,
}
