mod corpus;
mod differential;
mod limits;

use serde_json::{Value, json};

use super::{ChangeKind, Direction, SchemaChange, SchemaComparator};

fn compare_schemas(old: &Value, new: &Value, direction: Direction) -> Vec<SchemaChange> {
    SchemaComparator::default().compare_schemas(old, new, direction)
}

/// Asserts the changes from `old` to `new`, each as `KIND PATH: MESSAGE WITNESS`.
#[track_caller]
fn assert_changes(old: &Value, new: &Value, direction: Direction, expected: &[&str]) {
    assert_eq!(
        format_changes(&compare_schemas(old, new, direction)),
        expected
    );
}

/// Wraps `schema` as the required property `v` of an object.
fn wrap_schema(schema: &Value) -> Value {
    json!({"type": "object", "properties": {"v": schema}, "required": ["v"]})
}

fn format_changes(changes: &[SchemaChange]) -> Vec<String> {
    let format_change = |change: &SchemaChange| {
        let witness = (change.witness.as_ref()).map_or_default(|witness| format!(" {witness}"));
        format!(
            "{:?} {}: {}{witness}",
            change.kind, change.path, change.message
        )
    };
    changes.iter().map(format_change).collect()
}

#[test]
fn reports_each_change_with_its_path_and_witness() {
    let old = json!({"type": "object", "required": ["id"], "additionalProperties": false, "properties": {
        "id": {"type": "string"},
        "priority": {"enum": ["low", "normal", "high"], "default": "normal"},
        "tags": {"type": "array", "items": {"type": "string", "maxLength": 5}},
        "page size": {"type": "integer", "maximum": 50},
    }});
    let new = json!({"type": "object", "required": ["id"], "additionalProperties": false, "properties": {
        "id": {"type": "string", "description": "A ticket id"},
        "priority": {"enum": ["normal", "high"], "default": "high"},
        "tags": {"type": "array", "items": {"type": "string", "maxLength": 3}},
        "page size": {"type": "integer", "maximum": 100},
        "cursor": {"type": "string"},
    }});
    assert_eq!(
        format_changes(&compare_schemas(&old, &new, Direction::Input)),
        [
            r#"Breaking $.priority: the value "low" was removed {"id":"a","priority":"low"}"#,
            r#"Breaking $.tags[*]: `maxLength` decreased from 5 to 3 {"id":"a","tags":["aaaa"]}"#,
            r#"Risky $.id: `description` "A ticket id" was added"#,
            r#"Risky $.priority: `default` changed from "normal" to "high""#,
            r#"Compatible $["page size"]: `maximum` increased from 50 to 100"#,
            "Compatible $.cursor: an optional property was added",
        ]
    );
}

#[test]
fn reports_a_rename_as_one_change() {
    let build_schema =
        |name: &str| json!({"properties": {name: {"type": "string"}}, "required": [name]});
    for (old, new, direction, witness_name) in [
        ("id", "ticket_id", Direction::Input, "id"),
        ("title", "summary", Direction::Output, "summary"),
    ] {
        let changes = compare_schemas(&build_schema(old), &build_schema(new), direction);
        let [change] = &changes[..] else {
            panic!("{changes:?}");
        };
        assert_eq!(
            (change.kind, &change.path),
            (ChangeKind::Breaking, &format!("$.{old}"))
        );
        assert!(change.message.ends_with(&format!("renamed to `{new}`")));
        assert!(change.witness.as_ref().unwrap().get(witness_name).is_some());
    }
}

#[test]
fn does_not_take_two_flags_for_a_rename() {
    let [old, new] =
        ["onlyErrors", "all"].map(|name| json!({"properties": {name: {"type": "boolean"}}}));
    assert_eq!(
        format_changes(&compare_schemas(&old, &new, Direction::Input)),
        [
            r#"Breaking $.onlyErrors: the property was removed, and is no longer validated {"onlyErrors":"a"}"#,
            "Compatible $.all: an optional property was added"
        ]
    );
}

