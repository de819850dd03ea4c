//! Sequences of calls, and the rules on state.

use std::time::SystemTime;

use super::*;

#[tokio::test]
async fn stops_calling_a_read_only_tool_that_writes() {
    let server = MockServer::start([
        (
            define_reader("next_job", json!({"worker": {"type": "string"}})),
            |_, state| {
                increment_counter(state, "taken");
                build_text("ok")
            },
        ),
        (define_reader("get_queue", json!({})), |_, state| {
            build_text(json!({"taken": state["taken"]}))
        }),
    ])
    .await;
    assert_eq!(
        list_findings(&server.run_fuzz(&[]).await),
        ["behavior/read-only next_job"]
    );
    assert_eq!(server.list_arguments("next_job").len(), 2);
}

#[tokio::test]
async fn finds_a_write_that_only_one_argument_causes() {
    let server = MockServer::start([
        (define_reader("get_queue", json!({})), |_, state| {
            build_text(json!({"archived": state["archived"]}))
        }),
        (
            define_reader("list_jobs", json!({"view?": {"enum": ["short", "full"]}})),
            |arguments, state| {
                (arguments["view"] == "full").then(|| increment_counter(state, "archived"));
                build_text("ok")
            },
        ),
    ])
    .await;
    let failures = list_failures(&server.run_fuzz(&[]).await);
    assert_eq!(
        parse_steps(&failures[0])[1],
        json!({"call": "list_jobs", "arguments": {"view": "full"}})
    );
}

#[tokio::test]
async fn finds_a_read_that_drains_its_own_result_but_not_a_random_one() {
    let server = MockServer::start([
        (define_reader("get_inbox", json!({})), |_, state| {
            build_text(json!({"unread": 4_u64.saturating_sub(increment_counter(state, "reads"))}))
        }),
        (define_reader("get_dice", json!({})), |_, state| {
            build_text(json!({"roll": 6 - increment_counter(state, "rolls") % 6}))
        }),
    ])
    .await;
    assert_eq!(
        list_findings(&server.run_fuzz(&[]).await),
        ["behavior/read-only get_inbox"]
    );
}

#[tokio::test]
async fn ignores_values_that_vary_by_themselves() {
    let server = MockServer::start([
        (define_reader("get_clock", json!({})), |_, state| {
            increment_counter(state, "served");
            build_text(
                json!({"epoch": SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64 / 20}),
            )
        }),
        (define_reader("get_coin", json!({})), |_, state| {
            increment_counter(state, "served");
            build_text(fastrand::Rng::with_seed(increment_counter(state, "tosses") / 2).bool())
        }),
        (define_reader("get_load", json!({})), |_, state| {
            build_text(json!({"served": state["served"]}))
        }),
        (
            define_reader("find_user", json!({"name": {"type": "string"}})),
            |_, state| {
                increment_counter(state, "served");
                build_text("ok")
            },
        ),
        (
            define_tool(
                "set_theme",
                "idempotentHint",
                json!({"theme": {"enum": ["dark", "light"]}}),
            ),
            |arguments, state| {
                increment_counter(state, "served");
                let previous = std::mem::replace(&mut state["theme"], arguments["theme"].clone());
                build_text(json!({"changed": previous != state["theme"]}))
            },
        ),
    ])
    .await;
    let output = server.run_fuzz(&["--call", "set_theme"]).await;
    assert_eq!((list_findings(&output), output.code), (vec![], 0));
}

