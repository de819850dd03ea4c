use std::{fmt, path::PathBuf, str::FromStr};

use http::HeaderMap;
use shared_protocol::redact::{Redactor, find_in_command_line, find_in_url, redact_url};
use url::Url;

use super::{create_environment_redactor, is_loopback, is_variable_name};
use crate::Error;

/// The location of a server. Both `Display` and `Debug` redact credentials.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// A server at an HTTP or HTTPS URL.
    Http(Url),
    /// A child process that serves MCP on stdio.
    Stdio(CommandLine),
    /// The reference server, inside this process, over an in-memory pipe.
    #[cfg(feature = "embedded-server")]
    Embedded,
}

/// The command that starts a server. It is executed without a shell.
#[derive(Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommandLine {
    /// The executable's path, or its name on `PATH`.
    pub program: String,
    /// The arguments, excluding the program.
    pub args: Vec<String>,
    /// Added to this process's environment.
    pub env: Vec<(String, String)>,
    /// Removed from the inherited environment. `env` takes precedence.
    pub unset_env: Vec<String>,
    /// The working directory. By default, that of this process.
    pub cwd: Option<PathBuf>,
    /// Additional values to redact, which no name or pattern identifies as secret.
    pub secrets: Vec<String>,
}

impl Target {
    /// Creates a redactor for the secrets in this target, `headers` and the environment.
    pub(crate) fn create_redactor(&self, headers: &HeaderMap) -> Redactor {
        let redactor = create_environment_redactor();
        self.register_secrets(headers, &redactor);
        redactor
    }

    pub(crate) fn register_secrets(&self, headers: &HeaderMap, redactor: &Redactor) {
        match self {
            Self::Http(url) => redactor.add_secrets(&find_in_url(url.as_str())),
            Self::Stdio(command) => command.register_secrets(redactor),
            #[cfg(feature = "embedded-server")]
            Self::Embedded => {}
        }
        for (name, value) in headers {
            redactor.add_header(name, value);
        }
    }
}

impl CommandLine {
    /// Creates a command that inherits the environment and the working directory.
    pub fn new(program: &str, args: &[&str]) -> Self {
        Self {
            program: program.to_owned(),
            args: args.iter().map(ToString::to_string).collect(),
            ..Self::default()
        }
    }

    /// Joins the program and its arguments in target syntax, without redaction.
    pub(crate) fn join_words(&self) -> String {
        let words = [&self.program].into_iter().chain(&self.args);
        Vec::from_iter(words.map(|word| Self::quote_word(word))).join(" ")
    }

    /// Quotes `word` only where target parsing requires it, which is less often than a shell does.
    pub(crate) fn quote_word(word: &str) -> String {
        let is_special = |c: char| c.is_whitespace() || r#"'"\"#.contains(c);
        match word.is_empty() || word.starts_with('#') || word.contains(is_special) {
            true => format!("'{}'", word.replace('\'', r"'\''")),
            false => word.to_owned(),
        }
    }

    fn register_secrets(&self, redactor: &Redactor) {
        redactor.add_secrets(&find_in_command_line(&self.join_words()));
        for value in &self.secrets {
            redactor.add_value(value);
        }
        for (name, value) in &self.env {
            redactor.add_variable(name, value);
        }
    }
}

impl FromStr for Target {
    type Err = Error;

    /// Parses a URL, `host:port/path`, or a command line with optional leading `NAME=value` words.
    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        let is_scheme = |word: &str| word.chars().all(|c| c.is_ascii_alphabetic());
        match text.split_once("://") {
            Some((scheme, _)) if is_scheme(scheme) => parse_url(text).map(Self::Http),
            _ if is_bare_address(text) => {
                // Unencrypted HTTP is the default only on loopback.
                let is_local = is_loopback(&parse_url(&format!("http://{text}"))?);
                let scheme = if is_local { "http" } else { "https" };
                parse_url(&format!("{scheme}://{text}")).map(Self::Http)
            }
            _ => parse_command(text).map(Self::Stdio),
        }
    }
}

impl From<Url> for Target {
    fn from(url: Url) -> Self {
        Self::Http(url)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Http(url) => {
                let redactor = create_environment_redactor();
                f.write_str(&redactor.redact_values(&redact_url(url.as_str())))
            }
            Self::Stdio(command) => command.fmt(f),
            #[cfg(feature = "embedded-server")]
            Self::Embedded => f.write_str("the built-in server"),
        }
    }
}

impl fmt::Debug for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Target({self})")
    }
}

impl fmt::Display for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let redactor = create_environment_redactor();
        self.register_secrets(&redactor);
        f.write_str(&redactor.redact_command_line(&self.join_words()))
    }
}

impl fmt::Debug for CommandLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CommandLine({self})")
    }
}

fn is_bare_address(text: &str) -> bool {
    let authority = text.split(['/', '?']).next().unwrap_or_default();
    let has_port = authority.rsplit_once(':').is_some_and(|(_, port)| {
        !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit())
    });
    !text.contains(char::is_whitespace) && (has_port || authority == "localhost")
}

