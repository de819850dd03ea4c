//! Applies the oracles to one response.

use std::time::Duration;

use serde_json::Value;
use shared_protocol::Transport;
use shared_protocol::conformance::Level;
use shared_protocol::conformance::finding::{Evidence, Violation};
use shared_protocol::conformance::rules::behavior::*;
use shared_protocol::conformance::rules::tools::{
    ENFORCES_CONSTRAINTS, ERRORS_IN_RESULT, VALIDATES_INPUT,
};
use shared_protocol::conformance::rules::{hosts, jsonrpc, progress};
use shared_protocol::jsonrpc::code;

use super::calls::{CallResult, Validity};
use super::state::Fuzzer;
use crate::checker::behavior::exception::{LoggedException, find_logged_exception};
use crate::checker::behavior::{
    Defect, Outcome, is_tool_failure, needs_client_capability, normalize_message, quotes_argument,
};
use crate::checker::coverage::outcome::{is_accepted, is_undispatched};
use crate::checker::exchange::get_result;
use crate::json_schema::generate::Mutation;

/// A server logs an exception before it responds, but the two pipes are read independently.
const STDERR_DELAY: Duration = Duration::from_millis(2);

impl Fuzzer<'_> {
    /// Sets the defects of `result`.
    pub(super) async fn find_defects(
        &mut self,
        index: usize,
        result: &mut CallResult,
        validity: Validity,
    ) {
        let violations = std::mem::take(&mut result.reply.violations);
        result.defects = violations
            .into_iter()
            .filter_map(|violation| self.convert_violation(violation))
            .collect();
        let is_valid = validity == Validity::Valid;
        let (tool, exchange) = (&self.tools[index], &result.reply.exchange);
        let defect =
            tool.oracle
                .find_defect(exchange, &result.outcome, is_valid, self.session.redactor());
        let arguments = &exchange.request()["params"]["arguments"];
        let defect = match (defect, &result.outcome) {
            // A record that was read by its id may well contain an error message, unless the others are JSON.
            (Some(_), Outcome::SuspectedError(message))
                if tool.is_reader
                    && (!tool.has_returned_json || result.has_json_data())
                    && !quotes_argument(message, arguments)
                    && tool.space.has_existing_reference(arguments, &self.pool)
                    && is_only_reference(arguments) =>
            {
                None
            }
            // NaN is commonly serialized as null, which violates the `outputSchema` too.
            (Some(defect), _) if defect.rule == &MALFORMED_VALUE && !result.defects.is_empty() => {
                None
            }
            (Some(defect), _) if defect.rule == &EXCEPTION && defect.cause.is_empty() => {
                self.add_logged_exception(defect).await
            }
            (Some(defect), _) => Some(defect),
            (None, Outcome::Success) if is_valid => {
                self.find_broken_link(index, get_result(exchange)).await
            }
            (None, _) => self.find_protocol_defect(result, validity),
        };
        let rules: &[_] = match (&result.outcome, validity) {
            (Outcome::Success, Validity::Valid) => &[
                &EXCEPTION,
                &INVALID_OUTPUT,
                &MALFORMED_VALUE,
                &ERROR_AS_SUCCESS,
                &CONTENT_TYPE,
                &TEXT_MISMATCH,
            ],
            (Outcome::Error(_), Validity::Valid) => &[&EXCEPTION, &ERROR_AS_SUCCESS, &LEAK],
            (Outcome::Error(_), Validity::Invalid(_)) => &[
                &UNVALIDATED_INPUT,
                &VALIDATES_INPUT,
                &ENFORCES_CONSTRAINTS,
                &LEAK,
            ],
            _ => &[],
        };
        rules.iter().for_each(|rule| self.mark_exercised(rule));
        if let Some(mut defect) = defect {
            defect.error = result.outcome.get_error().map(str::to_owned);
            result.defects.push((defect, result.reply.to_evidence()));
        }
    }

    /// Returns the defect in accepting invalid arguments, or in answering valid ones with a JSON-RPC error.
    fn find_protocol_defect(&self, result: &CallResult, validity: Validity) -> Option<Defect> {
        let exchange = &result.reply.exchange;
        match (validity, &result.outcome, exchange.error_code()) {
            (Validity::Invalid(mutation), Outcome::Success, _) if is_accepted(exchange) => {
                let rule = if mutation == Mutation::WrongType {
                    &VALIDATES_INPUT
                } else {
                    &ENFORCES_CONSTRAINTS
                };
                Some(Defect::new(
                    rule,
                    "an error, since the arguments violate the `inputSchema`",
                    "a successful result",
                ))
            }
            (Validity::Valid, Outcome::Error(message), Some(code))
                if is_tool_failure(message) && !is_undispatched(exchange) =>
            {
                let response = exchange.describe_response();
                match code {
                    code::INVALID_PARAMS => {
                        (self.session.revision().has_argument_errors_in_result()).then(|| {
                            Defect::new(&ERRORS_IN_RESULT, "a result with `isError`", response)
                        })
                    }
                    _ => Some(Defect::new(
                        &EXCEPTION,
                        "a result, with `isError` if the tool fails",
                        format!("a protocol error: {response}"),
                    )),
                }
            }
            _ => None,
        }
    }

    /// Adds the exception on the server's stderr, which tells two causes with the same response apart.
    async fn add_logged_exception(&self, mut defect: Defect) -> Option<Defect> {
        if self.session.transport() == Transport::Stdio {
            tokio::time::sleep(STDERR_DELAY).await;
        }
        if let Some(LoggedException {
            text: exception,
            location,
        }) = find_logged_exception(&self.take_stderr())
        {
            if needs_client_capability(exception) && exception.contains("MCP") {
                return None;
            }
            defect.actual += &format!("\nthe server logged {exception}");
            defect
                .actual
                .extend(location.iter().map(|location| format!(" at {location}")));
            defect.cause = location
                .unwrap_or_else(|| exception.split(':').next().unwrap_or_default().to_owned());
        }
        Some(defect)
    }

    pub(super) fn take_stderr(&self) -> String {
        (self.session.context().connection.get_stderr()).map_or_default(|stderr| stderr.take_text())
    }

    /// Keeps the violations that a tool can cause and that break a client.
    pub(super) fn convert_violation(
        &self,
        Violation {
            rule,
            revision,
            finding,
            ..
        }: Violation,
    ) -> Option<(Defect, Evidence)> {
        // Progress that trails its response would be attributed to the next call.
        let is_breaking = rule.get_level(revision) == Some(Level::Must)
            && rule != &progress::KNOWN_TOKEN
            || [
                &jsonrpc::TOOL_WITHIN_TIMEOUT,
                &jsonrpc::PAIRED_SURROGATES,
                &hosts::RESULT_FORMAT,
                &hosts::ERROR_STRUCTURED_CONTENT,
                &hosts::IMAGE_MIME_TYPE,
            ]
            .contains(&rule);
        let mut setup_violations = self.session.setup_violations().iter();
        let is_server_wide =
            rule.get_section() != "stdio" && setup_violations.any(|known| known.rule == rule);
        // Two members that violate the schema are two defects.
        let location = finding
            .actual
            .strip_prefix("at `")
            .and_then(|rest| rest.split('`').next());
        let cause = normalize_message(location.unwrap_or_default());
        (is_breaking && !is_server_wide).then(|| {
            (
                Defect::new(rule, finding.expected, finding.actual).with_cause(cause),
                finding.evidence,
            )
        })
    }
}

fn is_only_reference(arguments: &Value) -> bool {
    arguments
        .as_object()
        .is_some_and(|members| members.len() == 1)
}
