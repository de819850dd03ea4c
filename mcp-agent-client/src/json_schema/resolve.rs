//! Resolves references within one schema document.

use percent_encoding::percent_decode_str;
use serde_json::Value;

/// Returns the part of `root` that the `$ref` of `schema` points to.
///
/// Only a JSON Pointer fragment resolves. An anchor, an `$id` or another document gives `None`.
pub(crate) fn resolve_ref<'a>(root: &'a Value, schema: &Value) -> Option<&'a Value> {
    resolve_uri(root, &schema["$ref"])
}

/// A pointer in a URI fragment is percent-encoded (RFC 6901, section 6).
pub(super) fn resolve_uri<'a>(root: &'a Value, uri: &Value) -> Option<&'a Value> {
    let pointer = uri.as_str()?.strip_prefix('#')?;
    root.pointer(&percent_decode_str(pointer).decode_utf8().ok()?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn resolves_only_local_json_pointers() {
        let root = json!({"$defs": {"a": 1, "List[é]": 2, "a/b~": 3, "100%": 4}});
        for (uri, expected) in [
            ("#", Some(&root)),
            ("#/$defs/a", Some(&json!(1))),
            ("#/$defs/List%5B%C3%A9%5D", Some(&json!(2))),
            ("#/$defs/List[é]", Some(&json!(2))),
            ("#/$defs/a~1b~0", Some(&json!(3))),
            ("#/$defs/100%25", Some(&json!(4))),
            ("#/$defs/%FF", None),
            ("#/$defs/missing", None),
            ("#a", None),
            ("other.json#/$defs/a", None),
        ] {
            assert_eq!(resolve_ref(&root, &json!({"$ref": uri})), expected, "{uri}");
        }
        assert_eq!(resolve_ref(&root, &json!(true)), None);
    }
}