fn parse_url(text: &str) -> Result<Url, Error> {
    // Errors omit `text`, because credentials cannot be redacted from an unparsable URL.
    let url = Url::parse(text)
        .map_err(|error| create_target_error(format!("the URL is malformed: {error}")))?;
    match url.scheme() {
        "http" | "https" => Ok(url),
        other => Err(create_target_error(format!(
            "the URL scheme must be http or https, not {other}"
        ))),
    }
}

fn parse_command(text: &str) -> Result<CommandLine, Error> {
    // On Windows a backslash separates directories and escapes nothing.
    let text = text.replace('\\', if cfg!(windows) { r"\\" } else { r"\" });
    let words = shlex::split(&text).ok_or_else(|| {
        create_target_error("the command line has an unclosed quote or ends in a backslash")
    })?;
    let mut command = CommandLine::default();
    let mut words = words.into_iter().map(expand_home);
    command.program = loop {
        let word = words
            .next()
            .ok_or_else(|| create_target_error("the target is empty: no server URL or command"))?;
        match word.split_once('=') {
            Some((name, value)) if is_variable_name(name) => {
                command.env.push((name.to_owned(), expand_variable(value)?));
            }
            _ => break word,
        }
    };
    command.args = words.collect();
    let is_operator = |word: &&String| matches!(word.as_str(), "&&" | "||" | "|");
    if let Some(operator) = command.args.iter().find(is_operator) {
        let message = format!("`{operator}` needs a shell, but the command runs without one");
        return Err(Error::invalid_input(message).with_hint("write the command as sh -c '...'"));
    }
    Ok(command)
}

/// Expands a value that is exactly `${NAME}`, which keeps a secret out of the process list.
fn expand_variable(value: &str) -> Result<String, Error> {
    let name = value.strip_circumfix("${", '}');
    let Some(name) = name.filter(|name| is_variable_name(name)) else {
        return Ok(value.to_owned());
    };
    let message = format!("the target uses the environment variable {name}, which is not set");
    std::env::var(name).map_err(|_| Error::invalid_input(message))
}

/// Expands `~/`, which the user's shell does not expand inside a quoted command line.
fn expand_home(word: String) -> String {
    match (word.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest).to_string_lossy().into_owned(),
        _ => word,
    }
}

fn create_target_error(message: impl Into<String>) -> Error {
    Error::invalid_input(message)
        .with_hint("use a URL such as http://localhost:7071/api/mcp, or a command line in quotes")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;

    #[test]
    fn parses_urls_and_bare_addresses() {
        for (input, url) in [
            (
                " HTTP://LocalHost:7071/api/mcp\n",
                "http://localhost:7071/api/mcp",
            ),
            ("localhost:7071/api/mcp", "http://localhost:7071/api/mcp"),
            ("[::1]:80", "http://[::1]/"),
            ("example.test:8443/mcp", "https://example.test:8443/mcp"),
        ] {
            assert_eq!(
                input.parse::<Target>().unwrap(),
                Target::Http(url.parse().unwrap())
            );
        }
    }

    #[test]
    fn splits_command_line_like_a_shell() {
        let expected = CommandLine {
            program: "./my server".into(),
            args: vec!["--to".into(), "http://a.test".into()],
            env: vec![("MODE".into(), "a b".into())],
            ..CommandLine::default()
        };
        let target = "MODE='a b' './my server' --to http://a.test".parse::<Target>();
        assert_eq!(target.unwrap(), Target::Stdio(expected));
    }

    #[test]
    fn redacts_credentials_in_display() {
        for (input, expected) in [
            (
                "https://me:pw@a.test/mcp?sig=abc&v=1&fault=hang#x",
                "https://***@a.test/mcp?sig=***&v=***&fault=hang",
            ),
            (
                "https://a.test/s/0123456789abcdef0123456789abcdef/mcp",
                "https://a.test/s/***/mcp",
            ),
            (
                "TOKEN=abc serve --api-key abc --port 1",
                "serve --api-key *** --port 1",
            ),
            ("TOKEN=hunter2 serve hunter2", "serve ***"),
            (
                r#"sh -c "srv --token 'a b' -v""#,
                r"sh -c 'srv --token '\''***'\'' -v'",
            ),
        ] {
            assert_eq!(input.parse::<Target>().unwrap().to_string(), expected);
        }
    }

    #[test]
    fn reports_cause_of_invalid_target() {
        for (input, cause) in [
            ("  ", "no server"),
            ("ws://a.test", "not ws"),
            ("localhost:99999", "invalid port"),
            ("node 'a.js", "unclosed quote"),
            ("cd a && node b.js", "needs a shell"),
        ] {
            let error = input.parse::<Target>().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidInput);
            assert!(error.to_string().contains(cause), "{input}: {error}");
        }
    }
}
