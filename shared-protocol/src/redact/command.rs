//! Secrets in a command line, including the scripts that it passes to a shell.

use super::Secret;
use super::decode::{Decoded, MAX_DEPTH};
use super::name::{is_name_character, is_secret_flag, is_secret_parameter, is_switch_value};
use super::shape::find_by_shape;
use super::url::find_in_url;
use super::value::{is_placeholder, strip_authorization_scheme};

/// Finds the secrets in `line`, which is in POSIX shell syntax.
pub fn find_in_command_line(line: &str) -> Vec<Secret> {
    find_in_script(line, MAX_DEPTH)
}

fn find_in_script(script: &str, depth: usize) -> Vec<Secret> {
    let words = split_words(script);
    let (mut secrets, mut previous) = (Vec::new(), "");
    for word in &words {
        let text = word.text.as_str();
        let is_flag = text.starts_with("--") || text.starts_with('-') && text.len() == 2;
        let found = if (is_secret_flag(previous) || previous == "Bearer") && !is_flag {
            Vec::from_iter(create_value_secret(text, 0, previous))
        } else if let ("-u" | "--user", Some((user, password))) = (previous, text.split_once(':'))
            // Docker's `-u 1000:1000` contains a group ID, and other programs' `-u` a URL.
            && password.parse::<u32>().is_err()
            && !password.starts_with("//")
        {
            Vec::from_iter(create_value_secret(text, user.len() + 1, "password"))
        } else if depth > 0 && is_script_flag(previous) && text.contains(char::is_whitespace) {
            let mut found = find_in_script(text, depth - 1);
            // The script may be in another language, where the shell's rules do not apply.
            let by_shape = find_by_shape(text, MAX_DEPTH).into_iter();
            found.extend(by_shape.filter(|secret| !secret.value.contains(' ')));
            found.retain(|secret| !is_shell_variable(&secret.value));
            found
        } else {
            find_in_word(text, depth)
        };
        secrets.extend(found.into_iter().map(|secret| word.map_to_source(secret)));
        previous = text;
    }
    secrets
}

/// Whether the next word is a script, as after the `-c` of `sh` or the `-lc` of `bash`.
///
/// The program is not checked, so that a script is also recognized behind an unknown wrapper.
fn is_script_flag(word: &str) -> bool {
    let is_short_flags = word.starts_with('-') && !word.starts_with("--") && word.ends_with('c');
    is_short_flags || word.eq_ignore_ascii_case("/c") || word.eq_ignore_ascii_case("-command")
}

fn is_shell_variable(word: &str) -> bool {
    let is_upper_case = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    word.strip_prefix('$')
        .is_some_and(|name| name.chars().all(is_upper_case))
}

/// Finds the password in a database address that is not a URL: `user:password@tcp(host)` for Go,
/// `user:password@host:5432`, or `jdbc:oracle:thin:user/password@host`.
pub(super) fn find_in_database_address(word: &str) -> Option<Secret> {
    let (userinfo, host) = word.rsplit_once('@').filter(|_| !word.contains("://"))?;
    let port = host
        .split('/')
        .next()?
        .split_once(':')
        .map(|(_, port)| port);
    let separator = if userinfo.contains("jdbc:oracle:") {
        '/'
    } else if host.starts_with("tcp(") || port.is_some_and(|port| port.parse::<u16>().is_ok()) {
        if userinfo.contains(':') { ':' } else { '/' }
    } else {
        return None;
    };
    create_value_secret(userinfo, userinfo.find(separator)? + 1, "password")
}

/// A word may be `NAME=value`, `--flag=value`, `Header: value` or a URL, and these can nest, as in
/// `--env=TOKEN=value`.
fn find_in_word(word: &str, depth: usize) -> Vec<Secret> {
    let mut secrets = find_by_shape(word, MAX_DEPTH);
    secrets.extend(find_in_database_address(word));
    let mut start = 0;
    while let Some(length) = word[start..].find(|c| !is_name_character(c)) {
        let (name, rest) = word[start..].split_at(length);
        if rest.starts_with("://") {
            let url = word[start..]
                .split(char::is_whitespace)
                .next()
                .unwrap_or_default();
            let found = find_in_url(url).into_iter();
            secrets.extend(found.map(|secret| secret.offset_by(start)));
            break;
        } else if !rest.starts_with(['=', ':']) {
            break;
        }
        start += length + 1;
        if is_secret_parameter(name) && name != "PWD" {
            secrets.extend(create_value_secret(word, start, name));
            return secrets;
        }
    }
    // A command for `ssh` or `docker exec` is a script too.
    if depth > 0 && word.contains(char::is_whitespace) {
        secrets.extend(find_in_script(word, depth - 1));
    }
    secrets
}

/// Creates a secret from `start` to the end of `word`, unless the value is a placeholder or a switch.
fn create_value_secret(word: &str, start: usize, name: &str) -> Option<Secret> {
    let value = strip_authorization_scheme(word[start..].trim_ascii_start());
    (!is_placeholder(value) && !is_switch_value(value))
        .then(|| Secret::new(word, word.len() - value.len()..word.len(), name))
}

/// Splits at unquoted whitespace and operators, and removes quotes. Unlike a library's splitter,
/// it keeps the position of each character.
fn split_words(script: &str) -> Vec<Decoded> {
    let (mut words, mut word, mut quote) = (Vec::new(), Decoded::default(), None);
    let mut characters = script.char_indices().peekable();
    while let Some((start, character)) = characters.next() {
        let is_escapable = |&(_, next): &(usize, char)| quote.is_none() || "\"\\$`".contains(next);
        let is_operator = "&|;".contains(character)
            && (word.text.is_empty() || script[start + 1..].starts_with([' ', '\n', '&', '|']));
        let (index, character) = match (quote, character) {
            (None, '\'' | '"') => {
                quote = Some(character);
                continue;
            }
            (Some(open), _) if open == character => {
                quote = None;
                continue;
            }
            (None, _) if character.is_ascii_whitespace() || is_operator => {
                words.push(std::mem::take(&mut word));
                continue;
            }
            (None | Some('"'), '\\') => characters.next_if(is_escapable).unwrap_or((start, '\\')),
            _ => (start, character),
        };
        word.push_segment(
            character.encode_utf8(&mut [0; 4]),
            start..index + character.len_utf8(),
        );
    }
    words.push(word);
    words.retain(|word| !word.text.is_empty());
    words
}
