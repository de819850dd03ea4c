//! Sends one request, and recovers from an outage.

use std::time::{Duration, Instant};

use serde_json::{Value, json};
use shared_protocol::Transport;
use shared_protocol::conformance::finding::Evidence;
use shared_protocol::conformance::rules::tools::ERRORS_IN_RESULT;
use shared_protocol::mcp::method;

use super::history::History;
use super::state::Fuzzer;
use crate::checker::behavior::{Defect, Outcome};
use crate::checker::exchange::get_result;
use crate::checker::session::{FailureKind, Reply};
use crate::json_schema::generate::{Mutation, parse_result_data};
use crate::report::CoverageGap;

/// A tool may do its setup in its first call, such as starting a browser.
const FIRST_CALL_TIMEOUT_FACTOR: u32 = 3;
/// The pauses after the connection has exhausted its own retries of a rate-limited request.
const RATE_LIMIT_DELAYS: [u64; 5] = [1, 5, 15, 30, 60];
const RECONNECT_DELAYS_MS: [u64; 5] = [0, 250, 1_000, 2_000, 4_000];

/// How a call's arguments relate to the tool's schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Validity {
    Valid,
    /// They violate the schema, and the tool should reject them.
    Invalid(Mutation),
    /// They violate only a `format`, which the tool need not enforce, or they are a declared value.
    Tolerable,
}

/// A response with its defects.
pub(super) struct CallResult {
    pub reply: Reply,
    pub outcome: Outcome,
    pub latency: Duration,
    pub defects: Vec<(Defect, Evidence)>,
}

/// Whether `data` is the object in which SDKs wrap the text that a tool returns.
pub(super) fn is_wrapped_text(data: &Value) -> bool {
    data["result"].is_string()
}

impl CallResult {
    /// Whether the server had to be restarted or reconnected to.
    pub(super) fn is_outage(&self) -> bool {
        is_outage(&self.reply)
    }

    pub(super) fn is_success(&self) -> bool {
        self.outcome == Outcome::Success && self.defects.is_empty()
    }

    pub(super) fn has_json_data(&self) -> bool {
        parse_result_data(get_result(&self.reply.exchange))
            .is_some_and(|data| data.is_array() || data.is_object() && !is_wrapped_text(&data))
    }

    /// Returns the message of an error that the tool's author intended.
    pub(super) fn get_deliberate_error(&self) -> Option<&str> {
        let is_deliberate = |(defect, _): &(Defect, _)| defect.rule == &ERRORS_IN_RESULT;
        match &self.outcome {
            Outcome::Error(message) if self.defects.iter().all(is_deliberate) => Some(message),
            _ => None,
        }
    }
}

pub(super) fn is_outage(reply: &Reply) -> bool {
    let kind = reply.failure.as_ref().map(|failure| failure.kind);
    matches!(kind, Some(FailureKind::Timeout | FailureKind::Disconnected))
}

