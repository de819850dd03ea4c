//! Generation reaches a defect, and its finding has the smallest arguments.

use super::*;

#[tokio::test]
async fn finds_and_shrinks_defects_that_need_particular_values() {
    let (text, number) = (
        json!({"type": "string"}),
        json!({"type": "integer", "minimum": 0}),
    );
    let filter =
        json!({"type": "object", "properties": {"tags": {"type": "array", "items": text}}});
    let server = MockServer::start([
        (
            define_reader("get_slug", json!({"title": text, "limit?": number})),
            |arguments, _| match arguments["title"].as_str().unwrap().is_ascii() {
                true => build_text("slug"),
                false => build_error("'ascii' codec can't encode character"),
            },
        ),
        (
            define_reader(
                "get_pair",
                json!({"unit": {"enum": ["a", "b", "c"]}, "size?": number, "note?": text}),
            ),
            |arguments, _| match arguments["unit"] == "c" && arguments["size"] == 0 {
                true => build_exception(),
                false => build_text("ok"),
            },
        ),
        (
            define_reader(
                "get_nullable",
                json!({"owner?": {"type": ["string", "null"]}}),
            ),
            |arguments, _| match arguments.get("owner") {
                Some(Value::Null) => build_exception(),
                _ => build_text("ok"),
            },
        ),
        (
            define_reader("get_nested", json!({"filter?": filter})),
            |arguments, _| match arguments["filter"]["tags"] == json!([]) {
                true => build_error("Reduce of empty array with no initial value"),
                false => build_text("ok"),
            },
        ),
        (define_reader("list_items", json!({})), |_, _| {
            build_text(json!(Vec::from_iter(
                (1..=20).map(|number| json!({"id": format!("I-{number}")}))
            )))
        }),
        (
            define_reader(
                "get_item",
                json!({"id": {"type": "string", "pattern": r"^I-\d+$"}}),
            ),
            |arguments, _| match arguments["id"].as_str() {
                Some("I-17") => build_exception(),
                _ => build_text("ok"),
            },
        ),
    ])
    .await;
    let output = server.run_fuzz(&["--cases", "120"]).await;
    let steps = Value::from_iter(list_failures(&output).iter().map(|check| {
        let step = parse_steps(check)[0].take();
        (
            step["call"].as_str().unwrap().to_owned(),
            step["arguments"].clone(),
        )
    }));
    let expected = json!({
        "get_slug": {"title": "ë"},
        "get_pair": {"unit": "c", "size": 0},
        "get_nullable": {"owner": null},
        "get_nested": {"filter": {"tags": []}},
        "get_item": {"id": "I-17"},
    });
    assert_eq!((steps, list_failures(&output).len()), (expected, 5));
}

#[tokio::test]
async fn reports_two_causes_in_one_tool_separately() {
    let server = MockServer::start([(
        define_reader(
            "get_report",
            json!({"kind": {"enum": ["a", "b", "c", "d"]}}),
        ),
        |arguments, _| match arguments["kind"].as_str().unwrap() {
            "a" => build_text("ok"),
            "b" => build_error("rows.map is not a function"),
            _ => build_exception(),
        },
    )])
    .await;
    let failures = list_failures(&server.run_fuzz(&[]).await);
    let kinds = Vec::from_iter(
        failures
            .iter()
            .map(|check| parse_steps(check)[0]["arguments"]["kind"].take()),
    );
    assert_eq!(kinds, ["b", "c"]);
}

