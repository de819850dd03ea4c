//! Reads the keywords of a schema according to its dialect, and splits it into alternatives.

use std::collections::{HashMap, HashSet};
use std::hash::{Hash, Hasher};

use jsonschema::Draft;
use serde_json::Value;

use super::formula::Kinds;
use crate::json_schema::traverse::{get_children, get_members};
use crate::json_schema::{get_types, list_subschemas, resolve_ref};

/// Maximum number of schemas in all the alternatives of one value.
const MAX_EXPANDED_SCHEMAS: usize = 4096;
const KEYWORDS_AFTER_DRAFT_7: [&str; 7] = [
    "prefixItems",
    "dependentRequired",
    "dependentSchemas",
    "minContains",
    "maxContains",
    "unevaluatedItems",
    "unevaluatedProperties",
];

/// A root schema, with what its subschemas need to know about it.
pub(super) struct Document<'a> {
    root: &'a Value,
    /// Whether the dialect is draft 7 or earlier.
    is_legacy: bool,
    /// The schemas that have an `$id` or an `$anchor`, by the URI that refers to them.
    identified: HashMap<String, &'a Value>,
}

impl<'a> Document<'a> {
    pub(super) fn new(root: &'a Value) -> Self {
        let draft = Draft::default().detect(root);
        let identified = list_subschemas(root).into_iter().filter_map(|(_, schema)| {
            let anchor = schema["$anchor"].as_str().map(|name| format!("#{name}"));
            Some((
                anchor.or_else(|| Some(schema["$id"].as_str()?.to_owned()))?,
                schema,
            ))
        });
        Self {
            root,
            is_legacy: matches!(draft, Draft::Draft4 | Draft::Draft6 | Draft::Draft7),
            identified: identified.collect(),
        }
    }
}

/// A subschema. Nodes are equal if they are at the same address.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    pub schema: &'a Value,
    document: &'a Document<'a>,
}

impl<'a> Node<'a> {
    pub(super) fn from_root(document: &'a Document<'a>) -> Self {
        let schema = document.root;
        Self { schema, document }
    }

    pub(super) fn with_schema(self, schema: &'a Value) -> Self {
        Self { schema, ..self }
    }

    pub(super) fn is_root(self) -> bool {
        std::ptr::eq(self.schema, self.document.root)
    }

    /// Whether both nodes have the same text in equivalent dialects.
    pub(super) fn is_identical(self, other: Self) -> bool {
        self.document.is_legacy == other.document.is_legacy && self.schema == other.schema
    }

    /// Returns the value of `keyword`, unless the dialect ignores it.
    pub(super) fn get_keyword(self, keyword: &str) -> Option<&'a Value> {
        let value = self.schema.get(keyword)?;
        let is_ignored = self.document.is_legacy
            && (KEYWORDS_AFTER_DRAFT_7.contains(&keyword)
                || keyword != "$ref" && self.schema.get("$ref").is_some());
        (!is_ignored).then_some(value)
    }

    pub(super) fn get_child(self, keyword: &str) -> Option<Self> {
        Some(self.with_schema(self.get_keyword(keyword)?))
    }

    /// Returns the elements of a keyword such as `anyOf`.
    pub(super) fn list_children(self, keyword: &str) -> Vec<Self> {
        let children = self.get_keyword(keyword).into_iter().flat_map(get_children);
        children.map(|child| self.with_schema(child)).collect()
    }

    /// Returns the members of a keyword such as `properties`.
    pub(super) fn list_members(self, keyword: &str) -> Vec<(&'a str, Self)> {
        let members = self.get_keyword(keyword).into_iter().flat_map(get_members);
        (members.map(|(name, child)| (name.as_str(), self.with_schema(child)))).collect()
    }

    pub(super) fn get_property(self, name: &str) -> Option<Self> {
        Some(self.with_schema(self.get_keyword("properties")?.get(name)?))
    }

    pub(super) fn list_required(self) -> impl Iterator<Item = &'a str> {
        let names = self.get_keyword("required").into_iter();
        names.flat_map(get_children).filter_map(Value::as_str)
    }

    /// Returns the schemas of the leading items of an array, and the schema of the other items.
    pub(super) fn get_tuple(self) -> (&'a [Value], Option<Self>) {
        let (prefix, rest) = match self.get_keyword("items") {
            Some(Value::Array(_)) => ("items", "additionalItems"),
            _ => ("prefixItems", "items"),
        };
        let prefix = self.get_keyword(prefix).and_then(Value::as_array);
        (prefix.map_or_default(Vec::as_slice), self.get_child(rest))
    }

    /// Resolves a `$ref` within the document.
    pub(super) fn resolve_reference(self) -> Option<Self> {
        let uri = self.schema.get("$ref")?.as_str()?;
        let target = resolve_ref(self.document.root, self.schema)
            .or_else(|| self.document.identified.get(uri).copied());
        Some(self.with_schema(target?))
    }

    /// Whether any schema in the document has an `$id` or an `$anchor`.
    pub(super) fn has_identifiers(self) -> bool {
        !self.document.identified.is_empty()
    }

    /// Returns the kinds of value that the `type` keyword allows. `None` if it is absent or invalid.
    pub(super) fn parse_type(self) -> Option<Kinds> {
        self.get_keyword("type")?;
        let kinds: Option<Kinds> = get_types(self.schema).map(Kinds::from_name).collect();
        kinds.filter(|kinds| !kinds.is_empty())
    }

    pub(super) fn get_kinds(self) -> Kinds {
        self.parse_type().unwrap_or(Kinds::ALL)
    }

    /// Whether the schema has only a `$ref` and annotations.
    pub(super) fn is_bare_reference(self) -> bool {
        let keywords = ["$ref", "title", "description", "default"];
        self.schema.get("$ref").is_some()
            && get_members(self.schema).all(|(keyword, _)| keywords.contains(&keyword.as_str()))
    }

    pub(super) fn accepts_everything(self) -> bool {
        *self.schema == true || self.schema.as_object().is_some_and(|map| map.is_empty())
    }
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.schema, other.schema)
    }
}

