//! The shell command that reproduces a finding, with `${NAME}` in place of each secret.

use std::{fmt, ops::Range, time::Duration};

use shared_protocol::redact::{Secret, find_in_command_line, find_in_url, merge_secrets};

use super::command_words::CommandWords;
use super::connection::ConnectionArgs;
use crate::transport::{Target, is_variable_name, read_environment};

/// Variables that every shell sets, and that therefore cannot be placeholders.
const SHELL_VARIABLES: [&str; 6] = ["HOME", "LANG", "PATH", "PWD", "SHELL", "USER"];

#[derive(Clone)]
pub(super) struct ReproduceCommand {
    /// Quoted for a POSIX shell.
    words: Vec<String>,
    /// The words after the `--` separator, quoted likewise.
    trailing_words: Vec<String>,
    /// Names and values of the environment variables and the generated placeholders.
    variables: Vec<(String, String)>,
    /// The variables that the user must export before running the command.
    pub unset_variables: Vec<String>,
}

impl ReproduceCommand {
    pub(super) fn new(subcommand: &str) -> Self {
        let mut variables: Vec<_> = read_environment().collect();
        variables.sort();
        Self {
            words: vec!["mcp-agent".to_owned(), subcommand.to_owned()],
            trailing_words: Vec::new(),
            variables,
            unset_variables: Vec::new(),
        }
    }

    /// Quotes and appends `words`, which must contain no secret.
    pub(super) fn push_words(&mut self, words: impl IntoIterator<Item = impl AsRef<str>>) {
        self.words
            .extend(words.into_iter().map(|word| quote_word(word.as_ref())));
    }

    /// Appends `flag` and `value`, which must contain no secret but may start with a hyphen.
    pub(super) fn push_option(&mut self, flag: &str, value: &str) {
        match value.starts_with('-') {
            true => self.push_words([format!("{flag}={value}")]),
            false => self.push_words([flag, value]),
        }
    }

    /// Appends the config file, the headers and the OAuth options of `connection`.
    pub(super) fn push_connection(&mut self, connection: &ConnectionArgs) {
        if let Some(config) = &connection.config {
            self.push_option("--config", &config.to_string_lossy());
        }
        let headers = connection.headers.iter();
        for (name, value) in headers.filter_map(|header| header.split_once([':', '='])) {
            self.push_header(name.trim(), value.trim());
        }
        self.push_words(connection.oauth.to_words());
    }

    /// Appends `flag` and `duration`, if `duration` is set.
    pub(super) fn push_duration(&mut self, flag: &str, duration: Option<Duration>) {
        if let Some(duration) = duration {
            self.push_words([flag, &humantime::format_duration(duration).to_string()]);
        }
    }

    /// Inserts `flag` directly after the subcommand.
    pub(super) fn insert_flag(&mut self, flag: &str) {
        self.words.insert(2, flag.to_owned());
    }

    /// Appends `text`, the argument that named `target`, with shell variables in place of secrets.
    pub(super) fn push_target(&mut self, text: &str, target: &Target) {
        let word = self.quote_target(text, target);
        self.words.push(word);
    }

    /// Sets the words after `--`, which named `target`, with shell variables in place of secrets.
    pub(super) fn set_trailing_target(&mut self, words: CommandWords, target: &Target) {
        if let Some(text) = words.get_whole_target() {
            self.trailing_words = vec![self.quote_target(text, target)];
            return;
        }
        let secrets = find_target_secrets(&words.join_words(), target);
        let mut secrets_by_word = vec![Vec::new(); words.0.len()];
        for Secret { range, name, .. } in &secrets {
            for (parts, part) in secrets_by_word.iter_mut().zip(words.split_range(range)) {
                parts.extend(part.map(|range| (range, name.clone())));
            }
        }
        self.trailing_words = (words.0.iter().zip(secrets_by_word))
            .map(|(word, secrets)| self.quote_with_variables(word, secrets))
            .collect();
    }

    fn quote_target(&mut self, text: &str, target: &Target) -> String {
        let secrets = find_target_secrets(text, target).into_iter();
        let secrets = secrets.map(|Secret { range, name, .. }| (range, name));
        self.quote_with_variables(text, secrets.collect())
    }

