//! Helpers for editing JSON values and encoded frames. They never panic on unexpected input.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

/// Reads and edits a value by JSON pointer. In edits, a `*` segment matches every item or member.
pub trait JsonExt {
    /// Returns the value at `pointer`, or null.
    fn get_or_null(&self, pointer: &str) -> &Value;
    /// Whether a value exists at `pointer`.
    fn contains(&self, pointer: &str) -> bool;
    /// Calls `visit` on each value that `pointer` matches.
    fn for_each(&mut self, pointer: &str, visit: impl FnMut(&mut Value));
    /// Sets the value at `pointer`, creating missing parent objects.
    fn set(&mut self, pointer: &str, value: impl Into<Value>);
    /// Sets the value at `pointer` if one exists.
    fn replace(&mut self, pointer: &str, value: impl Into<Value>);
    /// Removes the member or item at `pointer`.
    fn remove(&mut self, pointer: &str);
    /// Renames the member at `pointer` to `name`.
    fn rename(&mut self, pointer: &str, name: &str);
    /// Appends `value` to the array at `pointer`.
    fn push(&mut self, pointer: &str, value: impl Into<Value>);
    /// Returns the items of the array at `pointer`, or an empty slice.
    fn get_items_mut(&mut self, pointer: &str) -> &mut [Value];
    /// Sets the `result` of a response and removes its `error`.
    fn set_result(&mut self, result: Value);
    /// Sets the `error` of a response and removes its `result`.
    fn set_error(&mut self, code: i64, message: &str);
}

impl JsonExt for Value {
    fn get_or_null(&self, pointer: &str) -> &Value {
        self.pointer(pointer).unwrap_or(&Value::Null)
    }

    fn contains(&self, pointer: &str) -> bool {
        self.pointer(pointer).is_some()
    }

    fn for_each(&mut self, pointer: &str, mut visit: impl FnMut(&mut Value)) {
        visit_matches(self, pointer, false, &mut visit);
    }

    fn set(&mut self, pointer: &str, value: impl Into<Value>) {
        let value = value.into();
        visit_matches(self, pointer, true, &mut |slot| *slot = value.clone());
    }

    fn replace(&mut self, pointer: &str, value: impl Into<Value>) {
        let value = value.into();
        self.for_each(pointer, |slot| *slot = value.clone());
    }

    fn remove(&mut self, pointer: &str) {
        visit_parents(self, pointer, |parent, key| {
            match (parent, key.parse::<usize>()) {
                (Value::Object(members), _) if key == "*" => members.clear(),
                (Value::Array(items), _) if key == "*" => items.clear(),
                (Value::Object(members), _) => drop(members.shift_remove(key)),
                (Value::Array(items), Ok(index)) if index < items.len() => {
                    drop(items.remove(index))
                }
                _ => {}
            }
        });
    }

    fn rename(&mut self, pointer: &str, name: &str) {
        visit_parents(self, pointer, |parent, key| {
            if let Some(members) = parent.as_object_mut()
                && let Some(value) = members.shift_remove(key)
            {
                members.insert(name.to_owned(), value);
            }
        });
    }

    fn push(&mut self, pointer: &str, value: impl Into<Value>) {
        let value = value.into();
        self.for_each(pointer, |slot| {
            if let Value::Array(items) = slot {
                items.push(value.clone());
            }
        });
    }

    fn get_items_mut(&mut self, pointer: &str) -> &mut [Value] {
        match self.pointer_mut(pointer) {
            Some(Value::Array(items)) => items,
            _ => &mut [],
        }
    }

    fn set_result(&mut self, result: Value) {
        self.remove("/error");
        self.set("/result", result);
    }

    fn set_error(&mut self, code: i64, message: &str) {
        self.remove("/result");
        self.set("/error", json!({"code": code, "message": message}));
    }
}

