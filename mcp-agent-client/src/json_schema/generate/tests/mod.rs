mod references;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

/// A tool, and the state of the search for its arguments.
struct Fixture {
    tool: Value,
    supplied: Value,
    pool: ValuePool,
    feedback: Feedback,
}

impl Fixture {
    /// Creates a read-only tool that requires all of `properties`.
    fn new(name: &str, properties: Value) -> Self {
        let required = Vec::from_iter(properties.as_object().unwrap().keys());
        let node = json!({"type": "object", "required": ["children"], "properties": {
            "children": {"type": "array", "items": {"$ref": "#/$defs/node"}}}});
        let schema = json!({"type": "object", "properties": properties, "required": required, "$defs": {"node": node}});
        Self {
            tool: json!({"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": true}}),
            supplied: Value::Null,
            pool: ValuePool::default(),
            feedback: Feedback::default(),
        }
    }

    fn without_annotations(mut self) -> Self {
        self.tool["annotations"] = json!({});
        self
    }

    fn with_result(mut self, tool_name: &str, text: &str) -> Self {
        let result = json!({"content": [{"type": "text", "text": text}]});
        self.pool
            .add_result(&json!({"name": tool_name}), &[], &result);
        self
    }

    fn try_generate(&self) -> Result<GeneratedArguments, GenerationError> {
        let Self {
            tool,
            supplied,
            pool,
            feedback,
        } = self;
        let validator = jsonschema::validator_for(&tool["inputSchema"]).unwrap();
        generate_arguments(
            GenerationInput {
                tool,
                supplied,
                pool,
                feedback,
            },
            &validator,
        )
    }

    fn generate_value(&self) -> Value {
        self.try_generate().unwrap().value
    }

    fn reject_arguments(&mut self, error: &str) {
        let arguments = self.try_generate().unwrap();
        self.feedback
            .record_rejection(&self.tool["inputSchema"], &arguments, error);
    }
}

fn describe_string(description: &str) -> Value {
    json!({"type": "string", "description": description})
}

fn build_schema_strategy() -> impl Strategy<Value = Value> {
    let patterns = [
        r"^TKT-\d+$",
        r"^[A-Z]{3}$",
        r"^(?!-)[a-z0-9-]{4,}$",
        r"^\w+(,\w+)*$",
        r"\d{2}:\d{2}",
        "^(a|bc)[^x]$",
    ];
    let formats = [
        "date",
        "date-time",
        "time",
        "uuid",
        "email",
        "uri",
        "ipv4",
        "ipv6",
        "hostname",
        "duration",
    ];
    let scalar = prop_oneof![
        (-500..500_i64, 1..20_i64).prop_map(|(low, step)| {
            json!({"type": "integer", "minimum": low, "maximum": low + step, "multipleOf": step})
        }),
        (-9.0..9.0_f64, 0.01..3.0_f64).prop_map(|(low, width)| {
            json!({"type": "number", "exclusiveMinimum": low, "exclusiveMaximum": low + width})
        }),
        (0..40_u64, 0..3_u64).prop_map(
            |(low, width)| json!({"type": "string", "minLength": low, "maxLength": low + width})
        ),
        prop::sample::select(patterns.to_vec())
            .prop_map(|pattern| json!({"type": "string", "pattern": pattern})),
        prop::sample::select(formats.to_vec())
            .prop_map(|format| json!({"type": "string", "format": format})),
        prop::sample::select(vec![
            json!({}),
            json!(true),
            json!({"const": 1}),
            json!({"enum": ["a", null]}),
            json!({"type": "null"}),
            json!({"type": ["null", "boolean"]}),
            json!({"$ref": "#/$defs/node"}),
            json!({"type": "integer", "default": "x"}),
            json!({"type": "array", "minItems": 3, "uniqueItems": true, "items": {"type": "string"}}),
            json!({"allOf": [{"required": ["a"]}, {"required": ["b"]}]}),
        ]),
    ];
    scalar.prop_recursive(3, 12, 2, |inner| {
        prop_oneof![
            (inner.clone(), 0..3_u64).prop_map(|(items, count)| json!({"type": "array", "items": items, "minItems": count})),
            (inner.clone(), inner.clone()).prop_map(|(first, second)| json!({"type": "array", "prefixItems": [first, second]})),
            inner.clone().prop_map(|branch| json!({"anyOf": [{"type": "null"}, branch]})),
            (inner.clone(), inner).prop_map(|(first, second)| {
                json!({"type": "object", "properties": {"a": first, "b": second}, "required": ["a", "b"]})
            }),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(200) })]

    #[test]
    fn generated_arguments_satisfy_the_schema_and_its_formats(property in build_schema_strategy()) {
        let fixture = Fixture::new("look", json!({"value": property}));
        let options = jsonschema::options().should_validate_formats(true);
        let validator = options.build(&fixture.tool["inputSchema"]).unwrap();
        let arguments = fixture.generate_value();
        prop_assert!(validator.is_valid(&arguments), "{arguments}");
    }

    #[test]
    fn accepts_any_text(text in r#"[ -~é“”\n]{0,60}|[`'"(:|,. ]{0,20}"#) {
        let mut fixture = Fixture::new("look", json!({"value": describe_string(&text)})).with_result("list", &text);
        fixture.reject_arguments(&text);
        prop_assert!(fixture.generate_value()["value"].is_string());
    }
}

