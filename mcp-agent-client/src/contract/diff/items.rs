//! Pairs the items of two lists, and compares resources and templates.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::recorder::{ChangeRecorder, describe_removal};
use super::{prompts, tools};
use crate::contract::file::{Contract, ItemKind};
use crate::contract::rules;
use crate::json_schema::compare::find_renamed;

/// Bounds the search for similar names, which is quadratic.
const MAX_NAME_COMPARISONS: usize = 10_000;
const MAX_NAME_CHARACTERS: usize = 128;

pub(super) fn compare_lists(
    recorder: &mut ChangeRecorder,
    kind: ItemKind,
    old: &Contract,
    new: &Contract,
) {
    let [old_items, mut new_items] = [old, new].map(|contract| {
        let items = contract.get_items(kind).iter();
        BTreeMap::from_iter(items.map(|item| (kind.get_key(item), item)))
    });
    let format_item = |item| format!("{} {}", kind.as_str(), kind.get_key(item));
    let pairs = old_items
        .into_iter()
        .map(|(key, item)| (item, new_items.remove(key)));
    let mut pairs = Vec::from_iter(pairs);
    if kind == ItemKind::Template {
        pair_equivalent_templates(&mut pairs, &mut new_items);
    }
    let mut removed = Vec::new();
    for (old_item, new_item) in pairs {
        recorder.item = format_item(old_item);
        match (new_item, kind) {
            (None, _) => removed.push(old_item),
            (Some(new_item), _) if old_item == new_item => {}
            (Some(new_item), ItemKind::Tool) => {
                let revisions = [old.revision, new.revision];
                tools::compare_tools(recorder, old_item, new_item, revisions);
            }
            (Some(new_item), ItemKind::Prompt) => {
                prompts::compare_prompts(recorder, old_item, new_item)
            }
            (Some(new_item), _) => compare_resources(recorder, old_item, new_item),
        }
    }
    let rule = match kind {
        ItemKind::Tool => &rules::TOOL_REMOVED,
        ItemKind::Resource => &rules::RESOURCE_REMOVED,
        ItemKind::Template => &rules::TEMPLATE_REMOVED,
        ItemKind::Prompt => &rules::PROMPT_REMOVED,
    };
    let added = Vec::from_iter(new_items.into_values());
    for (item, new_name) in removed.iter().zip(find_new_names(kind, &removed, &added)) {
        recorder.item = format_item(item);
        recorder.add_violation(rule, "", describe_removal(new_name));
    }
    for item in added {
        recorder.item = format_item(item);
        recorder.add_compatible("", "added");
    }
}

/// Pairs each unpaired template with the one in `added` that differs only in its variables' names.
fn pair_equivalent_templates<'a>(
    pairs: &mut [(&'a Value, Option<&'a Value>)],
    added: &mut BTreeMap<&str, &'a Value>,
) {
    let keys: HashMap<_, _> = (added.keys())
        .map(|key| (erase_variable_names(key), *key))
        .collect();
    for (old, new) in pairs.iter_mut().filter(|(_, new)| new.is_none()) {
        let key = keys.get(&erase_variable_names(ItemKind::Template.get_key(old)));
        *new = key.and_then(|key| added.remove(key));
    }
}

/// Erases the variable names that do not appear in an expansion (RFC 6570, section 3.2).
fn erase_variable_names(template: &str) -> String {
    let erase_name = |part: &str| match part.split_once('}') {
        Some((expression, literal)) if !expression.starts_with(['?', '&', ';']) => {
            let syntax = expression.replace(|c: char| c.is_alphanumeric() || c == '_', "");
            format!("{syntax}}}{literal}")
        }
        _ => part.to_owned(),
    };
    Vec::from_iter(template.split('{').map(erase_name)).join("{")
}

