//! Checks verdicts on random schemas and their mutations against the validator.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::*;
use crate::json_schema::{FormatValidation, list_subschemas, try_compile_schema};

const CASE_COUNT: u64 = 300;
const NAMES: [&str; 3] = ["a", "b", "x1"];
const TYPES: [&str; 7] = [
    "null", "boolean", "integer", "number", "string", "array", "object",
];
const PATTERNS: [&str; 7] = ["^a", "b$", "^[ab]*$", r"\d", "^.{2}$", "^(?!a).", r"^\w+$"];

struct Generator(StdRng);

impl Generator {
    fn select_text(&mut self, texts: &[&'static str]) -> &'static str {
        texts.choose(&mut self.0).unwrap()
    }

    fn generate_list(
        &mut self,
        min_length: usize,
        generate: impl Fn(&mut Self) -> Value,
    ) -> Vec<Value> {
        (0..self.0.random_range(min_length..=3))
            .map(|_| generate(self))
            .collect()
    }

    fn generate_value(&mut self, depth: usize) -> Value {
        match self.0.random_range(0..if depth == 0 { 6 } else { 12 }) {
            0 => [json!(null), json!(true), json!(false)]
                .choose(&mut self.0)
                .unwrap()
                .clone(),
            1 | 2 => json!(self.0.random_range(-2..7)),
            3 => json!(
                f64::from(self.0.random_range(-4..8)) / 2.0
                    + [0.25, 0.5][self.0.random_range(0..2)]
            ),
            4 | 5 => json!(self.select_text(&[
                "",
                "a",
                "b",
                "ab",
                "x1",
                "ba-",
                "aaab",
                "é",
                "2026-01-31"
            ])),
            6..9 => json!(self.generate_list(0, |it| it.generate_value(depth - 1))),
            _ => (0..self.0.random_range(0..4))
                .map(|_| {
                    (
                        self.select_text(&["a", "b", "x1", "zz"]),
                        self.generate_value(depth - 1),
                    )
                })
                .collect(),
        }
    }

    fn generate_schema(&mut self, depth: usize) -> Value {
        let mut schema = json!({});
        if self.0.random_bool(0.5) {
            schema["type"] = self.select_text(&TYPES).into();
        }
        for _ in 0..self.0.random_range(0..3) {
            self.set_keyword(&mut schema, depth);
        }
        schema
    }

    fn generate_child(&mut self, depth: usize) -> Value {
        match self.0.random_range(0..10) {
            0 => json!({"$ref": "#/properties/v"}),
            1 => json!(false),
            _ => self.generate_schema(depth),
        }
    }

    fn set_keyword(&mut self, schema: &mut Value, depth: usize) {
        let name = self.select_text(&NAMES);
        let (keywords, value): (&[_], _) = match self
            .0
            .random_range(0..if depth == 0 { 10 } else { 20 })
        {
            0 => (&["type"], json!(self.select_text(&TYPES))),
            1 => (
                &["enum"],
                json!(self.generate_list(1, |it| it.generate_value(1))),
            ),
            2 => (
                &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"],
                json!(self.0.random_range(-1..5)),
            ),
            3 => (
                &["multipleOf"],
                json!([0.5, 1.0, 2.0, 3.0].choose(&mut self.0)),
            ),
            4 => (
                &[
                    "minLength",
                    "maxLength",
                    "minItems",
                    "maxItems",
                    "minProperties",
                    "maxProperties",
                ],
                json!(self.0.random_range(0..4)),
            ),
            5 => (&["pattern"], json!(self.select_text(&PATTERNS))),
            6 => (
                &["format"],
                json!(self.select_text(&["date", "uri-reference"])),
            ),
            7 => (&["uniqueItems"], json!(true)),
            8 => (&["required"], json!([name])),
            9 => (
                &["dependentRequired"],
                json!({name: [self.select_text(&NAMES)]}),
            ),
            10..13 => (
                &["anyOf", "oneOf", "allOf", "prefixItems"],
                json!(self.generate_list(1, |it| it.generate_schema(depth - 1))),
            ),
            13 => (
                &["not", "if", "then", "else", "propertyNames"],
                self.generate_schema(depth - 1),
            ),
            14 | 15 => (
                &["items", "contains", "additionalProperties"],
                self.generate_child(depth - 1),
            ),
            16 => (
                &["patternProperties"],
                json!({self.select_text(&PATTERNS): self.generate_child(depth - 1)}),
            ),
            17 => (
                &["dependentSchemas"],
                json!({name: self.generate_schema(depth - 1)}),
            ),
            _ => (
                &["properties"],
                json!({name: self.generate_child(depth - 1), "b": self.generate_child(depth - 1)}),
            ),
        };
        let keyword = self.select_text(keywords);
        schema[keyword] = value;
    }

    fn mutate_schema(&mut self, schema: &Value) -> Value {
        let mut subschemas = list_subschemas(schema);
        subschemas.retain(|(_, subschema)| subschema.is_object());
        let mut mutated = schema.clone();
        let target = mutated
            .pointer_mut(&subschemas.choose(&mut self.0).unwrap().0)
            .unwrap();
        let keywords = Vec::from_iter(target.as_object().unwrap().keys().cloned());
        match keywords
            .choose(&mut self.0)
            .filter(|_| self.0.random_bool(0.4))
        {
            Some(keyword) => drop(target.as_object_mut().unwrap().remove(keyword)),
            None => self.set_keyword(target, 1),
        }
        mutated
    }
}

/// States that undeclared properties are sent too, so that every valid value is a possible one.
fn declare_every_property(schema: &Value) -> Value {
    let mut declared = schema.clone();
    for (pointer, subschema) in list_subschemas(schema) {
        let mut keywords = ["properties", "patternProperties"].iter();
        if keywords.any(|keyword| subschema.get(keyword).is_some()) {
            let members = declared
                .pointer_mut(&pointer)
                .unwrap()
                .as_object_mut()
                .unwrap();
            members
                .entry("additionalProperties")
                .or_insert(json!({"minLength": 0}));
            if members["additionalProperties"] == json!({}) {
                members["additionalProperties"] = json!({"minLength": 0});
            }
        }
    }
    declared
}

#[test]
fn no_change_called_compatible_has_a_counterexample() {
    let mut generator = Generator(StdRng::seed_from_u64(0));
    let values =
        Vec::from_iter((0..600).map(|index| json!({"v": generator.generate_value(index % 4)})));
    let (mut compatible_count, mut breaking_count) = (0, 0);
    for seed in 0..CASE_COUNT {
        let mut generator = Generator(StdRng::seed_from_u64(seed));
        let original = generator.generate_schema(3);
        let mutated = generator.mutate_schema(&original);
        let [old, new] = [original, mutated].map(|it| wrap_schema(&declare_every_property(&it)));
        let validators =
            [&old, &new].map(|it| try_compile_schema(it, FormatValidation::Enabled).unwrap());
        for (direction, sender) in [(Direction::Input, 0), (Direction::Output, 1)] {
            let is_counterexample = |value: &&Value| {
                validators[sender].is_valid(value) && !validators[1 - sender].is_valid(value)
            };
            let changes = compare_schemas(&old, &new, direction);
            for change in &changes {
                // The witness of a tolerated removal may be a value of the receiver.
                let is_confirmed = change.witness.as_ref().is_none_or(|witness| {
                    is_counterexample(&witness)
                        || change.message.contains("was removed")
                            && validators[0].is_valid(witness) != validators[1].is_valid(witness)
                });
                assert!(is_confirmed, "seed {seed}: {change:?}");
            }
            match changes.first().map(|change| change.kind) {
                Some(ChangeKind::Breaking) => breaking_count += 1,
                Some(ChangeKind::Risky) if changes[0].witness.is_some() => breaking_count += 1,
                Some(ChangeKind::Undecided) => {}
                _ => {
                    compatible_count += 1;
                    let counterexample = values.iter().find(is_counterexample);
                    assert_eq!(
                        counterexample, None,
                        "seed {seed}, {direction:?}\n{old}\n{new}"
                    );
                }
            }
        }
    }
    let undecided_count = 2 * CASE_COUNT - compatible_count - breaking_count;
    assert!(
        breaking_count > CASE_COUNT / 5
            && compatible_count > CASE_COUNT / 5
            && undecided_count < CASE_COUNT / 25,
        "{breaking_count} breaking, {compatible_count} compatible, {undecided_count} undecided"
    );
}
