//! Collects the ids, names, paths and URIs in a server's results, for use in later calls.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;

use serde_json::Value;
use shared_protocol::redact::is_secret_name;

use super::created::{CreatedId, CreatedIds};
use super::listing::{find_listed_directory, is_file_listing};
use super::output::Leaf;
use super::role::{IDENTIFIER_WORDS, Property, Role};
use super::safety::{
    DELETING_VERBS, Policy, READING_VERBS, has_drive_prefix, is_absolute_path, is_local_uri,
    is_path_like, is_sensitive_path,
};
use super::words::Words;
use crate::json_schema::traverse::{get_children, get_members};

/// The limits of [`Policy::Check`]. Those of [`Policy::Fuzz`] are a multiple of them.
const MAX_ENTRIES: usize = 1_000;
/// Keeps one large result from filling the pool.
const MAX_ENTRIES_PER_RESULT: usize = 60;
const MAX_VALUES_PER_KEY: usize = 3;
const FUZZ_LIMIT_FACTOR: usize = 8;
const MAX_VALUE_BYTES: usize = 200;
const MAX_TEXT_BYTES: usize = 256 << 10;
/// The number of JSON values and lines that are examined in one result.
const MAX_STEPS: usize = 1_000;

/// Values that exist on the server.
#[derive(Default)]
pub(crate) struct ValuePool {
    pub(super) policy: Policy,
    entries: Vec<Entry>,
    /// The indices of the entries with each value.
    indices: HashMap<Value, Vec<usize>>,
    created_ids: CreatedIds,
    /// The first directory that the user named, which a server usually lists by default.
    default_directory: Option<String>,
}

#[derive(PartialEq)]
struct Entry {
    value: Value,
    /// `File`, `Directory`, `Url` or `Other`.
    role: Role,
    /// The member name. It is empty for an item of a text list.
    key: Words,
    /// The nouns of the enclosing member and of the tool.
    context: Words,
}

/// The state of the search through one result.
struct Collector<'a> {
    entries: Vec<Entry>,
    tool_nouns: Words,
    /// The directory that file names are relative to.
    directory: Option<&'a str>,
    is_file_listing: bool,
    remaining_steps: usize,
    limit_factor: usize,
}

impl ValuePool {
    pub(crate) fn new(policy: Policy) -> Self {
        Self {
            policy,
            ..Self::default()
        }
    }

    /// Returns a pool that has only the ids that this run created.
    pub(crate) fn copy_created_ids(&self) -> Self {
        Self {
            created_ids: self.created_ids.clone(),
            ..Self::new(self.policy)
        }
    }

