use std::path::PathBuf;

use serde_json::{Value, json};
use shared_protocol::Revision;

/// One revision's official JSON Schema, from `MCP_SCHEMA_DIR`.
pub(crate) struct OfficialSchema {
    /// Holds `schema.json` and, for the newest revision, `examples/`.
    pub directory: PathBuf,
    pub document: Value,
}

impl OfficialSchema {
    /// Panics if the variable is not set, so callers must be `#[ignore]`d.
    pub(crate) fn load(revision: Revision) -> Self {
        let root = std::env::var_os("MCP_SCHEMA_DIR").expect("MCP_SCHEMA_DIR is not set");
        let directory = PathBuf::from(root).join(revision.as_str());
        let document =
            serde_json::from_slice(&std::fs::read(directory.join("schema.json")).unwrap()).unwrap();
        Self {
            directory,
            document,
        }
    }

    pub(crate) fn build_validator(&self, definition: &str) -> jsonschema::Validator {
        let section = if self.document.get("$defs").is_some() {
            "$defs"
        } else {
            "definitions"
        };
        let mut schema = self.document.clone();
        schema["$ref"] = json!(format!("#/{section}/{definition}"));
        jsonschema::validator_for(&schema).unwrap()
    }

    #[track_caller]
    pub(crate) fn assert_valid(&self, definition: &str, instance: &Value) {
        if let Err(error) = self.build_validator(definition).validate(instance) {
            panic!(
                "not a {definition} of {}: {error}\n{instance:#}",
                self.directory.display()
            );
        }
    }
}
