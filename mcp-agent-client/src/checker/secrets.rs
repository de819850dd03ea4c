//! Detects credentials. It prefers false negatives, because a warning must be true.

use serde_json::Value;
use shared_protocol::redact::Redactor;

use super::json::{format_json, get_members, get_text, iter_children};
use crate::json_schema::has_type;

const SECRET_NAME_SUFFIXES: [&str; 15] = [
    "password",
    "passwd",
    "passphrase",
    "apikey",
    "apitoken",
    "accesstoken",
    "authtoken",
    "bearertoken",
    "refreshtoken",
    "clientsecret",
    "secretkey",
    "privatekey",
    "cardnumber",
    "cvv",
    "cvc",
];

/// The words that introduce a credential in a log message.
const CREDENTIAL_LABELS: [&str; 7] = [
    "authorization",
    "bearer",
    "token",
    "key",
    "secret",
    "password",
    "credential",
];
const MASK_FRAGMENTS: [&str; 10] = [
    "..", "xxx", "###", "___", "---", "redacted", "masked", "hidden", "example", "${",
];

/// Whether a property with this `name` and `schema` takes a credential as its value.
pub(super) fn is_secret_property(name: &str, schema: &Value) -> bool {
    let is_choice = schema.get("enum").is_some() || schema.get("oneOf").is_some();
    is_credential_name(name) && has_type(schema, "string") && !is_choice
}

/// Returns the name under which `data` contains an unmasked credential.
pub(super) fn find_exposed_secret(data: &Value) -> Option<&str> {
    let mut words = get_text(data).split([' ', '&', '?', ',', ';', '\n']);
    let assigned = words.clone().filter_map(|word| word.split_once('='));
    let named = get_members(data).map(|(name, value)| (name.as_str(), get_text(value)));
    let is_token = |word: &str| word.len() >= 16 && is_unmasked(word);
    (assigned.chain(named))
        .find(|(name, value)| is_credential_name(name) && is_unmasked(value))
        .map(|(name, _)| name)
        .or_else(|| {
            words
                .find(|word| *word == "Bearer")
                .filter(|_| words.next().is_some_and(is_token))
        })
        .or_else(|| iter_children(data).find_map(find_exposed_secret))
}

/// Returns the label after which `data` contains a value that `redactor` knows. The label is
/// required because the redactor also knows session ids and paths.
pub(super) fn find_known_secret(data: &Value, redactor: &Redactor) -> Option<&'static str> {
    let text = format_json(data);
    redactor.find_values(&text).into_iter().find_map(|secret| {
        let (prefix, value) = (&text[..secret.range.start], &text[secret.range]);
        let prefix = prefix
            .trim_end_matches(['"', '\'', ':', '=', ' ', '\\'])
            .as_bytes();
        let is_label = |label: &&str| {
            prefix[prefix.len().saturating_sub(label.len())..]
                .eq_ignore_ascii_case(label.as_bytes())
        };
        if value.starts_with("Bearer ") {
            return Some("bearer");
        }
        let is_distinctive = value.len() >= 8 && !value.starts_with(['/', '~', '.']);
        CREDENTIAL_LABELS
            .into_iter()
            .find(is_label)
            .filter(|_| is_distinctive)
    })
}

/// Returns a credential that has a known format or follows a credential's name. `text` is JSON,
/// whose strings may be in any syntax.
pub(super) fn find_credential(text: &str) -> Option<&str> {
    let get_offset = |word: &str| word.as_ptr().addr() - text.as_ptr().addr();
    let is_labeled = |(name, value): &(&str, &str)| {
        let separator = &text[get_offset(name) + name.len()..get_offset(value)];
        is_unmasked(value)
            && (*name == "Bearer" && value.len() >= 16
                || separator.contains([':', '=']) && is_credential_name(name))
    };
    find_unlabeled_credential(text).or_else(|| {
        Some(
            split_words(text)
                .zip(split_words(text).skip(1))
                .find(is_labeled)?
                .1,
        )
    })
}

/// Returns a password in a URL, or a key in a known format.
pub(super) fn find_unlabeled_credential(text: &str) -> Option<&str> {
    const PLACEHOLDERS: [&str; 7] = [
        "password", "pass", "passwd", "pwd", "secret", "token", "key",
    ];
    let mut passwords = text.split("://").skip(1).filter_map(|rest| {
        let authority = rest.split(['/', ' ', '"', '\\']).next()?;
        Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
    });
    let is_password = |password: &&str| {
        let lowercase = password.to_ascii_lowercase();
        password.len() >= 4
            && !PLACEHOLDERS.contains(&&*lowercase)
            && !has_mask(&lowercase)
            && !password.contains('{')
    };
    let is_key = |word: &&str| {
        word.len() >= 20 && is_unmasked(word) && Redactor::default().redact(word) != *word
    };
    passwords
        .find(is_password)
        .or_else(|| split_words(text).find(is_key))
}

fn split_words(text: &str) -> impl Iterator<Item = &str> {
    let is_separator = |character| " \"'\\:=,;&?(){}".contains(character);
    text.split(is_separator).filter(|word| !word.is_empty())
}

fn is_credential_name(name: &str) -> bool {
    let letters = name.to_ascii_lowercase().replace(['_', '-', ' '], "");
    SECRET_NAME_SUFFIXES
        .iter()
        .any(|suffix| letters.ends_with(suffix))
}

/// A mask or a status (`***`, `[redacted]`, `missing`) has no digit, or contains filler.
fn is_unmasked(value: &str) -> bool {
    value.len() >= 6
        && value.contains(|c: char| c.is_ascii_digit())
        && value.is_ascii()
        && !has_mask(&value.to_ascii_lowercase())
}

fn has_mask(lowercase: &str) -> bool {
    lowercase.contains(['*', '<', '[', ' '])
        || MASK_FRAGMENTS
            .iter()
            .any(|fragment| lowercase.contains(fragment))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn detects_credentials_but_not_masks_or_prose() {
        for (data, name) in [
            (json!({"db": [{"Api-Key": "sk-12345"}]}), Some("Api-Key")),
            (json!("GET /?user=a&password=hunter2"), Some("password")),
            (
                json!("Authorization: Bearer 0123456789abcdef"),
                Some("Bearer"),
            ),
            (json!({"password": "***", "api_key": "missing"}), None),
            (
                json!({"api_key": "sk-12...89", "max_tokens": "100000"}),
                None,
            ),
            (
                json!({"api_key": "sk-XXXXXXXX1234", "password": "••••1234"}),
                None,
            ),
            (json!("Bearer authentication failed: wrong password"), None),
        ] {
            assert_eq!(find_exposed_secret(&data), name, "{data}");
        }
        assert!(is_secret_property("dbPassword", &json!({"type": "string"})));
        assert!(!is_secret_property(
            "resetPassword",
            &json!({"type": "boolean"})
        ));
    }
}
