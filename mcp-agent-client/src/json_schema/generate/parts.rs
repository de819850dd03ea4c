//! A view of all the schemas that apply to one value.

use serde_json::{Map, Value, json};

use crate::json_schema::traverse::{get_children, get_members};
use crate::json_schema::{FormatValidation, get_types, resolve_ref, try_compile_schema};

/// More than any real schema combines for one value. It also terminates a reference cycle.
const MAX_PARTS: usize = 32;
/// Bounds the work for each generated value. The complete schema is applied to the result.
const MAX_CHOICES: usize = 64;
const SCALAR_CONSTRAINTS: &str = "const pattern format minLength maxLength minimum maximum \
    exclusiveMinimum exclusiveMaximum multipleOf not";

/// Schemas with their `$ref` targets, their `allOf` elements, and one branch of each `anyOf` and `oneOf`.
#[derive(Clone, Default)]
pub(super) struct Parts<'a> {
    schemas: Vec<&'a Value>,
    /// The number of branches in the widest `anyOf` or `oneOf`, and at least 1.
    pub branch_count: usize,
}

impl<'a> Parts<'a> {
    /// Expands `schemas` with the branch at `branch_index`. A `null` branch is used only if it is the only one.
    pub(super) fn new(root: &'a Value, schemas: &[&'a Value], branch_index: usize) -> Self {
        let (mut schemas, mut branch_count, mut index) = (schemas.to_vec(), 1, 0);
        while let Some(&schema) = schemas.get(index).filter(|_| index < MAX_PARTS) {
            index += 1;
            schemas.extend(resolve_ref(root, schema));
            schemas.extend(get_children(&schema["allOf"]).take(MAX_PARTS));
            for keyword in ["anyOf", "oneOf"] {
                let branches = || get_children(&schema[keyword]).take(MAX_PARTS);
                let non_null = Vec::from_iter(branches().filter(|branch| branch["type"] != "null"));
                branch_count = branch_count.max(non_null.len());
                let selected = non_null.get(branch_index % non_null.len().max(1)).copied();
                schemas.extend(selected.or_else(|| branches().next()));
            }
        }
        schemas.truncate(MAX_PARTS);
        Self {
            schemas,
            branch_count,
        }
    }

    /// Returns the first value of `keyword`, or null.
    pub(super) fn get_keyword(&self, keyword: &str) -> &'a Value {
        self.list_keyword(keyword).next().unwrap_or(&Value::Null)
    }

    pub(super) fn list_keyword(&self, keyword: &str) -> impl Iterator<Item = &'a Value> {
        (self.schemas.iter()).filter_map(move |schema| schema.get(keyword))
    }

    pub(super) fn get_text(&self, keyword: &str) -> &'a str {
        self.get_keyword(keyword).as_str().unwrap_or_default()
    }

    /// Returns the type to generate, which is inferred from other keywords if none is declared.
    pub(super) fn select_type(&self) -> &'a str {
        let types = || self.schemas.iter().flat_map(|schema| get_types(schema));
        let has_keyword = |keyword| !self.get_keyword(keyword).is_null();
        match types().find(|name| *name != "null").or(types().next()) {
            Some(name) => name,
            None if has_keyword("properties") || has_keyword("required") => "object",
            None if has_keyword("items") => "array",
            None if has_keyword("minimum") || has_keyword("maximum") => "number",
            None => "string",
        }
    }

    /// Returns the first values that `const` or `enum` lists.
    pub(super) fn list_choices(&self) -> Vec<&'a Value> {
        match self.list_keyword("const").next() {
            Some(constant) => vec![constant],
            None => get_children(self.get_keyword("enum"))
                .take(MAX_CHOICES)
                .collect(),
        }
    }

    pub(super) fn iter_required(&self) -> impl Iterator<Item = &'a str> {
        let names = self.list_keyword("required").flat_map(get_children);
        names.filter_map(Value::as_str)
    }

    pub(super) fn iter_properties(&self) -> impl Iterator<Item = (&'a String, &'a Value)> {
        self.list_keyword("properties").flat_map(get_members)
    }

    /// Returns the schemas of the member `name`.
    pub(super) fn list_member_schemas(&self, name: &str) -> Vec<&'a Value> {
        let lists = self.list_keyword("properties");
        let declared = Vec::from_iter(lists.filter_map(|properties| properties.get(name)));
        match declared.is_empty() {
            true => self.list_keyword("additionalProperties").collect(),
            false => declared,
        }
    }

    /// Returns a predicate for the constraints on a scalar. It accepts every value if they do not compile.
    pub(super) fn compile_constraints(&self) -> impl Fn(&Value) -> bool + use<> {
        let extract_constraints = |schema: &&Value| {
            let keywords = SCALAR_CONSTRAINTS.split_ascii_whitespace();
            let members =
                keywords.filter_map(|name| Some((name.into(), schema.get(name)?.clone())));
            Some(Map::from_iter(members)).filter(|constraints| !constraints.is_empty())
        };
        let constraints = Vec::from_iter(self.schemas.iter().filter_map(extract_constraints));
        let validator = (!constraints.is_empty())
            .then(|| try_compile_schema(&json!({"allOf": constraints}), FormatValidation::Enabled))
            .flatten();
        move |value| {
            validator
                .as_ref()
                .is_none_or(|validator| validator.is_valid(value))
        }
    }
}
