//! The loopback listener that receives the authorization response ([RFC 8252](https://www.rfc-editor.org/rfc/rfc8252#section-7.3)).

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use http::StatusCode;
use oauth2::{AuthorizationCode, CsrfToken, RedirectUrl};
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;

use super::errors::{create_auth_error, create_rejection_error, describe_oauth_error, wrap_error};
use super::metadata::IssuerMetadata;
use super::steps::StepTracer;
use crate::auth::metadata::get_ip_address;
use crate::transport::{Direction, is_loopback};
use crate::{Error, Hint};

/// Port 0 selects an ephemeral port.
pub(super) const DEFAULT_REDIRECT_URI: &str = "http://127.0.0.1:0/callback";
const CALLBACK_TIMEOUT: Duration = Duration::from_secs(5 * 60);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
const HTTP_PORT: u16 = 80;

/// Serves the redirect URI until it is dropped.
pub(super) struct CallbackListener {
    /// As it was written, because issuers compare it as a string.
    pub redirect_uri: RedirectUrl,
    expected_state: Arc<Mutex<Option<String>>>,
    responses: mpsc::Receiver<AuthorizationResponse>,
    server_task: JoinHandle<std::io::Result<()>>,
    shutdown_guard: DropGuard,
}

/// The browser receives its page when this is dropped.
pub(super) struct AuthorizationResponse {
    parameters: Parameters,
    next_url: oneshot::Sender<Url>,
}

type Parameters = BTreeMap<String, String>;
type HandlerState = (
    Arc<Mutex<Option<String>>>,
    mpsc::Sender<AuthorizationResponse>,
);

impl CallbackListener {
    /// Listens at `uri`. An ephemeral port replaces port 0, or an absent port if 80 is unavailable.
    pub(super) async fn bind(uri: &str) -> Result<Self, Error> {
        let (url, address) = parse_redirect_uri(uri)?;
        let to_listen_error = |error| wrap_error(format!("cannot listen at {uri}"), error);
        let requested_port = url.port().unwrap_or(HTTP_PORT);
        let listener = match TcpListener::bind((address, requested_port)).await {
            Err(_) if url.port().is_none() => TcpListener::bind((address, 0)).await,
            listener => listener,
        };
        let listener = listener.map_err(to_listen_error)?;
        let port = listener.local_addr().map_err(to_listen_error)?.port();
        let uri = match port == requested_port {
            true => uri.to_owned(),
            false => replace_port(uri, url, port),
        };

        let (sender, responses) = mpsc::channel(1);
        let (expected_state, shutdown) = (Arc::default(), CancellationToken::new());
        let router = Router::new().fallback(handle_callback);
        let router = router.with_state((Arc::clone(&expected_state), sender));
        let server = axum::serve(listener, router)
            .with_graceful_shutdown(shutdown.clone().cancelled_owned());
        Ok(Self {
            redirect_uri: RedirectUrl::new(uri).expect("`uri` has been parsed"),
            expected_state,
            responses,
            server_task: tokio::spawn(server.into_future()),
            shutdown_guard: shutdown.drop_guard(),
        })
    }

    /// Waits until the browser has its page, because the process may exit next.
    pub(super) async fn close_listener(self) {
        drop((self.shutdown_guard, self.responses));
        tokio::time::timeout(CLOSE_TIMEOUT, self.server_task)
            .await
            .ok();
    }

    /// Accepts one response with this `state`. Other requests get a 400.
    pub(super) fn expect_state(&self, state: &CsrfToken) {
        *self.expected_state.lock() = Some(state.secret().clone());
    }

