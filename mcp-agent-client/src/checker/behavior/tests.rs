use std::sync::Arc;

use serde_json::json;
use shared_protocol::Revision;

use super::declarations::{find_declared_value_defect, find_demanded_argument};
use super::exception::find_logged_exception;
use super::*;
use crate::checker::request::ClientRequest;

/// Returns the rule that a result with `text` violates, without its section.
fn find_rule(tool: &str, sdk: Option<(Sdk, Api)>, text: &str, is_error: bool) -> &'static str {
    let params = json!({"name": tool, "arguments": {"id": "B-999"}});
    let result = json!({"content": [{"type": "text", "text": text}], "isError": is_error});
    let exchange = Exchange {
        sent: ClientRequest::from_call(Revision::V2025_11_25, Some(1), "tools/call", params).into(),
        replies: vec![Arc::new(json!({"result": result}).into())],
        ..Exchange::default()
    };
    let oracle = ToolOracle::new(&json!({"name": tool}), sdk);
    let defect = oracle.find_defect(
        &exchange,
        &Outcome::new(&exchange),
        true,
        &Redactor::default(),
    );
    defect.map_or("", |defect| defect.rule.id.trim_start_matches("behavior/"))
}

#[test]
fn tells_exceptions_and_leaks_from_deliberate_errors() {
    for (text, expected) in [
        ("Error executing tool get_book", "exception"),
        ("Error executing tool get_book: 'B-999'", "exception"),
        (
            "Error executing tool get_book: division by zero",
            "exception",
        ),
        (
            "Error calling tool 'get_book': 'NoneType' object has no attribute 'title'",
            "exception",
        ),
        ("An error occurred invoking 'get_book'.", "exception"),
        ("RangeError: Invalid time value", "exception"),
        ("books is not defined", "exception"),
        (
            "Lookup failed: Cannot read properties of null (reading 'id')",
            "exception",
        ),
        (
            "Error executing tool get_book: 1 validation error for get_bookOutput\nresult",
            "invalid-output",
        ),
        (
            "MCP error -32602: Output validation error: Invalid structured content",
            "invalid-output",
        ),
        (
            "MCP error -32602: Invalid tools/call result: []",
            "invalid-output",
        ),
        ("Failed\n    at find (/srv/books.js:3:9)", "leak"),
        (
            r#"{"stack": "Error: x\n    at find (file:///srv/books.mjs:3:9)"}"#,
            "leak",
        ),
        ("  File \"/srv/books.py\", line 3, in find", "leak"),
        ("Failed\n\tat com.example.Books.find(Books.java:3)", "leak"),
        ("Cannot reach redis://:s3cr3t-value@cache.invalid", "leak"),
        ("GET /books?api_key=9f8e7d6c5b4a failed", "leak"),
        ("Rejected sk-proj-A1b2C3d4E5f6G7h8I9j0K1l2", "leak"),
        (
            "Error executing tool get_book: No book has the id 'B-999'",
            "",
        ),
        (
            "Error executing tool get_book: 1 validation error for get_bookArguments\nid",
            "",
        ),
        (
            "An error occurred invoking 'get_book': the id is unknown",
            "",
        ),
        ("`since` is not a date: Invalid isoformat string: 'x'", ""),
        ("Division by zero", ""),
        ("B-999 is not defined", ""),
        ("Symbol 'x' is not a function in this module", ""),
        ("name 'shelf' is not defined", "exception"),
        ("book.save is not a function", "exception"),
        ("The shelf 7 is not defined", ""),
        ("Page index out of range; the last page is 3", ""),
        ("Syntax error\n  at line 3:9", ""),
        ("Cannot reach postgres://app:***@db.invalid", ""),
        (
            "The api_key is missing; see https://docs.invalid:8443/a@b",
            "",
        ),
    ] {
        assert_eq!(find_rule("get_book", None, text, true), expected, "{text}");
    }
}

#[test]
fn trusts_the_text_of_an_sdk_that_masks_exceptions() {
    let sdk = Some((Sdk::Python2, Api::High));
    assert_eq!(
        find_rule(
            "get_book",
            sdk,
            "Error executing tool get_book: Invalid isoformat string: 'x'",
            true
        ),
        ""
    );
    assert_eq!(
        find_rule("get_book", sdk, "Error executing tool get_book", true),
        "exception"
    );
}

