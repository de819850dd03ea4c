//! Derives further arguments from valid ones. The caller validates each variant.

use serde_json::{Value, json};

use super::output::GeneratedArguments;
use super::parts::Parts;
use super::role::Role;
use super::safety::{is_mutating_choice, is_network_choice};
use super::structure::is_mirrored;
use super::synthetic::to_json_number;
use super::words::Words;
use crate::json_schema::flatten_schemas;
use crate::json_schema::traverse::{get_children, get_members};

/// The number of properties of one object that are varied.
const MAX_PROPERTIES: usize = 32;

/// The way in which arguments violate their schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Mutation {
    /// A required argument has the wrong type.
    WrongType,
    /// A required argument without a default is missing.
    Missing,
    /// An argument is outside of its range or `enum`, or an optional one has the wrong type.
    Constraint,
}

/// A property with a closed set of values.
struct EnumProperty<'a> {
    parent_pointer: String,
    name: &'a str,
    /// The values that have not been sent.
    choices: Vec<Value>,
}

/// Returns at most `max_count` variants of `arguments` that together have every other `enum` value.
/// Each variant changes all of the properties that have a value left. `supplied` members are kept.
pub(crate) fn generate_enum_variants(
    schema: &Value,
    arguments: &Value,
    supplied: &Value,
    max_count: usize,
) -> Vec<Value> {
    let mut properties = Vec::new();
    collect_enums(schema, &[schema], arguments, "", &mut properties);
    properties.retain(|property| {
        let parent = supplied.pointer(&property.parent_pointer);
        parent.is_none_or(|parent| parent.get(property.name).is_none())
    });
    let variant_count = properties
        .iter()
        .map(|property| property.choices.len())
        .max();
    let build_variant = |index| {
        let mut variant = arguments.clone();
        for property in &properties {
            if let Some(choice) = property.choices.get::<usize>(index)
                && let Some(parent) = variant.pointer_mut(&property.parent_pointer)
            {
                parent[property.name] = choice.clone();
            }
        }
        variant
    };
    (0..variant_count.unwrap_or(0).min(max_count))
        .map(build_variant)
        .collect()
}

fn collect_enums<'a>(
    root: &'a Value,
    schemas: &[&'a Value],
    value: &Value,
    pointer: &str,
    properties: &mut Vec<EnumProperty<'a>>,
) {
    let parts = Parts::new(root, schemas, 0);
    if let Some(item) = value.get(0) {
        let schemas = Vec::from_iter(parts.list_keyword("items"));
        return collect_enums(root, &schemas, item, &format!("{pointer}/0"), properties);
    }
    for (name, schema) in parts
        .iter_properties()
        .take(MAX_PROPERTIES)
        .filter(|_| value.is_object())
    {
        let words = Words::new(name);
        let list_choices = |schema: &'a Value| {
            let branches = flatten_schemas(root, [schema]).into_iter();
            let choices = branches
                .flat_map(|branch| get_children(&branch["enum"]).chain(branch.get("const")));
            choices.filter(|choice| {
                !choice.is_null()
                    && !is_mutating_choice(choice, &words)
                    && !is_network_choice(choice, &words)
            })
        };
        let property_parts = Parts::new(root, &[schema], 0);
        let current = value
            .get(name)
            .unwrap_or(property_parts.get_keyword("default"));
        let lists = list_choices(property_parts.get_keyword("items")).map(|choice| json!([choice]));
        let choices = list_choices(schema)
            .cloned()
            .chain(lists)
            .filter(|choice| choice != current);
        let choices = Vec::from_iter(choices.take(MAX_PROPERTIES));
        if !choices.is_empty() {
            let parent_pointer = pointer.to_owned();
            properties.push(EnumProperty {
                parent_pointer,
                name,
                choices,
            });
        } else if let Some(member) = value
            .get(name)
            .filter(|member| member.is_object() || member.is_array())
        {
            let token = name.replace('~', "~0").replace('/', "~1");
            collect_enums(
                root,
                &[schema],
                member,
                &format!("{pointer}/{token}"),
                properties,
            );
        }
    }
}

/// Returns `arguments` with 0 and the empty string in place of the free-form top-level values.
pub(crate) fn generate_boundary_variant(schema: &Value, arguments: &GeneratedArguments) -> Value {
    let mut variant = arguments.value.clone();
    for leaf in arguments
        .leaves
        .iter()
        .filter(|leaf| leaf.role == Role::Other)
    {
        let property = &schema["properties"][&leaf.name];
        // A limit of 0 or an empty filter often selects everything.
        let is_limit =
            Words::new(&leaf.name).has_any("limit max depth timeout pattern glob filter search");
        let boundary = if leaf.value.is_number() {
            json!(0)
        } else {
            json!("")
        };
        if variant[&leaf.name] == leaf.value
            && !(leaf.value.is_boolean() || is_limit || is_mirrored(property))
            && Parts::new(schema, &[property], 0).compile_constraints()(&boundary)
        {
            variant[&leaf.name] = boundary;
        }
    }
    variant
}

/// Returns candidates for `mutation` of the `valid` arguments.
pub(crate) fn generate_invalid_variants(
    schema: &Value,
    valid: &Value,
    mutation: Mutation,
) -> Vec<Value> {
    let replace_argument = |name: &str, value: Option<Value>| {
        let mut arguments = valid.as_object().cloned().unwrap_or_default();
        match value {
            Some(value) => arguments.insert(name.to_owned(), value),
            None => arguments.shift_remove(name),
        };
        Value::Object(arguments)
    };
    // No validator coerces these, as some coerce `"5"` to a number.
    let mistype_argument = |name: &str| {
        let values = [json!({"not": "of this type"}), json!("not of this type")];
        values.map(|value| replace_argument(name, Some(value)))
    };
    let properties = get_members(&schema["properties"]).take(MAX_PROPERTIES);
    let required = get_children(&schema["required"])
        .filter_map(Value::as_str)
        .take(MAX_PROPERTIES);
    match mutation {
        Mutation::WrongType => required.flat_map(mistype_argument).collect(),
        // A server may substitute the default of a missing argument.
        Mutation::Missing => (required
            .filter(|name| schema["properties"][name].get("default").is_none()))
        .map(|name| replace_argument(name, None))
        .collect(),
        Mutation::Constraint => {
            let (mut out_of_range, mut mistyped) = (Vec::new(), Vec::new());
            for (name, property) in properties {
                out_of_range.extend(
                    generate_out_of_range(property)
                        .map(|value| replace_argument(name, Some(value))),
                );
                mistyped.extend(
                    valid
                        .get(name)
                        .is_none()
                        .then(|| mistype_argument(name))
                        .into_iter()
                        .flatten(),
                );
            }
            [out_of_range, mistyped].concat()
        }
    }
}

fn generate_out_of_range(schema: &Value) -> Option<Value> {
    let exceed_bound = |keyword, step: f64| Some(to_json_number(schema[keyword].as_f64()? + step));
    let unlisted = schema["enum"][0]
        .is_string()
        .then(|| json!("mcp-check-unlisted-value"));
    // A large bound guards against expensive work, which a server that ignores it would perform.
    let is_small = |value: &Value| value.as_f64().is_some_and(|number| number.abs() <= 1_000.0);
    (unlisted.or_else(|| exceed_bound("minimum", -1.0).filter(is_small)))
        .or_else(|| exceed_bound("maximum", 1.0).filter(is_small))
}
