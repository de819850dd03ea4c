//! Maps a non-2xx HTTP response to an error, a hint and a retry class.

use std::time::Duration;

use http::header::{LOCATION, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode};
use shared_protocol::{jsonrpc::code, redact::redact_url};
use tokio::time::timeout;

use super::{BEST_EFFORT_TIMEOUT, Endpoint, RequestFailure, RetryClass};
use crate::client::incoming::{IncomingMessage, parse_messages};
use crate::transport::{HttpResponse, parse_retry_after};
use crate::{Error, ErrorKind, Hint};

impl Endpoint {
    /// Classifies the non-2xx `response` to request `id`.
    pub(super) async fn classify_rejection(
        &self,
        response: HttpResponse,
        id: u64,
    ) -> RequestFailure {
        let (status, headers) = (response.status(), response.headers().clone());
        let body = timeout(BEST_EFFORT_TIMEOUT, response.read_body()).await;
        let body = body.ok().and_then(Result::ok).unwrap_or_default();
        let find_error = |message| match message {
            IncomingMessage::Reply(reply) => Some((reply.parse_id(), reply.outcome.err()?)),
            _ => None,
        };
        let mut messages = parse_messages(&body).into_iter();
        let (reply_id, rejection) = messages.find_map(find_error).unzip();
        let is_addressed = reply_id.flatten() == Some(id);
        let excerpt = match &rejection {
            Some(error) => error.to_string(),
            None => self.context.format_excerpt(&body),
        };
        let code = rejection.as_ref().and_then(Error::rpc_code);

        let mentions_session = self.has_session()
            && !headers.contains_key(WWW_AUTHENTICATE)
            && code != Some(code::INVALID_PARAMS)
            && is_session_error(&excerpt);
        let has_request_code = matches!(
            code,
            Some(code::METHOD_NOT_FOUND | code::INVALID_PARAMS | code::RESOURCE_NOT_FOUND)
        );
        let is_request_error =
            is_addressed && (status != 404 || !self.has_session() || has_request_code);
        let retry_class = match status.as_u16() {
            400 | 401 | 404 | 410 if mentions_session && is_addressed => RetryClass::SessionSuspect,
            400 | 401 | 404 | 410 if mentions_session => RetryClass::SessionExpired,
            _ if is_request_error => RetryClass::Permanent,
            404 if is_addressed => RetryClass::SessionSuspect,
            404 | 410 if self.has_session() => RetryClass::SessionExpired,
            400 | 404 | 405 | 406 | 410 | 415 | 422 => RetryClass::ProtocolMismatch,
            408 | 500 | 502..=504 => {
                RetryClass::Interrupted(parse_retry_after(&headers).unwrap_or_default())
            }
            _ => RetryClass::Permanent,
        };
        let (kind, hint) = self.explain_status(status, &headers);
        let message = format!("HTTP {status}: {excerpt}");
        let error = match rejection.filter(|_| kind == ErrorKind::Protocol) {
            Some(error) if is_addressed => error,
            Some(error) => error.with_message(message).with_hint(hint),
            None => Error::new(kind, message).with_hint(hint),
        };
        RequestFailure::new(error.with_status(status), retry_class)
    }

    fn explain_status(&self, status: StatusCode, headers: &HeaderMap) -> (ErrorKind, Hint) {
        let location = headers
            .get(LOCATION)
            .and_then(|location| self.url().join(location.to_str().ok()?).ok());
        let hint = match (status.as_u16(), location, parse_retry_after(headers)) {
            (300..=399, Some(location), _) => format!(
                "the server redirects to {}; only a same-origin 307 or 308 is followed, \
                 so use that URL as the target if you trust it",
                redact_url(location.as_str())
            )
            .into(),
            (401, ..) => Hint::ProvideCredentials,
            (403, ..) => "check that the key or token has permission for this request".into(),
            (404 | 405, ..) => {
                "check the URL's path; common ones are /mcp, /api/mcp and /sse".into()
            }
            (407, ..) => "add the user name and password to the proxy URL".into(),
            (413, ..) => "reduce the request, which exceeds the server's size limit".into(),
            (429, _, Some(delay)) => format!(
                "the server requests a retry delay of {}, which exceeds the timeout",
                humantime::format_duration(Duration::from_secs(delay.as_secs().max(1)))
            )
            .into(),
            (429, ..) => "the server was rate limiting until the timeout; try again later".into(),
            (500.., ..) => "check the server's log, or try again later".into(),
            _ => Hint::EnableTrace,
        };
        let kind = match status.as_u16() {
            401 | 403 | 407 => ErrorKind::Unauthorized,
            502..=504 => ErrorKind::Unreachable,
            _ => ErrorKind::Protocol,
        };
        (kind, hint)
    }
}

/// Matches full phrases, because an executed tool can fail with its own, unrelated session error.
fn is_session_error(message: &str) -> bool {
    const PHRASES: [&str; 6] = [
        "session id",
        "session-id",
        "session not found",
        "unknown session",
        "invalid session",
        "server not initialized",
    ];
    let message = message.to_lowercase();
    PHRASES.iter().any(|phrase| message.contains(phrase))
}
