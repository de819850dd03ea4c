//! Lenient extraction of JSON-RPC messages. Unlike the strict parser in `shared_protocol`, it accepts
//! malformed messages whose meaning is unambiguous.

use serde::{Deserialize, Deserializer};
use serde_json::{Value, json, value::RawValue};
use shared_protocol::RawJson;
use shared_protocol::jsonrpc::{ErrorObject, code};

use super::json_defect::{DefectKind, repair_json};
use super::{Error, repair};

pub(super) type Outcome<T = Box<RawValue>> = Result<T, Error>;

pub(super) enum IncomingMessage<'a> {
    Reply(Reply<'a>),
    Request {
        id: &'a RawValue,
        method: String,
        params: Option<&'a RawValue>,
    },
    Notification {
        method: String,
        params: Option<&'a RawValue>,
    },
}

pub(super) struct Reply<'a> {
    /// `None` if absent or null.
    pub id: Option<&'a RawValue>,
    pub outcome: Outcome,
}

/// Returns no messages for a banner, a heartbeat or a log line.
pub(super) fn parse_messages(bytes: &[u8]) -> Vec<IncomingMessage<'_>> {
    // Skipping to each `{` handles batches, byte order marks and banners without a newline.
    let mut messages = Vec::new();
    let mut rest = bytes;
    while let Some(start) = memchr::memchr(b'{', rest) {
        let mut values =
            serde_json::Deserializer::from_slice(&rest[start..]).into_iter::<Envelope>();
        let Some(Ok(envelope)) = values.next() else {
            messages.extend(parse_non_finite_reply(&rest[start..]).map(IncomingMessage::Reply));
            break;
        };
        messages.extend(envelope.into_message());
        rest = &rest[start + values.byte_offset()..];
    }
    messages
}

/// Converts a reply that contains `NaN` or `Infinity` to an error, so that its request does not time out.
fn parse_non_finite_reply(bytes: &[u8]) -> Option<Reply<'_>> {
    let text = str::from_utf8(bytes).ok()?;
    let (repaired, defect) = repair_json(text)?;
    let envelope: Envelope = serde_json::Deserializer::from_str(&repaired)
        .into_iter()
        .next()?
        .ok()?;
    let IncomingMessage::Reply(reply) = envelope.into_message()? else {
        return None;
    };
    // The repair preserves offsets, so the id can be borrowed from `text`.
    let id = reply.id?.get();
    let id_start = id.as_ptr().addr() - repaired.as_ptr().addr();
    let id = serde_json::from_str(text.get(id_start..id_start + id.len())?).ok()?;
    let message = format!("the reply is not valid JSON: it contains {defect}");
    let hint = "JSON has no NaN or Infinity, so the server must send null or a string instead";
    let outcome = Err(Error::protocol(message).with_hint(hint));
    (defect.kind == DefectKind::NonFiniteNumber).then_some(Reply {
        id: Some(id),
        outcome,
    })
}

/// Parses a client-generated id from its JSON text, also accepting `"7"` and `7.0`.
pub(super) fn parse_request_id(json: &str) -> Option<u64> {
    let digits = json.trim_matches('"');
    digits.strip_suffix(".0").unwrap_or(digits).parse().ok()
}

impl Reply<'_> {
    pub(super) fn parse_id(&self) -> Option<u64> {
        parse_request_id(self.id?.get())
    }
}

#[derive(Deserialize)]
struct Envelope<'a> {
    jsonrpc: Option<&'a RawValue>,
    id: Option<&'a RawValue>,
    method: Option<String>,
    params: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "deserialize_keeping_null")]
    result: Option<&'a RawValue>,
    error: Option<&'a RawValue>,
}

