//! A client that sends one request at a time, and checks each response against the protocol rules.
//!
//! It validates and discards its transcript after each request, so its memory does not grow.

mod reply;
mod sending;
mod tasks;
mod tools;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use shared_protocol::conformance::finding::Violation;
use shared_protocol::conformance::rules::lifecycle::CONNECTS;
use shared_protocol::redact::Redactor;
use shared_protocol::{Revision, Transport};
use tokio_util::sync::DropGuard;

use self::tools::ListedTool;
use super::catalog::Catalog;
use super::context::ProbeContext;
use super::context::state::RunState;
use super::detection::RevisionDetector;
use super::inherited::mark_inherited;
use super::inherited::table::{Api, Sdk};
use super::options::Options;
use super::probes::get_sdk;
use super::run::read_identity;
use super::skip::Skip;
use super::validators::run_validators;
use crate::report::{Check, Report};
use crate::transport::{Settings, Target};
use crate::{Error, ErrorKind, Hint};

pub(crate) use self::reply::{Failure, FailureKind, Reply};

pub(crate) type TaskStatusCallback = Box<dyn Fn(&str) + Send + Sync>;

/// How to open a [`CheckedSession`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct SessionOptions {
    /// The timeout of the requests that the session sends by itself.
    pub timeout: Duration,
    /// `None` selects the newest revision with a handshake, or else the stateless one.
    pub revision: Option<Revision>,
    /// Whether the client declares the `elicitation` capability.
    pub has_elicitation: bool,
}

/// A connection to a server in one revision. Dropping it ends its streams and its process.
pub(crate) struct CheckedSession {
    cx: ProbeContext,
    /// The list of tools, which is read on first use.
    catalog: Option<Result<Arc<Catalog>, Skip>>,
    tools: HashMap<String, Arc<ListedTool>>,
    /// The violations in the handshake and in the lists.
    setup_violations: Vec<Violation>,
    /// Whether each tool call has a progress token.
    pub(super) requests_progress: bool,
    /// Whether each stateless tool call declares the tasks extension. Otherwise a call declares it
    /// only after the server has rejected the call without it.
    pub(crate) declares_tasks: bool,
    /// Receives the `statusMessage` of a task before each poll.
    pub(crate) on_task_status: Option<TaskStatusCallback>,
    /// Whether a tool without `readOnlyHint` may have run.
    pub(crate) has_called_write_tool: bool,
    /// Whether a tool required the tasks extension in a revision that has no extensions.
    pub(crate) requires_extensions: bool,
    _stop_guard: DropGuard,
}

impl CheckedSession {
    /// Starts or connects to `target`, and completes the handshake.
    pub(crate) async fn open(
        target: &Target,
        settings: &Settings,
        options: &SessionOptions,
    ) -> Result<Self, Error> {
        let run_options = Options {
            timeout: options.timeout,
            revisions: Vec::from_iter(options.revision),
            ..Options::default()
        };
        Self::open_for_run(target, settings, &run_options, options.has_elicitation).await
    }

    /// Like [`CheckedSession::open`], in the first of `options.revisions` that the server supports.
    pub(super) async fn open_for_run(
        target: &Target,
        settings: &Settings,
        options: &Options,
        has_elicitation: bool,
    ) -> Result<Self, Error> {
        let run = Arc::new(RunState::new(target, settings, options)?.into_sequential());
        let stop_guard = run.connector.stop.clone().drop_guard();
        let build_capabilities = match has_elicitation {
            true => build_elicitation_capability,
            false => |_| json!({}),
        };
        let mut detector = RevisionDetector::for_one_revision(&run, build_capabilities);
        let Some(cx) = Box::pin(detector.open_next_revisions()).await.pop() else {
            return Err(Box::pin(describe_failed_detection(detector)).await);
        };
        let mut session = Self {
            cx,
            catalog: None,
            tools: HashMap::new(),
            setup_violations: Vec::new(),
            requests_progress: false,
            declares_tasks: false,
            on_task_status: None,
            has_called_write_tool: false,
            requires_extensions: false,
            _stop_guard: stop_guard,
        };
        session.complete_handshake().await?;
        Ok(session)
    }

    /// Ends the process or the session, and opens another one in the same revision.
    pub(super) async fn reopen(&mut self) -> Result<(), Error> {
        self.end_connection().await;
        self.cx.reporter().take_violations();
        let capabilities = self.cx.capabilities().clone();
        let cx = ProbeContext::connect_transport(&self.cx.scope, capabilities).await?;
        let handshake = Box::pin(cx.send_handshake()).await;
        let handshake = handshake.map_err(|reason| self.create_error(&reason.to_string()))?;
        if !cx.accept_handshake(&handshake) {
            let exit = cx.connection.describe_exit().await;
            cx.connection.shut_down().await;
            let reason = exit.unwrap_or_else(|| handshake.describe_response());
            return Err(self.create_error(&format!("the handshake failed: {reason}")));
        }
        self.cx = cx;
        self.complete_handshake().await
    }

