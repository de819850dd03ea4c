//! Escapes untrusted text for display.

use std::borrow::Cow;

/// Escapes the characters that could move the cursor, set colors, or reorder or hide text. Keeps
/// line feeds and tabs, and converts `\r\n` to `\n`.
pub(crate) fn escape_text(text: &str) -> Cow<'_, str> {
    let needs_escape = |c| is_unsafe(c) && !matches!(c, '\n' | '\t');
    if text.contains("\r\n") {
        let text = text.replace("\r\n", "\n");
        escape_matching(&text, needs_escape).into_owned().into()
    } else {
        escape_matching(text, needs_escape)
    }
}

/// Like [`escape_text`], but also escapes line breaks and tabs.
pub(crate) fn escape_line(text: &str) -> Cow<'_, str> {
    escape_matching(text, is_unsafe)
}

/// Pretty-prints `value`, escaping DEL and the C1 controls, which JSON allows but a terminal may interpret.
pub(crate) fn format_json(value: &impl serde::Serialize) -> String {
    let text = serde_json::to_string_pretty(value).expect("the value serializes to JSON");
    escape_matching(&text, |c| matches!(c, '\u{7f}'..='\u{9f}')).into_owned() + "\n"
}

/// Replaces each character that satisfies `needs_escape` with its JSON escape, so that escaped
/// JSON keeps its value.
fn escape_matching(text: &str, needs_escape: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&needs_escape) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            _ if !needs_escape(c) => escaped.push(c),
            '\n' | '\r' | '\t' => escaped.extend(c.escape_default()),
            _ => {
                for unit in c.encode_utf16(&mut [0; 2]) {
                    escaped += &format!("\\u{unit:04x}");
                }
            }
        }
    }
    escaped.into()
}

fn is_unsafe(c: char) -> bool {
    // The ranges are the line separators, the bidirectional embeddings, overrides and isolates, and
    // the tag characters, which a model reads as ASCII but a person cannot see.
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_control_characters() {
        let text = "é\u{1b}[2J\u{9b}\u{202e}\ra\r\n\tb";
        assert_eq!(escape_text(text), "é\\u001b[2J\\u009b\\u202e\\ra\n\tb");
        assert_eq!(escape_line(text), r"é\u001b[2J\u009b\u202e\ra\r\n\tb");
        assert_eq!(escape_line("a\u{e0041}"), r"a\udb40\udc41");
    }
}
