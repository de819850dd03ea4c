//! HTTP requests to the URLs in a server's OAuth metadata. They never include user-supplied headers.

use std::time::Duration;

use http::StatusCode;
use http::header::ACCEPT;
use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder};
use serde_json::Value;
use shared_protocol::Revision;
use shared_protocol::headers::PROTOCOL_VERSION;
use url::Url;

use super::ClientKey;
use super::errors::{create_auth_error, describe_oauth_error};
use super::metadata::to_canonical_uri;
use super::steps::StepTracer;
use crate::Error;
use crate::auth::metadata::is_url_allowed;
use crate::transport::{Direction, create_http_client_builder, read_body};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 1 << 20;
const MAX_REDIRECTS: usize = 5;

/// An HTTP client that is restricted to the URLs that [`is_url_allowed`] accepts for `server`.
#[derive(Clone)]
pub(super) struct EndpointClient {
    pub server: Url,
    pub client_key: Option<ClientKey>,
    pub tracer: StepTracer,
}

pub(super) struct JsonResponse {
    pub status: StatusCode,
    /// `null` if the body is not JSON.
    pub body: Value,
}

impl EndpointClient {
    pub(super) fn new(server: Url) -> Self {
        Self {
            server,
            client_key: None,
            tracer: StepTracer::default(),
        }
    }

    pub(super) fn validate_url(&self, url: &Url) -> Result<(), Error> {
        if is_url_allowed(url, &self.server) {
            return Ok(());
        }
        let display_url = match url.origin().is_tuple() {
            true => to_canonical_uri(url),
            false => format!("a {}: URL", url.scheme()),
        };
        Err(create_auth_error(format!(
            "cannot use {display_url} for OAuth: HTTPS is required, link-local addresses are not allowed, \
             and a loopback address is allowed only for a server on loopback"
        )))
    }

    /// Sends a GET to `url`, and follows redirects to allowed URLs.
    pub(super) async fn get_document(
        &self,
        url: &Url,
        revision: Option<Revision>,
    ) -> Result<JsonResponse, Error> {
        let server = self.server.clone();
        let redirects = Policy::custom(move |attempt| {
            if attempt.previous().len() <= MAX_REDIRECTS && is_url_allowed(attempt.url(), &server) {
                attempt.follow()
            } else {
                attempt.stop()
            }
        });
        let build_request = |client: Client| {
            let request = client.get(url.clone()).header(ACCEPT, "application/json");
            match revision {
                Some(revision) => request.header(PROTOCOL_VERSION, revision.as_str()),
                None => request,
            }
        };
        (self.tracer).write_line(
            Direction::Sent,
            format_args!("GET {}", to_canonical_uri(url)),
        );
        self.send_request(url, redirects, build_request).await
    }

    /// Sends a POST to `url`. It may contain secrets, so redirects are not followed.
    /// `configure` runs after the request line is traced, so that it can trace the parameters.
    pub(super) async fn post_request(
        &self,
        url: &Url,
        configure: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<JsonResponse, Error> {
        let build_request =
            |client: Client| configure(client.post(url.clone()).header(ACCEPT, "application/json"));
        (self.tracer).write_line(
            Direction::Sent,
            format_args!("POST {}", to_canonical_uri(url)),
        );
        let response = self
            .send_request(url, Policy::none(), build_request)
            .await?;
        if response.body["error"].is_null() {
            self.tracer
                .write_members(Direction::Received, &response.body);
        }
        Ok(response)
    }

    async fn send_request(
        &self,
        url: &Url,
        redirects: Policy,
        build_request: impl FnOnce(Client) -> RequestBuilder,
    ) -> Result<JsonResponse, Error> {
        self.validate_url(url)?;
        let exchange = async {
            let builder = create_http_client_builder(url).redirect(redirects);
            let request = build_request(builder.build()?);
            let response = request.timeout(REQUEST_TIMEOUT).send().await?;
            let status = response.status();
            self.tracer.write_line(Direction::Received, status);
            let bytes = read_body(response, MAX_BODY_BYTES).await?;
            let body = serde_json::from_slice(&bytes).unwrap_or_default();
            Ok(JsonResponse { status, body })
        };
        exchange.await.map_err(|error: Error| {
            let message = format!("{}: {}", to_canonical_uri(url), error.message());
            create_auth_error(message).with_source(error)
        })
    }
}

impl JsonResponse {
    /// Formats an OAuth error response. The rest of the body is omitted because it may contain a token.
    pub(super) fn describe_error(&self) -> String {
        match self.body["error"].as_str() {
            Some(code) => describe_oauth_error(code, self.body["error_description"].as_str()),
            None => format!("HTTP {}", self.status),
        }
    }
}