    /// Adds the values of `other`, which rank below equally good values of this pool.
    pub(crate) fn append_pool(&mut self, other: &mut Self) {
        self.add_entries(std::mem::take(other).entries);
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn has_value(&self, value: &Value) -> bool {
        self.indices.contains_key(value)
    }

    /// Adds the values in the successful `result` of a call of `tool` with `leaves`.
    pub(crate) fn add_result(&mut self, tool: &Value, leaves: &[Leaf], result: &Value) {
        let tool_name = tool["name"].as_str().unwrap_or_default();
        let directory = leaves.iter().find(|leaf| leaf.role == Role::Directory);
        let mut collector = Collector::new(
            tool_name,
            directory.and_then(|leaf| leaf.value.as_str()),
            self.policy,
        );
        if is_file_listing(tool) {
            collector.is_file_listing = true;
            collector.directory = (collector.directory)
                .or_else(|| find_listed_directory(result))
                .or(self.default_directory.as_deref());
            // The other values in `_meta` describe the call or the server.
            collector.collect_json(&result["_meta"], "", "");
            collector.entries.retain(|entry| entry.role == Role::File);
        }
        collector.collect_json(&result["structuredContent"], "", "");
        for block in get_children(&result["content"]).take(MAX_ENTRIES_PER_RESULT) {
            collector.collect_text(block["text"].as_str().unwrap_or_default());
            collector.collect_json(&block["uri"], "uri", "resource");
        }
        let mut entries = collector.entries;
        match self.policy {
            Policy::Check => drop(self.add_created_id(tool_name, &Value::Null, result)),
            Policy::Fuzz => entries.retain(|entry| !entry.role.is_path() && !entry.is_file_uri()),
        }
        self.add_entries(entries);
    }

    /// Adds the values in `json`, such as a listed resource or the user's arguments for another tool.
    pub(crate) fn add_json(&mut self, context: &str, json: &Value) {
        let mut collector = Collector::new(context, None, self.policy);
        collector.collect_json(json, "", "");
        self.add_entries(collector.entries);
    }

    /// Like [`ValuePool::add_json`], for the server's own data, whose paths are not the user's.
    pub(crate) fn add_data(&mut self, context: &str, json: &Value) {
        self.add_result(
            &serde_json::json!({"name": context}),
            &[],
            &serde_json::json!({"structuredContent": json}),
        );
    }

    /// Adds a directory that the user named.
    pub(crate) fn add_directory(&mut self, path: &str) {
        let mut collector = Collector::new("", None, self.policy);
        collector.push_entry(path.into(), Role::Directory, "", "");
        self.add_entries(collector.entries);
        self.default_directory
            .get_or_insert_with(|| path.to_owned());
    }

    /// Returns the values that may fit `property`, best first.
    pub(super) fn find_values(
        &self,
        property: &Property,
        role: Role,
        has_pattern: bool,
    ) -> Vec<&Value> {
        let nouns = list_property_nouns(property);
        let head = property.name.remove_listed(&nouns.0.join(" "));
        let rank_entry = |entry: &Entry| {
            let is_related = entry.context.has_overlap(&nouns) || entry.key.has_overlap(&nouns);
            let key_head = entry.key.remove_listed(&nouns.0.join(" "));
            let rank = match role {
                Role::File | Role::Directory | Role::Url => u8::from(entry.role == role),
                Role::Output | Role::Host | Role::Query => 0,
                _ if entry.role != Role::Other => 0,
                _ if entry.key == property.name => 5 + u8::from(is_related),
                // `ticket_id` matches `id` in `tickets`, and `id` of `get_ticket` matches `ticket_id`.
                _ if is_related && key_head == head => 4,
                // `table` matches `name` in `tables`, and an item of a list of tables.
                _ if is_related && key_head.remove_listed("id name key slug").is_empty() => 3,
                _ => u8::from(
                    has_pattern
                        || role == Role::Identifier && entry.key.0 == ["id"] && head.0 == ["id"],
                ),
            };
            (rank > 0).then_some(rank)
        };
        let ranked = self
            .entries
            .iter()
            .filter_map(|entry| Some((rank_entry(entry)?, entry)));
        let mut ranked = Vec::from_iter(ranked);
        // A tool that names a file type prefers the files of that type.
        let has_named_type = |entry: &Entry| {
            let extension = entry.value.as_str().and_then(get_extension);
            extension.is_some_and(|extension| property.tool_description.has_any(extension))
        };
        ranked.sort_by_cached_key(|(rank, entry)| Reverse((*rank, has_named_type(entry))));
        ranked.into_iter().map(|(_, entry)| &entry.value).collect()
    }

    /// Returns the first item of a list that is named after `property`, such as `tables` for `table`.
    pub(super) fn find_list_item(&self, property: &Property) -> Option<&Value> {
        let is_item = |entry: &&Entry| {
            entry.role == Role::Other
                && entry.context == property.name
                && entry.key.remove_listed("id name key slug").is_empty()
        };
        self.entries.iter().find(is_item).map(|entry| &entry.value)
    }

    /// Returns the ids that this run created for the kind of entity that `property` identifies.
    pub(super) fn find_created_ids(
        &self,
        property: &Property,
        role: Role,
        is_destructive: bool,
    ) -> Vec<&Value> {
        (self.created_ids).find_ids(
            property,
            &list_property_nouns(property),
            role,
            self.policy,
            is_destructive,
        )
    }

    /// Adds and returns the new id in the successful `result` of a call of the tool `name`.
    pub(crate) fn add_created_id(
        &mut self,
        name: &str,
        arguments: &Value,
        result: &Value,
    ) -> Option<CreatedId> {
        let id = CreatedId::find(name, arguments, result, self.policy)
            .filter(|id| !self.has_value(&id.value))?;
        self.created_ids.add_id(id.clone());
        Some(id)
    }

    fn add_entries(&mut self, entries: Vec<Entry>) {
        for entry in entries {
            if self.entries.len() == MAX_ENTRIES * get_limit_factor(self.policy) {
                return;
            }
            let indices = self.indices.entry(entry.value.clone()).or_default();
            if indices.iter().all(|index| self.entries[*index] != entry) {
                indices.push(self.entries.len());
                self.entries.push(entry);
            }
        }
    }
}

impl Entry {
    fn is_file_uri(&self) -> bool {
        self.value
            .as_str()
            .is_some_and(|text| text.starts_with("file:"))
    }
}

fn get_limit_factor(policy: Policy) -> usize {
    match policy {
        Policy::Check => 1,
        Policy::Fuzz => FUZZ_LIMIT_FACTOR,
    }
}

/// Returns the words that name the entity: `ticket` for `ticket_id`, and for `id` of `get_ticket`.
fn list_property_nouns(property: &Property) -> Words {
    let nouns = property.name.remove_listed(IDENTIFIER_WORDS);
    match nouns.is_empty() {
        true => list_tool_nouns(property.tool_name),
        false => nouns,
    }
}

fn list_tool_nouns(tool_name: &Words) -> Words {
    let nouns = tool_name
        .remove_listed(READING_VERBS)
        .remove_listed(DELETING_VERBS);
    nouns.remove_listed("update edit all by id")
}

fn get_extension(path: &str) -> Option<&str> {
    let extension = Path::new(path).extension()?.to_str()?;
    let is_plausible = extension.len() <= 7 && extension.starts_with(char::is_alphabetic);
    (is_plausible && extension.chars().all(char::is_alphanumeric)).then_some(extension)
}

impl<'a> Collector<'a> {
    fn new(tool_name: &str, directory: Option<&'a str>, policy: Policy) -> Self {
        Self {
            entries: Vec::new(),
            tool_nouns: list_tool_nouns(&Words::new(tool_name)),
            directory,
            is_file_listing: false,
            remaining_steps: MAX_STEPS * get_limit_factor(policy),
            limit_factor: get_limit_factor(policy),
        }
    }

