//! Recognizes a result that lists files, and the directory that its relative names start from.

use serde_json::Value;

use super::role::ToolWords;
use super::safety::is_absolute_path;
use super::words::Words;
use crate::json_schema::traverse::get_members;

/// Whether `tool` lists files. In another tool's result, a dotted name may be a host name.
pub(super) fn is_file_listing(tool: &Value) -> bool {
    let ToolWords { name, description } = ToolWords::new(tool);
    let summary = Words(description.0.into_iter().take(8).collect());
    name.has_any("list ls tree find glob")
        && (name.has_any("file dir directory folder") || summary.has_any("file"))
}

/// Returns the absolute path that a top-level member of `result` gives for the listed directory.
pub(super) fn find_listed_directory(result: &Value) -> Option<&str> {
    let members = get_members(&result["structuredContent"]).chain(get_members(&result["_meta"]));
    members
        .filter(|(key, _)| Words::new(key).ends_with_any("path dir directory folder root cwd"))
        .find_map(|(_, member)| member.as_str().filter(|path| is_absolute_path(path)))
}
