//! Result types of a request. A well-formed tool reply is parsed in one pass; the lenient path
//! takes three, for the envelope, the `resultType` and the result.

use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::value::RawValue;
use shared_protocol::RawJson;
use shared_protocol::mcp::{Annotations, CallToolResult, Content, JsonObject, TextContent};

use super::{Error, repair};

pub(super) trait ResultType: From<Box<RawValue>> + Send + Sync {
    /// Returns the result if `bytes` is a well-formed, complete and successful reply to request `id`.
    fn parse_well_formed(bytes: &[u8], id: u64) -> Option<Self>;

    /// Returns the raw result, or `None` if [`Self::parse_well_formed`] has already parsed it.
    fn as_raw(&self) -> Option<&RawValue>;
}

pub(super) enum ToolReply {
    Parsed(CallToolResult),
    Raw(Box<RawValue>),
}

impl ResultType for Box<RawValue> {
    fn parse_well_formed(_: &[u8], _: u64) -> Option<Self> {
        None
    }

    fn as_raw(&self) -> Option<&RawValue> {
        Some(self)
    }
}

impl ResultType for ToolReply {
    fn parse_well_formed(bytes: &[u8], id: u64) -> Option<Self> {
        let reply: WellFormedReply = serde_json::from_str(str::from_utf8(bytes).ok()?).ok()?;
        let result = reply.result;
        let is_well_formed = reply.id == id
            && reply.jsonrpc == "2.0"
            && result.result_type.is_none_or(|kind| kind == "complete")
            && result.is_error != Some(true)
            && !result.content.is_empty();
        is_well_formed.then(|| {
            Self::Parsed(CallToolResult {
                content: result.content.into_iter().map(|block| block.0).collect(),
                structured_content: result.structured_content,
                is_error: result.is_error,
            })
        })
    }

    fn as_raw(&self) -> Option<&RawValue> {
        match self {
            Self::Parsed(_) => None,
            Self::Raw(json) => Some(json),
        }
    }
}

impl ToolReply {
    pub(super) fn into_result(self) -> Result<CallToolResult, Error> {
        match self {
            Self::Parsed(result) => Ok(result),
            Self::Raw(json) => repair::decode_tool_result(&json),
        }
    }
}

impl From<Box<RawValue>> for ToolReply {
    fn from(json: Box<RawValue>) -> Self {
        Self::Raw(json)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WellFormedReply<'a> {
    jsonrpc: &'a str,
    id: u64,
    result: WellFormedResult<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WellFormedResult<'a> {
    content: Vec<TextOnly>,
    structured_content: Option<RawJson>,
    is_error: Option<bool>,
    result_type: Option<&'a str>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TextBlock<'a> {
    r#type: &'a str,
    text: String,
    annotations: Option<Box<Annotations>>,
    #[serde(rename = "_meta")]
    meta: Option<Box<JsonObject>>,
}

/// A text block with the layout of [`Content`], so that unwrapping a `Vec` of them allocates nothing.
struct TextOnly(Content);

impl<'de> Deserialize<'de> for TextOnly {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let block = TextBlock::deserialize(deserializer)?;
        if block.r#type != "text" {
            return Err(D::Error::custom("the block's `type` is not `text`"));
        }
        Ok(Self(Content::Text(TextContent {
            text: block.text,
            annotations: block.annotations,
            meta: block.meta,
        })))
    }
}

#[cfg(test)]
mod tests {
    use proptest::{
        prelude::*,
        sample::select,
        test_runner::{Config, RngSeed},
    };

    use super::*;
    use crate::client::incoming::{IncomingMessage, parse_messages};

    const TYPICAL_REPLY: &str = r#"{"jsonrpc":"2.0","id":7,"result":{"content":[{"type":"text","text":"a\n"}],
        "structuredContent":{"n":0.10000000000000000001},"isError":false,"resultType":"complete","_meta":{}}}"#;

    fn parse_single_pass(reply: &str) -> Option<CallToolResult> {
        ToolReply::parse_well_formed(reply.as_bytes(), 7).map(|reply| reply.into_result().unwrap())
    }

    #[test]
    fn parses_typical_reply_without_losing_precision() {
        let result = parse_single_pass(TYPICAL_REPLY).unwrap();
        assert_eq!(result.joined_text(), "a\n");
        assert_eq!(
            result.structured_content.unwrap().as_str(),
            r#"{"n":0.10000000000000000001}"#
        );
    }

    #[test]
    fn defers_other_replies_to_lenient_parser() {
        for (original, replacement) in [
            (r#""id":7"#, r#""id":8"#),
            (r#""id":7"#, r#""id":7,"error":"boom""#),
            ("false", "true"),
            ("complete", "input_required"),
            ("{}}}", r#"{}}}{"jsonrpc":"2.0","id":1,"method":"ping"}"#),
        ] {
            assert_eq!(
                parse_single_pass(&TYPICAL_REPLY.replace(original, replacement)),
                None,
                "{replacement}"
            );
        }
    }

    /// Generates an object with `members` in any order.
    fn generate_object(members: Vec<BoxedStrategy<String>>) -> impl Strategy<Value = String> {
        members.prop_shuffle().prop_map(|mut members| {
            members.retain(|member| !member.is_empty());
            format!("{{{}}}", members.join(","))
        })
    }

    /// Generates a member, usually with `values[0]`. An empty value omits the member.
    fn generate_member(
        key: &'static str,
        values: &'static [&'static str],
    ) -> BoxedStrategy<String> {
        prop_oneof![5 => Just(values[0]), 1 => select(values)]
            .prop_map(move |value| match value {
                "" => String::new(),
                value => format!(r#""{key}":{value}"#),
            })
            .boxed()
    }

    fn generate_replies() -> impl Strategy<Value = String> {
        let block = generate_object(vec![
            generate_member("type", &[r#""text""#, r#""image""#, "null", ""]),
            generate_member("text", &[r#""é\"""#, r#""\ud83d""#, "1.50", "null", ""]),
            generate_member("annotations", &["", "null", r#"{"priority":0.5}"#, "3"]),
            generate_member("_meta", &["", "null", r#"{"a":1}"#, "[]"]),
            generate_member("other", &["", "1"]),
        ]);
        let content = prop::collection::vec(block, 0..3)
            .prop_map(|blocks| format!(r#""content":[{}]"#, blocks.join(",")));
        let result = generate_object(vec![
            content.boxed(),
            generate_member("structuredContent", &["", "null", "1e999", r#"{"a": 1.0}"#]),
            generate_member("isError", &["", "null", "false", r#""false""#, "0"]),
            generate_member("resultType", &["", "null", r#""complete""#]),
        ]);
        generate_object(vec![
            generate_member("jsonrpc", &[r#""2.0""#, "2", ""]),
            generate_member("id", &["7", r#""7""#, "7.0"]),
            generate_member("error", &["", "null", r#"{"code":1,"message":"no"}"#]),
            generate_member("method", &["", "null"]),
            result
                .prop_map(|result| format!(r#""result":{result}"#))
                .boxed(),
        ])
    }

    proptest! {
        #![proptest_config(Config {
            cases: 1_000,
            max_global_rejects: 10_000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Config::default()
        })]

        #[test]
        fn single_pass_parser_matches_lenient_parser(reply in generate_replies()) {
            let single_pass = parse_single_pass(&reply);
            prop_assume!(single_pass.is_some());
            let Some(IncomingMessage::Reply(lenient)) = parse_messages(reply.as_bytes()).pop() else {
                panic!("no reply in {reply}");
            };
            prop_assert_eq!(single_pass, repair::decode_tool_result(&lenient.outcome?).ok());
        }
    }
}
