//! Detects and masks secrets for every trace, error, report, log and page.
//!
//! A secret is recognized in three ways:
//!
//! - by name: the value of a JSON member, variable, flag or header such as `api_key`;
//! - by shape: a URL's password, a connection string, a bearer token, a provider's key format;
//! - by value: any occurrence of a registered secret, also escaped or encoded.
//!
//! ```
//! use shared_protocol::redact::Redactor;
//!
//! let redactor = Redactor::default();
//! redactor.add_variable("GITHUB_TOKEN", "two words");
//! assert_eq!(
//!     redactor.redact(r#"{"url": "/?q=two%20words", "password": "x"}"#),
//!     r#"{"url": "/?q=***", "password": "***"}"#
//! );
//! ```

mod command;
mod decode;
mod json;
mod name;
mod redactor;
mod shape;
mod url;
mod value;

use std::ops::Range;

pub use command::find_in_command_line;
pub use json::find_closing_quote;
pub use name::{is_public_header, is_secret_name};
pub use redactor::Redactor;
pub use url::{find_in_url, redact_url};
pub use value::is_credential_like;

/// The placeholder that replaces a secret.
pub const MASK: &str = "***";

/// The prefix of the codes, tokens and client secrets that the reference server issues.
pub const OAUTH_SECRET_PREFIX: &str = "mcpoauth_";

/// One occurrence of a secret in a text.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret {
    /// The byte range in the searched text.
    pub range: Range<usize>,
    /// The member, variable, flag or parameter that contains the secret. Empty if it has none.
    pub name: String,
    /// The secret without quotes and escapes. Empty if there is nothing to register: the value
    /// is known already, or the range is masked only as a precaution.
    pub value: String,
    /// The range is a JSON number, so its mask needs quotes.
    is_json_number: bool,
}

impl Secret {
    fn new(text: &str, range: Range<usize>, name: &str) -> Self {
        Self {
            value: text[range.clone()].to_owned(),
            ..Self::without_value(range, name)
        }
    }

    fn without_value(range: Range<usize>, name: &str) -> Self {
        Self {
            range,
            name: name.to_owned(),
            value: String::new(),
            is_json_number: false,
        }
    }

    fn offset_by(mut self, offset: usize) -> Self {
        self.range = self.range.start + offset..self.range.end + offset;
        self
    }
}

impl std::fmt::Debug for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Secret({:?} at {:?})", self.name, self.range)
    }
}

/// Sorts `secrets` by position and merges those that overlap. A merged secret keeps the first name.
pub fn merge_secrets(text: &str, mut secrets: Vec<Secret>) -> Vec<Secret> {
    for Secret { range, .. } in &mut secrets {
        *range = text.floor_char_boundary(range.start)..text.ceil_char_boundary(range.end);
    }
    secrets.sort_by_key(|secret| (secret.range.start, std::cmp::Reverse(secret.range.end)));
    secrets.dedup_by(|next, previous| {
        let overlaps = next.range.start < previous.range.end;
        if overlaps {
            previous.range.end = previous.range.end.max(next.range.end);
        }
        overlaps
    });
    secrets
}

fn mask_secrets(text: &str, secrets: Vec<Secret>) -> String {
    let (mut masked, mut position) = (String::with_capacity(text.len()), 0);
    for secret in merge_secrets(text, secrets) {
        let quote = if secret.is_json_number { "\"" } else { "" };
        masked.extend([&text[position..secret.range.start], quote, MASK, quote]);
        position = secret.range.end;
    }
    masked + &text[position..]
}
