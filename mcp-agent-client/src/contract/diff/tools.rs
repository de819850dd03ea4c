//! Compares two definitions of a tool.

use serde_json::{Value, json};
use shared_protocol::Revision;

use super::recorder::ChangeRecorder;
use crate::contract::rules;
use crate::json_schema::compare::{ChangeKind, Direction};

/// Each hint, its safe value, and what that value claims. The default is always the other value.
const SAFETY_CLAIMS: [(&str, bool, &str); 4] = [
    ("readOnlyHint", true, "read-only"),
    ("destructiveHint", false, "non-destructive"),
    ("idempotentHint", true, "idempotent"),
    ("openWorldHint", false, "closed-world"),
];

/// `revisions` are those in which `old` and `new` were listed.
pub(super) fn compare_tools(
    recorder: &mut ChangeRecorder,
    old: &Value,
    new: &Value,
    revisions: [Revision; 2],
) {
    // A server may omit a member in a revision that does not define it.
    let is_comparable =
        |is_defined: fn(Revision) -> bool| is_defined(revisions[0]) == is_defined(revisions[1]);
    recorder.compare_descriptions(
        "description",
        old["description"].as_str(),
        new["description"].as_str(),
    );
    let any_object = json!({"type": "object"});
    let [old_input, new_input] =
        [old, new].map(|tool| get_schema(tool, "inputSchema").unwrap_or(&any_object));
    record_schema_changes(recorder, old_input, new_input, Direction::Input);
    match [old, new].map(|tool| get_schema(tool, "outputSchema")) {
        [Some(old), Some(new)] => record_schema_changes(recorder, old, new, Direction::Output),
        [Some(_), None] if is_comparable(Revision::has_structured_output) => {
            recorder.add_violation(
                &rules::OUTPUT_SCHEMA_REMOVED,
                "output",
                "`outputSchema` was removed",
            );
        }
        [None, Some(_)] => {
            recorder.add_compatible("output", "`outputSchema` was added");
        }
        _ => {}
    }
    if is_comparable(Revision::has_tool_annotations) {
        compare_annotations(recorder, &old["annotations"], &new["annotations"]);
    }
    // Only one revision defines `execution`, so its absence in another one means nothing.
    if revisions[0] == revisions[1] || new.get("execution").is_some() {
        compare_task_support(recorder, old, new);
    }
    let compared = [
        "description",
        "inputSchema",
        "outputSchema",
        "annotations",
        "execution",
    ];
    recorder.compare_other_members("", old, new, &compared);
}

fn get_schema<'a>(tool: &'a Value, member: &str) -> Option<&'a Value> {
    tool.get(member).filter(|schema| !schema.is_null())
}

fn record_schema_changes(
    recorder: &mut ChangeRecorder,
    old: &Value,
    new: &Value,
    direction: Direction,
) {
    let (root, breaking_rule) = match direction {
        Direction::Input => ("input", &rules::INPUT_SCHEMA),
        Direction::Output => ("output", &rules::OUTPUT_SCHEMA),
    };
    for change in recorder.comparator.compare_schemas(old, new, direction) {
        let path = change.path.replacen('$', root, 1);
        let rule = match change.kind {
            ChangeKind::Breaking => breaking_rule,
            ChangeKind::Risky if change.witness.is_some() => &rules::OUTPUT_PROPERTY_ADDED,
            ChangeKind::Risky => &rules::SCHEMA_ANNOTATION,
            ChangeKind::Undecided => &rules::UNDECIDED,
            ChangeKind::Compatible => {
                recorder.add_compatible(&path, change.message);
                continue;
            }
        };
        recorder.add_violation(rule, &path, change.message).witness = change.witness;
    }
}

fn compare_annotations(recorder: &mut ChangeRecorder, old: &Value, new: &Value) {
    let is_read_only = [old, new].map(|annotations| annotations["readOnlyHint"] == true);
    for (hint, safe_value, claim) in SAFETY_CLAIMS {
        // A read-only tool is non-destructive and idempotent, whatever those hints say.
        if matches!(hint, "destructiveHint" | "idempotentHint") && is_read_only.contains(&true) {
            continue;
        }
        let path = format!("annotations.{hint}");
        match [old, new].map(|annotations| annotations[hint] == safe_value) {
            [true, false] => {
                let cause = match new[hint].as_bool() {
                    Some(value) => format!("is now {value}"),
                    None => format!("now defaults to {}", !safe_value),
                };
                let message = format!("no longer claims to be {claim}: `{hint}` {cause}");
                recorder.add_violation(&rules::SAFETY_ANNOTATION, &path, message);
            }
            [false, true] => {
                recorder.add_compatible(&path, format!("now claims to be {claim}"));
            }
            _ => {}
        }
    }
    recorder.compare_other_members(
        "annotations.",
        old,
        new,
        &SAFETY_CLAIMS.map(|(hint, ..)| hint),
    );
}

fn compare_task_support(recorder: &mut ChangeRecorder, old: &Value, new: &Value) {
    const PATH: &str = "execution.taskSupport";
    let [old, new] = [old, new].map(|tool| {
        tool["execution"]["taskSupport"]
            .as_str()
            .unwrap_or("forbidden")
    });
    if old != new {
        let message = format!("changed from `{old}` to `{new}`");
        match new {
            "optional" => recorder.add_compatible(PATH, message),
            _ => recorder.add_violation(&rules::TASK_SUPPORT, PATH, message),
        };
    }
}
