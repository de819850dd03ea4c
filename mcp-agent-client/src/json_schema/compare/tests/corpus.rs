//! Realistic changes with model-labelled verdicts, and schemas that zod and pydantic generated.

use serde_json::{Value, json};

use super::*;

fn parse_lines(text: &str) -> impl Iterator<Item = Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap())
}

/// Checks the most severe kind of change of each case in `direction`, which `label` names.
fn check_corpus(direction: Direction, label: &str) {
    let mut failures = Vec::new();
    for case in parse_lines(include_str!("changes.jsonl")) {
        let has_root = ["old", "new"]
            .iter()
            .any(|side| case[side].to_string().contains("\"$"))
            || ["old", "new"]
                .iter()
                .all(|side| case[side].get("properties").is_some());
        let [old, new] = [&case["old"], &case["new"]].map(|schema| {
            if has_root {
                schema.clone()
            } else {
                wrap_schema(schema)
            }
        });
        let changes = compare_schemas(&old, &new, direction);
        let verdict = changes
            .first()
            .map_or(json!("same"), |change| json!(change.kind));
        let lacks_witness =
            |change: &SchemaChange| change.kind == ChangeKind::Breaking && change.witness.is_none();
        if verdict != case[label] || changes.iter().any(lacks_witness) {
            let changes = format_changes(&changes);
            failures.push(format!(
                "{}: expected {}: {changes:?}",
                case["name"], case[label]
            ));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn classifies_input_changes() {
    check_corpus(Direction::Input, "input");
}

#[test]
fn classifies_output_changes() {
    check_corpus(Direction::Output, "output");
}

#[test]
fn one_type_means_the_same_in_each_generator() {
    for case in parse_lines(include_str!("generators.jsonl")) {
        let schemas = case["schemas"].as_object().unwrap();
        for (old_name, old) in schemas {
            for (new_name, new) in schemas {
                for direction in [Direction::Input, Direction::Output] {
                    let changes = format_changes(&compare_schemas(old, new, direction));
                    assert_eq!(
                        changes, [""; 0],
                        "{}: {old_name} to {new_name}",
                        case["name"]
                    );
                }
            }
        }
    }
}