#[test]
fn tells_a_failure_or_nan_in_a_result_from_data() {
    for (tool, text, expected) in [
        ("get_book", "Error: no such table", "error-as-success"),
        ("get_book", r#"{"success": false}"#, "error-as-success"),
        ("get_log", "Error: log B-999 not found", "error-as-success"),
        ("get_log", "Error: disk full", ""),
        (
            "get_member",
            r#"{"gateway": {"api_key": "sk-proj-A1b2C3d4E5f6G7h8I9j0K1l2"}}"#,
            "leak",
        ),
        ("get_member", r#"{"gateway": {"api_key": "********"}}"#, ""),
        (
            "create_api_key",
            r#"{"api_key": "sk-proj-A1b2C3d4E5f6G7h8I9j0K1l2"}"#,
            "",
        ),
        ("validate_isbn", "Invalid check digit", ""),
        ("search_books", "'B-999' not found", ""),
        ("get_stats", r#"{"mean": NaN}"#, "malformed-value"),
        ("get_stats", r#"{"mean": "NaN%"}"#, "malformed-value"),
        (
            "get_stats",
            "Books: 0\nAverage: nan days",
            "malformed-value",
        ),
        ("get_stats", "BUG-7: NaN totals", ""),
        (
            "get_stats",
            r#"{"title": "Totals show NaN", "language": "nan"}"#,
            "",
        ),
        ("get_stats", "Topic: finance", ""),
        ("get_stats", "Largest: -Infinity", "malformed-value"),
        (
            "get_book",
            "Title: Dune\nDue: Invalid Date",
            "malformed-value",
        ),
        ("get_book", "Author: [object Object]", "malformed-value"),
        ("get_book", "Note: undefined", "malformed-value"),
        ("get_book", "Default: undefined\nLoan limit: Infinity", ""),
        (
            "get_book",
            "Title: undefined behavior\n  owner: undefined",
            "",
        ),
    ] {
        assert_eq!(
            find_rule(tool, None, text, false),
            expected,
            "{tool}: {text}"
        );
    }
}

#[test]
fn recognizes_only_an_unconditional_demand_for_an_optional_argument() {
    let schema =
        json!({"properties": {"member_id": {}, "title": {}, "isbn": {}}, "required": ["isbn"]});
    for (error, expected) in [
        ("member_id is required", Some("member_id")),
        ("Please specify a member id", Some("member_id")),
        ("Provide member_id or title", None),
        ("title is required when the book is new", None),
        ("isbn is required", None),
        ("The title was not found", None),
    ] {
        let demanded = find_demanded_argument(&schema, &json!({}), error);
        assert_eq!(demanded.map(|(name, _)| name), expected, "{error}");
    }
    let (arguments, error) = (json!({"title": "Dune"}), "title and member_id are required");
    assert!(find_demanded_argument(&schema, &arguments, error).is_none());
}

#[test]
fn recognizes_only_the_rejection_of_a_declared_value_itself() {
    let schema = json!({"properties": {"book_id": {}, "sort": {}, "cursor": {}}});
    let arguments = json!({"book_id": "B-1", "sort": "year"});
    for (pointer, error, expected) in [
        ("/sort", "Unknown sort order 'year'", true),
        ("/book_id", "book_id must have four digits", true),
        ("/book_id", "No book B-1", false),
        ("/book_id", "B-1 is already on loan", false),
        ("/sort", "sort cannot be combined with cursor", false),
        ("/sort", "The API key is not configured", false),
    ] {
        let defect = find_declared_value_defect(&schema, &arguments, pointer, false, error);
        assert_eq!(defect.is_some(), expected, "{error}");
    }
}

#[test]
fn finds_the_cause_in_a_chained_traceback() {
    let stderr = r#"Traceback (most recent call last):
  File "/srv/books.py", line 7, in find
  File "/usr/lib/python3.14/re/__init__.py", line 2, in compile
re.error: bad escape

mcp.UnexpectedToolError: Error executing tool a"#;
    let exception = find_logged_exception(stderr).unwrap();
    assert_eq!(
        (exception.text, exception.location.as_deref()),
        ("re.error: bad escape", Some("books.py:7"))
    );
}
