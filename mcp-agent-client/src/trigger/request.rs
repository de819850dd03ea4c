//! Reads the task and the preferred response format from a request.

use std::sync::{Arc, OnceLock};

use axum::BoxError;
use axum::body::{Body, HttpBody};
use futures_util::StreamExt;
use http::{HeaderMap, StatusCode};
use mcp_arithmetic_server::net::read_body;
use mcp_arithmetic_server::{Limits, MAX_MESSAGE_BYTES};
use serde::Deserialize;
use serde_json::value::RawValue;
use shared_protocol::headers::parse_accept;

use super::problem::Problem;
use crate::agent::MemoryAccount;

pub(super) const USAGE: &str =
    r#"POST {"MathEquation": "10 + 50 * 25"} to /triggers/RcvReq/invoke"#;
/// A body up to this size is read without a reservation.
const MAX_SMALL_BODY_BYTES: u64 = 16 << 10;

/// Reads the task from `body`, and charges it to `memory`.
pub(super) async fn read_task(body: Body, memory: &MemoryAccount) -> Result<String, Problem> {
    let timeout = Limits::default().io_timeout;
    let length = body.size_hint().exact();
    // `read_body` rejects a declared length over the limit before it reads anything.
    let bytes = if length
        .is_some_and(|length| length <= MAX_SMALL_BODY_BYTES || length > MAX_MESSAGE_BYTES as u64)
    {
        read_body(body, timeout).await?
    } else {
        // Reserved as the bytes arrive, so that a declared length alone reserves no memory.
        let mut reservation = memory.reserve(0)?;
        let budget_error = Arc::new(OnceLock::new());
        let shared_error = budget_error.clone();
        let chunks = body.into_data_stream().map(move |chunk| {
            let chunk = chunk?;
            // The buffer's capacity is up to twice its length.
            (reservation.grow_by(2 * chunk.len()))
                .map_err(|error| shared_error.get_or_init(|| error).clone())?;
            Ok::<_, BoxError>(chunk)
        });
        let result = read_body(Body::from_stream(chunks), timeout).await;
        if let Some(error) = budget_error.get() {
            return Err(error.clone().into());
        }
        result?
    };
    let task = parse_task(&bytes)?;
    memory.charge_bytes(task.capacity())?;
    Ok(task)
}

/// Parses `body` as JSON regardless of `Content-Type`, because `curl -d` declares a form.
fn parse_task(body: &[u8]) -> Result<String, Problem> {
    #[derive(Deserialize)]
    struct Invocation<'a> {
        #[serde(borrow, rename = "MathEquation")]
        #[serde(alias = "mathEquation", alias = "mathequation")]
        task: &'a RawValue,
    }

    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(body);
    if is_malformed || !text.trim_start().starts_with('{') {
        return Err(reject_body("the body is not a JSON object in UTF-8"));
    }
    let invocation: Invocation = serde_json::from_str(&text).map_err(reject_body)?;
    let task = invocation.task.get();
    match task.as_bytes()[0] {
        b'"' => serde_json::from_str(task).map_err(reject_body),
        b'-' | b'0'..=b'9' => Ok(task.to_owned()),
        _ => Err(reject_body("MathEquation must be a string")),
    }
}

fn reject_body(reason: impl std::fmt::Display) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, format!("{reason}; {USAGE}"))
}

/// Whether `Accept` puts `text/plain` before JSON, by weight and then by order.
pub(super) fn prefers_text(headers: &HeaderMap) -> bool {
    let mut preferred_range = (0.0, false);
    for (range, weight) in parse_accept(headers) {
        let is_range = |name| range.eq_ignore_ascii_case(name);
        let is_text = is_range("text/plain") || is_range("text/*");
        if (is_text || is_range("application/json")) && weight > preferred_range.0 {
            preferred_range = (weight, is_text);
        }
    }
    preferred_range.1
}
