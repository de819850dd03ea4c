//! Reads and edits single members of a JSON text. Building a [`Value`] of the whole text would cost
//! about as much as serving the request.

use std::ops::Range;
use std::sync::OnceLock;

use bytes::Bytes;
use serde::de::IgnoredAny;
use serde_json::Value;
use shared_protocol::redact::find_closing_quote;

use super::edit::{JsonExt, edit_json, parse_json, split_pointer};

/// The recursion limit of `serde_json`.
const MAX_DEPTH: usize = 128;
const TYPICAL_SPAN_COUNT: usize = 16;

/// A JSON text, with an index of its values that is built on first use.
pub(super) struct JsonDocument {
    text: Bytes,
    /// In pre-order. Empty if `text` is not JSON. Only the first item of an array has a span.
    spans: OnceLock<Vec<Span>>,
}

/// The location of one value.
struct Span {
    /// The member name with its quotes. Empty for the root and for an array item.
    name: Range<usize>,
    is_name_escaped: bool,
    value: Range<usize>,
    /// Meaningful only if the value is a string.
    is_value_escaped: bool,
    /// The number of spans of this value and its descendants.
    subtree_length: usize,
    parsed: OnceLock<Box<Value>>,
}

/// A value in a [`JsonDocument`], or the absence of one.
#[derive(Clone, Copy, Default)]
pub(super) struct JsonNode<'a> {
    text: &'a [u8],
    subtree: &'a [Span],
}

impl JsonDocument {
    pub(super) fn new(text: impl Into<Bytes>) -> Self {
        let (text, spans) = (text.into(), OnceLock::new());
        Self { text, spans }
    }

    /// The top-level value, which is absent if the text is not JSON.
    pub(super) fn root(&self) -> JsonNode<'_> {
        let text = &*self.text;
        let subtree = (self.spans).get_or_init(|| build_index(text).unwrap_or_default());
        JsonNode { text, subtree }
    }

    pub(super) fn into_text(self) -> Vec<u8> {
        self.text.into()
    }

    /// Parses only the value at the member names `path`, if it exists, and applies `edit` to it.
    pub(super) fn edit_value(&mut self, path: &[&str], edit: impl FnOnce(&mut Value)) {
        if let Some(span) = self.root().get_path(path).subtree.first()
            && let Some(edited) = edit_json(&self.text[span.value.clone()], edit)
        {
            self.replace_range(span.value.clone(), &edited);
        }
    }

    /// Removes the member `name` from the `result` of a response.
    pub(super) fn remove_result_member(&mut self, name: &str) {
        let Some(span) = self.root().get("result").get(name).subtree.first() else {
            return;
        };
        let before = self.text[..span.name.start].trim_ascii_end();
        let after = self.text[span.value.end..].trim_ascii_start();
        let range = match before.strip_suffix(b",") {
            Some(before) => before.len()..span.value.end,
            None => before.len()..self.text.len() - after.strip_prefix(b",").unwrap_or(after).len(),
        };
        self.replace_range(range, b"");
    }

    /// Adds a member to the `result` of a response unless it exists. `name` must need no escapes.
    pub(super) fn add_result_member(&mut self, name: &str, json: &str) {
        let result = self.root().get("result");
        if result.is_object() && !result.get(name).exists() {
            let separator = if result.subtree.len() > 1 { "," } else { "" };
            let member = [separator, "\"", name, "\":", json].concat();
            let end = result.subtree[0].value.end - 1;
            self.replace_range(end..end, member.as_bytes());
        }
    }

    fn replace_range(&mut self, range: Range<usize>, text: &[u8]) {
        *self = Self::new([&self.text[..range.start], text, &self.text[range.end..]].concat());
    }
}

impl<'a> JsonNode<'a> {
    /// Returns the member `name`. The last duplicate takes precedence, as in a [`Value`].
    pub(super) fn get(self, name: &str) -> Self {
        let mut member = Self::default();
        for child in self.children() {
            let span = &child.subtree[0];
            let is_match = match span.name.end - span.name.start {
                _ if span.is_name_escaped => has_escaped_name(&self.text[span.name.clone()], name),
                length if length != name.len() + 2 => false,
                _ => self.text[span.name.start + 1..][..name.len()] == *name.as_bytes(),
            };
            if is_match {
                member = child;
            }
        }
        member
    }

    pub(super) fn get_path(self, path: &[&str]) -> Self {
        path.iter().fold(self, |node, name| node.get(name))
    }

