//! The share of a model's context that a server's tool definitions take.

use std::cmp::Reverse;

use serde::Serialize;
use serde_json::{Map, Value};

/// The approximate size of the tool definitions, in tokens.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct CatalogSize {
    /// The total over all tools.
    pub tokens: usize,
    /// The total of the old contract, in a comparison.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_tokens: Option<usize>,
    /// One entry per tool, largest first.
    pub tools: Vec<ToolSize>,
}

/// The approximate size of one tool's definition.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ToolSize {
    /// The tool's name.
    pub name: String,
    /// The size in tokens.
    pub tokens: usize,
}

impl ToolSize {
    /// Creates an entry. `name` must already be redacted.
    pub fn new(name: String, tokens: usize) -> Self {
        Self { name, tokens }
    }
}

impl FromIterator<ToolSize> for CatalogSize {
    fn from_iter<I: IntoIterator<Item = ToolSize>>(tools: I) -> Self {
        let mut tools = Vec::from_iter(tools);
        tools.sort_by_key(|tool| Reverse(tool.tokens));
        let tokens = tools.iter().map(|tool| tool.tokens).sum();
        Self {
            tokens,
            previous_tokens: None,
            tools,
        }
    }
}

/// A class of bytes. Tokenizers split text where the class changes.
#[derive(Clone, Copy, PartialEq)]
enum ByteClass {
    Letter,
    Digit,
    Space,
    Punctuation,
    NonAscii,
}

/// Estimates the tokens of what a model receives of a tool's `definition`: the `name`,
/// `description` and `inputSchema`, as compact JSON.
pub fn estimate_tool_tokens(definition: &Value) -> usize {
    let members = ["name", "description", "inputSchema"].into_iter();
    let visible = members.filter_map(|member| Some((member, definition.get(member)?)));
    let visible = Map::from_iter(visible.map(|(member, value)| (member.to_owned(), value.clone())));
    estimate_text_tokens(&Value::Object(visible).to_string())
}

/// The bytes per token are fitted to the `o200k_base` tokenizer on published catalogs.
fn estimate_text_tokens(text: &str) -> usize {
    let runs = (text.as_bytes()).chunk_by(|a, b| classify_byte(*a) == classify_byte(*b));
    let estimate_run = |run: &[u8]| match classify_byte(run[0]) {
        ByteClass::Letter => run.len().div_ceil(10),
        ByteClass::Digit => run.len().div_ceil(3),
        // A single space is part of the next token.
        ByteClass::Space => usize::from(run.len() > 1),
        ByteClass::Punctuation => run.len().div_ceil(4),
        ByteClass::NonAscii => run.len().div_ceil(5),
    };
    runs.map(estimate_run).sum()
}

fn classify_byte(byte: u8) -> ByteClass {
    match byte {
        b'a'..=b'z' | b'A'..=b'Z' => ByteClass::Letter,
        b'0'..=b'9' => ByteClass::Digit,
        b' ' => ByteClass::Space,
        0x80.. => ByteClass::NonAscii,
        _ => ByteClass::Punctuation,
    }
}
