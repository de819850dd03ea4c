//! Checks on values that a client must carry over from a response: cursors, state, schemas and delays.

use std::cell::LazyCell;
use std::time::Duration;

use serde_json::Value;
use serde_json::value::to_raw_value;
use shared_protocol::conformance::rules::client::*;
use shared_protocol::mcp::method;
use shared_protocol::mirror::MirroredParam;
use shared_protocol::transcript::{Entry, Event};
use shared_protocol::{Revision, Transport, headers};

use super::context::{CheckContext, Outcome, hash_caller, hash_value};
use crate::layers::cache::Cache;
use crate::layers::document::JsonNode;
use crate::layers::request::ClientRequest;

const CACHE_CAPACITY: usize = 16 * 1024;
/// How early a client may reconnect, to allow for timer rounding.
const TIMER_TOLERANCE: Duration = Duration::from_millis(20);

/// The `u64` keys are hashes.
#[derive(Default)]
pub(super) struct ContinuityChecks {
    cursors: Cache<u64, Cursor, CACHE_CAPACITY>,
    request_states: Cache<u64, (), CACHE_CAPACITY>,
    /// The requests whose latest result was `input_required`.
    pending_inputs: Cache<u64, PendingInput, CACHE_CAPACITY>,
    /// The parameters last listed, by caller and tool. `None` if the annotations are invalid.
    mirrored_params: Cache<u64, Option<Vec<MirroredParam>>, CACHE_CAPACITY>,
    /// Keyed by event id.
    retries: Cache<u64, Retry, CACHE_CAPACITY>,
    /// The exchanges, by number, whose stream has sent `retry` but no response.
    interrupted_streams: Cache<usize, Revision, CACHE_CAPACITY>,
}

struct Retry {
    number: usize,
    sent_at: Duration,
    delay: Duration,
}

struct Cursor {
    number: usize,
    revision: Revision,
    is_followed: bool,
    /// The cursor is empty, and the client has followed the previous one.
    is_empty_continuation: bool,
}

struct PendingInput {
    request_id: u64,
    has_state: bool,
    /// The keys of `inputRequests`.
    input_keys: Vec<String>,
    round_count: u32,
}

impl ContinuityChecks {
    pub(super) fn check_request(
        &mut self,
        context: &mut CheckContext,
        request: &ClientRequest,
        now: Duration,
    ) {
        if request.method().ends_with("/list")
            && let cursor = request.get_param("/cursor")
            && !cursor.is_null()
        {
            let issued = self.cursors.get_mut(&hash_cursor(context, request, cursor));
            let is_issued = issued.map(|issued| issued.is_followed = true).is_some();
            let expected = "a cursor that the server issued";
            context.check_rule(&CURSOR_OPAQUE, is_issued, expected, cursor);
        }
        if let Some(event_id) = request.get_header(headers::LAST_EVENT_ID)
            && let Some(retry) = self.retries.remove(&hash_value(event_id))
        {
            if self.interrupted_streams.remove(&retry.number).is_some() {
                context.pass_rule(&STREAM_RESUMED);
            }
            let delay = now.saturating_sub(retry.sent_at);
            let [expected, actual] =
                [retry.delay, delay].map(|delay| format!("a delay of {} ms", delay.as_millis()));
            let is_respected = delay + TIMER_TOLERANCE >= retry.delay;
            context.check_rule(&RETRY_RESPECTED, is_respected, expected, actual);
        }
        if request.method() == method::TOOLS_CALL {
            self.check_param_headers(context, request);
        }
        if method::get_name_param(request.method()).is_some()
            && !method::is_task_method(request.method())
        {
            self.check_input_retry(context, request);
        }
    }

    pub(super) fn track_retry(
        &mut self,
        context: &CheckContext,
        request: &ClientRequest,
        entry: &Entry,
    ) {
        if let Event::Sse(frame) = &entry.event
            && let (Some(id), Some(retry_ms)) = (&frame.id, frame.retry_ms)
        {
            let retry = Retry {
                number: context.number,
                sent_at: Duration::from_micros(entry.elapsed_us),
                delay: Duration::from_millis(retry_ms),
            };
            self.retries.insert(hash_value(id), retry);
            if request.is_request() {
                (self.interrupted_streams).insert(context.number, context.revision);
            }
        }
    }

    pub(super) fn track_reply(
        &mut self,
        context: &CheckContext,
        request: &ClientRequest,
        reply: JsonNode<'_>,
    ) {
        if reply.is_response() {
            self.interrupted_streams.remove(&context.number);
        }
        let result = reply.get("result");
        if !result.exists() {
            return;
        }
        if result.get("nextCursor").exists() {
            let next = result.get("nextCursor").to_value();
            let cursor = Cursor {
                number: context.number,
                revision: context.revision,
                is_followed: false,
                is_empty_continuation: next == "" && !request.get_param("/cursor").is_null(),
            };
            let key = hash_cursor(context, request, next);
            self.cursors.entry(key).or_insert(cursor);
        }
        let tools = result.get("tools").to_value().as_array();
        for tool in tools.into_iter().flatten() {
            let key = hash_value((hash_caller(request), &tool["name"]));
            let params = MirroredParam::collect_from_schema(&tool["inputSchema"]).ok();
            self.mirrored_params.insert(key, params);
        }
        let key = self.find_input_key(request);
        let previous = key.and_then(|key| self.pending_inputs.remove(&key));
        if result.get("resultType").to_str() == Some("input_required") {
            let state = hash_value(result.get("requestState").to_value());
            self.request_states.insert(state, ());
            let inputs = result.get("inputRequests").to_value().as_object();
            let pending = PendingInput {
                input_keys: inputs.map_or_default(|inputs| inputs.keys().cloned().collect()),
                request_id: hash_value(request.id()),
                has_state: result.get("requestState").exists(),
                round_count: previous.map_or(1, |previous| previous.round_count + 1),
            };
            self.pending_inputs.insert(hash_operation(request), pending);
        }
    }

