//! Tests of the checker against the reference server, with and without faults.

mod apps;
mod clean;
mod coverage;
mod faults;
mod feature_verdicts;
mod hosts;
mod http_verdicts;
mod inherited;
mod jsonrpc_verdicts;
mod legal;
mod outages;
mod safety;
mod speed;
mod tasks;
mod transcripts;

use futures_util::{StreamExt, stream};
use mcp_agent_client::checker::{self, Check, Options, Report, Status};
use mcp_agent_client::proxy::{Proxy, RunningProxy};
use mcp_agent_client::transport::{CommandLine, Settings, Target};
use mcp_arithmetic_server::layers::{Layers, Transport};
use mcp_arithmetic_server::net::{Guard, Key, Listener};
use mcp_arithmetic_server::{Builder, MCP_PATH, Running, SSE_PATH, Server};
use shared_protocol::Revision;

use crate::support::{AGENT, SERVER};

const TRANSPORTS: [Transport; 3] = [Transport::Http, Transport::Sse, Transport::Stdio];
const CHECK_DEADLINE: std::time::Duration = std::time::Duration::from_secs(300);
const KEY: &str = "key-5f0c1d9e7a3b4c68";
/// Enough to keep the cores busy while some checks wait for a timeout.
const MAX_CONCURRENT_JOBS: usize = 8;

const REDUNDANT_INPUT_TOOLS: &str = "elicitation_sep1034_defaults elicitation_sep1330_enums
    url_elicitation streaming_elicitation missing_capability input_required_result_elicitation
    input_required_result_sampling input_required_result_list_roots
    input_required_result_tampered_state input_required_result_multiple_inputs
    input_required_result_multi_round input_required_result_capabilities";

/// A server to check. Over HTTP it runs in this process.
pub(crate) struct TestServer {
    pub target: Target,
    settings: Settings,
    running_server: Option<(Server, Running)>,
}

impl TestServer {
    /// Starts the reference server with the configuration that these command-line `flags` select.
    pub(crate) async fn start(transport: Transport, flags: &[&str]) -> Self {
        if transport == Transport::Stdio {
            let command = CommandLine::new(SERVER, &[&["--stdio"], flags].concat());
            return Self {
                target: Target::Stdio(command),
                settings: Settings::default(),
                running_server: None,
            };
        }
        let (mut builder, mut layers) = (Server::builder(), Layers::default());
        let mut arguments = flags.iter();
        while let Some(flag) = arguments.next() {
            let mut next_value = || arguments.next().unwrap();
            match *flag {
                "--fixtures" => builder = builder.fixtures(),
                "--page-size" => builder = builder.page_size(next_value().parse().unwrap()),
                "--auth" => builder = builder.require_key(Key::new(KEY).unwrap()),
                "--revision" => builder = builder.revisions([next_value().parse().unwrap()]),
                "--quirk" => layers = layers.quirk(next_value()).unwrap(),
                "--fault" => layers = layers.fault(next_value()).unwrap(),
                _ => panic!("unsupported server flag {flag}"),
            }
        }
        let subject = Self::serve(transport, builder.layers(layers)).await;
        match flags.contains(&"--auth") {
            true => subject.with_key(),
            false => subject,
        }
    }

    /// Like [`Subject::start`], but over HTTP without the redundant fixtures, which is faster.
    pub(crate) async fn start_small(transport: Transport, flags: &[&str]) -> Self {
        let subject = Self::start(transport, &[flags, &["--page-size", "32"]].concat()).await;
        if let Some((server, _)) = &subject.running_server {
            for root in 31..=100 {
                server.remove_resource(&format!("test://squares/{root}"));
            }
            for tool in REDUNDANT_INPUT_TOOLS.split_whitespace() {
                server.remove_tool(&format!("test_{tool}"));
            }
        }
        subject
    }

    async fn serve(transport: Transport, builder: Builder) -> Self {
        let server = builder.build();
        let running = server.start().await.unwrap();
        let url = match transport {
            Transport::Sse => format!("http://{}{SSE_PATH}", running.address()),
            _ => running.url().to_owned(),
        };
        Self {
            target: url.parse().unwrap(),
            settings: Settings::default(),
            running_server: Some((server, running)),
        }
    }

