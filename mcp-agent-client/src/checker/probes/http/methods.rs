//! Applies one mutation to POST, GET and DELETE requests, and reports the responses as one finding.

use std::time::{Duration, Instant};

use http::Method;

use crate::checker::probes::prelude::*;

const CONFLICT_RETRY_INTERVAL: Duration = Duration::from_millis(50);

/// A change to a valid request, such as a foreign `Origin`.
pub(crate) struct Mutation<'a> {
    pub apply: &'a (dyn Fn(ClientRequest) -> ClientRequest + Sync),
    /// The HTTP status that a conforming server returns.
    pub expected_status: u16,
    /// The rules that cannot pass if a stream limit hides the response to GET.
    pub rules: &'a [&'a Rule],
}

impl Mutation<'_> {
    /// Sends a mutated POST of `method`, GET and DELETE, and returns the responses that are evidence.
    pub(crate) async fn send_each_method(&self, cx: &ProbeContext, method: &str) -> Vec<Exchange> {
        if cx.transport() == Transport::Sse {
            // A server with one stream replaces it with the next GET that it accepts.
            let mut exchanges = Vec::from_iter(self.send_post(cx, method).await);
            if !exchanges.iter().any(is_served) {
                exchanges.extend(Box::pin(self.send_get_and_delete(cx)).await);
            }
            return exchanges;
        }
        let (post, others) = tokio::join!(
            self.send_post(cx, method),
            Box::pin(self.send_get_and_delete(cx))
        );
        post.into_iter().chain(others).collect()
    }

    /// Sends a mutated POST in the shared session. Returns `None` if the response is no evidence.
    pub(crate) async fn send_post(&self, cx: &ProbeContext, method: &str) -> Option<Exchange> {
        let build_request = || cx.build_request(method, Value::Null);
        let request = (self.apply)(build_request()).nonconforming();
        let exchange = Box::pin(cx.try_request(request)).await.ok()?;
        let is_evidence = self.is_conclusive(&exchange)
            || exchange.head.is_some()
                && is_served(&Box::pin(cx.try_request(build_request())).await.ok()?);
        is_evidence.then_some(exchange)
    }

    /// Uses a second session, which has no GET stream yet and can be deleted.
    async fn send_get_and_delete(&self, cx: &ProbeContext) -> Vec<Exchange> {
        if !cx.revision().has_sessions() {
            return Vec::new();
        }
        let (other, has_stream) =
            tokio::join!(Box::pin(open_second_session(cx)), may_offer_stream(cx));
        let send_get = async |session: &ProbeContext| match has_stream {
            true => self.send_once(session, Method::GET).await,
            false => None,
        };
        let Some(other) = other else {
            let get = send_get(cx).await;
            return Vec::from_iter(self.confirm_get(cx, cx, get).await);
        };
        let ((), mut get) = tokio::join!(post_initialized(&other), send_get(&other));
        if get.as_ref().is_some_and(|get| !self.is_conclusive(get)) {
            // The GET may have arrived before `notifications/initialized`.
            get = send_get(&other).await;
        }
        let get = self.confirm_get(cx, &other, get).await;
        let delete = self.send_once(&other, Method::DELETE).await;
        let delete = self.confirm_response(&other, delete).await;
        get.into_iter().chain(delete).collect()
    }

    /// A server that allows one stream returns HTTP 409 for a second one regardless of the
    /// mutation, so the stream of `main` is then closed and the GET is repeated.
    async fn confirm_get(
        &self,
        main: &ProbeContext,
        cx: &ProbeContext,
        mut get: Option<Exchange>,
    ) -> Option<Exchange> {
        // The server notices a closed stream with a delay.
        let deadline = Instant::now() + cx.timeouts().get_grace_period();
        while get.as_ref()?.status() == Some(409) {
            if Instant::now() >= deadline {
                cx.require_control(Err(Skip::new("GET received HTTP 409")), self.rules);
                return None;
            }
            main.close_get_stream();
            tokio::time::sleep(CONFLICT_RETRY_INTERVAL).await;
            get = self.send_once(cx, Method::GET).await;
        }
        self.confirm_response(cx, get).await
    }

    /// An unexpected rejection is evidence only if the same request succeeds without the mutation.
    async fn confirm_response(
        &self,
        cx: &ProbeContext,
        exchange: Option<Exchange>,
    ) -> Option<Exchange> {
        let exchange = exchange.filter(|exchange| exchange.status() != Some(405))?;
        let control = cx.build_http_request(exchange.sent.http_method.clone());
        let is_evidence =
            self.is_conclusive(&exchange) || is_served(&send_http_request(cx, control).await.ok()?);
        is_evidence.then_some(exchange)
    }

    async fn send_once(&self, cx: &ProbeContext, http_method: Method) -> Option<Exchange> {
        let request = (self.apply)(cx.build_http_request(http_method));
        send_http_request(cx, request).await.ok()
    }

    fn is_conclusive(&self, exchange: &Exchange) -> bool {
        is_served(exchange) || exchange.status() == Some(self.expected_status)
    }
}

