//! Requests progress notifications with several kinds of token.

use shared_protocol::conformance::rules::progress::*;

use super::prelude::*;
use super::support::*;
use crate::checker::validators::get_progress_token;

/// Disjoint from the request ids and from the tokens of the first calls.
const FIRST_REPEAT_TOKEN: usize = 800_000;
const MAX_REPEATED_TOOLS: usize = 2;

pub(super) static PROBES: &[Probe] =
    &[probe!(call_with_other_tokens: KNOWN_TOKEN, INCREASES, STOPS_AT_COMPLETION)];

/// Repeats some calls that reported progress: without a token, and with a token of the other type.
async fn call_with_other_tokens(cx: &ProbeContext) -> ProbeResult {
    let first_calls = get_first_calls(cx).await?;
    let reporting = first_calls
        .iter()
        .filter(|call| call.tool.is_read_only && call.has_progress())
        .take(MAX_REPEATED_TOOLS);
    let mut repeated = Vec::new();
    for (call, number) in reporting.zip(FIRST_REPEAT_TOKEN..) {
        let token = match get_progress_token(call.exchange.request()) {
            Some(Value::String(_)) => json!(number),
            _ => json!(number.to_string()),
        };
        let variants = [json!({}), json!({"_meta": {"progressToken": token}})];
        repeated.extend(variants.map(|params| (call.tool.clone(), params)));
    }
    call_tools(cx, repeated).await;
    Ok(())
}