    fn consume_step(&mut self) -> bool {
        self.remaining_steps = self.remaining_steps.saturating_sub(1);
        self.remaining_steps > 0 && self.entries.len() < MAX_ENTRIES_PER_RESULT * self.limit_factor
    }

    fn collect_json(&mut self, json: &Value, key: &str, parent_key: &str) {
        if !self.consume_step() || is_secret_name(key) {
            return;
        }
        match json {
            Value::Object(_) => {
                // Shallow members come first, because they identify the entity.
                let members = get_members(json).take(MAX_STEPS);
                let (nested, scalars): (Vec<_>, Vec<_>) =
                    members.partition(|(_, member)| member.is_object() || member.is_array());
                for (name, member) in scalars.into_iter().chain(nested) {
                    if self.is_file_listing && get_extension(name).is_some() {
                        self.collect_string(name, "file", key);
                    }
                    self.collect_json(member, name, key);
                }
            }
            Value::Array(items) => {
                for item in items
                    .iter()
                    .take(2 * MAX_VALUES_PER_KEY * self.limit_factor)
                {
                    self.collect_json(item, key, parent_key);
                }
            }
            Value::String(text) if text.contains('\n') => {}
            // SDKs wrap a result that is not an object, and the text block repeats it.
            Value::String(_) if matches!(key, "result" | "content") && parent_key.is_empty() => {}
            Value::String(text) => self.collect_string(text, key, parent_key),
            Value::Number(_) if Words::new(key).ends_with_any(IDENTIFIER_WORDS) => {
                self.push_entry(json.clone(), Role::Other, key, parent_key);
            }
            _ => {}
        }
    }

    fn collect_text(&mut self, text: &str) {
        let text = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
        // JSON often follows a heading.
        let json_text = text.find(['{', '[']).map_or("", |start| &text[start..]);
        if let Some(Ok(json)) = serde_json::Deserializer::from_str(json_text)
            .into_iter::<Value>()
            .next()
            && get_children(&json).any(|child| !child.is_number() || json.is_object())
        {
            return self.collect_json(&json, "", "");
        }
        for line in text
            .lines()
            .filter(|line| line.len() <= 5 * MAX_VALUE_BYTES)
        {
            if !self.consume_step() {
                return;
            }
            self.collect_line(line);
        }
    }

