//! Flattens a tool's `inputSchema` into slots.

use serde_json::{Value, json};
use shared_protocol::redact::is_secret_name;

use super::{ArgumentSpace, Choice, ChoiceKind, PathStep, Slot, append_pointer};
use crate::json_schema::generate::parts::Parts;
use crate::json_schema::generate::role::{Role, ToolWords};
use crate::json_schema::generate::safety::{Access, is_destructive, is_inert_value};
use crate::json_schema::generate::scalar::{GenerationInput, is_duration};
use crate::json_schema::generate::structure::{Generator, Location, MAX_BRANCHES};
use crate::json_schema::generate::words::Words;
use crate::json_schema::traverse::get_children;
use crate::json_schema::{flatten_schemas, has_type};

/// Bounds the work for a recursive or enormous schema.
const MAX_SLOTS: usize = 200;
const MAX_DEPTH: usize = 5;
/// The number of items in the longest generated array.
const MAX_ITEMS: usize = 100;
/// The last words of the name of a value that a tool stores, and that selects no entity.
const CONTENT_WORDS: &str = "title subject summary description text body content comment note message reason amount price quantity";

struct SpaceBuilder<'a> {
    input: GenerationInput<'a>,
    words: &'a ToolWords,
    access: Access,
    slots: Vec<Slot>,
}

/// A value of the schema that has yet to become slots.
struct Position<'a> {
    schemas: Vec<&'a Value>,
    location: Location<'a>,
    path: Vec<PathStep>,
    is_required: bool,
}

impl ArgumentSpace {
    /// Builds the slots of `input.tool`, with the values that `input.pool` has so far.
    pub(crate) fn new(input: GenerationInput<'_>) -> Self {
        let words = ToolWords::new(input.tool);
        let mut builder = SpaceBuilder {
            input,
            words: &words,
            access: Access::from_definition(input.tool),
            slots: Vec::new(),
        };
        // Breadth first, so that the limit omits the deepest slots.
        let mut positions = std::collections::VecDeque::from([Position {
            schemas: vec![&input.tool["inputSchema"]],
            location: Location::default(),
            path: Vec::new(),
            is_required: true,
        }]);
        while let Some(position) = positions
            .pop_front()
            .filter(|_| builder.slots.len() < MAX_SLOTS)
        {
            positions.extend(builder.add_position(&position));
        }
        let mut slots = builder.slots;
        let is_scope = |slot: &Slot| {
            slot.is_required && slot.path.len() == 1 && slot.has_role(Role::Identifier)
        };
        // Without a required id, any other argument could select the user's data.
        let may_destroy = is_destructive(input.tool)
            || builder.access == Access::Write
                && input.tool["annotations"]["destructiveHint"] == true;
        if may_destroy && !slots.iter().any(is_scope) {
            slots.retain(|slot| slot.has_role(Role::Identifier));
        }
        Self { slots }
    }
}

impl Slot {
    pub(super) fn has_role(&self, role: Role) -> bool {
        (self.scalar.as_ref()).is_some_and(|scalar| scalar.role == role)
    }
}

impl<'a> SpaceBuilder<'a> {
    /// Adds one slot per branch, and returns the positions of their members and items.
    fn add_position(&mut self, position: &Position<'a>) -> Vec<Position<'a>> {
        let (root, mut children) = (&self.input.tool["inputSchema"], Vec::new());
        let branch_count = Parts::new(root, &position.schemas, 0)
            .branch_count
            .min(MAX_BRANCHES);
        for branch in 0..branch_count {
            let parts = Parts::new(root, &position.schemas, branch);
            let location = position.location.with_description(&parts);
            let mut generator = Generator::new(self.input, self.words, branch, 0);
            let mut slot = Slot {
                path: position.path.clone(),
                pointer: location.pointer.clone(),
                choices: Vec::new(),
                invalid_values: Vec::new(),
                is_required: position.is_required,
                scalar: None,
            };
            let supplied =
                (self.get_supplied(&location.pointer)).filter(|_| self.access == Access::Write);
            let typical = generator
                .generate_value(&position.schemas, supplied, &location, &[])
                .ok();
            match (parts.select_type(), typical) {
                (kind @ ("object" | "array"), Some(container))
                    if parts.list_choices().is_empty() =>
                {
                    let step = PathStep {
                        name: None,
                        container,
                        is_branch: branch_count > 1,
                    };
                    let positions = match kind {
                        "object" => self.add_object(&mut slot, &parts, &location, step),
                        _ => self.add_array(&mut slot, &parts, &location, step),
                    };
                    children.extend(positions.into_iter().filter(|_| location.depth < MAX_DEPTH));
                }
                ("object" | "array", None) => {}
                _ => generator
                    .create_scalar_generator(&parts, &location)
                    .fill_slot(&mut slot),
            }
            if !self.is_pinned(&slot) {
                self.add_general_choices(&mut slot, &parts, position);
                slot.choices.sort_by_key(|choice| choice.kind);
                self.slots.push(slot);
            }
        }
        children
    }

    /// Whether the slot must keep the value that it has in the working arguments.
    fn is_pinned(&self, slot: &Slot) -> bool {
        let name = Words::new(slot.get_name());
        let is_supplied = self.get_supplied(&slot.pointer).is_some();
        let is_content = slot.scalar.as_ref().is_some_and(|scalar| {
            scalar.role == Role::Other && scalar.is_free && name.ends_with_any(CONTENT_WORDS)
        });
        let is_time_limit = is_duration(&name) || name.has_any("timeout");
        is_time_limit && slot.scalar.as_ref().is_some_and(|scalar| scalar.is_number)
            || name.has_any("dry dryrun")
            // The user may have confined a writing tool to one entity, project or directory.
            || is_supplied && (is_secret_name(slot.get_name()) || self.access == Access::Write && !is_content)
    }

    fn get_supplied(&self, pointer: &str) -> Option<&'a Value> {
        Some(self.input.supplied)
            .filter(|supplied| supplied.is_object())?
            .pointer(pointer)
    }

