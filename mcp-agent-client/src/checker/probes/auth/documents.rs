//! Fetches OAuth metadata documents.

use futures_util::future::join_all;
use http::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use http::{HeaderMap, Method};
use reqwest::redirect::Policy;
use shared_protocol::conformance::finding::Evidence;
use url::Url;

use crate::auth::metadata::is_url_allowed;
use crate::checker::evidence::EvidenceSource;
use crate::checker::probes::prelude::*;
use crate::checker::probes::support::*;
use crate::checker::skip::OTHER_ORIGIN_ISSUER_REASON;
use crate::transport::{create_http_client_builder, read_body};

const MAX_REDIRECTS: usize = 5;
const MAX_DOCUMENT_BYTES: usize = 1 << 20;

/// Whose metadata is fetched, which decides the origins that may be contacted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Publisher {
    Resource,
    Issuer,
}

/// The response to a GET for metadata.
pub(super) struct Document {
    pub evidence: Evidence,
    /// A summary of the response.
    pub description: String,
    /// Null unless the response is HTTP 200 with JSON.
    pub json: Value,
    status: u16,
    headers: HeaderMap,
}

impl Document {
    pub(super) fn get_content_type(&self) -> Option<&str> {
        self.headers.get(CONTENT_TYPE)?.to_str().ok()
    }
}

/// Returns the first document that has one of `members`, since some servers return JSON for every
/// path. If none has, the inner error is the evidence of the first request.
pub(super) async fn fetch_first_document(
    cx: &ProbeContext,
    publisher: Publisher,
    urls: Vec<Url>,
    members: &[&str],
) -> Result<Result<Document, Evidence>, Skip> {
    let (mut first_evidence, mut skip) = (None, None);
    let fetches = urls
        .into_iter()
        .map(|url| fetch_document(cx, publisher, url));
    for document in join_all(fetches).await {
        match document {
            Ok(document) if members.iter().any(|name| document.json.get(name).is_some()) => {
                return Ok(Ok(document));
            }
            Ok(document) => drop(first_evidence.get_or_insert(document.evidence)),
            Err(reason) => skip = Some(reason),
        }
    }
    match (skip, first_evidence) {
        (None, Some(evidence)) => Ok(Err(evidence)),
        (skip, _) => Err(skip.unwrap_or_else(|| Skip::new("the URL has no well-known location"))),
    }
}

/// Follows redirects. Skips if the document is temporarily unavailable, or on an origin that may not
/// be contacted.
pub(super) async fn fetch_document(
    cx: &ProbeContext,
    publisher: Publisher,
    mut url: Url,
) -> Result<Document, Skip> {
    let endpoint = get_endpoint_url(cx);
    for _ in 0..=MAX_REDIRECTS {
        let is_same_origin = url.origin() == endpoint.origin();
        let document = if is_same_origin {
            fetch_from_server(cx, &url).await?
        } else {
            let reason = "the metadata is on another origin, which the checker does not contact";
            require_that(publisher == Publisher::Issuer, reason)?;
            require_that(cx.options().follow_issuer, OTHER_ORIGIN_ISSUER_REASON)?;
            let reason = "the authorization server's URL is unencrypted, or names a local address";
            require_that(is_url_allowed(&url, endpoint), reason)?;
            fetch_from_other_origin(cx, &url).await?
        };
        let location = (document.headers.get(LOCATION))
            .and_then(|location| url.join(location.to_str().ok()?).ok());
        match (document.status, location) {
            (301..=303 | 307 | 308, Some(location)) => url = location,
            (408 | 429 | 500..=599, _) => return Err(skip_unavailable(&document.description)),
            // A firewall may reject the checker.
            (403, _) if !is_same_origin => return Err(skip_unavailable(&document.description)),
            _ => return Ok(document),
        }
    }
    Err(Skip::new(format_args!(
        "the metadata URL redirects more than {MAX_REDIRECTS} times"
    )))
}

async fn fetch_from_server(cx: &ProbeContext, url: &Url) -> Result<Document, Skip> {
    let mut request = ClientRequest::new(Method::GET)
        .header(ACCEPT, headers::JSON)
        .without_header(headers::SESSION_ID);
    request.url = Some(url.clone());
    let exchange = cx.send_unchecked(request.without_token()).await?;
    cx.reporter().require_readable(&exchange)?;
    let description = exchange.describe_response().to_string();
    let head = (exchange.head.as_ref()).ok_or_else(|| skip_unavailable(&description))?;
    Ok(Document {
        evidence: exchange.to_evidence(),
        description,
        json: parse_body(head.status, &exchange.body),
        status: head.status,
        headers: head.headers.clone(),
    })
}

/// Uses a client of its own, so that no header, cookie or token for the server is sent.
async fn fetch_from_other_origin(cx: &ProbeContext, url: &Url) -> Result<Document, Skip> {
    let exchange = async {
        let client = create_http_client_builder(url)
            .redirect(Policy::none())
            .build()?;
        let request = client.get(url.clone()).header(ACCEPT, headers::JSON);
        let response = request.timeout(cx.options().timeout).send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let body = read_body(response, MAX_DOCUMENT_BYTES).await?;
        Ok(Document {
            evidence: Evidence {
                sent: format!("GET {}{}", url.origin().ascii_serialization(), url.path()),
                received: format!("HTTP {status}\n\n{}", format_bytes(&body)),
            },
            description: format!("HTTP {status}"),
            json: parse_body(status, &body),
            status,
            headers,
        })
    };
    (exchange.await).map_err(|error: crate::Error| skip_unavailable(error.message()))
}

fn parse_body(status: u16, body: &[u8]) -> Value {
    match status {
        200 => serde_json::from_slice(body).unwrap_or_default(),
        _ => Value::Null,
    }
}

fn skip_unavailable(cause: &str) -> Skip {
    Skip::new(format_args!("the metadata is unavailable: {cause}"))
}