    pub(super) fn finish_checks(&mut self, outcomes: &mut Vec<Outcome>) {
        for (_, cursor) in self.cursors.drain() {
            let mut context = CheckContext::new(cursor.number, cursor.revision, Transport::Http);
            // Only the stateless revision specifies that an empty cursor does not end a list.
            let rule = match cursor.is_empty_continuation && !cursor.revision.has_handshake() {
                true => &CURSOR_OPAQUE,
                false => &PAGES_FOLLOWED,
            };
            let expected = "a request for the next page";
            context.check_rule(rule, cursor.is_followed, expected, "none");
            outcomes.extend(context.outcomes);
        }
        for (number, revision) in self.interrupted_streams.drain() {
            let mut context = CheckContext::new(number, revision, Transport::Http);
            context.fail_rule(&STREAM_RESUMED, "a GET with `Last-Event-ID`", "none");
            outcomes.extend(context.outcomes);
        }
    }

    /// Avoids hashing the arguments in the common case that no request awaits input.
    fn find_input_key(&self, request: &ClientRequest) -> Option<u64> {
        (!self.pending_inputs.is_empty()).then(|| hash_operation(request))
    }

    fn check_param_headers(&mut self, context: &mut CheckContext, request: &ClientRequest) {
        if self.mirrored_params.is_empty() {
            return;
        }
        let key = hash_value((hash_caller(request), request.get_param("/name")));
        let Some(params) = self.mirrored_params.get(&key) else {
            return;
        };
        let (expected, actual) = ("no call to a tool with an invalid `x-mcp-header`", "a call");
        context.check_rule(&INVALID_TOOL_REJECTED, params.is_some(), expected, actual);
        let arguments = LazyCell::new(|| to_raw_value(request.get_param("/arguments")));
        for param in params.iter().flatten() {
            let value = request.headers.get(&param.header);
            let is_match =
                (arguments.as_ref()).is_ok_and(|raw| param.is_header_consistent(raw, value));
            let path = param.path.join(".");
            let expected = format_args!("{} equal to the argument {path}", param.header);
            let actual = value.map_or("no such header", |_| "a different value");
            context.check_rule(&PARAM_HEADERS, is_match, expected, actual);
        }
    }

    fn check_input_retry(&mut self, context: &mut CheckContext, request: &ClientRequest) {
        let state = request.get_param("/requestState");
        if state.is_null() && self.pending_inputs.is_empty() {
            return;
        }
        let responses = request.get_param("/inputResponses");
        let expected = "the `requestState` of the previous result";
        let is_issued = self.request_states.contains_key(&hash_value(state));
        if !state.is_null() {
            context.check_rule(&REQUEST_STATE, is_issued, expected, "a different value");
        }
        // A new identical call looks like a retry without state, so that is reported from the second round.
        let is_retry = |pending: &&PendingInput| {
            !state.is_null() || !responses.is_null() || pending.round_count > 1
        };
        let key = self.find_input_key(request);
        let pending = key.and_then(|key| self.pending_inputs.get(&key));
        let Some(pending) = pending.filter(is_retry) else {
            return;
        };
        if pending.has_state {
            context.check_rule(&REQUEST_STATE, !state.is_null(), expected, "none");
        } else if is_issued {
            let (expected, actual) = ("no `requestState`", "the state of another result");
            context.check_rule(&REQUEST_STATE, state.is_null(), expected, actual);
        }
        for key in &pending.input_keys {
            let expected = format_args!("an input response for {key:?}");
            let is_present = responses.get(key).is_some();
            context.check_rule(&INPUT_RESPONSES, is_present, expected, "none");
        }
        let is_new_id = pending.request_id != hash_value(request.id());
        let actual = format_args!("the reused id {}", request.id());
        context.check_rule(&REQUEST_STATE, is_new_id, "a new id for the retry", actual);
    }
}

/// A cursor is scoped to its session, in revisions that have sessions.
fn hash_cursor(context: &CheckContext, request: &ClientRequest, cursor: &Value) -> u64 {
    let has_sessions = context.revision.has_sessions();
    hash_value((request.session().filter(|_| has_sessions), cursor))
}

/// Hashes the parts of a request that its retry repeats.
fn hash_operation(request: &ClientRequest) -> u64 {
    let params = ["/name", "/uri", "/arguments"].map(|pointer| request.get_param(pointer));
    hash_value((hash_caller(request), request.method(), params))
}
