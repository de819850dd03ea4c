//! Accessors that treat a JSON value of the wrong type as empty, and bounded formatting.

use std::io::Cursor;

use serde_json::Value;

/// The length of an excerpt. It is redacted before its final truncation, which then splits no secret.
pub(super) const EXCERPT_BYTES: usize = 16 << 10;

pub(super) fn get_elements(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn get_members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

/// Returns the member values of an object, or the elements of an array.
pub(super) fn iter_children(value: &Value) -> impl Iterator<Item = &Value> {
    let members = get_members(value).map(|(_, member)| member);
    members.chain(get_elements(value))
}

pub(super) fn get_text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Sets the member of `root` at `path` to `value`, or removes it. Does nothing if its parent is not
/// an object.
pub(super) fn replace_member(root: &mut Value, path: &[impl AsRef<str>], value: Option<Value>) {
    if let Some((key, parents)) = path.split_last()
        && let Some(Value::Object(parent)) =
            (parents.iter()).try_fold(root, |parent, key| parent.get_mut(key.as_ref()))
    {
        match value {
            Some(value) => parent.insert(key.as_ref().to_owned(), value),
            None => parent.shift_remove(key.as_ref()),
        };
    }
}

pub(super) fn is_input_required(result: &Value) -> bool {
    result["resultType"] == "input_required"
}

/// Serializes at most [`EXCERPT_BYTES`] of `value`, at a cost that does not depend on its size.
pub(super) fn format_json(value: &Value) -> String {
    let mut buffer = Cursor::new([0; EXCERPT_BYTES]);
    // Serialization stops with an error when the buffer is full.
    let _ = serde_json::to_writer(&mut buffer, value);
    format_bytes(&buffer.get_ref()[..buffer.position() as usize])
}

/// Decodes at most [`EXCERPT_BYTES`] of `bytes`, and escapes invalid UTF-8.
pub(super) fn format_bytes(bytes: &[u8]) -> String {
    let chunks = bytes[..bytes.len().min(EXCERPT_BYTES)].utf8_chunks();
    (chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn truncates_large_values_and_escapes_invalid_utf8() {
        let excerpt = format_json(&json!("x".repeat(1 << 20)));
        assert_eq!(excerpt, format!("\"{}", "x".repeat(EXCERPT_BYTES - 1)));
        assert_eq!(format_bytes(b"caf\xe9"), r"caf\xe9");
    }
}
