//! The model's HTTP API: keys, retries, content filters and errors.

use serde_json::json;
use wiremock::ResponseTemplate;

use super::mock_model::*;
use super::mock_tools::{KEY, MockTools, create_tool};
use crate::support::{CommandOutput, run_agent, run_command};

async fn solve_with_key(model: &MockModel, flags: &[&str]) -> CommandOutput {
    let mut command = model.create_command(&["solve", "Look it up", "--trace"]);
    let finished = run_command(command.args(flags).env("MCP_AGENT_API_KEY", KEY), "").await;
    assert!(
        !format!("{finished:?}").contains("0123456789"),
        "{finished:#?}"
    );
    finished
}

fn create_header_turn(status: u16, header: &str, value: &str) -> Turn {
    Turn::Http(ResponseTemplate::new(status).insert_header(header, value))
}

#[tokio::test]
async fn sends_the_key_in_the_header_of_each_api() {
    let bearer = ("authorization", format!("Bearer {KEY}"));
    let headers = [bearer.clone(), bearer, ("x-api-key", KEY.to_owned())];
    for (api, (name, value)) in APIS.into_iter().zip(headers) {
        let model = MockModel::start(api, [create_text_turn("Paris.")]).await;
        solve_with_key(&model, &[]).await.expect_success();
        let headers = &model.get_requests().await[0].headers;
        assert_eq!(headers[name], value);
        assert_eq!(
            headers.contains_key("anthropic-version"),
            api == "anthropic"
        );
    }
}

#[tokio::test]
async fn sends_an_entra_token_as_a_bearer_token_on_every_api() {
    let token = "eyJhbGciOiJSUzI1NiJ9.eyJhdWQiOiJ0ZXN0In0.c2lnbmF0dXJl";
    for api in APIS {
        let rejection = json!({"error": {"message": format!("Expired: {token}")}});
        let model = MockModel::start(api, [create_http_turn(401, rejection)]).await;
        let mut command = model.create_command(&["solve", TASK]);
        let finished = run_command(command.env("MCP_AGENT_API_KEY", token), "").await;
        finished.assert_fails(3, "Expired: ***");
        let headers = &model.get_requests().await[0].headers;
        assert_eq!(headers["authorization"], format!("Bearer {token}"));
        assert!(!headers.contains_key("x-api-key"));
    }
}

#[tokio::test]
async fn retries_a_transient_error_in_a_200_response() {
    let build_failure = |code| json!({"status": "failed", "output": [], "error": {"code": code, "message": "Later."}});
    for (api, body) in [
        ("responses", build_failure("server_error")),
        ("responses", build_failure("rate_limit_exceeded")),
        ("chat", json!({"error": {"code": 502, "message": "Later."}})),
        (
            "anthropic",
            json!({"error": {"type": "overloaded_error", "message": "Later."}}),
        ),
    ] {
        let response = ResponseTemplate::new(200).insert_header("retry-after", "0");
        let error = Turn::Http(response.set_body_json(body));
        let model = MockModel::start(api, [error.clone(), create_text_turn("1260")]).await;
        assert_eq!(model.run_solve(TASK, &[]).await.expect_success(), "1260\n");

        let model = MockModel::start(api, [error]).await;
        model.run_solve(TASK, &[]).await.assert_fails(3, "Later.");
        assert_eq!(model.get_requests().await.len(), 4);
    }
    let model = MockModel::start(
        "responses",
        [create_http_turn(200, build_failure("invalid_prompt"))],
    )
    .await;
    model.run_solve(TASK, &[]).await.assert_fails(1, "Later.");
    assert_eq!(model.get_requests().await.len(), 1);
}

#[tokio::test]
async fn exits_3_on_a_billing_error_without_retrying() {
    let usage_limit = "You have reached your specified workspace API usage limits.";
    for (api, status, code, message) in [
        (
            "anthropic",
            400,
            "invalid_request_error",
            "Your credit balance is too low.",
        ),
        ("anthropic", 400, "invalid_request_error", usage_limit),
        ("anthropic", 429, "rate_limit_error", usage_limit),
        ("anthropic", 400, "billing_error", "Pay."),
        ("chat", 400, "billing_hard_limit_reached", "Pay."),
        ("chat", 429, "project_spend_limit_exceeded", "Pay."),
        ("responses", 200, "insufficient_quota", "Pay."),
    ] {
        let member = if api == "anthropic" { "type" } else { "code" };
        let body = json!({"error": {member: code, "message": message}});
        let model = MockModel::start(api, [create_http_turn(status, body)]).await;
        model.run_solve(TASK, &[]).await.assert_fails(3, message);
        assert_eq!(model.get_requests().await.len(), 1, "{code}");
    }
}

