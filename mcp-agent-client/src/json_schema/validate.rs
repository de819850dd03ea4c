//! Compiles schemas and validates values, with bounds on stack depth and memory.

use jsonschema::{Draft, ValidationError, ValidationOptions, Validator};
use serde_json::Value;
use shared_protocol::Revision;

use super::resolve::{resolve_ref, resolve_uri};
use super::traverse::{get_children, get_members};

/// Maximum length of a chain of references and keywords such as `allOf` that apply to one value.
pub(crate) const MAX_CHAIN_LENGTH: usize = 64;

/// Whether the `format` keyword can make a value invalid.
#[derive(Clone, Copy, Debug)]
pub(crate) enum FormatValidation {
    Disabled,
    /// Enabled up to draft 7, and disabled from 2019-09.
    DialectDefault,
    Enabled,
}

/// Whether neither `schema` nor `revision` specifies a dialect, so that any dialect is allowed.
pub(crate) fn has_open_dialect(schema: &Value, revision: Revision) -> bool {
    schema.get("$schema").is_none() && !revision.has_default_schema_dialect()
}

/// Whether `root` has a chain longer than [`MAX_CHAIN_LENGTH`]. Compiling a chain of a few hundred
/// references overflows the stack.
pub(crate) fn is_too_deep(root: &Value) -> bool {
    let (mut frontier, mut unvisited) = (Vec::new(), vec![root]);
    while let Some(schema) = unvisited.pop() {
        frontier.extend(resolve_ref(root, schema));
        unvisited.extend(get_children(schema));
    }
    for _ in 0..MAX_CHAIN_LENGTH {
        frontier.sort_unstable_by_key(|schema| std::ptr::from_ref(*schema));
        frontier.dedup_by_key(|schema| std::ptr::from_ref(*schema));
        let successors = frontier.into_iter().flat_map(|schema| {
            let lists = ["allOf", "anyOf", "oneOf", "dependentSchemas"]
                .map(|keyword| get_children(&schema[keyword]));
            let conditionals = ["not", "if", "then", "else"].map(|keyword| schema.get(keyword));
            (lists.into_iter().flatten())
                .chain(conditionals.into_iter().flatten())
                .chain(resolve_ref(root, schema))
        });
        frontier = successors.collect();
    }
    !frontier.is_empty()
}

/// Compiles `schema` to validate a value before it is sent. Returns `None` if `schema` is invalid
/// or too deep, in which case validation is left to the server.
pub(crate) fn try_compile_schema(schema: &Value, formats: FormatValidation) -> Option<Validator> {
    (!is_too_deep(schema)).then(|| create_options(formats).build(schema).ok())?
}

/// Compiles `schema` to validate a server's conformance: `format` is only an annotation, and an
/// [open dialect](has_open_dialect) falls back to draft 7 and draft 4.
///
/// The caller must first rule out [`is_too_deep`].
pub(crate) fn compile_schema(
    schema: &Value,
    revision: Revision,
) -> Result<Validator, ValidationError<'static>> {
    let options = || create_options(FormatValidation::Disabled);
    let mut fallbacks = [Draft::Draft7, Draft::Draft4]
        .into_iter()
        .filter(|_| has_open_dialect(schema, revision))
        .filter_map(|draft| options().with_draft(draft).build(schema).ok());
    options()
        .build(schema)
        .or_else(|error| fallbacks.next().ok_or(error))
}

fn create_options(formats: FormatValidation) -> ValidationOptions<'static> {
    let options = jsonschema::options().offline();
    match formats {
        FormatValidation::Disabled => options.should_validate_formats(false),
        FormatValidation::DialectDefault => options,
        FormatValidation::Enabled => options.should_validate_formats(true),
    }
}

/// Validates `value` with the `validator` of `schema`. Returns `Err(None)` if `value` is invalid
/// and the error is [too expensive to build](can_explain).
pub(crate) fn validate_value<'a>(
    validator: &Validator,
    schema: &Value,
    value: &'a Value,
) -> Result<(), Option<ValidationError<'a>>> {
    match validator.is_valid(value) {
        true => Ok(()),
        false if can_explain(schema, value) => validator.validate(value).map_err(Some),
        false => Err(None),
    }
}

