//! The reqwest configuration shared by requests to MCP servers, authorization servers and models.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, RETRY_AFTER};
use http::{HeaderMap, HeaderValue};
use reqwest::redirect::{Action, Attempt, Policy};
use shared_protocol::host::is_local_destination;
use url::Url;

use super::{Reservation, tls};
use crate::{Error, ErrorKind};

const MAX_REDIRECTS: usize = 5;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Node and uvicorn close idle connections after 5 s, and a call that races the close cannot be retried.
pub(crate) const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// The registered content codings. Others, such as the common `none`, leave the body unchanged.
const CONTENT_CODINGS: [&str; 10] = [
    "aes128gcm",
    "br",
    "compress",
    "dcb",
    "dcz",
    "deflate",
    "gzip",
    "x-compress",
    "x-gzip",
    "zstd",
];

/// Builds a client for `url`'s host. It is cheap to build, and has no overall timeout.
pub(crate) fn build_http_client(url: &Url) -> Result<reqwest::Client, Error> {
    Ok(create_http_client_builder(url).build()?)
}

/// Returns a builder with this crate's TLS, redirect and proxy settings for `url`'s host.
pub(crate) fn create_http_client_builder(url: &Url) -> reqwest::ClientBuilder {
    // reqwest would offer the codings that it decodes, and compression middleware buffers SSE.
    let identity = (ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    let builder = reqwest::Client::builder()
        .default_headers(HeaderMap::from_iter([identity]))
        .tls_backend_preconfigured(tls::build_config())
        .user_agent(concat!("mcp-agent/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::custom(decide_redirect))
        .referer(false)
        // reqwest retries only HTTP/2 errors, and would clone every request.
        .retry(reqwest::retry::never())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .connect_timeout(CONNECT_TIMEOUT);
    // A proxy would resolve a loopback address to its own host.
    if is_loopback(url) {
        builder.no_proxy()
    } else {
        builder
    }
}

/// Whether the URL's host is the local machine.
pub(crate) fn is_loopback(url: &Url) -> bool {
    url.host_str().is_some_and(is_local_destination)
}

/// Reads the entire body, failing as soon as it is known to exceed `limit` decoded bytes.
pub(crate) async fn read_body(response: reqwest::Response, limit: usize) -> Result<Bytes, Error> {
    read_body_reserving(response, limit, None).await
}

/// [`read_body`], with the buffer counted in `reservation`.
pub(super) async fn read_body_reserving(
    mut response: reqwest::Response,
    limit: usize,
    mut reservation: Option<Reservation>,
) -> Result<Bytes, Error> {
    let length = response.content_length();
    if length.is_some_and(|length| length > limit as u64) {
        return Err(Error::too_large(limit));
    }
    let mut body = Vec::new();
    while let Some(chunk) = read_chunk(&mut response).await? {
        if body.is_empty() && length == Some(chunk.len() as u64) {
            return Ok(chunk);
        }
        if body.len() + chunk.len() > limit {
            return Err(Error::too_large(limit));
        }
        if let Some(reservation) = &mut reservation {
            // Otherwise the buffer doubles as it grows.
            let capacity = length.map_or(2 * (body.len() + chunk.len()), |length| length as usize);
            reservation.grow_to(capacity)?;
            body.reserve_exact(length.map_or(0, |_| capacity.saturating_sub(body.len())));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body.into())
}

/// Reads the next decoded chunk of the body. Cancel-safe.
pub(super) async fn read_chunk(response: &mut reqwest::Response) -> Result<Option<Bytes>, Error> {
    let chunk = response.chunk().await?;
    // reqwest removes the header if it decodes the body.
    let Some(header) = chunk.as_ref().and(response.headers().get(CONTENT_ENCODING)) else {
        return Ok(chunk);
    };
    let codings = String::from_utf8_lossy(header.as_bytes());
    let is_coding = |name: &str| CONTENT_CODINGS.contains(&&*name.trim().to_ascii_lowercase());
    if !codings.split(',').any(is_coding) {
        return Ok(chunk);
    }
    let message = format!(
        "cannot decode a response with `Content-Encoding: {codings}`; \
         the request had `Accept-Encoding: identity`"
    );
    let hint = "make the server or its proxy respect `Accept-Encoding`, or use gzip";
    Err(Error::new(ErrorKind::Protocol, message).with_hint(hint))
}

/// Parses the retry delay from `retry-after-ms`, or from `Retry-After` as seconds or a date.
pub(crate) fn parse_retry_after(headers: &HeaderMap) -> Option<Duration> {
    let get_text = |name: &str| headers.get(name)?.to_str().ok();
    let parse_delay = |name, unit: f64| {
        Duration::try_from_secs_f64(get_text(name)?.parse::<f64>().ok()? * unit).ok()
    };
    parse_delay("retry-after-ms", 1e-3)
        .or_else(|| parse_delay(RETRY_AFTER.as_str(), 1.0))
        .or_else(|| {
            let date = httpdate::parse_http_date(get_text(RETRY_AFTER.as_str())?).ok()?;
            Some(date.duration_since(SystemTime::now()).unwrap_or_default())
        })
}

/// By default, reqwest forwards API key headers across origins, and turns POST into GET on 301 to 303.
fn decide_redirect(attempt: Attempt<'_>) -> Action {
    let keeps_method = matches!(attempt.status().as_u16(), 307 | 308);
    let (previous, origin) = (attempt.previous(), attempt.url().origin());
    let is_same_origin = previous.iter().all(|url| url.origin() == origin);
    if keeps_method && is_same_origin && previous.len() <= MAX_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}
