//! Secrets in URLs.

use super::name::is_secret_parameter;
use super::value::{is_credential_like, is_placeholder};
use super::{Secret, mask_secrets};

/// Query parameters whose values are not masked, because they distinguish servers.
const PUBLIC_PARAMETERS: [&str; 5] = ["api-version", "transport", "quirk", "fault", "run"];
/// Some hosts put the key in the path. A segment of this length that contains a digit is masked.
const MIN_PATH_KEY_LENGTH: usize = 32;
/// The minimum length of a masked segment that is alphanumeric with mixed case.
const MIN_RANDOM_KEY_LENGTH: usize = 16;
/// Bounds the search for the `@`, which would otherwise take quadratic time.
const MAX_USERINFO_LENGTH: usize = 1024;

/// Masks what [`find_in_url`] finds and the user name, and drops the fragment.
pub fn redact_url(url: &str) -> String {
    let url = url.split_once('#').map_or(url, |(url, _)| url);
    let mut secrets = find_in_url(url);
    let userinfo = find_userinfo(url, find_authority(url));
    secrets.extend(userinfo.map(|range| Secret::without_value(range, "")));
    mask_secrets(url, secrets)
}

/// Finds the password, keys in the path, the query's values and the fragment of `url`, which may be
/// relative. All but a few query values are included, because a key can have any name.
pub fn find_in_url(url: &str) -> Vec<Secret> {
    let mut secrets = find_in_userinfo(url, find_authority(url));
    let fragment_start = url.find('#').unwrap_or(url.len());
    let query_start = url[..fragment_start].find('?').unwrap_or(fragment_start);

    let authority_start = find_authority(url).min(query_start);
    let mut start = authority_start;
    for segment in url[authority_start..query_start].split('/') {
        let has_digit = segment.contains(|c: char| c.is_ascii_digit());
        let is_random = segment.len() >= MIN_RANDOM_KEY_LENGTH
            && segment.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && segment.contains(char::is_uppercase)
            && segment.contains(char::is_lowercase);
        if start > authority_start
            && has_digit
            && (is_random || segment.len() >= MIN_PATH_KEY_LENGTH)
        {
            secrets.push(Secret::new(url, start..start + segment.len(), "url_key"));
        }
        start += segment.len() + 1;
    }

    for pair in url[query_start..]
        .split(['&', '#'])
        .map(|pair| pair.trim_start_matches('?'))
    {
        let end = pair.as_ptr().addr() - url.as_ptr().addr() + pair.len();
        let (name, value) = pair.split_once('=').unwrap_or(("", pair));
        let range = end - value.len()..end;
        if PUBLIC_PARAMETERS.contains(&name) || is_placeholder(value) {
            continue;
        }
        let is_key =
            is_secret_query_parameter(name) || value.len() >= 16 && is_credential_like(value);
        secrets.push(match is_key {
            true => Secret::new(url, range, name),
            false => Secret::without_value(range, name),
        });
    }
    secrets
}

pub(super) fn is_secret_query_parameter(name: &str) -> bool {
    is_secret_parameter(name)
        || matches!(name, "" | "code")
        || name.to_ascii_lowercase().ends_with("signature")
}

/// Finds the password in the authority at `start`, and the user name if that looks like a token.
pub(super) fn find_in_userinfo(text: &str, start: usize) -> Vec<Secret> {
    let Some(range) = find_userinfo(text, start) else {
        return Vec::new();
    };
    let userinfo = &text[range.clone()];
    let (user, password) = userinfo.split_once(':').unwrap_or((userinfo, ""));
    let mut secrets = Vec::new();
    if !is_placeholder(password) {
        let range = range.end - password.len()..range.end;
        secrets.push(Secret::new(text, range, "password"));
    }
    if is_credential_like(user) && !is_placeholder(user) {
        secrets.push(Secret::new(text, start..start + user.len(), "url_user"));
    } else if user == userinfo && text[..start].ends_with("https://") && !is_placeholder(user) {
        secrets.push(Secret::without_value(range, "url_user"));
    }
    secrets
}

/// Returns the offset of the authority, which is 0 if `url` has no scheme.
fn find_authority(url: &str) -> usize {
    let scheme = url.split_once("://").map(|(scheme, _)| scheme);
    (scheme.filter(|scheme| !scheme.contains(['/', '?'])))
        .map_or(0, |scheme| scheme.len() + "://".len())
}

fn find_userinfo(text: &str, start: usize) -> Option<std::ops::Range<usize>> {
    let rest = &text[start..text.floor_char_boundary(start + MAX_USERINFO_LENGTH)];
    let rest = &rest[..=memchr::memrchr(b'@', rest.as_bytes())?];
    let rest = rest.split([' ', '\t', '\r', '\n', '"']).next()?;
    let authority = rest.split(['/', '?', '#']).next()?;
    // A password may contain an unescaped `/`, `?` or `#`. The text after the colon is then not a port.
    let has_password = authority.split_once(':').is_some_and(|(host, port)| {
        !host.starts_with('[') && !port.bytes().all(|byte| byte.is_ascii_digit())
    });
    let length = (authority.rfind('@')).or_else(|| rest.find('@').filter(|_| has_password))?;
    (length > 0).then_some(start..start + length)
}