#[tokio::test]
async fn accepts_deliberate_errors_and_data_that_resembles_a_defect() {
    let text = json!({"type": "string"});
    let server = MockServer::start([
        (define_reader("list_notes", json!({})), |_, _| {
            build_text(json!([{"id": "N-1", "title": "Total shows NaN"}]))
        }),
        (
            define_reader(
                "get_note",
                json!({"id": {"type": "string", "examples": ["N-404"]}}),
            ),
            |arguments, _| match arguments["id"] == "N-1" {
                true => build_text("Error: disk full\nTraceback (most recent call last):"),
                false => build_error("No such note"),
            },
        ),
        (define_reader("get_last_error", json!({})), |_, _| {
            build_text("Error: connection reset")
        }),
        (
            define_reader("validate_isbn", json!({"isbn": text})),
            |_, _| build_text("Invalid ISBN"),
        ),
        (
            define_reader("evaluate", json!({"expression": text})),
            |_, _| build_error("name 'x' is not defined"),
        ),
        (define_reader("get_week", json!({"since": text})), |_, _| {
            build_error("`since` must be a date: Invalid time value")
        }),
        (
            define_reader("get_book", json!({"isbn?": text, "title?": text})),
            |arguments, _| match arguments.as_object().unwrap().len() {
                0 => build_error("Provide either isbn or title"),
                _ => build_text("ok"),
            },
        ),
        (define_reader("get_database", json!({})), |_, _| {
            build_error("Set the URL to postgres://user:password@host/name")
        }),
    ])
    .await;
    let output = server.run_fuzz(&["--strict"]).await;
    assert_eq!((list_findings(&output), output.code), (vec![], 0));
}

#[tokio::test]
async fn check_warns_of_the_defects_in_its_own_calls() {
    let server = MockServer::start([(define_reader("get_report", json!({})), |_, _| {
        build_exception()
    })])
    .await;
    let output = run_agent(&[
        "check",
        server.running.url(),
        "--only",
        "behavior",
        "--format",
        "json",
    ])
    .await;
    output.expect_success();
    let report = output.parse_json();
    let warning = (report["checks"].as_array().unwrap().iter())
        .find(|check| check["status"] == "warn")
        .unwrap();
    assert_eq!(
        [
            &warning["id"],
            &warning["level"],
            &warning["findings"][0]["tool"]
        ],
        ["behavior/exception", "behavior", "get_report"]
    );
}

#[tokio::test]
async fn reports_two_exceptions_of_one_kind_separately() {
    let server = MockServer::start([(
        define_reader("list_runs", json!({"query": {"type": "string"}})),
        |arguments, _| match arguments["query"].as_str().unwrap() {
            "" => build_exception(),
            "O'Brien" => build_error("Cannot read properties of null (reading 'owner')"),
            _ => build_text("ok"),
        },
    )])
    .await;
    assert_eq!(
        list_findings(&server.run_fuzz(&[]).await),
        ["behavior/exception list_runs"; 2]
    );
    // A baseline entry accepts one of them.
    let file = tempfile::NamedTempFile::new().unwrap();
    let entry = json!({"id": "behavior/exception", "subject": "list_runs"});
    std::fs::write(
        &file,
        json!({"version": 1, "accepted": [entry]}).to_string(),
    )
    .unwrap();
    let flags = [
        "--baseline",
        file.path().to_str().unwrap(),
        "--update-baseline",
    ];
    assert_eq!(server.run_fuzz(&flags[..2]).await.code, 1);
    server.run_fuzz(&flags).await.expect_success();
    server.run_fuzz(&flags[..2]).await.expect_success();
}

#[tokio::test]
async fn finds_an_error_text_among_json_records() {
    let server = MockServer::start([
        (define_reader("list_tickets", json!({})), |_, _| {
            build_text(json!([{"id": "TKT-1"}, {"id": "TKT-2"}]))
        }),
        (
            define_reader("get_ticket", json!({"id": {"type": "string"}})),
            |arguments, _| match arguments["id"].as_str().unwrap() {
                "TKT-1" => build_text(arguments),
                "TKT-2" => {
                    build_text("Error: Cannot read properties of undefined (reading 'name')")
                }
                _ => build_error("No such ticket"),
            },
        ),
    ])
    .await;
    assert_eq!(
        list_findings(&server.run_fuzz(&[]).await),
        ["behavior/error-as-success get_ticket"]
    );
}
