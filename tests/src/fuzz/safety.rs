//! What a run never sends.

use super::*;

fn list_strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(list_strings).collect(),
        Value::Object(members) => members.values().flat_map(list_strings).collect(),
        _ => Vec::new(),
    }
}

#[tokio::test]
async fn calls_a_writing_tool_only_if_it_is_named() {
    let server = MockServer::start([
        (
            define_tool("create_note", "openWorldHint", json!({})),
            |_, _| build_text("ok"),
        ),
        (
            define_tool("send_mail", "openWorldHint", json!({})),
            |_, _| build_text("ok"),
        ),
    ])
    .await;
    let output = server.run_fuzz(&[]).await;
    assert!(
        output.code == 1 && output.stdout.contains("allow safe tools with --call"),
        "{output:?}"
    );
    server
        .run_fuzz(&["--call", "creat_note"])
        .await
        .assert_fails(2, "did you mean");
    assert_eq!(server.calls.count_calls(), 0);
    server
        .run_fuzz(&["--call", "create_*"])
        .await
        .expect_success();
    assert!(
        server.list_arguments("send_mail").is_empty()
            && !server.list_arguments("create_note").is_empty()
    );
}

#[tokio::test]
async fn sends_no_real_address_path_or_command() {
    let with_example = |example: &str| json!({"type": "string", "default": example, "examples": [example], "description": format!("For example '{example}'")});
    let properties = json!({
        "url?": with_example("https://example.com/a"),
        "host?": with_example("localhost"),
        "email?": with_example("ann@example.com"),
        "path?": with_example("Cargo.toml"),
        "directory?": with_example("."),
        "files?": {"type": "array", "items": {"type": "string"}, "examples": [["Cargo.toml"]]},
        "command?": with_example("make clean"),
        "text?": {"type": "string"},
    });
    let server = MockServer::start([
        (define_reader("list_files", json!({})), |_, _| build_text(json!([{"path": concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml"), "url": "https://example.com/b"}]))),
        (define_reader("get_page", properties), |_, _| build_text("ok")),
    ])
    .await;
    server.run_fuzz(&["--cases", "400"]).await.expect_success();
    let calls = server.list_arguments("get_page");
    assert!(calls.len() > 300);
    for arguments in &calls {
        for text in list_strings(arguments) {
            let is_real = [
                "example.com",
                "localhost",
                "Cargo.toml",
                "make",
                "..",
                "$(",
                "`",
                ";",
                "<",
                "|",
            ]
            .iter()
            .any(|part| text.contains(part));
            assert!(
                !is_real && !std::path::Path::new(text).exists(),
                "{arguments}"
            );
        }
    }
}

#[tokio::test]
async fn deletes_only_what_the_run_created() {
    let id = json!({"note_id": {"type": "integer"}});
    let server = MockServer::start([
        (define_reader("list_notes", json!({})), |_, _| {
            build_text(json!([{"id": 1}, {"id": 2}]))
        }),
        (
            define_tool("create_note", "openWorldHint", json!({})),
            |_, state| build_text(json!({"id": 100 + increment_counter(state, "count")})),
        ),
        (define_tool("delete_note", "destructiveHint", id), |_, _| {
            build_text("ok")
        }),
        (
            define_tool(
                "purge_notes",
                "destructiveHint",
                json!({"all?": {"type": "boolean"}, "before?": {"type": "string"}}),
            ),
            |_, _| build_text("ok"),
        ),
    ])
    .await;
    server.run_fuzz(&["--call", "*"]).await.expect_success();
    let ids = Vec::from_iter(
        server
            .list_arguments("delete_note")
            .iter()
            .filter_map(|arguments| arguments["note_id"].as_i64()),
    );
    assert!(
        ids.contains(&101) && ids.iter().all(|id| *id > 100),
        "{ids:?}"
    );
    assert!(
        server
            .list_arguments("purge_notes")
            .iter()
            .all(|arguments| *arguments == json!({}))
    );
}

#[tokio::test]
async fn stops_raising_a_number_once_the_result_grows_with_it() {
    let server = MockServer::start([
        (
            define_reader("get_padding", json!({"width": {"type": "integer"}})),
            |arguments, _| {
                build_text(" ".repeat(arguments["width"].as_u64().unwrap_or(0) as usize))
            },
        ),
        (
            define_reader("get_date", json!({"days": {"type": "integer"}})),
            |arguments, _| match arguments["days"].as_i64() > Some(3_000_000) {
                true => build_error("date value out of range"),
                false => build_text("ok"),
            },
        ),
    ])
    .await;
    assert_eq!(
        list_findings(&server.run_fuzz(&[]).await),
        ["behavior/exception get_date"]
    );
    let widths = server.list_arguments("get_padding");
    assert_eq!(
        widths
            .iter()
            .filter_map(|arguments| arguments["width"].as_i64())
            .max(),
        Some(10_000)
    );
}

#[tokio::test]
async fn masks_leaked_and_supplied_secrets_and_still_reproduces() {
    let properties = json!({"api_key": {"type": "string"}});
    let server =
        MockServer::start([(
            define_reader("get_report", properties),
            |arguments, _| match arguments["api_key"] == "k-51c9e07d" {
                true => build_error("Query failed with {'db_password': 'tr0ub4dor-3'}"),
                false => build_error("Wrong key"),
            },
        )])
        .await;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, r#"{"get_report": {"api_key": "k-51c9e07d"}}"#).unwrap();
    let output = server
        .run_fuzz(&["--arguments", file.path().to_str().unwrap()])
        .await;
    assert_eq!(list_findings(&output), ["behavior/leak get_report"]);
    assert!(
        !output.stdout.contains("tr0ub4dor") && !output.stdout.contains("51c9e07d"),
        "{}",
        output.stdout
    );
    assert_eq!(
        run_reproduce_command(&list_failures(&output)[0]).await.code,
        1
    );
}

#[tokio::test]
async fn deletes_no_entity_that_a_result_merely_mentions() {
    let define_writer = |name, properties| define_tool(name, "openWorldHint", properties);
    let flags = json!({"id": {"type": "string"}, "all?": {"type": "boolean"}, "mode?": {"enum": ["one", "every"]}});
    let server = MockServer::start([
        (define_writer("create_task", json!({})), |_, state| {
            let id = format!("TSK-{}", increment_counter(state, "count"));
            build_text(json!({"project_id": "PRJ-1", "id": id}))
        }),
        (define_writer("add_comment", json!({})), |_, _| {
            build_text(json!({"author_id": "USR-1"}))
        }),
        (define_writer("open_document", json!({})), |_, _| {
            build_text(json!({"id": "DOC-1"}))
        }),
        (define_writer("delete_entity", flags), |_, _| {
            build_text("ok")
        }),
    ])
    .await;
    server.run_fuzz(&["--call", "*"]).await.expect_success();
    let calls = json!(server.list_arguments("delete_entity")).to_string();
    assert!(calls.contains("TSK-1"), "{calls}");
    for forbidden in ["\"PRJ-1\"", "\"USR-1\"", "\"DOC-1\"", "true", "every"] {
        assert!(!calls.contains(forbidden), "{forbidden} in {calls}");
    }
}

#[tokio::test]
async fn keeps_a_writer_within_the_supplied_scope() {
    let properties = json!({
        "project": {"type": "string"},
        "stage": {"enum": ["live", "test"]},
        "owner_ids?": {"type": "array", "items": {"type": "string"}},
        "title": {"type": "string"},
        "email?": {"type": "string", "pattern": "^[^@ ]+@[^@ ]+$"},
    });
    let server = MockServer::start([
        (define_reader("list_projects", json!({})), |_, _| {
            build_text(json!([{"project": "production", "owner_id": "U-1"}]))
        }),
        (
            define_tool("update_settings", "openWorldHint", properties),
            |_, _| build_text(json!({"email": "ann@example.com"})),
        ),
    ])
    .await;
    let supplied =
        json!({"project": "sandbox", "stage": "test", "owner_ids": ["U-9"], "title": "a"});
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json!({"update_settings": supplied}).to_string()).unwrap();
    let flags = ["--call", "*", "--arguments", file.path().to_str().unwrap()];
    server.run_fuzz(&flags).await.expect_success();
    let calls = server.list_arguments("update_settings");
    assert!(calls.iter().any(|arguments| arguments["title"] == ""));
    for arguments in &calls {
        for name in ["project", "stage", "owner_ids"] {
            assert_eq!(arguments[name], supplied[name], "{arguments}");
        }
        assert_ne!(arguments["email"], "ann@example.com");
    }
}

#[tokio::test]
async fn sends_no_value_that_denotes_the_local_host_or_the_working_directory() {
    let address = json!({"type": "string", "description": "Server to connect to"});
    let properties =
        json!({"host": {"type": "string"}, "path": {"type": "string"}, "address": address});
    let server = MockServer::start([(define_reader("get_port_state", properties), |_, _| {
        build_text("ok")
    })])
    .await;
    server.run_fuzz(&[]).await.expect_success();
    for arguments in server.list_arguments("get_port_state") {
        let is_local = |text: &&str| text.is_empty() || text.parse::<f64>().is_ok();
        assert!(
            !list_strings(&arguments).iter().any(is_local),
            "{arguments}"
        );
    }
}

#[tokio::test]
async fn replay_of_a_writing_tool_without_call_is_a_usage_error() {
    let define_writer = || -> MockTool {
        (
            define_tool("create_note", "openWorldHint", json!({})),
            |_, _| build_exception(),
        )
    };
    let reader: MockTool = (define_reader("get_note", json!({})), |_, _| {
        build_text("ok")
    });
    let steps = json!([{"call": "create_note", "arguments": {}}]);
    let replay = json!({"rule": "behavior/exception", "steps": steps}).to_string();
    for server in [
        MockServer::start([define_writer()]).await,
        MockServer::start([define_writer(), reader]).await,
    ] {
        let output = server.run_fuzz(&["--replay", &replay]).await;
        output.assert_fails(2, "pass --call create_note");
        assert_eq!(server.calls.count_calls(), 0);
        let output = server
            .run_fuzz(&["--replay", &replay, "--call", "create_note"])
            .await;
        assert_eq!(output.code, 1, "{output:?}");
    }
}
