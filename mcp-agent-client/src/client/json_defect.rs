//! Finds and replaces the values that common serializers write and strict JSON parsers reject.

use std::fmt;
use std::ops::Range;

use shared_protocol::redact::find_closing_quote;

/// The recursion limit of serde_json, which rejects deeper text regardless of any repair.
const MAX_DEPTH: usize = 128;
const MAX_NAME_BYTES: usize = 100;
const ESCAPE_BYTES: usize = r"\ud83d".len();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DefectKind {
    /// An unpaired surrogate escape, which JavaScript writes for a string truncated inside a character.
    LoneSurrogate,
    /// `NaN` or `Infinity`, which Python writes by default.
    NonFiniteNumber,
}

/// Displays as the token and its JSON pointer.
#[derive(Debug)]
pub(crate) struct JsonDefect {
    pub kind: DefectKind,
    token: String,
    pointer: String,
}

/// The position of the scanner in one enclosing container.
enum Position {
    Index(usize),
    /// The range of the member's name, once that has been read.
    Member(Option<Range<usize>>),
}

/// Replaces each lone surrogate with U+FFFD and each non-finite number with 0, at the same offsets.
///
/// Also returns the first non-finite number, or else the first lone surrogate. Returns `None` if
/// `text` has neither.
pub(crate) fn repair_json(text: &str) -> Option<(String, JsonDefect)> {
    let (bytes, mut repaired) = (text.as_bytes(), String::new());
    let (mut path, mut defect) = (Vec::new(), None::<JsonDefect>);
    let mut replace = |kind, range: Range<usize>, path: &[Position]| {
        repaired += &text[repaired.len()..range.start];
        repaired += &match kind {
            DefectKind::LoneSurrogate => r"\ufffd".to_owned(),
            DefectKind::NonFiniteNumber => format!("{:1$}", 0, range.len()),
        };
        let is_worse = |first: &JsonDefect| first.kind != kind && kind != DefectKind::LoneSurrogate;
        if defect.as_ref().is_none_or(is_worse) {
            let (token, pointer) = (text[range].to_owned(), format_pointer(text, path));
            defect = Some(JsonDefect {
                kind,
                token,
                pointer,
            });
        }
    };
    let mut index = 0;
    while let Some(&byte) = bytes.get(index) {
        let start = index;
        index += 1;
        match (byte, path.last_mut()) {
            (b'"', position) => {
                let end = find_closing_quote(bytes, index, b'"');
                if let Some(Position::Member(name @ None)) = position {
                    *name = Some(index..end);
                }
                while let Some(escape) = find_lone_surrogate(&bytes[..end], index) {
                    index = escape + ESCAPE_BYTES;
                    replace(DefectKind::LoneSurrogate, escape..index, &path);
                }
                index = end + 1;
            }
            (b'{', _) => path.push(Position::Member(None)),
            (b'[', _) => path.push(Position::Index(0)),
            (b'}' | b']', _) => _ = path.pop(),
            (b',', Some(Position::Index(element_index))) => *element_index += 1,
            (b',', Some(Position::Member(name))) => *name = None,
            (b'+' | b'-' | b'A'..=b'Z' | b'a'..=b'z', _) => {
                index += bytes[index..]
                    .iter()
                    .take_while(|byte| byte.is_ascii_alphabetic())
                    .count();
                if text[start..index].parse::<f64>().is_ok() {
                    replace(DefectKind::NonFiniteNumber, start..index, &path);
                }
            }
            _ => {}
        }
        if path.len() > MAX_DEPTH {
            return None;
        }
    }
    let defect = defect?;
    repaired += &text[repaired.len()..];
    Some((repaired, defect))
}

/// Returns the offset of the first unpaired surrogate escape at or after `index`.
fn find_lone_surrogate(bytes: &[u8], mut index: usize) -> Option<usize> {
    let parse_code_unit = |start: usize| {
        let digits = bytes
            .get(start..start + ESCAPE_BYTES)?
            .strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    loop {
        index += memchr::memchr(b'\\', bytes.get(index..)?)?;
        match (
            parse_code_unit(index),
            parse_code_unit(index + ESCAPE_BYTES),
        ) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => index += 2 * ESCAPE_BYTES,
            (Some(0xD800..0xE000), _) => return Some(index),
            _ => index += 2,
        }
    }
}

fn format_pointer(text: &str, path: &[Position]) -> String {
    let format_token = |position: &Position| match position {
        Position::Index(index) => format!("/{index}"),
        Position::Member(name) => match &text[name.clone().unwrap_or_default()] {
            // A truncated name could end inside a secret, which the redactor would then miss.
            name if name.len() > MAX_NAME_BYTES => "/…".to_owned(),
            name => format!("/{name}"),
        },
    };
    path.iter().map(format_token).collect()
}

impl fmt::Display for JsonDefect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` at {}", self.token, self.pointer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replaces_defects_at_same_offsets_and_locates_the_worst() {
        for (text, expected_text, expected_defect) in [
            (
                r#"{"a":[1e-5,{"b":-Infinity}],"c":NaN}"#,
                r#"{"a":[1e-5,{"b":        0}],"c":  0}"#,
                "`-Infinity` at /a/1/b",
            ),
            (
                r#"{"a":"x,[","b":"é\ud83d\ude00 \ud83d"}"#,
                r#"{"a":"x,[","b":"é\ud83d\ude00 \ufffd"}"#,
                r"`\ud83d` at /b",
            ),
            (
                r#"{"\uDE00":inf}"#,
                r#"{"\ufffd":  0}"#,
                r"`inf` at /\uDE00",
            ),
            (
                r#"["\ud83d\ud83d\"#,
                r#"["\ufffd\ufffd\"#,
                r"`\ud83d` at /0",
            ),
        ] {
            let (repaired, defect) = repair_json(text).unwrap();
            assert_eq!(
                (&*repaired, &*defect.to_string()),
                (expected_text, expected_defect)
            );
        }
    }

    #[test]
    fn finds_no_defect_in_strings_literals_or_escaped_backslashes() {
        for text in [
            r#"{"NaN":"Infinity \\ud83d \é","a":[null,true,-1,2E+3]}"#,
            "[info] ready",
        ] {
            assert!(repair_json(text).is_none(), "{text}");
        }
    }
}
