mod schema;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::TestFile;
use super::document::{Document, DocumentStep, DocumentTest, ExpectedOutcome, escape_placeholders};
use super::expectation::Mismatch;
use super::step::{Request, Step};
use super::template::{Variables, expand_value};

fn parse_file(text: &str) -> Result<TestFile, String> {
    TestFile::from_yaml(text, "t.yaml".as_ref()).map_err(|error| error.to_string())
}

/// Builds a file whose second step, on line 5 from column 9, is `step`.
fn build_file(step: &str) -> String {
    let step = step.replace('\n', "\n        ");
    let captures = "{id: $, count: $, odd: $, object: $}";
    format!(
        "tests:\n  - name: a\n    steps:\n      - {{call: a, capture: {captures}}}\n      - {step}\n"
    )
}

fn parse_step(step: &str) -> Result<Step, String> {
    Ok(parse_file(&build_file(step))?
        .tests
        .remove(0)
        .steps
        .remove(1))
}

fn create_variables() -> Variables {
    let variables = json!({"id": "TKT-1", "count": 2, "odd": "it's (a.b)", "object": {"$not": 1}});
    serde_json::from_value(variables).unwrap()
}

fn expand_arguments(step: &Step) -> Value {
    let Request::Call { arguments, .. } = &step.request else {
        panic!("the step is not a call");
    };
    expand_value(arguments, &create_variables())
}

