//! The JSON Schema accepts the same structures as the parser.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::parse_file;
use crate::test_suite::SCHEMA;
use crate::test_suite::condition::{SELECTION_OPERATORS, TYPE_NAMES, VALUE_OPERATORS};
use crate::test_suite::file::{FILE_KEYS, TEST_KEYS};
use crate::test_suite::step::{ANSWER_KEYS, STEP_KEYS};

#[test]
fn has_keys_of_parser() {
    let schema: Value = serde_json::from_str(SCHEMA).unwrap();
    let definitions = &schema["definitions"];
    for (definition, keys) in [
        (&schema, FILE_KEYS),
        (&definitions["test"], TEST_KEYS),
        (&definitions["step"], STEP_KEYS),
        (&definitions["answer"], ANSWER_KEYS),
        (
            &definitions["operators"],
            &[VALUE_OPERATORS, SELECTION_OPERATORS].concat(),
        ),
    ] {
        let properties = definition["properties"].as_object().unwrap().keys();
        assert_eq!(
            BTreeSet::from_iter(properties.map(String::as_str)),
            keys.iter().copied().collect()
        );
    }
}

#[test]
fn agrees_with_parser_on_structure() {
    assert_agreement(&[
        ("", FILE_KEYS),
        ("/tests/0", TEST_KEYS),
        ("/tests/0/steps/1", &["arguments"]),
        ("/tests/0/steps/2", &["arguments"]),
        ("/tests/0/steps/0/elicitation/0", ANSWER_KEYS),
    ]);
}

#[test]
fn agrees_with_parser_on_steps() {
    assert_agreement(&[
        ("/tests/0/steps/0", STEP_KEYS),
        ("/tests/0/steps/0/expect", &["$.b"]),
    ]);
}

#[test]
fn agrees_with_parser_on_operators() {
    assert_agreement(&[
        (
            "/tests/0/steps/0/expect/$",
            &[VALUE_OPERATORS, SELECTION_OPERATORS].concat(),
        ),
        ("/tests/0/steps/0/expect/$.a/$not", SELECTION_OPERATORS),
    ]);
}

/// Sets each key of each JSON Pointer in `locations` to values of every shape, and compares the verdicts.
fn assert_agreement(locations: &[(&str, &[&str])]) {
    let validator = jsonschema::validator_for(&serde_json::from_str(SCHEMA).unwrap()).unwrap();
    let step = json!({"call": "a"});
    let test = json!({"name": "a", "steps": [step]});
    let answer = json!({"action": "accept", "content": {}});
    let mut values = Vec::from_iter(TYPE_NAMES.iter().map(|name| json!(name)));
    values.extend(serde_json::from_value::<Vec<Value>>(json!([
        null, true, 1, 2.5, "", "5s", "any", "decline", "{{env.A}}", [], [1], [step], [test], [answer], {},
        {"a": "$.b"}, {"a": []}, {"$.a": 1}, {"$gt": 1}, {"$exists": true}, {"$gt": 1, "a": 1},
        {"a": {"$lte": 1}}, [{"$count": 1}], [{"$ref": 1}],
    ])).unwrap());
    let file = json!({"tests": [{"name": "a", "steps": [
        {"call": "a", "elicitation": [answer], "expect": {"$": {"$equals": 1}, "$.a": {"$not": {"$equals": 1}}}},
        {"read": "a"},
        {"prompt": "a"},
    ]}]});
    for (pointer, keys) in locations {
        for key in keys.iter().chain(&["unknown", "x-extension"]) {
            // The parser has its own tests for placeholders in `server`.
            for value in values
                .iter()
                .filter(|value| *key != "server" || **value != "{{env.A}}")
            {
                let mut file = file.clone();
                file.pointer_mut(pointer).unwrap()[key] = value.clone();
                let outcome = parse_file(&file.to_string());
                assert_eq!(
                    validator.is_valid(&file),
                    outcome.is_ok(),
                    "{pointer}/{key}: {value}: {outcome:?}"
                );
            }
        }
    }
}
