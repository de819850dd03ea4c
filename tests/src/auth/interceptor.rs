//! Lets a test observe and answer the requests to a [`MockProvider`], to imitate another provider.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use http::StatusCode;
use http::header::AUTHORIZATION;
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use super::provider::MockProvider;

/// Returns a response, or `None` to pass the request on.
pub(super) type Interceptor = Arc<dyn Fn(&ProviderRequest) -> Option<Response> + Send + Sync>;

#[derive(Clone, Debug)]
pub(super) struct ProviderRequest {
    pub path: String,
    pub authorization: Option<String>,
    /// From the query, and from a form or JSON body.
    parameters: HashMap<String, String>,
}

impl ProviderRequest {
    pub(super) fn get_parameter(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str)
    }

    /// Returns an OAuth error: a redirect for an authorization request, and otherwise a 400.
    pub(super) fn create_error(&self, code: &str, description: &str) -> Response {
        if !self.path.ends_with("/authorize") {
            let error = json!({"error": code, "error_description": description});
            return (StatusCode::BAD_REQUEST, Json(error)).into_response();
        }
        let parameters = [
            ("error", code),
            ("error_description", description),
            ("state", &self.parameters["state"]),
        ];
        let url = Url::parse_with_params(&self.parameters["redirect_uri"], parameters).unwrap();
        Redirect::to(url.as_str()).into_response()
    }
}

impl MockProvider {
    /// Starts a provider that leaves the validation of the client and of `resource` to `interceptor`.
    pub(super) async fn start_with(
        interceptor: impl Fn(&ProviderRequest) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        let provider = Self::start().await;
        provider.set_interceptor(interceptor);
        provider
    }

    pub(super) fn set_interceptor(
        &self,
        interceptor: impl Fn(&ProviderRequest) -> Option<Response> + Send + Sync + 'static,
    ) {
        let mut state = self.lock_state();
        state.interceptor = Some(Arc::new(interceptor));
        state.metadata["authorization_response_iss_parameter_supported"] = Value::Null;
        state.authorization_response["iss"] = Value::Null;
    }

    /// Returns the parameter `name` of each request whose path ends with `suffix`, or "" if it is absent.
    pub(super) fn list_parameter_values(&self, suffix: &str, name: &str) -> Vec<String> {
        let state = self.lock_state();
        let requests = state
            .requests
            .iter()
            .filter(|request| request.path.ends_with(suffix));
        Vec::from_iter(requests.map(|request| request.get_parameter(name).unwrap_or("").to_owned()))
    }
}

pub(super) async fn intercept_request(
    State(provider): State<MockProvider>,
    request: Request,
    next: Next,
) -> Response {
    let (mut head, body) = request.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
    let query = form_urlencoded::parse(head.uri.query().unwrap_or("").as_bytes());
    let mut parameters = HashMap::from_iter(query.into_owned());
    match serde_json::from_slice(&body) {
        Ok(Value::Object(members)) => {
            parameters.extend(members.into_iter().map(|(name, value)| {
                (
                    name,
                    value
                        .as_str()
                        .map_or_else(|| value.to_string(), String::from),
                )
            }))
        }
        _ => parameters.extend(form_urlencoded::parse(&body).into_owned()),
    }
    let observed = ProviderRequest {
        path: head.uri.path().to_owned(),
        authorization: (head.headers.get(AUTHORIZATION))
            .map(|value| value.to_str().unwrap().into()),
        parameters,
    };
    // The reference server has no route with a trailing slash.
    if observed.path == "/api/mcp/" {
        head.uri = http::Uri::from_static("/api/mcp");
    }
    let interceptor = {
        let mut state = provider.lock_state();
        state.requests.push(observed.clone());
        state.interceptor.clone()
    };
    match interceptor.and_then(|intercept| intercept(&observed)) {
        Some(response) => response,
        None => next.run(Request::from_parts(head, body.into())).await,
    }
}