#[test]
fn reports_a_recursive_definition_once() {
    let [old, new] = ["number", "integer"].map(|name| {
        let reference = json!({"$ref": "#/$defs/Node"});
        let properties = json!({"value": {"type": name}, "left": reference, "right": reference});
        json!({"properties": {"root": reference}, "$defs": {"Node": {"properties": properties}}})
    });
    assert_eq!(
        format_changes(&compare_schemas(&old, &new, Direction::Input)),
        [
            r#"Breaking $.root.value: the type changed from number to integer {"root":{"value":0.1}}"#
        ]
    );
}

#[test]
fn a_removed_property_has_a_witness_unless_both_schemas_accept_the_same_values() {
    let (integer, unvalidated) = (
        json!({"type": "integer"}),
        r#", and is no longer validated {"b":"a"}"#,
    );
    for (schema, is_closed, direction, expected) in [
        (&integer, true, Direction::Input, r#" {"b":1}"#),
        (&integer, true, Direction::Output, r#" {"b":1}"#),
        (&integer, false, Direction::Input, unvalidated),
        (&integer, false, Direction::Output, unvalidated),
        (&json!({}), false, Direction::Input, ""),
    ] {
        let [old, new] = [json!({"a": {}, "b": schema}), json!({"a": {}})].map(|properties| {
            let mut schema = json!({"type": "object", "properties": properties});
            if is_closed {
                schema["additionalProperties"] = false.into();
            }
            schema
        });
        let expected = format!("Breaking $.b: the property was removed{expected}");
        assert_changes(&old, &new, direction, &[&expected]);
    }
}

#[test]
fn a_removed_branch_is_breaking_even_if_another_one_tolerates_its_values() {
    let [by_id, by_name] = ["id", "name"]
        .map(|name| json!({"type": "object", "properties": {name: {"type": "integer"}}}));
    let old = wrap_schema(&json!({"anyOf": [by_id, by_name]}));
    let changes = compare_schemas(&old, &wrap_schema(&by_name), Direction::Input);
    assert_eq!(changes[0].kind, ChangeKind::Breaking);
    assert!(changes[0].message.ends_with("`id` is no longer validated"));
    assert_eq!(
        changes[0].witness,
        Some(json!({"v": {"id": 1, "name": "a"}}))
    );
    let changes = compare_schemas(&old, &wrap_schema(&by_name), Direction::Output);
    assert!(
        changes
            .iter()
            .all(|change| change.kind == ChangeKind::Compatible),
        "{changes:?}"
    );
}

#[test]
fn a_new_property_of_a_closed_result_is_risky_and_hides_no_other_change() {
    let build_result = |properties| json!({"type": "object", "properties": properties, "additionalProperties": false});
    let (text, number) = (json!({"type": "string"}), json!({"type": "number"}));
    let old = build_result(json!({"a": text}));
    let new = build_result(json!({"a": text, "b": number}));
    let addition =
        r#"Risky $.b: an optional property was added, which the old schema does not allow {"b":1}"#;
    assert_changes(&old, &new, Direction::Output, &[addition]);
    let opened = json!({"type": "object", "properties": {"a": text}, "additionalProperties": true});
    let opening = r#"Risky $: additional properties are now allowed {"a1":"a"}"#;
    assert_changes(&old, &opened, Direction::Output, &[opening]);

    // Only the query on the roots finds that `oneOf` became `anyOf`.
    let branches = json!([{"minLength": 1}, {"maxLength": 3}]);
    let old = build_result(json!({"a": {"type": "string", "oneOf": branches}}));
    let new = build_result(json!({"a": {"type": "string", "anyOf": branches}, "b": number}));
    let changes = compare_schemas(&old, &new, Direction::Output);
    let kinds = Vec::from_iter(
        changes
            .iter()
            .map(|change| (change.kind, change.path.as_str())),
    );
    assert_eq!(
        kinds,
        [(ChangeKind::Breaking, "$.a"), (ChangeKind::Risky, "$.b")]
    );
}
