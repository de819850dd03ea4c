//! Tool arguments that `x-mcp-header`
//! [mirrors into HTTP headers][spec].
//!
//! [spec]: https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/streamable-http

use std::collections::{HashMap, HashSet};

use http::{HeaderName, HeaderValue};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::raw_json::parse_string;
use crate::{Number, headers};

/// A property of an input schema that has an `x-mcp-header` annotation.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct MirroredParam {
    /// The name of the `Mcp-Param-*` header.
    pub header: HeaderName,
    /// The property names from the schema root to the argument.
    pub path: Vec<String>,
}

/// An invalid `x-mcp-header` annotation, which makes its tool invalid.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("x-mcp-header {annotation} {reason}")]
#[non_exhaustive]
pub struct InvalidAnnotation {
    /// The annotation's value, as JSON.
    pub annotation: String,
    /// The violated constraint.
    pub reason: &'static str,
}

impl MirroredParam {
    /// Collects and validates every annotation in `input_schema`.
    pub fn collect_from_schema(input_schema: &Value) -> Result<Vec<Self>, InvalidAnnotation> {
        let mut visitor = SchemaVisitor::default();
        visitor.visit_schema(input_schema, true)?;
        Ok(visitor.params)
    }

    /// Encodes the header value for `arguments`. Returns `None` if the argument is absent or null.
    pub fn encode_header(&self, arguments: &RawValue) -> Option<HeaderValue> {
        let argument = self.find_argument(arguments)?;
        let text = match (parse_string(argument), Number::from_json(argument)) {
            (Some(text), _) => text,
            (None, Ok(number)) => number.to_string().into(),
            (None, Err(_)) => argument.get().into(),
        };
        Some(headers::encode_value(&text))
    }

    /// Whether `header`, or its absence, is consistent with `arguments`. Numbers are compared by value.
    pub fn is_header_consistent(&self, arguments: &RawValue, header: Option<&HeaderValue>) -> bool {
        let (argument, header) = match (self.find_argument(arguments), header) {
            (Some(argument), Some(header)) => (argument, header),
            (argument, header) => return argument.is_none() && header.is_none(),
        };
        let Some(header_text) = headers::decode_value(header) else {
            return false;
        };
        match (parse_string(argument), Number::from_json(argument)) {
            (Some(text), _) => text == header_text,
            (None, Ok(number)) => !header_text.contains('/') && header_text.parse() == Ok(number),
            (None, Err(_)) => argument.get() == header_text,
        }
    }

    fn find_argument<'a>(&self, arguments: &'a RawValue) -> Option<&'a RawValue> {
        let get_member = |object: &'a RawValue, name: &String| {
            serde_json::from_str::<HashMap<String, &RawValue>>(object.get())
                .ok()?
                .remove(name)
        };
        self.path
            .iter()
            .try_fold(arguments, get_member)
            .filter(|argument| argument.get() != "null")
    }
}

const ANNOTATION: &str = "x-mcp-header";
/// Keywords whose values are instance data, in which `x-mcp-header` is an ordinary key.
const DATA_KEYWORDS: [&str; 4] = ["const", "default", "enum", "examples"];
/// Keywords that map arbitrary names to subschemas.
const SCHEMA_MAP_KEYWORDS: [&str; 5] = [
    "properties",
    "patternProperties",
    "dependentSchemas",
    "$defs",
    "definitions",
];

#[derive(Default)]
struct SchemaVisitor {
    path: Vec<String>,
    seen_headers: HashSet<HeaderName>,
    params: Vec<MirroredParam>,
}

impl SchemaVisitor {
    /// `is_reachable` is true if the path from the root consists only of `properties` keywords.
    fn visit_schema(
        &mut self,
        schema: &Value,
        is_reachable: bool,
    ) -> Result<(), InvalidAnnotation> {
        if let Value::Array(schemas) = schema {
            return schemas
                .iter()
                .try_for_each(|schema| self.visit_schema(schema, false));
        }
        for (keyword, value) in schema.as_object().into_iter().flatten() {
            if keyword == ANNOTATION {
                self.record_annotation(value, schema, is_reachable)
                    .map_err(|reason| InvalidAnnotation {
                        annotation: value.to_string(),
                        reason,
                    })?;
            } else if SCHEMA_MAP_KEYWORDS.contains(&keyword.as_str()) {
                for (name, schema) in value.as_object().into_iter().flatten() {
                    self.path.push(name.clone());
                    self.visit_schema(schema, is_reachable && keyword == "properties")?;
                    self.path.pop();
                }
            } else if !DATA_KEYWORDS.contains(&keyword.as_str()) {
                self.visit_schema(value, false)?;
            }
        }
        Ok(())
    }

    fn record_annotation(
        &mut self,
        annotation: &Value,
        schema: &Value,
        is_reachable: bool,
    ) -> Result<(), &'static str> {
        let name = annotation
            .as_str()
            .filter(|name| !name.is_empty())
            .ok_or("must be a non-empty string")?;
        let header = HeaderName::try_from(format!("{}{name}", headers::PARAM_PREFIX))
            .map_err(|_| "is not a valid header name")?;
        if !is_reachable || self.path.is_empty() {
            return Err("must be on a property that is reachable through `properties` only");
        }
        if !is_primitive(&schema["type"]) {
            return Err("must be on a string, integer or boolean");
        }
        if !self.seen_headers.insert(header.clone()) {
            return Err("is used twice");
        }
        self.params.push(MirroredParam {
            header,
            path: self.path.clone(),
        });
        Ok(())
    }
}

fn is_primitive(declared_type: &Value) -> bool {
    match declared_type {
        Value::Array(types) => {
            let is_allowed = |name: &Value| name == "null" || is_primitive(name);
            types.iter().any(is_primitive) && types.iter().all(is_allowed)
        }
        Value::String(name) => matches!(name.as_str(), "string" | "integer" | "boolean"),
        _ => false,
    }
}
