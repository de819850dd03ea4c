//! Discovers the authorization server of an MCP server.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use shared_protocol::Revision;
use url::Url;

use super::departures::{create_issuer_error, create_resource_error};
use super::endpoints::{EndpointClient, JsonResponse};
use super::errors::{create_auth_error, wrap_error};
use super::metadata::{IssuerMetadata, ResourceMetadata, is_same_issuer, to_canonical_uri};
use crate::auth::challenge::BearerChallenge;
use crate::auth::metadata::{
    RESOURCE_METADATA_PATH, build_issuer_metadata_urls, build_resource_metadata_urls,
    is_resource_for_server,
};
use crate::{Error, Hint};

/// The resource identifier of an MCP server, and the metadata of its issuer.
pub(super) struct DiscoveryResult {
    /// The `resource` member of the metadata, not normalized.
    pub resource: String,
    /// The `resource` member if it is not a URL. It cannot be verified, so it is never sent, and
    /// `resource` is the server's URL.
    pub opaque_resource: Option<String>,
    pub resource_scopes: Vec<String>,
    pub metadata: IssuerMetadata,
}

/// Selects the first of `preferred_issuers` that the server lists, or else the server's first issuer.
/// Returns `None` if the server publishes neither resource nor issuer metadata.
pub(super) async fn discover_issuer(
    endpoints: &EndpointClient,
    challenge: &BearerChallenge,
    preferred_issuers: [Option<&str>; 2],
) -> Result<Option<DiscoveryResult>, Error> {
    let step = find_resource_metadata(endpoints, challenge);
    let lookup = endpoints
        .tracer
        .run_step("resource metadata", step, |lookup| match lookup {
            Ok(metadata) => format!("resource {}", metadata.resource),
            Err(_) => "none is published".to_owned(),
        });
    let lookup = lookup.await?;
    let step = async {
        match lookup {
            Ok(resource) => discover_listed_issuer(endpoints, resource, preferred_issuers)
                .await
                .map(Some),
            Err(missing) => discover_origin_issuer(endpoints, missing).await,
        }
    };
    let describe = |discovery: &Option<DiscoveryResult>| match discovery {
        Some(discovery) => format!("issuer {}", discovery.metadata.issuer),
        None => "none is published".to_owned(),
    };
    (endpoints
        .tracer
        .run_step("authorization server metadata", step, describe))
    .await
}

async fn discover_listed_issuer(
    endpoints: &EndpointClient,
    resource: ResourceMetadata,
    preferred_issuers: [Option<&str>; 2],
) -> Result<DiscoveryResult, Error> {
    let issuers = resource.authorization_servers.unwrap_or_default();
    let issuer = (preferred_issuers.into_iter().flatten())
        .find_map(|preferred| (issuers.iter()).find(|issuer| is_same_issuer(issuer, preferred)))
        .or(issuers.first())
        .ok_or_else(|| create_auth_error("the resource metadata lists no authorization server"))?;
    let metadata = (fetch_issuer_metadata(endpoints, issuer, None).await?)
        .map_err(|missing| missing.into_error(&format!("{issuer} publishes no metadata")))?;
    let mut discovery = build_origin_discovery(&endpoints.server, metadata);
    discovery.resource_scopes = resource.scopes_supported.unwrap_or_default();
    match is_opaque_identifier(&resource.resource) {
        true => discovery.opaque_resource = Some(resource.resource),
        false => discovery.resource = resource.resource,
    }
    Ok(discovery)
}

/// In 2025-03-26 the issuer is the server's origin, and receives `MCP-Protocol-Version`.
async fn discover_origin_issuer(
    endpoints: &EndpointClient,
    missing_resource: MissingDocument,
) -> Result<Option<DiscoveryResult>, Error> {
    let origin = endpoints.server.origin().ascii_serialization();
    match fetch_issuer_metadata(endpoints, &origin, Some(Revision::V2025_03_26)).await? {
        Ok(metadata) => Ok(Some(build_origin_discovery(&endpoints.server, metadata))),
        Err(missing) => {
            (missing_resource.transient_error.or(missing.transient_error)).map_or(Ok(None), Err)
        }
    }
}

async fn find_resource_metadata(
    endpoints: &EndpointClient,
    challenge: &BearerChallenge,
) -> Result<Lookup<ResourceMetadata>, Error> {
    let server = &endpoints.server;
    (endpoints.validate_url(server))
        .map_err(|error| error.with_hint(Hint::UseStaticCredentials))?;
    let lookup = fetch_resource_metadata(endpoints, challenge).await?;
    if let Ok(ResourceMetadata { resource, .. }) = &lookup
        && !is_resource_for_server(resource, server)
        && !is_opaque_identifier(resource)
    {
        return Err(create_resource_error(resource, &to_canonical_uri(server))
            .with_hint("if `resource` is the server's public URL, connect to that URL"));
    }
    Ok(lookup)
}

