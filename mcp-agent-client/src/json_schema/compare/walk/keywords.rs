//! Compares the keywords of two corresponding alternatives.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::messages::{describe_keyword_change, format_value};
use super::{NEW, OLD, Pair, Scope, Step, Walker};
use crate::json_schema::compare::ChangeKind;
use crate::json_schema::compare::formula::{Kinds, to_canonical_text};
use crate::json_schema::compare::node::Alternative;
use crate::json_schema::compare::solver::is_known_format;

/// The keywords that express one constraint, and the kinds of value that it applies to.
const CONSTRAINTS: [(Kinds, &[&str]); 19] = [
    (Kinds::NUMBER, &["minimum", "exclusiveMinimum"]),
    (Kinds::NUMBER, &["maximum", "exclusiveMaximum"]),
    (Kinds::NUMBER, &["multipleOf"]),
    (Kinds::STRING, &["minLength"]),
    (Kinds::STRING, &["maxLength"]),
    (Kinds::STRING, &["pattern"]),
    (Kinds::STRING, &["format"]),
    (Kinds::ARRAY, &["minItems"]),
    (Kinds::ARRAY, &["maxItems"]),
    (Kinds::ARRAY, &["uniqueItems"]),
    (Kinds::ARRAY, &["contains", "minContains", "maxContains"]),
    (Kinds::ARRAY, &["unevaluatedItems"]),
    (Kinds::OBJECT, &["minProperties"]),
    (Kinds::OBJECT, &["maxProperties"]),
    (Kinds::OBJECT, &["propertyNames"]),
    (Kinds::OBJECT, &["unevaluatedProperties"]),
    (
        Kinds::OBJECT,
        &["dependencies", "dependentRequired", "dependentSchemas"],
    ),
    (Kinds::ALL, &["not"]),
    (Kinds::ALL, &["if", "then", "else"]),
];

/// The keywords that reject no value, but affect what a model sends or a server does.
const ANNOTATIONS: [&str; 8] = [
    "description",
    "default",
    "deprecated",
    "nullable",
    "format",
    "contentEncoding",
    "contentMediaType",
    "x-mcp-header",
];

impl<'a> Walker<'a> {
    /// Compares `pair` on values of `kind`. The `moved_names` are declared by other new alternatives.
    pub(super) fn compare_alternatives(
        &mut self,
        scope: Scope,
        kind: Kinds,
        pair: Pair<&Alternative<'a>>,
        moved_names: &HashSet<&str>,
    ) {
        for (_, keywords) in CONSTRAINTS.iter().filter(|entry| entry.0.intersects(kind)) {
            self.compare_constraint(scope, pair, keywords);
        }
        match kind {
            Kinds::OBJECT => self.compare_objects(scope, pair, moved_names),
            Kinds::ARRAY => {
                let prefix_length = pair[OLD]
                    .count_prefix_items()
                    .max(pair[NEW].count_prefix_items());
                for step in (0..prefix_length)
                    .map(Step::Item)
                    .chain([Step::AnyItem(prefix_length)])
                {
                    let index = if let Step::Item(index) = step {
                        index
                    } else {
                        prefix_length
                    };
                    self.compare_children(
                        scope,
                        step,
                        pair.map(|it| it.list_item_schemas(index)),
                        false,
                    );
                }
            }
            _ => {}
        }
    }

    pub(super) fn compare_constraint(
        &mut self,
        scope: Scope,
        pair: Pair<&Alternative<'a>>,
        keywords: &[&str],
    ) {
        let [old, new] = pair.map(|alternative| {
            let (mut terms, mut entries) = (Vec::new(), Vec::new());
            for part in &alternative.parts {
                for keyword in keywords {
                    if let Some(value) = part.get_keyword(keyword) {
                        terms.push(self.solver.translate_keyword(*part, keyword));
                        entries.push((*keyword, value));
                    }
                }
            }
            (self.solver.formulas.add_all(terms), entries)
        });
        // The meaning of these keywords also changes with `properties`, which is reported apart.
        let depends_on_properties =
            matches!(keywords, ["additionalProperties" | "unevaluatedProperties"]);
        if old.0 != new.0 && !(depends_on_properties && old.1 == new.1) {
            let message = describe_keyword_change(&old.1, &new.1);
            self.report_difference(scope, [old.0, new.0], None, &message);
        }
    }

    pub(super) fn compare_annotations(
        &mut self,
        alternatives: &Pair<Vec<Alternative<'a>>>,
        was_required: bool,
    ) {
        for keyword in ANNOTATIONS {
            let [old, new] = alternatives.each_ref().map(|list| {
                let parts = list.iter().flat_map(|alternative| &alternative.parts);
                let values = parts.filter_map(|part| part.schema.get(keyword));
                let values = values.filter(|value| is_significant(keyword, value));
                BTreeMap::from_iter(values.map(|value| (to_annotation_key(keyword, value), value)))
            });
            let [removed, added] = [(&old, &new), (&new, &old)].map(|(own, other)| {
                let exclusive = own.iter().filter(|(key, _)| !other.contains_key(*key));
                Vec::from_iter(exclusive.map(|(_, value)| (keyword, *value)))
            });
            // A branch that is added or removed takes its annotations with it.
            let counts = alternatives.each_ref().map(|list| {
                list.iter()
                    .filter(|it| it.get_kinds() != Kinds::NULL)
                    .count()
            });
            if (removed.is_empty() || counts[OLD] > counts[NEW] && added.is_empty())
                && (added.is_empty() || counts[OLD] < counts[NEW] && removed.is_empty())
            {
                continue;
            }
            let kind = match keyword {
                "default" if was_required && removed.is_empty() && self.sender == OLD => {
                    ChangeKind::Compatible
                }
                _ => ChangeKind::Risky,
            };
            let message = match (keyword, &removed[..], &added[..]) {
                ("description", [(_, old)], [(_, new)]) => {
                    let [old, new] =
                        trim_common_prefix([old, new].map(|it| it.as_str().unwrap_or_default()));
                    format!(
                        "`description` changed from {} to {}",
                        format_value(&old),
                        format_value(&new)
                    )
                }
                _ => describe_keyword_change(&removed, &added),
            };
            self.add_change(kind, None, &message);
        }
    }
}

/// Whether an annotation differs from its absence. pydantic gives optional values a null default.
fn is_significant(keyword: &str, value: &Value) -> bool {
    match (keyword, value) {
        (_, Value::Null) | ("deprecated" | "nullable", Value::Bool(false)) => false,
        ("format", Value::String(name)) => !is_known_format(name),
        ("description", Value::String(text)) => !text.trim().is_empty(),
        _ => true,
    }
}

fn to_annotation_key(keyword: &str, value: &Value) -> String {
    match (keyword, value) {
        ("description", Value::String(text)) => Vec::from_iter(text.split_whitespace()).join(" "),
        _ => to_canonical_text(value),
    }
}

/// Shortens a long common prefix, so that truncating the `texts` leaves their difference visible.
fn trim_common_prefix(texts: Pair<&str>) -> Pair<Value> {
    const CONTEXT_CHARS: usize = 30;
    let pairs = texts[OLD].chars().zip(texts[NEW].chars());
    let common_count = pairs.take_while(|(old, new)| old == new).count();
    texts.map(|text| match common_count.saturating_sub(CONTEXT_CHARS) {
        0 => text.into(),
        count => format!("…{}", String::from_iter(text.chars().skip(count))).into(),
    })
}
