//! Writes test files.

use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

/// The version of the file format.
pub(super) const VERSION: u64 = 1;
/// The placeholder that expands to `{{`.
pub(super) const ESCAPED_BRACES: &str = "{{'{{'}}";

/// A test file to write.
#[derive(Debug, Default, Serialize)]
pub(crate) struct Document {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
    pub tests: Vec<DocumentTest>,
}

#[derive(Debug, Serialize)]
pub(crate) struct DocumentTest {
    /// Must be unique in the file.
    pub name: String,
    pub steps: Vec<DocumentStep>,
}

/// A `call` or `read` step. Its strings may contain placeholders.
#[derive(Debug, Serialize)]
pub(crate) struct DocumentStep {
    #[serde(flatten)]
    request: DocumentRequest,
    #[serde(skip_serializing_if = "ExpectedOutcome::is_success")]
    pub error: ExpectedOutcome,
    /// A path for each variable name.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub capture: Map<String, Value>,
    /// A condition for each path.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub expect: Map<String, Value>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
enum DocumentRequest {
    Call { call: String, arguments: Value },
    Read { read: String },
}

/// The value of a step's `error` key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ExpectedOutcome {
    Success,
    /// A result with `isError`, or a JSON-RPC error.
    Error,
    Any,
}

impl Document {
    pub(crate) fn to_yaml(&self) -> String {
        let options = serde_saphyr::ser_options! {
            compact_list_indent: false,
            prefer_block_scalars: false,
        };
        let body = serde_saphyr::to_string_with_options(self, options);
        let body = body.expect("YAML can represent every JSON value");
        format!("version: {VERSION}\n{body}")
    }
}

impl DocumentStep {
    /// Creates a step that calls `tool`, and expects success. Literal `arguments` need [`escape_placeholders`].
    pub(crate) fn call_with_placeholders(tool: &str, arguments: Value) -> Self {
        let call = escape_text(tool);
        Self::new(DocumentRequest::Call { call, arguments })
    }

    /// Creates a step that reads `uri`, and expects success.
    pub(crate) fn read_resource(uri: &str) -> Self {
        Self::new(DocumentRequest::Read {
            read: escape_text(uri),
        })
    }

    fn new(request: DocumentRequest) -> Self {
        Self {
            request,
            error: ExpectedOutcome::Success,
            capture: Map::new(),
            expect: Map::new(),
        }
    }
}

impl ExpectedOutcome {
    fn is_success(&self) -> bool {
        *self == Self::Success
    }
}

impl Serialize for ExpectedOutcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Success => serializer.serialize_bool(false),
            Self::Error => serializer.serialize_bool(true),
            Self::Any => serializer.serialize_str("any"),
        }
    }
}

/// Escapes `{{` in the strings and keys of `value`, so that it expands to itself.
pub(crate) fn escape_placeholders(value: &Value) -> Value {
    match value {
        Value::String(text) => escape_text(text).into(),
        Value::Array(items) => items.iter().map(escape_placeholders).collect(),
        Value::Object(members) => (members.iter())
            .map(|(key, value)| (escape_text(key), escape_placeholders(value)))
            .collect(),
        _ => value.clone(),
    }
}

fn escape_text(text: &str) -> String {
    text.replace("{{", ESCAPED_BRACES)
}
