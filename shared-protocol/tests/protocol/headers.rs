use http::{HeaderMap, HeaderValue};
use proptest::prelude::*;
use serde_json::{Value, json};
use shared_protocol::RawJson;
use shared_protocol::headers::{decode_value, encode_value, parse_accept};
use shared_protocol::mirror::MirroredParam;

#[test]
fn uses_base64_only_for_unsafe_values() {
    assert_eq!(encode_value("file:///a b"), "file:///a b");
    assert_eq!(encode_value("é"), "=?base64?w6k=?=");
    assert_eq!(encode_value("a "), "=?base64?YSA=?=");
    assert_eq!(
        decode_value(&HeaderValue::from_static("=?base64?YSA?=")),
        None
    );
    assert_eq!(
        decode_value(&HeaderValue::from_static("=?BASE64?YSA=?=")).unwrap(),
        "=?BASE64?YSA=?="
    );
}

fn build_property(schema_type: &str, name: &str) -> Value {
    json!({ "type": schema_type, "x-mcp-header": name })
}

#[test]
fn nested_argument_is_mirrored_and_compared_by_value() {
    let schema = json!({ "properties": { "shard": { "properties": { "id": build_property("integer", "Shard") } } } });
    let [param] = &MirroredParam::collect_from_schema(&schema).unwrap()[..] else {
        panic!()
    };
    assert_eq!(param.header, "mcp-param-shard");

    let present: RawJson = r#"{"shard": {"id": 42.0}}"#.parse().unwrap();
    let null: RawJson = r#"{"shard": {"id": null}}"#.parse().unwrap();
    assert_eq!(param.encode_header(present.as_ref()).unwrap(), "42");
    assert_eq!(param.encode_header(null.as_ref()), None);
    for (arguments, header, expected) in [
        (&present, Some("42"), true),
        (&present, Some("43"), false),
        (&present, None, false),
        (&null, None, true),
        (&null, Some("42"), false),
    ] {
        assert_eq!(
            param.is_header_consistent(
                arguments.as_ref(),
                header.map(HeaderValue::from_static).as_ref()
            ),
            expected
        );
    }
}

#[test]
fn rejects_each_invalid_annotation() {
    for (properties, reason) in [
        (json!({ "a": build_property("string", "") }), "non-empty"),
        (
            json!({ "a": build_property("string", "A B") }),
            "header name",
        ),
        (
            json!({ "a": build_property("number", "A") }),
            "string, integer or boolean",
        ),
        (
            json!({ "a": build_property("string", "A"), "b": build_property("string", "a") }),
            "twice",
        ),
        (
            json!({ "a": { "items": build_property("string", "A") } }),
            "`properties` only",
        ),
        (
            json!({ "a": { "anyOf": [{ "properties": { "b": build_property("string", "B") } }] } }),
            "`properties` only",
        ),
    ] {
        let error =
            MirroredParam::collect_from_schema(&json!({ "properties": properties })).unwrap_err();
        assert!(error.reason.contains(reason), "{properties}: {error}");
    }
    let unannotated_schema =
        json!({ "properties": { "x-mcp-header": { "default": { "x-mcp-header": 1 } } } });
    assert_eq!(
        MirroredParam::collect_from_schema(&unannotated_schema),
        Ok(Vec::new())
    );
}

proptest! {
    #![proptest_config(super::create_seeded_config())]

    #[test]
    fn any_text_round_trips(text in "(=\\?base64\\?)?(?s:.){0,12}(\\?=)?") {
        let value = encode_value(&text);
        prop_assert_eq!(decode_value(&value).unwrap(), text);
    }
}

#[test]
fn parses_accept_ranges_and_weights() {
    let values = ["Text/Plain; charset=utf-8; q=0.5, */*;Q=0", "a/b;q=x"];
    let entries = values.map(|value| (http::header::ACCEPT, value.parse().unwrap()));
    let request_headers = HeaderMap::from_iter(entries);
    let ranges = Vec::from_iter(parse_accept(&request_headers));
    assert_eq!(ranges, [("Text/Plain", 0.5), ("*/*", 0.0), ("a/b", 1.0)]);
}
