//! Tests the arguments, formats, baselines and exit codes of `diff`.

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{build_snapshot, write_file};
use crate::support::{AGENT, CommandOutput, SERVER, build_command, run_agent, run_command};

/// Two snapshot files.
struct SnapshotPair {
    directory: TempDir,
    old: String,
    new: String,
}

impl SnapshotPair {
    fn new(old_tools: Value, new_tools: Value) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let [old, new] = [("old.json", old_tools), ("new.json", new_tools)].map(|(name, tools)| {
            write_file(
                directory.path(),
                name,
                build_snapshot(json!({"tools": tools})).to_string(),
            )
        });
        Self {
            directory,
            old,
            new,
        }
    }

    async fn run_diff(&self, flags: &[&str]) -> CommandOutput {
        run_agent(&[&["diff", &self.old, &self.new], flags].concat()).await
    }
}

#[tokio::test]
async fn compares_snapshot_with_each_form_of_target() {
    let directory = tempfile::tempdir().unwrap();
    let target = format!("'{SERVER}' --stdio");
    let mut snapshot = run_agent(&["snapshot", &target]).await.parse_json();
    let path = write_file(directory.path(), "contract", snapshot.to_string());
    for new in [
        &[&*target][..],
        &["-s", &target],
        &["--", SERVER, "--stdio"],
    ] {
        let output = run_agent(&[&["diff", &path, "--strict"], new].concat()).await;
        assert!(
            output.expect_success().contains("passed (no changes)"),
            "{output:#?}"
        );
    }
    let removed = snapshot["tools"].as_array_mut().unwrap().remove(0);
    write_file(directory.path(), "contract", snapshot.to_string());
    run_agent(&["diff", &path, &target]).await.expect_success();
    let output = run_agent(&["diff", &target, &path, "--format", "json"]).await;
    let report = output.parse_json();
    let item = format!("tool {}", removed["name"].as_str().unwrap());
    let expected = json!({"kind": "breaking", "item": item, "path": "", "message": "removed", "witness": null, "rule": "contract/tool-removed"});
    assert_eq!((output.code, &report["changes"]), (1, &json!([expected])));
    assert!(report["catalog"]["tokens"].as_u64() < report["catalog"]["previous_tokens"].as_u64());
}

#[tokio::test]
async fn compares_revisions_of_stdio_servers() {
    let old = format!("'{SERVER}' --stdio --revision 2024-11-05 --revision 2025-03-26");
    let new = format!("'{SERVER}' --stdio --revision 2025-03-26 --revision 2025-11-25");
    let report = run_agent(&["diff", &old, &new, "--format", "json"])
        .await
        .parse_json();
    // The titles and instructions of 2025-11-25 are no change for a client of 2025-03-26.
    let changes = report["changes"].as_array().unwrap().iter();
    assert_eq!(
        Value::from_iter(changes.map(|change| json!([change["kind"], change["path"]]))),
        json!([
            ["breaking", "revisions.2024-11-05"],
            ["compatible", "revisions.2025-11-25"]
        ])
    );
}

