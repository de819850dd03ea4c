//! Checks one target: runs the probes in each revision that it supports, and builds the report.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use shared_protocol::Revision;
use shared_protocol::conformance::Rule;
use shared_protocol::conformance::rules::jsonrpc::STAYS_AVAILABLE;
use shared_protocol::conformance::rules::list_server_rules;
use shared_protocol::mcp::meta_key;
use tokio::task::JoinSet;

use super::context::ProbeContext;
use super::context::state::RunState;
use super::detection::RevisionDetector;
use super::exchange::Exchange;
use super::inherited::mark_inherited;
use super::options::Options;
use super::probes::attribute_host_findings;
use super::reporter::Diagnostics;
use super::schedule::RevisionRun;
use crate::report::{Identity, Report, RunError};
use crate::transport::{Settings, Target};
use crate::{Error, ErrorKind};

/// Checks `target` in every revision that it supports.
///
/// Dropping the future ends its streams and processes.
pub async fn check(target: &Target, settings: &Settings, options: &Options) -> Report {
    let started_at = Instant::now();
    let mut report = Report::new(target.to_string());
    match RunState::new(target, settings, options).map(Arc::new) {
        Ok(run) => {
            let stop = &run.connector.stop;
            let _guard = stop.clone().drop_guard();
            // The future is too large for the stack of a debug build.
            let checking = Box::pin(check_revisions(&run, &mut report));
            stop.run_until_cancelled(checking).await;
            report.notes = run.diagnostics.notes.lock().iter().cloned().collect();
            if let Some(error) = run.connector.resource_error.get() {
                // The exhaustion may have caused any of the verdicts.
                report = Report::new(report.target);
                report.error = Some(RunError::from(error));
            }
            if let Some(error) = &mut report.error {
                error.message = run.diagnostics.redactor.redact_values(&error.message);
            }
        }
        Err(error) => report.error = Some(RunError::from(&error)),
    }
    report.duration_ms = started_at.elapsed().as_millis() as u64;
    report
}

impl From<&Error> for RunError {
    fn from(error: &Error) -> Self {
        Self::new(error.message(), error.hint().cloned())
    }
}

async fn check_revisions(run: &Arc<RunState>, report: &mut Report) {
    let mut detector = RevisionDetector::new(run);
    let mut reporters = Vec::new();
    loop {
        let contexts = detector.open_next_revisions().await;
        let Some(first) = contexts.first() else {
            break;
        };
        report.server = report.server.take().or_else(|| read_identity(first));
        let mut revision_runs = Vec::new();
        for cx in contexts {
            reporters.push(Arc::clone(&cx.scope.reporter));
            revision_runs.push(RevisionRun::new(cx).await.run_probes());
        }
        JoinSet::from_iter(revision_runs).join_all().await;
        // A later process may have crashed because of a conflict with a prestarted one.
        if let Some(reporter) = reporters
            .last()
            .filter(|reporter| reporter.has_failed(&STAYS_AVAILABLE))
            && run.connector.processes.disable_prestart().await
            && reporters.len() > 1
        {
            detector.queue_revision(reporter.revision);
            reporters.pop();
        }
    }
    run.connector.processes.disable_prestart().await;

    report.incomplete_revisions = detector.list_interrupted_revisions();
    let (unopened, error) = detector.finish_detection().await;
    reporters.extend(unopened);
    for reporter in reporters.iter().filter(|reporter| !reporter.is_complete()) {
        report.incomplete_revisions.push(reporter.revision);
    }
    let has_served = (reporters.iter()).any(|reporter| reporter.has_served.load(Relaxed));
    report.all_requests_failed = !has_served;
    let access_error = run.access_error.get().filter(|_| !has_served);
    let access_error = access_error.map(|message| Error::new(ErrorKind::Unauthorized, message));
    report.error = error.or(access_error).as_ref().map(RunError::from);
    reporters.sort_by_key(|reporter| reporter.revision);
    report.transport = reporters.last().map(|reporter| reporter.transport);
    report.revisions = reporters.iter().map(|reporter| reporter.revision).collect();
    let is_on_transport = |rule: &&Rule| {
        (report.transport).is_some_and(|transport| rule.transports.contains(&transport))
    };
    let rules =
        list_server_rules().filter(|rule| run.options.is_selected(rule) && is_on_transport(rule));
    let build_checks =
        |rule| (reporters.iter()).filter_map(move |reporter| reporter.build_check(rule));
    report.checks = rules.flat_map(build_checks).collect();
    attribute_host_findings(&mut report.checks, &run.options.hosts);
    report.coverage = run.coverage.build_coverage(&run.options, &run.diagnostics);
    report.catalog = run.catalog_size.get().cloned();
    mark_inherited(report, &run.fingerprint);
}

pub(super) fn read_identity(cx: &ProbeContext) -> Option<Identity> {
    read_handshake_identity(cx.handshake(), cx.revision(), &cx.run_state().diagnostics)
}

pub(super) fn read_handshake_identity(
    handshake: &Exchange,
    revision: Revision,
    diagnostics: &Diagnostics,
) -> Option<Identity> {
    let result = handshake.result()?;
    let info = match revision.has_handshake() {
        true => &result["serverInfo"],
        false => &result["_meta"][meta_key::SERVER_INFO],
    };
    let read_member = |key| Some(diagnostics.sanitize_text(info[key].as_str()?));
    Some(Identity {
        name: read_member("name")?,
        version: read_member("version").unwrap_or_default(),
    })
}