    /// Returns the value at the JSON pointer `pointer`, or null.
    pub(super) fn resolve_pointer(self, pointer: &str) -> &'a Value {
        match split_pointer(pointer) {
            Some((name, rest)) if self.is_object() => self.get(&name).resolve_pointer(rest),
            _ if !self.exists() => &Value::Null,
            _ => self.to_value().get_or_null(pointer),
        }
    }

    /// The member values of an object, or the first item of an array.
    pub(super) fn children(self) -> impl Iterator<Item = Self> {
        let mut rest = self.subtree.get(1..).unwrap_or_default();
        std::iter::from_fn(move || {
            let subtree = rest.split_off(..rest.first()?.subtree_length)?;
            Some(Self { subtree, ..self })
        })
    }

    /// Parses the value once. Returns null if it is absent.
    pub(super) fn to_value(self) -> &'a Value {
        let parse = || parse_json(self.as_bytes()).into();
        (self.subtree.first()).map_or(&Value::Null, |span| span.parsed.get_or_init(parse))
    }

    pub(super) fn to_str(self) -> Option<&'a str> {
        match self.as_bytes() {
            [b'"', ..] if self.subtree[0].is_value_escaped => self.to_value().as_str(),
            [b'"', content @ .., _] => str::from_utf8(content).ok(),
            _ => None,
        }
    }

    /// The JSON text of the value. Empty if it is absent.
    pub(super) fn as_bytes(self) -> &'a [u8] {
        (self.subtree.first()).map_or_default(|span| &self.text[span.value.clone()])
    }

    pub(super) fn exists(self) -> bool {
        !self.subtree.is_empty()
    }

    pub(super) fn is_object(self) -> bool {
        self.as_bytes().starts_with(b"{")
    }

    pub(super) fn is_array(self) -> bool {
        self.as_bytes().starts_with(b"[")
    }

    /// Whether this is an object with a `result` or an `error`, and no `method`.
    pub(super) fn is_response(self) -> bool {
        !self.get("method").exists() && (self.get("result").exists() || self.get("error").exists())
    }
}

#[cold]
fn has_escaped_name(json: &[u8], name: &str) -> bool {
    // An escape is longer than its character, so most names need no parsing.
    json.len() > name.len() + 2 && parse_json(json) == name
}

/// Returns `None` if `text` is not JSON.
fn build_index(text: &[u8]) -> Option<Vec<Span>> {
    let mut scanner = Scanner {
        text: str::from_utf8(text).ok()?.as_bytes(),
        position: 0,
        is_string_escaped: false,
        spans: Vec::with_capacity(TYPICAL_SPAN_COUNT),
    };
    scanner.scan_value(0..0, MAX_DEPTH)?;
    scanner.peek_byte().is_none().then_some(scanner.spans)
}

/// Each `scan` method returns `None` on a syntax error.
struct Scanner<'a> {
    text: &'a [u8],
    position: usize,
    /// Whether the latest string has an escape sequence.
    is_string_escaped: bool,
    spans: Vec<Span>,
}