/// Whether `resource` is not an HTTP URL, such as Entra ID's `api://ID`.
fn is_opaque_identifier(resource: &str) -> bool {
    !Url::parse(resource).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

/// Returns the [default endpoints](https://modelcontextprotocol.io/specification/2025-03-26/basic/authorization#fallbacks-for-servers-without-metadata-discovery)
/// of 2025-03-26 for a server without metadata. That revision requires PKCE.
pub(super) fn build_default_discovery(server: &Url) -> Result<DiscoveryResult, Error> {
    let origin = server.origin().ascii_serialization();
    let document = json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
        "registration_endpoint": format!("{origin}/register"),
        "code_challenge_methods_supported": ["S256"],
    });
    decode_document(server, document).map(|metadata| build_origin_discovery(server, metadata))
}

fn build_origin_discovery(server: &Url, metadata: IssuerMetadata) -> DiscoveryResult {
    DiscoveryResult {
        resource: to_canonical_uri(server),
        opaque_resource: None,
        resource_scopes: Vec::new(),
        metadata,
    }
}

async fn fetch_resource_metadata(
    endpoints: &EndpointClient,
    challenge: &BearerChallenge,
) -> Result<Lookup<ResourceMetadata>, Error> {
    let Some(location) = challenge.get_parameter("resource_metadata") else {
        let mut urls = build_resource_metadata_urls(&endpoints.server);
        // The resource may end in a slash that the user's URL lacks.
        let mut with_slash = urls[0].clone();
        let path = endpoints.server.path().trim_end_matches('/');
        with_slash.set_path(&format!("{RESOURCE_METADATA_PATH}{path}/"));
        if !urls.contains(&with_slash) {
            urls.push(with_slash);
        }
        return fetch_first_document(endpoints, &urls, "resource", None).await;
    };
    let url = (endpoints.server.join(location))
        .map_err(|error| wrap_error("the challenge's `resource_metadata` is not a URL", error))?;
    let lookup = fetch_first_document(endpoints, &[url], "resource", None).await?;
    let message = "there is no document at the challenge's `resource_metadata` URL";
    Ok(Ok(lookup.map_err(|missing| missing.into_error(message))?))
}

async fn fetch_issuer_metadata(
    endpoints: &EndpointClient,
    issuer: &str,
    revision: Option<Revision>,
) -> Result<Lookup<IssuerMetadata>, Error> {
    let url = Url::parse(issuer)
        .map_err(|error| wrap_error(format!("the issuer `{issuer}` is not a URL"), error))?;
    endpoints.validate_url(&url)?;
    let urls = build_issuer_metadata_urls(&url);
    let mut lookup: Lookup<IssuerMetadata> =
        fetch_first_document(endpoints, &urls, "issuer", revision).await?;
    if let Ok(metadata) = &mut lookup
        && !is_same_issuer(&metadata.issuer, issuer)
    {
        if !Url::parse(&metadata.issuer).is_ok_and(|actual| actual.origin() == url.origin()) {
            return Err(create_issuer_error(&metadata.issuer, issuer));
        }
        // No endpoint of this document is used unless `Departures` allows the alias.
        metadata.alias = Some(std::mem::replace(&mut metadata.issuer, issuer.to_owned()));
    }
    Ok(lookup)
}

type Lookup<T> = Result<T, MissingDocument>;

#[derive(Default)]
struct MissingDocument {
    /// The outcome of the request to each URL.
    attempts: Vec<String>,
    /// Set if a URL was temporarily unavailable. The document may exist, so defaults must not be used.
    transient_error: Option<Error>,
}

impl MissingDocument {
    fn into_error(self, message: &str) -> Error {
        let message = format!("{message}: {}", self.attempts.join("; "));
        (self.transient_error).unwrap_or_else(|| create_auth_error(message))
    }
}

/// Returns the first JSON object that has `required_member`. The status alone is not enough,
/// because some sites return 200 for unknown paths.
async fn fetch_first_document<T: DeserializeOwned>(
    endpoints: &EndpointClient,
    urls: &[Url],
    required_member: &str,
    revision: Option<Revision>,
) -> Result<Lookup<T>, Error> {
    let mut missing = MissingDocument::default();
    for url in urls {
        let JsonResponse { status, body } = endpoints.get_document(url, revision).await?;
        let display_url = to_canonical_uri(url);
        let outcome = match (status.is_success(), body.get(required_member)) {
            (true, Some(_)) => return decode_document(url, body).map(Ok),
            (true, None) => format!("{display_url} is not a JSON object with `{required_member}`"),
            (false, _) => format!("{display_url} returned {status}"),
        };
        if matches!(status.as_u16(), 408 | 429 | 502..=504) {
            let error = create_auth_error(format!("cannot fetch the OAuth metadata: {outcome}"));
            missing.transient_error = Some(error.with_status(status).with_hint("try again later"));
        }
        missing.attempts.push(outcome);
    }
    Ok(Err(missing))
}

fn decode_document<T: DeserializeOwned>(url: &Url, mut document: Value) -> Result<T, Error> {
    // Some servers use "" for an unsupported endpoint.
    if let Some(members) = document.as_object_mut() {
        members.retain(|_, value| value != "");
    }
    // No source: serde's message can quote a value, and only the message of an error is redacted.
    serde_json::from_value(document).map_err(|error| {
        let display_url = to_canonical_uri(url);
        create_auth_error(format!("invalid metadata at {display_url}: {error}"))
    })
}
