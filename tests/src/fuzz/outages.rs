//! A run continues after a crash, a hang and a rate limit.

use mcp_arithmetic_server::layers::Layer;

use super::*;

/// A stdio server that logs each start to `$1`. `get_size` runs `$2` if its `size` is 0.
#[cfg(unix)]
const SCRIPT: &str = r#"
echo started >> "$1"
tool='"inputSchema":{"type":"object","properties":{"size":{"type":"integer"}}},"annotations":{"readOnlyHint":true}'
while read -r line; do
  id=${line#*'"id":'}; id=${id%%,*}
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"resources":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *notifications/*) continue ;;
    *tools/list*) result='{"tools":[{"name":"get_size",'$tool'},{"name":"get_other",'$tool'}]}' ;;
    *resources/list*) result='{"resources":[{"uri":"notes://all","name":"all"}]}' ;;
    *resources/read*) [ -z "$is_corrupt" ] || exit 3; result='{"contents":[{"uri":"notes://all","text":"a"}]}' ;;
    *get_size*'"size":0}'*) result='{"content":[]}'; eval "$2" ;;
    *'"size":{'*) result='{"content":[],"isError":true}' ;;
    *tools/call*) result='{"content":[]}' ;;
    *) result='{}' ;;
  esac
  echo '{"jsonrpc":"2.0","id":'"$id"',"result":'"$result"'}'
done
"#;

/// Returns the output of a run, and the number of processes that it started.
#[cfg(unix)]
async fn fuzz_script(defect: &str, flags: &[&str]) -> (CommandOutput, usize) {
    let log = tempfile::NamedTempFile::new().unwrap();
    let target = shlex::try_join([
        "sh",
        "-c",
        SCRIPT,
        "sh",
        log.path().to_str().unwrap(),
        defect,
    ])
    .unwrap();
    let output = run_fuzz(&target, flags).await;
    (
        output,
        std::fs::read_to_string(&log).unwrap().lines().count(),
    )
}

#[cfg(unix)]
#[tokio::test]
async fn one_process_serves_a_run_unless_it_exits() {
    let (output, start_count) = fuzz_script("echo debug", &[]).await;
    assert_eq!(
        (list_findings(&output), start_count),
        (vec!["stdio/only-messages get_size".into()], 1)
    );
}

#[cfg(unix)]
#[tokio::test]
async fn restarts_the_server_after_an_exit_or_a_hang() {
    let late_exit = r#"echo '{"jsonrpc":"2.0","id":'$id',"result":'$result'}'; exit 3"#;
    for (defect, rule) in [
        ("exit 3", "jsonrpc/stays-up"),
        (late_exit, "jsonrpc/stays-up"),
        ("continue", "jsonrpc/tool-finishes"),
    ] {
        let (output, _) = fuzz_script(defect, &["--timeout", "1s"]).await;
        assert_eq!(
            list_findings(&output),
            [format!("{rule} get_size")],
            "{defect}"
        );
        assert_eq!(
            parse_steps(&list_failures(&output)[0]),
            json!([{"call": "get_size", "arguments": {"size": 0}}])
        );
        assert!(output.parse_json()["coverage"]["tools"][1]["successes"].as_u64() > Some(20));
    }
}

#[cfg(unix)]
#[tokio::test]
async fn reports_a_call_that_makes_a_later_read_stop_the_server() {
    let (output, _) = fuzz_script("is_corrupt=1", &[]).await;
    let failures = list_failures(&output);
    assert_eq!(
        (failures.len(), parse_steps(&failures[0])),
        (
            1,
            json!([{"call": "get_size", "arguments": {"size": 0}}, {"read": "notes://all"}])
        )
    );
    assert_eq!(run_reproduce_command(&failures[0]).await.code, 1);
}

#[cfg(unix)]
#[tokio::test]
async fn a_replay_does_not_pass_if_a_step_stops_the_server_or_cannot_be_sent() {
    for (tool, code, expected) in [
        ("get_size", 3, "exited"),
        ("get_unlisted", 2, "does not list it"),
    ] {
        let steps = json!([{"call": "get_other", "arguments": {}}, {"call": tool, "arguments": {"size": 0}}]);
        let replay = json!({"rule": "behavior/exception", "steps": steps}).to_string();
        let (output, _) = fuzz_script("exit 3", &["--replay", &replay]).await;
        assert!(
            output.code == code && (output.stdout.clone() + &output.stderr).contains(expected),
            "{output:?}"
        );
    }
}

#[tokio::test]
async fn waits_out_a_rate_limit() {
    let limit = Layer::from_name("rate-limit")
        .when(|call| call.name() == "get_size")
        .on_request(|call| {
            // More than the connection retries by itself.
            if (3..10).contains(&call.match_count) {
                call.return_response(429, "text/plain", "Too many requests")
            }
        })
        .on_head(|_, head| head.set_header("retry-after", "0"));
    let tool: MockTool = (
        define_reader("get_size", json!({"size": {"type": "integer"}})),
        |_, _| build_text("ok"),
    );
    let server = MockServer::start_with_layers([tool], Layers::default().with(limit)).await;
    let output = server.run_fuzz(&["--strict"]).await;
    output.expect_success();
    assert_eq!(
        output.parse_json()["coverage"]["tools"][0]["calls"],
        server.list_arguments("get_size").len()
    );
}
