//! A mock authorization server and the protected reference server, on one port.
//!
//! It validates PKCE, the redirect URI and the resource, and rotates refresh tokens.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Json;
use axum::extract::{Query, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode, Uri};
use mcp_arithmetic_server::Server;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;
use url::{Url, form_urlencoded};
use uuid::Uuid;

use super::interceptor::{Interceptor, ProviderRequest, intercept_request};

/// The secret of the pre-registered client `ci`. Every secret starts with `s3cret`, to detect leaks.
pub(super) const CLIENT_SECRET: &str = "s3cret-of-ci";

#[derive(Clone)]
pub(super) struct MockProvider {
    pub origin: String,
    /// While a test holds this lock, token requests take effect but receive no response.
    pub token_response_lock: Arc<tokio::sync::Mutex<()>>,
    state: Arc<Mutex<ProviderState>>,
}

type Form = HashMap<String, String>;

#[derive(Default)]
pub(super) struct ProviderState {
    /// The requests to the authorization server, in order.
    pub log: Vec<String>,
    /// Every request, including those that the interceptor answered.
    pub requests: Vec<ProviderRequest>,
    pub interceptor: Option<Interceptor>,
    pub required_scope: String,
    /// Member overrides for the issuer metadata, and for each response of the three endpoints.
    pub metadata: Value,
    pub registration_response: Value,
    pub authorization_response: Value,
    pub token_response: Value,
    pub rejects_all_tokens: bool,
    pub is_unavailable: bool,
    /// Overrides the query of the resource identifier, which defaults to the request's query.
    pub resource_query: Option<&'static str>,
    /// Only `tools/call` requires a token.
    pub protects_only_calls: bool,
    /// The status of the issuer metadata response. If set, challenges omit `resource_metadata`.
    pub metadata_error_status: Option<StatusCode>,
    /// Maps each valid token to its scopes.
    pub access_tokens: Form,
    pub refresh_tokens: Form,
    clients: HashMap<String, Value>,
    codes: HashMap<String, Form>,
}

impl MockProvider {
    pub(super) async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let provider = Self {
            origin: format!("http://{}", listener.local_addr().unwrap()),
            token_response_lock: Arc::default(),
            state: Arc::default(),
        };
        provider.lock_state().required_scope = "read".into();
        let mcp = Server::builder().build().router();
        let router = axum::Router::new()
            .route("/resource.json", get(serve_resource_metadata))
            .route(
                "/.well-known/oauth-authorization-server",
                get(serve_issuer_metadata),
            )
            .route("/register", post(handle_registration))
            .route("/authorize", get(handle_authorization))
            .route("/token", post(handle_token_request))
            .route("/{tenant}/oauth2/v2.0/authorize", get(handle_authorization))
            .route("/{tenant}/oauth2/v2.0/token", post(handle_token_request))
            .route("/revoke", post(handle_revocation))
            .with_state(provider.clone())
            .fallback_service(mcp.layer(from_fn_with_state(provider.clone(), require_token)))
            .layer(from_fn_with_state(provider.clone(), intercept_request));
        tokio::spawn(axum::serve(listener, router).into_future());
        provider
    }

    pub(super) fn get_mcp_url(&self) -> String {
        format!("{}/api/mcp", self.origin)
    }

    pub(super) fn lock_state(&self) -> MutexGuard<'_, ProviderState> {
        self.state.lock().unwrap()
    }

    /// Returns the request log and clears it.
    pub(super) fn take_log(&self) -> Vec<String> {
        std::mem::take(&mut self.lock_state().log)
    }

    fn is_expected_resource(&self, parameters: &Form, state: &ProviderState) -> bool {
        let resource = parameters.get("resource").map_or("", String::as_str);
        match state.metadata_error_status {
            _ if state.interceptor.is_some() => true,
            Some(_) => resource == self.get_mcp_url(),
            None => resource.split('?').next() == Some(&self.origin),
        }
    }
}

async fn require_token(
    State(provider): State<MockProvider>,
    request: Request,
    next: Next,
) -> Response {
    let rejection = {
        let state = provider.lock_state();
        let required_scope = &state.required_scope;
        let scopes = get_credentials(request.headers(), "Bearer ")
            .and_then(|token| state.access_tokens.get(token))
            .filter(|_| !state.rejects_all_tokens);
        let is_call =
            (request.headers().get("mcp-method")).is_some_and(|method| method == "tools/call");
        let (status, error) = match scopes {
            _ if state.protects_only_calls && !is_call => (None, ""),
            Some(scopes) if scopes.split(' ').any(|scope| scope == required_scope) => (None, ""),
            Some(_) => (Some(StatusCode::FORBIDDEN), "insufficient_scope"),
            None => (Some(StatusCode::UNAUTHORIZED), "invalid_token"),
        };
        let mut challenge = format!(r#"Bearer error="{error}", scope="{required_scope}""#);
        if state.metadata_error_status.is_none() {
            let (origin, query) = (&provider.origin, format_query(request.uri()));
            challenge += &format!(r#", resource_metadata="{origin}/resource.json{query}""#);
        }
        status.map(|status| (status, [(WWW_AUTHENTICATE, challenge)]))
    };
    match rejection {
        Some(rejection) => rejection.into_response(),
        None => next.run(request).await,
    }
}

/// The resource identifier includes the query, as on a multi-tenant server.
async fn serve_resource_metadata(State(provider): State<MockProvider>, uri: Uri) -> Json<Value> {
    let query =
        (provider.lock_state().resource_query).map_or_else(|| format_query(&uri), str::to_owned);
    let resource = provider.origin.clone() + &query;
    Json(json!({"resource": resource, "authorization_servers": [provider.origin]}))
}

async fn serve_issuer_metadata(
    State(provider): State<MockProvider>,
) -> Result<Json<Value>, StatusCode> {
    provider
        .lock_state()
        .metadata_error_status
        .map_or(Ok(()), Err)?;
    let origin = &provider.origin;
    let metadata = json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
        "registration_endpoint": format!("{origin}/register"),
        "revocation_endpoint": format!("{origin}/revoke"),
        "code_challenge_methods_supported": ["S256"],
        "authorization_response_iss_parameter_supported": true,
    });
    Ok(Json(apply_overrides(
        metadata,
        &provider.lock_state().metadata,
    )))
}

