//! Tests an MCP client by running it once per scenario, each time against a new server.
//!
//! By default, the client must evaluate `10 + 50 * 25` with the tools of the reference server and
//! print the result. With another [`Backend`], it is an app with a task of its own. The verdicts
//! are returned as a [`Report`].

mod app;
mod arithmetic;
mod backend;
mod endpoint;
mod evidence;
mod oauth;
mod options;
mod outcome;
mod plain;
mod run;
mod scenarios;
mod schedule;
mod setup;
mod stdio;
mod traffic;
mod verdicts;

use std::time::Instant;

use shared_protocol::conformance::{Rule, rules};

use crate::report::{Report, RunError};
use crate::transport::{CommandLine, Target};

pub use backend::Backend;
pub use options::{COMMAND_PLACEHOLDER, ClientCheckOptions, URL_PLACEHOLDER, detect_transport};
pub use stdio::run_relay;

/// The note in a report whose options had no [`request_timeout`](ClientCheckOptions::request_timeout).
pub const HANG_OMITTED_NOTE: &str =
    "scenario/hang was omitted because the client's request timeout is not set";

/// The end of the note in a report whose app called tools that the backend does not define.
pub const UNDEFINED_TOOLS_NOTE: &str =
    "no definition is known, so only the name tells whether the tool is safe to repeat";

/// The skip reason of `scenario/repeated-write` for a client that was still waiting for the lost reply.
pub const RETRY_TIMED_OUT_REASON: &str =
    "not decided: the run timed out, and the client may retry after its own request timeout";

/// Returns the scenario rules, followed by the general client rules.
pub fn list_rules() -> impl Iterator<Item = &'static Rule> {
    rules::list_scenario_rules().chain(rules::list_client_rules())
}

/// Runs `client` through the scenarios, over the transport that its placeholder selects. A failure
/// to start it is returned in [`Report::error`].
pub async fn check_client(client: &CommandLine, options: &ClientCheckOptions) -> Report {
    let started = Instant::now();
    let mut report = Report::new(Target::Stdio(client.clone()).to_string());
    if let Err(error) = schedule::run_scenarios(&mut report, client, options).await {
        report.error = Some(RunError::from(&error));
    }
    report.duration_ms = started.elapsed().as_millis() as u64;
    report
}