    /// Adds the choices that any type has: the declared values, null, and omission.
    fn add_general_choices(&self, slot: &mut Slot, parts: &Parts<'a>, position: &Position<'a>) {
        let defaults = parts
            .list_keyword("default")
            .map(|value| (value, ChoiceKind::Default));
        let examples = (parts.list_keyword("examples").flat_map(get_children))
            .chain(parts.list_keyword("example"));
        for (value, kind) in defaults.chain(examples.map(|value| (value, ChoiceKind::Example))) {
            let is_safe = match &slot.scalar {
                _ if value.is_null() || slot.has_choice(Some(value)) => true,
                Some(scalar) if scalar.role != Role::Other => false,
                _ => !is_destructive(self.input.tool) && is_inert_value(value, slot.get_name()),
            };
            if is_safe && (kind == ChoiceKind::Default || !value.is_null()) {
                let value = Some(value.clone());
                slot.choices.push(Choice { value, kind });
            }
        }
        if slot.path.is_empty() {
            return slot.invalid_values.clear();
        }
        let branches = flatten_schemas(
            &self.input.tool["inputSchema"],
            position.schemas.iter().copied(),
        );
        if branches.iter().any(|branch| has_type(branch, "null")) {
            slot.add_choice(Value::Null, ChoiceKind::Structural);
        }
        if !position.is_required {
            slot.choices.push(Choice {
                value: None,
                kind: ChoiceKind::Structural,
            });
        }
    }

    fn add_object(
        &self,
        slot: &mut Slot,
        parts: &Parts<'a>,
        location: &Location<'a>,
        step: PathStep,
    ) -> Vec<Position<'a>> {
        if !slot.path.is_empty() || step.is_branch {
            slot.add_choice(step.container.clone(), ChoiceKind::Structural);
        }
        slot.invalid_values.push(json!("not of this type"));
        let required = Vec::from_iter(parts.iter_required());
        let mut names = Vec::from_iter(
            parts
                .iter_properties()
                .take(MAX_SLOTS)
                .map(|(name, _)| name.as_str()),
        );
        let extra = parts.get_keyword("additionalProperties");
        if names.is_empty() && !slot.path.is_empty() && *extra != false {
            names.push("key");
        }
        let build_position = |name: &'a str| Position {
            schemas: parts.list_member_schemas(name),
            location: Location {
                pointer: append_pointer(&location.pointer, name),
                // The key of a map says nothing about its value.
                name: if parts.iter_properties().next().is_some() {
                    name
                } else {
                    location.name
                },
                description: "",
                depth: location.depth + 1,
            },
            path: [
                &slot.path[..],
                &[PathStep {
                    name: Some(name.to_owned()),
                    ..step.clone()
                }],
            ]
            .concat(),
            is_required: required.contains(&name),
        };
        names.into_iter().map(build_position).collect()
    }

    fn add_array(
        &self,
        slot: &mut Slot,
        parts: &Parts<'a>,
        location: &Location<'a>,
        step: PathStep,
    ) -> Vec<Position<'a>> {
        slot.invalid_values.push(json!({"not": "of this type"}));
        slot.add_choice(step.container.clone(), ChoiceKind::Structural);
        // An empty list of criteria may select everything.
        if !is_destructive(self.input.tool) {
            slot.add_choice(json!([]), ChoiceKind::Structural);
        }
        let tuple = ["prefixItems", "items"].map(|keyword| parts.get_keyword(keyword).get(0));
        let first_schema = tuple.into_iter().flatten().next();
        let schemas = first_schema.map_or_else(
            || parts.list_keyword("items").collect(),
            |schema| vec![schema],
        );
        let location = Location {
            pointer: format!("{}/0", location.pointer),
            depth: location.depth + 1,
            ..*location
        };
        let mut items = step.container.as_array().cloned().unwrap_or_default();
        if let (Some(first), None) = (items.first().cloned(), first_schema) {
            let max_count = parts
                .get_keyword("maxItems")
                .as_u64()
                .map_or(MAX_ITEMS, |count| count as usize);
            let max_count = max_count.min(if self.access == Access::Read {
                MAX_ITEMS
            } else {
                10
            });
            let mut generator = Generator::new(self.input, self.words, 0, 0);
            while items.len() < max_count.min(4)
                && let Ok(item) = generator.generate_value(&schemas, None, &location, &items)
            {
                items.push(item);
                slot.add_choice(items.clone().into(), ChoiceKind::Structural);
            }
            slot.add_choice(json!([first, first]), ChoiceKind::Structural);
            slot.add_choice(items.iter().rev().cloned().collect(), ChoiceKind::Edge);
            slot.add_choice(
                items.iter().cycle().take(max_count).cloned().collect(),
                ChoiceKind::Edge,
            );
        }
        let path = [&slot.path[..], &[step]].concat();
        Vec::from_iter((!items.is_empty()).then_some(Position {
            schemas,
            location,
            path,
            is_required: true,
        }))
    }
}

impl Slot {
    pub(super) fn add_choice(&mut self, value: Value, kind: ChoiceKind) {
        let is_same = |choice: &Choice| {
            choice.kind >= ChoiceKind::Structural && choice.value.as_ref() == Some(&value)
        };
        if !self.choices.iter().any(is_same) {
            self.choices.push(Choice {
                value: Some(value),
                kind,
            });
        }
    }
}
