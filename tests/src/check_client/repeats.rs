//! `scenario/repeated-write`, with shell scripts as apps.

use mcp_agent_client::proxy::Proxy;
use mcp_arithmetic_server::Server;
use mcp_arithmetic_server::layers::Layers;

use super::apps::{RETRYING_APP, TicketServer, check_app_on_mock};
use super::{assert_failed, list_ids_with_status};
use crate::server::wire::{HttpClient, STATELESS};

const REPEATED_WRITE: &str = "scenario/repeated-write";

#[tokio::test]
async fn fails_app_that_repeats_a_write() {
    let server = TicketServer::start(|builder| builder).await;
    let with_fresh_id =
        "create() { call create_ticket title=Printer key=$(sh -c 'echo $$'); }; create || create";
    let at_second_write = "call create_ticket && { call send_mail || call send_mail; }";
    for (script, tool) in [
        (with_fresh_id, "create_ticket"),
        (at_second_write, "send_mail"),
    ] {
        let run = server.check_app(REPEATED_WRITE, script).await;
        assert_failed(
            &run,
            &[REPEATED_WRITE],
            &format!("--fault lose-reply@tools/call/{tool}:1"),
        );
        assert_eq!(run.parse_json()["checks"][0]["findings"][0]["tool"], tool);
    }
    let run = server.check_app("scenario/truncate", RETRYING_APP).await;
    assert_failed(&run, &["scenario/truncate"], "repeated `create_ticket`");
}

#[tokio::test]
async fn accepts_repetition_that_is_safe_or_intended() {
    let server = TicketServer::start(|builder| builder).await;
    for (script, status) in [
        (
            "call create_ticket title=A; call create_ticket title=A",
            "pass",
        ),
        (
            "call create_ticket title=A || call create_ticket title='A has failed'",
            "pass",
        ),
        ("call close_ticket || call close_ticket", "skip"),
    ] {
        let run = server.check_app(REPEATED_WRITE, script).await;
        assert_eq!(
            run.parse_json()["checks"][0]["status"],
            status,
            "{script}: {run:#?}"
        );
    }
}

#[tokio::test]
async fn fails_app_that_repeats_a_later_call_of_a_tool() {
    let script = format!("call create_ticket title=First && {{ {RETRYING_APP}; }}");
    let run = check_app_on_mock(&["--only", REPEATED_WRITE], &script).await;
    assert_failed(&run, &[REPEATED_WRITE], "create_ticket:2");
    let evidence = &run.parse_json()["checks"][0]["findings"][0]["evidence"];
    assert_eq!(evidence["sent"].to_string().matches("Printer").count(), 2);
    assert!(evidence["received"].to_string().contains("reply was lost"));
}

#[tokio::test]
async fn warns_if_the_repetition_may_be_intended() {
    let create = "call create_ticket title=Printer";
    for (script, status, expected) in [
        (
            format!("{create} attempt=1 || {create} attempt=2"),
            "warn",
            "some arguments differ",
        ),
        (
            format!("{create} || {{ call get_ticket id=TKT-1; {create}; }}"),
            "warn",
            "first made a read",
        ),
        (
            format!("{create} || {{ call get_ticket query=Printer; {create}; }}"),
            "skip",
            "searched for the write",
        ),
    ] {
        let run = check_app_on_mock(&["--only", "*/plain,*/repeated-write"], &script).await;
        assert!(run.expect_success().contains(expected), "{run:#?}");
        assert!(list_ids_with_status(&run, status).contains(REPEATED_WRITE));
    }
}

#[tokio::test]
async fn does_not_pass_a_run_that_timed_out() {
    let flags = ["--only", REPEATED_WRITE, "--timeout", "5s"];
    // `revision` matches the error of the plain run with the handshake revisions, which must not sleep.
    let run = check_app_on_mock(
        &flags,
        "call create_ticket 2>&1 | grep -e TKT-1 -e revision || sleep 60",
    )
    .await;
    let check = &run.parse_json()["checks"][0];
    assert_eq!(check["status"], "skip", "{run:#?}");
    assert!(check["reason"].to_string().contains("--gives-up-after"));
}

#[tokio::test]
async fn lost_sse_reply_fails_the_request_before_its_head() {
    let layers = Layers::default().quirk("sse-replies").unwrap();
    let upstream = Server::builder()
        .layers(layers)
        .build()
        .start()
        .await
        .unwrap();
    let layers = Layers::default().fault("lose-reply:1").unwrap();
    let proxy = Proxy::new(upstream.url().parse().unwrap()).layers(layers);
    let running = proxy.start().await.unwrap();
    let http = HttpClient::new(running.url(), STATELESS);
    let response = http.build_post(&http.build_add_call()).send().await;
    assert!(response.is_err(), "{response:?}");
    let response = http.post_message(&http.build_add_call()).await;
    assert_eq!(response.headers()["content-type"], "text/event-stream");
}
