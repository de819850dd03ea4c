//! Shell scripts as broken clients. In each script, `"$@"` runs a conforming client.

use super::{SOLVE, assert_failed, list_ids_with_status, run_check_client};
use crate::support::CommandOutput;

const CRASH: [&str; 2] = ["--only", "scenario/crash"];

#[tokio::test]
async fn fails_client_that_prints_answer_without_calls() {
    for flags in [&[][..], &CRASH] {
        let run = check_script(flags, "echo 1260").await;
        assert_failed(&run, &["scenario/plain"], "the server completed no call");
        assert!(list_ids_with_status(&run, "pass").is_empty());
    }
}

#[tokio::test]
async fn fails_client_that_hangs() {
    let run = check_script(&["--timeout", "200ms"], "sleep 600").await;
    assert_failed(&run, &["scenario/plain"], "still running after 200ms");
}

#[tokio::test]
async fn requires_clean_failure_under_fault() {
    for (fallback, reason) in [
        ("echo 1250", "1250"),
        ("{ echo NaN; exit 1; }", "NaN"),
        ("{ echo The answer is 1,250.; exit 1; }", "1,250"),
        (r#"{ echo '{"result": 0}'; exit 1; }"#, "result"),
        ("echo 1260", "no call of wf_arithmetic_add"),
    ] {
        let run = check_script(&CRASH, &format!(r#""$@" || {fallback}"#)).await;
        assert_failed(&run, &["scenario/crash"], reason);
    }
    for fallback in ["true", "echo The server is unavailable.", "kill -9 $$"] {
        let run = check_script(&CRASH, &format!(r#""$@" || {fallback}"#)).await;
        run.expect_success();
        assert!(
            list_ids_with_status(&run, "warn").contains("scenario/crash"),
            "{run:#?}"
        );
    }
    let run = check_script(&CRASH, r#""$@" || { echo no result: HTTP 503; exit 1; }"#).await;
    assert!(
        list_ids_with_status(&run, "pass").contains("scenario/crash"),
        "{run:#?}"
    );
}

#[tokio::test]
async fn warns_on_nonzero_exit_after_answer() {
    let run = check_script(&["--only", "scenario/clean-exit"], r#""$@"; exit 4"#).await;
    run.expect_success();
    assert!(list_ids_with_status(&run, "warn").contains("scenario/clean-exit"));
}

#[tokio::test]
async fn does_not_wait_for_background_processes() {
    let run = check_script(
        &["--only", "scenario/plain", "--timeout", "1h"],
        r#"sleep 600 & "$@""#,
    )
    .await;
    assert!(
        list_ids_with_status(&run, "pass").contains("scenario/plain"),
        "{run:#?}"
    );
}

async fn check_script(flags: &[&str], script: &str) -> CommandOutput {
    run_check_client(flags, &[&["sh", "-c", script, "sh"][..], &SOLVE].concat()).await
}
