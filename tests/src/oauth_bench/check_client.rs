//! `check-client --oauth` passes correct clients, and fails each defect under its own rule.

use futures_util::future::join_all;

#[cfg(unix)]
use super::command_line::write_mock_definition;
use super::scripted_client::{Defect, start_control_server};
use crate::check_client::{list_ids_with_status, run_check_client};
use crate::support::{AGENT, CommandOutput, run_agent};

#[tokio::test]
async fn correct_client_passes_every_oauth_check() {
    let run = check_scripted_client(Defect::None, "").await;
    run.expect_success();
    let passed = list_ids_with_status(&run, "pass");
    let listed = run_agent(&["check-client", "--oauth", "--list", "--only", "*/oauth-*"]).await;
    let ids = listed
        .expect_success()
        .lines()
        .filter_map(|line| line.split(' ').next());
    let (passed_ids, other_ids): (Vec<_>, Vec<_>) = ids.partition(|id| passed.contains(*id));
    assert!(
        other_ids.is_empty() && passed_ids.len() == 16,
        "{other_ids:?}: {run:#?}"
    );
}

#[tokio::test]
async fn each_defect_has_its_own_finding() {
    const REFRESHED: &str = "client/oauth-token-refreshed";
    const ONCE: &str = "client/oauth-refresh-token-once";
    let rows: [(_, _, _, &[_]); _] = [
        (
            Defect::IgnoresExpiry,
            "token-lifetime",
            "fail",
            &[REFRESHED, "scenario/oauth-token-lifetime"],
        ),
        (
            Defect::IgnoresExpiry,
            "token-expires",
            "fail",
            &["scenario/oauth-token-expires"],
        ),
        (
            Defect::IgnoresExpiry,
            "rotation",
            "fail",
            &["scenario/oauth-rotation"],
        ),
        (
            Defect::SignsInInsteadOfRefreshing,
            "token-lifetime",
            "fail",
            &[REFRESHED],
        ),
        (
            Defect::SignsInInsteadOfRefreshing,
            "token-expires",
            "fail",
            &[],
        ),
        (
            Defect::RegistersWithoutRefreshGrant,
            "token-lifetime",
            "fail",
            &["client/oauth-refresh-grant"],
        ),
        (
            Defect::OmitsClientIdOnRefresh,
            "token-lifetime",
            "fail",
            &[REFRESHED],
        ),
        (Defect::KeepsOldRefreshToken, "rotation", "fail", &[ONCE]),
        (Defect::RefreshesPerRequest, "parallel-401", "fail", &[ONCE]),
        (
            Defect::OmitsResourceOnRefresh,
            "token-expires",
            "fail",
            &["client/oauth-resource"],
        ),
        (
            Defect::OmitsParameter("resource"),
            "sign-in",
            "fail",
            &["client/oauth-resource"],
        ),
        (
            Defect::OmitsParameter("state"),
            "sign-in",
            "warn",
            &["client/oauth-state"],
        ),
        (
            Defect::OmitsParameter("code_challenge"),
            "sign-in",
            "fail",
            &["client/oauth-pkce", "scenario/oauth-sign-in"],
        ),
        (
            Defect::IgnoresPkceMetadata,
            "entra-metadata",
            "fail",
            &["client/oauth-pkce-verified"],
        ),
    ];
    join_all(rows.map(async |(defect, scenario, status, expected)| {
        let run = check_scripted_client(defect, scenario).await;
        let actual = Vec::from_iter(list_ids_with_status(&run, status));
        assert_eq!(actual, expected, "{defect:?} in {scenario}: {}", run.stdout);
        assert_eq!(
            run.code,
            i32::from(status == "fail" && !expected.is_empty())
        );
        assert!(!run.stdout.contains("mcpoauth_"), "{}", run.stdout);
    }))
    .await;
}

#[tokio::test]
async fn rotation_is_skipped_without_successful_refreshes() {
    let run = check_scripted_client(Defect::OmitsClientIdOnRefresh, "rotation").await;
    assert!(
        list_ids_with_status(&run, "skip").contains("scenario/oauth-rotation"),
        "{run:#?}"
    );
}

#[tokio::test]
async fn scenario_shows_the_exchange_of_an_unselected_rule() {
    let control = start_control_server(Defect::KeepsOldRefreshToken).await;
    let client = [
        AGENT,
        "call",
        "solve",
        "url={url}",
        "--server",
        control.url(),
    ];
    let run = run_check_client(&["--oauth", "--only", "scenario/oauth-rotation"], &client).await;
    assert!(
        run.code == 1 && run.stdout.contains("invalid_grant"),
        "{run:#?}"
    );
}

