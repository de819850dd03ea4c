//! Text helpers for messages.

use std::borrow::Cow;

/// Truncates `text` to `limit` characters, and appends an ellipsis if any were removed.
pub(crate) fn truncate_text(text: &str, limit: usize) -> Cow<'_, str> {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text.into(),
    }
}

/// Splits `text` into lowercase words and numbers: `getHTTPSum2` gives `get httpsum 2`.
#[cfg(any(feature = "agent", feature = "client-checker"))]
pub(crate) fn split_words(text: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut previous = ' ';
    for character in text.chars() {
        let continues_word = previous.is_alphanumeric()
            && previous.is_numeric() == character.is_numeric()
            && !(previous.is_lowercase() && character.is_uppercase());
        match words.last_mut() {
            _ if !character.is_alphanumeric() => {}
            Some(word) if continues_word => word.extend(character.to_lowercase()),
            _ => words.push(character.to_lowercase().collect()),
        }
        previous = character;
    }
    words
}

/// Implements `Debug` without fields, for types that contain credentials or callbacks.
macro_rules! impl_opaque_debug {
    ($($name:ty),+) => {$(
        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )+};
}
pub(crate) use impl_opaque_debug;