    fn collect_line(&mut self, line: &str) {
        let trim_markup = |text| {
            str::trim_matches(text, |character: char| {
                " \t*`\"',;#•-│├└─".contains(character)
            })
        };
        let line = trim_markup(line.trim_start().trim_start_matches("[FILE]"));
        let item = line.split([':', '(']).next().unwrap_or_default();
        let item = trim_markup(item.split(" - ").next().unwrap_or_default());
        let is_heading = line.ends_with(':');
        match line.contains("://") || has_drive_prefix(line) {
            true if !line.contains(' ') => self.collect_string(line, "", ""),
            false if !item.contains(' ') && !is_heading => self.collect_string(item, "", ""),
            _ => {}
        }
        for field in line.split([',', '|', '(', ')']) {
            if let Some((key, value)) = field.split_once(": ").or_else(|| field.split_once('='))
                && key.split_whitespace().count() <= 3
            {
                let key = trim_markup(key);
                if is_secret_name(key) {
                    return;
                }
                self.collect_string(trim_markup(value), key, "");
            }
        }
        for token in line.split([' ', '[', ']', '(', ')']).map(trim_markup) {
            let token = token.trim_end_matches([':', '.']);
            let is_id = (token.len() >= 7 || token.contains(['-', '_']))
                && token.contains(char::is_numeric)
                && token.contains(char::is_alphabetic)
                && token
                    .chars()
                    .all(|character| character.is_alphanumeric() || "-_".contains(character));
            if is_id {
                self.collect_string(token, "id", "");
            } else if token.starts_with('/') && get_extension(token).is_some() {
                self.collect_string(token, "path", "");
            }
        }
    }

    fn collect_string(&mut self, text: &str, key: &str, parent_key: &str) {
        if !(1..=MAX_VALUE_BYTES).contains(&text.len()) {
            return;
        }
        let words = Words::new(key);
        let is_absolute = is_absolute_path(text);
        let has_path_key = words.ends_with_any("path file filename dir directory folder root cwd");
        let has_extension = get_extension(text).is_some();
        let (role, value) = match self.directory {
            _ if text.contains("://") && is_local_uri(text) => (Role::Url, text.to_owned()),
            _ if text.contains("://") || text.starts_with("/path/to/") => return,
            Some(_) if !is_absolute && text.starts_with('.') => return,
            Some(directory) if has_extension && !is_absolute => (
                Role::File,
                format!("{}/{text}", directory.trim_end_matches('/')),
            ),
            _ if has_extension && (is_absolute || has_path_key) => (Role::File, text.to_owned()),
            _ if has_path_key || is_absolute && key.is_empty() => {
                (Role::Directory, text.to_owned())
            }
            _ if is_absolute => return,
            _ => (Role::Other, text.to_owned()),
        };
        if role.is_path() && is_sensitive_path(&value) {
            return;
        }
        let is_relative_file = self.is_file_listing && has_extension && !is_path_like(text);
        self.push_entry(value.into(), role, key, parent_key);
        // Some servers accept only relative paths.
        if is_relative_file && role != Role::Url && !is_sensitive_path(text) {
            self.push_entry(text.into(), Role::File, "relative", parent_key);
        }
    }

    fn push_entry(&mut self, value: Value, role: Role, key: &str, parent_key: &str) {
        let (key, mut context) = (Words::new(key), Words::new(parent_key));
        // The `id` of a nested `owner` is not an id of the tool's entity.
        if context
            .remove_listed("item result data entry record row value node")
            .is_empty()
        {
            context.0.extend_from_slice(&self.tool_nouns.0);
        }
        let siblings = (self.entries.iter())
            .filter(|entry| entry.role == role && entry.key == key && entry.context == context);
        if siblings.clone().count() < MAX_VALUES_PER_KEY * self.limit_factor
            && siblings.into_iter().all(|entry| entry.value != value)
        {
            self.entries.push(Entry {
                value,
                role,
                key,
                context,
            });
        }
    }
}
