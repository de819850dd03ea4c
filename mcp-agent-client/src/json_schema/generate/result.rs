//! Generates a tool's structured content. Unlike arguments, it is seeded and has optional members.

use std::collections::HashMap;

use jsonschema::Validator;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::feedback::Feedback;
use super::parts::Parts;
use super::pool::ValuePool;
use super::role::{Property, Role, ToolWords};
use super::safety::{Access, Policy};
use super::scalar::GenerationInput;
use super::structure::{Generator, Location, MAX_BRANCHES};
use super::synthetic::{list_numbers_in_bounds, list_synthetic_strings, to_json_number};
use crate::json_schema::traverse::get_children;
use crate::json_schema::{flatten_schemas, has_type};

/// Optional members and items end at this depth, so that a recursive schema terminates.
const MAX_OPTIONAL_DEPTH: usize = 4;

/// The schema of each argument name that some tool of a server constrains. A member of a result
/// follows the one with its name, so that the server accepts a generated id as an argument.
#[derive(Default)]
pub(crate) struct ArgumentSchemas(HashMap<String, Value>);

/// Makes the choices of a [`Generator`] for a result.
pub(super) struct Sampler<'a> {
    random: StdRng,
    /// The call's arguments. A member of the result repeats the argument with its name.
    arguments: &'a Value,
    argument_schemas: &'a ArgumentSchemas,
    has_optional_values: bool,
}

/// Generates a value that `validator`, the compiled `outputSchema` of `tool`, accepts.
pub(crate) fn generate_result(
    tool: &Value,
    arguments: &Value,
    argument_schemas: &ArgumentSchemas,
    seed: u64,
    validator: &Validator,
) -> Option<Value> {
    // The generator resolves references in `inputSchema`.
    let tool = &json!({ "name": tool["name"], "inputSchema": tool["outputSchema"] });
    let input = GenerationInput {
        tool,
        supplied: &Value::Null,
        pool: &ValuePool::new(Policy::Check),
        feedback: &Feedback::default(),
    };
    let (words, mut seeds) = (ToolWords::new(tool), StdRng::seed_from_u64(seed));
    let first_branch = seeds.random_range(0..MAX_BRANCHES);
    let variants = [
        (true, arguments),
        (true, &Value::Null),
        (false, &Value::Null),
    ];
    variants
        .into_iter()
        .find_map(|(has_optional_values, arguments)| {
            (first_branch..first_branch + MAX_BRANCHES).find_map(|branch| {
                let mut generator = Generator::new(input, &words, branch, 0);
                generator.sampler = Some(Sampler {
                    random: StdRng::seed_from_u64(seeds.random()),
                    arguments,
                    argument_schemas,
                    has_optional_values,
                });
                let value = generator.generate_value(
                    &[&tool["inputSchema"]],
                    None,
                    &Location::default(),
                    &[],
                );
                value.ok().filter(|value| validator.is_valid(value))
            })
        })
}

impl ArgumentSchemas {
    /// The first of `input_schemas` to constrain a name takes precedence.
    pub(crate) fn new<'a>(input_schemas: impl Iterator<Item = &'a Value>) -> Self {
        let mut schemas = HashMap::new();
        for root in input_schemas {
            for (name, schema) in Parts::new(root, &[root], 0).iter_properties() {
                let parts = Parts::new(root, &[schema], 0);
                let constraints =
                    Value::from_iter(["enum", "format", "pattern"].into_iter().filter_map(
                        |keyword| Some((keyword, parts.list_keyword(keyword).next()?.clone())),
                    ));
                if constraints != json!({}) {
                    schemas.entry(name.clone()).or_insert(constraints);
                }
            }
        }
        Self(schemas)
    }
}