    fn with_key(mut self) -> Self {
        let token = format!("Bearer {KEY}").parse().unwrap();
        self.settings.headers.insert("authorization", token);
        self
    }

    /// Starts a proxy to the server, and makes it the target. Its guard allows everything, so that
    /// the server's own is what is checked.
    async fn insert_proxy(&mut self, transport: Transport) -> Option<RunningProxy> {
        if let Target::Stdio(command) = &mut self.target {
            let program = std::mem::replace(&mut command.program, AGENT.into());
            command
                .args
                .splice(..0, ["proxy", "--stdio", "--", &program].map(String::from));
            return None;
        }
        let guard = Guard::default()
            .allow_origin("*")
            .unwrap()
            .allow_host("*")
            .unwrap();
        let listener = Listener::bind("127.0.0.1:0").await.unwrap();
        // The server derives the URLs of its OAuth metadata from `Host`.
        let mut settings = Settings::default();
        let host = listener.address().to_string();
        settings.headers.insert("host", host.parse().unwrap());
        let proxy = Proxy::new(self.target.clone())
            .settings(settings)
            .guard(guard);
        let proxy = proxy.serve_http(listener).unwrap();
        let path = if transport == Transport::Sse {
            SSE_PATH
        } else {
            MCP_PATH
        };
        self.target = format!("http://{}{path}", proxy.address()).parse().unwrap();
        Some(proxy)
    }

    pub(crate) async fn check(&self, options: &Options) -> Report {
        let check = checker::check(&self.target, &self.settings, options);
        let report = tokio::time::timeout(CHECK_DEADLINE, Box::pin(check)).await;
        report.expect("the check did not finish within `CHECK_DEADLINE`")
    }
}

/// Runs the jobs concurrently, and fails with every problem that they return.
pub(crate) async fn assert_no_problems<Job>(jobs: impl Iterator<Item = Job>)
where
    Job: Future<Output = Vec<String>> + Send + 'static,
{
    let problems = run_concurrently(jobs).await.concat();
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

/// Like [`assert_no_problems`], but a job with a problem runs again alone, which is decisive.
///
/// Some faults and verdicts depend on periods of 50 to 200 ms, which hundreds of jobs can exceed on
/// a busy machine.
pub(crate) async fn assert_no_repeated_problems<Job>(jobs: impl Iterator<Item = Job> + Clone)
where
    Job: Future<Output = Vec<String>> + Send + 'static,
{
    let index_job = |(index, job)| async move { (index, Job::into_future(job).await) };
    let mut problems = Vec::new();
    for (index, first_problems) in run_concurrently(jobs.clone().enumerate().map(index_job)).await {
        if !first_problems.is_empty() {
            eprintln!("repeating a job alone: {}", first_problems.join("\n"));
            problems.extend(jobs.clone().nth(index).unwrap().await);
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

async fn run_concurrently<Job>(jobs: impl Iterator<Item = Job>) -> Vec<Job::Output>
where
    Job: Future<Output: Send> + Send + 'static,
{
    let outcomes = stream::iter(jobs.map(tokio::spawn)).buffer_unordered(MAX_CONCURRENT_JOBS);
    outcomes.map(Result::unwrap).collect().await
}

/// Returns one line for each failure or warning that `is_included` selects.
pub(crate) fn describe_findings(
    report: &Report,
    is_included: impl Fn(&Check) -> bool,
) -> Vec<String> {
    let describe = |check: &Check| {
        let finding = check.findings.first().filter(|_| is_included(check))?;
        Some(format!("{} in {}: {finding:?}", check.id, check.revision))
    };
    report.checks.iter().filter_map(describe).collect()
}

/// The official suite prescribes the schema of one fixture, which some hosts reject.
pub(crate) fn is_prescribed(check: &Check) -> bool {
    let mut findings = check.findings.iter();
    check.id == "hosts/root-combinator"
        && findings.all(|finding| finding.actual.contains("json_schema_2020_12_tool"))
}

fn select_revision(revision: Revision) -> Options {
    Options {
        revisions: vec![revision],
        ..Options::default()
    }
}

fn list_check_ids(report: &Report, status: Status) -> Vec<&'static str> {
    let checks = report.checks.iter().filter(|check| check.status == status);
    let mut ids: Vec<_> = checks.map(|check| check.id).collect();
    ids.dedup();
    ids
}