impl Eq for Node<'_> {}

impl Hash for Node<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.schema, state);
    }
}

/// The schemas that apply to a value once one branch of each `anyOf` and `oneOf` is selected.
#[derive(Clone, Default)]
pub(super) struct Alternative<'a> {
    pub parts: Vec<Node<'a>>,
}

impl<'a> Alternative<'a> {
    /// Expands the conjunction of `nodes`. Returns `None` if the result is too large.
    pub(super) fn expand_nodes(nodes: &[Node<'a>]) -> Option<Vec<Self>> {
        let (mut complete, mut schema_count) = (Vec::new(), 0);
        // Each entry has the parts, the nodes to add, and the unions to select a branch from.
        let mut stack = vec![(Self::default(), nodes.to_vec(), Vec::new())];
        while let Some((mut alternative, mut pending, mut unions)) = stack.pop() {
            while let Some(node) = pending.pop() {
                schema_count += 1;
                if schema_count > MAX_EXPANDED_SCHEMAS {
                    return None;
                }
                alternative.parts.push(node);
                pending.extend(node.list_children("allOf").into_iter().rev());
                pending.extend(node.resolve_reference());
                let keywords = ["anyOf", "oneOf"].into_iter();
                let present = keywords.filter(|keyword| node.get_keyword(keyword).is_some());
                unions.extend(present.map(|keyword| (node, keyword)));
            }
            let Some((node, keyword)) = unions.pop() else {
                complete.extend((!alternative.get_kinds().is_empty()).then_some(alternative));
                continue;
            };
            for branch in node.list_children(keyword).into_iter().rev() {
                schema_count += alternative.parts.len();
                if schema_count > MAX_EXPANDED_SCHEMAS {
                    return None;
                }
                stack.push((alternative.clone(), vec![branch], unions.clone()));
            }
        }
        Some(complete)
    }

    pub(super) fn list_children(&self, keyword: &str) -> Vec<Node<'a>> {
        let parts = self.parts.iter();
        parts.filter_map(|part| part.get_child(keyword)).collect()
    }

    /// Returns the member names of a keyword such as `properties`, without duplicates.
    pub(super) fn list_names(&self, keyword: &str) -> Vec<&'a str> {
        let mut seen = HashSet::new();
        let members = (self.parts.iter()).flat_map(|part| part.list_members(keyword));
        let names = members.map(|(name, _)| name);
        names.filter(|name| seen.insert(*name)).collect()
    }

    pub(super) fn list_required(&self) -> impl Iterator<Item = &'a str> {
        self.parts.iter().flat_map(|part| part.list_required())
    }

    pub(super) fn list_property_schemas(&self, name: &str) -> Vec<Node<'a>> {
        let parts = self.parts.iter();
        parts.filter_map(|part| part.get_property(name)).collect()
    }

    pub(super) fn count_prefix_items(&self) -> usize {
        let lengths = self.parts.iter().map(|part| part.get_tuple().0.len());
        lengths.max().unwrap_or(0)
    }

    pub(super) fn list_item_schemas(&self, index: usize) -> Vec<Node<'a>> {
        let schemas = self.parts.iter().filter_map(|part| {
            let (prefix, rest) = part.get_tuple();
            prefix
                .get(index)
                .map(|item| part.with_schema(item))
                .or(rest)
        });
        schemas.collect()
    }

    /// Returns the values of the first `const` or `enum`.
    pub(super) fn get_values(&self) -> Option<&'a [Value]> {
        self.parts.iter().find_map(|part| {
            let constant = part.get_keyword("const").map(std::slice::from_ref);
            constant.or_else(|| Some(part.get_keyword("enum")?.as_array()?))
        })
    }

    /// Returns a superset of the kinds of the accepted values.
    pub(super) fn get_kinds(&self) -> Kinds {
        let listed = self.get_values().map_or(Kinds::ALL, |values| {
            values.iter().map(Kinds::from_value).collect()
        });
        self.parts.iter().fold(listed, |kinds, part| {
            let rejects_everything = *part.schema == false
                || part.get_child("not").is_some_and(Node::accepts_everything);
            match rejects_everything {
                true => Kinds::NONE,
                false => kinds & part.get_kinds(),
            }
        })
    }
}

/// Whether the meaning of `schema` may depend on another part of its document.
pub(super) fn has_reference(schema: &Value) -> bool {
    let keywords = ["$ref", "$dynamicRef", "$recursiveRef"];
    keywords.iter().any(|keyword| schema.get(keyword).is_some())
        || get_children(schema).any(has_reference)
}
