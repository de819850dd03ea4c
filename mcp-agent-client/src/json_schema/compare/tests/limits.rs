//! Schemas that are built to exhaust time, memory or the stack.

use serde_json::{Value, json};

use super::*;

fn get_verdict(old: &Value, new: &Value) -> Option<ChangeKind> {
    let changes = compare_schemas(old, new, Direction::Input);
    changes.first().map(|change| change.kind)
}

/// Builds `length` definitions, each of which `wrap`s a reference to the next, and then `last`.
fn build_chain(length: usize, wrap: fn(Value) -> Value, last: &str) -> Value {
    let definitions = (1..=length).map(|next| wrap(json!({"$ref": format!("#/$defs/{next}")})));
    let definitions = definitions.chain([json!({"type": last})]).enumerate();
    let definitions = Value::from_iter(definitions.map(|(index, it)| (index.to_string(), it)));
    json!({"properties": {"v": {"$ref": "#/$defs/0"}}, "$defs": definitions})
}

#[test]
fn long_reference_chains_are_undecided() {
    let wrappers: [fn(Value) -> Value; 3] = [
        |next| next,
        |next| json!({"type": "array", "items": next}),
        |next| json!({"type": "object", "properties": {"a": next, "b": next}, "required": ["a", "b"]}),
    ];
    for wrap in wrappers {
        let [old, new] = ["number", "integer"].map(|last| build_chain(1000, wrap, last));
        assert_eq!(get_verdict(&old, &new), Some(ChangeKind::Undecided));
    }
}

#[test]
fn a_cycle_of_references_is_undecided() {
    let old = json!({"anyOf": [{"$ref": "#"}, {"type": "string"}]});
    assert_eq!(get_verdict(&old, &json!({})), Some(ChangeKind::Undecided));
}

#[test]
fn an_exponentially_large_witness_is_undecided() {
    let wrap = |next| json!({"type": "array", "items": next, "minItems": 10});
    let [old, new] = ["number", "integer"].map(|last| build_chain(15, wrap, last));
    assert_eq!(get_verdict(&old, &new), Some(ChangeKind::Undecided));
}

#[test]
fn an_exponential_union_is_undecided() {
    // The pigeonhole formula is unsatisfiable, and refuting it takes exponentially many cases.
    let require = |pigeon, hole| json!({"required": [format!("{pigeon}-{hole}")]});
    let pigeons =
        (0..12).map(|it| json!({"anyOf": Value::from_iter((0..11).map(|hole| require(it, hole)))}));
    let holes =
        (0..11).map(|hole| json!({"oneOf": Value::from_iter((0..12).map(|it| require(it, hole)))}));
    let old = json!({"type": "object", "allOf": Value::from_iter(pigeons.chain(holes))});
    assert_eq!(
        get_verdict(&old, &json!({"type": "null"})),
        Some(ChangeKind::Undecided)
    );
}

#[test]
fn patterns_with_huge_automata_are_undecided() {
    for patterns in [
        ["^[ab]*a[ab]{40}$", "^(a|b)*a(a|b){40}$|^c"],
        ["^((a{100}){100}){100}$", "^((a{100}){100}){100}b?$"],
    ] {
        let [old, new] = patterns.map(|pattern| json!({"type": "string", "pattern": pattern}));
        assert_eq!(get_verdict(&old, &new), Some(ChangeKind::Undecided));
    }
}

#[test]
fn an_invalid_or_external_schema_is_undecided() {
    let old = json!({"type": "string"});
    for new in [
        json!({"type": "text"}),
        json!({"$ref": "other.json"}),
        json!({"pattern": "("}),
    ] {
        assert_eq!(
            get_verdict(&wrap_schema(&old), &wrap_schema(&new)),
            Some(ChangeKind::Undecided)
        );
    }
}

#[test]
fn large_realistic_schemas_are_decided() {
    let build_union = |max_length: usize| {
        let variants = (0..60).map(|index| {
            let properties = json!({"kind": {"const": index}, "text": {"type": "string", "maxLength": max_length}});
            json!({"type": "object", "properties": properties, "required": ["kind"]})
        });
        wrap_schema(&json!({"oneOf": Value::from_iter(variants)}))
    };
    let build_record = |max_length: usize| {
        let properties =
            (0..150).map(|index| (format!("p{index}"), json!({"maxLength": max_length})));
        json!({"type": "object", "properties": Value::from_iter(properties)})
    };
    let build_choices = |max_length: usize| {
        let choices =
            (0..max_length * 30).map(|index| json!({"const": index, "title": "A choice"}));
        wrap_schema(&json!({"oneOf": Value::from_iter(choices)}))
    };
    for build_schema in [build_union, build_record, build_choices] {
        for (max_length, expected) in [(5, ChangeKind::Breaking), (20, ChangeKind::Compatible)] {
            let changes = compare_schemas(
                &build_schema(10),
                &build_schema(max_length),
                Direction::Input,
            );
            let kinds = Vec::from_iter(changes.iter().map(|change| change.kind));
            assert!(
                !kinds.is_empty() && kinds.iter().all(|kind| *kind == expected),
                "{kinds:?}"
            );
        }
    }
}

#[test]
fn an_abandoned_match_is_undecided() {
    let text = "a".repeat(40);
    let old = json!({"const": text, "pattern": r"^(a*)*\1b$|^a+$"});
    assert_eq!(
        get_verdict(&old, &json!(false)),
        Some(ChangeKind::Undecided)
    );
}

#[test]
fn an_exhausted_shared_budget_still_decides_an_ordinary_schema() {
    let mut comparator = SchemaComparator { remaining_steps: 0 };
    let mut get_kind =
        |old: Value, new: Value| comparator.compare_schemas(&old, &new, Direction::Input)[0].kind;
    for _ in 0..3 {
        let [old, new] = ["^[ab]*a[ab]{40}$", "^(a|b)*a(a|b){40}$|^c"]
            .map(|pattern| json!({"pattern": pattern}));
        assert_eq!(get_kind(old, new), ChangeKind::Undecided);
    }
    let [old, new] = ["^[a-z]+$", "^[a-f]+$"].map(|pattern| json!({"pattern": pattern}));
    assert_eq!(get_kind(old, new), ChangeKind::Breaking);
    assert!(comparator.remaining_steps < crate::json_schema::compare::STEPS_PER_SCHEMA);
}
