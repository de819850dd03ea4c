//! Classifies candidate values, and finds a known secret value in any of its encodings.

use std::sync::OnceLock;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use memchr::memmem;

use super::name::is_name_character;
use super::{MASK, Secret};

/// A shorter value matches ordinary text too often to be searched for.
pub(super) const MIN_VALUE_LENGTH: usize = 6;
/// A prefix of this length is masked if the text is truncated after it.
const MIN_TRUNCATED_LENGTH: usize = 8;
/// A prefix of this length is masked wherever it occurs, which bounds the cost of a comparison.
const MAX_COMPARED_LENGTH: usize = 128;
const MAX_WORD_LENGTH: usize = 10;
const AUTHORIZATION_SCHEMES: [&str; 4] = ["Bearer", "Basic", "Token", "ApiKey"];

pub(super) struct SecretValue {
    pub text: String,
    /// Computed on first use, since most runs redact nothing.
    encodings: OnceLock<Vec<String>>,
}

impl SecretValue {
    pub(super) fn new(text: String) -> Self {
        Self {
            text,
            encodings: OnceLock::new(),
        }
    }

    /// Appends each occurrence in `text` to `secrets`.
    pub(super) fn find_occurrences(&self, text: &str, secrets: &mut Vec<Secret>) {
        if self.text.len() < MIN_VALUE_LENGTH || text.len() < MIN_VALUE_LENGTH {
            return;
        }
        for needle in self.encodings.get_or_init(|| encode_value(&self.text)) {
            // With the password `postgres`, masking `postgresql` would reveal it.
            let is_word = *needle == self.text
                && needle.len() <= MAX_WORD_LENGTH
                && needle.bytes().all(|byte| byte.is_ascii_lowercase());
            let (haystack, needle) = (text.as_bytes(), needle.as_bytes());
            let mut position = 0;
            while let Some(index) = memmem::find(&haystack[position..], &needle[..MIN_VALUE_LENGTH])
            {
                let start = position + index;
                let pairs = haystack[start..].iter().zip(needle);
                let length = pairs.take_while(|(left, right)| left == right).count();
                let end = text.floor_char_boundary(start + length);
                let is_truncated = ["…", "..."]
                    .iter()
                    .any(|ellipsis| text[end..].starts_with(ellipsis))
                    || end == text.len();
                position = start + 1;
                let is_inside_word = is_word
                    && (text[..start].ends_with(char::is_alphabetic)
                        || text[end..].starts_with(char::is_alphabetic));
                if length >= needle.len().min(MAX_COMPARED_LENGTH) && !is_inside_word
                    || length >= MIN_TRUNCATED_LENGTH && is_truncated
                {
                    position = end;
                    secrets.push(Secret::without_value(start..end, ""));
                }
            }
        }
    }
}

/// Returns `value` without a leading scheme such as `Bearer`.
pub(super) fn strip_authorization_scheme(value: &str) -> &str {
    let strip = |scheme: &&str| {
        let (start, rest) = value.split_at_checked(scheme.len())?;
        let has_scheme = start.eq_ignore_ascii_case(scheme) && rest.starts_with(' ');
        has_scheme.then(|| rest.trim_ascii_start())
    };
    AUTHORIZATION_SCHEMES
        .iter()
        .find_map(strip)
        .unwrap_or(value)
}

/// Whether `value` is empty, a mask, or a variable reference such as `${TOKEN}`.
pub(super) fn is_placeholder(value: &str) -> bool {
    let name = value
        .strip_prefix("${")
        .and_then(|rest| rest.strip_suffix('}'));
    value.is_empty()
        || value == MASK
        || name.is_some_and(|name| name.chars().all(is_name_character))
}

/// Distinguishes a key or a password from a natural-language word, as in `invalid token: expired`.
pub fn is_credential_like(word: &str) -> bool {
    let is_path_or_url = word.starts_with(['/', '.', '~']) || word.contains("://");
    let has_digit = word.contains(|c: char| c.is_ascii_digit());
    !is_path_or_url && !word.starts_with('-') && (word.len() >= 16 || word.len() >= 6 && has_digit)
}

/// Returns the encodings of `value` that, unlike escapes, cannot be decoded in the surrounding text.
fn encode_value(value: &str) -> Vec<String> {
    let hex: String = value.bytes().map(|byte| format!("{byte:02x}")).collect();
    let mut encodings = vec![
        value.to_owned(),
        value.replace(' ', "+"),
        hex.to_uppercase(),
        hex,
    ];
    // Inside longer Base64 text, the value can start at any of three alignments.
    for padding in 0..3_usize {
        let encoded =
            BASE64_STANDARD_NO_PAD.encode([&[0; 2][..padding], value.as_bytes()].concat());
        let value_range = (padding * 8).div_ceil(6)..(padding + value.len()) * 8 / 6;
        let standard = &encoded[value_range];
        encodings.extend([
            standard.to_owned(),
            standard.replace('+', "-").replace('/', "_"),
        ]);
    }
    encodings.sort();
    encodings.dedup();
    encodings
}
