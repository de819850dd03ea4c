//! Ranks the candidates for one scalar, and selects the best one that is valid and safe.

use serde_json::{Value, json};

use super::feedback::Feedback;
use super::hints::{SYNTHETIC_ID, SYNTHETIC_NAME};
use super::output::{Leaf, Source};
use super::parts::Parts;
use super::pool::ValuePool;
use super::prose::extract_values;
use super::role::{Property, Role};
use super::safety::{
    Access, DELETING_VERBS, Policy, has_resolvable_host, is_creator, is_destructive, is_inert_text,
    is_mutating_choice, is_network_choice, is_sensitive_path,
};
use super::synthetic::{
    list_numbers_in_bounds, list_synthetic_strings, to_json_number, to_unused_id,
};
use super::words::Words;
use crate::json_schema::traverse::get_children;

/// Small, because a number may be a count or a duration, but above 1 to yield several items.
const TYPICAL_NUMBER: f64 = 2.0;
const SHORT_DURATION: f64 = 0.01;
/// A shorter id that matches a pattern could be that of a real entity.
const MIN_SYNTHETIC_ID_LENGTH: usize = 8;

/// The sources of the arguments for one call.
#[derive(Clone, Copy)]
pub(crate) struct GenerationInput<'a> {
    /// The tool's definition, as in `tools/list`.
    pub tool: &'a Value,
    /// The members that the user supplied, which are sent unchanged. Null if there are none.
    pub supplied: &'a Value,
    pub pool: &'a ValuePool,
    pub feedback: &'a Feedback,
}

/// The inputs for one scalar.
pub(super) struct ScalarGenerator<'a> {
    pub input: GenerationInput<'a>,
    pub access: Access,
    pub parts: &'a Parts<'a>,
    pub property: Property<'a>,
    pub name: &'a str,
    pub pointer: &'a str,
}

type Candidates = Vec<(Source, Value)>;