#[cfg(unix)]
#[tokio::test]
async fn failure_after_the_sign_in_is_reported_without_the_verifier() {
    use super::flow::VERIFIER;

    let control = start_control_server(Defect::None).await;
    let script = format!(
        r#""$0" call solve "url=$1" --server "$2" >/dev/null; echo logged {VERIFIER} >&2; exit 1"#
    );
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("sh -c '{script}' \"$@\"")).unwrap();
    let client = [
        "sh",
        file.path().to_str().unwrap(),
        AGENT,
        "{url}",
        control.url(),
    ];
    let run = run_check_client(&["--oauth", "--only", "scenario/oauth-sign-in"], &client).await;
    assert!(run.stdout.contains("the sign-in succeeded"), "{run:#?}");
    assert!(
        run.stdout.contains("logged ***") && !run.stdout.contains(VERIFIER),
        "{run:#?}"
    );
}

/// `login` opens the browser of `check-client`. The script also fails if a run sees a file of another.
#[cfg(unix)]
#[tokio::test]
async fn built_in_client_passes_without_touching_the_users_files() {
    use crate::support::{build_command, run_command};

    let script = r#"
        test -z "$(ls -A "$HOME")" && touch "$HOME/marker" || exit 9
        solve() { "$0" solve '10 + 50 * 25' --server "$1"; }
        "$0" login "$1" && { solve "$1" || { "$0" login --scope mcp:write "$1" && solve "$1"; }; }"#;
    let flags = [
        "check-client",
        "--oauth",
        "--strict",
        "--format",
        "json",
        "--",
    ];
    let mut command = build_command(AGENT, &flags);
    let home = tempfile::tempdir().unwrap();
    (command.args(["sh", "-c", script, AGENT, "{url}"]))
        .envs([("HOME", home.path()), ("TMPDIR", home.path())])
        .env(
            "MCP_AGENT_CREDENTIALS",
            home.path().join("credentials.json"),
        )
        .env("MCP_AGENT_TOKEN", "token-for-another-server");
    let run = run_command(&mut command, "").await;
    run.expect_success();
    let mut skipped = list_ids_with_status(&run, "skip");
    // `solve` sends its calls in sequence, and the stateless revision has no pings.
    skipped.retain(|id| id.contains("/oauth-") && id != "scenario/oauth-parallel-401");
    assert!(skipped.is_empty(), "{skipped:?}: {run:#?}");
    assert_eq!(home.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn client_without_oauth_fails_only_the_sign_in() {
    let client = [AGENT, "solve", "10 + 50 * 25", "--server", "{url}"];
    let run = run_check_client(&["--oauth"], &client).await;
    let failed = Vec::from_iter(list_ids_with_status(&run, "fail"));
    assert_eq!(failed, ["scenario/oauth-sign-in"], "{run:#?}");
    assert!(run.stdout.contains("check-client --oauth"), "{run:#?}");
    assert!(
        run.stdout.contains("sent no authorization request"),
        "{run:#?}"
    );

    let run = run_check_client(&["--oauth"], &[AGENT, "{command}"]).await;
    run.assert_fails(2, "{url}");
    let run = run_check_client(&["--only", "scenario/oauth-rotation"], &client).await;
    run.assert_fails(2, "--oauth");
}

#[cfg(unix)]
#[tokio::test]
async fn checks_an_app_against_a_mock() {
    let definition = write_mock_definition();
    let path = definition.path().to_str().unwrap();
    let flags = [
        "--oauth",
        "--mock",
        path,
        "--only",
        "scenario/oauth-token-expires",
    ];
    let call = r#""$0" call greet --revision 2026-07-28 --server "$1""#;
    let corrupt_refresh_token =
        r#"sed -i.old 's/"refresh[a-z_]*": *"mcpoauth/&x/' "$MCP_AGENT_CREDENTIALS""#;
    for (step, status) in [("true", "pass"), (corrupt_refresh_token, "fail")] {
        let script = format!(r#""$0" login --revision 2026-07-28 "$1" && {step} && {call}"#);
        let run = run_check_client(&flags, &["sh", "-c", &script, AGENT, "{url}"]).await;
        let ids = Vec::from_iter(list_ids_with_status(&run, status));
        assert_eq!(ids, ["scenario/oauth-token-expires"], "{run:#?}");
    }
}

/// Runs the scenarios whose ids start with `scenario/oauth-` and `name`.
async fn check_scripted_client(defect: Defect, name: &str) -> CommandOutput {
    let control = start_control_server(defect).await;
    let selected = format!("scenario/oauth-{name}");
    let ids = shared_protocol::conformance::rules::oauth_scenarios::RULES
        .iter()
        .map(|rule| rule.id);
    // Selecting a client rule runs every scenario, so the others are skipped instead.
    let skipped = ids
        .filter(|id| !id.starts_with(&selected))
        .flat_map(|id| ["--skip", id]);
    let flags = Vec::from_iter(skipped.chain(["--skip", "client/client-info", "--oauth"]));
    let client = [
        AGENT,
        "call",
        "solve",
        "url={url}",
        "--server",
        control.url(),
    ];
    run_check_client(&flags, &client).await
}
