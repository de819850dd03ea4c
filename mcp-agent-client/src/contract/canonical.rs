//! The canonical form of a contract: sorted, without secrets, and without volatile members.

use serde_json::{Map, Value};
use shared_protocol::redact::{MASK, Redactor, is_secret_name};

use super::file::{Contract, ItemKind};

/// The members that start an object, so that it reads well. The others follow alphabetically.
const LEADING_MEMBERS: [&str; 6] = ["uri", "uriTemplate", "name", "title", "description", "type"];
/// Keywords whose value maps arbitrary names to schemas, or to lists of names.
const MAP_KEYWORDS: [&str; 7] = [
    "$defs",
    "definitions",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "patternProperties",
    "properties",
];
/// Keywords that are secret if the property that their schema describes is.
const VALUE_KEYWORDS: [&str; 8] = [
    "allOf", "anyOf", "const", "default", "enum", "examples", "items", "oneOf",
];
/// The maximum length of a secret that can be an ordinary word, such as the password `postgres`.
const MAX_WORD_LENGTH: usize = 12;

/// What a JSON value in a definition represents.
#[derive(Clone, Copy, PartialEq)]
enum Position {
    /// The definition of an item or of a prompt's argument.
    Definition,
    Schema,
    SchemaMap,
    /// A name, a URI or an enumerated value, which a client must send exactly.
    Identifier,
    /// A regular expression, which may resemble a key without containing one.
    Pattern,
    /// The name of a type or a dialect, which cannot be a secret.
    Vocabulary,
    Data,
}

impl Contract {
    pub(super) fn canonicalize(&mut self, redactor: &Redactor) {
        let values = (self.server.iter_mut()).chain(&mut self.handshake_capabilities);
        for value in values.chain([&mut self.capabilities]) {
            canonicalize_value(value, Position::Data, false, redactor);
        }
        self.instructions = (self.instructions.as_deref()).map(|text| redactor.redact(text));
        if let Some(revisions) = &mut self.supported_revisions {
            revisions.sort();
            revisions.dedup();
        }
        for kind in ItemKind::ALL {
            let items = self.get_items_mut(kind);
            for item in items.iter_mut() {
                if kind == ItemKind::Resource {
                    remove_volatile_members(item);
                }
                canonicalize_value(item, Position::Definition, false, redactor);
            }
            items.sort_by(|left, right| {
                let order = kind.get_key(left).cmp(kind.get_key(right));
                order.then_with(|| left.to_string().cmp(&right.to_string()))
            });
        }
    }
}

/// Removes the members that describe the current content of `resource`.
fn remove_volatile_members(resource: &mut Value) {
    let Some(members) = resource.as_object_mut() else {
        return;
    };
    members.remove("size");
    if let Some(Value::Object(annotations)) = members.get_mut("annotations") {
        annotations.remove("lastModified");
        if annotations.is_empty() {
            members.remove("annotations");
        }
    }
}

/// `is_secret` tells whether `value` belongs to a member or a property with a secret name.
fn canonicalize_value(value: &mut Value, position: Position, is_secret: bool, redactor: &Redactor) {
    match value {
        Value::String(text) => *text = redact_text(text, position, is_secret, redactor),
        Value::Array(elements) => {
            for element in elements {
                // The strings in a schema's array are names, as in `dependentRequired`.
                let position = match position {
                    Position::Schema if element.is_string() => Position::Identifier,
                    _ => position,
                };
                canonicalize_value(element, position, is_secret, redactor);
            }
        }
        Value::Object(members) => {
            let mut entries = Vec::from_iter(std::mem::take(members));
            for (key, member) in &mut entries {
                let is_inherited = match position {
                    Position::Schema => VALUE_KEYWORDS.contains(&key.as_str()),
                    _ => position == Position::Data,
                };
                let is_secret = is_secret && is_inherited || is_secret_name(key);
                canonicalize_value(member, position.get_child(key), is_secret, redactor);
                if position != Position::Schema && has_distinctive_secret(key, redactor) {
                    *key = redactor.redact_values(key);
                }
            }
            let get_rank = |key: &str| {
                let index = LEADING_MEMBERS.iter().position(|leading| *leading == key);
                index
                    .filter(|_| position != Position::SchemaMap)
                    .unwrap_or(usize::MAX)
            };
            entries.sort_by(|(left, _), (right, _)| {
                (get_rank(left), left).cmp(&(get_rank(right), right))
            });
            members.extend(entries);
            if position == Position::Schema {
                sort_sets(members);
            }
        }
        _ => {}
    }
}

fn redact_text(text: &str, position: Position, is_secret: bool, redactor: &Redactor) -> String {
    let needs_value_mask = || is_secret || has_distinctive_secret(text, redactor);
    match position {
        Position::Pattern if needs_value_mask() => redactor.redact_values(text),
        Position::Pattern | Position::Vocabulary => text.to_owned(),
        Position::Identifier if needs_value_mask() => redactor.redact(text),
        // A redactor without known values masks only by shape.
        Position::Identifier => Redactor::default().redact(text),
        _ if is_secret && !text.is_empty() => MASK.to_owned(),
        _ => redactor.redact(text),
    }
}

/// Whether `text` contains a known secret other than an ordinary word. Masking the word in
/// `postgres_query` would reveal it, and would rename the tool wherever the variable is set.
fn has_distinctive_secret(text: &str, redactor: &Redactor) -> bool {
    redactor.find_values(text).into_iter().any(|secret| {
        let value = &text[secret.range];
        value.len() > MAX_WORD_LENGTH || !value.bytes().all(|byte| byte.is_ascii_lowercase())
    })
}

/// Sorts the arrays of `schema` that are sets, which a server may build in hash order.
fn sort_sets(schema: &mut Map<String, Value>) {
    // Extensions such as `enumNames` are parallel to `enum`.
    let is_parallel = |key: &String| key != "enum" && key.to_lowercase().contains("enum");
    let has_parallel_array = schema.keys().any(is_parallel);
    for keyword in ["enum", "required", "type"] {
        if let Some(Value::Array(elements)) = schema.get_mut(keyword)
            && !(keyword == "enum" && has_parallel_array)
        {
            elements.sort_by_cached_key(Value::to_string);
        }
    }
}

impl Position {
    fn get_child(self, key: &str) -> Self {
        match (self, key) {
            (Self::Definition, "name" | "uri" | "uriTemplate") => Self::Identifier,
            (Self::Definition, "arguments") => Self::Definition,
            (Self::Definition, "inputSchema" | "outputSchema") => Self::Schema,
            (Self::Schema, "$ref" | "const" | "enum" | "format") => Self::Identifier,
            (Self::Schema, "default" | "examples") => Self::Data,
            (Self::Schema, "pattern") => Self::Pattern,
            (Self::Schema, "$schema" | "type") => Self::Vocabulary,
            (Self::Schema, _) if MAP_KEYWORDS.contains(&key) => Self::SchemaMap,
            (Self::Schema | Self::SchemaMap, _) => Self::Schema,
            _ => Self::Data,
        }
    }
}
