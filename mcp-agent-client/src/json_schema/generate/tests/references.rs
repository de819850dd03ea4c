//! Tests the values that refer to existing files, tables and Git objects.

use super::*;

/// Returns the value of the property `name` in each attempt, if each one gets `error`.
fn list_attempts<const N: usize>(mut fixture: Fixture, name: &str, error: &str) -> [Value; N] {
    std::array::from_fn(|_| {
        let value = fixture.generate_value()[name].take();
        fixture.reject_arguments(error);
        value
    })
}

fn create_file_reader() -> Fixture {
    Fixture::new("read", json!({"path": {"type": "string"}}))
}

#[test]
fn tries_a_listed_file_name_with_and_without_its_directory() {
    let tool = json!({"name": "list", "description": "Lists a directory's files."});
    let tree = json!([{"type": "text", "text": "data\n├── .env.local\n└── a.txt"}]);
    let entries = json!([{"relativePath": "../b.txt"}, {"relativePath": "a.txt"}]);
    for (result, expected) in [
        (json!({"content": tree}), "/srv/a.txt"),
        (
            json!({"content": tree, "_meta": {"path": "/srv/data"}}),
            "/srv/data/a.txt",
        ),
        (json!({"_meta": {"entries": entries}}), "/srv/a.txt"),
    ] {
        let mut fixture = create_file_reader();
        fixture.pool.add_directory("/srv");
        fixture.pool.add_result(&tool, &[], &result);
        assert_eq!(
            list_attempts(fixture, "path", "Denied"),
            [expected, "a.txt", "mcp-check-test"],
            "{result}"
        );
    }
}

#[test]
fn uses_object_keys_as_file_names_and_prefers_an_extension_in_the_error() {
    let listing = r#"{"a.txt": 1, "b.txt": 2, "c.xlsx": 3}"#;
    let fixture = create_file_reader().with_result("list_files", listing);
    assert_eq!(
        list_attempts(fixture, "path", "Expected an Excel file (.xlsm, .xlsx)."),
        ["a.txt", "c.xlsx"]
    );
}

#[test]
fn uses_no_host_name_or_credential_file_as_a_path() {
    for (tool_name, result) in [
        (
            "list_domains",
            r#"{"example.com": 1, "names": ["example.org"]}"#,
        ),
        (
            "list_files",
            r#"{"secrets.json": 1, ".npm/a.log": 2, "/etc/a.conf": 3}"#,
        ),
    ] {
        let fixture = create_file_reader().with_result(tool_name, result);
        assert_eq!(
            fixture.generate_value()["path"],
            "mcp-check-test",
            "{result}"
        );
    }
}

#[test]
fn recognizes_a_file_by_its_description() {
    let fixture = Fixture::new(
        "diff",
        json!({"a": describe_string("First file to compare")}),
    );
    let fixture = fixture.with_result("list_files", "a.txt");
    assert_eq!(fixture.generate_value()["a"], "a.txt");
}

#[test]
fn prefers_an_item_of_the_matching_list_to_the_values_in_an_error() {
    let mut fixture = Fixture::new("list_columns", json!({"table": {"type": "string"}}));
    fixture.reject_arguments(r#"{"database": "shop", "table": "test", "error": "Not found"}"#);
    let tables = r#"{"database": "shop", "tables": [{"schema": "main", "name": "orders"}]}"#;
    let fixture = fixture.with_result("list_tables", tables);
    assert_eq!(fixture.generate_value()["table"], "orders");
}

#[test]
fn recognizes_a_git_reference_by_its_description() {
    let properties = json!({"object": describe_string("The object (commit hash, tag, or tree).")});
    let mut reader = Fixture::new("git_show", properties.clone());
    reader.tool["description"] = json!("Shows an object (commit, tree, or blob).");
    assert_eq!(reader.generate_value()["object"], "HEAD");
    let writer = Fixture::new("git_reset", properties).without_annotations();
    assert_eq!(writer.generate_value()["object"], "mcp-check-test");
}

#[test]
fn uses_the_base_directory_in_an_error_only_if_it_is_the_default() {
    for (default, base, expected) in [
        (json!("."), "/srv/repo", "/srv/repo"),
        (json!("."), "/etc", "mcp-check-test"),
        (Value::Null, "/srv/repo", "mcp-check-test"),
    ] {
        let schema = json!({"type": "string", "default": default});
        let fixture = Fixture::new("look", json!({"directory": schema}));
        let error = format!("No such directory: {base}/mcp-check-test");
        let [_, second] = list_attempts(fixture, "directory", &error);
        assert_eq!(second, expected, "{default} {base}");
    }
}