impl<'a> Envelope<'a> {
    fn into_message(self) -> Option<IncomingMessage<'a>> {
        let (id, params, result) = (self.id, self.params, self.result);
        let has_result = result.is_some_and(|result| result.get() != "null");
        let decode = |error| repair::decode_json(error).unwrap_or_else(|_| error.get().into());
        let error = self.error.map(decode);
        let error = error.filter(|error| !(has_result && is_zero_value(error)));
        // Without `jsonrpc`, only the exact shape distinguishes a reply from a JSON log line.
        let has_reply_shape = || {
            id.is_some()
                && (result.is_some_and(|result| result.get().starts_with('{'))
                    || error.as_ref().is_some_and(|error| error["code"].is_i64()))
        };
        if self.jsonrpc.is_none() && !has_reply_shape() {
            return None;
        }
        let outcome = match (error, result, self.method) {
            (Some(error), ..) => Err(parse_error_object(error).into()),
            (None, Some(result), None) if result.get() == "null" => {
                Ok(RawJson::from_value(&json!({})).0)
            }
            (None, Some(result), _) if result.get() != "null" => Ok(result.to_owned()),
            (None, _, Some(method)) => {
                return Some(match id {
                    Some(id) => IncomingMessage::Request { id, method, params },
                    None => IncomingMessage::Notification { method, params },
                });
            }
            (None, _, None) => Err(Error::protocol(
                "the reply has neither a result nor an error",
            )),
        };
        Some(IncomingMessage::Reply(Reply { id, outcome }))
    }
}

/// Matches Go's serialization of a zero-value struct: `{"code":0,"message":""}`.
fn is_zero_value(value: &Value) -> bool {
    match value {
        Value::Object(members) => members.values().all(is_zero_value),
        value => value.is_null() || *value == false || *value == 0 || *value == "",
    }
}

fn parse_error_object(error: Value) -> ErrorObject {
    let code = error["code"]
        .as_i64()
        .or_else(|| error["code"].as_str()?.parse().ok());
    let message = error["message"].as_str().or(error.as_str());
    ErrorObject {
        code: code.unwrap_or(code::INTERNAL_ERROR),
        message: message.map_or_else(|| error.to_string(), str::to_owned),
        data: error.get("data").cloned().map(Box::new),
    }
}

fn deserialize_keeping_null<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(deserializer).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe_messages(text: &str) -> String {
        let describe = |message| match message {
            IncomingMessage::Request { method, .. }
            | IncomingMessage::Notification { method, .. } => method,
            IncomingMessage::Reply(reply) => match &reply.outcome {
                Ok(result) => format!("{:?} {result}", reply.parse_id()),
                Err(error) => format!("{:?} {error}", reply.parse_id()),
            },
        };
        parse_messages(text.as_bytes())
            .into_iter()
            .map(describe)
            .collect::<Vec<_>>()
            .join("; ")
    }

    #[test]
    fn parses_unambiguous_malformed_messages() {
        for (text, expected) in [
            (
                r#"{"jsonrpc":"2.0","id":7,"result":1,"error":{"code":0,"message":""}}"#,
                "Some(7) 1",
            ),
            (
                r#"{"jsonrpc":"2.0","id":7,"result":1,"error":{"code":0,"message":"\ud83d"}}"#,
                "Some(7) \u{fffd} (code 0)",
            ),
            (
                r#"Ready! {"jsonrpc":"2.0","id":"7","result":{"a":1},"error":null}"#,
                r#"Some(7) {"a":1}"#,
            ),
            ("\u{feff}{\"id\":7.0,\"result\":{}}\r", "Some(7) {}"),
            (
                r#"{"jsonrpc":"2.0","id":7,"method":null,"result":null}"#,
                "Some(7) {}",
            ),
            (
                r#"[{"jsonrpc":"2.0","id":null,"method":"a"},{"jsonrpc":"2.0","id":1,"result":2}]"#,
                "a; Some(1) 2",
            ),
            (
                r#"{"jsonrpc":"2.0","id":7,"error":"boom"}"#,
                "Some(7) boom (code -32603)",
            ),
            (
                r#"{"jsonrpc":"2.0","error":{"code":"-1","message":"no"}}"#,
                "None no (code -1)",
            ),
        ] {
            assert_eq!(describe_messages(text), expected, "{text}");
        }
    }

    #[test]
    fn ignores_non_message_output() {
        for text in [
            "",
            "ping",
            "[INFO] listening {on} 80",
            r#"{"level":"info","id":1,"method":"GET","result":"ok"}"#,
            r#"{"error":"invalid_token"}"#,
            r#"{"log":{"jsonrpc":"2.0","id":1,"result":{}}}"#,
        ] {
            assert_eq!(describe_messages(text), "", "{text}");
        }
    }
}
