//! Recognizes the ids of the entities that this run created. Any other id may be that of the user's data.

use serde_json::Value;

use super::role::{Property, Role};
use super::safety::CREATING_VERBS;
use super::words::{Words, is_listed};
use super::{Policy, append_pointer};
use crate::json_schema::traverse::get_members;

const MAX_CREATED_IDS: usize = 64;
const MAX_TEXT_BYTES: usize = 256 << 10;
/// A tool with one of these words in its name may return an entity that existed before.
const AMBIGUOUS_WORDS: &str = "open start checkout borrow lend or upsert ensure if";

#[derive(Clone, Default)]
pub(super) struct CreatedIds(Vec<CreatedId>);

#[derive(Clone)]
pub(crate) struct CreatedId {
    pub value: Value,
    /// The JSON Pointer of `value` in the [data of the result](parse_result_data).
    pub pointer: String,
    /// The entity's noun, if the tool's name is `create_NOUN` or `add_NOUN`.
    noun: Option<Words>,
    key: Words,
    /// Whether the names of the tool and the member rule out an entity that existed before.
    is_new_entity: bool,
}

/// Returns the `structuredContent` of a tool's `result`, or else its first text as JSON.
pub(crate) fn parse_result_data(result: &Value) -> Option<std::borrow::Cow<'_, Value>> {
    let parse_text = || {
        let text = result["content"][0]["text"].as_str();
        serde_json::from_str(text.filter(|text| text.len() <= MAX_TEXT_BYTES)?).ok()
    };
    (result
        .get("structuredContent")
        .map(std::borrow::Cow::Borrowed))
    .or_else(|| parse_text().map(std::borrow::Cow::Owned))
}

impl CreatedId {
    /// Finds the id that a call of the tool `name` with `arguments` has returned in `result`.
    pub(super) fn find(
        name: &str,
        arguments: &Value,
        result: &Value,
        policy: Policy,
    ) -> Option<Self> {
        let name = Words::new(name);
        let (verbs, plain_verbs) = match policy {
            Policy::Check => ("create", "create"),
            Policy::Fuzz => (CREATING_VERBS, "create add new register place open"),
        };
        let noun = (name.0.len() == 2 && name.has_any(plain_verbs))
            .then(|| name.remove_listed(plain_verbs));
        let data = parse_result_data(result).filter(|_| {
            name.0.first().is_some_and(|word| is_listed(word, verbs)) || name.has_any("create")
        })?;
        // The entity may be wrapped, as in `{"ticket": {"id": 7}}` and `{"tickets": [{"id": 7}]}`.
        let wrapped = get_members(&data)
            .filter(|_| policy == Policy::Fuzz)
            .find_map(|(key, member)| match member {
                Value::Array(items) if items.len() == 1 => {
                    Some((append_pointer("", key) + "/0", &items[0]))
                }
                _ => member
                    .is_object()
                    .then(|| (append_pointer("", key), member)),
            });
        let entities = [(String::new(), &*data)].into_iter().chain(wrapped);
        let members = Vec::from_iter(entities.flat_map(|(parent, entity)| {
            let scalars =
                get_members(entity).filter(|(_, value)| value.is_string() || value.is_number());
            scalars.map(move |(key, value)| (append_pointer(&parent, key), Words::new(key), value))
        }));
        let is_argument =
            |value: &Value| get_members(arguments).any(|(_, argument)| argument == value);
        // `project_id` in the result of `create_task` is not the new entity's id.
        let is_own_key = |pointer: &str, key: &Words| {
            let nouns = key.remove_listed("id uuid");
            let parent = Words::new(pointer.rsplit_once('/').unwrap_or_default().0);
            let is_own_parent =
                parent.remove_listed("0 data result item").is_empty() || parent.has_overlap(&name);
            is_own_parent && (nouns.is_empty() || name.ends_with_any(&nouns.0.join(" ")))
        };
        let ids = members.iter().filter(|(_, key, value)| match policy {
            Policy::Check => key.0 == ["id"],
            Policy::Fuzz => key.ends_with_any("id uuid") && !is_argument(value),
        });
        let returned = ids.min_by_key(|(pointer, key, _)| !is_own_key(pointer, key));
        // Otherwise the entity's key is one of the arguments, such as a name or an ISBN.
        let supplied = members.first().filter(|(_, key, value)| {
            policy == Policy::Fuzz
                && noun.is_some()
                && value.is_string()
                && is_argument(value)
                && !key.ends_with_any("id")
        });
        let (pointer, key, value) = returned.or(supplied)?.clone();
        let is_new_entity = policy == Policy::Check
            || !name.has_any(AMBIGUOUS_WORDS) && (returned.is_none() || is_own_key(&pointer, &key));
        Some(Self {
            is_new_entity,
            value: value.clone(),
            pointer,
            noun,
            key,
        })
    }
}

impl CreatedIds {
    pub(super) fn add_id(&mut self, id: CreatedId) {
        self.0.insert(0, id);
        self.0.truncate(MAX_CREATED_IDS);
    }

    /// Returns the ids of the kind of entity that `property` identifies with its `nouns`, newest first.
    /// A destructive tool gets only those that are certainly new.
    pub(super) fn find_ids(
        &self,
        property: &Property,
        nouns: &Words,
        role: Role,
        policy: Policy,
        is_destructive: bool,
    ) -> Vec<&Value> {
        let is_same_kind = |id: &&CreatedId| {
            let has_id_name = property.name.ends_with_any("id")
                && id.key.remove_listed(&nouns.0.join(" ")).0 == ["id"];
            id.noun.as_ref() == Some(nouns) && (has_id_name || id.key == property.name)
                || policy == Policy::Fuzz && id.key == property.name && id.key.0.len() > 1
        };
        // Unlike the number 7, `LOAN-7` cannot also be the id of another kind of entity.
        let is_distinctive = |id: &&CreatedId| {
            let text = id.value.as_str().unwrap_or_default();
            policy == Policy::Fuzz
                && role == Role::Identifier
                && id.key.ends_with_any("id uuid")
                && text.contains(char::is_alphabetic)
        };
        let ids = (self.0.iter().filter(is_same_kind)).chain(self.0.iter().filter(is_distinctive));
        ids.filter(|id| id.is_new_entity || !is_destructive)
            .map(|id| &id.value)
            .collect()
    }
}
