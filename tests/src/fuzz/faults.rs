//! Each `behavior` rule has a fault that only it reports, and the reference server has no finding.

use mcp_arithmetic_server::layers::{self, ServerOption};
use shared_protocol::conformance::rules::behavior;

use super::*;
use crate::checker::assert_no_problems;
use crate::support::{SERVER, ServerProcess};

#[tokio::test(flavor = "multi_thread")]
async fn each_behavior_fault_fails_only_its_own_rule_and_is_reproduced() {
    let faults = layers::list_faults().filter_map(|fault| Some((fault, fault.violated_rule?)));
    let faults = Vec::from_iter(faults.filter(|(_, rule)| behavior::RULES.contains(rule)));
    assert_eq!(faults.len(), behavior::RULES.len());
    let trials = faults.into_iter().map(async |(fault, rule)| {
        let (name, flags) = (
            fault.name,
            fault.required_option.map_or(&[][..], ServerOption::as_args),
        );
        let target =
            shlex::try_join([&[SERVER, "--stdio", "--fault", name], flags].concat()).unwrap();
        let output = run_fuzz(
            &target,
            &[
                "--call",
                if behavior::STATE_RULES.contains(&rule) {
                    "*_ticket"
                } else {
                    "wf_*"
                },
                "--cases",
                "30",
            ],
        )
        .await;
        let failures = list_failures(&output);
        let is_own = |check: &Value| {
            check["id"] == rule.id
                && check["level"] == "behavior"
                && check["findings"][0]["tool"].is_string()
        };
        if output.code != 1 || failures.is_empty() || !failures.iter().all(is_own) {
            return vec![format!(
                "{name}: exit code {}, {:?}",
                output.code,
                list_findings(&output)
            )];
        }
        let replay = run_reproduce_command(&failures[0]).await;
        Vec::from_iter(
            (replay.code != 1 || !replay.stdout.contains(&format!("fail {}", rule.id)))
                .then(|| format!("{name}: {replay:?}")),
        )
    });
    assert_no_problems(trials).await;
}

#[tokio::test]
async fn reference_server_passes_on_each_transport_and_in_both_eras() {
    let server = ServerProcess::start_server(&[]).await;
    let sse = server.url.replace("/api/mcp", "/sse");
    let stdio = shlex::try_join([SERVER, "--stdio"]).unwrap();
    for (target, revision) in [
        (&server.url, "2025-11-25"),
        (&server.url, "2026-07-28"),
        (&sse, "2025-03-26"),
        (&stdio, "2026-07-28"),
    ] {
        let output = run_fuzz(
            target,
            &["--revision", revision, "--cases", "40", "--strict"],
        )
        .await;
        output.expect_success();
        let tools = output.parse_json()["coverage"]["tools"].take();
        assert!(
            tools
                .as_array()
                .unwrap()
                .iter()
                .all(|tool| tool["successes"].as_u64() > Some(5)),
            "{tools}"
        );
    }
}

#[tokio::test]
async fn every_behavior_rule_passes_on_a_correct_server() {
    let unit = json!({"unit?": {"enum": ["day", "week"], "default": "day"}});
    let server = MockServer::start([
        (define_reader("get_unit", json!({})), |_, state| {
            build_text(&state["unit"])
        }),
        (define_reader("list_pages", json!({"offset?": {"type": "integer"}})), |arguments, _| {
            let next = arguments["offset"].is_null().then_some(1);
            build_text(json!({"pages": [7], "next_offset": next}))
        }),
        (define_reader("get_link", json!({})), |_, _| json!({"content": [{"type": "resource_link", "name": "about", "uri": RESOURCE_URI}]})),
        (define_tool("create_unit", "openWorldHint", json!({})), |_, _| build_error("The list is full")),
        (define_reader("get_age", unit.clone()), |_, _| build_text(3)),
        (
            define_tool("set_unit", "idempotentHint", unit),
            |arguments, state| {
                state["unit"] = arguments["unit"].clone();
                build_text("ok")
            },
        ),
    ])
    .await;
    let report = server
        .run_fuzz(&["--call", "*", "--only", "behavior"])
        .await
        .parse_json();
    let statuses = Vec::from_iter(
        report["checks"]
            .as_array()
            .unwrap()
            .iter()
            .map(|check| &check["status"]),
    );
    assert_eq!(statuses, vec!["pass"; behavior::RULES.len()]);
}