impl Fuzzer<'_> {
    /// Calls the tool at `index`, and records no finding. After an outage, the server is running again.
    pub(super) async fn send_call(
        &mut self,
        index: usize,
        arguments: &Value,
        validity: Validity,
    ) -> CallResult {
        let (tool, timeout) = (&self.tools[index], self.options.timeout);
        let timeout = match tool.max_latency {
            _ if tool.has_hung => tool.get_short_timeout(timeout),
            None if self.fuzz_options.replay.is_none() => {
                timeout.saturating_mul(FIRST_CALL_TIMEOUT_FACTOR)
            }
            _ => timeout,
        };
        let name = tool.name.clone();
        let mut delays = RATE_LIMIT_DELAYS.into_iter();
        let (reply, latency) = loop {
            self.take_stderr();
            let started_at = Instant::now();
            let reply = self.session.call_tool(&name, arguments, timeout).await;
            let latency = started_at
                .elapsed()
                .saturating_sub(reply.exchange.retry_delay);
            match delays
                .next()
                .filter(|_| reply.exchange.status() == Some(429))
            {
                Some(seconds) => tokio::time::sleep(Duration::from_secs(seconds)).await,
                None => break (reply, latency),
            }
        };
        let outcome = match reply.failure {
            None => Outcome::new(&reply.exchange),
            Some(_) => Outcome::Inconclusive,
        };
        let mut result = CallResult {
            reply,
            outcome,
            latency,
            defects: Vec::new(),
        };
        self.find_defects(index, &mut result, validity).await;
        self.record_call(index, &result, validity);
        if result.reply.failure.is_some() {
            Box::pin(self.handle_failure(index, &result.reply)).await;
        }
        result
    }

    pub(super) async fn read_resource(&mut self, uri: &str) -> Reply {
        let params = json!({"uri": uri});
        let reply = (self.session)
            .send_request(method::RESOURCES_READ, params, self.options.timeout)
            .await;
        if is_outage(&reply) {
            Box::pin(self.restart_server()).await;
        }
        reply
    }

    /// Starts a new process, or opens a new session.
    pub(super) async fn restart_server(&mut self) {
        let is_process = self.session.transport() == Transport::Stdio;
        if is_process {
            self.history = History::default();
        }
        self.restart_count += 1;
        let mut last_error = None;
        for delay in RECONNECT_DELAYS_MS
            .into_iter()
            .take(if is_process { 2 } else { usize::MAX })
        {
            tokio::time::sleep(Duration::from_millis(delay)).await;
            match self.session.reopen().await {
                Ok(()) => return,
                Err(error) => last_error = Some(error),
            }
        }
        let reason = last_error.as_ref().map_or("", |error| error.message());
        self.stop_run(format_args!("the server did not recover: {reason}"));
    }

    async fn handle_failure(&mut self, index: usize, reply: &Reply) {
        match &reply.failure {
            _ if is_outage(reply) => self.restart_server().await,
            _ if reply.exchange.status() == Some(429) => {
                self.stop_run("the server responded to every retry with HTTP 429")
            }
            Some(failure) if failure.kind == FailureKind::Unauthorized => {
                self.is_incomplete = true;
                self.stop_tool(
                    index,
                    format_args!("the credentials do not permit it: {failure}"),
                );
            }
            _ => {}
        }
    }

    fn record_call(&mut self, index: usize, result: &CallResult, validity: Validity) {
        let (tool, coverage) = (
            &mut self.tools[index],
            &self.session.context().run_state().coverage,
        );
        let is_success = result.outcome == Outcome::Success && validity == Validity::Valid;
        coverage.record_call(&tool.name, is_success);
        match (&result.reply.failure, result.outcome.get_error()) {
            _ if tool.has_succeeded() || is_success || validity != Validity::Valid => {}
            (Some(failure), _) if failure.kind == FailureKind::Timeout => {
                coverage.record_gap(&tool.name, CoverageGap::TimedOut, failure)
            }
            (Some(failure), _) => coverage.record_gap(&tool.name, CoverageGap::Other, failure),
            (None, Some(error)) if tool.case_count <= 1 => coverage.record_gap(
                &tool.name,
                CoverageGap::ToolError,
                format_args!("returned an error: {error}"),
            ),
            (None, Some(_)) => {}
            (None, None) => coverage.record_gap(
                &tool.name,
                CoverageGap::Other,
                "requires input from the user",
            ),
        }
        if is_success {
            tool.has_returned_json = tool.has_returned_json || result.has_json_data();
            tool.record_success(&result.reply.exchange.request()["params"]["arguments"]);
        }
        if result.reply.failure.is_none() {
            tool.min_latency = tool.min_latency.min(result.latency);
            tool.total_latency += result.latency;
            tool.max_latency = tool.max_latency.max(Some(result.latency));
        }
        self.call_count += 1;
        self.report_progress(&self.tools[index].name);
    }
}