#[tokio::test]
async fn does_not_send_a_provider_key_to_another_host() {
    for api in APIS {
        let model = MockModel::start(api, [create_text_turn("1260")]).await;
        let keys = [
            "OPENAI_API_KEY",
            "AZURE_OPENAI_API_KEY",
            "ANTHROPIC_API_KEY",
        ];
        run_command(
            model
                .create_command(&["solve", TASK])
                .envs(keys.map(|name| (name, KEY))),
            "",
        )
        .await
        .expect_success();
        let headers = &model.get_requests().await[0].headers;
        assert!(!headers.contains_key("authorization") && !headers.contains_key("x-api-key"));
    }
}

#[tokio::test]
async fn does_not_follow_a_cross_origin_redirect() {
    let other_origin = MockModel::start("anthropic", [create_text_turn("Paris.")]).await;
    let target = format!("{}/messages", other_origin.base_url());
    let model = MockModel::start("anthropic", [create_header_turn(307, "location", &target)]).await;
    solve_with_key(&model, &[]).await.assert_fails(1, "307");
    assert!(other_origin.get_requests().await.is_empty());
}

#[tokio::test]
async fn redacts_an_echoed_key() {
    let error_body = json!({"error": {"message": format!("Incorrect key: {KEY}")}});
    let escaped = error_body.to_string().replace('/', "\\/");
    let retried = ResponseTemplate::new(500).insert_header("retry-after", "0");
    for (turn, code) in [
        (create_http_turn(401, error_body.clone()), 3),
        (create_http_turn(200, error_body), 1),
        (Turn::Http(retried.set_body_string(escaped)), 3),
        (
            Turn::Http(ResponseTemplate::new(200).set_body_string(format!("Incorrect key: {KEY}"))),
            1,
        ),
    ] {
        let model = MockModel::start("chat", [turn]).await;
        solve_with_key(&model, &[])
            .await
            .assert_fails(code, "Incorrect key: ***");
    }

    let tools = MockTools::start([create_tool("read_env", true)]).await;
    let turns = [create_wrapper_turn("read_env", "{}"), create_text_turn(KEY)];
    let model = MockModel::start("chat", turns).await;
    let answer = solve_with_key(&model, &["--json", "--server", &tools.url])
        .await
        .parse_json();
    assert_eq!(answer["result"], "***");
    assert_eq!(model.get_tool_results().await, ["KEY=***"]);
}

#[tokio::test]
async fn retries_after_429_and_5xx() {
    for api in APIS {
        let turns = [
            create_header_turn(429, "retry-after-ms", "7"),
            create_header_turn(529, "retry-after", "Wed, 21 Oct 2015 07:28:00 GMT"),
            create_text_turn("1260"),
        ];
        let model = MockModel::start(api, turns).await;
        let finished = model.run_solve(TASK, &["--trace"]).await;
        assert_eq!(finished.expect_success(), "1260\n");
        assert!(
            finished.stderr.contains("HTTP 429; retrying in 7.0ms"),
            "{finished:#?}"
        );
    }
    let model = MockModel::start(
        "chat",
        [create_http_turn(503, json!({})), create_text_turn("1260")],
    )
    .await;
    assert_eq!(model.run_solve(TASK, &[]).await.expect_success(), "1260\n");
}

#[tokio::test]
async fn omits_a_parameter_that_the_model_rejected() {
    for (api, member, limit) in [
        ("responses", "include", "max_output_tokens"),
        ("chat", "max_tokens", "max_completion_tokens"),
    ] {
        let error = json!({"message": "No.", "param": member, "code": "unsupported_parameter"});
        let rejection = create_http_turn(400, json!({"error": error}));
        let turns = [vec![rejection.clone()], create_correct_turns("wrapper")].concat();
        let model = MockModel::start(api, turns).await;
        assert_eq!(
            model
                .run_solve(TASK, &["--max-tokens", "99"])
                .await
                .expect_success(),
            "1260\n"
        );
        let last = model.get_last_request().await;
        assert_eq!((last.get(member), &last[limit]), (None, &json!(99)));

        let always_rejecting = MockModel::start(api, [rejection]).await;
        always_rejecting
            .run_solve(TASK, &[])
            .await
            .assert_fails(1, "HTTP 400: No.");
        assert_eq!(always_rejecting.get_requests().await.len(), 2);
    }
}

