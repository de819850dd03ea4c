//! Compares the checker's shape tables with the official schemas, on mutations of valid messages.

use std::collections::{BTreeSet, HashMap};

use mcp_agent_client::checker::shape;
use serde_json::{Value, json};
use shared_protocol::Revision;
use shared_protocol::conformance::rules::{caching, shape as rules};

use super::samples::{Sample, build_samples};
use crate::support::OfficialSchema;

#[test]
#[ignore = "needs MCP_SCHEMA_DIR"]
fn shapes_agree_with_the_official_schemas() {
    for revision in Revision::ALL {
        let schema = OfficialSchema::load(revision);
        let mut validators = HashMap::new();
        let mut accepted = BTreeSet::new();
        let mut disagreements = BTreeSet::new();
        let mut rejection_count = 0;
        for sample in build_samples()
            .iter()
            .filter(|sample| is_defined(&schema, revision, sample))
        {
            let official = (validators.entry(sample.definition))
                .or_insert_with(|| schema.build_validator(sample.definition));
            let unchanged = (String::new(), None, sample.body.clone());
            for (pointer, value, body) in generate_mutations(&sample.body)
                .into_iter()
                .chain([unchanged])
            {
                let (is_schema_valid, is_shape_valid) = (
                    official.is_valid(&body),
                    matches_shape(revision, sample, &body),
                );
                rejection_count += usize::from(!is_shape_valid);
                if is_shape_valid {
                    accepted.insert(sample.definition);
                }
                if is_schema_valid != is_shape_valid
                    && !is_intended_difference(revision, sample, &pointer, is_schema_valid)
                {
                    let name = sample.definition;
                    disagreements.insert(format!(
                        "{name}{pointer} = {value:?}: the checker returns {is_shape_valid}"
                    ));
                }
            }
        }
        assert!(disagreements.is_empty(), "{revision}: {disagreements:#?}");
        assert_eq!(accepted.len(), validators.len(), "{revision}: {accepted:?}");
        assert!(
            rejection_count > 1000,
            "{revision}: only {rejection_count} rejections"
        );
    }
}

/// A member that no sample has would be missing from the comparison.
#[test]
#[ignore = "needs MCP_SCHEMA_DIR"]
fn samples_cover_every_server_member_of_the_schemas() {
    let mut used = BTreeSet::new();
    for sample in build_samples() {
        let pointers = list_pointers(&sample.body).into_iter();
        used.extend(pointers.map(|pointer| pointer.rsplit('/').next().unwrap().replace("~1", "/")));
    }
    for revision in Revision::ALL {
        let schema = OfficialSchema::load(revision);
        let mut pending = vec!["ServerResult", "ServerNotification", "ServerRequest"];
        let mut seen = BTreeSet::new();
        while let Some(name) = pending.pop() {
            let Some(found) = find_definition(&schema, name).filter(|_| seen.insert(name)) else {
                continue;
            };
            for pointer in list_pointers(found) {
                let (parent, key) = pointer.rsplit_once('/').unwrap();
                if key == "$ref" {
                    let target = found.pointer(&pointer).and_then(Value::as_str).unwrap();
                    pending.extend(target.rsplit('/').next());
                } else if parent.ends_with("/properties")
                    && !parent.ends_with("/properties/properties")
                {
                    assert!(
                        used.contains(&key.replace("~1", "/")),
                        "{revision}: {name}{pointer}"
                    );
                }
            }
        }
    }
}

#[test]
#[ignore = "needs MCP_SCHEMA_DIR"]
fn accepts_official_examples() {
    let schema = OfficialSchema::load(Revision::LATEST);
    let mut example_count = 0;
    for sample in build_samples()
        .iter()
        .filter(|sample| is_defined(&schema, Revision::LATEST, sample))
    {
        let examples = schema.directory.join("examples").join(sample.definition);
        for file in std::fs::read_dir(examples).into_iter().flatten() {
            let path = file.unwrap().path();
            let body = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
            assert!(
                matches_shape(Revision::LATEST, sample, &body),
                "{}",
                path.display()
            );
            example_count += 1;
        }
    }
    assert!(example_count > 20, "only {example_count} examples");
}

