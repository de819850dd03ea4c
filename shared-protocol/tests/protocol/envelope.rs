use proptest::prelude::*;
use serde_json::json;
use shared_protocol::jsonrpc::{Failure, Frame, Message, RequestId, Success, code};
use shared_protocol::mcp::{CallToolResult, Content, Empty, ListToolsResult};
use shared_protocol::{RawJson, Revision};

#[track_caller]
fn check_malformed(bytes: &[u8], code: i64, id: Option<i64>) {
    let malformed = Frame::parse(bytes).unwrap_err();
    assert_eq!(
        (malformed.error.code, malformed.id),
        (code, id.map(RequestId::from)),
        "{}",
        bytes.escape_ascii()
    );
}

#[test]
fn invalid_json_is_a_parse_error() {
    for bytes in [
        &b""[..],
        b"{",
        b"[1,",
        b"{} {}",
        b"{\"jsonrpc\":\"2.0\",\"method\":\"\xff\"}",
        b"{\"id\":1,\"id\":2",
    ] {
        check_malformed(bytes, code::PARSE_ERROR, None);
    }
}

#[test]
fn invalid_request_error_preserves_a_valid_id() {
    for (text, id) in [
        ("[]", None),
        ("7", None),
        (r#"{"id":1,"method":"ping"}"#, Some(1)),
        (r#"{"jsonrpc":2.0,"id":1,"method":"ping"}"#, Some(1)),
        (r#"{"jsonrpc":"2.0","id":1,"method":7}"#, Some(1)),
        (
            r#"{"jsonrpc":"2.0","id":1,"method":"ping","params":7}"#,
            Some(1),
        ),
        (r#"{"jsonrpc":"2.0","id":null,"method":"ping"}"#, None),
        (r#"{"jsonrpc":"2.0","id":1.5,"method":"ping"}"#, None),
        (
            r#"{"jsonrpc":"2.0","id":1,"method":"a","method":"b"}"#,
            None,
        ),
        (r#"{"jsonrpc":"2.0","id":1}"#, Some(1)),
        (
            r#"{"jsonrpc":"2.0","id":1,"result":{},"error":{"code":1}}"#,
            Some(1),
        ),
    ] {
        check_malformed(text.as_bytes(), code::INVALID_REQUEST, id);
    }
    assert!(Message::parse(br#"["2.0",1,"ping",null,null,null]"#).is_err());
}

#[test]
fn unknown_id_is_null_or_omitted_depending_on_revision() {
    let serialize_failure = |revision| {
        json!(Failure::from(Message::parse(b"{").unwrap_err()).adapt_to_revision(revision))
    };
    assert_eq!(
        serialize_failure(Revision::V2025_06_18).get("id"),
        Some(&json!(null))
    );
    assert_eq!(serialize_failure(Revision::V2025_11_25).get("id"), None);
}

#[test]
fn decoding_tolerates_unknown_members_and_nulls() {
    let result: CallToolResult = serde_json::from_str(
        r#"{"new":1,"isError":null,"content":[{"type":"text","text":"7","new":1},{"type":"video","frames":2}]}"#,
    )
    .unwrap();
    assert_eq!(
        result.content,
        [
            Content::text("7"),
            Content::Other(json!({ "type": "video", "frames": 2 }))
        ]
    );
    assert_eq!(
        serde_json::from_str::<ListToolsResult>(r#"{"tools":null}"#)
            .unwrap()
            .tools,
        []
    );
}

fn generate_id() -> impl Strategy<Value = String> {
    prop_oneof![
        "0|-?[1-9][0-9]{0,40}(\\.0)?",
        any::<String>().prop_map(|text| json!(text).to_string())
    ]
}

proptest! {
    #![proptest_config(super::create_seeded_config())]

    #[test]
    fn response_preserves_request_id_verbatim(id in generate_id()) {
        let text = format!(r#"{{"new": [], "method": "ping", "id": {id} , "jsonrpc": "2.0"}}"#);
        let Message::Request(request) = Message::parse(text.as_bytes())? else { panic!("{text}") };
        let response = RawJson::from_value(&Success::new(request.id, Empty {}));
        prop_assert_eq!(response.as_str(), format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{}}}}"#));
    }

    #[test]
    fn every_message_type_round_trips(id in generate_id(), text in any::<String>(), digits in "[1-9][0-9]{0,40}") {
        let text = json!(text);
        for members in [
            format!(r#""id":{id},"method":{text},"params":{{"n":{digits}}}"#),
            format!(r#""method":{text}"#),
            format!(r#""id":{id},"result":{{"n":{digits}}}"#),
            format!(r#""id":{id},"error":{{"code":-1,"message":{text}}}"#),
        ] {
            let json = format!(r#"{{"jsonrpc":"2.0",{members}}}"#);
            prop_assert_eq!(RawJson::from_value(&Message::parse(json.as_bytes())?).to_string(), json);
        }
    }
}
