use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use serde::ser::{Serialize, SerializeStruct, Serializer};
use serde_json::value::RawValue;
use shared_protocol::mcp::{CallToolResult, Content};
use shared_protocol::{Number, RawJson};

/// One tool call. It serializes as `{"tool", "arguments", "result"}`, with `"error": true` if it failed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Step {
    /// The [name](super::ToolEntry::name) of the tool.
    pub tool: String,
    /// The arguments as sent.
    pub arguments: RawJson,
    /// The text blocks and embedded texts, joined by newlines. Other blocks become placeholders.
    pub text: String,
    /// The result's `structuredContent`.
    pub structured: Option<RawJson>,
    /// The result, if it is a number, bare or wrapped in JSON.
    pub number: Option<Number>,
    /// Whether the call returned a tool error or a JSON-RPC error.
    pub failed: bool,
    /// The duration of the call.
    pub elapsed: Duration,
}

/// How much of each [`Step`] an answer retains. An observer always receives the full step.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum StepDetail {
    /// Every field.
    #[default]
    Full,
    /// Only what the step serializes: one of `number`, `text` and `structured`.
    Serialized,
    /// The answer has no steps.
    Omitted,
}

impl Step {
    pub(super) fn new(
        tool: String,
        arguments: RawJson,
        result: CallToolResult,
        elapsed: Duration,
    ) -> Self {
        let blocks: Vec<_> = result.content.iter().filter_map(render_content).collect();
        let (text, failed) = (blocks.join("\n"), result.is_error());
        let structured = result.structured_content;
        let extract = |text: &str| extract_number(text, MAX_WRAPPER_DEPTH);
        let number = structured.as_ref().and_then(|json| extract(json.as_str()));
        let number = number.or_else(|| extract(&text)).filter(|_| !failed);
        Self {
            tool,
            arguments,
            text,
            structured,
            number,
            failed,
            elapsed,
        }
    }

    /// Frees the copies of the result that `detail` does not need.
    pub(super) fn discard_duplicates(mut self, detail: StepDetail) -> Self {
        if detail != StepDetail::Full {
            if self.number.is_some() || !self.text.is_empty() {
                self.structured = None;
            }
            if self.number.is_some() {
                self.text = String::new();
            }
        }
        self
    }

    /// The approximate number of bytes that the step occupies.
    pub(crate) fn estimate_memory(&self) -> usize {
        let structured = self.structured.as_ref().map_or("", RawJson::as_str);
        let texts = [&self.tool, self.arguments.as_str(), &self.text, structured];
        Self::OVERHEAD_BYTES
            + texts.into_iter().map(str::len).sum::<usize>()
            + self.number.as_ref().map_or(0, Number::estimate_byte_size)
    }

    /// Twice the size of the struct, to allow for the spare capacity of its vector.
    pub(super) const OVERHEAD_BYTES: usize = 2 * size_of::<Self>();
}

impl Serialize for Step {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut step = serializer.serialize_struct("Step", 3)?;
        step.serialize_field("tool", &self.tool)?;
        step.serialize_field("arguments", &self.arguments)?;
        match (&self.number, &self.structured) {
            (Some(number), _) => step.serialize_field("result", number)?,
            (None, Some(structured)) if self.text.is_empty() => {
                step.serialize_field("result", structured)?
            }
            (None, _) => step.serialize_field("result", &self.text)?,
        }
        if self.failed {
            step.serialize_field("error", &true)?;
        }
        step.end()
    }
}

fn render_content(block: &Content) -> Option<Cow<'_, str>> {
    Some(match block {
        Content::Text(block) => block.text.as_str().into(),
        Content::Resource(block) => match &block.resource.text {
            Some(text) => text.into(),
            None => format!("[binary resource {}]", block.resource.uri).into(),
        },
        Content::ResourceLink(link) => format!("[link to {}]", link.uri).into(),
        Content::Image(media) | Content::Audio(media) => format!("[{}]", media.mime_type).into(),
        Content::Other(_) => return None,
    })
}

const MAX_WRAPPER_DEPTH: usize = 4;
/// Names of the members that may contain the result, in order of preference.
const RESULT_KEYS: [&str; 6] = ["exact", "result", "value", "answer", "output", "body"];

/// Fast path for the preferred member, which avoids building a map.
#[derive(serde::Deserialize)]
struct ExactResult<'a> {
    exact: &'a str,
}

/// Parses `35`, `"35"`, `{"result": 35}`, `{"sum": "35"}` and similar forms.
fn extract_number(text: &str, remaining_depth: usize) -> Option<Number> {
    let text = text.trim();
    let extract_nested = |json: &str| extract_number(json, remaining_depth.checked_sub(1)?);
    match text.as_bytes().first()? {
        b'"' => extract_nested(&serde_json::from_str::<String>(text).ok()?),
        b'{' => {
            if let Ok(ExactResult { exact }) = serde_json::from_str(text) {
                return extract_nested(exact);
            }
            let members: BTreeMap<&str, &RawValue> = serde_json::from_str(text).ok()?;
            let find_member = |key: &str| {
                let (_, value) = members
                    .iter()
                    .find(|(name, _)| name.eq_ignore_ascii_case(key))?;
                Some(value).filter(|value| value.get() != "null")
            };
            let value = match members.len() {
                1 => members.values().next()?,
                _ => RESULT_KEYS.into_iter().find_map(find_member)?,
            };
            let number = extract_nested(value.get())?;
            Some(match members.get("exact").map(|exact| exact.get()) {
                Some("null") => number.round_to_digits(Number::DISPLAY_DIGITS),
                _ => number,
            })
        }
        _ => text.parse().ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extracts_a_number_from_json_wrappers() {
        for (text, exact) in [
            (" 35\n", Some("35")),
            ("1260.0", Some("1260")),
            (r#""35""#, Some("35")),
            (r#"{"sum": 35}"#, Some("35")),
            (r#"{"status": 200, "Result": "35"}"#, Some("35")),
            (r#"{"body": "{\"value\": 35}"}"#, Some("35")),
            (r#"{"result": 0.333, "exact": "1/3"}"#, Some("1/3")),
            (r#"{"a": 1, "b": 2}"#, None),
            (r#"{"result": 1.414, "exact": null}"#, None),
            ("about 35", None),
            ("", None),
        ] {
            assert_eq!(
                extract_number(text, MAX_WRAPPER_DEPTH)
                    .and_then(|number| number.to_exact_string())
                    .as_deref(),
                exact,
                "{text}"
            );
        }
    }
}