#[tokio::test]
async fn breaking_schema_change_has_a_witness() {
    let [old, new] = [["a", "b"].as_slice(), &["a"]].map(|values| {
        let schema = json!({"type": "object", "properties": {"mode": {"enum": values}}});
        json!([{"name": "t", "inputSchema": schema, "outputSchema": schema}])
    });
    let pair = SnapshotPair::new(old, new);
    let report = pair.run_diff(&["--format", "json"]).await.parse_json();
    let changes = report["changes"].as_array().unwrap().iter();
    assert_eq!(
        Value::from_iter(changes.map(|change| json!([
            change["kind"],
            change["path"],
            change["witness"]
        ]))),
        json!([["breaking", "input.mode", {"mode": "b"}], ["compatible", "output.mode", null]])
    );
    assert!(
        pair.run_diff(&[])
            .await
            .stdout
            .contains(r#"witness {"mode":"b"}"#)
    );
}

#[tokio::test]
async fn risky_change_fails_only_under_strict() {
    let pair = SnapshotPair::new(
        json!([{"name": "a"}]),
        json!([{"name": "a", "description": "New"}]),
    );
    assert!(
        pair.run_diff(&[])
            .await
            .expect_success()
            .contains("passed (1 risky)")
    );
    assert_eq!(pair.run_diff(&["--strict"]).await.code, 1);
    pair.run_diff(&["--strict", "--skip", "contract/description"])
        .await
        .expect_success();
    pair.run_diff(&["--only", "contract/descriptoin"])
        .await
        .assert_fails(2, "did you mean contract/description");
    pair.run_diff(&["--include-inherited"])
        .await
        .assert_fails(2, "unexpected argument");
}

#[tokio::test]
async fn baseline_accepts_only_its_changes() {
    let pair = SnapshotPair::new(
        json!([{"name": "a"}, {"name": "z"}]),
        json!([{"name": "z"}]),
    );
    let baseline = pair.directory.path().join("baseline.json");
    let flags = ["--baseline", baseline.to_str().unwrap()];
    let updated = pair
        .run_diff(&[&flags[..], &["--update-baseline"]].concat())
        .await;
    assert!(updated.expect_success().contains("passed (1 known)"));

    std::fs::write(&pair.new, build_snapshot(json!({})).to_string()).unwrap();
    assert!(
        pair.run_diff(&flags)
            .await
            .stdout
            .contains("failed (1 breaking, 1 known)")
    );
    std::fs::copy(&pair.old, &pair.new).unwrap();
    let output = pair.run_diff(&flags).await;
    assert!(
        output.code == 1
            && output
                .stdout
                .contains("contract/tool-removed [tool a] is stale"),
        "{output:#?}"
    );
}

#[tokio::test]
async fn every_format_escapes_server_text() {
    let pair = SnapshotPair::new(json!([{"name": "evil<img>|`\n\u{1b}[2J"}]), json!([]));
    for format in ["text", "junit", "html", "markdown"] {
        let CommandOutput { code, stdout, .. } = pair.run_diff(&["--format", format]).await;
        assert!(
            code == 1 && stdout.contains("evil") && !stdout.contains('\u{1b}'),
            "{stdout}"
        );
        assert!(format == "text" || !stdout.contains("<img>"), "{stdout}");
    }
    let markdown = pair.run_diff(&["--format", "markdown"]).await.stdout;
    let row = markdown.lines().find(|line| line.contains("evil")).unwrap();
    assert_eq!(row.matches('|').count(), 6, "{row}");
}

#[tokio::test]
async fn rejects_invalid_snapshot_without_running_it() {
    let pair = SnapshotPair::new(json!([]), json!([]));
    let cases = [
        (String::new(), "the file is empty"),
        ("#!/bin/sh\n".to_owned(), "line 1"),
        (r#"{"version": 2}"#.to_owned(), "needs a newer release"),
        (
            r#"{"version": 1, "accepted": []}"#.to_owned(),
            "missing field `revision`",
        ),
        (
            build_snapshot(json!({"tools": [{}]})).to_string(),
            "the tool at index 0 has no string `name`",
        ),
    ];
    for (content, reason) in cases {
        std::fs::write(&pair.new, content).unwrap();
        pair.run_diff(&[]).await.assert_fails(2, reason);
    }
    for missing in ["missing.json", "no such directory/old.JSON"] {
        run_agent(&["diff", missing, &pair.old])
            .await
            .assert_fails(2, "cannot read the snapshot");
    }
}

#[tokio::test]
async fn reads_utf16_snapshot() {
    let pair = SnapshotPair::new(json!([{"name": "é"}]), json!([]));
    let text = format!(
        "\u{feff}{}\r\n",
        std::fs::read_to_string(&pair.old).unwrap()
    );
    std::fs::write(
        &pair.new,
        Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes)),
    )
    .unwrap();
    assert!(
        pair.run_diff(&[])
            .await
            .expect_success()
            .contains("no changes")
    );
}

#[tokio::test]
async fn output_never_overwrites_a_snapshot() {
    let pair = SnapshotPair::new(json!([]), json!([]));
    pair.run_diff(&["--output", &pair.old])
        .await
        .assert_fails(2, "would overwrite a snapshot");
}

#[tokio::test]
async fn token_is_not_sent_to_two_origins() {
    let (old, new) = (
        wiremock::MockServer::start().await,
        wiremock::MockServer::start().await,
    );
    let mut command = build_command(AGENT, &["diff", &old.uri(), &new.uri()]);
    let output = run_command(command.env("MCP_AGENT_TOKEN", "tok-8f3a9c1d7e"), "").await;
    output.assert_fails(2, "would be sent to two origins");
    assert!(old.received_requests().await.unwrap().is_empty());
}
