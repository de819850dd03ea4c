//! Lists the smaller forms of arguments that are as safe as the original.

use serde_json::{Value, json};

use super::{ArgumentSpace, Slot};

/// A longer text or list is only halved.
const MAX_SINGLE_REMOVALS: usize = 12;

impl ArgumentSpace {
    /// Returns variants of `arguments` with one smaller slot, the largest reductions first.
    pub(crate) fn list_reductions(&self, arguments: &Value) -> Vec<Value> {
        let (mut removals, mut replacements) = (Vec::new(), Vec::new());
        for slot in self.slots.iter().filter(|slot| !slot.path.is_empty()) {
            let Some(current) = arguments.pointer(&slot.pointer) else {
                continue;
            };
            if slot.has_choice(None) && !slot.path.iter().any(|step| step.is_branch) {
                removals.push(slot.build_variant(arguments, None));
            }
            replacements.extend(slot.list_smaller_values(current).into_iter().filter_map(
                |value| {
                    let mut reduced = arguments.clone();
                    *reduced.pointer_mut(&slot.pointer)? = value;
                    Some(reduced)
                },
            ));
        }
        [removals, replacements].concat()
    }
}

impl Slot {
    fn list_smaller_values(&self, current: &Value) -> Vec<Value> {
        let is_free = self.scalar.as_ref().is_some_and(|scalar| scalar.is_free);
        let mut values = match current {
            Value::Array(items) => list_subsequences(items)
                .into_iter()
                .map(Value::Array)
                .collect(),
            Value::String(text) if is_free => {
                let parts = list_subsequences(&Vec::from_iter(text.chars())).into_iter();
                parts.map(|part| String::from_iter(part).into()).collect()
            }
            Value::Number(number) if is_free => {
                let whole = number.as_f64().unwrap_or_default() as i64;
                Vec::from_iter(
                    [0, 1, whole.signum(), whole / 10, whole].map(|smaller| json!(smaller)),
                )
            }
            _ => Vec::new(),
        };
        let size = current.to_string().len();
        values.dedup();
        values.retain(|value| {
            let is_empty = value.as_array().is_some_and(Vec::is_empty);
            value.to_string().len() < size && (!is_empty || self.has_choice(Some(value)))
        });
        values
    }
}

/// Returns no item, each half, and the items without each one.
fn list_subsequences<T: Clone>(items: &[T]) -> Vec<Vec<T>> {
    let (first, second) = items.split_at(items.len() / 2);
    let indices = (0..items.len()).filter(|_| (3..=MAX_SINGLE_REMOVALS).contains(&items.len()));
    let removals = indices.map(|index| [&items[..index], &items[index + 1..]].concat());
    [Vec::new(), first.to_vec(), second.to_vec()]
        .into_iter()
        .chain(removals)
        .collect()
}
