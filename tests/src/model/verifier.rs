//! Verification of a model's answer.

use serde_json::json;

use super::mock_model::*;

#[tokio::test]
async fn reprompts_twice_without_revealing_the_value_and_then_fails() {
    for api in APIS {
        let attempt = [
            create_wrapper_turn(ADD, r#"{"number1":10,"number2":50}"#),
            create_text_turn("The answer is 60."),
        ];
        let model = MockModel::start(api, [&attempt[..]; 3].concat()).await;
        let finished = model.run_solve(TASK, &[]).await;
        finished.assert_fails(1, "not the expression's value");
        assert_eq!(finished.stdout, "");
        assert_eq!(model.get_requests().await.len(), 6);
        let sent = model.get_last_request().await.to_string();
        assert_eq!(sent.matches("That is not correct").count(), 2);
        assert!(!sent.contains("1260"));
    }
}

#[tokio::test]
async fn trigger_returns_502_for_an_incorrect_answer() {
    let model = MockModel::start("chat", [create_text_turn("60")]).await;
    let (status, problem) = model.invoke_trigger(TASK, &[]).await;
    assert_eq!((status, problem.get("result")), (502, None));
    assert!(problem.to_string().contains("no valid answer"));
}

#[tokio::test]
async fn accepts_a_correct_answer_on_retry() {
    for api in APIS {
        let model = MockModel::start(
            api,
            [
                vec![create_text_turn("60")],
                create_correct_turns("wrapper"),
            ]
            .concat(),
        )
        .await;
        assert_eq!(model.run_solve(TASK, &[]).await.expect_success(), "1260\n");
    }
}

#[tokio::test]
async fn rejects_an_expression_without_a_value_before_any_request() {
    let model = MockModel::start("chat", [create_text_turn("0")]).await;
    model
        .run_solve("1 / 0", &[])
        .await
        .assert_fails(1, "division by zero");
    model.run_solve(" ", &[]).await.assert_fails(2, "empty");
    assert!(model.get_requests().await.is_empty());
}

#[tokio::test]
async fn marks_the_answer_to_a_word_problem_as_unverified() {
    let model = MockModel::start("chat", create_correct_turns("wrapper")).await;
    let answer = model
        .run_solve("Ten eggs, and 50 trays of 25: how many?", &["--json"])
        .await
        .parse_json();
    assert_eq!(
        (&answer["result"], &answer["verified"]),
        (&json!(1260), &json!(false))
    );
}

#[tokio::test]
async fn returns_the_final_text_without_reasoning() {
    let model =
        MockModel::start("chat", [create_text_turn("<think>PRIVATE</think>\nParis.")]).await;
    let answer = model
        .run_solve("The capital of France?", &["--json"])
        .await
        .parse_json();
    assert_eq!(
        answer,
        json!({"result": "Paris.", "exact": null, "verified": false, "steps": []})
    );
}

#[tokio::test]
async fn preserves_fractions_and_long_numbers() {
    let turns = [
        create_wrapper_turn("wf_arithmetic_divide", r#"{"number1":1,"number2":3}"#),
        create_wrapper_turn(
            MULTIPLY,
            r#"{"number1":"1/3","number2":300000000000000000000000000003}"#,
        ),
        create_text_turn("100000000000000000000000000001"),
    ];
    let model = MockModel::start("chat", turns).await;
    let finished = model
        .run_solve("1 / 3 * 300000000000000000000000000003", &[])
        .await;
    assert_eq!(
        finished.expect_success(),
        "100000000000000000000000000001\n"
    );
    let third = r#"0.33333333333333333333 (exactly "1/3")"#;
    assert_eq!(
        model.get_tool_results().await,
        [third, "100000000000000000000000000001"]
    );
}