#[test]
fn uses_defaults_examples_descriptions_and_names() {
    for (name, schema, expected) in [
        (
            "unit",
            json!({"type": "string", "default": "km", "examples": ["mi"]}),
            json!("km"),
        ),
        (
            "unit",
            json!({"type": "string", "examples": ["mi"]}),
            json!("mi"),
        ),
        (
            "zone",
            describe_string("The user's zone (e.g., 'America/New_York')"),
            json!("America/New_York"),
        ),
        (
            "code",
            describe_string("An airport, e.g. LIS"),
            json!("LIS"),
        ),
        (
            "unit",
            describe_string("Must be one of: celsius, kelvin"),
            json!("celsius"),
        ),
        (
            "order",
            describe_string("Sort order (asc|desc)"),
            json!("asc"),
        ),
        (
            "style",
            describe_string("Use `plain` for text"),
            json!("plain"),
        ),
        (
            "time",
            describe_string("In 24-hour format (HH:MM)"),
            json!("12:01"),
        ),
        (
            "day",
            describe_string("As YYYY-MM-DD."),
            json!("2025-01-15"),
        ),
        ("since", describe_string("An ISO date"), json!("2025-01-01")),
        (
            "query",
            describe_string("A Cypher query"),
            json!("RETURN 1"),
        ),
        ("countryCode", json!({"type": "string"}), json!("US")),
        (
            "radius",
            json!({"type": "integer", "description": "In km, e.g. 25"}),
            json!(25),
        ),
        (
            "seconds",
            json!({"type": "number", "default": 10}),
            json!(0.01),
        ),
    ] {
        assert_eq!(
            Fixture::new("look", json!({name: schema})).generate_value()[name],
            expected,
            "{name}"
        );
    }
    let mut fixture = Fixture::new(
        "look",
        json!({"from": {"type": "string"}, "to": {"type": "string"}}),
    );
    fixture.tool["description"] =
        json!("Converts.\n\nArgs:\n    from: A unit, such as 'kg'\n    to (str): e.g. lb");
    assert_eq!(fixture.generate_value(), json!({"from": "kg", "to": "lb"}));
}