    /// Quotes `text`, with a shell variable in place of each of the sorted and named `secrets`.
    fn quote_with_variables(&mut self, text: &str, secrets: Vec<(Range<usize>, String)>) -> String {
        if secrets.is_empty() {
            return quote_word(text);
        }
        let escape_for_shell = |text: &str| {
            let escapes = [("\\", r"\\"), ("\"", r#"\""#), ("$", r"\$"), ("`", r"\`")];
            (escapes.iter()).fold(text.to_owned(), |text, (from, to)| text.replace(from, to))
        };
        let (mut word, mut position) = (String::new(), 0);
        for (range, name) in secrets {
            let variable = self.choose_variable(&name, &text[range.clone()]);
            word += &escape_for_shell(&text[position..range.start.max(position)]);
            word += &format!("${{{variable}}}");
            position = range.end;
        }
        format!("\"{word}{}\"", escape_for_shell(&text[position..]))
    }

    /// Appends a `--header` with a `${NAME}` placeholder, which `mcp-agent` expands.
    pub(super) fn push_header(&mut self, name: &str, value: &str) {
        let is_exported = |value: &str| self.find_variable(value).is_some();
        let (scheme, credentials) = match value.split_once(' ') {
            Some((scheme, rest))
                if ["bearer", "basic"].contains(&scheme.to_lowercase().as_str())
                    && (is_exported(rest) || is_variable_reference(rest)) =>
            {
                (&value[..=scheme.len()], rest)
            }
            _ => ("", value),
        };
        let placeholder = match is_variable_reference(credentials) {
            true => credentials.to_owned(),
            false => format!("${{{}}}", self.choose_variable(name, credentials)),
        };
        self.push_words(["--header", &format!("{name}: {scheme}{placeholder}")]);
    }

    /// Returns a variable name for `value`, preferring an exported one so that the command runs unmodified.
    fn choose_variable(&mut self, name: &str, value: &str) -> String {
        if let Some(variable) = self.find_variable(value) {
            return variable.to_owned();
        }
        let name = name.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
        let name = name
            .to_ascii_uppercase()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let base = match name.as_str() {
            "" => "SECRET",
            "PWD" => "PASSWORD",
            name => name,
        };
        let is_free = |name: &String| {
            !SHELL_VARIABLES.contains(&name.as_str())
                && self.variables.iter().all(|(existing, _)| existing != name)
        };
        let numbered = (2..).map(|number| format!("{base}_{number}"));
        let name = [base.to_owned()].into_iter().chain(numbered).find(is_free);
        let name = name.expect("there are finitely many variables");
        self.unset_variables.push(name.clone());
        self.variables.push((name.clone(), value.to_owned()));
        name
    }

    /// Finds a variable set to `value`. Short values such as `1` are ignored, since they match by coincidence.
    fn find_variable(&self, value: &str) -> Option<&str> {
        const MIN_VALUE_LENGTH: usize = 6;
        let is_match = |(name, other): &&(String, String)| {
            other == value && value.len() >= MIN_VALUE_LENGTH && is_variable_name(name)
        };
        let (name, _) = self.variables.iter().find(is_match)?;
        Some(name)
    }
}

impl fmt::Display for ReproduceCommand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words.join(" "))?;
        match self.trailing_words.is_empty() {
            true => Ok(()),
            false => write!(f, " -- {}", self.trailing_words.join(" ")),
        }
    }
}

fn quote_word(word: &str) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    quoter.quote(word).expect("NUL is allowed").into_owned()
}

/// Returns the secrets in `text`, the argument that named `target`, sorted by position.
fn find_target_secrets(text: &str, target: &Target) -> Vec<Secret> {
    let mut secrets = match target {
        Target::Http(_) => find_in_url(text),
        _ => find_in_command_line(text),
    };
    let redactor = target.create_redactor(&Default::default());
    secrets.extend(redactor.find_values(text));
    merge_secrets(text, secrets)
}

fn is_variable_reference(text: &str) -> bool {
    let name = text
        .strip_prefix("${")
        .and_then(|rest| rest.strip_suffix('}'));
    name.is_some_and(|name| is_variable_name(name.strip_prefix("env:").unwrap_or(name)))
}
