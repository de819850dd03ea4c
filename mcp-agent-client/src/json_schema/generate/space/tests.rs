use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::json;

use super::*;
use crate::json_schema::generate::{Feedback, GenerationInput, Policy, ValuePool};
use crate::json_schema::{FormatValidation, try_compile_schema};

fn create_space(schema: &Value) -> ArgumentSpace {
    ArgumentSpace::new(GenerationInput {
        tool: &json!({"name": "get_report", "inputSchema": schema}),
        supplied: &Value::Null,
        pool: &ValuePool::new(Policy::Fuzz),
        feedback: &Feedback::default(),
    })
}

#[test]
fn covers_each_branch_bound_and_empty_value() {
    let shape = |kind: &str, size: &str| json!({"type": "object", "properties": {"kind": {"const": kind}, size: {"type": "number", "minimum": 0}}, "required": ["kind", size]});
    let schema = json!({"type": "object", "properties": {
        "limit": {"type": "integer", "minimum": 1, "maximum": 50},
        "owner": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "states": {"type": "array", "items": {"enum": ["open", "closed"]}},
        "shape": {"oneOf": [shape("circle", "radius"), shape("square", "side")]},
    }});
    let cases = create_space(&schema).list_single_cases(&json!({}), usize::MAX);
    for expected in [
        json!({"limit": 1}),
        json!({"limit": 50}),
        json!({"owner": null}),
        json!({"owner": ""}),
        json!({"owner": "Zoë Müller"}),
        json!({"states": []}),
        json!({"states": ["closed"]}),
        json!({"states": ["open", "open"]}),
        json!({"shape": {"kind": "circle", "radius": 0}}),
        json!({"shape": {"kind": "square", "side": 0}}),
    ] {
        assert!(cases.contains(&expected), "{expected}");
    }
}

#[test]
fn generates_strings_that_satisfy_their_pattern_and_format() {
    let schema = json!({"type": "object", "properties": {
        "code": {"type": "string", "pattern": "^[A-Z]{2}-[0-9]{3,5}$"},
        "day": {"type": "string", "format": "date"},
        "start": {"type": "string", "format": "date-time"},
        "contact": {"type": "string", "format": "email"},
        "label": {"type": "string", "minLength": 3, "maxLength": 5},
    }});
    let (space, base, mut random) = (create_space(&schema), json!({}), StdRng::seed_from_u64(1));
    let validator = try_compile_schema(&schema, FormatValidation::Enabled).unwrap();
    let mut cases = space.list_single_cases(&base, usize::MAX);
    cases.extend((0..500).map(|_| space.generate_random_case(&base, &mut random)));
    assert_eq!(cases.iter().find(|case| !validator.is_valid(case)), None);
    assert!(cases.contains(&json!({"day": "2024-02-29"})));
}

#[test]
fn bounds_the_slots_of_a_recursive_schema() {
    let members =
        Value::from_iter((0..30).map(|index| (format!("child{index}"), json!({"$ref": "#"}))));
    let slot_count = create_space(&json!({"type": "object", "properties": members}))
        .slots
        .len();
    assert_eq!(slot_count, 200);
}

#[test]
fn does_not_shrink_a_path_or_remove_a_duration() {
    let schema = json!({"properties": {"path": {"type": "string"}, "duration": {"type": "number", "default": 60}}, "required": ["path"]});
    let arguments = json!({"path": "mcp-check-test", "duration": 0.01});
    assert_eq!(
        create_space(&schema).list_reductions(&arguments),
        Vec::<serde_json::Value>::new()
    );
}
