//! Runs `scenario/plain`, which detects the client's revisions and sets what is expected of an app.

use std::collections::BTreeSet;
use std::process::ExitStatus;

use http::HeaderMap;
use shared_protocol::Revision;
use shared_protocol::conformance::Level;

use super::UNDEFINED_TOOLS_NOTE;
use super::app::{AppExpectation, MAX_FAULT_TARGETS, ToolCatalog, find_failed_call};
use super::backend::Backend;
use super::evidence::format_excerpt;
use super::outcome::{Expectation, RunOutcome};
use super::run::{ClientRun, Runner};
use super::scenarios::select_plain_scenario;
use super::setup::{RevisionFamily, ServerSetup};
use super::traffic::{Operation, Traffic};
use super::verdicts::{ClientVerdicts, create_finding};
use crate::report::{Identity, Report};
use crate::{Error, ErrorKind};

/// The result of `scenario/plain` for one revision family.
pub(super) struct PlainResult {
    pub family: RevisionFamily,
    pub revision: Revision,
    /// Whether the other scenarios can run.
    pub is_solved: bool,
    pub status: Option<ExitStatus>,
    pub violated_rules: BTreeSet<&'static str>,
    pub traffic: Traffic,
    pub expectation: Expectation,
}

/// Returns a result for each family that the client supports. If `has_scenarios`, an app runs twice,
/// which shows what varies by itself.
pub(super) async fn run_plain_scenario(
    report: &mut Report,
    runner: Runner<'_>,
    verdicts: &mut ClientVerdicts,
    has_scenarios: bool,
) -> Result<Vec<PlainResult>, Error> {
    let (backend, timeout) = (&runner.options.backend, runner.options.checker.timeout);
    let mut catalog = match ToolCatalog::fetch_tools(backend, &HeaderMap::new(), timeout).await {
        Err(error) if error.kind() == ErrorKind::Unreachable => {
            // The error is printed after the report's target, and the client has not run.
            if let Backend::Server(server, _) = backend {
                report.target = server.to_string();
            }
            return Err(error);
        }
        result => result.ok(),
    };
    let scenario = select_plain_scenario(runner.options);
    let setups = RevisionFamily::ALL.map(|family| ServerSetup::new(scenario, family));
    let runs = runner.run_concurrently(setups.into()).await?;
    let runs = select_supported_runs(report, backend, runs);
    report.server = runs.iter().find_map(|(_, run)| identify_client(run));
    report.transport = Some(runner.transport);

    let mut results = Vec::new();
    for (revision, run) in runs {
        let mut expectation = match backend.serves_app() {
            true => Expectation::AnyUse,
            false => Expectation::Arithmetic,
        };
        verdicts.record_run(
            runner.options,
            revision,
            &run,
            &expectation,
            &BTreeSet::new(),
        );
        let mut is_solved = matches!(expectation.evaluate_run(&run), RunOutcome::Solved);
        if let Some(status) = run.status.filter(|_| is_solved && backend.serves_app()) {
            if catalog.is_none() {
                catalog = ToolCatalog::fetch_tools(backend, &run.traffic.credentials, timeout)
                    .await
                    .ok();
            }
            let mut app = AppExpectation::new(&run, status, catalog.clone().unwrap_or_default());
            warn_about_failed_call(&run, backend, revision, verdicts);
            if has_scenarios {
                is_solved = repeat_plain_run(runner, &run, &mut app, revision, verdicts).await?;
            }
            add_notes(report, &run, &app);
            expectation = Expectation::App(app);
        }
        results.push(PlainResult {
            family: run.setup.family,
            revision,
            is_solved,
            status: run.status,
            violated_rules: run.violated_rules,
            traffic: run.traffic,
            expectation,
        });
    }
    Ok(results)
}