/// Edits the bytes of a frame.
pub trait BytesExt {
    /// Replaces the first occurrence of `from` with `to`.
    fn replace(&mut self, from: impl AsRef<[u8]>, to: impl AsRef<[u8]>);
    /// Replaces every occurrence of `from` with `to`.
    fn replace_all(&mut self, from: impl AsRef<[u8]>, to: impl AsRef<[u8]>);
    /// Inserts `bytes` at the start.
    fn prepend(&mut self, bytes: impl AsRef<[u8]>);
}

impl BytesExt for Vec<u8> {
    fn replace(&mut self, from: impl AsRef<[u8]>, to: impl AsRef<[u8]>) {
        replace_occurrences(self, from.as_ref(), to.as_ref(), 1);
    }

    fn replace_all(&mut self, from: impl AsRef<[u8]>, to: impl AsRef<[u8]>) {
        replace_occurrences(self, from.as_ref(), to.as_ref(), usize::MAX);
    }

    fn prepend(&mut self, bytes: impl AsRef<[u8]>) {
        self.splice(..0, bytes.as_ref().iter().copied());
    }
}

/// Parses `raw`, applies `edit` and serializes the result. Returns `None` if `raw` is not JSON.
pub(super) fn edit_json(raw: &[u8], edit: impl FnOnce(&mut Value)) -> Option<Vec<u8>> {
    let text = str::from_utf8(raw).ok()?;
    let mut value: Value = serde_json::from_str(text).ok()?;
    let mut output = Vec::with_capacity(raw.len() + 128);
    serde_json::to_writer(&mut output, &value).ok()?;
    // If `raw` survives a round trip, plain serialization is lossless and needs no copy of the original.
    let original = (output != raw).then(|| value.clone());
    edit(&mut value);
    if let Some(original) = original {
        return Some(serialize_edited(&value, &original, raw).into());
    }
    output.clear();
    serde_json::to_writer(&mut output, &value).ok()?;
    Some(output)
}

/// Serializes `edited`. Members that equal those of `original` keep their text from `raw`, so that
/// unedited numbers are not rounded.
pub(super) fn serialize_edited(edited: &Value, original: &Value, raw: &[u8]) -> String {
    if edited == original {
        return String::from_utf8_lossy(raw).into_owned();
    }
    let texts = serde_json::from_slice::<HashMap<String, &RawValue>>(raw);
    let (Value::Object(members), Ok(texts)) = (edited, texts) else {
        return edited.to_string();
    };
    let serialize_member = |(name, value): (&String, &Value)| {
        let text = texts.get(name).map(|text| text.get().as_bytes());
        let text = text.map(|text| serialize_edited(value, &original[name], text));
        format!(
            "{}:{}",
            json!(name),
            text.unwrap_or_else(|| value.to_string())
        )
    };
    let members = Vec::from_iter(members.iter().map(serialize_member));
    format!("{{{}}}", members.join(","))
}

fn replace_occurrences(bytes: &mut Vec<u8>, from: &[u8], to: &[u8], limit: usize) {
    let mut edited = Vec::with_capacity(bytes.len() + 16);
    let mut copied = 0;
    // Constructing a substring searcher costs more than searching a typical frame.
    let candidates = memchr::memchr_iter(from.first().copied().unwrap_or_default(), bytes);
    let mut count = 0;
    for start in candidates {
        if count == limit || start < copied || !bytes[start..].starts_with(from) {
            continue;
        }
        count += 1;
        edited.extend_from_slice(&bytes[copied..start]);
        edited.extend_from_slice(to);
        copied = start + from.len();
    }
    edited.extend_from_slice(&bytes[copied..]);
    *bytes = edited;
}

/// Returns the unescaped first segment of `pointer` and the rest, or `None` if `pointer` is empty.
#[inline(always)]
pub(super) fn split_pointer(pointer: &str) -> Option<(Cow<'_, str>, &str)> {
    let pointer = pointer.strip_prefix('/')?;
    let end = pointer.bytes().position(|byte| matches!(byte, b'/' | b'~'));
    let (key, rest) = pointer.split_at(end.unwrap_or(pointer.len()));
    if !rest.starts_with('~') {
        return Some((key.into(), rest));
    }
    let (key, rest) = pointer.split_at(pointer.find('/').unwrap_or(pointer.len()));
    Some((key.replace("~1", "/").replace("~0", "~").into(), rest))
}

