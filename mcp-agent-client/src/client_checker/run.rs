//! Runs the client once against one scenario's server.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use http::HeaderMap;
use mcp_arithmetic_server::layers::{Layers, Record, Recorder};
use parking_lot::Mutex;
use shared_protocol::conformance::{Level, Rule};
use shared_protocol::mcp::method;
use shared_protocol::redact::Redactor;
use shared_protocol::{Revision, Transport};
use tokio::time::timeout;

use super::backend::Backend;
use super::endpoint::{Endpoint, find_exit_delay};
use super::oauth::OAuthHarness;
use super::options::ClientCheckOptions;
use super::scenarios::ServerOption;
use super::setup::{RevisionFamily, ServerSetup};
use super::traffic::{Traffic, create_observer};
use crate::Error;
use crate::checker::Progress;
use crate::text::truncate_text;
use crate::transport::{
    CommandLine, LineReader, StdioTransport, Target, is_toolkit_variable, read_environment,
};

const MAX_STDOUT_LINES: usize = 20;
const MAX_LINE_CHARS: usize = 4096;
const STDERR_EXCERPT_BYTES: usize = 640;

pub(super) struct ClientRun {
    pub setup: ServerSetup,
    /// The command line that starts an equivalent server.
    pub server_command: String,
    /// `None` if the client timed out.
    pub status: Option<ExitStatus>,
    pub time_limit: Duration,
    /// The last non-blank lines.
    pub stdout: Vec<String>,
    pub stderr: String,
    /// The line of stderr that names an uncaught exception.
    pub error_line: Option<String>,
    pub records: Vec<Record>,
    pub traffic: Traffic,
    /// Redacts the client's secrets, which are unknown to the recorder.
    pub redactor: Redactor,
    pub passed_rules: Vec<(&'static Rule, Revision)>,
    /// Ids of the violated MUST rules, excluding skipped ones.
    pub violated_rules: BTreeSet<&'static str>,
    /// Why the run did not exercise its scenario, although its layers were triggered.
    pub skip_reason: Option<&'static str>,
    /// How far the client got in the OAuth sign-in scenario.
    pub sign_in_state: Option<&'static str>,
}

/// What the runs of one check have in common.
#[derive(Clone, Copy)]
pub(super) struct Runner<'a> {
    pub client: &'a CommandLine,
    pub transport: Transport,
    pub options: &'a ClientCheckOptions,
}

impl Runner<'_> {
    /// Returns the runs in the order of `setups`.
    pub(super) async fn run_concurrently(
        self,
        setups: Vec<ServerSetup>,
    ) -> Result<Vec<ClientRun>, Error> {
        let total = setups.len();
        let runs = (setups.into_iter().enumerate()).map(|(index, setup)| async move {
            Ok::<_, Error>((index, self.run_client(setup).await?))
        });
        let mut runs = stream::iter(runs).buffer_unordered(self.options.jobs.get());
        let mut finished = BTreeMap::new();
        while let Some((index, run)) = runs.try_next().await? {
            finished.insert(index, run);
            if let Some(progress) = &self.options.checker.progress {
                progress(Progress {
                    revision: Revision::LATEST,
                    done: finished.len(),
                    total,
                });
            }
        }
        Ok(finished.into_values().collect())
    }

    /// Runs the client to completion against a new server.
    pub(super) async fn run_client(self, setup: ServerSetup) -> Result<ClientRun, Error> {
        let (transport, options) = (self.transport, self.options);
        let recorder = Recorder::default();
        let traffic = Arc::new(Mutex::default());
        let mut layers =
            (Layers::default().record(recorder.clone())).with(create_observer(traffic.clone()));
        let oauth = options
            .oauth
            .then(|| OAuthHarness::start(self))
            .transpose()?;
        if let Some(oauth) = &oauth {
            layers = layers.with(oauth.create_layer());
        }
        let mut endpoint = Endpoint::start(&setup, layers, transport, options).await?;

        let withholds_reply = setup.scenario.awaits_timeout || setup.scenario.loses_reply;
        let request_timeout = options.request_timeout.filter(|_| withholds_reply);
        let server_silence = find_exit_delay(&setup, transport, options).or(request_timeout);
        let time_limit = options.checker.timeout + server_silence.unwrap_or_default();
        let target = Target::Stdio(build_client_command(self.client, &endpoint, oauth.as_ref()));
        let StdioTransport {
            writer,
            mut reader,
            mut process,
        } = StdioTransport::start(&target, None)
            .map_err(|error| error.with_hint("check that the client is installed and on PATH"))?;
        drop(writer);
        let mut stdout = VecDeque::new();
        let mut status = None;
        let wait_for_exit = async {
            status = process.wait().await;
            endpoint.drain_connections().await;
            // Background processes would keep the stdout pipe open.
            process.stop().await;
        };
        let completion =
            async { tokio::join!(wait_for_exit, read_last_lines(&mut reader, &mut stdout)) };
        timeout(time_limit, completion).await.ok();
        let stderr = process.format_stderr();
        let error_line = process.stderr_tail().find_error_line(STDERR_EXCERPT_BYTES);
        drop(process);
        endpoint.stop().await;

        let redactor = target.create_redactor(&HeaderMap::new());
        if let Backend::Server(server, settings) = &options.backend {
            server.register_secrets(&settings.headers, &redactor);
        }
        recorder.conclude();
        let mut run = ClientRun {
            server_command: setup.format_server_command(transport, options),
            setup,
            traffic: traffic.lock().clone(),
            status,
            time_limit,
            stdout: stdout.iter().map(|line| redactor.redact(line)).collect(),
            stderr,
            error_line,
            records: recorder.records(),
            redactor,
            passed_rules: recorder.list_passed_rules(),
            violated_rules: BTreeSet::new(),
            skip_reason: None,
            sign_in_state: None,
        };
        if let Some(oauth) = oauth {
            oauth.validate_run(&mut run);
        }
        run.violated_rules = list_must_violations(&run.records, options);
        Ok(run)
    }
}