/// Returns the runs whose family the client supports, or else the first, each with its revision.
fn select_supported_runs(
    report: &mut Report,
    backend: &Backend,
    mut runs: Vec<ClientRun>,
) -> Vec<(Revision, ClientRun)> {
    let is_proxied = matches!(backend, Backend::Server(..));
    // A real server may reject the whole family.
    let find_revision = |run: &ClientRun| {
        (run.find_revision())
            .filter(|_| !is_proxied || run.traffic.list_successes().next().is_some())
    };
    if runs.iter().all(|run| find_revision(run).is_none()) {
        return vec![(Revision::LATEST_WITH_HANDSHAKE, runs.remove(0))];
    }
    let supported = Vec::from_iter(
        runs.into_iter()
            .filter_map(|run| Some((find_revision(&run)?, run))),
    );
    if let [(_, run)] = &supported[..] {
        let subject = match is_proxied {
            true => "the client or the server supports",
            false => "the client supports",
        };
        let family = run.setup.family;
        (report.notes).push(format!(
            "{subject} only {family}; other revisions were not checked"
        ));
    }
    supported
}

/// Returns whether the second run ends like the first, without which no scenario can be evaluated.
async fn repeat_plain_run(
    runner: Runner<'_>,
    first: &ClientRun,
    app: &mut AppExpectation,
    revision: Revision,
    verdicts: &mut ClientVerdicts,
) -> Result<bool, Error> {
    let second = runner.run_client(first.setup.clone()).await?;
    app.add_sample(&second);
    let Some(ending) = &app.instability else {
        return Ok(true);
    };
    let expected = format!("{} in every plain run", app.status());
    let actual =
        format!("{ending} in the second, so the other scenarios have nothing to compare with");
    let finding = create_finding(&second, &expected, actual);
    verdicts.record_failure(
        first.setup.scenario.rule,
        revision,
        Some(Level::Must),
        finding,
    );
    Ok(false)
}

/// Without this warning, an app that crashes on a stale mock would pass every scenario.
fn warn_about_failed_call(
    run: &ClientRun,
    backend: &Backend,
    revision: Revision,
    verdicts: &mut ClientVerdicts,
) {
    let Some(index) = find_failed_call(run, matches!(backend, Backend::Mock(_))) else {
        return;
    };
    let label = run.traffic.requests[index].operation.get_label();
    let outcome = run.find_record(index).map_or("", |record| &record.outcome);
    let status = run.status.map_or_default(|status| status.to_string());
    let actual = format_excerpt(run, &format!("{status}, and `{label}` failed: {outcome}"));
    let finding = create_finding(run, "calls that succeed in the plain run", actual);
    let rule = run.setup.scenario.rule;
    verdicts.record_failure(rule, revision, Some(Level::Should), finding);
}

fn add_notes(report: &mut Report, run: &ClientRun, app: &AppExpectation) {
    let (status, tools) = (app.status(), Vec::from_iter(app.list_undefined_tools()));
    let write_count = app.list_fault_targets().len();
    let notes = [
        (!status.success()).then(|| {
            let line = run.error_line.as_deref().or(run.stderr.lines().last());
            let stderr = line.map_or_default(|line| format!("; stderr: {line}"));
            format!(
                "the plain run ended with {status}, so every scenario expects that status{stderr}"
            )
        }),
        (!run.traffic.list_successes().any(Operation::is_call))
            .then(|| "the plain run has no successful call, so no scenario expects one".to_owned()),
        (write_count > MAX_FAULT_TARGETS).then(|| {
            format!("scenario/lose-reply covers {MAX_FAULT_TARGETS} of the {write_count} writes")
        }),
        (!tools.is_empty()).then(|| {
            format!(
                "{}: {UNDEFINED_TOOLS_NOTE}",
                run.redactor.redact_values(&tools.join(", "))
            )
        }),
    ];
    for note in notes.into_iter().flatten() {
        if !report.notes.contains(&note) {
            report.notes.push(note);
        }
    }
}

fn identify_client(run: &ClientRun) -> Option<Identity> {
    // A request to the authorization server has no revision, and may come from a browser.
    let last = run.records.iter().rfind(|record| record.revision.is_some());
    let client = run
        .redactor
        .redact_values(&last.or(run.records.last())?.client);
    let (name, version) = client.rsplit_once(' ').unwrap_or((&client, ""));
    Some(Identity {
        name: name.to_owned(),
        version: version.to_owned(),
    })
}
