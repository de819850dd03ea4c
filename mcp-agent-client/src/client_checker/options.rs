//! Options for checking a client, and the placeholders in its command.

use std::num::NonZeroUsize;
use std::time::Duration;

use shared_protocol::Transport;
use shared_protocol::conformance::{Rule, rules};

use super::backend::Backend;
use super::scenarios::is_rule_disabled;
use crate::transport::CommandLine;
use crate::{Error, checker};

/// Placeholder for the server URL in the client's arguments and environment.
pub const URL_PLACEHOLDER: &str = "{url}";
/// Placeholder for the path of an executable that serves stdio and needs no arguments.
pub const COMMAND_PLACEHOLDER: &str = "{command}";

/// Options for [`check_client`](super::check_client).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClientCheckOptions {
    /// Only `only`, `skip`, `progress` and `timeout` are used. `timeout` limits one run of the client.
    pub checker: checker::Options,
    /// The maximum number of concurrent client processes.
    pub jobs: NonZeroUsize,
    /// The client's own request timeout. If `None`, the scenarios in which the server never responds
    /// are omitted, because a long timeout is indistinguishable from none.
    pub request_timeout: Option<Duration>,
    /// The server behind the scenarios.
    pub backend: Backend,
    /// The command line that serves [`backend`](Self::backend). Findings show it with their scenario's flags.
    pub server_command: String,
    /// A program that passes its further arguments to [`run_relay`](super::run_relay).
    /// [`COMMAND_PLACEHOLDER`] requires it.
    pub relay_command: Option<CommandLine>,
    /// Runs the OAuth scenarios instead of the others. Each run then has a temporary home directory,
    /// and a `BROWSER` that completes the sign-in. Requires [`URL_PLACEHOLDER`].
    pub oauth: bool,
}

impl Default for ClientCheckOptions {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        Self {
            checker: checker::Options {
                timeout: Duration::from_secs(30),
                ..checker::Options::default()
            },
            // Runs are mostly idle, so oversubscribe the cores.
            jobs: cores.saturating_add(4),
            request_timeout: None,
            backend: Backend::Reference,
            server_command: "mcp-arithmetic-server".to_owned(),
            relay_command: None,
            oauth: false,
        }
    }
}

impl ClientCheckOptions {
    /// Whether these options include `rule` in the report.
    pub fn includes_rule(&self, rule: &Rule) -> bool {
        self.checker.is_selected(rule)
            && self.is_mode_applicable(rule)
            && !is_rule_disabled(rule, self)
    }

    /// Whether [`oauth`](Self::oauth) has the value that `rule` requires.
    pub fn is_mode_applicable(&self, rule: &Rule) -> bool {
        let is_general =
            rules::client::RULES.contains(&rule) || *rule == rules::scenarios::CLEAN_EXIT;
        let is_oauth = [rules::oauth_scenarios::RULES, rules::client_oauth::RULES]
            .iter()
            .any(|table| table.contains(&rule));
        is_general || is_oauth == self.oauth
    }

    /// Whether `skip` excludes `rule`, regardless of `only`.
    pub(super) fn is_skipped(&self, rule: &Rule) -> bool {
        let selection = checker::Options {
            skip: self.checker.skip.clone(),
            ..checker::Options::default()
        };
        !selection.is_selected(rule)
    }
}

/// Returns the transport that the placeholder in the arguments or the environment of `client` selects.
pub fn detect_transport(client: &CommandLine) -> Result<Transport, Error> {
    let has_placeholder = |placeholder| {
        let values = client.env.iter().map(|(_, value)| value);
        (client.args.iter().chain(values)).any(|word| word.contains(placeholder))
    };
    let problem = match [URL_PLACEHOLDER, COMMAND_PLACEHOLDER].map(has_placeholder) {
        [true, false] => return Ok(Transport::Http),
        [false, true] => return Ok(Transport::Stdio),
        [true, true] => ", but not both",
        [false, false] => "",
    };
    Err(Error::invalid_input(format!(
        "the client command must contain {URL_PLACEHOLDER} or {COMMAND_PLACEHOLDER}{problem}"
    )))
}
