//! Finds content that contradicts its own declaration: its MIME type, or the structured content.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use shared_protocol::conformance::rules::behavior::{CONTENT_TYPE, TEXT_MISMATCH};

use super::Defect;
use crate::checker::json::{EXCERPT_BYTES, get_elements, get_members, get_text};
use crate::json_schema::generate::{Words, append_pointer};

const MAX_DOCUMENT_BYTES: usize = 1 << 20;
/// The XML parser is recursive, and a document cannot be deeper than its number of elements.
const MAX_XML_ELEMENTS: usize = 1_000;

/// Returns the defect in an image or an embedded resource that is declared as JSON or XML.
pub(super) fn find_malformed_document(result: &Value) -> Option<Defect> {
    get_elements(&result["content"]).iter().find_map(|block| {
        let item = block.get("resource").unwrap_or(block);
        let mime_type = item["mimeType"].as_str()?.split(';').next()?.trim();
        let is_json = mime_type.ends_with("/json") || mime_type.ends_with("+json");
        // A file is the user's, and its type is often guessed from its name.
        if !(is_json || mime_type.ends_with("/xml") || mime_type.ends_with("+xml"))
            || get_text(&item["uri"]).starts_with("file:")
        {
            return None;
        }
        let decode_data = || {
            String::from_utf8(
                BASE64_STANDARD
                    .decode(item.get("data").or(item.get("blob"))?.as_str()?)
                    .ok()?,
            )
            .ok()
        };
        let text = item["text"]
            .as_str()
            .map(str::to_owned)
            .or_else(decode_data)
            .filter(|text| text.len() <= MAX_DOCUMENT_BYTES)?;
        let error = match is_json {
            true => {
                serde_json::from_str::<serde::de::IgnoredAny>(text.trim_start_matches('\u{feff}'))
                    .err()?
                    .to_string()
            }
            // A DTD may define entities.
            false if text.contains("<!DOCTYPE") || text.matches('<').count() > MAX_XML_ELEMENTS => {
                return None;
            }
            false => roxmltree::Document::parse(&text).err()?.to_string(),
        };
        Some(
            Defect::new(&CONTENT_TYPE, format!("well-formed {mime_type}"), error)
                .with_cause(mime_type),
        )
    })
}

/// Returns the defect if the JSON in the first text and `structuredContent` give one member two values.
pub(super) fn find_text_mismatch(result: &Value) -> Option<Defect> {
    let text = result["content"][0]["text"]
        .as_str()
        .filter(|text| text.starts_with('{') && text.len() <= EXCERPT_BYTES)?;
    let content = result.get("structuredContent")?;
    let (pointer, in_text, in_content) =
        find_difference(&serde_json::from_str(text).ok()?, content)?;
    let actual =
        format!("{pointer} is {in_text} in the text, and {in_content} in `structuredContent`");
    Some(Defect::new(
        &TEXT_MISMATCH,
        "the same value in both",
        actual,
    ))
}

/// Compares only integers and Booleans of objects with the same members, because a text may be a
/// summary, or be rounded or formatted.
fn find_difference(first: &Value, second: &Value) -> Option<(String, String, String)> {
    match (first, second) {
        (Value::Object(members), Value::Object(others)) if members.len() == others.len() => {
            get_members(first)
                .filter(|(name, value)| second[name] != **value)
                .find_map(|(name, value)| {
                    let (pointer, in_first, in_second) = find_difference(value, others.get(name)?)?;
                    let is_clock =
                        Words::new(name).has_any("time timestamp now elapsed uptime ms at");
                    (!is_clock).then(|| (append_pointer("", name) + &pointer, in_first, in_second))
                })
        }
        _ if first.is_i64() && second.is_i64() || first.is_boolean() && second.is_boolean() => {
            (first != second).then(|| (String::new(), first.to_string(), second.to_string()))
        }
        _ => None,
    }
}
