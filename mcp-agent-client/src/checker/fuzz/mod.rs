//! Finds defects in a server's own tools, by calling them with generated arguments.
//!
//! ```no_run
//! use mcp_agent_client::checker::{Options, fuzz};
//! use mcp_agent_client::{Error, transport::Settings};
//!
//! # async fn example() -> Result<(), Error> {
//! let target = "node server.mjs".parse()?;
//! let (options, budget) = (Options::default(), fuzz::FuzzOptions::default());
//! let outcome = fuzz::fuzz_tools(&target, &Settings::default(), &options, &budget).await;
//! assert!(outcome.report.has_passed(false));
//! # Ok(())
//! # }
//! ```
//!
//! Calls are sequential, so that a crash, a line on stdout or a change of state belongs to one call.

mod calls;
mod declared;
mod defects;
mod discovery;
mod findings;
mod growth;
mod history;
mod minimize;
mod observer;
mod phases;
mod read_only;
mod reads;
mod repeats;
mod replay;
mod report;
mod reproduction;
mod sequences;
mod snapshot;
mod state;
mod tool;

use std::sync::Arc;
use std::time::Instant;

use self::state::Fuzzer;
use super::Options;
use super::session::CheckedSession;
use crate::report::{Check, Report, ReportKind, RunError};
use crate::transport::{Settings, Target};

pub use self::report::list_rules;
pub use self::reproduction::{Reproduction, ReturnedId, Step};

/// The seed and the budget of a run.
#[derive(Clone)]
#[non_exhaustive]
pub struct FuzzOptions {
    /// The same seed sends the same calls to a deterministic server.
    pub seed: u64,
    /// The maximum number of generated cases for each tool.
    pub cases: usize,
    /// If set, the run sends only these steps, and checks only their rule.
    pub replay: Option<Reproduction>,
    /// Called after each tool call.
    pub progress: Option<ProgressCallback>,
}

/// Receives the state of a run.
pub type ProgressCallback = Arc<dyn Fn(FuzzProgress<'_>) + Send + Sync>;

crate::text::impl_opaque_debug!(FuzzOptions);

/// The state of a run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct FuzzProgress<'a> {
    /// The tool that was called last.
    pub tool: &'a str,
    /// The number of tool calls so far.
    pub calls: usize,
    /// The number of distinct findings so far.
    pub findings: usize,
    /// The part of the budget that is spent or not needed, from 0 to 1.
    pub fraction: f64,
}

/// The results of a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FuzzOutcome {
    /// It has one check for each cause, and one for each rule without a violation.
    pub report: Report,
    /// The violations in `report` that a sequence of requests reproduces.
    pub findings: Vec<FuzzFinding>,
}

/// One defect.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FuzzFinding {
    /// The violated check, as in the report.
    pub check: Check,
    /// The shortest sequence that was found to reproduce it.
    pub reproduction: Reproduction,
    /// The redacted message of the last response, if that is an error.
    pub error: Option<String>,
}

impl Default for FuzzOptions {
    fn default() -> Self {
        Self {
            seed: 0,
            cases: 200,
            replay: None,
            progress: None,
        }
    }
}

/// Fuzzes the tools of `target` that declare `readOnlyHint` or match [`Options::call`].
///
/// It uses one revision: the newest of [`Options::revisions`] that has a handshake, or else the
/// stateless one. Dropping the future ends the server's process.
pub async fn fuzz_tools(
    target: &Target,
    settings: &Settings,
    options: &Options,
    fuzz_options: &FuzzOptions,
) -> FuzzOutcome {
    let started_at = Instant::now();
    let mut outcome = match CheckedSession::open_for_run(target, settings, options, true).await {
        Ok(mut session) => {
            session.requests_progress = true;
            let mut fuzzer = Fuzzer::new(session, options, fuzz_options);
            Box::pin(fuzzer.run_phases()).await;
            Box::pin(fuzzer.finish_run()).await
        }
        Err(error) => {
            let mut report = Report::new(target.to_string());
            report.error = Some(RunError::from(&error));
            FuzzOutcome {
                report,
                findings: Vec::new(),
            }
        }
    };
    outcome.report.kind = ReportKind::Fuzz;
    outcome.report.duration_ms = started_at.elapsed().as_millis() as u64;
    outcome
}
