//! Fetches and checks the protected resource metadata.

use futures_util::future::join_all;
use shared_protocol::conformance::rules::auth::*;
use url::Url;

use super::documents::{Document, Publisher, fetch_document, fetch_first_document};
use super::issuer::{check_https, check_listed_issuer};
use crate::auth::metadata::{build_resource_metadata_urls, is_resource_for_server};
use crate::checker::probes::prelude::*;
use crate::checker::probes::support::*;

/// The number of authorization servers whose metadata is fetched.
const MAX_FETCHED_ISSUERS: usize = 3;

/// Fetches the metadata at the challenge's `advertised_url`, or else at a well-known URL.
pub(super) async fn fetch_resource_metadata(
    cx: &ProbeContext,
    rejection: &Exchange,
    advertised_url: Option<&str>,
) -> Result<Option<Document>, Skip> {
    let endpoint = get_endpoint_url(cx);
    let Some(advertised_url) = advertised_url else {
        let urls = build_resource_metadata_urls(endpoint);
        let members = ["resource", "authorization_servers"];
        return Ok(
            fetch_first_document(cx, Publisher::Resource, urls, &members)
                .await?
                .ok(),
        );
    };
    let Ok(url) = endpoint.join(advertised_url) else {
        cx.check_rule(&METADATA, rejection)
            .record_failure("a URL", advertised_url);
        return Ok(None);
    };
    let document = fetch_document(cx, Publisher::Resource, url).await?;
    let is_valid = document.json.is_object();
    if !is_valid {
        let actual = format!("{} at {advertised_url}", document.description);
        cx.check_rule(&METADATA, &document.evidence)
            .record_failure("HTTP 200 with a JSON object", actual);
    }
    Ok(is_valid.then_some(document))
}

pub(super) async fn check_resource_metadata(cx: &ProbeContext, metadata: &Document) -> ProbeResult {
    let (evidence, endpoint) = (&metadata.evidence, get_endpoint_url(cx));
    cx.reporter().record_pass(&METADATA);
    let resource = &metadata.json["resource"];
    let is_covered = is_resource_for_server(get_text(resource), endpoint);
    let expected = format!(
        "{}{}",
        endpoint.origin().ascii_serialization(),
        endpoint.path()
    );
    cx.check_rule(&METADATA_RESOURCE, evidence).expect_that(
        is_covered,
        expected,
        format_json(resource),
    );

    let servers = &metadata.json["authorization_servers"];
    let issuers = Vec::from_iter(get_elements(servers).iter().map(get_text));
    let is_url = |issuer: &&str| Url::parse(issuer).is_ok_and(|url| url.has_host());
    let is_valid = !issuers.is_empty() && issuers.iter().all(is_url);
    cx.check_rule(&METADATA_SERVERS, evidence).require_that(
        is_valid,
        "a list of one or more URLs",
        format_json(servers),
    )?;
    check_https(cx, evidence, issuers.iter().copied());

    let checks = issuers.iter().take(MAX_FETCHED_ISSUERS);
    let checks = Vec::from_iter(checks.map(|issuer| check_listed_issuer(cx, issuer)));
    join_all(checks).await.into_iter().collect()
}
