//! Tests that no output overwrites an input, and that failed or concurrent writes lose no data.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use futures_util::future::join_all;
use mcp_arithmetic_server::Server;
use mcp_arithmetic_server::layers::Layers;
use mcp_arithmetic_server::layers::prelude::*;

use super::build_agent_with_setup;
use crate::support::{AGENT, CommandOutput, SERVER, ServerProcess, build_command, run_command};

async fn run_agent_in(directory: &Path, args: &[&str]) -> CommandOutput {
    run_command(build_command(AGENT, args).current_dir(directory), "").await
}

fn list_file_names(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

fn read_entries(path: &Path) -> Vec<Value> {
    let baseline: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    baseline["accepted"].as_array().unwrap().clone()
}

#[tokio::test]
async fn rejects_input_or_unwritable_output_before_run() {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    let entry = json!({"command": "sh", "args": ["server.sh"], "envFile": "server.env"});
    let files = [
        ("b.json", json!({"version": 1, "accepted": []}).to_string()),
        ("mcp.json", json!({"mcpServers": {"s": entry}}).to_string()),
        ("server.env", "A=1".to_owned()),
        ("server.sh", "touch started".to_owned()),
    ];
    files
        .iter()
        .for_each(|(name, text)| fs::write(directory.join(name), text).unwrap());
    symlink("mcp.json", directory.join("symlink")).unwrap();
    symlink("new.json", directory.join("dangling")).unwrap();
    fs::hard_link(directory.join("b.json"), directory.join("hardlink")).unwrap();
    let names = list_file_names(directory);
    for (flags, expected) in [
        ("-o mcp.json", "would overwrite the --config file"),
        ("-o symlink", "would overwrite the --config file"),
        ("--list -o mcp.json", "would overwrite the --config file"),
        (
            "-o server.env",
            "would overwrite a file referenced by --config",
        ),
        (
            "-o server.sh",
            "would overwrite a file referenced by the command",
        ),
        (
            "--baseline b.json -o ./b.json",
            "would overwrite the baseline",
        ),
        (
            "--baseline b.json -o hardlink",
            "would overwrite the baseline",
        ),
        (
            "--baseline new.json --update-baseline -o dangling",
            "would overwrite the baseline",
        ),
        (
            "-o missing/r.xml",
            "cannot write missing/r.xml for --output",
        ),
        ("-o /dev/fd/99", "cannot write /dev/fd/99"),
        ("-o .", "is a directory"),
        (
            "--baseline missing/b.json --update-baseline",
            "cannot write missing/b.json for --baseline",
        ),
    ] {
        let args = Vec::from_iter(
            ["check", "--config", "mcp.json"]
                .into_iter()
                .chain(flags.split(' ')),
        );
        run_agent_in(directory, &args)
            .await
            .assert_fails(2, expected);
    }
    assert_eq!(list_file_names(directory), names);
    for (name, text) in files {
        assert_eq!(fs::read_to_string(directory.join(name)).unwrap(), text);
    }
}

#[tokio::test]
async fn output_preserves_symlink_and_permissions_and_supports_pipes() {
    let directory = tempfile::tempdir().unwrap();
    let (file, link) = (
        directory.path().join("report"),
        directory.path().join("link"),
    );
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink("report", &link).unwrap();
    let list_rules = async |output| {
        run_agent_in(
            directory.path(),
            &["check", "--list", "--only", "ping", "-o", output],
        )
        .await
    };
    list_rules("link").await.expect_success();
    let listing = list_rules("/dev/stdout").await;
    assert!(listing.expect_success().contains("ping/empty-result"));
    assert_eq!(fs::read_to_string(&file).unwrap(), listing.stdout);
    assert!(link.is_symlink());
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    list_rules("/dev/full")
        .await
        .assert_fails(3, "No space left");
}

#[tokio::test]
async fn failed_write_leaves_no_partial_file() {
    let server = ServerProcess::start_server(&["--fault", "http/origin"]).await;
    let directory = tempfile::tempdir().unwrap();
    let baseline = json!({"version": 1, "accepted": [], "note": "x".repeat(2000)}).to_string();
    fs::write(directory.path().join("b.json"), &baseline).unwrap();
    let resource = Layer::new("large", "").methods([Method::TOOLS_CALL]).on_request(|call| {
        call.return_result(json!({"content": [{"type": "image", "mimeType": "image/png", "data": "A".repeat(4000)}]}));
    });
    let large = Server::builder()
        .layers(Layers::default().with(resource))
        .build()
        .start()
        .await
        .unwrap();
    for args in [
        &[
            "check",
            &server.url,
            "--only",
            "http/origin",
            "--baseline",
            "b.json",
            "--update-baseline",
        ][..],
        &[
            "check",
            &server.url,
            "--only",
            "http/origin",
            "--format",
            "html",
            "-o",
            "r.html",
        ],
        &[
            "call",
            "wf_arithmetic_add",
            "{}",
            "--server",
            large.url(),
            "--save",
            ".",
        ],
    ] {
        let mut agent = build_agent_with_setup("ulimit -f 1", args);
        run_command(agent.current_dir(&directory), "")
            .await
            .assert_fails(3, "File too large");
        assert_eq!(list_file_names(directory.path()), ["b.json"]);
        assert_eq!(
            fs::read_to_string(directory.path().join("b.json")).unwrap(),
            baseline
        );
    }
}

#[tokio::test]
async fn concurrent_baseline_updates_keep_every_entry() {
    let server = ServerProcess::start_server(&["--fault", "http/origin"]).await;
    let directory = tempfile::tempdir().unwrap();
    let updates = Revision::ALL.map(async |revision| {
        let args = [
            "check",
            &server.url,
            "--only",
            "http/origin",
            "--revision",
            revision.as_str(),
        ];
        let update = ["--baseline", "b.json", "--update-baseline"];
        run_agent_in(directory.path(), &[&args[..], &update].concat())
            .await
            .expect_success();
    });
    join_all(updates).await;
    assert_eq!(
        read_entries(&directory.path().join("b.json")).len(),
        Revision::ALL.len()
    );
    assert_eq!(list_file_names(directory.path()), ["b.json"]);
}

#[tokio::test]
async fn update_keeps_entries_of_unexercised_revisions() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("b.json");
    let entries = [
        json!({"id": "batch/served", "revision": "2025-03-26"}),
        json!({"id": "jsonrpc/unknown-method"}),
        json!({"id": "jsonrpc/unknown-method", "revision": "2026-07-28"}),
    ];
    let broken = ServerProcess::start_server(&["--fault", "crash@initialize"]).await;
    for (target, expected) in [
        (broken.url.clone(), &entries[..]),
        (
            format!("{SERVER} --stdio --fault crash@initialize"),
            &entries[..2],
        ),
        (
            format!("{SERVER} --stdio --revision 2026-07-28"),
            &entries[..1],
        ),
        (format!("{SERVER} --stdio"), &[]),
    ] {
        fs::write(
            &path,
            json!({"version": 1, "accepted": entries}).to_string(),
        )
        .unwrap();
        let args = [
            "check",
            &target,
            "--only",
            "batch,jsonrpc/unknown-method,jsonrpc/method-case",
            "--baseline",
            "b.json",
            "--update-baseline",
        ];
        run_agent_in(directory.path(), &args).await;
        assert_eq!(read_entries(&path), expected, "{target}");
    }
}