impl ClientRun {
    /// Whether the client met the behavior that its scenario is about.
    pub(super) fn has_exercised_scenario(&self) -> bool {
        let (scenario, records) = (self.setup.scenario, &self.records);
        let was_triggered = |layer| records.iter().any(|record| record.layers.contains(&layer));
        let was_evaluated = |rule: &Rule| {
            let mut violations = records.iter().flat_map(|record| &record.findings);
            violations.any(|violation| violation.rule == rule)
                || self.passed_rules.iter().any(|(passed, _)| *passed == rule)
        };
        // A real server may respond with another revision than the one that the proxy requests.
        let was_offered = |option: &ServerOption| match option {
            ServerOption::Only(revision) => records
                .iter()
                .any(|record| record.revision == Some(*revision)),
            _ => true,
        };
        scenario.list_layer_names().all(was_triggered)
            && scenario.exercised_rule.is_none_or(was_evaluated)
            && scenario.options.iter().all(was_offered)
    }

    /// Returns the record of the request with this `index` in the traffic.
    pub(super) fn find_record(&self, index: usize) -> Option<&Record> {
        let operation = &self.traffic.requests.get(index)?.operation;
        let has_operation = |record: &&Record| match record.summary.split_once(' ') {
            Some((method, name)) => {
                method == operation.method
                    && operation.tool.as_ref().is_none_or(|tool| tool == name)
            }
            None => record.summary == operation.method,
        };
        // The recorder evicts its oldest records, so the position is counted from the end.
        let requests = self.traffic.filter_requests(operation);
        let later_count = requests.filter(|(other, _)| *other > index).count();
        self.records
            .iter()
            .filter(has_operation)
            .nth_back(later_count)
    }

    /// Returns the last revision of the run's family that the client used.
    pub(super) fn find_revision(&self) -> Option<Revision> {
        let family = self.setup.family;
        let determines_revision = |record: &&Record| {
            family == RevisionFamily::Stateless || record.summary == method::INITIALIZE
        };
        let records = self.records.iter().filter(determines_revision);
        let mut revisions = records.filter_map(|record| record.revision);
        revisions.rfind(|revision| family.contains_revision(*revision))
    }
}

fn list_must_violations(
    records: &[Record],
    options: &ClientCheckOptions,
) -> BTreeSet<&'static str> {
    let mut violations = Vec::from_iter(records.iter().flat_map(|record| &record.findings));
    violations.retain(|violation| {
        let rule = violation.rule;
        rule.get_level(violation.revision) == Some(Level::Must) && !options.is_skipped(rule)
    });
    BTreeSet::from_iter(violations.iter().map(|violation| violation.rule.id))
}

fn build_client_command(
    client: &CommandLine,
    endpoint: &Endpoint,
    oauth: Option<&OAuthHarness>,
) -> CommandLine {
    let mut client = client.clone();
    let values = client.env.iter_mut().map(|(_, value)| value);
    for word in client.args.iter_mut().chain(values) {
        *word = endpoint.replace_placeholder(word);
    }
    // Unlike a server, the client may need a model API key, or may be `mcp-agent` itself.
    let toolkit_variables = read_environment().filter(|(name, _)| is_toolkit_variable(name));
    let mut inherited = Vec::from_iter(toolkit_variables);
    if let Some(oauth) = oauth {
        oauth.isolate_environment(&mut inherited);
    }
    client.env.splice(..0, inherited);
    client
}

async fn read_last_lines(reader: &mut LineReader, lines: &mut VecDeque<String>) {
    while let Ok(Some(line)) = reader.next().await {
        let line = String::from_utf8_lossy(line.trim_ascii());
        if !line.is_empty() {
            lines.push_back(truncate_text(&line, MAX_LINE_CHARS).into_owned());
            lines.drain(..lines.len().saturating_sub(MAX_STDOUT_LINES));
        }
    }
}