#[tokio::test]
async fn stops_after_three_retries() {
    let model = MockModel::start("chat", [create_header_turn(503, "retry-after", "0")]).await;
    model.run_solve(TASK, &[]).await.assert_fails(3, "HTTP 503");
    assert_eq!(model.get_requests().await.len(), 4);
}

#[tokio::test]
async fn fails_immediately_with_the_reason_of_a_permanent_error() {
    let build_error = |code, message| json!({"error": {"code": code, "message": message}});
    let create_ok_turn = |body| create_http_turn(200, body);
    let refusal = json!([{"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}]);
    let slow_down = json!({"message": "Slow down.", "details": [{}, {"retryDelay": "90.5s"}]});
    let cases = [
        (
            "responses",
            create_header_turn(429, "retry-after", "86400"),
            3,
            "retry delay of 1day",
        ),
        (
            "responses",
            create_http_turn(429, build_error("insufficient_quota", "Pay.")),
            3,
            "Pay.",
        ),
        (
            "responses",
            create_http_turn(400, build_error("content_filter", "Policy.")),
            1,
            "content filter",
        ),
        (
            "responses",
            create_ok_turn(
                json!({"output": [], "incomplete_details": {"reason": "content_filter"}}),
            ),
            1,
            "content filter",
        ),
        (
            "responses",
            create_ok_turn(json!({"output": [], "error": {"message": "It broke."}})),
            1,
            "It broke.",
        ),
        (
            "responses",
            create_ok_turn(json!({"output": refusal})),
            1,
            "task was declined: No.",
        ),
        (
            "chat",
            create_ok_turn(json!({"choices": []})),
            1,
            "content filter",
        ),
        (
            "chat",
            create_ok_turn(json!({"choices": [{"finish_reason": "content_filter"}]})),
            1,
            "content filter",
        ),
        (
            "chat",
            create_ok_turn(json!({"choices": [{"message": {"refusal": "No."}}]})),
            1,
            "task was declined: No.",
        ),
        (
            "chat",
            create_http_turn(400, json!([build_error("400", "Too long.")])),
            1,
            "HTTP 400: Too long.",
        ),
        (
            "chat",
            create_http_turn(404, json!({"error": "no such model"})),
            1,
            "check --model",
        ),
        (
            "chat",
            create_http_turn(401, json!({})),
            3,
            "MCP_AGENT_API_KEY",
        ),
        (
            "chat",
            create_http_turn(
                400,
                json!([build_error("400", "Please pass a valid API key")]),
            ),
            3,
            "MCP_AGENT_API_KEY",
        ),
        (
            "chat",
            create_http_turn(402, build_error("", "No balance.")),
            3,
            "No balance.",
        ),
        (
            "chat",
            create_http_turn(429, json!([{"error": slow_down}])),
            3,
            "retry delay of 1m 30s",
        ),
        (
            "chat",
            create_ok_turn(json!({"choices": [{"finish_reason": "content_filter: SAFETY"}]})),
            1,
            "content filter",
        ),
        (
            "anthropic",
            create_ok_turn(
                json!({"content": [], "stop_reason": "refusal", "stop_details": {"explanation": "No."}}),
            ),
            1,
            "task was declined: No.",
        ),
        (
            "anthropic",
            create_ok_turn(json!({"content": [], "stop_reason": "refusal"})),
            1,
            "task was declined",
        ),
        (
            "anthropic",
            create_ok_turn(json!({"choices": []})),
            1,
            "not in this API's format",
        ),
    ];
    for (api, turn, code, reason) in cases {
        let model = MockModel::start(api, [turn]).await;
        model.run_solve(TASK, &[]).await.assert_fails(code, reason);
        assert_eq!(model.get_requests().await.len(), 1, "{reason}");
    }
}

#[tokio::test]
async fn exits_3_for_an_unreachable_model() {
    // A bound socket that does not listen reserves the port, and connections to it fail.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/v1?key=secret", socket.local_addr().unwrap());
    let finished = run_agent(&["solve", TASK, "--model", "m", "--base-url", &url]).await;
    finished.assert_fails(3, "/v1/chat/completions");
    assert!(!finished.stderr.contains("secret"));
}

#[tokio::test]
async fn exits_2_for_incomplete_options() {
    run_agent(&["solve", TASK, "--model", "llama3"])
        .await
        .assert_fails(2, "--base-url");
    run_agent(&["solve", TASK, "--allow", "*"])
        .await
        .assert_fails(2, "--model");
}
