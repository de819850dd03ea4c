//! Builds the objects and arrays of the arguments, around the members that the user supplied.

use jsonschema::Validator;
use serde_json::{Map, Value};

use super::output::{GeneratedArguments, Leaf};
use super::parts::Parts;
use super::prose::{find_property_lines, limit_text};
use super::result::Sampler;
use super::role::{Property, ToolWords};
use super::safety::Access;
use super::scalar::{GenerationInput, ScalarGenerator, is_duration};
use super::words::Words;
use crate::json_schema::traverse::{get_children, get_members};
use crate::json_schema::validate_value;

/// Bounds the work for a recursive or enormous schema.
const MAX_VALUES: usize = 1_000;
const MAX_DEPTH: usize = 16;
/// The number of branches of an `anyOf` or `oneOf` that are tried.
pub(super) const MAX_BRANCHES: usize = 8;

/// The reason that no arguments satisfy a schema. It quotes no supplied value.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum GenerationError {
    #[error("no safe value for `{0}` satisfies its schema")]
    NoValue(String),
    #[error("the generated arguments violate the `inputSchema`: {0}")]
    Generated(String),
    #[error("the supplied arguments violate the `inputSchema`: {0}")]
    Supplied(String),
}

pub(super) struct Generator<'a> {
    input: GenerationInput<'a>,
    access: Access,
    tool_words: &'a ToolWords,
    /// The branch of each `anyOf` and `oneOf` that is tried first.
    first_branch: usize,
    /// The number of optional top-level properties to include, for a schema with conditions.
    optional_count: usize,
    remaining_values: usize,
    has_branches: bool,
    leaves: Vec<Leaf>,
    /// Set when a result is generated instead of arguments.
    pub sampler: Option<Sampler<'a>>,
}

/// The position of a value in the arguments.
#[derive(Clone, Default)]
pub(super) struct Location<'a> {
    pub pointer: String,
    /// The name and the description of the nearest enclosing property.
    pub name: &'a str,
    pub description: &'a str,
    pub depth: usize,
}

impl<'a> Location<'a> {
    /// Returns this location with the description in `parts`, if they have one.
    pub(super) fn with_description(&self, parts: &Parts<'a>) -> Self {
        let description = parts
            .get_keyword("description")
            .as_str()
            .unwrap_or(self.description);
        Self {
            description,
            ..self.clone()
        }
    }
}

/// The error is the JSON Pointer of a value for which there is no candidate.
type Generated = Result<Value, String>;

/// Generates arguments that `validator`, the tool's compiled `inputSchema`, accepts.
pub(crate) fn generate_arguments(
    input: GenerationInput<'_>,
    validator: &Validator,
) -> Result<GeneratedArguments, GenerationError> {
    let schema = &input.tool["inputSchema"];
    let tool_words = ToolWords::new(input.tool);
    let mut first_error = None;
    for optional_count in [0, 1, MAX_VALUES] {
        for first_branch in 0..MAX_BRANCHES {
            let mut generator = Generator::new(input, &tool_words, first_branch, optional_count);
            let supplied = Some(input.supplied).filter(|supplied| supplied.is_object());
            let error =
                match generator.generate_value(&[schema], supplied, &Location::default(), &[]) {
                    Ok(value) if value.is_object() && validator.is_valid(&value) => {
                        let leaves = generator.leaves;
                        return Ok(GeneratedArguments { value, leaves });
                    }
                    Ok(value) => describe_violation(input, validator, &value),
                    Err(pointer) => {
                        GenerationError::NoValue(pointer.trim_start_matches('/').to_owned())
                    }
                };
            first_error.get_or_insert(error);
            if !generator.has_branches || generator.remaining_values == 0 {
                break;
            }
        }
    }
    Err(first_error.expect("the first attempt has failed"))
}

fn describe_violation(
    input: GenerationInput<'_>,
    validator: &Validator,
    value: &Value,
) -> GenerationError {
    let error = validate_value(validator, &input.tool["inputSchema"], value)
        .err()
        .flatten();
    let pointer = error
        .as_ref()
        .map(|error| error.instance_path().to_string())
        .unwrap_or_default();
    let subject = match pointer.strip_prefix('/') {
        Some(path) => format!("`{path}`"),
        None => "the object".to_owned(),
    };
    let reason = match error {
        Some(error) => error.masked_with(subject).to_string(),
        None => format!("{subject} is not valid"),
    };
    match input
        .supplied
        .pointer(&pointer)
        .is_some_and(|_| input.supplied.is_object())
    {
        true => GenerationError::Supplied(reason),
        false => GenerationError::Generated(reason),
    }
}