impl Sampler<'_> {
    pub(super) fn includes_optional(&self, depth: usize) -> bool {
        self.has_optional_values && depth < MAX_OPTIONAL_DEPTH
    }

    pub(super) fn choose_item_count(&mut self, depth: usize) -> usize {
        match self.includes_optional(depth) {
            true => self.random.random_range(1..=3),
            false => 0,
        }
    }

    /// Null ends the recursion of a required member.
    pub(super) fn prefers_null(&self, root: &Value, schemas: &[&Value], depth: usize) -> bool {
        let allows_null = |schema: &&Value| {
            (flatten_schemas(root, [*schema]).into_iter()).any(|schema| has_type(schema, "null"))
        };
        depth > MAX_OPTIONAL_DEPTH && schemas.iter().any(allows_null)
    }

    pub(super) fn sample_scalar(
        &mut self,
        parts: &Parts,
        location: &Location,
        words: &ToolWords,
        excluded: &[Value],
    ) -> Option<Value> {
        let argument_schema = self
            .argument_schemas
            .0
            .get(location.name)
            .unwrap_or_default();
        let argument_parts = Parts::new(argument_schema, &[argument_schema], 0);
        let property = Property {
            format: match parts.get_text("format") {
                "" => argument_parts.get_text("format"),
                format => format,
            },
            ..Property::new(words, location.name, location.description)
        };
        let (role, choices) = (property.infer_role(Access::Read), parts.list_choices());
        // The ids in a list belong to other entities than the one that the call names.
        let argument = (self.arguments.get(location.name))
            .filter(|_| location.depth == 1 || !property.name.ends_with_any("id"));
        let mut candidates = Vec::from_iter(argument.cloned());
        let examples = parts.list_keyword("examples").flat_map(get_children);
        let mut declared = Vec::from_iter(choices.iter().copied().chain(examples).cloned());
        declared.extend(argument_parts.list_choices().into_iter().cloned());
        declared.shuffle(&mut self.random);
        candidates.extend(declared);
        let number = self.random.random_range(0..100);
        let type_name = parts.select_type();
        match type_name {
            "null" => candidates.push(Value::Null),
            "boolean" => candidates.extend([number % 2 == 0, number % 2 != 0].map(Value::Bool)),
            "integer" | "number" => {
                let typical = property
                    .find_typical_number()
                    .filter(|_| role != Role::Identifier);
                candidates.extend(typical.map(to_json_number));
                for seed in [number, number % 5, excluded.len()] {
                    candidates.extend(list_numbers_in_bounds(parts, seed));
                }
            }
            _ => {
                if argument_schema.get("pattern").is_some() {
                    candidates.extend(
                        list_synthetic_strings(&argument_parts, number, false)
                            .into_iter()
                            .rev(),
                    );
                }
                candidates.extend(
                    self.list_strings(&property, role, location.name)
                        .into_iter()
                        .map(Value::from),
                );
                candidates.extend(list_synthetic_strings(parts, number, false));
            }
        }
        let is_declared = |value: &Value| match type_name {
            _ if !choices.is_empty() => choices.contains(&value),
            "null" => value.is_null(),
            "boolean" => value.is_boolean(),
            "integer" => value.is_i64() || value.is_u64(),
            "number" => value.is_number(),
            _ => value.is_string(),
        };
        let is_valid = parts.compile_constraints();
        (candidates.into_iter())
            .find(|value| is_declared(value) && !excluded.contains(value) && is_valid(value))
    }

    fn list_strings(&mut self, property: &Property, role: Role, name: &str) -> Vec<String> {
        let mut strings = Vec::new();
        if property.format == "uuid" {
            strings.push(
                uuid::Builder::from_random_bytes(self.random.random())
                    .into_uuid()
                    .to_string(),
            );
        }
        let has_typical_value = role == Role::Other && !property.name.ends_with_any("id number");
        if has_typical_value
            || matches!(role, Role::Url | Role::Host)
            || !property.format.is_empty()
        {
            let typical = property.list_typical_strings(role, Access::Read);
            strings.extend(typical.into_iter().map(Into::into));
        }
        let name = if name.is_empty() { "value" } else { name };
        strings.push(format!("{name}-{}", self.random.random_range(1..10_000)));
        strings
    }
}
