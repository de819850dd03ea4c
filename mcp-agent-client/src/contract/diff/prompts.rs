//! Compares two definitions of a prompt.

use std::collections::HashMap;

use serde_json::Value;

use super::recorder::{ChangeRecorder, describe_removal};
use crate::contract::rules;
use crate::json_schema::compare::find_renamed;

/// Bounds the search for a similar name.
const MAX_RENAME_CANDIDATES: usize = 20;

pub(super) fn compare_prompts(recorder: &mut ChangeRecorder, old: &Value, new: &Value) {
    recorder.compare_descriptions(
        "description",
        old["description"].as_str(),
        new["description"].as_str(),
    );
    compare_arguments(recorder, old, new);
    recorder.compare_other_members("", old, new, &["description", "arguments"]);
}

fn compare_arguments(recorder: &mut ChangeRecorder, old: &Value, new: &Value) {
    let [old_arguments, new_arguments] =
        [old, new].map(|prompt| HashMap::<_, _>::from_iter(list_arguments(prompt)));
    let mut added =
        Vec::from_iter(list_arguments(new).filter(|(name, _)| !old_arguments.contains_key(name)));
    for (name, old_argument) in list_arguments(old) {
        let path = format!("arguments.{name}");
        if let Some(new_argument) = new_arguments.get(name) {
            compare_argument(recorder, &path, old_argument, new_argument);
            continue;
        }
        let candidates = added
            .iter()
            .take(MAX_RENAME_CANDIDATES)
            .map(|(name, _)| *name);
        let new_name = find_renamed(name, candidates);
        // A rename is one change, even if the argument is required.
        added.retain(|(name, _)| Some(*name) != new_name);
        recorder.add_violation(&rules::ARGUMENT_REMOVED, &path, describe_removal(new_name));
    }
    for (name, argument) in added {
        let path = format!("arguments.{name}");
        match is_required(argument) {
            true => recorder.add_violation(
                &rules::ARGUMENT_REQUIRED,
                &path,
                "added as a required argument",
            ),
            false => recorder.add_compatible(&path, "added as an optional argument"),
        };
    }
    let old_order = list_arguments(old)
        .map(|(name, _)| name)
        .filter(|name| new_arguments.contains_key(name));
    let new_order = list_arguments(new)
        .map(|(name, _)| name)
        .filter(|name| old_arguments.contains_key(name));
    if old_order.ne(new_order) {
        let message = "the order changed, which affects hosts that pass arguments by position";
        recorder.add_violation(&rules::METADATA, "arguments", message);
    }
}

fn compare_argument(recorder: &mut ChangeRecorder, path: &str, old: &Value, new: &Value) {
    if is_required(new) && !is_required(old) {
        recorder.add_violation(&rules::ARGUMENT_REQUIRED, path, "is now required");
    } else if is_required(old) && !is_required(new) {
        recorder.add_compatible(path, "is now optional");
    }
    let (old_text, new_text) = (old["description"].as_str(), new["description"].as_str());
    recorder.compare_descriptions(&format!("{path}.description"), old_text, new_text);
    recorder.compare_other_members(&format!("{path}."), old, new, &["description", "required"]);
}

fn list_arguments(prompt: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let arguments = prompt["arguments"].as_array().into_iter().flatten();
    arguments.filter_map(|argument| Some((argument["name"].as_str()?, argument)))
}

fn is_required(argument: &Value) -> bool {
    argument["required"] == true
}
