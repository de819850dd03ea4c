//! What an OAuth scenario adds to a run: a home directory, a browser, and the OAuth client rules.

mod browser;
mod environment;
mod traffic;
mod validators;

use std::io;

use mcp_arithmetic_server::layers::{Layer, Record};
use shared_protocol::conformance::finding::Violation;
use shared_protocol::conformance::rules::client_oauth::{REFRESH_GRANT, TOKEN_REFRESHED};
use shared_protocol::conformance::rules::oauth_scenarios::SIGN_IN;
use shared_protocol::{Revision, Transport};
use tempfile::TempDir;

use super::backend::Backend;
use super::run::{ClientRun, Runner};
use super::setup::RevisionFamily;
use crate::report::{Check, Status};
use crate::{Error, ErrorKind};
use browser::Browser;
use environment::{CREDENTIAL_VARIABLES, list_home_variables};
use traffic::{ExchangeKind, OAuthExchange, OAuthTraffic};
use validators::{describe_sign_in, validate_exchanges};

/// The OAuth state of one run. Dropping it deletes the credentials that the client has stored.
pub(super) struct OAuthHarness {
    traffic: OAuthTraffic,
    variables: Vec<(String, String)>,
    _browser: Browser,
    _directory: TempDir,
}

impl OAuthHarness {
    pub(super) fn start(runner: Runner<'_>) -> Result<Self, Error> {
        if runner.transport != Transport::Http
            || matches!(runner.options.backend, Backend::Server(..))
        {
            let message = "the OAuth scenarios require {url}, and the reference server or a mock";
            return Err(Error::invalid_input(message));
        }
        Self::create_files().map_err(|cause| {
            let message = format!("could not create a home directory for the client: {cause}");
            Error::new(ErrorKind::Unreachable, message).with_source(cause)
        })
    }

    /// Creates the layer that observes the client.
    pub(super) fn create_layer(&self) -> Layer {
        self.traffic.create_layer()
    }

    /// Removes the user's credentials from the `inherited` variables, and adds those of this run.
    pub(super) fn isolate_environment(&self, inherited: &mut Vec<(String, String)>) {
        inherited.retain(|(name, _)| !CREDENTIAL_VARIABLES.contains(&name.as_str()));
        inherited.extend(self.variables.iter().cloned());
    }

    /// Adds the verdicts of the OAuth client rules to `run`.
    pub(super) fn validate_run(self, run: &mut ClientRun) {
        // A client can start its sign-in before its first MCP request.
        let revision = run.find_revision().unwrap_or(match run.setup.family {
            RevisionFamily::Handshake => Revision::LATEST_WITH_HANDSHAKE,
            RevisionFamily::Stateless => Revision::LATEST,
        });
        let scenario = run.setup.scenario.rule;
        let exchanges = self.traffic.take_exchanges();
        let validation = validate_exchanges(scenario, &exchanges);
        // A client that fails before it has exercised the scenario still fails the scenario.
        let has_succeeded = run.status.is_some_and(|status| status.success());
        run.skip_reason = validation.skip_reason.filter(|_| has_succeeded);
        run.sign_in_state = (*scenario == SIGN_IN).then(|| describe_sign_in(&exchanges));
        // Unlike the server's own secrets, a verifier has no prefix that identifies it in the output.
        for verifier in exchanges.iter().filter_map(|item| item.verifier.as_ref()) {
            run.redactor.add_value(verifier);
        }
        let output = run.stdout.iter_mut().chain([&mut run.stderr]);
        for text in output.chain(&mut run.error_line) {
            *text = run.redactor.redact_values(text);
        }
        (run.passed_rules).extend(validation.passed_rules.iter().map(|rule| (*rule, revision)));
        for (rule, index, finding) in validation.violations {
            if rule.get_level(revision).is_some()
                && let Some(record) = find_record(&mut run.records, &exchanges, index)
            {
                (record.findings).push(Violation::new(rule, revision, finding));
            }
        }
    }

    fn create_files() -> io::Result<Self> {
        let directory = TempDir::with_prefix("mcp-check-client-")?;
        let home = directory.path().join("home");
        std::fs::create_dir(&home)?;
        let browser = Browser::start(directory.path().join("bin"))?;
        let home_variables = list_home_variables(&home).into_iter();
        let variables = (home_variables.map(|(name, path)| (name, path.into_os_string())))
            .chain(browser.list_variables()?.into_iter().filter(|_| cfg!(unix)))
            .map(|(name, value)| (name.to_owned(), value.to_string_lossy().into_owned()));
        Ok(Self {
            traffic: OAuthTraffic::default(),
            variables: variables.collect(),
            _browser: browser,
            _directory: directory,
        })
    }
}

/// A client that never refreshes breaks no clause, but interrupts its user at every expiry.
pub(super) fn escalate_missing_refresh(check: &mut Check) {
    if [REFRESH_GRANT.id, TOKEN_REFRESHED.id].contains(&check.id) && check.status == Status::Warn {
        check.status = Status::Fail;
    }
}

/// Returns the record of the exchange at `index`. If the recorder has evicted records, returns a
/// later one, so that the violation is still reported.
fn find_record<'a>(
    records: &'a mut [Record],
    exchanges: &[OAuthExchange],
    index: usize,
) -> Option<&'a mut Record> {
    let key = exchanges.get(index).map(|item| (&item.path, item.status))?;
    let is_rejection = matches!(exchanges[index].kind, ExchangeKind::Rejection);
    let earlier = exchanges[..index].iter();
    let earlier_count = earlier
        .filter(|item| (&item.path, item.status) == key)
        .count();
    let is_match = |record: &Record| {
        record.http.as_ref().is_some_and(|http| {
            let has_token =
                || (http.request_headers.iter()).any(|(name, _)| name == "authorization");
            http.url.starts_with(key.0)
                && http.status == Some(key.1)
                && (!is_rejection || has_token())
        })
    };
    let mut positions = (0..records.len()).filter(|position| is_match(&records[*position]));
    let position = positions
        .nth(earlier_count)
        .or(records.len().checked_sub(1))?;
    records.get_mut(position)
}