impl<'a> Generator<'a> {
    pub(super) fn new(
        input: GenerationInput<'a>,
        tool_words: &'a ToolWords,
        first_branch: usize,
        optional_count: usize,
    ) -> Self {
        Self {
            input,
            access: Access::from_definition(input.tool),
            tool_words,
            first_branch,
            optional_count,
            remaining_values: MAX_VALUES,
            has_branches: false,
            leaves: Vec::new(),
            sampler: None,
        }
    }

    /// Generates a value for `schemas` that is not in `excluded`, or completes the `supplied` one.
    pub(super) fn generate_value(
        &mut self,
        schemas: &[&'a Value],
        supplied: Option<&'a Value>,
        location: &Location<'a>,
        excluded: &[Value],
    ) -> Generated {
        let root = &self.input.tool["inputSchema"];
        if (self.sampler.as_ref())
            .is_some_and(|sampler| sampler.prefers_null(root, schemas, location.depth))
        {
            return Ok(Value::Null);
        }
        let branch_count = Parts::new(root, schemas, self.first_branch).branch_count;
        self.has_branches |= branch_count > 1;
        let (leaf_count, mut outcome) = (self.leaves.len(), Err(location.pointer.clone()));
        for offset in 0..branch_count.min(MAX_BRANCHES) {
            if location.depth > MAX_DEPTH || self.remaining_values == 0 {
                break;
            }
            self.remaining_values -= 1;
            let parts = Parts::new(root, schemas, self.first_branch + offset);
            let location = location.with_description(&parts);
            outcome = match (supplied, parts.select_type()) {
                (Some(Value::Object(_)), _) => self.generate_object(&parts, supplied, &location),
                (Some(Value::Array(items)), "array") if items.len() <= MAX_BRANCHES => {
                    self.generate_array(&parts, Some(items), &location)
                }
                (Some(value), _) => Ok(value.clone()),
                (None, "object") if parts.list_choices().is_empty() => {
                    self.generate_object(&parts, None, &location)
                }
                (None, "array") if parts.list_choices().is_empty() => {
                    self.generate_array(&parts, None, &location)
                }
                (None, _) => self.generate_scalar(&parts, &location, excluded),
            };
            if outcome.is_ok() {
                break;
            }
            self.leaves.truncate(leaf_count);
        }
        outcome
    }

    fn generate_object(
        &mut self,
        parts: &Parts<'a>,
        supplied: Option<&'a Value>,
        location: &Location<'a>,
    ) -> Generated {
        let supplied = supplied.unwrap_or(&Value::Null);
        let (is_root, feedback) = (location.depth == 0, self.input.feedback);
        let is_reader = self.access == Access::Read;
        let mandatory =
            (get_members(supplied).map(|(name, _)| name.as_str())).chain(parts.iter_required());
        let mandatory = Vec::from_iter(mandatory.map(|name| (name, true)));
        let optional = parts
            .iter_properties()
            .enumerate()
            .filter(|(index, (name, schema))| {
                // The default of a duration is often several seconds.
                let is_slow = is_reader
                    && schema["default"].as_f64() > Some(1.0)
                    && is_duration(&Words::new(name));
                is_slow
                    || (self.sampler.as_ref())
                        .is_some_and(|sampler| sampler.includes_optional(location.depth))
                    || is_mirrored(schema)
                    || is_root && (feedback.is_added(name) || *index < self.optional_count)
            });
        let optional = Vec::from_iter(optional.map(|(_, (name, _))| (name.as_str(), false)));
        let mut object = Map::new();
        for (name, is_mandatory) in mandatory.into_iter().chain(optional) {
            if object.contains_key(name) {
                continue;
            }
            let member_location = Location {
                pointer: format!("{}/{name}", location.pointer),
                name,
                description: "",
                depth: location.depth + 1,
            };
            let schemas = parts.list_member_schemas(name);
            let member = match supplied.get(name) {
                Some(value) if !value.is_object() && !value.is_array() => Ok(value.clone()),
                member => self.generate_value(&schemas, member, &member_location, &[]),
            };
            match member {
                Ok(member) => drop(object.insert(name.to_owned(), member)),
                Err(pointer) if is_mandatory => return Err(pointer),
                Err(_) => {}
            }
        }
        // Only a result needs invented names: a map has no `required` members.
        let min_count = parts
            .get_keyword("minProperties")
            .as_u64()
            .filter(|_| self.sampler.is_some());
        for number in object.len() as u64..min_count.unwrap_or(0) {
            let (name, depth) = (format!("key{}", number + 1), location.depth + 1);
            let member_location = Location {
                depth,
                ..location.clone()
            };
            let member = self.generate_value(
                &parts.list_member_schemas(&name),
                None,
                &member_location,
                &[],
            )?;
            object.insert(name, member);
        }
        Ok(object.into())
    }

    fn generate_array(
        &mut self,
        parts: &Parts<'a>,
        supplied: Option<&'a Vec<Value>>,
        location: &Location<'a>,
    ) -> Generated {
        let tuples = ["prefixItems", "items"].map(|keyword| parts.get_keyword(keyword).as_array());
        let tuple = tuples
            .into_iter()
            .flatten()
            .next()
            .map_or(&[][..], Vec::as_slice);
        let get_count = |keyword| {
            parts
                .get_keyword(keyword)
                .as_u64()
                .map(|count| count as usize)
        };
        let min_count = get_count("minItems").unwrap_or(0).max(tuple.len());
        // An optional item is generated only near the root, so that recursion terminates.
        let count = min_count.max(match &mut self.sampler {
            Some(sampler) if tuple.is_empty() => sampler.choose_item_count(location.depth),
            _ => usize::from(location.depth < 4),
        });
        let count = supplied.map_or(count.min(get_count("maxItems").unwrap_or(count)), Vec::len);
        let is_unique = *parts.get_keyword("uniqueItems") == true;
        let mut items = Vec::new();
        for index in 0..count {
            let item_location = Location {
                pointer: format!("{}/{index}", location.pointer),
                depth: location.depth + 1,
                ..*location
            };
            let schemas = match tuple.get(index) {
                Some(schema) => vec![schema],
                None => parts
                    .list_keyword("items")
                    .chain(parts.list_keyword("contains"))
                    .collect(),
            };
            let excluded = if is_unique { &items[..] } else { &[] };
            let supplied_item = supplied.map(|items| &items[index]);
            match self.generate_value(&schemas, supplied_item, &item_location, excluded) {
                Ok(item) => items.push(item),
                Err(_) if index >= min_count && supplied.is_none() => break,
                Err(pointer) => return Err(pointer),
            }
        }
        Ok(items.into())
    }

    fn generate_scalar(
        &mut self,
        parts: &Parts<'a>,
        location: &Location<'a>,
        excluded: &[Value],
    ) -> Generated {
        if let Some(sampler) = &mut self.sampler {
            let value = sampler.sample_scalar(parts, location, self.tool_words, excluded);
            return value.ok_or_else(|| location.pointer.clone());
        }
        let leaf = self
            .create_scalar_generator(parts, location)
            .generate_leaf(excluded);
        let leaf = leaf.ok_or_else(|| location.pointer.clone())?;
        Ok(self.leaves.push_mut(leaf).value.clone())
    }

    pub(super) fn create_scalar_generator<'b>(
        &'b self,
        parts: &'b Parts<'a>,
        location: &'b Location<'a>,
    ) -> ScalarGenerator<'b> {
        let tool_description = self.input.tool["description"].as_str().unwrap_or_default();
        let mut lines = vec![limit_text(location.description)];
        lines.extend(find_property_lines(tool_description, location.name));
        ScalarGenerator {
            input: self.input,
            access: self.access,
            parts,
            property: Property {
                format: parts.get_text("format"),
                description: lines.join("\n"),
                ..Property::new(self.tool_words, location.name, location.description)
            },
            name: location.name,
            pointer: &location.pointer,
        }
    }
}

/// Whether the property or one of its members has an `x-mcp-header`, which the header rules need.
pub(super) fn is_mirrored(property: &Value) -> bool {
    property.get("x-mcp-header").is_some() || get_children(&property["properties"]).any(is_mirrored)
}
