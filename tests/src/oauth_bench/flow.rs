//! A minimal OAuth client whose every parameter a test can override. It follows no redirect.

use std::collections::BTreeMap;

use mcp_arithmetic_server::layers::Layers;
use mcp_arithmetic_server::oauth::{OAuthServer, PREREGISTERED_CLIENT_ID};
use mcp_arithmetic_server::{Running, Server};
use reqwest::{Response, redirect};
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use crate::server::wire::{HttpClient, STATELESS};

/// The example in RFC 7636, appendix B.
pub(super) const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";
pub(super) const REDIRECT_URI: &str = "http://127.0.0.1:8976/callback";

/// Parameters that replace the defaults. An empty value omits the parameter.
type Overrides<'a> = &'a [(&'a str, &'a str)];

pub(super) struct Flow {
    pub url: String,
    pub origin: String,
    pub client_id: String,
    pub http: reqwest::Client,
}

pub(super) async fn start_flow(oauth: OAuthServer, layers: Layers) -> (Running, Flow) {
    let server = Server::builder().oauth(oauth).layers(layers).build();
    let running = server.start().await.unwrap();
    let flow = Flow::new(running.url());
    (running, flow)
}

impl Flow {
    pub(super) fn new(url: &str) -> Self {
        let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        Self {
            url: url.into(),
            origin: Url::parse(url).unwrap().origin().ascii_serialization(),
            client_id: PREREGISTERED_CLIENT_ID.into(),
            http: builder.redirect(redirect::Policy::none()).build().unwrap(),
        }
    }

    pub(super) async fn get_path(&self, path: &str) -> Response {
        let request = self.http.get(format!("{}{path}", self.origin));
        request.send().await.unwrap()
    }

    pub(super) async fn register_client(&self, metadata: Value) -> (u16, Value) {
        let request = self.http.post(format!("{}/oauth/register", self.origin));
        read_response(request.json(&metadata).send().await.unwrap()).await
    }

    pub(super) async fn request_authorization(&self, overrides: Overrides<'_>) -> Response {
        let defaults = [
            ("response_type", "code"),
            ("redirect_uri", REDIRECT_URI),
            ("code_challenge", CHALLENGE),
            ("code_challenge_method", "S256"),
            ("state", "a b&c"),
        ];
        let query = self.encode_parameters(&defaults, overrides);
        self.get_path(&format!("/oauth/authorize?{query}")).await
    }

    /// Returns the parameters of the redirect.
    pub(super) async fn authorize_client(&self, overrides: Overrides<'_>) -> Value {
        let response = self.request_authorization(overrides).await;
        assert_eq!(response.status(), 302);
        let location = Url::parse(response.headers()["location"].to_str().unwrap()).unwrap();
        assert!(location.as_str().starts_with(REDIRECT_URI), "{location}");
        json!(BTreeMap::from_iter(location.query_pairs()))
    }

    pub(super) async fn exchange_code(
        &self,
        redirect: &Value,
        overrides: Overrides<'_>,
    ) -> (u16, Value) {
        let defaults = [
            ("grant_type", "authorization_code"),
            ("code", redirect["code"].as_str().unwrap()),
            ("code_verifier", VERIFIER),
            ("redirect_uri", REDIRECT_URI),
        ];
        self.post_form("/oauth/token", &defaults, overrides).await
    }

    /// Returns the token response. `overrides` apply to both requests.
    pub(super) async fn sign_in(&self, overrides: Overrides<'_>) -> Value {
        let redirect = self.authorize_client(overrides).await;
        let (status, tokens) = self.exchange_code(&redirect, overrides).await;
        assert_eq!(status, 200, "{tokens}");
        tokens
    }

    pub(super) async fn refresh_tokens(
        &self,
        tokens: &Value,
        overrides: Overrides<'_>,
    ) -> (u16, Value) {
        let defaults = [
            ("grant_type", "refresh_token"),
            ("refresh_token", tokens["refresh_token"].as_str().unwrap()),
        ];
        self.post_form("/oauth/token", &defaults, overrides).await
    }

    pub(super) async fn post_form(
        &self,
        path: &str,
        defaults: Overrides<'_>,
        overrides: Overrides<'_>,
    ) -> (u16, Value) {
        let request = (self.http.post(format!("{}{path}", self.origin)))
            .header("content-type", "application/x-www-form-urlencoded")
            .body(self.encode_parameters(defaults, overrides));
        read_response(request.send().await.unwrap()).await
    }

    /// Calls a tool with the access token in `tokens`. Returns the status and the challenge.
    pub(super) async fn call_tool(&self, tokens: &Value) -> (u16, String) {
        let client = HttpClient::new(&self.url, STATELESS);
        let mut request = client.build_post(&client.build_add_call());
        if let Some(token) = tokens["access_token"].as_str() {
            request = request.bearer_auth(token);
        }
        let response = request.send().await.unwrap();
        let challenge = response.headers().get("www-authenticate");
        let challenge = challenge.map_or_default(|value| value.to_str().unwrap().to_owned());
        let status = response.status().as_u16();
        response.bytes().await.unwrap();
        (status, challenge)
    }

    /// Asserts that a tool call gets `status`, with `reason` in the challenge.
    pub(super) async fn assert_call(&self, tokens: &Value, status: u16, reason: &str) {
        let actual = self.call_tool(tokens).await;
        assert!(
            actual.0 == status && actual.1.contains(reason),
            "expected {status} and {reason:?}: {actual:?}"
        );
    }

    fn encode_parameters(&self, defaults: Overrides<'_>, overrides: Overrides<'_>) -> String {
        let common = [("client_id", &*self.client_id), ("resource", &self.url)];
        let parameters = BTreeMap::from_iter([&common, defaults, overrides].concat());
        let present = parameters.iter().filter(|(_, value)| !value.is_empty());
        (form_urlencoded::Serializer::new(String::new()).extend_pairs(present)).finish()
    }
}

pub(super) async fn read_response(response: Response) -> (u16, Value) {
    let status = response.status().as_u16();
    (status, response.json().await.unwrap_or_default())
}

#[track_caller]
pub(super) fn assert_error((status, body): (u16, Value), code: &str, reason: &str) {
    let expected_status = if code == "invalid_client" { 401 } else { 400 };
    let description = body["error_description"].as_str().unwrap_or_default();
    assert!(
        status == expected_status && body["error"] == code && description.contains(reason),
        "expected {code} and {reason:?}: {status} {body}"
    );
}
