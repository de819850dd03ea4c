//! Builds and sends `tools/call` requests.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_util::future::join_all;
use shared_protocol::conformance::rules::jsonrpc::TOOL_WITHIN_TIMEOUT;

use crate::checker::coverage::outcome::{get_response_text, is_real_success};
use crate::checker::probes::prelude::*;
use crate::checker::task::is_extension_required;
use crate::report::CoverageGap;

/// Disjoint from the request ids, to detect a server that uses the id as the progress token.
const FIRST_PROGRESS_TOKEN: usize = 900_000;

/// Sends calls that request progress and logs, and records their outcomes in the coverage.
pub(super) struct ObservedCalls<'a> {
    pub cx: &'a ProbeContext,
    log_params: Value,
    next_token: AtomicUsize,
}

/// Calls each tool with its extra params, concurrently. Calls without a usable reply are omitted.
pub(crate) async fn call_tools(
    cx: &ProbeContext,
    calls: Vec<(Arc<CallableTool>, Value)>,
) -> Vec<ToolCall> {
    let calls = calls.into_iter().map(|(tool, extra_params)| async move {
        let exchange = tool.send_call(cx, extra_params).await.ok()?;
        Some(ToolCall { tool, exchange })
    });
    join_all(Vec::from_iter(calls))
        .await
        .into_iter()
        .flatten()
        .collect()
}

impl<'a> ObservedCalls<'a> {
    pub(super) fn new(cx: &'a ProbeContext, log_params: Value) -> Self {
        let next_token = FIRST_PROGRESS_TOKEN.into();
        Self {
            cx,
            log_params,
            next_token,
        }
    }

    /// Returns `None` if there is no usable reply.
    pub(super) async fn send_call(&self, tool: Arc<CallableTool>) -> Option<ToolCall> {
        let (coverage, name) = (&self.cx.run_state().coverage, tool.name());
        let mut params = self.log_params.clone();
        params["_meta"]["progressToken"] = match self.next_token.fetch_add(1, Relaxed) {
            number if number % 2 == 0 => json!(number),
            number => json!(number.to_string()),
        };
        let outcome = tool.send_call(self.cx, params).await;
        match &outcome {
            Ok(exchange) if is_real_success(exchange) => {
                coverage.record_working_arguments(name, &tool.arguments)
            }
            Ok(exchange) if is_input_required(get_result(exchange)) => {
                coverage.record_gap(name, CoverageGap::Other, "requires input from the user");
            }
            Ok(exchange) if is_extension_required(exchange) => {
                let reason = "requires the tasks extension, which only the `tasks` rules declare";
                coverage.record_gap(name, CoverageGap::Other, reason);
            }
            Ok(exchange) => {
                coverage.record_gap(name, CoverageGap::ToolError, describe_failure(exchange))
            }
            Err(reason)
                if reason.to_string()
                    == Skip::from_failed_rule(&TOOL_WITHIN_TIMEOUT).to_string() =>
            {
                let reason = format_args!("no response within {:?}", self.cx.options().timeout);
                coverage.record_gap(name, CoverageGap::TimedOut, reason);
            }
            Err(reason) => coverage.record_gap(
                name,
                CoverageGap::Other,
                format_args!("no response: {reason}"),
            ),
        }
        outcome.ok().map(|exchange| ToolCall { tool, exchange })
    }
}

pub(crate) fn describe_failure(exchange: &Exchange) -> String {
    let text = get_response_text(exchange);
    match exchange.error_code() {
        Some(code) => format!("returned error {code}: {text}"),
        None if is_success(exchange) => format!("returned an error without `isError`: {text}"),
        None => format!("returned an error: {text}"),
    }
}

impl CallableTool {
    pub(crate) fn get_task_support(&self) -> &str {
        self.definition["execution"]["taskSupport"]
            .as_str()
            .unwrap_or("forbidden")
    }

    pub(crate) fn is_task_required(&self, cx: &ProbeContext) -> bool {
        cx.has_capability("tasks.requests.tools.call") && self.get_task_support() == "required"
    }

    /// Calls the tool. `extra_params` extends or overrides the name and the arguments.
    pub(crate) async fn send_call(
        &self,
        cx: &ProbeContext,
        extra_params: Value,
    ) -> Result<Exchange, Skip> {
        cx.send_request(self.build_call(cx, extra_params)).await
    }

    pub(crate) fn build_call(&self, cx: &ProbeContext, extra_params: Value) -> ClientRequest {
        let mut params = json!({"name": self.name(), "arguments": self.arguments});
        for (name, value) in get_members(&extra_params) {
            params[name] = value.clone();
        }
        (cx.build_request(method::TOOLS_CALL, params)).with_mirrored_params(&self.mirrored_params)
    }
}

impl ToolCall {
    /// Whether the server reported progress under this call's token.
    pub(crate) fn has_progress(&self) -> bool {
        let token = &self.exchange.request()["params"]["_meta"]["progressToken"];
        (self.exchange.messages.iter()).any(|entry| {
            entry.method() == Some(method::PROGRESS)
                && entry.message["params"]["progressToken"] == *token
        })
    }
}