#[tokio::test]
async fn reads_a_created_entity_and_replays_with_its_new_id() {
    let server = MockServer::start([
        (
            define_tool(
                "create_note",
                "openWorldHint",
                json!({"title": {"type": "string"}}),
            ),
            |arguments, state| {
                let id = format!("N-{}", increment_counter(state, "count"));
                state[&id] = arguments["title"].clone();
                json!({"content": [], "structuredContent": {"id": id}})
            },
        ),
        (
            define_reader("get_note", json!({"id": {"type": "string"}})),
            |arguments, state| match state[arguments["id"].as_str().unwrap()].as_str() {
                Some("") => build_exception(),
                Some(title) => build_text(json!({"title": title})),
                None => build_error("No such note"),
            },
        ),
    ])
    .await;
    let failures = list_failures(&server.run_fuzz(&["--call", "create_*"]).await);
    let steps = parse_steps(&failures[0]);
    assert_eq!(
        (failures.len(), &steps[0]["arguments"]),
        (1, &json!({"title": ""}))
    );
    assert_eq!(steps[0]["returns"]["value"], steps[1]["arguments"]["id"]);

    assert_eq!(run_reproduce_command(&failures[0]).await.code, 1);
    assert_ne!(
        server.list_arguments("get_note").pop().unwrap(),
        steps[1]["arguments"]
    );
}

#[tokio::test]
async fn finds_a_repeated_change_in_the_tools_own_results() {
    let server = MockServer::start([(
        define_tool("set_flag", "idempotentHint", json!({})),
        |_, state| build_text(json!({"flags": increment_counter(state, "flags")})),
    )])
    .await;
    assert_eq!(
        list_findings(&server.run_fuzz(&["--call", "*"]).await),
        ["behavior/idempotent set_flag"]
    );
}

#[tokio::test]
async fn finds_a_write_that_occurs_once_for_each_entity() {
    let server = MockServer::start([
        (define_reader("list_messages", json!({})), |_, state| {
            let ids = (1..=20).map(|number| format!("MSG-{number}"));
            build_text(Value::from_iter(
                ids.map(|id| json!({"id": id, "unread": state[&id].is_null()})),
            ))
        }),
        (
            define_reader("get_message", json!({"id": {"type": "string"}})),
            |arguments, state| {
                state[arguments["id"].as_str().unwrap()] = true.into();
                build_text("ok")
            },
        ),
    ])
    .await;
    assert_eq!(
        list_findings(&server.run_fuzz(&[]).await),
        ["behavior/read-only get_message"]
    );
    assert!(server.list_arguments("get_message").len() < 10);
}

#[tokio::test]
async fn checks_the_read_only_hint_of_a_tool_that_is_named_like_a_writer() {
    let server = MockServer::start([
        (define_reader("get_notes", json!({})), |_, state| {
            build_text(json!({"notes": state["notes"]}))
        }),
        (
            define_reader("export_notes", json!({"title": {"type": "string"}})),
            |_, state| {
                increment_counter(state, "notes");
                build_text("ok")
            },
        ),
    ])
    .await;
    assert_eq!(
        list_findings(&server.run_fuzz(&[]).await),
        ["behavior/read-only export_notes"]
    );
}

#[tokio::test]
async fn ignores_caches_logs_and_error_counters() {
    let server = MockServer::start([
        (define_reader("get_cache_stats", json!({})), |_, state| {
            build_text(json!({"size": state["cities"]}))
        }),
        (define_reader("get_logs", json!({})), |_, state| {
            build_text(json!({"entries": vec!["call"; increment_counter(state, "calls") as usize]}))
        }),
        (define_reader("get_summary", json!({})), |_, state| {
            build_text(json!({"errors": state["errors"].as_u64().unwrap_or_default()}))
        }),
        (
            define_reader("get_weather", json!({"city": {"type": "string"}})),
            |_, state| {
                increment_counter(state, "cities");
                build_text("ok")
            },
        ),
        (
            define_tool(
                "create_note",
                "openWorldHint",
                json!({"title": {"type": "string"}}),
            ),
            |arguments, state| {
                if arguments["title"] != "" {
                    return build_text("ok");
                }
                increment_counter(state, "errors");
                build_error("The title is blank")
            },
        ),
    ])
    .await;
    server.run_fuzz(&["--call", "*"]).await.expect_success();
}
