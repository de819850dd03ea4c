//! Decides which values may be sent to a tool without the user's consent.

use serde_json::Value;

use super::words::{Words, is_listed};

/// Verbs that change data or run a program.
const MUTATING_VERBS: &str = "add alter append apply cancel chmod clear close copy create delete \
    deploy destroy disable drop edit enable erase exec execute flush flushall grant insert install \
    kill merge move mv patch post prune publish purge push put reboot remove rename replace reset \
    restart revoke rm send set shutdown stop sudo terminate truncate uninstall unlink update upload \
    upsert wipe write";
pub(super) const READING_VERBS: &str = "get list search find read describe show lookup count \
    fetch view inspect calculate compute explain";
/// Some tools declare `readOnlyHint` although they write files.
const FILE_WRITING_VERBS: &str = "save export write screenshot download";
pub(super) const DELETING_VERBS: &str =
    "delete remove destroy drop purge prune erase wipe truncate kill";

pub(super) const CREATING_VERBS: &str = "create add new register place open insert start submit \
    post make reserve checkout borrow lend schedule book log record issue";
/// Verbs that replace or discard data, although they do not say "delete".
const OVERWRITING_VERBS: &str = "write overwrite replace clear reset flush cancel revoke move \
    rename merge stop terminate shutdown unlink uninstall rm";

/// Which of a server's values a run may send back to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Policy {
    /// A few values of each kind, and only to a tool that reads. They include paths.
    #[default]
    Check,
    /// Many values, to any tool that is not destructive. A path must come from the user.
    Fuzz,
}

/// Which values a tool may receive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    /// Values that may denote existing data.
    Read,
    /// Synthetic values, the ids of entities that this run created, and what the [`Policy`] adds.
    Write,
}

impl Access {
    /// A tool without annotations reads if its name has a reading verb, and no other verb or conjunction.
    pub(crate) fn from_definition(tool: &Value) -> Self {
        let name = Words::new(tool["name"].as_str().unwrap_or_default());
        let annotations = &tool["annotations"];
        let has_reading_verb = name
            .0
            .iter()
            .take(2)
            .any(|word| is_listed(word, READING_VERBS));
        let is_reader = annotations["readOnlyHint"].as_bool().unwrap_or_else(|| {
            annotations["destructiveHint"] != true
                && has_reading_verb
                && !name.has_any(MUTATING_VERBS)
                && !name.has_any("and or then")
        });
        let writes_files = !has_reading_verb && name.has_any(FILE_WRITING_VERBS);
        match is_reader && !writes_files && !name.has_any(DELETING_VERBS) {
            true => Self::Read,
            false => Self::Write,
        }
    }
}

/// Whether the name of a tool says that it discards data, so that it gets no id of the user's entities.
pub(crate) fn is_destructive(tool: &Value) -> bool {
    let name = Words::new(tool["name"].as_str().unwrap_or_default());
    let may_overwrite = tool["annotations"]["destructiveHint"] != false;
    Access::from_definition(tool) == Access::Write
        && (name.has_any(DELETING_VERBS) || may_overwrite && name.has_any(OVERWRITING_VERBS))
}

/// Whether the name of a tool that may write has a verb that creates an entity.
pub(crate) fn is_creator(tool: &Value) -> bool {
    let name = Words::new(tool["name"].as_str().unwrap_or_default());
    let is_verb = |word: &String| is_listed(word, CREATING_VERBS);
    let has_verb =
        name.0.first().is_some_and(is_verb) || name.has_any("create add insert register");
    has_verb && Access::from_definition(tool) == Access::Write && !is_destructive(tool)
}

/// Returns a sort key under which creation is first and destruction last.
pub(crate) fn get_call_order(tool: &Value) -> u8 {
    let name = Words::new(tool["name"].as_str().unwrap_or_default());
    match Access::from_definition(tool) {
        Access::Read => u8::from(!name.has_any(READING_VERBS)),
        Access::Write if is_destructive(tool) => 4,
        Access::Write => 3 - u8::from(is_creator(tool)),
    }
}

/// Whether `value`, in a member called `name`, has no address, path, command or large number.
pub(super) fn is_inert_value(value: &Value, name: &str) -> bool {
    let is_location = || {
        Words::new(name).ends_with_any(
            "path file filename dir directory folder url uri host command cmd script sql",
        )
    };
    match value {
        Value::String(text) => !is_location() && is_inert_text(text),
        Value::Number(number) => number.as_f64() <= Some(10_000.0),
        Value::Array(items) => items.iter().all(|item| is_inert_value(item, name)),
        Value::Object(members) => members
            .iter()
            .all(|(name, member)| is_inert_value(member, name)),
        Value::Bool(_) | Value::Null => true,
    }
}

/// Whether `text` has no address, path or command.
pub(super) fn is_inert_text(text: &str) -> bool {
    !has_resolvable_host(text) && !is_path_like(text) && !is_command_like(text)
}

/// Whether `text` could be a command that changes data, or has shell or markup syntax.
pub(super) fn is_command_like(text: &str) -> bool {
    text.contains([';', '|', '&', '`', '<', '>'])
        || text.contains("$(")
        || Words::new(text).has_any(MUTATING_VERBS)
}