    /// Ends the process or the session, and returns the violations that no [`Reply`] had: those in
    /// the handshake, in the lists, and after the last response.
    pub(crate) async fn close(mut self) -> Vec<Violation> {
        self.end_connection().await;
        self.collect_setup_violations().await;
        self.setup_violations
    }

    pub(crate) fn revision(&self) -> Revision {
        self.cx.revision()
    }

    pub(crate) fn transport(&self) -> Transport {
        self.cx.transport()
    }

    pub(crate) fn redactor(&self) -> &Redactor {
        &self.cx.run_state().diagnostics.redactor
    }

    pub(super) fn context(&self) -> &ProbeContext {
        &self.cx
    }

    pub(super) fn setup_violations(&self) -> &[Violation] {
        &self.setup_violations
    }

    /// Redacts and truncates `text` for a report.
    pub(crate) fn sanitize_text(&self, text: &str) -> String {
        self.cx.run_state().diagnostics.sanitize_text(text)
    }

    /// Creates a report that describes the server, and has no checks.
    pub(crate) fn create_report(&self) -> Report {
        let mut report = Report::new(self.cx.run_state().connector.target.to_string());
        report.transport = Some(self.transport());
        report.server = read_identity(&self.cx);
        report.revisions.push(self.revision());
        report
    }

    /// Marks the violations in `report` that the server inherits from its SDK.
    pub(crate) async fn mark_inherited(&mut self, report: &mut Report) {
        if report.checks.iter().any(Check::is_violation) {
            self.recognize_sdk().await;
            mark_inherited(report, &self.cx.run_state().fingerprint);
        }
    }

    /// Sends a few invalid requests on first use.
    pub(super) async fn recognize_sdk(&mut self) -> Option<(Sdk, Api)> {
        let sdk = get_sdk(&self.cx).await.ok().flatten();
        self.collect_setup_violations().await;
        sdk
    }

    /// Sets the `ElicitResult` for each of the next elicitations. Any further one is declined.
    pub(crate) fn set_elicitation_answers(&self, answers: Vec<Value>) {
        *self.cx.connection.elicitation_answers.lock() = answers.into();
    }

    async fn complete_handshake(&mut self) -> Result<(), Error> {
        let outcome = Box::pin(self.cx.send_initialized()).await;
        outcome.map_err(|reason| self.create_error(&format!("the handshake failed: {reason}")))?;
        self.collect_setup_violations().await;
        Ok(())
    }

    async fn end_connection(&self) {
        self.cx.delete_session().await;
        self.cx.connection.shut_down().await;
    }

    pub(super) async fn collect_setup_violations(&mut self) {
        for violation in self.take_violations().await {
            if (self.setup_violations.iter()).all(|known| known.rule != violation.rule) {
                self.setup_violations.push(violation);
            }
        }
    }

    /// Validates and discards the transcript, and returns the violations since the previous call.
    async fn take_violations(&self) -> Vec<Violation> {
        let (reporter, handshake) = (self.cx.reporter(), self.cx.handshake());
        (self.cx.connection)
            .drain_transcript(|transcript| run_validators(reporter, transcript, Some(handshake)))
            .await;
        reporter.take_violations()
    }

    fn create_error(&self, message: &str) -> Error {
        Error::new(ErrorKind::Unreachable, self.sanitize_text(message))
    }
}

fn build_elicitation_capability(revision: Revision) -> Value {
    match revision {
        _ if revision.has_url_elicitation() => json!({"elicitation": {"form": {}, "url": {}}}),
        _ if revision.has_elicitation() => json!({"elicitation": {}}),
        _ => json!({}),
    }
}

async fn describe_failed_detection(detector: RevisionDetector) -> Error {
    let (reporters, error) = detector.finish_detection().await;
    let mut violations = Vec::from_iter(reporters.iter().flat_map(|each| each.take_violations()));
    violations.sort_by_key(|violation| violation.rule != &CONNECTS);
    error.unwrap_or_else(|| {
        let reason = violations
            .first()
            .map(|violation| &*violation.finding.actual);
        let message = format!(
            "the handshake failed: {}",
            reason.unwrap_or("no usable response")
        );
        Error::new(ErrorKind::Unreachable, message).with_hint(Hint::RunChecker)
    })
}
