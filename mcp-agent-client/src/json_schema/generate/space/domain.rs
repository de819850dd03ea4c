//! Selects the values of one scalar slot, according to its role.

use serde_json::{Value, json};

use super::edges::{self, TextKind};
use super::random::RandomScalar;
use super::{ChoiceKind, Slot};
use crate::json_schema::generate::hints::{SYNTHETIC_ID, SYNTHETIC_NAME};
use crate::json_schema::generate::output::Source;
use crate::json_schema::generate::pool::ValuePool;
use crate::json_schema::generate::role::{Property, Role};
use crate::json_schema::generate::safety::{Access, is_destructive, is_inert_text};
use crate::json_schema::generate::scalar::ScalarGenerator;
use crate::json_schema::generate::synthetic::{to_json_number, to_unused_id};
use crate::json_schema::generate::words::Words;

const MAX_KNOWN_VALUES: usize = 40;
/// The number of known values that are also paired with the values of other slots.
const PAIRED_VALUE_COUNT: usize = 3;

pub(super) struct ScalarDomain {
    pub role: Role,
    pub is_number: bool,
    /// Whether any value of its type is safe, so that a value may be shrunk.
    pub is_free: bool,
    pub random: RandomScalar,
    /// Ascending numbers, which may be expensive for the server.
    pub large_values: Vec<Value>,
    /// Set if a value from a result may be assigned to it.
    pub reference: Option<Reference>,
    pub is_valid: Box<dyn Fn(&Value) -> bool + Send + Sync>,
}

/// What is needed to look up a slot's values in a pool.
pub(super) struct Reference {
    name: Words,
    tool_name: Words,
    has_pattern: bool,
    is_destructive: bool,
}

impl Reference {
    /// Returns the values of `pool` that may fit, best first.
    pub(super) fn find_values<'a>(&self, pool: &'a ValuePool, role: Role) -> Vec<&'a Value> {
        let property = Property {
            name: self.name.clone(),
            format: "",
            description: String::new(),
            description_words: Words::default(),
            tool_name: &self.tool_name,
            tool_description: &Words::default(),
        };
        let mut values = match self.is_destructive {
            true => pool.find_created_ids(&property, role, true),
            false => pool.find_values(&property, role, self.has_pattern),
        };
        values.retain(|value| value.as_str().is_none_or(is_inert_text));
        values
    }
}

