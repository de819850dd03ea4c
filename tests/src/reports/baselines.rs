//! Tests baselines.

use std::fs;

use mcp_agent_client::report::RunVerdict;
use serde_json::json;

use super::*;
use crate::support::ServerProcess;

#[tokio::test]
async fn baseline_accepts_finding_until_fixed() {
    let (conforming, faulty) = (
        ServerProcess::start_server(&[]).await,
        ServerProcess::start_server(&["--fault", FAULT]).await,
    );
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("baseline.json");
    let (read, update) = (
        ["--baseline", path.to_str().unwrap()],
        ["--baseline", path.to_str().unwrap(), "--update-baseline"],
    );

    run_check(&faulty.url, &read)
        .await
        .assert_fails(2, "--update-baseline creates one");
    run_check(&faulty.url, &update).await.expect_success();
    assert!(
        run_check(&faulty.url, &read)
            .await
            .expect_success()
            .contains("known http/origin")
    );
    let stale = run_check(&conforming.url, &read).await;
    assert!(
        stale.code == 1 && stale.stdout.contains("is stale"),
        "{stale:?}"
    );
    run_check(&conforming.url, &update).await.expect_success();
    run_check(&conforming.url, &read).await.expect_success();
}

#[tokio::test]
async fn loads_version_1_baseline_in_any_encoding_and_preserves_members() {
    let faulty = ServerProcess::start_server(&["--fault", FAULT]).await;
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("baseline.json");
    let args = ["--baseline", path.to_str().unwrap(), "--update-baseline"];
    let stored = json!({
        "version": 1,
        "accepted": [{ "id": FAULT, "reason": "behind a proxy" }, { "id": "session/ended", "revision": "2025-06-18" }],
        "owner": "platform team",
    });
    let text = format!("\u{feff}{stored:#}").replace('\n', "\r\n");
    for bytes in [
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text.into_bytes(),
    ] {
        fs::write(&path, bytes).unwrap();
        run_check(&faulty.url, &args).await.expect_success();
        assert_eq!(
            serde_json::from_slice::<Value>(&fs::read(&path).unwrap()).unwrap(),
            stored
        );
    }
    for (text, reason) in [
        (r#"{"version": 2}"#, "version 2"),
        (
            r#"{"version": "1"}"#,
            r#"version "1", expected the number 1"#,
        ),
        ("[]", "missing field `version`"),
        ("{", "line 1"),
    ] {
        fs::write(&path, text).unwrap();
        run_check(&faulty.url, &args).await.assert_fails(2, reason);
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

#[tokio::test]
async fn library_updates_and_applies_a_baseline() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("baseline.json");
    let mut baseline = Baseline::default();
    assert_eq!(
        assess_report(Status::Fail, &baseline).get_verdict(),
        RunVerdict::Failed
    );

    let report = build_report(Status::Fail);
    baseline
        .update_file(&path, &report, |_, _| true)
        .await
        .unwrap();
    let baseline = Baseline::from_file(&path).unwrap();
    assert_eq!(
        assess_report(Status::Fail, &baseline).get_verdict(),
        RunVerdict::Passed
    );

    let fixed = assess_report(Status::Pass, &baseline);
    assert_eq!(fixed.get_verdict(), RunVerdict::Failed);
    let text = Format::Text.render_report(&[fixed]);
    assert!(text.contains("is stale") && !text.contains("--"), "{text}");
}

fn parse_entries(entries: &Value) -> Baseline {
    Baseline::from_json(&json!({"version": 1, "accepted": entries}).to_string()).unwrap()
}

fn get_verdict(entries: &Value, report: &Report) -> RunVerdict {
    Assessment::new(report.clone(), &parse_entries(entries), |_, _| true).get_verdict()
}

/// Returns what an update with `report` makes of `entries`.
async fn update_entries(entries: &Value, report: &Report) -> Value {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("baseline.json");
    let mut baseline = parse_entries(entries);
    baseline
        .update_file(&path, report, |_, _| true)
        .await
        .unwrap();
    serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap()["accepted"].take()
}

#[tokio::test]
async fn entry_outside_the_revisions_of_its_rule_is_removed_but_not_stale() {
    let report = build_report(Status::Pass);
    for id in ["batch/served", "scenario/plain"] {
        let entries = json!([{"id": id, "revision": "2025-11-25"}]);
        assert_eq!(get_verdict(&entries, &report), RunVerdict::Passed, "{id}");
        assert_eq!(update_entries(&entries, &report).await, json!([]), "{id}");
    }
    let misspelled = json!([{"id": "http/orign"}]);
    assert_eq!(get_verdict(&misspelled, &report), RunVerdict::Failed);
}

#[tokio::test]
async fn entry_of_skipped_or_downgraded_check_is_kept() {
    let entries = json!([{"id": FAULT, "revision": Revision::LATEST}]);
    for status in [Status::Skip, Status::Warn] {
        let mut report = build_report(status);
        report.checks.push(build_check(
            &rules::jsonrpc::ANSWERED,
            Revision::LATEST,
            Status::Pass,
        ));
        assert_eq!(get_verdict(&entries, &report), RunVerdict::Passed);
        assert_eq!(update_entries(&entries, &report).await, entries);
    }
}

#[tokio::test]
async fn update_adds_inherited_finding_only_if_it_counts_and_keeps_its_entry() {
    let mut report = inherited::build_inherited_report(Status::Fail);
    let entries = json!([{"id": "batch/served", "revision": "2025-03-26"}]);
    assert_eq!(update_entries(&json!([]), &report).await, json!([]));
    assert_eq!(update_entries(&entries, &report).await, entries);
    assert_eq!(get_verdict(&entries, &report), RunVerdict::Passed);

    report.include_inherited = true;
    assert_eq!(update_entries(&json!([]), &report).await, entries);
    assert_eq!(get_verdict(&entries, &report), RunVerdict::Passed);
}

#[tokio::test]
async fn only_an_entry_without_rule_version_accepts_the_rules_split_off_from_its_rule() {
    let (revision, id) = (Revision::LATEST, "jsonrpc/unknown-method");
    let build_split_report = |statuses: [Status; 2]| {
        let checks = [id, "jsonrpc/method-case"].into_iter().zip(statuses);
        collect_report(
            checks.map(|(id, status)| build_check(rules::find_rule(id).unwrap(), revision, status)),
        )
    };
    let old_entries = json!([{"id": id, "revision": revision, "reason": "kept"}]);
    let split = build_split_report([Status::Pass, Status::Fail]);
    assert_eq!(get_verdict(&old_entries, &split), RunVerdict::Passed);
    assert_eq!(update_entries(&old_entries, &split).await, old_entries);

    let fixed = build_split_report([Status::Pass, Status::Pass]);
    assert_eq!(get_verdict(&old_entries, &fixed), RunVerdict::Failed);
    let stale_entries =
        parse_entries(&old_entries).list_stale_entries(&fixed, |other, _| other == id);
    assert_eq!(stale_entries, [], "the split-off rule was not selected");

    let new_entries = update_entries(
        &json!([]),
        &build_split_report([Status::Fail, Status::Pass]),
    )
    .await;
    assert_eq!(
        new_entries,
        json!([{"id": id, "revision": revision, "rule_version": 2}])
    );
    let both = build_split_report([Status::Fail, Status::Fail]);
    assert_eq!(get_verdict(&new_entries, &both), RunVerdict::Failed);
}

#[tokio::test]
async fn entry_of_relaxed_rule_is_stale_only_with_the_current_rule_version() {
    let rule = rules::find_rule("http/result-status").unwrap();
    let report = collect_report([build_check(rule, Revision::LATEST, Status::Pass)]);
    for (entries, expected) in [
        (json!([{"id": rule.id}]), RunVerdict::Passed),
        (
            json!([{"id": rule.id, "rule_version": 2}]),
            RunVerdict::Failed,
        ),
    ] {
        assert_eq!(get_verdict(&entries, &report), expected);
        assert_eq!(update_entries(&entries, &report).await, json!([]));
    }
}