/// Whether `choice`, an `enum` value of the property `name`, selects an action that changes data.
pub(super) fn is_mutating_choice(choice: &Value, name: &Words) -> bool {
    name.ends_with_any("action operation op command cmd method mode verb")
        && choice.as_str().is_some_and(is_command_like)
}

/// Whether the `enum` value `choice` is a network address. Another dotted name, such as `user.created`, is not.
pub(super) fn is_network_choice(choice: &Value, name: &Words) -> bool {
    let is_address = |text: &str| {
        text.contains("://") || name.has_any("url uri endpoint host hostname domain server ip")
    };
    (choice.as_str()).is_some_and(|text| is_address(text) && has_resolvable_host(text))
}

/// Whether `text` contains a URL, a host name or an IP address that is not reserved. A file name
/// such as `README.md` is also a valid host name.
pub(super) fn has_resolvable_host(text: &str) -> bool {
    let is_delimiter = |character: char| !(character.is_alphanumeric() || ".-".contains(character));
    let is_reserved = |token: &str| token.ends_with(".invalid") || token.starts_with("192.0.2.");
    let is_host = |token: &str| {
        let token = token.trim_matches('.').to_lowercase();
        let is_domain = token.rsplit_once('.').is_some_and(|(_, last_label)| {
            last_label.len() >= 2 && last_label.starts_with(char::is_alphabetic)
        });
        let is_address = token.parse::<std::net::Ipv4Addr>().is_ok();
        (is_domain || is_address || token == "localhost") && !is_reserved(&token)
    };
    let has_authority = text.split("://").skip(1).any(|rest| {
        let authority = rest.split(['/', '?', '#', ' ']).next().unwrap_or_default();
        !is_reserved(authority)
    });
    let is_ipv6 = text.parse::<std::net::Ipv6Addr>().is_ok() && !text.starts_with("2001:db8:");
    has_authority || is_ipv6 || text.split(is_delimiter).any(is_host)
}

/// Whether `text` is an absolute path, or is relative to the home, working or parent directory.
pub(super) fn is_path_like(text: &str) -> bool {
    text.starts_with(['/', '\\', '~', '.']) || text.contains("..") || has_drive_prefix(text)
}

pub(super) fn is_absolute_path(text: &str) -> bool {
    text.starts_with('/') || has_drive_prefix(text)
}

pub(super) fn has_drive_prefix(text: &str) -> bool {
    matches!(text.as_bytes(), [drive, b':', b'\\' | b'/', ..] if drive.is_ascii_alphabetic())
}

/// Whether `path` is a system path, is hidden, or may contain credentials.
pub(super) fn is_sensitive_path(path: &str) -> bool {
    let mut segments = path
        .split(['/', '\\'])
        .filter(|segment| !segment.is_empty());
    let is_system_directory =
        |first| is_listed(first, "bin boot dev etc lib proc run sbin sys usr");
    let is_hidden = |segment: &str| segment.starts_with('.') && segment != ".";
    path.starts_with('/') && segments.clone().next().is_none_or(is_system_directory)
        || segments.any(is_hidden)
        || Words::new(path).has_any("secret credential password token key pem rsa ed25519 env")
}

/// Whether `uri` has an application's own scheme or `file`, so that it denotes no network host.
pub(crate) fn is_local_uri(uri: &str) -> bool {
    const NETWORK_SCHEMES: &str = "http https ws wss ftp ftps sftp ssh git smb ldap s3 gs redis \
        postgres postgresql mysql mongodb amqp mqtt tcp udp mailto \
        rediss bolt neo4j amqps ldaps rtsp";
    url::Url::parse(uri).is_ok_and(|url| {
        let has_network_scheme = url
            .scheme()
            .split('+')
            .any(|part| is_listed(part, NETWORK_SCHEMES));
        // A nested URL, as in `jdbc:postgresql://host`, has no host of its own.
        let is_nested = uri.matches("://").count() > usize::from(url.has_authority());
        !has_network_scheme
            && !is_nested
            && !url.host_str().is_some_and(has_resolvable_host)
            && (url.scheme() != "file" || !is_sensitive_path(url.path()))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn accepts_only_uris_without_a_network_host() {
        let uris = [
            "notes://today",
            "urn:item:7",
            "jdbc:postgresql://db.example.com/a",
            "bolt://db",
        ];
        assert_eq!(uris.map(is_local_uri), [true, true, false, false]);
    }

    #[test]
    fn treats_a_path_in_any_hidden_directory_as_sensitive() {
        let paths = [
            "./docs/a.md",
            "/home/u/.m2/settings.xml",
            "../a.md",
            "/etc/hosts",
        ];
        assert_eq!(paths.map(is_sensitive_path), [false, true, true, true]);
    }

    #[test]
    fn treats_an_unannotated_converter_as_a_writer() {
        assert_eq!(
            Access::from_definition(&json!({"name": "convert_image"})),
            Access::Write
        );
    }
}