/// Whether the server processed the request: it sent a result, opened a stream or ended a session.
pub(crate) fn is_served(exchange: &Exchange) -> bool {
    match exchange.sent.http_method {
        Method::POST => exchange.result().is_some(),
        Method::GET => exchange.has_success_status() && exchange.is_stream(),
        _ => exchange.has_success_status(),
    }
}

/// Sends a request without a retry, and closes the stream that a GET opens.
pub(crate) async fn send_http_request(
    cx: &ProbeContext,
    request: ClientRequest,
) -> Result<Exchange, Skip> {
    let is_in_session = request.is_in_session;
    let pending = cx.connection.start_request(request.nonconforming()).await?;
    let is_open =
        |exchange: &Exchange| exchange.sent.http_method == Method::GET && exchange.is_stream();
    let timeout = cx.timeouts().get_short_timeout();
    let waiting = pending.wait_within(timeout, is_open);
    let exchange = cx.track_request(&pending, waiting).await;
    pending.abandon_request();
    let http_method = &exchange.sent.http_method;
    if is_in_session && http_method == Method::DELETE && exchange.has_success_status() {
        *cx.connection.session.lock() = None;
    }
    cx.reporter().require_readable(&exchange)?;
    let reason = format_args!("{http_method} got no HTTP response");
    require_that(exchange.head.is_some(), reason)?;
    Ok(exchange)
}

/// Sends `notifications/initialized`, without the verdicts that the shared session already has.
pub(crate) async fn post_initialized(cx: &ProbeContext) {
    let request = ClientRequest::from_call(cx.revision(), None, method::INITIALIZED, Value::Null);
    let _ = send_http_request(cx, request).await;
}

/// Checks `rule` on each exchange. Violations are one finding, which names their HTTP methods.
pub(crate) fn expect_each(
    cx: &ProbeContext,
    rule: &Rule,
    exchanges: &[Exchange],
    is_valid: impl Fn(&Exchange) -> bool,
    expected: &str,
) -> bool {
    let find_violation = |http_method: &Method| {
        let mut violations = exchanges.iter().filter(|exchange| !is_valid(exchange));
        violations.find(|exchange| exchange.sent.http_method == http_method)
    };
    let http_methods = [Method::POST, Method::GET, Method::DELETE];
    let violations = Vec::from_iter(http_methods.iter().filter_map(find_violation));
    let describe = |exchange: &&Exchange| {
        format!(
            "{}: {}",
            exchange.sent.http_method,
            exchange.describe_response()
        )
    };
    let actual = Vec::from_iter(violations.iter().map(describe)).join("; ");
    match violations.first() {
        Some(first) => cx.check_rule(rule, *first).record_failure(expected, actual),
        None if exchanges.is_empty() => {
            let reason = "not exercised: no response could be compared with a control request";
            cx.reporter().record_skip(rule, reason);
        }
        None => cx.reporter().record_pass(rule),
    }
    violations.is_empty()
}

/// Like [`expect_each`], for an HTTP status.
pub(crate) fn expect_each_status(
    cx: &ProbeContext,
    rule: &Rule,
    exchanges: &[Exchange],
    status: u16,
) -> bool {
    let is_valid = |exchange: &Exchange| exchange.status() == Some(status);
    expect_each(cx, rule, exchanges, is_valid, &format!("HTTP {status}"))
}

/// Whether the server offers a GET stream, or its response to GET leaves that open.
async fn may_offer_stream(cx: &ProbeContext) -> bool {
    if cx.transport() == Transport::Sse {
        return true;
    }
    let get = cx.open_get_stream().await;
    get.is_ok_and(|get| matches!(get.status(), None | Some(409)) || is_served(&get))
}

/// Sends `initialize` on a new connection, and returns that if it gets a session of its own.
async fn open_second_session(cx: &ProbeContext) -> Option<ProbeContext> {
    cx.session()?;
    let other = cx.create_connection(json!({})).await.ok()?;
    let handshake = other.send_handshake().await.ok()?;
    if other.session() == cx.session() {
        // Closing `other` must not delete the session that it shares with `cx`.
        *other.connection.session.lock() = None;
    }
    (other.accept_handshake(&handshake) && other.session().is_some()).then_some(other)
}
