//! Files, servers, selection and reports.

use super::{Project, format_server, list_results};
use crate::support::run_agent;

const TESTS: &str = "tests:
  - name: passes
    steps: [{call: test_simple_text}]
  - name: -fails, *
    steps:
      - call: wf_arithmetic_add
        arguments: {number1: 1, number2: 2}
        expect:
          $.structuredContent.result: 4
      - call: never_called
  - name: -fails, too
    steps: [{call: test_error_handling}]
";

#[cfg(unix)]
#[tokio::test]
async fn shows_location_wire_and_a_command_that_reruns_one_test() {
    use crate::support::{AGENT, build_command, run_command};

    let project = Project::new(TESTS);
    let output = project.run_tests("", &[]).await;
    assert_eq!(output.code, 1);
    for expected in [
        "t.yaml:9",
        "expected  $.structuredContent.result == 4",
        "actual    3",
        r#""number1":1"#,
    ] {
        assert!(
            output.stdout.contains(expected),
            "{expected}: {}",
            output.stdout
        );
    }
    assert!(!output.stdout.contains("never_called"));
    let mut lines = output.stdout.lines();
    let arguments = lines
        .find_map(|line| line.strip_prefix("  reproduce mcp-agent"))
        .unwrap();
    let mut command = build_command(
        "sh",
        &["-c", &format!("'{AGENT}' {arguments} --format json")],
    );
    let output = run_command(command.current_dir(project.0.path()), "").await;
    assert_eq!(list_results(&output), ["fail -fails, *"]);
}

#[tokio::test]
async fn selects_tests_by_name_or_glob() {
    let project = Project::new(TESTS);
    for (args, expected) in [
        (
            &["--only", "PASS*,*too"][..],
            &["pass passes", "fail -fails, too"][..],
        ),
        (&["--skip", "*fails*"], &["pass passes"]),
    ] {
        let output = project
            .run_tests("", &[args, &["--format", "json"]].concat())
            .await;
        assert_eq!(list_results(&output), expected);
    }
    project
        .run_tests("", &["--only", "pases"])
        .await
        .assert_fails(2, "did you mean `passes`?");
    project
        .run_tests("", &["--skip", "*"])
        .await
        .assert_fails(2, "excludes every selected test");
}

#[tokio::test]
async fn accepts_known_failures_in_a_baseline() {
    let project = Project::new(TESTS);
    let baseline = ["--baseline", "known.json"];
    project
        .run_tests("", &["--baseline", "known.json", "--update-baseline"])
        .await
        .expect_success();
    project
        .run_tests("", &[&baseline[..], &["--only", "passes"]].concat())
        .await
        .expect_success();
    project.write_file(
        "t.yaml",
        &TESTS.replace("test_simple_text", "test_error_handling"),
    );
    assert_eq!(project.run_tests("", &baseline).await.code, 1);
}

#[cfg(unix)]
#[tokio::test]
async fn runs_each_server_in_the_directory_of_its_file() {
    let text = "server: sh start.sh\ntests: [{name: a, steps: [{call: test_simple_text}]}]";
    let project = Project::new("");
    for name in ["one/a.yaml", "one/b.yaml", "two/a.yaml"] {
        project.write_file(name, text);
    }
    project.write_file("one/start.sh", &format!("exec {}", format_server("")));
    project.write_file("two/start.sh", "exit 7");
    let output = project
        .run_files(&[
            "one/a.yaml",
            "one/b.yaml",
            "./one/a.yaml",
            "--format",
            "json",
        ])
        .await;
    assert_eq!(
        list_results(&output),
        ["pass one/a.yaml: a", "pass one/b.yaml: a"]
    );
    project
        .run_files(&["one/a.yaml", "two/a.yaml"])
        .await
        .assert_fails(3, "status: 7");
    project
        .run_files(&["two/a.yaml", "-s", &format_server("")])
        .await
        .expect_success();
    project
        .run_files(&["one/a.yaml", "-o", "one/start.sh"])
        .await
        .assert_fails(2, "referenced by the command");
}

#[tokio::test]
async fn validates_every_file_before_a_server_starts() {
    let project = Project::new(TESTS);
    project.write_file("empty.yaml", "");
    let output = project
        .run_files(&[
            "t.yaml",
            "empty.yaml",
            "missing.yaml",
            "-s",
            "no-such-program",
        ])
        .await;
    output.assert_fails(2, "empty.yaml:1:1: the file has no tests");
    output.assert_fails(2, "missing.yaml: cannot read");
    project
        .run_files(&["t.yaml"])
        .await
        .assert_fails(2, "t.yaml names no server");
    project
        .run_tests("", &["-o", "t.yaml"])
        .await
        .assert_fails(2, "a test file");
}

#[tokio::test]
async fn prints_the_schema() {
    let output = run_agent(&["test", "--schema"]).await;
    assert!(jsonschema::meta::is_valid(&output.parse_json()));
    assert_eq!(output.parse_json()["required"][0], "tests");
}
