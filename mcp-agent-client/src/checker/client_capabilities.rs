//! The capabilities that the checker declares as a client.

use serde_json::{Value, json};
use shared_protocol::Revision;

/// Builds the capabilities of a revision's main connection.
///
/// A primary revision declares no input capability, which detects a request that needs one, and has
/// a second connection that declares them all. Any other revision has only its main connection.
pub(super) fn build_main_capabilities(revision: Revision, is_primary: bool) -> Value {
    match is_primary {
        true => build_extension_capabilities(),
        false => build_basic_capabilities(revision),
    }
}

/// Builds the input capabilities of `revision`, without their optional parts.
pub(super) fn build_basic_capabilities(revision: Revision) -> Value {
    let mut capabilities = build_extension_capabilities();
    capabilities["sampling"] = json!({});
    capabilities["roots"] = json!({});
    if revision.has_elicitation() {
        capabilities["elicitation"] = json!({});
    }
    capabilities
}

/// Builds the input capabilities of `revision`, with their optional parts.
pub(super) fn build_full_capabilities(revision: Revision) -> Value {
    let mut capabilities = build_basic_capabilities(revision);
    if revision.has_url_elicitation() {
        capabilities["sampling"] = json!({"tools": {}, "context": {}});
        capabilities["elicitation"] = json!({"form": {}, "url": {}});
    }
    capabilities
}

/// A server may list its user interfaces only to a client that declares the Apps extension.
fn build_extension_capabilities() -> Value {
    let apps = json!({"mimeTypes": ["text/html;profile=mcp-app"]});
    json!({"extensions": {"io.modelcontextprotocol/ui": apps}})
}