#[test]
fn mismatch_reports_rule_pointer_expected_and_actual() {
    let reply = json!({"result": {"resultType": "complete", "ttlMs": -1, "cacheScope": "public", "contents": [
        {"uri": "a:b", "blob": 1}, {"uri": "a b", "text": "", "_meta": {"a_b/c": 1}}, {"uri": "a:b"}]}});
    let request = json!({"method": "resources/read"});
    let mismatches = shape::validate_message(Revision::LATEST, &reply, Some(&request)).mismatches;
    let lines = mismatches.iter().map(|mismatch| {
        format!(
            "{} {}: {}, not {}",
            mismatch.rule.id, mismatch.pointer, mismatch.expected, mismatch.actual
        )
    });
    assert_eq!(
        lines.collect::<Vec<_>>(),
        [
            "caching/ttl /result/ttlMs: an integer of 0 or more, not -1",
            "shape/resources-read /result/contents/0/blob: a string, not 1",
            r#"content/uri /result/contents/1/uri: an absolute URI, not "a b""#,
            r#"meta/key-format /result/contents/1/_meta: a key like `com.example-1/name_1`, with no `_` in its prefix or at either end of its name, not "a_b/c""#,
            "shape/resources-read /result/contents/2: `text` (a string), not no `text`",
        ]
    );
}

/// Whether the message violates none of the rules that a JSON Schema can express.
fn matches_shape(revision: Revision, sample: &Sample, body: &Value) -> bool {
    let request = json!({"method": sample.request_method, "params": {"task": {}}});
    let result = match sample.request_method {
        "" => shape::validate_message(revision, body, None),
        _ => shape::validate_message(revision, &json!({"result": body}), Some(&request)),
    };
    !result.mismatches.iter().any(|mismatch| {
        rules::RULES.contains(&mismatch.rule)
            || [&caching::TTL, &caching::SCOPE].contains(&mismatch.rule)
    })
}

/// Whether the JSON Schemas are weaker than the TypeScript source or the prose, or cover the envelope.
fn is_intended_difference(
    revision: Revision,
    sample: &Sample,
    pointer: &str,
    official: bool,
) -> bool {
    let steps: Vec<_> = pointer.split('/').skip(1).collect();
    match steps[..] {
        ["jsonrpc" | "id" | "method"] | ["error"] | ["error", "code" | "message"] => true,
        // The schema accepts any string, and the prose only the defined types.
        ["resultType"] => revision.has_result_type(),
        // All params have `_meta`, but the schema generator omits it from those that add members.
        ["params", "_meta", ..] => official && lacks_inherited_meta(revision, sample),
        _ => false,
    }
}

fn lacks_inherited_meta(revision: Revision, sample: &Sample) -> bool {
    revision < Revision::V2025_11_25 || sample.definition == "ElicitationCompleteNotification"
}

fn is_defined(schema: &OfficialSchema, revision: Revision, sample: &Sample) -> bool {
    // The stateless revision keeps these definitions only for use inside a result.
    let is_request = sample.definition.ends_with("Request");
    find_definition(schema, sample.definition).is_some()
        && !(is_request && !revision.has_server_requests())
}

fn find_definition<'a>(schema: &'a OfficialSchema, name: &str) -> Option<&'a Value> {
    let document = &schema.document;
    (document["$defs"].get(name)).or(document["definitions"].get(name))
}

/// Returns `body` with each part removed, and with each part replaced by a value of each type.
fn generate_mutations(body: &Value) -> Vec<(String, Option<Value>, Value)> {
    let replacements = json!([null, true, -1, 0.5, 2.0, "a:b", [], [1], {}]);
    let mut mutations = Vec::new();
    for pointer in list_pointers(body) {
        for replacement in replacements.as_array().unwrap() {
            let mut mutated = body.clone();
            *mutated.pointer_mut(&pointer).unwrap() = replacement.clone();
            mutations.push((pointer.clone(), Some(replacement.clone()), mutated));
        }
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        let mut mutated = body.clone();
        if let Some(members) = mutated.pointer_mut(parent).unwrap().as_object_mut() {
            members.remove(&key.replace("~1", "/"));
            mutations.push((pointer, None, mutated));
        }
    }
    mutations
}

fn list_pointers(value: &Value) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Array(items) => (items.iter().enumerate())
            .map(|(index, child)| (index.to_string(), child))
            .collect(),
        Value::Object(members) => (members.iter())
            .map(|(key, child)| (key.replace('/', "~1"), child))
            .collect(),
        _ => Vec::new(),
    };
    let list_child_pointers = |(step, child): (String, &Value)| {
        let tails = [String::new()].into_iter().chain(list_pointers(child));
        tails.map(move |tail| format!("/{step}{tail}"))
    };
    children.into_iter().flat_map(list_child_pointers).collect()
}