impl ScalarGenerator<'_> {
    /// Selects a value that is not in `excluded`. If the server has rejected every plausible
    /// candidate, it returns the first one again.
    pub(super) fn generate_leaf(&self, excluded: &[Value]) -> Option<Leaf> {
        let role = self.property.infer_role(self.access);
        let is_valid = self.parts.compile_constraints();
        let is_usable = |(_, value): &(Source, Value)| !excluded.contains(value) && is_valid(value);
        let is_new =
            |(_, value): &&(Source, Value)| !self.input.feedback.is_rejected(self.pointer, value);
        let mut candidates = self.list_candidates(role);
        candidates.retain(is_usable);
        let (source, value) = match candidates.iter().find(is_new).or(candidates.first()) {
            Some(candidate) => candidate.clone(),
            None => self
                .list_synthetic_values(role, excluded.len())
                .into_iter()
                .find(is_usable)?,
        };
        let (pointer, name) = (self.pointer.to_owned(), self.name.to_owned());
        Some(Leaf {
            pointer,
            name,
            value,
            source,
            role,
        })
    }

    pub(super) fn list_candidates(&self, role: Role) -> Candidates {
        let (default, choices) = (self.parts.get_keyword("default"), self.parts.list_choices());
        if !choices.is_empty() {
            return self.list_choices(choices, role);
        }
        let mut candidates = match self.parts.select_type() {
            "null" => return vec![(Source::Declared, Value::Null)],
            "boolean" => {
                let is_dry_run = self.property.name.has_any("dry dryrun");
                let value = is_dry_run || *default == true;
                return vec![(Source::Declared, value.into())];
            }
            "integer" | "number" => self.list_numbers(role),
            _ => self.list_strings(role),
        };
        if self.is_deletion_criterion(role) {
            let is_synthetic = |text: &str| text == SYNTHETIC_NAME || text.ends_with(".invalid");
            candidates.retain(|(source, value)| {
                *source == Source::Declared || value.as_str().is_some_and(is_synthetic)
            });
        }
        candidates.retain_mut(|(source, value)| {
            self.convert_type(value) && self.is_safe(*source, value, role)
        });
        candidates
    }

    /// Puts the default first, and last the choices that name an action that changes data.
    fn list_choices(&self, mut choices: Vec<&Value>, role: Role) -> Candidates {
        let default = self.parts.get_keyword("default");
        choices.retain(|choice| !is_network_choice(choice, &self.property.name));
        let is_mutating = |choice: &Value| is_mutating_choice(choice, &self.property.name);
        choices.sort_by_cached_key(|choice| {
            (is_mutating(choice), choice.is_null(), *choice != default)
        });
        let safe_count = choices.iter().filter(|choice| !is_mutating(choice)).count();
        choices.truncate(safe_count.max(1));
        let has_entity_choice = self.access == Access::Write
            && role == Role::Identifier
            && choices.len() > 1
            && (self.input.pool.policy == Policy::Check || is_destructive(self.input.tool));
        let choices = choices.into_iter().filter(|_| !has_entity_choice);
        choices
            .map(|choice| (Source::Declared, choice.clone()))
            .collect()
    }

    fn list_strings(&self, role: Role) -> Candidates {
        let typical = self.property.list_typical_strings(role, self.access);
        let is_address = role.is_path() || matches!(role, Role::Url | Role::Host);
        let fallback = match self.access {
            // `test` may be the name of a file, a host or a program.
            Access::Read
                if role != Role::Query || !self.property.name.has_any("command cmd script") =>
            {
                "test"
            }
            _ => SYNTHETIC_NAME,
        };
        let needs_fallback = typical.is_empty() || self.is_deletion_criterion(role);
        let fallback = (needs_fallback && !is_address).then_some(fallback);
        let mut candidates = self.list_known_values(role);
        // A description may quote many words that are not values, so the typical ones come early.
        let described = candidates
            .iter()
            .enumerate()
            .filter(|(_, (source, _))| *source == Source::Described);
        // The description of a Git reference lists kinds of objects, and `HEAD` always exists.
        let described_count = if typical == ["HEAD"] { 0 } else { 3 };
        let index = described
            .map(|(index, _)| index)
            .nth(described_count)
            .unwrap_or(candidates.len());
        let typical = typical.into_iter().chain(fallback);
        candidates.splice(
            index..index,
            typical.map(|text| (Source::Typical, text.into())),
        );
        if self.access == Access::Read && matches!(role, Role::Identifier | Role::Other) {
            let description = self.input.tool["description"].as_str().unwrap_or_default();
            candidates.extend(self.list_described(description));
        }
        candidates
    }

    fn list_numbers(&self, role: Role) -> Candidates {
        let mut candidates = Vec::new();
        if is_duration(&self.property.name) && self.access == Access::Read {
            candidates.extend(
                [SHORT_DURATION, 1.0].map(|number| (Source::Declared, to_json_number(number))),
            );
        }
        candidates.extend(self.list_known_values(role));
        let typical = match (self.access, role) {
            (Access::Write, Role::Identifier) => SYNTHETIC_ID,
            _ => self
                .property
                .find_typical_number()
                .unwrap_or(TYPICAL_NUMBER),
        };
        candidates.push((Source::Typical, to_json_number(typical)));
        candidates
    }

    /// Returns the values from errors, results, the schema and the descriptions.
    fn list_known_values(&self, role: Role) -> Candidates {
        let (pool, parts) = (self.input.pool, self.parts);
        let label = |source, values: Vec<&Value>| {
            Vec::from_iter(values.into_iter().map(|value| (source, value.clone())))
        };
        let default = label(Source::Declared, parts.list_keyword("default").collect());
        let is_writer = self.access == Access::Write;
        let created = label(
            Source::Observed,
            pool.find_created_ids(&self.property, role, is_destructive(self.input.tool)),
        );
        if is_writer
            && (pool.policy == Policy::Check || is_destructive(self.input.tool) || role.is_path())
        {
            let default = default.into_iter().filter(|_| role == Role::Other);
            return created.into_iter().chain(default).collect();
        }
        let has_pattern =
            parts.get_keyword("pattern").is_string() || !self.property.format.is_empty();
        let suggestions = self.input.feedback.get_suggestions(self.pointer).iter();
        let has_suggested_extension = |path: &str| {
            (suggestions.clone()).any(|text| text.starts_with('.') && path.ends_with(text))
        };
        let mut observed = pool.find_values(&self.property, role, has_pattern);
        observed.sort_by_key(|value| !value.as_str().is_some_and(has_suggested_extension));
        let observed = label(Source::Observed, observed);
        // A directory in an error comes from the server, as in "outside of the allowed '/srv'".
        let source = if role == Role::Directory {
            Source::Observed
        } else {
            Source::Described
        };
        let suggested = suggestions.filter(|text| {
            role != Role::Directory
                || pool.policy == Policy::Check && text.starts_with('/') && !is_sensitive_path(text)
        });
        let suggested = Vec::from_iter(suggested.map(|text| (source, json!(text))));
        let examples = parts.list_keyword("examples").flat_map(get_children);
        let examples = label(
            Source::Described,
            examples.chain(parts.list_keyword("example")).collect(),
        );
        let described = self.list_described(&self.property.description);
        let list_item = label(
            Source::Observed,
            Vec::from_iter(pool.find_list_item(&self.property)),
        );
        let is_new_entity = is_creator(self.input.tool);
        match role {
            // The name of an existing entity would be rejected as a duplicate.
            _ if is_new_entity && !self.property.name.ends_with_any("id") => [
                suggested,
                default,
                examples,
                described,
                observed.into_iter().take(2).collect(),
            ]
            .concat(),
            _ if is_writer && role == Role::Identifier => {
                let (own, others) = observed
                    .into_iter()
                    .partition(|value| created.contains(value));
                [
                    own, others, created, suggested, default, examples, described,
                ]
                .concat()
            }
            Role::Other => [list_item, suggested, default, examples, described, observed].concat(),
            _ => [default, observed, suggested, examples, described].concat(),
        }
    }

    fn list_described(&self, description: &str) -> Candidates {
        let properties = &self.input.tool["inputSchema"]["properties"];
        let is_value =
            |text: &String| properties.get(text).is_none() && self.input.tool["name"] != **text;
        let values = extract_values(description).into_iter().filter(is_value);
        values
            .map(|text| (Source::Described, text.into()))
            .collect()
    }

    /// Returns values that are derived from the constraints. `seed` varies them.
    pub(super) fn list_synthetic_values(&self, role: Role, seed: usize) -> Candidates {
        let is_real_id_possible = self.access == Access::Write && role != Role::Other;
        let mut values = match self.parts.select_type() {
            _ if !self.parts.list_choices().is_empty() || self.is_deletion_criterion(role) => {
                Vec::new()
            }
            "boolean" => vec![true.into(), false.into()],
            "integer" | "number" if is_real_id_possible && role == Role::Identifier => Vec::new(),
            "integer" | "number" => list_numbers_in_bounds(self.parts, seed),
            _ => list_synthetic_strings(self.parts, seed, self.access == Access::Write),
        };
        let is_fuzzed_id =
            is_real_id_possible && self.input.pool.policy == Policy::Fuzz && !role.is_path();
        let unused_ids = values
            .first()
            .and_then(Value::as_str)
            .filter(|_| is_fuzzed_id)
            .map_or_default(to_unused_id);
        values.extend(
            unused_ids
                .iter()
                .map(|id| json!(id))
                .filter(|id| !self.input.pool.has_value(id)),
        );
        values.retain_mut(|value| {
            let text = value
                .as_str()
                .filter(|text| !unused_ids.iter().any(|id| id == text));
            let is_too_short = text.is_some_and(|text| text.len() < MIN_SYNTHETIC_ID_LENGTH);
            let is_ambiguous = is_too_short && (is_real_id_possible || role.is_path());
            !is_ambiguous
                && self.convert_type(value)
                && self.is_safe(Source::Synthetic, value, role)
        });
        values
            .into_iter()
            .map(|value| (Source::Synthetic, value))
            .collect()
    }

    /// Any date, count or common name could select real data for deletion.
    pub(super) fn is_deletion_criterion(&self, role: Role) -> bool {
        role == Role::Other
            && self.property.tool_name.has_any(DELETING_VERBS)
            && self.access == Access::Write
    }

    /// Converts between a number and its text. Returns whether `value` then has the schema's type.
    fn convert_type(&self, value: &mut Value) -> bool {
        let converted = match (self.parts.select_type(), &*value) {
            ("integer" | "number", Value::String(text)) => text.parse().ok().map(Value::Number),
            ("string", Value::Number(number)) => Some(number.to_string().into()),
            _ => None,
        };
        if let Some(converted) = converted {
            *value = converted;
        }
        match self.parts.select_type() {
            "integer" => value.is_i64() || value.is_u64(),
            "number" => value.is_number(),
            "boolean" => value.is_boolean(),
            _ => value.is_string(),
        }
    }

    fn is_safe(&self, source: Source, value: &Value, role: Role) -> bool {
        let Some(text) = value.as_str() else {
            // A large number in a description is usually a maximum, which may be expensive.
            return source != Source::Described
                || role == Role::Identifier
                || value.as_f64() <= Some(10_000.0);
        };
        match (source, role) {
            (Source::Typical, _) => true,
            (Source::Observed, Role::Url | Role::File | Role::Directory) => true,
            (Source::Declared, Role::Directory) => {
                text == "." && self.input.pool.policy == Policy::Check
            }
            (Source::Synthetic, _) => {
                role != Role::Host && !has_resolvable_host(text) && !text.contains("..")
            }
            (_, Role::File | Role::Directory | Role::Output | Role::Url | Role::Host) => false,
            (Source::Described, Role::Query) => false,
            (_, Role::Query)
                if self.input.pool.policy == Policy::Fuzz && self.property.is_executable() =>
            {
                false
            }
            _ => is_inert_text(text),
        }
    }
}

/// Whether a number with this `name` sets the duration of the call.
pub(super) fn is_duration(name: &Words) -> bool {
    name.has_any("duration delay sleep wait second millisecond") && !name.has_any("timeout max")
}
