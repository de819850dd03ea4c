//! Tests `snapshot`, `diff` and the `contract` module.

mod changes;
mod command_line;
mod snapshot;

use std::path::Path;

use serde_json::{Value, json};

/// Builds a snapshot of an empty server, with `members` replaced.
fn build_snapshot(members: Value) -> Value {
    let mut snapshot = json!({
        "version": 1,
        "revision": "2025-11-25",
        "supportedRevisions": ["2025-06-18", "2025-11-25"],
        "capabilities": {},
        "tools": [], "resources": [], "resourceTemplates": [], "prompts": [],
    });
    for (name, value) in members.as_object().unwrap() {
        snapshot[name] = value.clone();
    }
    snapshot
}

/// Writes a file in `directory`, and returns its path.
fn write_file(directory: &Path, name: &str, content: impl AsRef<[u8]>) -> String {
    let path = directory.join(name);
    std::fs::write(&path, content).unwrap();
    path.to_str().unwrap().to_owned()
}
