//! Steps, captures, elicitation, timeouts and protocol rules.

use super::{Project, format_server, list_results};
use crate::support::{ServerProcess, run_command};

const BOTH_ERAS: [&str; 6] = [
    "--revision",
    "2025-11-25",
    "--revision",
    "2026-07-28",
    "--format",
    "json",
];
const ADDITION: &str = "tests: [{name: adds, steps: [{call: wf_arithmetic_add, arguments: {number1: 1, number2: 2}}]}]";

#[tokio::test]
async fn runs_each_kind_of_step_on_both_transports_in_both_eras() {
    let project = Project::new(
        r#"
tests:
  - name: all steps
    steps:
      - call: wf_arithmetic_add
        arguments: {number1: 2, number2: 3}
        capture: {sum: $.structuredContent.result}
      - call: wf_arithmetic_multiply
        arguments: {number1: "{{sum}}", number2: 2}
        expect:
          $.structuredContent.result: {$equals: 10, $gt: "{{sum}}"}
      - read: test://template/{{sum}}/data
        expect:
          $.contents[0].text | $.id: "5"
      - prompt: test_prompt_with_arguments
        arguments: {arg1: "{{sum}}", arg2: 1.10}
        expect:
          $.messages: {$text: {$matches: '{{sum}}.*1\.10'}}
      - call: test_error_handling
        error: true
      - call: test_simple_text
        error: any
      - prompt: unknown
        error: true
        expect: {$.error.code: -32602}
      - call: test_input_required_result_multi_round
        elicitation:
          - action: accept
            content: {name: "Ada {{sum}}"}
            expect: {$.message: What is your name?}
          - {action: accept, content: {color: teal}}
        expect:
          $.content[0].text: {$matches: 'Ada 5.*teal'}
"#,
    );
    let server = ServerProcess::start_server(&["--fixtures"]).await;
    for target in [&server.url, &format_server("")] {
        let output = project
            .run_files(&[&["t.yaml", "-s", target], &BOTH_ERAS[..]].concat())
            .await;
        output.expect_success();
        assert_eq!(list_results(&output), ["pass all steps"; 2]);
        assert_eq!(
            output.parse_json()["revisions"],
            serde_json::json!(["2025-11-25", "2026-07-28"])
        );
    }
}

#[tokio::test]
async fn fails_each_kind_of_mismatch() {
    let elicit = "call: test_input_required_result_elicitation";
    let cases = [
        (
            "call: test_error_handling",
            "a tool error: This tool always fails.",
        ),
        ("prompt: unknown", "error -32602"),
        ("call: test_simple_text, error: true", "a successful result"),
        (
            "call: test_mistyped, error: true",
            "no tool is named `test_mistyped`",
        ),
        (
            "call: test_simple_text, capture: {a: $.missing}",
            "no match",
        ),
        ("call: test_simple_text, capture: {a: $..*}", "matches"),
        (
            "call: test_sleep, arguments: {milliseconds: 60000}, timeout: 20ms",
            "no response within 20ms",
        ),
        (
            "call: test_simple_text, elicitation: [{action: cancel}]",
            "the answer is unused",
        ),
        (
            &format!("{elicit}, elicitation: []"),
            "elicitation 1 has no answer",
        ),
        (
            &format!("{elicit}, elicitation: [{{action: decline, expect: {{$.message: x}}}}]"),
            "name",
        ),
    ];
    let tests = (cases.iter().enumerate())
        .map(|(index, (step, _))| format!("- {{name: {index}, steps: [{{{step}}}]}}\n"));
    let project = Project::new(&format!("tests:\n{}", String::from_iter(tests)));
    let output = project
        .run_tests("", &[&BOTH_ERAS[..], &["--jobs", "4"]].concat())
        .await;
    assert_eq!(output.code, 1, "{output:#?}");
    let report = output.parse_json();
    let checks = report["checks"].as_array().unwrap();
    assert_eq!(checks.len(), 2 * cases.len());
    for (check, (index, (_, expected))) in checks.iter().zip(cases.iter().enumerate().cycle()) {
        let actual = check["findings"][0]["actual"].as_str().unwrap_or_default();
        assert!(
            actual.contains(expected) && check["occurrences"] == 1,
            "{check:#}"
        );
        assert_eq!(check["location"], format!("t.yaml:{}", index + 2));
    }
}

#[tokio::test]
async fn keeps_state_within_a_test_and_not_between_tests() {
    let project = Project::new(
        "tests:
  - name: adds the resource
    steps: [{call: test_trigger_resource_change}, {read: 'test://transient'}]
  - name: starts without it
    steps: [{read: 'test://transient', error: true}]",
    );
    project.run_tests("", &[]).await.expect_success();
}

#[tokio::test]
async fn skips_elicitation_in_a_revision_without_it() {
    let project =
        Project::new("tests: [{name: a, steps: [{call: a, elicitation: [{action: cancel}]}]}]");
    let output = project
        .run_tests("", &["--revision", "2025-03-26", "--format", "json"])
        .await;
    assert_eq!(
        (output.code, list_results(&output)),
        (1, vec!["skip a".to_owned()])
    );
}

#[tokio::test]
async fn fails_on_a_violated_must_unless_it_is_skipped() {
    let project = Project::new(ADDITION);
    for rule in ["tools/structured-content-conforms", "stdio/only-messages"] {
        let fault = format!("--fault {rule}");
        let output = project.run_tests(&fault, &[]).await;
        assert!(
            output.code == 1 && output.stdout.contains(&format!("({rule})")),
            "{output:#?}"
        );
        project
            .run_tests(&fault, &["--skip", rule])
            .await
            .expect_success();
    }
}

#[tokio::test]
async fn fails_if_a_result_cannot_be_validated() {
    let project = Project::new(
        "tests:\n  - name: a\n    steps:\n      - call: wf_arithmetic_add\n        arguments: {number1: 1, number2: 2}\n",
    );
    let output = project
        .run_tests("--fault tools/output-schema-valid", &[])
        .await;
    assert!(
        output.code == 1 && output.stdout.contains("cannot be compiled"),
        "{output:#?}"
    );
}

#[tokio::test]
async fn reports_a_rule_below_must_only_on_request() {
    const RULE: &str = "hosts/image-format";
    let (project, fault) = (Project::new(ADDITION), format!("--fault {RULE}"));
    for (args, code, is_shown) in [
        (&[][..], 0, false),
        (&["--verbose"], 0, true),
        (&["--strict"], 1, true),
    ] {
        let output = project.run_tests(&fault, args).await;
        assert_eq!(
            (output.code, output.stdout.contains(&format!("warn {RULE}"))),
            (code, is_shown),
            "{output:#?}"
        );
    }
}

#[tokio::test]
async fn sends_and_masks_environment_variables() {
    let project = Project::new(
        r#"
tests:
  - name: a
    steps:
      - prompt: test_prompt_with_arguments
        arguments: {arg1: "{{env.PLAIN}}", arg2: x}
        expect:
          $.messages[0].content.text: {$contains: "{{env.PLAIN}}", $equals: "{{env.PLAIN}}"}
"#,
    );
    project
        .run_tests("", &[])
        .await
        .assert_fails(2, "t.yaml:6:27: the environment variable PLAIN is unset");
    let mut command =
        project.build_command(&["t.yaml", "-s", &format_server(""), "--format", "json"]);
    let output = run_command(command.env("PLAIN", "open \"sesame\""), "").await;
    assert_eq!(output.parse_json()["checks"][0]["occurrences"], 1);
    assert!(
        output.stdout.contains("***") && !output.stdout.contains("sesame"),
        "{output:#?}"
    );
}
