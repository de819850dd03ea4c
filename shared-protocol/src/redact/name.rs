//! Names of members, variables, flags and headers whose values are secret.

/// Longer text before a `=` or `:` is not a name.
pub(super) const MAX_NAME_LENGTH: usize = 128;

/// Secret words that also match as a suffix, as in `PGPASSWORD`.
const SECRET_SUFFIXES: &[&str] = &[
    "accesskey",
    "apikey",
    "authorization",
    "cookie",
    "credential",
    "passcode",
    "passphrase",
    "passwd",
    "password",
    "privatekey",
    "secret",
    "secretkey",
    "token",
];
const SECRET_WORDS: &[&str] = &[
    "auth", "bearer", "cred", "dsn", "jwt", "otp", "pat", "pw", "pwd", "totp",
];
/// Secret words that match only as the last word: `db_pass`, but not `pass_rate`.
const SECRET_LAST_WORDS: &[&str] = &["dbpass", "pass", "pgpass", "pin", "sig", "webhook"];

/// Last words that denote metadata about a secret, as in `token_url`.
const METADATA_WORDS: &[&str] = &[
    "algorithm",
    "at",
    "audience",
    "budget",
    "count",
    "dir",
    "directory",
    "domain",
    "enabled",
    "endpoint",
    "expiration",
    "expiry",
    "file",
    "format",
    "helper",
    "hint",
    "host",
    "issuer",
    "length",
    "lifetime",
    "limit",
    "method",
    "mode",
    "name",
    "path",
    "policy",
    "port",
    "provider",
    "region",
    "required",
    "scheme",
    "scope",
    "second",
    "server",
    "size",
    "sock",
    "stdin",
    "strategy",
    "supported",
    "timeout",
    "ttl",
    "type",
    "uri",
    "url",
    "usage",
    "user",
    "username",
];

/// Words that make the next word non-secret, as in `public_key` and `--no-auth`.
const PUBLIC_QUALIFIERS: &[&str] = &[
    "disable", "enable", "max", "no", "public", "require", "skip", "use",
];
/// Qualifiers that apply only to JSON members: `primary_key` is a column, `COSMOS_PRIMARY_KEY` a secret.
const KEY_QUALIFIERS: &[&str] = &[
    "cache",
    "foreign",
    "idempotency",
    "issue",
    "object",
    "partition",
    "primary",
    "project",
    "routing",
    "row",
    "sort",
];
const TOKEN_QUALIFIERS: &[&str] = &["continuation", "next", "page", "progress"];
/// After any other word, `tokens` is an LLM token count, as in `input_tokens`.
const SECRET_TOKENS_QUALIFIERS: &[&str] = &["", "access", "api", "refresh"];

const PUBLIC_HEADER_PREFIXES: &[&str] = &[
    "accept",
    "access-control-",
    "allow",
    "cache-control",
    "connection",
    "content-",
    "date",
    "host",
    "keep-alive",
    "last-event-id",
    "location",
    "mcp-",
    "origin",
    "retry-after",
    "sec-fetch-",
    "trace",
    "transfer-encoding",
    "user-agent",
    "vary",
    "www-authenticate",
    "x-accel-buffering",
];

/// Whether the value of the lowercase header `name` may be shown, after redaction. Any other value
/// is masked, since a secret can have any header name.
pub fn is_public_header(name: &str) -> bool {
    (PUBLIC_HEADER_PREFIXES.iter()).any(|prefix| name.starts_with(prefix))
}

/// Whether the JSON member or header `name` suggests a secret value. Case and separators are ignored.
///
/// A bare `key` does not, because it usually names an entry of a map.
pub fn is_secret_name(name: &str) -> bool {
    let is_variable = !name.contains(|character: char| character.is_ascii_lowercase());
    has_secret_word(name, !is_variable)
}

/// [`is_secret_name`] for a flag, variable or URL parameter, where a bare `key` is a secret too.
pub(super) fn is_secret_parameter(name: &str) -> bool {
    has_secret_word(name, false) || name.trim_start_matches('-').eq_ignore_ascii_case("key")
}

/// Whether `value` is a boolean or a mode, as in `AUTH=none`, and so is not a secret under any name.
pub(super) fn is_switch_value(value: &str) -> bool {
    let values =
        "0 1 basic bearer disabled enabled false no none oauth off on optional required true yes";
    values
        .split(' ')
        .any(|switch| switch.eq_ignore_ascii_case(value))
}

fn has_secret_word(name: &str, is_member: bool) -> bool {
    if name.len() > MAX_NAME_LENGTH {
        return false;
    }
    let (mut is_secret, mut previous) = (false, "");
    let mut words = split_words(name).peekable();
    while let Some(word) = words.next() {
        if words.peek().is_none() {
            if is_secret {
                return !is_one_of(word, METADATA_WORDS);
            }
            is_secret = is_one_of(word, SECRET_LAST_WORDS)
                || is_one_of(previous, &["webhook"]) && is_one_of(word, &["url"]);
        }
        is_secret |= is_secret_word(word, previous, is_member);
        previous = word;
    }
    is_secret
}

fn is_secret_word(word: &str, previous: &str, is_member: bool) -> bool {
    let is_qualified = |member_qualifiers| {
        is_one_of(previous, PUBLIC_QUALIFIERS)
            || is_member && is_one_of(previous, member_qualifiers)
    };
    if is_one_of(word, &["key"]) {
        !previous.is_empty() && !is_qualified(KEY_QUALIFIERS)
    } else if word.eq_ignore_ascii_case("tokens") {
        is_one_of(previous, SECRET_TOKENS_QUALIFIERS)
    } else if word.eq_ignore_ascii_case("token") {
        !is_qualified(TOKEN_QUALIFIERS)
    } else if word.eq_ignore_ascii_case("verifier") {
        is_one_of(previous, &["code"])
    } else if is_one_of(word, SECRET_WORDS) {
        !is_qualified(&[])
    } else {
        has_secret_suffix(word) && !is_one_of(word, &["progresstoken", "maxtoken"])
    }
}

/// Whether `word` is a flag such as `--token`, whose value is the next word.
pub(super) fn is_secret_flag(word: &str) -> bool {
    word.starts_with('-') && word.chars().all(is_name_character) && is_secret_parameter(word)
}

pub(super) fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-' | '.')
}

/// Splits at non-letters and at camel case boundaries.
fn split_words(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|character: char| !character.is_ascii_alphabetic());
        let is_boundary = |pair: &[u8]| {
            !pair[1].is_ascii_alphabetic()
                || pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase()
        };
        let boundary = rest.as_bytes().windows(2).position(is_boundary);
        let word;
        (word, rest) = rest.split_at(boundary.map_or(rest.len(), |index| index + 1));
        (!word.is_empty()).then_some(word)
    })
}

/// Whether `word` or its singular is in `candidates`, ignoring case.
fn is_one_of(word: &str, candidates: &[&str]) -> bool {
    let singular = strip_plural(word);
    (candidates.iter()).any(|candidate| {
        candidate.eq_ignore_ascii_case(word) || candidate.eq_ignore_ascii_case(singular)
    })
}

fn has_secret_suffix(word: &str) -> bool {
    let word = strip_plural(word);
    SECRET_SUFFIXES.iter().any(|suffix| {
        let start = word.len().checked_sub(suffix.len());
        start.is_some_and(|start| word[start..].eq_ignore_ascii_case(suffix))
    })
}

fn strip_plural(word: &str) -> &str {
    word.strip_suffix(['s', 'S']).unwrap_or(word)
}
