//! Sends a request, answers its input requests, and explains a missing response.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use shared_protocol::conformance::rules::jsonrpc::{ANSWERED, STAYS_AVAILABLE};
use shared_protocol::mcp::method;

use super::tools::ListedTool;
use super::{CheckedSession, Failure, FailureKind, Reply};
use crate::ErrorKind;
use crate::checker::context::liveness::get_timeout_rule;
use crate::checker::exchange::{Exchange, get_result};
use crate::checker::json::{get_members, is_input_required};
use crate::checker::probes::build_retry_params;
use crate::checker::request::ClientRequest;
use crate::checker::task::is_task_result;

const MAX_INPUT_ROUNDS: usize = 16;

impl CheckedSession {
    /// Sends a request other than `tools/call`, and waits for at most `timeout` in each round.
    pub(crate) async fn send_request(
        &mut self,
        method: &str,
        params: Value,
        timeout: Duration,
    ) -> Reply {
        self.send_rounds(self.cx.build_request(method, params), None, timeout)
            .await
    }

    pub(super) async fn send_rounds(
        &self,
        mut request: ClientRequest,
        tool: Option<&ListedTool>,
        timeout: Duration,
    ) -> Reply {
        let (mut elicitations, mut round_count) = (Vec::new(), 0);
        let (exchange, failure) = loop {
            let (exchange, failure) = self.send_round(request, timeout).await;
            let result = get_result(&exchange);
            let requests = (exchange.messages.iter().map(|entry| &**entry.message))
                .chain(get_members(&result["inputRequests"]).map(|(_, request)| request));
            let requests = requests.filter(|request| request["method"] == method::ELICIT);
            elicitations.extend(requests.map(|request| request["params"].clone()));
            round_count += 1;
            if failure.is_none() && self.is_task_created(&exchange) {
                break Box::pin(self.follow_task(exchange, timeout, &mut elicitations)).await;
            } else if failure.is_some() || !is_input_required(result) {
                break (exchange, failure);
            } else if round_count == MAX_INPUT_ROUNDS {
                let message = format!("the server still required input after {round_count} rounds");
                break (
                    exchange,
                    Some(self.create_failure(FailureKind::Unreadable, &message)),
                );
            }
            request = self.build_retry(&exchange);
        };
        if let Some(tool) = tool.filter(|_| failure.is_none()) {
            tool.validate_result(self.cx.reporter(), &exchange);
        }
        Reply {
            failure,
            violations: self.take_violations().await,
            elicitations,
            exchange,
            diagnostics: Arc::clone(&self.cx.run_state().diagnostics),
        }
    }

    fn is_task_created(&self, exchange: &Exchange) -> bool {
        self.revision().has_extensions()
            && exchange.sent.is_tool_call()
            && is_task_result(get_result(exchange))
    }

    /// Builds the request that follows an `input_required` result.
    fn build_retry(&self, interim: &Exchange) -> ClientRequest {
        let mut params = interim.request()["params"].clone();
        if let Some(members) = params.as_object_mut() {
            members.shift_remove("requestState");
        }
        let take_answer = || self.cx.connection.take_elicitation_answer();
        for (name, value) in get_members(&build_retry_params(get_result(interim), take_answer)) {
            params[name] = value.clone();
        }
        let mut request = self.cx.build_request(interim.sent.method(), params);
        request.headers.clone_from(&interim.sent.headers);
        request
    }

    pub(super) async fn send_round(
        &self,
        request: ClientRequest,
        timeout: Duration,
    ) -> (Exchange, Option<Failure>) {
        let (cx, reporter) = (&self.cx, self.cx.reporter());
        let pending = match cx.send_in_session(request, timeout).await {
            Ok(pending) => pending,
            Err(reason) => {
                let failure = self.create_failure(FailureKind::Disconnected, &reason.to_string());
                return (Exchange::default(), Some(failure));
            }
        };
        let exchange = pending.get_exchange();
        let failure = match exchange.status() {
            Some(401 | 403) => Some((FailureKind::Unauthorized, exchange.describe_response())),
            Some(429 | 502..=504) => Some((FailureKind::Unavailable, exchange.describe_response())),
            _ if exchange.is_answered() => {
                for rule in [
                    &ANSWERED,
                    &STAYS_AVAILABLE,
                    get_timeout_rule(&exchange.sent),
                ] {
                    reporter.record_pass(rule);
                }
                None
            }
            _ => Some(Box::pin(self.explain_silence(&exchange, timeout)).await),
        };
        pending.end_stream().await;
        let failure = failure.map(|(kind, message)| self.create_failure(kind, &message));
        (exchange, failure)
    }

    /// Records the rule that the missing response of `exchange` violates, if it violates one.
    async fn explain_silence(
        &self,
        exchange: &Exchange,
        timeout: Duration,
    ) -> (FailureKind, String) {
        let (cx, sent) = (&self.cx, &exchange.sent);
        if let Some(reason) = &exchange.unreadable_reason {
            return (
                FailureKind::Unreadable,
                format!("the response is unusable: {reason}"),
            );
        } else if let Some(Err(error)) = &exchange.end
            && error.kind() == ErrorKind::Unauthorized
        {
            return (FailureKind::Unauthorized, error.message().to_owned());
        }
        let is_responding = async || {
            let noop = cx.send_unchecked(cx.build_noop().nonconforming()).await;
            noop.is_ok_and(|noop| {
                noop.is_answered() || noop.status() < Some(500) && noop.head.is_some()
            })
        };
        let (kind, rule, actual) = if let Some(exit) = cx.connection.describe_exit().await {
            (FailureKind::Disconnected, &STAYS_AVAILABLE, exit)
        } else if cx.is_awaiting_response(exchange) {
            let params = json!({"requestId": sent.message["id"], "reason": "timeout"});
            if cx.revision().has_handshake() {
                let cancellation =
                    ClientRequest::from_call(cx.revision(), None, method::CANCELLED, params);
                drop(cx.connection.start_request(cancellation).await);
            }
            let actual = format!("no response within {timeout:?}");
            (FailureKind::Timeout, get_timeout_rule(sent), actual)
        } else if is_responding().await {
            (
                FailureKind::Unreadable,
                &ANSWERED,
                exchange.describe_response(),
            )
        } else {
            let actual = format!(
                "{}, and no response to the next request",
                exchange.describe_response()
            );
            (FailureKind::Disconnected, &STAYS_AVAILABLE, actual)
        };
        (cx.check_rule(rule, exchange))
            .record_failure(format_args!("a response to {}", sent.method()), &actual);
        (kind, actual)
    }

    pub(super) fn create_failure(&self, kind: FailureKind, message: &str) -> Failure {
        let message = self.sanitize_text(message);
        Failure { kind, message }
    }
}