    /// Waits for the expected response. `iss` is [validated first](https://modelcontextprotocol.io/specification/2026-07-28/basic/authorization#authorization-response-validation),
    /// so that not even an error from another issuer is shown or acted on.
    pub(super) async fn receive_response(
        &mut self,
        metadata: &IssuerMetadata,
        tracer: &StepTracer,
    ) -> Result<AuthorizationResponse, Error> {
        let Ok(Some(response)) =
            tokio::time::timeout(CALLBACK_TIMEOUT, self.responses.recv()).await
        else {
            let message = "the browser sent no authorization response within 5 minutes";
            return Err(create_auth_error(message).with_hint(Hint::SetRedirectUri));
        };
        let issuer = &metadata.issuer;
        let requires_iss = metadata.authorization_response_iss_parameter_supported == Some(true);
        match response.get_parameter("iss") {
            Some(iss) if !metadata.is_own_identifier(iss) => Err(create_auth_error(format!(
                "the authorization response has `iss` {iss}, expected {issuer}"
            ))),
            None if requires_iss => Err(create_auth_error(format!(
                "the authorization response has no `iss`, although {issuer} declares it"
            ))),
            _ => {
                tracer.write_line(Direction::Received, "the authorization response");
                tracer.write_parameters(Direction::Received, &response.parameters);
                Ok(response)
            }
        }
    }
}

impl AuthorizationResponse {
    fn get_parameter(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str)
    }

    pub(super) fn is_invalid_scope(&self) -> bool {
        self.get_parameter("error") == Some("invalid_scope")
    }

    pub(super) fn redirect_browser(self, url: Url) {
        self.next_url.send(url).ok();
    }

    /// `has_resource` is whether the request had a `resource` parameter.
    pub(super) fn into_code(
        self,
        metadata: &IssuerMetadata,
        has_resource: bool,
    ) -> Result<AuthorizationCode, Error> {
        let issuer = &metadata.issuer;
        if let Some(error) = self.get_parameter("error") {
            let description = self.get_parameter("error_description");
            let reason = describe_oauth_error(error, description);
            let message = format!("{issuer} rejected the sign-in: {reason}");
            return Err(create_rejection_error(
                message,
                error,
                description,
                has_resource,
            ));
        }
        let message = format!("the authorization response from {issuer} has no `code`");
        let code = self
            .get_parameter("code")
            .ok_or_else(|| create_auth_error(message))?;
        Ok(AuthorizationCode::new(code.to_owned()))
    }
}

async fn handle_callback(
    State((expected_state, sender)): State<HandlerState>,
    Query(parameters): Query<Parameters>,
) -> Response {
    let state = (expected_state.lock()).take_if(|state| parameters.get("state") == Some(state));
    if state.is_none() {
        let page = "The `state` parameter does not match the pending sign-in.";
        return (StatusCode::BAD_REQUEST, page).into_response();
    }
    let (next_url, redirect) = oneshot::channel();
    sender
        .try_send(AuthorizationResponse {
            parameters,
            next_url,
        })
        .ok();
    match redirect.await {
        Ok(url) => Redirect::to(url.as_str()).into_response(),
        Err(_) => "You can close this tab. The application shows the result of the sign-in."
            .into_response(),
    }
}

/// Returns `uri` as a URL, and the address to listen on.
fn parse_redirect_uri(uri: &str) -> Result<(Url, IpAddr), Error> {
    if let Ok(url) = Url::parse(uri) {
        let address = get_ip_address(&url).unwrap_or(IpAddr::V4(Ipv4Addr::LOCALHOST));
        if url.scheme() == "http" && is_loopback(&url) && address.is_loopback() {
            return Ok((url, address));
        }
    }
    let message = "the redirect URI must be a loopback http:// URL";
    let hint = "for example, use http://127.0.0.1:8976/callback";
    Err(Error::invalid_input(message).with_hint(hint))
}

/// Formats `url` with `port`, and without the `/` that parsing adds to `original`.
fn replace_port(original: &str, mut url: Url, port: u16) -> String {
    url.set_port(Some(port)).expect("HTTP URLs have ports");
    let mut text = String::from(url);
    if text.ends_with('/') && !original.ends_with('/') {
        text.pop();
    }
    text
}
