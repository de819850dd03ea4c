//! Probes of session ids and session termination.

use futures_util::future::join_all;
use http::{HeaderValue, Method};
use shared_protocol::conformance::rules::session::*;
use shared_protocol::headers::{LAST_EVENT_ID, SESSION_ID};
use uuid::Uuid;

use super::http::methods::*;
use super::prelude::*;
use super::support::*;

/// In Base64, this many characters encode 64 bits.
const MIN_VARYING_CHARACTERS: usize = 11;

pub(super) static PROBES: &[Probe] = &[
    probe!(check_id_characters: ID_CHARACTERS),
    probe!(check_sessions: ID_MISSING, ID_UNKNOWN, CONCURRENT_SESSIONS, ID_UNGUESSABLE, DELETE, TERMINATED),
    probe!(check_session_headers_ignored: NOT_ISSUED),
];

async fn check_id_characters(cx: &ProbeContext) -> ProbeResult {
    let id = require_session_id(cx)?;
    let invalid_byte = id.as_bytes().iter().find(|byte| !byte.is_ascii_graphic());
    let actual = invalid_byte.map_or("an empty id".to_owned(), |byte| {
        format!("the byte {byte:#04x}")
    });
    let is_valid = invalid_byte.is_none() && !id.is_empty();
    let expected = "bytes from 0x21 to 0x7e";
    cx.check_rule(&ID_CHARACTERS, cx.handshake())
        .expect_that(is_valid, expected, actual);
    Ok(())
}

async fn check_sessions(cx: &ProbeContext) -> ProbeResult {
    let id = require_session_id(cx)?;
    cx.require_noop_served().await?;
    let list_method = cx.find_list_method().unwrap_or(cx.get_noop_method());
    let unknown_id = HeaderValue::try_from(Uuid::new_v4().to_string()).map_err(Skip::new)?;
    let (control, mut missing, mut unknown, deletion) = tokio::join!(
        require_method_served(cx, list_method),
        send_with_id(cx, cx, list_method, None),
        send_with_id(cx, cx, cx.get_noop_method(), Some(&unknown_id)),
        Box::pin(check_second_session(cx))
    );
    if deletion.is_err() {
        // No DELETE succeeded, so its rejection is not evidence.
        for exchanges in [&mut missing, &mut unknown] {
            exchanges.retain(|exchange| exchange.sent.http_method != Method::DELETE);
        }
    }
    cx.require_control(control, &[&ID_MISSING]);
    check_missing_id(cx, missing);

    cx.require_not_failed(&TERMINATED)?;
    // If no session can be deleted, an unknown id of the same form simulates an expired one.
    let requires_404 = deletion.is_err() && Uuid::try_parse_ascii(id.as_bytes()).is_ok();
    let is_valid = |exchange: &Exchange| match requires_404 {
        true => exchange.status() == Some(404),
        false => matches!(exchange.status(), Some(400..500)),
    };
    expect_each(cx, &ID_UNKNOWN, &unknown, is_valid, "HTTP 404");
    deletion
}

fn check_missing_id(cx: &ProbeContext, mut exchanges: Vec<Exchange>) {
    if exchanges.first().is_some_and(is_served) {
        let reason = "the server does not require its session id";
        return cx.reporter().record_skip(&ID_MISSING, reason);
    }
    // A GET without an id may open an HTTP+SSE stream at the same URL.
    exchanges.retain(|exchange| !is_served(exchange));
    expect_each_status(cx, &ID_MISSING, &exchanges, 400);
}

/// Opens and deletes a second session. Succeeds only if the server deleted it.
async fn check_second_session(cx: &ProbeContext) -> ProbeResult {
    let other = cx.create_connection(json!({})).await?;
    let handshake = other.send_handshake().await?;
    cx.reporter().require_authorized(&handshake)?;
    cx.check_rule(&CONCURRENT_SESSIONS, &handshake)
        .require_result()?;
    other.set_handshake(&handshake);
    let (first, second) = (require_session_id(cx)?, require_session_id(&other)?);

    let varying_count = count_varying_characters(first.as_bytes(), second.as_bytes());
    let actual = format!("two ids that differ in {varying_count} characters");
    let is_valid = varying_count >= MIN_VARYING_CHARACTERS;
    let expected = "unrelated session ids";
    cx.check_rule(&ID_UNGUESSABLE, &handshake)
        .expect_that(is_valid, expected, actual);
    if first == second {
        // Closing `other` must not delete the session that it shares with `cx`.
        *other.connection.session.lock() = None;
        return Err(Skip::from_failed_rule(&ID_UNGUESSABLE));
    }

    post_initialized(&other).await;
    let delete = delete_session(&other).await;
    let send_ended = async {
        match delete.is_ok() {
            true => send_with_id(cx, &other, cx.get_noop_method(), Some(&second)).await,
            false => Vec::new(),
        }
    };
    let control = cx.build_noop().header(SESSION_ID, require_session_id(cx)?);
    let (ended, control) = tokio::join!(send_ended, cx.try_request(control));
    let control = control?;
    cx.check_rule(&CONCURRENT_SESSIONS, &control)
        .expect_response(is_served(&control), "a result in the first session");
    cx.require_control(control.require_success(), &[&TERMINATED]);
    let is_deferred = delete?.status() == Some(202) && ended.iter().any(is_served);
    require_that(!is_deferred, "the server defers the deletion with HTTP 202")?;
    expect_each_status(cx, &TERMINATED, &ended, 404);
    Ok(())
}

