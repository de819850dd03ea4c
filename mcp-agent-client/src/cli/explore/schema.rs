//! JSON Schema queries for converting and displaying arguments.

use std::collections::HashSet;

use serde_json::Value;

use crate::json_schema::{flatten_schemas, get_types, resolve_ref};

/// A schema merged with the subschemas of its `$ref`, `allOf`, `anyOf` and `oneOf`.
pub(super) struct SchemaView<'a> {
    root: &'a Value,
    parts: Vec<&'a Value>,
}

impl<'a> SchemaView<'a> {
    pub(super) fn new(root: &'a Value) -> Self {
        Self::collect_parts(root, [root])
    }

    pub(super) fn list_property_names(&self) -> Vec<&'a str> {
        let properties = self.list_keyword_values("properties");
        let members = properties.filter_map(Value::as_object).flatten();
        deduplicate_names(members.map(|(name, _)| name.as_str()))
    }

    /// Returns the schema of member `name`, from `properties` or else `additionalProperties`.
    pub(super) fn get_property(&self, name: &str) -> Self {
        let properties = self.list_keyword_values("properties");
        let mut schemas = Vec::from_iter(properties.filter_map(|properties| properties.get(name)));
        if schemas.is_empty() {
            schemas.extend(self.list_keyword_values("additionalProperties"));
        }
        Self::collect_parts(self.root, schemas)
    }

    pub(super) fn get_items(&self) -> Self {
        Self::collect_parts(self.root, self.list_keyword_values("items"))
    }

    /// Whether an unlisted key is plausibly intentional. Most schemas allow any key by omission, but
    /// the tool then ignores it, so it is treated as a typo.
    pub(super) fn accepts_unlisted_properties(&self) -> bool {
        let has_patterns = self.list_keyword_values("patternProperties").count() > 0;
        match self.list_keyword_values("additionalProperties").next() {
            _ if has_patterns => true,
            Some(additional) => *additional != false,
            None => self.list_property_names().is_empty(),
        }
    }

    /// Returns the members that are required regardless of which alternative applies.
    pub(super) fn list_required(&self) -> HashSet<&'a str> {
        let schema = self.parts.first().copied().unwrap_or(&Value::Null);
        let lists = [Some(schema), resolve_ref(self.root, schema)]
            .into_iter()
            .flatten();
        let names = lists.filter_map(|schema| schema["required"].as_array());
        names.flatten().filter_map(Value::as_str).collect()
    }

    /// Returns the allowed JSON types, or an empty list if the type is unconstrained.
    pub(super) fn list_types(&self) -> Vec<&'a str> {
        let declared = self.parts.iter().copied().flat_map(get_types);
        let enum_types = self.list_enum_values().map(|choice| match choice {
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(number) if number.is_f64() => "number",
            Value::Number(_) => "integer",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        });
        deduplicate_names(declared.chain(enum_types))
    }

    /// Formats the type as, for example, `integer`, `string[]|null` or `"on"|"off"`.
    pub(super) fn format_type(&self) -> String {
        let choices: Vec<String> = self.list_enum_values().map(Value::to_string).collect();
        if !choices.is_empty() {
            return choices.join("|");
        }
        let format_kind = |kind: &str| match (kind, self.get_items().list_types().as_slice()) {
            ("array", [item]) => format!("{item}[]"),
            _ => kind.to_owned(),
        };
        match self.list_types().as_slice() {
            [] => "any".to_owned(),
            types => Vec::from_iter(types.iter().copied().map(format_kind)).join("|"),
        }
    }

    pub(super) fn get_description(&self) -> Option<&'a str> {
        self.list_keyword_values("description")
            .find_map(Value::as_str)
    }

    pub(super) fn get_default(&self) -> Option<&'a Value> {
        self.list_keyword_values("default").next()
    }

    pub(super) fn list_enum_values(&self) -> impl Iterator<Item = &'a Value> {
        let listed = self.list_keyword_values("enum").flat_map(wrap_in_slice);
        listed.chain(self.list_keyword_values("const"))
    }

    fn list_keyword_values(&self, name: &'static str) -> impl Iterator<Item = &'a Value> {
        self.parts.iter().filter_map(move |part| part.get(name))
    }

    fn collect_parts(root: &'a Value, schemas: impl IntoIterator<Item = &'a Value>) -> Self {
        let parts = flatten_schemas(root, schemas);
        Self { root, parts }
    }
}

fn wrap_in_slice(value: &Value) -> &[Value] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn deduplicate_names<'a>(names: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = HashSet::new();
    names.filter(|name| seen.insert(*name)).collect()
}