fn visit_parents(value: &mut Value, pointer: &str, mut visit: impl FnMut(&mut Value, &str)) {
    let (parents, last) = pointer.split_at(pointer.rfind('/').unwrap_or_default());
    if let Some((key, _)) = split_pointer(last) {
        visit_matches(value, parents, false, &mut |parent| visit(parent, &key));
    }
}

fn visit_matches(
    value: &mut Value,
    pointer: &str,
    create: bool,
    visit: &mut dyn FnMut(&mut Value),
) {
    let Some((key, rest)) = split_pointer(pointer) else {
        return visit(value);
    };
    // A missing collection has no items to match, so nothing is created before a `*`.
    let is_created = create && pointer.split('/').all(|segment| segment != "*");
    if is_created && value.is_null() {
        *value = Value::Object(Map::new());
    }
    let visit_child = |child: &mut Value| visit_matches(child, rest, create, visit);
    let child = match value {
        Value::Object(members) if key == "*" => return members.values_mut().for_each(visit_child),
        Value::Array(items) if key == "*" => return items.iter_mut().for_each(visit_child),
        Value::Object(members) if is_created => Some(members.entry(key).or_insert(Value::Null)),
        Value::Object(members) => members.get_mut(&*key),
        Value::Array(items) if let Ok(index) = key.parse::<usize>() => items.get_mut(index),
        _ => None,
    };
    child.into_iter().for_each(visit_child);
}

/// Returns null if `bytes` is not JSON.
pub(super) fn parse_json(bytes: &[u8]) -> Value {
    // Validating UTF-8 once is faster than validating each string.
    serde_json::from_str(str::from_utf8(bytes).unwrap_or_default()).unwrap_or_default()
}

/// Bounds a layer's state, which is an object with one member per session, stream or task.
pub(super) fn evict_oldest(state: &mut Value) {
    const MAX_STATE_ENTRIES: usize = 4096;
    if let Value::Object(members) = state
        && members.len() > MAX_STATE_ENTRIES
        && let Some(oldest) = members.keys().next().cloned()
    {
        members.shift_remove(&oldest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcard_matches_every_item_and_creates_no_collection() {
        let mut value = json!({"tools": [{"name": "a"}, {"name": "b", "title": "B"}]});
        value.set("/tools/*/_meta/a~1b", 1);
        value.set("/prompts/*/name", "never");
        value.replace("/tools/*/title", "T");
        value.rename("/tools/0/name", "id");
        value.remove("/tools/1/name");
        let meta = json!({"a/b": 1});
        let tools = json!([{"_meta": meta, "id": "a"}, {"title": "T", "_meta": meta}]);
        assert_eq!(value, json!({ "tools": tools }));
    }

    #[test]
    fn edits_of_mismatched_types_have_no_effect() {
        let mut value = json!([1]);
        value.set("/a/b", 1);
        value.remove("/7");
        value.push("/0", 2);
        value.get_items_mut("/0").reverse();
        assert_eq!(value, json!([1]));
    }

    #[test]
    fn unedited_numbers_keep_their_text() {
        let raw = r#"{"a":{"big":1267650600228229401496703205376,"old":1},"b":0.10}"#;
        let edited = edit_json(raw.as_bytes(), |value| value.rename("/a/old", "new"));
        assert_eq!(edited.unwrap(), raw.replace("old", "new").as_bytes());
    }

    #[test]
    fn replaces_first_or_all_byte_sequences() {
        let mut bytes = b"a\nb\nc\n".to_vec();
        bytes.replace("\n", "");
        bytes.replace_all("\n", "\r\n");
        bytes.prepend(b"\xFF");
        assert_eq!(bytes, b"\xFFab\r\nc\r\n");
    }
}
