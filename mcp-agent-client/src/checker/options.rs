use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use shared_protocol::Revision;
use shared_protocol::conformance::{Host, Rule};
use shared_protocol::transcript::Transcript;
use wildmatch::WildMatch;

use super::ToolArguments;

/// Selects the checks, and limits what the checker may do to the server.
#[derive(Clone)]
pub struct Options {
    /// The timeout for one request.
    pub timeout: Duration,
    /// The revisions to try. Empty means all.
    pub revisions: Vec<Revision>,
    /// The rules to report, each as an id, a section or a glob. Empty means all.
    pub only: Vec<String>,
    /// The rules to omit, in the same form.
    pub skip: Vec<String>,
    /// Globs of tools that may be called although they do not declare `readOnlyHint`.
    pub call: Vec<String>,
    /// Arguments that are tried before the generated ones.
    pub arguments: ToolArguments,
    /// Globs of tools for which a call must succeed.
    pub require_called: Vec<String>,
    /// The hosts whose restrictions are checked. The default is all.
    pub hosts: Vec<Host>,
    /// Also fetches the metadata of an authorization server on another origin, without credentials.
    pub follow_issuer: bool,
    /// Disables all tool calls.
    pub no_calls: bool,
    /// Enables the checks of the `wf_arithmetic_*` contract.
    pub arithmetic: bool,
    /// The maximum number of items of one list that are called or read.
    pub sample: usize,
    /// Called after each probe.
    pub progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    /// Receives the transcript of each connection when it closes. The transcript is not redacted, and
    /// setting this keeps all of a connection's traffic in memory.
    pub on_transcript: Option<TranscriptCallback>,
}

/// The type of [`Options::on_transcript`].
pub type TranscriptCallback = Arc<dyn Fn(Transcript) + Send + Sync>;

/// The progress of one revision. Revisions may run concurrently.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The revision that is being checked.
    pub revision: Revision,
    /// The number of probes that have run.
    pub done: usize,
    /// The number of probes in this revision.
    pub total: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            timeout: Duration::from_secs(10),
            revisions: Vec::new(),
            only: Vec::new(),
            skip: Vec::new(),
            call: Vec::new(),
            arguments: ToolArguments::default(),
            require_called: Vec::new(),
            hosts: Host::ALL.to_vec(),
            follow_issuer: false,
            no_calls: false,
            arithmetic: false,
            sample: 50,
            progress: None,
            on_transcript: None,
        }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("timeout", &self.timeout)
            .field("revisions", &self.revisions)
            .field("only", &self.only)
            .field("skip", &self.skip)
            .finish_non_exhaustive()
    }
}

impl Options {
    /// Whether `only`, `skip` and `hosts` include `rule` in the report.
    pub fn is_selected(&self, rule: &Rule) -> bool {
        let is_in =
            |selectors: &[String]| selectors.iter().any(|selector| is_match(selector, rule));
        (self.only.is_empty() || is_in(&self.only))
            && !is_in(&self.skip)
            && rule.is_relevant_to(&self.hosts)
    }

    /// Whether the checker may call `tool`.
    pub(super) fn is_callable(&self, tool: &str, is_read_only: bool) -> bool {
        let is_match = |glob: &String| WildMatch::new(glob).matches(tool);
        !self.no_calls && (is_read_only || self.call.iter().any(is_match))
    }
}

fn is_match(selector: &str, rule: &Rule) -> bool {
    selector.trim_end_matches('/') == rule.get_section()
        || WildMatch::new(selector).matches(rule.id)
}

#[cfg(test)]
mod tests {
    use shared_protocol::conformance::rules::{http, session};

    use super::*;

    #[test]
    fn selects_rules_by_id_section_or_glob() {
        let options = Options {
            only: vec!["http".into(), "*/ended".into()],
            skip: vec!["http/origin".into()],
            ..Options::default()
        };
        let rules = [
            &http::ORIGIN_STATUS,
            &session::TERMINATED,
            &http::ORIGIN,
            &session::DELETE,
        ];
        assert_eq!(
            rules.map(|rule| options.is_selected(rule)),
            [true, true, false, false]
        );
    }
}