async fn handle_registration(
    State(provider): State<MockProvider>,
    Json(client): Json<Value>,
) -> Response {
    let (mut state, id) = (provider.lock_state(), Uuid::new_v4().to_string());
    state.log.push("register".into());
    state.clients.insert(id.clone(), client);
    let response = apply_overrides(json!({"client_id": id}), &state.registration_response);
    (StatusCode::CREATED, Json(response)).into_response()
}

async fn handle_authorization(
    State(provider): State<MockProvider>,
    Query(query): Query<Form>,
) -> Redirect {
    let (mut state, code) = (provider.lock_state(), generate_secret());
    state.log.push(format!("authorize {}", query["scope"]));
    if let Some(client) = state.clients.get(&query["client_id"]) {
        assert_eq!(client["redirect_uris"], json!([query["redirect_uri"]]));
    }
    assert!(provider.is_expected_resource(&query, &state));
    let parameters = json!({"code": code, "state": query["state"], "iss": provider.origin});
    let parameters = apply_overrides(parameters, &state.authorization_response);
    let pairs = parameters.as_object().unwrap().iter();
    let pairs = pairs.filter_map(|(name, value)| Some((name, value.as_str()?)));
    let target = Url::parse_with_params(&query["redirect_uri"], pairs).unwrap();
    state.codes.insert(code, query);
    Redirect::to(target.as_str())
}

async fn handle_token_request(
    State(provider): State<MockProvider>,
    headers: HeaderMap,
    body: String,
) -> Response {
    let response = issue_tokens(&provider, headers, body);
    drop(provider.token_response_lock.lock().await);
    response
}

fn issue_tokens(provider: &MockProvider, headers: HeaderMap, body: String) -> Response {
    let (mut state, form) = (provider.lock_state(), parse_form(&body));
    state.log.push(form["grant_type"].clone());
    if state.is_unavailable {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    assert!(provider.is_expected_resource(&form, &state));
    let is_ci = get_credentials(&headers, "Basic ")
        == Some(&BASE64_STANDARD.encode(format!("ci:{CLIENT_SECRET}")));
    let is_dynamic = (form.get("client_id")).is_some_and(|id| state.clients.contains_key(id));
    let scopes = match form["grant_type"].as_str() {
        _ if !is_ci && !is_dynamic && state.interceptor.is_none() => None,
        "client_credentials" => form.get("scope").cloned(),
        "refresh_token" => state.refresh_tokens.remove(&form["refresh_token"]),
        _ => state.codes.remove(&form["code"]).map(|request| {
            let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&form["code_verifier"]));
            assert_eq!(request["code_challenge"], challenge);
            assert_eq!(request["redirect_uri"], form["redirect_uri"]);
            request["scope"].clone()
        }),
    };
    let Some(scopes) = scopes else {
        let error = json!({"error": "invalid_grant", "error_description": body});
        return (StatusCode::BAD_REQUEST, Json(error)).into_response();
    };
    let (access, refresh) = (generate_secret(), generate_secret());
    state.access_tokens.insert(access.clone(), scopes.clone());
    state.refresh_tokens.insert(refresh.clone(), scopes);
    let tokens = json!({
        "access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expires_in": 3600,
    });
    Json(apply_overrides(tokens, &state.token_response)).into_response()
}

async fn handle_revocation(State(provider): State<MockProvider>, body: String) {
    let (mut state, token) = (provider.lock_state(), &parse_form(&body)["token"]);
    state.access_tokens.remove(token);
    state.refresh_tokens.remove(token);
}

fn get_credentials<'a>(headers: &'a HeaderMap, scheme: &str) -> Option<&'a str> {
    headers
        .get(AUTHORIZATION)?
        .to_str()
        .ok()?
        .strip_prefix(scheme)
}

fn format_query(uri: &Uri) -> String {
    (uri.query().map(|query| format!("?{query}"))).unwrap_or_default()
}

fn parse_form(body: &str) -> Form {
    form_urlencoded::parse(body.as_bytes())
        .into_owned()
        .collect()
}

fn generate_secret() -> String {
    format!("s3cret-{}", Uuid::new_v4())
}

fn apply_overrides(mut base: Value, overrides: &Value) -> Value {
    for (key, value) in overrides.as_object().into_iter().flatten() {
        base[key] = value.clone();
    }
    base
}
