//! Decides which scenarios run, runs them, and builds the report.

use std::collections::BTreeSet;

use shared_protocol::Revision;
use shared_protocol::conformance::Rule;
use shared_protocol::conformance::rules::list_client_rules;
use shared_protocol::conformance::rules::scenarios::{CLEAN_EXIT, LOSE_REPLY, REPEATED_WRITE};

use super::app::{MAX_FAULT_TARGETS, RepeatVerdict};
use super::options::{ClientCheckOptions, detect_transport};
use super::outcome::{Expectation, RunOutcome};
use super::plain::{PlainResult, run_plain_scenario};
use super::run::{ClientRun, Runner};
use super::scenarios::{Scenario, list_scenarios, select_plain_scenario};
use super::setup::ServerSetup;
use super::verdicts::ClientVerdicts;
use super::{HANG_OMITTED_NOTE, list_rules};
use crate::Error;
use crate::report::Report;
use crate::transport::CommandLine;

/// The number of further plain runs that must not explain a difference in an app's calls.
const MAX_CONTROL_RUNS: usize = 3;

pub(super) async fn run_scenarios(
    report: &mut Report,
    client: &CommandLine,
    options: &ClientCheckOptions,
) -> Result<(), Error> {
    let runner = Runner {
        client,
        transport: detect_transport(client)?,
        options,
    };
    let scenarios =
        Vec::from_iter(list_scenarios(options).filter(|scenario| is_selected(scenario, options)));
    let mut verdicts = ClientVerdicts::default();
    let mut plain_results =
        run_plain_scenario(report, runner, &mut verdicts, !scenarios.is_empty()).await?;
    let mut setups = Vec::new();
    for scenario in scenarios {
        for plain in &plain_results {
            setups.extend(plan_runs(runner, scenario, plain, &mut verdicts));
        }
    }
    let runs = runner.run_concurrently(setups).await?;
    for plain in &mut plain_results {
        let family = plain.family;
        let runs = Vec::from_iter(runs.iter().filter(|run| run.setup.family == family));
        run_controls(runner, plain, &runs).await?;
        for run in runs {
            verdicts.record_run(
                options,
                plain.revision,
                run,
                &plain.expectation,
                &plain.violated_rules,
            );
        }
    }
    add_checks(report, runner, &plain_results, &verdicts);
    Ok(())
}

/// Selecting a general rule runs every scenario that can exercise it and is not skipped.
fn is_selected(scenario: &Scenario, options: &ClientCheckOptions) -> bool {
    let mut general_rules = (list_client_rules().filter(|rule| options.is_mode_applicable(rule)))
        .chain([&CLEAN_EXIT])
        .chain(scenario.loses_reply.then_some(&REPEATED_WRITE));
    options.checker.is_selected(scenario.rule)
        || (!options.is_skipped(scenario.rule)
            && general_rules.any(|rule| options.checker.is_selected(rule)))
}

/// Returns the runs of `scenario` in the family of `plain`, or records why it has none.
fn plan_runs(
    runner: Runner<'_>,
    scenario: &'static Scenario,
    plain: &PlainResult,
    ClientVerdicts { verdicts, .. }: &mut ClientVerdicts,
) -> Vec<ServerSetup> {
    if !scenario
        .rule
        .is_applicable(plain.revision, runner.transport)
    {
        return Vec::new();
    }
    let skip_reason = match plain.is_solved {
        true => {
            (scenario.find_skip_reason(&runner.options.backend, &plain.traffic)).map(str::to_owned)
        }
        false => Some(format!(
            "blocked by {}",
            select_plain_scenario(runner.options).rule.id
        )),
    };
    if let Some(reason) = skip_reason {
        for rule in [scenario.rule]
            .into_iter()
            .chain(scenario.loses_reply.then_some(&REPEATED_WRITE))
        {
            verdicts.record_skip(rule, plain.revision, &reason);
        }
        return Vec::new();
    }
    let setup = ServerSetup::new(scenario, plain.family);
    let (Expectation::App(app), true) = (&plain.expectation, scenario.has_target()) else {
        return vec![setup];
    };
    // Each write may have retry code of its own.
    let target_count = if *scenario.rule == LOSE_REPLY {
        MAX_FAULT_TARGETS
    } else {
        1
    };
    let targets = app.list_fault_targets().into_iter().take(target_count);
    Vec::from_iter(targets.map(|target| ServerSetup {
        target: Some(target),
        ..setup.clone()
    }))
}

/// Repeats an app's plain run after `runs` that differ from it, because the cause may be the app's
/// own variation or a change in the server's state.
async fn run_controls(
    runner: Runner<'_>,
    plain: &mut PlainResult,
    runs: &[&ClientRun],
) -> Result<(), Error> {
    for index in 0..MAX_CONTROL_RUNS {
        let needs_control = |run: &&ClientRun| {
            let repeat = plain
                .expectation
                .find_repeated_write(run, &runner.options.backend);
            match plain.expectation.evaluate_run(run) {
                _ if matches!(repeat, Some(RepeatVerdict::Repeated(_))) => true,
                RunOutcome::Unsolved(_) if run.status == plain.status => true,
                RunOutcome::Unsolved(_) | RunOutcome::TimedOut(_) => index == 0,
                _ => false,
            }
        };
        let is_needed = runs.iter().any(needs_control);
        let (Expectation::App(app), true) = (&mut plain.expectation, is_needed) else {
            break;
        };
        app.add_sample(
            &runner
                .run_client(ServerSetup::new(
                    select_plain_scenario(runner.options),
                    plain.family,
                ))
                .await?,
        );
    }
    Ok(())
}

fn add_checks(
    report: &mut Report,
    runner: Runner<'_>,
    plain_results: &[PlainResult],
    verdicts: &ClientVerdicts,
) {
    let options = runner.options;
    if options.request_timeout.is_none() && !options.oauth {
        report.notes.push(HANG_OMITTED_NOTE.to_owned());
    }
    // A plain-run failure that blocked other checks is reported even if it was not selected.
    let has_failure = plain_results.iter().any(|plain| !plain.is_solved);
    let plain_rule = select_plain_scenario(options).rule;
    let has_finding = |plain: &PlainResult| {
        let has_warning = verdicts.verdicts.has_failed(plain_rule, plain.revision);
        !plain.violated_rules.is_empty() || (has_warning && !options.is_skipped(plain_rule))
    };
    let is_blocked = has_failure || plain_results.iter().any(has_finding);
    // A failed client may have exited before using its other revisions.
    if has_failure {
        report.incomplete_revisions = Revision::ALL.to_vec();
    }
    let is_reported = |rule: &&Rule| {
        rule.transports.contains(&runner.transport)
            && (options.includes_rule(rule) || (is_blocked && *rule == plain_rule))
    };
    let revisions: Vec<_> = plain_results.iter().map(|plain| plain.revision).collect();
    report.checks = verdicts.build_checks(list_rules().filter(is_reported), &revisions);
    // A scenario may make the client negotiate another revision. Only its violations are reported.
    let mut other_revisions = Revision::ALL.to_vec();
    other_revisions.retain(|revision| !revisions.contains(revision));
    let mut other_checks =
        verdicts.build_checks(list_rules().filter(is_reported), &other_revisions);
    other_checks.retain(|check| check.occurrences > 0);
    report.checks.append(&mut other_checks);
    let reported = BTreeSet::from_iter(report.checks.iter().map(|check| check.revision));
    report.revisions = Vec::from_iter(reported);
}