/// Deletes the session of `cx`, and skips unless the server accepts that.
async fn delete_session(cx: &ProbeContext) -> Result<Exchange, Skip> {
    let delete = send_http_request(cx, cx.build_http_request(Method::DELETE)).await?;
    let is_forbidden = matches!(delete.status(), Some(401 | 403));
    require_that(!is_forbidden, "the credentials do not permit DELETE")?;
    if delete.status() == Some(404) {
        // The 404 refers to the DELETE only if the session is still valid.
        require_live_session(cx, &send_http_request(cx, cx.build_noop()).await?)?;
    }
    let is_declined = delete.status() == Some(405);
    cx.check_rule(&DELETE, &delete)
        .require_response(is_served(&delete) || is_declined, "a success, or HTTP 405")?;
    let reason = "the server does not allow clients to delete a session";
    require_that(!is_declined, reason).map(|()| delete)
}

/// Sends a POST of `method`, a GET and a DELETE on `cx`, with `id` in place of its session id.
/// Omits the HTTP methods that the server does not offer, which for GET is known from `main`.
async fn send_with_id(
    main: &ProbeContext,
    cx: &ProbeContext,
    method: &str,
    id: Option<&HeaderValue>,
) -> Vec<Exchange> {
    let mut requests = vec![cx.build_request(method, json!({}))];
    if (main.open_get_stream().await).is_ok_and(|get| is_served(&get)) {
        requests.push(cx.build_http_request(Method::GET));
    }
    requests.push(cx.build_http_request(Method::DELETE));
    let send = |request: ClientRequest| match id {
        Some(id) => send_http_request(cx, request.header(SESSION_ID, id)),
        None => send_http_request(cx, request.without_header(SESSION_ID)),
    };
    let exchanges = join_all(requests.into_iter().map(send)).await;
    let is_offered = |exchange: &Exchange| {
        exchange.sent.http_method == Method::POST || exchange.status() != Some(405)
    };
    exchanges.into_iter().flatten().filter(is_offered).collect()
}

/// The session validator checks that no id is issued.
async fn check_session_headers_ignored(cx: &ProbeContext) -> ProbeResult {
    if has_handshake(cx).await? {
        return Ok(());
    }
    cx.require_noop_served().await?;
    let request = cx.build_noop().header(LAST_EVENT_ID, "1");
    let request = request.header(SESSION_ID, Uuid::new_v4().to_string());
    let exchange = cx.try_request(request.nonconforming()).await?;
    cx.check_rule(&NOT_ISSUED, &exchange).require_result()
}

fn require_session_id(cx: &ProbeContext) -> Result<HeaderValue, Skip> {
    (cx.session()).ok_or_else(|| Skip::new("the server issues no session id"))
}

/// Returns the length of the shorter id, without the prefix and suffix that both share.
fn count_varying_characters(first: &[u8], second: &[u8]) -> usize {
    let prefix = first.iter().zip(second).take_while(|(a, b)| a == b).count();
    let (first, second) = (&first[prefix..], &second[prefix..]);
    let reversed = first.iter().rev().zip(second.iter().rev());
    let suffix = reversed.take_while(|(a, b)| a == b).count();
    first.len().min(second.len()) - suffix
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_few_varying_characters_in_sequential_ids() {
        assert_eq!(count_varying_characters(b"session-9", b"session-10"), 1);
        assert_eq!(
            count_varying_characters(b"1798912345678-a", b"1798912345702-a"),
            3
        );
        assert_eq!(count_varying_characters(b"same", b"same"), 0);
    }
}
