//! The values of the `format` keyword that constrain a string.

use std::sync::LazyLock;

use jsonschema::Validator;
use serde_json::{Value, json};

use crate::json_schema::{FormatValidation, try_compile_schema};

/// A format, between two regular languages.
pub(super) struct Format {
    pub name: &'static str,
    pub example: &'static str,
    /// A pattern whose matches all have the format.
    pub subset: &'static str,
    /// A pattern that matches every string that has the format.
    pub superset: &'static str,
}

macro_rules! date_pattern {
    () => {
        r"(?:\d{4}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)|(?:\d\d(?:0[48]|[2468][048]|[13579][26])|(?:[02468][048]|[13579][26])00)-02-29)"
    };
}

macro_rules! time_pattern {
    () => {
        r"(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d+)?(?:Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)"
    };
}

const DATE: &str = concat!("^", date_pattern!(), "$");
const TIME: &str = concat!("^", time_pattern!(), "$");
const DATE_TIME: &str = concat!("^", date_pattern!(), "T", time_pattern!(), "$");
const ANY_TIME: &str = r"^\d\d:\d\d:\d\d(?:\.\d+)?(?:[Zz]|[+-]\d\d:\d\d)$";
const ANY_DATE_TIME: &str = concat!("^", date_pattern!(), r"[Tt]\d\d:\d\d:\d\d[\d.:Zz+-]+$");
const UUID: &str = r"^[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}$";
const IPV4: &str =
    r"^(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){3}(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)$";
const EMAIL: &str = r"^[a-z][\w+-]{0,61}[a-z\d]@(?:[a-z]{60}\.){0,3}[a-z]{1,20}\.[a-z]{2,7}$";
const HOSTNAME: &str = r"^(?:[a-z]{60}\.){0,3}[a-z]{1,60}(?:\.[a-z]{2,7})?$";
const URI: &str = r"^(?:https?|ftp)://[a-z]+(?:\.[a-z]+)+(?:/[\w.-]*)*$";
const RELATIVE_URI: &str = r"^[\w/.-]*$";

/// The name, an example, a subset and a superset of each format.
#[rustfmt::skip]
const FORMATS: [Format; 17] = [
    Format::new("date", "2026-01-31", DATE, DATE),
    Format::new("date-time", "2026-01-31T12:00:00Z", DATE_TIME, ANY_DATE_TIME),
    Format::new("time", "12:00:00Z", TIME, ANY_TIME),
    Format::new("duration", "P1D", r"^P(?:\d{1,4}[DWMY]|T\d{1,4}[HMS])$", "^P"),
    Format::new("uuid", "123e4567-e89b-42d3-a456-426614174000", UUID, UUID),
    Format::new("email", "user@example.com", EMAIL, r"^[\s\S]+@[\s\S]"),
    Format::new("idn-email", "user@example.com", EMAIL, ""),
    Format::new("hostname", "example.com", HOSTNAME, r"^[\s\S]"),
    Format::new("ipv4", "192.0.2.1", IPV4, IPV4),
    Format::new("ipv6", "2001:db8::1", r"^(?:[\da-f]{1,4}:){7}[\da-f]{1,4}$", r"^[\da-fA-F:.]{2,45}$"),
    Format::new("uri", "https://example.com/", URI, r"^[a-zA-Z][a-zA-Z\d+.-]*:[!-~]*$"),
    Format::new("iri", "https://example.com/\u{e9}", URI, r"^[a-zA-Z][a-zA-Z\d+.-]*:"),
    Format::new("uri-reference", "/a", RELATIVE_URI, "^[!-~]*$"),
    Format::new("iri-reference", "/\u{e9}", RELATIVE_URI, ""),
    Format::new("uri-template", "/{a}", RELATIVE_URI, ""),
    Format::new("json-pointer", "/a", r"^(?:/\w*)*$", "^(?:$|/)"),
    Format::new("regex", "^a+$", r"^\w*$", ""),
];

impl Format {
    const fn new(
        name: &'static str,
        example: &'static str,
        subset: &'static str,
        superset: &'static str,
    ) -> Self {
        Self {
            name,
            example,
            subset,
            superset,
        }
    }
}

/// pydantic's formats for the versions of a UUID. They are asserted as `uuid`.
pub(in crate::json_schema::compare) const UUID_VERSIONS: [&str; 7] = [
    "uuid1", "uuid3", "uuid4", "uuid5", "uuid6", "uuid7", "uuid8",
];

/// Returns the format that the keyword's value `name` asserts.
pub(super) fn get_format(name: &str) -> Option<&'static Format> {
    let name = if UUID_VERSIONS.contains(&name) {
        "uuid"
    } else {
        name
    };
    FORMATS.iter().find(|format| format.name == name)
}

/// Whether [`get_format`] covers the whole meaning of `name`.
pub(in crate::json_schema::compare) fn is_known_format(name: &str) -> bool {
    get_format(name).is_some_and(|format| format.name == name)
}

/// Whether every string of the format `name` also has the format `wider`.
pub(super) fn is_subformat(name: &str, wider: &str) -> bool {
    matches!(
        (name, wider),
        ("uri", "uri-reference" | "iri" | "iri-reference")
            | ("iri" | "uri-reference", "iri-reference")
            | ("email", "idn-email")
    )
}

/// Whether the validator accepts `value` for the format `name`.
pub(in crate::json_schema::compare) fn matches_format(name: &str, value: &Value) -> bool {
    static VALIDATORS: LazyLock<[Option<Validator>; FORMATS.len()]> = LazyLock::new(|| {
        FORMATS.map(|it| try_compile_schema(&json!({"format": it.name}), FormatValidation::Enabled))
    });
    let index =
        get_format(name).and_then(|found| FORMATS.iter().position(|it| it.name == found.name));
    let validator = index.and_then(|index| VALIDATORS[index].as_ref());
    validator.is_none_or(|validator| validator.is_valid(value))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json_schema::pattern::generate_matches;

    #[test]
    fn each_format_lies_between_its_patterns() {
        for format in &FORMATS {
            let superset = regress::Regex::new(format.superset).unwrap();
            let subset = regress::Regex::new(format.subset).unwrap();
            let mut texts = generate_matches(format.subset, &[0, 1, 2, 4, 64], 0);
            texts.retain(|text| subset.find(text).is_some());
            assert!(!texts.is_empty(), "{}", format.name);
            for text in texts.iter().map(String::as_str).chain([format.example]) {
                assert!(
                    matches_format(format.name, &text.into()),
                    "{}: {text}",
                    format.name
                );
                assert!(superset.find(text).is_some(), "{}: {text}", format.name);
            }
        }
    }
}