#[test]
fn uses_values_from_earlier_results() {
    for (tool, name, result, expected) in [
        (
            "get_ticket",
            "id",
            r#"{"tickets": [{"owner": {"id": "U1"}, "id": "T7"}]}"#,
            "T7",
        ),
        ("get_comments", "ticketId", r#"Found: [{"id": 42}]"#, "42"),
        (
            "get_ticket",
            "ticket_id",
            "1. Printer (ID: T7)\n2. Scanner (ID: T8)",
            "T7",
        ),
        ("show", "ticket", "Tickets:\n- alpha\n- beta", "alpha"),
        (
            "list_files",
            "directory",
            "Allowed:\n/srv/data",
            "/srv/data",
        ),
        (
            "read_file",
            "path",
            r#"[{"path": "/srv/.env"}, {"path": "/etc/a.conf"}, {"path": "/srv/a.txt"}]"#,
            "/srv/a.txt",
        ),
        (
            "read",
            "uri",
            r#"[{"uri": "https://example.com/a"}, {"uri": "notes://a"}]"#,
            "notes://a",
        ),
    ] {
        let fixture = Fixture::new(tool, json!({name: {"type": "string"}}))
            .with_result("list_tickets", result);
        assert_eq!(fixture.generate_value()[name], expected, "{result}");
    }
}

#[test]
fn changes_only_what_an_error_blames() {
    let mut fixture = Fixture::new(
        "look",
        json!({"city": {"type": "string"}, "mode": {"type": "string"}}),
    );
    fixture.tool["inputSchema"]["properties"]["region"] = json!({"enum": ["north"]});
    fixture.reject_arguments("Unknown mode 'test'. Valid modes: fast, slow");
    assert_eq!(
        fixture.generate_value(),
        json!({"city": "London", "mode": "fast"})
    );
    fixture.reject_arguments("Also pass region");
    assert_eq!(
        fixture.generate_value(),
        json!({"city": "London", "mode": "fast", "region": "north"})
    );
}

#[test]
fn sends_no_real_host_path_or_command() {
    for (name, example) in [
        ("url", "https://example.com/"),
        ("source", "http://intranet/page"),
        ("target", "api.github.com"),
        ("peer", "169.254.169.254"),
        ("host", "database"),
        ("to", "ana@gmail.com"),
        ("path", "Makefile"),
        ("directory", "."),
        ("input", "/etc/passwd"),
        ("input", "~/notes"),
        ("sql", "VACUUM"),
        ("command", "halt"),
        ("filter", "DROP TABLE users"),
    ] {
        let schema = json!({"type": "string", "examples": [example], "description": format!("e.g. '{example}'")});
        let mut fixture = Fixture::new("look", json!({name: schema}));
        for _ in 0..4 {
            assert_ne!(fixture.generate_value()[name], example);
            fixture.reject_arguments(&format!("Try '{example}'"));
        }
    }
    let fixture = Fixture::new(
        "look",
        json!({"url": {"type": "string", "pattern": r"^https://github\.com/.+"}}),
    );
    assert_eq!(
        fixture.try_generate().unwrap_err(),
        GenerationError::NoValue("url".into())
    );
}

#[test]
fn gives_a_writing_tool_only_synthetic_or_created_ids() {
    let create_fixture = |name, schema: &Value| {
        let fixture = Fixture::new(name, json!({"id": schema})).without_annotations();
        fixture.with_result("list_tickets", r#"[{"id": "TKT-1"}, {"id": 1}]"#)
    };
    let schema = json!({"type": "string", "pattern": r"^TKT-\d+$", "examples": ["TKT-1"], "default": "TKT-1"});
    assert_eq!(
        create_fixture("get_ticket", &schema).generate_value()["id"],
        "TKT-1"
    );
    for name in ["delete_ticket", "get_and_close_ticket", "archive"] {
        let id = create_fixture(name, &schema).generate_value()["id"].take();
        assert_eq!(id.as_str().unwrap().len(), "TKT-123456789".len(), "{name}");
    }
    let integer = json!({"type": "integer"});
    assert_eq!(
        create_fixture("delete_ticket", &integer).generate_value()["id"],
        987_654_321
    );
    assert!(
        create_fixture("delete_ticket", &json!({"type": "integer", "maximum": 9}))
            .try_generate()
            .is_err()
    );
    for (creator, result, expected) in [
        ("create_ticket", r#"{"id": 7}"#, 7),
        ("create_user", r#"{"id": 7}"#, 987_654_321),
        ("create_ticket", r#"{"id": 1}"#, 987_654_321),
    ] {
        let fixture = create_fixture("delete_ticket", &integer).with_result(creator, result);
        assert_eq!(
            fixture.generate_value()["id"],
            expected,
            "{creator} {result}"
        );
    }
}

#[test]
fn gives_a_deleting_tool_no_criterion_that_real_data_meets() {
    for (name, schema, expected) in [
        (
            "ticket",
            json!({"type": "integer"}),
            Some(json!(987_654_321)),
        ),
        (
            "city",
            json!({"type": "string"}),
            Some(json!("mcp-check-test")),
        ),
        ("before", json!({"type": "string", "format": "date"}), None),
        ("age_in_days", json!({"type": "integer"}), None),
    ] {
        let fixture = Fixture::new("delete_tickets", json!({name: schema})).without_annotations();
        let arguments = fixture.try_generate().ok();
        assert_eq!(
            arguments.map(|arguments| arguments.value[name].clone()),
            expected,
            "{name}"
        );
    }
}

#[test]
fn completes_supplied_arguments_and_quotes_none_in_an_error() {
    let range = json!({"properties": {"low": {"type": "integer"}, "high": {"const": 9}}, "required": ["low", "high"]});
    let mut fixture = Fixture::new("look", json!({"range": range, "unit": {"enum": ["km"]}}));
    fixture.supplied = json!({"range": {"low": 5}, "extra": [1]});
    assert_eq!(
        fixture.generate_value(),
        json!({"range": {"low": 5, "high": 9}, "extra": [1], "unit": "km"})
    );
    fixture.supplied = json!({"range": {"low": "hunter2"}});
    let expected = GenerationError::Supplied(r#"`range/low` is not of type "integer""#.into());
    assert_eq!(fixture.try_generate().unwrap_err(), expected);
}

#[test]
fn covers_enum_values_in_as_few_calls_as_the_longest_list() {
    let schema = json!({"properties": {
        "status": {"enum": ["open", "closed", "stale"]},
        "action": {"enum": ["delete"]},
        "order": {"anyOf": [{"$ref": "#/$defs/order"}, {"type": "null"}], "default": "asc"},
        "fields": {"type": "array", "items": {"enum": ["title"]}},
        "stage": {"enum": ["staging", "production"]},
    }, "$defs": {"order": {"enum": ["asc", "desc"]}}});
    let arguments = json!({"status": "open", "stage": "staging"});
    assert_eq!(
        generate_enum_variants(&schema, &arguments, &json!({"stage": "staging"}), 9),
        [
            json!({"status": "closed", "stage": "staging", "order": "desc", "fields": ["title"]}),
            json!({"status": "stale", "stage": "staging"}),
        ]
    );
}

#[test]
fn terminates_on_a_schema_without_a_finite_value() {
    let root = json!({"anyOf": [{"$ref": "#"}, {"$ref": "#"}]});
    assert!(
        Fixture::new("look", json!({"a": root, "b": root}))
            .try_generate()
            .is_err()
    );
    let huge = json!({"type": "array", "minItems": 4_000_000_000_u64});
    assert!(
        Fixture::new("look", json!({"a": huge}))
            .try_generate()
            .is_err()
    );
}