/// Returns the likely new key of each of the `removed` items.
fn find_new_names<'a>(
    kind: ItemKind,
    removed: &[&Value],
    added: &[&'a Value],
) -> Vec<Option<&'a str>> {
    let mut new_names = vec![None; removed.len()];
    let mut candidates = BTreeMap::from_iter(added.iter().map(|item| (kind.get_key(item), *item)));
    // An item was renamed if it alone shares one of these members with one new item.
    for pointer in ["/name", "/description", "/inputSchema/properties"] {
        let get_feature = |item: &Value| {
            let feature = item.pointer(pointer).map(Value::to_string);
            feature.filter(|text| !matches!(text.as_str(), "null" | "\"\"" | "{}"))
        };
        let mut groups: HashMap<_, (Vec<usize>, Vec<&str>)> = HashMap::new();
        for (index, item) in removed
            .iter()
            .enumerate()
            .filter(|(index, _)| new_names[*index].is_none())
        {
            groups.entry(get_feature(item)).or_default().0.push(index);
        }
        for (key, item) in &candidates {
            groups.entry(get_feature(item)).or_default().1.push(key);
        }
        for (feature, (indexes, keys)) in groups {
            if let (Some(_), &[index], &[key]) = (feature, &indexes[..], &keys[..]) {
                new_names[index] = Some(key);
                candidates.remove(key);
            }
        }
    }
    // URIs with a common prefix are all similar, so only names are compared.
    if kind.get_key_member() == "name" && removed.len() * candidates.len() <= MAX_NAME_COMPARISONS {
        for (item, new_name) in removed
            .iter()
            .zip(&mut new_names)
            .filter(|(_, name)| name.is_none())
        {
            let name = kind.get_key(item);
            let variants = candidates
                .keys()
                .copied()
                .filter(|other| is_name_variant(name, other));
            *new_name = find_renamed(name, variants);
            new_name.map(|name| candidates.remove(name));
        }
    }
    new_names
}

/// Whether one name extends or respells the other. A shared prefix such as `browser_` is not enough.
fn is_name_variant(left: &str, right: &str) -> bool {
    let [left, right] = [left, right].map(|name| {
        let letters = name
            .chars()
            .filter(|c| c.is_alphanumeric())
            .take(MAX_NAME_CHARACTERS);
        String::from_iter(letters).to_lowercase()
    });
    left.contains(&right) || right.contains(&left) || strsim::osa_distance(&left, &right) <= 1
}

fn compare_resources(recorder: &mut ChangeRecorder, old: &Value, new: &Value) {
    if let Some(template) = new["uriTemplate"]
        .as_str()
        .filter(|template| old["uriTemplate"] != *template)
    {
        let message = format!("a variable was renamed, which affects completion: `{template}`");
        recorder.add_violation(&rules::METADATA, "uriTemplate", message);
    }
    match [old, new].map(|item| item["mimeType"].as_str()) {
        [Some(old), Some(new)] if normalize_mime_type(old) != normalize_mime_type(new) => {
            recorder.add_violation(
                &rules::MIME_TYPE,
                "mimeType",
                format!("changed from `{old}` to `{new}`"),
            );
        }
        [Some(old), None] => {
            recorder.add_violation(
                &rules::METADATA,
                "mimeType",
                format!("`{old}` is no longer declared"),
            );
        }
        [None, Some(new)] => {
            recorder.add_compatible("mimeType", format!("`{new}` is now declared"));
        }
        _ => {}
    }
    recorder.compare_descriptions(
        "description",
        old["description"].as_str(),
        new["description"].as_str(),
    );
    recorder.compare_other_members("", old, new, &["uriTemplate", "mimeType", "description"]);
}

/// Ignores case, white space and `charset`, which has no effect on text inside JSON.
fn normalize_mime_type(mime_type: &str) -> Vec<String> {
    let parts = mime_type.split(';').map(|part| part.trim().to_lowercase());
    parts.filter(|part| !part.starts_with("charset=")).collect()
}