fn find_mismatch(expectation: &str) -> Option<Mismatch> {
    let result = json!({
        "content": [{"type": "text", "text": r#"{"id": "TKT-1", "tags": ["a|b"]}"#}],
        "rows": [
            {"id": "TKT-1", "status": "open", "labels": ["web"]},
            {"id": "it's (a.b)", "status": "open", "labels": []},
        ],
        "count": 2.0,
        "big": u64::MAX,
        "title": "Café printer",
        "version": "1.10",
        "owner": null,
        "password": "abc",
    });
    let step = parse_step(&format!("call: a\nexpect:\n  {expectation}")).unwrap();
    (step.expectations.iter())
        .find_map(|expectation| expectation.find_mismatch(&result, &create_variables()))
}

#[test]
fn accepts_satisfied_expectations() {
    for expectation in [
        "$.count: 2",
        "$.count: '{{count}}'",
        "$.owner: null",
        "$.content[0] : {$contains: {type: text}}",
        "$.rows[0]: {labels: [web], status: open, id: '{{ id }}'}",
        "$.rows[*].status: open",
        "$.rows[*].id: {$count: 2, $list: [TKT-1, '{{odd}}']}",
        "$.rows[*].id: {$count: {$gt: 1}, $list: {$contains: TKT-1}}",
        "$.rows[?@.id == '{{odd}}'].labels: []",
        "$.rows[?@.id == {{id}} || @.id == 'x|y'].labels: {$contains: web}",
        "$.rows[?@.status == 'closed']: {$count: 0}",
        "$.rows: {$length: {$gte: 2, $lte: '{{count}}'}, $contains: {id: TKT-1}}",
        "$.rows[0].labels: {$not: {$contains: we}}",
        "$.rows[1].id: {$matches: '^{{odd}}$'}",
        "$.title: {$length: 12, $startsWith: Caf, $endsWith: er, $matches: '(?i)PRINT', $not: x}",
        "$.count: {$type: integer, $gt: 1.5, $lt: 3, $in: [1, 2], $not: {$equals: '{{object}}'}}",
        "$.big: {$gt: 18446744073709551614}",
        "$.owner: {$exists: true, $type: null, $anyOf: [{$gt: 0}, null]}",
        "$.missing: {$exists: false}",
        "$.content[0].text | $.tags[0]: a|b",
        "$: {$text: {$allOf: [{$contains: printer}, {$not: {$contains: rows}}]}}",
    ] {
        let mismatch = find_mismatch(expectation);
        assert!(mismatch.is_none(), "{expectation}: {mismatch:?}");
    }
}

#[test]
fn describes_unsatisfied_expectations() {
    for (expectation, expected) in [
        ("$.count: 3", "$.count == 3; 2.0"),
        ("$.count: '2'", r#"$.count == "2"; 2.0"#),
        ("$.big: 18446744073709551614", "; 18446744073709551615"),
        ("$.version: 1.10", "quote the value"),
        ("$.title: {contains: x}", "An operator starts with `$`"),
        (
            "$.rows[0]: {id: TKT-1, status: open}",
            r#".labels is ["web"] instead of absent"#,
        ),
        (
            "$.rows[*].id: '{{id}}'",
            r#"== "TKT-1"; match 2 of 2: "it's (a.b)""#,
        ),
        ("$.rows[*].id: {$count: {$gt: 2}}", "count > 2; 2 matches"),
        ("$.rows: {$length: 3}", "length == 3; length 2"),
        (
            "$.rows: {$contains: {id: TKT-2}}",
            "contains {\"id\":\"TKT-2\"}",
        ),
        ("$.count: {$gt: 2}", "> 2"),
        ("$.count: {$lt: 2}", "< 2"),
        ("$.count: {$gte: 3}", ">= 3"),
        ("$.count: {$lte: 1}", "<= 1"),
        ("$.count: {$in: [1, '2']}", "in [1,\"2\"]"),
        ("$.count: {$type: string}", "has type string"),
        ("$.count: {$anyOf: [1, 3]}", "(== 1 or == 3)"),
        ("$.count: {$allOf: [2, 3]}", "== 2 and == 3"),
        ("$.count: '{{object}}'", r#"== {"$not":1}"#),
        ("$.title: {$matches: ^printer}", "matches /^printer/"),
        ("$.title: {$startsWith: er}", "starts with"),
        ("$.title: {$endsWith: Caf}", "ends with"),
        ("$.owner: {$exists: false}", "does not exist; 1 match: null"),
        ("$.password: x", "; ***"),
        (
            "$: {$text: {$not: {$contains: web}}}",
            "text not (contains \"web\")",
        ),
        ("$.title | $.id: {$exists: false}", "not JSON before `|`"),
        (
            "$.content[0].text.id: x",
            "no match ($.content[0].text is a string",
        ),
        // Neither a mistyped path nor an inapplicable operator passes under a negation.
        (
            "$.rows[0].nme: {$not: x}",
            "no match ($.rows[0] has the members id, status, labels)",
        ),
        (
            "$.contnt[0].text | $.id: {$exists: false}",
            "before `|`, no match",
        ),
        ("$.rows[5]: null", "no match ($.rows has length 2)"),
        ("$.nme: {$count: {$lt: 5}}", "no match"),
        ("$.nme: {$list: {$not: {$contains: x}}}", "no match"),
        (
            "$.count: {$not: {$contains: x}}",
            "does not apply to type number",
        ),
        (
            "$.title: {$not: {$gt: 1}}",
            "`>` does not apply to type string",
        ),
    ] {
        let mismatch = find_mismatch(expectation).unwrap_or_else(|| panic!("{expectation} passed"));
        let text = format!(
            "{}; {}; {}",
            mismatch.expected, mismatch.actual, mismatch.hint
        );
        assert!(text.contains(expected), "{expectation}: {text}");
        assert_eq!(mismatch.position.line, 7);
    }
}

#[test]
fn reads_scalars_and_placeholders() {
    for (text, expected) in [
        (
            "[no, on, y, 'true', true, ~, null]",
            json!(["no", "on", "y", "true", true, null, null]),
        ),
        (
            "[1.10, '1.10', 1e3, -0.5, 0, 0x1F]",
            json!([1.1, "1.10", 1000.0, -0.5, 0, 31]),
        ),
        (
            "[2026-01-31, 12:30, 1_000, '012', !!str 5]",
            json!(["2026-01-31", "12:30", "1_000", "012", "5"]),
        ),
        (
            "{1.10: a, no: b, null: c, '<<': d}",
            json!({"1.10": "a", "no": "b", "null": "c", "<<": "d"}),
        ),
        (
            "[&a {b: 1.5}, *a, {<<: *a, c: 2}]",
            json!([{"b": 1.5}, {"b": 1.5}, {"b": 1.5, "c": 2}]),
        ),
        (
            "['{{count}}', 'n{{count}}', '{{{id}}}', {'{{id}}': 1}]",
            json!([2, "n2", "{TKT-1}", {"TKT-1": 1}]),
        ),
        (r#""{{'{{'}}id}}""#, json!("{{id}}")),
    ] {
        let step = parse_step(&format!("call: a\narguments:\n  v: {text}")).unwrap();
        assert_eq!(expand_arguments(&step)["v"], expected, "{text}");
    }
    let step = parse_step("prompt: a\narguments: {v: 1.10}").unwrap();
    assert!(matches!(step.request, Request::Prompt { arguments, .. } if arguments[0].1 == "1.10"));
}

/// Asserts that each text is rejected, and collects all differences in one failure.
#[track_caller]
fn assert_rejected<const N: usize>(cases: [(&str, &str, &str); N], build: impl Fn(&str) -> String) {
    let differences = cases.iter().filter_map(|(text, position, expected)| {
        let message = parse_file(&build(text)).err().unwrap_or_default();
        let is_expected =
            message.starts_with(&format!("t.yaml:{position}")) && message.contains(expected);
        (!is_expected).then(|| format!("{text:?}: {message}"))
    });
    let differences = Vec::from_iter(differences);
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn rejects_invalid_steps_with_position() {
    let cases = [
        ("call: a\nexpct: {}", "6:9", "did you mean `expect`?"),
        ("call: a\nread: b", "5:9", "exactly one of"),
        ("call: a\ncall: b", "6:9", "duplicate"),
        ("call: a\nerror: yes", "6:16", "true, false or any"),
        ("call: a\ntimeout: 5000", "6:18", "with a unit"),
        ("call: a\nexpect:", "6:9", "must be a mapping, but is empty"),
        ("call: a\narguments: {v: 012}", "6:24", "012 is ambiguous"),
        (
            "call: a\narguments: {v: 99999999999999999999}",
            "6:24",
            "64 bits",
        ),
        ("call: a\narguments: {v: .inf}", "6:24", ".inf"),
        ("call: a\narguments: {v: !env X}", "6:", "tag"),
        (
            "call: a\narguments:\n  v: #fff",
            "7:11",
            "the value is missing",
        ),
        ("call: a\narguments:\n  v: {{id}}", "7:14", "needs quotes"),
        ("call: a\narguments:\n  v: {{id}}-x", "7:", "needs quotes"),
        (
            "call: a\narguments: {v: '{{idd}}'}",
            "6:24",
            "did you mean `id`?",
        ),
        ("call: a\narguments: {v: '{{id'}", "6:24", "literal braces"),
        (
            "call: a\ncapture: {x: $.a}\nexpect: {$.a: '{{x}}'}",
            "7:23",
            "earlier step",
        ),
        ("call: a\ncapture: {x: $.a[0]}", "6:", "needs quotes"),
        ("call: a\nexpect: {$.a.length(): 1}", "6:18", "`$length`"),
        (
            "call: a\nexpect: {$: {$matches: \"\\d\"}}",
            "6:32",
            "single quotes",
        ),
        ("call: a\nexpect: {title: x}", "6:18", "starts with `$`"),
        ("call: a\nexpect: {$.a-b: x}", "6:18", "['a-b']"),
        (
            "call: a\nexpect: {'$[?((((((((@))))))))]': x}",
            "6:18",
            "at most 8",
        ),
        (
            "call: a\nexpect: {$: {$contain: x}}",
            "6:22",
            "did you mean `$contains`?",
        ),
        (
            "call: a\nexpect: {$: {$gt: 1, lt: 2}}",
            "6:30",
            "did you mean `$lt`?",
        ),
        (
            "call: a\nexpect: {$: {$not: {contains: x}}}",
            "6:28",
            "starts with `$`",
        ),
        (
            "call: a\nexpect: {$: {$matches: (}}",
            "6:32",
            "unclosed group",
        ),
        (
            "call: a\nexpect: {$: {$not: {$contains: {a: {$gt: 1}}}}}",
            "6:45",
            "inside a value",
        ),
        (
            "call: a\nexpect: {$: {$not: [{$gt: 1}]}}",
            "6:30",
            "inside a value",
        ),
        (
            "call: a\nexpect: {$: {$in: [{$gt: 1}]}}",
            "6:29",
            "inside a value",
        ),
        (
            "call: a\nexpect: {$: {a: {$gt: 1}}}",
            "6:26",
            "inside a value",
        ),
    ];
    assert_rejected(cases, build_file);
}

#[test]
fn rejects_invalid_files_with_position() {
    let test = "{name: a, steps: [{call: a}]}";
    let cases = [
        ("", "1:1", "no tests"),
        ("# comment\n", "1:1", "no tests"),
        ("tests:", "1:1", "no tests"),
        ("tests: []", "1:1", "no tests"),
        ("- a", "1:1", "must be a mapping"),
        ("version: 2\nsuites: []", "1:10", "unsupported `version`"),
        ("tests:\n\t- name: a", "2:", "not tabs"),
        ("tests:\n  - name: a", "2:5", "no steps"),
        ("tests:\n  - steps: []", "2:5", "no `name`"),
        (
            "tests:\n  - TEST\n  - TEST",
            "3:5",
            "another test is named `a`",
        ),
        ("tests: [TEST]\n---\ntests: [TEST]", "3:", "document"),
        ("tests: [*a]", "1:9", "anchor"),
        (
            "server: a {{env.B}}\ntests: [TEST]",
            "1:9",
            "no placeholders",
        ),
    ];
    assert_rejected(cases, |text| text.replace("TEST", test));
}

#[test]
fn rejects_deep_nesting_and_alias_bombs() {
    let nested = format!("tests: {}", "[".repeat(100_000));
    let mut bomb = format!("x-0: &0 {}\n", "a".repeat(1 << 16));
    for level in 1..12 {
        bomb += &format!(
            "x-{level}: &{level} [{}]\n",
            format!("*{}, ", level - 1).repeat(9)
        );
    }
    for text in [nested, bomb] {
        let message = parse_file(&text).unwrap_err();
        assert!(message.contains("limit"), "{message}");
    }
}

fn generate_json() -> impl Strategy<Value = Value> {
    let fragments = prop::sample::select(
        "{{|}}|{|'|\"|\\|0|12|.|e3|_|no|null|~|<<|: | #|- | |\n|\r|\t|\0|\u{85}|\u{feff}|é|x|*|&|!"
            .split('|')
            .collect::<Vec<_>>(),
    );
    let text = prop::collection::vec(fragments, 0..5).prop_map(|parts| parts.concat());
    let scalar = prop_oneof![
        text.clone().prop_map(Value::from),
        text.clone().prop_map(|text| text.repeat(400).into()),
        any::<i64>().prop_map(Value::from),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        any::<Option<bool>>().prop_map(Value::from),
    ];
    scalar.prop_recursive(3, 12, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text.clone(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn written_arguments_are_read_unchanged(value in generate_json()) {
        let arguments = json!({"v": value});
        let mut step = DocumentStep::call_with_placeholders("a", escape_placeholders(&arguments));
        step.error = ExpectedOutcome::Any;
        let tests = vec![DocumentTest { name: "a".to_owned(), steps: vec![step, DocumentStep::read_resource("a://b")] }];
        let text = Document { server: None, tests }.to_yaml();
        let file = parse_file(&text).map_err(|error| TestCaseError::fail(format!("{error}\n{text}")))?;
        prop_assert_eq!(expand_arguments(&file.tests[0].steps[0]), arguments);
        prop_assert!(matches!(&file.tests[0].steps[1].request, Request::Read { uri } if uri == "a://b"), "{text}");
        prop_assert_eq!(file.tests[0].steps[0].outcome, ExpectedOutcome::Any);
    }
}