/// Whether the validation errors of `value` fit in memory.
///
/// The validator builds an error for every evaluation path through the alternatives of `root`, and
/// with `$ref` a short schema can have billions of paths. This function counts them.
pub(crate) fn can_explain(root: &Value, value: &Value) -> bool {
    const MAX_PATHS: usize = 100_000;

    let (mut paths, mut next_index) = (vec![(root, value)], 0);
    while let Some(&(schema, value)) = paths.get(next_index) {
        next_index += 1;
        for (keyword, operand) in get_members(schema) {
            let remaining = MAX_PATHS + 1 - paths.len();
            let pair_with_children = |schema| get_children(value).map(move |child| (schema, child));
            match keyword.as_str() {
                "$ref" | "$dynamicRef" | "$recursiveRef" => {
                    let Some(target) = resolve_uri(root, operand) else {
                        return false;
                    };
                    paths.push((target, value));
                }
                "then" | "else" => paths.push((operand, value)),
                "allOf" | "anyOf" | "oneOf" | "dependentSchemas" | "dependencies" => {
                    let pairs = get_children(operand).map(|branch| (branch, value));
                    paths.extend(pairs.take(remaining));
                }
                "properties" => {
                    for (name, schema) in get_members(operand) {
                        paths.extend(value.get(name).map(|member| (schema, member)));
                    }
                }
                "prefixItems" | "items" if operand.is_array() => {
                    paths.extend(get_children(operand).zip(get_children(value)));
                }
                "patternProperties" => {
                    let pairs = get_children(operand).flat_map(pair_with_children);
                    paths.extend(pairs.take(remaining));
                }
                "items"
                | "additionalItems"
                | "unevaluatedItems"
                | "additionalProperties"
                | "unevaluatedProperties"
                | "propertyNames"
                    if operand.is_object() =>
                {
                    paths.extend(pair_with_children(operand).take(remaining));
                }
                _ => {}
            }
            if paths.len() > MAX_PATHS {
                return false;
            }
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn get_error_path(schema: &Value, value: &Value) -> Option<String> {
        let validator = compile_schema(schema, Revision::LATEST).unwrap();
        let error = validate_value(&validator, schema, value).unwrap_err();
        error.map(|error| error.instance_path().to_string())
    }

    #[test]
    fn omits_the_error_when_evaluation_paths_grow_exponentially() {
        let build_schema = |level_count: usize| {
            let mut definitions = json!({ format!("d[{level_count}]"): {"type": "string"} });
            for level in 0..level_count {
                let next = json!({"$ref": format!("#/$defs/d%5B{}%5D", level + 1)});
                definitions[format!("d[{level}]")] = json!({"anyOf": [next, {"allOf": [next]}]});
            }
            json!({"$defs": definitions, "properties": {"a": {"items": {"$ref": "#/$defs/d%5B0%5D"}}}})
        };
        let value = json!({"a": ["valid", 1]});
        assert_eq!(
            get_error_path(&build_schema(5), &value).as_deref(),
            Some("/a/1")
        );
        assert_eq!(get_error_path(&build_schema(60), &value), None);
    }

    #[test]
    fn limits_only_chains_that_apply_to_one_value() {
        let build_chain = |length: usize, wrap: fn(Value) -> Value| {
            let parts = (1..=length).map(|next| wrap(json!({"$ref": format!("#/parts/{next}")})));
            json!({"$ref": "#/parts/0", "parts": parts.chain([json!({})]).collect::<Vec<_>>()})
        };
        assert!(!is_too_deep(&build_chain(
            30,
            |next| json!({"allOf": [next]})
        )));
        assert!(is_too_deep(&build_chain(
            33,
            |next| json!({"allOf": [next]})
        )));
        assert!(!is_too_deep(&build_chain(
            500,
            |next| json!({"items": next})
        )));
        assert!(!is_too_deep(&json!({"anyOf": [{"items": {"$ref": "#"}}]})));
    }

    #[test]
    fn counts_the_paths_of_a_nested_value_in_a_recursive_schema() {
        let list = json!({"items": {"$ref": "#"}});
        let schema = json!({"anyOf": [list, list]});
        let build_value = |depth| (0..depth).fold(json!(1), |inner, _| json!([inner]));
        assert!(can_explain(&schema, &build_value(5)));
        assert!(!can_explain(&schema, &build_value(60)));
    }

    #[test]
    fn validates_formats_as_configured() {
        let latest = json!({"format": "date"});
        let draft_7 =
            json!({"$schema": "http://json-schema.org/draft-07/schema#", "format": "date"});
        for (formats, expected) in [
            (FormatValidation::Disabled, [true, true]),
            (FormatValidation::DialectDefault, [true, false]),
            (FormatValidation::Enabled, [false, false]),
        ] {
            let is_valid = |schema| {
                try_compile_schema(schema, formats)
                    .unwrap()
                    .is_valid(&json!("x"))
            };
            assert_eq!([&latest, &draft_7].map(is_valid), expected, "{formats:?}");
        }
    }

    #[test]
    fn does_not_load_an_external_reference() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "{}").unwrap();
        let schema = json!({"$ref": url::Url::from_file_path(&file).unwrap().as_str()});
        assert!(try_compile_schema(&schema, FormatValidation::DialectDefault).is_none());
        assert!(compile_schema(&schema, Revision::LATEST).is_err());
    }
}