impl ScalarGenerator<'_> {
    pub(super) fn fill_slot(&self, slot: &mut Slot) {
        let (parts, role) = (self.parts, self.property.infer_role(self.access));
        let (kind, is_valid) = (parts.select_type(), parts.compile_constraints());
        let is_enumerated = !parts.list_choices().is_empty() || matches!(kind, "boolean" | "null");
        let mut known = self.list_candidates(role);
        known.retain(|(_, value)| is_valid(value));
        known.extend(
            self.generate_leaf(&[])
                .map(|leaf| (leaf.source, leaf.value)),
        );
        if is_enumerated && self.may_widen_scope() {
            known.truncate(1);
        } else if kind == "boolean" && parts.list_choices().is_empty() {
            known = vec![
                (Source::Declared, true.into()),
                (Source::Declared, false.into()),
            ];
        }
        for (index, (_, value)) in known.iter().enumerate() {
            if is_enumerated || index < PAIRED_VALUE_COUNT {
                slot.add_choice(value.clone(), ChoiceKind::Structural);
            } else if slot.choices.len() < MAX_KNOWN_VALUES {
                slot.add_choice(value.clone(), ChoiceKind::Known);
            }
        }
        let is_number = matches!(kind, "integer" | "number");
        let has_pattern = parts.get_keyword("pattern").is_string();
        let is_reference =
            !is_enumerated && (role == Role::Identifier || role == Role::Other && has_pattern);
        let mut scalar = ScalarDomain {
            role,
            is_number,
            is_free: !is_enumerated && self.is_free(role),
            random: RandomScalar::None,
            large_values: Vec::new(),
            reference: is_reference.then(|| Reference {
                name: self.property.name.clone(),
                tool_name: self.property.tool_name.clone(),
                has_pattern,
                is_destructive: is_destructive(self.input.tool),
            }),
            is_valid: Box::new(is_valid),
        };
        let first = known.first().map(|(_, value)| value);
        let mut values = Vec::new();
        if is_reference {
            values.extend(
                self.list_unused_ids(first)
                    .into_iter()
                    .map(|id| (id, ChoiceKind::Structural)),
            );
        }
        if is_number && scalar.is_free {
            values.extend(self.add_numbers(&mut scalar));
        } else if !is_number && !is_enumerated {
            values.extend(self.add_strings(&mut scalar, first.and_then(Value::as_str)));
        }
        for (value, kind) in values {
            if (scalar.is_valid)(&value) {
                slot.add_choice(value, kind);
            }
        }
        slot.invalid_values = self.list_invalid_values(&scalar, is_enumerated);
        slot.scalar = Some(scalar);
    }

    /// Whether a Boolean or an `enum` value could make a write affect more than the entity that it names.
    fn may_widen_scope(&self) -> bool {
        is_destructive(self.input.tool)
            || self.access == Access::Write
                && (self.property.name).has_any("all force recursive cascade overwrite scope")
    }

    /// Whether no value can denote a file, a host, a program, or an entity that a write would change.
    fn is_free(&self, role: Role) -> bool {
        let name = &self.property.name;
        match (role, self.access) {
            _ if self.is_deletion_criterion(role) => false,
            (Role::Other, _) | (Role::Identifier, Access::Read) => true,
            (Role::Identifier, Access::Write) => {
                name.ends_with_any("name") && !is_destructive(self.input.tool)
            }
            (Role::Query, Access::Read) => !self.property.is_executable(),
            _ => false,
        }
    }

    /// Returns ids that have the form of `example`, and that no entity is likely to have.
    fn list_unused_ids(&self, example: Option<&Value>) -> Vec<Value> {
        if matches!(self.parts.select_type(), "integer" | "number") {
            return vec![to_json_number(SYNTHETIC_ID)];
        }
        let synthetic = self.list_synthetic_values(Role::Identifier, 1);
        let examples = example
            .into_iter()
            .chain(synthetic.first().map(|(_, value)| value));
        let mut ids = Vec::from_iter(
            examples
                .filter_map(Value::as_str)
                .flat_map(to_unused_id)
                .map(Value::String),
        );
        ids.push(SYNTHETIC_NAME.into());
        ids.retain(|id| !self.input.pool.has_value(id));
        ids
    }

    fn add_numbers(&self, scalar: &mut ScalarDomain) -> Vec<(Value, ChoiceKind)> {
        let name = &self.property.name;
        let is_integer = self.parts.select_type() == "integer";
        // A writing tool may create this many entities.
        let is_count = self.access == Access::Write
            && is_integer
            && name.has_any("count quantity qty copy time size number num n repeat replica");
        let limit = if is_count {
            10.0
        } else {
            edges::MAX_CHEAP_NUMBER
        };
        let bounds = edges::Bounds::new(self.parts, is_integer);
        scalar.random = RandomScalar::Number(bounds.restrict_to(limit));
        if !is_count && scalar.role == Role::Other {
            scalar.large_values = bounds.list_large_values();
            scalar.large_values.retain(|value| (scalar.is_valid)(value));
        }
        bounds.list_edges(limit)
    }

    fn add_strings(
        &self,
        scalar: &mut ScalarDomain,
        example: Option<&str>,
    ) -> Vec<(Value, ChoiceKind)> {
        let (role, format) = (scalar.role, self.property.format);
        let typical = self.property.list_typical_strings(role, self.access);
        let kind = TextKind::new(role, format, typical.first().copied(), example);
        let mut values = Vec::new();
        if scalar.is_free || kind.is_address() {
            values.extend(kind.list_edges().iter().enumerate().map(|(index, text)| {
                (
                    json!(text),
                    if index < 2 {
                        ChoiceKind::Structural
                    } else {
                        ChoiceKind::Edge
                    },
                )
            }));
        }
        if scalar.is_free {
            let get_length = |keyword| {
                self.parts
                    .get_keyword(keyword)
                    .as_u64()
                    .map(|length| length as usize)
            };
            let lengths = (
                get_length("minLength").unwrap_or(0),
                get_length("maxLength"),
            );
            if self.parts.get_keyword("pattern").is_string() {
                let matches = (0..3).flat_map(|seed| self.list_synthetic_values(role, seed));
                let mut matches = Vec::from_iter(matches.map(|(_, value)| value));
                matches.retain(|value| (scalar.is_valid)(value));
                let examples = example
                    .into_iter()
                    .chain(matches.first().and_then(Value::as_str));
                let edges = examples
                    .flat_map(edges::vary_digits)
                    .chain(matches.iter().step_by(8).cloned());
                values.extend(edges.map(|value| (value, ChoiceKind::Edge)));
                scalar.random = RandomScalar::OneOf(matches);
            } else {
                scalar.random = RandomScalar::from_text_kind(kind, lengths);
            }
            values.extend(edges::list_text_edges(example, lengths));
            scalar.is_free = kind == TextKind::Plain;
        } else if self.access == Access::Read && role != Role::Host && !role.is_path() {
            // An empty host is the local one, and an empty path is the working directory.
            values.push((json!(""), ChoiceKind::Edge));
        }
        values
    }

    fn list_invalid_values(&self, scalar: &ScalarDomain, is_enumerated: bool) -> Vec<Value> {
        // No validator coerces this, as some coerce `"5"` to a number.
        let mut values = vec![json!({"not": "of this type"})];
        let has_format = ["pattern", "format"]
            .iter()
            .any(|keyword| self.parts.get_keyword(keyword).is_string());
        if is_enumerated && self.parts.select_type() == "string" || has_format && !scalar.is_number
        {
            values.push(json!("mcp check unlisted value"));
        }
        if scalar.is_number && scalar.is_free {
            values.extend(edges::Bounds::new(self.parts, true).list_outside());
        }
        values
    }
}