impl Scanner<'_> {
    fn scan_value(&mut self, name: Range<usize>, max_depth: usize) -> Option<()> {
        let (first_byte, start, index) = (self.peek_byte()?, self.position, self.spans.len());
        self.spans.push(Span {
            is_name_escaped: self.is_string_escaped && !name.is_empty(),
            name,
            value: start..start,
            is_value_escaped: false,
            subtree_length: 1,
            parsed: OnceLock::new(),
        });
        match first_byte {
            b'{' => self.scan_container(b'}', max_depth.checked_sub(1)?)?,
            b'[' => self.scan_container(b']', max_depth.checked_sub(1)?)?,
            b'"' => self.scan_string().map(|_| ())?,
            _ => self.scan_literal()?,
        }
        let subtree_length = self.spans.len() - index;
        let span = &mut self.spans[index];
        (span.value.end, span.subtree_length) = (self.position, subtree_length);
        span.is_value_escaped = self.is_string_escaped;
        Some(())
    }

    fn scan_container(&mut self, terminator: u8, max_depth: usize) -> Option<()> {
        self.position += 1;
        let mut first_item_end = None;
        if self.scan_byte(terminator).is_some() {
            return Some(());
        }
        loop {
            if terminator == b'}' {
                let name = self.scan_string()?;
                self.scan_byte(b':')?;
                self.scan_value(name, max_depth)?;
            } else {
                self.scan_value(0..0, max_depth)?;
                (self.spans).truncate(*first_item_end.get_or_insert(self.spans.len()));
            }
            if self.scan_byte(b',').is_none() {
                return self.scan_byte(terminator);
            }
        }
    }

    #[inline(always)]
    fn scan_string(&mut self) -> Option<Range<usize>> {
        self.scan_byte(b'"')?;
        let start = self.position - 1;
        self.position += find_special_byte(&self.text[self.position..])? + 1;
        self.is_string_escaped = self.text[self.position - 1] != b'"';
        if self.is_string_escaped {
            self.position = find_closing_quote(self.text, start + 1, b'"') + 1;
            validate_json(self.text.get(start..self.position)?)?;
        }
        Some(start..self.position)
    }

    fn scan_literal(&mut self) -> Option<()> {
        let mut parts = self.text[self.position..].split(|byte| matches!(byte, b',' | b'}' | b']'));
        let literal = parts.next()?;
        self.position += literal.trim_ascii_end().len();
        match literal {
            [b'1'..=b'9', rest @ ..] if rest.iter().all(u8::is_ascii_digit) => Some(()),
            _ => validate_json(literal),
        }
    }

    fn scan_byte(&mut self, expected: u8) -> Option<()> {
        (self.peek_byte()? == expected).then(|| self.position += 1)
    }

    /// Skips whitespace first.
    fn peek_byte(&mut self) -> Option<u8> {
        while let b' ' | b'\t' | b'\r' | b'\n' = self.text.get(self.position)? {
            self.position += 1;
        }
        Some(self.text[self.position])
    }
}

#[inline(never)]
fn validate_json(text: &[u8]) -> Option<()> {
    serde_json::from_slice::<IgnoredAny>(text).ok().map(drop)
}

/// Returns the index of the first quote, backslash or control character, testing 8 bytes at a time.
#[inline(always)]
fn find_special_byte(bytes: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 0xFF;
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        // The subtraction sets the high bit of the first ASCII byte that is below `limit` after the XOR.
        let test =
            |byte: u8, limit: u64| (word ^ (ONES * u64::from(byte))).wrapping_sub(ONES * limit);
        let matches = (test(b'"', 1) | test(b'\\', 1) | test(0, 0x20)) & !word & (ONES << 7);
        if matches != 0 {
            return Some(index * 8 + matches.trailing_zeros() as usize / 8);
        }
    }
    let is_special = |byte: &u8| matches!(byte, b'"' | b'\\' | ..0x20);
    Some(words.len() * 8 + rest.iter().position(is_special)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_serde_json_on_every_single_byte_mutation() {
        let plain = r#" {"a":[1,{"b":null}],"c" : {"d":-0.5e1,"e":"é","d":true},"f":{}} "#;
        for text in [plain, &plain.replace("\"d\":t", "\n\"\\u0064\":t")] {
            let replacements = ["", " ", "\"", ",", ":", "0", "]", "}", "[", "\\", "\x0c"];
            for (index, replacement) in
                (0..text.len()).flat_map(|index| replacements.map(|bytes| (index, bytes)))
            {
                let mut bytes = text.as_bytes().to_vec();
                bytes.splice(index..=index, replacement.bytes());
                let expected = serde_json::from_slice::<Value>(&bytes).ok();
                let document = JsonDocument::new(bytes);
                let root = document.root();
                assert_eq!(root.exists(), expected.is_some(), "{:?}", document.text);
                let expected = expected.unwrap_or_default();
                for pointer in ["", "/a/1", "/c/d", "/c/e", "/f", "/g"] {
                    assert_eq!(root.resolve_pointer(pointer), expected.get_or_null(pointer));
                }
            }
        }
    }

    #[test]
    fn adds_and_removes_members_at_any_index() {
        let mut document = JsonDocument::new(r#"{"result":{ "a":1.0 , "b":[2,3] ,"c":{}}}"#);
        for (name, expected) in [
            ("a", r#" "b":[2,3] ,"c":{}"#),
            ("c", r#" "b":[2,3] "#),
            ("b", ""),
        ] {
            document.remove_result_member(name);
            assert_eq!(document.text, format!(r#"{{"result":{{{expected}}}}}"#));
        }
        for name in ["x", "y", "x"] {
            document.add_result_member(name, "1");
        }
        assert_eq!(document.text, r#"{"result":{"x":1,"y":1}}"#);
    }
}
