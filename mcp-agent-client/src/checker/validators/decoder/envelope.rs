//! Validates the JSON-RPC envelope of each server message.

use std::fmt;

use shared_protocol::conformance::finding::Evidence;
use shared_protocol::conformance::rules::jsonrpc::*;

use crate::checker::evidence::EvidenceSource;
use crate::checker::skip::{ProbeResult, require_that};
use crate::checker::validators::prelude::*;

const ENVELOPE_MEMBERS: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MessageKind {
    Request,
    Notification,
    Response,
}

/// Validates the envelope, and repairs it if its meaning is unambiguous. Fails if it is unusable.
pub(super) fn validate_envelope(
    reporter: &Reporter,
    request: Option<&Value>,
    message: &mut Value,
) -> Result<MessageKind, Skip> {
    let envelope = Envelope {
        reporter,
        request,
        message,
    };
    let (kind, forbidden) = envelope.validate_members()?;
    if let (Some(forbidden), Some(members)) = (forbidden, message.as_object_mut()) {
        members.shift_remove(forbidden);
    }
    Ok(kind)
}

struct Envelope<'a> {
    reporter: &'a Reporter,
    request: Option<&'a Value>,
    message: &'a Value,
}

/// The kind of a message, and the member that this kind must not have.
type Classification = Result<(MessageKind, Option<&'static str>), Skip>;

impl Envelope<'_> {
    fn validate_members(&self) -> Classification {
        let Some(members) = self.message.as_object() else {
            let assertion = self.reporter.check_rule(&MESSAGE_KIND, self);
            assertion.record_failure("an object", format_json(self.message));
            return Err(Skip::from_failed_rule(&MESSAGE_KIND));
        };
        let has_member = |name| members.contains_key(name);
        let is_json_rpc = ENVELOPE_MEMBERS.into_iter().any(has_member);
        let expected = "a request, notification or response";
        self.check_member(&MESSAGE_KIND, "/method", is_json_rpc, expected)?;
        // A server may copy the member from a request in which the checker made it invalid.
        let is_copied = |request: &Value| request.is_object() && request["jsonrpc"] != "2.0";
        let has_version = self.message["jsonrpc"] == "2.0" || self.request.is_some_and(is_copied);
        _ = self.check_member(&VERSION, "/jsonrpc", has_version, r#""2.0""#);
        let is_call = has_member("method") && !has_member("result") && !has_member("error");
        let (classification, forbidden): (_, &[&str]) = match is_call {
            true => (self.validate_call()?, &[]),
            false => (self.validate_response()?, &["method", "params"]),
        };
        let mut names = members.keys().map(String::as_str);
        let extra = names.find(|name| !ENVELOPE_MEMBERS.contains(name) || forbidden.contains(name));
        let actual = format_args!("the member {:?}", extra.unwrap_or_default());
        let assertion = self.reporter.check_rule(&EXTRA_MEMBERS, self);
        assertion.expect_that(extra.is_none(), "only JSON-RPC's members", actual);
        Ok(classification)
    }

    fn validate_call(&self) -> Classification {
        let method = self.message["method"].as_str();
        self.check_member(&MESSAGE_KIND, "/method", method.is_some(), "a string")?;
        let is_valid = self.message.get("params").is_none_or(Value::is_object);
        let expected = "an object, or no params";
        self.check_member(&MESSAGE_KIND, "/params", is_valid, expected)?;
        let id = self.message.get("id");
        if method.is_some_and(|method| method.starts_with("notifications/")) || id.is_none() {
            _ = self.check_member(&NOTIFICATION_ID, "/id", id.is_none(), "no id");
            return Ok((MessageKind::Notification, Some("id")));
        }
        let is_valid = id.is_some_and(|id| id.is_string() || id.is_i64() || id.is_u64());
        let expected = "a string or an integer";
        _ = self.check_member(&SERVER_REQUEST_ID, "/id", is_valid, expected);
        Ok((MessageKind::Request, None))
    }

    fn validate_response(&self) -> Classification {
        let (result, error) = (self.message.get("result"), self.message.get("error"));
        let has_one = result.is_some() != error.is_some();
        let actual = if result.is_some() { "both" } else { "neither" };
        let assertion = self.reporter.check_rule(&RESULT_OR_ERROR, self);
        assertion.expect_that(has_one, "either result or error", actual);
        match (result, error) {
            (Some(result), None | Some(Value::Null)) => {
                self.check_member(&RESULT_OBJECT, "/result", result.is_object(), "an object")?;
                Ok((MessageKind::Response, Some("error")))
            }
            (None | Some(Value::Null), Some(error)) => {
                self.check_member(&ERROR_OBJECT, "/error", error.is_object(), "an object")?;
                let (has_message, code) = (error["message"].is_string(), &error["code"]);
                _ = self.check_member(&ERROR_OBJECT, "/error/message", has_message, "a string");
                let is_integer = code.as_f64().is_some_and(|code| code.fract() == 0.0);
                self.check_member(&ERROR_OBJECT, "/error/code", is_integer, "an integer")?;
                require_that(code.is_i64(), "the error code is not an integer literal")?;
                Ok((MessageKind::Response, Some("result")))
            }
            _ => Err(Skip::from_failed_rule(&RESULT_OR_ERROR)),
        }
    }

    /// Fails `rule` unless `is_valid`, with the member at `pointer` as the actual value. A caller
    /// ignores the error if the message is still usable.
    fn check_member(
        &self,
        rule: &Rule,
        pointer: &str,
        is_valid: bool,
        expected: &str,
    ) -> ProbeResult {
        let actual = fmt::from_fn(|f| match self.message.pointer(pointer) {
            Some(value) => write!(f, "{pointer} is {}", format_json(value)),
            None => write!(f, "{pointer} is missing"),
        });
        let assertion = self.reporter.check_rule(rule, self);
        assertion.require_that(is_valid, expected, actual)
    }
}

impl EvidenceSource for Envelope<'_> {
    /// Elides `result` and `params`, which are irrelevant to the envelope.
    fn to_evidence(&self) -> Evidence {
        let members = get_members(self.message).map(|(key, value)| match key.as_str() {
            "result" | "params" if value.is_object() => format!("{key:?}:{{…}}"),
            _ => format!("{key:?}:{}", format_json(value)),
        });
        let received = match self.message.is_object() {
            true => format!("{{{}}}", Vec::from_iter(members).join(",")),
            false => format_json(self.message),
        };
        let request = self.request.filter(|request| !request.is_null());
        let sent = request.map(format_json).unwrap_or_default();
        Evidence { sent, received }
    }
}
