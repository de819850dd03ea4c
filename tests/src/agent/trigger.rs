use reqwest::{RequestBuilder, Url};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::support::{AGENT, SERVER, ServerProcess, build_command, create_http_client, run_agent};

fn build_request(trigger: &ServerProcess, task: &str) -> RequestBuilder {
    create_http_client()
        .post(&trigger.url)
        .json(&json!({ "MathEquation": task }))
}

async fn fetch_text(request: RequestBuilder) -> String {
    request
        .header("accept", "text/plain")
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap()
}

async fn assert_problem(request: RequestBuilder, status: u16, detail: &str) {
    let response = request.send().await.unwrap();
    assert_eq!(response.status(), status, "{detail}");
    assert_eq!(
        response.headers()["content-type"],
        "application/problem+json"
    );
    let problem: Value = response.json().await.unwrap();
    assert!(
        problem["status"] == status && problem["detail"].as_str().unwrap().contains(detail),
        "{problem}"
    );
}

#[tokio::test]
async fn responds_with_json_or_text() {
    let server = ServerProcess::start_server(&[]).await;
    let trigger = ServerProcess::start_trigger(&["--server", &server.url]).await;
    let json_first = build_request(&trigger, "10 + 50 * 25")
        .header("accept", "application/json, text/plain, */*");
    let answer: Value = json_first.send().await.unwrap().json().await.unwrap();
    assert_eq!(
        answer,
        run_agent(&["solve", "10 + 50 * 25", "--json"])
            .await
            .parse_json()
    );
    assert_eq!(
        fetch_text(build_request(&trigger, "10 + 50 * 25")).await,
        "1260"
    );
    assert_eq!(
        fetch_text(
            create_http_client()
                .post(&trigger.url)
                .body("\u{feff}{\"mathEquation\": 7.50, \"other\": 1}")
        )
        .await,
        "7.5"
    );

    let health = Url::parse(&trigger.url).unwrap().join("/healthz").unwrap();
    assert_eq!(
        create_http_client()
            .get(health)
            .send()
            .await
            .unwrap()
            .status(),
        200
    );
}

#[tokio::test]
async fn rejects_invalid_requests_with_4xx_problem_details() {
    let trigger = ServerProcess::start_trigger(&[]).await;
    let post = |body: &str| {
        create_http_client()
            .post(&trigger.url)
            .body(body.to_owned())
    };
    assert_problem(post("10 + 5"), 400, "not a JSON object").await;
    assert_problem(post("{}"), 400, "missing field `MathEquation`").await;
    assert_problem(post(r#"{"MathEquation": null}"#), 400, "must be a string").await;
    assert_problem(post(&" ".repeat(5 << 20)), 413, "4 MiB").await;
    assert_problem(build_request(&trigger, "1 +"), 400, "expected a number").await;
    assert_problem(build_request(&trigger, &"1+".repeat(40_000)), 400, "64 KiB").await;
    assert_problem(build_request(&trigger, "1 / 0"), 422, "division by zero").await;
    assert_problem(create_http_client().get(&trigger.url), 405, "POST").await;
    assert_problem(
        create_http_client().post(format!("{}s", trigger.url)),
        404,
        "/triggers/RcvReq/invoke",
    )
    .await;
    assert_problem(
        build_request(&trigger, "1").header("origin", "https://other.example"),
        403,
        "Origin",
    )
    .await;
    assert_problem(
        build_request(&trigger, "1").header("host", "other.example"),
        403,
        "Host",
    )
    .await;
}

#[tokio::test]
async fn reconnects_after_a_server_restart_in_handshake_and_stateless_revisions() {
    for revision in ["2025-03-26", "2026-07-28"] {
        let mut server = ServerProcess::start_server(&[]).await;
        let trigger =
            ServerProcess::start_trigger(&["--server", &server.url, "--revision", revision]).await;
        assert_eq!(fetch_text(build_request(&trigger, "1 + 1")).await, "2");

        server.child.kill().await.unwrap();
        assert_problem(build_request(&trigger, "1 + 2"), 502, &server.url).await;

        let port = Url::parse(&server.url).unwrap().port().unwrap().to_string();
        let _restarted = ServerProcess::start(&mut build_command(SERVER, &["--port", &port])).await;
        assert_eq!(
            fetch_text(build_request(&trigger, "1 + 3")).await,
            "4",
            "{revision}"
        );
    }
}

#[tokio::test]
async fn returns_504_for_an_unresponsive_server() {
    let unresponsive = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", unresponsive.local_addr().unwrap());
    let trigger = ServerProcess::start_trigger(&["--server", &url, "--timeout", "200ms"]).await;
    assert_problem(build_request(&trigger, "1 + 1"), 504, &url).await;
}

#[tokio::test]
async fn requires_a_key_on_a_non_loopback_address() {
    run_agent(&["serve", "--port", "0", "--host", "0.0.0.0"])
        .await
        .assert_fails(2, "MCP_AGENT_TRIGGER_KEY");

    let trigger = ServerProcess::start(
        build_command(AGENT, &["serve", "--port", "0"]).env("MCP_AGENT_TRIGGER_KEY", "open sesame"),
    )
    .await;
    assert_problem(build_request(&trigger, "1 + 1"), 401, "key").await;
    assert_problem(
        build_request(&trigger, "1 + 1").bearer_auth("open"),
        401,
        "key",
    )
    .await;
    assert_eq!(
        fetch_text(build_request(&trigger, "1 + 1").bearer_auth("open sesame")).await,
        "2"
    );
    assert_eq!(
        fetch_text(build_request(&trigger, "1 + 1").header("x-api-key", "open sesame")).await,
        "2"
    );
}
